"""The exports of survey tools, written here from their documented layouts."""

import csv
import io
import itertools
import random

import openpyxl
import pandas as pd
import pytest
from inspection import capture_error, count_states, get_column, get_states, has_note, list_cases

import dmnlang
from dmnlang import load
from dmnlang.ingest.transform import encode_observations


def format_csv(rows):
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    return buffer.getvalue().encode()


def generate_surveymonkey_rows(case_count):
    rng = random.Random(0)
    cases = [["101", "Yes", "No", "Cat", ""], ["207", "No", "No", "", "Dog"], ["315", "No", "Yes", "Cat", "Dog"]]
    for row in range(3, case_count):
        cases.append(
            [str(400 + 7 * row), *rng.choices(["Yes", "No"], k=2), *(rng.choice([x, ""]) for x in ("Cat", "Dog"))]
        )
    return [["ID", "Cook?", "Bake?", "Pets", ""], ["", "Response", "Response", "Cat", "Dog"], *cases[:case_count]]


@pytest.mark.parametrize("case_count", [1, 3, 400])
@pytest.mark.parametrize("title", [[], [["Pet survey", "", "", "", ""], [""] * 5], [["Pet survey"]]])
def test_surveymonkey(write, case_count, title):
    path = write(format_csv(title + generate_surveymonkey_rows(case_count)))
    data = load(path)
    assert (data.cases, data.names) == (case_count, ("Cook?", "Bake?", "Pets: Cat", "Pets: Dog"))
    assert has_note(data, "'Response'", "header_rows=1") and load(path, header_rows=1).cases == case_count + 1
    assert (encode_observations(data.variables, path).codes == data.codes).all()


def test_headings_that_fill_under_half_of_their_row(write):
    options = [f"Film {letter}" for letter in "abcdefgh"]
    rows = [["Respondent ID", "Collector ID", "Start Date", "Seen", *[""] * 7], ["", "", "", *options]]
    rows += [
        [9000 + row, 77, "2024-03-01 10:00:00", *(x * (row >> i & 1) for i, x in enumerate(options))]
        for row in range(256)
    ]
    data = load(write(format_csv(rows)))
    assert data.names == tuple(f"Seen: {option}" for option in options) and data.design.clusters is None


def test_merged_cells_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Ward", "Pets", None],
        [None, "Cat", "Dog"],
        ["n", "Cat"],
        [None, None, "Dog"],
        ["s", "Cat"],
        [None, "Cat"],
    ):
        book.active.append(row)
    for cells in ("A1:A2", "B1:C1", "A3:A4", "A5:A6"):
        book.active.merge_cells(cells)
    book.save(path := tmp_path / "merged.xlsx")
    data = load(path)
    assert data.names == ("Ward", "Pets: Cat", "Pets: Dog") and get_column(data, "Ward") == ["n", "n", "s", "s"]


def test_merged_cells_in_an_ods_sheet(tmp_path):
    frame = pd.DataFrame({"Site": list("nnnss"), "Ward": list("aabcc"), "Bed": list("uvuuv"), "Ill": list("xyxyx")})
    with pd.ExcelWriter(path := tmp_path / "merged.ods", engine="odf") as writer:
        frame[::-1].set_index(["Site", "Ward", "Bed"]).to_excel(writer, sheet_name="Other")
        frame.set_index(["Site", "Ward", "Bed"]).to_excel(writer, sheet_name="Cases", startrow=2, startcol=1)
    data = load(path, sheet="Cases")
    assert {name: get_column(data, name) for name in data.names} == frame.to_dict("list")


def test_repeated_names_are_made_distinct(write):
    data = load(write("Age,Pets,Pets / old,Cat, / young,,Dog / old,Cat,Dog"))
    assert (data.cases, data.names) == (3, ("Age", "Pets: Cat", "Pets: Dog"))
    data = load(write("A,A,A_2 / a,x,u / b,y,v"))
    assert data.names == ("A", "A_2_2", "A_2") and has_note(data, "repeats names")


def test_a_first_row_of_repeated_values_is_a_case(write):
    data = load(path := write("y,y,n / n,y,y / y,n,n / n,n,y"))
    assert (data.cases, data.names) == (4, ("V1", "V2", "V3")) and has_note(data, "header_rows=1")
    assert load(path, header_rows=1).cases == 3


@pytest.mark.parametrize("case_count", [1, 30])
@pytest.mark.parametrize("has_import_ids", [True, False])
def test_qualtrics(write, case_count, has_import_ids):
    names = ["StartDate", "EndDate", "Status", "Finished", "RecordedDate", "ResponseId", "Q1", "Q2", "Q3"]
    labels = [
        "Start Date",
        "End Date",
        "Response Type",
        "Finished",
        "Recorded Date",
        "Response ID",
        "Age",
        "Tea?",
        "Why",
    ]
    rows = [names, labels, *[[f'{{"ImportId":"QID{index}"}}' for index in range(9)]] * has_import_ids]
    time = "2024-03-01 10:00:00"
    rows += [
        [time, time, "IP Address", "True", time, f"R_{row}x", row % 3, "Yes", "ab"[row % 2]]
        for row in range(case_count)
    ]
    data = load(write(format_csv(rows)))
    assert (data.cases, data.names, list(data.identifiers)) == (case_count, ("Q1", "Q2", "Q3"), ["ResponseId"])
    assert [variable.label for variable in data.variables] == labels[-3:]


@pytest.mark.parametrize("units", [",,years,EUR", ",,-,-", "-,-,[years],[EUR per month]", ",text,years,"])
@pytest.mark.parametrize("case_count", [2, 60])
def test_a_row_of_units_is_no_case(write, units, case_count):
    cases = " / ".join(f"{'ab'[row % 2]},x,{20 + 3 * row},{1.5 * row}" for row in range(case_count))
    data = load(write(f"A,B,age,pay / {units} / {cases}"))
    assert list_cases(data) == list_cases(load(write(f"A,B,age,pay / {cases}"))) and data.variables[2].ordered


@pytest.mark.parametrize(
    "content",
    [
        "id,arm,outcome / 1,A,Response / 2,A,None / 3,B,None",
        "name2,age / P1,refused / P2,30 / P3,40 / P4,50",
        "A,B, / a,x,remark / b,y, / a,x,",
        "A,B,C / a,x,u / b,y,v *9",
        "x,y / NA,NA / 1,2 / 3,4 / 5,6",
        "Cat,Dog / Cat,Dog / Cat, / ,Dog",
        "Age,Pets,Pets / old,Cat,Dog / young,Cat,",
    ],
)
def test_an_unusual_first_case_is_a_case(write, content):
    path = write(content)
    assert load(path).cases == len(path.read_text().splitlines()) - 1 and not has_note(load(path), "header=false")


def test_header_rows_overrides_the_detection(write):
    data = load(path := write("A,B / first,second / a,x / b,y"), header_rows=2)
    assert data.cases == 2 and data.variables[0].label == "first"
    assert "header_rows" in capture_error(load, path, header_rows=0)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Timestamp,Email Address", "2024/03/01 1:00:1{0} PM GMT+1,p{0}@example.org"),
        ("id,submitdate,lastpage,startlanguage,seed", "{0},2024-03-01 10:00:00,2,en,5{0}"),
        ("start,end,_id,_uuid,_submission_time,_status,_index", "2024-03-01,2024-03-01,{0},u{0},2024-03-01,web,{0}"),
        ("record_id,redcap_survey_identifier,intake_timestamp,intake_complete", "{0},,2024-03-01 10:00:00,2"),
    ],
    ids=["Google Forms", "LimeSurvey", "KoboToolbox", "REDCap"],
)
def test_bookkeeping_is_set_aside(write, header, cells):
    data = load(write(f"{header},Q / " + " / ".join(f"{cells.format(row)},{'ab'[row % 2]}" for row in range(4))))
    assert data.names == ("Q",) and has_note(data, "bookkeeping", "categorical=[")


def test_the_same_names_outside_an_export_are_variables(write):
    assert load(write("Status,StartDate,seed / single,2024-03-01,1 *2 / married,2024-03-02,2")).set_aside == ()


@pytest.mark.parametrize("separator", [";", ", ", ",", "|"])
def test_lists_become_checkboxes(separator):
    table = {"Drinks": [f"Tea{separator}Milk"] * 3 + ["Tea"] * 2 + ["Milk"] * 5 + [""], "k": ["k"] * 11}
    data = load(table)
    assert count_states(data, "Drinks: Tea") == {"Tea": 5, "unchecked": 5, "missing": 1}
    assert has_note(data, "categorical=[Drinks]") and load(table, categorical=["Drinks"]).names == ("Drinks", "k")
    new_cases = {"Drinks": [f"Gin{separator}tea", "Teapot", "NA"]}
    assert encode_observations(data.variables[1:2], new_cases).codes.tolist() == [[0, 1, 2]]


@pytest.mark.parametrize("separator", [",", ";"])
def test_lists_of_codes_are_not_decimals(write, separator):
    lists = [f'"{a},{b}"' for a, b in itertools.combinations(range(1, 8), 2)] + ["3", "8"]
    data = load(write(f"Q{separator}k / " + " / ".join(f"{cell}{separator}k *2" for cell in lists)))
    assert data.names == (*(f"Q: {code}" for code in range(1, 9)), "k") and count_states(data, "Q: 3")["3"] == 14


def test_multiselect_splits_what_is_not_plainly_a_list(write):
    assert load(write("Q;k / 1,5;k / 2;k"), multiselect=["Q"]).names == ("Q: 1", "Q: 2", "Q: 5", "k")
    assert load({"Q": ["tap", "well", "tap well"]}, multiselect=["Q"]).names == ("Q: tap", "Q: well")


def test_options_with_commas_and_write_ins():
    answers = ["Yes, at home", "Work", "Yes, at home, Work", "Work, Bus", "Bus"] * 12
    answers += [f"Work, place {letter}" for letter in "abcd"]
    assert load({"Q": answers}, multiselect=["Q"]).names == ("Q: Bus", "Q: Work", "Q: Yes, at home")


@pytest.mark.parametrize(
    "answers",
    [
        ["Yes, always", "Yes, sometimes", "No"],
        ["Austin, TX", "Dallas, TX", "Reno, NV"],
        ["0|0", "0|1", "1|1"],
        ["1,200", "1", "200"],
    ],
)
def test_other_answers_with_separators_are_not_split(answers):
    assert set(get_states(load({"Q": answers * 3}), "Q")) == set(answers)


def test_a_question_is_not_linked_to_its_own_checkboxes(write):
    data = load(write("water,water/tap,water/well / tap,1,0 *30 / well,0,1 *30 / tap well,1,1 *30"))
    assert data.set_aside == ("water",) and "water" not in itertools.chain(*dmnlang.learn(data).links)


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_the_default_output_of_write_table(write, separator):
    rows = [['"A"', '"n"'], *([f'"{row + 1}"', f'"a, {"bc"[row % 2]}"', str(row % 3)] for row in range(5))]
    data = load(write("".join(separator.join(row) + "\n" for row in rows).encode(), "table.txt"))
    assert data.names == ("A", "n") and list_cases(data)[:2] == [("a, b", "0"), ("a, c", "1")]


@pytest.mark.parametrize("content", ["A,B / a,x / , / b,y", "A / a /  / b"])
def test_new_cases_keep_their_blank_rows(write, content):
    assert encode_observations(load(path := write(content)).variables, path).cases == 3


def test_an_export_with_an_added_column_and_a_single_checkbox(write):
    header, options, *cases = generate_surveymonkey_rows(20)
    rows = [[*header, "Consent", "Coder"], [*options, "I agree", "AB"], *([*case, "I agree", "AB"] for case in cases)]
    assert load(write(format_csv(rows))).cases == 20


def test_one_column_of_lists_is_not_split_into_cells(write):
    data = load(write("Drinks / Tea;Milk;Gin *30 / Tea;Milk *20 / Tea *2 / Milk *5 / Gin"))
    assert (data.cases, data.names) == (58, ("Drinks: Gin", "Drinks: Milk", "Drinks: Tea"))


@pytest.mark.parametrize("first_case", [",unknown,unknown", ",Refused,Don't know"])
def test_a_first_case_of_nonresponse_is_no_header_row(write, first_case):
    assert load(write(f"sex,age,income / {first_case} / m,30,100 *5 / f,40,200 *5")).cases == 11


def test_a_legacy_qualtrics_export_of_one_case(write):
    data = load(write("V1,V2,V3,Q1 / ResponseID,ResponseSet,EmailAddress,Smokes / R_1a,Default Response Set,,Yes"))
    assert (data.cases, data.names) == (1, ("Q1",))


def test_qualtrics_previews_are_reported(write):
    path = write("DistributionChannel,Q1 / preview,a *2 / anonymous,b *5")
    assert has_note(load(path), "2 preview or test responses", "filter DistributionChannel!=preview")


def test_a_translated_timestamp_is_bookkeeping(write):
    path = write("Marca temporal,Fuma / 1/03/2024 13:00:10,No *2 / 2/03/2024 13:12:10,Sí *2")
    assert load(path).set_aside == ("Marca temporal",)


def test_checkbox_names_identify_a_redcap_export(write):
    assert load(write("race___1,race___2,intake_complete / 0,1,2 *3 / 1,0,0 *3")).set_aside == ("intake_complete",)
