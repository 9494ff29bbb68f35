"""Test whether what a restoration removed looks like its noise model.

Each residual is standardised, squared and capped, so that an impulse counts the same whatever its
size. Its mean over a window has an upper bound that the noise model exceeds with negligible
probability. Where the residuals exceed it, they form a stroke, an object or a region: content.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.blocks import iterate_row_blocks
from gemanrestore._image.quantization import quantize_to_labels
from gemanrestore._image.smoothing import compute_box_sum
from gemanrestore.restoration.model import Model
from gemanrestore.restoration.noise.base import Values
from gemanrestore.restoration.observation import Observation
from gemanrestore.rng import create_generator

MAX_SQUARED_RESIDUAL = 25  # five standard deviations
FALSE_ALARM_PROBABILITY = 1e-7  # for each window
# Where the residuals have twice the noise's power, the input is as accurate as the restoration.
MIN_POWER_RATIO = 2
RELATIVE_TOLERANCE = 0.01  # of the range of values: smaller residuals count as 0
# In model selection, the score that is lost for each fraction of the image with removed content.
CONTENT_PENALTY, TOLERATED_CONTENT_FRACTION = 100, 0.002
_MIN_IMPULSE_RATE = 1e-4
# As (rows, columns). The last two find straight lines that are one pixel wide.
_WINDOW_SHAPES = ((3, 3), (6, 6), (12, 12), (24, 24), (1, 18), (18, 1))
_HYSTERESIS_SHAPE = (12, 12)
_UNIT = 4  # the statistic is stored in quarters, so that a window's sum fits in uint16
_CAP = _UNIT * MAX_SQUARED_RESIDUAL


def find_removed_content(
    observation: Observation, model: Model[Any], estimate: NDArray[Any]
) -> NDArray[np.bool_]:
    """Return the (row, column) regions where observation minus `estimate` is not noise."""
    operator, value_range = observation.operator, observation.value_range
    expected = estimate if operator.is_identity else operator.apply(estimate)
    minimum, maximum = float(expected.min()), float(expected.max())
    levels = np.linspace(minimum, maximum, 33)
    tolerance = max(RELATIVE_TOLERANCE * (maximum - minimum), value_range.quantization_step)
    stds = np.hypot([model.noise.compute_std(x, value_range) for x in levels], tolerance)

    def compute_statistic(residuals: Values, std: Any) -> NDArray[np.uint8]:
        z = np.maximum(abs(residuals) - tolerance, 0) / std
        squares = np.minimum(z * z, MAX_SQUARED_RESIDUAL).mean(axis=-1)
        return np.asarray(_UNIT * squares + 0.5, np.uint8)

    statistic = np.empty(observation.shape, np.uint8)
    for rows in iterate_row_blocks(len(expected), expected[0].size):
        residuals = np.subtract(observation.pixels[rows], expected[rows], dtype=float)
        residuals *= 1 if observation.missing is None else ~observation.missing[rows]
        std = np.interp(expected[rows], levels, stds) if np.ptp(stds) else stds[0]
        statistic[rows] = compute_statistic(residuals, std)

    null = compute_statistic(_simulate_noise(observation, model, levels[16]), stds[16])
    rate = max(model.noise.get_impulse_rate(), _MIN_IMPULSE_RATE * model.noise.has_impulses)
    min_mean = MIN_POWER_RATIO * ((1 - rate) * max(null.mean(), _UNIT / 4) + rate * _CAP)
    is_significant = np.zeros(observation.shape, bool)
    for shape in _WINDOW_SHAPES:
        bound = max(_compute_bound(null, rate, shape), min_mean)
        is_above = _find_windows_above(statistic, shape, bound)
        if 1 in shape and np.any(is_above):
            # A line window along an anti-aliased edge has residuals, but no line was removed.
            is_edge = _find_intermediate_values(observation.pixels, expected)
            is_above = _find_windows_above(statistic * ~is_edge, shape, bound)
        is_significant |= is_above
    if not is_significant.any():
        return is_significant
    from scipy import ndimage

    # Hysteresis: a region extends as far as its residuals stay elevated.
    is_elevated = is_significant | _find_windows_above(statistic, _HYSTERESIS_SHAPE, min_mean)
    return np.asarray(ndimage.binary_propagation(is_significant, mask=is_elevated))


def compute_content_penalty(subsample: Observation, model: Model[Any], state: Values) -> float:
    """Return the score that a model loses for the content that a posterior draw lacks."""
    fraction = float(find_removed_content(subsample, model, state).mean())
    return CONTENT_PENALTY * max(fraction - TOLERATED_CONTENT_FRACTION, 0)


def _find_intermediate_values(pixels: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.bool_]:
    """Return the `pixels` that are strictly inside the range of `expected` over 3x3 pixels."""
    from scipy import ndimage

    is_intermediate = pixels > ndimage.minimum_filter(expected, (3, 3, 1))
    is_intermediate &= pixels < ndimage.maximum_filter(expected, (3, 3, 1))
    return np.asarray(is_intermediate.all(axis=-1))


def _find_windows_above(statistic: NDArray[np.uint8], shape: tuple[int, int], mean: float) -> Any:
    """Return the pixels of each window whose mean exceeds `mean`, or False if there is none."""
    is_above = _sum_windows(statistic, shape) > int(mean * math.prod(shape))
    if not is_above.any():
        return False
    is_covered = _sum_windows(is_above, (min(shape[0], 3), min(shape[1], 3))) > 0
    for axis, side in enumerate(shape):
        is_covered = is_covered.repeat(max(side // 3, 1), axis)
    return is_covered[: len(statistic), : statistic.shape[1]]


def _sum_windows(values: NDArray[Any], shape: tuple[int, int]) -> NDArray[np.uint16]:
    """Return the sums over windows of `shape`, which advance by a third of their side."""
    for side in shape:
        if step := side // 3:
            blocks = np.zeros_like(
                values, np.uint16, shape=(-(-len(values) // step) + 2, values.shape[1])
            )
            for offset in range(step):
                rows = values[offset::step]
                blocks[1 : 1 + len(rows)] += rows
            values = blocks[:-2] + blocks[1:-1] + blocks[2:]
        values = values.T
    return values


def _simulate_noise(observation: Observation, model: Model[Any], level: float) -> Values:
    """Return the continuous part of the noise on a constant image."""
    clean = np.full((96, 96, observation.channel_count), abs(level))
    if (continuous := model.noise.continuous_part) is None:
        return np.zeros_like(clean)
    noisy = continuous.corrupt(clean, create_generator(0, "null"), observation.value_range)
    return np.asarray(noisy - clean)


def _compute_bound(null: NDArray[np.uint8], rate: float, shape: tuple[int, int]) -> float:
    """Return Chernoff's bound on a window's mean, for `null` with impulses at `rate`."""
    slopes, frequencies = np.geomspace(0.01, 50, 24) / _CAP, np.bincount(null.ravel()) / null.size
    moments = np.exp(np.outer(slopes, np.arange(len(frequencies)))) @ frequencies
    log_moments = np.log((1 - rate) * moments + rate * np.exp(slopes * _CAP))
    # Correlated noise has fewer independent values in a window than pixels.
    pixel_count, variance = math.prod(shape), _sum_windows(null, shape)[1:-1, 1:-1].var()
    correlation_area = max(1, variance / (pixel_count * null.var() or np.inf))
    exponent = -np.log(FALSE_ALARM_PROBABILITY) * correlation_area / pixel_count
    return min(float(np.min((log_moments + exponent) / slopes)), _CAP)


def compute_residual_autocorrelation(
    observation: Observation, model: Model[Any], state: Values
) -> float:
    """Return a lower bound of the correlation between the signs of residuals up to 3 pixels apart.

    It is about 0 if the image has the prior's levels. Shading between levels makes it positive.
    """
    levels, step = model.prior.level_array, observation.value_range.quantization_step
    residuals = observation.get_values() - observation.operator.apply(state)
    signs = np.sign(np.rint(residuals / step)).mean(axis=-1)
    labels, is_known = quantize_to_labels(state, levels), observation.is_known
    totals, sizes = (np.bincount(labels[is_known], w, len(levels)) for w in (signs[is_known], None))
    signs = np.where(is_known, signs - (totals / np.maximum(sizes, 1))[labels], 0)
    products = signs * (compute_box_sum(signs, 3, "constant") - signs)
    pair_count = np.sum((compute_box_sum(1 * is_known, 3, "constant") - 1)[is_known]) + 1
    return float(products.sum() / pair_count - np.sqrt(2 / pair_count))
