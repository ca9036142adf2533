"""Delimited text, as people save it."""

import csv
import gzip
import io
import random
import subprocess
import sys
from functools import partial

import pytest
from inspection import D_ROWS, D, capture_error, count_states, get_column, get_states, has_note, list_cases

from dmnlang import files, limits
from dmnlang.ingest.load import load
from dmnlang.ingest.readers import csv_reader
from dmnlang.ingest.readers.csv_parsers import CsvDialect, parse_grid, parse_records, parse_with_arrow, split_records
from dmnlang.parallel.context import using

CLEAN = "A,B\n" + "".join(f"{a},{b}\n" for a, b in D_ROWS)
CSV_VARIANTS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN[:-1],
    "title": "Survey of 2024\n" + CLEAN,
    "padded title": "Survey of 2024,\n,\n" + CLEAN,
    "title with a comma": "Survey, wave 2\n\n" + CLEAN,
    "title with commas": "Survey, wave 2, final\n" + CLEAN,
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "comment": "# made by us, for you, today\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("a,y\n", "\n,\n  \na,y\n") + "\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": "".join(f'"{a}", "{b}"\n' for a, b in [("A", "B"), *D_ROWS]),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing separators in the rows": CLEAN.replace("x\n", "x,\n"),
}


@pytest.fixture(params=["one block", "many blocks"])
def blocks(request, monkeypatch):
    """Read each file both ways: as a small one is, and a few characters at a time with pyarrow."""
    if request.param == "many blocks":
        monkeypatch.setattr(csv_reader, "BLOCK_CHARACTERS", 8)
        monkeypatch.setattr(csv_reader, "_MAX_BLOCK_CHARACTERS", 8)
        monkeypatch.setattr(csv_reader, "_HEAD_CHARACTERS", 4)


@pytest.mark.parametrize("form", CSV_VARIANTS)
def test_each_way_of_saving_gives_the_clean_result(write, blocks, form):
    data = load(write(CSV_VARIANTS[form].encode()))
    assert (data.names, list_cases(data)) == (("A", "B"), D_ROWS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["é", "Zürich", "“€5”", "Größe ±5 µm"])
def test_the_encoding_is_found(write, encoding, word):
    data = load(write(CLEAN.replace("a", word).replace("B", "âge").encode(encoding)))
    assert data.names == ("A", "âge") and count_states(data, "A") == {word: 4, "b": 6}


def test_an_encoding_can_be_given(write, monkeypatch):
    path = write("A\nда\nнет\n".encode("cp1251"))
    assert get_states(load(path, encoding="cp1251"), "A") == ("да", "нет")
    assert "line 2 of 'cases.csv' is not utf-8" in capture_error(load, path, encoding="utf-8")
    assert "unknown encoding" in capture_error(load, path, encoding="hex")
    monkeypatch.setattr(files, "BUFFER_BYTES", 64)
    assert "line 102 " in capture_error(load, write(b"A\n" + b"a\n" * 100 + b"\xe9\n"))


def test_compressed_text(write):
    assert list_cases(load(write(gzip.compress(CSV_VARIANTS["tabs"].encode()), "cases.TSV.GZ"))) == D_ROWS


def test_skipped_rows_are_reported(write):
    assert has_note(load(write(CSV_VARIANTS["title"].encode())), "Survey of 2024", "skip=0")
    assert has_note(load(write(CLEAN.replace("a,y\n", "\n,\na,y\n").encode())), "2 wholly empty rows")
    assert load(write(D)).notes == ()


def test_skip_says_where_the_table_starts(write):
    path = write("Survey,wave 2 / " + D)
    assert list_cases(load(path, skip=1)) == D_ROWS
    assert "ends before" in capture_error(load, path, skip=99)


def test_metadata_lines_above_a_blank_line_are_not_the_header(write):
    assert load(write("Exported,today /  / A,B,C / a,x,u *2")).names == ("A", "B", "C")


def test_an_unusual_case_after_a_blank_line_is_not_the_header(write):
    assert load(write("A,B / a,x /  / c,z / a,x *9")).cases == 11


def test_without_a_header(write):
    path = write("a,x *3 / a,y / b,x *2 / b,y *4")
    data = load(path, header=False)
    assert (data.names, list_cases(data)) == (("V1", "V2"), D_ROWS)
    assert has_note(load(path), "header=false")


def test_a_likely_misreading_is_reported(write):
    assert has_note(load(write("1,2 / 3,4 *2")), "header=false")
    assert has_note(load(path := write(D.replace(",", " "))), 'separator=" "')
    assert list_cases(load(path, separator=" ")) == D_ROWS


def test_one_column(write):
    assert get_column(load(write('first word / x / "y, z" / a;b / x')), "first word") == ["x", "y, z", "a;b", "x"]


def test_an_unnamed_index_is_an_identifier(write):
    data = load(write(",A / " + " / ".join(f"{i},{'ab'[i % 2]}" for i in range(30))))
    assert (data.names, data.set_aside, data.cases) == (("A",), ("V1",), 30)


def test_a_second_header_is_not_a_case(write):
    path = write("A,B,C,D / ,Response,Response,kg / a,x,u,1 *30 / b,y,v,2 *30")
    data = load(path)
    assert data.cases == 60 and get_states(data, "B") == ("x", "y") and has_note(data, "line 2", "header_rows=1")
    assert load(path, skip=0).cases == 61


def test_a_total_is_not_a_case(write):
    data = load(write("A,n / a,3 / b,4 / Total,7"), counts="n")
    assert data.cases == 7 and has_note(data, "line 4", "totals the others")
    ambiguous = load(write("A,n / a,3 / b,4 / total,2"), counts="n")
    assert ambiguous.cases == 9 and has_note(ambiguous, "filter A!=total")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("A,B / a,x *20 / b,y,z / b,y", ["line 22", "3 cells", "has 2"]),
        ("A,B / a,x,z", ["line 2", "3 cells"]),
        ("A,B,C / a,x,u *20 / b,y", ["line 22", "2 cells"]),
        ('A,B / a,"x / y" / a,x *20 / b,y,z', ["line 24"]),
        ('A,B / a,x *20 / a,"x / b,y *5', ["line 22", "quote"]),
        ('A,B / a,x *20 / a,"x / b,y / b,"y / a,x', ["line 22", "quote"]),
        ('A,B / a,x *20 / a,"x', ["line 22", "quote"]),
        ("A,B", ["no cases"]),
        ("A,B / , *3", ["no cases"]),
        (b"", ["empty"]),
        (b"\n \n", ["empty"]),
        (b"A,B\na,\0\n", ["line 2", "NUL"]),
        (b"PK\3\4....", ["workbook"]),
        (b"<!DOCTYPE html>\n<html>", ["web page"]),
        (gzip.compress(b"A\na\n", mtime=0), [".gz"]),
    ],
)
def test_errors_name_the_file_the_line_and_the_cause(write, blocks, content, words):
    message = capture_error(load, write(content))
    assert all(word in message for word in ["cases.csv", *words]), message


def test_limits(write, monkeypatch):
    for limit, value, word in [
        ("MAX_COLUMNS", 1, "columns"),
        ("MAX_DATA_ROWS", 9, "rows"),
        ("MAX_DATA_CELLS", 19, "cells"),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(limits, limit, value)
            assert f"limit of {value} {word}" in capture_error(load, write(D))
    monkeypatch.setattr(limits, "MAX_ROW_CHARACTERS", 1000)
    assert "line longer" in capture_error(load, write(b"a" * 100_000))


@pytest.mark.parametrize("seed", range(12))
def test_the_fast_parsers_agree_with_the_csv_module(write, blocks, seed):
    rng = random.Random(seed)
    words = [list("012"), list('ab;,é"'), ["yes", "no", "a,b", 'say "x"', "two\nlines", "5'10"]][seed % 3]
    rows = [[rng.choice(words[: rng.choice([2, 9])]) for _ in range(3)] for _ in range(60)]
    buffer = io.StringIO()
    csv.writer(buffer, quoting=rng.choice([csv.QUOTE_MINIMAL] * 2 + [csv.QUOTE_ALL])).writerows(["ABC", *rows])
    with using(threads=1 + seed % 2):
        assert list_cases(load(write(buffer.getvalue().encode()))) == list(map(tuple, rows))


def test_the_fast_parsers_take_plain_blocks_and_reject_ambiguous_ones():
    dialect = CsvDialect("", ",", 2, 2)
    with_arrow = partial(
        parse_with_arrow,
        dialect=dialect,
        high_cardinality=[False] * 2,
        overflowing=[False] * 2,
        decimal_points=[True] * 2,
    )
    for parse in (partial(parse_grid, dialect=dialect), with_arrow):
        assert [[each.get_cell(row) for row in (0, 1)] for each in parse(b"a,x\nb,y\n")] == [
            ["a", "b"],
            ["x", "y"],
        ]
        for block in (b"a,x\n,,,\n", b'a,"\nb,"\n', b'a,x\nb,"\n', b"a,x\n\n\n\n\n", b'a, "x"\n'):
            assert parse(block) is None


@pytest.mark.parametrize("separator", [",", "\t"])
def test_the_grid_parser_agrees_with_the_csv_module_or_declines(separator):
    rng, accepted_count = random.Random(0), 0
    for _ in range(400):
        width = rng.choice([1, 2, 10, 21])
        choices = [rng.choice([["1", "2", ""], ["?", "a"], [""], ["7"], ["10", "-9", "1", ""]]) for _ in range(width)]
        for index in rng.sample(range(width), min(width, rng.randrange(3))):
            choices[index] = ["", "5", "12.5", "a b", "NA "]
        rows = [list(map(rng.choice, choices)) for _ in range(rng.randrange(1, 6))]
        rows[0][0] = "" if rng.random() < 0.5 else rows[0][0]
        if rng.random() < 0.3:
            rng.choice(rows)[rng.randrange(width)] = rng.choice([" 1", " ", "é", '"1"', "\0", "\n", separator])
        text = "".join(separator.join(row) + "\n" for row in rows)
        dialect = CsvDialect("", separator, width, width)
        if (columns := parse_grid(text.encode(), dialect)) is not None:
            accepted_count += 1
            expected, lines = parse_records(split_records(text, separator, 1, ""), dialect)
            assert lines == list(range(1, len(lines) + 1))
            for column, reference in zip(columns, expected, strict=True):
                assert list(map(column.get_cell, range(len(lines)))) == list(map(reference.get_cell, range(len(lines))))
                if len(text) != 2 * width * len(lines):  # Only an aligned grid shares its texts between columns.
                    assert sorted(column.texts) == sorted(reference.texts)
    assert accepted_count > 100


def test_the_header_is_found_below_hundreds_of_blank_lines(write):
    assert list_cases(load(write(("\n" * 300 + CLEAN).encode()))) == list_cases(load(write(CLEAN.encode())))


def test_many_numbers_are_read_alike_by_both_parsers(write, monkeypatch):
    rng = random.Random(0)
    odd = ["", "NA", " 7 ", "1e3", "-0.0", "+5", ".5", "-9", "inf", "$1200"]
    lines = ["x,code,id,name,long,w"] + [
        f"{rng.choice(odd) if rng.random() < 0.1 else rng.gauss(0, 50)},{rng.randrange(99999):05},{i},n{i},"
        f"{10**17 + rng.randrange(10**6)},{rng.random()}"
        for i in range(9000)
    ]
    path = write("\n".join(lines).encode())
    slow = load(path, weights="w", na=[-9], categorical=["code", "long"])
    monkeypatch.setattr(csv_reader, "BLOCK_CHARACTERS", 300_000)
    fast = load(path, weights="w", na=[-9], categorical=["code", "long"])
    assert fast.variables == slow.variables and fast.set_aside == slow.set_aside == ("id", "name")
    assert (fast.codes == slow.codes).all() and (fast.design.weights == slow.design.weights).all()
    assert fast.provenance == slow.provenance


def test_unbounded_text_is_set_aside_without_being_kept(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STATE_COUNT", 200)
    monkeypatch.setattr(csv_reader, "BLOCK_CHARACTERS", 1000)
    monkeypatch.setattr(csv_reader, "_MAX_BLOCK_CHARACTERS", 1000)
    path = write("A,name / " + " / ".join(f"{'a' * (i % 2)},name{i}" for i in range(12000)) + " / ,")
    data = load(path)
    assert data.set_aside == ("name",) and count_states(data, "A") == {"unchecked": 6000, "a": 6000}
    assert "limit of 200 states" in capture_error(load, path, categorical=["name"])


def test_points_that_mark_thousands(write):
    path = write("x;y;z;w / 2.800;2.800;2.800;2.800 / 190;1.5;1.900;1900")
    data = load(path)
    assert [get_column(data, name) for name in "xyzw"] == [
        ["2800", "190"],
        ["2.8", "1.5"],
        ["2.8", "1.9"],
        ["2.8", "1900"],
    ]
    assert has_note(data, "thousands in x.", 'decimal="."')
    assert get_column(load(path, decimal="."), "x") == ["2.8", "190"]


def test_a_long_column_with_thousands_gets_the_bins_of_a_plain_one(write, monkeypatch):
    monkeypatch.setattr(csv_reader, "MIN_ARROW_CELLS", 1)

    def load_variables(format_number):
        return load(
            write(" / ".join(["x;y", *(f"{format_number(n * n % 9973)};{n % 2}" for n in range(3000))]))
        ).variables

    assert load_variables(lambda n: f"{n:,}".replace(",", ".")) == load_variables(str)


def test_decimal_commas(write):
    path = write("x;w / 1,5;0,5 / 1,50;1 / 2;1,25")
    data = load(path, weights="w")
    assert get_column(data, "x") == ["1.5", "1.5", "2"] and data.design.weights.tolist() == [0.5, 1, 1.25]
    assert has_note(data, "x, w", 'decimal="."')
    assert get_column(load(path, decimal="."), "x") == ["1,5", "1,50", "2"]
    assert get_column(load(write("x;y / 1.200;a / 3;a"), decimal=","), "x") == ["1200", "3"]
    assert get_column(load(write('x,y / "1,3",a / 2,a')), "x") == ["1,3", "2"]


def test_loading_imports_only_what_it_needs(write):
    small, large = (
        write(D),
        write(b"A,B\n" + b"".join(b"yes,%d.5\n" % i for i in range(200_000)), "large.csv"),
    )
    script = (
        "import sys; from dmnlang.ingest.load import load\n"
        "for path in sys.argv[1:]: load(path); print(*{'pandas', 'numba', 'pyarrow', 'chardet'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script, small, large], capture_output=True, text=True)
    assert done.stdout == "\npyarrow\n", done.stderr


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", ["Łódź", "Gdańsk", "mężczyzna"]),
        ("cp1251", ["Москва", "да", "нет"]),
        ("cp1252", ["Genève", "España", "não"]),
        ("cp1253", ["Άνδρας", "Γυναίκα"]),
        ("cp1254", ["Kadın", "İstanbul", "Muğla"]),
        ("cp1255", ["זכר", "נקבה", "ירושלים"]),
        ("cp1256", ["ذكر", "أنثى", "القاهرة"]),
        ("cp1257", ["Šiauliai", "Klaipėda", "Panevėžys"]),
        ("cp1257", ["Vīrietis", "Rīga", "Liepāja"]),
        ("cp1250", ["muž", "žena", "střední", "Plzeň"]),
        ("cp1252", ["Sì", "12×19"]),
        ("cp1252", ["Priorità", "6×9", "10×11", "Romaní"]),
        ("cp874", ["ชาย", "หญิง", "กรุงเทพ"]),
        ("cp932", ["はい", "いいえ", "男性"]),
        *(("cp1252", [word, "no"]) for word in ["Sì", "Très bien", "España", "Tromsø", "à pied", "±5", "£10", "Ærø"]),
    ],
)
def test_code_pages_are_detected_with_a_note(write, encoding, words):
    data = load(write("".join(f"{word},k\n" for word in ["A", *words * 3]).replace("A,k", "A,B").encode(encoding)))
    assert set(get_states(data, "A")) == set(words) and has_note(data, encoding, "encoding=")


def test_a_code_page_is_detected_from_cells_after_many_ascii_rows(write):
    path = write(("A,B\n" + "yes,no\n" * 50_000 + "Kadın,İstanbul\nHayır,Muğla\n").encode("cp1254"))
    assert get_states(load(path), "A") == ("Hayır", "Kadın", "yes")


@pytest.mark.parametrize("buffer_bytes", [64, 65, 66])
def test_a_sample_that_ends_inside_a_character_is_utf_8(write, monkeypatch, buffer_bytes):
    monkeypatch.setattr(files, "BUFFER_BYTES", buffer_bytes)
    assert get_states(load(write(("A\n" + "男性\n" * 40).encode())), "A") == ("男性",)


def test_a_first_row_of_numbers_and_recurring_words_is_a_case(write):
    data = load(write("39,clerk,male,single / 50,clerk,female,single *3 / 28,nurse,male,married *3"))
    assert data.cases == 7 and data.names == ("V1", "V2", "V3", "V4")
    assert load(write("sex,1,2,3 / m,1,2,3 *3 / f,2,3,1 *3")).names == ("sex", "1", "2", "3")
