"""A mixture's copy on the card, kept for as long as the mixture lives."""

import math
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from parzen.engine.arrays import Floats
from parzen.engine.gpu import launch, loops
from parzen.engine.gpu.launch import EXACT, PRODUCT, RUN, STRIDE, TILE_ROWS, by_query, round_up, upload
from parzen.engine.mixture import Mixture

LARGEST = 1e15  # coordinates beyond it are left to float64, since their squares could overflow


class Centred(NamedTuple):
    """The rows in float32, in widths from their class's mean."""

    rows: Tensor
    weight_energies: Tensor
    values: Tensor
    radii: Tensor  # (classes, 1)


class Resident:
    """A kernel is 2^-(rate * radial(D) + weight energy) times its class's exp(log_offset).

    Each class is padded to the loops' alignment, and the last by a tile, with rows of infinite weight energy.
    """

    def __init__(self, mixture: Mixture) -> None:
        self.features = mixture.n_features
        self.exponential = mixture.kernel == "exponential"
        self.runs = max(math.ceil(self.features / RUN), 1)
        self.padded = self.runs * RUN if self.features >= RUN else max(self.features, 1)
        self.counts = np.diff(mixture.starts)
        self.lengths = round_up(self.counts, loops.ALIGNMENT.value)
        self.firsts = np.cumsum(self.lengths) - self.lengths
        self.shifts = self.firsts - mixture.starts[:-1]  # from a row's place in the mixture to its place here
        self.stride = round_up(int(self.lengths.sum()) + max(TILE_ROWS.values()), STRIDE)
        labels = np.repeat(np.arange(mixture.n_classes), self.counts)
        self.labels = upload(labels)
        self.places = upload(np.arange(len(labels)) + self.shifts[labels])
        has_rows = self.counts > 0
        class_starts = mixture.starts[:-1][has_rows]

        self.rows = self._lay_out(upload(mixture.centres), self.padded + 1)
        origins = np.zeros_like(mixture.scales)
        origins[has_rows] = np.add.reduceat(mixture.centres, class_starts) / self.counts[has_rows, None]
        self.origins = self._pad_features(origins)
        self.scales = self._pad_features(mixture.scales)

        log_weights = upload(mixture.weights).log()
        heaviest = self._class_maxima(log_weights)
        self.weight_energies = torch.full_like(self.rows[0], math.inf)
        self.weight_energies[self.places] = (heaviest[self.labels] - log_weights) / math.log(2)
        self.log_offsets = (upload(mixture.offsets) + heaviest)[:, None]
        self.rates = upload(mixture.sharpness[:, None] * (2 if self.exponential else 0.5) / math.log(2))
        self.sizes = upload(self.counts[:, None].astype(float))

        self.ids = self._lay_out(upload(mixture.ids[:, None]), 1)
        id_ranges = np.zeros((2, mixture.n_classes, 1), np.intp)
        id_ranges[0, has_rows, 0] = np.minimum.reduceat(mixture.ids, class_starts)
        id_ranges[1, has_rows, 0] = np.maximum.reduceat(mixture.ids, class_starts)
        self.least_ids, self.greatest_ids = upload(id_ranges)

        # Values are held as middle + unit * value, so that float32 keeps their differences at any size.
        middles = np.median(mixture.values, axis=0)
        units = np.abs(mixture.values - middles).max(axis=0, initial=1e-300)
        self.middles = upload(middles)
        self.units = upload(units)
        values = upload((mixture.values - middles) / units)
        self.values = self._lay_out(values, max(len(units), 1))

    @cached_property
    def centred(self) -> Centred:
        rows = self.rows.T[self.places]
        rows.sub_(self.origins[self.labels]).mul_(self.scales[self.labels])
        norms = rows.square().sum(1)
        rows[:, -1] = norms
        # A tile may overhang into the next class, whose rows must then be finite to count as zero.
        rows[~(norms < LARGEST**2)] = 0
        radii = self._class_maxima(norms.nan_to_num(math.inf)).sqrt()[:, None]
        return Centred(
            rows=self._lay_out(rows.float(), self.padded + 1),
            weight_energies=self.weight_energies.float(),
            values=self.values.float(),
            radii=radii,
        )

    def upload_queries(self, queries: Floats) -> Tensor:
        """The queries as (padded + 1, queries)."""
        return self._pad_features(queries).T

    def has_rows(self, leave_out: Tensor) -> Tensor:
        """Whether each class keeps any row for each query, as (classes, queries)."""
        return (self.sizes > 0) & ((self.least_ids != leave_out) | (self.greatest_ids != leave_out))

    def points(self, queries: Tensor) -> Tensor:
        """The queries in each class's centred coordinates, with their squared norms last."""
        points = (queries - self.origins[:, :, None]).mul_(self.scales[:, :, None])
        points[:, -1] = points.square().sum(1)
        return points

    def arguments(self, form: int, points: Tensor, leave_out: Tensor) -> tuple[Any, ...]:
        """What both loops take after their segments."""
        rows = self.rows if form == EXACT else self.centred.rows
        points = by_query(points.to(rows.dtype))
        leave_out = by_query(leave_out)
        return rows, points, self.scales, self.ids, leave_out, self.stride, len(leave_out), self.padded, self.runs

    def run(self, form: int) -> int:
        """How many features each of the `runs` holds."""
        return RUN if form == PRODUCT else max(math.ceil(self.features / self.runs), 1)

    def _lay_out(self, table: Tensor, height: int) -> Tensor:
        """A table with a line for each row, as (height, stride) with each row in its place."""
        laid_out = table.new_zeros(height, self.stride)
        laid_out[: table.shape[1], self.places] = table.T
        return laid_out

    def _pad_features(self, table: Floats) -> Tensor:
        return torch.nn.functional.pad(upload(table), (0, self.padded + 1 - self.features))

    def _class_maxima(self, by_row: Tensor) -> Tensor:
        return torch.segment_reduce(by_row, "max", lengths=upload(self.counts))


_residents: WeakKeyDictionary[Mixture, dict[torch.device, Resident]] = WeakKeyDictionary()


def resident(mixture: Mixture) -> Resident:
    copies = _residents.setdefault(mixture, {})
    device = launch.device()
    if device not in copies:
        copies[device] = Resident(mixture)
    return copies[device]
