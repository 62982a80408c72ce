"""The columns that `parzen predict` writes for a batch of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier, is_regressor

from parzen.cli.models import SavedModel, class_names, features_for
from parzen.compact.stacks import Compact
from parzen.engine import Floats, Indices
from parzen.errors import InputError
from parzen.model.grouping import check_told
from parzen.report.reasons import Reasons, odd_cells, reasons_for, training_targets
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
        is_density = saved.task == "density"
        for option, asked, method, remedy in [
            ("--novelty", self.novelty, "novelty", "Fit with --method pnn"),
            ("--explain", self.explain, "explain", "Fit with --method pnn"),
            ("--reasons", self.reasons, "reasons" if is_density else "contributions", "Fit with --method pnn"),
            ("--coverage", self.coverage is not None, "predict_interval", "It needs a GRNNRegressor"),
            ("--quantiles", self.quantiles, "predict_quantiles", "It needs a GRNNRegressor"),
        ]:
            if asked and not hasattr(saved.estimator, method):
                raise InputError(f"{name} has no {option}", remedy, file=saved.file)
        if self.reasons and is_density and saved.estimator.schema_.numbers_only:
            raise InputError("a density of fixed widths has no --reasons", "Fit without --bandwidth", file=saved.file)
        if self.group is not None:
            check_told(saved.estimator.grouping_)
            if self.reasons or is_density:
                raise InputError("--group goes with neither --reasons nor a density", "Leave it out")
        if self.coverage is not None and not 0 < self.coverage < 1:
            raise InputError("--coverage must lie between 0 and 1", "For 90%, give 0.9")


def quantile_levels(option: str | None) -> tuple[float, ...]:
    if option is None:
        return ()
    levels = [parse_number(each.strip()) or 0.0 for each in option.split(",")]
    if not all(0 < level < 1 for level in levels):
        raise InputError("--quantiles takes numbers between 0 and 1", "Write them like 0.1,0.5,0.9")
    return tuple(dict.fromkeys(levels))


def answers(
    model: Any, frame: pl.DataFrame, extras: Extras, origin: Origin | None, groups: pl.Series | None = None
) -> pl.DataFrame:
    """One row for each of `frame`, which holds the model's columns."""
    if frame.is_empty():  # estimators refuse an empty table, so a made-up row gives the columns
        return answers(model, _made_up_row(model), extras, origin).clear()
    X = features_for(model, frame)
    options = {} if groups is None else {"groups": groups}

    names = origin.targets if origin else []
    classes = None
    if is_classifier(model):
        logs = model.predict_log_proba(X, **options)
        labels = model.decide(logs)
        classes = np.searchsorted(model.classes_, labels)
        columns = {"prediction": _as_column(labels)}
        for name, probabilities in zip(class_names(model), np.exp(logs.T), strict=True):
            columns[f"probability_{name}"] = probabilities
    elif is_regressor(model):
        columns = _regression_columns(model, X, extras, options, names)
    else:
        columns = {"log_density": model.score_samples(X)}

    if extras.novelty:
        columns["novelty"] = model.novelty(X, **options)
    if extras.reasons and "log_density" in columns:
        columns |= _reason_columns([odd_cells(model, X, extras.reasons)], names)
    elif extras.reasons:
        parts = model.contributions(X).parts
        columns |= _reason_columns(reasons_for(model, X, parts, extras.reasons, classes), names)
    if extras.explain:
        positions, shares = model.explain(X, extras.explain, **options)
        columns |= _explanation_columns(model, positions, shares, origin)
    return pl.DataFrame(columns)


def _regression_columns(
    model: Any, X: pl.DataFrame, extras: Extras, options: dict[str, Any], names: list[str]
) -> dict[str, Any]:
    columns = _by_target("prediction", model.predict(X, **options), names)
    if extras.coverage is not None:
        lower, upper = model.predict_interval(X, extras.coverage, **options)
        columns |= _by_target("lower", lower, names)
        columns |= _by_target("upper", upper, names)
    if extras.quantiles:
        bounds = model.predict_quantiles(X, extras.quantiles, **options)
        for at, level in enumerate(extras.quantiles):
            columns |= _by_target(f"quantile_{level}", bounds[..., at], names)
    return columns


def _reason_columns(by_target: list[Reasons], names: list[str]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for target, reasons in zip(_suffixes(names, len(by_target)), by_target, strict=True):
        for at in range(reasons.effects.shape[1]):
            suffix = f"{at + 1}{target}"
            columns[f"reason_{suffix}"] = pl.Series(reasons.columns[:, at].tolist(), dtype=pl.String)
            columns[f"value_{suffix}"] = pl.Series(reasons.values[:, at].tolist(), dtype=pl.String)
            if reasons.expected is not None:
                columns[f"expected_{suffix}"] = pl.Series(reasons.expected[:, at].tolist(), dtype=pl.String)
            columns[f"effect_{suffix}"] = pl.Series(reasons.effects[:, at], nan_to_null=True)
    return columns


def _explanation_columns(model: Any, positions: Indices, shares: Floats, origin: Origin | None) -> dict[str, Any]:
    # Without a file to refer to, these are Python's positions, and are named so.
    name = "training_row" if origin else "training_position"
    rows = origin.rows[positions] if origin else positions
    if isinstance(model.model_, Compact):
        name, rows = "prototype", positions + 1
    targets = training_targets(model, positions) if is_classifier(model) or is_regressor(model) else None

    columns: dict[str, Any] = {}
    for at in range(rows.shape[1]):
        columns[f"{name}_{at + 1}"] = rows[:, at]
        columns[f"share_{at + 1}"] = shares[:, at]
        if targets is not None:
            columns |= _by_target(f"training_target_{at + 1}", targets[:, at], origin.targets if origin else [])
    return columns


def beside(kept: pl.DataFrame, results: pl.DataFrame) -> pl.DataFrame:
    """The kept columns first. One that has a result's name gets a prefix."""
    columns = []
    taken = {*kept.columns, *results.columns}
    for column in kept:
        name = column.name
        if name in results.columns:
            while name in taken:
                name = f"input_{name}"
            taken.add(name)
        columns.append(column.alias(name))
    return pl.DataFrame([*columns, *results])


def _by_target(name: str, values: np.ndarray, targets: list[str]) -> dict[str, Any]:
    by_row = values.reshape(len(values), -1)
    columns = [_as_column(each) for each in by_row.T]
    return {name + suffix: column for suffix, column in zip(_suffixes(targets, len(columns)), columns, strict=True)}


def _suffixes(targets: list[str], count: int) -> list[str]:
    """For the columns of several targets: their names in the training file, or else their numbers."""
    if count == 1:
        return [""]
    return [f"_{target}" for target in (targets if len(targets) == count else range(1, count + 1))]


def _as_column(values: np.ndarray) -> Any:
    if values.dtype != object:
        return values
    is_plain = all(isinstance(each, str | int | float) for each in values)
    return pl.Series(values.tolist() if is_plain else label_texts(values))


def _made_up_row(model: Any) -> pl.DataFrame:
    types = {column.name: pl.Datetime() if column.kind == "date" else pl.Float64() for column in model.schema_.columns}
    return pl.DataFrame([pl.Series(name, [0]).cast(dtype) for name, dtype in types.items()])
