"""Masks, palettes, channels and kernels in the arguments of the restoration functions."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import gemanrestore as gr
from gemanrestore._image.conversion import MultichannelImage

CLEAN = np.tri(48, dtype=np.uint8) * 255
MODEL = gr.Ising(0.9), gr.Flip(0.1)
MASK = np.pad(np.ones((6, 6), bool), [(35, 7), (5, 37)])
NOISY = np.where(MASK, 77, gr.degrade(CLEAN, MODEL[1], rng=0))


def restore(image, **options):
    return gr.restore(image, *MODEL, sweeps=40, rng=0, **options).image


def restore_tiled(image, **options):
    pytest.importorskip("dask.array")
    return gr.restore_tiled(image, *MODEL, sweeps=40, rng=0, **options).compute()


def make_noisy_channels(channel_count):
    return np.dstack([gr.degrade(CLEAN, MODEL[1], rng=seed) for seed in range(channel_count)])


@pytest.mark.parametrize("function", [restore, restore_tiled])
def test_restore_treats_masked_values_as_missing(function):
    restored = function(np.ma.array(NOISY, mask=MASK))
    assert_array_equal(restored, function(NOISY, missing=MASK), strict=True)
    assert (restored[MASK] == 255).all()


def test_restore_tiled_treats_masked_chunks_as_missing():
    da = pytest.importorskip("dask.array")
    image = da.from_array(NOISY, chunks=24)
    restored = restore_tiled(da.ma.masked_equal(image, 77), halo=8)
    assert_array_equal(restored, restore_tiled(image, missing=MASK, halo=8), strict=True)


def test_degrade_keeps_mask_and_masked_values():
    degraded = gr.degrade(np.ma.array(np.where(MASK, 77, CLEAN), mask=MASK), gr.Flip(1.0))
    assert_array_equal(degraded.mask, MASK)
    assert_array_equal(degraded.data, np.where(MASK, 77, 255 - CLEAN), strict=True)


@pytest.mark.parametrize("function", [restore, restore_tiled])
def test_restore_applies_pil_palette_to_image_and_mask(function):
    def to_palette_image(values):
        image = Image.fromarray((values == 0).astype(np.uint8))
        image.putpalette([255, 255, 255, 0, 0, 0])
        return image

    noisy = np.where(MASK, 0, NOISY)
    actual = function(to_palette_image(noisy), missing=to_palette_image(MASK))
    assert_array_equal(actual, function(noisy, missing=MASK), strict=True)


@pytest.mark.parametrize("function", [restore, restore_tiled])
@pytest.mark.parametrize("channel_count", [2, 4])
def test_restore_restores_every_data_channel(function, channel_count):
    noisy = make_noisy_channels(channel_count)
    restored = function(noisy, channel_axis=-1)
    assert (restored != CLEAN[..., None]).mean(axis=(0, 1)).max() < 0.02
    assert_array_equal(function(noisy, alpha=False), restored)
    assert_array_equal(function(noisy.view(MultichannelImage)), restored)


@pytest.mark.parametrize("function", [restore, restore_tiled])
def test_restore_copies_alpha_channel(function):
    noisy = make_noisy_channels(2)
    expected = np.dstack([function(noisy[..., 0]), noisy[..., 1]])
    assert_array_equal(function(noisy), expected)
    channels_first = function(np.moveaxis(noisy, -1, 0), channel_axis=0, alpha=True)
    assert_array_equal(np.moveaxis(channels_first, 0, -1), expected)


def test_degrade_keeps_data_channels_marked():
    degraded = gr.degrade(np.dstack([CLEAN] * 6).view(MultichannelImage), gr.Flip(1.0))
    assert isinstance(degraded, MultichannelImage)
    assert_array_equal(degraded, np.dstack([255 - CLEAN] * 6))


@pytest.mark.parametrize("function", [gr.restore, gr.degrade])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blur": 2}, "blur must be a kernel"),
        ({"blur": np.ones((3, 3))}, "must sum to 1; got 9"),
        ({"blur": [[1, -1]]}, "must sum to 1; got 0"),
        ({"alpha": True}, "at least 2 channels"),
        ({"alpha": "last"}, "alpha must be one of"),
    ],
)
def test_invalid_blur_or_alpha_is_rejected(function, options, message):
    with pytest.raises(ValueError, match=message):
        function(CLEAN, **options)


def test_degrade_accepts_kernel_with_rounded_weights():
    assert gr.degrade(np.ones((4, 4)), blur=np.full((3, 3), 0.11)) == pytest.approx(0.99)
