"""Recompile when a ``NamedTuple`` class is redefined in a running process, as in a notebook.

Numba's dispatcher identifies a ``NamedTuple`` argument by its class name and field names. Without
this module, a redefined prior would run the code that was compiled for its previous definition.
"""

import threading
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import builtin_registry

from gemanrestore._jit.cache import is_package_object
from gemanrestore._jit.decorators import STATIC_DISPATCH_FUNCTIONS

# For each class name: the definitions that each version consists of, and the class that it runs as.
_versions: dict[str, list[tuple[list[object], type]]] = {}
_lock = threading.Lock()


def pin_tuple_versions[T](value: T) -> T:
    """Return `value` with each nested ``NamedTuple`` in a class whose name identifies its code."""
    if not isinstance(value, tuple) or not hasattr(value, "_fields"):
        return value
    return tuple.__new__(_get_versioned_class(type(value)), map(pin_tuple_versions, value))  # type: ignore[no-any-return]


def _get_versioned_class(tuple_class: type) -> Any:
    """Return `tuple_class` if it is the first version of its name, and otherwise a subclass."""
    definitions: list[object] = []
    _collect_definitions(tuple_class, definitions)
    with _lock:
        versions = _versions.setdefault(tuple_class.__name__, [])
        for known_definitions, versioned_class in versions:
            if list(map(id, known_definitions)) == list(map(id, definitions)):
                return versioned_class
        if versions:
            _clear_overload_caches()
            name = f"{tuple_class.__name__}_{len(versions) + 1}"
            # With no module it is not a package object, so the disk cache does not store it.
            tuple_class = type(name, (tuple_class,), {"__module__": None, "__slots__": ()})
        versions.append((definitions, tuple_class))
        return tuple_class


def _clear_overload_caches() -> None:
    """Discard compiled methods, since one whose class is unchanged may read a changed global."""
    with global_compiler_lock:
        for template in builtin_registry.functions:
            if getattr(template, "key", None) in STATIC_DISPATCH_FUNCTIONS:
                template._impl_cache.clear()


def _collect_definitions(value: Any, definitions: list[object]) -> None:
    """Append `value`, and all that it refers to if it is a user's class or function."""
    if any(value is known for known in definitions):
        return
    definitions.append(value)
    value = getattr(value, "py_func", value)  # the source of a `numba.njit` function
    if isinstance(value, type | FunctionType) and not is_package_object(value):
        for reference in _find_references(value):
            _collect_definitions(reference, definitions)


def _find_references(definition: type | FunctionType) -> Iterator[object]:
    """Yield a class's methods, or the global and closure variables that a function reads."""
    if isinstance(definition, type):
        for base in definition.__mro__:
            yield from (value for value in vars(base).values() if isinstance(value, FunctionType))
        return
    yield definition.__code__  # IPython's autoreload replaces it in place
    yield from (cell.cell_contents for cell in definition.__closure__ or ())
    yield from map(definition.__globals__.get, _find_names(definition.__code__))


def _find_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _find_names(constant)
