"""Raster image files, decoded to what a viewer shows. The content determines the format."""

import dataclasses
import re
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.conversion import MultichannelImage, collapse_grey_channels
from gemanrestore.files.metadata import DecodedImage, ImageMetadata
from gemanrestore.files.pillow_formats import read_with_pillow
from gemanrestore.files.png import read_png
from gemanrestore.files.pnm import read_pnm


def _read_tiff(file: BinaryIO, frame: int | None) -> DecodedImage:
    from gemanrestore.files.tiff import read_tiff  # tifffile is slow to import

    return read_tiff(file, frame)


# The signature and the decoder of each format.
_DECODERS: dict[str, tuple[bytes, Callable[[BinaryIO, int | None], DecodedImage]]] = {
    "PNG": (rb"\x89PNG\r\n\x1a\n", read_png),
    "TIFF": (rb"II[*+]\0|MM\0[*+]", _read_tiff),
    "JPEG": (rb"\xff\xd8\xff", partial(read_with_pillow, "Jpeg")),
    "BMP": (rb"BM", partial(read_with_pillow, "Bmp")),
    "GIF": (rb"GIF8[79]a", partial(read_with_pillow, "Gif")),
    "WebP": (rb"(?s)RIFF....WEBP", partial(read_with_pillow, "WebP")),
    "PNM": (rb"P[1-6f]\s", read_pnm),
}


def detect_raster_format(header: bytes) -> str | None:
    """Return the name of the format of a file that starts with `header`, or None."""
    return next((name for name, (regex, _) in _DECODERS.items() if re.match(regex, header)), None)


def read_raster(
    format_name: str, file: BinaryIO, frame: int | None
) -> tuple[NDArray[Any], ImageMetadata]:
    """Return one frame, upright and without redundant channels, and its metadata."""
    pixels, metadata, orientation = _DECODERS[format_name][1](file, frame)
    if not isinstance(pixels, MultichannelImage):
        pixels = collapse_grey_channels(_simplify_alpha(pixels, metadata.max_value))
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
        metadata = dataclasses.replace(metadata, dpi=metadata.dpi and metadata.dpi[::-1])
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels, metadata


def _simplify_alpha(pixels: NDArray[Any], max_value: int | None) -> NDArray[Any]:
    """Return `pixels` without alpha if it is opaque or holds the whole image, and else as RGBA."""
    if pixels.shape[2:] not in ((2,), (4,)):
        return pixels
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    white = max_value or (np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 1)
    if alpha.min() == white:
        return colour
    if (colour != (foreground := colour[0, 0])).any():
        return pixels if pixels.shape[2] == 4 else pixels[..., [0, 0, 0, 1]]
    # A single colour drawn through the alpha channel is composited over a contrasting background.
    background = 0 if foreground.min() == white else white
    composite = background + (foreground.astype(np.float32) - background) * (
        alpha / np.float32(white)
    )
    return np.asarray(composite if white == 1 else composite.round(), pixels.dtype)
