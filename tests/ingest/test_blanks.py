"""Missing marks, out-of-range codes, checkboxes and skipped questions."""

import json

import numpy as np
import pytest
from inspection import capture_error, count_states, get_column, get_states, has_note

import dmnlang
from dmnlang import load
from dmnlang.data.variable import Variable
from dmnlang.ingest.transform import encode_observations


def assert_raw_file_matches(data, source):
    """Check that the saved variables encode the raw `source` as `load` did."""
    variables = [Variable.from_json(json.loads(json.dumps(variable.to_json()))) for variable in data.variables]
    assert tuple(variables) == data.variables
    assert np.array_equal(encode_observations(variables, source).codes, data.codes)


def repeat_columns(values, column_count=8):
    return {f"q{index}": list(np.roll(values * 4, index)) for index in range(column_count)}


@pytest.mark.parametrize("mark", ["NA", "n/a", "#N/A", "#DIV/0!", "NaN", "null", "?", ".", " NA "])
def test_marks_are_missing_unless_literal(mark):
    table = {"x": ["None", "Refused", mark] * 2, "y": ["a", "b"] * 3}
    data = load(table)
    assert count_states(data, "x") == {"None": 2, "Refused": 2, "missing": 2}
    assert has_note(data, "missing in x", f'literal=["{mark.strip()}"]')
    assert count_states(load(table, literal=[mark.upper()]), "x")[mark.strip()] == 2
    assert_raw_file_matches(data, table)


@pytest.mark.parametrize("mark", ["N/A", "NA", "?", "-9"])
def test_shared_marks_make_no_dependence(write, mark):
    pairs = [f"{a},{b}" for a in "12" for b in "12"] + [f"{mark},{mark}"]
    data = load(write("A,B / " + " / ".join(f"{pair} *20" for pair in pairs)))
    assert not dmnlang.learn(data).links
    assert dmnlang.test_independence(data, "A", "B").p == pytest.approx(1)


@pytest.mark.parametrize(
    ("answers", "codes"),
    [
        ([1, 2, 3, 4, 5], [-9]),
        ([1, 2, 3, 4], [-1]),
        ([1, 2], [-1]),
        ([0, 1], [-99, -98]),
        ([1, 2, 3, 4, 5], [8, 9]),
        ([1, 2], [7, 9]),
        (list(range(11)), [77, 88, 99]),
        (list(range(-3, 4)), [-9, 99]),
        (list(range(18, 90)), [-1, 999]),
    ],
)
def test_out_of_range_codes_are_missing(answers, codes):
    table = repeat_columns(answers + codes)
    data = load(table, skips=False)
    assert count_states(data, "q3")["missing"] == 4 * len(codes)
    assert sum("literal=" in note for note in data.notes) == 1 and has_note(data, f"literal=[{codes[0]}")
    assert "missing" not in get_states(load(table, literal=codes), "q3")
    assert "missing" not in get_states(load(repeat_columns(answers + codes, 1)), "q0")
    assert_raw_file_matches(data, table)


@pytest.mark.parametrize(
    "scale", [[-1, 0, 1], list(range(-3, 4)), [-1, 1], [-2, -1, 1, 2], [1, 3, 9], [1, 5, 9], list(range(1, 10))]
)
def test_scales_keep_their_ends_beside_columns_with_codes(scale):
    table = repeat_columns([1, 2, 3, 4, -1, 9] * len(scale)) | dict.fromkeys("abc", scale * 24)
    data = load(table, skips=False)
    assert get_states(data, "a") == tuple(map(str, scale)) and get_states(data, "q0")[-2:] == ("4", "missing")


def test_the_tails_of_counts_are_not_codes():
    rng = np.random.default_rng(0)
    table = {f"n{index}": rng.poisson(rng.uniform(1, 6), 60) for index in range(200)}
    assert all(variable.missing is None for variable in load(table).variables)


def test_codes_among_many_distinct_numbers():
    rng = np.random.default_rng(0)
    table = {name: np.where(rng.random(9000) < 0.1, -999, rng.normal(50, 9, 9000)) for name in "xy"}
    data = load(table)
    assert count_states(data, "x")["missing"] == (table["x"] == -999).sum()
    assert_raw_file_matches(data, table)


def test_checkboxes_link(write):
    path = write("Area,Cat,Dog / n,Cat,Dog *25 / s,Cat,Dog *25 / n,, *25 / s,, *25")
    data = load(path)
    assert get_states(data, "Cat") == ("Cat", "unchecked") and has_note(data, "Cat, Dog", "checkboxes=false")
    model = dmnlang.learn(data)
    assert [set(link) for link in model.links] == [{"Cat", "Dog"}] and model.query("Cat")["Cat"] == pytest.approx(0.5)
    assert get_states(load(path, checkboxes=False), "Cat") == ("Cat", "missing")
    assert_raw_file_matches(data, path)


def test_a_mark_is_unchecked_only_where_no_cell_is_empty():
    table = {
        "r": ["Y", "NA", "NA"],
        "lime": ["Y", "", "N/A"],
        "zero": [0, None, 0],
        "coded": [1, -5, 1],
        "snp": [2, "NA", 2],
    }
    data = load(table, na=[-5])
    assert [get_column(data, name)[1:] for name in table] == [
        ["unchecked", "unchecked"],
        ["unchecked", "missing"],
        ["missing", "0"],
        ["missing", "1"],
        ["missing", "2"],
    ]
    assert_raw_file_matches(data, table)


@pytest.mark.parametrize("later_count", [0, 1, 4])
def test_break_offs_do_not_link_checkboxes(later_count):
    rng = np.random.default_rng(later_count)
    broke_off = rng.random(2000) < 0.25

    def draw_answers(choices):
        return np.where(broke_off, "", rng.choice(choices, 2000))

    table = {"first": rng.choice(["a", "b"], 2000)} | ({} if later_count else {"before": draw_answers(["a", "b"])})
    table |= {f"box{index}": draw_answers(["x", ""]) for index in range(5)}
    table |= {f"later{index}": draw_answers(["a", "b"]) for index in range(later_count)}
    data = load(table)
    assert count_states(data, "box0")["missing"] == broke_off.sum() and has_note(data, "broke off")
    assert not dmnlang.learn(data).links
    assert_raw_file_matches(data, table)


def test_random_blanks_and_follow_ups_are_no_break_offs():
    rng = np.random.default_rng(0)
    boxes = {name: rng.choice(["x", ""], 1000) for name in ("a", "b")}
    follow_up = np.where((boxes["a"] == "") & (boxes["b"] == ""), "", rng.choice(["u", "v"], 1000))
    for later in (rng.choice(["u", "v", ""], 1000), follow_up):
        assert get_states(load({"k": ["k"] * 1000} | boxes | {"later": later}), "a") == ("x", "unchecked")


SMOKERS = "smoker,amount / no, *60 / yes,light *20 / yes,heavy *15 / yes, *5"


def test_a_question_that_was_not_asked_is_skipped(write):
    data = load(path := write(SMOKERS))
    assert count_states(data, "amount") == {"skipped": 60, "light": 20, "heavy": 15, "missing": 5}
    assert data.variables[1].skipped == 2 and has_note(data, "amount where smoker is no", "skips=false")
    model = dmnlang.learn(data, prior=0)
    assert model.query("amount", given={"smoker": "no"})["skipped"] == pytest.approx(1)
    assert model.query("smoker", given={"amount": "heavy"})["yes"] == pytest.approx(1)
    assert "skipped" not in get_states(load(path, skips=False), "amount")
    assert_raw_file_matches(data, path)


def test_changes_to_the_gate_preserve_skips(write):
    data = dmnlang.drop(dmnlang.recode(load(path := write(SMOKERS)), "smoker", {"no": "never"}), ["smoker"])
    assert_raw_file_matches(data, path)
    assert encode_observations(data.variables, {"amount": [""]}).codes.tolist() == [[3]]


def test_skips_in_a_frequency_table(write):
    data = load(write("smoker,amount,n / no,,60 / yes,light,20 / yes,heavy,15 / yes,,5"), counts="n")
    assert get_column(data, "amount") == get_column(load(write(SMOKERS)), "amount")


def test_several_gates_and_an_age_threshold():
    rng = np.random.default_rng(0)
    sex, age = rng.choice(["f", "m"], 3000), rng.integers(0, 80, 3000)
    is_asked = (sex == "f") & (age >= 12) & (age < 60)
    weeks = np.where(is_asked & (rng.random(3000) < 0.9), rng.integers(1, 40, 3000), np.nan)
    data = load(table := {"sex": sex, "age": age, "weeks": weeks})
    assert np.array_equal(np.array(get_column(data, "weeks")) == "skipped", ~is_asked)
    assert_raw_file_matches(data, table)
    parts = dmnlang.split(data, 0.5).parts
    assert sum(count_states(part, "weeks")["skipped"] for part in parts) == (~is_asked).sum()


def test_a_block_of_checkboxes_can_be_skipped(write):
    path = write("pets,Cat,Dog / no,, *40 / yes,Cat, *10 / yes,,Dog *10 / yes,Cat,Dog *10 / yes,, *10")
    data = load(path)
    assert count_states(data, "Cat") == {"skipped": 40, "Cat": 20, "unchecked": 20}
    assert dmnlang.test_independence(data, "Cat", "Dog").p == pytest.approx(1)
    assert_raw_file_matches(data, path)


def test_random_blanks_and_split_ballots_make_no_skips():
    rng = np.random.default_rng(0)
    for row_count, blank_share in [(30, 0.5), (200, 0.7), (5000, 0.3)]:
        answers = rng.choice(list("abcde"), (30, row_count), p=[0.5, 0.3, 0.15, 0.04, 0.01])
        answers[rng.random(answers.shape) < blank_share] = ""
        assert not has_note(load({f"q{index}": row for index, row in enumerate(answers)}), "skipped")
    assert not has_note(load({"x": ["a", "b", "", ""] * 50, "y": ["", "", "u", "v"] * 50}), "skipped")


@pytest.mark.parametrize("coding", [{"skips": [{"column": 1}]}, {"checkbox": []}, {"item": {}}, {"source": 3}])
def test_malformed_saved_rules_are_rejected(coding):
    assert "malformed" in capture_error(Variable.from_json, {"name": "x", "states": ["a"], "coding": coding})


def test_a_gradual_rise_in_blanks_is_no_gate():
    rng = np.random.default_rng(0)
    for _ in range(10):
        income = rng.normal(size=3000)
        is_blank = rng.random(3000) < 1 / (1 + np.exp(-2 * income))
        table = {"income": income, "x": np.where(is_blank, "", rng.choice(["a", "b"], 3000))}
        assert "skipped" not in get_states(load(table), "x")


def test_codes_of_short_scales_establish_those_of_long_scales():
    table = repeat_columns([1, 2, 7, 9] * 7, 2) | dict.fromkeys("abcdef", [1, 2, 3, 4, 5, 7, 9] * 16)
    assert get_states(load(table, skips=False), "a") == (*"12345", "missing")


def test_an_established_code_directly_below_zero_is_missing():
    scales = {"rating": [-1, *range(7)] * 4, "change": list(range(-2, 6)) * 4}
    data = load(repeat_columns([1, 2, 3, -1] * 2) | scales, skips=False)
    assert get_states(data, "rating") == (*"0123456", "missing") and get_states(data, "change")[:2] == ("-2", "-1")
    assert get_states(load(scales | {"copy": scales["rating"]}), "rating")[0] == "-1"


@pytest.mark.parametrize("value", ["2020", "2024-03-01", "-5", "0.5"])
def test_a_single_measurement_is_no_checkbox(value):
    assert get_states(load({"x": [value, "", ""], "k": ["k"] * 3}), "x") == (value, "missing")


def test_the_tails_of_differences_are_not_codes():
    assert get_states(load(repeat_columns([-2, 0, 1, 2, 3, 4, 5])), "q0")[0] == "-2"
    assert get_states(load(repeat_columns([-2, 0, 1])), "q0") == ("0", "1", "missing")


def test_the_skip_note_lists_the_answers_of_a_gate_in_order():
    gate = ["1"] * 100 + ["2"] * 60 + ["3"] * 50 + ["4"] * 30 + ["5"] * 40
    data = load({"Q30": gate, "Q31": ["a", "b"] * 50 + [""] * 180})
    assert has_note(data, "Q31 where Q30 is 2, 3, 4 or 5.")


@pytest.mark.parametrize("space", [" ", "_"])
def test_notes_shorten_question_texts_except_in_options_to_copy(space):
    name = "How many minutes did you spend travelling to work on a typical day last week".replace(" ", space)
    (note,) = load({name: [index % 50 * 1.5 for index in range(200)]}).notes
    conversion, undo = note.split(". To undo")
    assert (name in conversion) == (space == "_") and name[:12] in conversion
    assert name in undo


def test_none_is_an_empty_list_of_values_or_columns():
    data = load({"pain": ["None", "Some"] * 3}, na=None, literal=None, categorical=None)
    assert count_states(data, "pain") == {"None": 3, "Some": 3}


def build_count_values(frequencies, tail):
    values = [value for value, frequency in enumerate(frequencies) for _ in range(frequency)] + tail
    return values + [0] * (300 - len(values))


@pytest.mark.parametrize("names", [("children", "visits"), ("Kinder", "Besuche")])
@pytest.mark.parametrize("frequencies", [(90, 80, 60, 20, 5), (60, 60, 60, 60)])
@pytest.mark.parametrize("tail", [[9], [8, 8], [8, 9, 9]])
def test_rare_high_counts_are_kept_with_a_note(names, frequencies, tail):
    data = load(dict.fromkeys(names, build_count_values(frequencies, tail)))
    assert count_states(data, names[1])[str(tail[-1])] == tail.count(tail[-1])
    assert all(variable.missing is None for variable in data.variables)
    assert has_note(data, ", ".join(names), "real count or a missing code", f"recode {names[0]} {tail[0]} -> missing")


def test_a_code_of_other_columns_is_missing_in_a_scale_with_an_unused_point():
    table = dict.fromkeys("ab", [1, 2, 3, 4, 5] * 4 + [9]) | {"c": [1, 2, 2, 4, 5] * 4 + [9]}
    assert count_states(load(table, skips=False), "c")["missing"] == 1
    assert "9" in get_states(load({"c": table["c"], "d": table["c"]}), "c")


def test_the_name_of_a_count_does_not_exempt_an_item_of_a_battery():
    data = load(dict.fromkeys(["q1", "q2", "satisfaction_visits"], [1, 2, 3, 4, 5] * 59 + [9] * 5), skips=False)
    assert count_states(data, "satisfaction_visits")["missing"] == 5


def test_a_count_keeps_its_tail_beside_scales_with_the_same_code():
    scale = [1, 2, 3, 4, 5] * 59 + [9] * 5
    table = dict.fromkeys("abc", scale) | {"n_children": build_count_values((90, 80, 60, 20, 5), [9])}
    data = load(table, skips=False)
    assert count_states(data, "a")["missing"] == 5 and count_states(data, "n_children")["9"] == 1
    assert not has_note(load(table, literal=[9]), "Kept") and not has_note(load(table, na=[9]), "Kept")


@pytest.mark.parametrize(
    ("names", "frequencies", "tail"),
    [
        (["children", "visits"], (90, 80, 60, 20, 5), [9] * 20),
        (["children", "visits"], (90, 80, 60, 20, 5), [99]),
        (["phq1", "phq2", "phq3"], (150, 70, 40, 30), [7, 9]),
        (["smokes", "drinks"], (200, 90), [9]),
    ],
)
def test_heaps_distant_codes_and_codes_of_scales_are_missing(names, frequencies, tail):
    data = load(dict.fromkeys(names, build_count_values(frequencies, tail)), skips=False)
    assert count_states(data, names[0])["missing"] == len(tail)


def test_the_oldest_age_is_not_a_code():
    table = repeat_columns([1, 2, 3, 4, 5] * 3 + [99]) | {"age": [*range(30, 93), 99]}
    data = load(table, skips=False)
    assert "missing" in get_states(data, "q0") and "missing" not in get_states(data, "age")
