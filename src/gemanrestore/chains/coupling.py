"""Copies of one chain, run until they coalesce: coupling times, and coupling from the past.

Every state has its own random number at every time, so copies are independent until they meet, and
identical afterwards. If the chain converges, they meet with probability 1. With one random number
for all states, the copies of some chains would never meet.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gemanrestore._utils.formatting import Block, BlockReprMixin
from gemanrestore._utils.progress import report_progress
from gemanrestore._utils.validation import validate_choice, validate_integer
from gemanrestore.chains import coupling_kernels as kernels
from gemanrestore.chains.arrays import Floats, Indices, check_dense_size
from gemanrestore.chains.formatting import build_state_table, format_number
from gemanrestore.chains.markov_chain import MarkovChain
from gemanrestore.chains.simulation import sample_states
from gemanrestore.chains.state_space import Start
from gemanrestore.chains.validation import validate_real_array
from gemanrestore.rng import Seed, derive_stream_key, resolve_seed

MAX_RUNS = 10**8
MAX_TRANSITIONS = 2**28  # in one run
METHODS = {None: kernels.FROM_THE_PAST, "forwards": kernels.FORWARDS, "fresh": kernels.FRESH}


@dataclass(frozen=True, eq=False, repr=False)
class CouplingTimes(BlockReprMixin):
    """The result of `coupling_times`.

    Parameters
    ----------
    chain : MarkovChain
        The chain that was coupled.
    initial : ndarray, shape (state,)
        The initial distribution of the first copy.
    times : ndarray, shape (run,)
        The time T at which the two copies met, in each run.
    seed : int
        The seed that reproduces the runs.

    Examples
    --------
    >>> coupling_times(MarkovChain([[0, 1], [0, 1]]), start=0, runs=3).times
    array([1, 1, 1])
    """

    chain: MarkovChain
    initial: Floats
    times: Indices
    seed: int

    def survival(self, steps: ArrayLike) -> Any:
        r"""Estimate :math:`\Pr(T > t)`, which is an upper bound on `distance`.

        Parameters
        ----------
        steps : int or array_like of int
            The time t, or several times.

        Returns
        -------
        float or ndarray
            The fraction of runs with T > t, at each time.

        Examples
        --------
        >>> coupling_times(MarkovChain([[0, 1], [0, 1]]), start=0).survival([0, 1])
        array([1., 0.])
        """
        steps = validate_real_array("steps", steps)
        return 1 - np.searchsorted(np.sort(self.times), steps, side="right") / len(self.times)

    def distance(self, steps: Any) -> Any:
        r"""Compute the exact total-variation distance from :math:`\pi_t` to stationarity.

        Parameters
        ----------
        steps : int or iterable of int
            The time t, or several times.

        Returns
        -------
        float or ndarray
            The distance at each time, from the distribution `initial`.

        Examples
        --------
        >>> coupling_times(MarkovChain([[0.5, 0.5], [0, 1]]), start=0).distance([1, 2])
        array([0.5 , 0.25])
        """
        return self.chain.distance(steps, self.initial)

    def to_blocks(self) -> list[Block]:
        """Return a summary line, and a table of the bound and the distance."""
        steps = np.unique(np.linspace(0, np.quantile(self.times, 0.99), 8).astype(int))
        columns = {"Pr(T > t)": self.survival(steps), "exact distance": self.distance(steps)}
        mean = format_number(self.times.mean())
        summary = f"Mean coupling time {mean} in {len(self.times):,} runs (seed {self.seed})."
        return [summary, build_state_table(steps.tolist(), columns, heading="t")]


@dataclass(frozen=True, eq=False, repr=False)
class CoupledDraws(BlockReprMixin):
    """The independent draws of `couple_from_the_past`.

    Parameters
    ----------
    chain : MarkovChain
        The chain that was sampled.
    state_indices : ndarray, shape (draw,)
        The draws, as row indices of the matrix.
    steps : ndarray, shape (draw,)
        The length of the attempt that gave each draw.
    seed : int
        The seed that reproduces the draws.
    mistake : {None, "forwards", "fresh"}
        The biased variant that was used, if any.

    Examples
    --------
    >>> couple_from_the_past(MarkovChain([[0, 1], [0, 1]]), draws=3).steps
    array([1, 1, 1])
    """

    chain: MarkovChain
    state_indices: Indices
    steps: Indices
    seed: int
    mistake: str | None = None

    @property
    def draws(self) -> NDArray[Any]:
        """The labels of the drawn states.

        Examples
        --------
        >>> couple_from_the_past(MarkovChain([[0, 1], [0, 1]], "ab"), draws=2).draws.tolist()
        ['b', 'b']
        """
        return self.chain.state_space.get_labels(self.state_indices)

    @property
    def counts(self) -> Indices:
        """The number of draws of each state.

        Examples
        --------
        >>> couple_from_the_past(MarkovChain([[0, 1], [0, 1]]), draws=5).counts
        array([0, 5])
        """
        return np.bincount(self.state_indices, minlength=len(self.chain))

    def trajectories(self, draw: int = 0) -> Indices:
        """Replay the attempt that gave one draw.

        Parameters
        ----------
        draw : int, default 0
            The index of the draw.

        Returns
        -------
        ndarray, shape (time, copy)
            The row index of each copy's state. Copy i starts in state i.

        Examples
        --------
        >>> couple_from_the_past(MarkovChain([[0, 1], [0, 1]])).trajectories().tolist()
        [[0, 1], [1, 1]]
        """
        steps = int(self.steps[validate_integer("draw", draw, 0, len(self.steps) - 1)])
        check_dense_size("the trajectories", steps + 1, len(self.chain))
        paths = np.tile(np.arange(len(self.chain)), (steps + 1, 1))
        kernels.replay_attempt(_build_coupling(self.chain, self.seed, self.mistake), draw, paths)
        return paths

    def to_blocks(self) -> list[Block]:
        """Return a summary line, and a table of the counts."""
        description = f"biased draws ({self.mistake!r})" if self.mistake else "exact draws"
        columns = {"draws": self.counts, "frequency": self.counts / len(self.steps)}
        detail = f"each from at most {self.steps.max():,} steps (seed {self.seed})"
        summary = f"{len(self.steps):,} {description}, {detail}."
        return [summary, build_state_table(self.chain.states, columns)]


def coupling_times(
    chain: MarkovChain, start: Start = None, runs: int = 1000, rng: Seed = None
) -> CouplingTimes:
    r"""Simulate the time at which a copy from `start` meets a stationary copy.

    The copies are equal from their meeting time T on, which gives the coupling inequality

    .. math:: \| \pi_t - \pi \|_{TV} \le \Pr(T > t).

    Parameters
    ----------
    chain : MarkovChain
        A chain with one closed class, which is aperiodic.
    start : state, array_like or mapping, optional
        The initial state or distribution of the first copy. The default is the first state.
    runs : int, default 1000
        The number of independent pairs of copies.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    CouplingTimes
        The meeting time of each run.

    Examples
    --------
    >>> chain = MarkovChain([[0.9, 0.1], [0.2, 0.8]])
    >>> coupled = coupling_times(chain, start=1, runs=10_000, rng=0)
    >>> bool(coupled.survival(5) > chain.distance(5, start=1))
    True
    """
    seed, initial = resolve_seed(rng), chain.state_space.to_distribution(start)
    coupling = _build_coupling(chain, seed, "forwards")
    runs = validate_integer("runs", runs, 1, MAX_RUNS)
    starts = sample_states(initial, runs, seed), sample_states(chain.stationary, runs, seed, "pi")
    times = _run_until_coalescence(coupling, np.column_stack(starts), runs)[1]
    return CouplingTimes(chain, initial, times, seed)


def couple_from_the_past(
    chain: MarkovChain, draws: int = 1000, rng: Seed = None, *, mistake: str | None = None
) -> CoupledDraws:
    """Draw exactly from the stationary distribution, by Propp and Wilson's algorithm.

    Copies start in every state at time -1, then -2, -4, ..., always with the same random numbers
    at the same times, until all are in one state at time 0. A chain started infinitely far in the
    past would be in that state too.

    Parameters
    ----------
    chain : MarkovChain
        A chain with one closed class, which is aperiodic.
    draws : int, default 1000
        The number of independent draws.
    rng : int or numpy.random.Generator, optional
        The seed.
    mistake : {None, "forwards", "fresh"}
        Selects a biased variant, for teaching. "forwards" runs from time 0 and stops where the
        copies meet. "fresh" uses new random numbers in each attempt.

    Returns
    -------
    CoupledDraws
        The draws, and the length of the attempt that gave each.

    References
    ----------
    .. [1] J. G. Propp and D. B. Wilson, "Exact Sampling with Coupled Markov Chains and Applications
           to Statistical Mechanics", Random Structures & Algorithms 9, 223-252, 1996.

    Examples
    --------
    >>> chain = MarkovChain([[0.5, 0.5], [1, 0]])
    >>> (couple_from_the_past(chain, 100_000, rng=0).counts / 100_000).round(2)
    array([0.67, 0.33])
    >>> couple_from_the_past(chain, 1000, rng=0, mistake="forwards").counts
    array([1000,    0])
    """
    seed, draws = resolve_seed(rng), validate_integer("draws", draws, 1, MAX_RUNS)
    coupling = _build_coupling(chain, seed, validate_choice("mistake", mistake, METHODS))
    state_indices, steps = _run_until_coalescence(coupling, np.arange(len(chain))[None], draws)
    return CoupledDraws(chain, state_indices, steps, seed, mistake)


def _build_coupling(chain: MarkovChain, seed: int, method: str | None) -> kernels.Coupling:
    chain._require_convergence("the copies may never meet")
    key = derive_stream_key(seed, "coupling")
    return kernels.Coupling(chain._alias_table, key, METHODS[method])


def _run_until_coalescence(coupling: kernels.Coupling, starts: Indices, run_count: int) -> Indices:
    """Return each run's final state and step count, as two rows. Runs cycle through `starts`."""
    scratch = np.empty(starts.shape[1], np.intp), np.zeros(len(coupling.table.offsets), bool)
    results, run = np.empty((2, run_count), np.intp), 0
    while run < run_count:
        run = kernels.coalesce_copies(coupling, starts, run, MAX_TRANSITIONS, scratch, results)
        if run < 0:  # discarding the slow runs would bias the others
            raise ValueError(f"slow mixing: no coalescence after {MAX_TRANSITIONS:,} transitions")
        report_progress("Coupling", run, run_count)
    return results
