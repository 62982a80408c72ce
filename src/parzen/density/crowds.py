"""A mixture without the parts that suit a point best. Like outliers get such parts to themselves."""

import numpy as np

from parzen.engine import Floats

_CROWD = 0.05  # the largest share of the rows that can be outliers of one kind


def log_shares_kept(log_joints: Floats, weights: Floats) -> Floats:
    """(parts, points): how much of each part is left, once the weight that is densest at the point is taken away."""
    densest_first = np.argsort(np.log(weights)[:, None] - log_joints, axis=0, kind="stable")
    in_order = weights[densest_first]
    beyond_the_crowd = np.cumsum(in_order, axis=0) - _CROWD
    kept = np.empty(log_joints.shape)
    np.put_along_axis(kept, densest_first, (beyond_the_crowd / in_order).clip(0, 1), axis=0)
    with np.errstate(divide="ignore"):
        return np.log(kept)
