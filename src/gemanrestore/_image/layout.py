"""Conversion between a user's image and the (row, column, channel) arrays of the package."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gemanrestore._image.conversion import ChannelAxis as ChannelAxis
from gemanrestore._image.conversion import MultichannelImage, has_alpha_channel, split_image_mask
from gemanrestore._image.value_range import cast_to_dtype
from gemanrestore._utils.validation import validate_integer

MAX_PIXEL_COUNT = 400_000_000
MAX_CHANNEL_COUNT = 16


@dataclass(frozen=True, eq=False)
class Layout:
    """A user's image and the meaning of its axes. Its pixels exclude the alpha channel."""

    image: NDArray[Any]
    mask: NDArray[np.bool_] | None  # of a masked array, with the shape of `image`
    channel_axis: int | None
    has_alpha: bool

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of the image."""
        return self.image.dtype

    def restore_layout(self, pixels: NDArray[Any], alpha: float | None = None) -> NDArray[Any]:
        """Return `pixels` in the image's shape, with its alpha channel or a constant `alpha`."""
        if self.channel_axis is None:
            return pixels[..., 0]
        if pixels.shape[-1] == 1:  # equal channels are restored as one
            pixels = pixels.repeat(self.image.shape[self.channel_axis] - self.has_alpha, axis=-1)
        if self.has_alpha:
            channel = np.moveaxis(self.image, self.channel_axis, -1)[..., -1:]
            channel = channel if alpha is None else np.full(channel.shape, alpha, pixels.dtype)
            pixels = np.concatenate([pixels, channel], axis=-1)
        array = np.moveaxis(pixels, -1, self.channel_axis)
        return array if self.has_alpha else array.view(type(self.image))

    def to_image(self, pixels: NDArray[Any]) -> NDArray[Any]:
        """Return `pixels` in the image's shape and dtype."""
        return self.restore_layout(cast_to_dtype(pixels, self.dtype))

    def to_pixels(self, array: NDArray[Any]) -> NDArray[Any]:
        """Return an array of the image's shape as (row, column, channel), without alpha."""
        if self.channel_axis is None:
            return np.asarray(array)[..., None]
        pixels = np.moveaxis(np.asarray(array), self.channel_axis, -1)
        return pixels[..., :-1] if self.has_alpha else pixels


def to_channels_last(
    image: ArrayLike, channel_axis: ChannelAxis = "auto", alpha: bool | None = None
) -> tuple[NDArray[Any], Layout]:
    """Validate an image, and return its (row, column, channel) pixels and its layout."""
    array, mask = split_image_mask(image)
    if array.ndim not in (2, 3):
        raise ValueError(f"image must have 2 axes, or 3 with channels; got shape {array.shape}")
    if not array.size:
        raise ValueError(f"the image is empty: its shape is {array.shape}")
    axis = _resolve_channel_axis(array, channel_axis)
    channel_count = 1 if axis is None else array.shape[axis]
    validate_integer("the number of channels", channel_count, 1, MAX_CHANNEL_COUNT)
    validate_integer("the number of pixels", array.size // channel_count, 1, MAX_PIXEL_COUNT)
    has_alpha = has_alpha_channel(array, channel_axis, alpha)
    if has_alpha and channel_count == 1:
        raise ValueError(f"alpha=True requires at least 2 channels; got shape {array.shape}")
    layout = Layout(array, mask, axis, has_alpha)
    return layout.to_pixels(array), layout


def _resolve_channel_axis(array: NDArray[Any], channel_axis: ChannelAxis) -> int | None:
    if array.ndim == 2:
        if channel_axis not in ("auto", None):
            raise ValueError(f"channel_axis must be None for a 2-D image; got {channel_axis!r}")
        return None
    if channel_axis not in ("auto", None):
        return validate_integer("channel_axis", channel_axis, -3, 2)
    if channel_axis is None or not (array.shape[2] <= 4 or isinstance(array, MultichannelImage)):
        raise ValueError(
            f"an image of shape {array.shape} requires a channel_axis; volumes are not supported"
        )
    return -1
