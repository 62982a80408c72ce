"""The density of fixed widths and of the rules: the weighted mean of one Gaussian on every row."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from parzen.average.experts import KernelAverage
from parzen.density.axis import Axis
from parzen.density.gaussians import Gaussians, in_blocks
from parzen.density.interface import Centres, DensityExpert, PlainMixture
from parzen.density.parts import Parts
from parzen.density.space import Levels, Space
from parzen.engine import Engine, Floats, Indices
from parzen.model.coordinates import Coordinates
from parzen.model.interface import HeldOut
from parzen.model.sums import LogSums, held_out_log_sums
from parzen.model.windows import Windows
from parzen.tables.encoding import Encoding
from parzen.tables.rows import Rows
from parzen.validation.holdout import Holdout


@dataclass(frozen=True, eq=False)
class DensityAverage(KernelAverage, DensityExpert):
    def finish(self, engine: Engine, whole: LogSums, queries: Floats, totals: Floats) -> Floats:
        return whole.log_sums - np.log(totals.sum())

    def held_out(self, engine: Engine, holdout: Holdout) -> HeldOut:
        log_sums, _ = held_out_log_sums(engine, self.mixture(holdout.rows), holdout)
        return HeldOut(log_sums - np.log(holdout.staying)[:, None], np.zeros(len(log_sums)))

    def as_mixture(self, rows: Rows) -> PlainMixture:
        """One standard Gaussian, on axes whose unit is the kernel's width."""
        widths = self.widths(rows)[0]
        axes = tuple(Axis(0.0, width, 0.0) for width in widths.tolist())
        no_coordinates = Encoding.of([])
        no_levels = Levels(no_coordinates, no_coordinates, np.zeros(1, np.intp))
        space = Space(np.arange(len(widths)), axes, no_levels)

        blocks = []
        for columns in in_blocks(len(widths)):
            count = len(columns)
            blocks.append(Gaussians(columns, np.zeros((1, count)), np.eye(count)[None]))
        parts = Parts(np.ones(1), tuple(blocks), np.empty((1, 0)))

        centres = Centres(rows.points / widths, np.zeros(len(rows.points), np.intp), rows.weights)
        return PlainMixture(space, parts, centres)

    def marginal(self, rows: Rows, columns: Indices, of_columns: Rows) -> Self:
        coordinates = Coordinates(of_columns.schema.plain, np.arange(len(columns)))
        return type(self)(Windows.gaussian(coordinates, self.widths(rows)[:, columns]))
