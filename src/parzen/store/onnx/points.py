"""From the graph's inputs to points, as `Schema` makes them, and from points to coordinates."""

import numpy as np
import spox.opset.ai.onnx.v18 as op

from parzen.model.coordinates import Coordinates
from parzen.model.ranks import Ranks
from parzen.store.onnx.tensor import Tensor, apply, joined, looked_up, place_among, rounded, where
from parzen.tables import calendar, level_tables
from parzen.tables.codes import are_codes, every_code
from parzen.tables.columns import OTHER, Column
from parzen.tables.encoding import AS_IT_IS, UNMARKED, Encoding
from parzen.tables.grain import GRAIN
from parzen.tables.pairs import Pair
from parzen.tables.schema import Schema


def stored_values(schema: Schema, inputs: list[Tensor]) -> Tensor:
    """(rows, columns in use)"""
    by_column = [
        _codes(column, each) if column.levels else each for column, each in zip(schema.used, inputs, strict=True)
    ]
    return apply(op.transpose, joined(by_column, 0).reshape(len(inputs), -1))


def _codes(column: Column, texts: Tensor) -> Tensor:
    code_of = column.code_of_level | {"": np.nan}
    return looked_up(np.array([*code_of.values(), OTHER], float), place_among(list(code_of), texts))


def without_codes(schema: Schema, stored: Tensor) -> Tensor:
    codes = every_code()
    is_far = np.array([are_codes(codes, column.low, column.high) for column in schema.used])
    if not is_far.any():
        return stored
    is_code = apply(op.equal, stored.with_axis(2), codes) & is_far
    return where(is_code.astype(float).sum(2) > 0.0, np.nan, stored)


def with_derived(schema: Schema, stored: Tensor) -> Tensor:
    parts = [stored]
    parts += [_cycle(cycle, stored) for cycle in schema.cycles]
    parts += [_pair(pair, stored) for pair in schema.pairs]
    if schema.level_tables:
        parts += _level_means(schema, stored)
    return joined(parts, 1)


def _cycle(cycle: calendar.Cycle, stored: Tensor) -> Tensor:
    seconds = stored.columns([cycle.source])
    if cycle.period == "week":
        days = apply(op.floor, seconds / calendar.SECONDS["day"]) + float(calendar.FIRST_WEEKDAY)
        return _modulo(days, 7.0)
    period = calendar.SECONDS[cycle.period]
    phase = _modulo(seconds, period) / period
    cosine_and_sine = apply(op.sin, phase * (2 * np.pi) + np.array([np.pi / 2, 0]))
    return joined([phase, _to_grain(cosine_and_sine)], 1)


def _to_grain(values: Tensor) -> Tensor:
    return apply(op.round, values / GRAIN) * GRAIN


def _modulo(values: Tensor, period: float) -> Tensor:
    return values - apply(op.floor, values / period) * period


def _pair(pair: Pair, stored: Tensor) -> Tensor:
    values = stored.columns([pair.first, pair.second])
    if len(pair.floors):
        values = apply(op.log, where(values <= 0.0, 0.0, values) + pair.floors)
    combined = values.columns([0]) + values.columns([1]) * float(pair.factor)  # a matrix product rounds otherwise
    return _to_grain(combined) if len(pair.floors) else combined


def _level_means(schema: Schema, stored: Tensor) -> list[Tensor]:
    table = level_tables.joined(schema.level_tables)
    codes = stored.columns(table.sources)
    shifted = where(apply(op.isnan, codes), 0.0, codes + 2.0).astype(np.int64)
    entries = np.arange(len(table.sources)) * level_tables.CODES**2
    keys = (shifted * np.array([level_tables.CODES, 1])).sum(2) + entries

    with_unknown = np.vstack([table.values, np.zeros(table.values.shape[1])])
    by_entry = looked_up(with_unknown, place_among(table.keys.tolist(), keys))
    parts = [by_entry.reshape(0, len(entries) * table.values.shape[1])]
    n_pairs = len(schema.level_tables[-1].sources)
    if n_pairs > 1:
        parts.append(by_entry.columns(np.arange(len(entries))[-n_pairs:]).sum(1) / float(n_pairs))
    return parts


def encoded(encoding: Encoding, points: Tensor) -> Tensor:
    """Each table gets its value for another level on both sides, so that one clip finds a place. No limit is marked."""
    values = points.columns(encoding.sources)
    is_gap = apply(op.isnan, values)
    is_number = np.isin(encoding.sizes, [AS_IT_IS, UNMARKED])
    if not is_number.all():
        sizes = np.maximum(encoding.sizes, 0)
        tables = [
            np.r_[for_others, encoding.tables[first : first + size], for_others]
            for first, size, for_others in zip(encoding.firsts, sizes, encoding.for_others, strict=True)
        ]
        firsts = np.cumsum(sizes + 2) - sizes - 1
        places = where(is_gap, 0.0, values).clip(-1, sizes).astype(np.int64) + firsts
        values = where(is_number, values, looked_up(np.concatenate(tables), places))
    return where(is_gap, encoding.for_gaps, values)


def located(coordinates: Coordinates, points: Tensor) -> Tensor:
    """The network's coordinates are never rotated."""
    values = encoded(coordinates.encoding.keeping(coordinates.selected), points)
    if coordinates.ranks is not None:
        values = _interpolated(coordinates.ranks, values)
    if coordinates.scaling is not None:
        values = ((values - coordinates.scaling.centre) / coordinates.scaling.spread).clip(-1e100, 1e100)
    if coordinates.is_softened:
        size = apply(op.abs, values) / 3.0
        arcsinh = apply(op.log, size + apply(op.sqrt, size * size + 1.0))  # the runtime's own is only for float32
        values = apply(op.sign, values) * arcsinh * 3.0
    return values


def _interpolated(ranks: Ranks, values: Tensor) -> Tensor:
    """The first rank, plus each segment's rise times the share of it that the value has passed."""
    widths, rises = np.diff(ranks.knots), np.diff(ranks.ranks)
    widths = np.where(rises == 0, 1.0, np.maximum(widths, 1e-300))
    passed = ((values.with_axis(2) - ranks.knots[:, :-1]) / rounded(widths)).clip(0, 1)
    return (passed * rounded(rises)).sum(2) + ranks.ranks[:, 0]
