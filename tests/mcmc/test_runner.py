import numpy as np
import pytest
from exact_distributions import normal_log_density, smooth_log_density
from numba import njit

import gemanrestore as gr
from gemanrestore._utils.progress import use_progress_callback
from gemanrestore.mcmc.loop import run_steps

parametrize_sampler = pytest.mark.parametrize("sampler", [gr.metropolis, gr.hmc, gr.nuts])


@parametrize_sampler
def test_seed_repeats_draws_for_any_thread_count(sampler):
    first = sampler(smooth_log_density, [0, 0], workers=1)
    for workers in (2, 3):
        repeated = sampler(smooth_log_density, [0, 0], workers=workers, rng=first.seed)
        np.testing.assert_array_equal(repeated.draws, first.draws)
    assert first.draws.shape == (4, 1000, 2)
    assert len({chain.tobytes() for chain in first.draws}) == 4
    assert str(first.seed) in first.summary().title


def test_chains_have_independent_streams():
    run = gr.metropolis(normal_log_density, np.zeros((3, 1)), warmup=0, draws=50, rng=0)
    assert len({chain.tobytes() for chain in run.draws}) == 3


@parametrize_sampler
@pytest.mark.parametrize("warmup", [0, 30])
def test_interpreted_draws_match_compiled_draws(sampler, warmup):
    options = {"draws": 10, "warmup": warmup, "rng": 0}
    compiled, interpreted = (
        sampler(f, [0, 0], **options) for f in (smooth_log_density, smooth_log_density.py_func)
    )
    np.testing.assert_allclose(interpreted.draws, compiled.draws, atol=1e-3)


def test_sampler_is_not_recompiled_for_new_target():
    gr.metropolis(smooth_log_density, [0, 0], proposal=gr.Langevin(), draws=1)
    overload_counts = len(run_steps.overloads), len(gr.Langevin.propose.overloads)
    run = gr.metropolis(njit(lambda x: -abs(x[0] - 40)), 0, proposal=gr.Langevin(), rng=0)
    assert run.draws.mean() == pytest.approx(40, abs=0.5)
    assert (len(run_steps.overloads), len(gr.Langevin.propose.overloads)) == overload_counts


@parametrize_sampler
def test_thin_records_every_nth_draw_and_all_counts(sampler):
    full = sampler(smooth_log_density, [0, 0], draws=300, rng=0)
    thinned = sampler(smooth_log_density, [0, 0], draws=100, thin=3, rng=0)
    np.testing.assert_array_equal(thinned.draws, full.draws[:, 2::3])
    assert thinned.acceptance_rate == pytest.approx(full.acceptance_rate)
    assert thinned.statistics["lp"][0, -1] == pytest.approx(
        smooth_log_density(thinned.draws[0, -1])
    )


def test_x0_rows_are_not_jittered():
    run = gr.metropolis(
        normal_log_density, [[-50], [50]], proposal=gr.RandomWalk(1e-9), warmup=0, draws=1
    )
    np.testing.assert_allclose(run.draws.ravel(), [-50, 50])


def test_x0_is_jittered_into_narrow_support():
    run = gr.metropolis(lambda x: 0 if 0 < x[0] < 1e-4 else -np.inf, 0, warmup=0, draws=1, rng=0)
    assert len(set(run.draws.ravel())) == 4


@parametrize_sampler
def test_target_may_modify_argument_and_return_array(sampler):
    def modify_argument(x):
        x -= 5
        return -(x**2) / 2

    run = sampler(modify_argument, 0, chains=1, warmup=200, draws=300, rng=0)
    assert run.draws.mean() == pytest.approx(5, abs=0.5)


def test_runner_reports_progress_and_is_interruptible():
    completed_counts = []

    def interrupt_after_progress(description, completed_count, total_count):
        completed_counts.append(completed_count)
        if completed_count:
            raise KeyboardInterrupt

    with use_progress_callback(interrupt_after_progress), pytest.raises(KeyboardInterrupt):
        gr.metropolis(smooth_log_density, [0, 0], thin=10**9)
    assert completed_counts[0] == 0 < completed_counts[1] < 10**9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 0}, "draws must be"),
        ({"draws": 10**12}, "fewer draws"),
        ({"warmup": -1}, "warmup must be"),
        ({"thin": 1.5}, "thin must be"),
        ({"chains": 0}, "chains must be"),
        ({"workers": 0}, "workers must be"),
        ({"names": ["a", "a"]}, "2 different names"),
        ({"x0": [[0, 0]], "chains": 2}, "x0 has 1 rows"),
        ({"x0": [0, np.nan]}, "x0 must be"),
        ({"x0": []}, "x0 must be"),
        ({"x0": np.ma.array([0, 1], mask=[0, 1])}, "not masked"),
        ({"x0": [np.ma.array([0, 1], mask=[0, 1])]}, "not masked"),
        ({"proposal": 1.0}, "proposal must be"),
        ({"proposal": gr.RandomWalk([1, 2, 3])}, "scale must be one number or 2"),
        ({"proposal": gr.RandomWalk(covariance=[[1, 2], [2, 1]])}, "positive definite"),
        ({"proposal": gr.RandomWalk(covariance=[[1, 0.5], [0, 1]])}, "symmetric"),
        ({"proposal": gr.MultiplicativeWalk()}, "positive start"),
        ({"log_density": "x^2"}, "Formula"),
    ],
)
def test_metropolis_rejects_invalid_options(options, message):
    with pytest.raises(ValueError, match=message):
        gr.metropolis(**{"log_density": normal_log_density, "x0": [0, 0]} | options)


def test_custom_proposal_requires_density_or_symmetric():
    with pytest.raises(ValueError, match="symmetric=True"):
        gr.CustomProposal(lambda x, rng: x + 1)


def test_pandas_labels_are_matched_to_variables():
    pandas = pytest.importorskip("pandas")
    options = {"proposal": gr.RandomWalk(1e-9), "warmup": 0, "draws": 1}
    x0 = pandas.DataFrame({"y": [5.0], "x": [1.0]})
    assert gr.metropolis(normal_log_density, x0, **options).names == ("y", "x")
    formula = gr.Formula("-x^2 - y^2/100", log=True)
    np.testing.assert_allclose(gr.metropolis(formula, x0, **options).draws.ravel(), [1, 5])
    assert formula(x0.iloc[0]) == -1.25

    covariance = pandas.DataFrame([[50, 1], [1, 0.5]], ["y", "x"], ["y", "x"])
    labelled = gr.RandomWalk(pandas.Series({"y": 2, "x": 1}), covariance)
    ordered = gr.RandomWalk([1, 2], [[0.5, 1], [1, 50]])
    runs = [gr.metropolis(formula, [0, 0], proposal=p, rng=0) for p in (labelled, ordered)]
    np.testing.assert_array_equal(runs[0].draws, runs[1].draws)


def test_masked_log_density_is_not_zero():
    with pytest.raises(ValueError, match="must return one number; got masked"):
        gr.metropolis(lambda x: np.ma.log(x[0]) - x[0], [[1.0]], rng=0)


def test_unknown_keyword_is_rejected():
    with pytest.raises(TypeError, match="'n_draws'"):
        gr.nuts(normal_log_density, 0, n_draws=5)
