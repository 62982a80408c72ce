"""Named tuples that loops pass to each other by reference.

Numba copies a tuple at each use, and spreads it over hundreds of arguments at each call. LLVM removes the copies
again, but that is most of its work on a loop.
"""

import hashlib
import math
from functools import cache
from itertools import accumulate
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, lower_getattr_generic, models, register_model, typeof_impl, unbox

from parzen.engine.compiler import TEMPLATES

Class = TypeVar("Class", bound=type)

_WORD = ir.IntType(64)
_WORD_BYTES = 8


def by_reference(record: Class) -> Class:
    """Loops can read this named tuple's fields by name, and call its `inner` methods."""
    typeof_impl.register(record)(_type_of)
    return record


class _Reference(types.Type):
    def __init__(self, record: Any, fields: tuple) -> None:
        self.record = record
        self.fields = fields
        super().__init__(f"{record.__name__}({', '.join(map(str, fields))})")

    @property
    def key(self) -> tuple:
        return self.record, self.fields

    @property
    def mangling_args(self) -> tuple[str, tuple]:
        """A function's symbol must tell its arguments' types apart, but spelled out they fill pages."""
        digest = hashlib.sha256(self.name.encode()).hexdigest()
        return f"{self.record.__name__}_{digest[:16]}", ()


def _type_of(record: Any, _: Any) -> _Reference:
    return _Reference(type(record), tuple(numba.typeof(field) for field in record))


def _words(kind: Any) -> int:
    """The room for a field. A record within a record lies there whole."""
    if isinstance(kind, _Reference):
        return sum(map(_words, kind.fields))
    context = cpu_target.target_context
    return math.ceil(context.get_abi_sizeof(context.get_value_type(kind)) / _WORD_BYTES)


@cache
def _offsets(kind: _Reference) -> list[int]:
    """Where each field starts, in words; and where the last ends."""
    return [0, *accumulate(map(_words, kind.fields))]


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())

    def from_argument(self, builder: Any, value: Any) -> Any:
        """With these promises, LLVM may read a field before a loop that uses it only at times."""
        value.attributes.dereferenceable = _WORD_BYTES * _offsets(self.fe_type)[-1]
        value.attributes.align = _WORD_BYTES
        return value


@unbox(_Reference)
def _unbox(kind: _Reference, record: Any, c: Any) -> NativeValue:
    """The fields are laid out on the wrapper's stack."""
    start = cgutils.alloca_once(c.builder, _WORD, _offsets(kind)[-1])
    return NativeValue(start, _write(kind, record, start, c))


def _write(kind: Any, value: Any, address: Any, c: Any) -> Any:
    """Puts a Python object at the address. Returns whether that failed."""
    if not isinstance(kind, _Reference):
        native = c.unbox(kind, value)
        c.builder.store(native.value, c.builder.bitcast(address, native.value.type.as_pointer()))
        return native.is_error
    has_failed = cgutils.false_bit
    for at, field in enumerate(kind.fields):
        place = cgutils.gep_inbounds(c.builder, address, _offsets(kind)[at])
        failure = _write(field, c.pyapi.tuple_getitem(value, at), place, c)
        has_failed = c.builder.or_(has_failed, failure)
    return has_failed


@infer_getattr
class _Attributes(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:  # type: ignore[override]
        if name in kind.record._fields:
            return kind.fields[kind.record._fields.index(name)]
        return types.BoundFunction(TEMPLATES[getattr(kind.record, name)], kind)


@lower_getattr_generic(_Reference)
def _read_field(context: Any, builder: Any, kind: _Reference, start: Any, name: str) -> Any:
    at = kind.record._fields.index(name)
    address = cgutils.gep_inbounds(builder, start, _offsets(kind)[at])
    if isinstance(kind.fields[at], _Reference):
        return address
    return builder.call(_reader(builder.module, context.get_value_type(kind.fields[at])), [address])


def _reader(module: Any, kind: Any) -> Any:
    """A function from a field's address to its value. A call of it is less to write and parse than its loads."""
    function = cgutils.get_or_insert_function(module, ir.FunctionType(kind, [_WORD.as_pointer()]), f"read {kind}")
    if function.is_declaration:
        function.linkage = "internal"
        function.attributes.add("alwaysinline")
        builder = ir.IRBuilder(function.append_basic_block())
        address = builder.bitcast(function.args[0], kind.as_pointer())
        builder.ret(_load_constant(builder, address, kind))
    return function


def _load_constant(builder: Any, address: Any, kind: Any) -> Any:
    """A record stays as it is throughout a call, so LLVM may keep what it read across stores to the arrays.

    It forgets that mark when it splits the load of a structure, so each part is loaded by itself.
    """
    if not isinstance(kind, ir.types.Aggregate):
        value = builder.load(address)
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value
    value = kind(ir.Undefined)
    for at, part in enumerate(kind.elements):
        loaded = _load_constant(builder, cgutils.gep_inbounds(builder, address, 0, at), part)
        value = builder.insert_value(value, loaded, at)
    return value
