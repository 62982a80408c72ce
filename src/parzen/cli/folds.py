"""A training file, made ready for cross-validation. `validation.trials` decides which rows are held out."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from parzen.cli.models import Task
from parzen.cli.training import TrainingFile, reads_text
from parzen.engine import Engine, Floats, Indices, make_engine
from parzen.errors import InputError, listed
from parzen.recipes.texts import read_texts, sources_in
from parzen.report.classified import UNEVEN
from parzen.tables.labels import read_groups
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.table import read_training_table
from parzen.targets.codes import without_codes
from parzen.validation.folds import observations
from parzen.validation.groups import key_digests, recognised_key
from parzen.validation.sampling import is_in_sample
from parzen.validation.trials import Trial, trials_for

_LEAST_OBSERVATIONS = 10


@dataclass(frozen=True)
class Folds:
    task: Task
    features: pl.DataFrame
    y: np.ndarray  # class numbers, targets, or zeros for a density
    weights: Floats | None
    groups: pl.Series | None  # if the user gave them
    trials: list[Trial]
    grouped_by: list[str]  # the columns that were taken for the group
    sampled: bool  # whether rows were left out to save time
    targets: list[str]
    classes: np.ndarray
    rows: Indices  # their numbers in the file
    settings: dict[str, Any]  # a classifier's priors and costs
    text: dict[str, bool]  # the user's wishes, for those of the features that they name

    @classmethod
    def of(cls, training: TrainingFile, most_rows: int, settings: dict[str, Any], model: Any) -> Self:
        """The columns are those that this estimator would use."""
        rng = np.random.default_rng(0)
        engine = make_engine(n_jobs=model.n_jobs)
        classes = np.empty(0)
        y = np.zeros(len(training.rows)) if training.y is None else training.y
        if training.task == "classify":
            classes, y = np.unique(y, return_inverse=True)
        rows, grouped_by = _rows(training, y, reads_text(model), engine)

        chosen = np.flatnonzero(rows.merged_into >= 0)
        sampled = len(chosen) > most_rows
        if sampled:
            chosen = _sample(chosen, rows.groups, most_rows, rng)
        rows = _only(rows, chosen)

        weights = None if training.weights is None else training.weights[chosen]
        tested, ids, weights = observations(rows, weights, engine, rng)
        if ids.max() + 1 < _LEAST_OBSERVATIONS:
            raise InputError(f"cross-validation needs {_LEAST_OBSERVATIONS} different rows")

        positions = chosen[tested]
        features = training.features[positions, np.unique(rows.schema.places).tolist()]
        return cls(
            task=training.task,
            features=features,
            y=y[positions],
            weights=weights,
            groups=None if training.groups is None else training.groups[positions],
            trials=trials_for(rows, tested, ids, rng),
            grouped_by=grouped_by,
            sampled=sampled,
            targets=training.targets,
            classes=classes,
            rows=training.rows[positions],
            settings=settings,
            text={name: is_wanted for name, is_wanted in training.text.items() if name in features},
        )

    @property
    def is_rare(self) -> np.ndarray | None:
        """Whether each row is of the rarest class, where the classes are uneven."""
        if self.task != "classify":
            return None
        sizes = np.bincount(self.y)[self.y]
        return sizes == sizes.min() if sizes.max() >= UNEVEN * sizes.min() else None


def _rows(training: TrainingFile, y: np.ndarray, with_text: bool, engine: Engine) -> tuple[Rows, list[str]]:
    """All the rows that count, as the model reads them and in their groups; and the columns that name those."""
    table = read_training_table(training.features)
    task = training.task
    weights = np.ones(len(y)) if training.weights is None else np.sign(training.weights)
    if y.ndim > 1:  # a row is scored on all its targets
        weights = np.where(np.isnan(y).any(axis=1), 0, weights)
        if not weights.any():
            raise InputError("no row has every target")
        y = np.nan_to_num(y)
    schema = Schema.fit(table, weights, "every level")
    labels = y if task == "classify" else np.zeros(len(y), np.intp)
    targets = y.reshape(len(y), -1).astype(float) if task == "regress" else None
    rows = Rows.of(schema.encode(table), weights, labels, labels.max() + 1, targets, schema)
    wishes = {table.names.index(name): is_wanted for name, is_wanted in training.text.items()}
    sources = list(sources_in(table, schema, wishes)) if with_text else []
    rows = read_texts(rows, sources, engine.threads).rows
    if task != "density":
        rows, _ = without_codes(rows, engine)

    if training.groups is not None:
        return replace(rows, groups=read_groups(training.groups, len(y))), [training.groups.name]
    key = recognised_key(rows).columns
    groups = key_digests(rows.points, key)[rows.merged_into] if len(key) else None
    return replace(rows, groups=groups), [rows.schema.used[at].name for at in key]


def _sample(positions: Indices, groups: Floats | None, most_rows: int, rng: np.random.Generator) -> Indices:
    """At most so many of these rows, in whole groups as far as that goes."""
    if groups is not None:
        positions = positions[is_in_sample(groups[positions], most_rows / len(positions))]
    if len(positions) > most_rows:
        positions = np.sort(rng.choice(positions, most_rows, replace=False))
    return positions


def _only(rows: Rows, chosen: Indices) -> Rows:
    """These given rows, without weights."""
    points = rows.points[rows.merged_into[chosen]]
    some = Rows.of(points, None, rows.given_labels[chosen], rows.n_classes, rows.given_targets[chosen], rows.schema)
    return some if rows.groups is None else some.in_groups(rows.groups[chosen], leave_whole=False)


def grouping_note(folds: Folds) -> str:
    how = "as asked" if folds.groups is not None else "by the look of the table; --group overrules this"
    return f"Rows that agree in {listed(folds.grouped_by)} are taken for one group, {how}."
