"""Whether a table's first row holds names or values."""

from collections.abc import Collection
from itertools import pairwise
from typing import Literal

from parzen.io.sample import Columns, Row

Verdict = Literal["names", "values", "either"]

_FIGURES_FOR_A_LEVEL = 3  # it takes more likely figures than this to outweigh a word that is no known level


def verdict_on(row: Row, below: list[Row], levels: Collection[str]) -> Verdict:
    """A value is like the rows below: a figure within reach of its column's, or a word that recurs in its column."""
    if not below:
        return "values" if row.figures else "names"
    columns = Columns(below, levels=levels)
    figures = row.figures & columns.with_figures
    n_unlike = sum(columns.is_unlike(at, row.cells[at]) for at in figures)
    n_recurring = len(columns.recurring(row))
    n_strangers = len(columns.strangers(row))
    others = (row.words | row.figures) - columns.with_figures
    n_new_levels = sum(columns.has_few_levels(at) and not columns.has(at, row.cells[at]) for at in others)
    is_in_order = is_series(row) and not is_series(below[0])

    if n_strangers:  # a header, unless the rest is so like a case that these may be failed measurements
        lead = len(figures) - n_unlike + n_recurring - n_strangers - n_new_levels
        return "either" if lead >= (0 if n_recurring else 1) and not is_in_order else "names"
    if not figures and columns.with_figures and not row.figures:
        if n_recurring > n_new_levels or not row.words:
            return "values"
        return "either" if n_recurring or row.words & columns.with_figures else "names"
    if not figures:
        if n_recurring <= n_new_levels:
            return "names"
        return "values" if n_recurring > 1 + 2 * n_new_levels else "either"

    is_unlike = 2 * n_unlike > len(figures)
    if n_recurring > n_new_levels:
        return "either" if is_unlike and is_in_order else "values"
    if not is_in_order:
        return "either" if is_unlike or _FIGURES_FOR_A_LEVEL * n_new_levels >= len(figures) - n_unlike else "values"
    if is_unlike or n_new_levels or row.figures - figures:
        return "names"
    return _of_a_plausible_series(row, columns)


def _of_a_plausible_series(row: Row, columns: Columns) -> Verdict:
    """Three measurements often run in order by chance. Five whole numbers do not, nor three above decimals."""
    count = len(row.figures)
    if not all(row.cells[at].isdigit() for at in row.figures):
        return "either" if count > 3 else "values"
    are_above_decimals = all(map(columns.has_decimals, row.figures))
    return "names" if count > 4 or (count > 2 and are_above_decimals) else "either"


def is_series(row: Row) -> bool:
    """Whether its figures run in order, as positions, years and wavelengths do."""
    names = [row.cells[at] for at in sorted(row.figures)]
    try:
        steps = [b - a for a, b in pairwise(map(float, names))]
    except ValueError:
        return False
    is_even = len(steps) > 1 and all(step and 0.8 < steps[0] / step < 1.25 for step in steps)
    is_monotonic = len(steps) > 7 and (min(steps) > 0 or max(steps) < 0)
    return is_even or is_monotonic or names == ["0", "1"]
