"""Every sampler and proposal against an exact distribution, with a wrong one as a control."""

import math

import numpy as np
import pytest
from exact_distributions import (
    EXERCISE_FORMULA,
    assert_distribution,
    assert_mean,
    assert_skewed_target,
    assert_smooth_target,
    skewed_log_density,
    smooth_gradient,
    smooth_log_density,
)
from numba import njit
from scipy import stats

import gemanrestore as gr

LONG_RUN = {"draws": 100_000, "rng": 0}


@njit
def draw_rescaled(x, rng):
    for i in range(2):
        x[i] *= math.exp(0.6 * rng.standard_normal())  # in place, which must not affect the chain
    return x


@njit
def rescaled_log_density(y, x):
    return -math.log(y[0] * y[1])  # the rest is symmetric


@njit
def draw_student_t(rng):
    return 2 * rng.standard_t(4), 8 * rng.standard_t(4)


@njit
def student_t_log_density(y):
    return -2.5 * (math.log1p(y[0] ** 2 / 16) + math.log1p(y[1] ** 2 / 256))


@pytest.mark.parametrize(
    "proposal",
    [
        gr.RandomWalk(),
        gr.RandomWalk([1, 3]),
        gr.RandomWalk(covariance=[[0.4, 2], [2, 14]]),
        gr.Langevin(),
        gr.Langevin(0.5, gradient=smooth_gradient),
        gr.Independence(draw_student_t, student_t_log_density),
    ],
    ids=["adapted", "scales", "covariance", "Langevin", "fixed Langevin", "independence"],
)
def test_proposal_samples_smooth_target(proposal):
    assert_smooth_target(
        gr.metropolis(smooth_log_density, [0, 0], proposal=proposal, thin=10, draws=30_000, rng=0)
    )


@pytest.mark.parametrize(
    "proposal", [gr.MultiplicativeWalk(), gr.CustomProposal(draw_rescaled, rescaled_log_density)]
)
def test_proposal_samples_positive_target(proposal):
    assert_skewed_target(gr.metropolis(skewed_log_density, [1, 1], proposal=proposal, **LONG_RUN))


def test_proposal_without_hastings_ratio_fails():
    run = gr.metropolis(
        skewed_log_density,
        [1, 1],
        proposal=gr.CustomProposal(draw_rescaled, symmetric=True),
        **LONG_RUN,
    )
    with pytest.raises(AssertionError, match="wrong distribution"):
        assert_skewed_target(run)


def test_custom_proposal_samples_integers_asymmetrically():
    proposal = gr.CustomProposal(
        njit(lambda x, rng: x[0] + (1 if rng.random() < 0.7 else -1)),
        njit(lambda y, x: math.log(0.7 if y[0] > x[0] else 0.3)),
    )
    poisson = gr.Formula("(x >= 0) * 6^x / gamma(x + 1)")
    run = gr.metropolis(poisson, 3, proposal=proposal, **LONG_RUN)
    assert (run.draws % 1 == 0).all()
    assert_distribution(run["x"], stats.poisson(6))


def test_proposal_subclass_requires_only_propose():
    class Uniform(gr.mcmc.Proposal):
        @staticmethod
        def propose(state, step_size, pointers):
            step = step_size * state.rng.uniform(-1, 1)
            state.proposed.position[:] = state.current.position + step
            return 0.0

    run = gr.metropolis(gr.Formula("(0 < x < 1) * x"), 0.5, proposal=Uniform(), draws=15_000, rng=0)
    assert_distribution(run["x"], stats.beta(2, 1))


@pytest.mark.parametrize("sampler", [gr.hmc, gr.nuts])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"gradient": smooth_gradient, "mass_matrix": "diagonal"},
        {"gradient": smooth_gradient, "mass_matrix": "dense", "target_acceptance": 0.6},
        {"gradient": smooth_gradient, "step_size": 0.45},
    ],
    ids=["differences", "diagonal", "dense", "coarse steps"],
)
def test_hmc_and_nuts_sample_smooth_target(sampler, options):
    assert_smooth_target(sampler(smooth_log_density, [0, 0], draws=30_000, rng=0, **options))


def test_hmc_and_nuts_are_exact_with_short_trajectories():
    assert_smooth_target(gr.hmc(smooth_log_density, [0, 0], steps=3, draws=30_000, rng=0))
    assert_smooth_target(gr.nuts(smooth_log_density, [0, 0], max_depth=2, draws=30_000, rng=0))


def test_nuts_samples_bounded_support():
    run = gr.nuts(gr.Formula("(x > 0) * exp(-x)"), 1, **LONG_RUN)
    assert run.divergences > 0
    assert_distribution(run["x"], stats.expon())


def create_conditional(other_index):
    return njit(lambda x, rng: 0.8 * x[other_index] + 0.6 * rng.standard_normal())


CONDITIONALS = [create_conditional(1), create_conditional(0)]


@pytest.mark.parametrize("scan", ["systematic", "random"])
def test_gibbs_samples_correlated_normal(scan):
    run = gr.gibbs(CONDITIONALS, [0, 0], scan=scan, draws=30_000, rng=0)
    assert_distribution(run["x[0]"], stats.norm())
    assert_distribution(run["x[1]"] - 0.8 * run["x[0]"], stats.norm(0, 0.6))
    unchanged_fraction = np.mean(np.diff(run["x[0]"]) == 0)
    assert unchanged_fraction == pytest.approx(0.25 if scan == "random" else 0, abs=0.01)


@pytest.mark.parametrize(("scale", "rate"), [(0.5, 0.7780), (1, 0.6233), (2.4, 0.3920)])
def test_random_walk_matches_exact_acceptance_rate(scale, rate):
    run = gr.metropolis(gr.Formula(EXERCISE_FORMULA), 0, proposal=gr.RandomWalk(scale), **LONG_RUN)
    assert_mean(run["x"] ** 2, 0.950285653828, precision=0.02)
    assert_mean(run.statistics["acceptance_rate"], rate, precision=0.002)


EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
STANDARD_ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


@njit
def schools_log_density(x):
    mu, tau = x[0], math.exp(x[1])
    total = x[1] - mu**2 / 50 - math.log1p(tau**2 / 25)
    for j in range(8):
        total -= (
            x[2 + j] ** 2 + ((EFFECTS[j] - mu - tau * x[2 + j]) / STANDARD_ERRORS[j]) ** 2
        ) / 2
    return total


@njit
def centred_schools_log_density(x):
    for j in range(2, 10):
        x[j] = (x[j] - x[0]) / math.exp(x[1])
    return schools_log_density(x) - 8 * x[1]


def test_nuts_matches_eight_schools_means():
    run = gr.nuts(schools_log_density, np.zeros(10), target_acceptance=0.95, draws=5000, rng=0)
    assert_mean(run["x[0]"], 4.396821, precision=0.04)
    assert_mean(np.exp(run["x[1]"]), 3.597705, precision=0.04)
    assert run.summary().trustworthy


def test_nuts_diverges_on_centred_eight_schools():
    run = gr.nuts(centred_schools_log_density, np.zeros(10), rng=0)
    assert run.divergences > 0
    assert "diverged" in run.summary().warnings[0]
