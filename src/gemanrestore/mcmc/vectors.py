"""The vector operations that the samplers are written in. None allocates when compiled.

Python is fastest with one NumPy call and Numba with a loop, so each operation has both forms.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gemanrestore._jit import jit_overload

type Array = NDArray[np.float64]


def allocate_workspace(size: int, dtype: DTypeLike = float) -> NDArray[Any]:
    """Return a vector of zeros, padded so that two threads never write to one cache line."""
    return np.zeros(size + 32, dtype)[16:-16]


def view_records(records: NDArray[np.void], is_compiled: bool) -> Any:
    """Return a view of a vector of float records, in which the fields are attributes.

    Numba provides that itself. In Python, a ctypes structure is far faster than a NumPy record.
    """
    if is_compiled:
        return records
    return (_get_structure_type(records.dtype.names) * len(records)).from_buffer(records)


@functools.cache
def _get_structure_type(names: tuple[str, ...]) -> Any:
    return type("Record", (ctypes.Structure,), {"_fields_": [(n, ctypes.c_double) for n in names]})


def _implements(function: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    return lambda implementation: jit_overload(function)(lambda *_: implementation)


def copy(out: Array, source: Array) -> None:
    """Set ``out = source``."""
    out[...] = source


@_implements(copy)
def _copy(out: Array, source: Array) -> None:
    for i in range(out.size):
        out[i] = source[i]


def swap(a: Array, b: Array) -> None:
    """Exchange the elements of `a` and `b`."""
    a[...], b[...] = b, a.copy()


@_implements(swap)
def _swap(a: Array, b: Array) -> None:
    for i in range(a.size):
        a[i], b[i] = b[i], a[i]


def add_scaled(out: Array, weight: float, vector: Array) -> None:
    """Add ``weight * vector`` to `out`."""
    out += weight * vector


@_implements(add_scaled)
def _add_scaled(out: Array, weight: float, vector: Array) -> None:
    for i in range(out.size):
        out[i] += weight * vector[i]


def dot(a: Array, b: Array) -> float:
    """Return ``a @ b``."""
    return float(a.dot(b))


@_implements(dot)
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


def dot_sum(a: Array, b: Array, c: Array) -> float:
    """Return ``(a + b) @ c``."""
    return dot(a + b, c)


@_implements(dot_sum)
def _dot_sum(a: Array, b: Array, c: Array) -> float:
    total = 0.0
    for i in range(a.size):
        total += (a[i] + b[i]) * c[i]
    return total


def add_product(out: Array, weight: float, matrix: Array, vector: Array) -> None:
    """Add ``weight * matrix @ vector`` to `out`. A matrix with one row stores a diagonal."""
    out += weight * (matrix[0] * vector if len(matrix) == 1 else matrix.dot(vector))


@_implements(add_product)
def _add_product(out: Array, weight: float, matrix: Array, vector: Array) -> None:
    if len(matrix) == 1:
        for i in range(out.size):
            out[i] += weight * matrix[0, i] * vector[i]
    else:
        for i in range(out.size):
            out[i] += weight * dot(matrix[i], vector)


def add_transposed_product(out: Array, weight: float, matrix: Array, vector: Array) -> None:
    """Add ``weight * matrix.T @ vector`` to `out`."""
    add_product(out, weight, matrix if len(matrix) == 1 else matrix.T, vector)


@_implements(add_transposed_product)
def _add_transposed_product(out: Array, weight: float, matrix: Array, vector: Array) -> None:
    if len(matrix) == 1:
        add_product(out, weight, matrix, vector)
    else:
        for i in range(out.size):
            add_scaled(out, weight * vector[i], matrix[i])


def fill_normal(out: Array, rng: np.random.Generator) -> None:
    """Fill `out` with independent standard normal variates."""
    rng.standard_normal(out=out)


@_implements(fill_normal)
def _fill_normal(out: Array, rng: np.random.Generator) -> None:
    for i in range(out.size):
        out[i] = rng.standard_normal()
