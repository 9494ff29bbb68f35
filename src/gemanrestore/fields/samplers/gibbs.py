"""Gibbs updates: resample each site from its distribution given all the other pixels.

If U(k) is the energy when a site has label k, that distribution is proportional to exp(-U(k) / T).
Every inner loop runs along a row, and has no call or branch after inlining, so it vectorises.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uint32 as u32

from gemanrestore._jit import Pointer, get_pointer, jit_inline
from gemanrestore._jit.fast_math import exp32
from gemanrestore.fields._engine.interfaces import DataTerm, PriorTerm, specialize_for_label
from gemanrestore.fields.row_context import RowContext
from gemanrestore.rng import uniform32


class BinaryGibbsUpdate(NamedTuple):
    """The Gibbs update for two labels. `reference.sweep_checkerboard` is its NumPy equivalent."""

    def update_row(self, row: RowContext, prior: PriorTerm, data_term: DataTerm) -> None:
        """Resample the sites of one colour in `row` from their full conditionals.

        P(x_s = 1 | x_-s, y) = 1 / (1 + exp(delta_U / T)), where delta_U = U(x_s = 1) - U(x_s = 0).
        Sites of one colour are conditionally independent.
        """
        scaled_delta_energy = row.get_scratch_row(2)
        new_labels = get_pointer(row.scratch.labels, 0)
        compute_scaled_delta_energy(row, prior, data_term, scaled_delta_energy)
        sample_bernoulli(row, scaled_delta_energy, new_labels)
        row.store_labels(new_labels)


@jit_inline(forceinline=True)
def compute_scaled_delta_energy(
    row: RowContext, prior: PriorTerm, data_term: DataTerm, out: Pointer
) -> None:
    """Set ``out[j]`` to (U(x_j = 1) - U(x_j = 0)) / T."""
    neighbours, counts = prior.gather_neighbours(row), row.scratch.counts
    zero, one, level0, level1 = row.cast_label(0), row.cast_label(1), row.levels[0], row.levels[1]
    neighbours0 = specialize_for_label(neighbours, row, zero, get_pointer(counts, 0))
    neighbours1 = specialize_for_label(neighbours, row, one, get_pointer(counts, row.site_count))
    costs0 = data_term.compute_label_costs(row, 0, row.get_scratch_row(0))
    costs1 = data_term.compute_label_costs(row, 1, row.get_scratch_row(1))
    for j in range(row.site_count):
        prior1 = neighbours1.compute_local_energy(j, one, level1)
        prior0 = neighbours0.compute_local_energy(j, zero, level0)
        out[j] = (costs1[j] - costs0[j] + (prior1 - prior0)) * row.inverse_temperature


@jit_inline(forceinline=True)
def sample_bernoulli(row: RowContext, values: Pointer, out: Pointer) -> None:
    """Set ``out[j] = 1`` with probability 1 / (1 + exp(values[j])). `values` is overwritten.

    The top 16 bits of the uniform variate decide the comparison unless the margin is in [0, 1),
    which has probability 2**-16. The lower bits are generated only for rows with such a site.
    """
    high_bits, min_margin_bits = row.generate_uint16(0), u32(1 << 31)
    for j in range(row.site_count):
        values[j] = margin = f32(2**16) / (f32(1) + exp32(values[j])) - f32(high_bits[j])
        out[j] = margin > 0
        # As uint32, negative floats sort last, so this is the smallest non-negative margin.
        min_margin_bits = min(min_margin_bits, f32(margin).view(u32))
    if min_margin_bits < f32(1).view(u32):
        low_bits = row.generate_uint32(1)
        for j in range(row.site_count):
            out[j] = values[j] > uniform32(low_bits[j]) + f32(2.0**-25)


class GibbsUpdate(NamedTuple):
    """The Gibbs update for any small number of labels."""

    def update_row(self, row: RowContext, prior: PriorTerm, data_term: DataTerm) -> None:
        """Resample the sites from P(k) proportional to exp(-U(k) / T), by inverting its CDF.

        Scratch row k holds U(k), and then the sum of the weights of labels 0 to k.
        """
        neighbours, label_count = prior.gather_neighbours(row), row.levels.size
        new_labels, counts = get_pointer(row.scratch.labels, 0), get_pointer(row.scratch.counts, 0)
        minimum, total = row.get_scratch_row(label_count), row.get_scratch_row(label_count + 1)
        for j in range(row.site_count):
            minimum[j], total[j], new_labels[j] = np.inf, 0, 0
        for k in range(label_count):
            energies, label, level = row.get_scratch_row(k), row.cast_label(k), row.levels[k]
            costs = data_term.compute_label_costs(row, k, row.get_scratch_row(label_count + 2))
            specialized = specialize_for_label(neighbours, row, label, counts)
            for j in range(row.site_count):
                energy = costs[j] + specialized.compute_local_energy(j, label, level)
                energies[j], minimum[j] = energy, energy if energy < minimum[j] else minimum[j]
        for k in range(label_count):  # relative to the minimum, the weights cannot all underflow
            energies = row.get_scratch_row(k)
            for j in range(row.site_count):
                total[j] += exp32((minimum[j] - energies[j]) * row.inverse_temperature)
                energies[j] = total[j]
        random_bits, thresholds = row.generate_uint32(0), total
        for j in range(row.site_count):
            thresholds[j] *= uniform32(random_bits[j])
        for k in range(label_count - 1):
            cumulative_weights = row.get_scratch_row(k)
            for j in range(row.site_count):
                new_labels[j] += cumulative_weights[j] <= thresholds[j]
        row.store_labels(new_labels)
