"""NumPy's notation over spox's operators, in double precision."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import spox.opset.ai.onnx.ml.v3 as ml
import spox.opset.ai.onnx.v18 as op
from spox import Var


@dataclass(frozen=True, eq=False)
class Tensor:
    var: Var

    __array_ufunc__ = None  # so that an array on the left defers to these operators

    def __add__(self, other: Any) -> "Tensor":
        return apply(op.add, self, other)

    def __sub__(self, other: Any) -> "Tensor":
        return apply(op.sub, self, other)

    def __mul__(self, other: Any) -> "Tensor":
        return apply(op.mul, self, other)

    def __truediv__(self, other: Any) -> "Tensor":
        return apply(op.div, self, other)

    def __matmul__(self, other: Any) -> "Tensor":
        return apply(op.matmul, self, other)

    def __gt__(self, other: Any) -> "Tensor":
        return apply(op.greater, self, other)

    def __le__(self, other: Any) -> "Tensor":
        return apply(op.less_or_equal, self, other)

    def __and__(self, other: Any) -> "Tensor":
        return apply(op.and_, self, other)

    def astype(self, dtype: type) -> "Tensor":
        return apply(op.cast, self, to=dtype)

    def columns(self, places: Any) -> "Tensor":
        return apply(op.gather, self, np.asarray(places, np.int64), axis=1)

    def with_axis(self, axis: int) -> "Tensor":
        return apply(op.unsqueeze, self, np.array([axis]))

    def reshape(self, *shape: int) -> "Tensor":
        """0 keeps an axis as it is."""
        return apply(op.reshape, self, np.array(shape))

    def sum(self, axis: int, keepdims: bool = False) -> "Tensor":
        return apply(op.reduce_sum, self, np.array([axis]), keepdims=int(keepdims))

    def clip(self, low: Any, high: Any) -> "Tensor":
        if np.ndim(low) == np.ndim(high) == 0:
            return apply(op.clip, self, float(low), float(high))
        above = op.max([self.var, constant(np.asarray(low, float))])
        return Tensor(op.min([above, constant(np.asarray(high, float))]))


def apply(operator: Callable[..., Var], *arguments: Any, **attributes: Any) -> Tensor:
    """An argument that is no tensor is a constant."""
    variables = [each.var if isinstance(each, Tensor) else constant(each) for each in arguments]
    return Tensor(operator(*variables, **attributes))


def constant(value: Any) -> Var:
    """A long array is stored in float32, if that holds it exactly. The runtime widens it once."""
    array = np.asarray(value)
    if array.dtype == float and array.size > 50 and np.array_equal(_narrowed(array), array, equal_nan=True):
        return op.cast(op.constant(value=array.astype(np.float32)), to=float)
    return op.constant(value=array)


def rounded(values: np.ndarray) -> np.ndarray:
    """To float32's digits, as far as its range goes."""
    narrow = _narrowed(values)
    return narrow if np.allclose(narrow, values, rtol=1e-7, atol=0) else values


def _narrowed(values: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return values.astype(np.float32).astype(float)


def joined(parts: Sequence[Tensor], axis: int) -> Tensor:
    return parts[0] if len(parts) == 1 else Tensor(op.concat([part.var for part in parts], axis=axis))


def where(condition: Any, chosen: Any, otherwise: Any) -> Tensor:
    return apply(op.where, condition, chosen, otherwise)


def looked_up(table: np.ndarray, places: Tensor) -> Tensor:
    return apply(op.gather, table, places)


def place_among(keys: Sequence[Any], values: Tensor) -> Tensor:
    """Of each value among some strings or integers, or their count for any other."""
    named = {"keys_strings" if isinstance(keys[0], str) else "keys_int64s": list(keys)}
    return apply(ml.label_encoder, values, **named, values_int64s=range(len(keys)), default_int64=len(keys))


def in_batches(work: Callable[[Tensor], Tensor], rows: Tensor, size: int) -> Tensor:
    """So that the memory does not grow with the rows."""
    batches = op.split_to_sequence(rows.var, constant(size))
    (results,) = op.sequence_map(batches, body=lambda batch: [work(Tensor(batch)).var])
    return Tensor(op.concat_from_sequence(results, axis=0))
