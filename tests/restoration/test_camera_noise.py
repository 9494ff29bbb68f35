"""CameraNoise: its simulation, its whitening transform, and restoration under it."""

from dataclasses import replace

import numpy as np
import pytest
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

import gemanrestore as gr
from gemanrestore.cli.specs import format_spec, parse_noise
from gemanrestore.restoration.backends.stabilizer import Stabilizer
from gemanrestore.restoration.observation import Observation
from gemanrestore.restoration.value_range import ValueRange

NONUNIFORM_NOISE = gr.CameraNoise(
    (3, 4, 6),
    (0.5, -0.2, 0.3),
    brightness=(50, 200),
    brightness_gain=(0.5, 1.5),
    position_gain=(0.6, 1.4, 0.8, 1.2),
)


def create_observation(pixels):
    return Observation(pixels, None, ValueRange.from_pixels(pixels))


def compute_neighbour_correlation(plane):
    return np.corrcoef(plane[1:].ravel(), plane[:-1].ravel())[0, 1]


@pytest.mark.parametrize("radius", [0, (0.7, 1.5)])
def test_degrade_has_stated_channel_covariance(radius):
    noise = gr.CameraNoise((5, 10, 30), (0.8, -0.3, 0.1), radius)
    values = gr.degrade(np.zeros((400, 400, 3)), noise, rng=0).reshape(-1, 3)
    np.testing.assert_allclose(values.std(axis=0), noise.sigma, rtol=0.03)
    correlations = np.corrcoef(values.T)[np.triu_indices(3, 1)]
    np.testing.assert_allclose(correlations, noise.correlation, atol=0.03)


def test_degrade_filters_luminance_and_chrominance_with_their_radii():
    noisy = gr.degrade(np.zeros((300, 300, 3)), gr.CameraNoise(10, radius=(0.8, 2)), rng=0)
    for plane, radius in ((noisy.sum(axis=2), 0.8), (noisy[..., 0] - noisy[..., 2], 2)):
        expected = np.exp(-1 / (4 * radius**2))
        assert compute_neighbour_correlation(plane) == pytest.approx(expected, abs=0.015)


def test_degrade_multiplies_by_brightness_and_position_gains():
    clean = np.tile([20.0, 125.0], (400, 200))
    noise = replace(NONUNIFORM_NOISE, sigma=10, correlation=0)
    errors = gr.degrade(clean, noise, rng=0) - clean
    assert errors[:100, :100:2].std() == pytest.approx(10 * 0.5 * 0.6, rel=0.04)
    assert errors[:100, 301::2].std() == pytest.approx(10 * 1.0 * 1.4, rel=0.04)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"sigma": -1}, "sigma must be a finite number of at least 0"),
        ({"sigma": (0, 0, 0)}, "sigma must be positive"),
        ({"sigma": (1, 2)}, "sigma must be one number, or 3"),
        ({"sigma": None}, "sigma must be specified"),
        ({"correlation": 1.5}, "correlation must be a number from -1 to 1"),
        ({"correlation": (0.9, 0.9, -0.9)}, "positive semidefinite"),
        ({"radius": (1, 2, 3)}, "radius must be one number or two"),
        ({"radius": 1e6}, "radius must be a number from 0 to 8"),
        ({"brightness": (9, 1), "brightness_gain": (1, 2)}, "increasing"),
        ({"brightness": (1, 9)}, "one for each brightness_gain"),
        ({"position_gain": (1, 2, 3)}, "position_gain must have 4, 9"),
    ],
)
def test_camera_noise_rejects_invalid_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        gr.degrade(np.zeros((8, 8, 3)), gr.CameraNoise(**{"sigma": 1, **parameters}))


@pytest.mark.parametrize("noise", [gr.CameraNoise(), gr.CameraNoise(5, 1, 2), NONUNIFORM_NOISE])
def test_camera_noise_round_trips_through_repr_and_spec(noise):
    assert eval(repr(noise), {"CameraNoise": gr.CameraNoise}) == noise
    assert parse_noise(format_spec(noise)) == noise


def test_stabilizer_makes_noise_white_and_uniform():
    clean = np.tile([[60.0], [190.0]], (300, 150, 3))
    noisy = gr.degrade(clean, NONUNIFORM_NOISE, rng=0)
    stabilizer = Stabilizer.from_noise(NONUNIFORM_NOISE, create_observation(noisy))
    errors = (stabilizer.apply(noisy) - stabilizer.apply(clean)) / stabilizer.sigma
    for region in (errors[:150, :150:2], errors[:150, 151::2], errors[150:]):
        np.testing.assert_allclose(np.cov(region.reshape(-1, 3).T), np.eye(3), atol=0.06)
    np.testing.assert_allclose(stabilizer.invert(stabilizer.apply(noisy)), noisy, atol=1e-3)


def test_stabilizer_uses_tile_position_in_full_image():
    image = create_observation(np.ones((40, 30, 3)))
    tile = replace(image.crop(np.s_[25:, 10:]), origin=(25, 10), full_shape=image.shape)
    image_gain, tile_gain = (
        Stabilizer.from_noise(NONUNIFORM_NOISE, observation).whitening.compute_gain(slice(None))
        for observation in (image, tile)
    )
    np.testing.assert_allclose(tile_gain, image_gain[25:, 10:])


@pytest.mark.slow
@pytest.mark.parametrize("is_specified", [True, False])
@pytest.mark.parametrize(
    "noise",
    [
        gr.CameraNoise((5, 10, 30)),
        gr.CameraNoise(15, correlation=1),
        gr.CameraNoise(12, 0.5, radius=0.7),
        gr.CameraNoise(15, position_gain=(0.4, 1.6, 0.4, 1.6)),
    ],
    ids=repr,
)
def test_restore_removes_camera_noise(noise, is_specified):
    clean = data.stereo_motorcycle()[0][20:116, 300:396]
    noisy = gr.degrade(clean, noise, rng=0)
    result = gr.restore(noisy, noise=noise if is_specified else None, rng=0)
    assert isinstance(result.noise, gr.CameraNoise)
    assert psnr(clean, result.image) > psnr(clean, noisy) + (1 if noise.radius else 3)


def test_restore_ignores_values_of_missing_channels_under_camera_noise():
    noise = gr.CameraNoise((5, 10, 30))
    noisy = gr.degrade(data.chelsea()[80:112, 140:172], noise, rng=0)
    missing = np.random.default_rng(0).random(noisy.shape) < 0.1
    result = gr.restore(noisy * ~missing, gr.PhotoPrior(), noise, missing=missing, rng=0)
    assert psnr(data.chelsea()[80:112, 140:172][missing], result.image[missing]) > 27
