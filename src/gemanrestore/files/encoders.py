"""The output formats: what each can hold, and its encoder."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.conversion import MultichannelImage
from gemanrestore.files.metadata import ImageMetadata, get_profile_channel_count
from gemanrestore.files.pillow_formats import write_with_pillow
from gemanrestore.files.png import write_png
from gemanrestore.files.pnm import write_pnm

GREY, COLOUR, TRANSPARENCY, DATA_CHANNELS = "grey", "colour", "transparency", "data channels"


@dataclass(frozen=True)
class ImageFormat:
    """An output format. `max_value` is its largest integer, or None if it holds any number."""

    encode: Callable[[BinaryIO, NDArray[Any], ImageMetadata], object]
    max_value: int | None = None
    channel_layouts: tuple[str, ...] = (GREY, COLOUR, TRANSPARENCY)
    max_side: float = math.inf
    has_profile: bool = False

    def find_unsupported_feature(self, image: NDArray[Any]) -> str | None:
        """Return a description of what this format would lose of `image`, or None."""
        if (layout := _get_channel_layout(image)) not in self.channel_layouts:
            return layout
        if max(image.shape) > self.max_side:
            return f"more than {self.max_side} pixels a side"
        if self.max_value is None or image.dtype == bool:
            return None
        if image.dtype.kind == "f":
            return "floating-point values"
        if image.dtype == np.uint16 and self.max_value < 65535:
            return "16 bits"
        if self.max_value == 1 and ((image == 0) | (image == 255)).all():
            return None
        minimum, maximum = image.min(), image.max()
        is_in_range = minimum >= 0 and maximum <= self.max_value
        return None if is_in_range else f"values from {minimum} to {maximum}"

    def write(self, file: BinaryIO, image: NDArray[Any], metadata: ImageMetadata) -> None:
        """Encode an image that this format supports."""
        if self.max_value is not None:
            if image.dtype not in (bool, np.uint8, np.uint16) or self.max_value == 1:
                maximum = min(int(image.max()), self.max_value)
                image = image.astype(bool if maximum <= 1 else np.min_scalar_type(maximum))
            if image.dtype == bool and image.ndim == 3:
                image = image * np.uint8(255)
        profile_channel_count = get_profile_channel_count(metadata) if self.has_profile else None
        if profile_channel_count == 3 and image.ndim == 2 and image.dtype != bool:
            image = np.dstack([image] * 3)  # it was stored as RGB, which its profile requires
        is_rgb = image.ndim == 3 and (metadata.is_rgb or not isinstance(image, MultichannelImage))
        if profile_channel_count != (3 if is_rgb else 1):  # a CMYK profile, for example
            metadata = dataclasses.replace(metadata, icc_profile=None)
        self.encode(file, image, metadata)


def _get_channel_layout(image: NDArray[Any]) -> str:
    if image.ndim == 2:
        return GREY
    if image.shape[2] == 3:
        return COLOUR
    return DATA_CHANNELS if isinstance(image, MultichannelImage) else TRANSPARENCY


def _write_tiff(file: BinaryIO, image: NDArray[Any], metadata: ImageMetadata) -> None:
    from gemanrestore.files.tiff import write_tiff  # tifffile is slow to import

    write_tiff(file, image, metadata)


def _write_mat(file: BinaryIO, image: NDArray[Any], _: ImageMetadata) -> None:
    from scipy.io import savemat

    savemat(file, {"image": image})


def _write_text(separator: str, file: BinaryIO, image: NDArray[Any], _: ImageMetadata) -> None:
    for row in image.astype(np.uint8) if image.dtype == bool else image:
        file.write(f"{separator.join(map(str, row.tolist()))}\n".encode())


_write_jpeg = partial(write_with_pillow, format_name="JPEG", quality=95, subsampling=0)
_write_webp = partial(write_with_pillow, format_name="WEBP", lossless=True, exact=True)
_JPEG = ImageFormat(_write_jpeg, 255, (GREY, COLOUR), 65500, has_profile=True)
_TIFF = ImageFormat(
    _write_tiff, None, (GREY, COLOUR, TRANSPARENCY, DATA_CHANNELS), has_profile=True
)
TEXT_FORMATS = {
    suffix: ImageFormat(partial(_write_text, separator), None, (GREY,))
    for suffix, separator in {".txt": " ", ".csv": ",", ".tsv": "\t", ".dat": " "}.items()
}
FORMATS = {
    ".png": ImageFormat(write_png, 65535, max_side=1_000_000, has_profile=True),
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".npy": ImageFormat(lambda file, image, _: np.save(file, image)),
    ".npz": ImageFormat(lambda file, image, _: np.savez_compressed(file, image=image)),
    ".mat": ImageFormat(_write_mat),
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".bmp": ImageFormat(partial(write_with_pillow, format_name="BMP"), 255, (GREY, COLOUR)),
    ".gif": ImageFormat(partial(write_with_pillow, format_name="GIF"), 255, (GREY,), 65535),
    ".webp": ImageFormat(_write_webp, 255, max_side=16383, has_profile=True),
    ".pbm": ImageFormat(partial(write_with_pillow, format_name="PPM"), 1, (GREY,)),
    ".pgm": ImageFormat(partial(write_pnm, channel_count=1), 65535, (GREY,)),
    ".ppm": ImageFormat(partial(write_pnm, channel_count=3), 65535, (GREY, COLOUR)),
    **TEXT_FORMATS,
}
