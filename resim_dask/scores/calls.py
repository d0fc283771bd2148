"""Two ways for a search to call a score, both chosen for the time that they take to compile.

numba passes a tuple of arrays field by field, and each kernel optimises all that it calls. So a
score is picked with no wrapper around it, and a large one is compiled once, behind a callback.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# A callback's room holds the address of its function, and then its state.
_ROOM_BYTES, _STATE_AT = 4096, 8


def by_first_argument(versions: Mapping[type, Any], default: type) -> Any:
    """A function for kernels that stands for the version for its first argument's class."""
    pairs = tuple(versions.items())

    def generic(typing: Any, *arguments: Any) -> Any:
        version = types.Dispatcher(dict(pairs)[getattr(arguments[0], "instance_class", default)])
        inner = version.get_call_type(typing, arguments, {})

        def generate(context: Any, builder: Any, _signature: Any, packed: Any) -> Any:
            values = cgutils.unpack_tuple(builder, packed[0])
            return context.get_function(version, inner)(builder, values)

        return inner.return_type(types.StarArgTuple.from_types(inner.args)), generate

    return intrinsic(generic)


class _Room(bytearray):
    """Keeps alive the arrays that it points to."""

    state: Any


def callback(binder: Callable[[Any, np.ndarray], None], state: Any) -> np.ndarray:
    """A closure that kernels can `call`, knowing nothing of its code or its state.

    `binder` is a kernel that calls `bind`. The closure is good in this process only.
    """
    room = _Room(_ROOM_BYTES)
    room.state, array = state, np.frombuffer(room, np.uint8)
    binder(state, array)
    return array


@intrinsic
def bind(typing: Any, function: Any, state: Any, room: Any) -> Any:
    """`function` is a step from the state and three integers to a float, which cannot raise."""
    inner = function.get_call_type(typing, (state, types.int64, types.int64, types.int64), {})

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        compiled, held = function.dispatcher.overloads[inner.args], arguments[1].type
        assert _STATE_AT + context.get_abi_sizeof(held) <= _ROOM_BYTES
        context.add_linking_libs([compiled.library])
        entry = ir.Function(builder.module, _entry_type(), f"entry_{compiled.fndesc.mangled_name}")
        body = ir.IRBuilder(entry.append_basic_block())
        values = [body.load(_field(body, entry.args[0], _STATE_AT, held)), *entry.args[1:]]
        body.ret(context.call_internal_no_propagate(body, compiled.fndesc, inner, values)[1])
        start = context.make_array(room)(context, builder, arguments[2]).data
        builder.store(entry, _field(builder, start, 0, entry.type))
        borrowed = _borrowed(builder, state, arguments[1])
        builder.store(borrowed, _field(builder, start, _STATE_AT, held))

    return types.none(function, state, room), generate


@intrinsic
def call(_typing: Any, room: Any, first: Any, second: Any, third: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        start = context.make_array(room)(context, builder, arguments[0]).data
        entry = builder.load(_field(builder, start, 0, _entry_type().as_pointer()))
        return builder.call(entry, [start, *arguments[1:]])

    return types.float64(room, types.int64, types.int64, types.int64), generate


def _entry_type() -> Any:
    return ir.FunctionType(ir.DoubleType(), [cgutils.voidptr_t, *[ir.IntType(64)] * 3])


def _field(builder: Any, start: Any, offset: int, kind: Any) -> Any:
    return builder.bitcast(builder.gep(start, [cgutils.intp_t(offset)]), kind.as_pointer())


def _borrowed(builder: Any, kind: Any, value: Any) -> Any:
    """The value without its arrays' reference counts, which end with the binder's call."""
    if isinstance(kind, types.Array):
        return builder.insert_value(value, value.type.elements[0](None), 0)
    for place, member in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
        part = _borrowed(builder, member, builder.extract_value(value, place))
        value = builder.insert_value(value, part, place)
    return value
