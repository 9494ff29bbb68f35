"""Targets with known distributions, and the assertions that compare draws with them."""

import math

import numpy as np
from numba import njit
from scipy import stats

from gemanrestore.diagnostics import mcse

EXERCISE_FORMULA = "exp(-x^2/2) * (1 + 0.5*cos(3*x))"
PROBABILITIES = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])


def assert_mean(values, expected, precision):
    """Assert that the mean of `values` is within 4.5 MCSE of `expected`, and MCSE < precision."""
    error = mcse(values)
    assert np.all(error < precision), f"too few effective draws: the error is {error}"
    z_score = np.abs(np.mean(values, axis=(0, 1)) - expected) / error
    assert np.all(z_score < 4.5), f"wrong distribution: {z_score} standard errors away"


def assert_distribution(draws, distribution):
    """Assert that (chain, draw) values have the CDF of a SciPy distribution, at seven points."""
    points = distribution.ppf(PROBABILITIES)
    assert_mean(draws[..., None] <= points, distribution.cdf(points), precision=0.006)


@njit
def skewed_log_density(x):
    """x[0] is gamma with shape 3 and, given it, log x[1] is normal around x[0] / 2."""
    if x[0] <= 0 or x[1] <= 0:
        return -np.inf
    return 2 * math.log(x[0]) - x[0] - math.log(x[1]) - 2 * (math.log(x[1]) - x[0] / 2) ** 2


def assert_skewed_target(run):
    x0, x1 = np.moveaxis(run.draws, 2, 0)
    assert_distribution(x0, stats.gamma(3))
    assert_distribution(np.log(x1) - x0 / 2, stats.norm(0, 0.5))


@njit
def smooth_log_density(x):
    """exp(x[0]) is gamma with shape 3 and, given it, x[1] is normal around 5 x[0]."""
    return 3 * x[0] - np.exp(x[0]) - (x[1] - 5 * x[0]) ** 2 / 8


@njit
def smooth_gradient(x):
    scaled_residual = (x[1] - 5 * x[0]) / 4
    return 3 - np.exp(x[0]) + 5 * scaled_residual, -scaled_residual


def assert_smooth_target(run):
    x0, x1 = np.moveaxis(run.draws, 2, 0)
    assert_distribution(x0, stats.loggamma(3))
    assert_distribution(x1 - 5 * x0, stats.norm(0, 2))


def normal_log_density(x):
    return -x @ x / 2
