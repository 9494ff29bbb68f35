"""Distinguish sharp detail from impulses, by the fact that impulses are independent.

`PhotoPrior` gives a thin, sharp stroke a lower probability than the same number of impulses, so its
posterior would erase text and lines. `find_strokes` fixes long runs as inliers before sampling, and
`restore_removed_detail` corrects the posterior's moments for shorter ones.
"""

import math
import operator
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from gemanrestore.fields.posterior_summary import PosteriorMoments
from gemanrestore.restoration.noise.base import Noise, Values
from gemanrestore.restoration.observation import Observation

_FALSE_POSITIVE_RATE = 1e-5  # the probability that an impulse starts a run in a given direction
_MIN_CONTRAST = 1 / 12  # of a stroke against the local median, as a fraction of the image's range
_MAX_VARIATION = 0.4  # between adjacent pixels of a stroke, as a fraction of its contrast
_DENSITY_PROFILE = np.array([1.0, 1, 2, 4, 4, 4, 2, 1, 1])
_DENSITY_WEIGHTS = np.outer(_DENSITY_PROFILE, _DENSITY_PROFILE)
_DENSITY_WEIGHTS[4, 4] = 0  # a pixel's bin must not depend on whether it is an impulse itself
_DENSITY_BIN_EDGES = np.array([0, 1, 2, 3, 5, 8, 12])  # in standard deviations above the mean
_DIRECTIONS = (0, 1), (1, 0), (1, 1), (1, -1)


def find_strokes(image: Values, sigma: float, probability: float) -> NDArray[np.bool_]:
    """Return the interior of straight runs whose pixels deviate alike from the local median.

    `probability` is that of an impulse that continues a run. `sigma` is the inliers' noise.
    """
    from scipy import ndimage

    extent = float(np.ptp(image)) or 1.0
    contrast = ((image - image.min()) / extent).astype(np.float32)
    contrast -= ndimage.median_filter(contrast, (5, 5, 1))
    contrast[abs(contrast) < max(_MIN_CONTRAST, 3 * sigma / extent)] = 0
    is_stroke = np.zeros(image.shape, bool)
    for direction in _DIRECTIONS:
        next_contrast = _shift(contrast, direction, 1)
        tolerance = _MAX_VARIATION * np.minimum(abs(contrast), abs(next_contrast))
        is_stroke |= _find_runs(abs(contrast - next_contrast) < tolerance, direction, probability)
    return is_stroke


def restore_removed_detail(
    moments: PosteriorMoments, observation: Observation, noise: Noise
) -> None:
    """Mix observed values into `moments`, in place, where more was removed than impulses explain.

    Pixels are binned by the density of removed pixels around them. Impulses have the same rate in
    every bin, so their expected sum of squared residuals is known. The fraction of a bin's sum that
    exceeds it is taken as the probability that a removed pixel of that bin is detail.
    """
    from scipy import ndimage

    pixels, value_range, rate = (
        observation.pixels,
        observation.value_range,
        noise.get_impulse_rate(),
    )
    minimum, maximum = float(pixels.min()), float(pixels.max())
    values = np.array(noise.get_impulse_values(value_range) or np.linspace(minimum, maximum, 64))
    if not (weights := noise.compute_impulse_probability(values, value_range)).any():
        return
    impulse_mean = np.average(values, weights=weights)
    impulse_variance = np.average((values - impulse_mean) ** 2, weights=weights)
    bin_edges = _DENSITY_BIN_EDGES * np.sqrt(rate * (1 - rate) * np.sum(_DENSITY_WEIGHTS**2))
    for c in range(pixels.shape[2]):
        mean, std = moments.mean[..., c], moments.std[..., c]
        is_known = True if observation.missing is None else ~observation.missing[..., c]
        residuals = pixels[..., c] - mean
        residuals *= (abs(residuals) > 4 * noise.compute_std(maximum, value_range)) & is_known
        is_removed = abs(residuals) > _MIN_CONTRAST * (maximum - minimum)
        bins = np.digitize(
            ndimage.correlate(is_removed - rate * is_known, _DENSITY_WEIGHTS, mode="constant"),
            bin_edges,
        ).astype(np.uint8)
        sums = np.bincount(bins.ravel(), (residuals**2).ravel())
        expected_sums = rate * np.bincount(
            bins.ravel(), (is_known * ((impulse_mean - mean) ** 2 + impulse_variance)).ravel()
        )
        if not sums.any():
            continue
        # The margin for sampling error vanishes if most of what was removed is detail.
        margin = min(expected_sums.sum() / sums.sum(), 1) ** 2 * (maximum - minimum)
        excess = sums - expected_sums - margin * np.sqrt(2 * expected_sums)
        probability = np.divide(excess, sums, out=np.zeros(len(sums)), where=excess > 0)
        mean += probability[bins] * residuals
        np.hypot(std, np.sqrt(probability * (1 - probability))[bins] * residuals, out=std)


def find_constant_runs(mask: NDArray[np.bool_], probability: float) -> NDArray[np.bool_]:
    """Return the interior of runs in `mask`, whose pixels are otherwise set with `probability`."""
    runs = (_find_runs(mask & _shift(mask, d, 1), d, probability) for d in _DIRECTIONS)
    return reduce(operator.or_, runs)


def _find_runs(
    is_linked: NDArray[np.bool_], direction: tuple[int, int], probability: float
) -> NDArray[np.bool_]:
    """Return the pixels of improbably long runs. `is_linked` joins a pixel to the next one."""
    link_count = math.ceil(
        math.log(_FALSE_POSITIVE_RATE) / math.log(np.clip(probability, 1e-4, 0.9))
    )
    is_start = is_linked.copy()
    for distance in range(1, link_count):
        is_start &= _shift(is_linked, direction, distance)
    trim = (link_count + 1) // 3  # the ends of a run may be impulses that extend it
    distances = range(trim, link_count + 1 - trim)
    return reduce(operator.or_, (_shift(is_start, direction, -distance) for distance in distances))


def _shift[T: np.generic](
    image: NDArray[T], direction: tuple[int, int], distance: int
) -> NDArray[T]:
    """Return the pixel `distance` steps along `direction` from each pixel, or 0 past a border."""
    margin, (height, width, _) = abs(distance), image.shape
    padded = np.pad(image, [(margin, margin), (margin, margin), (0, 0)])
    top, left = (margin + distance * offset for offset in direction)
    return padded[top : top + height, left : left + width]
