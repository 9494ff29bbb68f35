"""Restoring photographs through the public interface. None of these was trained on."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage
from skimage import data
from skimage.restoration import inpaint_biharmonic

import gemanrestore as gr

PHOTO = gr.PhotoPrior()
CLEAN = data.camera()[80:176, 200:296]
COLOUR = data.stereo_motorcycle()[0][150:214, 300:364]


def compute_psnr(image, clean=CLEAN):
    return 10 * np.log10(255**2 / (np.mean((image - clean.astype(float)) ** 2) + 1e-9))


def tune_median(noisy, clean=CLEAN):
    return max(compute_psnr(ndimage.median_filter(noisy, size), clean) for size in (3, 5, 7))


def restore(noisy, noise=None, **options):
    return gr.restore(noisy, PHOTO, noise, rng=0, **{"sweeps": 40} | options)


@pytest.mark.parametrize(
    ("noise", "name"),
    [
        (gr.Gaussian(20), "sigma"),
        (gr.SaltPepper(0.3), "amount"),
        (gr.SaltPepper(0.1, salt=1), "amount"),
        (gr.SaltPepper(0.1, over=gr.Gaussian(15)), "amount"),
        (gr.RandomImpulse(0.2), "amount"),
        (gr.RandomImpulse(0.2, over=gr.Gaussian(15)), "amount"),
    ],
    ids=str,
)
def test_restore_identifies_and_removes_noise(noise, name):
    noisy = gr.degrade(CLEAN, noise, rng=1)
    result = restore(noisy)
    assert type(result.noise) is type(noise)
    assert type(getattr(result.noise, "over", None)) is type(getattr(noise, "over", None))
    assert getattr(result.noise, name) == pytest.approx(getattr(noise, name), rel=0.2)
    assert compute_psnr(result.image) > tune_median(noisy) + 2


@pytest.mark.parametrize(
    ("noise", "name"), [(gr.Poisson(20), "peak"), (gr.Multiplicative(0.2), "sigma")]
)
def test_restore_preserves_mean_under_signal_dependent_noise(noise, name):
    noisy = gr.degrade(CLEAN / 255, noise, rng=1)
    result = restore(noisy, type(noise)())
    assert getattr(result.noise, name) == pytest.approx(getattr(noise, name), rel=0.2)
    assert compute_psnr(255 * result.mean) > tune_median(255 * noisy) + 2
    assert 255 * result.mean.mean() == pytest.approx(255 * noisy.mean(), rel=0.01)


def test_restore_inverts_sensor():
    noisy = gr.degrade(CLEAN.astype(float), gr.Gaussian(1), sensor=np.sqrt, rng=1)
    assert (
        compute_psnr(restore(noisy, gr.Gaussian(), sensor=np.sqrt).mean) > tune_median(noisy**2) + 2
    )


@pytest.mark.parametrize("sigma", [10, 40])
def test_uncertainty_intervals_have_nominal_coverage(sigma):
    result = restore(gr.degrade(CLEAN, gr.Gaussian(sigma), rng=1), gr.Gaussian(), sweeps=None)
    assert 0.85 < np.mean(abs(result.mean - CLEAN) <= 1.645 * result.uncertainty) < 0.96


def test_restore_corrects_clipping_bias():
    clean = CLEAN.copy()
    clean[:, :32], clean[:, 64:] = 0, 255
    noisy = gr.degrade(clean, gr.Gaussian(30), rng=1)
    result = restore(noisy, gr.Gaussian())
    assert noisy[:, :28].mean() > 11
    assert result.mean[:, :28].mean() < 4
    assert result.mean[:, 68:].mean() > 251
    assert result.noise.sigma == pytest.approx(30, rel=0.12)


def test_restore_distinguishes_black_regions_from_pepper():
    clean = CLEAN.copy()
    clean[30:70, 30:70] = 0
    result = restore(gr.degrade(clean, gr.SaltPepper(0.3), rng=1), gr.SaltPepper())
    assert result.image[34:66, 34:66].max() < 10
    assert result.noise.amount == pytest.approx(0.3, abs=0.04)


def test_restore_inpaints_missing_pixels_and_ignores_their_values():
    missing = np.random.default_rng(0).random(CLEAN.shape) < 0.5
    result = restore(CLEAN, missing=missing)
    np.testing.assert_array_equal(result.mean, restore(CLEAN * ~missing, missing=missing).mean)
    np.testing.assert_array_equal(result.image[~missing], CLEAN[~missing])
    assert compute_psnr(result.mean) > compute_psnr(
        inpaint_biharmonic(CLEAN.astype(float), missing)
    )


def test_restore_inpaints_large_missing_region():
    ramp = np.add.outer(np.arange(96.0), np.arange(96.0))
    masked = gr.degrade(ramp, gr.Gaussian(3), rng=0)
    masked[16:80, 16:80] = np.nan
    result = restore(masked, gr.Gaussian())
    assert np.sqrt(np.mean((result.mean - ramp) ** 2)) < 3


@pytest.mark.parametrize(
    "noise", [gr.Gaussian(2), gr.SaltPepper(0.05, over=gr.Gaussian(2))], ids=str
)
def test_restore_inverts_asymmetric_blur_at_borders(noise):
    kernel = np.diag([1.0, 2, 3, 4, 5, 6]) / 21
    blurred = gr.degrade(CLEAN, noise, blur=kernel, rng=1)
    result = restore(blurred, noise, blur=kernel)
    assert compute_psnr(result.image) > tune_median(blurred) + 6
    assert compute_psnr(result.image[:3], CLEAN[:3]) > 28


@pytest.mark.parametrize("noise", [gr.Gaussian(25), gr.SaltPepper(0.3)], ids=str)
def test_restore_beats_per_channel_restoration_of_colour(noise):
    noisy = gr.degrade(COLOUR, noise, rng=1)
    per_channel = np.dstack([restore(noisy[..., c], noise).mean for c in range(3)])
    assert compute_psnr(restore(noisy, noise).mean, COLOUR) > compute_psnr(per_channel, COLOUR) + 1


@pytest.mark.parametrize("name", ["camera", "coins", "page", "grass"])
def test_restore_preserves_clean_photograph(name):
    clean = getattr(data, name)()[:160, 100:260]
    assert compute_psnr(restore(clean, sweeps=None).image, clean) > 40


def test_restore_is_invariant_to_scale_and_offset():
    noisy = gr.degrade(CLEAN[:48, :48] - 300.0, gr.Gaussian(20), rng=1)
    expected = restore(noisy, gr.Gaussian())
    for gain, offset in [(2.0**-60, 0), (2.0**150, 0), (1, 2.0**30)]:
        scaled = restore(gain * noisy + offset, gr.Gaussian())
        assert scaled.noise.sigma / gain == pytest.approx(expected.noise.sigma, rel=0.03)
        assert np.std((scaled.mean - offset) / gain - expected.mean) < 3
        assert np.mean(scaled.uncertainty / gain) == pytest.approx(
            expected.uncertainty.mean(), rel=0.1
        )


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 2), (7, 1, 3)])
@pytest.mark.parametrize("noise", [None, gr.Poisson()], ids=str)
def test_restore_accepts_tiny_images(shape, noise):
    flat = np.full(shape, 700, np.uint16)
    assert abs(restore(flat, noise, sweeps=5).mean - 700).max() < 5
    result = restore(np.random.default_rng(0).random(shape), noise, sweeps=5)
    assert np.isfinite([result.mean, result.uncertainty]).all()


def test_estimators_restore_and_map_has_lowest_energy():
    noisy = gr.degrade(CLEAN, gr.Gaussian(25), rng=1)
    results = {
        estimator: restore(noisy, gr.Gaussian(25), estimator=estimator, sweeps=None)
        for estimator in ("map", "icm", "sample")
    }
    assert all(compute_psnr(result.image) > compute_psnr(noisy) + 3 for result in results.values())
    annealed, greedy, sampled = (result.trace.energy[0] for result in results.values())
    assert annealed[-1] < greedy[-1] < sampled[-1]
    assert len(greedy) < 300


@pytest.mark.parametrize("clean", [CLEAN[:48, :48], COLOUR[:32, :32]], ids=["grey", "colour"])
def test_rounded_estimates_reproduce_result(clean):
    noisy = gr.degrade(clean, gr.Gaussian(20), rng=1)
    first = restore(noisy, gr.Gaussian(), sweeps=12)
    for value in (first.noise.sigma, first.prior.grain, *np.ravel(first.prior.contrast)):
        assert value == float(f"{value:.4g}")
    repeated = gr.restore(noisy, first.prior, first.noise, sweeps=12, rng=0)
    np.testing.assert_array_equal(repeated.mean, first.mean)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": gr.Flip(0.1)}, "RandomImpulse"),
        ({"noise": gr.Poisson(9), "blur": gr.geman_kernel()}, "commute"),
        ({"noise": gr.Gaussian(9), "estimator": "mpm"}, "continuous"),
        ({"noise": gr.Gaussian(9), "method": "swendsen-wang"}, "continuous"),
    ],
)
def test_restore_rejects_unsupported_options(options, message):
    with pytest.raises(ValueError, match=message):
        restore(CLEAN[:16, :16], **options)


@pytest.mark.parametrize("options", [{"grain": 0}, {"contrast": ()}, {"contrast": np.nan}])
def test_photo_prior_rejects_invalid_parameters(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        gr.PhotoPrior(**options)


@pytest.mark.slow
def test_restore_reaches_target_on_set12(shared_data):
    scores = []
    for index, path in enumerate(sorted((shared_data / "set12").glob("*.png"))):
        clean = gr.read_image(path).astype(float)
        result = gr.restore(gr.degrade(clean, gr.Gaussian(25), rng=index), rng=0)
        coverage = np.mean(abs(result.mean - clean) <= 1.645 * result.uncertainty)
        scores.append((compute_psnr(result.mean.clip(0, 255), clean), coverage))
    mean_psnr, coverage = np.mean(scores, axis=0)
    assert mean_psnr >= 29.5
    assert 0.85 < coverage < 0.95


@pytest.mark.slow
@pytest.mark.parametrize("amount", [0.1, 0.3, 0.5])
def test_restore_beats_biharmonic_inpainting_on_salt_and_pepper(amount):
    clean = data.camera()[:256, 128:384]
    noisy = gr.degrade(clean, gr.SaltPepper(amount), rng=0)
    peer = inpaint_biharmonic(noisy.astype(float), np.isin(noisy, (0, 255)))
    assert compute_psnr(gr.restore(noisy, rng=0).image, clean) > compute_psnr(peer, clean)


@pytest.mark.slow
def test_training_script_matches_shipped_table_shapes(root, tmp_path):
    script, output = root / "scripts" / "train_photo_prior.py", tmp_path / "table.npz"
    subprocess.run([sys.executable, script, "-o", output, "--effort", "0.002"], check=True)
    shipped = root / "src" / "gemanrestore" / "fields" / "photo" / "table.npz"
    with np.load(output) as new, np.load(shipped) as old:
        assert {name: new[name].shape for name in new} == {name: old[name].shape for name in old}
        assert np.isfinite(new["factors"]).all()
