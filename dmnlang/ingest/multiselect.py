"""List-valued answers, such as `Tea;Milk`, as one checkbox for each item."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from dmnlang import limits
from dmnlang.data.column import Column, remap_codes
from dmnlang.data.normalization import MISSING, UNCHECKED, canonicalize_state, get_state_sort_key, normalize_text
from dmnlang.errors import DmnError
from dmnlang.patterns import compile_lazily
lazy from dmnlang.ingest.write_ins import find_write_ins

SEPARATORS = ";|,"
_MAX_DETECTED_ITEMS = 50
_MAX_SAMPLED_LISTS = 2000
_MAX_ITEM_CODE = 30
_MIN_PAIR_COUNT = 6
_MIN_CASES_FOR_WRITE_INS = 50
_MAX_SINGLE_CASE_ITEMS = 3
_CODE_LIST = compile_lazily(r"[1-9]\d?(, ?[1-9]\d?)*")

type Items = tuple[str, ...]


def split_list(text: str, separator: str) -> Items:
    return tuple(filter(None, map(normalize_text, text.split(separator))))


def are_code_lists(answers: Collection[str]) -> bool:
    """Return whether the distinct `answers` are lists of option codes, and not numbers with decimal commas.

    Survey tools list codes in ascending order, which the digits of many decimals would not follow by chance.

    >>> are_code_lists(["1,3", "3", "1,2,8"]), are_code_lists(["1,5", "2,5", "3"])
    (True, False)
    """
    if not all(map(_CODE_LIST.fullmatch, answers)):
        return False
    lists = [list(map(int, answer.split(","))) for answer in answers]
    if not all(codes[-1] <= _MAX_ITEM_CODE and all(a < b for a, b in pairwise(codes)) for codes in lists):
        return False
    pairs = [codes for codes in lists if len(codes) == 2]
    is_varied = len(pairs) >= _MIN_PAIR_COUNT and len({a for a, _ in pairs}) > 1 and len({b for _, b in pairs}) > 2
    return is_varied or any(len(codes) > 2 for codes in lists)


def detect_separator(answers: Sequence[str]) -> str | None:
    """Return the separator of the distinct `answers` if they are plainly lists; else None."""
    sample = answers[:: len(answers) // _MAX_SAMPLED_LISTS + 1]
    characters = "".join(sample)
    for separator in filter(characters.__contains__, SEPARATORS):
        is_numeric = separator == "," and not any(map(str.isalpha, characters))
        if are_code_lists(sample) if is_numeric else _are_lists([split_list(text, separator) for text in sample]):
            return separator
    return None


def choose_separator(answers: Sequence[str]) -> str:
    """Return the separator of `answers` that the user has declared to be lists."""
    characters = "".join(answers)
    if separator := detect_separator(answers) or next(filter(characters.__contains__, SEPARATORS), None):
        return separator
    return " " if _are_lists([split_list(answer, " ") for answer in answers]) else SEPARATORS[0]


def _are_lists(lists: Sequence[Items]) -> bool:
    """Return whether a small set of items recurs in different combinations, and also alone or at other lengths."""
    combinations = [items for items in lists if len(items) > 1]
    frequencies = Counter(item for items in lists for item in items)
    recurrent = {item for item, frequency in frequencies.items() if frequency > 1}
    if not combinations or len(recurrent) > _MAX_DETECTED_ITEMS:
        return False
    # A write-in answer adds one item that no other list has.
    regular = [items for items in combinations if len(set(items)) == len(items) and recurrent.issuperset(items)]
    single_count = sum(len(items) == 1 and items[0] in recurrent for items in lists)
    has_repeats = any(len(set(items)) < len(items) for items in combinations)
    if len(regular) >= 8 and len(set(map(len, regular))) > 1:
        return len(regular) >= (0.9 if has_repeats else 0.25) * len(combinations)
    return single_count >= 2 and not has_repeats and 2 * len(regular) >= len(combinations)


def list_items(name: str, case_counts: Mapping[str, int], separator: str) -> tuple[list[str], int]:
    """Return the items of the lists that key `case_counts`, and the number of write-in items that are left out."""
    lists = {answer: split_list(answer, separator) for answer in case_counts}
    if separator == ",":
        lists = dict(zip(lists, _join_fragments(list(lists.values())), strict=True))
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for answer, items in lists.items():
        for item in items:
            counts[spellings.setdefault(item.casefold(), item)] += case_counts[answer]
    write_ins = {item for item, count in counts.items() if count == 1}
    if sum(case_counts.values()) < _MIN_CASES_FOR_WRITE_INS:
        write_ins.clear()
    elif len(write_ins) <= _MAX_SINGLE_CASE_ITEMS:  # A single word is more likely a rare option.
        write_ins = {item for item in write_ins if " " in item}
    write_ins |= find_write_ins(counts)
    if len(counts) - len(write_ins) > limits.MAX_LIST_ITEMS:
        message = f"the lists of '{name}' have more than the limit of {limits.MAX_LIST_ITEMS:,} distinct items"
        raise DmnError(message, "remove it from multiselect=", name)
    return sorted(counts.keys() - write_ins, key=get_state_sort_key), len(write_ins)


def _join_fragments(lists: list[Items]) -> list[Items]:
    """Rejoin the options that contain a comma: their fragments are adjacent wherever either occurs."""
    frequencies = Counter(item for items in lists for item in items)
    adjacent = Counter(pair for items in lists for pair in pairwise(items))
    fragments = {
        (first, second)
        for (first, second), count in adjacent.items()
        if 1 < count == frequencies[first] == frequencies[second] and not (first.isdigit() and len(second) < 3)
    }
    result = []
    for items in lists:
        joined = list(items[:1])
        for pair in pairwise(items):
            joined += [f"{joined.pop()}, {pair[1]}" if pair in fragments else pair[1]]
        result.append(tuple(joined))
    return result


def build_checkboxes(column: Column, separator: str, items: Iterable[str]) -> list[Column]:
    """Return a column for each of `items`, whose texts are that item, `unchecked` and `missing`.

    The texts of `column` must be canonical, with its blanks as `missing`.
    """

    def delimit_items(text: str) -> str:
        return "\0".join(["", *map(canonicalize_state, split_list(text, separator)), ""]).casefold()

    lists = list(map(delimit_items, column.texts))
    is_blank = np.array([text == MISSING for text in column.texts])
    checkboxes = []
    for item in items:
        key = delimit_items(item)
        table = np.where(is_blank, 2, [key not in text for text in lists]).astype(np.uint8)
        label = f"({item})" if item.casefold() in (UNCHECKED, MISSING) else item
        checkboxes.append(Column((label, UNCHECKED, MISSING), remap_codes(column.codes, table)))
    return checkboxes


def find_expanded_questions(columns: Mapping[str, Column]) -> set[str]:
    """Return the list-valued columns that the file also holds as checkboxes, such as `water` beside `water/tap`."""
    options = defaultdict(list)
    for name, column in columns.items():
        if column.entry_count <= 6 and (match := _split_child_name(name, columns)):
            options[match[0]].append(match[1].casefold())
    return {
        name
        for name, choices in options.items()
        if len(choices) > 1 and _count_mentions(columns[name], choices) > 0.5 * (columns[name].entry_count - 1)
    }


def _split_child_name(name: str, columns: Collection[str]) -> tuple[str, str] | None:
    """Return the question and the option that make up `name`, if that question is among `columns`."""
    for match in re.finditer(r"/|___|: | ?\[", name):
        if name[: match.start()] in columns:
            return name[: match.start()], name[match.end() :].removesuffix("]")
    return None


def _count_mentions(column: Column, choices: Sequence[str]) -> int:
    return sum(any(choice in text for choice in choices) for text in map(str.casefold, column.texts))
