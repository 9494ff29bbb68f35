"""Creation, rendering and saving of figures, shared by all plot functions."""

import base64
import io
from pathlib import Path
from typing import Any, cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gemanrestore.files.output import FilePath, open_atomic

FIGURE_FORMATS = ("png", "pdf", "svg")


class NotebookFigure(Figure):
    """A figure that a notebook displays even though pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return render_png(self)


class NotebookAxes(Axes):
    """Axes that a notebook displays as their figure."""

    def _repr_png_(self) -> bytes:
        return render_png(cast(Figure, self.figure))


def create_figure(width: float, height: float) -> Figure:
    """Create a figure that is independent of pyplot, so it needs no display and no closing.

    Parameters
    ----------
    width, height : float
        The size in inches.

    Returns
    -------
    matplotlib.figure.Figure
        An empty figure with constrained layout.

    Examples
    --------
    >>> left, right = create_figure(8, 3).subplots(1, 2)
    """
    return NotebookFigure(figsize=(width, height), dpi=130, layout="constrained")


def get_or_create_axes(ax: Axes | None, width: float = 5.5, height: float = 3.6) -> Axes:
    """Return `ax` or, if it is None, the axes of a new figure of that size in inches."""
    return ax or create_figure(width, height).add_subplot(axes_class=NotebookAxes)


def escape_mathtext(text: object) -> str:
    """Escape dollar signs, so that matplotlib does not parse `text` as a formula."""
    return str(text).replace("$", r"\$")


def get_figure_format(path: FilePath) -> str:
    """Return the figure format that a path's extension selects, or raise ValueError.

    Parameters
    ----------
    path : str or path-like
        The output file.

    Returns
    -------
    str
        "png", "pdf" or "svg".

    Examples
    --------
    >>> get_figure_format("figure.PDF")
    'pdf'
    """
    extension = Path(path).suffix.lower().removeprefix(".")
    if extension not in FIGURE_FORMATS:
        raise ValueError(f"cannot write the figure {path}: its name must end in .png, .pdf or .svg")
    return extension


def render_png(figure: Figure) -> bytes:
    """Return the contents of a PNG file of `figure`."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


def render_html(figure: Figure) -> str:
    """Render a figure as HTML, for a result's representation in a notebook.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        The figure to render.

    Returns
    -------
    str
        An ``<img>`` element with an embedded PNG.

    Examples
    --------
    >>> render_html(create_figure(1, 1))[:24]
    '<img src="data:image/png'
    """
    data = base64.b64encode(render_png(figure)).decode()
    return f'<img src="data:image/png;base64,{data}" alt="figure" style="max-width:100%">'


def save_figure(path: FilePath, figure: Figure, **options: Any) -> None:
    """Write a figure atomically.

    Parameters
    ----------
    path : str or path-like
        The output file, with the extension .png, .pdf or .svg.
    figure : matplotlib.figure.Figure
        The figure to write.
    **options
        Passed to ``Figure.savefig``, such as ``dpi=``.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     save_figure(Path(directory, "empty.svg"), create_figure(1, 1))
    """
    with open_atomic(path) as file:
        figure.savefig(file, format=get_figure_format(path), **options)
