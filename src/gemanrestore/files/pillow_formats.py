"""The formats that Pillow decodes and encodes: JPEG, BMP, GIF and WebP, and parts of the others."""

import importlib
from typing import TYPE_CHECKING, Any, BinaryIO

from numpy.typing import NDArray

from gemanrestore._image.conversion import convert_pil_image
from gemanrestore.files.metadata import ORIENTATION_TAG, DecodedImage, ImageMetadata, get_dpi
from gemanrestore.files.validation import select_frame, validate_shape

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile


def open_with_pillow(file: BinaryIO, plugin: str) -> ImageFile:
    """Parse a header with one of Pillow's plugins, such as "Png", and validate the image's size.

    ``Image.open`` would warn about sizes that are within `MAX_PIXEL_COUNT`.
    """
    file.seek(0)
    module = importlib.import_module(f"PIL.{plugin}ImagePlugin")
    image: ImageFile = getattr(module, f"{plugin}ImageFile")(file)
    validate_shape(image.size[::-1])
    return image


def get_pillow_metadata(image: ImageFile) -> ImageMetadata:
    """Return the resolution and the ICC profile of an opened image."""
    dpi = image.info.get("dpi")
    return ImageMetadata(dpi and (float(dpi[0]), float(dpi[1])), image.info.get("icc_profile"))


def read_with_pillow(plugin: str, file: BinaryIO, frame: int | None) -> DecodedImage:
    """Decode one frame."""
    with open_with_pillow(file, plugin) as image:
        image.seek(select_frame(frame, getattr(image, "n_frames", 1)))
        pixels, metadata = convert_pil_image(image), get_pillow_metadata(image)
        return DecodedImage(pixels, metadata, image.getexif().get(ORIENTATION_TAG, 1))


def write_with_pillow(
    file: BinaryIO, pixels: NDArray[Any], metadata: ImageMetadata, format_name: str, **options: Any
) -> None:
    """Encode an image, with the metadata that the format supports."""
    from PIL import Image

    image = Image.fromarray(pixels)
    if format_name == "GIF":  # it has no 1-bit mode
        image = image.convert("L")
    if dpi := get_dpi(metadata, 65535):
        options["dpi"] = dpi
    image.save(file, format_name, icc_profile=metadata.icc_profile, **options)
