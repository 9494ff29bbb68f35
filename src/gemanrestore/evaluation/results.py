"""The result of a comparison, as a table and as a figure."""

import math
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gemanrestore._image.layout import ChannelAxis
from gemanrestore._utils.formatting import Table, format_csv, format_html, format_latex_requirements
from gemanrestore._utils.validation import validate_choice
from gemanrestore.evaluation.image_pair import Image
from gemanrestore.restoration.result import Restoration

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NUMERIC_COLUMNS = {  # the heading and the format of each key of `Comparison.rows`
    "wrong_pixels": ("errors", "d"),
    "wrong_fraction": ("error rate", ".2%"),
    "psnr": ("PSNR (dB)", ".2f"),
    "ssim": ("SSIM", ".4f"),
    "seconds": ("time (s)", ".3f"),
}


@dataclass(frozen=True, eq=False)
class Entry:
    """One row of a `Comparison`: the result of one method.

    Parameters
    ----------
    name : str
        The name of the method.
    image : ndarray
        Its result, without alpha.
    settings : str
        The model or the filter's parameters, as text.
    seconds : float or None
        The time of one run, excluding compilation and a filter's tuning.
    scores : mapping
        ``wrong_pixels`` and ``wrong_fraction`` or else ``psnr``, and ``ssim``. It is empty without
        a reference.
    restoration : Restoration or None
        The result of `restore`, if the method is a prior.

    Examples
    --------
    >>> Entry("median", [[0, 1]], "size=3").settings
    'size=3'
    """

    name: str
    image: Image = field(repr=False)
    settings: str = ""
    seconds: float | None = None
    scores: Mapping[str, float] = field(default_factory=dict)
    restoration: Restoration | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`. ``comparison["median"]`` is the `Entry` with that name.

    Parameters
    ----------
    entries : tuple of Entry
        The noisy image, then the result of each method.
    reference : ndarray or None
        The clean image, without alpha.
    note : str
        How the filters' parameters were chosen.
    seed : int
        Pass it as ``rng=`` to repeat the comparison.
    channel_axis : int, None or "auto"
        The axis of the channels in every image, or None for 2-D images.

    Examples
    --------
    >>> entry = Entry("median", [[0, 1]], "size=3", 0.25, {"psnr": 30.0})
    >>> print(Comparison((entry,), None, "", 0).table(), end="")
    method  PSNR (dB)  time (s)  settings
    median      30.00     0.250  size=3
    """

    entries: tuple[Entry, ...]
    reference: Image | None
    note: str
    seed: int
    channel_axis: ChannelAxis = "auto"

    def __getitem__(self, name: str) -> Entry:
        names = [entry.name for entry in self.entries]
        return self.entries[names.index(validate_choice("the method", name, names))]

    def __repr__(self) -> str:
        return self.table()

    def rows(self) -> list[dict[str, str | float | None]]:
        """Return the table with unrounded numbers, in a form that ``pandas.DataFrame`` accepts.

        Returns
        -------
        list of dict
            For each entry: ``method``, its scores, ``seconds`` and ``settings``.

        Examples
        --------
        >>> Comparison((Entry("noisy", [[0]]),), None, "", 0).rows()
        [{'method': 'noisy', 'seconds': None, 'settings': ''}]
        """
        return [
            {"method": row.name, **row.scores, "seconds": row.seconds, "settings": row.settings}
            for row in self.entries
        ]

    def table(self, format: str = "text") -> str:
        """Format the table.

        Parameters
        ----------
        format : {"text", "csv", "markdown", "latex"}
            CSV has the keys and the unrounded numbers of `rows`. The others include the note.
            If a name needs a LaTeX package, a comment on the first lines says which.

        Returns
        -------
        str
            The table, with a final newline.

        Examples
        --------
        >>> Comparison((Entry("noisy", [[0]]),), None, "", 0).table("csv").split()
        ['method,seconds,settings', 'noisy,,']
        """
        table = self._build_table()
        match validate_choice("format", format, ("text", "csv", "markdown", "latex")):
            case "text":
                lines = [table.to_text(), "", textwrap.fill(self.note, 88)]
            case "csv":
                rows = self.rows()
                return format_csv([rows[0], *(row.values() for row in rows)])
            case "markdown":
                lines = [table.to_markdown(), "", self.note]
            case _:
                tabular = table.to_latex("l" + "r" * (len(table.rows[0]) - 2) + r"p{0.3\linewidth}")
                lines = [
                    *format_latex_requirements(tabular),
                    r"\begin{table}",
                    r"\centering\footnotesize",
                    tabular,
                    rf"\caption{{Restoration by each method. {self.note}}}",
                    r"\end{table}",
                ]
        return "\n".join(lines).rstrip() + "\n"

    def figure(
        self,
        *,
        errors: bool = False,
        zoom: tuple[int, int] | None = None,
        display_range: tuple[float, float] | None = None,
        invert: bool = False,
    ) -> Figure:
        """Draw each result above a magnified crop.

        Parameters
        ----------
        errors : bool, default False
            Add a map of each result's absolute error. It requires a reference.
        zoom : (row, column), optional
            The centre of the crop. By default it is the region with the most detail.
        display_range : (float, float), optional
            The values that are drawn as black and white. By default they are inferred.
        invert : bool, default False
            Draw high values dark.

        Returns
        -------
        matplotlib.figure.Figure
            The figure of `gemanrestore.plots.plot_comparison`.

        Examples
        --------
        >>> import numpy as np
        >>> entries = Entry("noisy", np.eye(8)), Entry("automatic", np.tri(8))
        >>> len(Comparison(entries, None, "", 0).figure().axes)
        4
        """
        from gemanrestore.plots.comparison import plot_comparison

        return plot_comparison(
            self, errors=errors, zoom=zoom, display_range=display_range, invert=invert
        )

    def _repr_html_(self) -> str:
        from gemanrestore.plots.canvas import render_html

        return format_html([self._build_table(), self.note]) + render_html(self.figure())

    def _build_table(self) -> Table:
        keys = [*self.entries[0].scores, "seconds"]
        rows = [["method", *(_NUMERIC_COLUMNS[key][0] for key in keys), "settings"]]
        for entry in self.entries:
            values = {**entry.scores, "seconds": entry.seconds}
            cells = [
                "" if value is None or math.isnan(value) else f"{value:{_NUMERIC_COLUMNS[key][1]}}"
                for key, value in values.items()
            ]
            rows.append([" ".join(entry.name.split()), *cells, entry.settings])
        return Table(rows, text_columns=(0, len(keys) + 1))
