"""`--priors` and `--costs`: which mistakes a classifier is to avoid most."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from parzen.cli.models import SavedModel, class_names
from parzen.cli.training import TrainingFile
from parzen.engine import Floats
from parzen.errors import InputError, listed, quoted
from parzen.io.table import read_table
from parzen.tables.table import level_text, parse_number

_SHARE = re.compile(r"\s*(.+?)\s*=\s*([-+.\deE]+)\s*(%?)\s*(?:[,;]|$)")


@dataclass(frozen=True)
class Rule:
    """As they were typed."""

    priors: str | None = None
    costs: str | None = None

    def for_training(self, training: TrainingFile) -> dict[str, Any]:
        if training.task != "classify" or training.y is None:
            return self.settings(None)
        labels = np.unique(training.y).tolist()
        return self.settings([level_text(label) for label in labels])

    def applied_to(self, saved: SavedModel) -> SavedModel:
        classes = class_names(saved.estimator) if saved.task == "classify" else None
        saved.estimator.set_params(**self.settings(classes))
        return saved

    def settings(self, classes: list[str] | None) -> dict[str, Any]:
        """The estimator's parameters, for a model with these classes, or with none."""
        if classes is None and (self.priors is not None or self.costs is not None):
            raise InputError("--priors and --costs are for a classifier", "Leave them out, or give --task classify")
        found: dict[str, Any] = {}
        if classes is not None and self.priors is not None:
            found["priors"] = _priors(self.priors, classes)
        if classes is not None and self.costs is not None:
            found["costs"] = None if self.costs == "none" else _costs(self.costs, classes)
        return found


def _priors(text: str, classes: list[str]) -> Any:
    if text in ("uniform", "training"):
        return None if text == "training" else text
    found = _SHARE.findall(text)
    shares = [parse_number(number) for _, number, _ in found]
    if _SHARE.sub("", text).strip() or not found or None in shares:
        example = ",".join(f"{name}=1" for name in classes[:2])
        raise InputError(
            f"--priors {quoted(text)} is not understood", f"Give uniform, training, or shares like {example}"
        )
    priors = np.array(shares, float) / [100 if per_cent else 1 for _, _, per_cent in found]
    if not (np.isfinite(priors).all() and (priors >= 0).all() and priors.any()):
        raise InputError("--priors must be finite, not negative, and not all zero")
    names = [name for name, _, _ in found]
    return priors[_order(names, classes, "--priors")]


def _costs(file: str, classes: list[str]) -> Floats:
    """A row for each true class, named in the first column, and a column for each prediction."""
    first, *names = read_table(file).column_notes
    columns = [names[at] for at in _order(names, classes, "the header", file)]
    table = read_table(file, labels=[first])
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


def _order(names: list[str], classes: list[str], where: str, file: str | None = None) -> list[int]:
    """Where each class is among the names. Case counts only if it tells two classes apart."""
    case_matters = len({each.casefold() for each in classes}) < len(classes)
    key = str if case_matters else str.casefold
    given = [key(each.strip()) for each in names]
    wanted = [key(each.strip()) for each in classes]
    if sorted(given) != sorted(wanted):
        raise InputError(f"{where} names {listed(names)}", f"Name each class once: {listed(classes)}", file=file)
    return [given.index(each) for each in wanted]
