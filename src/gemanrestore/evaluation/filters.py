"""The baseline filters of an image-processing course, and the parameter grid of each.

A filter takes floats shaped (row, column, channel), with black at 0 and white at 1. Borders are
reflected.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage, signal
from skimage.restoration import denoise_nl_means, denoise_tv_chambolle, wiener

from gemanrestore.evaluation.image_pair import Image

type FilterParameters = dict[str, float | str]

MORPHOLOGICAL_FILTER_NAME = "opening and closing"  # for binary images only
_SPATIAL_AXES = (0, 1)
_LAPLACIAN_STD = 0.2  # typical of a photograph with values from 0 to 1
_WINDOW_SIZES = (3, 5, 7, 9, 11, 13, 15)
_STRUCTURING_ELEMENTS = {
    "1x2 pair": np.ones((1, 2)),
    "2x1 pair": np.ones((2, 1)),
    "2x2 square": np.ones((2, 2)),
    "cross": ndimage.generate_binary_structure(2, 1),
    "3x3 square": np.ones((3, 3)),
    "5x5 disc": np.hypot(*np.mgrid[-2:3, -2:3]) < 2.5,
}


@dataclass(frozen=True)
class ParameterGrid:
    """The ordered candidate values of one parameter of a filter."""

    values: Sequence[float | str]
    default_index: int
    is_intensity: bool = False  # the value is proportional to the image's value range
    maximum: float = math.inf  # of a value that the user specifies


@dataclass(frozen=True)
class Filter:
    """A function of an image, and a grid for each of its keyword parameters."""

    name: str
    apply: Callable[..., Image]
    grids: Mapping[str, ParameterGrid]


def apply_adaptive_median(image: Image, max_size: int) -> Image:
    """Apply the adaptive median filter of Gonzalez and Woods.

    The window grows until its median is neither its minimum nor its maximum. The pixel is then
    replaced by the median only if it is one of those extremes. If no window up to `max_size`
    qualifies, the pixel gets the median of the largest.
    """
    result, is_pending = image.copy(), np.ones(image.shape, bool)
    for size in range(3, max_size + 1, 2):
        minimum = ndimage.minimum_filter(image, size, axes=_SPATIAL_AXES)
        maximum = ndimage.maximum_filter(image, size, axes=_SPATIAL_AXES)
        median = ndimage.median_filter(image, size, axes=_SPATIAL_AXES)
        is_median_valid = (minimum < median) & (median < maximum)
        is_inlier = is_median_valid & (minimum < image) & (image < maximum)
        np.copyto(result, np.where(is_inlier, image, median), where=is_pending)
        is_pending &= ~is_median_valid
        if not is_pending.any():
            break
    return result


def apply_local_wiener(image: Image, size: int, noise_std: float) -> Image:
    """Apply the local Wiener filter, which is MATLAB's ``wiener2``."""
    radius = size // 2
    padded = _pad_symmetric(image, radius).astype(float)
    with np.errstate(divide="ignore", invalid="ignore"):  # SciPy discards zero-variance windows
        filtered = signal.wiener(padded, (size, size, 1), noise_std**2)
    return np.asarray(filtered[radius:-radius, radius:-radius])


def apply_wiener_deconvolution(image: Image, balance: float, kernel: Image) -> Image:
    """Multiply the spectrum by conj(H) / (|H|^2 + balance |L|^2), for the Laplacian's spectrum L.

    H is the spectrum of `kernel`. The transform is periodic, so the image is first extended with
    its mirror images, which leaves no discontinuity at the borders.
    """
    height, width, _ = image.shape
    periods = [2 * size * math.ceil(max(3, *kernel.shape) / (2 * size)) for size in (height, width)]
    padded = np.pad(image, [(0, periods[0] - height), (0, periods[1] - width), (0, 0)], "symmetric")
    channels = [wiener(plane, kernel, balance, clip=False) for plane in np.moveaxis(padded, 2, 0)]
    return np.dstack(channels)[:height, :width]


def apply_bilateral(image: Image, sigma_spatial: float, sigma_range: float) -> Image:
    """Average with weights exp(-distance^2 / 2 sigma_spatial^2 - difference^2 / 2 sigma_range^2).

    scikit-image 0.26's `denoise_bilateral` is not used, because its spatial weights are off centre.
    """
    radius, (height, width, _) = math.ceil(2 * sigma_spatial), image.shape
    channels = np.moveaxis(_pad_symmetric(image, radius), 2, 0).copy()
    centre = channels[:, radius:-radius, radius:-radius]
    weighted_sum, weight_sum = np.zeros_like(centre), np.zeros_like(centre[0])
    for row, column in itertools.product(range(2 * radius + 1), repeat=2):
        distance = math.hypot(row - radius, column - radius)
        if distance <= radius + 0.5:
            neighbour = channels[:, row : row + height, column : column + width]
            range_term = np.square(neighbour - centre).mean(axis=0) / (2 * sigma_range**2)
            weight = np.exp(-(distance**2) / (2 * sigma_spatial**2) - range_term)
            weighted_sum += weight * neighbour
            weight_sum += weight
    return np.moveaxis(np.asarray(weighted_sum / weight_sum), 0, 2)


def apply_total_variation(image: Image, weight: float) -> Image:
    """Run 100 iterations of Chambolle's method, whose own stopping test can fire too early."""
    return np.asarray(denoise_tv_chambolle(image, weight, 0, 100, channel_axis=2))


def apply_non_local_means(image: Image, patch_size: int, h: float, noise_std: float) -> Image:
    """Apply non-local means with a 13 x 13 search window."""
    filtered = denoise_nl_means(image, patch_size, 6, h, sigma=noise_std, channel_axis=-1)
    return np.reshape(filtered, image.shape)


def apply_opening_and_closing(image: Image, max_element: str, first_operation: str) -> Image:
    """Open and close with each structuring element, from a pair of pixels up to `max_element`."""
    operations = [ndimage.grey_opening, ndimage.grey_closing]
    for name, element in _STRUCTURING_ELEMENTS.items():
        for operation in operations if first_operation == "opening" else operations[::-1]:
            image = operation(image, footprint=element[..., None])
        if name == max_element:
            break
    return image


def _pad_symmetric(image: Image, radius: int) -> Image:
    return np.pad(image, [(radius, radius), (radius, radius), (0, 0)], mode="symmetric")


def estimate_noise_std(image: Image) -> float:
    """Estimate the noise's standard deviation from second differences (Immerkaer, 1996).

    It averages the absolute differences, so impulses and flips count. The median in
    `estimate_white_noise_std` would ignore them.
    """
    if min(image.shape[:2]) < 3:
        return 0.1
    differences = np.diff(np.diff(image, 2, axis=0), 2, axis=1)
    return max(math.sqrt(math.pi / 2) * float(np.abs(differences).mean()) / 6, 1e-3)


def _build_geometric_grid(
    default: float, ratio: float = 1.15, radius: int = 16, is_intensity: bool = True
) -> ParameterGrid:
    values = [float(f"{default * ratio**power:.3g}") for power in range(-radius, radius + 1)]
    return ParameterGrid(values, radius, is_intensity)


def build_baseline_filters(noise_std: float, blur: Image | None = None) -> list[Filter]:
    """Return the filters, with defaults for noise of that standard deviation.

    With a `blur` kernel, the Wiener filter deconvolves. Otherwise it is the local one.
    """
    size = ParameterGrid(_WINDOW_SIZES, int(noise_std > 0.13))
    sigma = _build_geometric_grid(0.4 + 4 * min(noise_std, 0.4), is_intensity=False)
    patch_size = ParameterGrid(_WINDOW_SIZES, 1)

    def define(name: str, apply: Callable[..., Image], **grids: ParameterGrid) -> Filter:
        return Filter(name, apply, grids)

    if blur is None:
        noise_grid = _build_geometric_grid(1.2 * noise_std)
        wiener_filter = define("Wiener", apply_local_wiener, size=patch_size, noise_std=noise_grid)
    else:
        deconvolve = partial(apply_wiener_deconvolution, kernel=blur / (blur.sum() or 1))
        balance = _build_geometric_grid((noise_std / _LAPLACIAN_STD) ** 2, 1.5, is_intensity=False)
        wiener_filter = define("Wiener", deconvolve, balance=balance)
    return [
        define("mean", partial(ndimage.uniform_filter, axes=_SPATIAL_AXES), size=size),
        define(
            "Gaussian",
            partial(ndimage.gaussian_filter, axes=_SPATIAL_AXES),
            sigma=replace(sigma, maximum=100),
        ),
        define("median", partial(ndimage.median_filter, axes=_SPATIAL_AXES), size=size),
        define("adaptive median", apply_adaptive_median, max_size=ParameterGrid(_WINDOW_SIZES, 2)),
        wiener_filter,
        define(
            "bilateral",
            apply_bilateral,
            sigma_spatial=ParameterGrid((0.5, 0.7, 1.0, 1.4, 2.0, 3.0, 4.0), 3, maximum=12),
            sigma_range=_build_geometric_grid(3 * noise_std, 1.3),
        ),
        define(
            "total variation", apply_total_variation, weight=_build_geometric_grid(0.9 * noise_std)
        ),
        define(
            "non-local means",
            apply_non_local_means,
            patch_size=patch_size,
            h=_build_geometric_grid(0.7 * noise_std, 1.25),
            noise_std=_build_geometric_grid(noise_std, radius=0),
        ),
        define(
            MORPHOLOGICAL_FILTER_NAME,
            apply_opening_and_closing,
            max_element=ParameterGrid(list(_STRUCTURING_ELEMENTS), 3),
            first_operation=ParameterGrid(("opening", "closing"), 0),
        ),
    ]
