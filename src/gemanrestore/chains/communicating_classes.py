"""Properties that depend only on which transitions are possible: classes, periods, reachability."""

from functools import cached_property

import numpy as np
from scipy.sparse import csgraph

from gemanrestore.chains.arrays import Indices, Mask, Sparse, get_row_indices, select_entries


class ClassStructure:
    """The communicating classes of a transition graph, numbered in order of their first state.

    `class_indices` and `is_recurrent` have one entry per state. `first_states`, `sizes` and
    `is_closed` have one per class. `intraclass_graph` has the transitions that stay in a class.
    """

    def __init__(self, graph: Sparse) -> None:
        self.graph = self.intraclass_graph = graph
        self.class_count, components = csgraph.connected_components(graph, connection="strong")
        first_states = np.unique(components, return_index=True)[1]
        self.first_states = np.sort(first_states)
        self.class_indices: Indices = np.argsort(np.argsort(first_states))[components]
        self.is_closed = np.ones(self.class_count, bool)
        if self.class_count > 1:
            source_classes = self.class_indices[get_row_indices(graph)]
            is_exit = source_classes != self.class_indices[graph.indices]
            self.is_closed[source_classes[is_exit]] = False
            self.intraclass_graph = select_entries(graph, ~is_exit)
        self.is_recurrent = self.is_closed[self.class_indices]
        self.sizes = np.bincount(self.class_indices)

    def get_members(self, mask: Mask) -> list[Indices]:
        """Return the state indices of each class that `mask` selects."""
        order, stops = np.argsort(self.class_indices, kind="stable"), self.sizes.cumsum()
        bounds = zip((stops - self.sizes)[mask].tolist(), stops[mask].tolist(), strict=True)
        return [order[start:stop] for start, stop in bounds]

    @cached_property
    def spanning_forest(self) -> tuple[Indices, Indices]:
        """Each state's depth and parent in a breadth-first search from its class's first state."""
        graph, roots = self.intraclass_graph, self.first_states
        depths, parents, _ = csgraph.dijkstra(
            graph, indices=roots, unweighted=True, min_only=True, return_predecessors=True
        )
        parents[roots] = roots
        return depths.astype(np.intp), parents.astype(np.intp)

    @cached_property
    def periods(self) -> Indices:
        """The gcd of each class's cycle lengths, or 0 for a state that cannot return.

        It equals the gcd of depth(i) + 1 - depth(j) over the class's transitions i -> j.
        """
        periods = np.zeros(self.class_count, np.intp)
        periods[self.class_indices[self.graph.diagonal() > 0]] = 1
        if self.sizes[periods == 0].max(initial=1) > 1:
            depths, rows = self.spanning_forest[0], get_row_indices(self.intraclass_graph)
            differences = depths[rows] + 1 - depths[self.intraclass_graph.indices]
            np.gcd.at(periods, self.class_indices[rows], differences)
        return periods


def find_ancestors(graph: Sparse, targets: Mask) -> Mask:
    """Return the mask of the states from which a target is reachable, including the targets."""
    if not targets.any():
        return targets.copy()
    transposed, roots = graph.T.tocsr(), np.flatnonzero(targets)
    return np.isfinite(csgraph.dijkstra(transposed, indices=roots, unweighted=True, min_only=True))
