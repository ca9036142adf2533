"""Personal details and write-in text under uninformative headers, and the answers that resemble them."""

import pytest

from dmnlang import load

NAMES = ["Anna Smith", "Ben Okoro", "Carla Li", "Dev Novak"]


def list_set_aside(name, values):
    return load({name: values, "k": ["k"] * len(values)}).set_aside


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Q7", NAMES),
        ("Q7", NAMES + [""] * 400),
        ("Q7", ["iguana", "Bob", "a parrot"] + [""] * 40),
        ("Q7", [f"I was told of my diagnosis {weeks} weeks too late" for weeks in range(3)]),
        ("Q7", ["12 Elm Street, Leeds", "4b Old Mill Rd"] * 20),
        ("Q7", ["07700900100", "07700 900123"] * 20),
        ("Q7", ["123-45-6789", "123-45-6790"] * 20),
        ("Q7", ["-1.292066 36.821945 1700 5", "-1.292071 36.821911 1702 5"] * 20),
        ("Q7", ["a", "b", "c"] * 20 + ["write to bob@example.org"]),
        ("G1[other]", ["my aunt", "", ""]),
        ("Q1_4_TEXT", ["agender", "fluid"] * 5),
        ("Contact: ZIP/Postal Code", ["LS1 4AB"] + [""] * 40),
        ("Photo", ["173.jpg", "176.jpg"] + [""] * 40),
        ("Anything else?", ["no", "no", "parking"] + [""] * 40),
        ("fname", ["Anna", "Ben"] * 20),
        ("Surname", ["Smith", "Okoro"] * 20),
        ("dob", ["1950-03-04", "1961-07-09"] * 20),
        ("mrn", [812345 + 37 * index for index in range(8)] * 3),
    ],
)
def test_personal_details_are_set_aside(name, values):
    assert list_set_aside(name, values) == (name,)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Q7", ["Strongly Agree", "Somewhat Agree", "Strongly Disagree"]),
        ("Q7", ["New York", "Los Angeles", "San Diego"] * 2),
        ("Q7", ["low", "medium", "high"] + [""] * 40),
        ("Q7", [3, 17, 5] + [None] * 40),
        ("Q7", ["1 Year", "2 Years"] * 3),
        ("Did we address your concerns?", ["Agree", "Disagree", "Neutral", "Agree"]),
        ("Do staff in the ward use your first name?", ["Yes, always", "No, never"] * 20),
        ("stimulus", ["cat.jpg", "dog.jpg"] * 5),
        ("city", ["Leeds"] * 5),
        ("Pets: Other", ["Other", "", ""]),
        ("dob", [f"{1950 + index}-03-04" for index in range(40)]),
    ],
)
def test_similar_answers_stay(name, values):
    assert list_set_aside(name, values) == ()


def test_the_question_text_counts_as_a_header(write):
    assert load(write("Q1,Q2 / Do you smoke?,What is your name? / Yes,Anna / No,Ben")).set_aside == ("Q2",)


def test_a_write_in_item_of_a_list_names_no_checkbox():
    data = load({"d": ["Tea", "Milk", "Tea;Milk"] * 20 + ["Juice", "Tea;Ask Mary Smith"]})
    assert data.names == ("d: Juice", "d: Milk", "d: Tea")


@pytest.mark.parametrize(
    "values",
    [
        ["Anna", "Ben", "Carla", "Xiadani", "Tariku"] * 20,
        ["anna", "ben k."] * 3,
        ["Anna"] + [""] * 40,
        ["my aunt Zofia", "a leaflet"] + [""] * 40,
        ["I was told of my diagnosis three weeks too late"] + [""] * 40,
        [f"ward {index}" for index in range(60)] * 3 + ["ward 11 bob@example.org"],
    ],
)
def test_a_few_names_or_comments_are_set_aside(values):
    assert list_set_aside("Q7", values) == ("Q7",)


@pytest.mark.parametrize(
    "values",
    [
        ["April", "May", "June"],
        ["Georgia", "Virginia", "Victoria", "Jordan", "Chad"],
        ["Joe Biden", "Donald Trump"],
        ["ANA", "AMA", "ALI"],
    ],
)
def test_categories_that_resemble_given_names_stay(values):
    assert list_set_aside("Q7", values * 20) == ()
