import numpy as np
import pytest
from exact_chains import transition_matrices
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from gemanrestore import MarkovChain
from gemanrestore.chains import Graph


def test_metropolis_hastings_defaults_to_uniform_proposal():
    expected = [
        [0, 1 / 3, 1 / 3, 1 / 3],
        [1 / 6, 1 / 6, 1 / 3, 1 / 3],
        [1 / 9, 2 / 9, 1 / 3, 1 / 3],
        [1 / 12, 1 / 6, 1 / 4, 1 / 2],
    ]
    assert_allclose(MarkovChain.metropolis_hastings([1, 2, 3, 4]).matrix, expected)
    assert MarkovChain.metropolis_hastings([5, 5]).period == 2
    assert MarkovChain.metropolis_hastings([3]).matrix.tolist() == [[1]]


@settings(max_examples=100)
@given(transition_matrices(), st.sampled_from([1, 14, 130]), st.integers(0, 1000), st.booleans())
def test_metropolis_hastings_satisfies_detailed_balance(proposal, scale, seed, as_sparse):
    weights = 10 ** np.random.default_rng(seed).uniform(-scale, 0, len(proposal))
    proposal_matrix = sparse.csr_array(proposal) if as_sparse else proposal
    chain = MarkovChain.metropolis_hastings(weights, proposal_matrix)
    assert sparse.issparse(chain.matrix) == as_sparse
    flows, proposed_flows = weights[:, None] * chain.graph.toarray(), weights[:, None] * proposal
    assert_allclose(flows, flows.T, rtol=1e-13)
    off_diagonal = ~np.eye(len(weights), dtype=bool)
    assert_allclose(
        flows[off_diagonal], np.minimum(proposed_flows, proposed_flows.T)[off_diagonal], rtol=1e-13
    )
    assert chain.is_reversible


def test_metropolis_hastings_preserves_period_under_rounding():
    walk = MarkovChain.random_walk(Graph.grid(3, 3))
    assert MarkovChain.metropolis_hastings(walk.stationary * 0.7, walk).period == 2


def test_metropolis_hastings_makes_zero_weight_states_transient():
    chain = MarkovChain.metropolis_hastings([0, 0, 1, 3])
    assert chain.transient_states == [0, 1]
    assert_allclose(chain.stationary, [0, 0, 0.25, 0.75])


@pytest.mark.parametrize(
    ("weights", "proposal", "message"),
    [
        ([1, -1], None, "non-negative"),
        ([0, 0], None, "positive"),
        ([[1, 2]], None, "one-dimensional"),
        ([1, 2, 3], np.eye(2), "3 weights but 2"),
        ([1, 2, 3], (1 - np.eye(3)) / 3, "of the proposal sums to 0.666"),
    ],
)
def test_metropolis_hastings_rejects_invalid_arguments(weights, proposal, message):
    with pytest.raises(ValueError, match=message):
        MarkovChain.metropolis_hastings(weights, proposal)


def test_gibbs_is_reversible_only_with_random_scan():
    joint = np.array([[1, 2], [3, 4]]) / 10
    random, systematic = MarkovChain.gibbs(joint), MarkovChain.gibbs(joint, "systematic")
    assert_allclose([random.stationary, systematic.stationary], [joint.ravel()] * 2)
    assert_allclose(random.distribution((0, 0), 1), [7 / 24, 1 / 3, 3 / 8, 0])
    assert random.is_reversible and not systematic.is_reversible
    assert systematic.detailed_balance().imbalance == pytest.approx(1 / 70)


@pytest.mark.parametrize("scan", ["random", "systematic"])
def test_gibbs_handles_zeros_and_any_dimension(scan):
    joint = np.arange(24.0).reshape(2, 3, 4)
    assert_allclose(MarkovChain.gibbs(joint, scan).stationary, joint.ravel()[1:] / joint.sum())
    assert MarkovChain.gibbs(np.eye(2), scan).closed_classes == [[(0, 0)], [(1, 1)]]
    assert_allclose(MarkovChain.gibbs([1, 3], scan).matrix, [[0.25, 0.75]] * 2)


def test_random_walk_stationary_is_proportional_to_degree():
    graph = Graph.from_edges(["ab", "bc", "ca", "cd", "dc"])
    chain = MarkovChain.random_walk(graph)
    assert chain.states == ("a", "b", "c", "d")
    assert_allclose(chain.stationary, np.array([2, 2, 3, 1]) / 8)
    assert MarkovChain.random_walk(Graph.cycle(6)).period == 2
    assert MarkovChain.random_walk(Graph.cycle(6), lazy=0.5).is_ergodic
    with pytest.raises(ValueError, match="vertex 1 has no neighbour"):
        MarkovChain.random_walk([[1, 0], [0, 0]])


def test_estimate_recovers_matrix():
    chain = MarkovChain([[0.5, 0.5], [0.1, 0.9]], states=["rain", "sun"])
    estimated = MarkovChain.estimate(chain.simulate(5000, rng=0, paths=20))
    assert estimated.states == chain.states
    assert_allclose(estimated.matrix, chain.matrix, atol=0.015)


def test_estimate_counts_no_transition_between_paths():
    for paths in ([[0, 0, 0], [1, 1]], np.array([[0, 0], [1, 1]])):
        assert MarkovChain.estimate(paths).matrix.tolist() == [[1, 0], [0, 1]]


def test_estimate_requires_pseudocount_for_unobserved_row():
    with pytest.raises(ValueError, match="no transition from state 'b'"):
        MarkovChain.estimate("aab")
    smoothed = MarkovChain.estimate("aaab", states="ba", pseudocount=1)
    assert_allclose(smoothed.matrix, [[0.5, 0.5], [0.4, 0.6]])
    for path, message in ([0], "two states"), ([], "two states"), ([0, np.nan, 0], "missing"):
        with pytest.raises(ValueError, match=message):
            MarkovChain.estimate(path)
