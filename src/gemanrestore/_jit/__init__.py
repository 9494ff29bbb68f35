"""Compilation with Numba. This is the only package that uses Numba's internals."""

from gemanrestore._jit.decorators import (
    FAST_MATH_FLAGS,
    jit_entry_point,
    jit_inline,
    jit_overload,
    static_dispatch,
)
from gemanrestore._jit.methods import jit_methods
from gemanrestore._jit.pointers import Pointer, get_pointer, view_as_uint64
from gemanrestore._jit.tuple_versions import pin_tuple_versions

__all__ = [
    "FAST_MATH_FLAGS",
    "Pointer",
    "get_pointer",
    "jit_entry_point",
    "jit_inline",
    "jit_methods",
    "jit_overload",
    "pin_tuple_versions",
    "static_dispatch",
    "view_as_uint64",
]
