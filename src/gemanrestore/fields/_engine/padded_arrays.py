"""The memory layout that lets a row's update vectorise.

A *padded array* stores an image as (row, phase, position), or a stack of images as (layer, row,
phase, position). The pixels of one colour in a row are then contiguous, and so are their neighbours
in any one direction. Padding surrounds the image, so a kernel reads neighbours without bounds
checks: ``lattice.row_radius`` rows above and below, and `PAD_WIDTH` positions on each side.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gemanrestore._jit import jit_inline
from gemanrestore.fields.lattice import VECTOR_LENGTH, Lattice, aligned_zeros

type PaddedArray = NDArray[Any]

PAD_WIDTH = VECTOR_LENGTH  # a whole vector, which keeps every row aligned


def allocate_padded_array(
    lattice: Lattice, dtype: DTypeLike, layer_shape: tuple[int, ...] = (), fill_value: float = 0
) -> PaddedArray:
    """Return a padded array that is filled with `fill_value`."""
    shape = (*layer_shape, lattice.height + 2 * lattice.row_radius, lattice.period)
    padded = aligned_zeros((*shape, lattice.position_count + 2 * PAD_WIDTH), dtype)
    if fill_value:
        padded.fill(fill_value)
    return padded


def pack_image(
    lattice: Lattice, image: NDArray[Any], dtype: DTypeLike, pad_value: float = 0
) -> PaddedArray:
    """Return an image, or a stack of images, as a new padded array."""
    padded = allocate_padded_array(lattice, dtype, image.shape[:-2], pad_value)
    write_rows(lattice, padded, image)
    return padded


def write_rows(lattice: Lattice, padded: PaddedArray, rows: NDArray[Any], start: int = 0) -> None:
    """Copy `rows` of an image into `padded`, from row `start`."""
    for padded_view, image_view in _iterate_phase_views(lattice, padded, rows, start):
        padded_view[...] = image_view
    if lattice.periodic and padded.ndim == 3:
        for image_row in range(lattice.height):
            wrap_borders(lattice, padded, image_row)


def unpack_image(lattice: Lattice, padded: PaddedArray) -> NDArray[Any]:
    """Return the image, or the stack of images, that `padded` stores."""
    image = np.empty((*padded.shape[:-3], lattice.height, lattice.width), padded.dtype)
    for padded_view, image_view in _iterate_phase_views(lattice, padded, image, 0):
        image_view[...] = padded_view
    return image


def _iterate_phase_views(
    lattice: Lattice, padded: PaddedArray, rows: NDArray[Any], start: int
) -> Iterator[tuple[PaddedArray, NDArray[Any]]]:
    """Yield two views of each phase's pixels: in `padded` from row `start`, and in `rows`."""
    for column in range(lattice.period):
        position, phase = divmod(lattice.column_offset + column, lattice.period)
        pixels = rows[..., column :: lattice.period]
        view = padded[..., lattice.row_radius + start :, phase, PAD_WIDTH + position :]
        yield view[..., : pixels.shape[-2], : pixels.shape[-1]], pixels


@jit_inline()
def wrap_borders(lattice: Lattice, padded: PaddedArray, image_row: int) -> None:
    """Copy a row's border pixels into the opposite padding, for a torus with a radius of 1."""
    height, width, period, i = lattice.height, lattice.width, lattice.period, image_row + 1
    if width > 1:
        last_pixel = padded[i, (width - 1) % period, PAD_WIDTH + (width - 1) // period]
        padded[i, period - 1, PAD_WIDTH - 1] = last_pixel
        padded[i, width % period, PAD_WIDTH + width // period] = padded[i, 0, PAD_WIDTH]
    if height > 1 and (i == 1 or i == height):
        for phase in range(period):
            for j in range(padded.shape[2]):
                padded[height + 1 if i == 1 else 0, phase, j] = padded[i, phase, j]
