"""Subsets of an image's rows and columns."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_VALUES_PER_BLOCK = 1 << 17  # NumPy's temporary arrays then stay in the processor's cache


def iterate_row_blocks(height: int, values_per_row: int, overlap: int = 0) -> Iterator[slice]:
    """Yield slices that cover `height` rows. Each shares its last `overlap` rows with the next."""
    step = max(1, 8 * overlap, _VALUES_PER_BLOCK // max(1, values_per_row))
    for start in range(0, height - overlap, step):
        yield slice(start, min(start + step + overlap, height))


class TileIndices(NamedTuple):
    """The indices of a mosaic along one axis, and whether each is at the border of its tile."""

    indices: NDArray[np.intp]
    is_seam: NDArray[np.bool_]


def select_tile_indices(
    shape: tuple[int, ...], pixel_count: int, radius: int, focus: tuple[int, int] | None = None
) -> list[TileIndices]:
    """Return the rows and the columns of evenly spaced tiles with about `pixel_count` pixels.

    The seam of a tile is ``radius + 1`` pixels wide. One tile is moved onto the pixel `focus`.
    """
    mosaic_side = max(math.isqrt(pixel_count), pixel_count // min(shape))
    tile_count = max(1, mosaic_side // max(32, math.isqrt(pixel_count) // 5, 12 * radius))
    tile_side = mosaic_side // tile_count
    offsets = np.arange(tile_side)
    is_seam = np.tile(np.minimum(offsets, offsets[::-1]) <= radius, tile_count)

    def select_along_axis(axis: int, length: int) -> TileIndices:
        if length <= mosaic_side:
            return TileIndices(np.arange(length), np.zeros(length, bool))
        starts = ((np.arange(tile_count) + 0.5) * length / tile_count - tile_side / 2).astype(int)
        if focus is not None:
            start = np.clip(focus[axis] - tile_side // 2, 0, length - tile_side)
            starts[np.argmin(abs(starts - start))] = start
        return TileIndices((starts[:, None] + offsets).ravel(), is_seam)

    return [select_along_axis(*item) for item in enumerate(shape)]
