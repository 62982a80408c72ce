"""The candidates for a density's stack, each with its log density of the draws that it has not seen."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parzen.density.draws import Draws
from parzen.density.em import Growth
from parzen.density.mixtures import log_densities
from parzen.density.parts import Parts
from parzen.density.space import Space
from parzen.engine import Floats

DOUBLINGS = 7
_MOST_COVARIANCES = 2e6  # values, in one mixture
_WIDENING = 3.0
_WORTH_GOING_ON = 0.003  # nats a draw


class Member(NamedTuple):
    space: Space
    by_fold: dict[int, Parts]  # each without that fold
    held_out: Floats


def members_in(space: Space, draws: Draws, rng: np.random.Generator, advance: Callable[[], None]) -> list[Member]:
    """One part; the same but wider, which makes the tails safe; and ever more parts, while they add something."""
    seen, folds = space(draws.points, with_gaps=True), np.unique(draws.folds).tolist()
    for at, (axis, source) in enumerate(zip(space.axes, space.sources, strict=True)):
        if axis.period:  # the draws are cut already
            seen.scores[:, at] = axis(draws.points[:, source])[0]
    fitted = [(draws.folds != fold) | (fold < 0) for fold in folds]
    growths = [Growth(seen.only(each), draws.counts[each], space.levels, rng).mixtures() for each in fitted]

    def judged(mixtures: list[Parts]) -> Member:
        logs = np.empty(len(draws.counts))
        for fold, parts in zip(folds, mixtures, strict=True):
            logs[draws.folds == fold] = log_densities(space, parts, draws.points[draws.folds == fold], with_gaps=True)
        advance()
        return Member(space, dict(zip(folds, mixtures, strict=True)), logs)

    first = judged(list(map(next, growths)))
    widening = np.array([1.0 if axis.period else _WIDENING for axis in space.axes])
    members, so_far = [first, judged([parts.scaled(widening) for parts in first.by_fold.values()])], first.held_out
    size = sum(block.covariances.size for block in first.by_fold[folds[0]].blocks)
    for doubling in range(1, DOUBLINGS if len(folds) > 1 else 0):
        if size * 2**doubling > _MOST_COVARIANCES:
            break
        members.append(latest := judged(list(map(next, growths))))
        gains = np.logaddexp(latest.held_out - so_far + np.log(0.3), np.log(0.7))
        so_far = np.logaddexp(so_far, latest.held_out) - np.log(2)
        if doubling > 2 and np.average(gains, weights=draws.counts) < _WORTH_GOING_ON:
            break
    return members
