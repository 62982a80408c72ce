"""Why a model gave some answers: the leading columns, and the targets of the training rows that counted."""

import datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import is_classifier

from parzen.engine import Floats, Indices
from parzen.tables.table import level_text


class Reasons(NamedTuple):
    """Each is (rows, reasons), with the largest effect of either sign first."""

    columns: np.ndarray
    values: np.ndarray  # as text; None for a gap
    effects: Floats
    expected: np.ndarray | None = None  # as text: what a density would have in place of the values


def reasons_for(model: Any, X: pl.DataFrame, count: int, classes: Indices | None = None) -> list[Reasons]:
    """For each target, or for the probability of each row's class among `classes`."""
    parts = model.contributions(X).parts.reshape(len(X), X.width, -1)
    if classes is not None:
        parts = np.take_along_axis(parts, classes[:, None, None], axis=2)
    used = np.unique(model.schema_.places)
    names = np.array(X.columns, object)
    texts = np.column_stack([_as_text(column) for column in X])

    found = []
    for effects in parts.transpose(2, 0, 1):
        sizes = np.abs(effects[:, used])
        order = used[np.argsort(-sizes, axis=1, kind="stable")[:, :count]]
        leading_texts = np.take_along_axis(texts, order, axis=1)
        leading_effects = np.take_along_axis(effects, order, axis=1)
        found.append(Reasons(names[order], leading_texts, leading_effects))
    return found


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
