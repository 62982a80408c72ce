"""Streams a file with known answers through a model, keeping a few numbers for each row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from parzen.chunking import VALUES_AT_ONCE
from parzen.cli.models import SavedModel, Task, class_names, features_for
from parzen.cli.reporting import Outcomes
from parzen.cli.training import note_missing_targets
from parzen.engine import Indices
from parzen.errors import InputError
from parzen.estimators.decision import DecisionRule
from parzen.io.options import ReadOptions
from parzen.report.classified import class_outcomes
from parzen.report.subject import Subject
from parzen.report.verdict import COVERAGES
from parzen.tables.labels import MOST_CLASSES

_SAMPLE_ROWS, _SAMPLE_VALUES = 5000, 5_000_000


@dataclass(frozen=True)
class Evaluation:
    file: str
    found: Outcomes
    without_target: int
    subject: Subject  # with some of the rows, drawn at random


def outcomes_of(model: Any, task: Task, X: pl.DataFrame, truth: np.ndarray, for_report: bool) -> list[np.ndarray]:
    """For classes, the arrays of `Classified`. For amounts, the truth and the predictions. Else the log densities.

    A report also gets the novelty of a density's rows, and whether intervals held each amount, and their widths.
    """
    if task == "classify":
        logs = model.predict_log_proba(X)
        return class_outcomes(logs, np.searchsorted(model.classes_, model.decide(logs)), truth)
    if task == "density":
        return [model.score_samples(X), *([model.novelty(X)] if for_report and hasattr(model, "novelty") else [])]
    truth = truth.reshape(len(X), -1)
    outcomes = [truth, model.predict(X).reshape(truth.shape)]
    if for_report and hasattr(model, "predict_quantiles"):
        levels = (1 + np.outer([-1, 1], COVERAGES)) / 2
        lower, upper = np.split(model.predict_quantiles(X, levels.ravel()).reshape(*truth.shape, -1), 2, axis=2)
        outcomes += [(lower <= truth[:, :, None]) & (truth[:, :, None] <= upper), (upper - lower).astype(np.float32)]
    return outcomes


def run_through(
    saved: SavedModel,
    data: str,
    reading: ReadOptions,
    targets: list[str],
    retitle: Callable[[str], None],
    for_report: bool,
) -> Evaluation:
    model, rng = saved.estimator, np.random.default_rng(0)
    codes = {name: code for code, name in enumerate(class_names(model))} if saved.task == "classify" else {}
    step, parts, done, missing, first_missing = VALUES_AT_ONCE // (len(codes) + 1), [], 0, 0, list[int]()
    sample, numbers, lots = pl.DataFrame(), np.empty(0, np.intp), np.empty(0)
    for batch in saved.batches(data, reading, targets=targets):
        present = np.ones(len(batch.rows), bool)
        for target in targets:
            present &= batch.frame[target].is_not_null().to_numpy()
        frame, rows = batch.frame.filter(present), batch.rows.to_numpy()
        missing, first_missing = missing + int((~present).sum()), [*first_missing, *rows[~present][:5]][:5]
        for first in range(0, len(frame), step):
            part = frame.slice(first, step)
            truth = part[targets].to_numpy() if saved.task == "regress" else np.empty(0)
            truth = _coded(part[targets[0]], codes, batch.file) if saved.task == "classify" else truth
            outcomes = outcomes_of(model, saved.task, features_for(model, part), truth, for_report)
            parts.append([rows[present][first : first + step], *outcomes])
            done += len(part)
            retitle(f"Scored {done:,} rows")
        # The rows that drew the lowest lots are a uniform sample of all so far.
        lots = np.concatenate([lots, rng.random(len(frame))])
        drawn = np.argsort(lots)[: min(_SAMPLE_ROWS, _SAMPLE_VALUES // frame.width)]
        sample, numbers, lots = sample.vstack(frame)[drawn], np.r_[numbers, rows[present]][drawn], lots[drawn]
    if not parts:
        raise InputError("has no row to score" + (", since none has a target" if missing else ""), file=batch.file)
    note_missing_targets(missing, first_missing)
    rows, *outcomes = map(np.concatenate, zip(*parts, strict=True))
    settings = {"priors": model.priors, "costs": DecisionRule.of_fitted(model).costs} if codes else {}
    truth = sample[targets[0]].to_numpy() if codes else sample.select(targets).to_numpy()
    subject = Subject(
        model, features_for(model, sample), truth, numbers, None if saved.origin is None else saved.origin.rows
    )
    return Evaluation(
        batch.file, Outcomes(saved.task, targets, list(codes), outcomes, rows, settings), missing, subject
    )


def _coded(labels: pl.Series, codes: dict[str, int], file: str) -> Indices:
    """Each label's number. A class that `codes` lacks is added to it."""
    for label in labels.unique(maintain_order=True):
        codes.setdefault(label, len(codes))
    if len(codes) > 2 * MOST_CLASSES:
        cause = f"has over {MOST_CLASSES:,} classes that the model does not know"
        raise InputError(cause, "Check --target", file=file, column=labels.name)
    return labels.replace_strict(codes, return_dtype=pl.Int64).to_numpy()
