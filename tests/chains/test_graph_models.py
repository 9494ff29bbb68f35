from fractions import Fraction

import numpy as np
import pytest
from exact_chains import compute_chi_square_p_value

from gemanrestore import diagnostics
from gemanrestore.chains import Colourings, Graph, HardCore, estimate_count

COUNT_8X8, OCCUPANCY_8X8 = 660_647_962_955, 15.321567


def test_count_matches_known_values():
    grid = Graph.grid(3, 3)
    assert HardCore(grid).count() == len(HardCore(grid).configurations()) == 63
    assert Colourings(grid, 3).count() == len(Colourings(grid, 3).configurations()) == 246
    assert Colourings(Graph.cycle(5), 2).count() == 0
    assert HardCore(Graph.grid(8, 8)).count() == COUNT_8X8


def test_hard_core_mean_occupancy_matches_derivative_of_count():
    graph, step = Graph.grid(8, 8), Fraction(1, 10**10)
    slope = (HardCore(graph, 1 + step).count() / COUNT_8X8 - 1) / step
    assert float(slope) == pytest.approx(OCCUPANCY_8X8, abs=1e-6)
    particles = HardCore(graph).sample(5000, chains=4, rng=0).sum(axis=2)
    assert abs(particles.mean() - OCCUPANCY_8X8) < 4 * diagnostics.mcse(particles) < 0.1


@pytest.mark.parametrize(
    "model",
    [
        HardCore(Graph.grid(3, 3), 1.5),
        Colourings(Graph.grid(2, 3), 3),
        Colourings(Graph.cycle(3), 5),
    ],
)
def test_sample_matches_enumerated_distribution(model):
    configurations = model.configurations()
    distribution = np.array(model.weights)[configurations].prod(axis=1) / model.count()
    draws = model.sample(200_000, rng=0)[0, ::20]
    counts = (draws[:, None] == configurations).all(axis=2).sum(axis=0)
    assert counts.sum() == len(draws)
    assert compute_chi_square_p_value(counts, distribution) > 0.001
    perturbed = distribution * 1.3 ** (configurations[:, 0] == 1)
    assert compute_chi_square_p_value(counts, perturbed / perturbed.sum()) < 0.001
    for scan in "random", "systematic":
        np.testing.assert_allclose(model.chain(scan).stationary, distribution)


def test_sample_burn_in_discards_initial_sweeps():
    model = HardCore(Graph.grid(3, 5))
    assert (model.sample(30, burn_in=0, rng=1)[:, 10:] == model.sample(20, burn_in=10, rng=1)).all()


def test_colourings_are_sampled_only_where_the_chain_is_irreducible():
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(40):
        upper = np.triu(rng.random((6, 6)) < 0.45, 1)
        model = Colourings(upper + upper.T, 3)
        try:
            model.sample(1)
        except ValueError as error:
            outcomes.add("may not reach every colouring" in str(error))
        else:
            outcomes.add(model.chain().is_irreducible and "sampled")
    assert outcomes == {True, "sampled"}
    reducible = Colourings(Graph.cycle(6), 3)
    assert not reducible.chain().is_irreducible
    with pytest.raises(ValueError, match="4 colours suffice"):
        reducible.sample()


def test_estimate_count_interval_covers_8x8_count():
    estimate = estimate_count(HardCore(Graph.grid(8, 8)), rng=0)
    low, high = estimate.interval
    assert low < COUNT_8X8 < high < 1.25 * low
    assert "95% interval" in repr(estimate)


@pytest.mark.parametrize(
    "model", [HardCore(Graph.grid(3, 3), 2.5), Colourings(Graph.grid(3, 3), 3)]
)
def test_estimate_count_standard_error_is_calibrated(model):
    estimates = [estimate_count(model, 2000, rng=seed) for seed in range(60)]
    scores = np.array([(e.log_count - np.log(model.count())) / e.log_error for e in estimates])
    assert abs(scores.mean()) < 0.45 and 0.7 < scores.std() < 1.3


def test_estimate_count_is_exact_without_edges():
    assert estimate_count(Colourings(np.zeros((3, 3)), 4)).interval == pytest.approx((64, 64))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: HardCore([[0, 1], [0, 0]]), "undirected"),
        (lambda: HardCore([[1]]), "itself"),
        (lambda: HardCore(Graph.cycle(3), -1), "fugacity"),
        (lambda: Colourings(Graph.cycle(3), 65), "colours"),
        (lambda: HardCore(Graph.grid(8, 8)).configurations(), "limited"),
        (
            lambda: HardCore(Graph.grid(5, 5)).chain(),
            "configurations must be an integer from 1 to 5,000",
        ),
        (lambda: estimate_count(HardCore(Graph.grid(200, 200))), "limit"),
    ],
)
def test_graph_models_reject_invalid_arguments(action, message):
    with pytest.raises(ValueError, match=message):
        action()
