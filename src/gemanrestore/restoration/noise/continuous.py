"""Noise that perturbs every pixel independently: additive, multiplicative and photon noise."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, override

import numpy as np

from gemanrestore._jit.fast_math import log
from gemanrestore._utils.validation import validate_positive
from gemanrestore.fields.data_terms import Likelihood
from gemanrestore.restoration.noise.base import (
    INFINITE_COST,
    Noise,
    Values,
    WeightedObservations,
)
from gemanrestore.restoration.value_range import ValueRange

_SQRT_TWO_PI = math.sqrt(2 * math.pi)
_ROUNDING_STD = 12**-0.5  # in quantization steps


@dataclass(frozen=True)
class Gaussian(Noise):
    r"""Additive white Gaussian noise: :math:`y_i = x_i + \sigma n_i`, with standard normal n.

    Parameters
    ----------
    sigma : float, optional
        The standard deviation, in the image's units. If None (default), `restore` estimates it.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> round(gr.degrade(np.zeros((200, 200)), Gaussian(25), rng=0).std())
    25
    """

    sigma: float | None = None

    is_additive = True

    def __post_init__(self) -> None:
        if self.sigma is not None:
            validate_positive("sigma", self.sigma)

    @override
    def corrupt(self, clean: Values, rng: np.random.Generator, value_range: ValueRange) -> Values:
        return rng.normal(clean, self.require_parameter("sigma"))

    @override
    def build_likelihood(self, value_range: ValueRange, label_count: int) -> Likelihood:
        sigma = max(self.require_parameter("sigma"), 1e-12 * value_range.quantization_step)
        offset = self.compute_energy_offset(value_range, label_count)
        return _GaussianLikelihood(math.sqrt(0.5) / sigma, offset)

    @override
    def compute_energy_offset(self, value_range: ValueRange, label_count: int) -> float:
        sigma = self.require_parameter("sigma")
        return math.log(_SQRT_TWO_PI * sigma / value_range.quantization_step)

    @override
    def compute_std(self, level: float, value_range: ValueRange) -> float:
        return self.require_parameter("sigma")

    @override
    def compute_probability(
        self, observed: Values, expected: Values, value_range: ValueRange, label_count: int
    ) -> Values:
        sigma = self.require_parameter("sigma")
        return compute_normal_probability(observed, expected, sigma, value_range)

    @override
    def compute_residuals(self, data: WeightedObservations) -> tuple[Values, Values]:
        return self._compute_residual_moments(data)[0], data.weights

    @override
    def update_parameters(self, data: WeightedObservations, previous: Self | None) -> Self:
        if self.sigma is not None:
            return self
        squares = (data.observed - data.expected) ** 2
        squares = previous._compute_residual_moments(data)[1] if previous else squares
        min_sigma = data.value_range.quantization_step / 10
        return replace(self, sigma=max(math.sqrt(data.compute_mean(squares)), min_sigma))

    def _compute_residual_moments(self, data: WeightedObservations) -> tuple[Values, Values]:
        """Return each residual and its square or, for a clipped pixel, their expectations."""
        from scipy.special import erfcx

        sigma, residuals = self.require_parameter("sigma"), data.observed - data.expected
        squares, sides = residuals**2, _get_clipped_sides(data.observed, data.value_range)
        clipped = np.flatnonzero(sides)
        z = (sides[clipped] * residuals[clipped] - data.value_range.quantization_step / 2) / sigma
        hazard = math.sqrt(2 / math.pi) / erfcx(np.maximum(z, -30) / math.sqrt(2))
        residuals[clipped] = sides[clipped] * sigma * hazard
        squares[clipped] = sigma**2 * (1 + z * hazard)
        return residuals, squares


def compute_normal_probability(
    observed: Values, mean: Values, std: Any, value_range: ValueRange
) -> Values:
    """Return the probability that a normal variate is rounded, or clipped, to `observed`."""
    from scipy.special import ndtr

    z, half_step = (observed - mean) / std, value_range.quantization_step / 2 / std
    if np.max(half_step) < 0.25:
        probability = 2 * half_step / _SQRT_TWO_PI * np.exp(-0.5 * z**2)
    else:
        probability = ndtr(half_step - np.abs(z)) - ndtr(-half_step - np.abs(z))
    sides = np.broadcast_to(_get_clipped_sides(observed, value_range), z.shape)
    half_step, is_clipped = np.broadcast_to(half_step, z.shape), sides != 0
    probability[is_clipped] = ndtr(half_step[is_clipped] - sides[is_clipped] * z[is_clipped])
    return np.asarray(probability)


def _get_clipped_sides(observed: Values, value_range: ValueRange) -> Any:
    """Return +1 at the upper clipping limit, -1 at the lower one, and 0 between them."""
    return (observed >= value_range.clip_max).astype(np.int8) - (observed <= value_range.clip_min)


class _GaussianLikelihood(NamedTuple):
    inverse_scale: float  # 1 / (sqrt(2) sigma)
    offset: float

    def compute_cost(self, observed: Any, expected: Any) -> Any:
        return ((observed - expected) * self.inverse_scale) ** 2 + self.offset


@dataclass(frozen=True)
class Multiplicative(Noise):
    r"""Speckle noise: :math:`y_i = x_i (1 + \sigma n_i)`, with standard normal n.

    Parameters
    ----------
    sigma : float, optional
        The standard deviation relative to the value. If None (default), `restore` estimates it.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> round(gr.degrade(np.full((200, 200), 50.0), Multiplicative(0.2), rng=0).std())
    10
    """

    sigma: float | None = None

    def __post_init__(self) -> None:
        if self.sigma is not None:
            validate_positive("sigma", self.sigma)

    @override
    def corrupt(self, clean: Values, rng: np.random.Generator, value_range: ValueRange) -> Values:
        return clean * rng.normal(1, self.require_parameter("sigma"), clean.shape)

    @override
    def build_likelihood(self, value_range: ValueRange, label_count: int) -> Likelihood:
        sigma = float(self.require_parameter("sigma"))
        return _SpeckleLikelihood(sigma, value_range.quantization_step)

    @override
    def compute_std(self, level: float, value_range: ValueRange) -> float:
        return self.require_parameter("sigma") * abs(level)

    @override
    def compute_probability(
        self, observed: Values, expected: Values, value_range: ValueRange, label_count: int
    ) -> Values:
        min_std = value_range.quantization_step / 10
        std = np.maximum(self.require_parameter("sigma") * np.abs(expected), min_std)
        return compute_normal_probability(observed, expected, std, value_range)

    @override
    def compute_residuals(self, data: WeightedObservations) -> tuple[Values, Values]:
        min_level = (data.value_range.white - data.value_range.black) / 20
        levels = np.maximum(np.abs(data.expected), min_level)
        return data.observed - data.expected, data.weights / levels**2

    @override
    def update_parameters(self, data: WeightedObservations, previous: Self | None) -> Self:
        if self.sigma is not None:
            return self
        # A ratio of means, so that pixels near 0 cannot dominate it.
        power = max(data.compute_mean(data.expected**2), data.value_range.quantization_step**2)
        variance = data.compute_mean((data.observed - data.expected) ** 2) / power
        return replace(self, sigma=max(math.sqrt(variance), 1e-6))


class _SpeckleLikelihood(NamedTuple):
    sigma: float
    quantization_step: float

    def compute_cost(self, observed: Any, expected: Any) -> Any:
        # At 0 there is no speckle, and only the rounding error remains.
        std = np.maximum(self.sigma * np.abs(expected), _ROUNDING_STD * self.quantization_step)
        normalization = log(std * _SQRT_TWO_PI / self.quantization_step)
        return 0.5 * ((observed - expected) / std) ** 2 + normalization


@dataclass(frozen=True)
class Poisson(Noise):
    r"""Photon noise: :math:`y_i = n_i / g`, where :math:`n_i \sim \mathrm{Poisson}(g x_i)`.

    The gain g is ``peak / white``. White is 255 for uint8, 65535 for uint16, and 1 for other
    dtypes, so an image of raw counts, as floats or wide integers, has ``peak=1``.

    Parameters
    ----------
    peak : float, optional
        The mean photon count of a white pixel. If None (default), `restore` estimates it.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> round(gr.degrade(np.full((200, 200), 9.0), Poisson(1), rng=0).var())
    9
    """

    peak: float | None = None

    def __post_init__(self) -> None:
        if self.peak is not None:
            validate_positive("peak", self.peak)

    @override
    def validate_values(self, values: Values) -> None:
        if (values < 0).any():
            minimum = np.nanmin(values)
            raise ValueError(f"Poisson counts cannot be negative, but the image has {minimum:g}")

    @override
    def corrupt(self, clean: Values, rng: np.random.Generator, value_range: ValueRange) -> Values:
        self.validate_values(clean)
        gain = self.require_parameter("peak") / value_range.nominal_max
        return np.asarray(rng.poisson(clean * gain) / gain)

    @override
    def build_likelihood(self, value_range: ValueRange, label_count: int) -> Likelihood:
        gain = self.require_parameter("peak") / value_range.nominal_max
        return _PoissonLikelihood(gain, value_range.quantization_step)

    @override
    def compute_std(self, level: float, value_range: ValueRange) -> float:
        return math.sqrt(abs(level) * value_range.nominal_max / self.require_parameter("peak"))

    @override
    def update_parameters(self, data: WeightedObservations, previous: Self | None) -> Self:
        if self.peak is not None:
            return self
        step = data.value_range.quantization_step
        variance = max(data.compute_mean((data.observed - data.expected) ** 2), step**2 / 100)
        intensity = max(data.compute_mean(data.expected), step)
        return replace(self, peak=data.value_range.nominal_max * intensity / variance)


class _PoissonLikelihood(NamedTuple):
    gain: float
    quantization_step: float

    def compute_cost(self, observed: Any, expected: Any) -> Any:
        count, rate = observed * self.gain, np.maximum(expected * self.gain, 1e-15)
        deviance = rate - count + count * log(np.maximum(count, 1e-15) / rate)
        # The remainder of log(count!), by Gosper's form of Stirling's formula.
        bin_width = min(1.0, self.gain * self.quantization_step)
        remainder = 0.5 * log(math.pi * (2 * count + 1 / 3) / bin_width**2)
        return deviance + remainder + INFINITE_COST * ((rate < 1e-12) & (count > 0))
