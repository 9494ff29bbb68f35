"""Figures of MCMC draws."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gemanrestore.diagnostics import autocorrelation
from gemanrestore.diagnostics.validation import Array
from gemanrestore.plots.canvas import create_figure, escape_mathtext, get_or_create_axes

if TYPE_CHECKING:
    from gemanrestore.mcmc import QuadratureResult, SamplingResult

type Variable = str | int

MAX_DEFAULT_VARIABLES = 6
_MAX_POINTS = 2000  # in one line; more would only overlap
_MAX_LEGEND_ENTRIES = 10  # the length of Matplotlib's colour cycle


def plot_run(
    run: SamplingResult,
    variables: Sequence[Variable] | None = None,
    *,
    exact: QuadratureResult | None = None,
) -> Figure:
    """Plot a row for each variable: its trace, histogram and autocorrelation.

    Parameters
    ----------
    run : SamplingResult
        The draws.
    variables : sequence of str or int, optional
        Names or indices. By default, the first six variables.
    exact : QuadratureResult, optional
        The exact density, to draw over the histograms.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure, with one legend for the chains.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> len(plot_run(gr.metropolis(lambda x: -x @ x / 2, [0, 0], draws=100, rng=0)).axes)
    6
    """
    variables = _select_variables(run, variables)
    figure = create_figure(11, 1.1 + 2.1 * len(variables))
    rows = figure.subplots(len(variables), 3, squeeze=False, width_ratios=[4, 4, 3])
    for variable, (left, middle, right) in zip(variables, rows, strict=True):
        plot_trace(run, variable, legend=False, ax=left)
        plot_histogram(run, variable, exact=exact, ax=middle)
        plot_autocorrelation(run, variable, legend=False, ax=right)
    _add_chain_legend(figure, left.lines, loc="outside lower center", ncols=_MAX_LEGEND_ENTRIES)
    if len(variables) < len(run.names):
        figure.suptitle(f"{len(variables)} of {len(run.names):,} variables")
    return figure


def plot_trace(
    run: SamplingResult, variable: Variable = 0, *, legend: bool = True, ax: Axes | None = None
) -> Axes:
    """Plot each chain's draws in order. The traces of well-mixed chains overlap.

    Parameters
    ----------
    run : SamplingResult
        The draws.
    variable : str or int, default 0
        Name or index of the variable.
    legend : bool, default True
        Whether to add a legend, if there are several chains.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with one line for each chain.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> len(plot_trace(gr.metropolis(lambda x: -x @ x / 2, 0, draws=100, rng=0), "x").lines)
    4
    """
    name, draws = _get_variable(run, variable)
    ax = get_or_create_axes(ax)
    indices = np.arange(0, draws.shape[1], math.ceil(draws.shape[1] / _MAX_POINTS))
    lines = ax.plot(indices, draws[:, indices].T, linewidth=0.6, alpha=0.75)
    _add_chain_legend(ax, lines if legend else [], loc="upper right", ncols=2)
    ax.set(xlabel="draw", ylabel=name, xmargin=0)
    return ax


def plot_histogram(
    run: SamplingResult,
    variable: Variable = 0,
    *,
    exact: QuadratureResult | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the draws of all chains as a normalized histogram.

    Parameters
    ----------
    run : SamplingResult
        The draws.
    variable : str or int, default 0
        Name or index of the variable.
    exact : QuadratureResult, optional
        The exact density, from `mcmc.normalize_density`, to draw over the histogram.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes. Integer draws have one bin for each value, and far tails are omitted.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> plot_histogram(gr.metropolis(lambda x: -x @ x / 2, 0, draws=100, rng=0)).get_ylabel()
    'density'
    """
    name, draws = _get_variable(run, variable)
    ax = get_or_create_axes(ax)
    edges = _compute_bin_edges(draws, exact)
    heights = np.histogram(draws, edges)[0] / draws.size / np.diff(edges)
    ax.stairs(heights, edges, fill=True, color="#9dbcdc", label="draws")
    if exact:
        margin = (edges[-1] - edges[0]) / 30
        x = np.linspace(edges[0] - margin, edges[-1] + margin, 800)
        density = np.interp(x, exact.x, exact.density)
        ax.plot(x, density, color="black", linewidth=1.2, label="quadrature")
        ax.set_ylim(0, 1.15 * max(heights.max(), np.quantile(density, 0.995)))  # clips a pole
        ax.legend(frameon=False, fontsize="small", loc="upper right", handlelength=1)
    ax.set(xlabel=name, ylabel="density")
    return ax


def plot_autocorrelation(
    run: SamplingResult,
    variable: Variable = 0,
    *,
    max_lag: int = 50,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot each chain's autocorrelation against the lag.

    Parameters
    ----------
    run : SamplingResult
        The draws.
    variable : str or int, default 0
        Name or index of the variable.
    max_lag : int, default 50
        The largest lag.
    legend : bool, default True
        Whether to add a legend, if there are several chains.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with one line for each chain.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> run = gr.metropolis(lambda x: -x @ x / 2, 0, draws=100, rng=0)
    >>> plot_autocorrelation(run, max_lag=20).get_xlabel()
    'lag'
    """
    ax = get_or_create_axes(ax)
    ax.axhline(0, color="grey", linewidth=0.6)
    lines = ax.plot(autocorrelation(_get_variable(run, variable)[1], max_lag).T, linewidth=1)
    _add_chain_legend(ax, lines if legend else [], loc="upper right", ncols=2)
    ax.set(xlabel="lag", ylabel="autocorrelation", xmargin=0)
    return ax


def plot_pairs(run: SamplingResult, variables: Sequence[Variable] | None = None) -> Figure:
    """Plot each variable against each other one. Draws whose trajectory diverged are red.

    Parameters
    ----------
    run : SamplingResult
        The draws.
    variables : sequence of str or int, optional
        Names or indices. By default, the first six variables.

    Returns
    -------
    matplotlib.figure.Figure
        A triangle of scatter plots, with histograms on the diagonal.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> len(plot_pairs(gr.metropolis(lambda x: -x @ x / 2, [0, 0], draws=100, rng=0)).axes)
    3
    """
    variables = _select_variables(run, variables)
    columns = [_get_variable(run, variable) for variable in variables]
    divergent = np.flatnonzero(run.statistics.get("diverging", 0))[:_MAX_POINTS]
    thinned = slice(None, None, math.ceil(columns[0][1].size / (2 * _MAX_POINTS)))
    figure = create_figure(1.5 + 1.6 * len(variables), 1.3 + 1.6 * len(variables))
    grid = figure.subplots(len(variables), len(variables), squeeze=False, sharex="col")
    for (row, column), ax in np.ndenumerate(grid):
        (x_name, x), (y_name, y) = columns[column], columns[row]
        if column > row:
            ax.remove()
            continue
        if column == row:
            plot_histogram(run, variables[row], ax=ax).set_yticks([])
        else:
            ax.plot(x.flat[thinned], y.flat[thinned], ".", markersize=2, alpha=0.3, rasterized=True)
            ax.plot(x.flat[divergent], y.flat[divergent], ".", markersize=3, color="crimson")
        ax.set(xlabel=x_name, ylabel=y_name if row else "")
        ax.label_outer()
    return figure


def _add_chain_legend(owner: Axes | Figure, lines: Sequence[Any], **options: Any) -> None:
    if len(lines) > 1:
        labels = [f"chain {index}" for index in range(min(len(lines), _MAX_LEGEND_ENTRIES))]
        title = f"{len(lines)} chains; the colours repeat" if len(lines) > len(labels) else None
        legend = owner.legend(lines[: len(labels)], labels, title=title, fontsize=8, **options)
        for line in legend.get_lines():
            line.set(linewidth=2, alpha=1)


def _select_variables(
    run: SamplingResult, variables: Sequence[Variable] | None
) -> Sequence[Variable]:
    variables = [variables] if isinstance(variables, str | int) else variables
    return variables or run.names[:MAX_DEFAULT_VARIABLES]


def _get_variable(run: SamplingResult, variable: Variable) -> tuple[str, Array]:
    index = run.names.index(variable) if variable in run.names else variable
    if isinstance(index, str) or not -len(run.names) <= index < len(run.names):
        raise ValueError(f"variable must be one of {', '.join(run.names[:20])}; got {variable!r}")
    return escape_mathtext(run.names[index]), run.draws[..., index]


def _compute_bin_edges(draws: Array, exact: QuadratureResult | None) -> Array:
    finite = draws[np.isfinite(draws)]
    minimum, low, high, maximum = np.quantile(finite if finite.size else 0, [0, 0.05, 0.95, 1])
    if maximum - minimum <= 100 and (finite % 1 == 0).all():
        return np.arange(minimum - 0.5, maximum + 1, dtype=float)
    if exact:
        quantiles = exact.compute_quantile([0.001, 0.05, 0.95, 0.999])
        minimum, low = np.minimum([minimum, low], quantiles[:2])
        high, maximum = np.maximum([high, maximum], quantiles[2:])
    margin = (high - low) or np.inf  # far tails would compress the other bins
    low, high = max(minimum, low - margin), min(maximum, high + margin)
    padding = max(1e-12 * abs(low), 0.5 * (low == high))
    bin_count = int(np.clip(2.5 * finite.size ** (1 / 3), 10, 100))
    return np.linspace(low - padding, high + padding, bin_count + 1, dtype=float)
