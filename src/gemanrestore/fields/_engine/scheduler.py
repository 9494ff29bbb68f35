r"""The sweep loop, and its division among threads.

A sweep has one *stage* for each entry of the lattice's colour table, and a final stage that
computes the energy. A *step* is one stage of one sweep. A row can take a step once the rows within
``lattice.row_radius`` have finished the previous step, so steps need not wait for the whole image.
Random numbers are keyed by position, so every valid order gives the same result, bit for bit::

    steps ^   \ 3 /          \ 4 /          \ 5 /     Each thread first runs a shrinking band of
          |    \ /     1      \ /     2      \ /      rows (1, 2). The threads then run the
          +-----+--------------+--------------+--> rows    growing regions between them (3, 4, 5).

Within a region, several steps move down the image together, while their rows are in the cache.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gemanrestore._jit import FAST_MATH_FLAGS, jit_entry_point, jit_inline, jit_methods
from gemanrestore._utils.parallel import ThreadPool
from gemanrestore.fields._engine.accumulators import Accumulator
from gemanrestore.fields._engine.interfaces import DataTerm, PriorTerm, update_cache
from gemanrestore.fields._engine.padded_arrays import wrap_borders
from gemanrestore.fields.lattice import Lattice
from gemanrestore.fields.row_context import RowContext

MAX_FUSED_STEPS = 72
MIN_NANOSECONDS_PER_TASK = 4e5  # less work does not repay the transfer to another thread


@jit_methods
class RowUpdate(Protocol):
    """A transition that resamples the sites of a `RowContext`, given all other pixels."""

    def update_row(self, row: RowContext, prior: PriorTerm, data_term: Any) -> None:
        """Resample the sites. `data_term` is a `DataTerm`, or a subtype that the update needs."""


class SweepBatch(NamedTuple):
    """Consecutive sweeps of one sampler."""

    prior: PriorTerm
    data_term: DataTerm
    update: RowUpdate
    accumulator: Accumulator
    accumulate: bool
    first_sweep: int
    inverse_temperatures: NDArray[np.float32]  # one for each sweep
    energies: NDArray[np.float64]  # output, as (sweep, row), so no sum depends on the threads


class SweepRegion(NamedTuple):
    """The rows ``top:bottom`` at `start_step`. Each later step removes `slope` rows at each end."""

    top: int
    bottom: int
    slope: int
    start_step: int
    stop_step: int


def schedule_sweeps(
    batch: SweepBatch,
    lattice: Lattice,
    create_context: Callable[[], RowContext],
    pool: ThreadPool,
    sweep_cost_ns: float,
) -> None:
    """Run `batch` on as many threads as its size justifies. Each task gets a new context."""

    def run_task(region: SweepRegion) -> None:
        sweep_region(batch, create_context(), region)

    stage_count, radius = len(lattice.colour_table) + 1, lattice.row_radius
    step_count = len(batch.inverse_temperatures) * stage_count
    for band_count in range(1 if lattice.periodic else pool.thread_count, 1, -1):
        steps_per_task = min(step_count, lattice.height // band_count // (2 * radius))
        if steps_per_task * sweep_cost_ns / stage_count / band_count >= MIN_NANOSECONDS_PER_TASK:
            break
    else:
        run_task(SweepRegion(0, lattice.height, 0, 0, step_count))
        return
    edges = np.linspace(0, lattice.height, band_count + 1).astype(int).tolist()
    round_count = math.ceil(step_count / steps_per_task)
    for steps in pairwise(np.linspace(0, step_count, round_count + 1).astype(int).tolist()):
        pool.map(run_task, [SweepRegion(*band, radius, *steps) for band in pairwise(edges)])
        # The regions at the two ends have half the size, so they are listed last.
        pool.map(run_task, [SweepRegion(i, i, -radius, *steps) for i in edges[1:] + edges[:1]])


@jit_entry_point(fastmath=FAST_MATH_FLAGS, _nrt=False)
def sweep_region(batch: SweepBatch, context: RowContext, region: SweepRegion) -> None:
    """Run the steps of `region`. Each fused step trails the previous by the stencil's radius."""
    lattice, stage_count = context.lattice, len(context.lattice.colour_table) + 1
    max_fused_steps = 1 if lattice.periodic else MAX_FUSED_STEPS
    for first_step in range(region.start_step, region.stop_step, max_fused_steps):
        fused_step_count = min(max_fused_steps, region.stop_step - first_step)
        for leading_row in range(lattice.height + fused_step_count * lattice.row_radius):
            sweep, stage = divmod(first_step, stage_count)
            for lag in range(fused_step_count):
                i = leading_row - lag * lattice.row_radius
                inset = (first_step + lag - region.start_step) * region.slope
                if max(region.top + inset, 0) <= i < min(region.bottom - inset, lattice.height):
                    run_stage(batch, context, sweep, stage, i)
                stage += 1
                if stage == stage_count:
                    sweep, stage = sweep + 1, 0


@jit_inline(forceinline=True)
def run_stage(batch: SweepBatch, context: RowContext, sweep: int, stage: int, i: int) -> None:
    """Resample the colours of `stage` in row `i`, or in the final stage compute its energy."""
    lattice, colour_table = context.lattice, context.lattice.colour_table
    is_final_stage, start_phase, stop_phase = stage == len(colour_table), 0, lattice.period
    if not is_final_stage:
        row_class = (lattice.first_row + i) % len(colour_table)
        start_phase = colour_table[stage, row_class, 0]
        stop_phase = colour_table[stage, row_class, 1]
    sweep_number, inverse_temperature = batch.first_sweep + sweep, batch.inverse_temperatures[sweep]
    for phase in range(start_phase, stop_phase):
        site_count = lattice.position_count
        if is_final_stage and lattice.periodic:  # exclude the padding, which holds copies
            site_count = (lattice.width - phase + lattice.period - 1) // lattice.period
        row = RowContext(*context[:6], i, phase, site_count, sweep_number, inverse_temperature)
        if is_final_stage:
            batch.energies[sweep, i] += batch.prior.compute_row_energy(row, batch.accumulate)
            batch.energies[sweep, i] += batch.data_term.compute_row_energy(row, batch.accumulate)
            if batch.accumulate:
                batch.accumulator.accumulate_row(row)
        else:
            batch.update.update_row(row, batch.prior, batch.data_term)
            if lattice.periodic:
                wrap_borders(lattice, row.labels, i)
            update_cache(batch.prior, row)
            update_cache(batch.data_term, row)
