"""Builds the estimator that the options ask for, and lines a saved one up with a file."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from sklearn.base import is_classifier, is_regressor

import parzen
from parzen.cli.terminal import counted, note
from parzen.engine import make_engine
from parzen.errors import InputError, UnseenGapWarning, listed, quoted
from parzen.io.grid import first_true
from parzen.io.marks import with_limits
from parzen.io.options import Kind, ReadOptions
from parzen.io.stream import Batch, stream_table
from parzen.store.model_file import Origin, load_with_origin
from parzen.tables.schema import Column
from parzen.tables.spelling import Spelling
from parzen.tables.surprises import DESCRIPTIONS, surprises_in
from parzen.tables.table import label_texts, level_text, read_table

Task = Literal["classify", "regress", "density"]

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xlsm", ".xls", ".parquet", ".arff", ".dta", ".sav")

_READ_AS: dict[str, Kind] = {"number": "number", "date": "date"}

_ESTIMATORS = {
    "pnn": {"classify": "PNNClassifier", "regress": "GRNNRegressor", "density": "ParzenDensity"},
    "srde": {"classify": "SRDEClassifier", "regress": "SRDERegressor", "density": "SRDEDensity"},
}


@dataclass(frozen=True)
class Machine:
    device: str = "cpu"
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        make_engine(self.device, n_jobs=self.n_jobs)  # a missing GPU is reported before any file is read


def make_estimator(task: Task, method: str, bandwidth: str | None, machine: Machine) -> Any:
    kind = getattr(parzen, _ESTIMATORS[method][task])
    estimator = kind(device=machine.device, n_jobs=machine.n_jobs)
    if bandwidth is None:
        return estimator
    if bandwidth in estimator.bandwidth_rules:
        return estimator.set_params(bandwidth=bandwidth)
    with suppress(ValueError):
        if 0 < float(bandwidth) < np.inf:
            return estimator.set_params(bandwidth=float(bandwidth))
    remedy = f"Give a positive number, or {listed(list(estimator.bandwidth_rules))}"
    raise InputError(f"{type(estimator).__name__} has no --bandwidth {quoted(bandwidth)}", remedy)


def class_names(model: Any) -> list[str]:
    return label_texts(model.classes_)


def used_columns(model: Any) -> list[Column]:
    return [column for column in model.schema_.columns if column.kind != "ignored"]


def features_for(model: Any, frame: pl.DataFrame) -> pl.DataFrame:
    """The model's columns in its order, with nulls for those that it ignores.

    The reader has checked the file's offsets against the model's, and turned them into UTC.
    """
    empty = pl.repeat(None, len(frame), dtype=pl.Float64, eager=True)
    columns = model.schema_.columns
    features = pl.DataFrame({each.name: empty if each.kind == "ignored" else frame[each.name] for each in columns})
    zoned = [columns[at].name for at, clock in model.schema_.clocks.items() if clock == "zoned"]
    return features.with_columns(features[name].dt.replace_time_zone("UTC") for name in zoned)


def refuse_gaps(frame: pl.DataFrame, rows: pl.Series, file: str, remedy: str) -> None:
    for column in frame:
        if (at := first_true(column.is_null())) is not None:
            cause = "has no value, and this density needs every one"
            raise InputError(cause, remedy, file=file, row=rows[at], column=column.name)


@dataclass(frozen=True)
class SavedModel:
    file: str
    estimator: Any
    origin: Origin | None  # None for a model saved from Python
    named: bool  # whether it was fitted on named columns

    @classmethod
    def load(cls, file: str, machine: Machine) -> Self:
        try:
            estimator, origin = load_with_origin(file)
        except InputError as error:
            if not file.lower().endswith(TABLE_SUFFIXES):
                raise
            raise InputError(error.cause, "Name first the model that `parzen fit` wrote", file=file) from error
        estimator.set_params(device=machine.device, n_jobs=machine.n_jobs, verbose=False)
        named = hasattr(estimator, "feature_names_in_")
        estimator.feature_names_in_ = np.array([each.name for each in estimator.schema_.columns], dtype=object)
        return cls(file, estimator, origin, named)

    @property
    def task(self) -> Task:
        if is_classifier(self.estimator):
            return "classify"
        return "regress" if is_regressor(self.estimator) else "density"

    @property
    def n_targets(self) -> int:
        if self.task == "density":
            return 0
        return math.prod(getattr(self.estimator, "target_shape_", ()))

    @property
    def caveats(self) -> list[str]:
        return list(self.origin.caveats) if self.origin else []

    def batches(
        self,
        data: str,
        reading: ReadOptions,
        keep: Collection[str] = (),
        targets: Collection[str] = (),
        on_note: Callable[[str], None] = note,
        group: str | None = None,
        to_fill: bool = False,
    ) -> Iterator[Batch]:
        """The file's rows, typed for the model. `on_note` gets each note on the file.

        Batches `to_fill` come whole, and their gaps are no surprise.
        """
        schema = self.estimator.schema_
        columns = used_columns(self.estimator) if self.named else schema.columns
        kinds: dict[str, Kind] = {column.name: _READ_AS.get(column.kind, "category") for column in columns}
        levels = {column.name: list(column.levels) for column in columns}
        unnamed = [] if self.named else list(kinds)

        spellings = {spelling.column: spelling for spelling in schema.spellings}
        for at, clock in schema.clocks.items():
            name = schema.columns[at].name
            spelling = spellings.get(name, Spelling(name))
            spellings[name] = replace(spelling, clock=clock)

        if group is not None:
            kinds.setdefault(group, "category")
            levels.setdefault(group, [])
        trained_on = self.origin.targets if self.origin else []
        for at, target in enumerate(targets):
            if target in kinds:
                raise InputError("is one of the model's inputs", "Give another --target", column=target)
            kinds[target] = "category" if self.task == "classify" else "number"
            levels[target] = class_names(self.estimator) if self.task == "classify" else []
            if at < len(trained_on) and trained_on[at] in spellings:
                spellings[target] = spellings[trained_on[at]]

        surprises = _Surprises(self.estimator, expects_gaps=to_fill)
        flagged = [column.name for column in columns if column.limits == "flagged"]
        batches = stream_table(
            data,
            kinds,
            levels,
            reading,
            keep=keep,
            unnamed=unnamed,
            spellings=spellings,
            orders=self._orders(),
            whole=to_fill,
        )
        for batch in batches:
            for line in batch.notes:
                on_note(line)
            if schema.numbers_only:
                refuse_gaps(batch.frame, batch.rows, batch.file, "Fill it in, or delete the row")
            surprises.add(batch)
            texts = [with_limits(batch.frame[name], batch.sides.get(name)) for name in flagged]
            yield replace(batch, frame=batch.frame.with_columns(texts))
        for line in surprises.notes():
            on_note(line)

    def _orders(self) -> list[list[str]]:
        """The columns that a file without a header may have: the training file's, with or without the targets."""
        if self.origin is None or not self.origin.columns:
            return [[column.name for column in self.estimator.schema_.columns]] if self.named else []
        columns = list(self.origin.columns)
        return [columns, [name for name in columns if name not in self.origin.targets]]


class _Surprises:
    """A misspelt category or a cell left empty still gets a prediction, so the user has to hear of it."""

    def __init__(self, model: Any, expects_gaps: bool) -> None:
        self._model = model
        self._expects_gaps = expects_gaps
        self._counts = Counter[str]()
        self._first: dict[str, str] = {}

    def add(self, batch: Batch) -> None:
        if batch.frame.is_empty():
            return
        schema = self._model.schema_
        table = read_table(features_for(self._model, batch.frame))
        for kind, column, positions in surprises_in(table, schema.encode(table), schema):
            if self._expects_gaps and kind is UnseenGapWarning:
                continue
            what = f"{quoted(column)} {DESCRIPTIONS[kind]}"
            at = int(positions[0])
            value = batch.frame[column][at]
            shown = "" if value is None else f"{quoted(level_text(value))} "
            self._counts[what] += len(positions)
            self._first.setdefault(what, f"{shown}in row {batch.rows[at]}")

    def notes(self) -> Iterator[str]:
        for what, first in self._first.items():
            yield f"Column {what} in {counted(self._counts[what], 'row')}. The first is {first}."
