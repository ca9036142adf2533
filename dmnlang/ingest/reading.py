"""Selection of the reader for a source, and the row filters that follow it."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dmnlang import files
from dmnlang.data.provenance import SourceFile
from dmnlang.errors import DmnError
from dmnlang.ingest import row_filters
from dmnlang.ingest.genotypes import VCF_HINT
from dmnlang.ingest.raw_table import FORMAT_OPTIONS, RawTable, ReadOptions
lazy from dmnlang.ingest.covariates import join_covariates
lazy from dmnlang.ingest.readers.columnar import read_frame, read_parquet, read_parquet_directory
lazy from dmnlang.ingest.readers.csv_reader import read_csv
lazy from dmnlang.ingest.readers.labelled import read_labelled
lazy from dmnlang.ingest.readers.plink import is_raw_file, read_bed, read_raw
lazy from dmnlang.ingest.readers.workbook import read_workbook


class _FileFormat(NamedTuple):
    import_reader: Callable[[], Callable[[Path, str, ReadOptions], RawTable]]
    """Returns the reader. The indirection defers its lazy import until a file of this format is read."""
    options: tuple[str, ...] = ()
    """The `FORMAT_OPTIONS` that the reader uses."""

    @property
    def has_schema(self) -> bool:
        """Whether the file declares its columns, so that it has no title, extra header or total rows."""
        return "header" not in self.options


_GRID_OPTIONS = ("header", "header_rows", "skip", "decimal")
_CSV = _FileFormat(lambda: read_csv, (*_GRID_OPTIONS, "encoding", "separator"))
_WORKBOOK = _FileFormat(lambda: read_workbook, (*_GRID_OPTIONS, "sheet"))
_LABELLED = _FileFormat(lambda: read_labelled, ("encoding", "declared"))
_PARQUET_DIRECTORY = _FileFormat(lambda: read_parquet_directory)
_FORMATS = frozendict(
    dict.fromkeys((".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), _WORKBOOK)
    | dict.fromkeys((".sav", ".zsav", ".dta", ".sas7bdat"), _LABELLED)
    | {".por": _LABELLED._replace(options=()), ".xpt": _LABELLED._replace(options=("encoding",))}
    | dict.fromkeys((".parquet", ".pq"), _FileFormat(lambda: read_parquet))
    | {".bed": _FileFormat(lambda: read_bed), ".raw": _FileFormat(lambda: read_raw)}
)
"""The format of each suffix. Any other suffix is delimited text."""

_MODEL_SUFFIXES = (".json", ".bif", ".xmlbif", ".uai", ".net", ".xdsl")
_CONVERSION_HINTS = frozendict(
    dict.fromkeys((".numbers", ".rds", ".rdata", ".feather", ".tar"), "save it as CSV, .xlsx or Parquet")
    | dict.fromkeys((".vcf", ".bcf"), VCF_HINT)
    | dict.fromkeys(
        (".ped", ".tped", ".traw", ".pgen", ".bgen"), "convert it with plink --make-bed, then load the .bed"
    )
    | dict.fromkeys((".bim", ".fam"), "load the .bed file beside it")
)


def read_tables(sources: Sequence[Any], options: ReadOptions) -> list[RawTable]:
    """Return the cases of each of `sources`, with a note about the `options` that apply to none of them."""
    formats = list(map(_find_format, sources))
    used_names = {name for file_format in formats if file_format for name in file_format.options}
    unused_names = [name for name in options.list_given_names() if name not in used_names]
    if "sheet" in unused_names and formats[0]:
        raise DmnError(f"'{Path(sources[0]).name}' is not a workbook, so it has no sheets", "omit sheet=", "sheet")
    tables = [_read_source(source, file_format, options) for source, file_format in zip(sources, formats, strict=True)]
    if unused_names:
        uses = "; ".join(f"{name}= is for {FORMAT_OPTIONS[name]}" for name in unused_names)
        listed = ", ".join(f"{name}=" for name in unused_names)
        tables[0].notes.insert(0, f"Ignored {listed} for {tables[0].label}: {uses}")
    return tables


def read_table(source: Any, options: ReadOptions) -> RawTable:
    """Return the cases of a file, or of a table in memory."""
    return read_tables([source], options)[0]


def has_schema(source: Any) -> bool:
    """Return whether `source` declares its column names, instead of having a header row."""
    file_format = _find_format(source)
    return file_format is None or file_format.has_schema


def _read_source(source: Any, file_format: _FileFormat | None, options: ReadOptions) -> RawTable:
    if file_format:
        path = Path(source)
        table = file_format.import_reader()(path, f"'{path.name}'", options)
        if not path.is_dir():
            table.sources = SourceFile.from_path(path), *table.sources
    else:
        table = read_frame(source, "the table", options)
    if not options.keeps_empty_rows:
        row_filters.drop_empty_rows(table)
    if not table.row_count:
        raise DmnError(f"{table.label} has no cases", "it needs a header and at least one row under it")
    if file_format and not file_format.has_schema and options.header:
        if options.skip is None:
            row_filters.drop_total_row(table)
        row_filters.report_suspect_rows(table)
    row_filters.report_preview_rows(table)
    if options.covariates is not None:
        if table.genotypes is None:
            message = f"covariates= needs a PLINK .bed or .raw file, got {table.label}"
            raise DmnError(message, "omit covariates=", "covariates")
        join_covariates(table, read_table(options.covariates, ReadOptions(verbatim_names=frozenset(["FID", "IID"]))))
    return table


def _find_format(source: Any) -> _FileFormat | None:
    """Return the format of the file `source`; None for a table in memory."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source)
    label, suffix = f"'{path.name}'", files.get_format_suffix(path)
    if suffix in _MODEL_SUFFIXES:
        raise DmnError(f"{label} is not a table of cases", "open reads a model", str(path))
    if suffix in _CONVERSION_HINTS:
        raise DmnError(f"cannot read {suffix} files such as {label}", _CONVERSION_HINTS[suffix], str(path))
    file_format = _PARQUET_DIRECTORY if os.path.isdir(path) else _FORMATS.get(suffix, _CSV)
    return _CSV if suffix == ".raw" and not is_raw_file(path) else file_format
