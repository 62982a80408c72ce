"""A density's fitted model: the weighted mean of its experts' densities."""

from dataclasses import dataclass

from parzen.density.interface import DensityExpert
from parzen.density.mixtures import Mixtures
from parzen.engine import Floats
from parzen.model.stack import Stack
from parzen.model.sums import log_mean


@dataclass(frozen=True, eq=False, kw_only=True)
class DensityStack(Stack[DensityExpert]):
    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def mixtures(self) -> tuple[Floats, list[Mixtures]]:
        """The weights of the experts that are mixtures, and those. Only a learned density has any."""
        experts = [expert for expert in self.experts if isinstance(expert, Mixtures)]
        return self.weights[[expert in experts for expert in self.experts]], experts

    def combined(self, answers: list[Floats]) -> Floats:
        """log(sum_e weight_e p_e)"""
        return log_mean(answers, self.weights)
