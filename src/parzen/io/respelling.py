"""Writes numbers and dates as a column of a file writes its others, so that the column still reads as one."""

import re
from itertools import product

import numpy as np
import polars as pl

from parzen.io.dates import offsets_of
from parzen.io.numbers import CURRENCY, read_numbers
from parzen.tables.spelling import CLOCK, PER_CENT, Spelling, clock_text

_EXAMPLES, _DATE_EXAMPLES = 1000, 100
_UNIT = rf"^(?<before>(?:{CURRENCY}) *)?[-+]?[0-9](?:[0-9.,' ]*[0-9])?(?<after> *(?:{CURRENCY}|%))?$"
_TIMES = ["", " %H:%M:%S", " %H:%M", " %-H:%M:%S", " %-H:%M", " %-I:%M:%S %p", " %-I:%M %p", "T%H:%M:%S", "T%H:%M"]
_TIMES += [f"{mark}%H:%M:%S%.{digits}f" for mark, digits in product(" T", (3, 6))]


def numbers_like(values: pl.Series, cells: pl.Series, read: pl.Series, fitted: Spelling) -> list[str]:
    """The column's `cells` were `read` so. Without any, the training file's spelling decides."""
    cells, read = cells.head(_EXAMPLES), read.head(_EXAMPLES)
    if cells.str.contains(":").any() or (cells.is_empty() and fitted.unit == CLOCK):
        has_seconds = cells.is_empty() or cells.str.contains(r":.*[:.,][0-9]").any()
        return [clock_text(value) if has_seconds else clock_text(round(value / 60) * 60)[:-3] for value in values]

    mark = _decimal_mark(cells, read, fitted)
    units = cells.str.extract_groups(_UNIT).struct.unnest()
    before, after = (next(iter(each.drop_nulls()), "") for each in units)
    if cells.is_empty() and fitted.unit == PER_CENT:
        after = "%"
    is_per_cent_without_sign = ((read_numbers(cells, mark) / read).round(3) == 100).any()
    factor = 100 if "%" in after or is_per_cent_without_sign else 1

    lengths = cells.str.extract(rf"[{mark}]([0-9]+)").str.len_bytes().fill_null(0).unique()
    decimals = lengths[0] if len(lengths) == 1 else 0

    def spelled(value: float) -> str:
        digits = np.format_float_positional(abs(value) * factor, precision=15, fractional=False, trim="-")
        whole, _, fraction = digits.partition(".")
        padded = whole + mark + fraction.ljust(decimals, "0")
        return ("-" if value < 0 else "") + before + padded.removesuffix(mark) + after

    return [spelled(value) for value in values]


def _decimal_mark(cells: pl.Series, read: pl.Series, fitted: Spelling) -> str:
    """The one under which more cells are what they were read as, but for a change of unit."""

    def n_agreeing(mark: str) -> int:
        return int((read_numbers(cells, mark) / read).round(9).is_in([1.0, 100.0]).sum())

    return max([fitted.convention or ".", ".", ","], key=n_agreeing)


def dates_like(values: pl.Series, cells: pl.Series, read: pl.Series, fitted: Spelling) -> list[str]:
    """The values are in UTC. Each takes the offset of the cell that is nearest in time."""
    if cells.is_empty():
        return _formatted(values, "%Y-%m-%d", "", "Z" if fitted.clock == "zoned" else "")
    examples = offsets_of(cells).with_columns(read=read).sort("read")
    some = examples.gather_every(len(examples) // _DATE_EXAMPLES + 1)
    texts = some["rest"].str.to_lowercase()
    local = some["read"] + some["offset"]

    def n_begun(form: str) -> int:
        return sum(map(str.startswith, texts, local.dt.to_string(form).str.to_lowercase()))

    def n_matched(form: str) -> int:
        return int((texts == local.dt.to_string(form).str.to_lowercase()).sum())

    day = max(_day_forms(fitted.convention), key=n_begun)
    time = max(_TIMES, key=lambda time: n_matched(day + time))

    wanted = values.to_frame("read").with_row_index().sort("read")
    nearest = wanted.join_asof(examples, on="read", strategy="nearest").sort("index")
    return _formatted(nearest["read"] + nearest["offset"], day, time, nearest["zone"])


def _day_forms(order: str) -> list[str]:
    """ISO first, and then the order of training, since the first of those that fit equally is taken."""
    forms = ["%Y-%m-%d"]
    orders = dict.fromkeys([order or "dmy", "dmy", "mdy", "ymd"])
    for fields, year, padding, gap in product(orders, ["%Y", "%y"], ["", "-"], "/.-"):
        parts = {"d": f"%{padding}d", "m": f"%{padding}m", "y": year}
        forms.append(gap.join(parts[field] for field in fields))
    for year, month, day in product(["%Y", "%y"], ["%B", "%b"], ["%-d", "%d"]):
        forms += [f"{day} {month} {year}", f"{day}-{month}-{year}", f"{month} {day}, {year}"]
    return forms


def _formatted(local: pl.Series, day: str, time: str, zones: pl.Series | str) -> list[str]:
    """A time is written if the form has none, but a value does or has an offset."""
    texts = local.dt.to_string(day + (time or " %H:%M:%S")) + zones
    return [text if time else re.sub(" 00:00:00$", "", text) for text in texts]
