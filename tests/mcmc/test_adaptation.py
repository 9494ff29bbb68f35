import numpy as np
import pytest
from exact_distributions import assert_mean, smooth_log_density
from numba import njit

import gemanrestore as gr
from gemanrestore.mcmc.mass_matrix_adaptation import (
    compute_window_lengths,
    estimate_metric_from_gradients,
)


def test_window_lengths_sum_to_warmup():
    for warmup in [*range(60), 1000, 10**6]:
        assert sum(compute_window_lengths(warmup)) == warmup
    assert compute_window_lengths(1000) == [12, 13, 25, 50, 100, 200, 400, 200]


def test_metric_from_gradients_is_exact_for_normal_target():
    covariance = np.array([[1e-6, 0.999], [0.999, 1e6]])
    x = np.random.default_rng(0).multivariate_normal([0, 0], covariance, 20)
    gradients = -np.linalg.solve(covariance, x.T).T
    factor, _ = estimate_metric_from_gradients(x, gradients, np.ones((1, 2)), 1.0)
    np.testing.assert_allclose(factor @ factor.T, covariance, rtol=1e-6)


def test_nuts_adapts_to_six_orders_of_magnitude():
    scales = np.logspace(-3, 3, 13)
    run = gr.nuts(njit(lambda x: -((x / scales - 5) ** 2).sum() / 2), np.zeros(13), rng=0)
    z = run.draws / scales - 5
    assert_mean(np.stack([z, z**2 - 1], axis=2), 0, precision=0.05)
    assert run.summary().trustworthy


def test_nuts_adapts_to_uncentred_predictors():
    rng = np.random.default_rng(0)
    year, income = rng.uniform(2015, 2020, 50), rng.normal(5e4, 1e3, 50)
    y = 0.5 * year + 1e-3 * income + rng.normal(size=50)

    @njit
    def log_density(b):
        sum_of_squares = 0.0
        for i in range(50):
            sum_of_squares += (y[i] - b[0] - b[1] * year[i] - b[2] * income[i]) ** 2
        return -50 * b[3] - sum_of_squares / (2 * np.exp(2 * b[3]))

    run = gr.nuts(log_density, np.zeros(4), rng=0)
    least_squares = np.linalg.lstsq(np.c_[np.ones(50), year, income], y)[0]
    assert_mean(run.draws[..., :3] / least_squares, 1, precision=np.inf)
    assert run.summary().trustworthy
    assert run.statistics["n_steps"].mean() < 15


def test_random_walk_adapts_to_strong_correlation():
    formula = gr.Formula("-x^2/2 - (y - 100*x)^2/200", log=True)
    run = gr.metropolis(formula, [0, 0], warmup=3000, draws=5000, rng=0)
    assert gr.diagnostics.ess(run.draws).min() > 1500
    assert run.acceptance_rate == pytest.approx(0.34, abs=0.06)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_random_walk_adapts_to_extreme_scale(scale):
    run = gr.metropolis(gr.Formula(f"exp(-(x/{scale})^2/2)"), 0, rng=0)
    assert run.draws.std() == pytest.approx(scale, rel=0.15)


def test_step_size_is_fixed_when_specified():
    assert (
        gr.metropolis(smooth_log_density, [0, 0], proposal=gr.RandomWalk(0.01)).step_sizes == 0.01
    ).all()
    assert (gr.nuts(smooth_log_density, [0, 0], step_size=0.1, draws=5).step_sizes == 0.1).all()
