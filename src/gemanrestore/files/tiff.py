"""TIFF files. tifffile decodes the samples, and this module interprets them by the file's tags."""

import logging
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from gemanrestore._image.conversion import MultichannelImage, convert_pil_image
from gemanrestore.files.metadata import (
    ORIENTATION_TAG,
    DecodedImage,
    ImageMetadata,
    get_dpi,
    reduce_bit_depth,
)
from gemanrestore.files.pillow_formats import open_with_pillow
from gemanrestore.files.validation import UnsupportedImageError, select_frame, validate_shape

_COLOUR_SAMPLE_COUNTS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.SEPARATED: 4,  # CMYK
}
# ImageJ names its unit in the image description, and writes the micro sign as an escape sequence.
_UNITS_PER_INCH = {"inch": 1, "cm": 2.54, "mm": 25.4, "nm": 25.4e6} | dict.fromkeys(
    ("micron", "microns", "um", "\N{MICRO SIGN}m", r"\u00B5m"), 25.4e3
)

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # it logs the errors that it raises


def read_tiff(file: BinaryIO, frame: int | None) -> DecodedImage:
    """Decode one frame."""
    with tifffile.TiffFile(file) as tiff:
        pages: list[Any] = [page.aspage() for page in tiff.pages]
        pages = [page for page in pages if not (page.is_reduced or page.is_mask)]
        if not pages:
            raise EOFError("it has no page")
        page, plane = pages[0], frame
        if len(pages) > 1:
            page, plane = pages[select_frame(frame, len(pages))], None
        validate_shape((page.imagelength, page.imagewidth, page.samplesperpixel * page.imagedepth))
        if max(np.add(page.dataoffsets, page.databytecounts)) > tiff.filehandle.size:
            raise EOFError("it is truncated within its pixel data")
        plane_count = _count_planes(tiff, page) if len(pages) == 1 else page.imagedepth
        plane = select_frame(plane, plane_count)
        metadata = _get_metadata(tiff, page)
        if page.photometric not in _COLOUR_SAMPLE_COUNTS:  # YCbCr or CIELab
            with open_with_pillow(file, "Tiff") as image:
                image.seek(page.index)
                return DecodedImage(convert_pil_image(image), metadata)  # Pillow orients it
        pixels = _interpret_samples(page, _read_samples(tiff, page, plane))
        return DecodedImage(pixels, metadata, page.tags.valueof(ORIENTATION_TAG, 1))


def _count_planes(tiff: tifffile.TiffFile, page: Any) -> int:
    """Count the planes of a file's only page, which a whole stack may follow contiguously."""
    if page.is_imagej:
        return int((tiff.imagej_metadata or {}).get("images", 1))
    stack_size = tiff.series[0].size // page.size if page.is_shaped or page.is_stk else 1
    return int(max(stack_size, page.imagedepth))


def _read_samples(tiff: tifffile.TiffFile, page: Any, plane: int) -> NDArray[Any]:
    """Return one plane as (row, column, sample)."""
    if plane < page.imagedepth:
        samples = page.asarray()
    else:
        tiff.filehandle.seek(page.dataoffsets[0] + plane * page.nbytes)
        samples = tiff.filehandle.read_array(tiff.byteorder + page.dtype.char, page.size)
        plane = 0
    if samples.dtype.kind not in "biuf":
        raise UnsupportedImageError(f"must hold real numbers; got dtype {samples.dtype}")
    # `page.shaped` is (separate sample, plane, row, column, interleaved sample).
    samples = np.moveaxis(samples.reshape(page.shaped)[:, plane], 0, -1)
    return np.asarray(samples.reshape(page.imagelength, page.imagewidth, -1))


def _interpret_samples(page: Any, samples: NDArray[Any]) -> NDArray[Any]:
    """Convert samples to grey or RGB, followed by unassociated alpha or by data channels."""
    white = _get_white(page)
    if page.bitspersample in (2, 4) and page.photometric != PHOTOMETRIC.PALETTE:
        samples, white = samples * np.uint8(255 // white), 255
    colour, extra = np.split(samples, [_COLOUR_SAMPLE_COUNTS[page.photometric]], axis=-1)
    # Some programs, such as OpenCV, write RGBA without the ExtraSamples tag.
    is_untagged_rgba = page.photometric == PHOTOMETRIC.RGB and extra.shape[-1] == 1
    extra_types = page.extrasamples or (EXTRASAMPLE.UNASSALPHA,) * is_untagged_rgba
    has_alpha = any(extra_type != EXTRASAMPLE.UNSPECIFIED for extra_type in extra_types)
    if has_alpha and extra.shape[-1] > 1:
        raise UnsupportedImageError("has both alpha and data channels: save it without one of them")
    if EXTRASAMPLE.ASSOCALPHA in extra_types:
        straight = colour * float(white) / np.where(extra > 0, extra, np.inf)
        colour = (straight if white == 1 else straight.clip(max=white)).astype(samples.dtype)
    colour = _convert_to_intensity(page, colour, white)
    is_padding = page.photometric == PHOTOMETRIC.RGB and not has_alpha  # as in RGBX
    if not extra.size or (is_padding and any((extra == value).all() for value in (0, white))):
        return colour
    if has_alpha and colour.dtype != extra.dtype:  # a palette's depth differs from its index's
        extra = (extra * (np.iinfo(colour.dtype).max / white)).round().astype(colour.dtype)
    pixels = np.concatenate([colour, extra], axis=-1)
    return pixels if has_alpha else pixels.view(MultichannelImage)


def _get_white(page: Any) -> int:
    if page.dtype.kind in "bf":
        return 1
    return int(2 ** (page.bitspersample - (page.dtype.kind == "i")) - 1)


def _convert_to_intensity(page: Any, colour: NDArray[Any], white: int) -> NDArray[Any]:
    match page.photometric:
        case PHOTOMETRIC.PALETTE:
            palette = page.colormap.T
            high_bytes, low_bytes = np.divmod(palette, 256)
            if not high_bytes.any():
                palette = low_bytes.astype(np.uint8)
            elif not low_bytes.any() or (low_bytes == high_bytes).all():  # 8-bit colours
                palette = high_bytes.astype(np.uint8)
            return np.asarray(palette.take(colour[..., 0], axis=0))
        case PHOTOMETRIC.MINISWHITE if colour.dtype.kind == "f":
            return np.asarray(np.max(colour, initial=1, where=np.isfinite(colour)) - colour)
        case PHOTOMETRIC.MINISWHITE:
            return white - colour if colour.dtype.kind == "u" else ~colour
        case PHOTOMETRIC.SEPARATED:
            if colour.shape[-1] < 4:
                raise UnsupportedImageError(f"must have the 4 CMYK inks; got {colour.shape[-1]}")
            rgb = (white - colour[..., :3]) * (1 - colour[..., 3:] / np.float32(white))
            return np.asarray(rgb if white == 1 else rgb.round(), colour.dtype)
    return colour


def _get_metadata(tiff: tifffile.TiffFile, page: Any) -> ImageMetadata:
    unit = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm"}.get(page.resolutionunit)
    scale = _UNITS_PER_INCH.get(unit or (tiff.imagej_metadata or {}).get("unit", ""))
    dpi = page.get_resolution(scale=scale) if scale and "XResolution" in page.tags else None
    bit_depth = None if page.photometric == PHOTOMETRIC.PALETTE else page.bitspersample
    is_unscaled = page.dtype.kind == "u" and bit_depth not in (None, 2, 4, 8 * page.dtype.itemsize)
    max_value = _get_white(page) if is_unscaled else None
    is_rgb = page.photometric == PHOTOMETRIC.RGB
    return ImageMetadata(dpi, page.iccprofile, bit_depth, max_value, is_rgb)


def write_tiff(file: BinaryIO, image: NDArray[Any], metadata: ImageMetadata) -> None:
    """Encode an image of any real dtype."""
    channel_count = np.atleast_3d(image).shape[2]
    is_data = isinstance(image, MultichannelImage)
    is_rgb = channel_count >= 3 and (metadata.is_rgb or not is_data)
    extra_type = EXTRASAMPLE.UNSPECIFIED if is_data else EXTRASAMPLE.UNASSALPHA
    samples, bit_depth = reduce_bit_depth(image, metadata)
    dpi = get_dpi(metadata, 2**32 - 1)
    tifffile.imwrite(
        file,
        samples,
        photometric=PHOTOMETRIC.RGB if is_rgb else PHOTOMETRIC.MINISBLACK,
        planarconfig="contig" if image.ndim == 3 else None,
        extrasamples=[extra_type] * (channel_count - (3 if is_rgb else 1)),
        bitspersample=None if samples is image else bit_depth,
        resolution=dpi,
        resolutionunit=RESUNIT.INCH if dpi else None,
        iccprofile=metadata.icc_profile,
        metadata=None,
    )
