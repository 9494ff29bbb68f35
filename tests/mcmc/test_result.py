import pickle

import numpy as np
import pytest
from exact_distributions import smooth_log_density

import gemanrestore as gr


def join_warnings(run):
    return " ".join(run.summary().warnings)


@pytest.mark.parametrize("sampler", [gr.metropolis, gr.nuts])
def test_summary_warns_of_separate_modes(sampler):
    modes = gr.Formula("exp(-(x - 30)^2/2) + exp(-(x + 30)^2/2)")
    assert "separate modes" in join_warnings(sampler(modes, [[-30], [-30], [30], [30]], rng=0))


def test_summary_remedy_matches_problem():
    def run_random_walk(scale):
        return gr.metropolis(gr.Formula("exp(-x^2/2)"), 0, proposal=gr.RandomWalk(scale), rng=0)

    assert run_random_walk(2.4).summary().trustworthy
    assert "larger" in join_warnings(run_random_walk(0.01))
    assert "smaller" in join_warnings(run_random_walk(100))
    assert "is constant" in join_warnings(run_random_walk(1e9))
    assert "max_depth" in join_warnings(
        gr.nuts(smooth_log_density, [0, 0], step_size=0.01, max_depth=2, rng=0)
    )


def test_result_escapes_html_and_is_picklable():
    run = gr.metropolis(smooth_log_density, [0, 0], names=["<b>", "$a^$"], draws=20, rng=5)
    html = run._repr_html_()
    assert "&lt;b&gt;" in html and "<b>" not in html and "data:image/png" in html
    assert "seed 5" in repr(pickle.loads(pickle.dumps(run)))


@pytest.mark.slow
def test_to_arviz_preserves_draws_and_ess():
    arviz = pytest.importorskip("arviz")
    run = gr.nuts(smooth_log_density, [0, 0], names=["a", "b"], rng=0)
    tree = run.to_arviz()
    np.testing.assert_array_equal(tree.posterior["b"], run["b"])
    assert tree.sample_stats["diverging"].dtype == bool
    assert float(arviz.ess(tree)["a"]) == pytest.approx(run.summary()["a"]["ess_bulk"])


@pytest.mark.parametrize("name", ["draw", "chain", "kg/m"])
def test_to_arviz_rejects_name_that_it_cannot_store(name):
    with pytest.raises(ValueError, match=f"named '{name}'"):
        gr.mcmc.SamplingResult(np.ones((2, 5, 1)), (name,)).to_arviz()


@pytest.mark.slow
def test_to_arviz_preserves_unusual_names():
    pytest.importorskip("arviz")
    names = ("-x", "1", "x[0]", "sample", "a b")
    run = gr.mcmc.SamplingResult(np.random.default_rng(0).normal(size=(2, 9, 5)), names)
    posterior = run.to_arviz().posterior
    np.testing.assert_array_equal(np.dstack([posterior[name] for name in names]), run.draws)
