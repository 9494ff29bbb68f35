"""Statistics of each pixel's neighbours, along the first two axes of an image of any shape."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.smoothing import Values, compute_box_sum


def _get_radii(shape: tuple[int, ...], neighbour_count: int) -> tuple[int, int]:
    """Return a window with about that many neighbours. In a thin image it is elongated."""
    short_side = min(math.isqrt(neighbour_count + 1), *shape[:2])
    radii = min(short_side // 2, min(shape[:2]) - 1), (neighbour_count + 1) // short_side // 2
    return radii if shape[0] <= shape[1] else radii[::-1]


def count_neighbours(mask: NDArray[np.bool_], neighbour_count: int) -> NDArray[np.uint8]:
    """Return how many of each pixel's neighbours, at most 250, are in `mask`."""
    counts = mask.astype(np.uint8)
    for radius in _get_radii(mask.shape, neighbour_count):
        padded = np.pad(counts, [(radius, radius)] + [(0, 0)] * (mask.ndim - 1))
        for shift in range(2 * radius + 1):
            if shift != radius:
                counts += padded[shift : shift + len(counts)]
        counts = counts.swapaxes(0, 1)
    return counts - mask


def gather_neighbours(values: NDArray[np.floating], neighbour_count: int) -> NDArray[np.floating]:
    """Return each pixel's neighbours on a new last axis, nearest first, with NaN off the image."""
    radii = _get_radii(values.shape, neighbour_count)
    padding = [(radius, radius) for radius in radii] + [(0, 0)] * (values.ndim - 2)
    padded = np.pad(values, padding, constant_values=np.nan)
    offsets = sorted(
        np.ndindex(2 * radii[0] + 1, 2 * radii[1] + 1), key=lambda x: math.dist(x, radii)
    )
    planes = np.array([padded[i:, j:][: len(values), : values.shape[1]] for i, j in offsets[1:]])
    return np.moveaxis(planes, 0, -1)


def compute_local_statistics(values: Values, neighbour_count: int) -> tuple[Values, ...]:
    """Return the neighbours' median, and the 40% quantile and the mean of their distances to it.

    NaN is left out, and gives NaN where all the neighbours are.
    """
    offset, unit = np.nanmin(values), (np.nanmax(values) - np.nanmin(values)) or 1
    neighbours = gather_neighbours(((values - offset) / unit).astype(np.float32), neighbour_count)
    neighbours = np.ascontiguousarray(neighbours)
    known_counts = np.sum(~np.isnan(neighbours), axis=-1, keepdims=True)

    def compute_quantile(array: NDArray[Any], fraction: float) -> NDArray[Any]:
        array.sort()  # NaN goes last
        return np.take_along_axis(array, (fraction * known_counts).astype(np.intp), axis=-1)

    medians = compute_quantile(neighbours, 0.5)
    distances = abs(neighbours - medians)
    means = np.nansum(distances, axis=-1, keepdims=True) / np.where(
        known_counts, known_counts, np.nan
    )
    statistics = (
        unit * x[..., 0].astype(float) for x in (medians, compute_quantile(distances, 0.4), means)
    )
    return offset + next(statistics), *statistics


def find_constant_regions(pixels: NDArray[Any]) -> NDArray[np.bool_]:
    """Return the (row, column) pixels that lie in a 5x5 square of one colour."""
    is_edge = np.zeros(pixels.shape[:2], bool)
    is_edge[1:] |= (pixels[1:] != pixels[:-1]).any(axis=-1)
    is_edge[:, 1:] |= (pixels[:, 1:] != pixels[:, :-1]).any(axis=-1)
    is_centre = compute_box_sum(is_edge.view(np.uint8), 2) == 0
    return np.asarray(compute_box_sum(is_centre.view(np.uint8), 3) > 0)
