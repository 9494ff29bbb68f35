"""The pixel lattice and its colouring.

A pixel's *stencil* is the set of other pixels that its conditional distribution depends on. Pixels
have the same colour only if neither is in the other's stencil, so they can be resampled together.
Four neighbours give the checkerboard. Any other stencil with a radius of r rows and c columns gives
(r + 1)(c + 1) colours.

Colours repeat every `period` columns: column j has *phase* ``j % period`` and *position*
``j // period``. The pixels of one phase in one row have the same colour.
"""

import itertools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

type Offset = tuple[int, int]  # (rows down, columns to the right)

# The first half of each stencil points forwards, so it lists each pair of neighbours once.
FOUR_NEIGHBOURS = ((0, 1), (1, 0), (0, -1), (-1, 0))
EIGHT_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1), (0, -1), (-1, 0), (-1, -1), (-1, 1))

VECTOR_LENGTH = 16  # a row's positions are padded to a multiple of this
_MAX_SITES_PER_PHILOX_BLOCK = 8


def make_box_stencil(row_radius: int, column_radius: int) -> list[Offset]:
    """Return the offsets of all other pixels within `row_radius` and `column_radius`."""
    rows, columns = range(-row_radius, row_radius + 1), range(-column_radius, column_radius + 1)
    return [offset for offset in itertools.product(rows, columns) if any(offset)]


class Lattice(NamedTuple):
    """The geometry and colouring of one image or tile. `make_lattice` creates it."""

    height: int
    width: int
    row_radius: int  # the stencil's
    period: int
    position_count: int  # in one phase of a row, including the padding
    # A tile has the colours and random numbers of the same pixels in the whole image.
    first_row: int
    first_position: int
    column_offset: int  # the padding columns between `first_position` and the tile's first pixel
    periodic: bool
    # A sweep has one stage for each entry. In stage s, row i updates the phases in
    # ``range(*colour_table[s, i % len(colour_table)])``, one after another.
    colour_table: NDArray[np.int64]


def make_lattice(
    shape: tuple[int, ...],
    stencil: Iterable[Offset],
    periodic: bool = False,
    origin: Offset = (0, 0),
) -> Lattice:
    """Colour an image of `shape` for `stencil`. `origin` is a tile's top left pixel."""
    height, width = shape
    offsets = np.array(list(stencil))
    radii = np.abs(offsets).max(axis=0).clip(min=1).tolist()
    # On a torus, the last row and column must also differ in colour from the first.
    row_period, period = (
        next(n for n in itertools.count(radius + 1) if not periodic or side == 1 or side % n != 1)
        for radius, side in zip(radii, shape, strict=True)
    )
    is_checkerboard = row_period == period == 2 and np.all(offsets.sum(axis=1) % 2)
    colour_table = np.zeros((row_period, row_period, 2), np.int64)
    for stage, row in np.ndindex(row_period, row_period):
        if is_checkerboard:
            colour_table[stage, row] = (stage + row) % 2 + np.arange(2)
        elif stage == row:
            colour_table[stage, row] = 0, period
    column_offset = origin[1] % (period * _MAX_SITES_PER_PHILOX_BLOCK)
    alignment = origin[0], (origin[1] - column_offset) // period, column_offset
    position_count = math.ceil((column_offset + width) / (period * VECTOR_LENGTH)) * VECTOR_LENGTH
    return Lattice(
        height, width, radii[0], period, position_count, *alignment, bool(periodic), colour_table
    )


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return zeros that start on a 64-byte cache line, so that no vector load straddles two."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + 64, np.uint8)
    return buffer[-buffer.ctypes.data % 64 :][:byte_count].view(dtype).reshape(shape)
