"""Figures of a finite chain: its graph, a path, its distribution, and its convergence."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch

from gemanrestore._utils.validation import validate_integer
from gemanrestore.chains.arrays import Indices
from gemanrestore.chains.markov_chain import MarkovChain
from gemanrestore.chains.state_space import Start
from gemanrestore.plots.canvas import create_figure, escape_mathtext, get_or_create_axes

if TYPE_CHECKING:  # it imports Numba
    from gemanrestore.chains.simulation import Walk

MAX_COLOURED_STATES = 10  # the length of matplotlib's colour cycle
MAX_PLOTTED_STEPS = 200
MAX_STATES_FOR_WORST_START = 300
CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}


def chain_overview(chain: MarkovChain, walk: Walk) -> Figure:
    """Draw `chain_graph`, `chain_path`, `chain_laws` and `chain_distance` in one figure.

    Parameters
    ----------
    chain : MarkovChain
        The chain to draw.
    walk : Walk
        A simulation of the chain. The exact curves use its initial distribution.

    Returns
    -------
    matplotlib.figure.Figure
        The figure with four panels.

    Examples
    --------
    >>> chain = MarkovChain([[0.5, 0.5], [0.1, 0.9]])
    >>> len(chain_overview(chain, chain.walk(rng=0)).axes)
    4
    """
    figure = create_figure(10, 7)
    graph_ax, path_ax, distribution_ax, distance_ax = figure.subplots(2, 2).flat
    steps = _select_step_count(chain, max(walk.steps, 10))
    chain_graph(chain, ax=graph_ax)
    chain_path(chain, walk, ax=path_ax)
    chain_laws(chain, walk.initial, steps, ax=distribution_ax)
    try:
        chain_distance(chain, walk.initial, steps, ax=distance_ax)
    except ValueError:
        distance_ax.text(0.5, 0.5, "No unique stationary distribution\nis available", **CENTRED)
        distance_ax.set_axis_off()
    return figure


def chain_graph(chain: MarkovChain, *, ax: Axes | None = None) -> Axes:
    """Draw the transition graph, with recurrent states shaded, or above 10 states the matrix.

    Parameters
    ----------
    chain : MarkovChain
        The chain to draw.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the drawing.

    Examples
    --------
    >>> chain_graph(MarkovChain([[0.5, 0.5], [0, 1]])).get_title()
    'Transitions (recurrent states are shaded)'
    """
    ax, size, transitions = get_or_create_axes(ax, 4.5, 4), len(chain), chain.graph.tocoo()
    if size > MAX_COLOURED_STATES:
        maxima = np.zeros((min(size, 200),) * 2)  # each pixel shows the largest entry in its block
        pixels = tuple(index.astype(np.intp) * len(maxima) // size for index in transitions.coords)
        np.maximum.at(maxima, pixels, transitions.data)
        extent = (-0.5, size - 0.5, size - 0.5, -0.5)
        image = ax.imshow(np.ma.masked_equal(maxima, 0), cmap="viridis_r", vmin=0, extent=extent)
        ax.figure.colorbar(image, ax=ax)
        ax.set(title="Transition matrix", xlabel="to", ylabel="from")
        ax.locator_params(nbins=4, integer=True)
        return ax

    centres = -np.exp(-2j * np.pi * (np.arange(size) + 0.5 * (size > 2)) / size)  # x + iy
    radius, circles = min(0.24, 1.5 / size), []
    for k, (centre, state) in enumerate(zip(centres, chain.states, strict=True)):
        fill, name = (f"C{k}", 0 if state in chain.transient_states else 0.35), _format_state(state)
        circles.append(ax.add_patch(Circle(_to_xy(centre), radius, fc=fill, ec=f"C{k}", lw=2)))
        ax.text(*_to_xy(centre), name, **CENTRED, size=min(11, max(6, 44 / len(name or " "))))
    for i, j, p in zip(transitions.row, transitions.col, transitions.data, strict=True):
        style: dict[str, Any] = {"color": f"C{i}", "lw": 0.6 + 2 * p, "mutation_scale": 13}
        if i == j:
            start, end = (centres[i] * (1 + radius * np.exp(angle)) for angle in (0.55j, -0.55j))
            curvature, label_centre = -1.6, centres[i] * (1.13 + 1.8 * radius)
        else:
            start, end, curvature = centres[i], centres[j], -0.13
            label_centre = start + (end - start) * (0.36 + 0.12j)
            style |= {"patchA": circles[i], "patchB": circles[j]}
        style |= {"arrowstyle": "-|>", "connectionstyle": f"arc3,rad={curvature}"}
        ax.add_patch(FancyArrowPatch(_to_xy(start), _to_xy(end), **style))
        if transitions.nnz <= 18 and size <= 7:  # more labels would hide the arrows
            box = {"fc": "white", "ec": "none", "pad": 0.8}
            ax.text(*_to_xy(label_centre), f"{p:.3g}", c=f"C{i}", size=9, bbox=box, **CENTRED)
    outline = centres * (1.3 + 1.8 * radius)
    x_max, y_max = (max(abs(part).max(), 1.25) for part in (outline.real, outline.imag))
    ax.set(xlim=(-x_max, x_max), ylim=(-y_max, y_max), aspect="equal")
    ax.set_title("Transitions (recurrent states are shaded)")
    ax.set_axis_off()
    return ax


def chain_path(chain: MarkovChain, walk: Walk, *, ax: Axes | None = None) -> Axes:
    """Draw the first 200 steps of a walk, for up to four of its paths.

    Parameters
    ----------
    chain : MarkovChain
        The chain, which names the states.
    walk : Walk
        A simulation of the chain.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with one line per path.

    Examples
    --------
    >>> chain = MarkovChain([[0.5, 0.5], [0.1, 0.9]])
    >>> len(chain_path(chain, chain.walk(rng=0, paths=2)).lines)
    2
    """
    ax, paths = get_or_create_axes(ax), walk.state_indices[:4, : MAX_PLOTTED_STEPS + 1]
    ax.plot(paths.T, drawstyle="steps-post", lw=1.1, alpha=0.85)
    suffix = f": the first {MAX_PLOTTED_STEPS} steps" if walk.steps > MAX_PLOTTED_STEPS else ""
    label_state_axis(ax, chain.states)
    return label_time_axis(ax, f"A simulated path{suffix}")


def chain_laws(chain: MarkovChain, start: Start, steps: int, *, ax: Axes | None = None) -> Axes:
    r"""Draw the distribution :math:`\pi_t = \pi_0 P^t` against t, for the 10 likeliest states.

    Parameters
    ----------
    chain : MarkovChain
        The chain to draw.
    start : state, array_like or mapping
        The initial state or distribution.
    steps : int
        The last time t.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with one line per state.

    Examples
    --------
    >>> chain_laws(MarkovChain([[0.5, 0.5], [0, 1]]), 0, 2).lines[0].get_ydata()
    array([1.  , 0.5 , 0.25])
    """
    ax, times = get_or_create_axes(ax), _select_times(chain, steps)
    distributions = chain.distribution(start, times)
    indices = np.sort(np.argsort(-distributions.sum(axis=0), kind="stable")[:MAX_COLOURED_STATES])
    lines = ax.plot(times, distributions[:, indices], marker="." if len(times) <= 41 else "")
    names = [_format_state(chain.states[index]) for index in indices]
    ax.legend(lines, names, ncols=1 + len(names) // 5, fontsize=8)
    suffix = f", {len(names)} likeliest states" if len(chain) > len(names) else ""
    return label_time_axis(ax, rf"Exact distribution $\pi_t${suffix}", ylabel="probability")


def chain_distance(chain: MarkovChain, start: Start, steps: int, *, ax: Axes | None = None) -> Axes:
    r"""Draw the total-variation distance :math:`\| \pi_t - \pi \|_{TV}` against t.

    Parameters
    ----------
    chain : MarkovChain
        A chain with one stationary distribution.
    start : state, array_like or mapping
        The initial state or distribution. Up to 300 states, the worst start is drawn too.
    steps : int
        The last time t.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the curves.

    Examples
    --------
    >>> chain_distance(MarkovChain([[0.5, 0.5], [0, 1]]), 0, 2).lines[0].get_ydata()
    array([1.  , 0.5 , 0.25])
    """
    ax, times = get_or_create_axes(ax), _select_times(chain, steps)
    initial = chain.state_space.to_distribution(start)
    ax.plot(times, chain.distance(times, initial), label="from the start")
    if len(chain) <= MAX_STATES_FOR_WORST_START:
        ax.plot(times, chain.distance(times), "--", label="from the worst state")
    ax.axhline(0.25, color="0.6", lw=0.8, ls=":", label="1/4")
    ax.legend(fontsize=8)
    title = "Distance to the stationary distribution"
    return label_time_axis(ax, title, ylabel="total variation", ylim=(-0.02, 1.02))


def label_state_axis(ax: Axes, states: Sequence[object]) -> None:
    """Label a vertical axis of row indices, with the states' names if there are few."""
    ax.set_ylabel("row of the matrix")
    if len(states) <= 2 * MAX_COLOURED_STATES:
        ax.set_yticks(range(len(states)), map(_format_state, states))
        ax.set(ylabel="state", ylim=(-0.4, len(states) - 0.6))


def label_time_axis(ax: Axes, title: str, xlabel: str = "step", **properties: Any) -> Axes:
    """Give the horizontal axis integer ticks, set the axes' `properties`, and return the axes."""
    ax.set(title=title, xlabel=xlabel, **properties)
    ax.locator_params(axis="x", integer=True)
    return ax


def _select_step_count(chain: MarkovChain, max_steps: int) -> int:
    """Return enough steps to show the convergence, if there is any, up to `max_steps`."""
    if len(chain) > MAX_STATES_FOR_WORST_START:
        return min(max_steps, MAX_PLOTTED_STEPS)
    try:
        return min(max_steps, max(10, chain.mixing_time(0.005)))
    except ValueError:
        return min(max_steps, 40)


def _select_times(chain: MarkovChain, steps: int) -> Indices:
    steps = validate_integer("steps", steps, 0, 10**15)
    time_count = int(np.clip(10**7 // len(chain), 2, MAX_PLOTTED_STEPS + 1))
    return np.unique(np.linspace(0, steps, time_count).astype(np.intp))


def _format_state(state: object) -> str:
    text = str(state)
    return escape_mathtext(text if len(text) <= 16 else text[:15] + "…")


def _to_xy(point: complex) -> tuple[float, float]:
    return point.real, point.imag
