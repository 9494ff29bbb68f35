"""Hitting probabilities and mean hitting times, by first-step analysis.

Outside the targets, the probability h and the mean time k of reaching them satisfy h = P h and
k = 1 + P k. The transition graph determines which values are exactly 0, 1 or infinite.
"""

import numpy as np
from scipy import sparse

from gemanrestore.chains import arrays
from gemanrestore.chains.arrays import Floats, Indices, Mask, Matrix, Sparse
from gemanrestore.chains.communicating_classes import ClassStructure, find_ancestors
from gemanrestore.chains.gth_solver import solve_expected_rewards


def extract_block(matrix: Matrix, members: Indices, description: str) -> tuple[Floats, Floats]:
    """Return the substochastic block Q on `members`, and each member's exit probability."""
    is_outside = np.ones(matrix.shape[0])
    is_outside[members] = 0
    return arrays.to_dense(matrix, description, members), matrix[members] @ is_outside


def compute_hitting_probabilities(graph: Sparse, targets: Mask) -> Floats:
    """Return the probability of ever reaching a target, from each state."""
    is_possible, is_certain = _classify_reachability(graph, targets)
    result = is_certain.astype(float)
    if (unknown := np.flatnonzero(is_possible & ~is_certain)).size:
        block = extract_block(graph, unknown, "the hitting probabilities")
        result[unknown] = solve_expected_rewards(*block, graph[unknown] @ result[:, None])[:, 0]
    return result.clip(max=1)


def compute_hitting_times(graph: Sparse, targets: Mask) -> Floats:
    """Return the mean number of steps to reach a target, from each state."""
    times = np.where(targets, 0, np.inf)
    if (unknown := np.flatnonzero(_classify_reachability(graph, targets)[1] & ~targets)).size:
        block = extract_block(graph, unknown, "the mean times")
        times[unknown] = solve_expected_rewards(*block, np.ones((len(unknown), 1)))[:, 0]
    return times


def compute_absorption_probabilities(structure: ClassStructure) -> Floats:
    """Return the probability of absorption in each closed class, from each state."""
    graph, recurrent = structure.graph, np.flatnonzero(structure.is_recurrent)
    shape = graph.shape[0], int(structure.is_closed.sum())
    arrays.check_dense_size("the absorption probabilities", *shape)
    if shape[1] == 1:
        return np.ones(shape)
    columns = (structure.is_closed.cumsum() - 1)[structure.class_indices[recurrent]]
    one_hot = sparse.csr_array((np.ones(len(recurrent)), (recurrent, columns)), shape=shape)
    result = one_hot.toarray()
    if (transient := np.flatnonzero(~structure.is_recurrent)).size:
        block = extract_block(graph, transient, "the absorption probabilities")
        result[transient] = solve_expected_rewards(*block, (graph[transient] @ one_hot).toarray())
    return arrays.normalize_rows(result)


def _classify_reachability(graph: Sparse, targets: Mask) -> tuple[Mask, Mask]:
    """Return the states that reach a target with positive probability, and with probability 1."""
    stopped_graph = arrays.select_entries(graph, ~targets[arrays.get_row_indices(graph)])
    is_possible = find_ancestors(stopped_graph, targets)
    return is_possible, ~find_ancestors(stopped_graph, ~is_possible)
