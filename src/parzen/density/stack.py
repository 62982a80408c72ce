"""A density's fitted model: the weighted mean of its experts' densities."""

from dataclasses import dataclass

from parzen.density.interface import DensityExpert
from parzen.engine import Floats
from parzen.model.stack import Stack
from parzen.model.sums import log_mean


@dataclass(frozen=True, eq=False, kw_only=True)
class DensityStack(Stack[DensityExpert]):
    @property
    def n_outputs(self) -> int:
        return 1

    def combined(self, answers: list[Floats]) -> Floats:
        """log(sum_e weight_e p_e)"""
        return log_mean(answers, self.weights)
