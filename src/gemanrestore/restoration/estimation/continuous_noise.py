"""Estimate the continuous noise of a whole image, and select the simplest class that fits it.

A small perceptron, trained by scripts/train_noise_estimator.py, decides whether there is
noise and which structure it has, and corrects a classical estimate of its level. The channel
covariance and the gains are measured on the flattest patches.
"""

import functools
import math
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gemanrestore.restoration.estimation.continuous_noise_features import (
    BRIGHTNESS_BIN_COUNT,
    GRID_SIZE,
    PATCH_SIZE,
    Floats,
    NoiseStatistics,
    build_band_averages,
    compute_band_powers,
    gather_patches,
)
from gemanrestore.restoration.model import round_estimates
from gemanrestore.restoration.noise import CameraNoise, Gaussian, Multiplicative, Noise, Poisson
from gemanrestore.restoration.noise.base import Values, WeightedObservations
from gemanrestore.restoration.noise.camera import (
    MAX_EFFECTIVE_RADIUS,
    build_dct_matrix,
    compute_brightness_gain,
    compute_effective_sigmas,
    compute_spectral_gain,
)
from gemanrestore.restoration.observation import Observation

type Layers = list[tuple[Floats, Floats]]  # the matrix and the bias of each layer

WEIGHTS_PATH = Path(__file__).with_name("continuous_noise_weights.npz")
LOG_ODDS_COUNT = 5  # the network's first outputs
SIGMA_FLOOR = 0.2  # added to the network's targets before the logarithm, in grey levels
MIN_LOG_GAIN_RANGE = 0.2  # gains that differ less are omitted
MAX_POSITION_GAIN = 1.25  # over the median cell's; a region of fine texture looks like more noise
MIN_CORRELATION = 0.2  # between channels; less is reported as 0
MAX_RANGE_PER_SIGMA = 170  # weaker noise is left in
# A false detection loses content in proportion to sigma. These log-odds of noise justify at most
# these sigmas, in grey levels. Correlated noise, which texture resembles, is reduced to the limit.
DETECTION_LOG_ODDS, MAX_SIGMAS = (0, 1.5, 3, 4.5), (4.5, 6, 12, 300)
MIN_WHITE_LOG_ODDS = 1  # white noise is seldom in doubt, so this misses little of it
MAX_SIGMA_EXCESS = 2  # noise that exceeds the limit by a larger factor is rejected
# The thresholds of `Prediction`'s four flags. Texture is most easily taken for a gain by position.
STRUCTURE_LOG_ODDS = (0, 0, -0.5, 1)
MAX_PROFILE_ERROR = 0.12  # of Poisson and Multiplicative: RMS error of log sigma over brightness
# PhotoPrior's best (luma, chroma) sigma over that of Wiener's filter, on held-out photographs.
WIENER_CORRECTIONS = np.array([1.1, 1.15])
_RADII = np.linspace(0.3, MAX_EFFECTIVE_RADIUS, 18)
_SIGMA_FACTORS = np.geomspace(0.45, 1.5, 15)


class Prediction(NamedTuple):
    """The network's output: five log-odds, and (luma, chroma) sigmas in grey levels."""

    noise_log_odds: float
    is_spatially_correlated: bool
    has_channel_covariance: bool
    varies_with_brightness: bool
    varies_with_position: bool
    sigmas: Floats
    low_frequency_sigmas: Floats


class NoiseAnalysis(NamedTuple):
    """The result of `analyze_continuous_noise`."""

    noise: Noise | None  # None for a clean image
    reason: str  # one line for the report


def estimate_continuous_noise(
    observation: Observation, requested: Noise | None = None
) -> Noise | None:
    """Return the noise model of `analyze_continuous_noise`."""
    return analyze_continuous_noise(observation, requested).noise


def analyze_continuous_noise(
    observation: Observation, requested: Noise | None = None
) -> NoiseAnalysis:
    """Estimate the noise on the known pixels, from at most 1024 patches of the whole image.

    The result is the simplest class that fits, or None for a clean image. With `requested`, it is
    that model with its free parameters filled in, however clean the image seems.
    """
    patches = gather_patches(observation.pixels)[0]
    is_replicated = observation.channel_count > 1 and (patches == patches[:, :, :1]).all()
    distinct = observation.crop(np.s_[..., :1]) if is_replicated else observation
    statistics = NoiseStatistics.measure(distinct.pixels, distinct.missing)
    if statistics is None:
        negligible = CameraNoise(observation.value_range.quantization_step / 10)
        levels = np.array([observation.pixels.mean(dtype=float)])
        forced = requested and _convert(negligible, requested, levels, observation)
        return NoiseAnalysis(forced, "too few pixels vary to hold continuous noise")
    prediction = _predict(statistics)
    noise = _build_camera_noise(statistics, prediction)
    noise = replace(noise, correlation=1) if is_replicated else noise  # grey saved as RGB
    levels = statistics.offset + statistics.unit * statistics.means.ravel().astype(float)
    if requested is not None:
        forced = _convert(noise, requested, levels, observation)
        return NoiseAnalysis(forced, "the noise's parameters were measured in the flattest regions")
    sigma = _compute_effective_sigma(noise, observation.channel_count) / statistics.unit
    probability = f"probability of noise {(1 + math.tanh(prediction.noise_log_odds / 2)) / 2:.2f}"
    excess = sigma / np.interp(prediction.noise_log_odds, DETECTION_LOG_ODDS, MAX_SIGMAS)
    min_log_odds = DETECTION_LOG_ODDS[0] if noise.radius else MIN_WHITE_LOG_ODDS
    if prediction.noise_log_odds < min_log_odds or excess > MAX_SIGMA_EXCESS:
        return NoiseAnalysis(None, f"the flattest regions may hold only content ({probability})")
    if sigma * max(noise.brightness_gain, default=1) < statistics.value_range / MAX_RANGE_PER_SIGMA:
        return NoiseAnalysis(None, f"the noise is below 1/{MAX_RANGE_PER_SIGMA} of the value range")
    if noise.radius and excess > 1:
        noise = replace(noise, sigma=_round(np.ravel(noise.require_parameter("sigma")) / excess, 3))
    properties = {
        "is correlated between neighbours": noise.radius,
        "is correlated between channels": noise.correlation,
        "differs between channels": isinstance(noise.sigma, tuple) and not noise.correlation,
        "varies with brightness": noise.brightness,
        "varies with position": noise.position_gain,
    }
    description = " and ".join(name for name, value in properties.items() if value)
    reason = f"the flattest regions hold noise that {description or 'is white'} ({probability})"
    return NoiseAnalysis(_simplify(noise, levels, observation), reason)


def compute_activations(layers: Layers, inputs: Floats) -> list[Floats]:
    """Return the inputs of each layer of a perceptron with ReLU activations, and its output."""
    activations = [inputs]
    for matrix, bias in layers[:-1]:
        activations.append(np.maximum(activations[-1] @ matrix + bias, 0))
    return [*activations, activations[-1] @ layers[-1][0] + layers[-1][1]]


@functools.cache
def _load_layers() -> Layers:
    with np.load(WEIGHTS_PATH) as saved:
        arrays = list(saved.values())
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def _predict(statistics: NoiseStatistics) -> Prediction:
    outputs = compute_activations(_load_layers(), statistics.compute_features())[-1].astype(float)
    log_odds, log_sigmas = np.split(outputs, [LOG_ODDS_COUNT])
    sigmas = np.maximum(np.exp(log_sigmas + statistics.log_reference) - SIGMA_FLOOR, 0.02)
    return Prediction(log_odds[0], *(log_odds[1:] > STRUCTURE_LOG_ODDS), *sigmas.reshape(2, 2))


def _compute_effective_sigma(noise: CameraNoise, channel_count: int) -> float:
    """Return the root mean square of the effective sigmas."""
    return math.sqrt(np.mean(compute_effective_sigmas(noise, channel_count) ** 2))


def _build_camera_noise(statistics: NoiseStatistics, prediction: Prediction) -> CameraNoise:
    channel_count = len(statistics.covariance)
    parameters, measured_sigma = _measure_gains(statistics, prediction)
    variance = np.average(prediction.sigmas**2, weights=[1, channel_count - 1])
    # The network underestimates the mean of a sigma that varies widely.
    covariance = np.eye(channel_count) * (measured_sigma**2 if parameters else variance)
    if prediction.is_spatially_correlated:
        sigmas, radii = _fit_radii(statistics, prediction)
        parameters["radius"] = _round(radii[:channel_count], 2)
        basis = build_dct_matrix(channel_count)
        covariance = basis.T * sigmas[np.minimum(np.arange(channel_count), 1)] ** 2 @ basis
    elif prediction.has_channel_covariance and channel_count > 1:
        measured = statistics.covariance + 1e-9 * covariance
        # The measurement is the more precise, unless texture has inflated it.
        ratio = covariance.trace() / measured.trace()
        covariance = measured * (ratio if parameters else min(1, 1.4 * ratio))
    stds = np.sqrt(covariance.diagonal())
    correlations = (covariance / np.outer(stds, stds))[np.triu_indices(channel_count, 1)]
    if "brightness" in parameters:  # it explains the differences between the channels' sigmas
        stds = np.sqrt(np.mean(stds**2, keepdims=True))
    if (abs(correlations) > MIN_CORRELATION).any():
        parameters["correlation"] = _round(correlations, 3)
    return CameraNoise(_round(stds * statistics.unit, 3), **parameters)


def _fit_radii(statistics: NoiseStatistics, prediction: Prediction) -> tuple[Floats, Floats]:
    """Return the (luma, chroma) sigmas and radii whose effective sigmas restore this image best.

    White noise overstates correlated noise at high frequencies, which matters only in an image
    that has detail there. Wiener's filter on the patches' bands stands in for the restoration.
    """
    gains = [compute_spectral_gain(radius) for radius in _RADII]
    low_sigmas = prediction.low_frequency_sigmas
    radii = np.interp(low_sigmas / prediction.sigmas, gains, _RADII)
    averages = build_band_averages(PATCH_SIZE)
    frequencies = averages @ np.hypot(*np.indices((PATCH_SIZE,) * 2)).ravel() / (2 * PATCH_SIZE)
    spectra = [
        [compute_spectral_gain(r, f) / compute_spectral_gain(r) for r in radii] for f in frequencies
    ]
    noise = (low_sigmas * spectra)[..., None] ** 2  # (band, luma or chroma, patch)
    powers = compute_band_powers(statistics.patches.compute_dct())
    signal = np.maximum(powers - noise, powers / 100)
    filters = signal / (signal + np.outer(_SIGMA_FACTORS, low_sigmas)[:, None, :, None] ** 2)
    errors = (averages > 0).sum(axis=1) @ ((1 - filters) ** 2 * signal + filters**2 * noise).sum(3)
    effective_sigmas = WIENER_CORRECTIONS * _SIGMA_FACTORS[errors.argmin(axis=0)] * low_sigmas
    radii = np.interp(effective_sigmas / prediction.sigmas, gains, _RADII)
    return effective_sigmas / np.interp(radii, _RADII, gains), radii


def _measure_gains(
    statistics: NoiseStatistics, prediction: Prediction
) -> tuple[dict[str, Any], float]:
    """Return CameraNoise's gains, with a mean of 1, and the mean sigma that they imply."""
    parameters: dict[str, Any] = {}
    sigmas = np.ones(1)  # for each of `statistics.means`
    if prediction.varies_with_brightness:
        bins = statistics.brightness_bins
        log_sigmas, _, weights = statistics.measure_profile(bins, BRIGHTNESS_BIN_COUNT)
        if weights.any() and np.ptp(log_sigmas[weights > 0]) > MIN_LOG_GAIN_RANGE:
            levels = np.array(
                [np.median(statistics.means[bins == i]) for i in weights.nonzero()[0]]
            )
            level_sigmas = np.exp(log_sigmas[weights > 0])
            sigmas = np.interp(statistics.means, levels, level_sigmas)
            levels = statistics.offset + statistics.unit * levels.astype(float)
            parameters["brightness"] = levels.round(
                1 - math.floor(math.log10(min(np.diff(levels))))
            )
            parameters["brightness_gain"] = _round(level_sigmas / sigmas.mean(), 2)
    if prediction.varies_with_position:
        cells = statistics.grid_cells
        log_gains = statistics.measure_profile(cells, GRID_SIZE**2, np.log(sigmas)).log_sigmas
        if np.ptp(log_gains) > 2 * MIN_LOG_GAIN_RANGE:  # texture varies with position too
            gains = np.minimum(np.exp(log_gains), MAX_POSITION_GAIN * np.exp(np.median(log_gains)))
            parameters["position_gain"] = _round(gains / gains[cells].mean(), 2)
            sigmas = sigmas * gains[cells].mean()
    return parameters, float(sigmas.mean())


def _convert(
    noise: CameraNoise, requested: Noise, levels: Values, observation: Observation
) -> Noise:
    """Return `requested`, fitted to the effective sigma of `noise` at pixel values `levels`."""
    if isinstance(requested, CameraNoise):
        return requested.complete(noise)
    sigma = _compute_effective_sigma(noise, observation.channel_count)
    observed = levels + sigma * compute_brightness_gain(noise, levels)
    data = WeightedObservations(observed, levels, np.ones(len(levels)), observation.value_range)
    return round_estimates(requested.update_parameters(data, None), requested)


def _simplify(noise: CameraNoise, levels: Values, observation: Observation) -> Noise:
    """Return Gaussian, Poisson or Multiplicative if one of them describes `noise` at `levels`."""
    if noise.radius or noise.correlation or noise.position_gain or isinstance(noise.sigma, tuple):
        return noise
    if not noise.brightness:
        return Gaussian(noise.sigma)
    # Clipping lowers the variance near the maximum, and there is no measurement beyond the knots.
    stds = noise.require_parameter("sigma") * compute_brightness_gain(noise, levels)
    is_compared = levels + 2 * stds < observation.value_range.clip_max
    is_compared &= (levels >= noise.brightness[0]) & (levels <= noise.brightness[-1])
    levels, stds = levels[is_compared], stds[is_compared]
    if len(levels) == 0 or levels.min() <= 0:
        return noise
    errors: dict[Noise, float] = {Multiplicative(): np.log(stds / levels).std()}
    if observation.pixels.min() >= 0:
        errors[Poisson()] = np.log(stds / np.sqrt(levels)).std()
    best = min(errors, key=errors.__getitem__)
    return _convert(noise, best, levels, observation) if errors[best] < MAX_PROFILE_ERROR else noise


def _round(values: Any, digit_count: int) -> tuple[float, ...]:
    """Round to significant digits, so that the printed model repeats the run."""
    return tuple(float(f"{value:.{digit_count}g}") for value in values)
