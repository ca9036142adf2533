"""Statements that load and transform data."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from dmnlang.language.runtime import roles
from dmnlang.language.runtime.arguments import ArgumentReader
from dmnlang.language.runtime.context import CommandContext
from dmnlang.language.runtime.results import CommandOutput
from dmnlang.language.runtime.spec import Effect, define_statement
from dmnlang.language.runtime.values import PythonObject
from dmnlang.language.statements.shared_options import SEED
from dmnlang.language.syntax import nodes
from dmnlang.language.syntax.diagnostics import locate_errors
from dmnlang.language.syntax.options import Option, make_choice_option
from dmnlang.tabular import RecordList
lazy from dmnlang.data import dataset
lazy from dmnlang.data.name_patterns import match_names
lazy from dmnlang.data.prepare import Condition, drop, drop_missing, filter_cases, keep
lazy from dmnlang.data.recoding import bin_variable, recode
lazy from dmnlang.data.renaming import rename, reorder
lazy from dmnlang.data.splitting import split
lazy from dmnlang.ingest.load import load

if TYPE_CHECKING:
    from dmnlang.data.dataset import Dataset
    from dmnlang.data.provenance import SourceFile
    from dmnlang.data.variable import Variable

_DATA_FIELDS = "`cases`, `variables`, `states`, `set_aside`, `test_cases`"


class DataSummary(NamedTuple):
    """A data set's metadata. A result holds this instead of the cases, so that they can be freed."""

    cases: int
    test_cases: int
    effective_cases: float | None
    """Kish's effective sample size, if there are sampling weights."""
    variables: tuple[Variable, ...]
    changed: tuple[Variable, ...]
    """The variables whose states the statement created or changed."""
    set_aside: tuple[str, ...]
    sources: tuple[SourceFile, ...]


def commit_data(context: CommandContext, data: Dataset, *changed_names: str) -> CommandOutput:
    """Make `data` current, and return its summary."""
    context.workspace.replace_data(data)
    context.notes += data.notes
    summary = DataSummary(
        data.cases,
        data.test.cases if data.test else 0,
        data.design.effective_size if data.design.is_weighted else None,
        data.variables,
        tuple(data.variables[data.index(name)] for name in changed_names),
        data.set_aside,
        data.sources,
    )
    fields = {
        "cases": summary.cases,
        "variables": list(data.names),
        "states": {variable.name: list(variable.states) for variable in data.variables},
        "set_aside": list(data.set_aside),
        "test_cases": summary.test_cases,
    }
    rows = [{"variable": v.name, "states": len(v.states), "which": v.states} for v in summary.changed]
    return CommandOutput(fields, summary, table=RecordList(rows) if rows else None)


@define_statement(
    "load",
    family="Data",
    usage='load "file.csv"',
    summary="Read cases from CSV, a workbook, Parquet, SPSS, Stata, SAS or PLINK.",
    example='load "table2.csv" counts=cases',
    json_fields=_DATA_FIELDS,
    arguments=(roles.CASE_SOURCE,),
    options=(
        Option("counts", "variable", None, "The column that holds the number of cases in each row."),
        Option("weights", "variable", None, "The column of sampling weights."),
        Option("strata", "variable", None, "The column of sampling strata."),
        Option(
            "clusters", "variable", None, "The column of clusters. By default an identifier that repeats; or `none`."
        ),
        Option("test", "path", None, "A file of test cases. Its states are included in the variables."),
        Option("covariates", "path", None, "A table to join to the samples of a PLINK file, by identifier."),
        Option("header", "flag", True, "With `false`, the columns are named `V1`, `V2`, …."),
        Option("header_rows", "integer", None, "The number of rows in the header. By default it is detected."),
        Option("na", "texts", None, "Values that are read as `missing`, like an empty cell."),
        Option("literal", "texts", None, "Values such as `NA` or -1 that are answers, and not missing."),
        Option("checkboxes", "flag", True, "With `false`, the blanks of a one-label column are not `unchecked`."),
        Option("skips", "flag", True, "With `false`, no blanks become `skipped`."),
        Option("scales", "flag", True, "With `false`, answers such as `never` to `always` stay unordered."),
        Option("multiselect", "variables", None, "Columns of lists, to split into one checkbox for each item."),
        Option("categorical", "variables", None, "Columns to read unchanged: neither binned nor set aside."),
        Option("numeric", "variables", None, "Columns to bin into quartiles, even if they have few values."),
        Option("sheet", "sheet", None, "The sheet of a workbook, by name or by number from 1."),
        make_choice_option("case", ("merge", "keep"), "With `keep`, values that differ in letter case are distinct."),
        Option("encoding", "text", None, "The text encoding, if the detected one is wrong."),
        Option("separator", "text", None, 'The field separator, such as `";"` or `"\\t"`.'),
        Option("skip", "integer", None, "The number of lines above the header."),
        Option("decimal", "text", None, 'The decimal mark: `"."` or `","`.'),
        make_choice_option("declared", ("missing", "keep"), "With `keep`, SPSS and Stata missing codes are states."),
    ),
    effect=Effect.LOAD_DATA,
)
def run_load(context: CommandContext, source: Path | PythonObject) -> CommandOutput:
    cases = source.content if isinstance(source, PythonObject) else source
    is_loaded = isinstance(cases, dataset.Dataset) and not context.given_options
    data: Any = cases if is_loaded else load(cases, **context.options)
    for input_path in (*context.input_paths, *(file.path for file in data.sources)):
        context.workspace.protect_file(input_path, "loaded data")
    return commit_data(context, data, *data.names)


@define_statement(
    "keep",
    family="Data",
    usage="keep A, B, Q1*",
    summary="Keep only these variables. `Q1*` matches by prefix.",
    example="keep SPECX, NW*",
    json_fields=_DATA_FIELDS,
    arguments=(roles.PATTERNS,),
    effect=Effect.TRANSFORM_DATA,
)
def run_keep(context: CommandContext, patterns: list[str]) -> CommandOutput:
    return commit_data(context, keep(context.workspace.require_data(), patterns))


@define_statement(
    "drop",
    family="Data",
    usage="drop A, B, Q1*",
    summary="Drop these variables.",
    example="drop IMGUSPR, NW*",
    json_fields=_DATA_FIELDS,
    arguments=(roles.PATTERNS,),
    effect=Effect.TRANSFORM_DATA,
)
def run_drop(context: CommandContext, patterns: list[str]) -> CommandOutput:
    return commit_data(context, drop(context.workspace.require_data(), patterns))


@define_statement(
    "drop missing",
    family="Data",
    usage="drop missing",
    summary="Drop the cases that have a missing value.",
    example="drop missing",
    json_fields=_DATA_FIELDS,
    effect=Effect.TRANSFORM_DATA,
)
def run_drop_missing(context: CommandContext) -> CommandOutput:
    return commit_data(context, drop_missing(context.workspace.require_data()))


def _read_filter_conditions(reader: ArgumentReader, conditions: Iterable[nodes.StateCondition]) -> list[Condition]:
    return [
        Condition(reader.read_name(node.variable), tuple(reader.read_texts(node.states)), node.negated)
        for node in conditions
    ]


@define_statement(
    "filter",
    family="Data",
    usage="filter A=x, B!=y, C in [u, v]",
    summary="Keep the cases that satisfy every condition.",
    example="filter PCPFLAG=yes, OWNPR!=none",
    json_fields=_DATA_FIELDS,
    arguments=(roles.make_sequence_role(_read_filter_conditions),),
    subject="data",
    effect=Effect.TRANSFORM_DATA,
)
def run_filter(context: CommandContext, conditions: list[Condition]) -> CommandOutput:
    return commit_data(context, filter_cases(context.workspace.require_data(), conditions))


def _read_battery(reader: ArgumentReader, pattern: nodes.Name | nodes.Prefix) -> list[str]:
    """Return the variables that a name, a `$value` or a prefix matches."""
    data: Any = reader.get_subject()
    with locate_errors(pattern.span):
        return match_names(data, roles.PATTERNS.read(reader, [pattern]))


_BATTERY = roles.Role(_read_battery)


def _read_binning(reader: ArgumentReader, binning: nodes.Expression | tuple[nodes.Expression, ...]) -> dict[str, Any]:
    """Return the `into` or `at` argument of `bin_variable`."""
    if isinstance(binning, tuple):
        return {"at": [_parse_cut_point(text) for point in binning for text in reader.read_texts(point)]}
    return {"into": reader.read_integer(binning)}


def _parse_cut_point(text: str) -> float | str:
    """Return a number, or else the text, which `bin_variable` parses as a date."""
    try:
        return float(text)
    except ValueError:
        return text


@define_statement(
    "bin",
    family="Data",
    usage="bin A into 5 · bin Q1* at 18, 40",
    summary="Bin the numbers as they were loaded, by quantile or at the given cut points.",
    example='load "anes96.csv"\nbin age at 30, 50, 65',
    json_fields=_DATA_FIELDS,
    arguments=(_BATTERY, roles.Role(_read_binning)),
    subject="data",
    effect=Effect.TRANSFORM_DATA,
)
def run_bin(context: CommandContext, names: list[str], binning: dict[str, Any]) -> CommandOutput:
    return commit_data(context, bin_variable(context.workspace.require_data(), names, **binning), *names)


def _read_recodings(reader: ArgumentReader, recodings: Iterable[tuple[Any, Any]]) -> list[tuple[str, str]]:
    return [(state, reader.read_text(new)) for old, new in recodings for state in reader.read_texts(old)]


@define_statement(
    "recode",
    family="Data",
    usage="recode A old -> new, … · recode Q1* old -> new, …",
    summary="Rename or merge states. With a prefix, a state may be absent from some of the variables.",
    example='recode OWNPR full -> owner, part -> owner, none -> "not owner"',
    json_fields=_DATA_FIELDS,
    arguments=(_BATTERY, roles.make_sequence_role(_read_recodings)),
    subject="data",
    effect=Effect.TRANSFORM_DATA,
)
def run_recode(context: CommandContext, names: list[str], recodings: list[tuple[str, str]]) -> CommandOutput:
    return commit_data(context, recode(context.workspace.require_data(), names, recodings), *names)


def _read_states(reader: ArgumentReader, states: Iterable[nodes.Expression]) -> list[str]:
    return [text for state in states for text in reader.read_texts(state)]


@define_statement(
    "reorder",
    family="Data",
    usage="reorder A low, medium, high · reorder Q1* never, sometimes, always",
    summary="Declare that the states form a scale in this order. Every answer must be listed; `skipped` and `missing` "
    "stay last.",
    example="reorder OWNPR none, part, full",
    json_fields=_DATA_FIELDS,
    arguments=(_BATTERY, roles.make_sequence_role(_read_states)),
    subject="data",
    effect=Effect.TRANSFORM_DATA,
)
def run_reorder(context: CommandContext, names: list[str], states: list[str]) -> CommandOutput:
    return commit_data(context, reorder(context.workspace.require_data(), names, states), *names)


def _read_renamings(reader: ArgumentReader, renamings: Iterable[tuple[Any, Any]]) -> list[tuple[str, str]]:
    return [(reader.read_name(old), reader.read_text(new)) for old, new in renamings]


@define_statement(
    "rename",
    family="Data",
    usage="rename A -> B, …",
    summary="Rename variables. The constraints follow, and `predict` still reads a file with the original names.",
    example="rename SPECX -> specialty, PCPFLAG -> `primary care`",
    json_fields=_DATA_FIELDS,
    arguments=(roles.make_sequence_role(_read_renamings),),
    subject="data",
    effect=Effect.TRANSFORM_DATA,
)
def run_rename(context: CommandContext, renamings: list[tuple[str, str]]) -> CommandOutput:
    workspace, new_names = context.workspace, dict(renamings)
    output = commit_data(context, rename(workspace.require_data(), renamings), *new_names.values())
    workspace.snapshot = workspace.snapshot._replace(
        constraints=workspace.snapshot.constraints.rename_variables(new_names)
    )
    return output


@define_statement(
    "split",
    family="Data",
    usage="split test=0.2",
    summary="Hold out a random share of the cases as `test`. The rest are `train`.",
    example='load "physicians.csv"\nsplit test=0.25 seed=1',
    json_fields=_DATA_FIELDS,
    options=(Option("test", "number", 0.2, "The share of the cases to hold out."), SEED),
    effect=Effect.TRANSFORM_DATA,
)
def run_split(context: CommandContext) -> CommandOutput:
    return commit_data(context, split(context.workspace.require_data(), **context.options))
