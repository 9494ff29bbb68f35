"""The result of a restoration."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.layout import Layout
from gemanrestore.fields.posterior_summary import PosteriorSummary
from gemanrestore.fields.priors.base import Prior
from gemanrestore.restoration.noise import Noise


@dataclass(frozen=True, eq=False)
class Trace:
    """What was measured after each sweep. ``np.asarray(trace)`` is the energy.

    Attributes
    ----------
    energy : ndarray, shape (chain, sweep)
        The prior's energy plus the data term, not divided by the temperature.
    temperature : ndarray, shape (sweep,)
        The temperature, which is 0 for the greedy sweeps of ``"map"`` and ``"icm"``.
    burn_in : int
        The number of initial sweeps that the estimate leaves out.
    tracked : dict of ndarray, each of shape (chain, sweep)
        The values of each function in ``track=``.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> gr.restore(np.eye(8), gr.Ising(0.9), gr.Flip(0.1), sweeps=40, chains=2).trace.energy.shape
    (2, 40)
    """

    energy: NDArray[np.float64]
    temperature: NDArray[np.float64]
    burn_in: int
    tracked: dict[str, NDArray[Any]]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.energy, dtype, copy=copy)

    @property
    def rhat(self) -> float | None:
        """R-hat of the energy after the burn-in, or None unless several chains sampled."""
        energy = self.energy[:, self.burn_in :]
        if len(energy) < 2 or energy.shape[1] < 4 or not self.temperature.all():
            return None
        from gemanrestore.diagnostics import rhat

        return float(rhat(energy))


class PixelStatistics(NamedTuple):
    """The arrays of a `PosteriorSummary`, without the counts that they were computed from."""

    mean: NDArray[Any]
    std: NDArray[Any]
    error_probability: NDArray[Any]


class InferenceResult(NamedTuple):
    """What the chains produced, as (row, column, channel) arrays."""

    image: NDArray[Any]
    posterior: PosteriorSummary | PixelStatistics | None
    trace: Trace
    edges: NDArray[np.floating] | None
    estimator: str
    protected: NDArray[np.bool_] | None = None  # where `image` was copied from the input

    def compute_uncertainty(self) -> NDArray[np.floating]:
        """Return each pixel's error probability for "mpm", and otherwise its standard deviation."""
        return np.asarray(
            getattr(self.posterior, "error_probability" if self.estimator == "mpm" else "std")
        )


@dataclass(frozen=True, eq=False)
class Restoration:
    """A restored image, with the model and the run that produced it.

    Attributes
    ----------
    image : ndarray
        The estimate, in the input's shape, dtype and scale.
    noisy : ndarray
        The input.
    prior, noise : Prior or None, Noise or None
        The model, with the estimated parameters filled in. Both are None if no noise was found and
        the image is unchanged.
    estimator : str
        The estimator that produced `image`.
    seed : int
        Pass it as ``rng=`` to repeat the run.
    estimated : tuple of str
        What was not specified, such as ``"prior"``, ``"beta"`` or ``"sigma"``.
    reason : str
        Why the model was selected, in one line.
    scores : tuple of (prior, noise, score)
        The candidates of the model selection, with the selected one first. The score is the mean
        log probability of a pixel given the others, less a penalty.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> noisy = np.tri(32, dtype=bool)
    >>> noisy[25, 5] = False
    >>> result = gr.restore(noisy, gr.Ising(0.9), gr.Flip(0.1), rng=0)
    >>> result.estimator, bool(result.image[25, 5])
    ('mpm', True)
    """

    image: NDArray[Any] = field(repr=False)
    noisy: NDArray[Any] = field(repr=False)
    prior: Prior | None
    noise: Noise | None
    estimator: str
    seed: int
    estimated: tuple[str, ...]
    reason: str = field(repr=False)
    scores: tuple[tuple[Prior | None, Noise | None, float], ...] = field(repr=False)
    _inference: InferenceResult = field(repr=False)
    _layout: Layout = field(repr=False)

    @property
    def trace(self) -> Trace:
        """The energy, the temperature and the tracked values of each sweep."""
        return self._inference.trace

    @property
    def edges(self) -> NDArray[np.floating] | None:
        """For `LineProcess`, the (2, row, column) probability of an edge right of and below."""
        return self._inference.edges

    @property
    def protected(self) -> NDArray[np.bool_] | None:
        """The (row, column) pixels that were exempted from the selected model, or None."""
        return self._inference.protected

    @cached_property
    def mean(self) -> NDArray[np.floating] | None:
        """The posterior mean, as floats in the image's units. None for map, icm and sample."""
        if self._inference.posterior is None:
            return None
        mean = self._inference.posterior.mean
        if self.protected is not None:
            mean = np.where(self.protected[..., None], self._inference.image, mean)
        return self._layout.restore_layout(mean if mean.dtype.kind == "f" else mean.astype(float))

    @cached_property
    def uncertainty(self) -> NDArray[np.floating] | None:
        """Each pixel's error probability for mpm, or its standard deviation for mean."""
        if self._inference.posterior is None:
            return None
        values, shape = (
            self._inference.compute_uncertainty(),
            self._inference.image.shape,
        )
        values = values if values.shape == shape else np.broadcast_to(values, shape).copy()
        return self._layout.restore_layout(values, alpha=0)

    @property
    def channel_axis(self) -> int | None:
        """The axis of `image` that holds the channels, or None for a grey image."""
        return self._layout.channel_axis

    @property
    def changed(self) -> int:
        """The number of pixels that differ from the input."""
        return int(np.count_nonzero(self._layout.to_pixels(self.image != self.noisy).any(axis=-1)))

    def _repr_png_(self) -> bytes:
        from gemanrestore.plots.canvas import render_png
        from gemanrestore.plots.restoration import plot_restoration

        return render_png(plot_restoration(self))
