"""Holds a column of numbers to one unit, and that unit to the one that a model was fitted on."""

from collections import Counter

import polars as pl

from parzen.errors import InputError
from parzen.io.grid import STORED, cell_error, first_true
from parzen.io.numbers import CURRENCY
from parzen.tables.spelling import CLOCK, PER_CENT, Spelling

_ALIASES = {"EUR": "€", "GBP": "£", "USD": "$", "US$": "$", "kr.": "kr", ":": CLOCK}
_AS_WRITTEN, _HUNDREDTHS, _HUNDREDS = 1.0, 0.01, 100.0
_LARGEST_FRACTION = 2
_MOST_IMPLAUSIBLE = 0.1  # the share of a column that may be outliers


class ColumnUnit:
    """One column of one file. Per cents and bare numbers differ by a factor that only their sizes can tell."""

    def __init__(self, file: str, fitted: Spelling | None) -> None:
        self._file, self._fitted = file, fitted
        self.unit = ""
        self._has_bare = self._has_typed = False
        self._colons: int | None = None
        self._tallied = 0
        self._implausible: Counter[float] = Counter()  # by the factor that the values are multiplied by

    def weigh(self, cells: pl.Series, values: pl.Series, rows: pl.Series, plain: bool) -> None:
        """Refuse a second unit. `plain` cells are known to be bare numbers."""
        if plain and not self.unit and not cells.dtype.is_temporal():
            if values.max() or values.min():
                self._has_bare = self._has_typed = True
            return

        units = _units(cells, plain).set(values.is_null(), None)  # a gap may be written ":"
        sizes = values.abs()
        is_stored = cells.str.starts_with(STORED) if cells.dtype == pl.String else pl.Series([False])
        # Zero needs no unit, and a workbook stores 7% as 0.07.
        is_bare = units.is_null() & (sizes > 0) & ~(is_stored & (sizes <= 1))
        if (at := first_true(units.is_not_null())) is not None:
            self.unit = self.unit or units[at]
            if self._has_bare and self.unit in (PER_CENT, CLOCK):
                raise self._mixed(cells, rows, at, f"is in {self.unit}, unlike the rows above it")
        if (at := first_true(units != self.unit)) is not None:
            raise cell_error(self._file, cells, rows, at, f"is not in {self.unit} like the rows above it", "Convert it")
        if self.unit in (PER_CENT, CLOCK):
            self._refuse_bare(cells, rows, is_bare, units.is_not_null())
        if self.unit == CLOCK and cells.dtype == pl.String:
            self._refuse_two_clocks(cells, rows)
        self._has_bare = self._has_bare or bool(is_bare.any())
        self._has_typed = self._has_typed or bool(((sizes > 0) & ~is_stored).any())

    def is_unlike_the_model(self, values: pl.Series) -> bool:
        """If so, the whole column has to be weighed and tallied before it is converted."""
        if self._fitted is None or self.unit == self._fitted.unit:
            return False
        are_both_given = bool(self.unit and self._fitted.unit)
        changes_size = bool({self.unit, self._fitted.unit} & {PER_CENT, CLOCK})
        return (are_both_given or changes_size) and bool((values != 0).any())

    def tally(self, values: pl.Series) -> None:
        if self._fitted is not None:
            sizes = values.filter(values != 0).abs()
            self._tallied += len(sizes)
            for factor in (_AS_WRITTEN, _HUNDREDTHS, _HUNDREDS):
                is_plausible = (sizes * factor).is_between(*self._fitted.plausible_sizes)
                self._implausible[factor] += int((~is_plausible).sum())

    def converted(self, cells: pl.Series, values: pl.Series, rows: pl.Series) -> pl.Series:
        """The values in the model's unit."""
        if self._fitted is not None and self._fitted.unit == self.unit == CLOCK and self._colons == 1:
            self._refuse_minutes(cells, values, rows, self._fitted.plausible_sizes)
        if self._fitted is None or not self.is_unlike_the_model(values):
            return values

        most = _MOST_IMPLAUSIBLE * self._tallied
        fits = self._implausible[_AS_WRITTEN] <= most
        fits_smaller = self._implausible[_HUNDREDTHS] <= most
        fits_larger = self._implausible[_HUNDREDS] <= most
        change = (self._fitted.unit, self.unit)
        if change == (PER_CENT, "") and fits_smaller and not fits:
            return pl.Series(values.name, values.to_numpy() / 100, nan_to_null=True)  # polars would multiply by 0.01
        if change == (PER_CENT, "") and fits and not (fits_smaller and self._has_typed):
            return values
        if change == ("", PER_CENT) and fits and not fits_larger and self._fitted.largest <= _LARGEST_FRACTION:
            return values

        was, now = (f"in {unit}" if unit else "without a unit" for unit in change)
        cause = f"is {now}, and the model was fitted on numbers {was}"
        at = (values != 0).arg_true()[0]
        raise cell_error(self._file, cells, rows, at, cause, "Write the column as it was in training")

    def _refuse_minutes(self, cells: pl.Series, values: pl.Series, rows: pl.Series, sizes: tuple[float, float]) -> None:
        """38:30 is hours and minutes, but no race that the model knows takes so long."""
        fits_only_as_minutes = ~values.is_between(*sizes) & (values / 60).is_between(*sizes)
        if (at := first_true(fits_only_as_minutes)) is not None:
            cause = "is hours and minutes, and only as minutes and seconds is it like the training values"
            raise cell_error(self._file, cells, rows, at, cause, "Write all three, as in 0:38:30")

    def _refuse_bare(self, cells: pl.Series, rows: pl.Series, is_bare: pl.Series, has_unit: pl.Series) -> None:
        """7 among percentages may be 7% or 700%. The rarer spelling is the one to name."""
        if 0 < has_unit.sum() < is_bare.sum():
            raise self._mixed(cells, rows, has_unit.arg_true()[0], f"is in {self.unit}, unlike other rows")
        if (at := first_true(is_bare)) is not None:
            cause = "has no per cent sign" if self.unit == PER_CENT else f"is not in {CLOCK}"
            raise self._mixed(cells, rows, at, f"{cause}, unlike other rows")

    def _refuse_two_clocks(self, cells: pl.Series, rows: pl.Series) -> None:
        """Beside 1:02:10, 59:30 may be minutes and seconds."""
        colons = cells.str.count_matches(r":|[.,][0-9]").clip(upper_bound=2).replace(0, None)
        counted = colons.drop_nulls()
        if len(counted):
            self._colons = self._colons or counted[0]
            if (at := first_true(colons != self._colons)) is not None:
                cause = "mixes times with and without seconds, so 5:30 could be hours or minutes"
                raise self._mixed(cells, rows, at, cause)

    def _mixed(self, cells: pl.Series, rows: pl.Series, at: int, cause: str) -> InputError:
        return cell_error(self._file, cells, rows, at, cause, "Write the whole column one way")


def _units(cells: pl.Series, plain: bool) -> pl.Series:
    """Each cell's unit; null for a bare number."""
    if cells.dtype in (pl.Duration, pl.Time):
        return cells.is_not_null().replace_strict({True: CLOCK, False: None}, return_dtype=pl.String)
    if plain or cells.dtype != pl.String:
        return pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    return cells.str.normalize("NFKC").str.extract(f"({CURRENCY}|%|:)").replace(_ALIASES)
