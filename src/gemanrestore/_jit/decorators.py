"""The decorators that compile the package's functions."""

# mypy: allow-untyped-calls

import contextlib
from collections.abc import Callable
from typing import Any, cast

from numba import njit
from numba.extending import overload, register_jitable

from gemanrestore._jit.cache import DiskCache, is_package_object

# Sums may be reordered, which vectorised loops require. NaN and infinity keep their meaning.
FAST_MATH_FLAGS = {"reassoc", "contract", "arcp", "nsz"}

# Without Numba's runtime (`_nrt`), a slice costs no atomic reference count, but nothing can be
# allocated. Without wrappers for calls from Python, compilation takes about half as long.
_CALLEE_OPTIONS: Any = {
    "fastmath": FAST_MATH_FLAGS,
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
INLINED_CALLEE_OPTIONS = _CALLEE_OPTIONS | {"forceinline": True}

STATIC_DISPATCH_FUNCTIONS: list[Callable[..., Any]] = []


def jit_entry_point[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""

    def decorate(function: F) -> F:
        defaults: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        dispatcher: Any = njit(**defaults | options)(function)
        if is_package_object(function):  # the cache cannot detect an edit to other source
            with contextlib.suppress(RuntimeError):  # no directory is writable: compile each run
                dispatcher._cache = DiskCache(function)
        return cast(F, dispatcher)

    return decorate


def jit_inline[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]:
    """Make a function that allocates nothing callable from compiled code.

    LLVM decides whether to inline it, unless ``forceinline=True``. Python calls the plain source.
    """
    return cast(Callable[[F], F], register_jitable(**_CALLEE_OPTIONS | options))


def jit_overload[F: Callable[..., Any]](
    declaration: Callable[..., Any], **options: Any
) -> Callable[[F], F]:
    """Register the implementation of `declaration` that compiled code inlines.

    The decorated function receives the arguments' Numba types, and returns the implementation.
    """
    jit_options = INLINED_CALLEE_OPTIONS | options
    return cast(Callable[[F], F], overload(declaration, jit_options=jit_options, strict=False))


def static_dispatch[F: Callable[..., Any]](declaration: F) -> F:
    """Declare a function that, when compiled, calls its first argument's method of the same name.

    The argument is a ``NamedTuple``; if it has no such method, the declaration's body runs. The
    method is resolved at compile time, so one loop serves every model without a dispatch cost, and
    only the models in use are compiled.
    """

    @jit_overload(declaration)
    def resolve_method(owner: Any, *_: Any) -> Any:
        return getattr(owner.instance_class, declaration.__name__, declaration)

    STATIC_DISPATCH_FUNCTIONS.append(declaration)
    return declaration
