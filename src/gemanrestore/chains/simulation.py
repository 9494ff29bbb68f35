"""Simulated paths, and the frequencies with which they visit each state."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemanrestore import diagnostics
from gemanrestore._utils.formatting import Block, BlockReprMixin
from gemanrestore._utils.progress import report_progress
from gemanrestore._utils.validation import validate_integer
from gemanrestore.chains.arrays import Floats, Indices, check_dense_size, set_read_only
from gemanrestore.chains.formatting import build_state_table
from gemanrestore.chains.simulation_kernels import WINDOW_STEPS, AliasTable, simulate_paths
from gemanrestore.chains.state_space import StateSpace
from gemanrestore.rng import Seed, create_generator, derive_stream_key, resolve_seed

MAX_TOTAL_STEPS = 500_000_000  # over all paths
MAX_PATHS = 10**8
MAX_BATCHES = 1000


@dataclass(frozen=True, eq=False, repr=False)
class VisitStatistics(BlockReprMixin):
    """The visits of a `Walk` to each state, including the start. It prints as a table.

    Parameters
    ----------
    states : sequence
        The labels of the states.
    counts : ndarray, shape (state,)
        The number of visits, pooled over the paths.
    frequencies : ndarray, shape (state,)
        The counts, divided by their sum.
    mcse : ndarray, shape (state,)
        The Monte Carlo standard error of each frequency. NaN with too few steps or no variation.
    rhat : ndarray, shape (state,)
        R-hat, which compares the paths and their halves. NaN in the same cases.
    paths : int
        The number of paths.

    Examples
    --------
    >>> from gemanrestore import MarkovChain
    >>> MarkovChain([[0, 1], [1, 0]]).walk(rng=0).visits()
    state  visits  frequency  MCSE
    0           1          1     -
    1           0          0     -
    """

    states: Sequence[Any]
    counts: Indices
    frequencies: Floats
    mcse: Floats
    rhat: Floats
    paths: int

    @property
    def columns(self) -> dict[str, Any]:
        """The table's arrays, by heading. R-hat is included if there are several paths.

        Examples
        --------
        >>> from gemanrestore import MarkovChain
        >>> list(MarkovChain([[1]]).walk(paths=2).visits().columns)
        ['visits', 'frequency', 'MCSE', 'R-hat']
        """
        columns = {"visits": self.counts, "frequency": self.frequencies, "MCSE": self.mcse}
        return columns | {"R-hat": self.rhat.round(3)} if self.paths > 1 else columns

    def to_blocks(self) -> list[Block]:
        """Return the table of visits."""
        return [build_state_table(self.states, self.columns)]


class Walk(BlockReprMixin):
    """A simulation that can be continued. `MarkovChain.walk` creates it.

    The random numbers depend on the step and the path, not on the call, so two blocks of 100 steps
    equal one of 200. With several paths, `state`, `path` and each block have a leading path axis,
    and the counts are pooled.

    Parameters
    ----------
    space : StateSpace
        The labels of the states.
    table : AliasTable
        The transition probabilities.
    initial : ndarray, shape (state,)
        The initial distribution.
    paths : int or None
        The number of paths, or None for one path with no path axis.
    rng : int, numpy.random.Generator or None
        The seed.

    Attributes
    ----------
    steps : int
        The number of steps taken.
    seed : int
        The seed that reproduces the walk.
    initial : ndarray, shape (state,)
        The initial distribution.

    Examples
    --------
    >>> from gemanrestore import MarkovChain
    >>> walk = MarkovChain([[0, 1], [1, 0]]).walk(start=0, rng=0)
    >>> walk.run(3), walk.steps
    (array([1, 0, 1]), 3)
    """

    def __init__(
        self, space: StateSpace, table: AliasTable, initial: Floats, paths: int | None, rng: Seed
    ) -> None:
        self.seed, self.initial, self.steps = resolve_seed(rng), initial, 0
        self._space, self._table, self._has_path_axis = space, table, paths is not None
        self._key = derive_stream_key(self.seed, "walk")
        self._path_count = 1 if paths is None else validate_integer("paths", paths, 1, MAX_PATHS)
        starts = sample_states(initial, self._path_count, self.seed)
        # The columns after `steps` are spare capacity.
        self._paths = starts[:, None].astype(np.min_scalar_type(space.size - 1))
        self._counts = np.bincount(starts, minlength=space.size)
        # The last call of `_compute_batch_means`: its batch size, its states and its result.
        self._batch_cache: tuple[int, Indices, Floats] | None = None

    def run(self, steps: int) -> NDArray[Any]:
        """Advance the walk.

        Parameters
        ----------
        steps : int
            The number of transitions.

        Returns
        -------
        ndarray, shape (steps,) or (path, steps)
            The state after each transition.

        Examples
        --------
        >>> from gemanrestore import MarkovChain
        >>> MarkovChain([[0, 1], [1, 0]]).walk().run(3)
        array([1, 0, 1])
        """
        block = self._simulate_block(steps)[:, 1:]
        counts = np.bincount(block.ravel(), minlength=self._space.size)
        start, stop = self.steps + 1, self.steps + 1 + block.shape[1]
        if stop > self._paths.shape[1]:  # geometric growth keeps the total cost of copying linear
            self._paths = np.pad(self.state_indices, [(0, 0), (0, max(stop - start, start // 2))])
        self._paths[:, start:stop] = block
        self._counts, self.steps = self._counts + counts, stop - 1
        return self._get_labels(block)

    def preview(self, steps: int) -> NDArray[Any]:
        """Return the current state and the next states, without advancing the walk.

        Parameters
        ----------
        steps : int
            The number of transitions.

        Returns
        -------
        ndarray, shape (steps + 1,) or (path, steps + 1)
            The current state, followed by the states that `run` would return.

        Examples
        --------
        >>> from gemanrestore import MarkovChain
        >>> MarkovChain([[0, 1], [1, 0]]).walk().preview(3)
        array([0, 1, 0, 1])
        """
        return self._get_labels(self._simulate_block(steps))

    @property
    def state(self) -> Any:
        """The current state, or an array with that of each path.

        Examples
        --------
        >>> from gemanrestore import MarkovChain
        >>> MarkovChain([[0, 1], [1, 0]], states="ab").walk("b").state
        'b'
        """
        states = self._space.get_labels(self._paths[:, self.steps])
        return states if self._has_path_axis else states.tolist()[0]

    @property
    def path(self) -> NDArray[Any]:
        """All ``steps + 1`` states, beginning with the start.

        Examples
        --------
        >>> from gemanrestore import MarkovChain
        >>> walk = MarkovChain([[0, 1], [1, 0]]).walk()
        >>> walk.run(2), walk.path
        (array([1, 0]), array([0, 1, 0]))
        """
        return self._get_labels(self.state_indices)

    @property
    def state_indices(self) -> NDArray[np.integer]:
        """The paths as read-only row indices of the matrix, shaped (path, time).

        Examples
        --------
        >>> from gemanrestore import MarkovChain
        >>> MarkovChain([[0, 1], [1, 0]], states="ab").walk("b").state_indices.tolist()
        [[1]]
        """
        return set_read_only(self._paths[:, : self.steps + 1])

    @property
    def counts(self) -> Indices:
        """The number of visits to each state, including the start.

        Examples
        --------
        >>> from gemanrestore import MarkovChain
        >>> MarkovChain([[0, 1], [1, 0]]).walk(paths=3).counts
        array([3, 0])
        """
        return self._counts.copy()

    @property
    def frequencies(self) -> Floats:
        """The fraction of the visits that each state has.

        Examples
        --------
        >>> from gemanrestore import MarkovChain
        >>> MarkovChain([[0, 1], [1, 0]]).walk(paths=3).frequencies
        array([1., 0.])
        """
        return self._counts / float(self._counts.sum())

    def visits(self) -> VisitStatistics:
        """Compute the Monte Carlo standard error and R-hat of the frequencies, from batch means.

        Returns
        -------
        VisitStatistics
            The counts and frequencies, with their diagnostics.

        Examples
        --------
        >>> from gemanrestore import MarkovChain
        >>> walk = MarkovChain([[0.5, 0.5], [0.5, 0.5]]).walk(rng=0)
        >>> _ = walk.run(10_000)
        >>> walk.visits().mcse.round(3)
        array([0.005, 0.005])
        """
        mcse, rhat = np.full((2, self._space.size), np.nan)
        if len(visited := np.flatnonzero(self._counts)) > 1 and self.steps >= 8:
            means = self._compute_batch_means(visited)
            mcse[visited], rhat[visited] = diagnostics.mcse(means), diagnostics.rhat(means)
        states = self._space.labels
        return VisitStatistics(states, self.counts, self.frequencies, mcse, rhat, self._path_count)

    def to_blocks(self) -> list[Block]:
        """Return a summary line and the table of visits."""
        detail = f"{self._path_count:,} paths" if self._has_path_axis else f"state {self.state}"
        summary = f"A walk of {self.steps:,} steps ({detail}, seed {self.seed})."
        return [summary, *self.visits().to_blocks()]

    def _simulate_block(self, steps: int) -> Indices:
        """Return the indices of the current and the next `steps` states, shaped (path, time)."""
        path_count = self._path_count
        steps = validate_integer("steps", steps, 0, MAX_TOTAL_STEPS // path_count - self.steps)
        paths = np.empty((path_count, steps + 1), np.intp)
        scratch = np.empty(WINDOW_STEPS + 2, np.uint64)
        paths[:, 0] = self._paths[:, self.steps]
        kernel, stride = simulate_paths.get_function(paths.size), max(16, 2**22 // path_count)
        for start in range(0, steps, stride):
            stop = min(start + stride, steps)
            kernel(self._table, self._key, self.steps, paths, start, stop, scratch)
            report_progress("Simulating", stop, steps)
        return paths

    def _compute_batch_means(self, visited: Indices) -> Floats:
        """Return the frequencies of the `visited` states, shaped (path, batch, state).

        They have the same mean as the indicators of single steps, and require far less memory. The
        batch size is a power of two, so most calls on a growing walk count only the new batches.
        """
        paths, cell_count = self.state_indices, self._path_count * len(visited)
        max_batch_count = int(np.clip(2**21 // cell_count, 16, MAX_BATCHES))
        batch_size = 1 << (self.steps // max_batch_count).bit_length()
        batch_count = paths.shape[1] // batch_size
        check_dense_size("the errors of the frequencies", len(paths) * batch_count, len(visited))
        columns = np.cumsum(self._counts > 0) - 1  # each state's index in `visited`
        means, cached_count = np.zeros((batch_count, len(paths), len(visited))), 0
        if self._batch_cache and self._batch_cache[0] == batch_size:
            _, cached_states, cached_means = self._batch_cache
            cached_count = len(cached_means)
            means[:cached_count, :, columns[cached_states]] = cached_means
        offsets = np.arange(len(paths))[:, None] * len(visited)
        for batch in range(cached_count, batch_count):
            cells = columns[paths[:, batch * batch_size : (batch + 1) * batch_size]] + offsets
            means[batch].flat = np.bincount(cells.ravel(), minlength=cell_count) / batch_size
        self._batch_cache = batch_size, visited, means
        return means.swapaxes(0, 1).copy()

    def _get_labels(self, indices: NDArray[np.integer]) -> NDArray[Any]:
        return self._space.get_labels(indices if self._has_path_axis else indices[0])


def sample_states(distribution: Floats, count: int, seed: int, purpose: str = "start") -> Indices:
    """Return `count` independent state indices from `distribution`."""
    if len(support := np.flatnonzero(distribution)) == 1:
        return np.repeat(support, count)
    return create_generator(seed, purpose).choice(support, count, p=distribution[support])
