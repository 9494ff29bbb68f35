"""Short float32 vectors that kernels keep in registers.

Numba vectorizes one loop at a time, with its accumulators in memory. `PhotoPrior` spends its time
in small matrix products, which run several times faster with their accumulators in registers. LLVM
splits a vector to suit the processor. BLAS is not used: its rounding depends on its thread count.

An index is an offset into the flattened C-contiguous array. It is not bounds-checked.
"""

# mypy: allow-untyped-decorators, allow-untyped-calls, allow-subclassing-any

from typing import Any

from llvmlite import binding, ir
from numba import extending, types

type Vector = Any

# The vector length at which four accumulators fill about half of the registers.
LANE_COUNT = 64 if binding.get_host_cpu_features().get("avx512f") else 16

_intrinsic: Any = extending.intrinsic  # an intrinsic is called without its first parameter
_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self, length: int) -> None:
        self.length = length
        super().__init__(f"Vector{length}")


@extending.register_model(_VectorType)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.length))


def _get_address(context: Any, builder: Any, array: Any, arguments: Any, length: int) -> Any:
    """Return a pointer to the vector at ``arguments[0].flat[arguments[1]]``."""
    data = context.make_array(array)(context, builder, arguments[0]).data
    first = builder.gep(data, [arguments[1]])
    return builder.bitcast(first, ir.VectorType(_FLOAT, length).as_pointer())


def _shuffle_lanes(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, mask)


@_intrinsic(prefer_literal=True)
def broadcast(_: Any, value: Any, length: Any) -> Any:
    """Return a vector of `length` copies of `value`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scalar = builder.insert_element(ir.VectorType(_FLOAT, 1)(None), arguments[0], _INDEX(0))
        return _shuffle_lanes(builder, scalar, scalar, [0] * length.literal_value)

    return _VectorType(length.literal_value)(types.float32, length), generate_code


@_intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, length: Any) -> Any:
    """Return ``array.flat[index : index + length]``."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _get_address(context, builder, array, arguments, length.literal_value)
        return builder.load(address, align=4)

    return _VectorType(length.literal_value)(array, types.intp, length), generate_code


@_intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Set ``array.flat[index : index + len(vector)] = vector``."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _get_address(context, builder, array, arguments, vector.length)
        builder.store(arguments[2], address, align=4)

    return types.void(array, types.intp, vector), generate_code


@_intrinsic
def concatenate(_: Any, first: Any, second: Any) -> Any:
    """Concatenate two vectors of equal length."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _shuffle_lanes(builder, arguments[0], arguments[1], range(2 * first.length))

    return _VectorType(2 * first.length)(first, first), generate_code


@_intrinsic
def add_product(_: Any, total: Any, first: Any, second: Any) -> Any:
    """Return ``total + first * second``, elementwise."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(*arguments[1:], flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract"])

    return total(total, total, total), generate_code


@_intrinsic
def sum_lanes(_: Any, vector: Any) -> Any:
    """Return the sum of the elements, by pairwise reduction."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        while (half := sums.type.count // 2) > 0:
            halves = range(half), range(half, 2 * half)
            sums = builder.fadd(*(_shuffle_lanes(builder, sums, sums, lanes) for lanes in halves))
        return builder.extract_element(sums, _INDEX(0))

    return types.float32(vector), generate_code
