import numpy as np
import pytest
from exact_chains import FOUR_STATES, build_birth_death_matrix, compute_chi_square_p_value

from gemanrestore import MarkovChain
from gemanrestore.chains import Graph, HardCore, couple_from_the_past, coupling, coupling_times

TWO_STATES = MarkovChain([[0.5, 0.5], [1, 0]])


@pytest.mark.parametrize("mistake", [None, "forwards", "fresh"])
@pytest.mark.parametrize("case", ["two states", "hard-core"])
def test_couple_from_the_past_is_exact_only_without_mistake(case, mistake):
    if case == "two states":
        chain, distribution = TWO_STATES, np.array([2, 1]) / 3
    else:
        model = HardCore(Graph.grid(2, 2), fugacity=2)
        chain, distribution = model.chain(), 2.0 ** model.configurations().sum(axis=1) / 17
    p_value = compute_chi_square_p_value(
        couple_from_the_past(chain, 300_000, rng=0, mistake=mistake).counts, distribution
    )
    assert p_value < 1e-6 if mistake else p_value > 0.001


def test_couple_from_the_past_coalesces_where_inverse_cdf_coupling_does_not():
    matrix = np.array([[1, 0, 1, 0], [0, 1, 0, 1], [0, 1, 1, 0], [1, 0, 0, 1]]) / 2
    assert (
        compute_chi_square_p_value(
            couple_from_the_past(MarkovChain(matrix), 10_000, rng=0).counts, [0.25] * 4
        )
        > 0.001
    )


@pytest.mark.parametrize("mistake", [None, "forwards", "fresh"])
def test_trajectories_replay_a_draw(mistake):
    chain = MarkovChain(build_birth_death_matrix([0.4] * 4, [0.4] * 4), states="abcde")
    result = couple_from_the_past(chain, 20, rng=0, mistake=mistake)
    for draw in range(20):
        paths = result.trajectories(draw)
        assert paths[0].tolist() == [0, 1, 2, 3, 4]
        assert {chain.states[k] for k in paths[-1]} == {result.draws[draw]}
        assert chain.matrix[paths[:-1], paths[1:]].all()
    assert "20 " in result._repr_html_()


def test_coupling_times_match_exact_distribution_and_bound_distance():
    p_up, p_down, times = 0.1, 0.2, np.arange(12)
    coupled = coupling_times(
        MarkovChain([[1 - p_up, p_up], [p_down, 1 - p_down]]), 0, 100_000, rng=0
    )
    p_distinct = (1 - p_up) * (1 - p_down) + p_up * p_down
    np.testing.assert_allclose(coupled.survival(times), p_distinct**times / 3, atol=0.005)
    assert (coupled.survival(times[1:]) > coupled.distance(times[1:])).all()
    assert "exact distance" in repr(coupled)


def test_couple_from_the_past_returns_absorbing_state():
    assert couple_from_the_past(MarkovChain(FOUR_STATES), 10, rng=0).draws.tolist() == [3] * 10


def test_coupling_raises_without_coalescence(monkeypatch):
    monkeypatch.setattr(coupling, "MAX_TRANSITIONS", 10_000)
    for function in couple_from_the_past, coupling_times:
        with pytest.raises(ValueError, match="period 2"):
            function(MarkovChain([[0, 1], [1, 0]]))
        with pytest.raises(ValueError, match="no coalescence"):
            function(MarkovChain([[1, 1e-130], [1e-130, 1]]), rng=0)
