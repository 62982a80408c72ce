"""Streams a file with known answers through a model, keeping a few numbers for each row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from parzen.chunking import VALUES_AT_ONCE
from parzen.cli.models import SavedModel, Task, class_names, features_for
from parzen.cli.outcomes import Outcomes, joined, results_of
from parzen.cli.training import limited_rows, note_limited_targets, note_missing_targets
from parzen.engine import Indices
from parzen.errors import InputError
from parzen.estimators.decision import DecisionRule
from parzen.io.options import ReadOptions
from parzen.report.subject import Subject
from parzen.tables.labels import MOST_CLASSES

_SAMPLE_ROWS = 5000
_SAMPLE_VALUES = 5_000_000


@dataclass(frozen=True)
class Evaluation:
    file: str
    found: Outcomes
    without_target: int
    subject: Subject  # with some of the rows, drawn at random


class _Reservoir:
    """A uniform sample of all the rows so far: those that drew the lowest random keys."""

    def __init__(self) -> None:
        self.frame = pl.DataFrame()
        self.rows = np.empty(0, np.intp)  # their numbers in the file
        self._keys = np.empty(0)
        self._rng = np.random.default_rng(0)

    def add(self, frame: pl.DataFrame, rows: Indices) -> None:
        keys = np.concatenate([self._keys, self._rng.random(len(frame))])
        size = min(_SAMPLE_ROWS, _SAMPLE_VALUES // frame.width)
        kept = np.argsort(keys)[:size]
        self.frame = self.frame.vstack(frame)[kept]
        self.rows = np.r_[self.rows, rows][kept]
        self._keys = keys[kept]


def run_through(
    saved: SavedModel,
    data: str,
    reading: ReadOptions,
    targets: list[str],
    retitle: Callable[[str], None],
    for_report: bool,
) -> Evaluation:
    model = saved.estimator
    codes = {name: code for code, name in enumerate(class_names(model))} if saved.task == "classify" else {}
    step = VALUES_AT_ONCE // (len(codes) + 1)

    parts = []
    scored_rows = []
    n_scored = 0
    n_missing = 0
    first_missing: list[int] = []
    limited: list[int] = []
    sample = _Reservoir()
    for batch in saved.batches(data, reading, targets=targets):
        present = np.ones(len(batch.rows), bool)
        for target in targets:
            present &= batch.frame[target].is_not_null().to_numpy()
        frame = batch.frame.filter(present)
        rows = batch.rows.to_numpy()
        missing_rows = rows[~present]
        n_missing += len(missing_rows)
        first_missing.extend(missing_rows[: 5 - len(first_missing)])
        limited += limited_rows(batch.sides, targets, batch.rows)

        for first in range(0, len(frame), step):
            part = frame.slice(first, step)
            truth = _truth(part, saved.task, targets, codes, batch.file)
            parts.append(results_of(model, saved.task, features_for(model, part), truth, for_report))
            n_scored += len(part)
            retitle(f"Scored {n_scored:,} rows")
        scored_rows.append(rows[present])
        sample.add(frame, scored_rows[-1])

    if not parts:
        raise InputError("has no row to score" + (", since none has a target" if n_missing else ""), file=batch.file)
    note_missing_targets(n_missing, first_missing)
    note_limited_targets(limited)

    settings = {}
    if codes:
        costs = DecisionRule.of_fitted(model).costs
        settings = {"priors": model.priors, "costs": costs, "thresholds": model.thresholds}
    found = Outcomes(targets, list(codes), joined(parts), np.concatenate(scored_rows), settings)

    truth = sample.frame[targets[0]].to_numpy() if codes else sample.frame.select(targets).to_numpy()
    training_rows = None if saved.origin is None else saved.origin.rows
    subject = Subject(model, features_for(model, sample.frame), truth, sample.rows, training_rows)
    return Evaluation(batch.file, found, n_missing, subject)


def _truth(frame: pl.DataFrame, task: Task, targets: list[str], codes: dict[str, int], file: str) -> np.ndarray:
    if task == "classify":
        return _coded(frame[targets[0]], codes, file)
    if task == "regress":
        return frame[targets].to_numpy()
    return np.empty(0)


def _coded(labels: pl.Series, codes: dict[str, int], file: str) -> Indices:
    """Each label's number. A class that `codes` lacks is added to it."""
    for label in labels.unique(maintain_order=True):
        codes.setdefault(label, len(codes))
    if len(codes) > 2 * MOST_CLASSES:
        cause = f"has over {MOST_CLASSES:,} classes that the model does not know"
        raise InputError(cause, "Check --target", file=file, column=labels.name)
    return labels.replace_strict(codes, return_dtype=pl.Int64).to_numpy()
