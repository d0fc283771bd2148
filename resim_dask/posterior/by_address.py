"""Calling a kernel from another by its address.

The caller then does not contain it, so a kernel that a table has no use for is never compiled.
"""

from typing import Any

import numba
from numba.core import types
from numba.extending import intrinsic


def address_of(function: Any, *examples: Any) -> int:
    """Of a kernel that returns a float, compiled for arguments like these."""
    signature = tuple(map(numba.typeof, examples))
    function.compile(signature)
    compiled = function.overloads[signature]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@intrinsic
def call_at(_context: Any, address: Any, arguments: Any) -> Any:
    """Nothing checks that the tuple of arguments has the types that `address_of` was shown."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kinds, convention = list(arguments), context.call_conv
        kind = convention.get_function_type(types.float64, kinds)
        given = [builder.extract_value(values[1], index) for index in range(len(kinds))]
        callee = builder.inttoptr(values[0], kind.as_pointer())
        return convention.call_function(builder, callee, types.float64, kinds, given)[1]

    return types.float64(address, arguments), generate
