"""The report's plots. Each draws on `ax`, or on pyplot's current axes, and returns the axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from parzen.errors import InputError
from parzen.estimators.density import ParzenDensity
from parzen.estimators.state import engine_of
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
    with_count,
)
from parzen.tables.columns import Column

MOST_CLASSES = 30
MOST_CURVES = 8
MOST_BARS = 20
MOST_POINTS = 3000

_STEPS = 160


def plot_confusion(matrix: ArrayLike, classes: Sequence[Any], ax: Axes | None = None) -> Axes:
    """Counts of true classes (rows) against predictions, shaded by their share of the row.

    Beyond 30 classes, the rarest are pooled.
    """
    ax = axes_for(ax)
    counts = np.asarray(matrix)
    names = [label(name) for name in classes]
    if len(names) > MOST_CLASSES:
        shown = np.sort(_largest(counts.sum(axis=1), MOST_CLASSES - 1))
        pool = np.zeros((len(names), MOST_CLASSES), counts.dtype)
        pool[:, -1] = 1
        pool[shown] = np.eye(MOST_CLASSES, dtype=counts.dtype)[:-1]
        counts = pool.T @ counts @ pool
        pooled_name = f"({len(names) - len(shown):,} others)"
        names = [names[at] for at in shown] + [pooled_name]

    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    edges = np.arange(len(names) + 1) - 0.5
    ax.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    size = 10 if len(names) <= 12 else 7
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.55 else "black"
        ax.text(column, row, f"{counts[row, column]:,}", ha="center", va="center", color=colour, size=size)
    ax.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor", size=size + 1)
    ax.set_yticks(range(len(names)), names, size=size + 1)
    ax.set(xlabel="Predicted", ylabel="True", ylim=(edges[-1], edges[0]))
    return ax


def plot_reliability(confidence: ArrayLike, right: ArrayLike, ax: Axes | None = None) -> Axes:
    """How often the prediction was right against the probability that it was given, in bins of 0.1."""
    ax = axes_for(ax)
    confidence = np.asarray(confidence, float)
    right = np.asarray(right, float)

    tenths = np.minimum(confidence * 10, 9).astype(int)
    _, bins = np.unique(tenths, return_inverse=True)
    counts = np.bincount(bins)
    stated = np.bincount(bins, confidence) / counts
    observed = np.bincount(bins, right) / counts
    low, high = wilson_interval(observed, counts)

    ax.plot(stated, observed, "o-", color=COLOURS[0])
    ax.vlines(stated, low, high, color=COLOURS[0], alpha=0.35)
    ax.axline((0, 0), slope=1, **GUIDE)
    ax.set(xlabel="Probability given to the prediction", ylabel="Share that was right")
    as_shares(ax)
    return ax


def plot_relevance(shares: ArrayLike, names: Sequence[Any], ax: Axes | None = None) -> Axes:
    """The 20 largest of `shares`, such as a model's `feature_importances_`."""
    ax = axes_for(ax)
    shares = np.asarray(shares, float)
    order = _largest(shares, MOST_BARS)[::-1]
    ax.barh(range(len(order)), shares[order], color=COLOURS[0])
    ax.set_yticks(range(len(order)), [label(names[at]) for at in order])
    ax.set_xlabel(with_count("Share of the movement in predictions", len(order), len(shares), "columns", "largest"))
    ax.set_xlim(0, None)
    ax.locator_params("x", nbins=5)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def plot_class_densities(
    values: ArrayLike, labels: ArrayLike | None = None, name: str = "", ax: Axes | None = None
) -> Axes:
    """One feature's distribution in each of the 8 largest classes: curves for numbers and dates, else bars.

    Gaps (NaN, NaT and None) are left out.
    """
    ax = axes_for(ax)
    values = np.asarray(values)
    is_text = values.dtype.kind not in "fiuM"
    present = np.array([value is not None and value == value for value in values.tolist()], bool)
    classes = np.zeros(len(values), int) if labels is None else np.asarray(labels).astype(str)
    kinds, sizes = np.unique(classes, return_counts=True)
    kinds = np.sort(kinds[_largest(sizes, MOST_CURVES)])
    n_levels = len(np.unique(values[present].astype(str))) if is_text else 0

    if present.any():
        by_class = [values[present & (classes == kind)] for kind in kinds]
        draw = _bars if is_text else _curves
        marks = draw(ax, values[present], by_class)
        if labels is not None:
            title = with_count("", len(kinds), len(sizes), "classes")
            ax.legend(marks, map(label, kinds), title=title, **LEGEND)
    ax.set_xlabel(with_count(label(name, 60), MOST_CURVES, n_levels))
    return ax


def plot_predictions(truth: ArrayLike, predicted: ArrayLike, ax: Axes | None = None) -> Axes:
    """True values against predictions, with the line on which they agree."""
    predicted = np.asarray(predicted, float)
    middle = float(np.median(predicted))
    ax = _scatter(axes_for(ax), predicted, truth)
    ax.axline((middle, middle), slope=1, **GUIDE)
    ax.set(xlabel="Predicted", ylabel="True")
    return ax


def plot_residuals(truth: ArrayLike, predicted: ArrayLike, ax: Axes | None = None) -> Axes:
    """What each prediction missed by, against the prediction."""
    errors = np.asarray(predicted, float) - np.asarray(truth, float)
    ax = _scatter(axes_for(ax), predicted, errors)
    ax.axhline(0, **GUIDE)
    ax.set(xlabel="Predicted", ylabel="Error: predicted less true")
    return ax


def plot_log_densities(log_densities: ArrayLike, ax: Axes | None = None) -> Axes:
    """A histogram. Rows far below the rest join the lowest bar."""
    ax = axes_for(ax)
    logs = np.asarray(log_densities, float)
    logs = logs[np.isfinite(logs)]
    if len(logs):
        low, high = _usual_range(logs)
        ax.hist(np.clip(logs, low, high), bins=40, range=(low, high), color=COLOURS[0])
    ax.set(xlabel="Log density", ylabel="Rows")
    return ax


def plot_density(density: ParzenDensity, columns: Any = None, ax: Axes | None = None) -> Axes:
    """One or two of a fitted density's columns, by name or position, as curves, bars or a map."""
    density = density if columns is None else density.marginal(columns)
    used = density.schema_.used
    if len(used) > 2:
        raise InputError(f"a plot has room for one or two columns, not {len(used)}", "Name them in `columns`")

    ax = axes_for(ax)
    grids = [_grid(density, at) for at in range(len(used))]
    heights = _heights(density, grids)
    names = [_axis_name(column, grid) for column, grid in zip(used, grids, strict=True)]
    shown = [_as_shown(column, grid) for column, grid in zip(used, grids, strict=True)]
    are_levels = [column.kind == "category" for column in used]
    if are_levels == [True]:
        ax.bar(range(len(heights)), heights, color=COLOURS[0])
        name_levels(ax, shown[0])
        ax.set(xlabel=names[0], ylabel="Share of the rows")
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    elif are_levels == [False]:
        _curve(ax, shown[0], heights, COLOURS[0])
        ax.set_xlabel(names[0])
    elif are_levels[0] == are_levels[1]:
        darkest = heights.max() if are_levels[0] else _below_spikes(heights)
        ax.pcolormesh(*shown, heights.T, cmap="Blues", vmax=darkest, shading="nearest", rasterized=True)
        ax.set(xlabel=names[0], ylabel=names[1])
    else:
        level_axis = are_levels.index(True)
        number_axis = are_levels.index(False)
        by_level = np.moveaxis(heights, level_axis, 0)
        marks = [_curve(ax, shown[number_axis], each, colour) for each, colour in zip(by_level, COLOURS, strict=False)]
        ax.legend(marks, shown[level_axis], title=names[level_axis], **LEGEND)
        ax.set_xlabel(names[number_axis])
    return ax


def _grid(density: ParzenDensity, at: int) -> np.ndarray:
    """Stored values: the commonest levels, or numbers across the usual range, within any edge."""
    rows = density.model_.rows
    is_present = ~np.isnan(rows.points[:, at])
    values = rows.points[is_present, at]
    if rows.schema.used[at].kind == "category":
        weights = np.where(values >= 0, rows.weights[is_present], 0.0)
        counts = np.bincount(values.astype(np.intp).clip(0), weights)
        return np.sort(_largest(counts, MOST_CURVES)).astype(float)

    space = density.model_.experts[-1].as_mixture(rows).space
    axis = space.axes[space.sources.tolist().index(at)]
    low, high = _usual_range(values)
    margin = 0 if axis.period else max(0.05 * (high - low), axis.step / 2)
    start = max(low - margin, axis.bounds[0])
    stop = min(high + margin, axis.bounds[1])
    return np.linspace(start, stop, _STEPS)


def _heights(density: ParzenDensity, grids: list[np.ndarray]) -> np.ndarray:
    points = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1)
    logs = density.model_.answers(engine_of(density), points.reshape(-1, len(grids)))
    return np.exp(logs).reshape(points.shape[:-1])


def _axis_name(column: Column, grid: np.ndarray) -> str:
    n_levels = len(column.levels + column.later_levels) if column.kind == "category" else 0
    return with_count(label(column.name, 60), len(grid), n_levels)


def _as_shown(column: Column, grid: np.ndarray) -> Any:
    if column.kind == "category":
        levels = column.levels + column.later_levels
        return [label(levels[int(code)]) for code in grid]
    return (1000 * grid).astype("datetime64[ms]") if column.kind == "date" else grid


def _curve(ax: Axes, across: np.ndarray, heights: np.ndarray, colour: str) -> Any:
    (mark,) = ax.plot(across, heights, color=colour)
    shading = ax.fill_between(across, heights, color=colour, alpha=0.12, linewidth=0)
    shading.sticky_edges.y.append(0)
    top = max(_below_spikes(line.get_ydata()) for line in ax.lines)
    ax.set(ylabel="Density", yticks=[], ylim=(0, 1.05 * top))
    tidy_ticks(ax, across)
    return mark


def _below_spikes(heights: Any) -> float:
    """A value that many rows share, such as a zero, runs off the scale, so that the rest can be seen."""
    top = min(np.max(heights), 4 * np.quantile(heights, 0.97))
    return max(top, 1e-300)


def _curves(ax: Axes, values: np.ndarray, by_class: list[np.ndarray]) -> list[Any]:
    """The classes share the edge and the range of all the values."""
    whole = ParzenDensity().fit(_thinned(values))
    grid = _grid(whole, 0)
    column = whole.schema_.used[0]
    lower_bound = 0 if column.kind == "number" and values.min() >= 0 else None

    marks = []
    for members, colour in zip(by_class, COLOURS, strict=False):
        heights = np.zeros(len(grid))
        if len(members):
            density = ParzenDensity(bounds={0: (lower_bound, None)}).fit(_thinned(members))
            heights = _heights(density, [grid])
        marks.append(_curve(ax, _as_shown(column, grid), heights, colour))
    return marks


def _thinned(values: np.ndarray) -> np.ndarray:
    """At most MOST_POINTS of the values, as a table of one column."""
    step = len(values) // MOST_POINTS + 1
    return values[::step, None]


def _bars(ax: Axes, values: np.ndarray, by_class: list[np.ndarray]) -> list[Any]:
    levels, counts = np.unique(values.astype(str), return_counts=True)
    levels = levels[_largest(counts, MOST_CURVES)]
    width = 0.8 / len(by_class)

    marks = []
    for at, members in enumerate(by_class):
        has_level = members.astype(str)[:, None] == levels
        shares = has_level.sum(axis=0) / max(len(members), 1)
        left_edges = np.arange(len(levels)) - 0.4 + at * width
        marks.append(ax.bar(left_edges, shares, width, align="edge", color=COLOURS[at]))
    name_levels(ax, [label(level) for level in levels])
    ax.set_ylabel("Share of the class")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return marks


def _scatter(ax: Axes, x: ArrayLike, y: ArrayLike) -> Axes:
    x = np.asarray(x, float)
    y = np.asarray(y, float)
    shown = np.random.default_rng(0).permutation(len(x))[:MOST_POINTS]
    ax.scatter(x[shown], y[shown], s=12, alpha=0.5, color=COLOURS[0], linewidths=0)
    ax.locator_params("x", nbins=5)
    return ax


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of the largest values, from the largest down. A tie goes to the earlier."""
    return np.argsort(-values, kind="stable")[:count]


def _usual_range(values: np.ndarray) -> tuple[float, float]:
    """The values' range without far outliers. It is never empty."""
    first, last = np.quantile(values, [0.05, 0.95])
    spread = (last - first) or np.inf
    low = max(values.min(), first - spread)
    high = min(values.max(), last + spread)
    pad = 0 if high - low > 1e-12 * abs(low) else max(0.5, 1e-6 * abs(low))
    return float(low - pad), float(high + pad)
