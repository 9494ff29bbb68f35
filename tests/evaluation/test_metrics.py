import numpy as np
import pytest
from PIL import Image
from skimage import metrics

from gemanrestore._image.conversion import MultichannelImage
from gemanrestore.evaluation import (
    detect_inversion,
    psnr,
    scores,
    ssim,
    validate_reference,
    wrong_pixels,
)

RNG = np.random.default_rng(0)
BINARY_ENCODERS = [
    lambda x: x,
    lambda x: x.astype(np.uint8),
    lambda x: x * np.uint8(255),
    lambda x: x * np.uint16(65535),
    lambda x: 2 * x - 1,
    lambda x: 1.0 * x,
]
GREY_ENCODERS = [lambda x: x, lambda x: x * np.uint16(257), lambda x: x.astype(np.int32)]


def generate_image_pair(shape):
    clean = RNG.integers(0, 256, shape, np.uint8)
    return np.clip(clean + RNG.normal(0, 30, shape), 0, 255).astype(np.uint8), clean


@pytest.mark.parametrize("shape", [(7, 9), (700, 500), (40, 30, 3)])
def test_psnr_and_ssim_match_scikit_image(shape):
    noisy, clean = generate_image_pair(shape)
    axis = 2 if len(shape) == 3 else None
    assert psnr(noisy, clean) == pytest.approx(metrics.peak_signal_noise_ratio(clean, noisy))
    expected = metrics.structural_similarity(clean, noisy, channel_axis=axis)
    assert ssim(noisy, clean) == pytest.approx(expected)


@pytest.mark.parametrize("encode_image", BINARY_ENCODERS)
@pytest.mark.parametrize("encode_reference", BINARY_ENCODERS)
def test_scores_ignore_binary_encoding(encode_image, encode_reference):
    clean = np.eye(10, dtype=bool)
    noisy = clean.copy()
    noisy[0] ^= True
    assert scores(encode_image(noisy), encode_reference(clean)) == {
        "wrong_pixels": 10,
        "wrong_fraction": 0.1,
    }
    peak = np.ptp(encode_reference(clean).astype(float))
    assert psnr(encode_image(noisy), encode_reference(clean), peak=peak) == pytest.approx(10)
    if peak > 1 or encode_reference(clean).dtype != np.uint8:  # otherwise the default peak is 255
        assert psnr(encode_image(noisy), encode_reference(clean)) == pytest.approx(10)
    assert wrong_pixels(encode_image(np.zeros_like(clean)), encode_reference(clean)) == 10


@pytest.mark.parametrize("encode_image", [*GREY_ENCODERS, lambda x: x / 255, lambda x: x / 1])
@pytest.mark.parametrize("encode_reference", GREY_ENCODERS)
def test_scores_ignore_value_scale(encode_image, encode_reference):
    noisy, clean = generate_image_pair((20, 20))
    assert scores(encode_image(noisy), encode_reference(clean)) == pytest.approx(
        scores(noisy, clean)
    )
    assert scores(encode_reference(noisy), encode_image(clean)) == pytest.approx(
        scores(noisy, clean)
    )


def test_psnr_penalizes_contrast_error():
    clean = np.eye(4, dtype=np.uint8) * 255
    assert psnr(clean // 255 * 128, clean) == pytest.approx(10 * np.log10(4 * (255 / 127) ** 2))
    assert psnr(clean, clean) == np.inf


def test_wrong_pixels_rounds_to_nearest_level():
    clean = np.tile([0.0, 100.0, 200.0], (10, 1))
    image = clean + RNG.uniform(-49, 49, clean.shape)
    image[0] = 51, 151, np.nan
    assert wrong_pixels(image, clean) == 3


def test_scores_reject_mismatched_shapes():
    with pytest.raises(ValueError, match=r"must match the image, which is 2 x 3.*\(3, 2\)"):
        scores(np.zeros((2, 3)), np.zeros((3, 2)))


@pytest.mark.parametrize(
    ("dtype", "maximum"),
    [(np.uint8, 1), (np.uint8, 12), (np.uint16, 12), (np.uint16, 4095), (">u2", 9), (float, 0.05)],
)
def test_psnr_and_ssim_use_scikit_image_peak_for_dark_images(dtype, maximum):
    noisy, clean = RNG.uniform(0, maximum * 1.1, (2, 20, 20)).astype(dtype)
    assert psnr(noisy, clean) == pytest.approx(metrics.peak_signal_noise_ratio(clean, noisy))
    data_range = 1 if dtype is float else np.iinfo(dtype).max
    expected = metrics.structural_similarity(clean, noisy, data_range=data_range)
    assert ssim(noisy, clean) == pytest.approx(expected)


@pytest.mark.parametrize(("low", "high", "peak"), [(0, 200, 255), (-3, 5, 8), (1000, 1500, 500)])
def test_psnr_infers_peak_of_other_floats(low, high, peak):
    clean = np.linspace(low, high, 100).reshape(10, 10)
    assert psnr(clean + 1, clean) == pytest.approx(20 * np.log10(peak))


@pytest.mark.parametrize(("shape", "axis"), [((3, 20, 30), 0), ((20, 30, 6), 2), ((20, 5, 30), 1)])
def test_scores_include_every_channel(shape, axis):
    _, clean = generate_image_pair(shape)
    noisy = clean.copy()
    noisy[-1, -1, -1] ^= 128
    for channel_axis in ("auto", axis):
        assert wrong_pixels(noisy, clean, channel_axis=channel_axis) == 1
        assert scores(noisy, clean, channel_axis=channel_axis) == pytest.approx(
            {
                "psnr": metrics.peak_signal_noise_ratio(clean, noisy),
                "ssim": metrics.structural_similarity(clean, noisy, channel_axis=axis),
            },
            rel=1e-9,
        )


def test_scores_ignore_alpha():
    noisy, clean = generate_image_pair((9, 9, 4))
    expected = scores(noisy[..., :3], clean[..., :3])
    assert scores(noisy, clean) == scores(noisy[..., :3], clean) == expected
    assert scores(noisy, clean[..., :3]) == expected


def test_scores_include_fourth_data_channel():
    noisy, clean = generate_image_pair((9, 9, 4))
    expected = pytest.approx(metrics.peak_signal_noise_ratio(clean, noisy), rel=1e-9)
    assert psnr(noisy, clean, channel_axis=-1) == expected
    assert psnr(noisy.view(MultichannelImage), clean) == expected
    assert psnr(noisy, clean.view(MultichannelImage)) == expected
    with pytest.raises(ValueError, match="must match"):
        scores(noisy[..., :3], clean.view(MultichannelImage))


def test_scores_exclude_masked_pixels():
    noisy, clean = generate_image_pair((20, 30))
    mask = np.zeros(clean.shape, bool)
    mask[:, 18:] = True
    expected = pytest.approx(scores(noisy[:, :18], clean[:, :18]))
    assert scores(np.ma.array(noisy, mask=mask), clean) == expected
    assert scores(noisy, np.ma.masked_invalid(np.where(mask, np.nan, clean))) == expected
    assert scores(np.ma.array(~mask, mask=np.tri(20, 30) > 0), mask)["wrong_fraction"] == 1
    with pytest.raises(ValueError, match="every pixel is masked"):
        psnr(np.ma.array(noisy, mask=mask), np.ma.array(clean, mask=~mask))


def test_scores_apply_pil_palette():
    indices = np.eye(8, dtype=np.uint8)
    indexed = Image.fromarray(indices).convert("P")
    indexed.putpalette([255, 255, 255, 0, 0, 0])
    assert wrong_pixels(indexed, indices == 0) == 0


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (np.zeros((8, 9)), r"8 x 9 .*with 3 channels; got shape \(8, 9\)"),
        (np.zeros((9, 8, 3)), r"got shape \(9, 8, 3\)"),
        (np.zeros(9), r"got shape \(9,\)"),
        (np.full((8, 9, 3), np.nan), "216 NaN or infinite"),
    ],
)
def test_validate_reference_names_mismatch(reference, message):
    with pytest.raises(ValueError, match=message):
        validate_reference(np.zeros((8, 9, 3)), reference)


def test_detect_inversion_requires_significant_negative_correlation():
    clean = np.tri(60, dtype=bool)
    noisy = clean ^ (RNG.random(clean.shape) < 0.3)
    assert "inverted" in detect_inversion(noisy, np.where(clean, -1, 1))
    for image in (noisy, RNG.random(clean.shape), np.ones(clean.shape), clean * np.nan):
        assert detect_inversion(image, clean) is None
