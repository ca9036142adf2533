"""Options of `load` on sources whose format does not have them."""

import pandas as pd
import pyreadstat
import pytest
from inspection import D_ROWS, D, capture_error, get_states, has_note, list_cases

from dmnlang import load
from dmnlang.data.variable import Variable
from dmnlang.ingest.transform import encode_observations

FRAME = pd.DataFrame(D_ROWS, columns=["A", "B"])
WRITERS = {
    ".csv": lambda path: FRAME.to_csv(path, index=False),
    ".xlsx": lambda path: FRAME.to_excel(path, index=False, sheet_name="Wave 1"),
    ".parquet": FRAME.to_parquet,
    ".sav": lambda path: pyreadstat.write_sav(FRAME, path),
    ".por": lambda path: pyreadstat.write_por(FRAME, path),
}


def write_source(directory, suffix):
    WRITERS[suffix](path := directory / f"cases{suffix}")
    return path


@pytest.mark.parametrize(
    ("suffix", "option", "value"),
    [
        (None, "sheet", 2),
        (None, "separator", ";"),
        (None, "decimal", ","),
        (".csv", "declared", "keep"),
        (".xlsx", "separator", ";"),
        (".xlsx", "encoding", "cp1252"),
        (".parquet", "header", False),
        (".parquet", "skip", 0),
        (".sav", "header_rows", 2),
        (".por", "declared", "keep"),
    ],
)
def test_an_unused_option_is_reported(tmp_path, suffix, option, value):
    source = write_source(tmp_path, suffix) if suffix else FRAME
    data = load(source, **{option: value})
    assert list_cases(data) == D_ROWS and has_note(data, f"Ignored {option}=", f"{option}= is for")
    assert load(source).notes == ()


def test_a_sheet_of_a_text_file_is_an_error(write):
    assert "is not a workbook" in capture_error(load, write(D), sheet=1)


def test_an_option_may_apply_to_only_one_of_two_sources(tmp_path):
    data = load(write_source(tmp_path, ".xlsx"), test=write_source(tmp_path, ".csv"), sheet="Wave 1", separator=",")
    assert list_cases(data) == D_ROWS and data.notes == ()


def test_generated_names_cause_no_note_for_a_table_in_memory():
    assert encode_observations([Variable("V1", ("a", "b"))], {"V1": ["a"]}).notes == ()


def test_a_workbook_uses_the_given_decimal_comma(tmp_path):
    pd.DataFrame({"typed": [1.125, 2.5], "text": ["1,125", "2,500"]}).to_excel(tmp_path / "a.xlsx", index=False)
    data = load(tmp_path / "a.xlsx", decimal=",")
    assert get_states(data, "typed") == get_states(data, "text") == ("1.125", "2.5")
