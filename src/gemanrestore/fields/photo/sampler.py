"""The Gibbs sampler for a photograph: pixels given labels, then labels given pixels."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from gemanrestore._utils.parallel import ThreadPool
from gemanrestore.fields.photo.data_terms import IMPULSE_FLAG, BlurLikelihood
from gemanrestore.fields.photo.labels import UNSET_LABEL, sample_labels
from gemanrestore.fields.photo.observation import PhotoObservation, pack_planes
from gemanrestore.fields.photo.pixels import accumulate_rows, compute_conditionals, sample_pixels
from gemanrestore.fields.photo.prior import PhotoPrior, get_colour_basis
from gemanrestore.fields.photo.state import FieldState, Indices, RandomStream
from gemanrestore.fields.photo.table import CELLS_PER_SIDE, FIXED_BORDER, STRIDE, select_potentials
from gemanrestore.fields.posterior_summary import PosteriorMoments

MARGIN = FIXED_BORDER + 4  # reflected pixels around the image
LABEL_PERIOD = 3  # labels cost more than pixels and change less: a sweep updates every third row
RELAXATION, BLUR_RELAXATION, ICM_RELAXATION = 1.95, 1.8, 1.5
# In flat regions Var x is a small difference of two large terms, which cannot resolve detail much
# finer than the grain. This fraction of its variance, set on held-out photographs, is added.
UNRESOLVED_VARIANCE = 0.25
_MIN_CELLS_PER_TASK, _MAX_CELLS_PER_TASK = 600, 20_000  # the maximum takes some milliseconds
_STEPS_PER_SWEEP = 4  # of the random stream: labels, latent variables, and two for pixels


class PhotoSampler:
    """Markov chain whose stationary distribution is P(u, z | y), tempered.

    Parameters
    ----------
    prior : PhotoPrior
        The prior, with `grain` and `contrast` set.
    observation : PhotoObservation
        The degraded image and its noise.
    start : ndarray of shape (row, column, channel)
        The initial image.
    key : uint64
        The key of the random stream.
    workers : ThreadPool
        The threads that run the kernels.
    origin : (int, int), default (0, 0)
        The image's position in a larger one, which determines its cliques and random numbers.
    labels : ndarray, optional
        Another sampler's `labels`, to continue from. The energy then omits a constant.
    """

    tolerance = 5e-5  # sweeps at temperature 0 stop below this decrease in energy per value

    def __init__(
        self,
        prior: PhotoPrior,
        observation: PhotoObservation,
        start: NDArray[np.number],
        key: np.uint64,
        workers: ThreadPool,
        *,
        origin: tuple[int, int] = (0, 0),
        labels: NDArray[np.uint8] | None = None,
    ) -> None:
        if prior.grain is None or prior.contrast is None:
            raise ValueError(f"PhotoSampler requires values for grain and contrast; got {prior}")
        height, width, channel_count = start.shape
        self.key, self.workers, self.origin = key, workers, origin
        self.sweep_count = self.accumulated_count = 0
        self._energy_decrease = np.inf
        self.grain, self.centre = prior.grain, float(start.mean(dtype=float))
        self.basis = get_colour_basis(channel_count)
        contrasts = np.ravel(prior.contrast)[:channel_count] / self.grain
        if contrasts.size not in (1, channel_count):
            raise ValueError(
                f"contrast must have one value, or one for each of the image's {channel_count} "
                f"channels; got {contrasts.size}"
            )

        top, left = self._corner = MARGIN + origin[0] % STRIDE, MARGIN + origin[1] % STRIDE
        margins = (top, MARGIN + (top + height) % STRIDE), (left, MARGIN + (left + width) % STRIDE)
        self._interior = np.s_[..., top : top + height, left : left + width]
        self._cell_origin = origin[0] // STRIDE, origin[1] // STRIDE
        planes = pack_planes(start, self.centre, self.grain, margins)
        likelihood = observation.build_likelihood(planes, self.centre, self.grain, margins)
        self.likelihood = likelihood
        # Rows of cells are updated concurrently if they share no clique and no observed value.
        if isinstance(likelihood, BlurLikelihood):
            self._pointwise, self._relaxation = likelihood.pointwise, BLUR_RELAXATION
            self._colour_count = max(CELLS_PER_SIDE, likelihood.radius[0] + 1)
        else:
            self._pointwise, self._relaxation = likelihood, RELAXATION
            self._colour_count = CELLS_PER_SIDE

        field = np.einsum("kc,cij->kij", self.basis, planes)
        shape = channel_count, *((size - FIXED_BORDER) // STRIDE for size in field.shape[1:])
        self.labels = np.full(shape, UNSET_LABEL, np.uint8) if labels is None else labels
        potentials = select_potentials(np.broadcast_to(contrasts, channel_count))
        self.state = FieldState(field, potentials, self.labels, np.zeros(shape[1]))
        self._moments = np.zeros((3, height, width, channel_count), f32)
        self._row_residuals = np.zeros(height)
        if labels is None:
            self._update_labels(np.arange(shape[1]), 1.0, 0)
        self._accumulate_draw(0)

    @property
    def energy(self) -> float:
        """The prior's energy, plus half of the inliers' squared standardized residuals."""
        return float(self.state.row_energies.sum() + self._row_residuals.sum() / 2)

    def run_sweeps(
        self, temperatures: NDArray[np.float64], accumulate: bool = False
    ) -> NDArray[np.float64]:
        """Run one sweep at each temperature (0 is ICM), and return the energy after each."""
        energies = np.empty(len(temperatures))
        for index, temperature in enumerate(map(float, temperatures)):
            # Coordinate descent on real values converges only in the limit.
            if temperature or self._energy_decrease > self.tolerance * self.state.field.size:
                previous_energy = self.energy
                self._run_sweep(temperature, accumulate)
                self._energy_decrease = (
                    np.inf if temperature else abs(previous_energy - self.energy)
                )
            energies[index] = self.energy
        return energies

    def get_image(self) -> NDArray[np.float64]:
        """Return the current field u, which includes the grain, as (row, column, channel)."""
        image = np.einsum("kc,kij->ijc", self.basis, self.state.field[self._interior])
        return self._to_image_units(image)

    def summarize_posterior(self) -> PosteriorMoments:
        """Return the mean and standard deviation of the photograph x, which excludes the grain.

        With grain variance s^2, v = sigma^2 - s^2 and k = 1 + s^2 / v, Tweedie's formulas give
        E x = y + k (E u - y) and Var x = k^2 Var u - k s^2.

        The mean of n correlated draws has a Monte Carlo variance m, and their mean squared
        deviation is too small by m. So 2 m is added. The estimate of m is the variance that a
        linear trend in the draws explains (Schruben's standardized time series).
        """
        n = max(self.accumulated_count, 2)
        mean, square_sum, trend = self._moments
        variance = np.square(trend)
        variance *= f32(2 * 12 / (n * (n**2 - 1)))
        variance += square_sum
        variance /= f32(n)
        grain_variance = self._pointwise.grain_variance
        variance -= grain_variance * (1 + grain_variance * self._pointwise.precisions.max())
        np.maximum(variance, 0, out=variance)
        variance += UNRESOLVED_VARIANCE * grain_variance
        std = np.sqrt(variance, out=variance) * np.float64(self.grain)
        del variance  # before the mean is allocated, which sets the peak memory
        return PosteriorMoments(self.accumulated_count, self._to_image_units(mean), std)

    def get_impulse_mask(self) -> NDArray[np.bool_]:
        """Return the current impulse indicators, as (row, column, channel)."""
        return np.moveaxis(self._pointwise.status[self._interior] >= IMPULSE_FLAG, 0, 2)

    def compute_conditionals(
        self, mask: NDArray[np.bool_]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the prior's conditional mean and channel covariance at each pixel of `mask`."""
        coordinates = np.ascontiguousarray(np.argwhere(mask) + self._corner)
        means, variances = compute_conditionals(self.state, coordinates)
        basis = np.array(self.basis, float) * self.grain
        return self.centre + means @ basis, np.einsum("nk,kc,kd->ncd", variances, basis, basis)

    def _to_image_units(self, values: NDArray[np.float32]) -> NDArray[np.float64]:
        image = values * np.float64(self.grain)
        image += self.centre
        return image

    def _run_sweep(self, temperature: float, accumulate: bool) -> None:
        self.sweep_count += 1
        self.accumulated_count += accumulate
        rows = np.arange(self.labels.shape[1])
        global_rows = rows + self._cell_origin[0]
        relaxation = self._relaxation if temperature else ICM_RELAXATION
        kernel = partial(sample_pixels, self.state, self.basis, self.likelihood, relaxation)
        stream = RandomStream(self.key, _STEPS_PER_SWEEP * self.sweep_count + 2, *self._cell_origin)
        for colour in range(self._colour_count):
            is_active = (global_rows % self._colour_count == colour) & (rows >= CELLS_PER_SIDE - 1)
            self._map_rows(kernel, rows[is_active], temperature, stream)
        is_active = (global_rows + self.sweep_count) % LABEL_PERIOD == 0
        self._update_labels(rows[is_active], temperature, self.sweep_count)
        self._accumulate_draw(accumulate * self.accumulated_count)

    def _update_labels(self, rows: Indices, temperature: float, sweep: int) -> None:
        stream = RandomStream(self.key, _STEPS_PER_SWEEP * sweep, *self._cell_origin)
        self._map_rows(partial(sample_labels, self.state), rows, temperature, stream)

    def _accumulate_draw(self, draw_count: int) -> None:
        model = self.state.field, self.basis, self.likelihood
        kernel = partial(accumulate_rows, *model, self._row_residuals, self._moments, self._corner)
        stream = RandomStream(self.key, _STEPS_PER_SWEEP * self.sweep_count + 1, *self.origin)
        self._map_rows(kernel, np.arange(len(self._row_residuals)), draw_count, stream)

    def _map_rows(self, kernel: Callable[..., None], rows: Indices, *arguments: object) -> None:
        """Split `rows` among the threads, in tasks that are short enough for Ctrl-C."""
        cell_count, thread_count = len(rows) * self.labels[:, 0].size, self.workers.thread_count
        task_count = thread_count * (1 + cell_count // (thread_count * _MAX_CELLS_PER_TASK))
        parts = np.array_split(rows, max(1, min(task_count, cell_count // _MIN_CELLS_PER_TASK)))
        self.workers.map(lambda part: kernel(part, *arguments), parts)
