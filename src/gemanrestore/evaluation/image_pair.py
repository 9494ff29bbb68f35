"""How an image relates to its reference: their shapes, their levels and their value scales."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gemanrestore._image.conversion import MultichannelImage, has_alpha_channel, split_image_mask
from gemanrestore._image.layout import ChannelAxis, Layout, to_channels_last
from gemanrestore._image.quantization import find_palette, quantize_to_labels
from gemanrestore._image.value_range import NOMINAL_MAXIMA, infer_nominal_range

type Image = NDArray[Any]
type Levels = NDArray[np.float64]
type Mask = NDArray[np.bool_]

MAX_LEVEL_COUNT = 16
_BINARY_ENCODINGS = [[-1, 1], *([0, white] for white in NOMINAL_MAXIMA)]
_CORRELATION_PIXEL_COUNT = 1 << 18


class ImageChannels(NamedTuple):
    """The data channels of an image, and the mask of a masked array, as (row, column, channel)."""

    pixels: Image
    mask: Mask | None
    layout: Layout

    def fill_mask_with_nan(self) -> Image:
        """Return the pixels, with NaN at masked values."""
        return self.pixels if self.mask is None else np.where(self.mask, np.nan, self.pixels)

    def to_array(self) -> Image:
        """Return the image in the user's layout without alpha, masked if it has a mask."""
        restore_layout = replace(self.layout, has_alpha=False).restore_layout
        values = restore_layout(self.pixels)
        return values if self.mask is None else np.ma.array(values, mask=restore_layout(self.mask))


def split_channels(
    image: ArrayLike, channel_axis: ChannelAxis = "auto", alpha: bool | None = None
) -> ImageChannels:
    """Validate an image, and drop its alpha.

    With ``channel_axis="auto"``, the channels are on the last axis if it has at most 4 entries,
    and otherwise on the shortest axis.
    """
    shape = np.shape(image)
    is_ambiguous = len(shape) == 3 and shape[2] > 4 and not isinstance(image, MultichannelImage)
    if channel_axis == "auto" and is_ambiguous:
        channel_axis = 2 - int(np.argmin(shape[::-1]))
    pixels, layout = to_channels_last(image, channel_axis, alpha)
    mask = None if layout.mask is None else layout.to_pixels(layout.mask)
    return ImageChannels(pixels, mask, layout)


def align_channels(other: ArrayLike, image: ImageChannels, name: str) -> ImageChannels:
    """Return `other` with the channel axis and the shape of `image`. Errors call it `name`."""
    values, mask = split_image_mask(other, name)
    axis = -1 if image.layout.channel_axis is None else image.layout.channel_axis

    def move_channels_last(array: Image) -> Image:
        return np.moveaxis(array, axis, 2) if array.ndim == 3 else array[..., None]

    pixels = move_channels_last(values)
    if pixels.ndim == 3 and pixels.shape[2] != image.pixels.shape[2] and has_alpha_channel(pixels):
        pixels = pixels[..., :-1]
    if pixels.shape != image.pixels.shape:
        height, width, channel_count = image.pixels.shape
        expected = "grey" if channel_count == 1 else f"with {channel_count} channels"
        raise ValueError(
            f"{name} must match the image, which is {height} x {width} (rows x columns), "
            f"{expected}; got shape {values.shape}"
        )
    mask = None if mask is None else move_channels_last(mask)[..., : pixels.shape[2]]
    return ImageChannels(np.asarray(pixels), mask, image.layout)


class ImagePair:
    """An image and its reference, as (row, column, channel) arrays of one shape.

    `values` and `reference_values` are the same arrays without the pixels that have a value under
    `mask`. The image is converted to the reference's value scale by ``gain * image + offset``.
    """

    def __init__(self, image: Image, reference: Image, mask: Mask | None = None) -> None:
        mask = None if mask is None else mask.any(axis=2)
        if mask is not None and mask.all():
            raise ValueError("every pixel is masked in the image or in the reference")
        self.image, self.reference, self.mask = image, reference, mask
        self.values, self.reference_values = (
            pixels if mask is None else pixels[~mask, None] for pixels in (image, reference)
        )
        self.gain, self.offset = estimate_affine_rescaling(self.values, self.reference_values)


def validate_image_pair(
    image: ArrayLike, reference: ArrayLike, channel_axis: ChannelAxis = "auto"
) -> ImagePair:
    """Return the pair without alpha. A pixel that is masked in either image is masked in both."""
    if channel_axis == "auto" and isinstance(reference, MultichannelImage) and np.ndim(image) == 3:
        channel_axis = -1
    channels = split_channels(image, channel_axis)
    aligned = align_channels(reference, channels, "the reference")
    return ImagePair(channels.pixels, aligned.pixels, merge_masks(channels, aligned))


def merge_masks(*images: ImageChannels) -> Mask | None:
    """Return the union of the images' masks, or None if none has one."""
    masks = [image.mask for image in images if image.mask is not None]
    return np.any(masks, axis=0) if masks else None


def validate_reference(
    image: ArrayLike, reference: ArrayLike, channel_axis: ChannelAxis = "auto"
) -> None:
    """Check that a restoration of `image` can be scored against `reference`.

    Parameters
    ----------
    image, reference : array_like
        A degraded image and its clean version.
    channel_axis : int or "auto", default "auto"
        As in `psnr`.

    Raises
    ------
    ValueError
        If the shapes differ apart from alpha, or the reference has NaN or infinite pixels.

    Examples
    --------
    >>> validate_reference(np.zeros((2, 5, 4)), np.zeros((2, 5, 3)))
    """
    pair = validate_image_pair(image, reference, channel_axis)
    if not (is_finite := np.isfinite(pair.reference_values)).all():
        raise ValueError(
            f"the reference must be finite; got {np.count_nonzero(~is_finite):,} NaN or infinite "
            "values. To exclude them from the scores, pass numpy.ma.masked_invalid(reference)"
        )


def detect_inversion(
    image: ArrayLike, reference: ArrayLike, channel_axis: ChannelAxis = "auto"
) -> str | None:
    """Detect a reference in which black and white are swapped.

    The criterion is a correlation coefficient below -0.1, and below -3 / sqrt(n) for n pixels.

    Parameters
    ----------
    image, reference : array_like
        Images of the same shape.
    channel_axis : int or "auto", default "auto"
        As in `psnr`.

    Returns
    -------
    str or None
        A message for the user, or None if the reference does not appear to be inverted.

    Examples
    --------
    >>> detect_inversion(np.tri(8), 1 - np.tri(8))
    'the reference appears to be inverted: its correlation with the image is -1.00'
    """
    pair = validate_image_pair(image, reference, channel_axis)
    step = 1 + len(pair.values) * pair.values.shape[1] // _CORRELATION_PIXEL_COUNT
    both = pair.values, pair.reference_values
    intensities = np.array([x.reshape(-1, x.shape[2])[::step].mean(1, float) for x in both])
    intensities = intensities[:, np.isfinite(intensities).all(axis=0)]
    if not intensities.size or not np.ptp(intensities, axis=1).all():
        return None
    correlation = np.corrcoef(intensities)[0, 1]
    if not correlation < -max(0.1, 3 / math.sqrt(intensities.shape[1])):
        return None
    return (
        f"the reference appears to be inverted: its correlation with the image is {correlation:.2f}"
    )


def find_discrete_levels(image: Image) -> Levels | None:
    """Return the sorted finite values of all channels, or None if over `MAX_LEVEL_COUNT`."""
    if image.dtype.kind == "f" and not (is_finite := np.isfinite(image)).all():
        image = image[is_finite]
    palette = find_palette(image.reshape(-1, 1, 1), MAX_LEVEL_COUNT) if image.size else None
    return None if palette is None else palette[:, 0]


def quantize_channels(image: Image, levels: Levels) -> NDArray[np.uint8]:
    """Return the index of the level nearest to each value, separately in each channel."""
    return quantize_to_labels(image[..., None], levels[:, None])


def estimate_affine_rescaling(image: Image, reference: Image) -> tuple[float, float]:
    """Return the gain and the offset that convert `image` to the value scale of `reference`.

    They are 1 and 0 unless two binary images have different encodings (False and True, -1 and +1,
    0 and 255), or both the dtypes and the nominal maxima (1, 255 or 65535) differ.
    """
    levels, reference_levels = find_discrete_levels(image), find_discrete_levels(reference)
    if levels is not None and len(levels) == 2:
        if reference_levels is None and levels.tolist() == [-1, 1]:
            reference_levels = np.array(infer_nominal_range(reference))
        if reference_levels is not None and len(reference_levels) == 2:
            is_standard = all(x.tolist() in _BINARY_ENCODINGS for x in (levels, reference_levels))
            if is_standard or bool in (image.dtype, reference.dtype):
                gain = float(np.ptp(reference_levels) / np.ptp(levels))
                return gain, reference_levels[0] - gain * levels[0]
    if image.dtype == reference.dtype or image.dtype.kind == reference.dtype.kind == "f":
        return 1.0, 0.0
    maximum, reference_maximum = (float(np.fmax.reduce(x, None)) for x in (image, reference))
    if not (0 < maximum < math.inf and 0 < reference_maximum < math.inf):
        return 1.0, 0.0
    gains = (target / source for target in NOMINAL_MAXIMA for source in NOMINAL_MAXIMA)
    return min(gains, key=lambda gain: abs(math.log(gain * maximum / reference_maximum))), 0.0
