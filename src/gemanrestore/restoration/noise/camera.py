"""Gaussian noise that is correlated between neighbours and channels, and that is not uniform."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Self, override

import numpy as np

from gemanrestore._utils.validation import validate_float
from gemanrestore.fields.data_terms import Likelihood
from gemanrestore.restoration.noise.base import Noise, Values, WeightedObservations
from gemanrestore.restoration.noise.continuous import Gaussian
from gemanrestore.restoration.value_range import ValueRange

MAX_RADIUS = 8
# White noise stands in for correlated noise with the same power at this frequency, in cycles per
# pixel. That is about the best choice for held-out photographs with simulated camera noise.
EFFECTIVE_FREQUENCY = 0.08
MAX_EFFECTIVE_RADIUS = 1 / (2 * math.pi * EFFECTIVE_FREQUENCY)  # it maximizes that power
_EIGENVALUE_TOLERANCE = 1e-2  # rounding can leave a correlation matrix slightly indefinite
_BOUNDS = {
    "sigma": (0, math.inf),
    "correlation": (-1, 1),
    "radius": (0, MAX_RADIUS),
    "brightness": (-math.inf, math.inf),
    "brightness_gain": (1e-3, 1e3),
    "position_gain": (1e-3, 1e3),
}


@dataclass(frozen=True, repr=False)
class CameraNoise(Noise):
    r"""Correlated, non-uniform Gaussian noise, as after demosaicing, resampling or JPEG.

    At pixel s and channel c,

    .. math:: y_{sc} = x_{sc} + g(x_{sc}) \, h(s) \, n_{sc},

    where g is the gain by brightness, h the gain by position, and n a stationary Gaussian field.
    See docs/camera-noise.md.

    Parameters
    ----------
    sigma : float or sequence of floats, optional
        The standard deviation of n, in the image's units, for all channels or for each. If None
        (default), `restore` estimates it, along with every parameter that is left at its default.
    correlation : float or sequence of floats, default 0
        The correlation between channels, for all pairs or for each: (RG, RB, GB). 1 is noise in
        luminance alone.
    radius : float or pair of floats, default 0
        The standard deviation, in pixels, of the Gaussian filter that correlates neighbours. A
        pair is (luminance, chrominance). At most 8.
    brightness : sequence of floats, optional
        Increasing pixel values, at which `brightness_gain` is given.
    brightness_gain : sequence of floats, optional
        g at those values. It is linear between them, and constant beyond them.
    position_gain : sequence of floats, optional
        h at the centres of a square grid of cells, row by row. It is bilinear between them.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> noise = CameraNoise(sigma=(5, 10, 30), radius=1)
    >>> gr.degrade(np.zeros((400, 400, 3)), noise, rng=0).std(axis=(0, 1)).round()
    array([ 5., 10., 30.])
    """

    sigma: float | tuple[float, ...] | None = None
    correlation: float | tuple[float, ...] = 0.0
    radius: float | tuple[float, ...] = 0.0
    brightness: tuple[float, ...] = ()
    brightness_gain: tuple[float, ...] = ()
    position_gain: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        for name, value in self._get_specified_parameters().items():
            values = tuple(
                validate_float(name, x, *_BOUNDS[name]) for x in np.ravel(value).tolist()
            )
            is_scalar = len(set(values)) == 1 and name in ("sigma", "correlation", "radius")
            object.__setattr__(self, name, values[0] if is_scalar else values)
        if self.sigma is not None and not np.any(self.sigma):
            raise ValueError(f"sigma must be positive in some channel; got {self.sigma}")
        if np.size(self.radius) not in (1, 2):
            raise ValueError(f"radius must be one number or two; got {self.radius}")
        is_increasing = len(self.brightness) != 1 and all(np.diff(self.brightness) > 0)
        if not is_increasing or len(self.brightness) != len(self.brightness_gain):
            raise ValueError(
                "brightness must be two or more increasing values, one for each brightness_gain; "
                f"got {self.brightness} and {self.brightness_gain}"
            )
        if math.isqrt(count := len(self.position_gain)) ** 2 != count:
            raise ValueError(f"position_gain must have 4, 9, 16, ... values; got {count}")

    def __repr__(self) -> str:
        items = (f"{name}={value}" for name, value in self._get_specified_parameters().items())
        return f"CameraNoise({', '.join(items)})"

    def _get_specified_parameters(self) -> dict[str, Any]:
        return {
            field.name: value
            for field in fields(self)
            if not np.array_equal(value := getattr(self, field.name), np.array(field.default))
        }

    def complete(self, estimate: Self) -> Self:
        """Fill in the parameters that are to be estimated.

        Parameters
        ----------
        estimate : CameraNoise
            The source of the values.

        Returns
        -------
        CameraNoise
            This model, if its `sigma` is specified.
        """
        return self if self.sigma else replace(estimate, **self._get_specified_parameters())

    @override
    def corrupt(self, clean: Values, rng: np.random.Generator, value_range: ValueRange) -> Values:
        from scipy import ndimage

        height, width, channel_count = clean.shape
        mixing, stds, radii = decompose_channels(self, channel_count)
        components = np.empty(clean.shape)
        for index, kernel in enumerate(map(_build_kernel, radii)):
            margin = len(kernel) // 2
            field = rng.standard_normal((height + 2 * margin, width + 2 * margin))
            field = ndimage.correlate1d(ndimage.correlate1d(field, kernel, 0), kernel, 1)
            components[..., index] = stds[index] * field[margin:, margin:][:height, :width]
        rows, columns = ((np.arange(side) + 0.5) / side for side in (height, width))
        gain = compute_brightness_gain(self, clean) * compute_position_gain(self, rows, columns)
        return np.asarray(clean + gain * (components @ mixing.T))

    @property
    def _marginal(self) -> Gaussian:
        return Gaussian(math.sqrt(np.mean(np.square(self.require_parameter("sigma")))))

    @override
    def build_likelihood(self, value_range: ValueRange, label_count: int) -> Likelihood:
        return self._marginal.build_likelihood(value_range, label_count)

    @override
    def compute_energy_offset(self, value_range: ValueRange, label_count: int) -> float:
        return self._marginal.compute_energy_offset(value_range, label_count)

    @override
    def compute_probability(
        self, observed: Values, expected: Values, value_range: ValueRange, label_count: int
    ) -> Values:
        return self._marginal.compute_probability(observed, expected, value_range, label_count)

    @override
    def compute_std(self, level: float, value_range: ValueRange) -> float:
        gain = float(compute_brightness_gain(self, level))
        return gain * self._marginal.compute_std(level, value_range)

    @override
    def update_parameters(self, data: WeightedObservations, previous: Self | None) -> Self:
        if self.sigma is not None:
            return self
        return replace(self, sigma=Gaussian().update_parameters(data, None).sigma)


def build_dct_matrix(size: int) -> Values:
    """Return the orthonormal DCT-II. Across RGB, its rows are PhotoPrior's opponent channels."""
    matrix = np.cos(np.pi / size * np.outer(np.arange(size), np.arange(size) + 0.5))
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True))


def _build_covariance(noise: CameraNoise, channel_count: int) -> Values:
    pairs = np.triu_indices(channel_count, 1)
    for name, count in (("sigma", channel_count), ("correlation", len(pairs[0]))):
        if np.size(value := noise.require_parameter(name)) not in (1, count):
            raise ValueError(
                f"{name} must be one number, or {count} for an image with {channel_count} "
                f"channels; got {value}"
            )
    correlations = np.eye(channel_count)
    correlations[pairs] = correlations.T[pairs] = noise.correlation
    eigenvalues, vectors = np.linalg.eigh(correlations)
    if eigenvalues[0] < -_EIGENVALUE_TOLERANCE:
        raise ValueError(f"correlation must be positive semidefinite; got {noise.correlation}")
    factor = np.reshape(noise.require_parameter("sigma"), (-1, 1)) * vectors
    return np.asarray(factor * np.maximum(eigenvalues, 0) @ factor.T)


def decompose_channels(noise: CameraNoise, channel_count: int) -> tuple[Values, Values, Values]:
    """Return `mixing`, and the std and radius of independent components with n = mixing @ them.

    Component 0 is the part of the luminance noise that the chrominance noise does not predict.
    The others hold no luminance, so an image's components are as decorrelated as its opponents.
    """
    basis = build_dct_matrix(channel_count)
    covariance = basis @ _build_covariance(noise, channel_count) @ basis.T
    covariance += 1e-4 * covariance.trace() * np.eye(channel_count)  # it may be singular
    factor = np.linalg.cholesky(covariance[::-1, ::-1])[::-1, ::-1]
    radii = np.broadcast_to(noise.radius, 2)[np.minimum(np.arange(channel_count), 1)]
    return basis.T @ (factor / factor.diagonal()), factor.diagonal(), radii


def _build_kernel(radius: float) -> Values:
    """Return a 1-D Gaussian filter that preserves the variance of white noise."""
    offsets = np.arange(-math.ceil(3 * radius), math.ceil(3 * radius) + 1)
    kernel = np.exp(-0.5 * (offsets / (radius or 1)) ** 2)
    return np.asarray(kernel / np.linalg.norm(kernel))


def compute_spectral_gain(radius: float, frequency: float = EFFECTIVE_FREQUENCY) -> float:
    """Return the amplitude of filtered noise at `frequency`, relative to white noise."""
    kernel = _build_kernel(min(radius, MAX_EFFECTIVE_RADIUS))
    phases = 2j * np.pi * frequency / math.sqrt(2) * np.arange(len(kernel))  # along the diagonal
    return float(abs(kernel @ np.exp(phases)) ** 2)


def compute_effective_sigmas(noise: CameraNoise, channel_count: int) -> Values:
    """Return the sigma of the white noise that stands in for each independent component."""
    _, stds, radii = decompose_channels(noise, channel_count)
    return stds * [compute_spectral_gain(radius) for radius in radii]


def compute_brightness_gain(noise: CameraNoise, values: Any) -> Any:
    """Return g at `values`."""
    return np.interp(values, noise.brightness, noise.brightness_gain) if noise.brightness else 1.0


def compute_position_gain(noise: CameraNoise, rows: Values, columns: Values) -> Any:
    """Return h as (row, column, 1). `rows` and `columns` are fractions of the image's size."""
    if not (size := math.isqrt(len(noise.position_gain))):
        return 1.0
    centres = (np.arange(size) + 0.5) / size
    row_weights, column_weights = (
        np.array([np.interp(positions, centres, unit) for unit in np.eye(size)])
        for positions in (rows, columns)
    )
    return (row_weights.T @ np.reshape(noise.position_gain, (size, size)) @ column_weights)[
        ..., None
    ]
