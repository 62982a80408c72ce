from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from parzen import ParzenDensity, PNNClassifier
from parzen.report import decision_plots, plots
from parzen.report.decision_sections import effect_section
from parzen.report.subject import Subject


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_pooled_confusion_keeps_every_row(ax):
    matrix = np.diag(np.arange(1, 101)) + np.eye(100, k=1, dtype=int)
    plots.plot_confusion(matrix, range(100), ax)
    assert sum(int(text.get_text().replace(",", "")) for text in ax.texts) == matrix.sum()
    assert [label.get_text() for label in ax.get_yticklabels()][-2:] == ["99", "(71 others)"]


def test_reliability_by_hand(ax):
    plots.plot_reliability([0.52, 0.58, 0.9, 1.0, 0.95, 0.95], [0, 1, 1, 1, 1, 0], ax)
    assert_allclose(ax.lines[0].get_xydata(), [[0.55, 0.5], [0.95, 0.75]])


def test_relevance_puts_the_largest_on_top(ax):
    plots.plot_relevance([0.2, 0.7, 0.1], "abc", ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["c", "a", "b"]


def test_class_densities_survive_gaps_and_outliers(ax):
    values = np.concatenate([np.random.default_rng(0).normal([0, 4], 1, (500, 2)).ravel(), [1e9, np.nan]])
    plots.plot_class_densities(values, np.arange(1002) % 2, "x", ax)
    for line, mean in zip(ax.lines, (0, 4), strict=True):
        x, density = line.get_data()
        assert np.trapezoid(density, x) == pytest.approx(1, abs=0.02)
        assert np.trapezoid(x * density, x) == pytest.approx(mean, abs=0.2)


@pytest.mark.parametrize("values", [[0.0] * 3, [1e18] * 3, np.array(["2024-01-01", "NaT", "2024-03-01"], "M8[us]")])
def test_degenerate_features_still_draw(ax, values):
    plots.plot_class_densities(values, ["a", "b", "b"], ax=ax)
    assert all(np.isfinite(line.get_ydata()).all() and line.get_ydata().max() > 0 for line in ax.lines)
    assert len(ax.lines) == 2


def test_levels_are_shares_of_their_class(ax):
    plots.plot_class_densities(["u", "u", "v", None, "u"], ["a", "a", "a", "a", "b"], ax=ax)
    assert_allclose([bar.get_height() for bar in ax.patches], [2 / 3, 1 / 3, 1, 0])


def test_residuals_have_the_mean_errors_sign(ax):
    plots.plot_residuals([1, 5], [2, 3], ax)
    assert sorted(ax.collections[0].get_offsets().tolist()) == [[2, 1], [3, -2]]


def test_a_positive_measurements_curve_stops_at_zero(ax):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"wait": rng.exponential(size=500), "x": rng.normal(size=500), "k": rng.choice(["a", "$b"], 500)}
    )
    density = ParzenDensity().fit(frame)
    plots.plot_class_densities(frame["wait"], frame["k"], "wait", plots.plot_density(density, "wait", ax))
    assert len(ax.lines) == 3
    for line in ax.lines:
        x, heights = line.get_data()
        assert x.min() == 0
        assert np.trapezoid(heights, x) == pytest.approx(1, abs=0.03)
    assert len(plots.plot_density(density, ["x", "k"], Figure().add_subplot()).lines) == 2
    assert plots.plot_density(density, [0, 1], Figure().add_subplot()).collections[0].get_array().shape == (160, 160)
    bars = plots.plot_density(density, ["k"], Figure().add_subplot()).patches
    assert_allclose([bar.get_height() for bar in bars], 0.5, atol=0.06)
    with pytest.raises(ValueError, match="one or two"):
        plots.plot_density(density, ax=ax)


def test_ranking_curves_by_hand(ax):
    are_own, scores = [True, False, True, False], [0.9, 0.8, 0.7, 0.1]
    decision_plots.plot_roc(are_own, scores, ["bad"], ax)
    assert ax.lines[0].get_xydata().tolist() == [[0, 0], [0, 0.5], [0.5, 0.5], [0.5, 1], [1, 1]]
    decision_plots.plot_precision_recall(are_own, scores, ["bad"], ax)
    assert_allclose(ax.lines[2].get_xydata(), [[1, 0.5], [1, 2 / 3], [0.5, 0.5], [0.5, 1]])


def test_coverage_by_hand(ax):
    decision_plots.plot_coverage([0.5, 0.9], [[True, True], [False, True], [False, True], [False, False]], ax)
    assert ax.lines[0].get_xydata().tolist() == [[0.5, 0.25], [0.9, 0.75]]


@pytest.mark.parametrize(("count", "remark"), [(8, ""), (11, "\n(the 8 commonest of 11 levels)")])
def test_a_plot_says_when_it_shows_only_some_levels(count, remark):
    levels = [f"level {at % count}" for at in range(120)]
    table = pl.DataFrame({"kind": levels, "x": np.random.default_rng(0).normal(size=120)})
    density = ParzenDensity().fit(table)
    model = PNNClassifier(1.0).fit(table, table["x"] > 0)
    (effect,) = effect_section(Subject(model, table, None, None, None), [0], {1: "Probability"}).plots
    for draw in (
        effect.draw,
        partial(plots.plot_density, density, "kind"),
        partial(plots.plot_class_densities, levels, None, "kind"),
    ):
        ax = Figure().add_subplot()
        draw(ax)
        assert (ax.get_xlabel(), len(ax.get_xticks())) == (f"kind{remark}", 8)
    legend = plots.plot_density(density, ["x", "kind"], Figure().add_subplot()).get_legend()
    assert legend.get_title().get_text() == f"kind{remark}"


def test_a_plot_says_when_it_shows_only_some_classes_or_columns(ax):
    plots.plot_class_densities(["a", "b"] * 10, np.arange(20) // 2, "kind", ax)
    assert ax.get_legend().get_title().get_text() == "(the 8 commonest of 10 classes)"
    plots.plot_relevance(np.full(25, 0.04), range(25), ax)
    assert ax.get_xlabel().endswith("(the 20 largest of 25 columns)")
