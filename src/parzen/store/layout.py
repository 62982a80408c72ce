"""The keys of the model file's present version. Each is documented with the field of the same name.

A new field of a record changes no file until it is listed here. Listing, renaming or dropping a key makes a new
version, with a step in `migrations`.
"""

from parzen.experts.averages import ClassAverage, DensityAverage, TargetAverage
from parzen.experts.coordinates import Coordinates, Scaling
from parzen.experts.ranks import Ranks
from parzen.experts.stacks import ClassStack, DensityStack, Spacings, TargetStack
from parzen.experts.windows import Windows
from parzen.srde.index import SearchIndex
from parzen.srde.models import ClassModel, DensityModel, ValueModel
from parzen.srde.radial import Radial
from parzen.store.codecs import (
    ANY_FLOATS,
    BOOLEAN,
    FLOATS,
    FLOATS_WITH_GAPS,
    INDICES,
    INTEGER,
    NUMBER,
    TEXT,
    Choice,
    Codec,
    Many,
    Maybe,
    OneOf,
    Record,
)
from parzen.tables.columns import Column
from parzen.tables.encoding import Encoding
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema

COLUMN = Record(
    Column,
    {
        "name": TEXT,
        "kind": Choice(("number", "date", "category", "ignored")),
        "levels": Many(TEXT),
        "fill": NUMBER,
        "has_gaps": BOOLEAN,
        "note": TEXT,
    },
)
SCHEMA = Record(Schema, {"columns": Many(COLUMN), "numbers_only": BOOLEAN})

ENCODING = Record(
    Encoding,
    {
        "sources": INDICES,
        "sizes": INDICES,
        "firsts": INDICES,
        "for_gaps": FLOATS,
        "for_others": FLOATS,
        "tables": FLOATS,
    },
)
SCALING = Record(Scaling, {"centre": FLOATS, "spread": FLOATS})
COORDINATES = Record(
    Coordinates,
    {
        "encoding": ENCODING,
        "selected": INDICES,
        "ranks": Maybe(Record(Ranks, {"knots": FLOATS, "ranks": FLOATS})),
        "scaling": Maybe(SCALING),
        "rotation": Maybe(FLOATS),
    },
)
WINDOWS = Record(
    Windows,
    {
        "coordinates": COORDINATES,
        "kernel": Choice(("gaussian", "exponential")),
        "scales": FLOATS,
        "sharpness": FLOATS,
        "offsets": FLOATS,
    },
)

CLASS_EXPERT = OneOf({"class-average": Record(ClassAverage, {"windows": WINDOWS, "contrast": NUMBER})})
TARGET_EXPERT = OneOf(
    {
        "target-average": Record(
            TargetAverage, {"windows": WINDOWS, "scaling": SCALING, "leading": INTEGER, "ridge": NUMBER}
        ),
    }
)
DENSITY_EXPERT = OneOf({"density-average": Record(DensityAverage, {"windows": WINDOWS})})

SPACINGS = Record(Spacings, {"distances": ANY_FLOATS, "intrinsic_dimensions": ANY_FLOATS})
RADIAL = Record(Radial, {"n_neighbors": INTEGER, "degree": INTEGER, "power": INTEGER, "alpha": NUMBER})


def rows(schema: Schema) -> Record:
    keys: dict[str, Codec] = {
        "points": FLOATS_WITH_GAPS,
        "starts": INDICES,
        "point_ids": INDICES,
        "merged_into": INDICES,
        "given_weights": FLOATS,
        "given_targets": FLOATS,
    }
    return Record(Rows, keys, {"schema": schema})


def models(schema: Schema) -> dict[str, Record]:
    """By the estimator's name."""

    def stack(kind: type, expert: OneOf, **own: Codec) -> Record:
        shared: dict[str, Codec] = {
            "experts": Many(expert),
            "weights": FLOATS,
            "shards": Many(rows(schema)),
            "totals": FLOATS,
            "weight_unit": NUMBER,
            "seed": INTEGER,
        }
        return Record(kind, shared | own, {"schema": schema})

    def radial(kind: type, **own: Codec) -> Record:
        return Record(kind, {"index": _search_index(schema), "radial": RADIAL, **own})

    return {
        "PNNClassifier": stack(ClassStack, CLASS_EXPERT, padding=NUMBER, spacings=Maybe(SPACINGS)),
        "GRNNRegressor": stack(TargetStack, TARGET_EXPERT, target_range=FLOATS),
        "ParzenDensity": stack(DensityStack, DENSITY_EXPERT),
        "SRDEClassifier": radial(ClassModel, temperature=NUMBER),
        "SRDERegressor": radial(ValueModel, targets=FLOATS),
        "SRDEDensity": radial(DensityModel),
    }


def _search_index(schema: Schema) -> Record:
    keys: dict[str, Codec] = {
        "selected": INDICES,
        "origins": FLOATS,
        "spans": FLOATS,
        "scales": FLOATS,
        "points": FLOATS_WITH_GAPS,
        "counts": FLOATS,
        "starts": INDICES,
    }
    return Record(SearchIndex, keys, {"schema": schema})
