import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import gemanrestore as gr
from gemanrestore.evaluation import filters
from gemanrestore.evaluation.image_pair import ImagePair
from gemanrestore.evaluation.tuning import (
    MAX_TUNING_PIXEL_COUNT,
    FilterTuner,
    select_tuning_subsample,
)

RNG = np.random.default_rng(0)


def get_window(image, i, j, radius):
    return np.pad(image, radius, "symmetric")[i : i + 2 * radius + 1, j : j + 2 * radius + 1]


def test_adaptive_median_matches_textbook_rule():
    image = RNG.choice([0, 0, 0, 1, 1, 1, 0.3, 0.5, 0.6], (12, 11))
    expected = np.empty_like(image)
    for (i, j), z in np.ndenumerate(image):
        for radius in (1, 2, 3):
            minimum, median, maximum = np.quantile(get_window(image, i, j, radius), [0, 0.5, 1])
            expected[i, j] = median
            if minimum < median < maximum:
                expected[i, j] = z if minimum < z < maximum else median
                break
    assert_array_equal(filters.apply_adaptive_median(image[..., None], 7)[..., 0], expected)


def test_bilateral_matches_formula():
    image = RNG.random((6, 7))
    distances = np.hypot(*np.mgrid[-2:3, -2:3])
    filtered = filters.apply_bilateral(image[..., None], sigma_spatial=1, sigma_range=0.2)
    for (i, j), z in np.ndenumerate(image):
        window = get_window(image, i, j, 2)
        weights = np.exp(-(distances**2) / 2 - (window - z) ** 2 / 0.08) * (distances <= 2.5)
        assert_allclose(filtered[i, j], np.average(window, weights=weights))


def test_estimate_noise_std_ignores_linear_ramp():
    image = np.linspace(0, 1, 200)[:, None, None] + RNG.normal(0, 0.07, (200, 200, 1))
    assert filters.estimate_noise_std(image) == pytest.approx(0.07, rel=0.03)


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 9, 1), (9, 1, 3), (12, 10, 3)])
def test_filters_preserve_constant_image(shape):
    image = np.full(shape, 1000, np.uint16)
    tuner = FilterTuner(image, ImagePair(image, image), None)
    for baseline in filters.build_baseline_filters(0.1):
        assert_array_equal(tuner.apply(baseline, tuner.tune(baseline)), image, strict=True)


@pytest.mark.parametrize("noise", ["gaussian", "impulses"])
def test_tuner_matches_exhaustive_search(root, noise):
    clean = gr.read_image(root / "images/camera.png")[40:88, 100:148, None]
    if noise == "gaussian":
        noisy = clean + RNG.normal(0, 25, clean.shape)
    else:
        noisy = np.where(RNG.random(clean.shape) < 0.2, 255.0, clean)
    tuner = FilterTuner(noisy, ImagePair(noisy, clean), None)
    # Non-local means is too slow to search exhaustively, and the last filter is for binary images.
    for baseline in filters.build_baseline_filters(filters.estimate_noise_std(tuner.subsample))[
        :-2
    ]:
        points = itertools.product(*(grid.values for grid in baseline.grids.values()))
        candidates = [dict(zip(baseline.grids, values, strict=True)) for values in points]
        best = max(
            gr.evaluation.psnr(tuner.apply(baseline, parameters), clean)
            for parameters in candidates
        )
        assert gr.evaluation.psnr(tuner.apply(baseline, tuner.tune(baseline)), clean) > best - 0.05


@pytest.mark.parametrize("shape", [(513, 513), (2000, 900), (40, 9000), (300_000, 1), (400, 700)])
def test_tuning_subsample_has_no_repeated_pixels(shape):
    subsample, _ = select_tuning_subsample(np.arange(np.prod(shape)).reshape(shape))
    assert (
        MAX_TUNING_PIXEL_COUNT / 2
        < len(np.unique(subsample))
        == subsample.size
        <= MAX_TUNING_PIXEL_COUNT
    )


@pytest.mark.parametrize("shape", [(12, 15, 2), (1, 2, 1)])
def test_wiener_deconvolution_inverts_blur_with_reflected_borders(shape):
    image, kernel = RNG.random(shape), gr.geman_kernel()
    blurred = ndimage.convolve(image, kernel[..., None], mode="reflect")
    assert_allclose(filters.apply_wiener_deconvolution(blurred, 1e-12, kernel), image, atol=1e-6)


def test_wiener_deconvolution_orients_asymmetric_kernel():
    # The mirror extension is exact only for symmetric kernels, so the content avoids the borders.
    image, kernel = np.pad(RNG.random((8, 8, 1)), [(16, 16), (16, 16), (0, 0)]), np.zeros((3, 5))
    kernel[0, 4], kernel[1, 2] = 0.9, 0.1
    blurred = ndimage.convolve(image, kernel[..., None], mode="reflect")
    assert_allclose(filters.apply_wiener_deconvolution(blurred, 1e-12, kernel), image, atol=1e-3)
