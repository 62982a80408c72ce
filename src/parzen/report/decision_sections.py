"""The parts of a report that help to decide: thresholds, the columns' effects, intervals, and rows worked through."""

import shlex
from collections.abc import Iterable
from decimal import ROUND_FLOOR, Decimal
from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from sklearn.base import is_classifier

from parzen.engine import Floats
from parzen.errors import quoted
from parzen.report import decision_plots as plots
from parzen.report.classified import LEAST_PROBABILITY, Classified
from parzen.report.metrics import Score
from parzen.report.page import Plot, Section
from parzen.report.reasons import Reasons, reasons_for, reasons_for_and_against, training_targets
from parzen.report.style import COLOURS, with_count
from parzen.report.subject import Subject
from parzen.report.verdict import COVERAGES
from parzen.report.words import words_sentences
from parzen.tables.table import label_texts

_RECALLS = (0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 1.0)
_HIGHEST_THRESHOLD = 1 - 2**-20  # --threshold takes none as high as 1
_EFFECT_ROWS = 200
_EFFECT_STEPS = 19
_EFFECT_CLASSES = 4
_REASONS = 6
_EXAMPLES = 3


def ranking_sections(classified: Classified) -> list[Section]:
    n_drawn = 1 if len(classified.classes) == 2 else len(COLOURS)
    labels = classified.ranked_classes[:n_drawn]
    if not labels:
        return []
    are_own = classified.truth[:, None] == labels
    scores = classified.logs[:, labels]
    names = [classified.classes[at] for at in labels]
    curves = [("ROC curve", plots.plot_roc), ("Precision and recall", plots.plot_precision_recall)]
    lines = _thresholds(classified, labels[0])
    example = shlex.quote(f"{names[0]}={lines[len(lines) // 2][0]}")
    some = _only_some_classes(len(labels), len(classified.ranked_classes), "rarest") if n_drawn > 1 else ""
    return [
        Section(
            "Choosing a threshold",
            "To find more rows of a class, flag those whose probability reaches a lower threshold. "
            f"The table is for {quoted(names[0])}. Give your choice to parzen predict, evaluate or fit, "
            f"like this: --threshold {example}. Dashed lines are what guessing gives.{some}",
            plots=[Plot(title, partial(plot, are_own, scores, names), (3.4, 3.0)) for title, plot in curves],
            table=[["Threshold", "Flagged", "Recall", "Precision", "False alarms"], *lines],
            text_columns=0,
        )
    ]


def _only_some_classes(n_shown: int, total: int, which: str) -> str:
    return f" Only the {n_shown} {which} of {total:,} classes are drawn." if n_shown < total else ""


def _thresholds(classified: Classified, label: int) -> list[list[str]]:
    """The figures are for each threshold as it is printed, so that --threshold gives the same."""
    own = classified.truth == label
    scores = classified.logs[:, label]
    weights = classified.row_weights
    cuts = -np.quantile(-scores[own], _RECALLS, weights=weights[own], method="inverted_cdf")

    lines = []
    for threshold in sorted(set(map(_rounded_down, np.exp(cuts.astype(float)))), reverse=True):
        flagged = weights * (scores >= np.log(threshold))
        share_flagged = flagged.sum() / weights.sum()
        recall = (flagged @ own) / (weights @ own)
        precision = (flagged @ own) / (flagged.sum() or 1)
        false_alarms = (flagged @ ~own) / (weights @ ~own)
        percentages = [f"{share:.1%}" for share in (share_flagged, recall, precision, false_alarms)]
        lines.append([str(threshold), *percentages])
    return lines


def _rounded_down(probability: float) -> float:
    """To three significant digits of its distance from 0 or 1, whichever is nearer."""
    exact = Decimal(np.clip(probability, LEAST_PROBABILITY, _HIGHEST_THRESHOLD))
    first_digit = min(exact, 1 - exact).adjusted()
    return float(exact.quantize(Decimal(10) ** (first_digit - 2), ROUND_FLOOR))


def effect_section(subject: Subject, leading: list[int], outputs: dict[int, str]) -> Section:
    """`outputs` names the classes, from the commonest down, or the one target to draw."""
    shown = list(outputs)[:_EFFECT_CLASSES]
    names = [outputs[at] for at in shown]
    drawn = []
    for at in leading:
        if subject.model.schema_.columns[at].kind == "text":  # it has no typical values
            continue
        column = subject.X[:, at]
        values = _typical_values(column)
        if len(values):
            means = _mean_predictions(subject, values)[:, shown]
            draw = partial(_draw_effect, column, values, means, names)
            drawn.append(Plot(f"Effect of {column.name}", draw, (3.2, 2.0)))
    text = "The mean prediction if every row had that value. It shows what the model does, not what causes what."
    some = _only_some_classes(len(shown), len(outputs), "commonest")
    return Section("Effects of the leading columns", text + some, plots=drawn)


def _draw_effect(column: pl.Series, values: pl.Series, means: Floats, outputs: list[str], ax: Axes) -> None:
    plots.plot_effect(values.to_numpy(), means, column.name, outputs, ax)
    if _has_levels(column):
        ax.set_xlabel(with_count(ax.get_xlabel(), len(values), column.drop_nulls().n_unique()))


def _has_levels(column: pl.Series) -> bool:
    return not (column.dtype.is_numeric() or column.dtype.is_temporal())


def _typical_values(column: pl.Series) -> pl.Series:
    present = column.drop_nulls().sort()
    if present.is_empty():
        return present
    if not _has_levels(column):
        quantiles = np.linspace(0.02, 0.98, _EFFECT_STEPS)
        places = (quantiles * len(present)).astype(int)
        return present.gather(places).unique(maintain_order=True)
    counts = present.alias("level").value_counts().sort(["count", "level"], descending=[True, False])
    return counts["level"].head(len(COLOURS)).alias(column.name)


def _mean_predictions(subject: Subject, values: pl.Series) -> Floats:
    """(values, classes or targets)"""
    model = subject.model
    X = subject.X.head(_EFFECT_ROWS)
    value_of_row = np.arange(len(values)).repeat(len(X))
    changed = pl.concat([X] * len(values)).with_columns(values.gather(value_of_row))
    found = model.predict_proba(changed) if is_classifier(model) else model.predict(changed)
    return found.reshape(len(values), len(X), -1).mean(axis=1)


def coverage_section(covered: np.ndarray, widths: Floats, which: str) -> Section:
    """Both have a column for each of the COVERAGES."""
    figures = zip(COVERAGES, covered.mean(axis=0), np.median(widths, axis=0), strict=True)
    lines = [[f"{stated:.0%}", f"{held:.1%}", _amount(width)] for stated, held, width in figures]
    return Section(
        f"Intervals{which}",
        "On the dashed line, an interval holds the true value as often as it says. Bars are 95% intervals.",
        plots=[Plot("Interval coverage", partial(plots.plot_coverage, COVERAGES, covered), (3.4, 3.0))],
        table=[["Stated", "Held", "Median width"], *lines],
        text_columns=0,
    )


def worked_classes(subject: Subject, focus: int) -> list[Section]:
    """The likeliest row of the `focus` class, the most doubtful row, and the worst mistake."""
    model = subject.model
    if not hasattr(model, "contributions"):
        return []
    names = np.array(label_texts(model.classes_))
    logs = model.predict_log_proba(subject.X)
    probabilities = np.exp(logs)
    predicted = np.searchsorted(model.classes_, model.decide(logs))
    confidence = probabilities[np.arange(len(predicted)), predicted]

    likeliest = int(logs[:, focus].argmax())
    most_doubtful = int(probabilities.max(axis=1).argmin())
    chosen = {likeliest: f"a likely {quoted(names[focus])}"}
    chosen.setdefault(most_doubtful, "a doubtful one")
    is_wrong = names[predicted] != subject.truth
    if is_wrong.any():
        surest_mistake = int(np.where(is_wrong, confidence, 0).argmax())
        chosen.setdefault(surest_mistake, "a sure mistake")

    rows = list(chosen)
    parts, baseline = model.contributions(subject.X[rows])
    texts = [
        f"It is {quoted(subject.truth[row])}. The model says {quoted(names[predicted[row]])}, "
        f"with {confidence[row]:.0%}, against {baseline[predicted[row]]:.0%} for an average row."
        for row in rows
    ]
    reasons = reasons_for_and_against(model, subject.X[rows], parts, _REASONS, predicted[rows])
    return _worked(subject, chosen, _with_words(texts, subject, rows, predicted[rows]), reasons, None)


def worked_amounts(subject: Subject, target: int) -> list[Section]:
    """The highest prediction, a middling one, and the largest error."""
    model = subject.model
    if not hasattr(model, "contributions"):
        return []
    truth = subject.truth[:, target]
    predicted = model.predict(subject.X).reshape(subject.truth.shape)[:, target]

    highest = int(predicted.argmax())
    middling = int(np.argsort(predicted)[len(predicted) // 2])
    worst = int(np.abs(predicted - truth).argmax())
    chosen = {highest: "a high prediction"}
    chosen.setdefault(middling, "a middling one")
    chosen.setdefault(worst, "a large error")

    rows = list(chosen)
    parts, baselines = model.contributions(subject.X[rows])
    baseline = np.ravel(baselines)[target]
    texts = [
        f"It is {truth[row]:,.10g}. The model says {_amount(predicted[row])}, "
        f"against {_amount(baseline)} for an average row."
        for row in rows
    ]
    reasons = reasons_for(model, subject.X[rows], parts, _REASONS)[target]
    return _worked(subject, chosen, _with_words(texts, subject, rows, [target] * len(rows)), reasons, target)


def _with_words(texts: list[str], subject: Subject, rows: list[int], outputs: Iterable[int]) -> list[str]:
    return [
        " ".join([text, *words_sentences(subject.model, subject.X[row], output)])
        for text, row, output in zip(texts, rows, outputs, strict=True)
    ]


def _worked(
    subject: Subject, chosen: dict[int, str], texts: list[str], reasons: Reasons, target: int | None
) -> list[Section]:
    positions, shares = subject.model.explain(subject.X[list(chosen)], _EXAMPLES)
    targets = training_targets(subject.model, positions)
    if target is not None:
        targets = targets[:, :, target]
    if hasattr(subject.model, "prototypes_"):
        heading = "Prototype"
        numbers = positions + 1
    elif subject.training_rows is None:
        heading = "Training position"
        numbers = positions
    else:
        heading = "Training row"
        numbers = subject.training_rows[positions]

    sections = []
    bars = "The bars are its leading reasons."
    if target is None:
        bars = "Bars to the right speak for that answer, and those to the left against it."
    for at, (row, why) in enumerate(chosen.items()):
        cells = zip(reasons.columns[at], reasons.values[at], strict=True)
        names = [f"{name} = {value or 'a gap'}" for name, value in cells]
        draw = partial(plots.plot_reasons, reasons.effects[at], names)
        examples = zip(numbers[at], label_texts(targets[at]), shares[at], strict=True)
        lines = [[str(number), value, f"{share:.1%}"] for number, value, share in examples]
        sections.append(
            Section(
                f"Row {subject.rows[row]}: {why}",
                f"{texts[at]} {bars} The table has the examples that counted most.",
                plots=[Plot("Reasons", draw, (2.6, 0.3 + 0.26 * len(names)))],
                table=[[heading, "Its target", "Share"], *lines],
                text_columns=0,
            )
        )
    return sections


def _amount(value: float) -> str:
    return str(Score("rmse", float(value)))
