"""The keys of a density's experts in the model file. See `layout`."""

from parzen.density.average import DensityAverage
from parzen.density.axis import Axis, NormalScores
from parzen.density.gaussians import Gaussians
from parzen.density.interface import Centres
from parzen.density.kernels import ClusterKernels, Frozen
from parzen.density.mixtures import Mixtures
from parzen.density.parts import Parts
from parzen.density.space import Levels, Space
from parzen.store.codecs import BOOLEAN, FLOATS, INDICES, NUMBER, Array, Many, Maybe, OneOf, Record

_SCORES = Record(NormalScores, {"knots": FLOATS, "shares": FLOATS, "densities": FLOATS, "outer_slopes": FLOATS})
_AXIS = Record(
    Axis,
    {
        "centre": NUMBER,
        "spread": NUMBER,
        "step": NUMBER,
        "is_bent": BOOLEAN,
        "offset": NUMBER,
        "unit": NUMBER,
        "scores": Maybe(_SCORES),
        "bounds": Array(float, allows_infinity=True),
        "period": NUMBER,
    },
)
_GAUSSIANS = Record(Gaussians, {"columns": INDICES, "means": FLOATS, "covariances": FLOATS})
_PARTS = Record(Parts, {"weights": FLOATS, "blocks": Many(_GAUSSIANS), "chances": FLOATS})
_CENTRES = Record(Centres, {"scores": FLOATS, "parts": INDICES, "weights": FLOATS})
_FROZEN = Record(Frozen, {"centres": _CENTRES, "of_given": INDICES})


def density_expert(encoding: Record, windows: Record) -> OneOf:
    levels = Record(Levels, {"slots": encoding, "log_shares": encoding, "starts": INDICES})
    space = Record(Space, {"sources": INDICES, "axes": Many(_AXIS), "levels": levels})
    return OneOf(
        {
            "density-average": Record(DensityAverage, {"windows": windows}),
            "cluster-kernels": Record(
                ClusterKernels, {"space": space, "clusters": _PARTS, "kernels": _PARTS, "frozen": Maybe(_FROZEN)}
            ),
            "mixtures": Record(
                Mixtures,
                {"space": space, "parts": _PARTS, "part_folds": INDICES, "row_folds": INDICES, "typical": FLOATS},
            ),
        }
    )
