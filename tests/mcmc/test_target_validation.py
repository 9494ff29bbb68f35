"""Users' functions that fail, both compiled and interpreted."""

import math

import numpy as np
import pytest
from exact_distributions import normal_log_density, smooth_log_density
from numba import njit

import gemanrestore as gr

parametrize_sampler = pytest.mark.parametrize("sampler", [gr.metropolis, gr.hmc, gr.nuts])
parametrize_mode = pytest.mark.parametrize(
    "convert", [lambda f: f, lambda f: f.py_func], ids=["compiled", "interpreted"]
)
POSITION_ABOVE_TWO = r" at x = \[([2-9]|\d\d+)\."
SHORT_RUN = {"warmup": 100, "draws": 300, "rng": 0}


@njit
def return_nan_above_two(x):
    return np.nan if x[0] > 2 else -(x[0] ** 2) / 2


@njit
def raise_above_two(x):
    if x[0] > 2:
        raise ZeroDivisionError("user error", 7)
    return -(x[0] ** 2) / 2


@njit
def truncated_log_density(x):
    return -np.inf if x[0] > 2 else -(x[0] ** 2) / 2


@njit
def truncated_gradient(x):
    return np.nan if x[0] > 2 else -x[0]


@parametrize_sampler
@parametrize_mode
def test_nan_density_error_gives_position(sampler, convert):
    with pytest.raises(ValueError, match="log density is NaN" + POSITION_ABOVE_TWO):
        sampler(convert(return_nan_above_two), 0, **SHORT_RUN)


@parametrize_sampler
@parametrize_mode
def test_target_exception_propagates_with_arguments(sampler, convert):
    with pytest.raises(ZeroDivisionError) as caught:
        sampler(convert(raise_above_two), 0, **SHORT_RUN)
    assert caught.value.args == ("user error", 7)


def test_target_exception_propagates_when_transient():
    call_indices = iter(range(10**6))

    def fail_once(x):
        if next(call_indices) == 200:
            raise ValueError("once")
        return normal_log_density(x)

    with pytest.raises(ValueError, match=r"^once$"):
        gr.metropolis(fail_once, 0)


def run_langevin(log_density, x0, gradient, **options):
    return gr.metropolis(log_density, x0, proposal=gr.Langevin(gradient=gradient), **options)


@pytest.mark.parametrize("sampler", [run_langevin, gr.hmc, gr.nuts])
@parametrize_mode
def test_nan_gradient_is_error_only_inside_support(sampler, convert):
    with pytest.raises(ValueError, match="gradient is NaN" + POSITION_ABOVE_TWO):
        sampler(gr.Formula("exp(-x^2/2)"), 0, gradient=convert(truncated_gradient), **SHORT_RUN)
    run = sampler(
        convert(truncated_log_density), 0, gradient=convert(truncated_gradient), **SHORT_RUN
    )
    assert 1.5 < run.draws.max() <= 2
    assert (run.divergences > 0) == (sampler is not run_langevin)


@njit
def overflowing_log_density(x):
    """math.exp raises in Python; compiled, the difference is inf - inf."""
    return math.exp(x[0]) - 2 * math.exp(x[0]) - x[0] ** 2


@pytest.mark.parametrize("sampler", [gr.hmc, gr.nuts])
@parametrize_mode
def test_overflow_at_negligible_density_is_divergence(sampler, convert):
    assert (
        sampler(
            convert(overflowing_log_density), [[-3]], step_size=1e3, warmup=0, draws=9, rng=0
        ).divergences
        == 9
    )


@parametrize_sampler
@pytest.mark.parametrize(
    ("log_density", "message"),
    [
        (lambda x: -np.inf, r"-inf at the start x = \[7, 8\]"),
        (lambda x: np.nan, r"nan at the start x = \[7, 8\]"),
        (lambda x: np.inf, r"inf at the start x = \[7, 8\]"),
        (lambda x: -x, r"one number; got shape \(2,\) at x = \[7, 8\]"),
        (lambda x: None, "one number; got None"),
        (njit(lambda x: x[2]), "out of bounds"),
        (gr.Formula("x"), "one number for each of x"),
    ],
)
def test_sampler_rejects_invalid_start(sampler, log_density, message):
    with pytest.raises(ValueError, match=message):
        sampler(log_density, [7, 8])


def test_gradient_check_rejects_mismatch():
    with pytest.raises(ValueError, match=r"does not match.*entry 1"):
        gr.nuts(normal_log_density, [0, 0], gradient=lambda x: -x * [1, 1.1], rng=0)
    with pytest.raises(ValueError, match="2 numbers; got shape"):
        gr.nuts(normal_log_density, [0, 0], gradient=lambda x: -x[:1])


def test_gradient_check_accepts_subgradient():
    run = gr.hmc(lambda x: -abs(x[0]), [[0]], gradient=lambda x: -np.copysign(1, x), **SHORT_RUN)
    assert run.draws.std() > 0.5


@pytest.mark.parametrize("draw", [lambda x, rng: x[:1], njit(lambda x, rng: np.nan)])
def test_proposal_and_conditional_must_return_finite_values(draw):
    with pytest.raises(ValueError, match=r"proposal did not return .* at x = \[1, 2\]"):
        gr.metropolis(smooth_log_density, [1, 2], proposal=gr.CustomProposal(draw, symmetric=True))
    with pytest.raises(ValueError, match=r"conditional did not return .* at x = \[1, 2\]"):
        gr.gibbs([lambda x, rng: x, draw], [1, 2])


def test_metropolis_rejects_nan_hastings_ratio():
    proposal = gr.CustomProposal(lambda x, rng: x + 1, lambda y, x: np.nan)
    with pytest.raises(ValueError, match="Hastings ratio is NaN"):
        gr.metropolis(normal_log_density, 0, proposal=proposal)


@parametrize_mode
def test_gibbs_propagates_exception(convert):
    @njit
    def conditional(x, rng):
        raise KeyError("user error")

    with pytest.raises(KeyError, match="user error"):
        gr.gibbs([convert(conditional)], 0)
