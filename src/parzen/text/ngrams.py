"""Hashes the words of each cell, its pairs of words, and its runs of characters.

Whole stretches of cells are hashed at once, as arrays of code points. scikit-learn's vectoriser takes a Python call for
each n-gram, which would be most of a fit.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from parzen.checks import require, require_places
from parzen.chunking import VALUES_IN_CACHE
from parzen.engine import Indices

MOST_CHARACTERS = 10_000
"""Of a cell. The rest is not read."""

_BITS = 20
FIRST_RUN = 2**_BITS
"""Words and their pairs fall into the buckets below this, and runs of characters into those from it on."""

N_BUCKETS = 2 * FIRST_RUN

_SPACE, _LETTER, _WORD_ALONE = range(3)
_CASED_RUNS, _FOLDED_RUNS = (2,), (4,)  # their lengths
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_DIGITS = re.compile(r"\d+")
_SERIAL_SHARE = 0.95

Hashes = NDArray[np.uint64]


class Bags(NamedTuple):
    """For each of some cells, the buckets of its n-grams, in increasing order."""

    starts: Indices  # (cells + 1,)
    buckets: np.ndarray

    @classmethod
    def of(cls, cells: Sequence[str], reads_digits: bool = True) -> Self:
        texts = [_tidied(cell, reads_digits) for cell in cells]
        ends = np.cumsum([0, *map(len, texts)])
        return cls.joined([cls._of_tidied(texts[stretch]) for stretch in _stretches(ends)])

    @classmethod
    def _of_tidied(cls, texts: list[str]) -> Self:
        owners = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
        codes, folded, kinds = _characters("".join(texts))
        of_words = [_keys(*each, 0) for each in _words_and_pairs(folded, kinds, owners)]
        runs = [_runs(codes, owners, length) for length in _CASED_RUNS]
        runs += [_runs(folded, owners, length) for length in _FOLDED_RUNS]
        of_runs = [_keys(*each, FIRST_RUN) for each in runs]

        keys = np.sort(np.concatenate(of_words + of_runs))
        keys = keys[np.diff(keys, prepend=-1) > 0]
        starts = keys.searchsorted(N_BUCKETS * np.arange(len(texts) + 1))
        return cls(starts, (keys % N_BUCKETS).astype(np.int32))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        sizes = np.concatenate([[0], *(part.sizes for part in parts)])
        buckets = np.concatenate([np.empty(0, np.int32), *(part.buckets for part in parts)], dtype=np.int32)
        return cls(np.cumsum(sizes), buckets)

    def check(self) -> None:
        require_places(self.buckets, N_BUCKETS, "a hash of text")
        is_whole = self.starts.ndim == 1 and (self.starts[0], self.starts[-1]) == (0, len(self.buckets))
        require(is_whole and (self.sizes > 0).all(), "the hashes do not match the cells")

    @property
    def n_cells(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> Indices:
        return np.diff(self.starts)

    def in_stretches(self) -> Iterator["Bags"]:
        """Of a few cells each."""
        for stretch in _stretches(self.starts):
            starts = self.starts[stretch.start : stretch.stop + 1]
            yield Bags(starts - starts[0], self.buckets[starts[0] : starts[-1]])

    def only(self, cells: Indices) -> "Bags":
        sizes = self.sizes[cells]
        starts = np.r_[0, np.cumsum(sizes)]
        shifts = np.repeat(self.starts[cells] - starts[:-1], sizes)
        return Bags(starts, self.buckets[shifts + np.arange(starts[-1])])


def are_numbered(cells: Sequence[str]) -> bool:
    """Whether nearly each of these cells has a number of its own, as serial numbers and time stamps do.

    Their digits can only tell where a row stood in its table, which may have been sorted by the target.
    """
    numbers = {" ".join(_DIGITS.findall(cell, 0, MOST_CHARACTERS)) for cell in cells}
    return len(numbers - {""}) >= _SERIAL_SHARE * len(cells)


def are_codes(cells: Sequence[str]) -> bool:
    """Whether these cells differ in nothing but their digits, so that there is no spelling to read."""
    patterns = (_DIGITS.sub("0", cell[:MOST_CHARACTERS]) for cell in cells)
    first = next(patterns, None)
    return all(pattern == first for pattern in patterns)


def words_in(cell: str) -> list[str]:
    """As they are hashed, but in their own case. The spaces between them are kept, so that they join up again."""
    text = _tidied(cell, reads_digits=True)
    _, _, kinds = _characters(text)
    is_inside = (kinds[1:] == _LETTER) & (kinds[:-1] == _LETTER)
    starts = np.flatnonzero(~is_inside) + 1
    return [text[start:end] for start, end in pairwise(starts.tolist())]


def _tidied(cell: str, reads_digits: bool) -> str:
    """In one Unicode form, with single spaces, and one at each end."""
    text = unicodedata.normalize("NFKC", cell[:MOST_CHARACTERS])
    if not reads_digits:
        text = _DIGITS.sub("0", text)
    return f" {' '.join(text[:MOST_CHARACTERS].split())} "


def _stretches(ends: Indices) -> Iterator[slice]:
    """Runs of items that are of about the same size in all, from the items' cumulative sizes."""
    cuts = ends.searchsorted(np.arange(VALUES_IN_CACHE, ends[-1], VALUES_IN_CACHE))
    bounds = np.unique([0, *cuts, len(ends) - 1])
    return (slice(*pair) for pair in pairwise(bounds.tolist()))


def _characters(text: str) -> tuple[Hashes, Hashes, np.ndarray]:
    """For each, its code point, that of its lower case, and its kind."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    distinct = list(set(text))
    places = np.zeros(codes.max() + 1, np.intp)
    places[[ord(character) for character in distinct]] = np.arange(len(distinct))
    folded = np.array([ord(character.casefold()[0]) for character in distinct], np.uint64)
    kinds = np.array([_kind(character) for character in distinct], np.int8)
    of_text = places[codes]
    return codes.astype(np.uint64), folded[of_text], kinds[of_text]


def _kind(character: str) -> int:
    """A sign is a word by itself. So is a wide character, since Chinese and Japanese have no spaces."""
    if character == " ":
        return _SPACE
    is_letter = unicodedata.category(character)[0] in "LMN"
    return _LETTER if is_letter and unicodedata.east_asian_width(character) != "W" else _WORD_ALONE


def _words_and_pairs(codes: Hashes, kinds: np.ndarray, owners: Indices) -> list[tuple[Hashes, Indices]]:
    """Their hashes, and the cells that they are in."""
    places = np.flatnonzero(kinds != _SPACE)
    is_first = (kinds[places] == _WORD_ALONE) | (kinds[places - 1] != _LETTER)
    firsts = np.flatnonzero(is_first)
    within_word = np.arange(len(places)) - firsts[np.cumsum(is_first) - 1]
    of_letters = _mixed(codes[places] + (within_word.astype(np.uint64) << np.uint64(32)))
    words = np.add.reduceat(of_letters, firsts)
    word_owners = owners[places[firsts]]
    return [(words, word_owners), _runs(words, word_owners, 2)]


def _runs(items: Hashes, owners: Indices, length: int) -> tuple[Hashes, Indices]:
    """The hash of each run of so many items of one cell, and that cell."""
    count = max(len(items) - length + 1, 0)
    hashes = np.full(count, length, np.uint64)
    for step in range(length):
        hashes *= _MULTIPLIER
        hashes += items[step : step + count]
    is_whole = owners[:count] == owners[length - 1 :]
    return hashes[is_whole], owners[:count][is_whole]


def _keys(hashes: Hashes, owners: Indices, first_bucket: int) -> Indices:
    """One number for each n-gram's cell and bucket, in that order."""
    buckets = _mixed(hashes) >> np.uint64(64 - _BITS)
    return owners * N_BUCKETS + first_bucket + buckets.astype(np.intp)


def _mixed(values: Hashes) -> Hashes:
    mixed = values * _MULTIPLIER
    mixed ^= mixed >> np.uint64(32)
    return mixed * _MULTIPLIER
