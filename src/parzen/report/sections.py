"""What the report says about a classifier, a regressor and a density."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from parzen.engine import Floats, Indices
from parzen.errors import listed, quoted
from parzen.estimators.decision import DecisionRule
from parzen.report import plots
from parzen.report.classified import Classified
from parzen.report.decision_sections import (
    coverage_section,
    effect_section,
    ranking_sections,
    worked_amounts,
    worked_classes,
)
from parzen.report.metrics import density_scores, regression_scores
from parzen.report.page import Plot, Section
from parzen.report.relevance import relevance
from parzen.report.subject import Subject
from parzen.report.verdict import Verdict, coverage_finding
from parzen.tables.table import label_texts

_LEADING_FEATURES = 4
_DENSITY_COLUMNS = 12
_LISTED_ROWS = 10
_ERRORS = "Figures after ± are standard errors."


def _verdict_section(findings: list[str], verdict: Verdict, which: str = "") -> Section:
    """That the model is of no use comes before all else."""
    sentences = [*verdict.warnings, *findings] if verdict.is_no_better else [*findings, *verdict.warnings]
    return Section(f"Verdict{which}", lead=sentences)


def _leading(subject: Subject, shares: Floats) -> list[int]:
    order = np.argsort(-shares, kind="stable").tolist()
    used = [at for at in order if at in subject.model.schema_.places]
    return used[:_LEADING_FEATURES]


def _leans_on(subject: Subject, shares: Floats) -> list[str]:
    names = [subject.X.columns[at] for at in _leading(subject, shares)[:3] if shares[at] >= 0.05]
    return [f"It leans most on {listed(names)}."] if names else []


def _thresholds_in_use(model: Any) -> list[str]:
    names = label_texts(model.classes_)
    thresholds = DecisionRule.of_fitted(model).thresholds
    return [f"Its threshold for {quoted(names[at])} is a probability of {level}." for at, level in thresholds.items()]


def class_sections(subject: Subject, classified: Classified, verdict: Verdict, priors: Any) -> list[Section]:
    model, X = subject.model, subject.X
    shares = relevance(model, X)
    leading = _leading(subject, shares)

    count = len(classified.classes)
    side = float(np.clip(0.5 * count, 2.4, 8.5))
    mistakes = []
    if count > 12:
        mistakes = [["True", "Mistaken for", "Rows"], *classified.mistake_lines(_LISTED_ROWS)]
    confusion = partial(plots.plot_confusion, classified.confusion, classified.classes)
    reliability = partial(plots.plot_reliability, classified.confidence, classified.truth == classified.predicted)

    pooled = " The last corner includes mistakes among the pooled classes." if count > plots.MOST_CLASSES else ""
    moved = " The priors have moved the probabilities off that line on purpose." if priors is not None else ""

    names = label_texts(model.classes_)
    rarest_first = [classified.classes[at] for at in classified.rarest_first]
    known = [names.index(name) for name in rarest_first if name in names] or [0]
    rarest = known[0]
    drawn = {at: names[at] for at in reversed(known)}
    if len(names) == 2:
        drawn = {rarest: f"Probability of {names[rarest]}"}

    return [
        _verdict_section([*verdict.findings, *_thresholds_in_use(model), *_leans_on(subject, shares)], verdict),
        Section("Scores", f"Lower is better for the log loss and the Brier score. {_ERRORS}", classified.scores()),
        Section(
            "Confusion matrix",
            f"The diagonal is right. The shade is a cell's share of its true class.{pooled}",
            plots=[Plot("Confusion matrix", confusion, (side * 1.15, side))],
            table=mistakes,
            text_columns=2,
        ),
        Section(
            "Classes",
            "Precision: how often this prediction is right. Recall: how much of this class was found.",
            table=[["Class", "Rows", "Precision", "Recall", "F1"], *classified.class_lines()],
        ),
        *ranking_sections(classified),
        Section(
            "Reliability",
            "On the dashed line, a prediction given 80% is right 80% of the time. Below it, the model is too "
            f"sure.{moved} Bars are 95% intervals.",
            plots=[Plot("Reliability curve", reliability, (4, 3.4))],
        ),
        _relevance_section(subject, shares),
        effect_section(subject, leading, drawn),
        Section(
            "Class densities",
            "The leading features in these rows, by true class.",
            plots=[_distribution(X[:, at], subject.truth) for at in leading],
        ),
        *worked_classes(subject, rarest),
    ]


def regression_sections(
    subject: Subject,
    targets: list[str],
    verdicts: list[Verdict],
    rows: Indices,
    weights: Floats | None,
    groups: Indices | None,
    truth: Floats,
    predicted: Floats,
    covered: np.ndarray | None = None,
    widths: Floats | None = None,
) -> list[Section]:
    """The arrays have a column for each target, and the last two an axis for the intervals."""
    sample = f" {plots.MOST_POINTS:,} rows are drawn, at random." if len(rows) > plots.MOST_POINTS else ""
    units = f"Errors are the prediction less the truth, in the target's units. {_ERRORS}"
    shares = relevance(subject.model, subject.X)

    sections = []
    for at, (name, true, said) in enumerate(zip(targets, truth.T, predicted.T, strict=True)):
        which = f": {name}" if len(targets) > 1 else ""
        worst = np.argsort(-np.abs(true - said), kind="stable")[:_LISTED_ROWS]
        lines = [[str(rows[row]), f"{true[row]:,.10g}", f"{said[row]:,.6g}"] for row in worst]
        of_intervals = [] if covered is None else [coverage_finding(covered[:, at])]
        findings = [*verdicts[at].findings, *of_intervals, *_leans_on(subject, shares)]

        sections += [
            _verdict_section(findings, verdicts[at], which),
            Section(f"Scores{which}", units, regression_scores(true, said, weights, groups)),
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
        if covered is not None and widths is not None:
            sections.append(coverage_section(covered[:, at], widths[:, at], which))
        if at == 0:
            sections.append(_relevance_section(subject, shares))
        sections.append(effect_section(subject, _leading(subject, shares), {at: f"Mean {name}"}))
        sections += worked_amounts(subject, at)
    return sections


def density_sections(
    subject: Subject, verdict: Verdict, rows: Indices, logs: Floats, novelty: Floats | None = None
) -> list[Section]:
    """Novelty ranks first, since a training row's own kernel props up its density."""
    model, X = subject.model, subject.X
    figures = {"Log density": logs}
    if novelty is not None:
        figures["Novelty"] = novelty
    lowest = []
    for at in np.lexsort(list(figures.values()))[:_LISTED_ROWS]:
        texts = [f"{each[at]:,.4g}" for each in figures.values()]
        lowest.append([str(rows[at]), *texts])

    first = f" Only the first {_DENSITY_COLUMNS} are drawn." if len(model.schema_.used) > _DENSITY_COLUMNS else ""
    is_normalised = hasattr(model, "marginal")
    caveat = "" if is_normalised else " This density is not normalised, so they are no likelihoods."

    def of_column(name: str) -> Plot:
        if not is_normalised:
            return _distribution(X[name], None)
        return Plot(f"Distribution of {name}", partial(plots.plot_density, model, name), (3.2, 2.0))

    return [
        _verdict_section(verdict.findings, verdict),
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


def _relevance_section(subject: Subject, shares: Floats) -> Section:
    X = subject.X
    pairs = subject.model.schema_.pair_formulas
    together = f" It found that these matter together: {'; '.join(pairs)}." if pairs else ""
    inches = 4.4, 0.3 + 0.24 * min(X.width, plots.MOST_BARS)
    return Section(
        "Feature relevance",
        f"How far predictions move when a column is shuffled: what the model uses, not what causes what.{together}",
        plots=[Plot("Feature relevance", partial(plots.plot_relevance, shares, X.columns), inches)],
    )


def _distribution(column: pl.Series, labels: np.ndarray | None) -> Plot:
    draw = partial(plots.plot_class_densities, column.to_numpy(), labels, column.name)
    return Plot(f"Distribution of {column.name}", draw, (3.2, 2.0))
