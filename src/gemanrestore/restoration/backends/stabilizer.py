"""An invertible transform, after which the noise is about Gaussian, white and uniform."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.blocks import iterate_row_blocks
from gemanrestore.restoration.noise import CameraNoise, Noise, camera
from gemanrestore.restoration.noise.base import Values
from gemanrestore.restoration.observation import Observation
from gemanrestore.rng import create_generator

_GRID_SIZE, _DRAWS_PER_LEVEL = 513, 2048
# The channels share one grain, which a much larger gain in any of them would make too coarse.
_MAX_CHANNEL_GAIN = 6


@dataclass(frozen=True, eq=False)
class Whitening:
    """The linear map ``matrix @ (values - centre) / gain by position``, for `CameraNoise`."""

    noise: CameraNoise
    matrix: Values
    centre: float
    positions: tuple[Values, Values]  # of the rows and the columns, in the full image

    def compute_gain(self, rows: slice) -> Any:
        """Return the gain by position in `rows`."""
        return camera.compute_position_gain(self.noise, self.positions[0][rows], self.positions[1])


@dataclass(frozen=True, eq=False)
class Stabilizer:
    """T(y) = integral of sigma / std(y): Anscombe's root for photons, a logarithm for speckle.

    `invert` inverts the mean of T(noisy), because the inverse of T itself would darken the image.
    For additive noise, both directions are the identity. A `whitening` follows T; it does not
    preserve clipping limits, and one missing channel makes the whole pixel missing.
    """

    sigma: float  # of the transformed noise
    forward_table: tuple[Values, Values] | None = None  # y and T(y)
    inverse_table: tuple[Values, Values] | None = None  # the mean of T(noisy), and the clean value
    whitening: Whitening | None = None

    @classmethod
    def from_noise(cls, noise: Noise, observation: Observation) -> Self:
        """Return the transform for the continuous part of `noise`."""
        continuous, value_range = noise.continuous_part, observation.value_range
        if continuous is None or continuous.is_additive:
            return cls(noise.compute_std(0, value_range))
        if isinstance(continuous, CameraNoise):
            return cls._from_camera_noise(continuous, observation, noise.has_impulses)
        minimum, maximum = float(observation.pixels.min()), float(observation.pixels.max())
        scale = 1.5 * value_range.bright_level
        # The grid is dense near 0, where the standard deviation changes fastest. Its tail covers
        # the values above `bright_level`.
        tail = np.geomspace(1, 2 + 2 * max(-minimum, maximum) / scale, 65)[1:]
        grid = scale * np.r_[-tail[::-1], np.linspace(-1, 1, _GRID_SIZE) ** 3, tail]
        sigma = continuous.compute_std(scale / 3, value_range)
        stds = np.hypot([continuous.compute_std(value, value_range) for value in grid], sigma / 6)
        transformed = _integrate_reciprocal(grid, stds / sigma)
        levels = grid[::4][grid[::4] >= (0 if minimum >= 0 else -np.inf)]
        generator = create_generator(0, "stabiliser")
        noisy = continuous.corrupt(levels.repeat(_DRAWS_PER_LEVEL), generator, value_range)
        means = np.interp(noisy, grid, transformed).reshape(-1, _DRAWS_PER_LEVEL).mean(axis=1)
        return cls(sigma, (grid, transformed), (np.maximum.accumulate(means), levels))

    @classmethod
    def _from_camera_noise(
        cls, noise: CameraNoise, observation: Observation, has_impulses: bool
    ) -> Self:
        forward_table = inverse_table = None
        centre = float(observation.pixels.mean(dtype=float))
        if noise.brightness:
            low, high = noise.brightness[0], noise.brightness[-1]
            margin = 1e4 * (high - low)  # T is linear beyond the last knot
            grid = np.r_[low - margin, np.linspace(low, high, _GRID_SIZE), high + margin]
            transformed = _integrate_reciprocal(grid, camera.compute_brightness_gain(noise, grid))
            transformed += centre - np.interp(centre, grid, transformed)
            forward_table, inverse_table = (grid, transformed), (transformed, grid)
        mixing = camera.decompose_channels(noise, observation.channel_count)[0]
        stds = camera.compute_effective_sigmas(noise, observation.channel_count)
        # Mixing would spread an impulse over the channels.
        if has_impulses or (len(stds) == 1 and not noise.position_gain):
            return cls(float(np.sqrt(np.mean(stds**2))), forward_table, inverse_table)
        stds = np.maximum(stds, stds.max() / _MAX_CHANNEL_GAIN)
        matrix = camera.build_dct_matrix(len(stds)).T * (stds[0] / stds) @ np.linalg.inv(mixing)
        whitening = Whitening(noise, matrix, centre, observation.compute_positions())
        return cls(float(stds[0]), forward_table, inverse_table, whitening)

    def apply_pointwise(self, values: Any) -> NDArray[Any]:
        """Return T(values)."""
        table = self.forward_table
        return np.asarray(values if table is None else np.interp(values, *table))

    def apply(self, image: NDArray[Any]) -> NDArray[Any]:
        """Transform a (row, column, channel) image of the observation's shape."""
        if (whitening := self.whitening) is None:
            return self.apply_pointwise(image)
        result = np.empty(image.shape, np.float32)
        for rows in iterate_row_blocks(len(image), image[0].size):
            centred = self.apply_pointwise(image[rows]) - np.float64(whitening.centre)
            result[rows] = centred @ whitening.matrix.T / whitening.compute_gain(rows)
        return result

    def invert(self, values: Values, rows: slice = slice(None)) -> Values:
        """Return the clean `rows` whose transformed observations have the means `values`."""
        if whitening := self.whitening:
            unmixed = values @ np.linalg.inv(whitening.matrix).T
            values = whitening.centre + whitening.compute_gain(rows) * unmixed
        return values if self.inverse_table is None else np.interp(values, *self.inverse_table)

    def compute_std_offsets(self, std: NDArray[Any]) -> NDArray[Any]:
        """Return offsets that `invert` maps to one standard deviation in every channel.

        Errors in the whitened channels, of standard deviation `std`, are taken as independent.
        """
        if self.whitening is None:
            return std
        matrix = self.whitening.matrix
        return np.asarray(np.sqrt(std**2 @ np.linalg.inv(matrix).T ** 2) @ matrix.T)


def _integrate_reciprocal(grid: Values, gains: Values) -> Values:
    return np.append(0, np.cumsum(np.diff(grid) / np.sqrt(gains[1:] * gains[:-1])))
