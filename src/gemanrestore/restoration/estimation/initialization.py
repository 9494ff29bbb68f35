"""Initial values for the estimation of a model over levels."""

from dataclasses import replace
from typing import Any

import numpy as np

from gemanrestore._image.quantization import find_cluster_centres
from gemanrestore._image.smoothing import (
    compute_box_mean,
    estimate_white_noise_std,
    inpaint_nearest,
)
from gemanrestore.fields.priors.base import MAX_LEVEL_COUNT
from gemanrestore.restoration.estimation.impulse_detection import estimate_flip_rate
from gemanrestore.restoration.model import Model, fill_parameters
from gemanrestore.restoration.noise import Flip
from gemanrestore.restoration.noise.base import Values, WeightedObservations
from gemanrestore.restoration.observation import Observation
from gemanrestore.restoration.value_range import ValueRange

_MAX_FITTED_ORDINAL_LEVELS = 8  # an ordinal prior with more gets evenly spaced levels
_MAX_INITIAL_IMPULSE_RATE = 0.3


def with_levels(prior: Any, levels: Values, value_range: ValueRange) -> Any:
    """Return `prior` with these (label, channel) levels. Duplicates are replaced by other greys."""
    levels = value_range.pad_levels(np.unique(levels, axis=0), len(levels))
    return replace(prior, levels=levels[:, 0] if levels.shape[1] == 1 else levels)


def infer_levels(observation: Observation, requested: Model[Any]) -> Any:
    """Return the prior with its levels, if the image shows them; otherwise with their count."""
    (prior, noise), value_range, operator = requested, observation.value_range, observation.operator
    if isinstance(prior.levels, tuple):
        return prior
    count, palette = prior.levels or prior.level_count, value_range.palette
    if prior.is_ordinal and (count or MAX_LEVEL_COUNT) > _MAX_FITTED_ORDINAL_LEVELS:
        if palette is None or len(palette) != count or not operator.is_identity:
            return replace(prior, levels=_make_uniform_levels(observation, count))
    elif palette is None or operator.blur is not None:
        return replace(prior, levels=count)
    assert palette is not None
    shows_levels = noise.acts_on_labels or (noise.is_exact and value_range.has_labels)
    palette_count = count or (max(len(palette), 2) if shows_levels else 2)
    if len(palette) > palette_count:  # the other values are the noise's
        return replace(prior, levels=count)
    levels = value_range.pad_levels(operator.invert_levels(palette), palette_count)
    return with_levels(prior, levels, value_range)


def _make_uniform_levels(observation: Observation, count: int | None) -> Values:
    value_range, operator = observation.value_range, observation.operator
    if observation.pixels.dtype == np.uint8 and value_range.white > 1:
        return np.linspace(0, 255, count or MAX_LEVEL_COUNT)
    extremes = np.array([observation.pixels.min(), observation.pixels.max()], float)
    low, high = np.sort(operator.invert_levels(extremes))
    low, high = (low, high) if low < high else (value_range.black, value_range.white)
    if value_range.is_integer and operator.is_identity:
        count = count or int(min(high - low + 1, MAX_LEVEL_COUNT))
    return np.linspace(low, high, count or MAX_LEVEL_COUNT)


def initialize_model(subsample: Observation, requested: Model[Any]) -> Model[Any]:
    """Take the levels from clusters of the smoothed image, and the noise from the residuals."""
    (prior, noise), operator, value_range = requested, subsample.operator, subsample.value_range
    if noise.acts_on_labels and isinstance(prior.levels, tuple):
        rate, _ = estimate_flip_rate(subsample, operator.apply_sensor(prior.level_array))
        flips = Flip(float(np.clip(rate, 1e-4, 0.98 - 1 / len(prior.levels))))
        return Model(initialize_prior(prior, 0.0), fill_parameters(noise, flips))
    values = subsample.get_values()
    is_known, sigma = ~np.isnan(values), estimate_white_noise_std(values)
    smoothed, radius = inpaint_nearest(values), 0
    if noise.is_exact or noise.has_impulses:
        from scipy import ndimage

        for _ in range(2):
            smoothed = ndimage.median_filter(smoothed, 3, axes=(0, 1))
    if not noise.is_exact:
        radius = 1 if prior.is_ordinal or 2 * sigma < values[is_known].std() else 2
        smoothed = compute_box_mean(smoothed, radius)
    if not isinstance(prior.levels, tuple):
        tolerance = 2 * sigma / (2 * radius + 1)
        centres = find_cluster_centres(smoothed[subsample.is_known], prior.levels, tolerance)
        prior = with_levels(prior, operator.invert_levels(centres), value_range)
    observed, residuals = values[is_known], (values - smoothed)[is_known]
    if not noise.has_impulses and not noise.is_exact and sigma:
        residuals *= sigma / (np.sqrt(np.mean(residuals**2)) or 1)  # edges inflate the residuals
    data = WeightedObservations(observed, observed - residuals, np.ones(observed.size), value_range)
    fitted: Any = noise.update_parameters(data, None)
    if (impulse_values := fitted.get_impulse_values(value_range)) and getattr(
        noise, "amount", 0
    ) is None:
        # A high start is safer: EM soon finds which black and white pixels are content.
        amount = min(np.isin(observed, impulse_values).mean(), _MAX_INITIAL_IMPULSE_RATE)
        fitted = replace(fitted, amount=max(float(amount), fitted.amount))
    return Model(initialize_prior(prior, sigma), fitted)


def initialize_prior(prior: Any, noise_std: float) -> Any:
    """Return the prior with its own initial value for each parameter that is None."""
    initial = {
        name: value[0] if isinstance(value, tuple) else value
        for name, value in prior.get_initial_parameters(noise_std).items()
        if getattr(prior, name) is None
    }
    return replace(prior, **initial)
