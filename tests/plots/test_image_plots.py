import imageio.v3 as iio
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import gemanrestore as gr
from gemanrestore.evaluation import Comparison, Entry

CLEAN = np.tri(24, dtype=bool)
NOISY = CLEAN ^ (np.random.default_rng(0).random(CLEAN.shape) < 0.1)
RAMP = np.linspace(0, 1, 1600).reshape(40, 40)


def get_displayed(ax):
    return ax.images[0].get_array()


def get_panels(figure):
    return {ax.get_title().partition("\n")[0]: ax for ax in figure.axes}


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def restore_binary(noisy=NOISY, **options):
    return gr.restore(noisy, gr.Ising(0.9), gr.Flip(0.1), sweeps=20, rng=0, **options)


@pytest.mark.parametrize(("offset", "width"), [(0, 4095), (700, 3000), (32768, 2000)])
@pytest.mark.parametrize("dtype", [np.uint16, ">u2", np.int32, np.float32])
def test_plot_image_makes_narrow_data_visible(offset, width, dtype):
    image = (offset + width * RAMP).astype(dtype)
    image[0, 0] = 65535  # a hot pixel
    ax = gr.plots.plot_image(image)
    assert_allclose(get_displayed(ax)[1:], RAMP[1:], atol=0.003)
    assert ax.get_xlabel().startswith("display range")


@pytest.mark.parametrize(
    ("image", "white"),
    [((100 + 30 * RAMP).astype(np.uint8), 255), ((40000 * RAMP).astype(np.uint16), 65535)],
)
def test_plot_image_keeps_nominal_range_of_visible_data(image, white):
    ax = gr.plots.plot_image(image)
    assert_allclose(get_displayed(ax), image / white)
    assert not ax.get_xlabel()


def test_plot_image_keeps_rare_label_distinct():
    labels = 1000 + np.tri(80, dtype=np.uint16)
    labels[0, 0] = 1004
    assert_array_equal(np.unique(get_displayed(gr.plots.plot_image(labels))), [0, 0.25, 1])


def test_plot_image_applies_display_range_and_inversion():
    ax = gr.plots.plot_image([[0, 10, 15, 30]], display_range=(10, 20), invert=True)
    assert_array_equal(get_displayed(ax), [[1, 1, 0.5, 0]])


@pytest.mark.parametrize("display_range", [(1, 1), (2, 1), 5, (0, np.inf), (0, 1, 2), ("a", "b")])
def test_plot_image_rejects_invalid_display_range(display_range):
    with pytest.raises(ValueError, match="display_range"):
        gr.plots.plot_image(RAMP, display_range=display_range)


def test_plot_image_is_displayed_in_notebook():
    assert gr.plots.plot_image(RAMP)._repr_png_().startswith(b"\x89PNG")


def test_plot_image_honours_mask_and_palette():
    masked = np.ma.array(np.where(CLEAN, 1e9, RAMP[::-1][:24, :24]), mask=CLEAN)
    displayed = get_displayed(gr.plots.plot_image(masked))
    assert_array_equal(displayed.mask, CLEAN)
    assert_allclose(displayed.compressed(), masked.compressed())
    indexed = Image.fromarray(CLEAN.astype(np.uint8)).convert("P")
    indexed.putpalette([255, 255, 255, 0, 0, 0])
    assert_array_equal(get_displayed(gr.plots.plot_image(indexed)), ~CLEAN)


@pytest.mark.parametrize("channel_count", [2, 3, 4, 6])
def test_plot_image_shows_every_channel(channel_count):
    image = np.eye(channel_count, 8)[:, None].repeat(8, axis=1)  # column k has only channel k
    colours = get_displayed(gr.plots.plot_image(image))[0, : channel_count + 1]
    assert len(np.unique(colours, axis=0)) == channel_count + 1


@pytest.mark.parametrize("image", [np.full((3, 3), np.nan), [[np.inf, 1.0]], np.zeros((1, 1))])
def test_plot_image_accepts_degenerate_images(image):
    assert get_displayed(gr.plots.plot_image(image)).shape == np.shape(image)


@pytest.mark.parametrize("has_reference", [False, True])
def test_plot_restoration_shares_display_range_and_shows_residual(has_reference):
    clean, noisy = (np.where(x, 3000, 700).astype(np.uint16) for x in (CLEAN, NOISY))
    result = restore_binary(noisy)
    figure = gr.plots.plot_restoration(result, clean if has_reference else None, invert=True)
    panels = get_panels(figure)
    assert_array_equal(get_displayed(panels["noisy"]), ~NOISY)
    assert_array_equal(get_displayed(panels["restored (mpm)"]), result.image == 700)
    residual = get_displayed(panels["removed (noisy - restored)"])
    assert_array_equal(residual, noisy == result.image)
    assert panels["noisy"].get_xlabel() == "display range 700 to 3000, inverted"
    assert len({ax.get_subplotspec().num1 for ax in figure.axes}) == 5 + has_reference


def test_plot_restoration_shows_signed_residual_of_continuous_noise():
    noisy = CLEAN + np.random.default_rng(0).uniform(-0.3, 0.3, CLEAN.shape)
    result = gr.restore(noisy, gr.Ising(0.9, levels=(0, 1)), gr.Gaussian(0.2), sweeps=20, rng=0)
    ax = get_panels(gr.plots.plot_restoration(result))["removed (noisy - restored)"]
    assert_allclose(get_displayed(ax), 0.5 + (noisy - CLEAN) / 0.6, atol=0.01)


def test_plot_restoration_follows_channel_axis():
    result = restore_binary(np.stack([NOISY] * 3), channel_axis=0)
    panels = get_panels(gr.plots.plot_restoration(result, np.stack([CLEAN] * 3)))
    assert_array_equal(get_displayed(panels["clean"]), np.dstack([CLEAN] * 3))
    assert panels["noisy"].get_title().endswith(f"{np.mean(NOISY != CLEAN):.2%}")


def test_plot_energy_accepts_result_and_labels_chains():
    result = restore_binary(chains=3)
    ax = gr.plots.plot_energy(result)
    assert_array_equal([line.get_ydata() for line in ax.lines], result.trace.energy)
    assert get_legend_labels(ax) == ["chain 1", "chain 2", "chain 3", "burn-in"]
    assert len(ax.figure.axes) == 1
    with pytest.raises(ValueError, match="trace must be"):
        gr.plots.plot_energy(result.image)


def test_plot_energy_shows_annealing_temperature():
    trace = restore_binary(estimator="map").trace
    ax = gr.plots.plot_energy(trace)
    assert_array_equal(ax.figure.axes[1].lines[0].get_ydata(), trace.temperature)
    assert get_legend_labels(ax) == ["temperature"]


def test_plot_edges_places_elements_between_pixels():
    edges = np.zeros((2, 4, 5))
    edges[0, 1, 2] = edges[1, 3, 0] = 1
    ax = gr.plots.plot_edges(edges)
    expected = [[[2.5, 0.5], [2.5, 1.5]], [[-0.5, 3.5], [0.5, 3.5]]]
    assert_array_equal(ax.collections[0].get_segments(), expected)
    assert (ax.get_xlim(), ax.get_ylim()) == ((-0.5, 4.5), (3.5, -0.5))


def test_plot_comparison_shares_display_range():
    clean = (30000 + 1000 * RAMP).astype(np.uint16)
    comparison = Comparison((Entry("noisy", clean + 100), Entry("automatic", clean)), clean, "", 0)
    reference, noisy, _ = map(get_displayed, comparison.figure().axes[::2])
    assert_allclose(reference, RAMP, atol=0.003)
    assert_allclose(noisy, (RAMP + 0.1).clip(max=1), atol=0.003)
    figure = comparison.figure(display_range=(30000, 32000), invert=True)
    assert_allclose(get_displayed(figure.axes[0]), 1 - RAMP / 2, atol=0.001)
    assert "Display range 30000 to 32000, inverted" in figure.texts[0].get_text()


def test_save_animation_applies_display_range(tmp_path):
    result = restore_binary(np.where(NOISY, 3000, 700).astype(np.uint16))
    gr.plots.save_animation(tmp_path / "a.gif", result, [], display_range=(700, 5300), invert=True)
    frame = np.asarray(Image.open(tmp_path / "a.gif").convert("L"))
    assert_array_equal(frame[20::13, ::13], np.where(NOISY, 128, 255))
    assert len(iio.imread(tmp_path / "a.gif", index=None)) == 2
