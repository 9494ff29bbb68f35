"""What an image file stores besides its pixels."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ORIENTATION_TAG = 274  # in both EXIF and TIFF


@dataclass(frozen=True)
class ImageMetadata:
    """The properties of an image file that `write_image` can carry over to another.

    Parameters
    ----------
    dpi : (float, float), optional
        Horizontal and vertical resolution, in pixels per inch.
    icc_profile : bytes, optional
        The embedded colour profile.
    bit_depth : int, optional
        Bits per sample in a PNG or TIFF file. Samples of 2 or 4 bits are scaled to 0 to 255.
    max_value : int, optional
        The value of white, where the file states it: a PGM or PPM file's maxval, or 4095 for a
        12-bit TIFF file.
    is_rgb : bool, default False
        Whether the first three channels of a `MultichannelImage` are red, green and blue.

    Examples
    --------
    >>> ImageMetadata(dpi=(300, 300)).dpi
    (300, 300)
    """

    dpi: tuple[float, float] | None = None
    icc_profile: bytes | None = field(default=None, repr=False)
    bit_depth: int | None = None
    max_value: int | None = None
    is_rgb: bool = False


class DecodedImage(NamedTuple):
    """A decoder's result, before the EXIF `orientation` is applied."""

    pixels: NDArray[Any]
    metadata: ImageMetadata = ImageMetadata()
    orientation: int = 1


def get_dpi(metadata: ImageMetadata, maximum: float) -> tuple[float, float] | None:
    """Return the resolution if it is positive and a format's `maximum` allows it."""
    dpi = metadata.dpi
    return dpi if dpi and all(0 < value <= maximum for value in dpi) else None


def get_profile_channel_count(metadata: ImageMetadata) -> int | None:
    """Return 1 for a grey ICC profile, 3 for an RGB one, and None for any other or for none."""
    return {b"GRAY": 1, b"RGB ": 3}.get((metadata.icc_profile or b"")[16:20])


def reduce_bit_depth(image: NDArray[Any], metadata: ImageMetadata) -> tuple[NDArray[Any], int]:
    """Return the samples of `image` and their bit depth: `metadata.bit_depth` if that is exact."""
    if image.dtype == bool:
        return image, 1
    bit_depth, dtype_bit_depth = metadata.bit_depth, 8 * image.itemsize
    if image.dtype.kind == "u" and bit_depth and 1 < bit_depth < dtype_bit_depth <= 16:
        step = 255 // (2**bit_depth - 1) if bit_depth in (2, 4) else 1
        samples, remainders = np.divmod(image, step)
        is_same_dtype = dtype_bit_depth - bit_depth < 8
        if is_same_dtype and samples.max() < 2**bit_depth and not remainders.any():
            return samples, bit_depth
    return image, dtype_bit_depth
