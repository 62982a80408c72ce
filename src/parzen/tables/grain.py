"""Rounds cosines and logarithms, whose last bits depend on the library that computed them.

The cosines of 3 and 21 o'clock are equal, but not in their last bits. A rank or a box would tell them apart, and
another machine or runtime would then give another answer.
"""

import numpy as np

from parzen.engine import Floats

GRAIN = 2.0**-30


def to_grain(values: Floats) -> Floats:
    return np.rint(values / GRAIN) * GRAIN + 0.0  # and no negative zero
