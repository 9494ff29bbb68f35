"""From an observation and a noise model to the data of `PhotoSampler`."""

from dataclasses import replace

import numpy as np

from gemanrestore._image.smoothing import inpaint_harmonic
from gemanrestore.fields.photo.observation import PhotoObservation, PixelStatus
from gemanrestore.restoration.backends.photo_detail import find_constant_runs, find_strokes
from gemanrestore.restoration.backends.stabilizer import Stabilizer
from gemanrestore.restoration.noise import Noise
from gemanrestore.restoration.observation import Observation
from gemanrestore.restoration.value_range import ValueRange

# The minimum noise, in grains. Under a blur, less would freeze the chain.
_MIN_SIGMA, _MIN_BLURRED_SIGMA = 1e-3, 0.1
_MIN_CLIPPED_COUNT = 16  # continuous noise has no ties, so this many equal extremes were clipped


def build_photo_observation(
    observation: Observation, noise: Noise, stabilizer: Stabilizer, grain: float
) -> PhotoObservation:
    """Return the stabilized pixels, the status of each, and the odds of an impulse by status."""
    pixels, value_range = observation.pixels, observation.value_range
    step, blur = value_range.quantization_step, observation.operator.blur
    is_known = np.ones((1, 1, 1), bool) if observation.missing is None else ~observation.missing
    if stabilizer.whitening:
        is_known = is_known.all(axis=2, keepdims=True)
    is_exact = is_negligible(noise.continuous_part, value_range)
    impulse_values = noise.get_impulse_values(value_range)
    clip_limits = np.array([value_range.clip_min, value_range.clip_max])
    # Exact pixels can equal an impulse's value without being clipped.
    extremes = np.array(impulse_values) if is_exact and impulse_values else clip_limits
    is_censored = (extremes == clip_limits) & (value_range.is_integer or not is_exact)
    status = np.full(pixels.shape, PixelStatus.OBSERVED, np.uint8)
    for extreme, value in zip((PixelStatus.LOW, PixelStatus.HIGH), extremes, strict=True):
        is_extreme = (pixels == value) & is_known & (stabilizer.whitening is None)
        if not value_range.is_integer and not is_exact:
            if is_extreme.sum() < _MIN_CLIPPED_COUNT:
                continue
            # Floats are not clipped, so the result would be unbounded in a fully censored region.
            is_extreme &= ~find_constant_runs(is_extreme, (1 + noise.get_impulse_rate()) / 2)
        status[is_extreme] = extreme

    def compute_impulse_odds(value: float) -> float:
        probability = noise.compute_impulse_probability(np.array(value), value_range)
        return float(probability / max(1 - noise.get_impulse_rate(), 1e-6))

    odds = np.zeros(len(PixelStatus))
    if impulse_values:
        for value in filter(compute_impulse_odds, impulse_values):
            has_value = pixels == value
            if (value_status := status[has_value].max(initial=0)) > PixelStatus.OBSERVED:
                odds[value_status] = compute_impulse_odds(value)
            else:  # nothing is clipped to this value, so only an impulse equals it exactly
                status[has_value] = PixelStatus.MISSING
    else:  # uniform impulses, whose odds at an uncensored pixel are a density
        odds[PixelStatus.OBSERVED :] = compute_impulse_odds(value_range.black)
        odds[PixelStatus.OBSERVED] /= step
    status *= is_known
    sigma = max(stabilizer.sigma, grain * (_MIN_SIGMA if blur is None else _MIN_BLURRED_SIGMA))
    limits = stabilizer.apply_pointwise(clip_limits + np.array([step, -step]) / 2)
    low, high = np.where(is_censored, limits, [-np.inf, np.inf])
    data = PhotoObservation(stabilizer.apply(pixels), status, sigma, (low, high), tuple(odds), blur)
    if not odds.any() or blur is not None:
        return data
    filled = stabilizer.apply(inpaint_harmonic(observation.get_values()))
    # A run has one sign. Half of the impulses have it, or more if salt and pepper are unequal.
    extreme_odds = odds[PixelStatus.LOW :]
    probability = max(noise.get_impulse_rate() / 2, extreme_odds.max() / (1 + extreme_odds.sum()))
    return replace(data, is_inlier=find_strokes(filled, sigma, probability) & is_known)


def is_negligible(noise: Noise | None, value_range: ValueRange) -> bool:
    """Return whether `noise` is None, or is additive and smaller than the rounding error."""
    if noise is None:
        return True
    return (
        noise.is_additive and noise.compute_std(0, value_range) < value_range.quantization_step / 5
    )
