"""The compiled loops that simulate a chain, by Walker's alias method.

A row of P is divided into 2^b cells of equal probability, each shared by at most two next states.
The low bits of a random uint64 select a cell, and its whole value selects one of the two. A step
therefore takes constant time, and can end only where P is positive, however the row was rounded.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy import uint32 as u32
from numpy import uint64 as u64
from numpy.typing import NDArray

from gemanrestore._jit import jit_entry_point, jit_inline
from gemanrestore.chains.arrays import Floats, Indices, Sparse
from gemanrestore.rng import fill_random_bits

type Bits = NDArray[np.uint64]

CELL_DTYPE = np.dtype([("threshold", u64), ("primary", u32), ("alias", u32)])
SEGMENT_STEPS = 200
WINDOW_STEPS = 32 * SEGMENT_STEPS  # steps whose random bits are generated at once


class AliasTable(NamedTuple):
    """The `cells` of all rows. Row i has ``masks[i] + 1`` of them, from index ``offsets[i]``."""

    offsets: Bits
    masks: Bits
    cells: NDArray[Any]


@dataclass
class LazyCompiledKernel:
    """A kernel that is interpreted until its cumulative work justifies compiling it."""

    compiled: Callable[..., None]
    interpreted_work_limit: int = 20_000

    def get_function(self, work: int) -> Callable[..., None]:
        """Deduct `work` from the limit, and return the interpreted or the compiled function."""
        self.interpreted_work_limit -= work
        interpreted = getattr(self.compiled, "py_func", self.compiled)
        return self.compiled if self.interpreted_work_limit < 0 else interpreted


def build_alias_table(graph: Sparse) -> AliasTable:
    """Convert a transition matrix to the form that `sample_next_state` reads."""
    indptr = graph.indptr.astype(np.intp)
    widths = 1 << np.frexp(np.diff(indptr) - 1)[1].astype(np.intp)
    offsets, cells = np.append(0, widths.cumsum()), np.empty(widths.sum(), CELL_DTYPE)
    csr = indptr, graph.indices.astype(u32), graph.data
    scratch = np.empty(widths.max()), np.empty(widths.max(), np.intp)
    fill_alias_cells.get_function(cells.size)(csr, offsets, cells, *scratch)
    return AliasTable(offsets[:-1].astype(u64), (widths - 1).astype(u64), cells)


@LazyCompiledKernel
@jit_entry_point()
def fill_alias_cells(
    csr: tuple[Any, Any, Any], offsets: Indices, cells: NDArray[Any], masses: Floats, queue: Indices
) -> None:
    """Apply Vose's method to each row: complete each underfull cell from an overfull cell."""
    indptr, columns, probabilities = csr
    for row in range(offsets.size - 1):
        start, width = indptr[row], offsets[row + 1] - offsets[row]
        underfull_stop, overfull_start = 0, width  # the two partitions of `queue`
        for k in range(width):
            is_stored = start + k < indptr[row + 1]
            masses[k] = probabilities[start + k] * width if is_stored else 0.0
            cell = cells[offsets[row] + k]
            cell["threshold"] = 0
            cell["primary"] = cell["alias"] = columns[start + k if is_stored else start]
            if masses[k] < 1:
                queue[underfull_stop] = k
                underfull_stop += 1
            else:
                overfull_start -= 1
                queue[overfull_start] = k
        for index in range(width):
            if index >= overfull_start or overfull_start == width:
                break
            underfull, overfull = queue[index], queue[overfull_start]
            cell = cells[offsets[row] + underfull]
            cell["threshold"] = u64(masses[underfull] * 2.0**64)
            cell["alias"] = columns[start + overfull]
            masses[overfull] = masses[overfull] - 1 + masses[underfull]
            if masses[overfull] < 1:
                overfull_start += 1


@jit_inline(forceinline=True)
def sample_next_state(table: AliasTable, state: Any, random_bits: Any) -> Any:
    """Return the state after `state`, given 64 random bits. This is the chain's update function."""
    cell = table.cells[table.offsets[state] + (random_bits & table.masks[state])]
    primary, alias = u64(cell["primary"]), u64(cell["alias"])
    return primary if random_bits < cell["threshold"] else alias


@LazyCompiledKernel
@jit_entry_point()
def simulate_paths(
    table: AliasTable, key: u64, time: int, paths: Indices, start: int, stop: int, scratch: Bits
) -> None:
    """Continue each row of `paths` from column `start` to `stop`. Column 0 is at `time`."""
    backoff = 0  # the number of windows until the next speculative one
    for lane in range(len(paths)):
        for column in range(start, stop, WINDOW_STEPS):
            step_count, (block, parity) = min(WINDOW_STEPS, stop - column), divmod(time + column, 2)
            fill_random_bits(scratch[: (parity + step_count + 1) // 2 * 2], key, 0, lane, block)
            random_bits, path = scratch[parity:], paths[lane, column:]
            if step_count == WINDOW_STEPS and backoff <= 0:
                repeated_count = _simulate_speculatively(table, random_bits, path)
                backoff = 30 if repeated_count > WINDOW_STEPS // 2 else 0
            else:
                state, backoff = u64(path[0]), backoff - 1
                for k in range(step_count):
                    path[k + 1] = state = sample_next_state(table, state, random_bits[k])


@jit_inline()
def _simulate_speculatively(table: AliasTable, random_bits: Bits, path: Indices) -> int:
    """Fill one window of `path` as sequential steps would, and return how many were repeated.

    Each step depends on the previous one, so a large table makes the loop bound by memory latency.
    The window is therefore split into segments that advance together, each from a guessed state.
    Each segment is then repeated from its true start, until it coalesces with the guessed path.
    """
    for start in range(0, WINDOW_STEPS, SEGMENT_STEPS):
        path[start + 1] = sample_next_state(table, u64(path[0]), random_bits[start])
    for k in range(1, SEGMENT_STEPS):
        for segment in range(WINDOW_STEPS // SEGMENT_STEPS):
            time = u64(segment * SEGMENT_STEPS + k)
            path[time + u64(1)] = sample_next_state(table, u64(path[time]), random_bits[time])
    repeated_count = 0
    for start in range(SEGMENT_STEPS, WINDOW_STEPS, SEGMENT_STEPS):
        state = u64(path[start])
        for k in range(start, start + SEGMENT_STEPS):
            state = sample_next_state(table, state, random_bits[k])
            if state == u64(path[k + 1]):
                break
            path[k + 1] = state
            repeated_count += 1
    return repeated_count
