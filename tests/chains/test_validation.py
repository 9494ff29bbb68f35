from fractions import Fraction

import numpy as np
import pytest
from exact_chains import FOUR_STATES
from scipy import sparse

from gemanrestore import MarkovChain


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0.5, 0.5], [1]], "ragged"),
        ([[0.5, 0.5]], "square"),
        ([], "square"),
        (None, "square"),
        ([["a", "b"], ["c", "d"]], "real numbers"),
        ([[1j, 0], [0, 1]], "real numbers"),
        ([[1.5, -0.5], [0, 1]], "-0.5 in row 0, column 1"),
        ([[1, 0], [np.nan, 1]], "nan in row 1, column 0"),
        (sparse.csr_array([[1, 0], [np.inf, 1]]), "inf in row 1, column 0"),
        (sparse.csr_array((2, 2)), "row 0 .* sums to 0,"),
        ([[1, 0], [0.5, 0.4]], "row 1 .* sums to 0.9, not 1$"),
        ([[1, 0], [0.5, 0.500000001]], "sums to 1.000000001"),
        (np.transpose(FOUR_STATES), "columns sum to 1"),
        ([[50, 50], [0, 100]], "percentages"),
        (np.full((3, 3), 0.333), "1/3"),
    ],
)
def test_markov_chain_rejects_invalid_matrix(matrix, message):
    with pytest.raises(ValueError, match=message):
        MarkovChain(matrix)


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (4, "unknown state 4"),
        (-1, "unknown state -1"),
        (0.5, "unknown state"),
        ("rain", "unknown state 'rain'"),
        ([0.5, 0.5], "4 probabilities"),
        ([0.5, 0.5, 0.5, 0], "sum to 1.5"),
        ([2, -1, 0, 0], "non-negative"),
        ({0: 0.5, 9: 0.5}, "unknown state 9"),
    ],
)
def test_distribution_rejects_invalid_start(start, message):
    with pytest.raises(ValueError, match=message):
        MarkovChain(FOUR_STATES).distribution(start, 1)


@pytest.mark.parametrize(
    ("states", "message"), [("abc", "3 names"), ("aa", "named 'a'"), (2, "list")]
)
def test_markov_chain_rejects_invalid_states(states, message):
    with pytest.raises(ValueError, match=message):
        MarkovChain(np.eye(2), states)


@pytest.mark.parametrize("steps", [-1, 1.5, "3", [1, -1]])
def test_distribution_rejects_invalid_steps(steps):
    with pytest.raises(ValueError, match="steps must be an integer"):
        MarkovChain(FOUR_STATES).distribution(0, steps)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, Fraction])
def test_markov_chain_accepts_rounding_error_of_dtype(dtype):
    chain = MarkovChain([[dtype(1) / 3] * 3] * 3)
    np.testing.assert_allclose(chain.matrix, 1 / 3, rtol=1e-15)


def test_distribution_accepts_every_form_of_start():
    chain = MarkovChain([[0, 1], [1, 0]], states=[1, 0])
    for start in (1, None, [1, 0], {1: 1.0}, np.int8(1)):
        assert chain.distribution(start, 1).tolist() == [0, 1]


def test_markov_chain_copies_input_and_returns_read_only_arrays():
    matrix = np.array(FOUR_STATES)
    chain = MarkovChain(matrix)
    matrix[:] = 0
    assert chain.matrix.tolist() == FOUR_STATES
    for array in chain.matrix, chain.stationary, chain.absorption_times:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_markov_chain_ignores_stored_zeros():
    matrix = sparse.csr_array(([1.0, 0.0, 0.0, 1.0], [0, 1, 0, 1], [0, 2, 4]))
    assert MarkovChain(matrix).absorbing_states == [0, 1]
    assert matrix.nnz == 4


def test_repr_escapes_state_names():
    chain = MarkovChain([[0.5, 0.5], [0.5, 0.5]], states=["<script>", "a&b\x1b"])
    walk = chain.walk(rng=0)
    for result in chain, chain.report(), walk, walk.visits():
        html = result._repr_html_()
        assert "&lt;script&gt;" in html and "<script>" not in html
        assert "\x1b" not in repr(result)
