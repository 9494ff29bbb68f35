"""`restore` estimates the true parameters, and meets the bounds on `scripts/quality.py`'s rows."""

from importlib.util import find_spec
from itertools import cycle, islice

import numpy as np
import pytest
import quality_automatic as automatic
import quality_models as models
import robustness
from quality_calibration import measure_calibration
from robustness_cases import NOISES, create_case
from robustness_images import IMAGE_KINDS
from skimage import data

import gemanrestore as gr

slow = pytest.mark.slow
needs_maxflow = pytest.mark.skipif(not find_spec("maxflow"), reason="PyMaxflow is not installed")


def mark_misses(cases, misses):
    """Return `cases` as parameters, with a strict expected failure for each key of `misses`."""
    marks = {
        case: pytest.mark.xfail(reason=f"measured {value}", raises=AssertionError, strict=True)
        for case, value in misses.items()
    }
    return [pytest.param(case, marks=marks.get(case, ()), id=str(case)) for case in cases]


@pytest.fixture(scope="module")
def shapes(root):
    return gr.read_image(root / "images" / "shapes.png")[::2, ::2]


@pytest.mark.parametrize(
    ("prior", "sigma"),
    [(gr.Potts(5, 1.4), 0.4), pytest.param(gr.Potts(5, 2 / 3, 8), 1.5, marks=slow)],
)
def test_restore_estimates_levels_of_potts_draw(prior, sigma):
    clean = 1.0 * gr.sample_prior(prior, (128, 128), rng=3)
    noisy = gr.degrade(clean, gr.Gaussian(sigma), rng=3)
    result = gr.restore(noisy, rng=0)
    assert result.prior.levels == pytest.approx(range(5), abs=sigma / 10)
    assert result.noise.sigma == pytest.approx(sigma, rel=0.03)
    oracle = gr.restore(
        noisy, gr.Potts(range(5), prior.beta, prior.neighbours), gr.Gaussian(sigma), rng=0
    )
    assert np.mean(np.rint(result.image) != clean) < 1.15 * np.mean(oracle.image != clean)


@pytest.mark.parametrize(
    "noise",
    [
        gr.Flip(0.25),
        gr.Gaussian(60),
        gr.SaltPepper(0.3),
        gr.RandomImpulse(0.3),
        gr.Multiplicative(0.15),
        gr.SaltPepper(0.1, over=gr.Gaussian(25)),
    ],
    ids=repr,
)
def test_restore_estimates_noise_type_and_parameter(shapes, noise):
    result = gr.restore(gr.degrade(shapes, noise, rng=0), gr.Potts(), rng=0)
    assert type(result.noise) is type(noise)
    parameter = next(iter(vars(noise)))
    assert getattr(result.noise, parameter) == pytest.approx(getattr(noise, parameter), rel=0.1)
    assert result.prior.levels == pytest.approx(np.unique(shapes), abs=4)


@slow
def test_restore_estimates_parameters_under_blur_and_sensor(shapes):
    options = {"blur": gr.geman_kernel(), "sensor": np.sqrt}
    noisy = gr.degrade(1.0 * shapes, gr.Multiplicative(0.1), rng=0, **options)
    result = gr.restore(noisy, gr.Potts(), gr.Multiplicative(), rng=0, **options)
    assert result.prior.levels == pytest.approx(np.unique(shapes), rel=0.03)
    assert result.noise.sigma == pytest.approx(0.1, rel=0.05)


@slow
def test_truncated_quadratic_estimates_sigma_of_float_image(root):
    clean = gr.read_image(root / "images" / "camera.png")[:128, :128] / 255
    result = gr.restore(gr.degrade(clean, gr.Gaussian(0.08), rng=0), gr.TruncatedQuadratic(), rng=0)
    assert result.noise.sigma == pytest.approx(0.08, rel=0.15)
    assert gr.evaluation.psnr(result.image, clean) > 28


def test_restore_returns_dithered_image_unchanged():
    rows, columns = np.indices((64, 64))
    dithered = rows / 16 > np.array([[0, 2], [3, 1]])[rows % 2, columns % 2] + 0.5
    result = gr.restore(dithered, rng=0)
    assert result.prior is None and np.array_equal(result.image, dithered)


@pytest.mark.parametrize(
    ("image_name", "noise_name"),
    [
        pytest.param(*names, marks=[slow] * (index % 4 > 0))
        for index, names in enumerate(zip(IMAGE_KINDS, cycle(NOISES)))
    ],
)
def test_restore_loses_no_content(image_name, noise_name):
    """The diagonal of `scripts/robustness.py`: each kind of image under one noise."""
    score = robustness.score_case(create_case(image_name, noise_name, seed=0), peer_psnr=0)
    assert not score.has_lost_content, score


@slow
def test_restore_preserves_clean_images():
    for name, image in automatic.create_binary_graphics().items():
        assert automatic.measure_clean_graphic(name, image).value == 0, name
    for name in ("camera", "moon", "coins", "page"):
        assert automatic.measure_clean_photograph(name, getattr(data, name)()).value > 40, name


@slow
@needs_maxflow
@pytest.mark.parametrize(
    "case",
    mark_misses(
        automatic.BINARY_CASES,
        {
            ("disc", 0.05): "1.23 times the peer's errors",
            ("disc", 0.2): "1.14 times the peer's errors",
        },
    ),
)
def test_restore_matches_tuned_peers_on_binary_image(case):
    row = automatic.measure_binary_case(*case)
    assert row.value < 1.05 * row.peer_value, row


@slow
@needs_maxflow
def test_restore_beats_tuned_peers_over_all_binary_images():
    *_, geometric_mean = automatic.measure_binary_images()
    assert geometric_mean.value < 0.85


@slow
@pytest.mark.parametrize(
    "name",
    mark_misses(
        automatic.COURSEWORK,
        {
            "bishop/bayes_dirty.png": "14.96 dB; the median gives 21.15",
        },
    ),
)
def test_restore_beats_tuned_median_on_coursework(shared_data, name):
    row = automatic.measure_coursework_file(shared_data, name)
    assert row.value > row.peer_value if row.unit == "dB" else row.value < 0.75 * row.peer_value


@slow
@pytest.mark.parametrize("noise", automatic.TEXTBOOK_NOISES["pattern"])
def test_restore_finds_three_levels_in_test_pattern(shared_data, noise):
    noisy = gr.read_image(shared_data / "coursework" / "gonzalez_woods" / f"pattern_{noise}.tif")
    assert len(np.unique(gr.restore(noisy, rng=0).image)) == 3


@slow
def test_restore_with_blur_beats_wiener_and_ignoring_blur():
    potts, _, ignoring_blur = islice(models.measure_deblurring(), 3)
    assert potts.value < 0.9 * min(potts.peer_value, ignoring_blur.value)


@slow
def test_line_process_beats_potts_on_rectangles():
    rectangles = next(models.measure_line_process())
    assert rectangles.value < 0.9 * rectangles.peer_value


@slow
def test_uncertainty_is_calibrated():
    labels, photographs = measure_calibration()
    assert labels.value == pytest.approx(labels.peer_value, abs=4)
    assert 85 < photographs.value < 95


@slow
@needs_maxflow
@pytest.mark.parametrize("name", mark_misses(models.ANNEALING_CASES, {"blobs": "0.32%"}))
def test_annealing_approaches_graph_cut_energy(name):
    assert 0 <= models.measure_annealing_case(name).value < 0.1


@slow
def test_annealing_approaches_middlebury_lower_bound(shared_data):
    assert 0 <= next(models.measure_middlebury(shared_data)).value < 0.5
