"""The estimator of continuous noise, on images that it was not trained on."""

import tracemalloc

import numpy as np
import pytest
from PIL import Image, ImageDraw
from skimage import data

import gemanrestore as gr
from gemanrestore.restoration.estimation.continuous_noise import estimate_continuous_noise
from gemanrestore.restoration.observation import Observation
from gemanrestore.restoration.value_range import ValueRange


def estimate_noise(image, missing=None, requested=None):
    pixels = np.atleast_3d(image)
    missing = None if missing is None else np.atleast_3d(missing)
    observation = Observation(pixels, missing, ValueRange.from_pixels(pixels))
    return estimate_continuous_noise(observation, requested)


def draw_text():
    image = Image.new("L", (200, 150), 255)
    for row in range(0, 150, 15):
        ImageDraw.Draw(image).text((2, row), f"Gibbs sampler: {row} quick foxes jump over", 0)
    return np.array(image)


GREY = data.camera()[80:208, 180:308]
COLOUR = data.chelsea()[40:168, 100:228]
IMAGES = {
    "grey": GREY,
    "colour": COLOUR,
    "small": GREY[:64, :64],
    "row": data.camera()[100:101],
    "column": data.camera()[:, 100:104],
    "five channels": np.dstack([COLOUR, GREY, GREY.T]),
    "text": draw_text(),
    "two levels": data.horse()[::2, ::2].astype(np.uint8) * 255,
}


@pytest.mark.parametrize("sigma", [8, 25, 60])
@pytest.mark.parametrize("name", IMAGES)
def test_estimate_finds_white_gaussian_sigma(name, sigma, request):
    if (name, sigma) == ("text", 8):
        request.applymarker(pytest.mark.xfail(reason="dense text gives 9.2", strict=True))
    pixels = np.atleast_3d(IMAGES[name])
    noise = estimate_noise(gr.degrade(pixels, gr.Gaussian(sigma), channel_axis=-1, rng=0))
    assert isinstance(noise, gr.Gaussian)
    assert noise.sigma == pytest.approx(sigma, rel=0.1 if min(pixels.shape[:2]) > 4 else 0.2)


@pytest.mark.parametrize("name", IMAGES)
def test_estimate_returns_none_for_clean_image(name):
    assert estimate_noise(IMAGES[name]) is None


@pytest.mark.parametrize("name", ["grass", "gravel", "brick", "page", "checkerboard"])
def test_estimate_returns_none_for_clean_texture(name):
    assert estimate_noise(getattr(data, name)()) is None


@pytest.mark.parametrize("mode", ["1", "P"])
def test_estimate_returns_none_for_dithering(mode):
    assert estimate_noise(np.array(Image.fromarray(COLOUR).convert(mode).convert("RGB"))) is None


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (40, 40)])
def test_estimate_handles_constant_image(shape):
    assert estimate_noise(np.ones(shape)) is None
    assert estimate_noise(np.ones(shape), requested=gr.CameraNoise()).sigma < 1e-3


def test_estimate_selects_poisson_and_multiplicative():
    counts = np.random.default_rng(0).poisson(GREY / 255 * 30).astype(float)
    assert estimate_noise(counts).peak == pytest.approx(1, rel=0.2)
    noise = estimate_noise(gr.degrade(GREY.astype(float), gr.Multiplicative(0.2), rng=0))
    assert isinstance(noise, gr.Multiplicative)
    assert noise.sigma == pytest.approx(0.2, rel=0.15)


def test_estimate_finds_each_property_of_camera_noise():
    def recover(noise):
        return estimate_noise(gr.degrade(COLOUR, noise, rng=0))

    assert recover(gr.CameraNoise((10, 15, 30))).sigma == pytest.approx((10, 15, 30), abs=3)
    assert np.min(recover(gr.CameraNoise(15, correlation=1)).correlation) > 0.95
    assert 0.5 < np.mean(recover(gr.CameraNoise(12, radius=0.8)).radius) < 1  # texture reduces it
    gains = recover(gr.CameraNoise(15, position_gain=(0.5, 1.5, 0.5, 1.5))).position_gain
    assert np.reshape(gains, (3, 3)).mean(axis=0) == pytest.approx((0.5, 1, 1.5), abs=0.25)


@pytest.mark.parametrize("noise", [gr.Gaussian(15), gr.CameraNoise(12, radius=0.8)], ids=repr)
def test_estimate_is_invariant_to_scale_offset_and_dtype(noise):
    noisy = gr.degrade(GREY, noise, rng=0)
    expected = estimate_noise(noisy)
    for scale, offset, dtype in (
        (16, 100, np.uint16),
        (1 / 255, -3, np.float64),
        (1e-9, 0, np.float32),
    ):
        actual = estimate_noise((noisy.astype(float) * scale + offset).astype(dtype))
        assert type(actual) is type(expected)
        assert actual.sigma == pytest.approx(scale * expected.sigma, rel=0.01)


@pytest.mark.parametrize("fill_value", [0, 16, 255])
def test_estimate_ignores_constant_regions(fill_value):
    noisy = gr.degrade(GREY, gr.Gaussian(15), rng=0)
    noisy[np.hypot(*np.indices(GREY.shape) - 64) > 47] = fill_value
    assert estimate_noise(noisy).sigma == pytest.approx(15, rel=0.1)


@pytest.mark.parametrize(
    "image",
    [GREY, pytest.param(COLOUR, marks=pytest.mark.xfail(reason="gives 13.1", strict=True))],
    ids=["grey", "colour"],
)
def test_estimate_ignores_missing_values(image):
    noisy = gr.degrade(image, gr.Gaussian(15), rng=0)
    missing = np.random.default_rng(0).random(image.shape) < 0.5
    noise = estimate_noise(np.where(missing, 255, noisy), missing)
    assert noise == estimate_noise(np.where(missing, 0, noisy), missing)
    assert noise.sigma == pytest.approx(15, rel=0.1)
    assert estimate_noise(image, missing) is None


def test_estimate_treats_replicated_channels_as_grey():
    noisy = gr.degrade(GREY, gr.Gaussian(50), rng=0)
    expected = gr.CameraNoise(estimate_noise(noisy).sigma, correlation=1)
    assert estimate_noise(np.dstack([noisy] * 3)) == expected


def test_estimate_keeps_requested_class_and_parameters():
    noisy = gr.degrade(GREY, gr.Gaussian(15), rng=0)
    assert isinstance(estimate_noise(GREY, requested=gr.Gaussian()), gr.Gaussian)
    assert isinstance(estimate_noise(noisy, requested=gr.Poisson()), gr.Poisson)
    noise = estimate_noise(noisy, requested=gr.CameraNoise(radius=0.5))
    assert (noise.sigma, noise.radius) == (pytest.approx(15, rel=0.1), 0.5)


def test_estimate_uses_bounded_memory_on_36_megapixels():
    tile = gr.degrade(np.tile(COLOUR, (1, 47, 1)), gr.Gaussian(15), rng=0)
    observation = Observation(np.tile(tile, (47, 1, 1)), None, ValueRange.from_pixels(tile))
    tracemalloc.start()
    noise = estimate_continuous_noise(observation)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert noise.sigma == pytest.approx(15, rel=0.05)
    assert peak_bytes < 60e6
