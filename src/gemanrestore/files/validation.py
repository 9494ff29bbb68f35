"""The checks that all image readers share, and the translation of decoders' errors."""

import contextlib
import math
from collections.abc import Iterator, Sequence

from gemanrestore._utils.validation import MissingExtraError

MAX_PIXEL_COUNT = 150_000_000


class UnsupportedImageError(ValueError):
    """A valid file that cannot be used as an image. The message follows the file's name."""


def validate_shape(shape: Sequence[int]) -> None:
    """Reject the shape in a header if it has no pixels or too many."""
    size = " x ".join(map(str, shape))
    if 0 in shape:
        raise UnsupportedImageError(f"has no pixels: its shape is {size}")
    if math.prod(shape[:2]) > MAX_PIXEL_COUNT or math.prod(shape) > 4 * MAX_PIXEL_COUNT:
        limit = MAX_PIXEL_COUNT // 10**6
        raise UnsupportedImageError(f"is {size}, over the limit of {limit} megapixels")


def select_frame(frame: int | None, frame_count: int) -> int:
    """Return the index of the frame to read. `frame` is required if there are several."""
    choices = f"from 0 to {frame_count - 1}"
    if frame is None and frame_count > 1:
        raise UnsupportedImageError(f"has {frame_count} frames: choose a frame, {choices}")
    if frame is not None and frame >= frame_count:
        raise UnsupportedImageError(f"has no frame {frame}: its frames are {choices}")
    return frame or 0


@contextlib.contextmanager
def translate_decoder_errors(path: object, format_name: str) -> Iterator[None]:
    """Convert a decoder's exceptions, which may have any type, to a ValueError that names `path`.

    The file may be corrupt, or may use a feature that the decoder lacks, so only the decoder's own
    message states the cause.
    """
    try:
        yield
    except UnsupportedImageError as error:
        raise ValueError(f"{path} {error}") from None
    except MemoryError, MissingExtraError:
        raise
    except Exception as error:
        raise ValueError(f"{path} could not be decoded as {format_name}: {error}") from error
