"""Reads a user's file as features, a target and weights, and settles the task."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.validation import has_fit_parameter

from parzen.cli.models import Task, refuse_gaps
from parzen.cli.terminal import counted, listed_rows, note
from parzen.engine import Floats, Indices
from parzen.errors import InputError, quoted
from parzen.estimators.notices import limited_targets
from parzen.estimators.state import is_learned, takes_numbers_only, with_spellings
from parzen.io.grid import as_text, first_true
from parzen.io.marks import with_limits
from parzen.io.options import ReadOptions
from parzen.io.table import Table, read_table
from parzen.tables.labels import MOST_CLASSES

_FEW_CODES = 30  # up to this many whole numbers could be class codes


@dataclass(frozen=True)
class Roles:
    """What the user said about the columns."""

    targets: list[str]
    task: Task | None
    weight: str | None
    group: str | None
    ignore: list[str]
    categorical: list[str]
    text: list[str]


@dataclass(frozen=True)
class TrainingFile:
    table: Table
    task: Task
    targets: list[str]  # as the file names them; none for a density
    weight: str
    features: pl.DataFrame
    y: np.ndarray | None
    weights: Floats | None
    group: str  # the column that the user named, if any
    groups: pl.Series | None
    rows: Indices  # each row's number in the file
    text: dict[str, bool]  # by feature: whether the user asked for text, or for categories

    @property
    def without_target(self) -> int:
        return len(self.table.rows) - len(self.rows)


def fit_options(
    weights: Floats | None, groups: pl.Series | None, rows: Indices | slice = slice(None)
) -> dict[str, Any]:
    """Only those that were given, since not every estimator takes them."""
    options = {"sample_weight": weights, "groups": groups}
    return {name: values[rows] for name, values in options.items() if values is not None}


def read_training(data: str, reading: ReadOptions, roles: Roles) -> TrainingFile:
    table = _read(data, reading, roles)
    for line in table.notes:
        note(line)

    targets = [table.names[name] for name in roles.targets]
    weight = "" if roles.weight is None else table.names[roles.weight]
    group = "" if roles.group is None else table.names[roles.group]
    for target in targets:
        if target in (weight, group):
            other = "weight" if target == weight else "group"
            raise InputError(f"cannot be both the target and the {other}", file=table.file, column=target)
        if targets.count(target) > 1:
            raise InputError("is given as a target twice", file=table.file, column=target)

    is_kept = _have_a_target(table, targets)
    frame = table.frame.filter(is_kept)
    rows = table.rows.filter(is_kept)
    sides = {name: each.filter(is_kept) for name, each in table.sides.items()}

    # The group's column stays a feature, so that a known group is recognised; but a density is of new groups too.
    left_out = [*targets, weight, group] if roles.group in roles.ignore or not targets else [*targets, weight]
    features = pl.DataFrame({each.name: _feature(each, sides) for each in frame if each.name not in left_out})
    if not features.width:
        raise InputError("has no column to learn from", "Check --ignore and --separator", file=table.file)

    task: Task = "density"
    y = None
    if len(targets) > 1:
        task = "regress"
        y = np.column_stack([frame[name].to_numpy() for name in targets])
    elif targets:
        values = frame[targets[0]]
        task = roles.task or _guess_task(values, table.file)
        y = (_labels(values, table.file) if task == "classify" else values).to_numpy()
    note_limited_targets(limited_rows(sides, targets, rows))
    return TrainingFile(
        table,
        task,
        targets,
        weight,
        features,
        y,
        _weights(frame[weight], rows, table.file) if weight else None,
        group,
        _groups(frame, group, rows, table.file) if group else None,
        rows.to_numpy().astype(np.intp),
        _text_wishes(roles, table, features),
    )


def _read(data: str, reading: ReadOptions, roles: Roles) -> Table:
    targets = roles.targets
    weights = [] if roles.weight is None else [roles.weight]
    groups = [] if roles.group is None else [roles.group]
    if roles.task and not targets:
        raise InputError("--task needs a column to predict", "Give --target")
    if roles.task == "classify" and len(targets) > 1:
        raise InputError("several targets must be amounts", "Fit a model for each column of classes")
    return read_table(
        data,
        reading,
        ignore=[name for name in roles.ignore if name not in groups],
        categorical=roles.categorical + roles.text + groups,
        labels=targets if roles.task == "classify" else [],
        numbers=weights + (targets if roles.task == "regress" or len(targets) > 1 else []),
        required=targets,
    )


def _have_a_target(table: Table, targets: list[str]) -> pl.Series:
    """Among several, one is enough. A density needs none."""
    is_kept = pl.repeat(not targets, len(table.rows), eager=True)
    for name in targets:
        is_present = table.frame[name].is_not_null()
        if not is_present.any():
            raise InputError("has no values", "Fill it in, or name another", file=table.file, column=name)
        is_kept |= is_present
    missing_rows = table.rows.filter(~is_kept)
    note_missing_targets(len(missing_rows), missing_rows.head(5).to_list())
    return is_kept


def _feature(column: pl.Series, sides: dict[str, pl.Series]) -> pl.Series:
    """The reader has told categories from numbers already, so the estimator is not to judge again."""
    if column.name in sides and sides[column.name].count():
        return with_limits(column, sides[column.name])
    return column.cast(pl.Categorical) if column.dtype == pl.String else column


def limited_rows(sides: dict[str, pl.Series], targets: list[str], rows: pl.Series) -> list[int]:
    """The numbers of the rows in which a target is a detection limit."""
    return sorted({row for name in targets if name in sides for row in rows.filter(sides[name].is_not_null())})


def note_limited_targets(rows: list[int]) -> None:
    if rows:
        note(str(limited_targets(np.array(rows), listed_rows(rows, 5))))


def _text_wishes(roles: Roles, table: Table, features: pl.DataFrame) -> dict[str, bool]:
    categories = [table.names[name] for name in roles.categorical]
    texts = [table.names[name] for name in roles.text]
    other_roles = [table.names[name] for name in (*roles.targets, roles.group, *roles.ignore) if name in table.names]
    for name in texts:
        if name in categories or name in other_roles:
            raise InputError("is given two roles that conflict", "Choose one", file=table.file, column=name)
    wishes = dict.fromkeys(categories, False) | dict.fromkeys(texts, True)
    return {name: is_wanted for name, is_wanted in wishes.items() if name in features}


def reads_text(model: Any) -> bool:
    return hasattr(model, "text") and is_learned(model)


def check_text(model: Any, training: TrainingFile) -> None:
    if any(training.text.values()) and not reads_text(model):
        raise InputError("--text needs a --target, and the default --method and --bandwidth")


def fit_model(model: Any, training: TrainingFile) -> None:
    if takes_numbers_only(model):
        _require_numbers(training)
    check_text(model, training)
    if len(training.targets) > 1 and not hasattr(model, "bandwidth"):
        targets = training.table.frame.select(pl.selectors.by_name(training.targets))
        if any(column.null_count() > training.without_target for column in targets):
            raise InputError("--method srde needs every target in each row", "Fill the gaps, or use --method pnn")
    if reads_text(model):
        model.set_params(text=training.text or None)
    groups = training.groups if has_fit_parameter(model, "groups") else None
    with blaming(training.table.file):
        model.fit(training.features, training.y, **fit_options(training.weights, groups))
    spellings = tuple(training.table.spellings.values())
    model.model_ = with_spellings(model.model_, spellings)


def note_missing_targets(count: int, first_rows: list[int]) -> None:
    if count:
        note(f"Left out {counted(count, 'row')} without a target: {listed_rows(first_rows, 5, count)}.")


@contextmanager
def blaming(file: str) -> Iterator[None]:
    """Add the file's name to an estimator's complaint."""
    try:
        yield
    except InputError as error:
        blamed = error.file or file
        raise InputError(error.cause, error.remedy, file=blamed, row=error.row, column=error.column) from error


def _guess_task(target: pl.Series, file: str) -> Task:
    count = target.n_unique()
    if target.dtype == pl.String and max(_FEW_CODES, len(target) * 0.9) < count <= MOST_CLASSES:
        cause = f"holds text, such as {quoted(target[0])}, that differs in nearly every row"
        remedy = "Write amounts as plain numbers, or give another --target, or --task classify"
        raise InputError(cause, remedy, file=file, column=target.name)
    if target.dtype == pl.String or count <= 2:
        return "classify"
    if target.dtype.is_temporal():
        remedy = "Give --task classify, or predict a number of days"
        raise InputError("holds dates, which cannot be a target", remedy, file=file, column=target.name)
    if count <= min(_FEW_CODES, len(target) / 2) and (target == target.round()).all():
        cause = f"holds {count} different whole numbers, which could be classes or amounts"
        raise InputError(cause, "Give --task classify or --task regress", file=file, column=target.name)
    return "regress"


def _labels(target: pl.Series, file: str) -> pl.Series:
    """Integers where they spell the labels exactly, so that 10 sorts after 9 and 007 stays 007."""
    text = as_text(target)
    count = target.n_unique()
    if count > MOST_CLASSES:
        cause = f"has {count:,} classes, and the limit is {MOST_CLASSES:,}"
        raise InputError(cause, "If it is an amount, give --task regress", file=file, column=target.name)
    if count == 1:
        cause = f"holds only {quoted(text[0])}, so there is nothing to tell apart"
        raise InputError(cause, "Add rows of another class", file=file, column=target.name)
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.cast(pl.String).eq_missing(text).all() else text


def _weights(weights: pl.Series, rows: pl.Series, file: str) -> Floats:
    is_wrong = (weights < 0).fill_null(True)
    if (at := first_true(is_wrong)) is not None:
        cause = "the weight is " + ("missing" if weights[at] is None else "negative")
        raise InputError(cause, "Give a number from 0 up", file=file, row=rows[at], column=weights.name)
    return weights.to_numpy()


def _groups(frame: pl.DataFrame, name: str, rows: pl.Series, file: str) -> pl.Series:
    if name not in frame:
        raise InputError("has no values", "Fill it in, or name another", file=file, column=name)
    if (at := first_true(frame[name].is_null())) is not None:
        raise InputError(
            "the group is missing", "Give the row a group of its own", file=file, row=rows[at], column=name
        )
    return frame[name]


def _require_numbers(training: TrainingFile) -> None:
    """For a density that is not the learned one."""
    features = training.features
    rows = pl.Series(training.rows)
    file = training.table.file
    for column in features.select(pl.col(pl.Categorical)):
        if (at := first_true(column.is_not_null())) is not None:
            cause = f"{quoted(column[at])} is a category, and this density needs numbers or dates"
            remedy = "Leave the column out with --ignore, or use the default --method and --bandwidth"
            raise InputError(cause, remedy, file=file, row=rows[at], column=column.name)
    refuse_gaps(features, rows, file, "Fill it in, or use the default --method and --bandwidth")
