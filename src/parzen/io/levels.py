"""Decides which spellings in a column are the same category, and which mean that it is missing."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from itertools import pairwise

import polars as pl

from parzen.errors import listed, quoted
from parzen.io.grid import as_text, tidy
from parzen.tables.missing import NAMES_LIKE_MISSING, NEVER_A_LEVEL, is_gap_word
from parzen.tables.spelling import parse_clock

_BOOLEANS = {"true": 1.0, "false": 0.0}
_FLAGS = {"y", "n", "no", "m", "f", "t"}
_NUMBER = re.compile(r"[-+]?[0-9]+([.,][0-9]+)?")
_PADDED = re.compile("0[0-9]+")
_CODE = re.compile("[A-Z]{2,5}")
_ENDING = re.compile(r"(?<=[^\W\d]{2})\.$|^([-+]?\d+)[.,]00?$")


def learn_levels(cells: pl.Series, not_missing: Collection[str]) -> tuple[pl.Series, list[str]]:
    """The column with one spelling for each level, and notes on what that changed."""
    text = as_text(cells)
    tally = text.drop_nulls().alias("text").value_counts()
    raw = dict(tally.iter_rows())
    tidied = {spelling: tidy(spelling) for spelling in raw}
    counts: Counter[str] = Counter()
    for spelling, count in raw.items():
        counts[tidied[spelling]] += count

    missing = _missing_words(counts) - set(not_missing)
    spellings = sorted(counts.keys() - missing, key=lambda spelling: (-counts[spelling], spelling.swapcase()))
    groups = _grouped(spellings, _folded)
    notes = []
    if _case_matters(groups, counts):
        apart = next(filter(_differ_in_case, groups))
        notes.append(f"{listed(apart)} kept apart, since letter case seems to matter")
        groups = _grouped(spellings, _plain)

    level = {}
    merges = []
    for commonest, *others in groups:
        name = commonest.lower() if commonest.lower() in _BOOLEANS else commonest
        for spelling in (commonest, *others):
            level[spelling] = name
        if others:
            merges.append(f"{listed(others, 3)} read as {quoted(name)}")
    notes += merges[:5]
    if len(merges) > 5:
        notes.append(f"{len(merges) - 5:,} more levels merged likewise")

    words = sorted(missing - {""})
    if words:
        notes.append(f"{listed(words)} read as missing (--not-missing keeps a word)")
    return _respelled(text, {spelling: level.get(tidied[spelling]) for spelling in raw}), notes


class LevelMatcher:
    """Respells cells as a model's levels. A cell that matches none, or several, stays as it is."""

    def __init__(self, levels: Iterable[str], not_missing: Collection[str]) -> None:
        levels = list(levels)
        self._not_missing = not_missing
        self._among_figures = _only_figures(levels)
        keys: list[Callable[[str], object]] = [str, tidy, _plain, _folded, _value]
        folded = set(map(_folded, levels))
        plain = set(map(_plain, levels))
        if len(folded) < len(plain):
            keys.remove(_folded)  # the model tells levels apart by case

        self._tables = []
        for key in keys:
            unambiguous = [group[0] for group in _grouped(levels, key) if len(group) == 1]
            self._tables.append((key, {key(level): level for level in unambiguous}))

    def __call__(self, cells: pl.Series) -> pl.Series:
        text = as_text(cells)
        return _respelled(text, {spelling: self._level(spelling) for spelling in text.drop_nulls().unique()})

    def _level(self, spelling: str) -> str | None:
        for key, table in self._tables:
            if (level := table.get(key(spelling))) is not None:
                return level
        word = tidy(spelling)
        return None if _is_missing(word, self._among_figures) and word not in self._not_missing else word


def _respelled(text: pl.Series, levels: dict[str, str | None]) -> pl.Series:
    changes = {spelling: level for spelling, level in levels.items() if level != spelling}
    return text.replace(changes) if changes else text


def _plain(spelling: str) -> str:
    """Without full-width forms, a full stop after a word, or the ".0" of a whole number."""
    text = unicodedata.normalize("NFKC", tidy(spelling))
    return _ENDING.sub(r"\1", text) if text.endswith((".", ".0", ",0", ".00", ",00")) else text


def _folded(spelling: str) -> str:
    return _plain(spelling).casefold()


def _value(spelling: str) -> float | str:
    """A workbook turns 007 into 7 and 1.50 into 1.5, and TRUE is 1. Longer codes would not survive as floats."""
    text = tidy(spelling)
    if (seconds := parse_clock(text)) is not None:
        return f"{seconds} seconds"
    is_number = _NUMBER.fullmatch(text) and len(text) < 16 and not re.search(r",\d{3}$", text)
    return float(text.replace(",", ".")) if is_number else _BOOLEANS.get(text.lower(), text)


def _grouped(spellings: Iterable[str], key: Callable[[str], object]) -> list[list[str]]:
    groups = defaultdict(list)
    for spelling in spellings:
        groups[key(spelling)].append(spelling)
    return list(groups.values())


def _is_missing(word: str, among_figures: bool) -> bool:
    is_absent = is_gap_word(word) if among_figures else word.lower() in NEVER_A_LEVEL
    return is_absent and word not in NAMES_LIKE_MISSING


def _only_figures(words: Collection[str]) -> bool:
    if any(_PADDED.fullmatch(word) for word in words):
        return False  # 007 is a code, so "None" beside it may be one too
    return bool(words) and all(_NUMBER.fullmatch(word) or word.lower() in _BOOLEANS for word in words)


def _missing_words(words: Collection[str]) -> set[str]:
    others = [word for word in words if not is_gap_word(word) or "+" in word]  # 0, + and ++ are grades
    among_figures = _only_figures(others)
    missing = {word for word in words if _is_missing(word, among_figures)}
    codes = [word for word in others if _CODE.fullmatch(word) and word not in ("YES", "NO")]
    n_two_letters = sum(len(code) == 2 for code in codes)
    if len(codes) == len(others) and 2 * n_two_letters > len(codes) > 1:
        missing.discard("NA")  # North America or Namibia, among EU and AF
    return missing


def _has_inner_capital(spelling: str) -> bool:
    return any(before.islower() and letter.isupper() for before, letter in pairwise(spelling))


def _differ_in_case(group: list[str]) -> bool:
    """For spellings that are alike once case is folded."""
    return len(group) > 1 and len(set(map(_plain, group))) > 1


def _case_matters(groups: list[list[str]], counts: Counter[str]) -> bool:
    clashes = [group for group in groups if _differ_in_case(group)]
    if not clashes:
        return False
    if any(re.fullmatch(r"(?:([a-z])[/|]?\1)+", _folded(group[0])) for group in clashes):
        return True  # genotypes: AA, Aa, aa
    keys = {_folded(group[0]) for group in groups}
    if keys <= _FLAGS:
        return False
    if any(sum(map(str.isalpha, key)) > 2 for key in keys):
        # Red, red and RED are one word however often each occurs; hId beside hid is deliberate.
        clashes = [group for group in clashes if any(map(_has_inner_capital, group))]
    # A slip of the shift key is rare, and a real level is not.
    rarer = sum(counts[spelling] for group in clashes for spelling in group[1:])
    return 4 * rarer > sum(counts[group[0]] for group in clashes)
