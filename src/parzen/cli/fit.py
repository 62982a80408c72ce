"""`parzen fit`."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from parzen import SRDEDensity, progress
from parzen.cli.folds import Folds, grouping_note
from parzen.cli.held_out import held_out, scores_of
from parzen.cli.models import TABLE_SUFFIXES, Machine, make_estimator, used_columns
from parzen.cli.monotone import Monotone
from parzen.cli.outcomes import Outcomes
from parzen.cli.reporting import Background, check_report, write_report
from parzen.cli.rule import Rule
from parzen.cli.terminal import (
    MOST_LINES,
    counted,
    keyed_scores,
    listed_rows,
    note,
    say,
    show_json,
    show_table,
    show_warnings,
    working,
)
from parzen.cli.training import Roles, TrainingFile, fit_model, read_training
from parzen.engine import Indices
from parzen.errors import CodedGapWarning, ExtremeTargetWarning, InputError, listed, quoted
from parzen.estimators.notices import decisions
from parzen.estimators.state import fitted_of
from parzen.io.atomic import check_output
from parzen.io.options import ReadOptions
from parzen.report.metrics import Score
from parzen.report.subject import Subject
from parzen.report.verdict import NO_BETTER
from parzen.store.model_file import Origin, save
from parzen.validation.trials import Trial

_ESTIMATE_ROWS = 50_000  # the estimate costs the same on any longer table
_HELD_OUT_ROWS = 500  # enough for a standard error of about 2 points at worst
_REPORTED_ROWS = 5000
_FROM_A_FOLD = "What is shown of the model itself is from the last of those folds."


def fit(
    data: str,
    reading: ReadOptions,
    roles: Roles,
    method: str,
    bandwidth: str | None,
    rule: Rule,
    monotone: Monotone,
    output: str,
    report: str | None,
    machine: Machine,
    as_json: bool,
) -> None:
    if method == "srde" and (bandwidth is not None or roles.weight is not None):
        raise InputError("--method srde takes neither --bandwidth nor --weight", "Use --method pnn for those")
    inputs = [data, rule.costs] if rule.costs else [data]
    check_output(output, inputs)
    if output == "-" or output.lower().endswith(TABLE_SUFFIXES):
        raise InputError("-o names the model file, not a table", "Use a name like model.parzen", file=output)
    if report is not None:
        check_report(report, [*inputs, output])
        if Path(report).resolve() == Path(output).resolve():
            raise InputError("is also the model file", "Give --report another name", file=report)

    with working("Reading") as retitle:
        training = read_training(data, reading, roles)
        settings = rule.for_training(training)
        model = make_estimator(training.task, method, bandwidth, machine).set_params(**settings)
        model = monotone.applied_to(model)

        retitle("Fitting")
        fit_model(model, training)
        columns = _columns(model, training)
        origin = _origin(training)
        save(model, output, origin=origin, inputs=inputs)

        retitle("Scoring on held-out rows")
        estimates = _estimates(model, training, settings, for_report=report is not None)
        first, *others = estimates
        warnings = _warnings(estimates)
        caveats = tuple(line for line in warnings if NO_BETTER in line)
        if caveats:
            save(model, output, origin=replace(origin, caveats=caveats), inputs=inputs)

        if report is not None and first.held_out is not None:
            retitle("Drawing the report")
            about = f"{_summary(model, training)} The figures are from {first.source}. {_FROM_A_FOLD}"
            found, subject = first.held_out
            ignored = {column.name: column.note for column in columns if column.role == "ignored"}
            blocks = [block for each in others for block in each.blocks]
            write_report(report, inputs, Background(about, origin, model.provenance_, ignored), subject, found, blocks)
    if report is not None:
        note(f"Wrote {report}." if first.held_out else f"Did not write {report}. {first.basis}")

    wild_rows = training.rows[getattr(model, "wild_rows_", [])].tolist()
    _note_decisions(model, training)
    if as_json:
        show_json(
            {
                "model": output,
                "estimator": type(model).__name__,
                "task": training.task,
                "target": origin.target or None,
                "targets": training.targets,
                "rows": len(training.rows),
                "rows_without_target": training.without_target,
                "wild_rows": wild_rows,
                "warnings": warnings,
                "columns": [column._asdict() for column in columns],
                "group_columns": [training.group] if training.group else model.group_columns_,
                **dict(each.as_json() for each in estimates),
                **{f"estimate_basis{each.suffix}": each.basis for each in estimates},
            }
        )
        return
    if len(columns) > MOST_LINES:  # what the user may want to change comes first
        columns.sort(key=lambda column: (column.role == "feature", column.note == "number"))
    show_table(["Column", "Role", "Read as"], columns, left=range(3))
    say()
    say(_summary(model, training))
    for sentence in monotone.sentences(model):
        say(sentence)
    for basis, scores in chain.from_iterable(estimate.blocks for estimate in estimates):
        say(basis)
        for score in scores:
            say(f"  {score.name}: {score}")
    show_warnings(warnings)
    note(f"Saved {output}. It contains the training rows.")


def _origin(training: TrainingFile) -> Origin:
    target, *further = training.targets or [""]
    file = Path(training.table.file).name
    return Origin(file, target, training.rows, (), tuple(further), tuple(training.table.column_notes))


def _note_decisions(model: Any, training: TrainingFile) -> None:
    """The table of columns and the folds tell the rest."""

    def spelled(positions: Indices) -> str:
        return listed_rows(training.rows[positions].tolist(), MOST_LINES)

    for decision in decisions(fitted_of(model), spelled):
        if isinstance(decision, CodedGapWarning | ExtremeTargetWarning):
            note(str(decision))


class _Estimate(NamedTuple):
    suffix: str  # for its keys in JSON
    scores: dict[str, list[Score]]  # by target
    basis: str  # a sentence on where they come from
    source: str = ""
    subject: str = ""  # as in "expected on ..."
    held_out: tuple[Outcomes, Subject] | None = None

    @property
    def blocks(self) -> list[tuple[str, list[Score]]]:
        """The scores of each target, under a sentence that names it if there are several."""
        if len(self.scores) < 2:
            return [(self.basis, next(iter(self.scores.values()), []))]
        return [(f"For {quoted(target)}. {self.basis}", own) for target, own in self.scores.items()]

    def as_json(self) -> tuple[str, Any]:
        if len(self.scores) < 2:
            return f"estimate{self.suffix}", keyed_scores(self.blocks[0][1])
        return f"estimate_by_target{self.suffix}", {target: keyed_scores(own) for target, own in self.scores.items()}


def _estimates(model: Any, training: TrainingFile, settings: dict[str, Any], for_report: bool) -> list[_Estimate]:
    """Scores on rows that neither the fit nor its tuning saw. The report is of the first."""
    if isinstance(model, SRDEDensity):
        return [_Estimate("", {}, "No estimate on new rows: this density is not normalised, so it has no likelihood.")]
    try:
        folds = Folds.of(training, _ESTIMATE_ROWS, settings, model)
        if folds.grouped_by:
            note(grouping_note(folds))
        return [_estimate(model, folds, trial, for_report and not trial.suffix) for trial in folds.trials]
    except InputError as error:
        return [_Estimate("", {}, f"No estimate on new rows: {error.cause}.")]


def _estimate(model: Any, folds: Folds, whole: Trial, for_report: bool) -> _Estimate:
    trial = whole.enough_for(_REPORTED_ROWS if for_report else _HELD_OUT_ROWS, folds.is_rare)
    with progress.steps("Folds", len(trial.splits)) as advance:
        found, subject = held_out(folds, trial, model, advance, for_report)

    source = f"{len(trial.held):,} held-out rows, in {len(trial.splits)} of {len(whole.splits)} folds"
    if folds.sampled:
        source += f" of a sample of {_ESTIMATE_ROWS:,}"
    basis = f"Expected on {trial.subject}, with standard errors ({source}):"
    scores = {"".join(each.targets): scores_of(each, trial) for each in found.by_target()}
    return _Estimate(trial.suffix, scores, basis, source, trial.subject, (found, subject))


def _warnings(estimates: list[_Estimate]) -> list[str]:
    """All the first estimate's; and of the others, only that the model is of no use there."""
    warnings = []
    for estimate in estimates:
        lines = [] if estimate.held_out is None else estimate.held_out[0].warnings()
        if estimate.suffix:
            lines = [f"On {estimate.subject}: {line}" for line in lines if NO_BETTER in line]
        warnings += lines
    return warnings


class _ColumnLine(NamedTuple):
    name: str
    role: str
    note: str  # how it was read


def _columns(model: Any, training: TrainingFile) -> list[_ColumnLine]:
    """One for each of the file's columns."""
    fitted = {column.name: column for column in model.schema_.columns}
    roles = dict.fromkeys(training.targets, "target") | {training.weight: "weight", training.group: "group"}
    lines = []
    for name, remark in training.table.column_notes.items():
        role = roles.get(name, "ignored")
        if name in fitted and fitted[name].kind == "ignored":
            remark = fitted[name].note
        elif name in fitted:
            role = "feature and group" if role == "group" else "feature"
            remark = "text" if fitted[name].kind == "text" else remark
            remark = "; ".join(filter(None, [remark, fitted[name].note]))
        remark = "as asked" if remark == "ignored" else remark.removeprefix("left out: ")
        lines.append(_ColumnLine(name, role, remark))
    return lines


def _summary(model: Any, training: TrainingFile) -> str:
    n_features = len(used_columns(model))
    size = f"{counted(len(training.rows), 'row')} and {counted(n_features, 'feature')}"
    if training.task == "classify":
        job = f"sorts {listed(training.targets)} into {counted(len(model.classes_), 'class')}"
    elif training.task == "regress":
        job = f"predicts {listed(training.targets)} as " + ("amounts" if len(training.targets) > 1 else "an amount")
    else:
        job = "is a density, since no --target was given"
    return f"{type(model).__name__}, fitted on {size}, {job}."
