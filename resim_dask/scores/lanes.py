"""Eight numbers at a time, for rows so short that the compiler's own vector loops never start.

Each function takes a matrix in C order, with rows padded to a multiple of LANES. LLVM fits the
operations to whatever vectors the processor has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 8


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        one = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(one, LANES))


def _address(context: Any, builder: Any, kind: Any, arguments: Any) -> Any:
    matrix = context.make_array(kind)(context, builder, arguments[0])
    start = cgutils.get_item_pointer(context, builder, kind, matrix, arguments[1:3])
    return builder.bitcast(start, context.get_value_type(_LanesType(kind.dtype)).as_pointer())


@intrinsic
def load(_typing: Any, matrix: Any, _row: Any, _column: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, matrix, arguments), align=8)

    return _LanesType(matrix.dtype)(matrix, types.int64, types.int64), generate


@intrinsic
def store(_typing: Any, matrix: Any, _row: Any, _column: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, matrix, arguments), align=8)

    return types.none(matrix, types.int64, types.int64, lanes), generate


@intrinsic
def repeated(_typing: Any, number: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        blank = ir.VectorType(arguments[0].type, LANES)(None)
        first = builder.insert_element(blank, arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), LANES)(None))

    return _LanesType(number)(number), generate


def _lane_by_lane(instruction: str) -> Any:
    def operation(_typing: Any, one: Any, other: Any) -> Any:
        def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return one(one, other), generate

    return intrinsic(operation)


# Of floats, and of integers.
times, minus = map(_lane_by_lane, ("fmul", "fsub"))
plus, both = map(_lane_by_lane, ("add", "and_"))


@intrinsic
def greater(_typing: Any, one: Any, other: Any) -> Any:
    """A bit for each lane."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *arguments), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(one, other), generate


@intrinsic
def ones(_typing: Any, words: Any) -> Any:
    """How many bits each word has set."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _llvm(builder, "ctpop", arguments[0].type, arguments[0])

    return words(words), generate


@intrinsic
def total(_typing: Any, integers: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _llvm(builder, "vector.reduce.add", ir.IntType(64), arguments[0])

    return types.int64(integers), generate


def _llvm(builder: Any, name: str, result: Any, lanes: Any) -> Any:
    kind = ir.FunctionType(result, [lanes.type])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}i64")
    return builder.call(function, [lanes])
