"""Array types, and operations on a matrix that may be dense or sparse."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type Sparse = sparse.csr_array[np.float64]
type Matrix = Floats | Sparse

MAX_DENSE_STATES = 5000


def check_dense_size(description: str, row_count: int, column_count: int) -> None:
    """Raise ValueError if a dense array of this shape exceeds ``MAX_DENSE_STATES**2`` entries."""
    if row_count * column_count > MAX_DENSE_STATES**2:
        raise ValueError(
            f"{description} would require a dense {row_count:,} x {column_count:,} array; the "
            f"limit for dense arrays is {MAX_DENSE_STATES:,} x {MAX_DENSE_STATES:,}"
        )


def to_dense(matrix: Matrix, description: str, members: Indices | None = None) -> Floats:
    """Return the matrix, or its square block on the sorted indices `members`, as a dense array."""
    size = matrix.shape[0] if members is None else len(members)
    check_dense_size(description, size, size)
    if members is None or size == matrix.shape[0]:
        return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    if isinstance(matrix, np.ndarray):
        return matrix[np.ix_(members, members)]
    rows = matrix[members]  # SciPy's column indexing takes time proportional to the column count
    columns = np.searchsorted(members, rows.indices).clip(max=size - 1)
    is_member, block = members[columns] == rows.indices, np.zeros((size, size))
    block[get_row_indices(rows)[is_member], columns[is_member]] = rows.data[is_member]
    return block


def to_sparse(matrix: Matrix) -> Sparse:
    """Return the matrix in CSR format, several times faster than ``csr_array(matrix)``.

    ``scipy.sparse.csgraph`` requires this: in a dense array it treats 1e-14 as no edge.
    """
    if not isinstance(matrix, np.ndarray):
        return matrix
    is_nonzero = matrix != 0
    columns = np.broadcast_to(np.arange(matrix.shape[1], dtype=np.int32), matrix.shape)
    indptr = np.append(0, np.count_nonzero(is_nonzero, axis=1).cumsum())
    indptr = indptr.astype(sparse.get_index_dtype(maxval=indptr[-1]))
    return sparse.csr_array((matrix[is_nonzero], columns[is_nonzero], indptr), shape=matrix.shape)


def get_row_indices(matrix: Sparse) -> Indices:
    """Return the row index of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def select_entries(matrix: Sparse, mask: Mask) -> Sparse:
    """Return a matrix of the stored entries that `mask` selects."""
    indptr = np.append(0, mask.cumsum())[matrix.indptr].astype(matrix.indptr.dtype)
    return sparse.csr_array((matrix.data[mask], matrix.indices[mask], indptr), shape=matrix.shape)


def normalize_rows[M: Matrix](matrix: M) -> M:
    """Divide each row by its sum, in place, and return the matrix."""
    if isinstance(matrix, sparse.csr_array):
        matrix.data /= matrix.sum(axis=1)[get_row_indices(matrix)]
    else:
        np.divide(matrix, matrix.sum(axis=1, keepdims=True), out=matrix)
    return matrix


def set_read_only[A: NDArray[Any]](array: A) -> A:
    """Clear the writeable flag of an array that is cached, and return the array."""
    array.flags.writeable = False
    return array
