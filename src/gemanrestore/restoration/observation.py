"""The degraded image, and all that is known about how it was observed."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gemanrestore._image.blocks import select_tile_indices
from gemanrestore._image.conversion import to_image_array
from gemanrestore._image.layout import Layout
from gemanrestore.restoration.forward_model import ForwardOperator
from gemanrestore.restoration.value_range import ValueRange

# In pixels: for the estimation of parameters, and for what is too slow at that size.
SUBSAMPLE_SIZE, SMALL_SUBSAMPLE_SIZE = 256 * 256, 128 * 128
_MAX_MAGNITUDE = 1e100  # squares must stay finite


@dataclass(frozen=True, eq=False)
class Observation:
    """Pixels as (row, column, channel), in the input's dtype."""

    pixels: NDArray[Any]
    missing: NDArray[np.bool_] | None  # of the same shape; None if no pixel is missing
    value_range: ValueRange
    operator: ForwardOperator = field(default_factory=ForwardOperator)
    origin: tuple[int, int] = (0, 0)  # of a tile, in the full image
    has_missing_pixels: bool = False  # in the input, as opposed to those masked by `with_mask`
    full_shape: tuple[int, ...] | None = None  # of the full image, if this is a tile
    focus: tuple[int, int] | None = None  # a pixel that `subsample` must include

    @property
    def shape(self) -> tuple[int, int]:
        """The height and the width."""
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def channel_count(self) -> int:
        """The number of channels."""
        return int(self.pixels.shape[2])

    @cached_property
    def is_known(self) -> NDArray[np.bool_]:
        """The (row, column) pixels that have no missing channel."""
        if self.missing is None:
            return np.ones(self.shape, bool)
        return np.asarray(~self.missing.any(axis=-1))

    def get_values(self, rows: slice = slice(None)) -> NDArray[np.float64]:
        """Return `rows` as floats, with NaN where a pixel is missing."""
        values = self.pixels[rows].astype(float)
        if self.missing is not None:
            values[self.missing[rows]] = np.nan
        return values

    def compute_positions(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the centres of the rows and of the columns, as fractions of the full image."""
        axes = zip(self.origin, self.shape, self.full_shape or self.shape, strict=False)
        rows, columns = ((start + np.arange(count) + 0.5) / size for start, count, size in axes)
        return rows, columns

    def crop(self, index: Any) -> Self:
        """Return the rows, columns or channels at `index`, with the same value range."""
        missing = None if self.missing is None else self.missing[index]
        return replace(self, pixels=self.pixels[index], missing=missing)

    def with_mask(self, mask: NDArray[np.bool_]) -> Self:
        """Return a copy in which a (row, column) or (row, column, channel) `mask` is missing."""
        missing = np.broadcast_to(np.atleast_3d(mask), self.pixels.shape)
        return replace(self, missing=missing if self.missing is None else missing | self.missing)

    def merge_equal_channels(self) -> Self:
        """Return a grey image that was saved with several channels as one channel."""
        arrays = [self.pixels] if self.missing is None else [self.pixels, self.missing]
        is_grey = all(
            np.array_equal(x[..., 0], x[..., c])
            for c in range(1, self.channel_count)
            for x in arrays
        )
        if self.channel_count == 1 or not is_grey:
            return self
        grey = self.crop(np.s_[..., :1])
        return replace(grey, value_range=ValueRange.from_pixels(grey.pixels))

    def is_subsampled(self, pixel_count: int) -> bool:
        """Return whether the image is large enough for `subsample` to leave some of it out."""
        return math.prod(self.shape) > 1.5 * pixel_count

    def subsample(self, pixel_count: int) -> Self:
        """Return a mosaic of evenly spaced tiles with about `pixel_count` pixels.

        The seams between tiles are marked as missing, so that they are not fitted as edges.
        """
        if not self.is_subsampled(pixel_count):
            return self
        rows, columns = select_tile_indices(
            self.shape, pixel_count, self.operator.radius, self.focus
        )
        mosaic = replace(self.crop(np.ix_(rows.indices, columns.indices)), focus=None)
        mosaic = mosaic.with_mask(rows.is_seam[:, None] | columns.is_seam)
        # If the known pixels are few and clustered, the tiles can miss all of them.
        return self.subsample(4 * pixel_count) if np.all(mosaic.missing) else mosaic


def prepare_observation(
    pixels: NDArray[Any], layout: Layout, missing: ArrayLike | None, operator: ForwardOperator
) -> Observation:
    """Validate the pixels and their mask, and overwrite the values under the mask."""
    mask = None if missing is None else _validate_mask(missing, pixels.shape, layout)
    if layout.mask is not None:
        mask = layout.to_pixels(layout.mask) | (False if mask is None else mask)
    if pixels.dtype.kind == "f":
        mask = np.isnan(pixels) if mask is None else mask | np.isnan(pixels)
    if mask is not None and not mask.any():
        mask = None
    if mask is not None:
        is_known = ~mask.any(axis=-1)
        if not is_known.any():
            raise ValueError("no pixel is known: all are missing or NaN")
        pixels = np.where(mask, pixels[np.unravel_index(is_known.argmax(), is_known.shape)], pixels)
    _validate_magnitudes(pixels)
    value_range = ValueRange.from_pixels(pixels)
    return Observation(pixels, mask, value_range, operator, has_missing_pixels=mask is not None)


def _validate_magnitudes(pixels: NDArray[Any]) -> None:
    if pixels.dtype.kind == "f" and (invalid := np.abs(pixels) > np.float64(_MAX_MAGNITUDE)).any():
        row, column, channel = np.argwhere(invalid)[0]
        value = pixels[row, column, channel]
        reason = "infinite" if np.isinf(value) else f"{value:g}, beyond {_MAX_MAGNITUDE:g}"
        raise ValueError(f"the pixel at row {row}, column {column} is {reason}")


def _validate_mask(missing: ArrayLike, shape: tuple[int, ...], layout: Layout) -> NDArray[np.bool_]:
    mask = to_image_array(missing, "missing")
    if mask.shape == shape[:2]:
        return np.broadcast_to(mask[..., None] != 0, shape)
    if mask.ndim == 3 and layout.channel_axis is not None and layout.to_pixels(mask).shape == shape:
        return np.asarray(layout.to_pixels(mask) != 0)
    raise ValueError(
        f"the mask of missing pixels has shape {mask.shape}, but the image has shape {shape[:2]}"
    )
