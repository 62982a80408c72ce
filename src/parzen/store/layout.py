"""The keys of the model file's present version. Each is documented with the field of the same name.

A new field of a record changes no file until it is listed here. Listing, renaming or dropping a key makes a new
version, with a step in `migrations`.
"""

from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from parzen.average.experts import ClassAverage, TargetAverage
from parzen.compact.stacks import CompactClassStack, CompactTargetStack
from parzen.density.stack import DensityStack
from parzen.engine import Basis
from parzen.model.class_stack import ClassStack, Product, Spacings
from parzen.model.coordinates import Coordinates, Scaling
from parzen.model.doubt import Doubt
from parzen.model.grouping import Grouping
from parzen.model.history import History
from parzen.model.layers import Layers
from parzen.model.ranks import Ranks
from parzen.model.windows import Windows
from parzen.network.boxes import Boxes
from parzen.network.classes import IndicatorNetwork, LogisticNetwork
from parzen.network.column_units import ColumnUnits
from parzen.network.expert import Network
from parzen.network.kernel_units import Features, KernelUnits, LocalUnits
from parzen.network.process import Covariance, Process
from parzen.srde.index import SearchIndex
from parzen.srde.models import ClassModel, DensityModel, ValueModel
from parzen.srde.radial import Radial
from parzen.store.codecs import (
    ANY_FLOATS,
    BOOLEAN,
    FLOATS,
    FLOATS_WITH_GAPS,
    FLOATS_WITH_INFINITY,
    INDICES,
    INTEGER,
    NUMBER,
    PLAIN,
    POINTS,
    TEXT,
    Array,
    Choice,
    Codec,
    Columns,
    Many,
    Maybe,
    OneOf,
    Record,
)
from parzen.store.compact_layout import summary
from parzen.store.density_layout import density_expert
from parzen.tables.calendar import Cycle
from parzen.tables.columns import Column, Reason
from parzen.tables.encoding import Encoding
from parzen.tables.level_tables import KnownPoints, LevelTable
from parzen.tables.limits import Limits
from parzen.tables.looks import Look, Type
from parzen.tables.pairs import Pair
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.tables.spelling import Clock, Spelling
from parzen.targets.errors import Errors, ErrorSizes
from parzen.targets.network import TargetNetwork
from parzen.targets.process import TargetProcess
from parzen.targets.separate import SeparateStack, SeparateTargets
from parzen.targets.stack import Calibration, Extremes, Level, TargetStack
from parzen.targets.warp import Warp
from parzen.text.backlog import Backlog, Corpus
from parzen.text.lexicon import Lexicon
from parzen.text.ngrams import Bags
from parzen.text.reader import Reader
from parzen.validation.observations import Observations

CLOCK = Choice(get_args(Clock))
LEXICON = Record(Lexicon, {"buckets": INDICES, "counts": INDICES, "n_cells": INTEGER})
READER = Record(
    Reader,
    {
        "lexicon": LEXICON,
        "weights": FLOATS,
        "offsets": FLOATS,
        "reads_digits": BOOLEAN,
        "digests": FLOATS,
        "known": FLOATS,
        "sizes": INDICES,
        "tells_size": BOOLEAN,
    },
)
CORPUS = Record(Corpus, {"digests": FLOATS, "bags": Record(Bags, {"starts": INDICES, "buckets": INDICES})})
BACKLOG = Record(
    Backlog, {"column": INTEGER, "reads_digits": BOOLEAN, "earlier": Maybe(READER), "batches": Many(CORPUS)}
)
COLUMN = Record(
    Column,
    {
        "name": TEXT,
        "kind": Choice(("number", "date", "category", "text", "ignored")),
        "levels": Many(TEXT),
        "fill": NUMBER,
        "has_gaps": BOOLEAN,
        "note": TEXT,
        "has_short_codes": BOOLEAN,
        "later_levels": Many(TEXT),
        "is_hashed": BOOLEAN,
        "ignored_as": Choice(get_args(Reason)),
        "has_pooled_levels": BOOLEAN,
        "low": NUMBER,
        "high": NUMBER,
        "codes": Many(NUMBER),
        "limits": Choice(get_args(Limits)),
        "reader": Maybe(READER),
        "n_cut": INTEGER,
        "clock": CLOCK,
    },
)
CYCLE = Record(Cycle, {"source": INTEGER, "period": Choice(("day", "week", "year")), "is_rounded": BOOLEAN})
PAIR = Record(Pair, {"first": INTEGER, "second": INTEGER, "factor": NUMBER, "floors": FLOATS})
LEVEL_TABLE = Record(
    LevelTable, {"sources": INDICES, "keys": INDICES, "values": FLOATS, "reliabilities": FLOATS, "directions": FLOATS}
)
SPELLING = Record(
    Spelling,
    {
        "column": TEXT,
        "convention": Choice(("", ".", ",", "dmy", "mdy", "ymd")),
        "unit": TEXT,
        "smallest": NUMBER,
        "largest": NUMBER,
        "last_year": Maybe(INTEGER),
        "missing": Many(TEXT),
        "clock": CLOCK,
        "zone": TEXT,
    },
)
SCHEMA = Record(
    Schema,
    {
        "columns": Many(COLUMN),
        "numbers_only": BOOLEAN,
        "cycles": Many(CYCLE),
        "pairs": Many(PAIR),
        "level_tables": Many(LEVEL_TABLE),
        "known_points": Maybe(Record(KnownPoints, {"points": POINTS, "values": FLOATS})),
        "spellings": Many(SPELLING),
    },
)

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
LAYERS = Record(
    Layers, {"first": FLOATS, "first_offsets": FLOATS, "second": FLOATS, "second_offsets": FLOATS, "last": FLOATS}
)
COORDINATES = Record(
    Coordinates,
    {
        "encoding": ENCODING,
        "selected": INDICES,
        "ranks": Maybe(Record(Ranks, {"knots": FLOATS, "ranks": FLOATS})),
        "scaling": Maybe(SCALING),
        "rotation": Maybe(FLOATS),
        "is_softened": BOOLEAN,
        "layers": Maybe(LAYERS),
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
        "reach": INTEGER,
    },
)

COLUMN_UNITS = Record(
    ColumnUnits,
    {
        "lines": COORDINATES,
        "positions": COORDINATES,
        "ramp_starts": INDICES,
        "heights": FLOATS,
        "levels": ENCODING,
        "n_flags": INTEGER,
    },
)
BASIS = Record(
    Basis,
    {"centres": Columns(FLOATS), "weights": FLOATS, "n_numbers": INTEGER, "kernel": Choice(("laplace", "matern"))},
)
FEATURES = Record(Features, {"numbers": COORDINATES, "codes": ENCODING})
KERNEL_UNITS = Record(KernelUnits, {"features": FEATURES, "basis": BASIS})
LOCAL_UNITS = Record(
    LocalUnits,
    {"kernels": KERNEL_UNITS, "starts": INDICES, "directions": FLOATS, "thresholds": FLOATS, "variance": NUMBER},
)
OBSERVATIONS = Record(Observations, {"point_of_given": INDICES, "counts": FLOATS})
COVARIANCE = Record(
    Covariance, {"effects": FLOATS, "weights": FLOATS, "curvature": NUMBER, "signal": NUMBER, "noise": NUMBER}
)
PROCESS = Record(
    Process,
    {
        "features": FEATURES,
        "ranges": FLOATS,
        "knees": FLOATS,
        "centres": FLOATS,
        "counts": FLOATS,
        "targets": FLOATS,
        "covariance": COVARIANCE,
    },
)
BOXES = Record(
    Boxes, {"encoding": ENCODING, "coordinates": INDICES, "bounds": FLOATS_WITH_INFINITY, "are_inside": INDICES}
)
NETWORK = Record(
    Network,
    {
        "columns": COLUMN_UNITS,
        "boxes": BOXES,
        "kernels": Many(KERNEL_UNITS),
        "local": Maybe(LOCAL_UNITS),
        "coefficients": FLOATS,
        "penalties": FLOATS,
        "observations": OBSERVATIONS,
        "inverse_root": Maybe(Array(np.float16)),
    },
)
WARP = Record(
    Warp, {"power": NUMBER, "origin": NUMBER, "unit": NUMBER, "centre": NUMBER, "spread": NUMBER, "residuals": FLOATS}
)

CLASS_EXPERT = OneOf(
    {
        "class-average": Record(ClassAverage, {"windows": WINDOWS, "contrast": NUMBER}),
        "logistic-network": Record(LogisticNetwork, {"network": NETWORK, "places": INDICES, "n_classes": INTEGER}),
        "indicator-network": Record(
            IndicatorNetwork, {"network": NETWORK, "places": INDICES, "n_classes": INTEGER, "link": FLOATS}
        ),
    }
)
TARGET_EXPERT = OneOf(
    {
        "target-average": Record(
            TargetAverage,
            {"windows": WINDOWS, "scaling": SCALING, "leading": INTEGER, "ridge": NUMBER, "limits": Maybe(FLOATS)},
        ),
        "target-network": Record(TargetNetwork, {"network": NETWORK, "warps": Many(WARP), "limits": FLOATS}),
        "target-process": Record(
            TargetProcess,
            {
                "process": PROCESS,
                "observations": OBSERVATIONS,
                "warps": Many(WARP),
                "limits": FLOATS,
                "usual_variance": NUMBER,
            },
        ),
    }
)
DENSITY_EXPERT = density_expert(ENCODING, WINDOWS)
TYPE = Record(Type, {"name": TEXT, "zone": TEXT, "categories": PLAIN, "is_ordered": BOOLEAN})
LOOK = Maybe(
    Record(Look, {"library": Choice(("numpy", "pandas", "polars", "pyarrow")), "labels": PLAIN, "types": Many(TYPE)})
)

HISTORY = Record(
    History,
    {
        "n_fitted": INTEGER,
        "had_rows": INDICES,
        "ranges": FLOATS_WITH_GAPS,
        "surprises": NUMBER,
        "patience": NUMBER,
    },
)
PRODUCT = Record(Product, {"sharpness": NUMBER, "biases": FLOATS})
EXTREMES = Record(Extremes, {"rows": INDICES, "targets": FLOATS})
LEVEL = Record(Level, {"factors": FLOATS, "offsets": FLOATS})
SPACINGS = Record(Spacings, {"distances": ANY_FLOATS, "intrinsic_dimensions": ANY_FLOATS})
RADIAL = Record(Radial, {"n_neighbors": INTEGER, "degree": INTEGER, "power": INTEGER, "alpha": NUMBER})
SUMMARY = summary(COORDINATES)
DOUBT = Record(Doubt, {"curves": COORDINATES, "shares": FLOATS, "noise": NUMBER})
ERRORS = Record(
    Errors,
    {
        "unit": NUMBER,
        "sizes": Record(ErrorSizes, {"units": COLUMN_UNITS, "coefficients": FLOATS, "bounds": FLOATS}),
        "anchors": FLOATS,
        "scaled": FLOATS,
        "on_edges": FLOATS,
        "mean_square": NUMBER,
        "n_observations": NUMBER,
        "n_groups": INTEGER,
    },
)
CALIBRATION = Record(Calibration, {"errors": Many(ERRORS), "doubt": DOUBT, "warps": Many(WARP)})


@dataclass(frozen=True)
class WithSchema:
    """A model, after the schema that it refers to."""

    estimator: str
    is_inner: bool = False  # it gets its points from another model, which has the same readers

    def dump(self, value: Any) -> dict[str, Any]:
        schema = value.schema
        if self.is_inner:
            columns = (replace(each, reader=each.reader and each.reader.outline()) for each in schema.columns)
            schema = replace(schema, columns=tuple(columns))
        model = models(schema)[self.estimator]
        return {"schema": SCHEMA.dump(schema), "model": model.dump(value)}

    def load(self, saved: Any) -> Any:
        schema = SCHEMA.load(saved["schema"])
        return models(schema)[self.estimator].load(saved["model"])


def grouping(estimator: str) -> Maybe:
    keys: dict[str, Codec] = {
        "key": INDICES,
        "are_given": BOOLEAN,
        "known": FLOATS,
        "labels": FLOATS,
        "hidden": INDICES,
    }
    keys["second"] = Maybe(WithSchema(estimator, is_inner=True))
    return Maybe(Record(Grouping, keys))


def rows(schema: Schema) -> Record:
    keys: dict[str, Codec] = {
        "points": POINTS,
        "starts": INDICES,
        "point_ids": INDICES,
        "merged_into": INDICES,
        "given_weights": FLOATS,
        "given_targets": FLOATS,
        "digests": Maybe(FLOATS_WITH_GAPS),
        "groups": Maybe(FLOATS),
        "leaves_groups": BOOLEAN,
    }
    return Record(Rows, keys, {"schema": schema})


def models(schema: Schema) -> dict[str, Codec]:
    """By the estimator's name."""

    def stack(kind: type, expert: OneOf, **own: Codec) -> Record:
        shared: dict[str, Codec] = {
            "experts": Many(expert),
            "weights": FLOATS,
            "shards": Many(rows(schema)),
            "totals": FLOATS,
            "weight_unit": NUMBER,
            "seed": INTEGER,
            "is_learned": BOOLEAN,
            "history": HISTORY,
            "doubt": DOUBT,
            "stand_ins": FLOATS_WITH_GAPS,
            "backlogs": Many(BACKLOG),
        }
        return Record(kind, shared | own, {"schema": schema})

    def radial(kind: type, **own: Codec) -> Record:
        return Record(kind, {"index": _search_index(schema), "radial": RADIAL, **own})

    of_targets: dict[str, Codec] = {
        "target_range": FLOATS,
        "edges": FLOATS_WITH_INFINITY,
        "level": LEVEL,
        "extremes": EXTREMES,
        "target_codes": FLOATS_WITH_GAPS,
        "calibration": Maybe(CALIBRATION),
    }
    together = stack(TargetStack, TARGET_EXPERT, **of_targets)
    by_target = Record(SeparateTargets, {"stacks": Many(WithSchema("GRNNRegressor", is_inner=True))})
    separate = stack(SeparateStack, OneOf({"separate-targets": by_target}), gaps=INDICES, **of_targets)

    compact_targets = stack(CompactTargetStack, TARGET_EXPERT, summary=SUMMARY, **of_targets)

    of_classes: dict[str, Codec] = {"padding": NUMBER, "product": Maybe(PRODUCT), "spacings": Maybe(SPACINGS)}
    classes = stack(ClassStack, CLASS_EXPERT, **of_classes)
    compact_classes = stack(CompactClassStack, CLASS_EXPERT, summary=SUMMARY, **of_classes)

    return {
        "PNNClassifier": OneOf({"classes": classes, "compact": compact_classes}),
        "GRNNRegressor": OneOf({"together": together, "separate": separate, "compact": compact_targets}),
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
        "points": POINTS,
        "counts": FLOATS,
        "starts": INDICES,
    }
    return Record(SearchIndex, keys, {"schema": schema})
