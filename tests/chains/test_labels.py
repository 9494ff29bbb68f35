"""The labels of pandas objects determine the order, and masked entries are rejected."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gemanrestore import MarkovChain
from gemanrestore.chains import Graph, HardCore, coupling_times, total_variation

STATES = ("sun", "rain", "fog")
MATRIX = np.array([[0.7, 0.2, 0.1], [0.5, 0.5, 0], [0.2, 0.4, 0.4]])
WEATHER = MarkovChain(MATRIX, STATES)
ORDER = [2, 0, 1]


@pytest.fixture
def pd():
    return pytest.importorskip("pandas")


@pytest.fixture
def frame(pd):
    """Return `MATRIX` with its columns in another order than its rows."""
    return pd.DataFrame(MATRIX, STATES, STATES).iloc[:, ORDER]


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (STATES, STATES),
        (STATES, ["Sun", "RAIN", "fog"]),
        (STATES, ["to sun", "to rain", "to fog"]),
        (STATES, [("p", state) for state in STATES]),
        ([0, 1, 2], [0, 1, 2]),
        ([1, 2, 3], ["1", "2", "3"]),
        ([1.0, 2.0, 3.0], [1, 2, 3]),
    ],
)
def test_markov_chain_aligns_columns_with_rows(pd, rows, columns):
    chain = MarkovChain(pd.DataFrame(MATRIX, rows, columns).iloc[:, ORDER])
    assert list(chain.states) == list(rows)
    assert_allclose(chain.matrix, MATRIX)


@pytest.mark.parametrize("axis", ["index", "columns"])
@pytest.mark.parametrize("states", [STATES, (1, 2, 3)])
def test_markov_chain_takes_states_from_only_labelled_axis(pd, axis, states):
    chain = MarkovChain(pd.DataFrame(MATRIX, **{axis: states}))
    assert chain.states == states
    assert_allclose(chain.matrix, MATRIX)


def test_markov_chain_states_reorder_or_rename_dataframe(pd, frame):
    reordered = MarkovChain(frame, frame.columns)
    assert reordered.states == ("fog", "sun", "rain")
    assert_allclose(reordered.matrix, MATRIX[np.ix_(ORDER, ORDER)])
    for renamed in MarkovChain(frame, "xyz"), MarkovChain(pd.DataFrame(MATRIX), [1, 2, 3]):
        assert_allclose(renamed.matrix, MATRIX)


def test_markov_chain_rejects_partly_matching_labels(frame):
    with pytest.raises(ValueError, match="rows and columns of the matrix must have the same"):
        MarkovChain(frame.rename(columns={"fog": "snow"}))
    with pytest.raises(ValueError, match="the states and the matrix must have the same"):
        MarkovChain(frame, ["rain", "sun", "snow"])
    with pytest.raises(ValueError, match="pass one DataFrame"):
        MarkovChain([frame.loc["sun"], frame.loc["rain"].sort_index(), frame.loc["fog"]])


def test_start_series_is_aligned_by_label(pd):
    start, expected = pd.Series({"fog": 0.75, "sun": 0.25}), [0.25, 0, 0.75]
    assert WEATHER.distribution(start, 0).tolist() == expected
    assert WEATHER.distance(2, start) == WEATHER.distance(2, expected)
    assert WEATHER.walk(start).initial.tolist() == expected
    assert coupling_times(WEATHER, start, runs=1).initial.tolist() == expected
    assert WEATHER.distribution(pd.Series(expected), 0).tolist() == expected
    assert MarkovChain(MATRIX, ORDER).distribution(pd.Series(expected), 0)[0] == 0.75
    with pytest.raises(ValueError, match="unknown state 'snow'"):
        WEATHER.distribution(pd.Series({"sun": 0.5, "rain": 0.25, "snow": 0.25}), 0)


def test_metropolis_hastings_aligns_weights_and_proposal(pd, frame):
    weights = pd.Series([1, 2, 3], STATES)
    expected = MarkovChain.metropolis_hastings([1, 2, 3], MATRIX).matrix
    for chain in (
        MarkovChain.metropolis_hastings(weights, MATRIX),
        MarkovChain.metropolis_hastings(weights.iloc[ORDER], frame),
        MarkovChain.metropolis_hastings(weights.iloc[ORDER], WEATHER),
        MarkovChain.metropolis_hastings(weights.iloc[ORDER], frame.iloc[::-1], STATES),
    ):
        assert chain.states == STATES
        assert_allclose(chain.matrix, expected)
    assert_allclose(
        MarkovChain.metropolis_hastings(pd.Series({1: 3, 0: 1})).stationary, [0.25, 0.75]
    )
    with pytest.raises(ValueError, match="the states and the weights"):
        MarkovChain.metropolis_hastings(weights.rename({"fog": "snow"}), frame)


def test_gibbs_labels_states_and_reads_multiindex_levels(pd):
    joint = pd.DataFrame([[1, 2], [3, 4]], ["b", "a"], ["y", "x"])
    for chain in MarkovChain.gibbs(joint), MarkovChain.gibbs(joint.stack()):
        assert chain.states == (("b", "y"), ("b", "x"), ("a", "y"), ("a", "x"))
        assert_allclose(chain.matrix, MarkovChain.gibbs([[1, 2], [3, 4]]).matrix)


def test_graph_aligns_adjacency_and_reads_edge_table(pd):
    adjacency = pd.DataFrame([[0, 1, 0], [1, 0, 1], [0, 1, 0]], STATES, STATES).iloc[:, ORDER]
    walk = MarkovChain.random_walk(adjacency)
    assert walk.states == STATES and HardCore(adjacency).count() == 5
    assert_allclose(walk.stationary, [0.25, 0.5, 0.25])
    graph = Graph.from_edges(pd.DataFrame({"v1": ["a", "b"], "v2": ["b", "c"]}))
    assert graph.vertices == ("a", "b", "c") and graph.edges.tolist() == [[1, 0], [2, 1]]


def test_estimate_reads_series_as_paths(pd):
    table = pd.DataFrame({"id": [1, 1, 1, 2, 2], "state": list("aabba")}, index=[9, 7, 5, 3, 1])
    assert_allclose(MarkovChain.estimate(table["state"]).matrix, 0.5)
    paths = [path for _, path in table.groupby("id")["state"]]
    assert MarkovChain.estimate(paths).matrix.tolist() == [[0.5, 0.5], [1, 0]]
    with pytest.raises(ValueError, match="must not be a DataFrame"):
        MarkovChain.estimate(table)
    for dtype in "Int64", "category", float:
        with pytest.raises(ValueError, match="a state is missing"):
            MarkovChain.estimate(pd.Series([0, 1, None, 0], dtype=dtype))


def test_total_variation_aligns_labels(pd, frame):
    p, q = pd.Series({"sun": 0.75, "rain": 0.25}), pd.Series({"rain": 0.25, "fog": 0.75})
    assert total_variation(p, p.sort_index()) == total_variation(p, pd.Series([0.75, 0.25])) == 0
    assert total_variation(p, q) == 0.75
    assert_allclose(total_variation(frame, p), total_variation(MATRIX, [0.75, 0.25, 0]))
    assert_allclose(total_variation(frame, frame.iloc[::-1, ::-1]), 0)


@pytest.mark.parametrize("states", [None, (0, 1), (1, 0)])
def test_hitting_times_reject_boolean_mask(states):
    for mask in [True, False], np.array([True, False]):
        with pytest.raises(ValueError, match="unknown state"):
            MarkovChain([[0, 1], [1, 0]], states).hitting_times(mask)
    assert MarkovChain([[0, 1], [1, 0]], [False, True]).hitting_times(True).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (MarkovChain, MATRIX),
        (lambda values: MarkovChain(list(values)), MATRIX),
        (MarkovChain.metropolis_hastings, [1, 2, 3]),
        (lambda values: MarkovChain.metropolis_hastings([1, 2, 3], values), MATRIX),
        (MarkovChain.gibbs, MATRIX),
        (MarkovChain.random_walk, MATRIX),
        (MarkovChain.estimate, [0, 1, 0, 1]),
        (lambda values: MarkovChain.estimate([values]), [0, 1, 0, 1]),
        (Graph.from_edges, [[0, 1], [1, 2]]),
        (lambda values: WEATHER.distribution(values, 1), MATRIX[0]),
        (WEATHER.hitting_times, ["sun", "fog"]),
        (lambda values: total_variation(values, MATRIX[0]), MATRIX[1]),
        (lambda values: coupling_times(WEATHER, runs=1).survival(values), [1, 2]),
    ],
)
def test_chains_reject_masked_entries(function, values):
    array = np.ma.array(values, mask=False, copy=True)
    function(array)
    array[(0,) * array.ndim] = np.ma.masked
    with pytest.raises(ValueError, match="must have no masked entries"):
        function(array)
