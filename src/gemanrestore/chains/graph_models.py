"""Models with hard constraints between neighbouring vertices: hard-core and colourings.

Each vertex has a value. A configuration with no conflict between neighbours has a probability
proportional to the product of its values' weights. The Gibbs sampler resamples one vertex among the
values that conflict with no neighbour.
"""

import itertools
import math
from collections import defaultdict
from typing import Any

import numpy as np

from gemanrestore._utils.parallel import ThreadPool
from gemanrestore._utils.progress import report_progress
from gemanrestore._utils.validation import validate_integer, validate_positive
from gemanrestore.chains import gibbs_kernel
from gemanrestore.chains.arrays import MAX_DENSE_STATES, Indices, Mask, Sparse
from gemanrestore.chains.gibbs_kernel import GibbsRun, Values
from gemanrestore.chains.graphs import Graph, to_graph
from gemanrestore.chains.markov_chain import MarkovChain
from gemanrestore.chains.transition_matrices import build_gibbs
from gemanrestore.chains.validation import MatrixLike
from gemanrestore.rng import Seed, derive_stream_key, resolve_seed

MAX_CONFIGURATIONS = 500_000
MAX_STORED_VALUES = 2 * 10**9


class GraphModel:
    """The base class of `HardCore` and `Colourings`.

    `weights` has the weight of each value, and ``conflicts[a, b]`` is true if the values a and b
    are forbidden on adjacent vertices.
    """

    def __init__(self, graph: Graph | MatrixLike, weights: list[Any], conflicts: Mask) -> None:
        self.graph, self.weights, self.conflicts = to_graph(graph), weights, conflicts
        is_edge = self.graph.adjacency.astype(bool)
        if is_edge.diagonal().any() or (is_edge + is_edge.T).nnz > is_edge.nnz:
            raise ValueError("graph must be undirected, with no edge from a vertex to itself")

    def sample(
        self, draws: int = 1000, *, burn_in: int = 200, chains: int = 1, rng: Seed = None
    ) -> Values:
        """Draw configurations by Gibbs sampling.

        Parameters
        ----------
        draws : int, default 1000
            The number of recorded sweeps in each chain.
        burn_in : int, default 200
            The number of initial sweeps to discard.
        chains : int, default 1
            The number of independent chains.
        rng : int or numpy.random.Generator, optional
            The seed.

        Returns
        -------
        ndarray of uint8, shape (chain, draw, vertex)
            The configuration after each recorded sweep.

        Examples
        --------
        >>> HardCore(Graph.grid(3, 3)).sample(10, chains=2, rng=0).shape
        (2, 10, 9)
        """
        size, seed, adjacency = self.graph.size, resolve_seed(rng), self.graph.adjacency
        chains = validate_integer("chains", chains, 1, 10**6)
        draws = validate_integer("draws", draws, 1, MAX_STORED_VALUES // (size * chains))
        burn_in = validate_integer("burn_in", burn_in)
        keys = [derive_stream_key(seed, "constraints", chain) for chain in range(chains)]
        runs = self._create_runs(adjacency, np.arange(size), keys)
        with ThreadPool() as pool:
            return self._sample_runs(runs, burn_in, draws, pool)

    def configurations(self) -> Values:
        """Enumerate the configurations that have no conflict.

        Returns
        -------
        ndarray of uint8, shape (configuration, vertex)
            All configurations, in lexicographic order. The limit is 500,000.

        Examples
        --------
        >>> HardCore(Graph.grid(1, 2)).configurations().tolist()
        [[0, 0], [0, 1], [1, 0]]
        """
        prefixes = np.zeros((1, 0), np.uint8)
        for neighbours in self._get_preceding_neighbours():
            rows, values = np.nonzero(~self.conflicts[prefixes[:, neighbours]].any(axis=1))
            if len(rows) > MAX_CONFIGURATIONS:
                raise ValueError(f"enumeration is limited to {MAX_CONFIGURATIONS:,} configurations")
            prefixes = np.column_stack([prefixes[rows], values.astype(np.uint8)])
        return prefixes

    def chain(self, scan: str = "random") -> MarkovChain:
        """Build the Gibbs sampler's transition matrix, for up to 5,000 configurations.

        Parameters
        ----------
        scan : {"random", "systematic"}, default "random"
            Whether a step resamples one uniformly chosen vertex, or every vertex in turn.

        Returns
        -------
        MarkovChain
            A chain whose states are the `configurations`, as tuples.

        Examples
        --------
        >>> HardCore(Graph.grid(1, 2), fugacity=2).chain().stationary
        array([0.2, 0.4, 0.4])
        """
        states = self.configurations()
        validate_integer("the number of configurations", len(states), 1, MAX_DENSE_STATES)
        weights = np.array(self.weights, float)[states].prod(axis=1)
        return MarkovChain(build_gibbs(states, weights, scan), map(tuple, states.tolist()))

    def count(self) -> Any:
        """Compute the partition function exactly, by dynamic programming over the vertices.

        The state is the values of the frontier: the processed vertices that have an unprocessed
        neighbour. The cost is therefore exponential in a grid's width, and linear in its length.

        Returns
        -------
        int or float
            The total weight of the configurations. With unit weights, it is their number.

        Examples
        --------
        >>> HardCore(Graph.grid(8, 8)).count()
        660647962955
        """
        edges, conflicts = self.graph.edges, self.conflicts.tolist()
        last_neighbours = np.arange(self.graph.size)
        np.maximum.at(last_neighbours, edges[:, 1], edges[:, 0])
        frontier: list[int] = []
        totals: dict[tuple[int, ...], Any] = {(): 1}
        for vertex, neighbours in enumerate(self._get_preceding_neighbours()):
            neighbour_indices = [frontier.index(other) for other in neighbours]
            frontier.append(vertex)
            retained = [k for k, other in enumerate(frontier) if last_neighbours[other] > vertex]
            frontier, previous, totals = [frontier[k] for k in retained], totals, defaultdict(int)
            for values, total in previous.items():
                for value, weight in enumerate(self.weights):
                    if not any(conflicts[value][values[k]] for k in neighbour_indices):
                        extended = (*values, value)
                        totals[tuple(extended[k] for k in retained)] += total * weight
                if len(totals) > MAX_CONFIGURATIONS // 5:
                    raise ValueError("this graph is too wide to count exactly: use estimate_count")
            report_progress("Counting", vertex + 1, self.graph.size)
        return totals[()]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.graph}, weights={self.weights})"

    def _initialize_values(self, adjacency: Sparse) -> Values:
        """Return a configuration on `adjacency` from which the Gibbs sampler reaches all others."""
        return np.zeros(self.graph.size, np.uint8)

    def _create_runs(self, graph: Sparse, recorded: Indices, keys: list[Any]) -> list[GibbsRun]:
        """Return one run on `graph` for each stream key, all with the same initial values."""
        csr = graph.indptr.astype(np.uint32), graph.indices.astype(np.uint32)
        values, size = self._initialize_values(graph), self.graph.size + self.graph.size % 2
        return [GibbsRun(*csr, values.copy(), recorded, key, np.empty(size, "u8")) for key in keys]

    def _sample_runs(
        self, runs: list[GibbsRun], burn_in: int, draws: int, pool: ThreadPool
    ) -> Values:
        """Advance `runs` in parallel, and return their draws, shaped (run, draw, vertex)."""
        bits = np.uint64(1) << np.arange(len(self.conflicts), dtype=np.uint64)
        cumulative_weights = gibbs_kernel.tabulate_cumulative_weights(np.array(self.weights, float))
        tables = (self.conflicts * bits).sum(axis=1), cumulative_weights
        out = np.empty((len(runs), draws, len(runs[0].recorded_vertices)), np.uint8)
        stride = max(1, 2**25 // (self.graph.size * len(bits) + self.graph.adjacency.nnz))
        for start in range(0, burn_in + draws, stride):
            stop = min(start + stride, burn_in + draws)
            tasks = [(run, tables, start, stop, burn_in, out[k]) for k, run in enumerate(runs)]
            pool.map(lambda arguments: gibbs_kernel.run_gibbs_sweeps(*arguments), tasks)
            report_progress("Sampling", stop, burn_in + draws)
        return out

    def _get_preceding_neighbours(self) -> list[Indices]:
        """Return, for each vertex, its neighbours with a smaller index."""
        larger, smaller = self.graph.edges.T
        return np.split(smaller, np.searchsorted(larger, np.arange(1, self.graph.size)))


class HardCore(GraphModel):
    r"""The hard-core model: particles on the vertices of a graph, no two of them adjacent.

    The value 1 is a particle. A configuration with k particles has the weight :math:`\lambda^k`.

    Parameters
    ----------
    graph : Graph, array_like or sparse matrix
        An undirected graph with no self-loops, or its adjacency matrix.
    fugacity : float, default 1
        The positive weight :math:`\lambda` of a particle.

    References
    ----------
    .. [1] O. Häggström, "Finite Markov Chains and Algorithmic Applications", Cambridge University
           Press, 2002, chapter 7.

    Examples
    --------
    >>> HardCore(Graph.grid(3, 3)).count()
    63
    """

    def __init__(self, graph: Graph | MatrixLike, fugacity: float = 1) -> None:
        validate_positive("fugacity", fugacity)
        # An integer weight makes `count` exact.
        self.fugacity = int(fugacity) if fugacity == math.floor(fugacity) else fugacity
        super().__init__(graph, [1, self.fugacity], np.diag([False, True]))


class Colourings(GraphModel):
    """The uniform distribution on the proper colourings of a graph: neighbours differ in colour.

    With few colours, the single-site Gibbs sampler may be reducible. Sampling raises ValueError
    unless irreducibility can be proved. Two more colours than the maximum degree always suffice,
    and three suffice on a grid.

    Parameters
    ----------
    graph : Graph, array_like or sparse matrix
        An undirected graph with no self-loops, or its adjacency matrix.
    colours : int
        The number of colours, from 1 to 64.

    Examples
    --------
    >>> Colourings(Graph.grid(3, 3), colours=3).count()
    246
    """

    def __init__(self, graph: Graph | MatrixLike, colours: int) -> None:
        self.colours = validate_integer("colours", colours, 1, 64)
        super().__init__(graph, [1] * self.colours, np.eye(self.colours, dtype=bool))

    def _initialize_values(self, adjacency: Sparse) -> Values:
        columns, indptr = adjacency.indices.tolist(), adjacency.indptr.tolist()
        neighbours = [columns[start:stop] for start, stop in itertools.pairwise(indptr)]
        colouring = [-1] * len(neighbours)
        for vertex in reversed(self._find_elimination_order(neighbours)):
            used_colours = {colouring[other] for other in neighbours[vertex]}
            colouring[vertex] = next(c for c in range(self.colours) if c not in used_colours)
        return np.array(colouring, np.uint8)

    def _find_elimination_order(self, adjacency_lists: list[list[int]]) -> list[int]:
        """Return an order of vertex removals that proves that the Gibbs sampler is irreducible.

        A vertex is removable if its degree is at most ``colours - 2``, or if another vertex is
        adjacent to all of its neighbours. It can then be recoloured to permit any other update.
        """
        remaining = dict(enumerate(map(set, adjacency_lists)))
        pending, order = list(remaining), []
        while pending:
            if (neighbours := remaining.get(vertex := pending.pop())) is None:
                continue
            if len(neighbours) > max(self.colours - 2, 0):
                candidates = remaining[min(neighbours)] - {vertex}
                if not any(neighbours <= remaining[other] for other in candidates):
                    continue
            for other in remaining.pop(vertex):
                remaining[other].remove(vertex)
                pending.append(other)
            order.append(vertex)
        if remaining:
            raise ValueError(
                f"with colours={self.colours}, the Gibbs sampler may not reach every colouring of "
                f"this graph, if any; {max(map(len, remaining.values())) + 2} colours suffice"
            )
        return order
