"""Why a model gave some answers: the leading columns, and the targets of the training rows that counted."""

import datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import is_classifier

from parzen.engine import Floats, Indices
from parzen.tables.table import level_text

_ROUNDING = 1e-9  # an effect on a probability that is no larger is no reason


class Reasons(NamedTuple):
    """Each is (rows, reasons), with the leading one first."""

    columns: np.ndarray
    values: np.ndarray  # as text; None for a gap
    effects: Floats
    expected: np.ndarray | None = None  # as text: what a density would have in place of the values


def reasons_for(
    model: Any, X: pl.DataFrame, parts: Floats, count: int, classes: Indices | None = None
) -> list[Reasons]:
    """For each target, the largest effects of either sign. Or, for each row's class among `classes`, those in favour.

    The `parts` are the rows' contributions.
    Where fewer columns raise the class's probability, the other places hold None and NaN.
    """
    if classes is None:
        by_target = parts.reshape(len(X), X.width, -1).transpose(2, 0, 1)
        return [_leading(model, X, effects, np.abs(effects), count) for effects in by_target]
    on_class = _effects_on(parts, classes)
    columns, values, effects, _ = _leading(model, X, on_class, on_class, count)
    is_for = effects > _ROUNDING
    columns[~is_for] = None
    values[~is_for] = None
    return [Reasons(columns, values, np.where(is_for, effects, np.nan))]


def reasons_for_and_against(model: Any, X: pl.DataFrame, parts: Floats, count: int, classes: Indices) -> Reasons:
    """The largest effects on each row's class, from the most in favour to the most against."""
    on_class = _effects_on(parts, classes)
    columns, values, effects, _ = _leading(model, X, on_class, np.abs(on_class), count)
    order = np.argsort(-effects, axis=1, kind="stable")
    return Reasons(*(np.take_along_axis(field, order, axis=1) for field in (columns, values, effects)))


def _effects_on(parts: Floats, classes: Indices) -> Floats:
    """(rows, columns): on the probability of each row's own class."""
    return parts[np.arange(len(parts)), :, classes]


def _leading(model: Any, X: pl.DataFrame, effects: Floats, merits: Floats, count: int) -> Reasons:
    """Each row's columns of the highest merit, among those in use."""
    used = np.unique(model.schema_.places)
    order = used[np.argsort(-merits[:, used], axis=1, kind="stable")[:, :count]]
    names = np.array(X.columns, object)
    texts = np.column_stack([_as_text(column) for column in X])
    return Reasons(names[order], np.take_along_axis(texts, order, axis=1), np.take_along_axis(effects, order, axis=1))


def odd_cells(density: Any, X: pl.DataFrame, count: int) -> Reasons:
    columns, expected, effects = density.reasons(X, count)
    texts = np.column_stack([_as_text(column) for column in X])
    names = np.array(X.columns, object)
    spelled = np.frompyfunc(_spelled, 1, 1)
    return Reasons(names[columns], np.take_along_axis(texts, columns, axis=1), effects, spelled(expected))


def _spelled(cell: Any) -> str:
    """As the values are: a duration in seconds, and a date without midnight."""
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return f"{cell:.12g}" if isinstance(cell, float) else level_text(cell)


def _as_text(column: pl.Series) -> np.ndarray:
    text = column.cast(pl.String)
    if column.dtype.is_float() or column.dtype.is_temporal():
        text = text.str.replace(r"\.0+$", "").str.strip_suffix(" 00:00:00")
    return text.to_numpy()


def training_targets(model: Any, positions: Indices) -> np.ndarray:
    """The class of each of these training rows; or its targets as they were given, on one more axis."""
    stack = model.model_
    if is_classifier(model):
        return model.classes_[stack.rows.given_labels[positions]]
    return stack.targets_as_given[positions]
