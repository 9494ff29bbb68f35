"""The one conversion of a user's image to an array.

``np.asarray`` would discard a masked array's mask and a PIL image's palette.
"""

import sys
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from gemanrestore._utils.validation import validate_choice

if TYPE_CHECKING:
    from PIL import Image

type ChannelAxis = int | Literal["auto"] | None

_INTENSITY_MODES = ("L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B", "I;16N")


class MultichannelImage(np.ndarray[Any, Any]):
    """A (row, column, channel) array in which every channel is data, and none is alpha.

    `read_image` returns one for a TIFF file whose extra samples are not declared as alpha. In all
    other respects it is an ordinary array.

    Examples
    --------
    >>> rgb_and_infrared = np.zeros((8, 8, 4)).view(MultichannelImage)
    >>> rgb_and_infrared.shape
    (8, 8, 4)
    """

    def __array_wrap__(
        self, array: NDArray[Any], context: Any = None, return_scalar: bool = False
    ) -> Any:
        # A reduction, such as `max`, gives a scalar or a plain array.
        if array.ndim == 3:
            return array.view(MultichannelImage)
        return array[()] if return_scalar else np.asarray(array)


def to_image_array(image: object, name: str = "image") -> NDArray[Any]:
    """Convert `image` as `split_image_mask` does, with NaN at masked values."""
    values, mask = split_image_mask(image, name)
    if mask is not None:
        values = values.astype(values.dtype if values.dtype.kind == "f" else float)
        values[mask] = np.nan
    return values


def split_image_mask(
    image: Any, name: str = "image"
) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """Return the real values of `image`, and the mask of a masked array if any value is masked.

    `image` may also be a PIL image, a DataFrame or a sparse matrix. Errors call it `name`.
    """
    mask = None
    if _is_instance(image, "PIL.Image", "Image"):
        image = convert_pil_image(image)
    elif _is_instance(image, "pandas", "DataFrame"):
        image = _convert_data_frame(image, name)
    elif hasattr(image, "toarray"):
        image = image.toarray()
    elif any(_is_instance(part, "numpy.ma", "MaskedArray") for part in _list_parts(image)):
        masked = np.ma.asarray(image)
        image, mask = masked.data, np.ma.getmaskarray(masked) if masked.mask.any() else None
    values = image if isinstance(image, MultichannelImage) else np.asarray(image)
    if values.dtype.kind not in "biuf":
        is_path = isinstance(image, str) or hasattr(image, "__fspath__")
        remedy = f". To read a file, pass read_image({str(image)!r})" if is_path else ""
        raise ValueError(f"{name} must hold real numbers; got dtype {values.dtype}{remedy}")
    return values, mask


def has_alpha_channel(
    image: NDArray[Any], channel_axis: ChannelAxis = "auto", alpha: bool | None = None
) -> bool:
    """Return whether the last channel of `image` is alpha.

    If `alpha` is None, it is so for the last of 2 or 4 channels, unless `channel_axis` is explicit
    or `image` is a `MultichannelImage`.
    """
    if alpha is not None:
        return bool(validate_choice("alpha", alpha, (True, False, None)))
    is_conventional = channel_axis == "auto" and not isinstance(image, MultichannelImage)
    return is_conventional and image.shape[2:] in ((2,), (4,))


def convert_pil_image(image: Image.Image) -> NDArray[Any]:
    """Return the grey or RGB intensities of a PIL image, with alpha if it has transparency."""
    if image.mode == "1":
        return np.asarray(image).view(np.uint8).astype(bool)  # Pillow stores True as the byte 255
    has_colour_key = image.mode in ("L", "RGB") and image.has_transparency_data
    if image.mode in _INTENSITY_MODES and not has_colour_key:
        return np.array(image)
    if image.mode == "La":  # Pillow converts premultiplied grey to this mode only
        return np.array(image.convert("LA"))
    pixels = np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    return collapse_grey_channels(pixels) if image.mode == "P" else pixels


def collapse_grey_channels(pixels: NDArray[Any]) -> NDArray[Any]:
    """Return a 2-D array if there are 1 or 3 channels and all are equal, and otherwise `pixels`."""
    if pixels.shape[2:] not in ((1,), (3,)):
        return pixels
    first, *others = np.moveaxis(pixels, -1, 0)
    return first if all(np.array_equal(first, other) for other in others) else pixels


def _is_instance(value: object, module_name: str, class_name: str) -> bool:
    """Return ``isinstance`` without importing the module: if it is not loaded, it has no values."""
    return isinstance(value, getattr(sys.modules.get(module_name), class_name, ()))


def _list_parts(image: object) -> list[object]:
    """Return the rows or channels of an image that is a sequence, and otherwise the image."""
    return list(image) if isinstance(image, list | tuple) else [image]


def _convert_data_frame(frame: Any, name: str) -> NDArray[Any]:
    for label, dtype in frame.dtypes.items():
        if dtype.kind not in "biuf":
            raise ValueError(f"{name} must hold real numbers; column {label!r} has dtype {dtype}")
    if (values := np.asarray(frame)).dtype != object:
        return values
    # Nullable or mixed column types.
    if frame.isna().any(axis=None):
        return np.asarray(frame.to_numpy(float, na_value=np.nan))
    return values.astype(np.result_type(*(getattr(t, "numpy_dtype", t) for t in frame.dtypes)))
