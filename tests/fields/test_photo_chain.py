"""`PhotoSampler` against exact answers, on fields small enough for dense linear algebra."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, special, stats

from gemanrestore._utils.parallel import ThreadPool
from gemanrestore.fields.photo.labels import UNSET_LABEL, sample_labels
from gemanrestore.fields.photo.observation import PhotoObservation, PixelStatus
from gemanrestore.fields.photo.prior import PhotoPrior
from gemanrestore.fields.photo.sampler import MARGIN, PhotoSampler
from gemanrestore.fields.photo.state import FieldState, RandomStream
from gemanrestore.fields.photo.table import CLIQUE_SIDE, FIXED_BORDER, STRIDE, select_potentials

KEY = np.uint64(5)
GRAIN, SIGMA = 2.0, 5.0
# These contrasts select tables that mix quickly. With fixed labels, others need far longer chains.
PRIOR = PhotoPrior(GRAIN, (14.0, 3.0, 1.0))
ASYMMETRIC_BLUR = np.array([[0.05, 0.3, 0.1, 0.0], [0.0, 0.2, 0.05, 0.1], [0.15, 0.0, 0.0, 0.05]])
ASYMMETRIC_BLUR = np.pad(ASYMMETRIC_BLUR, [(0, 0), (0, 1)])  # a kernel's sides are odd
DRAW_COUNT = 6000


class FixedLabelSampler(PhotoSampler):
    tolerance = 0

    def _update_labels(self, rows, temperature, sweep):
        if sweep == 0:
            super()._update_labels(rows, temperature, sweep)


def create_observation(shape, blur=None):
    rng = np.random.default_rng(0)
    pixels = 100 + 20 * (np.indices(shape)[1] > 1) + rng.normal(0, SIGMA, shape)
    status = np.where(rng.random(shape) < 0.2, PixelStatus.MISSING, PixelStatus.OBSERVED)
    return PhotoObservation(pixels, status.astype(np.uint8), SIGMA, (0, 255), blur=blur)


def create_sampler(observation, sampler_class=PhotoSampler, workers=1, **options):
    pool = ThreadPool(workers)
    return sampler_class(PRIOR, observation, observation.pixels, KEY, pool, **options)


def iterate_cliques(sampler):
    """Yield each clique's indices in the flattened field, its Q and its b."""
    field, potentials, labels, _ = sampler.state
    indices = np.arange(field.size).reshape(field.shape)
    for (c, i, j), label in np.ndenumerate(labels):
        clique = indices[c, STRIDE * i :, STRIDE * j :][:CLIQUE_SIDE, :CLIQUE_SIDE].ravel()
        yield clique, potentials.precisions[c, label], potentials.biases[c, label // 4]


def solve_gaussian_posterior(sampler, observation):
    """Return the image's mean and covariance, given the sampler's labels and fixed border."""
    field = sampler.state.field
    _, height, width = field.shape
    prior_precision = np.zeros((field.size,) * 2)
    for clique, precision, _ in iterate_cliques(sampler):
        prior_precision[np.ix_(clique, clique)] += precision / GRAIN**2
    # The linear map from the field to the image's channels, as (row, column, channel, field index).
    to_pixels = np.kron(np.transpose(sampler.basis), np.eye(height * width))
    to_pixels = np.moveaxis(to_pixels.reshape(*field.shape, -1), 0, 2)
    rows, columns, _ = observation.pixels.shape
    to_image = to_pixels[MARGIN : MARGIN + rows, MARGIN : MARGIN + columns]
    pixels, known = observation.pixels - sampler.centre, observation.status == PixelStatus.OBSERVED
    if observation.blur is None:
        margins = (MARGIN, height - rows - MARGIN), (MARGIN, width - columns - MARGIN), (0, 0)
        pixels, known = np.pad(pixels, margins, "symmetric"), np.pad(known, margins, "symmetric")
        design, variance = to_pixels[known], SIGMA**2 - GRAIN**2
    else:
        blurred = ndimage.convolve(to_image, observation.blur[..., None, None], mode="reflect")
        design, variance = blurred[known], SIGMA**2
    precision = prior_precision + design.T @ design / variance
    free = np.zeros(field.shape, bool)
    free[:, FIXED_BORDER:-FIXED_BORDER, FIXED_BORDER:-FIXED_BORDER] = True
    free, mean = free.ravel(), GRAIN * field.ravel().astype(float)
    covariance = np.linalg.inv(precision[np.ix_(free, free)])
    mean[free] += covariance @ (design.T @ pixels[known] / variance - precision @ mean)[free]
    to_image = to_image.reshape(observation.pixels.size, -1)
    return sampler.centre + to_image @ mean, to_image[:, free] @ covariance @ to_image[:, free].T


def collect_draws(sampler, temperature=1.0):
    """Return the flattened images and impulse indicators of `DRAW_COUNT` sweeps, after burn-in."""
    sampler.run_sweeps(np.full(100, temperature))
    images, impulse_masks = [], []
    for _ in range(DRAW_COUNT):
        sampler.run_sweeps(np.array([temperature]))
        images.append(sampler.get_image().ravel())
        impulse_masks.append(sampler.get_impulse_mask().ravel())
    return np.array(images), np.array(impulse_masks)


def compute_max_z_score(draws, expected):
    """Return the largest error of the draws' means, in standard errors of batch means."""
    batch_means = draws.reshape(30, -1, *draws.shape[1:]).mean(axis=1)
    return np.max(abs(batch_means.mean(axis=0) - expected) / stats.sem(batch_means))


@pytest.mark.parametrize(
    ("channel_count", "blur", "temperature"),
    [
        (1, None, 1.0),
        (1, None, 0.4),
        pytest.param(3, None, 1.0, marks=pytest.mark.slow),
        (1, ASYMMETRIC_BLUR, 1.0),
    ],
    ids=["grey", "tempered", "colour", "blurred"],
)
def test_sample_pixels_matches_gaussian_posterior(channel_count, blur, temperature):
    observation = create_observation((3, 4, channel_count), blur)
    sampler = create_sampler(observation, FixedLabelSampler)
    mean, covariance = solve_gaussian_posterior(sampler, observation)
    deviations = collect_draws(sampler, temperature)[0] - mean
    products = deviations[:, :, None] * deviations[:, None, :]
    assert compute_max_z_score(deviations, 0) < 5
    assert compute_max_z_score(products, temperature * covariance) < 5.5
    # Controls: the same draws are rejected for a higher temperature, and for a rotated kernel.
    assert compute_max_z_score(products, 1.6 * temperature * covariance) > 5.5
    if blur is not None:
        wrong_mean, _ = solve_gaussian_posterior(sampler, replace(observation, blur=np.flip(blur)))
        assert compute_max_z_score(deviations, wrong_mean - mean) > 5


@pytest.mark.parametrize("blur", [None, ASYMMETRIC_BLUR], ids=["sharp", "blurred"])
def test_icm_converges_to_gaussian_mean(blur):
    observation = create_observation((2, 1, 1), blur)  # smaller than the kernel: many reflections
    sampler = create_sampler(observation, FixedLabelSampler)
    mean, _ = solve_gaussian_posterior(sampler, observation)
    sampler.run_sweeps(np.zeros(1500))
    np.testing.assert_allclose(sampler.get_image().ravel(), mean, atol=0.02)


def test_clipped_values_and_impulses_match_importance_sampling():
    # Three clipped values, too far from the borders to be reflected into the margins.
    observation = create_observation((10, 12, 1))
    coordinates = [4, 5, 5], [5, 5, 6], [0, 0, 0]
    limits, odds = (116.0, 124.0), (0.0, 0.0, 0.0, 0.3)
    observation.status[coordinates] = [PixelStatus.LOW, *[PixelStatus.HIGH] * 2]
    sampler = create_sampler(replace(observation, limits=limits, odds=odds), FixedLabelSampler)
    mean, covariance = solve_gaussian_posterior(sampler, observation)

    # Draws from the posterior without those values are weighted by the values' likelihood.
    indices = np.ravel_multi_index(coordinates, observation.pixels.shape)
    mean, covariance = mean[indices], covariance[np.ix_(indices, indices)]
    values = np.random.default_rng(0).multivariate_normal(mean, covariance, 400_000)
    z = [-1, 1, 1] * (values - [limits[0], limits[1], limits[1]]) / np.sqrt(SIGMA**2 - GRAIN**2)
    inlier, impulse = special.ndtr(z), np.array([0, odds[3], odds[3]])
    weights = np.prod(inlier + impulse, axis=1)
    expected = np.average(np.hstack([values, (impulse / (inlier + impulse))[:, 1:]]), 0, weights)

    images, is_impulse = (draws[:, indices] for draws in collect_draws(sampler))
    assert not is_impulse[:, 0].any()
    assert compute_max_z_score(np.hstack([images, is_impulse[:, 1:]]), expected) < 4
    assert compute_max_z_score(images, mean) > 4  # control: the clipped values are ignored


def test_random_impulse_indicators_match_enumeration():
    observation = replace(create_observation((1, 3, 1), np.ones((1, 1))), odds=(0, 0.02, 0, 0))
    observation.status[:] = PixelStatus.OBSERVED
    sampler = create_sampler(observation, FixedLabelSampler)
    unobserved = replace(observation, status=0 * observation.status)
    mean, covariance = solve_gaussian_posterior(sampler, unobserved)
    residuals, covariance = observation.pixels.ravel() - mean, covariance + SIGMA**2 * np.eye(3)
    indicators = np.array(list(itertools.product([False, True], repeat=3)))
    weights = 0.02 ** indicators.sum(axis=1)
    for index, inliers in enumerate(~indicators[:-1]):
        normal = stats.multivariate_normal(cov=covariance[np.ix_(inliers, inliers)])
        weights[index] *= normal.pdf(residuals[inliers])
    _, draws = collect_draws(sampler)
    assert compute_max_z_score(draws, np.average(indicators, 0, weights)) < 4
    doubled_odds = weights * 2.0 ** indicators.sum(axis=1)
    assert compute_max_z_score(draws, np.average(indicators, 0, doubled_odds)) > 4


@pytest.mark.parametrize("update_count", [1, 4])
@pytest.mark.parametrize("temperature", [1.0, 0.5])
def test_sample_labels_matches_softmax(temperature, update_count):
    potentials, clique_count = select_potentials([2.5]), 20_000
    clique = np.random.default_rng(1).normal(0, 1, (2, 2)).repeat(4, 0).repeat(4, 1) * 4
    field = np.tile(clique.astype(np.float32), (1, clique_count, 1))
    labels = np.full((1, 4 * clique_count, 1), UNSET_LABEL, np.uint8)
    state = FieldState(field, potentials, labels, np.zeros(4 * clique_count))
    rows = np.arange(0, 4 * clique_count, 4)  # every fourth row of cliques is `clique`
    for step in range(update_count):
        sample_labels(state, rows, temperature, RandomStream(KEY, step, 0, 0))
    counts = np.bincount(labels[0, rows, 0], minlength=128)
    u = clique.ravel()
    scores = potentials.biases[0].repeat(4) - potentials.precisions[0] @ u @ u / 2

    def compute_p_value(probabilities):
        expected = probabilities * clique_count
        pooled = [
            np.append(x[expected > 5], x[expected <= 5].sum() + 1) for x in (counts, expected)
        ]
        return stats.chisquare(*pooled).pvalue

    assert compute_p_value(special.softmax(scores / temperature)) > 0.001
    assert compute_p_value(special.softmax(scores / temperature * 1.1)) < 1e-6


def integrate_joint_posterior(sampler, observation):
    """Return a grid over the four free pixels, its probabilities, and P(impulse | u) on it.

    Given the pixels, the labels are independent, so each clique's 128 labels are summed exactly.
    """
    field, potentials, labels, _ = sampler.state
    values = (observation.pixels.ravel() - sampler.centre) / GRAIN
    grid = np.array(list(itertools.product(np.linspace(-4, 4, 13), repeat=4)))
    is_free = np.pad(np.ones((2, 2), bool), FIXED_BORDER)
    precisions, log_density = potentials.precisions[0].astype(float), 0
    monomials = np.hstack([grid, (grid[:, :, None] * grid[:, None]).reshape(-1, 16) / 2])
    for i, j in np.ndindex(labels.shape[1:]):
        window = np.s_[STRIDE * i : STRIDE * i + CLIQUE_SIDE, STRIDE * j : STRIDE * j + CLIQUE_SIDE]
        fixed, free = (field[0] * ~is_free)[window].ravel(), is_free[window].ravel()
        gradients, blocks = precisions @ fixed, precisions[:, free][:, :, free].reshape(-1, 16)
        scores = potentials.biases[0].repeat(4) - gradients @ fixed / 2
        scores = scores - monomials @ np.hstack([gradients[:, free], blocks]).T
        log_density += scores.max(axis=1) + np.log(
            np.exp(scores.T - scores.max(axis=1)).sum(axis=0)
        )
    inlier = stats.norm.pdf(values, grid, np.sqrt(SIGMA**2 / GRAIN**2 - 1))
    impulse = observation.odds[PixelStatus.OBSERVED] * GRAIN
    probabilities = special.softmax(log_density + np.log(inlier + impulse).sum(axis=1))
    return sampler.centre + GRAIN * grid, probabilities, impulse / (inlier + impulse)


def test_joint_chain_matches_sum_over_labels(monkeypatch):
    # Without the free margin, a 2x2 image has four free pixels, which lie in 16 cliques.
    monkeypatch.setattr("gemanrestore.fields.photo.sampler.MARGIN", FIXED_BORDER)
    pixels = np.array([[[94.0], [103.0]], [[99.0], [108.0]]])
    status = np.full(pixels.shape, PixelStatus.OBSERVED, np.uint8)
    observation = PhotoObservation(pixels, status, SIGMA, (0, 255), (0, 0.01, 0, 0))
    start = 100 + (pixels - 100) / 4
    samplers = [
        sampler_class(PRIOR, observation, start, KEY, ThreadPool(1))
        for sampler_class in (PhotoSampler, PhotoSampler, FixedLabelSampler)
    ]
    grid, probabilities, impulse_probabilities = integrate_joint_posterior(samplers[0], observation)
    mean = probabilities @ grid
    expected = probabilities @ np.hstack([grid, (grid - mean) ** 2, impulse_probabilities])
    z_scores = []
    for sampler, temperature in zip(samplers, (1.0, 0.7, 1.0), strict=True):
        images, is_impulse = collect_draws(sampler, temperature)
        draws = np.hstack([images, (images - mean) ** 2, is_impulse])
        z_scores.append(compute_max_z_score(draws, expected))
    correct, too_cold, with_fixed_labels = z_scores
    assert correct < 4 < min(too_cold, with_fixed_labels)


def test_summarize_posterior_adds_monte_carlo_variance_from_linear_trend():
    observation = create_observation((3, 4, 1), ASYMMETRIC_BLUR)  # under a blur, x is u
    sampler, images = create_sampler(observation), []
    for _ in range(20):
        sampler.run_sweeps(np.ones(1), accumulate=True)
        images.append(sampler.get_image().ravel())
    slopes = np.polyfit(np.arange(20), images, 1)[0]
    variance = np.var(images, axis=0) + 2 * slopes**2 * np.var(np.arange(20))
    np.testing.assert_allclose(sampler.summarize_posterior().std.ravel() ** 2, variance, rtol=1e-3)


def test_sampler_rejects_too_few_contrasts():
    with pytest.raises(ValueError, match="image's 4 channels; got 3"):
        create_sampler(create_observation((2, 2, 4)))


def test_energy_matches_definition():
    observation = create_observation((9, 7, 3))
    sampler = create_sampler(observation)
    energy = sampler.run_sweeps(np.array([1, 1, 0.5, 0, 1.0]))[-1]
    u = sampler.state.field.ravel().astype(float)
    expected = sum(u[clique] @ q @ u[clique] / 2 - b for clique, q, b in iterate_cliques(sampler))
    residuals = (observation.pixels - sampler.get_image())[
        observation.status == PixelStatus.OBSERVED
    ]
    expected += residuals @ residuals / (2 * (SIGMA**2 - GRAIN**2))
    assert energy == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("blur", [None, np.full((11, 3), 1 / 33)], ids=["sharp", "blurred"])
def test_sampler_is_independent_of_thread_count(blur):
    observation = replace(create_observation((150, 301, 1), blur), odds=(0, 0.001, 0, 0))
    samplers = [create_sampler(observation, workers=workers) for workers in (1, 3)]
    np.testing.assert_array_equal(*(sampler.run_sweeps(np.ones(3), True) for sampler in samplers))
    np.testing.assert_array_equal(*(sampler.summarize_posterior().mean for sampler in samplers))


def test_origin_gives_tile_the_random_numbers_of_the_whole_image():
    whole = create_observation((90, 90, 1))
    tile = replace(whole, pixels=whole.pixels[13:, 7:], status=whole.status[13:, 7:])
    samplers = create_sampler(whole), create_sampler(tile, origin=(13, 7)), create_sampler(tile)
    for sampler in samplers:
        sampler.run_sweeps(np.ones(2))
    expected, with_origin, without_origin = (s.get_image()[-40:, -40:] for s in samplers)
    assert np.median(abs(with_origin - expected)) < 0.01
    assert np.median(abs(without_origin - expected)) > 0.5
