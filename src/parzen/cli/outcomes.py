"""What a model made of some rows whose answers are known: a few numbers for each row, and the verdicts on them."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from parzen.cli.models import Task
from parzen.engine import Floats, Indices
from parzen.report.classified import Classified, class_outcomes
from parzen.report.verdict import COVERAGES, Verdict, class_verdict, density_verdict, regression_verdict


class ClassResults(NamedTuple):
    """The fields are described in `Classified`."""

    truth: Indices
    predicted: Indices
    confidence: Floats
    likelihood: Floats
    squares: Floats
    logs: np.ndarray


class TargetResults(NamedTuple):
    truth: Floats  # (rows, targets)
    predicted: Floats
    covered: np.ndarray | None = None  # (rows, targets, coverages): whether each interval held the truth
    widths: np.ndarray | None = None


class DensityResults(NamedTuple):
    log_densities: Floats
    novelty: Floats | None = None


Results = ClassResults | TargetResults | DensityResults


class Outcomes(NamedTuple):
    targets: list[str]
    classes: list[str]  # the model's, then any that only the rows have
    results: Results
    rows: Indices  # their numbers in the file
    settings: dict[str, Any]  # a classifier's priors, and its costs as an array
    weights: Floats | None = None
    groups: Indices | None = None

    @property
    def classified(self) -> Classified:
        costs = self.settings.get("costs")
        return Classified(self.classes, **self.results._asdict(), weights=self.weights, groups=self.groups, costs=costs)

    def by_target(self) -> list["Outcomes"]:
        if len(self.targets) < 2:
            return [self]
        found = []
        for at, name in enumerate(self.targets):
            fields: list[Any] = [None if each is None else each[:, [at]] for each in self.results]
            found.append(self._replace(targets=[name], results=TargetResults(*fields)))
        return found

    def verdicts(self) -> list[Verdict]:
        """One for each target."""
        results = self.results
        if isinstance(results, ClassResults):
            has_rule = any(each is not None for each in self.settings.values())
            return [class_verdict(self.classified, has_rule)]
        if isinstance(results, DensityResults):
            return [density_verdict(results.log_densities, results.novelty)]
        by_target = zip(results.truth.T, results.predicted.T, strict=True)
        return [regression_verdict(truth, predicted, self.weights, self.groups) for truth, predicted in by_target]

    def warnings(self) -> list[str]:
        prefixes = [f"{name}: " for name in self.targets] if len(self.targets) > 1 else [""]
        lines = []
        for prefix, verdict in zip(prefixes, self.verdicts(), strict=True):
            lines += [prefix + line for line in verdict.warnings]
        return lines


def results_of(model: Any, task: Task, X: pl.DataFrame, truth: np.ndarray, for_report: bool) -> Results:
    """Only a report needs novelty and intervals."""
    if task == "classify":
        logs = model.predict_log_proba(X)
        decided = np.searchsorted(model.classes_, model.decide(logs))
        return ClassResults(*class_outcomes(logs, decided, truth))

    if task == "density":
        log_densities = model.score_samples(X)
        novelty = model.novelty(X) if for_report and hasattr(model, "novelty") else None
        return DensityResults(log_densities, novelty)

    truth = truth.reshape(len(X), -1)
    predicted = model.predict(X).reshape(truth.shape)
    if not (for_report and hasattr(model, "predict_quantiles")):
        return TargetResults(truth, predicted)

    levels = (1 + np.outer([-1, 1], COVERAGES)) / 2
    bounds = model.predict_quantiles(X, levels.ravel()).reshape(*truth.shape, -1)
    lower, upper = np.split(bounds, 2, axis=2)
    covered = (lower <= truth[:, :, None]) & (truth[:, :, None] <= upper)
    return TargetResults(truth, predicted, covered, (upper - lower).astype(np.float32))


def joined(parts: list[Results]) -> Results:
    """Field by field. A field that one part lacks, they all lack."""
    fields: list[Any] = []
    for arrays in zip(*parts, strict=True):
        fields.append(None if arrays[0] is None else np.concatenate(arrays))
    return type(parts[0])(*fields)
