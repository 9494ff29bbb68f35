"""The HTML fragments that the views are composed of.

Charts are plain SVG, because matplotlib would take most of the 0.5 s that a redraw may last.
"""

import base64
import contextlib
import html
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from gemanrestore._utils.formatting import Table

COLOURS = ("#1971c2", "#e8590c", "#2f9e44", "#9c36b5", "#0c8599", "#e03131")
WIDTH, HEIGHT = 520, 240  # of a chart, in SVG units
LEFT, RIGHT, TOP, BOTTOM = 62, 505, 10, 215  # of its plot area


class FieldErrors(dict[str, str]):
    """The error message of each input field that has an invalid value."""

    @contextlib.contextmanager
    def capture(self, field: str) -> Iterator[None]:
        """Record a ValueError that the block raises as the error of `field`."""
        try:
            yield
        except ValueError as error:
            self[field] = str(error)

    def render_field(self, field: str, control: object, width: str = "auto") -> str:
        """Render a marimo control or an HTML string, followed by the error of `field`, if any."""
        message = html.escape(self.get(field, ""))
        alert = f'<div role="alert" style="color:#c92a2a">{message}</div>' if message else ""
        text = getattr(control, "text", control)
        return f'<div id="{field}-field" style="width:{width};max-width:34rem">{text}{alert}</div>'


def render_row(*fragments: str) -> str:
    """Lay out HTML fragments in a row that wraps."""
    style = "display:flex;flex-wrap:wrap;gap:0.8rem 1.5rem;align-items:flex-start;margin:0.5rem 0"
    return f'<div style="{style}">{"".join(fragments)}</div>'


def render_fields(**controls: object) -> str:
    """Render a row of controls whose values cannot be invalid."""
    return render_row(*(FieldErrors().render_field(*item) for item in controls.items()))


def render_statistics(values: Mapping[str, str]) -> str:
    """Render each value in large type, below its name."""
    return render_row(
        *(
            f'<div style="min-width:7rem"><small>{name}</small><div data-number="{name}" '
            f'style="font-size:1.4rem;font-weight:600">{html.escape(value)}</div></div>'
            for name, value in values.items()
        )
    )


def render_paragraph(text: str) -> str:
    """Render `text`, escaped."""
    return f'<p style="max-width:60rem">{html.escape(text)}</p>'


def render_table(rows: Iterable[Iterable[object]]) -> str:
    """Render a table whose first row is its header."""
    style = "text-align:right;border-collapse:separate;border-spacing:1.2rem 0.3rem"
    table = Table([[str(cell) for cell in row] for row in rows]).to_html()
    return table.replace("<table>", f'<table style="{style}">', 1)


def render_image(title: str, pixels: NDArray[np.uint8]) -> str:
    """Render a grey image as an embedded PNG, without interpolation."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=1)
    source = f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    style = "width:100%;image-rendering:pixelated;border:1px solid #aaa"
    return _render_panel(title, f'<img src="{source}" alt="{title}" style="{style}">', "1 1 12rem")


def render_chart(
    title: str,
    lines: Sequence[tuple[ArrayLike, ArrayLike]],
    *,
    bars: tuple[NDArray[Any], NDArray[Any]] | None = None,
    legend: Sequence[object] = (),
) -> str:
    """Render (x, y) `lines` over a histogram, whose `bars` are (edges, heights)."""
    polylines = [np.array(line, float) for line in lines]
    colours = [COLOURS[index % len(COLOURS)] for index in range(len(lines))]
    styles = [f'fill="none" stroke="{colour}" stroke-width="1.4"' for colour in colours]
    if bars:
        polylines.insert(0, np.array([bars[0].repeat(2), np.pad(bars[1].repeat(2), 1)]))
        styles.insert(0, 'fill="#adb5bd"')
    x_values, y_values = np.concatenate(polylines, axis=1)
    x_axis, y_axis = _Axis(x_values, LEFT, RIGHT), _Axis(y_values, BOTTOM, TOP)
    elements = [
        f'<path d="M{LEFT} {y_axis.to_coordinates(tick)}H{RIGHT}" stroke="#8884"/>'
        f'<text x="{LEFT - 6}" y="{y_axis.to_coordinates(tick) + 4}" text-anchor="end">'
        f"{tick:g}</text>"
        for tick in y_axis.ticks
    ]
    elements += [
        f'<text x="{x_axis.to_coordinates(tick)}" y="{BOTTOM + 17}" text-anchor="middle">'
        f"{tick:g}</text>"
        for tick in x_axis.ticks
    ]
    for (x, y), style in zip(polylines, styles, strict=True):
        points = np.column_stack([x_axis.to_coordinates(x), y_axis.to_coordinates(y)]).ravel()
        elements.append(f'<polyline {style} points="{" ".join(map(str, points.tolist()))}"/>')
    svg = (
        f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" font-size="12" fill="currentColor" role="img" '
        f'aria-label="{title}">{"".join(elements)}</svg>'
    )
    legend_html = "".join(
        f' <span style="color:{colour}">&#9632;&nbsp;{html.escape(str(name))}</span>'
        for name, colour in zip(legend, colours, strict=False)
    )
    return _render_panel(title + legend_html, svg, "0 1 32rem")


class _Axis:
    """A linear map from the range of `values` to the SVG coordinates from `start` to `stop`."""

    def __init__(self, values: NDArray[np.float64], start: float, stop: float) -> None:
        minimum, maximum = float(values.min()), float(values.max())
        if maximum - minimum <= 1e-9 * abs(minimum):
            maximum = minimum + (abs(minimum) / 100 or 1)
        self._limits, self._coordinates = (minimum, maximum), (start, stop)
        ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(minimum, maximum)
        self.ticks = [tick for tick in ticks if minimum <= tick <= maximum]

    def to_coordinates(self, values: ArrayLike) -> NDArray[np.float64]:
        coordinates = np.interp(np.asarray(values, float), self._limits, self._coordinates)
        return np.asarray(coordinates).round(1)


def _render_panel(title: str, body: str, flex: str) -> str:
    return f'<div style="flex:{flex};min-width:0"><div><b>{title}</b></div>{body}</div>'
