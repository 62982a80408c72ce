"""Brings the contents of an older model file to the present layout, after which they are read like any others.

Version 1 had `views` in place of experts, and stored its rows as plain coordinates. Version 2 knew no
codes, clocks, stand-ins, edges or level, so its models get ones that change nothing.

A function whose name ends in a number brings one part of a file up to that version.
"""

from typing import Any

import numpy as np

from parzen.checks import require
from parzen.engine import Floats
from parzen.model.doubt import Doubt
from parzen.model.history import History
from parzen.network.boxes import Boxes
from parzen.network.column_units import curves
from parzen.store import layout
from parzen.store.codecs import FLOATS, INDICES, INTEGER, NUMBER
from parzen.tables.columns import OTHER, Column
from parzen.tables.encoding import Encoding, Part
from parzen.tables.schema import Schema
from parzen.targets.stack import Extremes, Level, open_edges

Contents = dict[str, Any]


def current_model(contents: Contents) -> Contents:
    steps = (_from_version_1, _from_version_2)
    if contents["version"] <= len(steps):
        contents = contents | {"provenance": {"version": f"0.{contents['version']}.0"}}  # each had one release
    for step in steps[contents["version"] - 1 :]:
        contents = step(contents)
    return contents


def _from_version_2(contents: Contents) -> Contents:
    grouping = contents["grouping"]
    if grouping is not None:
        second = grouping["for_new_groups"]
        if second:
            second = _with_schema_3(second, contents["estimator"])
        grouping = grouping | {"labels": np.empty(0), "second": second}
    origin = contents.get("origin")
    if origin:
        origin = origin | {"further_targets": [], "columns": []}
    return _with_schema_3(contents, contents["estimator"]) | {"version": 3, "grouping": grouping, "origin": origin}


def _with_schema_3(contents: Contents, estimator: str) -> Contents:
    schema = _schema_3(contents["schema"])
    model = contents["model"]
    if "experts" in model:
        model = _stack_3(model, schema) | {"kind": "classes" if estimator == "PNNClassifier" else "together"}
    return contents | {"schema": schema, "model": model}


def _stack_3(stack: Contents, schema: Contents) -> Contents:
    """Only a learned model had a history or a network, and a cluster's had no history. Others keep their widths."""
    history = stack["history"]
    is_density = "padding" not in stack and "target_range" not in stack
    has_network = any("network" in expert for expert in stack["experts"])
    is_learned = history is not None or has_network or (is_density and len(stack["experts"]) > 1)
    stack = stack | {"stand_ins": np.empty((0, 0)), "is_learned": is_learned, "backlogs": []}
    stack["experts"] = _without_interactions_3(stack["experts"])
    stack["doubt"] = layout.DOUBT.dump(_doubt_3(stack))

    n_values = sum(column["kind"] != "ignored" for column in schema["columns"])
    if "target_range" in stack:
        target_range = FLOATS.load(stack["target_range"])
        n_values += target_range.shape[1]
        extremes = Extremes.none() if history is None else Extremes(history["wild_rows"], history["wild_targets"])
        stack["edges"] = open_edges(target_range)
        stack["level"] = Level.unchanged(target_range.shape[1])._asdict()
        stack["extremes"] = extremes._asdict()
        stack |= {"target_codes": np.empty((0, 0)), "calibration": None}
    blank = History.blank(n_values)
    return stack | {"history": history or layout.HISTORY.dump(blank)}


def _without_interactions_3(node: Any) -> Any:
    """No network had boxes or kept its root, and no coordinates had layers."""
    if isinstance(node, list):
        return [_without_interactions_3(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _without_interactions_3(item) for key, item in node.items()}
    if "is_softened" in node:
        node["layers"] = None
    if "penalties" in node:
        node["boxes"] = layout.BOXES.dump(Boxes.none())
        node["inverse_root"] = None
    return node


def _doubt_3(stack: Contents) -> Doubt:
    """The average's share f faded out evenly within 1% of a timeline's ends, as it does under a doubt f / (1 - f)."""
    timeline = stack.get("timeline")
    if timeline is None or len(stack["experts"]) == 1:
        return Doubt.none()
    first, last = NUMBER.load(timeline["first"]), NUMBER.load(timeline["last"])
    faded = 1 - np.geomspace(1, 1e-9, 500)
    distances = 0.01 * (last - first) * faded
    doubts = faded / (1 - faded)
    encoding = Encoding.of([Part(INTEGER.load(timeline["source"]), [None], [first], [0.0])])
    through = np.r_[first - distances[::-1], last + distances], np.r_[doubts[::-1], doubts]
    return Doubt(curves(encoding, np.arange(1), [through]), np.ones((1, 1)), 1.0)


def _schema_3(schema: Contents) -> Contents:
    spellings = [spelling | {"clock": "either", "missing": [], "zone": ""} for spelling in schema["spellings"]]
    columns = [_column_3(column) | {"reader": None, "n_cut": 0, "limits": ""} for column in schema["columns"]]
    cycles = [cycle | {"is_rounded": False} for cycle in schema["cycles"]]
    return schema | {"columns": columns, "spellings": spellings, "cycles": cycles, "pairs": []}


def _column_3(column: Contents) -> Contents:
    """Only its note told why a column was ignored, or that levels were pooled."""
    reason = "empty" if column["note"] == "empty" else "identifier"
    return column | {
        "ignored_as": reason if column["kind"] == "ignored" else "",
        "has_pooled_levels": column["kind"] == "category" and bool(column["note"]),
        "low": 0,
        "high": 0,
        "codes": [],
        "clock": "either",
    }


def _from_version_1(contents: Contents) -> Contents:
    fitted = contents["fitted"]
    saved_schema = _schema_2(fitted["schema_"])
    schema = layout.SCHEMA.load(_schema_3(saved_schema))

    model = fitted["model_"]
    model = _radial_2(model, schema) if "cloud" in model else _stack_2(model, schema, contents["estimator"])

    origin = contents.get("origin")
    if origin:
        origin = origin | {"caveats": []}
    return contents | {
        "version": 2,
        "origin": origin,
        "named_columns": "feature_names_in_" in fitted,
        "classes": fitted.get("classes_"),
        "target_shape": fitted.get("target_shape_"),
        "schema": saved_schema,
        "grouping": None,
        "look": None,
        "model": model,
    }


def current_shard(contents: Contents, schema: Schema) -> Contents:
    if contents["version"] > 1:
        return contents
    return contents | {"rows": _rows_2(contents["rows"], schema)}


def _schema_2(schema: Contents) -> Contents:
    added = {"has_short_codes": False, "later_levels": [], "is_hashed": False}
    return schema | {
        "columns": [column | added for column in schema["columns"]],
        "cycles": [],
        "level_tables": [],
        "known_points": None,
        "spellings": [],
    }


def _stack_2(model: Contents, schema: Schema, estimator: str) -> Contents:
    selection = model["selection"]
    kind = {"PNNClassifier": "class-average", "GRNNRegressor": "target-average"}.get(estimator, "density-average")
    spacings = {"distances": selection["spacing"], "intrinsic_dimensions": selection["intrinsic_dimension"]}
    return model | {
        "experts": [_expert_2(view, schema) | {"kind": kind} for view in selection["views"]],
        "weights": np.array([view["share"] for view in selection["views"]], float),
        "shards": [_rows_2(shard, schema) for shard in model["shards"]],
        "history": None,
        "product": None,
        "timeline": None,
        "padding": float(selection["learned"]),
        "spacings": spacings if len(selection["spacing"]) else None,
    }


def _expert_2(view: Contents, schema: Schema) -> Contents:
    steps = view["transform"]
    coordinates = {
        "encoding": layout.ENCODING.dump(schema.plain),
        "selected": steps["columns"],
        "ranks": steps if len(steps["knots"]) else None,
        "scaling": steps if len(steps["centre"]) else None,
        "rotation": steps["rotation"] if len(steps["rotation"]) else None,
        "is_softened": False,
    }
    scaling = {"centre": view["target_centre"], "spread": view["target_spread"]}
    windows = view | {"coordinates": coordinates, "reach": 0}
    return view | {"windows": windows, "scaling": scaling, "limits": None}


def _rows_2(rows: Contents, schema: Schema) -> Contents:
    points = _stored_points(FLOATS.load(rows["points"]), schema)
    return rows | {
        "points": points,
        "point_ids": rows["cells"],
        "digests": None,
        "groups": None,
        "leaves_groups": False,
    }


def _radial_2(model: Contents, schema: Schema) -> Contents:
    """Coordinates that never varied were not kept. Any value will do for them, since they are not selected."""
    index = model["cloud"]
    selected = INDICES.load(index["columns"])
    centres = FLOATS.load(index["centres"])
    coordinates = np.zeros((len(centres), schema.plain.width))
    coordinates[:, selected] = centres * FLOATS.load(index["spans"]) + FLOATS.load(index["origins"])
    points = _stored_points(coordinates, schema)
    return model | {"index": index | {"selected": selected, "points": points}}


def _stored_points(coordinates: Floats, schema: Schema) -> Floats:
    """The inverse of `schema.plain`."""
    require(coordinates.shape[1:] == (schema.plain.width,), "the training rows do not match the columns")
    ends = np.cumsum([len(column.coordinate_names) for column in schema.used])
    blocks = np.split(coordinates, ends[:-1], axis=1)
    return np.column_stack([_stored_values(column, block) for column, block in zip(schema.used, blocks, strict=True)])


def _stored_values(column: Column, coordinates: Floats) -> Floats:
    own = coordinates[:, : column.value_width]
    flags = coordinates[:, column.value_width :] != 0
    values = own[:, 0]
    if column.value_width > 1:
        values = np.where(own.any(axis=1), own.argmax(axis=1), np.nan)
    elif column.kind == "category":
        values = np.where(values % 1, np.nan, values)  # a gap among two equally common levels was one half
    if column.kind == "category":
        values = np.where(flags[:, -1], OTHER, values)
    return np.where(flags[:, 0], np.nan, values) if column.has_gaps else values
