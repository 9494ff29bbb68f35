"""Validation of the matrices and weights that define a chain."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from gemanrestore.chains.arrays import Floats, Matrix, to_sparse
from gemanrestore.chains.labels import get_axis_labels

type MatrixLike = ArrayLike | sparse.sparray[Any, Any] | sparse.spmatrix[Any]

FLOAT64_TOLERANCE = 1e-12


def check_unmasked(name: str, values: object) -> None:
    """Raise ValueError if `values`, or an element of a list or tuple, has a masked entry."""
    parts = values if isinstance(values, list | tuple) else [values]
    if any(isinstance(part, np.ma.MaskedArray) and np.ma.is_masked(part) for part in parts):
        raise ValueError(f"{name} must have no masked entries: fill them, or remove them")


def validate_real_array(name: str, values: object) -> NDArray[Any]:
    """Return `values` as an array of real numbers. A numeric dtype is preserved."""
    check_unmasked(name, values)
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":  # fractions, for example
            array = array.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must contain real numbers, in rows of equal length") from error
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must contain real numbers; got dtype {array.dtype}")
    return array


def validate_weights(name: str, values: object) -> Floats:
    """Return `values` as floats, which must be finite, non-negative and not all zero."""
    array = validate_real_array(name, values).astype(float)
    if (is_invalid := ~np.isfinite(array) | (array < 0)).any():
        raise ValueError(f"{name} must be finite and non-negative; got {array[is_invalid][0]:g}")
    if not array.any():
        raise ValueError(f"{name} must include a positive number")
    return array


def validate_square_matrix(name: str, values: Any) -> tuple[Matrix, float]:
    """Return a float64 copy of a non-negative square matrix, and the tolerance of its row sums."""
    if isinstance(values, list | tuple):
        lengths = [len(row) for row in values if isinstance(row, Sequence) or np.ndim(row)]
        if ragged := [f"row {i} has {n}" for i, n in enumerate(lengths) if n != lengths[0]]:
            raise ValueError(f"{name} is ragged: row 0 has length {lengths[0]}, {ragged[0]}")
        if len({tuple(axis) for row in values for axis in get_axis_labels(row)}) > 1:
            raise ValueError(f"the rows of {name} have different labels: pass one DataFrame")
    array: Any = values if sparse.issparse(values) else validate_real_array(name, values)
    if array.ndim != 2 or array.shape[0] != array.shape[1] or not array.shape[0]:
        raise ValueError(f"{name} must be square and not empty; got shape {array.shape}")
    matrix: Matrix
    if isinstance(array, np.ndarray):
        entries = matrix = np.array(array, dtype=float, order="C")
    else:
        matrix = sparse.csr_array(array, copy=True)
        matrix.data = validate_real_array(name, matrix.data).astype(float, copy=False)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        entries = matrix.data
    if entries.size and not 0 <= entries.min() <= entries.max() < np.inf:
        cells = to_sparse(matrix).tocoo()
        index = np.argmax(~np.isfinite(cells.data) | (cells.data < 0))
        raise ValueError(
            f"the entries of {name} must be finite and non-negative; got {cells.data[index]:g} "
            f"in row {cells.row[index]}, column {cells.col[index]} (counting from 0)"
        )
    term_count = len(matrix) if isinstance(matrix, np.ndarray) else np.diff(matrix.indptr).max()
    return matrix, compute_sum_tolerance(array.dtype, term_count)


def compute_sum_tolerance(dtype: np.dtype[Any], term_count: int) -> float:
    """Return the plausible rounding error of a sum of `term_count` probabilities of this dtype."""
    epsilon = float(np.finfo(dtype).eps) if dtype.kind == "f" else 0
    return min(max(epsilon * (2 + math.sqrt(term_count)), FLOAT64_TOLERANCE), 0.004)


@np.errstate(over="ignore")
def check_row_sums(name: str, matrix: Matrix, tolerance: float, states: Sequence[object]) -> None:
    """Raise ValueError, with the likely cause, if a row does not sum to 1."""
    sums = matrix.sum(axis=1)
    if not (invalid_rows := np.flatnonzero(abs(sums - 1) > tolerance)).size:
        return
    row, hint = int(invalid_rows[0]), ""
    if np.allclose(matrix.sum(axis=0), 1, rtol=0, atol=max(tolerance, 1e-6)):
        hint = ". Its columns sum to 1, so transpose it: row i holds the transitions from state i"
    elif np.allclose(sums, 100):
        hint = ". If these are percentages, divide them by 100"
    elif abs(sums[row] - 1) < 0.011:
        hint = ". If its entries were rounded, give them exactly, as in 1/3"
    location = "counting from 0" if isinstance(states, range) else f"state {states[row]!r}"
    raise ValueError(f"row {row} ({location}) of {name} sums to {sums[row]:.13g}, not 1{hint}")
