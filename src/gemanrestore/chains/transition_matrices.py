"""Transition matrices of Metropolis-Hastings, Gibbs sampling and random walks, and from data."""

import functools
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gemanrestore._utils.validation import validate_choice, validate_float
from gemanrestore.chains import arrays
from gemanrestore.chains.arrays import Floats, Matrix, Sparse, check_dense_size, normalize_rows
from gemanrestore.chains.detailed_balance import get_reverse_probabilities
from gemanrestore.chains.graphs import Graph
from gemanrestore.chains.labels import Axis, get_axis_labels
from gemanrestore.chains.state_space import Labels, StateSpace, encode_states


def build_uniform_proposal(size: int) -> Floats:
    """Return Q with Q_ij = 1 / (n - 1) for j != i."""
    check_dense_size("the uniform proposal", size, size)
    return (1 - np.eye(size)) / (size - 1) if size > 1 else np.ones((1, 1))


@np.errstate(all="ignore")
def build_metropolis_hastings(weights: Floats, proposal: Sparse) -> Sparse:
    """Return P_ij = Q_ij min(1, w_j Q_ji / (w_i Q_ij)), with the rejections on the diagonal."""
    w_i, w_j = weights[arrays.get_row_indices(proposal)], weights[proposal.indices]
    q_ij, q_ji = proposal.data, get_reverse_probabilities(proposal)
    ratio = np.where(q_ji > 0, (w_j / w_i) * (q_ji / q_ij), 0)
    # A ratio that is 1 up to rounding must not create a self-loop, which would change the period.
    acceptance = np.where((w_i == 0) | (ratio > 1 - 1e-15), 1, ratio)
    accepted, rejected = proposal.copy(), proposal.copy()
    accepted.data, rejected.data = q_ij * acceptance, q_ij * (1 - acceptance)
    return (accepted + sparse.diags_array(rejected.sum(axis=1))).tocsr()


def build_gibbs(configurations: NDArray[np.integer], weights: Floats, scan: str) -> Floats:
    """Return the Gibbs sampler on the rows of `configurations`, whose `weights` are positive."""
    size, variable_count = configurations.shape

    def build_update(variable: int) -> Any:
        """Return the matrix that resamples one variable from its full conditional."""
        other_variables = np.delete(configurations, variable, axis=1)
        groups = np.unique(other_variables, axis=0, return_inverse=True)[1]
        one_hot = sparse.csr_array((np.ones(size), (np.arange(size), groups)))
        update = one_hot @ one_hot.T @ sparse.diags_array(weights / weights.max())
        return normalize_rows(update.tocsr())

    updates = map(build_update, range(variable_count))
    if validate_choice("scan", scan, ("random", "systematic")) == "random":
        return np.asarray(functools.reduce(operator.add, updates).toarray() / variable_count)
    return np.asarray(functools.reduce(operator.matmul, updates, np.eye(size)))


def label_cells(cells: NDArray[np.integer], axes: list[Axis]) -> list[tuple[Any, ...]]:
    """Return the labels of each row of indices. Each level of a MultiIndex is one variable."""
    levels = [[label if isinstance(label, tuple) else (label,) for label in axis] for axis in axes]
    return [sum(map(operator.getitem, levels, cell, strict=True), ()) for cell in cells.tolist()]


def build_random_walk(graph: Graph, lazy: float) -> Sparse:
    """Return P = (1 - lazy) D^-1 A + lazy I, where D holds the row sums of the adjacency A."""
    lazy = validate_float("lazy", lazy, 0, 1)
    if (isolated := np.flatnonzero(np.diff(graph.adjacency.indptr) == 0)).size:
        raise ValueError(f"vertex {graph.vertices[isolated[0]]!r} has no neighbour")
    transitions = normalize_rows(graph.adjacency.copy())
    return sparse.csr_array(transitions * (1 - lazy) + lazy * sparse.eye_array(graph.size))


def estimate_matrix(observed: Any, states: Labels, pseudocount: float) -> tuple[Matrix, Labels]:
    """Return P_ij = (N_ij + c) / sum_k (N_ik + c), for transition counts N, and the states."""
    pseudocount = validate_float("pseudocount", pseudocount, 0)
    if not np.iterable(observed):
        raise ValueError(f"path must be a sequence of states; got {observed!r}")
    if len(get_axis_labels(observed)) > 1:
        raise ValueError("path must not be a DataFrame: pass a column, or a list with each path")
    if isinstance(observed, np.ndarray):
        values, offsets = observed.ravel(), np.arange(0, observed.size, max(1, observed.shape[-1]))
    else:
        paths = list(observed)
        if not all(isinstance(path, list | np.ndarray) or get_axis_labels(path) for path in paths):
            paths = [paths]
        values = [state for path in paths for state in path]  # type: ignore[assignment]
        offsets = np.cumsum([0, *map(len, paths)])
    is_transition = np.ones(len(values) + 1, bool)
    is_transition[offsets] = False  # there is no transition from one path into the next
    if not (is_transition := is_transition[1:-1]).any():
        raise ValueError("path must have at least two states")
    space, indices = encode_states(values)
    if states is not None:
        observed_states, space = space.labels, StateSpace(states := list(states), len(states))
        indices = np.array([space.get_index(state) for state in observed_states])[indices]

    size, rows, columns = space.size, indices[:-1][is_transition], indices[1:][is_transition]
    counts: Any
    if size <= arrays.MAX_DENSE_STATES or pseudocount:
        check_dense_size("pseudocount > 0", size, size)
        counts = np.bincount(rows * size + columns, minlength=size**2).reshape(size, size)
        counts = counts + pseudocount
    else:
        counts = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(size, size))
    if (empty_rows := np.flatnonzero(counts.sum(axis=1) == 0)).size:
        raise ValueError(
            f"no transition from state {space.labels[empty_rows[0]]!r} was observed, so its row "
            "is unknown. Use a longer path, or set pseudocount"
        )
    return normalize_rows(counts), space.labels
