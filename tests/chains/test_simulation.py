import subprocess
import sys

import numpy as np
import pytest
from exact_chains import FOUR_STATES, compute_chi_square_p_value, transition_matrices
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from gemanrestore import MarkovChain
from gemanrestore.chains import Graph
from gemanrestore.chains import simulation_kernels as kernels

METROPOLIS = MarkovChain.metropolis_hastings([1, 2, 3, 4])


@given(transition_matrices())
def test_alias_table_reproduces_rows(matrix):
    table = kernels.build_alias_table(sparse.csr_array(matrix))
    for row, offset, mask in zip(matrix, table.offsets, table.masks, strict=True):
        cells = table.cells[offset : offset + mask + 1]
        fraction = cells["threshold"] / 2.0**64
        distribution = np.bincount(cells["primary"], fraction, len(row))
        distribution += np.bincount(cells["alias"], 1 - fraction, len(row))
        assert_allclose(distribution / len(cells), row, atol=1e-15)
        assert row[cells["primary"]].all() and row[cells["alias"]].all()


def test_simulate_matches_joint_distribution_of_three_states():
    matrix = METROPOLIS.matrix
    start = np.array([0.4, 0.3, 0.3, 0])
    paths = METROPOLIS.simulate(2, start, rng=0, paths=100_000)
    counts = np.bincount(paths @ [16, 4, 1], minlength=64)
    assert (
        compute_chi_square_p_value(counts, np.einsum("i,ij,jk->ijk", start, matrix, matrix).ravel())
        > 0.001
    )
    perturbed = 0.9 * matrix + 0.1 * matrix[0] * (matrix > 0)
    perturbed /= perturbed.sum(axis=1, keepdims=True)
    assert (
        compute_chi_square_p_value(
            counts, np.einsum("i,ij,jk->ijk", start, matrix, perturbed).ravel()
        )
        < 0.001
    )


def test_simulate_matches_each_row_on_long_path():
    matrix = np.random.default_rng(0).dirichlet(np.full(11, 3), 11)
    path = MarkovChain(matrix).simulate(300_000, rng=0)
    counts = np.bincount(path[:-1] * 11 + path[1:]).reshape(11, 11)
    assert min(map(compute_chi_square_p_value, counts, matrix, strict=True)) > 1e-4


@pytest.mark.parametrize("paths", [None, 3])
@pytest.mark.parametrize("blocks", [[100, 100], [1, 0, 1022, 1, 3, 2049]])
def test_walk_blocks_equal_single_simulation(blocks, paths):
    walk = METROPOLIS.walk([0.25] * 4, rng=5, paths=paths)
    steps = np.concatenate([walk.run(size) for size in blocks], axis=-1)
    expected = METROPOLIS.simulate(sum(blocks), [0.25] * 4, rng=5, paths=paths)
    assert_array_equal(walk.path, expected)
    assert_array_equal(steps, expected[..., 1:])
    assert_array_equal(walk.state, expected[..., -1])
    assert_array_equal(walk.counts, np.bincount(expected.ravel()))
    assert walk.steps == sum(blocks)


@given(transition_matrices(scales=[0, 2]))
def test_speculative_simulation_equals_sequential_simulation(matrix):
    chain, block_size = MarkovChain(matrix), kernels.WINDOW_STEPS - 1
    walk = chain.walk(rng=0)
    for _ in range(5):
        walk.run(block_size)
    assert_array_equal(chain.simulate(5 * block_size, rng=0), walk.path)


def test_simulate_is_identical_interpreted_and_compiled(monkeypatch):
    def simulate_path(work_limit, matrix_type):
        for kernel in kernels.simulate_paths, kernels.fill_alias_cells:
            monkeypatch.setattr(kernel, "interpreted_work_limit", work_limit)
        return MarkovChain(matrix_type(METROPOLIS.matrix)).simulate(kernels.WINDOW_STEPS + 9, rng=1)

    assert_array_equal(simulate_path(10**9, np.array), simulate_path(0, sparse.csr_array))


def test_simulate_is_determined_by_seed():
    walk = METROPOLIS.walk()
    assert_array_equal(walk.run(50), METROPOLIS.simulate(50, rng=walk.seed)[1:])
    assert (METROPOLIS.simulate(50, rng=1) != METROPOLIS.simulate(50, rng=2)).any()
    first, second = METROPOLIS.simulate(50, rng=1, paths=2)
    assert (first != second).any()


@pytest.mark.parametrize("states", [["rain", "sun"], [(0, 1), (1, 0)], [7, "x"], [1, 0]])
def test_simulate_returns_labels(states):
    chain = MarkovChain([[0, 1], [1, 0]], states)
    assert chain.simulate(2, start=states[1]).tolist() == [states[1], states[0], states[1]]


def test_simulate_stays_in_support_when_row_sums_round_down():
    matrix = np.zeros((4, 4), np.float16)
    matrix[:, :3] = 1 / 3
    assert MarkovChain(matrix).simulate(200_000, rng=0).max() == 2


def test_visits_mcse_matches_asymptotic_variance():
    p_up, p_down = 0.02, 0.06
    walk = MarkovChain([[1 - p_up, p_up], [p_down, 1 - p_down]]).walk(rng=0, paths=4)
    walk.run(100_000)
    visits = walk.visits()
    variance = 0.75 * 0.25 * (2 - p_up - p_down) / (p_up + p_down)
    assert_allclose(visits.mcse, np.sqrt(variance / 400_000), rtol=0.15)
    assert abs(visits.frequencies[0] - 0.75) < 4 * visits.mcse[0]
    assert visits.rhat.max() < 1.01


@pytest.mark.parametrize("paths", [None, 3])
def test_visits_do_not_depend_on_earlier_calls(paths):
    chain = MarkovChain.random_walk(Graph.cycle(400), lazy=0.5)  # new states appear in many blocks
    walk = chain.walk(start=200, rng=0, paths=paths)
    for _ in range(12):
        walk.run(450)
        single_block = chain.walk(start=200, rng=0, paths=paths)
        single_block.run(walk.steps)
        actual, expected = walk.visits(), single_block.visits()
        assert np.isfinite(expected.mcse).any()
        assert_array_equal([actual.mcse, actual.rhat], [expected.mcse, expected.rhat])


def test_visits_rhat_detects_paths_in_different_modes():
    disconnected = np.kron(np.eye(2), np.full((2, 2), 0.5))
    weakly_connected = np.kron([[0.999, 0.001], [0.001, 0.999]], np.full((2, 2), 0.5))
    for matrix in disconnected, weakly_connected:
        walk = MarkovChain(matrix).walk([0.25] * 4, rng=0, paths=8)
        walk.run(2000)
        visits = walk.visits()
        assert visits.rhat.min() > 1.05
        assert visits.mcse.min() > 0.02


def test_visits_mcse_is_nan_for_constant_path():
    walk = MarkovChain(FOUR_STATES).walk(start=3)
    walk.run(100)
    assert walk.frequencies.tolist() == [0, 0, 0, 1] and np.isnan(walk.visits().mcse).all()


@pytest.mark.parametrize("options", [{"steps": -1}, {"steps": 10**12}, {"steps": 1, "paths": 0}])
def test_simulate_rejects_invalid_sizes(options):
    with pytest.raises(ValueError, match="must be an integer"):
        METROPOLIS.simulate(**options)


def test_report_imports_no_numba_and_short_simulation_compiles_nothing():
    program = """
import sys, gemanrestore as gr
chain = gr.MarkovChain.metropolis_hastings([1, 2, 3])
repr(chain.report())
assert "numba" not in sys.modules
chain.simulate(1000)
assert not sys.modules["gemanrestore.chains.simulation_kernels"].simulate_paths.compiled.signatures
"""
    subprocess.run([sys.executable, "-c", program], check=True)
