"""Class labels and regression targets."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import type_of_target

from parzen.engine import Floats, Indices
from parzen.errors import InputError
from parzen.tables.columns import as_levels, digest
from parzen.tables.limits import side_of
from parzen.tables.table import factorised, is_gap, looked_up, parse_measurement, read_table

MOST_CLASSES = 2_000


def read_labels(y: Any, n_rows: int) -> tuple[np.ndarray, Indices]:
    """The sorted classes, in the labels' own type, and each row's place among them."""
    series = nw.from_native(y, series_only=True, pass_through=True)
    is_series = isinstance(series, nw.Series)
    if isinstance(y, list | tuple) and np.asarray(y).dtype.kind == "U" and not all(isinstance(each, str) for each in y):
        y = np.array(y, dtype=object)  # NumPy would turn NaN and numbers among text into text
    _refuse_masked(y)
    labels = column_or_1d(_as_array(series) if is_series else y, warn=True)
    _check_length(labels, n_rows)
    if labels.dtype == object:
        distinct, codes = factorised(labels)
        gaps = np.array([is_gap(label) for label in distinct])
    else:
        distinct, codes = np.unique(labels, return_inverse=True)
        gaps = distinct != distinct
    if gaps.any():
        raise InputError(f"y has no label (NaN) at position {gaps[codes].argmax()}", "Drop the rows without one")
    if distinct.dtype == object and not all(isinstance(label, str) for label in distinct):
        if any(isinstance(label, str) for label in distinct):
            raise InputError("y mixes text and numbers", "Give all labels one type")
        if not (is_series or hasattr(y, "categories")):  # such as `pd.cut` gives
            raise ValueError("Unknown label type: y holds objects that are not text. Convert it to numbers.")
        distinct = np.array(distinct.tolist())
    classes, places = np.unique(distinct, return_inverse=True)
    if classes.dtype.kind in "fc" and type_of_target(classes, input_name="y") == "continuous":
        raise ValueError("Unknown label type: y is continuous. Use a regressor, or give the classes as text.")
    check_class_count(len(classes))
    return classes, places[codes]


def _as_array(labels: nw.Series) -> np.ndarray:
    """NumPy's times have no zone, so those that have one stay objects."""
    if getattr(labels.dtype, "time_zone", None):
        return np.fromiter(labels.to_list(), object, len(labels))
    return labels.to_numpy()


def check_class_count(count: int) -> None:
    if count > MOST_CLASSES:
        cause = f"the target has {count:,} classes, and the limit is {MOST_CLASSES:,}"
        raise InputError(cause, "If it is a measurement, use regression")


def read_targets(y: Any, n_rows: int, allows_gaps: bool = False) -> Floats:
    """One or two dimensions, as given. At most, several targets may have gaps. A detection limit stands in."""
    _refuse_masked(y)
    if len(rows_with_limits(y)):
        y = np.vectorize(_as_target, otypes=[object])(np.asarray(y, object))
    targets = check_array(y, dtype=np.float64, ensure_2d=False, ensure_all_finite="allow-nan", input_name="y")
    if not (allows_gaps and targets.ndim == 2 and targets.shape[1] > 1):
        assert_all_finite(targets, input_name="y")
    _check_length(targets, n_rows)
    return targets


def rows_with_limits(y: Any) -> Indices:
    """The positions at which a target is text such as <0.8."""
    targets = np.asarray(y)
    if targets.dtype.kind not in "OUT" or not targets.ndim or not targets.size:
        return np.empty(0, np.intp)
    is_limit = np.array([isinstance(each, str) and side_of(each) != 0 for each in targets.ravel().tolist()])
    return np.flatnonzero(is_limit.reshape(len(targets), -1).any(axis=1))


def _as_target(value: Any) -> Any:
    if is_gap(value):
        return np.nan
    number = parse_measurement(value) if isinstance(value, str) else None
    return value if number is None else number


def _refuse_masked(y: Any) -> None:
    if np.ma.isMaskedArray(y) and np.ma.is_masked(y):
        raise InputError(f"y is masked at position {np.argwhere(y.mask)[0, 0]}", "Drop the rows without a value")


def _check_length(y: np.ndarray, n_rows: int) -> None:
    if len(y) != n_rows:
        raise InputError(f"inconsistent numbers of samples: X has {n_rows:,} rows and y has {len(y):,}")


def read_groups(groups: Any, n_rows: int) -> Floats | None:
    """A digest of each row's group, so that no model holds their names."""
    if groups is None:
        return None
    is_series = nw.dependencies.is_into_series(groups)
    column = nw.from_native(groups, series_only=True).to_frame() if is_series else np.asarray(groups, object)
    if column.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"groups has shape {column.shape}, and the table has {n_rows:,} rows")
    table = read_table(column if is_series else column.reshape(-1, 1))
    places, levels = as_levels(table, 0)
    gaps = np.isnan(places)
    if gaps.any():
        raise InputError(f"groups has a gap at position {gaps.argmax()}", "Give that row a group of its own")
    return looked_up(places, [digest(level) for level in levels])
