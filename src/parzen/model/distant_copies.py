"""Finds the near copies that a sample's queries have among the other rows. The sample itself seldom holds any."""

from functools import partial

import numpy as np

from parzen.engine import Engine, Floats, Indices, Mixture
from parzen.model.parts import Parts
from parzen.tables import statistics
from parzen.tables.rows import Rows
from parzen.tables.schema import Schema
from parzen.validation.holdout import Holdout
from parzen.validation.near_copies import LARGEST_GROUP, PROBES, with_near_copies_merged


def near_copies_among(others: Parts, holdout: Holdout, engine: Engine) -> tuple[Floats, Indices]:
    """Their stored points, and the sample's leave id that each goes with. A few probes tell whether there are any."""
    rows = holdout.rows
    probes = holdout.queries[:: max(len(holdout.queries) // PROBES, 1)]
    if rows.groups is not None:
        return rows.points[:0], probes[:0]
    points, ids = _near_copies(others, rows, probes, engine)
    return _near_copies(others, rows, holdout.queries, engine) if len(ids) else (points, ids)


def _near_copies(others: Parts, rows: Rows, queries: Indices, engine: Engine) -> tuple[Floats, Indices]:
    """The usual rule is put to the sample and the queries' nearest other rows together."""
    schema = Schema(rows.schema.columns)
    stored = rows.points[:, : len(schema.used)]
    spreads = statistics.standard(schema.plain(stored), rows.weights).spread
    scales = 1 / np.where(spreads > 1e-300, spreads, 1.0)
    nearest = partial(_nearest, others.engine, schema, scales, stored[queries])
    neighbours = others.merged(nearest, lambda part: nearest(part.points[:, : len(schema.used)]))

    together = Rows.of(np.vstack([stored, neighbours]), schema=schema)
    merged, _ = with_near_copies_merged(together, together.merged_into[queries], engine)
    if merged is together:
        return neighbours[:0], queries[:0]
    of_sample, of_neighbours = np.split(merged.merged_into, [len(stored)])
    ids = np.full(len(merged.points), -1)
    ids[of_sample] = rows.leave_ids
    is_copy = ids[of_neighbours] >= 0
    return neighbours[is_copy], ids[of_neighbours[is_copy]]


def _nearest(engine: Engine, schema: Schema, scales: Floats, queries: Floats, *candidates: Floats) -> Floats:
    """The different points that are among the nearest to any query."""
    points = Rows.of(np.vstack(candidates), schema=schema).points
    found = engine.nearest(Mixture.of(schema.plain(points), scales), schema.plain(queries), LARGEST_GROUP + 1).rows
    return points[np.unique(found[found >= 0])]
