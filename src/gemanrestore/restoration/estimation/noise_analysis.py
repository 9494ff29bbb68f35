"""Propose noise models from the statistics of the image, without a prior."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemanrestore.restoration.estimation.continuous_noise import (
    NoiseAnalysis,
    analyze_continuous_noise,
)
from gemanrestore.restoration.estimation.impulse_detection import (
    MASK_RANGE_FRACTION,
    MAX_FLIP_RATE,
    ImpulseDetector,
    estimate_flip_rate,
)
from gemanrestore.restoration.model import fill_parameters, has_free_parameters
from gemanrestore.restoration.noise import Flip, Gaussian, Impulse, Noise, Poisson, SaltPepper
from gemanrestore.restoration.observation import SUBSAMPLE_SIZE, Observation

MIN_DITHERING_EXCESS = 0.05


class NoiseProposal(NamedTuple):
    """The noise models that may explain an image, from the simplest. A clean image has none."""

    noises: list[Noise]
    reason: str


def propose_noises(observation: Observation) -> NoiseProposal:
    """Return the plausible noise models, with their parameters estimated."""
    subsample = observation.subsample(SUBSAMPLE_SIZE // observation.channel_count)
    if _is_dithered(subsample):
        return NoiseProposal([], "the finest detail is dithering, which noise cannot be told from")
    palette, reason = observation.value_range.palette, "isolated pixels are too few to be noise"
    noises: list[Noise] = []
    if palette is not None and len(palette) > 1 and observation.operator.blur is None:
        flips = estimate_flip_rate(subsample, palette)
        if flips.is_significant:
            noises.append(Flip(min(flips.rate, 1 - 1 / len(palette))))
            reason = f"{flips.rate:.2%} of the pixels differ from a uniform neighbourhood"
    if observation.value_range.has_labels:
        return NoiseProposal(noises, reason)

    detector = ImpulseDetector(subsample)
    detections = [detector.detect_salt_pepper(), detector.detect_random_impulses()]
    max_amount = max(x.noise.get_impulse_rate() * x.is_significant for x in detections)
    detections = [
        x for x in detections if x.is_significant and 4 * x.noise.get_impulse_rate() > max_amount
    ]
    hot_pixels = None if detections else detector.detect_hot_pixels(observation)
    continuous, reason = _analyze_unmasked(observation, hot_pixels and hot_pixels.is_suspect)
    candidates: list[Noise] = [continuous] if continuous else []
    minimum, median, maximum = np.nanquantile(detector.values, [0, 0.5, 0.995])
    if continuous and continuous.is_additive and minimum >= 0 and 0 < median < maximum / 4:
        # The flattest patches show only the dark background, so the noise may grow with brightness.
        variance = continuous.compute_std(median, subsample.value_range) ** 2
        candidates.append(Poisson(float(subsample.value_range.nominal_max * median / variance)))
    if hot_pixels:
        candidates = [replace(hot_pixels.noise, over=continuous)]  # type: ignore[type-var]
        reason = f"{hot_pixels.is_suspect.sum():,} pixels are hot, and {reason}"
    span, level = np.ptp(detector.limits), float(np.nanmean(detector.values))
    continuous_std = continuous.compute_std(level, subsample.value_range) if continuous else 0
    for impulses, is_suspect, _ in detections:
        over = _analyze_unmasked(subsample, is_suspect).noise
        if not over and impulses.get_impulse_rate() < min(continuous_std / span, 0.3) ** 2 / 2:
            continue  # so few impulses cannot account for the continuous noise
        # Small random impulses remain after masking, and can be taken for weak white noise.
        is_weak = (
            over
            and over.is_additive
            and over.compute_std(0, subsample.value_range) < MASK_RANGE_FRACTION / 2 * span
        )
        if is_weak and not impulses.get_impulse_values(subsample.value_range):
            candidates.append(impulses)
        candidates.append(replace(impulses, over=over))  # type: ignore[type-var]
    if noises and detections and detections[0].noise.get_impulse_values(subsample.value_range):
        # Salt and pepper explains most of the flips, or they are so many that they are detail.
        rate = noises[0].get_impulse_rate()
        if detections[0].noise.get_impulse_rate() > 0.75 * rate or rate > MAX_FLIP_RATE:
            noises = []
    if detections:
        reason = f"about {max_amount:.1%} of the values are isolated outliers"
    return NoiseProposal(noises + candidates, reason)


def _is_dithered(subsample: Observation) -> bool:
    """Return whether adjacent pixels differ more than pixels two apart, as in no noisy scene."""
    values = subsample.get_values()
    near, far = (
        np.concatenate([(x[lag:] - x[:-lag]).ravel() for x in (values, values.swapaxes(0, 1))]) ** 2
        for lag in (1, 2)
    )
    if not (far > 0).any():
        return False
    margin = MIN_DITHERING_EXCESS + 4 / np.sqrt(np.count_nonzero(far > 0) / subsample.channel_count)
    return bool(np.nanmean(near) > (1 + margin) * np.nanmean(far))


def estimate_noise_parameters(observation: Observation, requested: Noise) -> Noise:
    """Fill in the parameters of a noise model whose class the user has chosen."""
    if not has_free_parameters(requested):
        return requested
    subsample = observation.subsample(SUBSAMPLE_SIZE // observation.channel_count)
    if isinstance(requested, Impulse):
        detector = ImpulseDetector(subsample)
        if isinstance(requested, SaltPepper):
            estimate, is_suspect, _ = detector.detect_salt_pepper(requested.extremes)
        else:
            estimate, is_suspect, _ = detector.detect_random_impulses()
        over = requested.over and estimate_noise_parameters(
            subsample.with_mask(is_suspect), requested.over
        )
        return replace(fill_parameters(requested, estimate), over=over)  # type: ignore[type-var]
    return analyze_continuous_noise(observation, requested).noise or requested


def _analyze_unmasked(observation: Observation, mask: NDArray[np.bool_] | None) -> NoiseAnalysis:
    """Return the continuous noise outside `mask`. Under a blur only Gaussian noise is supported."""
    observation = observation if mask is None else observation.with_mask(mask)
    analysis = analyze_continuous_noise(observation)
    if analysis.noise and observation.operator.blur is not None:
        return analyze_continuous_noise(observation, Gaussian())
    return analysis
