"""Worst-case bounds on the rounding errors of the float32 forms, which decide where each may be used."""

import math

import torch
from torch import Tensor

from parzen.engine.gpu.launch import PRODUCT, RUN
from parzen.engine.gpu.resident import LARGEST, Resident

# The accuracy contract, less what the sums take of it: in a segment, 128 tiles that each rescale by an
# approximate exp2 and add (6 units), and 64 additions within a tile, or 5e-5 in all.
ABSOLUTE_ERROR = 9e-4
RELATIVE_ERROR = 9e-6

_UNIT_ROUNDOFF = 2.0**-24

# The error of one run of q.x, in units of 2^-24 sum |q_i x_i|. Triton's "tf32x3" rounds each factor to 11
# bits, keeps the remainder, sums three products from zero on the tensor cores, and adds the run to the
# others in ordinary float32. PTX promises single precision in that sum, but neither order nor rounding.
_RUN_ERROR = (
    2  # rounding both coordinates to float32
    + 2 * 4  # each remainder is at most 2^-11 of its factor, and is cut to 11 bits
    + 4  # the product of the remainders is left out
    + 2 * (RUN + 2)  # a whole last place for each leading product, for the lesser sum and for the result
    + 2  # the lesser sum's own rounding, and terms of second order
)


def log_sum_error(model: Resident, form: int, norms: Tensor, energies: Tensor) -> Tensor:
    """A bound on the error in log sums of 2^-energy, for queries this far from their classes' means.

    A row's error is concave in its energy, whose share-weighted mean is at most the sum's + log2(rows).
    """
    radii = model.centred.radii
    steps = model.run(form) + model.runs + 4
    typical = energies.clamp(min=0) + model.sizes.log2() + 1
    distance = typical / model.rates if model.exponential else (typical / model.rates).sqrt()
    row = torch.minimum(radii, norms + distance)
    shift = _UNIT_ROUNDOFF * (norms + row) + 1e-30  # from rounding the coordinates
    if form == PRODUCT:  # the norms are rounded and added, and together are at most D + 2 |q| |x|
        radial = _UNIT_ROUNDOFF * (4 * distance**2 + 2 * (_RUN_ERROR + model.runs + 2) * norms * row) + 1e-18
    elif model.exponential:
        radial = _UNIT_ROUNDOFF * steps * distance + shift
    else:
        radial = _UNIT_ROUNDOFF * steps * distance**2 + shift * (2 * distance + shift) + 1e-30
    error = math.log(2) * (model.rates * radial + 4 * _UNIT_ROUNDOFF * typical)
    return error.where(norms + radii < LARGEST, math.inf)


def is_promising(model: Resident, form: int, norms: Tensor, relative: float) -> Tensor:
    """Whether a form could be accurate enough, judged by how far each query is from each class's rows."""
    gap = (norms - model.centred.radii).clamp(min=0)
    energies = model.rates * (gap if model.exponential else gap**2)
    return log_sum_error(model, form, norms, energies) < ABSOLUTE_ERROR + relative * math.log(2) * energies


def is_accurate(log_sums: Tensor, errors: Tensor, relative: float) -> Tensor:
    """A class far below a query's best may have a proportionally larger error."""
    best = (log_sums - errors).nan_to_num(-math.inf).amax(0)
    below_best = best - log_sums - errors
    below_best = below_best.nan_to_num(nan=0, posinf=0, neginf=0).clamp(min=0)
    return errors <= ABSOLUTE_ERROR + relative * below_best
