"""The report's plots for deciding: rankings, effects, reasons and intervals. They draw as those in `plots` do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.metrics import precision_recall_curve, roc_curve

from parzen.report.style import (
    COLOURS,
    GUIDE,
    LEGEND,
    as_shares,
    axes_for,
    label,
    name_levels,
    tidy_ticks,
    wilson_interval,
)

_MOST_POINTS = 400


def plot_roc(are_own: ArrayLike, scores: ArrayLike, names: Sequence[Any], ax: Axes | None = None) -> Axes:
    """A curve for each name. Both arrays have a column for each: whether a row is of that class, and its score."""
    ax = axes_for(ax)
    curves = []
    for class_is_own, class_scores in _by_class(are_own, scores):
        false_alarms, recalls, _ = roc_curve(class_is_own, class_scores)
        curves.append((false_alarms, recalls))
    _draw_curves(ax, curves, names)
    ax.axline((0, 0), slope=1, **GUIDE)
    ax.set(xlabel="False alarms, as a share of the other rows", ylabel="Recall")
    return ax


def plot_precision_recall(are_own: ArrayLike, scores: ArrayLike, names: Sequence[Any], ax: Axes | None = None) -> Axes:
    """As `plot_roc`. The dashed line is the first class's share, which guessing would give."""
    ax = axes_for(ax)
    pairs = _by_class(are_own, scores)
    curves = []
    for class_is_own, class_scores in pairs:
        precisions, recalls, _ = precision_recall_curve(class_is_own, class_scores)
        curves.append((recalls[:-1], precisions[:-1]))  # no threshold gives the last point
    _draw_curves(ax, curves, names)

    first_is_own, _ = pairs[0]
    ax.axhline(first_is_own.mean(), **GUIDE)
    ax.set(xlabel="Recall", ylabel="Precision")
    return ax


def _by_class(are_own: ArrayLike, scores: ArrayLike) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(zip(_columns(are_own), _columns(scores), strict=True))


def _columns(table: ArrayLike) -> np.ndarray:
    """A flat array is one column."""
    table = np.asarray(table)
    return table.reshape(len(table), -1).T


def _draw_curves(ax: Axes, curves: Sequence[Any], names: Sequence[Any]) -> None:
    marks = []
    for (across, up), colour in zip(curves, COLOURS, strict=False):
        places = np.linspace(0, len(across) - 1, _MOST_POINTS)
        shown = np.unique(places.astype(int))
        marks += ax.plot(across[shown], up[shown], color=colour)
    ax.legend(marks, map(label, names[: len(marks)]), **LEGEND)
    as_shares(ax)


def plot_effect(values: ArrayLike, means: ArrayLike, name: str, outputs: Sequence[Any], ax: Axes | None = None) -> Axes:
    """The mean prediction when a column has each of `values`. `means` has a column for each of the `outputs`."""
    ax = axes_for(ax)
    values = np.asarray(values)
    is_text = values.dtype.kind not in "fiuM"
    across = np.arange(len(values)) if is_text else values
    by_output = np.reshape(means, (len(values), -1)).T

    marks = []
    for heights, colour in zip(by_output, COLOURS, strict=False):
        marks += ax.plot(across, heights, "o" if is_text else ".-", color=colour)
    if is_text:
        name_levels(ax, [label(value) for value in values])
        ax.set_xlim(-0.5, len(values) - 0.5)
    else:
        tidy_ticks(ax, values)
    if len(marks) > 1:
        ax.legend(marks, map(label, outputs), **LEGEND)
    ax.set(xlabel=label(name, 60), ylabel=label(outputs[0], 36) if len(marks) == 1 else "Mean probability")
    return ax


def plot_reasons(effects: ArrayLike, names: Sequence[Any], ax: Axes | None = None) -> Axes:
    """One row's contributions, with the first on top."""
    ax = axes_for(ax)
    effects = np.asarray(effects, float)
    ax.barh(range(len(effects)), effects, color=np.where(effects > 0, COLOURS[0], COLOURS[3]))
    ax.set_yticks(range(len(effects)), [label(name, 34) for name in names])
    ax.axvline(0, color="#444444", linewidth=1)
    ax.set(xlabel="Effect on the prediction", ylim=(len(effects) - 0.5, -0.5))
    ax.locator_params("x", nbins=4)
    return ax


def plot_coverage(coverages: ArrayLike, covered: ArrayLike, ax: Axes | None = None) -> Axes:
    """How often each interval held the true value. `covered` has a column for each of the `coverages`."""
    ax = axes_for(ax)
    covered = np.asarray(covered)
    stated = np.asarray(coverages, float)
    held = covered.mean(axis=0)
    low, high = wilson_interval(held, len(covered))

    ax.plot(stated, held, "o-", color=COLOURS[0])
    ax.vlines(stated, low, high, color=COLOURS[0], alpha=0.35)
    ax.axline((0, 0), slope=1, **GUIDE)
    ax.set(xlabel="Stated coverage", ylabel="Share of the true values inside")
    as_shares(ax)
    return ax
