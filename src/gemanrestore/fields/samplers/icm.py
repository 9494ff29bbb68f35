"""Iterated conditional modes (ICM): the Gibbs update at temperature zero (Besag, 1986)."""

from typing import NamedTuple

import numpy as np

from gemanrestore._jit import get_pointer
from gemanrestore.fields._engine.interfaces import DataTerm, PriorTerm
from gemanrestore.fields.row_context import RowContext


class ICMUpdate(NamedTuple):
    """A deterministic update that never increases the energy."""

    def update_row(self, row: RowContext, prior: PriorTerm, data_term: DataTerm) -> None:
        """Give each site the label with the lowest energy. In a tie, keep its current label."""
        labels, neighbours = row.get_site_pointer(row.labels), prior.gather_neighbours(row)
        minimum, modes = row.get_scratch_row(0), get_pointer(row.scratch.labels, 0)
        for j in range(row.site_count):
            minimum[j], modes[j] = np.inf, labels[j]
        for k in range(row.levels.size):
            label, level = row.cast_label(k), row.levels[k]
            costs = data_term.compute_label_costs(row, k, row.get_scratch_row(1))
            for j in range(row.site_count):
                energy = costs[j] + neighbours.compute_local_energy(j, label, level)
                lowest, mode = minimum[j], modes[j]
                is_mode = (energy < lowest) | ((energy == lowest) & (labels[j] == label))
                minimum[j], modes[j] = energy if is_mode else lowest, label if is_mode else mode
        row.store_labels(modes)
