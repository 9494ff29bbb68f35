"""Figures of a restoration: its images, residual, uncertainty and energy, and an animation."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from gemanrestore._image.conversion import to_image_array
from gemanrestore._image.layout import ChannelAxis
from gemanrestore.evaluation import metrics
from gemanrestore.evaluation.image_pair import (
    Image,
    ImageChannels,
    ImagePair,
    align_channels,
    find_discrete_levels,
    split_channels,
)
from gemanrestore.files.output import FilePath, open_atomic
from gemanrestore.plots.canvas import create_figure, escape_mathtext, get_or_create_axes
from gemanrestore.plots.display import (
    DisplayMapping,
    DisplayRange,
    composite_channels,
    downsample,
    draw_pixels,
)

if TYPE_CHECKING:
    from gemanrestore.restoration.result import Restoration, Trace


_MAX_LEGEND_CHAIN_COUNT = 10  # matplotlib's colours repeat after this many


def plot_image(
    image: ArrayLike,
    title: str = "",
    display_range: DisplayRange | None = None,
    ax: Axes | None = None,
    *,
    invert: bool = False,
    channel_axis: ChannelAxis = "auto",
) -> Axes:
    """Draw an image without interpolation. NaN and masked pixels are red.

    Parameters
    ----------
    image : array_like
        Grey, RGB, or other channels, which are drawn in evenly spaced hues. Alpha is ignored.
    title : str, optional
        Literal text above the image.
    display_range : (float, float), optional
        The values that are drawn as black and white. The default is the nominal range, such as 0
        to 255. If an image of more than 8 bits occupies less than a quarter of that, the default
        is its 0.1 and 99.9 percentiles, and is stated below the image.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    invert : bool, default False
        Draw high values dark.
    channel_axis : int or "auto", default "auto"
        The axis of the channels, as in `gemanrestore.evaluation.psnr`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes. A notebook displays new axes as their figure.

    Examples
    --------
    >>> plot_image(np.tri(8), "triangle").get_title()
    'triangle'
    """
    pixels = split_channels(image, channel_axis).fill_mask_with_nan()
    mapping = DisplayMapping(pixels, display_range, invert)
    ax = _draw_panel(get_or_create_axes(ax, 4, 4), pixels, title, mapping)
    if display_range is None:
        ax.set_xlabel(mapping.format_label(), fontsize=8)
    return ax


def _draw_panel(ax: Axes, pixels: Image, title: str, mapping: DisplayMapping) -> Axes:
    draw_pixels(ax, mapping.normalize(pixels, downsample(pixels))[0], pixels.shape, "nearest")
    ax.set(xticks=[], yticks=[])
    ax.set_title(escape_mathtext(title), fontsize=10)
    return ax


def plot_edges(edges: NDArray[np.floating], ax: Axes | None = None) -> Axes:
    """Draw the edge elements of a line process, each with its probability as its opacity.

    Parameters
    ----------
    edges : ndarray, shape (2, row, column)
        ``Restoration.edges``: the probabilities of an edge right of and below each pixel. Those up
        to 0.1 are omitted.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, usually those of `plot_image`. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    Examples
    --------
    >>> len(plot_edges(np.ones((2, 3, 3))).collections[0].get_segments())
    18
    """
    if np.ndim(edges) != 3:
        raise ValueError("edges must have shape (2, row, column); only LineProcess gives edges")
    if ax is None:
        ax, (_, height, width) = get_or_create_axes(None, 4, 4), edges.shape
        ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5), aspect=1)
    is_horizontal, rows, columns = indices = np.nonzero(edges > 0.1)
    stops = np.column_stack([columns + 0.5, rows + 0.5])
    starts = stops - np.column_stack([is_horizontal, 1 - is_horizontal])
    colours = np.column_stack([np.tile([1.0, 0.25, 0.0], (len(rows), 1)), edges[indices]])
    segments = list(np.stack([starts, stops], axis=1))
    ax.add_collection(LineCollection(segments, colors=colours, linewidths=1.0), autolim=False)
    return ax


def plot_energy(trace: Restoration | Trace, ax: Axes | None = None) -> Axes:
    """Plot each chain's energy by sweep, with the burn-in shaded and any varying temperature.

    Parameters
    ----------
    trace : Restoration or Trace
        The result of `restore`, or its ``trace``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes of the energy. The temperature has a second y-axis.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> result = gr.restore(np.tri(16), gr.Ising(0.9), gr.Flip(0.1), sweeps=20, rng=0)
    >>> plot_energy(result).get_xlabel()
    'sweep'
    """
    trace = cast("Trace", getattr(trace, "trace", trace))
    if not hasattr(trace, "temperature"):
        raise ValueError(f"trace must be a Restoration or its trace; got {type(trace).__name__}")
    ax, sweeps = get_or_create_axes(ax), np.arange(1, trace.energy.shape[1] + 1)
    lines = ax.plot(sweeps, trace.energy.T, linewidth=0.8, marker="." if len(sweeps) < 30 else "")
    legend: dict[str, Artist] = {}
    if len(lines) > 1:
        legend = {f"chain {i}": line for i, line in enumerate(lines[:_MAX_LEGEND_CHAIN_COUNT], 1)}
    if trace.burn_in:
        legend["burn-in"] = ax.axvspan(0, trace.burn_in, color="0.9")
    if len(np.unique(trace.temperature)) > 1:
        twin = ax.twinx()
        (legend["temperature"],) = twin.plot(sweeps, trace.temperature, "k--", linewidth=0.8)
        twin.set_ylim(bottom=0)
        twin.set_ylabel("temperature", fontsize=9)
        twin.tick_params(labelsize=8)
    if legend:
        handles, column_count = list(legend.values()), 1 + len(legend) // 6
        ax.legend(handles, list(legend), fontsize=8, loc="upper right", ncols=column_count)
    ax.set_title("energy" + (f", R-hat {rhat:.3f}" if (rhat := trace.rhat) else ""), fontsize=10)
    ax.set_xlabel("sweep", fontsize=9)
    ax.tick_params(labelsize=8)
    return ax


def plot_uncertainty(result: Restoration, ax: Axes | None = None) -> Axes:
    """Draw each pixel's error probability (for MPM) or posterior standard deviation (for the mean).

    Parameters
    ----------
    result : Restoration
        The result of `restore`. Of several channels, the maximum is drawn.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> result = gr.restore(np.tri(16), gr.Ising(0.9), gr.Flip(0.1), sweeps=20, rng=0)
    >>> plot_uncertainty(result).get_title()
    'error probability'
    """
    if result.uncertainty is None:
        raise ValueError(f"estimator={result.estimator!r} gives no uncertainty: use mpm or mean")
    ax = get_or_create_axes(ax, 4.6, 4)
    values = downsample(_to_pixels(result, result.uncertainty)).max(axis=2)
    is_probability = result.estimator == "mpm"
    maximum = max(0.5, values.max()) if is_probability else values.max() or 1
    artist = ax.imshow(values, cmap="magma", vmin=0, vmax=maximum, interpolation="nearest")
    ax.figure.colorbar(artist, cax=ax.inset_axes((1.03, 0, 0.04, 1))).ax.tick_params(labelsize=8)
    ax.set(xticks=[], yticks=[])
    ax.set_title("error probability" if is_probability else "standard deviation", fontsize=10)
    return ax


def plot_restoration(
    result: Restoration,
    reference: ArrayLike | None = None,
    *,
    display_range: DisplayRange | None = None,
    invert: bool = False,
) -> Figure:
    """Draw the noisy and restored images, their difference, the uncertainty and the energy.

    Parameters
    ----------
    result : Restoration
        The result of `restore`.
    reference : array_like, optional
        The clean image. It is drawn too, and the titles then include scores.
    display_range : (float, float), optional
        The values that are drawn as black and white in every image, in the units of `reference`
        or, without one, of the result. The default is that of `plot_image` for the same image.
    invert : bool, default False
        Draw high values dark.

    Returns
    -------
    matplotlib.figure.Figure
        The figure. Its residual panel, noisy minus restored, shows what was removed. It should
        look like the noise: objects or strokes there were lost from the image.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> result = gr.restore(np.tri(16), gr.Ising(0.9), gr.Flip(0.1), sweeps=20, rng=0)
    >>> [ax.get_title() for ax in plot_restoration(result).axes[:3]]
    ['noisy', 'restored (mpm)', 'removed (noisy - restored)']
    """
    noisy, restored = _to_pixels(result, result.noisy), _to_pixels(result, result.image)
    is_sampled = result.trace.energy.size > 0
    restored_title = "unchanged" if result.prior is None else f"restored ({result.estimator})"
    panels, standard = {"noisy": noisy, restored_title: restored}, restored
    if reference is not None:
        channels = ImageChannels(restored, None, result._layout)
        clean = align_channels(reference, channels, "the reference")
        standard = clean.fill_mask_with_nan()
        panels = {"clean": standard} | {
            f"{title}\n{_format_score(ImagePair(pixels, clean.pixels, clean.mask))}": pixels
            for title, pixels in panels.items()
        }
    mapping = DisplayMapping(standard, display_range, invert)

    row_count, column_count = (2, 3) if is_sampled else (1, len(panels))
    panel_height = 3.2 * np.clip(restored.shape[0] / restored.shape[1], 0.4, 1.4)
    figure = create_figure(3.3 * column_count, (panel_height + 0.6) * row_count)
    grid = figure.add_gridspec(row_count, column_count)
    for column, (title, pixels) in enumerate(panels.items()):
        ax = _draw_panel(figure.add_subplot(grid[0, column]), pixels, title, mapping)
        ax.set_xlabel(mapping.format_label(), fontsize=8)
    if result.edges is not None:
        plot_edges(result.edges, ax)
    if is_sampled:
        # The energy gets the columns of the second row that the maps leave free.
        free_column_count = column_count - (result.uncertainty is not None) - (len(panels) == 3)
        residual_cell = grid[1, free_column_count] if len(panels) == 3 else grid[0, 2]
        _draw_residual(figure.add_subplot(residual_cell), noisy, restored)
        if result.uncertainty is not None:
            plot_uncertainty(result, figure.add_subplot(grid[1, -1]))
        plot_energy(result, figure.add_subplot(grid[1, :free_column_count]))
    return figure


def _draw_residual(ax: Axes, noisy: Image, restored: Image) -> None:
    """Draw noisy minus restored with zero as middle grey or, for labels, where it is non-zero."""
    residual = downsample(noisy).astype(float) - downsample(restored)
    if find_discrete_levels(noisy) is not None:
        # The sign of a flip depends on the clean label, so it would reproduce the image.
        plot_image((residual == 0).all(axis=2), "removed (noisy - restored)", (0, 1), ax)
        ax.set_xlabel("black where non-zero", fontsize=8)
        return
    magnitudes = np.abs(residual[np.isfinite(residual) & (residual != 0)])
    limit = float(np.quantile(magnitudes, 0.995)) if magnitudes.size else 1.0
    plot_image(residual, "removed (noisy - restored)", (-limit, limit), ax, channel_axis=2)
    ax.set_xlabel(f"black {-limit:.4g}, grey 0, white {limit:.4g}", fontsize=8)


def _to_pixels(result: Restoration, image: Image) -> Image:
    """Return an array with the layout of `result` as (row, column, channel), without alpha."""
    return np.asarray(result._layout.to_pixels(to_image_array(image)))


def _format_score(pair: ImagePair) -> str:
    if all(find_discrete_levels(x) is None for x in (pair.values, pair.reference_values)):
        psnr = metrics.compute_psnr(pair)
        return "" if np.isnan(psnr) else f"PSNR {psnr:.2f} dB"
    return f"error rate {metrics.compute_label_scores(pair)['wrong_fraction']:.2%}"


def save_animation(
    path: FilePath,
    result: Restoration,
    frames: Sequence[tuple[int, Image]],
    *,
    display_range: DisplayRange | None = None,
    invert: bool = False,
) -> None:
    """Write an animated GIF of the noisy image, the chain's states and the result.

    Parameters
    ----------
    path : str or path-like
        The output file.
    result : Restoration
        The result of `restore`.
    frames : sequence of (int, ndarray)
        The (sweep, image) arguments that the `callback` of `restore` received.
    display_range : (float, float), optional
        The values that are drawn as black and white. The default is that of `plot_image` for the
        restored image.
    invert : bool, default False
        Draw high values dark.

    Examples
    --------
    >>> import tempfile
    >>> import gemanrestore as gr
    >>> frames, model = [], (gr.Ising(0.9), gr.Flip(0.1))
    >>> result = gr.restore(np.tri(16), *model, sweeps=4, callback=lambda *x: frames.append(x))
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     save_animation(f"{directory}/chain.gif", result, frames)
    """
    import imageio.v3 as iio
    from PIL import Image as PILImage
    from PIL import ImageDraw

    mapping = DisplayMapping(_to_pixels(result, result.image), display_range, invert)
    states = [("noisy", result.noisy), *((f"sweep {sweep}", image) for sweep, image in frames)]
    rendered_frames = []
    for title, image in [*states, (f"result ({result.estimator})", result.image)]:
        pixels = _to_pixels(result, image)
        intensities = composite_channels(mapping.normalize(pixels, downsample(pixels))[0])
        zoom = max(1, 320 // max(intensities.shape[:2]))
        zoomed = np.rint(255 * np.nan_to_num(intensities)).repeat(zoom, 0).repeat(zoom, 1)
        title_margin = [(20, 0), (0, 0), (0, 0)][: zoomed.ndim]
        frame = PILImage.fromarray(
            np.pad(zoomed.astype(np.uint8), title_margin, constant_values=255)
        )
        ImageDraw.Draw(frame).text((4, 2), title, fill="black", font_size=14)
        rendered_frames.append(np.asarray(frame))
    with open_atomic(path) as file:
        durations_ms = [1000, *[150] * len(frames), 2000]
        iio.imwrite(file, rendered_frames, extension=".gif", duration=durations_ms, loop=0)
