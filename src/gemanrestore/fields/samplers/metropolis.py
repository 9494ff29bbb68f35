"""The Metropolis update, for priors with too many labels to evaluate each one."""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import int16 as i16

from gemanrestore._jit import Pointer, get_pointer, jit_inline
from gemanrestore._jit.fast_math import exp32
from gemanrestore.fields._engine.interfaces import PriorTerm, ValueDataTerm
from gemanrestore.fields._engine.padded_arrays import PaddedArray
from gemanrestore.fields.lattice import FOUR_NEIGHBOURS
from gemanrestore.fields.row_context import RowContext, look_up_levels
from gemanrestore.rng import philox, uniform32

# For each proposal: the maximum random step in labels, and 1 if it also adds a jump.
PROPOSALS = ((1, 0), (4, 1), (12, 0), (1, 1), (4, 0), (48, 0))


class MetropolisUpdate(NamedTuple):
    """Several proposals for each site, each accepted with probability min(1, exp(-delta_U / T)).

    A proposal adds a random step to the label. Some also add a jump A - B, whose endpoints A and B
    are drawn from the four neighbours' labels and the reference label. A jump moves a pixel across
    an edge in one transition. Exchanging A and B reverses it, so every proposal is symmetric.
    """

    reference_labels: PaddedArray  # any fixed labels; those nearest to the observation mix fastest

    def update_row(self, row: RowContext, prior: PriorTerm, data_term: ValueDataTerm) -> None:
        """Propose, and accept or reject, each of `PROPOSALS` in turn."""
        labels, neighbours = row.get_site_pointer(row.labels), prior.gather_neighbours(row)
        proposed, values = get_pointer(row.scratch.labels, 0), get_pointer(row.scratch.values, 0)
        energies, proposed_energies = row.get_scratch_row(0), row.get_scratch_row(1)
        for j in range(row.site_count):
            proposed[j], energies[j] = labels[j], np.inf
        # Iteration -1 proposes and accepts the current labels, which computes their energies.
        for index in range(-1, len(PROPOSALS)):
            random_bits = get_pointer(row.scratch.random_uint32, 0)
            if index >= 0:
                random_bits = row.generate_uint32(index)
                _propose_labels(self, row, index, random_bits)
            look_up_levels(row, proposed, values)
            data_term.compute_value_costs(row, values, proposed_energies)
            for j in range(row.site_count):
                proposed_energies[j] += neighbours.compute_local_energy(j, proposed[j], values[j])
            for j in range(row.site_count):
                old_label, new_label = labels[j], proposed[j]
                old_energy, new_energy = energies[j], proposed_energies[j]
                ratio = exp32(f32(old_energy - new_energy) * row.inverse_temperature)
                is_accepted = uniform32(random_bits[j]) < ratio
                energies[j] = new_energy if is_accepted else old_energy
                proposed[j] = new_label if is_accepted else old_label
            row.store_labels(proposed)


@jit_inline(forceinline=True)
def _propose_labels(update: MetropolisUpdate, row: RowContext, index: int, bits: Pointer) -> None:
    """Write proposal `index` to the scratch labels, from the low byte that acceptance ignores."""
    labels, proposed = row.get_site_pointer(row.labels), get_pointer(row.scratch.labels, 0)
    max_step, has_jump = i16(PROPOSALS[index][0]), i16(PROPOSALS[index][1])
    philox_step, lane = row.get_philox_counter(len(PROPOSALS) + index)
    choices, label_count = philox(row.key, philox_step, lane, 0), i16(row.levels.size)
    jump_end = _get_jump_endpoint(update, row, choices[0] % 5)
    jump_start = _get_jump_endpoint(update, row, choices[1] % 5)
    for j in range(row.site_count):
        step_size = i16(1 + (i16(i16(bits[j] & 0x7F) * max_step) >> 7))
        step, old_label = step_size if bits[j] & 0x80 else i16(-step_size), labels[j]
        new_label = i16(old_label + step + i16(has_jump * i16(jump_end[j] - jump_start[j])))
        proposed[j] = new_label if (new_label >= 0) & (new_label < label_count) else old_label


@jit_inline(forceinline=True)
def _get_jump_endpoint(update: MetropolisUpdate, row: RowContext, choice: int) -> Pointer:
    """Return the labels of neighbour `choice`, or the reference labels if it is 4."""
    if choice == 4:
        return row.get_site_pointer(update.reference_labels)
    row_offset, column_offset = FOUR_NEIGHBOURS[choice]
    return row.get_neighbour_pointer(row.labels, row_offset, column_offset)
