import numpy as np
import pytest
from matplotlib.patches import StepPatch

import gemanrestore as gr

RNG = np.random.default_rng(0)


def get_histogram(draws):
    ax = gr.plots.plot_histogram(gr.mcmc.SamplingResult(draws[..., None], ("x",)))
    return ax.findobj(StepPatch)[0].get_data()


def test_plot_histogram_omits_heavy_tails_without_renormalizing():
    heights, edges, _ = get_histogram(RNG.standard_cauchy((4, 50_000)))
    assert edges[-1] < 30
    expected = np.diff(np.arctan(edges)) / np.pi / np.diff(edges)
    np.testing.assert_allclose(heights, expected, atol=0.01)


def test_plot_histogram_has_one_bin_for_each_integer():
    heights, edges, _ = get_histogram(np.array([[1.0, 1, 1, 3]]))
    assert (heights.tolist(), edges.tolist()) == ([0.75, 0, 0.25], [0.5, 1.5, 2.5, 3.5])


def test_plot_pairs_marks_divergences_and_accepts_degenerate_draws(tmp_path):
    draws = RNG.normal(size=(2, 50, 3))
    draws[..., 2], draws[0, 0, 2] = 0.1, np.nan
    diverging = np.zeros((2, 50))
    diverging[1, 7] = 1
    run = gr.mcmc.SamplingResult(draws, ("$\\oops$", "b", "c"), {"diverging": diverging})
    figure = gr.plots.plot_pairs(run)
    assert figure.axes[1].lines[1].get_xydata().tolist() == [draws[1, 7, :2].tolist()]
    gr.plots.save_figure(tmp_path / "pairs.png", figure)
    with pytest.raises(ValueError, match="b, c; got 'd'"):
        gr.plots.plot_trace(run, "d")


@pytest.mark.parametrize("chain_count", [1, 3, 12])
def test_plots_have_legend_for_several_chains(chain_count):
    run = gr.mcmc.SamplingResult(RNG.normal(size=(chain_count, 50, 2)), ("a", "b"))
    axes = gr.plots.plot_trace(run), gr.plots.plot_autocorrelation(run)
    legends = [*filter(None, (ax.get_legend() for ax in axes)), *run.plot().legends]
    assert len(legends) == (3 if chain_count > 1 else 0)
    for legend in legends:
        labels = [text.get_text() for text in legend.get_texts()]
        assert labels == [f"chain {index}" for index in range(min(chain_count, 10))]
        colours = [line.get_color() for line in legend.get_lines()]
        assert colours == [line.get_color() for line in axes[0].lines[:10]]
        assert ("colours repeat" in legend.get_title().get_text()) == (chain_count > 10)
