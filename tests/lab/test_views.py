import sys

import numpy as np
import pytest

import gemanrestore as gr
from gemanrestore.lab import chain_view, metropolis_view, page, restoration_view


def test_restoration_view_discards_draws_when_parameters_change():
    clean = restoration_view.load_sample_image("horse")[::8, ::8]
    view = restoration_view.RestorationView(clean, "flips", 0.2)
    for _ in range(restoration_view.BURN_IN_SWEEP_COUNT + 5):
        view.run_sweep(0.9, 1)
    assert "Estimate from 5 sweeps" in view.render_html()
    error_count = gr.evaluation.wrong_pixels(view.sampler.get_result().image, clean)
    assert error_count < np.sum(view.noisy != clean) / 2
    view.run_sweep(0, 0.1)  # with beta = 0 and a low temperature, the chain returns to the data
    result = view.sampler.get_result()
    assert (result.image == view.noisy).all() and not result.uncertainty.any()


def test_restoration_view_continues_chain_when_parameters_change():
    clean = restoration_view.load_sample_image("horse")[::8, ::8]
    view = restoration_view.RestorationView(clean, "flips", 0.3)
    for _ in range(30):
        view.run_sweep(3, 0.1)
    state = view.sampler.get_image()  # a local minimum, which one sweep from the data cannot reach
    view.run_sweep(3, 0.09)
    assert np.mean(view.sampler.get_image() != state) < 0.005


@pytest.mark.slow
@pytest.mark.parametrize("sample_name", restoration_view.SAMPLE_NAMES)
@pytest.mark.parametrize("noise_name", restoration_view.NOISE_NAMES)
def test_restoration_view_reduces_error_for_every_sample_and_noise(sample_name, noise_name):
    clean = restoration_view.load_sample_image(sample_name)[::2, ::2]
    view = restoration_view.RestorationView(clean, noise_name, 0.2)
    for _ in range(20):
        view.run_sweep(0.9, 1)
    estimate = view.sampler.get_result().image
    assert gr.evaluation.psnr(estimate, clean) > gr.evaluation.psnr(view.noisy, clean)
    assert view.render_html().count("<img") == 4


def test_load_uploaded_image_downsamples_to_uint8(tmp_path):
    spins = np.where(np.tri(1100, 30), 1, -1)
    gr.write_image(tmp_path / "a.csv", spins)
    image = restoration_view.load_uploaded_image("user.CSV", (tmp_path / "a.csv").read_bytes())
    np.testing.assert_array_equal(image, np.where(spins[::3, ::3] > 0, 255, 0))
    with pytest.raises(ValueError, match=r"^user\.png is empty"):
        restoration_view.load_uploaded_image("user.png", b"")


@pytest.mark.parametrize(
    ("matrix", "expected_text"),
    [
        ("0 1; 1 0", "The period is 2"),
        ("1 0; 0 1", "stationary 2"),
        ("1", "ergodic"),
        ("<i>,b\n0.5,0.5\n1,0", "&lt;i&gt;"),
    ],
)
def test_chain_view_classifies_chain(matrix, expected_text):
    chain = chain_view.parse_matrix(matrix)
    view = chain_view.ChainView(chain, str(chain.states[0]))
    view.run_block(7)
    assert expected_text in view.render_html() and "<i>" not in view.render_html()


@pytest.mark.slow
@pytest.mark.parametrize("density", ["1/(1 + x^2)", "(0 < x < 1) / sqrt(x)", "exp(-1e12*(x-5)^2)"])
@pytest.mark.parametrize("step", [0.01, 100])
def test_metropolis_view_draws_difficult_densities(density, step):
    html = metropolis_view.MetropolisView(density).html(step)
    assert html.count("<polyline") == 6
    assert "nan" not in html.partition("<svg")[2].rpartition("</svg>")[0]


def test_render_chart_maps_data_range_to_plot_area():
    assert (
        f'points="{page.LEFT}.0 {page.BOTTOM}.0 {page.RIGHT}.0 {page.TOP}.0"'
        in page.render_chart("line", [([3, 5], [-1, 1])])
    )


def test_lab_command_names_missing_extra(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "marimo", None)
    status, _, stderr = command("lab")
    assert status == 2 and "'lab' extra" in stderr and "pip install" in stderr
