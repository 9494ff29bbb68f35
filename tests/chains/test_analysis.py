import math

import exact_chains as exact
import numpy as np
import pytest
from exact_chains import FOUR_STATES, build_birth_death_matrix, transition_matrices
from hypothesis import given, settings
from numpy.testing import assert_allclose
from scipy import sparse

from gemanrestore import MarkovChain
from gemanrestore.chains import Graph, mixing, total_variation


@pytest.mark.parametrize("matrix_type", [np.array, sparse.coo_array, sparse.csr_matrix])
def test_markov_chain_analyses_four_state_example(matrix_type):
    chain = MarkovChain(matrix_type(FOUR_STATES))
    assert chain.is_absorbing and not chain.is_irreducible and not chain.is_ergodic
    assert chain.classes == [[0, 1, 2], [3]] and chain.closed_classes == [[3]]
    assert chain.transient_states == [0, 1, 2] and chain.absorbing_states == [3]
    assert chain.stationary.tolist() == [0, 0, 0, 1]
    assert_allclose(chain.eigenvalues, [1, 0.9, 0.1, 0.1], atol=1e-7)
    assert chain.spectral_gap == pytest.approx(0.1)
    assert_allclose(chain.absorption_times, [10, 10, 10, 0])
    assert_allclose(chain.distance(range(30)), 0.9 ** np.arange(30))
    assert chain.mixing_time(0.25) == 14
    assert_allclose(chain.quasi_stationary, [3 / 16, 9 / 16, 1 / 4, 0])


@settings(max_examples=100)
@given(transition_matrices())
def test_classes_and_periods_agree_with_their_definitions(matrix):
    chain, is_reachable = MarkovChain(matrix), exact.compute_reachability(matrix)
    classes = sorted({tuple(np.flatnonzero(row)) for row in is_reachable & is_reachable.T})
    assert chain.classes == [list(c) for c in classes]
    assert chain.closed_classes == [list(c) for c in classes if is_reachable[c[0]].sum() == len(c)]
    can_return = [np.linalg.matrix_power(matrix > 0, t).diagonal() for t in range(25)]
    assert chain.periods == [
        math.gcd(*(t for t in range(25) if can_return[t][c[0]])) for c in classes
    ]


@settings(max_examples=100)
@given(transition_matrices())
def test_stationary_distributions_have_full_relative_accuracy(matrix):
    chain = MarkovChain(matrix)
    for distribution, members in zip(
        chain.stationary_distributions, chain.closed_classes, strict=True
    ):
        assert_allclose(distribution @ matrix, distribution, rtol=1e-11, atol=1e-290)
        expected = np.zeros(len(matrix))
        expected[members] = exact.solve_stationary(matrix[np.ix_(members, members)])
        assert_allclose(distribution, expected, rtol=1e-11, atol=1e-290)


@settings(max_examples=100)
@given(transition_matrices())
def test_hitting_and_absorption_match_rational_arithmetic(matrix):
    chain, system = MarkovChain(matrix), exact.subtract_from_identity(matrix)
    if transient := chain.transient_states:
        block = system[np.ix_(transient, transient)]
        times = exact.solve_linear_system(block, [1] * len(transient))
        assert_allclose(chain.absorption_times[transient], times, rtol=1e-11)
        for k, members in enumerate(chain.closed_classes):
            probabilities = exact.solve_linear_system(
                block, -system[np.ix_(transient, members)].sum(axis=1)
            )
            actual = chain.absorption_probabilities[transient, k]
            assert_allclose(actual, probabilities, rtol=1e-11, atol=1e-290)
    ancestors = 1 + np.flatnonzero(exact.compute_reachability(matrix)[1:, 0])
    expected = np.eye(len(matrix))[0]
    expected[ancestors] = exact.solve_linear_system(
        system[np.ix_(ancestors, ancestors)], -system[ancestors, 0]
    )
    assert_allclose(chain.hitting_probabilities(0), expected, rtol=1e-11, atol=1e-290)


@given(transition_matrices(scales=[0], structures=["irreducible"]))
def test_return_times_and_reversed_satisfy_their_identities(matrix):
    chain = MarkovChain(matrix)
    assert chain.return_times[0] == pytest.approx(1 + matrix[0] @ chain.hitting_times(0))
    flows = chain.stationary[:, None] * matrix
    assert_allclose(chain.stationary[:, None] * chain.reversed().matrix, flows.T)
    assert chain.is_reversible == np.allclose(flows, flows.T, atol=1e-12)
    assert chain.detailed_balance().imbalance == pytest.approx((flows - flows.T).max(), abs=1e-12)


def test_hitting_times_are_infinite_when_probability_is_below_one():
    chain = MarkovChain([[0, 1, 0], [1e-130, 0, 1], [0, 0, 1]], states="abc")
    assert chain.hitting_times("a").tolist() == [0, np.inf, np.inf]
    assert chain.hitting_probabilities("a").tolist() == [1, 1e-130, 0]
    assert chain.hitting_times(["a", "c"]).tolist() == [0, 1, 0]


def test_gth_solver_is_accurate_with_blocked_elimination():
    rng = np.random.default_rng(0)
    weights = 10 ** rng.uniform(-130, 0, 150)
    proposal = rng.dirichlet(np.ones(150), 150)
    chain = MarkovChain.metropolis_hastings(weights, proposal)
    assert_allclose(chain.stationary, weights / weights.sum(), rtol=1e-12)
    times = MarkovChain(proposal).hitting_times(0)
    assert_allclose(times[1:], np.linalg.solve(np.eye(149) - proposal[1:, 1:], np.ones(149)))


def test_gth_solver_handles_barrier_below_smallest_float():
    uphill, downhill = [1e-130] * 4, [0.5] * 4
    chain = MarkovChain(build_birth_death_matrix(uphill + downhill, downhill + uphill))
    assert_allclose(
        chain.stationary[[0, 1, 2, 7, 8]], [0.5, 1e-130, 2e-260, 1e-130, 0.5], rtol=1e-11
    )
    absorbing = MarkovChain(
        build_birth_death_matrix([0, *downhill, *uphill, 1e-130], [1e-130, *uphill, *downhill, 0])
    )
    assert_allclose(absorbing.absorption_probabilities[5], [0.5, 0.5], rtol=1e-11)
    assert absorbing.absorption_times[5] == np.inf


def test_stationary_is_accurate_when_range_exceeds_float64():
    chain = MarkovChain(build_birth_death_matrix([0.9] * 499, [0.1] * 499))
    assert_allclose(chain.stationary[:-200:-1], 8 / 9 * (1 / 9) ** np.arange(199), rtol=1e-10)
    assert chain.is_reversible
    assert chain.spectral_gap == pytest.approx(1 - 0.6 * math.cos(math.pi / 500))


@pytest.mark.parametrize("epsilon", [1e-3, 1e-14, 1e-130])
def test_mixing_time_and_spectral_gap_resolve_small_probabilities(epsilon):
    chain = MarkovChain([[1 - epsilon, epsilon], [2 * epsilon, 1 - 2 * epsilon]])
    assert chain.is_ergodic
    assert_allclose(chain.stationary, [2 / 3, 1 / 3])
    assert_allclose(chain.spectral_gap, 3 * epsilon, rtol=1e-8)
    expected = math.log(3 / 8) / math.log1p(-3 * epsilon)
    assert chain.mixing_time() == pytest.approx(expected, rel=1e-10, abs=1)
    assert_allclose(MarkovChain([[epsilon, 1 - epsilon], [1, 0]]).spectral_gap, epsilon, rtol=1e-8)


def test_detailed_balance_detects_small_imbalance():
    chain = MarkovChain([[0.5, 0.5, 1e-130], [0.5, 0.5, 0], [0, 1, 0]])
    balance = chain.detailed_balance()
    assert not balance and 2 in balance.pair
    assert_allclose(balance.imbalance, 0.5e-130)


@given(transition_matrices(scales=[0]))
def test_distribution_and_mixing_time_match_matrix_powers(matrix):
    chain, start = MarkovChain(matrix), np.full(len(matrix), 1 / len(matrix))
    times = [7, 0, 1000, 1, 7]
    expected = [start @ np.linalg.matrix_power(matrix, t) for t in times]
    assert_allclose(chain.distribution(start, times), expected, atol=1e-12)
    moduli = np.sort(abs(np.linalg.eigvals(matrix)))
    assert chain.spectral_gap == pytest.approx(1 - moduli[-2], abs=0.01)
    if chain.spectral_gap:
        time = chain.mixing_time(0.01)
        previous_distance, distance = (
            total_variation(np.linalg.matrix_power(matrix, t), chain.stationary).max()
            for t in (time - 1, time)
        )
        assert previous_distance > 0.01 >= distance


def test_mixing_time_is_unchanged_when_powers_are_recomputed(monkeypatch):
    chain = MarkovChain.random_walk(Graph.cycle(40), lazy=0.5)
    expected = chain.mixing_time()
    monkeypatch.setattr(mixing, "MAX_STORED_POWER_BYTES", 0)
    assert chain.mixing_time() == expected
    assert chain.distance(expected) <= 0.25 < chain.distance(expected - 1)


@settings(max_examples=100)
@given(transition_matrices(structures=["reducible", "periodic"], scales=[0, 0, 14]))
def test_quasi_stationary_is_dominant_eigenvector(matrix):
    chain = MarkovChain(matrix)
    transitions = matrix[np.ix_(chain.transient_states, chain.transient_states)]
    if not np.linalg.matrix_power(transitions > 0, 8).any():
        with pytest.raises(ValueError, match="distribution does not exist"):
            _ = chain.quasi_stationary
        return
    distribution = chain.quasi_stationary[chain.transient_states]
    rate = (distribution @ transitions).sum()
    assert distribution.sum() == pytest.approx(1) and distribution.min() >= 0
    assert_allclose(distribution @ transitions, rate * distribution, rtol=1e-6, atol=1e-12)
    assert rate == pytest.approx(abs(np.linalg.eigvals(transitions)).max(), abs=1e-4)


def test_quasi_stationary_handles_equal_decay_rates():
    in_series = MarkovChain(build_birth_death_matrix([0.5] * 30, [0] * 30))
    assert in_series.quasi_stationary.tolist() == [0] * 29 + [1, 0]
    with pytest.raises(ValueError, match="not unique"):
        _ = MarkovChain([[0.5, 0, 0.5], [0, 0.5, 0.5], [0, 0, 1]]).quasi_stationary


def test_markov_chain_raises_for_undefined_quantities():
    with pytest.raises(ValueError, match="period 2"):
        MarkovChain([[0, 1], [1, 0]]).mixing_time()
    reducible = MarkovChain(np.eye(2), states=["in", "out"])
    for query in (
        lambda: reducible.stationary,
        reducible.mixing_time,
        lambda: reducible.distance(1),
    ):
        with pytest.raises(ValueError, match=r"closed classes, \{in\}, \{out\}"):
            query()
    with pytest.raises(ValueError, match="transient states"):
        MarkovChain(FOUR_STATES).reversed()


def test_markov_chain_accepts_single_state():
    chain = MarkovChain([[1]])
    assert chain.is_ergodic and chain.is_reversible
    assert (chain.mixing_time(), chain.spectral_gap, chain.stationary.tolist()) == (0, 1, [1])


def test_markov_chain_keeps_large_matrix_sparse():
    chain = MarkovChain.random_walk(Graph.grid(150, 200))
    assert sparse.issparse(chain.matrix) and chain.is_irreducible and chain.period == 2
    assert np.count_nonzero(chain.distribution(0, 2)) == 4
    degrees = np.diff(chain.matrix.indptr)
    assert_allclose(chain.stationary, degrees / degrees.sum())
    for query in (lambda: chain.hitting_times(0), lambda: chain.eigenvalues):
        with pytest.raises(ValueError, match="limit for dense arrays"):
            query()
    with pytest.raises(ValueError, match="steps must be at most"):
        chain.distribution(0, 10**12)
