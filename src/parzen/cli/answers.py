"""The columns that `parzen predict` writes for a batch of rows."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier, is_regressor

from parzen.cli.models import SavedModel, class_names, features_for
from parzen.errors import InputError
from parzen.model.grouping import check_told
from parzen.report.reasons import reasons_for, training_targets
from parzen.store.model_file import Origin
from parzen.tables.table import label_texts, parse_number


@dataclass(frozen=True)
class Extras:
    novelty: bool = False
    explain: int = 0
    coverage: float | None = None
    quantiles: tuple[float, ...] = ()
    reasons: int = 0
    group: str | None = None  # the column that tells each row's

    def check(self, saved: SavedModel) -> None:
        name = type(saved.estimator).__name__
        for option, asked, method, remedy in [
            ("--novelty", self.novelty, "novelty", "Fit with --method pnn"),
            ("--explain", self.explain, "explain", "Fit with --method pnn"),
            ("--reasons", self.reasons, "contributions", "Fit with --method pnn and a --target"),
            ("--coverage", self.coverage is not None, "predict_interval", "It needs a GRNNRegressor"),
            ("--quantiles", self.quantiles, "predict_quantiles", "It needs a GRNNRegressor"),
        ]:
            if asked and not hasattr(saved.estimator, method):
                raise InputError(f"{name} has no {option}", remedy, file=saved.file)
        if self.group is not None:
            check_told(saved.estimator.grouping_)
            if self.reasons or saved.task == "density":
                raise InputError("--group goes with neither --reasons nor a density", "Leave it out")
        if self.coverage is not None and not 0 < self.coverage < 1:
            raise InputError("--coverage must lie between 0 and 1", "For 90%, give 0.9")


def quantile_levels(option: str | None) -> tuple[float, ...]:
    levels = [] if option is None else [parse_number(each.strip()) or 0.0 for each in option.split(",")]
    if not all(0 < level < 1 for level in levels):
        raise InputError("--quantiles takes numbers between 0 and 1", "Write them like 0.1,0.5,0.9")
    return tuple(dict.fromkeys(levels))


def answers(
    model: Any, frame: pl.DataFrame, extras: Extras, origin: Origin | None, groups: pl.Series | None = None
) -> pl.DataFrame:
    """One row for each of `frame`, which holds the model's columns."""
    if frame.is_empty():  # estimators refuse an empty table, so a made-up row gives the columns
        return answers(model, _made_up_row(model), extras, origin).clear()
    X, classes = features_for(model, frame), None
    told = {} if groups is None else {"groups": groups}
    if is_classifier(model):
        logs = model.predict_log_proba(X, **told)
        labels = model.decide(logs)
        columns, classes = {"prediction": _as_column(labels)}, np.searchsorted(model.classes_, labels)
        columns |= {f"probability_{name}": each for name, each in zip(class_names(model), np.exp(logs.T), strict=True)}
    elif is_regressor(model):
        columns = _by_target("prediction", model.predict(X, **told))
        if extras.coverage is not None:
            lower, upper = model.predict_interval(X, extras.coverage, **told)
            columns |= _by_target("lower", lower) | _by_target("upper", upper)
        if extras.quantiles:
            bounds = model.predict_quantiles(X, extras.quantiles, **told)
            for at, level in enumerate(extras.quantiles):
                columns |= _by_target(f"quantile_{level}", bounds[..., at])
    else:
        columns = {"log_density": model.score_samples(X)}
    if extras.novelty:
        columns["novelty"] = model.novelty(X, **told)
    if extras.reasons:
        by_target = reasons_for(model, X, extras.reasons, classes)
        for (number, found), at in product(enumerate(by_target, 1), range(by_target[0].effects.shape[1])):
            suffix = f"{at + 1}" if len(by_target) == 1 else f"{at + 1}_{number}"
            names, values = (pl.Series(each[:, at].tolist(), dtype=pl.String) for each in found[:2])
            columns |= {f"reason_{suffix}": names, f"value_{suffix}": values, f"effect_{suffix}": found.effects[:, at]}
    if extras.explain:
        positions, shares = model.explain(X, extras.explain, **told)
        # Without a file to refer to, these are Python's positions, and are named so.
        name, rows = ("row", origin.rows[positions]) if origin else ("position", positions)
        targets = training_targets(model, positions) if is_classifier(model) or is_regressor(model) else None
        for at in range(rows.shape[1]):
            columns |= {f"training_{name}_{at + 1}": rows[:, at], f"share_{at + 1}": shares[:, at]}
            columns |= {} if targets is None else _by_target(f"training_target_{at + 1}", targets[:, at])
    return pl.DataFrame(columns)


def beside(kept: pl.DataFrame, results: pl.DataFrame) -> pl.DataFrame:
    """The kept columns first. One that has a result's name gets a prefix."""
    columns, taken = [], {*kept.columns, *results.columns}
    for column in kept:
        name = column.name
        if name in results.columns:
            while name in taken:
                name = f"input_{name}"
            taken.add(name)
        columns.append(column.alias(name))
    return pl.DataFrame([*columns, *results])


def _by_target(name: str, values: np.ndarray) -> dict[str, Any]:
    columns = list(map(_as_column, values.reshape(len(values), -1).T))
    return {name: columns[0]} if len(columns) == 1 else {f"{name}_{at}": each for at, each in enumerate(columns, 1)}


def _as_column(values: np.ndarray) -> Any:
    if values.dtype != object:
        return values
    is_plain = all(isinstance(each, str | int | float) for each in values)
    return pl.Series(values.tolist() if is_plain else label_texts(values))


def _made_up_row(model: Any) -> pl.DataFrame:
    types = {column.name: pl.Datetime() if column.kind == "date" else pl.Float64() for column in model.schema_.columns}
    return pl.DataFrame([pl.Series(name, [0]).cast(dtype) for name, dtype in types.items()])
