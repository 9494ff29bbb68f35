"""Figures of coupled copies of a finite chain, and of approximate counting."""

import numpy as np
from matplotlib.axes import Axes

from gemanrestore.chains import CountEstimate, CoupledDraws, CouplingTimes
from gemanrestore.plots.canvas import get_or_create_axes
from gemanrestore.plots.chains import label_state_axis, label_time_axis


def coupling_bound(coupled: CouplingTimes, *, ax: Axes | None = None) -> Axes:
    r"""Draw both sides of the coupling inequality, :math:`\|\pi_t - \pi\|_{TV} \le \Pr(T > t)`.

    Parameters
    ----------
    coupled : CouplingTimes
        The result of `coupling_times`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the two curves.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> coupled = gr.chains.coupling_times(gr.MarkovChain([[0.9, 0.1], [0.2, 0.8]]), rng=0)
    >>> len(coupling_bound(coupled).lines)
    2
    """
    ax = get_or_create_axes(ax)
    times = np.unique(np.linspace(0, np.quantile(coupled.times, 0.99), 200).astype(int))
    ax.plot(times, coupled.survival(times), label="$\\Pr(T > t)$, simulated")
    ax.plot(times, coupled.distance(times), label="distance to stationarity, exact")
    ax.legend()
    return label_time_axis(ax, "The coupling inequality", "step $t$", ylim=(0, 1.02))


def coupled_paths(result: CoupledDraws, draw: int = 0, *, ax: Axes | None = None) -> Axes:
    """Draw the copies, one from each state, whose coalescence gave one draw.

    Parameters
    ----------
    result : CoupledDraws
        The result of `couple_from_the_past`.
    draw : int, default 0
        The index of the draw.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with one line per copy and a marker at the drawn state.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> result = gr.chains.couple_from_the_past(gr.MarkovChain([[0.5, 0.5], [1, 0]]), 1, rng=0)
    >>> len(coupled_paths(result).lines)
    3
    """
    ax, paths = get_or_create_axes(ax), result.trajectories(draw)
    times = np.arange(len(paths)) - (0 if result.mistake == "forwards" else len(paths) - 1)
    ax.plot(times, paths, color="C0", alpha=0.55)
    ax.plot(times[-1], paths[-1, 0], "o", color="C3")
    label_state_axis(ax, result.chain.states)
    return label_time_axis(ax, "Copies from every state", "time")


def count_ratios(estimate: CountEstimate, *, ax: Axes | None = None) -> Axes:
    """Draw the factors of the telescoping product, each with two standard errors.

    Parameters
    ----------
    estimate : CountEstimate
        The result of `estimate_count`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with one point per edge.

    Examples
    --------
    >>> from gemanrestore.chains import Graph, HardCore, estimate_count
    >>> estimate = estimate_count(HardCore(Graph.cycle(4)), draws=100, rng=0)
    >>> len(count_ratios(estimate).lines[0].get_xdata())
    4
    """
    ax, edges = get_or_create_axes(ax), np.arange(len(estimate.ratios)) + 1
    ax.errorbar(edges, estimate.ratios, 2 * estimate.errors, fmt=".", ms=4, lw=0.8)
    ax.set(title="The telescoping product", xlabel="edge $k$", ylabel="$Z_k / Z_{k-1}$")
    return ax
