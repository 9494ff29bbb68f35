"""The figure of a comparison: each result above a magnified crop and, optionally, an error map."""

import math
import textwrap
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from gemanrestore._utils.validation import validate_integer
from gemanrestore.evaluation.image_pair import Image, find_discrete_levels, split_channels
from gemanrestore.plots.canvas import NotebookFigure
from gemanrestore.plots.display import (
    DisplayMapping,
    DisplayRange,
    downsample,
    draw_pixels,
)

if TYPE_CHECKING:
    from gemanrestore.evaluation.results import Comparison, Entry


# Lengths are in inches. The panels have explicit positions, so that they align for any image shape.
_PANEL_WIDTH, _COLUMN_SPACING, _TITLE_HEIGHT, _PANEL_SPACING = 1.9, 0.1, 0.42, 0.03
_MAX_PANEL_SIDE = 1024  # pixels
_CROP_COLOUR, _BORDER_COLOUR = "#e8590c", "0.6"

type Crop = tuple[slice, slice]


def plot_comparison(
    comparison: Comparison,
    *,
    errors: bool = False,
    zoom: tuple[int, int] | None = None,
    display_range: DisplayRange | None = None,
    invert: bool = False,
) -> Figure:
    """Draw the reference, the noisy image and each result on one display range, not interpolated.

    Parameters
    ----------
    comparison : Comparison
        The result of `compare`.
    errors : bool, default False
        Add a map of each result's absolute error. It requires a reference.
    zoom : (row, column), optional
        The centre of the crop. By default it is the region with the most detail.
    display_range : (float, float), optional
        The values that are drawn as black and white, in the units of the reference or, without
        one, of the first result. The default is that of `plot_image` for the same image.
    invert : bool, default False
        Draw high values dark.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, with the comparison's note as its caption.

    Examples
    --------
    >>> from gemanrestore.evaluation import Comparison, Entry
    >>> entries = Entry("noisy", np.eye(8)), Entry("automatic", np.tri(8))
    >>> len(plot_comparison(Comparison(entries, np.tri(8), "", 0)).axes)
    6
    """
    entries, reference = list(comparison.entries), comparison.reference
    if reference is not None:
        entries.insert(0, type(entries[0])("reference", reference))
    elif errors:
        raise ValueError("error maps need a reference: pass one to compare")
    images = [
        split_channels(entry.image, comparison.channel_axis).fill_mask_with_nan()
        for entry in entries
    ]
    standard = images[1 if reference is None else 0]
    mapping = DisplayMapping(standard, display_range, invert)
    crop, (height, width) = select_crop(standard, zoom), standard.shape[:2]
    panels = [mapping.normalize(x, downsample(x, _MAX_PANEL_SIDE), x[crop]) for x in images]
    error_maps = [abs(overview - panels[0][0]).max(axis=2) for overview, _ in panels if errors]
    max_error = 1.0
    if errors and find_discrete_levels(standard) is None:
        max_error = float(np.nanquantile(error_maps[2:], 0.995)) or 1.0

    # Of 4 and 5 columns, take the count that leaves fewer cells empty.
    column_count = min((4, 5), key=lambda count: -len(entries) % count)
    column_count = min(column_count, len(entries))
    overview_height = _PANEL_WIDTH * min(max(height / width, 0.1), 1.4)
    panel_heights = [overview_height, _PANEL_WIDTH / 2, *[overview_height] * errors]
    cell_height = _TITLE_HEIGHT + sum(panel_heights) + _PANEL_SPACING * len(panel_heights)
    figure_width = column_count * (_PANEL_WIDTH + _COLUMN_SPACING) + _COLUMN_SPACING
    caption = textwrap.wrap(comparison.note, int(17 * figure_width))
    caption += textwrap.wrap(mapping.format_label().capitalize())
    figure_height = math.ceil(len(entries) / column_count) * cell_height + 0.15 * (len(caption) + 1)
    dpi = math.ceil(min(max(width, 300), 512) / _PANEL_WIDTH)  # a dot for each of up to 512 pixels
    figure = NotebookFigure((figure_width, figure_height), dpi=dpi)
    inches = figure.dpi_scale_trans
    figure.text(_COLUMN_SPACING, 0.07, "\n".join(caption), size=7.5, color="0.3", transform=inches)

    for index, (entry, (overview, detail)) in enumerate(zip(entries, panels, strict=True)):
        row, column = divmod(index, column_count)
        left = _COLUMN_SPACING + column * (_PANEL_WIDTH + _COLUMN_SPACING)
        top, centre = figure_height - row * cell_height - _TITLE_HEIGHT, left + _PANEL_WIDTH / 2
        title = _format_title(entry)
        style = {"ha": "center", "transform": inches, "parse_math": False}
        font_size = min(9.5, 200 / max(len(title), 1))
        figure.text(centre, top + 0.2, title, style, size=font_size, weight="bold")
        figure.text(centre, top + 0.06, _format_scores(entry), style, size=7.5)
        axes = []
        for panel_height in panel_heights:
            box = np.array([[left, top - panel_height], [_PANEL_WIDTH, panel_height]])
            axes.append(figure.add_axes(tuple((box / (figure_width, figure_height)).flat)))
            axes[-1].set_axis_off()
            top -= panel_height + _PANEL_SPACING
        draw_pixels(_draw_border(axes[0], _BORDER_COLOUR), overview, standard.shape, "none")
        corner, crop_size = (crop[1].start - 0.5, crop[0].start - 0.5), detail.shape[1::-1]
        axes[0].add_patch(Rectangle(corner, *crop_size, fill=False, color=_CROP_COLOUR, lw=0.9))
        draw_pixels(_draw_border(axes[1], _CROP_COLOUR), detail, detail.shape, "none")
        if errors and index:
            ax = _draw_border(axes[2], _BORDER_COLOUR)
            ax.imshow(error_maps[index], "gray_r", vmin=0, vmax=max_error, interpolation="none")
        elif errors:  # the reference has no error map, so its cell holds the colour bar
            norm = Normalize(0, max_error * (mapping.white - mapping.black))
            ax = axes[2].inset_axes((0.1, 0.55, 0.8, 0.1))
            colour_bar = figure.colorbar(ScalarMappable(norm, "gray_r"), ax, location="bottom")
            colour_bar.set_label("absolute error", size=8)
            ax.tick_params(labelsize=7)
    return figure


def _draw_border(ax: Axes, colour: str) -> Axes:
    border = Rectangle((0, 0), 1, 1, fill=False, color=colour, lw=0.7, clip_on=False)
    ax.add_artist(border).set_transform(ax.transAxes)
    return ax


def _format_title(entry: Entry) -> str:
    name = " ".join(entry.name.split())
    if name == "automatic" and entry.restoration and entry.restoration.prior:
        name = f"{type(entry.restoration.prior).__name__} (automatic)"
    return name if len(name) <= 32 else f"{name[:15]}…{name[-16:]}"


def _format_scores(entry: Entry) -> str:
    scores = entry.scores
    if "wrong_pixels" in scores:
        return f"{scores['wrong_pixels']:,} errors ({scores['wrong_fraction']:.2%})"
    templates = {"psnr": "{:.2f} dB", "ssim": "SSIM {:.3f}"}
    return ", ".join(templates[name].format(x) for name, x in scores.items() if not math.isnan(x))


def select_crop(image: Image, centre: tuple[int, int] | None) -> Crop:
    """Return a window twice as wide as high, around `centre` or with the most total variation."""
    height, width = image.shape[:2]
    crop_height = min(height, max(4, min(width // 7, 64)))
    crop_width = min(width, 2 * crop_height)

    def get_window(row: int, column: int) -> Crop:
        top = min(max(row - crop_height // 2, 0), height - crop_height)
        left = min(max(column - crop_width // 2, 0), width - crop_width)
        return slice(top, top + crop_height), slice(left, left + crop_width)

    def compute_total_variation(crop: Crop) -> float:
        values = image[crop].astype(float)
        return sum(float(np.nansum(abs(np.diff(values, axis=axis)))) for axis in (0, 1))

    if centre is None:
        centres = ((height * i // 16, width * j // 16) for i in range(2, 15) for j in range(3, 14))
        return max((get_window(*point) for point in centres), key=compute_total_variation)
    if np.shape(centre) != (2,):
        raise ValueError(f"zoom must be a pair (row, column); got {centre!r}")
    row = validate_integer("the row of zoom", centre[0], 0, height - 1)
    return get_window(row, validate_integer("the column of zoom", centre[1], 0, width - 1))
