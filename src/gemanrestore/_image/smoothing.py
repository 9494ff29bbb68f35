"""Fast approximations: local means, inpainting, and the level of white noise."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Values = NDArray[np.float64]

_JACOBI_ITERATION_COUNT = 24


def compute_box_sum(values: NDArray[Any], radius: int, mode: Any = "symmetric") -> NDArray[Any]:
    """Return the sum over a square around each pixel, along the first two axes.

    `mode` is ``np.pad``'s. Unlike ``scipy.ndimage.uniform_filter``, this is exact for integers,
    keeps their dtype, and spares a binary restoration the import of SciPy.
    """
    (height, width), shifts = values.shape[:2], range(1, 2 * radius + 1)
    padded = np.pad(values, [(radius, radius)] * 2 + [(0, 0)] * (values.ndim - 2), mode)
    rows = sum((padded[shift : shift + height] for shift in shifts), padded[:height])
    return sum((rows[:, shift : shift + width] for shift in shifts), rows[:, :width])


def compute_box_mean(values: NDArray[Any], radius: int) -> Values:
    """Return the mean over a square around each pixel."""
    return compute_box_sum(values / (2.0 * radius + 1) ** 2, radius)


def inpaint_harmonic(values: Values) -> Values:
    """Replace NaN in a (row, column, channel) image by solving Laplace's equation on a pyramid."""
    is_missing = np.isnan(values)
    if not is_missing.any():
        return values
    height, width, channel_count = values.shape
    padded = np.pad(values, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
    blocks = padded.reshape(len(padded) // 2, 2, -1, 2, channel_count)
    known_counts = np.sum(~np.isnan(blocks), axis=(1, 3))
    known_counts = np.where(known_counts, known_counts, np.nan)
    coarse = inpaint_harmonic(np.nansum(blocks, axis=(1, 3)) / known_counts)
    rows, columns, channels = np.nonzero(is_missing)
    result = values.copy()
    flat, indices = result.ravel(), np.flatnonzero(is_missing)
    flat[indices] = coarse[rows // 2, columns // 2, channels]
    offsets = [0, width * (rows < height - 1), -width * (rows > 0), columns < width - 1]
    stencil = [indices + channel_count * offset for offset in (*offsets, -1 * (columns > 0))]
    for _ in range(_JACOBI_ITERATION_COUNT):
        flat[indices] = sum(flat[neighbours] for neighbours in stencil) / 5
    return result


def inpaint_nearest(values: Values) -> Values:
    """Replace each pixel that has a NaN by the nearest one that has none."""
    is_missing = np.isnan(values).any(axis=-1)
    if not is_missing.any():
        return values
    from scipy import ndimage

    rows, columns = ndimage.distance_transform_edt(
        is_missing, return_distances=False, return_indices=True
    )
    return np.asarray(values[rows, columns])


def estimate_white_noise_std(values: Values) -> float:
    """Return the noise's standard deviation, from the median of the finest diagonal detail."""
    for axis in (0, 1):
        if values.shape[axis] > 1:
            values = np.diff(values, axis=axis) / np.sqrt(2)
    detail = np.abs(values[~np.isnan(values)])
    return float(np.median(detail) / 0.6745) if detail.size > 1 else 0.0
