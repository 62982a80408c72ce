"""`parzen evaluate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from parzen import progress
from parzen.cli.evaluation import Evaluation, run_through
from parzen.cli.models import SavedModel
from parzen.cli.outcomes import ClassResults, TargetResults
from parzen.cli.reporting import Background, check_report, write_report
from parzen.cli.terminal import counted, keyed_scores, note, say, show_json, show_table, show_warnings, working
from parzen.errors import InputError, listed, quoted
from parzen.io.options import ReadOptions
from parzen.report.classified import Classified
from parzen.report.metrics import Score, density_scores, regression_scores

_MATRIX_CLASSES = 12  # more would not fit a terminal
_COMMONEST_MISTAKES = 15


def evaluate(
    saved: SavedModel, data: str, reading: ReadOptions, given: list[str], report: str | None, as_json: bool
) -> None:
    targets = _targets(saved, given)
    inputs = [saved.file, data]
    if report is not None:
        check_report(report, inputs)
    with working("Scoring") as retitle:
        with progress.listening(None):
            evaluation = run_through(saved, data, reading, targets, retitle, for_report=report is not None)
        found = evaluation.found
        if report is not None:
            retitle("Drawing the report")
            provenance = saved.estimator.provenance_
            background = Background(_about(saved, evaluation), saved.origin, provenance, _ignored(saved))
            write_report(report, inputs, background, evaluation.subject, found)
    for line in _caveats(saved, evaluation):
        note(line)

    facts: dict[str, Any] = {"task": saved.task, "rows": len(found.rows), "warnings": found.warnings()}
    facts["rows_without_target"] = evaluation.without_target
    results = found.results
    if isinstance(results, ClassResults):
        classified = found.classified
        scores = {targets[0]: classified.scores()}
        facts |= {"classes": found.classes, "confusion": classified.confusion, "by_class": classified.by_class}
    elif isinstance(results, TargetResults):
        truth, predicted = results.truth, results.predicted
        scores = {name: regression_scores(truth[:, at], predicted[:, at]) for at, name in enumerate(targets)}
    else:
        scores = {"": density_scores(results.log_densities)}

    if as_json:
        metrics = {name: keyed_scores(each) for name, each in scores.items()}
        if len(metrics) > 1:
            facts["metrics_by_target"] = metrics
        else:
            (facts["metrics"],) = metrics.values()
        show_json(facts)
    else:
        _show_scores(scores, len(found.rows))
        if saved.task == "classify":
            _show_classes(classified)
        show_warnings(facts["warnings"])
    if report is not None:
        note(f"Wrote {report}.")


def _targets(saved: SavedModel, given: list[str]) -> list[str]:
    targets = given
    if not given and saved.origin:
        targets = saved.origin.targets
    if saved.task == "density" and targets:
        raise InputError("a density has no target", "Leave out --target", file=saved.file)
    if len(set(targets)) != saved.n_targets or len(targets) != saved.n_targets:
        remedy = "Name the column of true values with --target" + (", once for each" if saved.n_targets > 1 else "")
        raise InputError(f"the model predicts {counted(saved.n_targets, 'column')}", remedy, file=saved.file)
    return targets


def _caveats(saved: SavedModel, evaluation: Evaluation) -> Iterator[str]:
    origin, found = saved.origin, evaluation.found
    if origin and Path(evaluation.file).name == origin.file and np.array_equal(found.rows, origin.rows):
        yield "This looks like the training file. Scores on rows that the model has seen are too good."
    n_known = len(getattr(saved.estimator, "classes_", ()))
    unknown = found.classes[n_known:]
    if unknown:
        yield f"The model was not trained on {listed(unknown)}, so those rows count as wrong."


def _about(saved: SavedModel, evaluation: Evaluation) -> str:
    rows = counted(len(evaluation.found.rows), "row")
    model = type(saved.estimator).__name__
    about = f"{model} from {Path(saved.file).name}, on {rows} of {Path(evaluation.file).name}."
    if evaluation.without_target:
        about += f" Left out {counted(evaluation.without_target, 'row')} without a target."
    return " ".join([about, *_caveats(saved, evaluation)])


def _ignored(saved: SavedModel) -> dict[str, str]:
    """The training table's columns that are neither inputs nor targets, and why."""
    fitted = {column.name: column for column in saved.estimator.schema_.columns}
    origin = saved.origin
    in_file = [name for name in origin.columns if name not in origin.targets] if origin else []
    ignored = {}
    for name in dict.fromkeys([*in_file, *fitted]):
        if name not in fitted:
            ignored[name] = "left out of the fit, or used only as its weight or group"
        elif fitted[name].kind == "ignored":
            ignored[name] = fitted[name].note
    return ignored


def _show_scores(scores: dict[str, list[Score]], rows: int) -> None:
    for target, each in scores.items():
        opening = f"{quoted(target)} on" if target else "On"
        say(f"{opening} {counted(rows, 'row')}, with standard errors:")
        for score in each:
            say(f"  {score.name}: {score}")


def _show_classes(classified: Classified) -> None:
    names, confusion = classified.classes, classified.confusion
    say()
    show_table(["Class", "Rows", "Precision", "Recall", "F1"], classified.class_lines())
    say()
    if len(names) <= _MATRIX_CLASSES:
        column_labels = row_labels = names
        if sum(map(len, names)) > 40:  # too wide for a header
            column_labels = [f"({number})" for number in range(1, len(names) + 1)]
            row_labels = [f"{label} {name}" for label, name in zip(column_labels, names, strict=True)]
        lines = []
        for label, counts in zip(row_labels, confusion, strict=True):
            lines.append([label, *(f"{count:,}" for count in counts)])
        show_table(["True \\ predicted", *column_labels], lines)
        return
    say("The commonest mistakes (--json has the whole confusion matrix):")
    show_table(["True", "Predicted", "Rows"], classified.mistake_lines(_COMMONEST_MISTAKES), left=(0, 1))
