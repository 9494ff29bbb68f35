"""A posterior sampler that the caller advances sweep by sweep."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gemanrestore._image.layout import ChannelAxis, to_channels_last
from gemanrestore._utils.parallel import ThreadPool
from gemanrestore._utils.validation import validate_integer
from gemanrestore.fields.priors.base import Prior
from gemanrestore.restoration.backends import get_backend
from gemanrestore.restoration.estimation.model_selection import SPECIFIED_REASON, fit_model
from gemanrestore.restoration.forward_model import ForwardOperator, Sensor
from gemanrestore.restoration.inference import apply_estimator
from gemanrestore.restoration.model import Model
from gemanrestore.restoration.noise import Noise, validate_noise
from gemanrestore.restoration.observation import prepare_observation
from gemanrestore.restoration.options import (
    MAX_SWEEP_COUNT,
    ExecutionContext,
    SamplerOptions,
    validate_start,
)
from gemanrestore.restoration.result import InferenceResult, Restoration, Trace
from gemanrestore.restoration.schedules import compute_temperatures
from gemanrestore.rng import Seed, resolve_seed


class PosteriorSampler:
    """The Gibbs sampler of `restore`, on one thread, to be advanced by the caller.

    Parameters
    ----------
    image : array_like
        As in `restore`.
    prior : Prior
        Its parameters may be None.
    noise : Noise
        Its parameters may be None.
    blur, sensor, missing, start, channel_axis, alpha, rng : optional
        As in `restore`.

    Attributes
    ----------
    model : (Prior, Noise)
        The model, with the estimated parameters filled in.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> sampler = PosteriorSampler(np.tri(16), gr.Ising(0.9), gr.Flip(0.1), rng=0)
    >>> sampler.run_sweeps(20, accumulate=False).shape
    (20,)
    >>> energies = sampler.run_sweeps(100)
    >>> sampler.get_result().uncertainty.shape
    (16, 16)
    """

    def __init__(
        self,
        image: ArrayLike,
        prior: Prior,
        noise: Noise,
        *,
        blur: ArrayLike | None = None,
        sensor: Sensor | None = None,
        missing: ArrayLike | None = None,
        start: ArrayLike | None = None,
        channel_axis: ChannelAxis = "auto",
        alpha: bool | None = None,
        rng: Seed = None,
    ) -> None:
        pixels, self._layout = to_channels_last(image, channel_axis, alpha)
        operator = ForwardOperator(blur, sensor)
        observation = prepare_observation(pixels, self._layout, missing, operator)
        self._context = ExecutionContext(resolve_seed(rng), ThreadPool(1))
        backend, requested = get_backend(prior), Model(prior, validate_noise(noise))
        noise.validate_values(pixels)
        backend.validate_model(observation, requested, SamplerOptions())
        self.model = fit_model(observation, requested, self._context.seed)
        self._options = SamplerOptions(
            backend.get_sampler_defaults(observation, self.model).estimator,
            MAX_SWEEP_COUNT,
            start=validate_start(start, self._layout.image.shape, self._layout),
        )
        self._sampler = backend.build_sampler(observation, self.model, self._options, self._context)
        self._energies: list[float] = []
        self._temperatures: list[float] = []
        self._accumulated_count = 0

    def run_sweeps(
        self, count: int = 1, temperature: float = 1.0, *, accumulate: bool = True
    ) -> NDArray[np.float64]:
        """Advance the chain.

        Parameters
        ----------
        count : int, default 1
            The number of sweeps.
        temperature : float, default 1
            Their temperature.
        accumulate : bool, default True
            Whether they count towards the estimate. Pass False for the burn-in.

        Returns
        -------
        ndarray, shape (count,)
            The energy after each sweep.
        """
        count = validate_integer("count", count, 1, MAX_SWEEP_COUNT - self._accumulated_count)
        temperatures = compute_temperatures(temperature, count, (1.0, 1.0))
        energies = self._sampler.run_sweeps(temperatures, accumulate)
        self._energies.extend(energies)
        self._temperatures.extend(temperatures)
        self._accumulated_count += accumulate * count
        return energies

    def get_image(self) -> NDArray[Any]:
        """Return the chain's current state.

        Returns
        -------
        ndarray
            An image with the input's shape and dtype.
        """
        return self._layout.to_image(self._sampler.get_image())

    def get_result(self) -> Restoration:
        """Return the estimate from the accumulated sweeps, by the prior's default estimator.

        Returns
        -------
        Restoration
            As from `restore`.
        """
        if not self._accumulated_count:
            raise ValueError("no sweep has been accumulated: call run_sweeps first")
        posterior = self._sampler.summarize_posterior()
        pixels = apply_estimator(posterior, self._options, self._layout.image.dtype)
        burn_in = len(self._energies) - self._accumulated_count
        trace = Trace(np.array([self._energies]), np.array(self._temperatures), burn_in, {})
        edges = self._sampler.compute_edge_probabilities()
        estimator = str(self._options.estimator)
        return Restoration(
            self._layout.to_image(pixels),
            self._layout.image,
            *self.model,
            estimator=estimator,
            seed=self._context.seed,
            estimated=(),
            reason=SPECIFIED_REASON,
            scores=(),
            _inference=InferenceResult(pixels, posterior, trace, edges, estimator),
            _layout=self._layout,
        )
