"""The mapping from pixel values to displayed intensities."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb, to_rgb

from gemanrestore._image.value_range import infer_nominal_range
from gemanrestore._utils.validation import validate_float
from gemanrestore.evaluation.image_pair import (
    Image,
    estimate_affine_rescaling,
    find_discrete_levels,
)

type DisplayRange = Sequence[float] | Image

MISSING_COLOUR = "tab:red"
_MAX_DISPLAYED_SIDE = 1500
_SATURATED_FRACTION = 0.001  # at each end of a stretched range


def downsample(image: Image, max_side: int = _MAX_DISPLAYED_SIDE) -> Image:
    """Return every nth row and column, with the smallest n that leaves at most `max_side`."""
    step = math.ceil(max(image.shape[:2]) / max_side)
    return image[::step, ::step]


def validate_display_range(display_range: DisplayRange) -> tuple[float, float]:
    """Return (black, white) as floats, or raise ValueError."""
    if np.shape(display_range) != (2,):
        raise ValueError(f"display_range must be a pair (black, white); got {display_range!r}")
    black, white = (validate_float("display_range", value) for value in display_range)
    if black >= white:
        raise ValueError(
            f"display_range must have black < white; got {black:g} and {white:g}. "
            "To swap black and white, pass invert=True"
        )
    return black, white


class DisplayMapping:
    """One display range for every panel of a figure, in the units of the image `standard`.

    The default range is the nominal one. If `standard` has more than 8 bits and occupies less than
    a quarter of that range, as 12-bit data do in uint16, the range is stretched to its values.
    """

    def __init__(
        self, standard: Image, display_range: DisplayRange | None = None, invert: bool = False
    ) -> None:
        self._standard, self._invert = standard, invert
        values = downsample(standard).ravel()
        values = values[np.isfinite(values)]
        nominal_range = infer_nominal_range(values) if values.size else (0.0, 1.0)
        self.black, self.white = nominal_range
        if display_range is not None:
            self.black, self.white = validate_display_range(display_range)
        elif values.size and values.itemsize > 1:
            low, high = np.quantile(values, (_SATURATED_FRACTION, 1 - _SATURATED_FRACTION))
            if low == high or find_discrete_levels(values) is not None:
                low, high = float(values.min()), float(values.max())
            if 0 < high - low < (self.white - self.black) / 4:
                self.black, self.white = float(low), float(high)
        self._is_nominal = (self.black, self.white) == nominal_range

    def format_label(self) -> str:
        """Describe the mapping. The text is empty for the nominal range without inversion."""
        if self._is_nominal and not self._invert:
            return ""
        inversion = ", inverted" if self._invert else ""
        return f"display range {self.black:.5g} to {self.white:.5g}{inversion}"

    def normalize(self, image: Image, *parts: Image) -> list[Image]:
        """Map `parts` of `image`, such as a crop, so that the display range becomes 0 to 1."""
        gain, offset = estimate_affine_rescaling(image, self._standard)
        black, white = (self.white, self.black) if self._invert else (self.black, self.white)
        return [(gain * part.astype(float) + offset - black) / (white - black) for part in parts]


def composite_channels(normalized: Image) -> Image:
    """Convert (row, column, channel) values to a 2-D grey or an RGB image, clipped to 0 to 1.

    Three channels are RGB. Two, or more than three, get evenly spaced hues that start at green.
    """
    intensities, channel_count = normalized.clip(0, 1), normalized.shape[2]
    if channel_count == 1:
        return intensities[..., 0]
    if channel_count != 3:
        hues = (1 / 3 + np.arange(channel_count) / channel_count) % 1
        colours = hsv_to_rgb(np.column_stack([hues, np.ones((channel_count, 2))]))
        intensities = (intensities @ (colours / colours.sum(axis=0))).clip(0, 1)
    intensities[np.isnan(intensities).any(axis=2)] = to_rgb(MISSING_COLOUR)
    return intensities


def draw_pixels(ax: Axes, normalized: Image, shape: tuple[int, ...], interpolation: str) -> None:
    """Draw normalized pixels that may be downsampled, in the coordinates of an image of `shape`."""
    ax.imshow(
        composite_channels(normalized),
        cmap=colormaps["gray"].with_extremes(bad=MISSING_COLOUR),
        vmin=0,
        vmax=1,
        interpolation=interpolation,
        extent=(-0.5, shape[1] - 0.5, shape[0] - 0.5, -0.5),
    )
