"""The compiled Gibbs sweep on a graph. A set of values is stored as the bits of a uint64."""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as u64
from numpy.typing import NDArray

from gemanrestore._jit import jit_entry_point
from gemanrestore.chains.arrays import Floats, Indices
from gemanrestore.chains.simulation_kernels import Bits
from gemanrestore.rng import fill_random_bits, uniform64

type Values = NDArray[np.uint8]


class GibbsRun(NamedTuple):
    """One chain: its graph in CSR format, its configuration, and the vertices that it records."""

    indptr: NDArray[np.uint32]
    neighbours: NDArray[np.uint32]
    values: Values
    recorded_vertices: Indices
    key: u64
    random_bits: Bits  # scratch, with one entry per vertex, padded to an even length


def tabulate_cumulative_weights(weights: Floats) -> Floats:
    """Return the cumulative weights, shaped (group of 8 values, byte of allowed values, value)."""
    groups = np.pad(weights, (0, -len(weights) % 8)).reshape(-1, 1, 8)
    is_allowed = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
    return np.cumsum(groups * is_allowed, axis=2)


@jit_entry_point(_nrt=False)
def run_gibbs_sweeps(
    run: GibbsRun, tables: tuple[Bits, Floats], start: int, stop: int, burn_in: int, out: Values
) -> None:
    """Run sweeps `start` to `stop`: resample each vertex among the values that have no conflict."""
    indptr, neighbours, values, recorded_vertices, key, random_bits = run
    conflict_masks, cumulative_weights = tables
    for sweep in range(start, stop):
        fill_random_bits(random_bits, key, sweep, 0, 0)
        for i in range(values.size):
            # Even vertices come first, so that on a grid consecutive updates are independent.
            vertex = u64(2 * i if 2 * i < values.size else 2 * i - (values.size - 1 | 1))
            allowed = ~u64(0)
            for k in range(indptr[vertex], indptr[vertex + u64(1)]):
                allowed &= ~conflict_masks[values[neighbours[k]]]
            total_weight, new_value = 0.0, 0
            for group in range(len(cumulative_weights)):
                total_weight += cumulative_weights[group, allowed >> u64(8 * group) & u64(255), 7]
            threshold = uniform64(random_bits[vertex]) * total_weight
            for group in range(len(cumulative_weights)):
                sums = cumulative_weights[group, allowed >> u64(8 * group) & u64(255)]
                for bit in range(8):
                    new_value += sums[bit] <= threshold
                threshold -= sums[7]
            values[vertex] = new_value
        if sweep >= burn_in:
            for k in range(recorded_vertices.size):
                out[sweep - burn_in, k] = values[recorded_vertices[k]]
