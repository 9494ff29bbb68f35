"""A disk cache of compiled functions that never returns stale or corrupt code.

Numba's own cache misses an edit to a callee in another file, identifies a ``NamedTuple`` by its
class name alone, crashes on a truncated entry, and can mix up its numbered files when two
processes compile at once. Numba still chooses the directory, so ``NUMBA_CACHE_DIR`` applies.
"""

# mypy: allow-untyped-calls

import contextlib
import hashlib
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import serialize, sigutils
from numba.core.caching import FunctionCache, IndexDataCacheFile

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# The import contract keeps these above all compiled code, so an edit to them changes none of it.
_INTERPRETED_PACKAGES = {"cli", "evaluation", "files", "lab", "plots"}
_DIGEST_LENGTH = 16
_PYTHON_TAG = f".py{sys.version_info.major}{sys.version_info.minor}"  # as in Numba's file names


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]


def _get_modification_times() -> list[int]:
    return [path.stat().st_mtime_ns for path in _SOURCE_PATHS]


# Read at import time, before any module that holds compiled code has finished loading.
_SOURCE_PATHS = [
    path
    for path in sorted(_PACKAGE_DIRECTORY.rglob("*.py"))
    if path.relative_to(_PACKAGE_DIRECTORY).parts[0] not in _INTERPRETED_PACKAGES
]
_INITIAL_MODIFICATION_TIMES = _get_modification_times()
_BUILD_DIGEST = _compute_digest(
    repr([module.__version__ for module in (numba, llvmlite, np)]).encode()
    + b"\0".join(path.read_bytes() for path in _SOURCE_PATHS)
)


def is_package_object(definition: Any) -> bool:
    """Return whether a class or function is defined in this package."""
    return str(definition.__module__).partition(".")[0] == _PACKAGE_DIRECTORY.name


def _find_tuple_classes(numba_types: Iterable[Any]) -> Iterator[type]:
    """Yield the class of each ``NamedTuple`` in `numba_types`, at any depth."""
    for numba_type in numba_types:
        if isinstance(numba_type, numba.types.BaseNamedTuple):
            yield numba_type.instance_class  # type: ignore[attr-defined]
        if isinstance(numba_type, numba.types.BaseTuple):
            yield from _find_tuple_classes(numba_type.types)  # type: ignore[attr-defined]


class _EntryFiles(IndexDataCacheFile):
    """One file for each signature, named by the build and the key, and headed by a checksum."""

    def _get_path(self, key: Any) -> Path | None:
        """Return the entry's path, or None if `_BUILD_DIGEST` does not cover all of its code."""
        argument_types, _ = sigutils.normalize_signature(key[0])
        classes = list(_find_tuple_classes(argument_types))
        is_edited = _get_modification_times() != _INITIAL_MODIFICATION_TIMES
        if is_edited or not all(map(is_package_object, classes)):
            return None
        key_digest = _compute_digest(repr((key, classes)).encode())
        return Path(self._cache_path, f"{self._index_name}.{_BUILD_DIGEST}.{key_digest}.nbc")

    def load(self, key: Any) -> Any:
        with contextlib.suppress(OSError):
            if path := self._get_path(key):
                content = path.read_bytes()
                checksum, payload = content[:_DIGEST_LENGTH], content[_DIGEST_LENGTH:]
                if checksum == _compute_digest(payload).encode():
                    return pickle.loads(payload)
        return None

    def save(self, key: Any, data: object) -> None:
        with contextlib.suppress(OSError):  # on a full disk, the next run compiles again
            if path := self._get_path(key):
                for other_path in path.parent.glob(f"*{_PYTHON_TAG}.*.nbc"):
                    if _BUILD_DIGEST not in other_path.name:
                        other_path.unlink(missing_ok=True)
                payload = serialize.dumps(data)
                with self._open_for_write(str(path)) as file:
                    file.write(_compute_digest(payload).encode() + payload)


class DiskCache(FunctionCache):
    """Numba's cache of one function, with `_EntryFiles` as its storage."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _EntryFiles(self._cache_path, self._impl.filename_base, None)
