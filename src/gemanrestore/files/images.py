"""Read and write images without changing their values."""

import dataclasses
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gemanrestore._image.conversion import MultichannelImage as MultichannelImage
from gemanrestore._image.conversion import has_alpha_channel, to_image_array
from gemanrestore._image.layout import MAX_CHANNEL_COUNT
from gemanrestore._image.value_range import cast_to_dtype, infer_nominal_range
from gemanrestore._utils.validation import validate_integer
from gemanrestore.files.arrays import load_image, read_npy, read_npz
from gemanrestore.files.encoders import FORMATS, TEXT_FORMATS, ImageFormat
from gemanrestore.files.metadata import ImageMetadata
from gemanrestore.files.output import FilePath, open_atomic
from gemanrestore.files.raster import detect_raster_format, read_raster
from gemanrestore.files.validation import select_frame, translate_decoder_errors

IMAGE_SUFFIXES = tuple(FORMATS)

_ARRAY_FORMAT_NAMES = {".npy": "NPY", ".npz": "NPZ", ".mat": "MAT"}


def read_image(
    path: FilePath,
    frame: int | None = None,
    variable: str | None = None,
    *,
    index_column: bool | None = None,
    header_row: bool | None = None,
    margins: bool | None = None,
) -> NDArray[Any]:
    """Read an image file as a viewer shows it, or a matrix with its stored values.

    Parameters
    ----------
    path : str or path-like
        A PNG, TIFF, JPEG, BMP, GIF, WebP, PBM, PGM or PPM image; a ``.npy``, ``.npz`` or ``.mat``
        file; or text (``.txt``, ``.csv``, ``.tsv``, ``.dat``) with a matrix or rows of
        ``i j value``.
    frame : int, optional
        Index of the frame, from 0. Required if the file has several.
    variable : str, optional
        Name of the array in a ``.mat`` or ``.npz`` file, such as ``"noisy"`` or ``"data.image"``.
        Required if the file has several matrices.
    index_column, header_row : bool, optional
        Whether the first column, or the first row, of a matrix in text holds numeric labels. If
        None (default), it is read as pixels, with a warning if it counts from 0 or 1.
    margins : bool, optional
        Whether the empty outer rows and columns of a matrix in text are margins to remove. If None
        (default), they are read as missing pixels, with a warning.

    Returns
    -------
    ndarray
        Shape (row, column) if the image is grey, even when it is stored as RGB. Otherwise
        (row, column, 3), or (row, column, 4) if it has transparency, or a `MultichannelImage` for a
        TIFF file with data channels. One bit is read as bool, with True for white, up to 8 bits as
        uint8, and up to 16 as uint16. Text is read as integers if all its values are integers.

    Raises
    ------
    ValueError
        If the file is empty, corrupt or ambiguous, or has over 150 million pixels.

    See Also
    --------
    gemanrestore.files.read_image_with_metadata : Also returns the resolution and the ICC profile.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_image(f"{directory}/image.csv", [[0, 128], [255, 64]])
    ...     read_image(f"{directory}/image.csv")
    array([[  0, 128],
           [255,  64]], dtype=uint8)
    """
    return read_image_with_metadata(
        path, frame, variable, index_column=index_column, header_row=header_row, margins=margins
    )[0]


def read_image_with_metadata(
    path: FilePath,
    frame: int | None = None,
    variable: str | None = None,
    *,
    index_column: bool | None = None,
    header_row: bool | None = None,
    margins: bool | None = None,
) -> tuple[NDArray[Any], ImageMetadata]:
    """Read an image, and the metadata that `write_image` can carry over to a result.

    Parameters
    ----------
    path, frame, variable, index_column, header_row, margins : optional
        As for `read_image`.

    Returns
    -------
    image : ndarray
        What `read_image` returns.
    metadata : ImageMetadata
        The resolution, ICC profile and bit depth, where the file states them.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_image(f"{directory}/scan.tif", np.eye(3), ImageMetadata(dpi=(300, 300)))
    ...     image, metadata = read_image_with_metadata(f"{directory}/scan.tif")
    >>> metadata.dpi
    (300.0, 300.0)
    """
    frame = None if frame is None else validate_integer("frame", frame)
    metadata = ImageMetadata()
    with Path(path).open("rb") as file:
        format_name = _detect_format(path, file.peek(128)[:128])
        if variable is not None and format_name not in ("MAT", "NPZ"):
            raise ValueError(f"variable requires a binary .mat or a .npz file; got {path}")
        with translate_decoder_errors(path, format_name):
            match format_name:
                case "text":
                    select_frame(frame, 1)
                case "NPY":
                    image = read_npy(path, frame)
                case "NPZ":
                    image = read_npz(file, frame, variable)
                case "MAT":
                    image = _read_mat(file, frame, variable)
                case _:
                    image, metadata = read_raster(format_name, file, frame)
    if format_name == "text":
        from gemanrestore.files.pixel_tables import read_pixel_table

        image = read_pixel_table(path, index_column, header_row, margins)
    return np.require(image, image.dtype.newbyteorder("="), ["C", "W"]), metadata


def _detect_format(path: FilePath, header: bytes) -> str:
    if not header:
        raise ValueError(f"{path} is empty")
    suffix = Path(path).suffix.lower()
    # Octave's `save` and MATLAB's `save -ascii` write text.
    is_text_mat = suffix == ".mat" and b"\0" not in header and not header.startswith(b"MATLAB")
    if suffix in TEXT_FORMATS or is_text_mat:
        return "text"
    if suffix == ".mat" and header.startswith((b"Octave", b"\x89HDF")):
        raise ValueError(f"{path} is in one of Octave's own formats: save it with save -v7")
    if format_name := _ARRAY_FORMAT_NAMES.get(suffix) or detect_raster_format(header):
        return format_name
    raise ValueError(
        f"{path} is not a PNG, TIFF, JPEG, BMP, GIF, WebP, PBM, PGM or PPM image. A matrix must "
        f"have one of the suffixes {' '.join([*_ARRAY_FORMAT_NAMES, *TEXT_FORMATS])}"
    )


def _read_mat(file: BinaryIO, frame: int | None, name: str | None) -> NDArray[Any]:
    from gemanrestore.files.matlab import open_matlab_variable  # SciPy is slow to import

    with open_matlab_variable(file, name) as variable:
        return load_image(variable, frame, frame_axis=-1)


def write_image(
    path: FilePath,
    image: ArrayLike,
    metadata: ImageMetadata | None = None,
    *,
    rescale: bool = False,
) -> None:
    """Write an image atomically, in the format that the suffix of `path` names.

    Values are never wrapped or rounded, and are rescaled only on request. Only JPEG is lossy.

    Parameters
    ----------
    path : str or path-like
        The file to create or replace. A read-only file is not replaced.
    image : array_like
        Shape (row, column) or (row, column, channel). True is written as white, and a masked value
        as NaN.
    metadata : ImageMetadata, optional
        The resolution, ICC profile and bit depth to store, where the format supports them.
    rescale : bool, default False
        Whether to convert the image to 8 bits. The range 0 to 1, 0 to 255 or 0 to 65535 is mapped
        to 0 to 255 if the values suggest it, and otherwise the minimum and the maximum are.

    Raises
    ------
    ValueError
        If the format cannot hold the image. The message names one that can.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_image(f"{directory}/spins.png", [[-1, 1]], rescale=True)
    ...     read_image(f"{directory}/spins.png")
    array([[  0, 255]], dtype=uint8)
    """
    pixels, metadata = _prepare_pixels(image, rescale), metadata or ImageMetadata()
    if rescale:
        metadata = dataclasses.replace(metadata, bit_depth=None, max_value=None)
    image_format = _select_format(path, pixels)
    with open_atomic(path) as file:
        image_format.write(file, pixels, metadata)


def validate_image_format(path: FilePath, image: ArrayLike, *, rescale: bool = False) -> None:
    """Raise the ValueError that `write_image` would raise for the format, without writing.

    Parameters
    ----------
    path, image, rescale : optional
        As for `write_image`.

    Examples
    --------
    >>> validate_image_format("result.tif", [[0.5, 1.5]])
    """
    _select_format(path, _prepare_pixels(image, rescale))


def _prepare_pixels(image: ArrayLike, rescale: bool) -> NDArray[Any]:
    pixels = to_image_array(image)
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    if pixels.shape[2:] == (1,):
        pixels = np.asarray(pixels[..., 0])
    elif pixels.shape[2:] == (2,) and has_alpha_channel(pixels):
        pixels = pixels[..., [0, 0, 0, 1]]
    elif pixels.ndim == 3 and 4 < pixels.shape[2] <= MAX_CHANNEL_COUNT:
        pixels = pixels.view(MultichannelImage)
    is_multichannel = pixels.ndim == 3 and isinstance(pixels, MultichannelImage)
    is_valid = pixels.ndim == 2 or pixels.shape[2:] in ((3,), (4,)) or is_multichannel
    if not (is_valid and pixels.size):
        raise ValueError(
            f"image must have shape (row, column) or (row, column, channel); got {pixels.shape}"
        )
    if not is_multichannel:
        pixels = np.asarray(pixels)
    return _rescale_to_uint8(pixels) if rescale else pixels


def _rescale_to_uint8(pixels: NDArray[Any]) -> NDArray[Any]:
    values = pixels.astype(float)
    if not np.isfinite(values).all():
        raise ValueError("rescale requires finite values; the image has missing or infinite ones")
    for channels in np.split(values, [3], axis=-1) if has_alpha_channel(pixels) else [values]:
        black, white = infer_nominal_range(channels)
        # An alpha channel that is never opaque must not be stretched.
        if channels.shape[2:] == (1,):
            black, white = 0, next((w for w in (1, 255) if channels.max() <= w), 65535)
        channels[...] = (channels - black) * (255 / (white - black))
    return cast_to_dtype(values, np.dtype(np.uint8)).view(type(pixels))


def _select_format(path: FilePath, image: NDArray[Any]) -> ImageFormat:
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise ValueError(f"cannot write {path}: its suffix must be one of {' '.join(FORMATS)}")
    if feature := FORMATS[suffix].find_unsupported_feature(image):
        alternatives = " or ".join(
            other
            for other in (".png", ".tif", ".npy", ".txt")
            if not FORMATS[other].find_unsupported_feature(image)
        )
        if "values" in feature or "bits" in feature:
            alternatives += ", or convert to 8 bits with rescale=True (--rescale)"
        raise ValueError(
            f"cannot write {path}: {suffix} files cannot hold {feature}; use {alternatives}"
        )
    return FORMATS[suffix]
