"""Calibration and preservation of detail under `PhotoPrior`, on images it was not trained on."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data
from skimage.restoration import denoise_tv_chambolle

import gemanrestore as gr

PHOTOGRAPHS = [
    data.camera()[100:164, 200:264],
    data.coins()[100:164, 120:184],
    data.stereo_motorcycle()[0][180:244, 330:394, 1],
]
SCATTERED_MASK = np.random.default_rng(0).random((64, 64)) < 0.5
BLOCK_MASK = np.logical_and.outer(*[(np.arange(64) - 5) % 21 < 10] * 2)


def restore(noisy, noise, **options):
    return gr.restore(noisy, gr.PhotoPrior(), noise, rng=0, **options)


def compute_mse(image, clean):
    return np.mean((image - clean.astype(float)) ** 2)


def draw_graphics():
    """Return anti-aliased text, a form with thin lines, and bright points on black."""
    text, form = Image.new("L", (64, 64), 255), Image.new("L", (64, 64), 240)
    lines = (
        "Sphinx of black",
        "quartz, judge my",
        "vow! Five boxing",
        "wizards jump",
        "quickly: 1, 2",
    )
    ImageDraw.Draw(text).text((1, 0), "\n".join(lines), 0, ImageFont.load_default(10), spacing=2)
    for top in (4, 24, 44):
        ImageDraw.Draw(form).rectangle((4, top, 58, top + 15), 215, outline=0)
        ImageDraw.Draw(form).text((9, top + 2), f"Item {top}", 10, ImageFont.load_default(10))
    points = ndimage.gaussian_filter(1.0 * (np.random.default_rng(0).random((64, 64)) < 0.003), 0.8)
    points = np.uint8(5 + 240 * points / points.max())
    return {"text": np.array(text), "form": np.array(form), "points": points}


GRAPHICS = draw_graphics()


@pytest.mark.parametrize(
    ("noise", "options", "clean_range"),
    [
        pytest.param(gr.Gaussian(10), {}, (0, 255), id="sigma 10"),
        pytest.param(gr.Gaussian(40), {}, (0, 255), id="sigma 40"),
        pytest.param(gr.Gaussian(30), {}, (-256, 511), id="saturated"),
        pytest.param(
            gr.Gaussian(30),
            {},
            (1, 40),
            id="dark",
            marks=pytest.mark.xfail(
                strict=True, reason="98%: the contrast is below that of every table"
            ),
        ),
        pytest.param(gr.SaltPepper(0.3), {}, (0, 255), id="salt and pepper"),
        pytest.param(
            gr.SaltPepper(0.1, gr.Gaussian(15)), {}, (0, 255), id="salt and pepper, Gaussian"
        ),
        pytest.param(gr.RandomImpulse(0.2), {}, (0, 255), id="impulses"),
        pytest.param(gr.RandomImpulse(0.2, gr.Gaussian(15)), {}, (0, 255), id="impulses, Gaussian"),
        pytest.param(gr.Gaussian(0.1), {"missing": SCATTERED_MASK}, (0, 255), id="missing pixels"),
        pytest.param(gr.Gaussian(0.1), {"missing": BLOCK_MASK}, (0, 255), id="missing blocks"),
        pytest.param(gr.Gaussian(2), {"blur": gr.gaussian_kernel(1.6)}, (0, 255), id="blur"),
    ],
)
def test_90_percent_intervals_cover_85_to_95_percent(noise, options, clean_range):
    is_covered = []
    for photograph in PHOTOGRAPHS:
        clean = np.uint8(np.clip(np.interp(photograph, (0, 255), clean_range), 0, 255))
        result = restore(
            gr.degrade(clean, noise, blur=options.get("blur"), rng=1), noise, **options
        )
        # An interval at a limit always contains a saturated value, so those are not counted.
        is_uncertain = (result.uncertainty > 1) & (clean > 0) & (clean < 255)
        is_covered.extend((abs(result.mean - clean) <= 1.645 * result.uncertainty)[is_uncertain])
    assert 0.85 < np.mean(is_covered) < 0.95


def test_mean_and_sample_run_the_same_chain():
    noise = gr.Gaussian(20)
    noisy = gr.degrade(PHOTOGRAPHS[0], noise, rng=1)
    mean, sample = (restore(noisy, noise, estimator=name, sweeps=30) for name in ("mean", "sample"))
    np.testing.assert_array_equal(mean.trace.energy, sample.trace.energy)


def test_float_result_can_exceed_the_observed_range():
    clean = -np.add.outer(*[np.linspace(-1, 1, 32) ** 2] * 2)
    missing = clean > -0.05
    result = restore(clean, gr.Gaussian(1e-4), missing=missing)
    assert result.mean.max() > clean[~missing].max() + 0.01


@pytest.mark.parametrize("noise", [gr.SaltPepper(0.2), gr.Gaussian(0.1)], ids=str)
def test_saturated_float_region_keeps_its_value(noise):
    clean = PHOTOGRAPHS[0] / 255
    noisy = gr.degrade(clean, noise, rng=1).clip(0, 1)
    noisy[:24] = 0
    assert abs(restore(noisy, noise).mean[:20]).mean() < 0.01


def test_background_at_the_value_of_pepper_is_kept():
    clean, noise = GRAPHICS["points"], gr.SaltPepper(0.25, extremes=(5, 245))
    image = restore(gr.degrade(clean, noise, rng=1), noise).image
    assert compute_mse(image, clean) < compute_mse(5, clean) / 4


def test_clipped_float_noise_is_treated_as_censored():
    noise = gr.Gaussian(0.1)
    noisy = gr.degrade(np.zeros((48, 48)), noise, rng=1).clip(0, 1)
    assert abs(restore(noisy, noise).mean.mean()) < 0.01 < noisy.mean() / 3


@pytest.mark.parametrize("name", GRAPHICS)
@pytest.mark.parametrize("sigma", [5, 60])
def test_graphics_under_gaussian_noise_beat_tuned_total_variation(name, sigma):
    clean, noise = GRAPHICS[name], gr.Gaussian(sigma)
    noisy = gr.degrade(clean, noise, rng=1)
    peers = [denoise_tv_chambolle(1.0 * noisy, sigma * weight) for weight in (0.2, 0.4, 0.8, 1.6)]
    error = compute_mse(restore(noisy, noise).image, clean)
    assert error < min(compute_mse(image, clean) for image in (noisy, *peers))


@pytest.mark.parametrize("name", GRAPHICS)
@pytest.mark.parametrize(
    "noise",
    [
        gr.SaltPepper(0.02),
        gr.RandomImpulse(0.02),
        gr.RandomImpulse(0.2),
        gr.RandomImpulse(0.05, gr.Gaussian(10)),
    ],
    ids=str,
)
def test_graphics_under_impulses_are_closer_than_the_input(name, noise):
    clean = GRAPHICS[name]
    noisy = gr.degrade(clean, noise, rng=1)
    assert compute_mse(restore(noisy, noise).image, clean) < compute_mse(noisy, clean)


@pytest.mark.parametrize("estimator", ["mean", "sample"])
def test_one_pixel_line_survives_impulses(estimator):
    clean, noise = np.full((48, 48), 200, np.uint8), gr.RandomImpulse(0.05)
    clean[20] = 30
    image = restore(gr.degrade(clean, noise, rng=1), noise, estimator=estimator).image
    assert np.median(image[20]) == 30
    assert np.delete(image, 20, axis=0).min() > 150


@pytest.mark.parametrize("channel_count", [2, 5])
def test_any_channel_count_is_restored(channel_count):
    clean = PHOTOGRAPHS[0][:32, :32, None] * np.linspace(1, 0.5, channel_count)
    noisy = clean + np.random.default_rng(0).normal(0, 20, clean.shape)
    result = gr.restore(noisy, gr.PhotoPrior(8, 20), gr.Gaussian(20), channel_axis=-1, rng=0)
    assert (np.std(result.mean - clean, axis=(0, 1)) < 12).all()
