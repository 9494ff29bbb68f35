"""The finite Markov chain. Its matrix is validated once, and all else is computed on demand."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from gemanrestore._utils.formatting import format_html
from gemanrestore._utils.validation import validate_float, validate_integer
from gemanrestore.chains import arrays, mixing, spectrum, transition_matrices, validation
from gemanrestore.chains import detailed_balance as balance
from gemanrestore.chains import hitting_times as hitting
from gemanrestore.chains.arrays import Floats, Mask, Matrix, Sparse, set_read_only, to_dense
from gemanrestore.chains.communicating_classes import ClassStructure
from gemanrestore.chains.formatting import build_matrix_table, format_classes
from gemanrestore.chains.graphs import Graph, to_graph
from gemanrestore.chains.gth_solver import solve_stationary
from gemanrestore.chains.labels import get_axis_labels, is_default_axis, match_labels
from gemanrestore.chains.report import REPORTED_ATTRIBUTES, ChainReport
from gemanrestore.chains.state_space import Labels, Start, encode_states, validate_labelled_matrix
from gemanrestore.chains.validation import MatrixLike

if TYPE_CHECKING:  # these modules import Numba, which the analysis of a chain does not require
    from gemanrestore.chains.simulation import Walk
    from gemanrestore.chains.simulation_kernels import AliasTable
    from gemanrestore.rng import Seed


class MarkovChain:
    r"""A Markov chain on finitely many states, with :math:`P_{ij} = \Pr(X_{t+1} = j \mid X_t = i)`.

    Parameters
    ----------
    matrix : array_like or sparse matrix, shape (n, n)
        The transition matrix P. Each row must sum to 1, up to the rounding error of its dtype.
        A DataFrame's columns are matched to its rows by label.
    states : sequence, optional
        Labels of the states, which starts, targets and paths then use. The default is a
        DataFrame's labels, or 0, 1, ... A DataFrame with these labels is reordered to match them.

    Notes
    -----
    A *start* is a state, a list of probabilities, or a mapping or Series from states to
    probabilities. None means the first state. A quantity that does not exist raises a `ValueError`
    with the reason.

    References
    ----------
    .. [1] O. Häggström, "Finite Markov Chains and Algorithmic Applications", Cambridge University
           Press, 2002.

    Examples
    --------
    >>> weather = MarkovChain([[0.5, 0.5], [0.1, 0.9]], states=["rain", "sun"])
    >>> weather.stationary.round(4)
    array([0.1667, 0.8333])
    >>> weather.distribution("rain", 2)
    array([0.3, 0.7])
    >>> weather.mixing_time(0.01)
    5
    """

    def __init__(self, matrix: MatrixLike, states: Labels = None) -> None:
        validated = validate_labelled_matrix("the matrix", matrix, states)
        self._matrix, self.state_space, self._tolerance = validated
        validation.check_row_sums("the matrix", self._matrix, self._tolerance, self.states)
        if self._tolerance > validation.FLOAT64_TOLERANCE:
            arrays.normalize_rows(self._matrix)
        set_read_only(self._matrix if isinstance(self._matrix, np.ndarray) else self._matrix.data)

    # Constructors

    @classmethod
    def metropolis_hastings(
        cls, weights: ArrayLike, proposal: MatrixLike | Self | None = None, states: Labels = None
    ) -> Self:
        r"""Build the Metropolis-Hastings chain for a target distribution.

        .. math:: P_{ij} = Q_{ij} \min(1, w_j Q_{ji} / (w_i Q_{ij})), \quad j \ne i.

        Parameters
        ----------
        weights : array_like, shape (n,)
            The unnormalized target w. A state of weight 0 accepts every proposal to leave it.
            A Series is matched to the states by label.
        proposal : array_like, sparse matrix or MarkovChain, optional
            The matrix Q, which need not be symmetric. The default is uniform on the other states.
        states : sequence, optional
            Labels of the states. The default is those of the proposal, or else of the weights.

        Returns
        -------
        MarkovChain
            A chain in detailed balance with w. Its matrix is sparse if Q is.

        References
        ----------
        .. [1] W. K. Hastings, "Monte Carlo Sampling Methods Using Markov Chains and Their
               Applications", Biometrika 57(1), 97-109, 1970.

        Examples
        --------
        >>> MarkovChain.metropolis_hastings([1, 2, 3, 4]).stationary
        array([0.1, 0.2, 0.3, 0.4])
        """
        target = validation.validate_weights("weights", weights)
        if target.ndim != 1:
            raise ValueError(f"weights must be one-dimensional; got shape {target.shape}")
        if proposal is None:
            proposal = transition_matrices.build_uniform_proposal(len(target))
        if isinstance(proposal, MarkovChain):
            if states is None and not isinstance(proposal.states, range):
                states = proposal.states
            proposal = proposal.matrix
        try:
            chain = cls(proposal, states)
        except ValueError as error:
            raise ValueError(str(error).replace("the matrix", "the proposal")) from None
        if len(chain) != len(target):
            raise ValueError(f"there are {len(target)} weights but {len(chain)} proposal rows")
        labels = chain.states
        for axis in get_axis_labels(weights):
            if order := match_labels("the states and the weights", labels, axis):
                target = target[order]
            elif states is None and is_default_axis(labels):
                labels = axis
        matrix = transition_matrices.build_metropolis_hastings(target, chain.graph)
        return cls(chain._match_format(matrix), labels)

    @classmethod
    def gibbs(cls, joint: ArrayLike, scan: str = "random") -> Self:
        """Build the Gibbs sampler of a joint distribution.

        Parameters
        ----------
        joint : array_like
            Unnormalized probabilities, with one axis, or one MultiIndex level, per variable.
        scan : {"random", "systematic"}, default "random"
            A step of the random scan resamples one uniformly chosen variable from its full
            conditional. A step of the systematic scan resamples every variable in turn.

        Returns
        -------
        MarkovChain
            A chain whose states are the positive entries of `joint`, as tuples of indices or, for
            a pandas object, of labels.

        Examples
        --------
        >>> [MarkovChain.gibbs([[1, 2], [3, 4]], s).is_reversible for s in ("random", "systematic")]
        [True, False]
        """
        table = np.atleast_1d(validation.validate_weights("joint", joint))
        cells = np.argwhere(table)
        arrays.check_dense_size("the Gibbs matrix", len(cells), len(cells))
        axes = get_axis_labels(joint) or [range(length) for length in table.shape]
        states = transition_matrices.label_cells(cells, axes)
        codes = np.column_stack([encode_states(values)[1] for values in zip(*states, strict=True)])
        return cls(transition_matrices.build_gibbs(codes, table[table > 0], scan), states)

    @classmethod
    def random_walk(cls, graph: Graph | MatrixLike, lazy: float = 0.0) -> Self:
        r"""Build the random walk on a graph.

        .. math:: P_{ij} = (1 - \ell) A_{ij} / \sum_k A_{ik} + \ell \delta_{ij}.

        Parameters
        ----------
        graph : Graph, array_like or sparse matrix
            The graph, or its weighted adjacency matrix A.
        lazy : float, default 0
            The probability :math:`\ell` of staying at the current vertex.

        Returns
        -------
        MarkovChain
            The walk. Its matrix is sparse for a sparse `graph`, and above 1,000 vertices.

        Examples
        --------
        >>> MarkovChain.random_walk([[0, 1, 0], [1, 0, 1], [0, 1, 0]]).stationary
        array([0.25, 0.5 , 0.25])
        """
        is_sparse, graph = sparse.issparse(graph), to_graph(graph)
        matrix = transition_matrices.build_random_walk(graph, lazy)
        return cls(matrix if is_sparse or graph.size > 1000 else matrix.toarray(), graph.vertices)

    @classmethod
    def estimate(cls, path: Iterable[Any], states: Labels = None, pseudocount: float = 0.0) -> Self:
        r"""Estimate a chain from observed paths.

        With :math:`N_{ij}` observed transitions from i to j, and the pseudocount c,

        .. math:: P_{ij} = (N_{ij} + c) / \sum_k (N_{ik} + c).

        Parameters
        ----------
        path : sequence
            A sequence of states, or several paths as lists, as Series or as the rows of an array.
        states : sequence, optional
            All states, in order. The default is the observed states, sorted.
        pseudocount : float, default 0
            Added to every count. A state with no observed transition requires a positive value.

        Returns
        -------
        MarkovChain
            The estimate, which maximizes the likelihood if `pseudocount` is 0.

        Examples
        --------
        >>> MarkovChain.estimate("aabab").matrix.round(2)
        array([[0.33, 0.67],
               [1.  , 0.  ]])
        """
        return cls(*transition_matrices.estimate_matrix(path, states, pseudocount))

    # Structure

    @property
    def matrix(self) -> Matrix:
        """The read-only transition matrix. It is a CSR array if the input was sparse.

        Examples
        --------
        >>> MarkovChain([[0, 1], [1, 0]]).matrix[0]
        array([0., 1.])
        """
        return self._matrix

    @property
    def states(self) -> Sequence[Any]:
        """The labels of the states, in the order of the rows.

        Examples
        --------
        >>> MarkovChain([[0, 1], [1, 0]], states=["on", "off"]).states
        ('on', 'off')
        """
        return self.state_space.labels

    def __len__(self) -> int:
        return self.state_space.size

    @cached_property
    def graph(self) -> Sparse:
        """The transition graph: the positive entries of P, as a CSR array.

        Examples
        --------
        >>> MarkovChain([[0.5, 0.5], [0, 1]]).graph.nnz
        3
        """
        return arrays.to_sparse(self._matrix)

    @property
    def classes(self) -> list[list[Any]]:
        """The communicating classes, in order of their first state.

        Examples
        --------
        >>> MarkovChain([[0.5, 0.5], [0, 1]]).classes
        [[0], [1]]
        """
        return self._list_classes(self._structure.sizes > 0)

    @property
    def closed_classes(self) -> list[list[Any]]:
        """The classes that the chain cannot leave. Their states are the recurrent states.

        Examples
        --------
        >>> MarkovChain([[0.5, 0.5], [0, 1]]).closed_classes
        [[1]]
        """
        return self._list_classes(self._structure.is_closed)

    @property
    def transient_states(self) -> list[Any]:
        """The states that the chain visits only finitely often.

        Examples
        --------
        >>> MarkovChain([[0.5, 0.5], [0, 1]]).transient_states
        [0]
        """
        return self._list_states(np.flatnonzero(~self._structure.is_recurrent))

    @property
    def absorbing_states(self) -> list[Any]:
        """The states that the chain cannot leave.

        Examples
        --------
        >>> MarkovChain([[0.5, 0.5], [0, 1]]).absorbing_states
        [1]
        """
        is_absorbing = self._structure.is_closed & (self._structure.sizes == 1)
        return self._list_states(self._structure.first_states[is_absorbing])

    @property
    def is_irreducible(self) -> bool:
        """Whether every state is reachable from every other.

        Examples
        --------
        >>> MarkovChain([[0, 1], [1, 0]]).is_irreducible
        True
        """
        return bool(self._structure.class_count == 1)

    @property
    def is_absorbing(self) -> bool:
        """Whether the chain reaches an absorbing state with probability 1, from any start.

        Examples
        --------
        >>> MarkovChain([[0.5, 0.5], [0, 1]]).is_absorbing
        True
        """
        return bool((self._structure.sizes[self._structure.is_closed] == 1).all())

    @property
    def periods(self) -> list[int]:
        """The gcd of the cycle lengths in each of the `classes`, or 0 for a class with no cycle.

        Examples
        --------
        >>> MarkovChain([[0, 1, 0], [0, 0, 1], [0, 1, 0]]).periods
        [0, 2]
        """
        return list(self._structure.periods.tolist())

    @property
    def period(self) -> int:
        """The least common multiple of the periods of the closed classes.

        Examples
        --------
        >>> MarkovChain([[0, 1], [1, 0]]).period
        2
        """
        return math.lcm(*np.unique(self._structure.periods[self._structure.is_closed]).tolist())

    @property
    def is_aperiodic(self) -> bool:
        """Whether the `period` is 1.

        Examples
        --------
        >>> MarkovChain([[0, 1], [1, 0]]).is_aperiodic
        False
        """
        return self.period == 1

    @property
    def is_ergodic(self) -> bool:
        """Whether the chain is irreducible and aperiodic.

        Examples
        --------
        >>> MarkovChain([[0.5, 0.5], [1, 0]]).is_ergodic
        True
        """
        return self.is_irreducible and self.is_aperiodic

    # Stationary distributions and detailed balance

    @property
    def stationary(self) -> Floats:
        r"""The unique distribution with :math:`\pi P = \pi`.

        It requires one closed class. With several, use `stationary_distributions`.

        References
        ----------
        .. [1] W. K. Grassmann, M. I. Taksar and D. P. Heyman, "Regenerative Analysis and Steady
               State Distributions for Markov Chains", Operations Research 33(5), 1107-1116, 1985.

        Examples
        --------
        >>> MarkovChain([[0.75, 0.25], [1, 0]]).stationary
        array([0.8, 0.2])
        """
        self._require_one_closed_class("the stationary distribution is not unique")
        return self._stationary_by_class

    @cached_property
    def stationary_distributions(self) -> Floats:
        """One stationary distribution per closed class, as rows. All others are their mixtures.

        Examples
        --------
        >>> MarkovChain([[1, 0], [0, 1]]).stationary_distributions.tolist()
        [[1.0, 0.0], [0.0, 1.0]]
        """
        closed_indices = np.flatnonzero(self._structure.is_closed)
        arrays.check_dense_size("the stationary distributions", len(closed_indices), len(self))
        is_member = self._structure.class_indices == closed_indices[:, None]
        return set_read_only(np.where(is_member, self._stationary_by_class, 0))

    @property
    def is_reversible(self) -> bool:
        r"""Whether :math:`\pi_i P_{ij} = \pi_j P_{ji}` for all i, j and stationary :math:`\pi`.

        Examples
        --------
        >>> MarkovChain([[0, 1, 0], [0, 0, 1], [1, 0, 0]]).is_reversible
        False
        """
        return bool(self._balance_solution[1][self._structure.is_closed].all())

    def detailed_balance(self) -> balance.DetailedBalance:
        r"""Test detailed balance, :math:`\pi_i P_{ij} = \pi_j P_{ji}`.

        Returns
        -------
        DetailedBalance
            Whether it holds and, if it does not, the pair of states with the largest violation.

        Examples
        --------
        >>> MarkovChain([[0, 1, 0], [0, 0, 1], [1, 0, 0]]).detailed_balance().pair
        (0, 1)
        """
        if self.is_reversible:
            return balance.DetailedBalance(True)
        return balance.find_max_imbalance(self.graph, self._stationary_by_class, self.states)

    def reversed(self) -> Self:
        r"""Return the time reversal, :math:`P^*_{ij} = \pi_j P_{ji} / \pi_i`.

        Returns
        -------
        MarkovChain
            The reversed chain. It exists only if there are no transient states.

        Examples
        --------
        >>> MarkovChain([[0, 1, 0], [0, 0, 1], [1, 0, 0]]).reversed().matrix[0]
        array([0., 0., 1.])
        """
        if not self._structure.is_recurrent.all():
            states = format_classes([self.transient_states])
            raise ValueError(f"the chain cannot be reversed: it has the transient states {states}")
        if self.is_reversible:
            return self
        flows = (self.graph.T @ sparse.diags_array(self._stationary_by_class)).tocsr()
        if flows.count_nonzero() < self.graph.nnz:
            raise ValueError("the chain cannot be reversed: some flows pi_i P_ij underflow")
        return type(self)(self._match_format(arrays.normalize_rows(flows)), self.states)

    # Convergence

    def distribution(self, start: Start, steps: int | Iterable[int]) -> Floats:
        r"""Compute the distribution at time t, :math:`\pi_t = \pi_0 P^t`.

        Parameters
        ----------
        start : state, array_like or mapping
            The initial state, or the initial distribution :math:`\pi_0`.
        steps : int or iterable of int
            The time t, or several times.

        Returns
        -------
        ndarray, shape (state,) or (time, state)
            The distribution at each time.

        Examples
        --------
        >>> MarkovChain([[0.5, 0.5], [0, 1]]).distribution(0, 2)
        array([0.25, 0.75])
        """
        initial = self.state_space.to_distribution(start)
        return np.asarray(self._evaluate_at_times(initial, steps, lambda pi: pi, len(self)))

    def distance(self, steps: int | Iterable[int], start: Start = None) -> Any:
        r"""Compute the total-variation distance from :math:`\pi_t` to the stationary distribution.

        Parameters
        ----------
        steps : int or iterable of int
            The time t, or several times.
        start : state, array_like or mapping, optional
            The initial state or distribution. The default gives the maximum over initial states,
            :math:`d(t) = \max_i \| P^t(i, \cdot) - \pi \|_{TV}`.

        Returns
        -------
        float or ndarray of shape (time,)
            The distance at each time.

        Examples
        --------
        >>> MarkovChain([[0.5, 0.5], [0, 1]]).distance(range(3))
        array([1.  , 0.5 , 0.25])
        """
        if start is None:
            arrays.check_dense_size("the distance from the worst start", len(self), len(self))
        initial = np.eye(len(self)) if start is None else self.state_space.to_distribution(start)
        compute_distance = partial(mixing.total_variation, self.stationary)
        return self._evaluate_at_times(initial, steps, lambda pi: compute_distance(pi).max(), 1)

    def mixing_time(self, epsilon: float = 0.25) -> int:
        r"""Compute the mixing time, :math:`\min \{t : d(t) \le \epsilon\}`.

        Parameters
        ----------
        epsilon : float, default 0.25
            The bound on d(t), the `distance` from the worst start. From 1e-12 to 1.

        Returns
        -------
        int
            The mixing time. It exists only with one closed class, which is aperiodic.

        Examples
        --------
        >>> MarkovChain([[0.5, 0.5], [0, 1]]).mixing_time(0.01)
        7
        """
        epsilon = validate_float("epsilon", epsilon, 1e-12, 1)
        self._require_convergence("there is no mixing time")
        matrix = to_dense(self._matrix, "the mixing time")
        return mixing.compute_mixing_time(matrix, self.stationary, epsilon)

    @cached_property
    def eigenvalues(self) -> NDArray[Any]:
        """The eigenvalues of P, by decreasing modulus. The dtype is real if they all are.

        Examples
        --------
        >>> MarkovChain([[0.5, 0.5], [0, 1]]).eigenvalues
        array([1. , 0.5])
        """
        reversible = self._balance_solution[1]
        values = spectrum.compute_eigenvalues(self._matrix, self._structure, reversible)
        return set_read_only(values)

    @cached_property
    def spectral_gap(self) -> float:
        r"""The absolute gap :math:`1 - |\lambda_2|`: 0 with a period or several closed classes.

        Examples
        --------
        >>> MarkovChain([[0.75, 0.25], [0, 1]]).spectral_gap
        0.25
        """
        if self._structure.is_closed.sum() > 1 or self.period > 1:
            return 0.0
        return spectrum.compute_spectral_gap(self._matrix, self.eigenvalues)

    # Hitting and absorption

    def hitting_probabilities(self, targets: object) -> Floats:
        """Compute the probability of ever reaching a set of states.

        It is the minimal solution of :math:`h = P h` outside the targets, with h = 1 on them.

        Parameters
        ----------
        targets : state or iterable of states
            The states to reach.

        Returns
        -------
        ndarray, shape (state,)
            The probability from each initial state.

        Examples
        --------
        >>> MarkovChain([[1, 0, 0], [0.25, 0, 0.75], [0, 0, 1]]).hitting_probabilities(2)
        array([0.  , 0.75, 1.  ])
        """
        return hitting.compute_hitting_probabilities(self.graph, self.state_space.to_mask(targets))

    def hitting_times(self, targets: object) -> Floats:
        """Compute the mean number of steps to reach a set of states.

        It is the minimal solution of :math:`k = 1 + P k` outside the targets, with k = 0 on them.

        Parameters
        ----------
        targets : state or iterable of states
            The states to reach.

        Returns
        -------
        ndarray, shape (state,)
            The mean time from each initial state: inf where the hitting probability is below 1.

        Examples
        --------
        >>> MarkovChain([[0.75, 0.25], [1, 0]]).hitting_times(1)
        array([4., 0.])
        """
        return hitting.compute_hitting_times(self.graph, self.state_space.to_mask(targets))

    @cached_property
    def return_times(self) -> Floats:
        r"""The mean return time of each state: :math:`1 / \pi_i`, or inf if it is transient.

        Examples
        --------
        >>> MarkovChain([[0.75, 0.25], [1, 0]]).return_times
        array([1.25, 5.  ])
        """
        with np.errstate(divide="ignore", over="ignore"):
            return set_read_only(1 / self._stationary_by_class)

    @cached_property
    def absorption_times(self) -> Floats:
        """The mean number of steps to reach a closed class, from each state.

        Examples
        --------
        >>> MarkovChain([[0.75, 0.25], [0, 1]]).absorption_times
        array([4., 0.])
        """
        times = hitting.compute_hitting_times(self.graph, self._structure.is_recurrent)
        return set_read_only(times)

    @cached_property
    def absorption_probabilities(self) -> Floats:
        """The probability of absorption in each closed class, shaped (state, closed class).

        Examples
        --------
        >>> MarkovChain([[1, 0, 0], [0.25, 0, 0.75], [0, 0, 1]]).absorption_probabilities[1]
        array([0.25, 0.75])
        """
        return set_read_only(hitting.compute_absorption_probabilities(self._structure))

    @cached_property
    def quasi_stationary(self) -> Floats:
        r"""The long-run distribution given no absorption. It is 0 on the closed classes.

        It solves :math:`\nu Q = \rho \nu`, where Q is the block of P on the transient states and
        :math:`\rho` is its spectral radius.

        Examples
        --------
        >>> MarkovChain([[0.2, 0.6, 0.2], [0.2, 0.6, 0.2], [0, 0, 1]]).quasi_stationary
        array([0.25, 0.75, 0.  ])
        """
        return set_read_only(spectrum.compute_quasi_stationary(self._matrix, self._structure))

    # Simulation and reports

    def walk(self, start: Start = None, rng: Seed = None, *, paths: int | None = None) -> Walk:
        """Start a simulation that can be continued, and that counts its visits.

        Parameters
        ----------
        start : state, array_like or mapping, optional
            The initial state or distribution. The default is the first state.
        rng : int or numpy.random.Generator, optional
            The seed. By default one is drawn, and stored in the result.
        paths : int, optional
            The number of independent paths. The default is one, with no path axis in the arrays.

        Returns
        -------
        Walk
            The simulation at time 0.

        Examples
        --------
        >>> walk = MarkovChain([[0, 1], [1, 0]]).walk(start=0, rng=0)
        >>> walk.run(3), walk.run(1), walk.counts
        (array([1, 0, 1]), array([0]), array([3, 2]))
        """
        from gemanrestore.chains.simulation import Walk

        initial = self.state_space.to_distribution(start)
        return Walk(self.state_space, self._alias_table, initial, paths, rng)

    def simulate(
        self, steps: int, start: Start = None, rng: Seed = None, *, paths: int | None = None
    ) -> NDArray[Any]:
        """Simulate a path, or several independent paths.

        Parameters
        ----------
        steps : int
            The number of transitions.
        start : state, array_like or mapping, optional
            The initial state or distribution. The default is the first state.
        rng : int or numpy.random.Generator, optional
            The seed.
        paths : int, optional
            The number of paths. The default is one, with no path axis in the result.

        Returns
        -------
        ndarray, shape (steps + 1,) or (paths, steps + 1)
            The labels of the visited states, beginning with the start.

        Examples
        --------
        >>> MarkovChain([[0, 1], [1, 0]], states="ab").simulate(3, start="b").tolist()
        ['b', 'a', 'b', 'a']
        """
        return self.walk(start, rng, paths=paths).preview(steps)

    def report(self, epsilon: float = 0.25) -> ChainReport:
        """Compute the classes, stationary distributions, absorption and convergence of the chain.

        Parameters
        ----------
        epsilon : float, default 0.25
            The total-variation distance that defines the mixing time.

        Returns
        -------
        ChainReport
            The results. It prints as the report of ``gemanrestore chain``.

        Examples
        --------
        >>> MarkovChain([[0.5, 0.5], [0, 1]]).report().results["mixing_time"]
        2
        """
        epsilon = validate_float("epsilon", epsilon, 1e-12, 1)
        queries = {name: partial(getattr, self, name) for name in REPORTED_ATTRIBUTES} | {
            "detailed_balance": lambda: asdict(self.detailed_balance()),
            "mixing_time": lambda: self.mixing_time(epsilon),
        }
        return ChainReport(self._matrix, epsilon, queries)

    def __repr__(self) -> str:
        return f"MarkovChain({len(self):,} states, {self.graph.nnz:,} possible transitions)"

    def _repr_html_(self) -> str:
        return format_html([repr(self), build_matrix_table(self.states, self._matrix)])

    @cached_property
    def _structure(self) -> ClassStructure:
        return ClassStructure(self.graph)

    @cached_property
    def _alias_table(self) -> AliasTable:
        from gemanrestore.chains.simulation_kernels import build_alias_table

        return build_alias_table(self.graph)

    @cached_property
    def _balance_solution(self) -> tuple[Floats, Mask]:
        return balance.solve_detailed_balance(self._structure, max(1e-10, 8 * self._tolerance))

    @cached_property
    def _stationary_by_class(self) -> Floats:
        """The sum of the closed classes' stationary distributions, whose supports are disjoint."""
        pi = self._structure.is_recurrent.astype(float)
        is_unsolved = self._structure.is_closed & (self._structure.sizes > 1)
        if len(self) > arrays.MAX_DENSE_STATES:  # a reversible class requires no elimination
            log_weights, is_reversible = self._balance_solution
            pi *= balance.normalize_log_weights(log_weights, self._structure.class_indices)
            is_unsolved &= ~is_reversible
        for members in self._structure.get_members(is_unsolved):
            block = to_dense(self._matrix, "the stationary distribution", members)
            pi[members] = solve_stationary(block)
        return set_read_only(pi)

    def _list_states(self, indices: arrays.Indices) -> list[Any]:
        return list(self.state_space.get_labels(indices).tolist())

    def _list_classes(self, mask: Mask) -> list[list[Any]]:
        return [self._list_states(members) for members in self._structure.get_members(mask)]

    def _require_one_closed_class(self, message: str) -> None:
        if self._structure.is_closed.sum() > 1:
            classes = format_classes(self.closed_classes)
            raise ValueError(f"{message}: the chain has several closed classes, {classes}")

    def _require_convergence(self, message: str) -> None:
        """Raise ValueError, starting with `message`, unless pi_t has one limit for all starts."""
        self._require_one_closed_class(message)
        if self.period > 1:
            reason = f"the chain has period {self.period}, so its distribution need not converge"
            raise ValueError(f"{message}: {reason}")

    def _match_format(self, matrix: Sparse) -> Matrix:
        """Return `matrix`, converted to a dense array if this chain's matrix is dense."""
        return matrix.toarray() if isinstance(self._matrix, np.ndarray) else matrix

    def _evaluate_at_times(
        self, initial: Floats, steps: Any, function: Callable[[Floats], Any], output_size: int
    ) -> Any:
        """Return ``function(initial @ P^t)`` at one time, or stacked over several times."""
        arrays.check_dense_size("this number of times", operator.length_hint(steps), output_size)
        times = [validate_integer("steps", t) for t in (steps if np.iterable(steps) else [steps])]
        sorted_times = sorted(set(times))
        distributions = mixing.evolve_distributions(self._matrix, initial, sorted_times)
        results = dict(zip(sorted_times, map(function, distributions), strict=True))
        return np.array([results[t] for t in times]) if np.iterable(steps) else results[times[0]]
