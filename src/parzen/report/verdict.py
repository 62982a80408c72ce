"""What the scores come to, in a few plain sentences."""

from typing import NamedTuple

import numpy as np

from parzen.engine import Floats, Indices
from parzen.errors import quoted
from parzen.report.classified import Classified
from parzen.report.metrics import Score, mean_score

NO_BETTER = "The model is no better than guessing"
COVERAGES = (0.5, 0.8, 0.9, 0.95)

_TOO_SURE = 0.05
_POOR_RECALL = 0.5


class Verdict(NamedTuple):
    findings: list[str]
    warnings: list[str]  # the terminal shows only these

    @property
    def is_no_better(self) -> bool:
        return any(each.startswith(NO_BETTER) for each in self.warnings)


def class_verdict(classified: Classified, has_rule: bool) -> Verdict:
    """`has_rule` says whether the user has set priors or costs, which move the probabilities or the decisions."""
    accuracy, baseline, rarest = classified.accuracy, classified.baseline, classified.rarest_first[0]
    commonest, name = (quoted(classified.classes[at]) for at in (classified.sizes.argmax(), rarest))
    rows, recall = classified.by_class["rows"][rarest], classified.recall(rarest)
    findings = [
        f"It is right on {accuracy.value:.1%} of the rows; always guessing {commonest} gives {baseline.value:.1%}."
    ]
    if classified.n_present < 2:
        return Verdict(findings, [])
    if classified.is_uneven:
        findings.append(f"It finds {recall.value:.0%} of the rare class {name}, which is true of {rows:,} of the rows.")
    if ranking := classified.ranking_scores:
        findings.append(f"Given rows of two classes, it tells which is which {ranking[0].value:.0%} of the time.")
    decides_well = _is_above(classified.balanced_accuracy, 1 / classified.n_present)
    if not decides_well and not (ranking and _is_above(ranking[0], 0.5)):
        return Verdict(findings, [_no_better(len(classified.truth))])
    excess = mean_score("", classified.confidence - (classified.truth == classified.predicted), classified.weights)
    if not has_rule:
        is_too_sure = excess.value > _TOO_SURE and _is_above(excess, 0)
        findings.append(f"Its probabilities are {'too sure' if is_too_sure else 'not too sure'} on these rows.")
    warnings = (
        [] if decides_well else [f"Its ranking is of use, but its decisions are no better than guessing {commonest}."]
    )
    if classified.is_uneven and recall.value < _POOR_RECALL and not has_rule:
        warnings.append(
            f"It misses most rows of {name}, since they are rare. To find more of them, at the price of more false "
            "alarms, try --priors uniform, or say what each mistake costs with --costs."
        )
    return Verdict(findings, warnings)


def regression_verdict(
    truth: Floats, predicted: Floats, weights: Floats | None = None, groups: Indices | None = None
) -> Verdict:
    squares, spread = (predicted - truth) ** 2, (truth - np.average(truth, weights=weights)) ** 2
    error, usual = (Score("rmse", float(np.sqrt(np.average(each, weights=weights)))) for each in (squares, spread))
    findings = [f"Its typical error is {error}; always guessing the mean gives {usual}."]
    if not usual.value:
        return Verdict(findings, [])
    if error.value < usual.value and _beats_the_mean(truth, predicted, weights, groups):
        return Verdict([*findings, f"It accounts for {1 - (error.value / usual.value) ** 2:.0%} of the variance."], [])
    is_usual = _is_usual(truth)
    weights, groups = (None if each is None else each[is_usual] for each in (weights, groups))
    if not is_usual.all() and _beats_the_mean(truth[is_usual], predicted[is_usual], weights, groups):
        return Verdict(findings, ["A few extreme targets swamp these scores. On the other rows, it beats guessing."])
    return Verdict(findings, [_no_better(len(truth))])


def _beats_the_mean(truth: Floats, predicted: Floats, weights: Floats | None, groups: Indices | None) -> bool:
    """Each row's gain is scaled by its own size, so that a few large errors do not decide alone."""
    squares, spread = (predicted - truth) ** 2, (truth - np.average(truth, weights=weights)) ** 2
    return _is_above(mean_score("", (spread - squares) / np.sqrt(spread + squares + 1e-300), weights, groups), 0)


def _is_usual(truth: Floats) -> np.ndarray:
    """Within three times the central nine tenths' range beyond it."""
    low, high = np.quantile(truth, [0.05, 0.95], method="nearest")
    return (truth >= low - 3 * (high - low)) & (truth <= high + 3 * (high - low))


def coverage_finding(covered: np.ndarray) -> str:
    """`covered` has a column for each of the COVERAGES."""
    return f"Its 90% intervals hold {covered[:, COVERAGES.index(0.9)].mean():.0%} of the true values."


def density_verdict(logs: Floats, novelty: Floats | None) -> Verdict:
    findings = [f"The mean log density of these rows is {Score('mean_log_density', float(np.mean(logs)))}."]
    if novelty is not None:
        unusual = mean_score("", novelty <= 0.05)
        findings.append(f"Of them, {unusual.value:.1%} are unusual at the 5% level.")
        is_unlike = unusual.value > 0.08 and _is_above(unusual, 0.05)
        findings.append(f"So as a whole they are {'unlike' if is_unlike else 'like'} the training rows.")
    return Verdict(findings, [])


def _is_above(score: Score, level: float) -> bool:
    return score.value - 2 * np.nan_to_num(score.standard_error) > level + 1e-9


def _no_better(rows: int) -> str:
    return f"{NO_BETTER}, as far as {rows:,} rows can tell. It needs other columns, or more rows."
