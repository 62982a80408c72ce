"""Makes the weighted mean of a regressor's held-out predictions that of its targets."""

from dataclasses import replace

import numpy as np

from parzen.engine import Floats
from parzen.tables.statistics import steady_sum
from parzen.targets.stack import Level, TargetStack
from parzen.validation.holdout import Holdout

_ROUNDS = 3  # an edge takes back some of each correction


def levelled(stack: TargetStack, held_out: list[Floats], holdout: Holdout, excess: Floats) -> TargetStack:
    """With the weighted mean of the held-out predictions made the targets', and then raised by `excess`.

    Targets that are never negative are scaled, which leaves the small ones small. Others are shifted.
    """
    weights = holdout.rows.weights[holdout.queries]
    shares = weights / weights.sum()
    predicted = stack.combined(held_out)
    wanted = shares @ predicted + _bias(shares[:, None] * (holdout.targets - predicted), holdout.trust)

    level, is_scaled = stack.level, (stack.edges[0] >= 0) & (wanted > 0)
    for _ in range(_ROUNDS):
        reached = shares @ replace(stack, level=level).combined(held_out)
        factors = np.divide(wanted, reached, out=np.ones_like(wanted), where=is_scaled & (reached > 0))
        level = Level(level.factors * factors, level.offsets + (wanted - reached) * ~is_scaled)
    return replace(stack, level=level._replace(offsets=level.offsets + excess))


def _bias(parts: Floats, trust: Floats) -> Floats:
    """m max(1 - sum (1 - trust) a^2 / m^2, 0), for the queries' parts a of the mean residual m.

    That is all of it, unless they are only a sample, or it comes from a giant weight or two.
    """
    bias = np.array([steady_sum(each) for each in parts.T])
    noise = (1 - trust) @ (parts / np.where(bias, bias, 1)).clip(-1e100, 1e100) ** 2
    return bias * np.maximum(1 - noise, 0)
