"""Raw pointers into arrays, for compiled code."""

from typing import Any

from numba import extending, types

type Pointer = Any

_intrinsic: Any = extending.intrinsic  # an intrinsic is called without its first parameter


@_intrinsic  # type: ignore[untyped-decorator]
def get_pointer(_: Any, array: Any, start: Any) -> Any:
    """Return ``array.ravel()[start:]`` as a pointer, with no length and no bounds checks.

    Unlike a slice it costs nothing to create, and a `jit_inline` function may return it.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.gep(data, [arguments[1]])

    return types.CPointer(array.dtype)(array, types.intp), generate_code


@_intrinsic  # type: ignore[untyped-decorator]
def view_as_uint64(_: Any, pointer: Any) -> Any:
    """Cast a pointer to bytes to a pointer to uint64, so that a loop tests eight bytes at once."""
    result_type = types.CPointer(types.uint64)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result_type))

    return result_type(pointer), generate_code
