"""Fit `PhotoPrior`'s two parameters for a given noise, and score it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gemanrestore._utils.parallel import ThreadPool
from gemanrestore.fields.photo.prior import PhotoPrior, get_colour_basis, measure_contrast
from gemanrestore.fields.photo.sampler import PhotoSampler
from gemanrestore.restoration.backends.photo_initialization import initialize_image
from gemanrestore.restoration.backends.photo_observation import (
    build_photo_observation,
    is_negligible,
)
from gemanrestore.restoration.backends.stabilizer import Stabilizer
from gemanrestore.restoration.estimation.cross_validation import Candidate, create_holdout_mask
from gemanrestore.restoration.estimation.noise_analysis import estimate_noise_parameters
from gemanrestore.restoration.model import (
    Model,
    fill_parameters,
    has_free_parameters,
    round_estimates,
)
from gemanrestore.restoration.noise import CameraNoise, Gaussian, Noise
from gemanrestore.restoration.noise.base import Values
from gemanrestore.restoration.observation import SUBSAMPLE_SIZE, Observation
from gemanrestore.rng import derive_stream_key

GRAIN_PER_SIGMA, GRAIN_PER_BLURRED_SIGMA = 0.4, 1.6
# In grains. A finer grain describes a photograph better, but mixes more slowly.
MAX_CONTRAST, MAX_CONTRAST_IF_EXACT = 20.0, 10.0
MAX_CONTRAST_IF_UNDETERMINED = 7.0  # under a blur, or for the unknown pixels among exact ones
_BURN_IN, _SCORED_SWEEP_COUNT = 6, 8


def fit_photo_model(observation: Observation, requested: Model[PhotoPrior]) -> Model[PhotoPrior]:
    """Fill in every parameter that is None."""
    prior, noise = requested.prior, estimate_noise_parameters(observation, requested.noise)
    noise = round_estimates(noise, requested.noise)
    if has_free_parameters(prior):
        prior = _fit_prior(observation.subsample(SUBSAMPLE_SIZE), Model(prior, noise))
    return Model(round_estimates(prior, requested.prior), noise)


def _fit_prior(subsample: Observation, model: Model[PhotoPrior]) -> PhotoPrior:
    """Take the contrast from a fast estimate of the clean image, and the grain from the noise."""
    (requested, noise), value_range, blur = model, subsample.value_range, subsample.operator.blur
    stabilizer = Stabilizer.from_noise(noise, subsample)
    grain_per_sigma = GRAIN_PER_SIGMA if blur is None else GRAIN_PER_BLURRED_SIGMA / abs(blur).sum()
    is_exact = is_negligible(noise.continuous_part, value_range)
    max_contrast = MAX_CONTRAST_IF_EXACT if is_exact else MAX_CONTRAST
    has_unknown_pixels = noise.has_impulses or subsample.has_missing_pixels
    if blur is not None or (is_exact and has_unknown_pixels):
        max_contrast = MAX_CONTRAST_IF_UNDETERMINED
    image = stabilizer.apply(subsample.pixels)
    min_contrast = (
        np.ptp(np.quantile(image.astype(float), [0.01, 0.99])) / 1000
        + value_range.quantization_step / 10
    )

    def measure_prior(image: Values, noise_std: float) -> PhotoPrior:
        planes = np.einsum("kc,ijc->kij", get_colour_basis(subsample.channel_count), image)
        if subsample.missing is not None:  # the seams of a mosaic are not part of the image
            planes[:, subsample.missing.all(axis=(1, 2))] = np.nan
            planes[:, :, subsample.missing.all(axis=(0, 2))] = np.nan
        contrasts = [max(measure_contrast(plane, noise_std), min_contrast) for plane in planes]
        grain = max(
            grain_per_sigma * stabilizer.sigma,
            np.max(requested.contrast or contrasts) / max_contrast,
        )
        return fill_parameters(requested, PhotoPrior(grain, tuple(contrasts)))

    prior = measure_prior(image, stabilizer.sigma)
    if blur is not None or has_unknown_pixels:
        for _ in range(2):  # the estimate of the clean image depends on the prior
            data = build_photo_observation(subsample, noise, stabilizer, prior.grain or 0)
            prior = measure_prior(
                initialize_image(data, prior), 0.8 * stabilizer.sigma * (blur is None)
            )
    return prior


def score_photo_model(
    observation: Observation, subsample: Observation, requested: Model[PhotoPrior], seed: int
) -> Candidate:
    """Fit the model, restore all but a fifth of the pixels of `subsample`, and score those."""
    prior, noise = model = fit_photo_model(observation, requested)
    value_range, holdout_mask = subsample.value_range, create_holdout_mask(subsample, 0)
    if isinstance(noise.continuous_part, CameraNoise):  # the score requires its marginal
        white = Gaussian(noise.compute_std(float(np.median(subsample.pixels)), value_range))
        noise = replace(noise, over=white) if noise.has_impulses else white  # type: ignore[type-var]
        prior = _fit_prior(subsample, Model(requested.prior, noise))
    visible = subsample.with_mask(holdout_mask)
    assert prior.grain is not None
    stabilizer = Stabilizer.from_noise(noise, subsample)
    data = build_photo_observation(visible, noise, stabilizer, prior.grain)
    key = derive_stream_key(seed, "photo fit")
    sampler = PhotoSampler(prior, data, initialize_image(data, prior), key, ThreadPool(1))
    sampler.run_sweeps(np.ones(_BURN_IN))
    probabilities = np.where(holdout_mask, 0.0, np.nan)
    variance, _ = data.split_variance(prior.grain)
    for _ in range(_SCORED_SWEEP_COUNT):
        sampler.run_sweeps(np.ones(1))
        predicted = _predict_pixels(subsample, holdout_mask, sampler, noise, stabilizer, variance)
        probabilities[holdout_mask] += predicted / _SCORED_SWEEP_COUNT
    return Candidate.from_probabilities(subsample, model, probabilities)


def _predict_pixels(
    subsample: Observation,
    mask: NDArray[np.bool_],
    sampler: PhotoSampler,
    noise: Noise,
    stabilizer: Stabilizer,
    noise_variance: float,
) -> Values:
    """Return the probability of the stored values at `mask`, given the sampler's other pixels.

    Each channel is conditioned on the previous ones, as far as those are not impulses.
    """
    from scipy.special import ndtr

    value_range, values = subsample.value_range, subsample.pixels[mask].astype(float)
    mean, covariance = sampler.compute_conditionals(mask)
    if subsample.operator.blur is not None:
        mean, covariance = subsample.operator.apply_blur(sampler.get_image())[mask], 0 * covariance
    low, high = (
        stabilizer.apply_pointwise(values + k * value_range.quantization_step) for k in (-0.5, 0.5)
    )
    centres = (low + high) / 2
    low[values <= value_range.clip_min], high[values >= value_range.clip_max] = -np.inf, np.inf
    impulse = noise.compute_impulse_probability(values, value_range) + 1e-30
    joint = np.ones(len(values))
    for c in range(values.shape[1]):
        variance = covariance[:, c, c] + noise_variance
        inlier = np.diff(
            ndtr((np.array([low[:, c], high[:, c]]) - mean[:, c]) / variance**0.5), axis=0
        )[0]
        inlier *= 1 - noise.get_impulse_rate()
        joint *= inlier + impulse[:, c]
        gain = covariance[:, c] * (inlier / (inlier + impulse[:, c]) / variance)[:, None]
        mean += gain * (centres[:, c] - mean[:, c])[:, None]
        covariance -= gain[:, :, None] * covariance[:, None, c]
    return joint
