"""`restore` with no model: it removes the noise that is there, and never the content."""

import io

import matplotlib
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data

import gemanrestore as gr

PHOTO = data.camera()[80:176, 200:296]
DITHERED = np.uint8(255) * np.array(Image.fromarray(PHOTO).convert("1"))
ROWS, COLUMNS = np.indices(PHOTO.shape)


def compute_rmse(image, clean):
    return float(np.sqrt(np.mean((image.astype(float) - clean) ** 2)))


def restore(image, **options):
    return gr.restore(image, rng=0, **options)


def draw_text(font_size, mode="L", size=(128, 96)):
    image = Image.new(mode, size, "white")
    font = ImageFont.truetype(f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf", font_size)
    text = "Mix, i.e. jump. Bayes: 0.18 quartz\nPrior; fix kernel width. Ising, 1925\n" * 6
    ImageDraw.Draw(image).multiline_text((2, 2), text, "black", font)
    return np.array(image.convert("L"))


def draw_cells():
    points = np.zeros(PHOTO.shape)
    points[*np.random.default_rng(0).integers(5, 91, (2, 8))] = 1
    cells = ndimage.gaussian_filter(points, 1.2)
    return np.rint(10 + 150 * cells / cells.max()).astype(np.uint8)


def draw_bar_between_tiles():
    """Return two levels, and a third in rows that the evenly spaced tiles leave out."""
    rows, columns = np.indices((600, 600))
    image = np.uint8(255) * (np.sin(rows / 31) + np.sin(columns / 23) > 0)
    image[108:132, 30:570] = 128
    return image


CLEAN_GRAPHICS = {
    "anti-aliased text": draw_text(11),
    "binary text": draw_text(11, "1"),
    "dithering": DITHERED,
    "cells": draw_cells(),
    "grating": np.rint(128 + 100 * np.sin(COLUMNS * 0.9 + ROWS * 0.3)).astype(np.uint8),
}


@pytest.mark.parametrize("name", CLEAN_GRAPHICS)
def test_restore_returns_clean_graphic_unchanged(name):
    result = restore(CLEAN_GRAPHICS[name])
    assert (result.changed, result.prior, result.noise) == (0, None, None)
    assert result.reason.startswith("no noise was found")


@pytest.mark.parametrize("clean", [DITHERED, PHOTO / 255], ids=["dithering", "float photograph"])
def test_restore_fills_only_missing_pixels_of_clean_image(clean):
    missing = (ROWS == 40) & (COLUMNS % 9 == 0)
    result = restore(np.where(missing, 0, clean).astype(clean.dtype), missing=missing)
    assert np.array_equal(result.image[~missing], clean[~missing])
    assert result.image[missing].any()


@pytest.mark.parametrize(
    "noise", [gr.Gaussian(5), gr.Gaussian(25), gr.SaltPepper(0.02), gr.RandomImpulse(0.1)], ids=str
)
@pytest.mark.parametrize("name", ["anti-aliased text", "cells"])
def test_restore_does_not_increase_error_of_fine_content(name, noise):
    clean = CLEAN_GRAPHICS[name]
    noisy = gr.degrade(clean, noise, rng=1)
    assert compute_rmse(restore(noisy).image, clean) <= compute_rmse(noisy, clean)


@pytest.mark.parametrize("noise", [gr.Gaussian(25), gr.RandomImpulse(0.1)], ids=str)
def test_restore_keeps_dithering_under_noise(noise):
    noisy = gr.degrade(DITHERED, noise, rng=1)
    assert compute_rmse(restore(noisy).image, DITHERED) < 1.05 * compute_rmse(noisy, DITHERED)


def test_restore_finds_level_that_subsample_lacks():
    clean, sweeps = draw_bar_between_tiles(), []
    noisy = gr.degrade(clean, gr.Gaussian(10), rng=1)
    result = restore(noisy, sweeps=16, callback=lambda sweep, _: sweeps.append(sweep))
    assert result.prior.levels == pytest.approx((0, 128, 255), abs=2)
    assert compute_rmse(result.image, clean) < 2
    assert sweeps == list(range(1, 17))


def test_restore_tiled_finds_level_that_subsample_lacks():
    da = pytest.importorskip("dask.array")
    clean = draw_bar_between_tiles()
    noisy = da.from_array(gr.degrade(clean, gr.Gaussian(10), rng=1), chunks=300)
    assert compute_rmse(gr.restore_tiled(noisy, sweeps=16, rng=0).compute(), clean) < 2


def test_restore_protects_dithered_region_of_noisy_drawing():
    clean = draw_bar_between_tiles()[200:, 200:]
    clean[150:190, 150:190] = np.uint8(255) * (np.random.default_rng(0).random((40, 40)) < 0.5)
    noisy, region = gr.degrade(clean, gr.Flip(0.05), rng=1), np.s_[150:190, 150:190]
    result = restore(noisy)
    assert result.protected[region].mean() > 0.9 and result.protected.mean() < 0.05
    assert np.array_equal(result.mean[result.protected], noisy[result.protected])
    assert np.mean(result.image[region] != clean[region]) < 0.08
    assert np.mean(result.image != clean) < 0.01
    specified = restore(noisy, prior=result.prior, noise=result.noise)
    assert specified.protected is None
    assert np.mean(specified.image[region] != clean[region]) > 0.15


@pytest.mark.parametrize("noise", [gr.Gaussian(15), gr.SaltPepper(0.1)], ids=str)
def test_restore_ignores_letterbox(noise):
    noisy = gr.degrade(PHOTO, noise, rng=1)
    result = restore(np.pad(noisy, ((20, 20), (0, 0)), constant_values=16))
    assert compute_rmse(result.image[20:-20], PHOTO) < 0.6 * compute_rmse(noisy, PHOTO)
    assert compute_rmse(result.image[:18], 16) < 1


@pytest.mark.parametrize("hot_values", [[65535], [4095] * 6, [3000, 9000, 40000]])
def test_restore_removes_hot_pixels_and_noise(hot_values):
    clean = 4 * PHOTO.astype(np.uint16) + 200
    noisy = gr.degrade(clean, gr.Gaussian(50), rng=1)
    indices = 11 + 1501 * np.arange(len(hot_values))
    noisy.flat[indices] = hot_values
    result = restore(noisy)
    assert compute_rmse(result.image, clean) < 30
    assert "hot" in result.reason


def test_restore_keeps_bright_point_sources():
    points = np.zeros(PHOTO.shape)
    points[30, 40] = points[70, 20] = 40_000
    clean = np.rint(500 + ndimage.gaussian_filter(points, 0.7)).astype(np.uint16)
    result = restore(gr.degrade(clean, gr.Gaussian(20), rng=1))
    assert float(result.image[30, 40]) == pytest.approx(float(clean[30, 40]), rel=0.05)


def test_restore_removes_salt_and_pepper_from_grating_with_few_values():
    clean = np.rint(128 + 100 * np.sin(COLUMNS * np.pi / 4)).astype(np.uint8)
    noisy = gr.degrade(clean, gr.SaltPepper(0.3), rng=1)
    median_error = compute_rmse(ndimage.median_filter(noisy, 3), clean)
    assert compute_rmse(restore(noisy).image, clean) < median_error


def test_restore_removes_salt_from_image_whose_smooth_regions_are_bright():
    clean = np.where(COLUMNS < 48, PHOTO // 2, 200).astype(np.uint8)
    result = restore(gr.degrade(clean, gr.SaltPepper(0.1, salt=1), rng=1))
    assert (result.noise.amount, result.noise.salt) == pytest.approx((0.1, 1), rel=0.15)
    assert compute_rmse(result.image, clean) < 4


def test_restore_treats_equal_channels_as_grey():
    noisy = gr.degrade(PHOTO, gr.Gaussian(20), rng=1)
    expected, result = restore(noisy, sweeps=12), restore(np.dstack([noisy] * 3), sweeps=12)
    for name in ("image", "mean", "uncertainty"):
        assert np.array_equal(getattr(result, name), np.dstack([getattr(expected, name)] * 3))


@pytest.mark.slow
@pytest.mark.parametrize("channel_count", [2, 6])
def test_restore_removes_noise_from_every_data_channel(channel_count):
    clean = np.dstack([np.roll(PHOTO[:48, :48], 7 * c, 0) for c in range(channel_count)])
    noisy = gr.degrade(clean, gr.Gaussian(25), channel_axis=-1, rng=1)
    errors = restore(noisy, channel_axis=-1, sweeps=16).mean - clean
    assert errors.std(axis=(0, 1)).max() < 15


def test_restore_infers_bit_depth_from_data():
    noisy = gr.degrade(PHOTO, gr.SaltPepper(0.2), rng=1)
    result = restore(np.rint(noisy * (4095 / 255)).astype(np.uint16))
    assert result.noise.extremes == (0, 4095)
    assert compute_rmse(result.image * (255 / 4095), PHOTO) < 6


@pytest.mark.parametrize("peak", [8, 30])
def test_restore_removes_photon_noise_from_integer_counts(peak):
    clean = PHOTO / 255 * peak
    counts = np.random.default_rng(0).poisson(clean).astype(np.uint16)
    assert compute_rmse(restore(counts).mean, clean) < 0.5 * compute_rmse(counts, clean)


def test_degrade_uses_nominal_white_for_dark_uint8_image():
    noisy = gr.degrade(np.ones((100, 100), np.uint8), gr.Poisson(30), rng=0)
    assert np.mean(noisy == 0) == pytest.approx(np.exp(-30 / 255), abs=0.02)


def test_restore_removes_noise_from_jpeg():
    clean, buffer = data.stereo_motorcycle()[0][150:214, 300:364], io.BytesIO()
    Image.fromarray(gr.degrade(clean, gr.Gaussian(15), rng=1)).save(buffer, "JPEG", quality=95)
    noisy = np.array(Image.open(buffer))
    assert compute_rmse(restore(noisy).image, clean) < 0.85 * compute_rmse(noisy, clean)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(1, 10_000), (10_000, 1), (3, 4000)])
def test_restore_estimates_flip_rate_of_thin_image(shape):
    clean = (np.indices(shape)[np.argmax(shape)] // 40 % 2).astype(bool)
    result = restore(gr.degrade(clean, gr.Flip(0.05), rng=1))
    assert result.noise.p == pytest.approx(0.05, rel=0.35)
    assert np.mean(result.image != clean) < 0.02


def test_restore_uses_specified_noise_on_clean_image():
    result = restore(PHOTO, noise=gr.Gaussian(10))
    assert result.noise == gr.Gaussian(10)
    assert result.changed > PHOTO.size / 2


@pytest.mark.slow
@pytest.mark.parametrize(("height", "options"), [(2, {}), (32, {"estimator": "mpm"})])
def test_restore_uses_truncated_prior_where_photo_prior_is_unsuitable(height, options):
    clean = data.stereo_motorcycle()[0][150 : 150 + height, 300 : 300 + 1024 // height]
    noisy = gr.degrade(clean, gr.Gaussian(25), rng=1)
    result = restore(noisy, noise=gr.Gaussian(25), **options)
    assert any(isinstance(prior, gr.TruncatedQuadratic) for prior, _, _ in result.scores)
    assert compute_rmse(result.image, clean) < compute_rmse(noisy, clean)


@pytest.mark.slow
def test_restore_selects_prior_that_supports_options():
    binary = gr.degrade(np.hypot(ROWS - 48, COLUMNS - 48) < 30, gr.Flip(0.1), rng=1)
    assert isinstance(restore(binary, method="swendsen-wang", sweeps=16).prior, gr.Ising)
    noisy = gr.degrade(PHOTO, gr.Gaussian(25), rng=1)
    result = restore(noisy, estimator="mpm")
    assert compute_rmse(result.image, PHOTO) < compute_rmse(noisy, PHOTO)
