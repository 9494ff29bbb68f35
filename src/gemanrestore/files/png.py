"""PNG files. Pillow would reduce 16-bit colour to 8 bits, so libpng decodes 16-bit samples."""

import dataclasses
import io
import mmap
import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.conversion import convert_pil_image
from gemanrestore.files.metadata import (
    ORIENTATION_TAG,
    DecodedImage,
    ImageMetadata,
    get_dpi,
    reduce_bit_depth,
)
from gemanrestore.files.pillow_formats import get_pillow_metadata, open_with_pillow
from gemanrestore.files.validation import select_frame, validate_shape

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER_SIZE = 33  # of the signature and the IHDR chunk
_TEXT_CHUNK_TYPES = (b"tEXt", b"zTXt", b"iTXt")
_GREY_COLOUR_TYPE = 0
_METRES_PER_INCH = 0.0254


def read_png(file: BinaryIO, frame: int | None) -> DecodedImage:
    """Decode one frame."""
    width, height, bit_depth, colour_type = struct.unpack(">16xIIBB", file.read(26))
    validate_shape((height, width))
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        chunks = list(_iterate_chunks(content))
        # Pillow rejects a file with over 1 MB in a text chunk, such as an editor's XMP history.
        spans = [span for chunk_type, span in chunks if chunk_type not in _TEXT_CHUNK_TYPES]
        if len(spans) < len(chunks):
            file = io.BytesIO(b"".join([_SIGNATURE, *(content[span] for span in spans)]))
    with open_with_pillow(file, "Png") as image:
        frame_count = getattr(image, "n_frames", 1)
        image.seek(index := select_frame(frame, frame_count))
        if bit_depth == 16:
            import imagecodecs

            decode = imagecodecs.apng_decode if frame_count > 1 else imagecodecs.png_decode
            file.seek(0)
            pixels = decode(file.read())[index if frame_count > 1 else ...]
        else:
            pixels = convert_pil_image(image)
        metadata = get_pillow_metadata(image)
        if colour_type == _GREY_COLOUR_TYPE:
            metadata = dataclasses.replace(metadata, bit_depth=bit_depth)
        exif = image.getexif() if b"eXIf" in dict(chunks) else {}
        return DecodedImage(pixels, metadata, exif.get(ORIENTATION_TAG, 1))


def write_png(file: BinaryIO, image: NDArray[Any], metadata: ImageMetadata) -> None:
    """Encode a bool, uint8 or uint16 image."""
    import imagecodecs

    samples, bit_depth = reduce_bit_depth(image, metadata)
    if image.ndim == 2 and bit_depth in (1, 2, 4):
        # PNG filters bytes, so packed rows compress as an 8-bit image with a different header.
        if bit_depth > 1:
            samples = np.unpackbits(samples[..., None], axis=-1)[..., -bit_depth:]
        samples = np.packbits(samples.reshape(len(image), -1), axis=1)
    else:
        samples, bit_depth = image, 8 * image.itemsize
    row_filter = imagecodecs.PNG.FILTER.NONE if bit_depth < 8 else None  # as the standard advises
    content = memoryview(
        imagecodecs.png_encode(np.ascontiguousarray(samples), level=3, filter=row_filter)
    )
    header = struct.pack(">IIB", *image.shape[1::-1], bit_depth) + content[25:29]
    file.write(_SIGNATURE + _pack_chunk(b"IHDR", header))
    if dpi := get_dpi(metadata, (2**31 - 1) * _METRES_PER_INCH):
        pixels_per_metre = (round(value / _METRES_PER_INCH) for value in dpi)
        file.write(_pack_chunk(b"pHYs", struct.pack(">IIB", *pixels_per_metre, 1)))
    if metadata.icc_profile:
        file.write(_pack_chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc_profile)))
    file.write(content[_HEADER_SIZE:])


def _iterate_chunks(content: mmap.mmap) -> Iterator[tuple[bytes, slice]]:
    """Yield the type and the byte range of each chunk up to IEND."""
    start, chunk_type = len(_SIGNATURE), b""
    while chunk_type != b"IEND" and start + 8 <= len(content):
        length, chunk_type = struct.unpack_from(">I4s", content, start)
        yield chunk_type, slice(start, start := start + length + 12)


def _pack_chunk(chunk_type: bytes, data: bytes) -> bytes:
    checksum = zlib.crc32(chunk_type + data)
    return len(data).to_bytes(4) + chunk_type + data + checksum.to_bytes(4)
