"""Chooses which classes of a mixture are summed on a grid, and sums exactly wherever the grid is not to be trusted."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from parzen.engine.arrays import Floats
from parzen.engine.cpu import grid
from parzen.engine.cpu.bins import binned
from parzen.engine.cpu.grid import Frame
from parzen.engine.mixture import Mixture
from parzen.memo import once_per_model

_FEWEST_ROWS = 10_000
_NODES_PER_ROW = 24
_MOST_NODES = 25e6
_TAILS = (0, 1e-4, 1e-3, 1e-2)  # shares of the rows that may lie beyond each side of a grid
_SAMPLE = 20_000
_TRUSTED = 1e-3 / 2  # of a sum, for what is not the grid's relative error
_NEGLECT = 1e-6  # of a sum, for the rows beyond the grid
_TERMS_BEFORE_A_TREE = 4  # for each row: summing so many takes a third as long as building one
_TERMS_FOR_A_QUERY = 3000  # finding a query's bins takes as long as summing these


class RowByRow(Protocol):
    def __call__(self, mixture: Mixture, queries: Floats, is_exact: bool = False) -> Floats:
        """Log sums without a grid."""


@dataclass(eq=False)
class _Class:
    rows: Mixture
    frame: Frame | None = None
    nodes: Floats | None = None  # in units of the heaviest weight
    outside: Mixture | None = None
    spent: int = 0  # on sums by bins so far, in terms

    def log_sums(self, queries: Floats, row_by_row: RowByRow) -> Floats:
        if self.frame is None or self.nodes is None:
            return row_by_row(self.rows, queries)[:, 0]
        sums = grid.gathered(self.frame, self.nodes, queries)
        log_unit, log_error = _log_units(self.rows)
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(sums) + log_unit
        if self.outside is not None:
            log_weight = self.outside.offsets[0] + math.log(self.outside.weights.sum())
            at_most = log_weight - self.frame.depths(queries) ** 2 / 2
            near = np.flatnonzero(at_most > logs + math.log(_NEGLECT))
            logs[near] = np.logaddexp(logs[near], row_by_row(self.outside, queries[near])[:, 0])

        is_trusted = logs >= log_error - math.log(_TRUSTED)
        untrusted = np.flatnonzero(~is_trusted)
        logs[untrusted] = self._exact_log_sums(queries[untrusted], row_by_row)
        return logs

    def _exact_log_sums(self, queries: Floats, row_by_row: RowByRow) -> Floats:
        """By bins, until a tree would pay. Both are exact, so it changes no answer which is taken."""
        logs = np.empty(len(queries))
        budget = _TERMS_BEFORE_A_TREE * len(self.rows.centres)
        for at, query in enumerate(queries):
            n_left = len(queries) - at
            if self.spent + n_left * _TERMS_FOR_A_QUERY > budget:
                logs[at:] = row_by_row(self.rows, queries[at:], is_exact=True)[:, 0]
                self.spent = budget
                break
            logs[at], n_terms = binned(self.rows).log_sum(query)
            self.spent += n_terms + _TERMS_FOR_A_QUERY
        return logs


def log_sums_on_grids(mixture: Mixture, queries: Floats, row_by_row: RowByRow) -> Floats | None:
    """None if no class suits a grid."""
    is_plain = mixture.kernel == "gaussian" and 0 < mixture.n_features <= grid.MOST_FEATURES
    if not is_plain or len(mixture.centres) < _FEWEST_ROWS:
        return None
    classes = _classes(mixture)
    if not classes:
        return None
    return np.column_stack([each.log_sums(queries, row_by_row) for each in classes])


@once_per_model
def _classes(mixture: Mixture) -> list[_Class]:
    if np.diff(mixture.starts).max() < _FEWEST_ROWS:
        return []
    classes = []
    for label in range(mixture.n_classes):
        rows = _part(mixture, label, mixture.members(label))
        classes.append(_on_a_grid(rows))
    return classes if any(each.frame is not None for each in classes) else []


def _on_a_grid(rows: Mixture) -> _Class:
    frame = _frame(rows) if len(rows.centres) >= _FEWEST_ROWS else None
    if frame is None:
        return _Class(rows)
    nodes, is_outside = grid.blurred(frame, rows.centres, rows.weights / rows.weights.max())
    outside = _part(rows, 0, is_outside) if is_outside.any() else None
    return _Class(rows, frame, nodes, outside)


def _frame(rows: Mixture) -> Frame | None:
    """Where the grid would be mostly empty, the kernels are narrow, and the tree skips most of them."""
    centres = rows.centres
    scales = rows.scales[0] * math.sqrt(rows.sharpness[0])
    if not (np.abs(np.log10(scales)) < 150).all():  # their squares must be numbers
        return None

    most_nodes = min(_NODES_PER_ROW * len(centres), _MOST_NODES)
    sample = centres[:: len(centres) // _SAMPLE + 1]
    for tail in _TAILS:
        if tail:
            low, high = np.quantile(sample, [tail, 1 - tail], axis=0)
        else:
            low = np.array([column.min() for column in centres.T])
            high = np.array([column.max() for column in centres.T])
        frame = Frame.around(low, high, scales, most_nodes)
        if frame is not None:
            return frame
    return None


def _part(mixture: Mixture, label: int, rows: slice | np.ndarray) -> Mixture:
    centres = mixture.centres[rows]
    return replace(
        mixture,
        centres=centres,
        weights=mixture.weights[rows],
        values=mixture.values[rows],
        ids=mixture.ids[rows],
        starts=np.array([0, len(centres)]),
        scales=mixture.scales[[label]],
        sharpness=mixture.sharpness[[label]],
        offsets=mixture.offsets[[label]],
    )


@once_per_model
def _log_units(rows: Mixture) -> tuple[float, float]:
    """The log sum that a value of 1 on the grid stands for, and that of its absolute error."""
    error = grid.MOST_FEATURES * grid.ABSOLUTE_ERROR * rows.weights.sum()
    log_unit = rows.offsets[0] + math.log(rows.weights.max())
    log_error = rows.offsets[0] + math.log(error)
    return log_unit, log_error
