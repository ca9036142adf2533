"""Write-in answers among the options of a question, and the rare options that resemble them."""

import pytest
from inspection import count_states, get_states, has_note

import dmnlang
from dmnlang import load
from dmnlang.ingest.transform import encode_observations

OPTIONS = ["Doctor"] * 30 + ["Nurse"] * 20


@pytest.mark.parametrize(
    "write_in",
    [
        "Other: my neighbour Anna",
        "Other (please specify): leaflet",
        "Other - Anna",
        "Other - my postman",
        "Other (the postman)",
        "my neighbour",
        "My neighbour Zofia",
        "Anna",
        "Anna Kowalska",
        "Dr Okoro",
        "07700 900123",
        "I asked at the front desk",
        "I am undocumented",
        "Anna & Peter Kowalski",
        "Call 555-123-4567",
        "SSN 123-45-6789",
    ],
)
def test_a_write_in_is_merged_and_a_rare_option_stays(write_in):
    table = {"source": [*OPTIONS, "Midwife", write_in]}
    data = load(table)
    assert count_states(data, "source") == {"Doctor": 30, "Nurse": 20, "Midwife": 1, "Other": 1}
    assert has_note(data, "1 write-in answer of source", "categorical=[source]") and not has_note(data, write_in)
    assert encode_observations(data.variables, table).codes.tolist() == data.codes.tolist()
    assert write_in in get_states(load(table, categorical=["source"]), "source")


@pytest.mark.parametrize(
    "rare_option",
    [
        "Native Hawaiian or Other Pacific Islander",
        "I prefer not to answer",
        "None of the above",
        "Other (please specify)",
        "Other, non-Hispanic",
        "Saint Lucia",
        "On my own",
        "Stage I breast cancer",
        "I have never used it",
        "Unable to work because of illness or disability",
        "Other - Asian",
        "Alexander City",
        "Ben & Jerry's",
        "iPhone 15",
    ],
)
def test_a_rare_option_stays(rare_option):
    data = load({"q": [*OPTIONS, rare_option]})
    assert count_states(data, "q")[rare_option] == 1 and data.notes == ()


@pytest.mark.parametrize(
    "answers",
    [
        ["Joe Biden"] * 30 + ["Donald Trump"] * 30 + ["Jill Stein"],
        ["full time"] * 30 + ["part time"] * 30 + ["unpaid carer"],
        ["White"] * 30 + ["Other: Arab"] * 5,
    ],
)
def test_answers_in_the_style_of_the_options_stay(answers):
    assert set(get_states(load({"q": answers}), "q")) == set(answers)


@pytest.mark.parametrize(
    "text", ["I never went there", "Other - Okoro", "Someone at the night shelter on the old harbour road"]
)
def test_a_sentence_is_merged_if_it_is_unique_and_the_question_takes_free_text(text):
    assert count_states(load({"q": [*OPTIONS, "Other", text]}), "q")["Other"] == 2
    assert count_states(load({"q": [*OPTIONS, "Other", text, text]}), "q")[text] == 2


def test_write_ins_join_an_existing_option():
    data = load({"q": ["Arzt"] * 9 + ["Sonstiges"] * 3 + ["Sonstiges: Nachbarin", "SONSTIGES: NACHBARIN"]})
    assert count_states(data, "q") == {"Arzt": 9, "Sonstiges": 5} and len(data.notes) == 1


@pytest.mark.parametrize("write_in_count", [3, 150])
@pytest.mark.parametrize("repeat_count", [4, 200])
def test_all_unique_answers_are_merged_where_write_ins_are_common(write_in_count, repeat_count):
    write_ins = [f"a friend at number {index}" for index in range(write_in_count)]
    data = load({"q": OPTIONS * repeat_count + write_ins + ["Zofia"]})
    assert get_states(data, "q") == ("Doctor", "Nurse", "Other")


def test_a_column_of_comments_is_still_set_aside():
    comments = ["Nothing"] * 20 + [f"Topic{index}" for index in range(19)] + ["Other: parking", "ask Anna"]
    assert load({"q": comments, "k": ["k"] * len(comments)}).set_aside == ("q",)


@pytest.mark.parametrize("item", ["Anna", "Other: kefir", "whatever my aunt makes"])
def test_a_write_in_item_of_a_short_list_names_no_checkbox(item):
    data = load({"d": ["Tea", "Milk", "Tea;Milk"] * 3 + [f"Tea;{item}"]})
    assert data.names == ("d: Milk", "d: Tea") and has_note(data, "1 write-in item")


def test_a_saved_model_has_no_write_in_and_recodes_new_ones(tmp_path):
    data = load({"source": [*OPTIONS, "Other: my neighbour Anna"]})
    model = dmnlang.learn(dmnlang.recode(data, "source", {"Other": "Informal"}))
    dmnlang.save_model(model, tmp_path / "model.json")
    assert "Anna" not in (tmp_path / "model.json").read_text()
    observed = encode_observations(model.variables, {"source": ["Other: my uncle", "Dentist"]})
    assert observed.codes[0, 0] == model.variables[0].index("Informal")
    assert observed.unseen_states == {"source": {"Dentist": 1}}


def test_one_write_in_reveals_other_long_unique_answers():
    data = load(table := {"q": [*OPTIONS, "my neighbour", "Zofia from work", "Health visitor"]})
    assert encode_observations(data.variables, table).codes.tolist() == data.codes.tolist()
    assert count_states(data, "q") == {"Doctor": 30, "Nurse": 20, "Health visitor": 1, "Other": 2}


def test_unseen_write_ins_are_counted_without_their_text():
    variables = load({"q": OPTIONS}).variables
    observed = encode_observations(variables, {"q": ["Other: my uncle", "Anna", "Dentist"]})
    assert observed.unseen_states == {"q": {"Dentist": 1, "(write-in)": 2}}
