"""The parts of a report that help to decide: thresholds, the columns' effects, intervals, and rows worked through."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier

from parzen.engine import Floats
from parzen.errors import quoted
from parzen.report import decision_plots as plots
from parzen.report.classified import Classified
from parzen.report.metrics import Score
from parzen.report.page import Plot, Section
from parzen.report.reasons import Reasons, reasons_for, training_targets
from parzen.report.style import COLOURS
from parzen.report.subject import Subject
from parzen.report.verdict import COVERAGES
from parzen.tables.table import label_texts

_RECALLS = (0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 1.0)
_EFFECT_ROWS, _EFFECT_STEPS, _EFFECT_CLASSES = 200, 19, 4
_REASONS, _EXAMPLES = 6, 3


def ranking_sections(classified: Classified) -> list[Section]:
    if not (labels := classified.ranked_classes):
        return []
    labels = labels[: 1 if len(classified.classes) == 2 else len(COLOURS)]
    drawn = classified.truth[:, None] == labels, classified.logs[:, labels], [classified.classes[at] for at in labels]
    curves = [("ROC curve", plots.plot_roc), ("Precision and recall", plots.plot_precision_recall)]
    return [
        Section(
            "Choosing a threshold",
            "To find more rows of a class, flag those whose probability passes a lower threshold. "
            f"The table is for {quoted(drawn[2][0])}. Dashed lines are what guessing gives.",
            plots=[Plot(name, partial(plot, *drawn), (3.4, 3.0)) for name, plot in curves],
            table=[
                ["Threshold", "Flagged", "Recall", "Precision", "False alarms"],
                *_thresholds(classified, labels[0]),
            ],
            text_columns=0,
        )
    ]


def _thresholds(classified: Classified, label: int) -> list[list[str]]:
    own, scores, lines = classified.truth == label, classified.logs[:, label], []
    weights = np.ones(len(own)) if classified.weights is None else classified.weights
    cuts = -np.quantile(-scores[own], _RECALLS, weights=weights[own], method="inverted_cdf")
    for cut in np.unique(cuts)[::-1]:
        flagged = weights * (scores >= cut)
        wholes = weights.sum(), weights @ own, flagged.sum(), weights @ ~own
        shares = np.array([flagged.sum(), flagged @ own, flagged @ own, flagged @ ~own]) / wholes
        lines.append([f"{np.exp(float(cut)):.3g}", *(f"{share:.1%}" for share in shares)])
    return lines


def effect_section(subject: Subject, leading: list[int], outputs: dict[int, str]) -> Section:
    """`outputs` names the classes or the one target to draw."""
    shown, drawn = list(outputs)[:_EFFECT_CLASSES], []
    names = [outputs[at] for at in shown]
    for column in (subject.X[:, at] for at in leading):
        if len(values := _typical_values(column)):
            means = _mean_predictions(subject, values)[:, shown]
            draw = partial(plots.plot_effect, values.to_numpy(), means, column.name, names)
            drawn.append(Plot(f"Effect of {column.name}", draw, (3.2, 2.0)))
    text = "The mean prediction if every row had that value. It shows what the model does, not what causes what."
    return Section("Effects of the leading columns", text, plots=drawn)


def _typical_values(column: pl.Series) -> pl.Series:
    present = column.drop_nulls().sort()
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        places = (np.linspace(0.02, 0.98, _EFFECT_STEPS * bool(len(present))) * len(present)).astype(int)
        return present.gather(places).unique(maintain_order=True)
    counts = present.alias("level").value_counts().sort(["count", "level"], descending=[True, False])
    return counts["level"].head(len(COLOURS)).alias(column.name)


def _mean_predictions(subject: Subject, values: pl.Series) -> Floats:
    """(values, classes or targets)"""
    X, model = subject.X.head(_EFFECT_ROWS), subject.model
    changed = pl.concat([X] * len(values)).with_columns(values.gather(np.arange(len(values)).repeat(len(X))))
    found = model.predict_proba(changed) if is_classifier(model) else model.predict(changed)
    return found.reshape(len(values), len(X), -1).mean(axis=1)


def coverage_section(covered: np.ndarray, widths: Floats, which: str) -> Section:
    """Both have a column for each of the COVERAGES."""
    figures = zip(COVERAGES, covered.mean(axis=0), np.median(widths, axis=0), strict=True)
    return Section(
        f"Intervals{which}",
        "On the dashed line, an interval holds the true value as often as it says. Bars are 95% intervals.",
        plots=[Plot("Interval coverage", partial(plots.plot_coverage, COVERAGES, covered), (3.4, 3.0))],
        table=[["Stated", "Held", "Median width"], *([f"{a:.0%}", f"{b:.1%}", _amount(c)] for a, b, c in figures)],
        text_columns=0,
    )


def worked_classes(subject: Subject, focus: int) -> list[Section]:
    """The likeliest row of the `focus` class, the most doubtful row, and the worst mistake."""
    model = subject.model
    if not hasattr(model, "contributions"):
        return []
    logs, names = model.predict_log_proba(subject.X), np.array(label_texts(model.classes_))
    said, probabilities = np.searchsorted(model.classes_, model.decide(logs)), np.exp(logs)
    sureness = probabilities[np.arange(len(said)), said]
    chosen = {int(logs[:, focus].argmax()): f"a likely {quoted(names[focus])}"}
    chosen.setdefault(int(probabilities.max(axis=1).argmin()), "a doubtful one")
    if (is_wrong := names[said] != subject.truth).any():
        chosen.setdefault(int((sureness * is_wrong).argmax()), "a sure mistake")
    at, baseline = list(chosen), model.contributions(subject.X[:1]).baseline
    texts = [
        f"It is {quoted(subject.truth[row])}. The model says {quoted(names[said[row]])}, with {sureness[row]:.0%}, "
        f"against {baseline[said[row]]:.0%} for an average row."
        for row in at
    ]
    return _worked(subject, chosen, texts, reasons_for(model, subject.X[at], _REASONS, said[at])[0], None)


def worked_amounts(subject: Subject, target: int) -> list[Section]:
    """The highest prediction, a middling one, and the largest error."""
    model = subject.model
    if not hasattr(model, "contributions"):
        return []
    said, truth = model.predict(subject.X).reshape(subject.truth.shape)[:, target], subject.truth[:, target]
    chosen = {int(said.argmax()): "a high prediction"}
    chosen.setdefault(int(np.argsort(said)[len(said) // 2]), "a middling one")
    chosen.setdefault(int(np.abs(said - truth).argmax()), "a large error")
    at, baseline = list(chosen), np.ravel(model.contributions(subject.X[:1]).baseline)[target]
    texts = [
        f"It is {truth[row]:,.10g}. The model says {_amount(said[row])}, "
        f"against {_amount(baseline)} for an average row."
        for row in at
    ]
    return _worked(subject, chosen, texts, reasons_for(model, subject.X[at], _REASONS)[target], target)


def _worked(
    subject: Subject, chosen: dict[int, str], texts: list[str], reasons: Reasons, target: int | None
) -> list[Section]:
    positions, shares = subject.model.explain(subject.X[list(chosen)], _EXAMPLES)
    targets: Any = training_targets(subject.model, positions)
    targets, sections = targets if target is None else targets[:, :, target], []
    kind, numbers = (
        ("position", positions) if subject.training_rows is None else ("row", subject.training_rows[positions])
    )
    for at, (row, why) in enumerate(chosen.items()):
        names = [
            f"{name} = {value or 'a gap'}" for name, value in zip(reasons.columns[at], reasons.values[at], strict=True)
        ]
        draw = partial(plots.plot_reasons, reasons.effects[at], names)
        examples = zip(numbers[at], label_texts(targets[at]), shares[at], strict=True)
        lines = [[str(number), value, f"{share:.1%}"] for number, value, share in examples]
        sections.append(
            Section(
                f"Row {subject.rows[row]}: {why}",
                f"{texts[at]} The bars are its leading reasons, and the table has the examples that counted most.",
                plots=[Plot("Reasons", draw, (2.6, 0.3 + 0.26 * len(names)))],
                table=[[f"Training {kind}", "Its target", "Share"], *lines],
                text_columns=0,
            )
        )
    return sections


def _amount(value: float) -> str:
    return str(Score("rmse", float(value)))
