"""Writes the report that `fit` and `evaluate` offer."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from parzen.cli.models import Task
from parzen.engine import Floats, Indices
from parzen.errors import InputError
from parzen.io.atomic import atomic_output, check_output
from parzen.report.classified import Classified
from parzen.report.metrics import Score
from parzen.report.subject import Subject
from parzen.report.verdict import Verdict, class_verdict, density_verdict, regression_verdict


class Outcomes(NamedTuple):
    """What a model made of some rows whose answers are known."""

    task: Task
    targets: list[str]
    classes: list[str]  # the model's, then any that only the rows have
    arrays: list[np.ndarray]  # see `evaluation.outcomes_of`
    rows: Indices  # their numbers in the file
    settings: dict[str, Any]  # a classifier's priors, and its costs as an array
    weights: Floats | None = None
    groups: Indices | None = None

    @property
    def classified(self) -> Classified:
        truth, predicted, confidence, likelihood, squares, logs = self.arrays
        over = self.weights, self.groups, self.settings.get("costs")
        return Classified(self.classes, truth, predicted, confidence, likelihood, squares, logs, *over)

    def verdicts(self) -> list[Verdict]:
        """One for each target."""
        if self.task == "classify":
            return [class_verdict(self.classified, any(each is not None for each in self.settings.values()))]
        if self.task == "density":
            return [density_verdict(self.arrays[0], self.arrays[1] if self.arrays[1:] else None)]
        pairs = zip(self.arrays[0].T, self.arrays[1].T, strict=True)
        return [regression_verdict(truth, predicted, self.weights, self.groups) for truth, predicted in pairs]

    def warnings(self) -> list[str]:
        names = [f"{name}: " for name in self.targets] if len(self.targets) > 1 else [""]
        return [name + line for name, each in zip(names, self.verdicts(), strict=True) for line in each.warnings]


def check_report(report: str, inputs: list[str]) -> None:
    if absent := [name for name in ("matplotlib", "jinja2") if find_spec(name) is None]:
        raise InputError(f"--report needs {' and '.join(absent)}", "Install 'parzen[plot]'")
    check_output(report, inputs)
    if not report.lower().endswith((".html", ".htm")):  # it may be a table that was meant as the data
        raise InputError("--report names the web page to write", "Use a name like report.html", file=report)


def write_report(
    path: str,
    inputs: list[str],
    about: str,
    subject: Subject,
    found: Outcomes,
    others: Sequence[tuple[str, list[Score]]] = (),
) -> None:
    """`others` are further estimates, each with a sentence on where it comes from."""
    from parzen.report import sections as build
    from parzen.report.page import Section, render

    verdicts = found.verdicts()
    if found.task == "classify":
        first, *rest = build.class_sections(subject, found.classified, verdicts[0], found.settings.get("priors"))
    elif found.task == "regress":
        first, *rest = build.regression_sections(
            subject, found.targets, verdicts, found.rows, found.weights, found.groups, *found.arrays
        )
    else:
        first, *rest = build.density_sections(subject, verdicts[0], found.rows, *found.arrays)
    rest[1:1] = [Section("Another estimate", basis, scores) for basis, scores in others]
    page = render(f"Predicting {', '.join(found.targets)}" if found.targets else "Density", about, [first, *rest])
    with atomic_output(path, inputs) as stream:
        stream.write(page.encode())
