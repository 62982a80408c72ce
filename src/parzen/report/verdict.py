"""What the scores come to, in a few plain sentences."""

from typing import NamedTuple

import numpy as np

from parzen.engine import Floats, Indices
from parzen.errors import quoted
from parzen.report.classified import Classified, Cost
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
    """`has_rule` says whether the user has set priors, costs or thresholds, which move the decisions."""
    accuracy = classified.accuracy
    baseline = classified.baseline
    commonest = quoted(classified.classes[classified.sizes.argmax()])
    rarest = classified.rarest_first[0]
    name = quoted(classified.classes[rarest])
    rows = classified.by_class["rows"][rarest]
    recall = classified.recall(rarest)
    cost = classified.cost

    findings = [] if cost is None else [_cost_finding(cost)]
    findings.append(
        f"It is right on {accuracy.value:.1%} of the rows; always guessing {commonest} gives {baseline.value:.1%}."
    )
    if classified.n_present < 2:
        return Verdict(findings, [])
    if classified.is_uneven:
        findings.append(f"It finds {recall.value:.0%} of the rare class {name}, which is true of {rows:,} of the rows.")
    ranking = classified.ranking_scores
    if ranking:
        findings.append(f"Given rows of two classes, it tells which is which {ranking[0].value:.0%} of the time.")

    decides_well = _is_above(classified.balanced_accuracy, 1 / classified.n_present)
    ranks_well = bool(ranking) and _is_above(ranking[0], 0.5)
    saves = cost is not None and _is_above(cost.saving, 0)
    if not (decides_well or ranks_well or saves):
        return Verdict(findings, [_no_better(len(classified.truth))])

    if not has_rule:
        is_right = classified.truth == classified.predicted
        excess = mean_score("", classified.confidence - is_right, classified.weights)
        is_too_sure = excess.value > _TOO_SURE and _is_above(excess, 0)
        findings.append(f"Its probabilities are {'too sure' if is_too_sure else 'not too sure'} on these rows.")

    warnings = []
    if cost is not None and not saves:
        warnings.append(
            "It tells the classes apart, but at these costs its decisions are not clearly cheaper than always "
            f"guessing {quoted(cost.best_guess)}."
        )
    if cost is None and not decides_well:
        warnings.append(f"Its ranking is of use, but its decisions are no better than guessing {commonest}.")
    if classified.is_uneven and recall.value < _POOR_RECALL and not has_rule:
        warnings.append(
            f"It misses most rows of {name}, since they are rare. To find more of them, at the price of more false "
            "alarms, lower its --threshold, try --priors uniform, or say what each mistake costs with --costs."
        )
    return Verdict(findings, warnings)


def _cost_finding(cost: Cost) -> str:
    mean = Score("mean_cost", cost.mean.value)
    baseline = Score("baseline_cost", cost.baseline.value)
    return f"Its mean cost is {mean} a row; the cheapest single guess, {quoted(cost.best_guess)}, costs {baseline}."


def regression_verdict(
    truth: Floats, predicted: Floats, weights: Floats | None = None, groups: Indices | None = None
) -> Verdict:
    squares, baseline_squares = _squared_errors(truth, predicted, weights)
    error = _rmse(squares, weights)
    baseline = _rmse(baseline_squares, weights)
    findings = [f"Its root-mean-square error is {error}; always guessing the mean gives {baseline}."]
    if not baseline.value:
        return Verdict(findings, [])
    if error.value < baseline.value and _beats_the_mean(truth, predicted, weights, groups):
        r2 = 1 - (error.value / baseline.value) ** 2
        return Verdict([*findings, f"It accounts for {r2:.0%} of the variance."], [])

    is_usual = _is_usual(truth)
    weights = None if weights is None else weights[is_usual]
    groups = None if groups is None else groups[is_usual]
    if not is_usual.all() and _beats_the_mean(truth[is_usual], predicted[is_usual], weights, groups):
        return Verdict(findings, ["A few extreme targets swamp these scores. On the other rows, it beats guessing."])
    return Verdict(findings, [_no_better(len(truth))])


def _squared_errors(truth: Floats, predicted: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Of the predictions, and of always guessing the mean."""
    mean = np.average(truth, weights=weights)
    return (predicted - truth) ** 2, (truth - mean) ** 2


def _rmse(squares: Floats, weights: Floats | None) -> Score:
    mean_square = np.average(squares, weights=weights)
    return Score("rmse", float(np.sqrt(mean_square)))


def _beats_the_mean(truth: Floats, predicted: Floats, weights: Floats | None, groups: Indices | None) -> bool:
    """Each row's gain is scaled by its own size, so that a few large errors do not decide alone."""
    squares, baseline_squares = _squared_errors(truth, predicted, weights)
    gains = (baseline_squares - squares) / np.sqrt(baseline_squares + squares + 1e-300)
    return _is_above(mean_score("", gains, weights, groups), 0)


def _is_usual(truth: Floats) -> np.ndarray:
    """Within three times the central nine tenths' range beyond it."""
    low, high = np.quantile(truth, [0.05, 0.95], method="nearest")
    margin = 3 * (high - low)
    return (truth >= low - margin) & (truth <= high + margin)


def coverage_finding(covered: np.ndarray) -> str:
    """`covered` has a column for each of the COVERAGES."""
    held = covered[:, COVERAGES.index(0.9)].mean()
    return f"Its 90% intervals hold {held:.0%} of the true values."


def density_verdict(logs: Floats, novelty: Floats | None) -> Verdict:
    mean = Score("mean_log_density", float(np.mean(logs)))
    findings = [f"The mean log density of these rows is {mean}."]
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
