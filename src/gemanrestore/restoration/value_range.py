"""How an image's values are stored."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.quantization import find_palette
from gemanrestore._image.value_range import get_dtype_limits

MAX_PALETTE_SIZE = 32
MAX_LABEL_PALETTE_SIZE = 4  # in an image with no more colours than this, each is a level
_SENSOR_MAXIMA = [2**bit_depth - 1 for bit_depth in range(8, 16)]
_SUBSAMPLE_PIXEL_COUNT = 1 << 14  # pixels that are read to find the quantization step


@dataclass(frozen=True, eq=False)
class ValueRange:
    """The range and the resolution of an image's values."""

    black: float
    white: float
    clip_min: float  # a value at clip_min or clip_max may have been clipped
    clip_max: float
    quantization_step: float  # between stored values; tiny if they are continuous
    nominal_max: float  # 255 for uint8, 65535 for uint16, and otherwise 1
    is_integer: bool
    palette: NDArray[np.float64] | None  # (colour, channel), if there are few colours
    bright_level: float  # about the largest magnitude in the scene, hot pixels aside

    @classmethod
    def from_pixels(cls, pixels: NDArray[Any]) -> Self:
        """Infer the range of a (row, column, channel) image that contains no NaN."""
        minimum, maximum = float(pixels.min()), float(pixels.max())
        is_integer = pixels.dtype.kind != "f"
        has_nominal_range = pixels.dtype.kind == "u" and pixels.itemsize <= 2
        clip_min, clip_max = get_dtype_limits(pixels.dtype) if is_integer else (minimum, maximum)
        if 0 <= minimum <= maximum <= 1 and not 0 < maximum < 0.01:
            black, white = 0.0, 1.0
        elif has_nominal_range:
            black, white = clip_min, clip_max
        elif minimum == maximum:
            black, white = sorted((minimum, 1.0 if minimum == -1 else 0.0))
        else:
            black, white = minimum, maximum
        stride = 1 + math.isqrt(pixels[..., 0].size // _SUBSAMPLE_PIXEL_COUNT)
        subsample = pixels[::stride, ::stride]
        values = np.unique(subsample).astype(float)
        step = 1.0 if is_integer else ((maximum - minimum) or (white - black)) * 1e-6
        if 8 < values.size <= subsample.size / 4:  # on a grid, such as 8 bits divided by 255
            step = max(step, float(np.diff(values).min()))
        may_have_palette = values.size <= MAX_PALETTE_SIZE * pixels.shape[-1]
        palette = find_palette(pixels, MAX_PALETTE_SIZE) if may_have_palette else None
        nominal_max = get_dtype_limits(pixels.dtype)[1] if has_nominal_range else 1.0
        if has_nominal_range and maximum in _SENSOR_MAXIMA:  # the true bit depth
            white = clip_max = maximum
        limits = black, white, clip_min, clip_max
        bright_level = max(float(np.quantile(abs(values), 0.98, method="lower")), step)
        return cls(*limits, step, nominal_max, is_integer, palette, bright_level)

    @property
    def has_labels(self) -> bool:
        """Whether the image has so few colours that none is the result of continuous noise."""
        return self.palette is not None and len(self.palette) <= MAX_LABEL_PALETTE_SIZE

    def pad_levels(self, levels: NDArray[np.float64], count: int) -> NDArray[np.float64]:
        """Return at least `count` (label, channel) levels, adding greys from black to white."""
        if len(levels) >= count:
            return levels
        white = max(self.white, self.black + count - 1) if self.is_integer else self.white
        greys = np.linspace(self.black, white, count)[:, None].repeat(levels.shape[1], axis=1)
        greys = np.rint(greys) if self.is_integer else greys
        distances = np.abs(greys[:, None] - levels).sum(axis=-1).min(axis=1)
        farthest = greys[np.argsort(-distances)[: count - len(levels)]]
        return np.unique(np.vstack([levels, farthest]), axis=0)
