"""Which release fitted a model, and on what."""

import hashlib
import json
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from parzen.tables.rows import Rows
from parzen.tables.schema import Schema


class Provenance(NamedTuple):
    version: str  # of the library that fitted the model
    digest: str  # SHA-256 of the training data as it was read, in any order of the rows


def digest_of_rows(rows: Rows, targets: np.ndarray, weight_unit: float) -> str:
    """`targets` are as they were given."""
    given = np.flatnonzero(rows.merged_into >= 0)
    by_given = np.column_stack([rows.merged_into, rows.given_weights * weight_unit, targets])[given]
    in_order = by_given[np.lexsort(by_given.T)]
    return digest_of(rows.schema, [rows.points[:, : len(rows.schema.used)], rows.starts, in_order])


def digest_of(schema: Schema, arrays: Iterable[np.ndarray]) -> str:
    names = [[column.name, *column.levels] for column in schema.used]
    digest = hashlib.sha256(json.dumps(names).encode())
    for array in arrays:
        values = np.where(np.isnan(array), np.inf, array + 0.0)  # NaN and zero each have several spellings
        digest.update(np.ascontiguousarray(values, "<f8").data)
    return digest.hexdigest()
