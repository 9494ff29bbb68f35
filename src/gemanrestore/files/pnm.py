"""PBM, PGM and PPM files. Pillow parses the header, but would rescale samples by their maxval."""

import math
import re
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from gemanrestore.files.metadata import DecodedImage, ImageMetadata
from gemanrestore.files.pillow_formats import open_with_pillow, read_with_pillow
from gemanrestore.files.validation import UnsupportedImageError, select_frame

_COMMENT_PATTERN = re.compile(rb"#[^\r\n]*")


def read_pnm(file: BinaryIO, frame: int | None) -> DecodedImage:
    """Decode the stored samples."""
    magic_number = file.read(2)
    if magic_number not in (b"P2", b"P3", b"P5", b"P6"):  # 1-bit or float, so without a maxval
        return read_with_pillow("Ppm", file, frame)
    select_frame(frame, 1)
    with open_with_pillow(file, "Ppm") as image:
        shape = (image.height, image.width, len(image.getbands()))
        header_size = image.tile[0].offset
    file.seek(0)
    max_value = int(_COMMENT_PATTERN.sub(b"", file.read(header_size)).split()[-1])
    dtype, sample_count = np.min_scalar_type(max_value), math.prod(shape)
    if magic_number in (b"P2", b"P3"):
        samples = np.fromstring(_COMMENT_PATTERN.sub(b"", file.read()), np.int64, sep=" ")
    else:
        samples = np.fromfile(file, dtype.newbyteorder(">"), sample_count)
        if frame is None and file.read(2) == magic_number:
            raise UnsupportedImageError("holds several images: split it, or choose frame 0")
    if len(samples) < sample_count:
        raise EOFError(f"it is truncated after {len(samples):,} of {sample_count:,} samples")
    pixels = samples[:sample_count].reshape(shape)
    if not 0 <= pixels.min() <= pixels.max() <= max_value:
        raise ValueError(f"a sample is outside the range from 0 to its maxval, {max_value}")
    return DecodedImage(pixels.astype(dtype, copy=False), ImageMetadata(max_value=max_value))


def write_pnm(
    file: BinaryIO, image: NDArray[Any], metadata: ImageMetadata, channel_count: int
) -> None:
    """Encode a bool, uint8 or uint16 image as PGM if `channel_count` is 1, or as PPM if it is 3."""
    image = image * np.uint8(255) if image.dtype == bool else image
    max_value = metadata.max_value
    if not max_value or not image.max() <= max_value <= 65535:
        max_value = int(np.iinfo(image.dtype).max)
    height, width = image.shape[:2]
    file.write(f"P{5 if channel_count == 1 else 6}\n{width} {height}\n{max_value}\n".encode())
    samples = np.broadcast_to(np.atleast_3d(image), (height, width, channel_count))
    file.write(np.ascontiguousarray(samples, np.min_scalar_type(max_value).newbyteorder(">")).data)
