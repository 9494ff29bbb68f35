"""Atomic writes, and validation of output paths."""

import contextlib
import io
import os
import secrets
import shutil
from collections.abc import Hashable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

type FilePath = str | os.PathLike[str]


class _TemporaryFile(io.BufferedRandom):
    """A file that hides its descriptor, through which Pillow and NumPy would miss a full disk."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")


@contextlib.contextmanager
def open_atomic(path: FilePath) -> Iterator[BinaryIO]:
    """Open a temporary file, which replaces `path` only if the block raises no exception."""
    validate_output_paths([path])
    target = Path(path).resolve()
    temporary_path = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        # The content must never be more accessible than the file that it replaces.
        opener = partial(os.open, mode=target.stat().st_mode & 0o666 if target.exists() else 0o666)
        with _TemporaryFile(io.FileIO(temporary_path, "x+", opener=opener)) as file:
            yield file
            file.flush()
            os.fsync(file.raw.fileno())
        if target.exists():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(path: FilePath, text: str) -> None:
    """Write UTF-8 text atomically."""
    with open_atomic(path) as file:
        file.write(text.encode())


def validate_output_paths(
    outputs: Iterable[FilePath | None], inputs: Iterable[FilePath | None] = ()
) -> None:
    """Raise ValueError if an output is not writable, or is an input or another output."""
    roles = {_get_file_identity(Path(path)): "an input" for path in inputs if path is not None}
    for path in (Path(path) for path in outputs if path is not None):
        if (identity := _get_file_identity(path)) in roles:
            raise ValueError(f"the output {path} is also {roles[identity]}: choose another name")
        if path.exists() and not path.is_file():
            raise ValueError(f"the output {path} is a directory or a device, not a file")
        # A rename would replace a read-only file, and root has access to every file.
        if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
            raise ValueError(f"cannot write {path}: the file is read-only")
        if not path.parent.is_dir():
            raise ValueError(f"cannot write {path}: the directory {path.parent} does not exist")
        if not os.access(path.resolve().parent, os.W_OK):
            raise ValueError(f"cannot write {path}: its directory is read-only")
        roles[identity] = "another output"


def _get_file_identity(path: Path) -> Hashable:
    """Return a key that is equal for all names of one file, including links."""
    if path.exists():
        status = path.stat()
        return status.st_dev, status.st_ino
    return path.resolve()
