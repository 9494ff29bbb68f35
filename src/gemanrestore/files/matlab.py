"""MATLAB files: SciPy reads versions up to 7, and h5py reads version 7.3.

An array inside a struct or a cell is named as in MATLAB: ``data.image`` or ``frames{2}``.
"""

import contextlib
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from scipy import io, sparse

from gemanrestore._utils.validation import import_extra
from gemanrestore.files.arrays import Variable, select_variable
from gemanrestore.files.validation import UnsupportedImageError

_DTYPES = {"double": "float64", "single": "float32", "logical": "bool", "sparse": "float64"} | {
    name: name for bit_count in (8, 16, 32, 64) for name in (f"int{bit_count}", f"uint{bit_count}")
}
_HDF5_MAJOR_VERSION = 2


@contextlib.contextmanager
def open_matlab_variable(file: BinaryIO, name: str | None) -> Iterator[Variable]:
    """Yield the variable `name`, or the only matrix. It can be loaded within the block."""
    if io.matlab.matfile_version(file)[0] == _HDF5_MAJOR_VERSION:  # type: ignore[arg-type]
        with import_extra("h5py", "matlab").File(file, "r") as root:
            yield select_variable(dict(_iterate_hdf5_variables("", root)), name)
        return
    entries = io.whosmat(file)
    variables = {
        key: Variable(shape, partial(_load_top_level, file, key, _DTYPES[matlab_class]))
        for key, shape, matlab_class in entries
        if matlab_class in _DTYPES
    }
    # A container must be loaded to be listed, so that is avoided if a top-level matrix will do.
    if name not in variables and (name or not any(v.is_matrix for v in variables.values())):
        for key in (key for key, _, matlab_class in entries if matlab_class in ("struct", "cell")):
            for path, array in _iterate_members(key, _load(file, key)):
                variables[path] = Variable(array.shape, partial(_load_member, file, path, array))
    yield select_variable(variables, name)


def _load(file: BinaryIO, key: str, mat_dtype: bool = False) -> Any:
    """Load a variable with its stored dtype, or with its MATLAB class if `mat_dtype` is true.

    MATLAB stores integer-valued doubles as integers, but `mat_dtype` discards imaginary parts.
    """
    return io.loadmat(file, variable_names=[key], mat_dtype=mat_dtype, spmatrix=False)[key]


def _load_top_level(file: BinaryIO, key: str, dtype: str) -> Any:
    return _validate_real(_load(file, key)).astype(dtype, copy=False)


def _load_member(file: BinaryIO, path: str, stored: Any) -> Any:
    if _validate_real(stored).dtype.kind == "f":
        return stored
    key = re.split(r"[.({]", path)[0]
    return dict(_iterate_members(key, _load(file, key, mat_dtype=True)))[path]


def _validate_real(array: Any) -> Any:
    if array.dtype.kind not in "biuf":
        raise UnsupportedImageError("holds complex numbers: save real(x) or abs(x) instead")
    return array


def _iterate_members(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the numeric arrays in a value that SciPy has loaded, with their paths."""
    if value is None or value.dtype.kind in "SU":  # an empty struct, or text
        return
    if value.dtype.kind in "biufc":
        yield path, value
        return
    for number, element in enumerate(value.ravel("F"), 1):
        if value.dtype.names is None:
            yield from _iterate_members(f"{path}{{{number}}}", element)
        for field in value.dtype.names or ():
            subscript = f"({number})" if value.size > 1 else ""
            yield from _iterate_members(f"{path}{subscript}.{field}", element[field])


def _iterate_hdf5_variables(path: str, node: Any) -> Iterator[tuple[str, Variable]]:
    """Yield the numeric arrays under an HDF5 node. Their axes are stored in reverse order."""
    matlab_class = np.asarray(node.attrs.get("MATLAB_class", ""), str).item()
    if "MATLAB_sparse" in node.attrs:
        shape = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
        yield path, Variable(shape, partial(_load_hdf5_sparse, node, shape, _DTYPES[matlab_class]))
    elif hasattr(node, "keys"):
        for key in (key for key in node if not key.startswith("#")):  # "#refs#" holds cells' data
            yield from _iterate_hdf5_variables(f"{path}.{key}".lstrip("."), node[key])
    elif node.dtype.hasobject:  # references, to the cells or to one field of a struct array
        parent, _, field = path.rpartition(".")
        for number, reference in enumerate(node[()].ravel(), 1):
            element = f"{path}{{{number}}}" if matlab_class else f"{parent}({number}).{field}"
            yield from _iterate_hdf5_variables(element, node.file[reference])
    elif matlab_class in _DTYPES and "MATLAB_empty" not in node.attrs:
        yield path, Variable(node.shape[::-1], partial(_load_hdf5, node, _DTYPES[matlab_class]))


def _load_hdf5(dataset: Any, dtype: Any) -> Any:
    if dataset.external or dataset.is_virtual:
        raise UnsupportedImageError("refers to data in another file, which is never read")
    return _validate_real(dataset)[()].T.astype(dtype, copy=False)


def _load_hdf5_sparse(group: Any, shape: tuple[int, int], dtype: Any) -> Any:
    if "data" not in group:
        return sparse.csc_array(shape, dtype=dtype)
    indices, pointers = (_load_hdf5(group[key], np.int64) for key in ("ir", "jc"))
    matrix = sparse.csc_array((_load_hdf5(group["data"], dtype), indices, pointers), shape)
    matrix.check_format()
    return matrix
