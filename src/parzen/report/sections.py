"""What the report says about a classifier, a regressor and a density."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from parzen.engine import Floats, Indices
from parzen.report import plots
from parzen.report.metrics import Classified, density_scores, regression_scores
from parzen.report.page import Plot, Section
from parzen.report.relevance import relevance

_LEADING_FEATURES = 4
_DENSITY_COLUMNS = 12
_LISTED_ROWS = 10
_ERRORS = "Figures after ± are standard errors."


def class_sections(model: Any, classified: Classified, X: pl.DataFrame, labels: pl.Series) -> list[Section]:
    """`X` and `labels` are a sample of the classified rows."""
    count, shares = len(classified.classes), relevance(model, X)
    side = float(np.clip(0.5 * count, 2.4, 8.5))
    confusion = partial(plots.plot_confusion, classified.confusion, classified.classes)
    reliability = partial(plots.plot_reliability, classified.confidence, classified.truth == classified.predicted)
    used = [at for at in np.argsort(-shares, kind="stable") if model.schema_.columns[at].kind != "ignored"]
    largest = f" Only the {plots.MOST_CURVES} largest classes are drawn." * (count > plots.MOST_CURVES)
    pooled = " The last corner includes mistakes among the pooled classes." * (count > plots.MOST_CLASSES)
    return [
        Section("Scores", f"Lower is better for the log loss and the Brier score. {_ERRORS}", classified.scores()),
        Section(
            "Confusion matrix",
            f"The diagonal is right. The shade is a cell's share of its true class.{pooled}",
            plots=[Plot("Confusion matrix", confusion, (side * 1.15, side))],
            table=[["True", "Mistaken for", "Rows"], *classified.mistake_lines(_LISTED_ROWS)] * (count > 12),
            text_columns=2,
        ),
        Section(
            "Classes",
            "Precision: how often this prediction is right. Recall: how much of this class was found.",
            table=[["Class", "Rows", "Precision", "Recall", "F1"], *classified.class_lines()],
        ),
        Section(
            "Reliability",
            "On the dashed line, a prediction given 80% is right 80% of the time. Below it, the model is too "
            "sure. Bars are 95% intervals.",
            plots=[Plot("Reliability curve", reliability, (4, 3.4))],
        ),
        _relevance_section(shares, X),
        Section(
            "Class densities",
            f"The leading features in these rows, by true class.{largest}",
            plots=[_distribution(X[:, int(at)], labels.to_numpy()) for at in used[:_LEADING_FEATURES]],
        ),
    ]


def regression_sections(
    model: Any, targets: list[str], truth: Floats, predicted: Floats, rows: Indices, X: pl.DataFrame
) -> list[Section]:
    """`truth` and `predicted` have a column for each target. `X` is a sample of the rows."""
    sections, sample = ([], f" {plots.MOST_POINTS:,} rows are drawn, at random." * (len(rows) > plots.MOST_POINTS))
    for name, true, said in zip(targets, truth.T, predicted.T, strict=True):
        which = f": {name}" * (len(targets) > 1)
        worst = np.argsort(-np.abs(true - said), kind="stable")[:_LISTED_ROWS]
        lines = [[str(rows[at]), f"{true[at]:,.10g}", f"{said[at]:,.6g}"] for at in worst]
        sections += [
            Section(f"Scores{which}", f"Errors are in the target's units. {_ERRORS}", regression_scores(true, said)),
            Section(
                f"Residuals{which}",
                f"Perfect predictions lie on the dashed lines. A curve is a pattern missed.{sample}",
                plots=[
                    Plot("True against predicted", partial(plots.plot_predictions, true, said)),
                    Plot("Residuals", partial(plots.plot_residuals, true, said)),
                ],
            ),
            Section(f"Largest errors{which}", table=[["Row", "True", "Predicted"], *lines], text_columns=0),
        ]
    return [*sections, _relevance_section(relevance(model, X), X)]


def density_sections(
    model: Any, rows: Indices, X: pl.DataFrame, logs: Floats, novelty: Floats | None = None
) -> list[Section]:
    """`X` is a sample of the rows. Novelty ranks first, since a training row's own kernel props up its density."""
    figures = {"Log density": logs} | ({} if novelty is None else {"Novelty": novelty})
    order = np.lexsort(list(figures.values()))[:_LISTED_ROWS]
    lowest = [[str(rows[at]), *(f"{each[at]:,.4g}" for each in figures.values())] for at in order]
    first = f" Only the first {_DENSITY_COLUMNS} are drawn." * (X.width > _DENSITY_COLUMNS)
    is_normalised = hasattr(model, "marginal")
    caveat = "" if is_normalised else " This density is not normalised, so they are no likelihoods."

    def of_column(name: str) -> Plot:
        if not is_normalised:
            return _distribution(X[name], None)
        return Plot(f"Distribution of {name}", partial(plots.plot_density, model, name), (3.2, 2.0))

    return [
        Section("Scores", f"Higher is better.{caveat} {_ERRORS}", density_scores(logs)),
        Section(
            "Unusual rows",
            "A low value means unlike the training rows. Far outliers join the first bar.",
            plots=[Plot("Histogram of log densities", partial(plots.plot_log_densities, logs))],
            table=[["Row", *figures], *lowest],
            text_columns=0,
        ),
        Section(
            "Columns",
            f"Each column's distribution, {'by the model' if is_normalised else 'in these rows'}.{first}",
            plots=[of_column(column.name) for column in model.schema_.used[:_DENSITY_COLUMNS]],
        ),
    ]


def _relevance_section(shares: Floats, X: pl.DataFrame) -> Section:
    inches = 4.4, 0.3 + 0.24 * min(X.width, plots.MOST_BARS)
    return Section(
        "Feature relevance",
        "How far predictions move when a column is shuffled: what the model uses, not what causes what.",
        plots=[Plot("Feature relevance", partial(plots.plot_relevance, shares, X.columns), inches)],
    )


def _distribution(column: pl.Series, labels: np.ndarray | None) -> Plot:
    draw = partial(plots.plot_class_densities, column.to_numpy(), labels, column.name)
    return Plot(f"Distribution of {column.name}", draw, (3.2, 2.0))
