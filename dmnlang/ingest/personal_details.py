"""Detection of columns of personal details: names, addresses, telephone numbers and comments."""

from collections.abc import Callable, Sequence

from dmnlang.data.normalization import is_nonresponse
from dmnlang.ingest.identifiers import MAX_NUMERIC_STATES, MIN_WRITE_IN_COUNT, PERSON_NOUNS, split_name_words
from dmnlang.ingest.worded_scales import sort_worded_scale
from dmnlang.patterns import compile_lazily
lazy from dmnlang.ingest.given_names import contains_given_name, is_given_name

_SAMPLE_SIZE = 30
_MAX_SCANNED_ANSWERS = 2000
_MAX_INSPECTED_CHARACTERS = 300
_MIN_SENTENCE_WORDS = 8
_MIN_GIVEN_NAME_SHARE = 0.4
"""The list of given names is incomplete, so this share of a column suffices."""

_PERSON_NAME_HEADER = compile_lazily(
    rf"^(\w+ ){{0,3}}(f|l|first|last|full|given|maiden|middle|sur|fore|nick|your|contact|{PERSON_NOUNS})( s)? ?name$"
    r"|^(vorname|nachname|apellidos?)$"
)
"""Headers of people's names, however often these repeat."""
_PERSON_HEADER = compile_lazily(rf"{PERSON_NOUNS}|contact|author|owner|who|names?|family name")
"""Headers of people's names, if the values have that form."""
_WRITE_IN_HEADER = compile_lazily(
    rf"^names?$|\b(first|last|full|family|your|{PERSON_NOUNS}) ?name\b|(\d text|\w other)$"
    r"|\b(address|addr|street|e ?mail|nom|nombre|nome|naam|specify|comments?|anything else)\b"
)
"""Headers of personal details, if the values rarely repeat."""
_TEXT_BOX_HEADER = compile_lazily(r"(\d_TEXT| - Text|: Other \(please specify\))$")
"""The names that Qualtrics and SurveyMonkey give to the text box of an option."""
_LOCATION_HEADER = compile_lazily(r"\b(city|town|zip|postal|post ?code)\b")
_PHONE_HEADER = compile_lazily(r"\b(phone|telephone|tel|mobile|cell|cellphone|fax)\b")
_BIRTH_DATE_HEADER = compile_lazily(r"\b(dob|birth ?(date|day)|date of birth)\b")

_PERSON_NAME = compile_lazily(r"[^\W\d]{2}[\w'’-]*,?( [^\W\d][\w.'’-]*){1,3}")
_DIGIT_STRING = compile_lazily(r"[+(]?\d([ ()./-]{0,2}\d){6,14}( ?x\d+)?")
_EMAIL_ADDRESS = compile_lazily(r"[\w.+-]@[\w-]+\.\w")
_CONTACT_DETAIL = compile_lazily(
    r"\+\d([ ()-]{0,2}\d){9,14}|\(?\d{3}\)?[ .-]\d{3}[.-]\d{4}|0[1-9]([ .]?\d){8,9}"  # telephone numbers
    r"|(\d{1,3}\.){3}\d{1,3}"  # IP addresses
    r"|\d{3}-\d\d-\d{4}"  # social security numbers
    r"|-?\d+\.\d{4,},? -?\d+\.\d{4,}.*"  # coordinates
    r"|\d+\w?,? ([A-Z\d][\w.]* ){1,3}(?i:st|street|rd|road|ave|avenue|ln|lane|dr|drive|blvd|way|court|close)\b.*"
)
_PERSON_REFERENCE = compile_lazily(
    r"\b(([Mm]y|[Oo]ur) ([a-z]+,? ){1,2}|(Dr|Mr|Mrs|Ms|Miss|Prof)\.? )[A-Z][a-z]"  # my aunt Zofia; Dr Okoro
)
_ATTACHMENT = compile_lazily(r"(?i)https?://\S+|.+\.(jpe?g|png|heic|pdf|docx?|mp[34]|m4a)")
_BINARY_ANSWERS = frozenset({"yes", "no", "y", "n", "true", "false"})


def is_personal(name: str, label: str, answers: Sequence[str], count_answers: Callable[[], int]) -> bool:
    """Return whether the distinct `answers` of the column with this `name` and `label` are personal details.

    `count_answers` returns the number of cases with an answer; it is called only if the result depends on it.
    """
    sample = _sample_answers(answers)
    if _has_email_address(answers):
        return True
    if max(map(len, sample), default=0) < 3:
        return False
    headers = split_name_words(name), split_name_words(label)

    def is_typical(predicate: Callable[[str], object]) -> bool:
        return 2 * sum(map(bool, map(predicate, sample))) > len(sample)

    def has_header(predicate: Callable[[str], object]) -> bool:
        return any(map(predicate, headers))

    if is_typical(is_contact_detail):
        return True
    has_few_values = len(answers) <= MAX_NUMERIC_STATES
    if is_typical(_DIGIT_STRING.fullmatch):  # Many dates of birth are binned, which conceals them.
        return has_header(_PHONE_HEADER.search) or (has_few_values and has_header(_BIRTH_DATE_HEADER.search))
    if not is_typical(_has_letters) or _are_answer_options(name, sample) or all(map(label.endswith, sample)):
        return False
    if _TEXT_BOX_HEADER.search(name):
        return True
    if has_header(_PERSON_NAME_HEADER.search) or (has_header(_PERSON_HEADER.fullmatch) and is_typical(_is_full_name)):
        return True
    if has_header(_WRITE_IN_HEADER.search):
        return not has_few_values or 2 * len(answers) >= count_answers()
    if len(answers) == 1 and has_header(_LOCATION_HEADER.search):  # One address would otherwise be a checkbox.
        return count_answers() == 1
    if not has_few_values:
        return False
    # Below MIN_WRITE_IN_COUNT, the form of a full name is too weak: `New York` has it too.
    has_names = is_typical(_is_full_name) if len(answers) >= MIN_WRITE_IN_COUNT else any(map(mentions_person, sample))
    has_personal_form = has_names or is_typical(is_sentence) or is_typical(_ATTACHMENT.fullmatch)
    return has_personal_form and len(answers) == count_answers()


def are_given_names(name: str, answers: Sequence[str]) -> bool:
    """Return whether the distinct `answers` of the column `name` are given names, however often they repeat."""
    sample = _sample_answers(answers)
    words = [answer for answer in sample if len(answer) > 2 and answer[0].isalpha()]
    if not words or all(answer.isupper() and len(answer) == 3 for answer in words):  # These are abbreviations.
        return False
    min_count = max(min(2, len(sample)), _MIN_GIVEN_NAME_SHARE * len(sample))
    return sum(map(is_given_name, words)) >= min_count and not _are_answer_options(name, sample)


def mentions_person(answer: str) -> bool:
    """Return whether `answer` has a given name, or a capitalized word after a title or a phrase such as `my aunt`."""
    return bool(_PERSON_REFERENCE.search(answer)) or contains_given_name(answer)


def is_contact_detail(answer: str) -> bool:
    return len(answer) > 6 and bool(_CONTACT_DETAIL.fullmatch(answer[:_MAX_INSPECTED_CHARACTERS]))


def _sample_answers(answers: Sequence[str]) -> list[str]:
    return [answer[:_MAX_INSPECTED_CHARACTERS] for answer in answers[:: len(answers) // _SAMPLE_SIZE + 1]]


def _has_email_address(answers: Sequence[str]) -> bool:
    characters = " ".join(answers[:: len(answers) // _MAX_SCANNED_ANSWERS + 1])
    return "@" in characters and bool(_EMAIL_ADDRESS.search(characters))


def _are_answer_options(name: str, answers: list[str]) -> bool:
    """Return whether `answers` are yes and no, a worded scale, or the label of the checkbox `name`."""
    is_binary = all(answer.casefold() in _BINARY_ANSWERS or is_nonresponse(answer) for answer in answers)
    return is_binary or all(map(name.endswith, answers)) or bool(sort_worded_scale(tuple(answers)))


def _has_letters(answer: str) -> bool:
    return any(map(str.isalpha, answer))


def _is_full_name(answer: str) -> bool:
    return bool(_PERSON_NAME.fullmatch(answer)) and answer.istitle()


def is_sentence(answer: str) -> bool:
    return len(answer.split()) >= _MIN_SENTENCE_WORDS
