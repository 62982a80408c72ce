"""`--priors`, `--costs` and `--threshold`: which mistakes a classifier is to avoid most."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from parzen.cli.models import SavedModel
from parzen.cli.training import TrainingFile
from parzen.engine import Floats
from parzen.errors import InputError, listed, quoted
from parzen.io.options import ReadOptions
from parzen.io.table import read_table
from parzen.tables.table import label_texts, parse_number

_SHARE = re.compile(r"\s*(.+?)\s*=\s*([-+.\deE]+)\s*(%?)\s*(?:[,;]|$)")


@dataclass(frozen=True)
class Rule:
    """As they were typed."""

    priors: str | None = None
    costs: str | None = None
    thresholds: list[str] | None = None

    def for_training(self, training: TrainingFile) -> dict[str, Any]:
        if training.task != "classify" or training.y is None:
            return self.settings(None)
        return self.settings(np.unique(training.y))

    def applied_to(self, saved: SavedModel) -> SavedModel:
        classes = saved.estimator.classes_ if saved.task == "classify" else None
        saved.estimator.set_params(**self.settings(classes))
        return saved

    def settings(self, classes: np.ndarray | None) -> dict[str, Any]:
        """The estimator's parameters, for a model with these classes, or with none."""
        if classes is None:
            if self != Rule():
                remedy = "Leave them out, or give --task classify"
                raise InputError("--priors, --costs and --threshold are for a classifier", remedy)
            return {}
        names = label_texts(classes)
        found: dict[str, Any] = {}
        if self.priors is not None:
            found["priors"] = _priors(self.priors, names)
        if self.costs == "none":
            found["costs"] = None
        elif self.costs is not None:
            found["costs"] = _costs(self.costs, names)
            found["thresholds"] = None  # a saved one would overrule the costs that were just asked for
        if self.thresholds:
            found["thresholds"] = _thresholds(",".join(self.thresholds), classes)
        return found


def _shares(text: str) -> list[tuple[str, float]]:
    """The names and numbers in a text like a=0.2,b=30%. Nothing, unless all of it is understood."""
    shares = []
    for name, digits, per_cent in _SHARE.findall(text):
        number = parse_number(digits)
        if number is None:
            return []
        shares.append((name, number / 100 if per_cent else number))
    return [] if _SHARE.sub("", text).strip() else shares


def _priors(text: str, classes: list[str]) -> Any:
    if text in ("uniform", "training"):
        return None if text == "training" else text
    shares = _shares(text)
    if not shares:
        example = ",".join(f"{name}=1" for name in classes[:2])
        raise InputError(
            f"--priors {quoted(text)} is not understood", f"Give uniform, training, or shares like {example}"
        )
    priors = np.array([share for _, share in shares])
    if not (np.isfinite(priors).all() and (priors >= 0).all() and priors.any()):
        raise InputError("--priors must be finite, not negative, and not all zero")
    names = [name for name, _ in shares]
    return priors[_order(names, classes, "--priors")]


def _thresholds(text: str, classes: np.ndarray) -> dict[Any, float] | None:
    """By the classes' own labels."""
    if text == "none":
        return None
    names = label_texts(classes)
    shares = _shares(text)
    if not shares:
        remedy = f"Name the class and its probability, like {quoted(names[0] + '=0.2')}"
        raise InputError(f"--threshold {quoted(text)} is not understood", remedy)

    key = _name_key(names)
    labels = dict(zip(map(key, names), classes.tolist(), strict=True))
    thresholds = {}
    for name, probability in shares:
        if key(name) not in labels:
            raise InputError(f"--threshold names {quoted(name)}", f"Name one of the classes: {listed(names)}")
        if labels[key(name)] in thresholds:
            raise InputError(f"--threshold names {quoted(name)} twice")
        if not 0 < probability < 1:
            raise InputError("--threshold must lie between 0 and 1", "For one in five, give 0.2 or 20%")
        thresholds[labels[key(name)]] = probability
    return thresholds


def _costs(file: str, classes: list[str]) -> Floats:
    """A row for each true class, named in the first column, and a column for each prediction."""
    options = ReadOptions(header_row=_header_row(file, classes))
    first, *names = read_table(file, options).column_notes
    columns = [names[at] for at in _order(names, classes, "the header", file)]
    table = read_table(file, options, labels=[first])
    row_names = table.frame[first].fill_null("").to_list()
    order = _order(row_names, classes, "the first column", file)

    costs = np.full((len(classes), len(classes)), np.nan)
    for at, name in enumerate(columns):
        if name in table.frame:
            if table.kinds[name] != "number":
                raise InputError("holds text, where costs are needed", "Write plain numbers", file=file, column=name)
            costs[:, at] = table.frame[name].to_numpy()[order]
    np.fill_diagonal(costs, np.nan_to_num(costs.diagonal()))
    if not np.isfinite(costs).all():
        true, predicted = np.argwhere(~np.isfinite(costs))[0]
        row = table.rows[order[true]]
        raise InputError("has no cost", "Give a number", file=file, row=row, column=columns[predicted])
    return costs


def _header_row(file: str, classes: list[str]) -> int | None:
    """The reader cannot tell a header of numbers from a row of costs. It is the row above the classes' own."""
    if any(parse_number(name) is None for name in classes):
        return None
    rows = read_table(file, ReadOptions(header_row=0), labels=["column 1"]).rows
    above_classes = max(rows[-len(classes) :][0] - 1, 1)
    return int(min(rows[0], above_classes))


def _order(names: list[str], classes: list[str], where: str, file: str | None = None) -> list[int]:
    """Where each class is among the names."""
    key = _name_key(classes)
    given = list(map(key, names))
    wanted = list(map(key, classes))
    if sorted(given) != sorted(wanted):
        raise InputError(f"{where} names {listed(names)}", f"Name each class once: {listed(classes)}", file=file)
    return [given.index(each) for each in wanted]


def _name_key(classes: list[str]) -> Callable[[str], str]:
    """What a typed name shares with its class. Case counts only if it tells two classes apart."""
    case_matters = len({each.casefold() for each in classes}) < len(classes)
    return lambda name: name.strip() if case_matters else name.strip().casefold()
