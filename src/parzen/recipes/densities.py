"""The density's recipe: Gaussian mixtures on warped columns, and a kernel on every row."""

import numpy as np

from parzen import progress
from parzen.density.average import DensityAverage
from parzen.density.draws import Draws
from parzen.density.kernel_widths import cluster_kernels
from parzen.density.mixtures import DOUBLINGS, Pool, grow_members, weigh_members
from parzen.density.spaces import spaces_of
from parzen.density.stack import DensityStack
from parzen.recipes.request import Request
from parzen.tables.rows import Rows


def fit_density(rows: Rows, request: Request) -> DensityStack:
    if not request.is_learned:
        average = DensityAverage(request.windows_by_rule(rows).windows)
        return DensityStack(experts=(average,), weights=np.ones(1), **request.stack_fields(rows))

    with progress.steps("Learning the density", 3 * DOUBLINGS + 4) as advance:
        context = request.context(rows, advance)

        # 1. Draw a bounded sample, in folds.
        draws = Draws.of(rows, request.engine, request.rng)

        # 2. Warp the numbers in up to three ways.
        spaces, unrounded = spaces_of(rows, draws, request.stated, request.rng)
        draws = draws._replace(points=unrounded)

        # 3. Grow mixtures in each space.
        members = grow_members(spaces, draws, context)

        # 4. Weigh them by their held-out likelihood.
        members, member_weights = weigh_members(members, draws)
        pool = Pool.of(spaces, members, member_weights, draws)

        # 5. Add a kernel on every row.
        kernels, kernel_share = cluster_kernels(rows, draws, members, member_weights, pool.held_out(draws), context)

    weights = np.r_[kernel_share, (1 - kernel_share) * pool.weights]
    return DensityStack(experts=(kernels, *pool.experts), weights=weights, **request.stack_fields(rows))
