"""Streams a file with known answers through a model, keeping a few numbers for each row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from parzen.cli.models import SavedModel, class_names, features_for
from parzen.cli.training import note_missing_targets
from parzen.engine import Indices
from parzen.errors import InputError
from parzen.io.options import ReadOptions
from parzen.tables.labels import MOST_CLASSES

_SAMPLE_ROWS, _SAMPLE_VALUES = 5000, 5_000_000
_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Evaluation:
    file: str
    classes: list[str]  # the model's, then any that only the file has
    # For classes, the arrays of `Classified`; for amounts, the truth and predictions; else the log densities,
    # and for a report the novelty.
    outcomes: list[np.ndarray]
    rows: Indices  # each row's number in the file
    without_target: int
    sample: pl.DataFrame  # some rows at random, with their targets, for the plots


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
    step, parts, done, missing, first_missing = _VALUES_AT_ONCE // (len(codes) + 1), [], 0, 0, list[int]()
    sample, lots = pl.DataFrame(), np.empty(0)
    for batch in saved.batches(data, reading, targets=targets):
        present = np.ones(len(batch.rows), bool)
        for target in targets:
            present &= batch.frame[target].is_not_null().to_numpy()
        frame, rows = batch.frame.filter(present), batch.rows.to_numpy()
        missing, first_missing = missing + int((~present).sum()), [*first_missing, *rows[~present][:5]][:5]
        for first in range(0, len(frame), step):
            part = frame.slice(first, step)
            X = features_for(model, part)
            if saved.task == "classify":
                outcomes = _classified(model, X, _coded(part[targets[0]], codes, batch.file))
            elif saved.task == "regress":
                outcomes = [part[targets].to_numpy(), model.predict(X).reshape(len(X), -1)]
            else:
                outcomes = [model.score_samples(X)]
                if for_report and hasattr(model, "novelty"):
                    outcomes.append(model.novelty(X))
            parts.append([rows[present][first : first + step], *outcomes])
            done += len(part)
            retitle(f"Scored {done:,} rows")
        # The rows that drew the lowest lots are a uniform sample of all so far.
        lots = np.concatenate([lots, rng.random(len(frame))])
        drawn = np.argsort(lots)[: min(_SAMPLE_ROWS, _SAMPLE_VALUES // frame.width)]
        sample, lots = sample.vstack(frame)[drawn], lots[drawn]
    if not parts:
        raise InputError("has no row to score" + ", since none has a target" * bool(missing), file=batch.file)
    note_missing_targets(missing, first_missing)
    rows, *outcomes = map(np.concatenate, zip(*parts, strict=True))
    return Evaluation(batch.file, list(codes), outcomes, rows, missing, sample)


def _coded(labels: pl.Series, codes: dict[str, int], file: str) -> Indices:
    """Each label's number. A class that `codes` lacks is added to it."""
    for label in labels.unique(maintain_order=True):
        codes.setdefault(label, len(codes))
    if len(codes) > 2 * MOST_CLASSES:
        cause = f"has over {MOST_CLASSES:,} classes that the model does not know"
        raise InputError(cause, "Check --target", file=file, column=labels.name)
    return labels.replace_strict(codes, return_dtype=pl.Int64).to_numpy()


def _classified(model: Any, X: pl.DataFrame, truth: Indices) -> list[np.ndarray]:
    logs = model.predict_log_proba(X)
    predicted = np.searchsorted(model.classes_, model.decide(logs))
    probabilities, each, known = np.exp(logs), np.arange(len(X)), truth < logs.shape[1]
    likelihood = probabilities[each, truth * known] * known
    return [truth, predicted, probabilities[each, predicted], likelihood, (probabilities**2).sum(axis=1)]
