"""Which values stand for black and white, and conversion to an image's dtype."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.blocks import iterate_row_blocks

NOMINAL_MAXIMA = (1, 255, 65535)
_MAX_LABEL_VALUE = 16  # an integer image whose maximum is at most this holds labels


def get_dtype_limits(dtype: np.dtype[Any]) -> tuple[float, float]:
    """Return the minimum and the maximum that `dtype` can hold, as floats."""
    if dtype.kind == "f":
        return -np.inf, np.inf
    if dtype.kind == "b":
        return 0.0, 1.0
    return float(np.iinfo(dtype).min), float(np.floor(np.nextafter(np.iinfo(dtype).max + 1.0, 0)))


def cast_to_dtype(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Convert `values` to `dtype`. For an integer dtype they are rounded and clipped."""
    if dtype.kind == "f" or values.dtype == dtype:
        return values.astype(dtype, copy=False)
    result = np.empty(values.shape, dtype)
    for rows in iterate_row_blocks(len(values), values[0].size):
        result[rows] = np.clip(np.rint(values[rows]), *get_dtype_limits(dtype))
    return result


def infer_nominal_range(image: NDArray[Any]) -> tuple[float, float]:
    """Return 0 and one of `NOMINAL_MAXIMA` if the values suggest it, and otherwise the extremes."""
    minimum, maximum = float(np.nanmin(image)), float(np.nanmax(image))
    if image.dtype in (np.uint8, np.uint16) and maximum > _MAX_LABEL_VALUE:
        return 0.0, float(np.iinfo(image.dtype).max)
    for white in NOMINAL_MAXIMA:
        if minimum >= 0 and white / 4 < maximum <= white:
            return 0.0, float(white)
    return minimum, maximum if maximum > minimum else minimum + 1
