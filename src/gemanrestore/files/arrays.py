"""NumPy files, and the selection of a variable and a frame, which MATLAB files share."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemanrestore.files.output import FilePath
from gemanrestore.files.validation import UnsupportedImageError, select_frame, validate_shape


class Variable(NamedTuple):
    """An array in a file. `load` returns it as an ndarray or a sparse array."""

    shape: tuple[int, ...]
    load: Callable[[], Any]

    @property
    def is_matrix(self) -> bool:
        """Whether the array is neither a scalar nor a vector."""
        return sum(length > 1 for length in self.shape) > 1


def select_variable(variables: Mapping[str, Variable], name: str | None) -> Variable:
    """Return the variable `name` or, if that is None, the only matrix."""
    if not variables:
        raise UnsupportedImageError("holds no matrix of numbers")
    if name is None:
        names = [name for name in variables if variables[name].is_matrix] or list(variables)
        if len(names) > 1:
            choices = ", ".join(names[:40])
            raise UnsupportedImageError(f"holds several matrices: choose a variable, of {choices}")
        name = names[0]
    if name not in variables:
        choices = ", ".join(list(variables)[:40])
        raise UnsupportedImageError(f"has no matrix named {name!r}, only {choices}")
    return variables[name]


def load_image(variable: Variable, frame: int | None, frame_axis: int) -> NDArray[Any]:
    """Return the image in `variable`, or one frame if it is a stack along `frame_axis`."""
    validate_shape(variable.shape)
    array = variable.load()
    return _extract_frame(
        array.toarray() if hasattr(array, "toarray") else array, frame, frame_axis
    )


def _extract_frame(array: NDArray[Any], frame: int | None, frame_axis: int) -> NDArray[Any]:
    if array.dtype.kind not in "biuf":
        raise UnsupportedImageError(f"must hold real numbers; got dtype {array.dtype}")
    shape = array.shape
    # MATLAB puts channels and frames on the same axis, so there a frame index means a stack.
    is_single_image = shape[2:] in ((1,), (3,), (4,)) and (frame_axis == 0 or frame is None)
    stack = np.moveaxis(array, frame_axis, 0) if array.ndim > 2 and not is_single_image else [array]
    if array.ndim < 2 or not len(stack) or stack[0].shape[2:] not in ((), (1,), (3,), (4,)):
        raise UnsupportedImageError(f"is not a grey or colour image or stack: its shape is {shape}")
    image = stack[select_frame(frame, len(stack))]
    validate_shape(image.shape)
    return image[..., 0] if image.shape[2:] == (1,) else image


def read_npy(path: FilePath, frame: int | None) -> NDArray[Any]:
    """Read one frame of a ``.npy`` file through a memory map."""
    with Path(path).open("rb") as file:
        if _read_header(file)[1].hasobject:
            raise UnsupportedImageError("holds Python objects, which are never unpickled")
    return np.array(_extract_frame(np.lib.format.open_memmap(path, "r"), frame, frame_axis=0))


def read_npz(file: BinaryIO, frame: int | None, name: str | None) -> NDArray[Any]:
    """Read one frame of one array in a ``.npz`` file, or the matrix of ``sparse.save_npz``."""
    with np.lib.npyio.NpzFile(file) as archive:
        variables = {}
        if name is None and {"format", "shape", "data"} <= set(archive):
            from scipy import sparse

            variables[""] = Variable(
                tuple(archive["shape"].tolist()), partial(sparse.load_npz, file)
            )
            file.seek(0)
        else:
            for key in archive:
                with archive.zip.open(f"{key}.npy") as member:  # type: ignore[union-attr]
                    shape, dtype = _read_header(member)
                if dtype.kind in "biufc":  # so it is not pickled
                    variables[key] = Variable(shape, partial(archive.get, key))
        return load_image(select_variable(variables, name), frame, frame_axis=0)


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Return the shape and the dtype in a ``.npy`` header."""
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)[::2]
    return np.lib.format.read_array_header_2_0(file)[::2]
