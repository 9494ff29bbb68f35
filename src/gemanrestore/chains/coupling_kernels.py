"""The compiled loops that advance copies of a chain under shared random numbers."""

from typing import Any, NamedTuple

from numpy import uint64 as u64

from gemanrestore._jit import jit_entry_point, jit_inline
from gemanrestore.chains.arrays import Indices
from gemanrestore.chains.simulation_kernels import AliasTable, sample_next_state
from gemanrestore.rng import philox

FROM_THE_PAST, FORWARDS, FRESH = range(3)


class Coupling(NamedTuple):
    """The chain, the key of the shared random numbers, and one of the three methods above."""

    table: AliasTable
    key: u64
    method: int


@jit_inline()
def _advance_copy(coupling: Coupling, run: int, step_count: int, step: int, state: int) -> Any:
    """Return the state after `state`, at `step` of an attempt with `step_count` steps."""
    time = step_count - 1 - step  # counted backwards from 0, so that attempts share random numbers
    if coupling.method != FROM_THE_PAST:
        time = step if coupling.method == FORWARDS else step_count + step
    high, low, _, _ = philox(coupling.key, time, run, state)
    return sample_next_state(coupling.table, u64(state), u64(high) << u64(32) | u64(low))


@jit_entry_point()
def coalesce_copies(
    coupling: Coupling, starts: Indices, run: int, max_work: int, scratch: Any, out: Indices
) -> int:
    """Store the final state and step count of a batch of runs, from `run`, in the rows of `out`.

    Return the index of the next run, or -1 if one run exceeds `max_work` transitions. `scratch` is
    an index array with one entry per copy, and an all-false mask with one entry per state.
    """
    copies, is_occupied = scratch
    work, is_forwards = 0, coupling.method == FORWARDS
    while run < out.shape[1] and work < 2**22:
        work_limit, step_count = work + max_work, max_work if is_forwards else 1
        copy_count = step = 0
        while copy_count != 1:  # one attempt
            copy_count, step = starts.shape[1], 0
            for k in range(copy_count):
                copies[k] = starts[run % len(starts), k]
            while True:
                distinct_count = 0  # copies in the same state continue as one
                for k in range(copy_count):
                    copies[distinct_count] = state = copies[k]
                    distinct_count += not is_occupied[state]
                    is_occupied[state] = True
                copy_count = distinct_count
                for k in range(copy_count):
                    is_occupied[copies[k]] = False
                if step == step_count or (copy_count == 1 and is_forwards):
                    break
                for k in range(copy_count):
                    copies[k] = _advance_copy(coupling, run, step_count, step, copies[k])
                step, work = step + 1, work + copy_count
                if work > work_limit:
                    return -1
            step_count *= 2
        out[0, run], out[1, run] = copies[0], step
        run += 1
    return run


@jit_entry_point()
def replay_attempt(coupling: Coupling, run: int, paths: Indices) -> None:
    """Fill `paths`, from its first row, with the last attempt of a run of `coalesce_copies`."""
    for step in range(len(paths) - 1):
        for k in range(paths.shape[1]):
            paths[step + 1, k] = _advance_copy(coupling, run, len(paths) - 1, step, paths[step, k])
