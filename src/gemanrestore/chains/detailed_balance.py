"""Detailed balance: pi_i P_ij = pi_j P_ji."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from gemanrestore.chains.arrays import Floats, Indices, Mask, Sparse, get_row_indices
from gemanrestore.chains.communicating_classes import ClassStructure


@dataclass(frozen=True)
class DetailedBalance:
    r"""Result of testing :math:`\pi_i P_{ij} = \pi_j P_{ji}`. Its truth value is `holds`.

    Parameters
    ----------
    holds : bool
        Whether the equation holds for all pairs of states.
    pair : tuple, optional
        The states (i, j) with the largest violation, or None if there is no violation.
    forward, backward : float
        The probability flows :math:`\pi_i P_{ij}` and :math:`\pi_j P_{ji}` of that pair.

    Examples
    --------
    >>> from gemanrestore import MarkovChain
    >>> MarkovChain([[0, 1], [1, 0]]).detailed_balance().holds
    True
    """

    holds: bool
    pair: tuple[Hashable, Hashable] | None = None
    forward: float = 0.0
    backward: float = 0.0

    def __bool__(self) -> bool:
        return self.holds

    @property
    def imbalance(self) -> float:
        """The largest net flow between two states, ``forward - backward``.

        Examples
        --------
        >>> DetailedBalance(False, (0, 1), forward=0.5, backward=0.25).imbalance
        0.25
        """
        return self.forward - self.backward


def get_reverse_probabilities(graph: Sparse) -> Floats:
    """Return P_ji for each stored entry P_ij."""
    transposed = graph.T.tocsr()
    has_equal_degrees = np.array_equal(transposed.indptr, graph.indptr)
    if has_equal_degrees and np.array_equal(transposed.indices, graph.indices):
        return transposed.data
    return np.asarray(transposed[get_row_indices(graph), graph.indices])


@np.errstate(all="ignore")
def solve_detailed_balance(structure: ClassStructure, tolerance: float) -> tuple[Floats, Mask]:
    """Return log w, with w_i P_ij = w_j P_ji on a spanning forest, and the reversible classes.

    By Kolmogorov's criterion, a class is reversible if and only if these weights also balance its
    other transitions. No stationary distribution is required, so the computation stays sparse, and
    nothing underflows.
    """
    graph, (depths, parents) = structure.intraclass_graph, structure.spanning_forest
    rows, columns, log_weights = get_row_indices(graph), graph.indices, np.zeros(len(parents))
    log_ratios = np.log(graph.data) - np.log(get_reverse_probabilities(graph))
    is_tree_edge = parents[columns] == rows
    log_weights[columns[is_tree_edge]] = log_ratios[is_tree_edge]
    for _ in range(int(depths.max()).bit_length()):  # sum up to the root by pointer jumping
        log_weights, parents = log_weights + log_weights[parents], parents[parents]
    errors = abs(log_weights[rows] + log_ratios - log_weights[columns])
    is_balanced = np.isfinite(errors) & (errors <= tolerance + 1e-14 * abs(log_weights[rows]))
    is_reversible = np.ones(structure.class_count, bool)
    is_reversible[structure.class_indices[rows[~is_balanced]]] = False
    return np.where(is_reversible[structure.class_indices], log_weights, 0), is_reversible


def normalize_log_weights(log_weights: Floats, class_indices: Indices) -> Floats:
    """Return the softmax of `log_weights` within each class."""
    maxima = np.full(len(log_weights), -np.inf)
    np.maximum.at(maxima, class_indices, log_weights)
    weights = np.exp(log_weights - maxima[class_indices])
    return np.asarray(weights / np.bincount(class_indices, weights)[class_indices])


def find_max_imbalance(graph: Sparse, pi: Floats, states: Sequence[Hashable]) -> DetailedBalance:
    """Return the pair of states with the largest net flow that exceeds rounding error."""
    rows, columns = get_row_indices(graph), graph.indices
    forward, backward = pi[rows] * graph.data, pi[columns] * get_reverse_probabilities(graph)
    index = np.argmax((forward - backward) * (forward > backward * (1 + 1e-12)))
    pair = states[rows[index]], states[columns[index]]
    return DetailedBalance(False, pair, float(forward[index]), float(backward[index]))
