"""Detection of write-in answers among the options of a question, such as `Other: my neighbour Anna`."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace

from dmnlang.arrays import Ints
from dmnlang.data.column import Column
from dmnlang.data.normalization import MISSING, SKIPPED, WRITE_IN, canonicalize_state, is_nonresponse
from dmnlang.data.variable import Variable
from dmnlang.ingest.column_profile import ColumnProfile, profile_column
from dmnlang.ingest.given_names import contains_given_name, is_given_name
from dmnlang.ingest.personal_details import is_contact_detail, is_sentence, mentions_person
from dmnlang.ingest.state_encoding import StateEncoder
from dmnlang.patterns import compile_lazily

_MIN_OPTION_CASES = 3
_MAX_ANSWER_COUNT = 2000
_HEAD_ROWS, _MIN_HEAD_CASES = 8192, 10
_DEFAULT_STATE = "Other"
_MIN_OPEN_QUESTION_WRITE_INS = 3
_OTHER = (
    r"(?i)(others?|something else|prefer to self[- ]describe|autres?|otr[oa]s?|outr[oa]s?|altro|ander[es]s?"
    r"|sonstiges?|annat|annet|andet|inne|muu)"
    r"(?:,? \(?(?:please )?(?:specify|describe|state)\)?)?"
)
_OTHER_OPTION = compile_lazily(_OTHER + ":?")
_PREFIXED_ANSWER = compile_lazily(_OTHER + r"(?: ?:| [-–—] | ?[(\[])(?s:.*[^\W\d].*)")
_OTHER_SUBCATEGORY = compile_lazily(r"Other [-–—] [A-Z]\w+")
_NEGATION = compile_lazily(r"\b(no|not|never|none)\b|n['’]t\b")
_LONG_NUMBER = compile_lazily(r"\d([ ().-]{0,2}\d){8}")
_FIRST_PERSON = compile_lazily(r"(^|\b[a-z]+,? )I[ '’]|\b([Mm]y|[Oo]ur|[Ww]e|me)\b")
_REFUSAL = compile_lazily(r"(?i)\b(prefer|rather) not\b|(not|n['’]t) (wish|want|know|sure|remember|understand)\b")


def find_column_write_ins(profile: ColumnProfile, counts: Ints | None) -> set[str]:
    """Return the write-ins among the answers of a column whose rows have these `counts`."""
    if not 1 < len(profile.answers) <= _MAX_ANSWER_COUNT or len(profile.column.numbers):
        return set()
    # Counting takes a pass over the rows, so first test the texts, and then the leading rows.
    if not (candidates := list(filter(_may_be_write_in, profile.answers.values()))):
        return set()
    if len(profile.column.codes) > _HEAD_ROWS:
        head_counts = profile.count_cases_by_answer(None, slice(_HEAD_ROWS))
        if all(head_counts[answer] >= _MIN_HEAD_CASES and not _has_other_prefix(answer) for answer in candidates):
            return set()
    return find_write_ins(profile.count_cases_by_answer(counts))


def find_write_ins(case_counts: Mapping[str, int]) -> set[str]:
    """Return the write-ins among the answers that key `case_counts`.

    >>> find_write_ins({"Doctor": 30, "Nurse": 20, "Midwife": 1, "my neighbour Anna": 1})
    {'my neighbour Anna'}
    """
    min_option_cases = min(_MIN_OPTION_CASES, max(case_counts.values(), default=0))
    options = {answer for answer, count in case_counts.items() if count >= min_option_cases}
    prefixed = {
        answer
        for answer in filter(_has_other_prefix, case_counts)
        if case_counts[answer] < _MIN_OPTION_CASES or mentions_person(answer)
    }
    rare = case_counts.keys() - options - prefixed
    # A rare option can have any feature of free text, but two cases seldom type the same words.
    unprefixed = {
        answer
        for answer in _select_write_ins(rare, options - prefixed)
        if case_counts[answer] == 1 or _has_contact_detail(answer) or _is_lower_case_phrase(answer)
    }
    is_open = prefixed or len(unprefixed) > 1 or any(map(_OTHER_OPTION.fullmatch, case_counts))
    if not is_open:
        unprefixed = set(filter(_is_unlike_any_option, unprefixed))
    # Where write-ins are common, a unique answer is likely another, however much it resembles an option.
    unique = {answer for answer in rare if case_counts[answer] == 1 and _is_substantive(answer)}
    if len(unprefixed) >= max(_MIN_OPEN_QUESTION_WRITE_INS, len(unique) / 3):
        unprefixed |= unique
    elif unprefixed:  # The question takes free text, so a unique answer that is longer than every option is one too.
        max_option_words = max(len(option.split()) for option in options)
        unprefixed |= {answer for answer in unique if len(answer.split()) > max_option_words + 1}
    is_minority = 2 * sum(map(case_counts.__getitem__, unprefixed)) < sum(case_counts.values())
    return prefixed | unprefixed if is_minority else prefixed


def _select_write_ins(answers: Iterable[str], options: Collection[str]) -> set[str]:
    """Return the `answers` that have a prefix such as `Other:`, or a feature of free text that no option has."""
    features: tuple[Callable[[str], object], ...] = (
        contains_given_name,
        mentions_person,
        _has_contact_detail,
        is_sentence,
        _is_first_person_phrase,
        _is_exclamation,
        _OTHER_SUBCATEGORY.fullmatch,
    )
    tests = [_has_other_prefix, *(feature for feature in features if not any(map(feature, options)))]
    if not any(option[0].islower() for option in options):
        tests.append(_is_lower_case_phrase)
    candidates = filter(_may_be_write_in, answers)
    return {answer for answer in candidates if _is_substantive(answer) and any(test(answer) for test in tests)}


def merge_write_ins(
    profile: ColumnProfile, write_ins: Iterable[str], encoder: StateEncoder, counts: Ints | None
) -> tuple[ColumnProfile, str]:
    """Return `profile` with one state for all `write_ins`, and that state."""
    state, keys = _choose_other_state(profile.encoding.states), set(map(str.casefold, write_ins))
    texts = tuple(state if canonicalize_state(text).casefold() in keys else text for text in profile.column.texts)
    column = replace(profile.column, texts=texts)
    encoding = encoder.find_encoding(column, counts, profile.encoding.missing_codes)
    coding = replace(encoding.coding, aliases=(*encoding.coding.aliases, (WRITE_IN, state)))
    return profile_column(profile.name, profile.label, column, encoding._replace(coding=coding)), state


def mark_write_ins(column: Column, variable: Variable) -> Column:
    """Return a raw `column` of new cases with `WRITE_IN` for the write-ins that `variable` has no state for."""
    answers = list(map(canonicalize_state, column.texts))
    row_counts: Counter[str] = Counter()
    for answer, count in zip(answers, column.count_entries().tolist(), strict=False):
        row_counts[answer] += 0 if variable.is_blank(answer) else count
    # The frequencies reproduce the result of `load` on the training file; the states serve a file of few cases.
    candidates = find_write_ins(+row_counts) | _select_write_ins(row_counts, _list_options(variable))
    write_ins = {answer for answer in candidates if variable.encode_cell(answer) is None}
    texts = (WRITE_IN if answer in write_ins else text for text, answer in zip(column.texts, answers, strict=True))
    return replace(column, texts=tuple(texts))


def redact_write_ins(case_counts: Mapping[str, int], variable: Variable) -> dict[str, int]:
    """Return the `case_counts` of values that `variable` has no state for, with its write-ins summed as `WRITE_IN`."""
    write_ins = _select_write_ins(case_counts, _list_options(variable))
    redacted = {answer: count for answer, count in case_counts.items() if answer not in write_ins}
    return redacted | ({WRITE_IN: sum(map(case_counts.__getitem__, write_ins))} if write_ins else {})


def _list_options(variable: Variable) -> list[str]:
    return [state for state in variable.states if state and state not in (MISSING, SKIPPED)]


def _choose_other_state(answers: Collection[str]) -> str:
    """Return the option `Other` if it is among `answers`, else the prefix that they use."""
    prefixes = (match[1] for match in map(_PREFIXED_ANSWER.fullmatch, answers) if match)
    return next(filter(_OTHER_OPTION.fullmatch, answers), None) or next(prefixes, _DEFAULT_STATE)


def _may_be_write_in(answer: str) -> bool:
    return " " in answer or ":" in answer or is_given_name(answer) or is_contact_detail(answer)


def _has_contact_detail(answer: str) -> bool:
    return is_contact_detail(answer) or bool(_LONG_NUMBER.search(answer))


def _is_unlike_any_option(answer: str) -> bool:
    """Options may be long, or negative statements such as `I have never used it`."""
    is_statement = _is_first_person_phrase(answer) and not _NEGATION.search(answer)
    return is_statement or mentions_person(answer) or _has_contact_detail(answer) or _is_lower_case_phrase(answer)


def _has_other_prefix(answer: str) -> bool:
    """`Other - Asian` is a common form of an option, so that form counts only with a person's name."""
    if _OTHER_SUBCATEGORY.fullmatch(answer):
        return mentions_person(answer)
    return bool(_PREFIXED_ANSWER.fullmatch(answer)) and not _OTHER_OPTION.fullmatch(answer)


def _is_substantive(answer: str) -> bool:
    return not (is_nonresponse(answer) or _OTHER_OPTION.fullmatch(answer)) and (
        mentions_person(answer) or not _REFUSAL.search(answer)
    )


def _is_first_person_phrase(answer: str) -> bool:
    return answer.startswith(("my ", "I ")) or (len(answer.split()) > 3 and bool(_FIRST_PERSON.search(answer)))


def _is_exclamation(answer: str) -> bool:
    return answer.endswith("!")


def _is_lower_case_phrase(answer: str) -> bool:
    first_word, space, _ = answer.partition(" ")
    return first_word.islower() and bool(space)
