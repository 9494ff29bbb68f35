"""The Markov chain over images whose pixels each take one of a finite set of levels."""

import math

import numpy as np
from numpy.typing import NDArray

from gemanrestore._jit import FAST_MATH_FLAGS, jit_entry_point, pin_tuple_versions
from gemanrestore._utils.parallel import ThreadPool
from gemanrestore.fields._engine import padded_arrays
from gemanrestore.fields._engine.accumulators import create_accumulator
from gemanrestore.fields._engine.interfaces import PriorTerm
from gemanrestore.fields._engine.padded_arrays import PaddedArray
from gemanrestore.fields._engine.scheduler import RowUpdate, SweepBatch, schedule_sweeps
from gemanrestore.fields.data_terms import DataTermFactory
from gemanrestore.fields.lattice import Offset, aligned_zeros, make_lattice
from gemanrestore.fields.posterior_summary import PosteriorMarginals, PosteriorMoments
from gemanrestore.fields.priors.base import LabelPrior
from gemanrestore.fields.row_context import PADDING_LABEL, RowContext, ScratchBuffers
from gemanrestore.fields.samplers.gibbs import BinaryGibbsUpdate, GibbsUpdate
from gemanrestore.fields.samplers.icm import ICMUpdate
from gemanrestore.fields.samplers.metropolis import PROPOSALS, MetropolisUpdate

MAX_GIBBS_LABELS = 32  # with more labels, Metropolis proposals replace the full conditional
_MAX_NANOSECONDS_PER_BATCH = 1e8  # Ctrl-C takes effect only between batches
_MAX_ENERGIES_PER_BATCH = 1 << 20


class DiscreteFieldSampler:
    """A Markov chain whose stationary distribution is proportional to exp(-U(x) / T).

    Parameters
    ----------
    prior : LabelPrior
        The prior, with all its parameters specified.
    data : DataTermFactory
        The observation and its likelihood.
    initial_labels : ndarray of int
        The initial label of each pixel.
    key : uint64
        The key of the random stream.
    pool : ThreadPool
        The threads that share each sweep.
    max_counted_sweeps : int
        An upper bound on the accumulated sweeps, which sets the width of the label counts. With 0,
        only each pixel's mean and variance are accumulated.
    reference_labels : ndarray of int, optional
        See `MetropolisUpdate`. The default is `initial_labels`.
    periodic : bool
        Whether opposite borders are neighbours.
    origin : (row, column)
        A tile's top left pixel in the whole image.
    """

    def __init__(
        self,
        prior: LabelPrior,
        data: DataTermFactory,
        initial_labels: NDArray[np.integer],
        key: np.uint64,
        pool: ThreadPool,
        *,
        max_counted_sweeps: int = 1,
        reference_labels: NDArray[np.integer] | None = None,
        periodic: bool = False,
        origin: Offset = (0, 0),
    ) -> None:
        self.prior, self.key, self.pool, self.levels = prior, key, pool, prior.level_array
        self.sweep_count = self.accumulated_count = 0
        stencil, label_count = [*prior.stencil, *data.stencil], len(self.levels)
        self.lattice = lattice = make_lattice(initial_labels.shape, stencil, periodic, origin)
        self._grey_levels = np.ascontiguousarray(self.levels[:, 0])
        steps = np.diff(self._grey_levels)
        self._level_spacing = float(steps.mean()) * np.allclose(steps, steps[0], rtol=1e-12, atol=0)

        data_term, data_offset = data.build_energy_term(lattice, initial_labels)
        self._data_term, self._cost_dtype = pin_tuple_versions(data_term), data.cost_dtype
        self._prior_term = pin_tuple_versions(prior.build_energy_term(lattice, initial_labels))
        self._energy_offset = data_offset + prior.compute_energy_offset(lattice)
        site_count = lattice.height * lattice.period * lattice.position_count
        self._label_cost_ns = site_count * data.relative_cost * prior.estimated_cost_ns

        self._update: RowUpdate = BinaryGibbsUpdate() if label_count == 2 else GibbsUpdate()
        self._evaluations_per_site, label_dtype = label_count, "int8"
        if label_count > MAX_GIBBS_LABELS:
            self._evaluations_per_site, label_dtype = 2 * len(PROPOSALS), "int16"
            labels = initial_labels if reference_labels is None else reference_labels
            packed = padded_arrays.pack_image(lattice, labels, label_dtype, PADDING_LABEL)
            self._update = MetropolisUpdate(packed)
        self._labels = padded_arrays.pack_image(lattice, initial_labels, label_dtype, PADDING_LABEL)
        self._accumulator = create_accumulator(lattice, label_count, max_counted_sweeps)

    def run_sweeps(
        self, temperatures: NDArray[np.float64], accumulate: bool = False
    ) -> NDArray[np.float64]:
        """Run one sweep at each temperature, and return the energy after each.

        If all `temperatures` are 0, the sweeps are ICM. With `accumulate`, they count towards
        `summarize_posterior`.
        """
        update, sweep_cost_ns = self._update, self._label_cost_ns * self._evaluations_per_site
        if not temperatures.any():
            update, sweep_cost_ns = ICMUpdate(), self._label_cost_ns * len(self.levels)
        max_sweeps = _MAX_ENERGIES_PER_BATCH / self.lattice.height
        batch_size = math.ceil(min(_MAX_NANOSECONDS_PER_BATCH / sweep_cost_ns, max_sweeps))
        inverse_temperatures = (1 / np.clip(temperatures, 1e-30, 1e30)).astype(np.float32)
        components = self._prior_term, self._data_term, update, self._accumulator
        energies = np.empty(len(temperatures))
        for start in range(0, len(temperatures), batch_size):
            schedule = inverse_temperatures[start : start + batch_size]
            row_energies = np.zeros((len(schedule), self.lattice.height))
            batch = SweepBatch(*components, accumulate, self.sweep_count, schedule, row_energies)
            schedule_sweeps(batch, self.lattice, self._create_context, self.pool, sweep_cost_ns)
            energies[start : start + batch_size] = row_energies.sum(axis=1) + self._energy_offset
            self.sweep_count += len(schedule)
            self.accumulated_count += accumulate * len(schedule)
        return energies

    def get_labels(self) -> NDArray[np.signedinteger]:
        """Return the current label of each pixel."""
        return padded_arrays.unpack_image(self.lattice, self._labels)

    def get_image(self) -> NDArray[np.float64]:
        """Return the current level of each pixel, as (row, column, channel)."""
        return self.levels.take(self.get_labels(), axis=0)

    def summarize_posterior(self) -> PosteriorMoments | PosteriorMarginals:
        """Return the summary of the accumulated sweeps."""
        draw_count = self.accumulated_count
        return self._accumulator.summarize_posterior(self.lattice, self.levels, draw_count)

    def compute_edge_probabilities(self) -> NDArray[np.floating] | None:
        """Return `LabelPrior.compute_edge_probabilities` for the accumulated sweeps."""
        draw_count = self.accumulated_count
        return self.prior.compute_edge_probabilities(self._prior_term, self.lattice, draw_count)

    def compute_prior_conditionals(self) -> NDArray[np.float32]:
        """Return P(label | the other pixels) under the prior alone, as (label, row, column)."""
        padded = padded_arrays.allocate_padded_array(self.lattice, np.float32, (len(self.levels),))
        _compute_prior_energies(self._prior_term, self._create_context(), padded)
        energies = padded_arrays.unpack_image(self.lattice, padded)
        weights = np.exp(np.maximum(energies.min(axis=0) - energies, -60))
        return np.asarray(weights / weights.sum(axis=0))

    def _create_context(self) -> RowContext:
        """Return a context with new scratch buffers, for one thread."""
        length, row_count = self.lattice.position_count, min(len(self.levels), MAX_GIBBS_LABELS) + 3
        bits = aligned_zeros((math.ceil(length / 64) * 32,), np.uint64)  # whole vectors of blocks
        scratch = ScratchBuffers(
            random_uint64=bits,
            random_uint32=bits.view(np.uint32),
            random_uint16=bits.view(np.uint16),
            counts=aligned_zeros((2 * length,), np.int8),
            labels=np.empty(length, self._labels.dtype),
            values=np.empty(length),
            energies=aligned_zeros((row_count, length), self._cost_dtype),
        )
        return RowContext(
            self.lattice, self._labels, self._grey_levels, self._level_spacing, self.key, scratch
        )


@jit_entry_point(fastmath=FAST_MATH_FLAGS, _nrt=False)
def _compute_prior_energies(prior: PriorTerm, context: RowContext, out: PaddedArray) -> None:
    """Set layer k of `out` to the prior's local energy of label k at each pixel."""
    lattice = context.lattice
    for i in range(lattice.height):
        for phase in range(lattice.period):
            row = RowContext(*context[:6], i, phase, lattice.position_count, 0, np.float32(1))
            neighbours = prior.gather_neighbours(row)
            for k in range(len(out)):
                energies, level = row.get_site_pointer(out, k), row.levels[k]
                for j in range(row.site_count):
                    energies[j] = neighbours.compute_local_energy(j, row.cast_label(k), level)
