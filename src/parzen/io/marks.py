"""What files write beside or in place of a number: detection limits, footnote signs and marks for gaps."""

from collections.abc import Collection

import polars as pl

from parzen.errors import listed
from parzen.io.grid import as_text, trimmed
from parzen.tables.limits import ABOVE, BELOW, SIDES, parse_number_or_limit, side_of
from parzen.tables.missing import NO_VALUE, PUNCTUATION

LIMIT_SIGN = rf"^[{''.join(SIDES)}]=? *"
FOOTNOTE_SIGN = r" ?[*#†‡]+$"


def sides_of(cells: pl.Series, values: pl.Series) -> pl.Series | None:
    """BELOW or ABOVE where a value is a limit, and elsewhere null. None for a column that has no limit."""
    if cells.dtype.is_numeric() or not values.count():
        return None
    signs = cells.cast(pl.String).str.head(1).str.normalize("NFKC")
    sides = signs.replace_strict(SIDES, default=None, return_dtype=pl.Int8).set(values.is_null(), None)
    return sides if sides.null_count() < len(sides) else None


def with_limits(values: pl.Series, sides: pl.Series | None) -> pl.Series:
    """As an estimator takes a column that may have limits: as text, such as <0.8 and 0.81."""
    text = values.cast(pl.String)
    if sides is None:
        return text
    signs = sides.fill_null(0).replace_strict({BELOW: "<", ABOVE: ">", 0: ""}, return_dtype=pl.String)
    return (signs + text).alias(values.name)


def without_missing(frame: pl.DataFrame, missing: Collection[str]) -> pl.DataFrame:
    """Null for the user's own words for a gap, in any case, and for their numbers in any spelling."""
    if not missing:
        return frame
    words = [word.strip().lower() for word in missing]
    parsed = (parse_number_or_limit(word) for word in words if not side_of(word))
    numbers = [number for number in parsed if number is not None]

    columns = []
    for column in frame:
        text = trimmed(as_text(column).to_frame()).to_series()
        value = text.str.replace(r",([0-9]{1,2}|[0-9]{4,})$", ".${1}").cast(pl.Float64, strict=False)
        is_missing = text.str.to_lowercase().is_in(words) | value.is_in(pl.Series(numbers, dtype=pl.Float64).implode())
        columns.append(pl.select(pl.when(~is_missing.fill_null(False)).then(column)).to_series())
    return pl.DataFrame(dict(zip(frame.columns, columns, strict=True)))


def are_gap_words(words: pl.Series) -> pl.Series:
    return words.str.to_lowercase().is_in(list(NO_VALUE)) | words.str.contains(PUNCTUATION)


class Marks:
    """Those found in a file's numbers and dates, for one note of each kind."""

    def __init__(self) -> None:
        self._limited: dict[str, None] = {}  # these are sets of names, in order
        self._footnoted: dict[str, None] = {}
        self._with_gaps: dict[str, None] = {}
        self._gaps: dict[str, None] = {}

    def add(self, cells: pl.Series, values: pl.Series, has_limits: bool) -> None:
        text = cells.cast(pl.String)
        if has_limits:
            self._limited[cells.name] = None
        if text.filter(values.is_not_null()).str.contains(FOOTNOTE_SIGN).any():
            self._footnoted[cells.name] = None
        unread = text.filter(values.is_null()).drop_nulls().unique(maintain_order=True)
        unusual = [word for word in unread if word.lower() not in NO_VALUE]
        if unusual:
            self._with_gaps[cells.name] = None
            self._gaps |= dict.fromkeys(unusual)

    def notes(self) -> list[str]:
        notes = []
        if self._limited:
            notes.append(f"Detection limits in {listed(list(self._limited))} are numbers: the limit stands in.")
        if self._footnoted:
            notes.append(f"Footnote signs, such as *, are dropped from the numbers in {listed(list(self._footnoted))}.")
        if self._gaps:
            notes.append(f"Took {listed(list(self._gaps))} for a gap in {listed(list(self._with_gaps))}.")
        return notes
