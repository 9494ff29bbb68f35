"""Graphs for random walks, the hard-core model and colourings."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from gemanrestore._utils.validation import validate_integer
from gemanrestore.chains.arrays import Indices, to_sparse
from gemanrestore.chains.state_space import Labels, encode_states, validate_labelled_matrix
from gemanrestore.chains.validation import MatrixLike

MAX_VERTICES = 10**8


class Graph:
    """A weighted graph.

    Parameters
    ----------
    adjacency : array_like or sparse matrix, shape (n, n)
        Non-negative edge weights. 0 means no edge. A DataFrame is aligned by label.
    vertices : sequence, optional
        Labels of the vertices. The default is a DataFrame's labels, or 0, 1, ..., n - 1.

    Attributes
    ----------
    adjacency : scipy.sparse.csr_array
        The edge weights.
    vertices : sequence
        The labels, in the order of the rows.
    size : int
        The number of vertices.

    Examples
    --------
    >>> Graph([[0, 1], [1, 0]], vertices="ab")
    Graph(2 vertices, 1 edges)
    """

    def __init__(self, adjacency: MatrixLike, vertices: Labels = None) -> None:
        matrix, space, _ = validate_labelled_matrix("the adjacency matrix", adjacency, vertices)
        self.adjacency, self.vertices, self.size = to_sparse(matrix), space.labels, space.size

    @classmethod
    def from_edges(cls, edges: Any) -> Self:
        """Build an undirected graph from a list of edges.

        Parameters
        ----------
        edges : iterable of pairs, or DataFrame with two columns
            The two vertices of each edge. A repeated edge counts once.

        Returns
        -------
        Graph
            The graph, with its vertices sorted if they are comparable.

        Examples
        --------
        >>> Graph.from_edges([("b", "c"), ("a", "b")]).vertices
        ('a', 'b', 'c')
        """
        pairs = edges.itertuples(index=False) if hasattr(edges, "itertuples") else edges
        try:
            endpoints = [vertex for u, v in pairs for vertex in (u, v)]
        except (TypeError, ValueError) as error:
            raise ValueError("each edge must be a pair of vertices") from error
        if not endpoints:
            raise ValueError("edges must include at least one edge")
        space, indices = encode_states(endpoints)
        return cls(_build_adjacency(indices[::2], indices[1::2], space.size), space.labels)

    @classmethod
    def grid(cls, rows: int, columns: int) -> Self:
        """Build a square lattice with four neighbours and free boundaries.

        Parameters
        ----------
        rows, columns : int
            The shape of the lattice.

        Returns
        -------
        Graph
            The lattice, with its vertices numbered row by row.

        Examples
        --------
        >>> Graph.grid(3, 3)
        Graph(9 vertices, 12 edges)
        """
        size = validate_integer("rows", rows, 1) * validate_integer("columns", columns, 1)
        validate_integer("rows * columns", size, 1, MAX_VERTICES)
        sites = np.arange(size).reshape(rows, columns)
        sources, targets = np.append(sites[:-1], sites[:, :-1]), np.append(sites[1:], sites[:, 1:])
        return cls(_build_adjacency(sources, targets, size))

    @classmethod
    def cycle(cls, size: int) -> Self:
        """Build a cycle graph.

        Parameters
        ----------
        size : int
            The number of vertices, at least 3.

        Returns
        -------
        Graph
            The graph in which vertex i is adjacent to i - 1 and i + 1, modulo `size`.

        Examples
        --------
        >>> Graph.cycle(5)
        Graph(5 vertices, 5 edges)
        """
        indices = np.arange(validate_integer("size", size, 3, MAX_VERTICES))
        return cls(_build_adjacency(indices, np.roll(indices, 1), size))

    @property
    def edges(self) -> Indices:
        """The undirected edges, as sorted rows of (larger index, smaller index).

        Examples
        --------
        >>> Graph.cycle(3).edges.tolist()
        [[1, 0], [2, 0], [2, 1]]
        """
        lower = sparse.tril(self.adjacency + self.adjacency.T, format="csr").sorted_indices()
        return np.column_stack(lower.nonzero()).astype(np.intp)

    def __repr__(self) -> str:
        return f"Graph({self.size:,} vertices, {len(self.edges):,} edges)"


def to_graph(graph: Graph | MatrixLike) -> Graph:
    """Return `graph`, converted to a `Graph` if it is an adjacency matrix."""
    return graph if isinstance(graph, Graph) else Graph(graph)


def _build_adjacency(sources: Indices, targets: Indices, size: int) -> MatrixLike:
    directed = sparse.csr_array((np.ones(len(sources)), (sources, targets)), shape=(size, size))
    return (directed + directed.T).astype(bool)
