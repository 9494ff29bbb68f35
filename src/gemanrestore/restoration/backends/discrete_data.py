"""From an observation and a noise model to the data term of each label."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.quantization import quantize_to_labels
from gemanrestore.fields.data_terms import Convolution, CostTable, DataTermFactory
from gemanrestore.fields.priors.base import LabelPrior
from gemanrestore.restoration.model import Model
from gemanrestore.restoration.noise.base import Values
from gemanrestore.restoration.observation import Observation

MAX_TABULATED_LABELS = 32


def is_tabulated(observation: Observation, prior: LabelPrior) -> bool:
    """Return whether the data term stores a cost for each pixel and label."""
    return observation.operator.blur is None and len(prior.level_array) <= MAX_TABULATED_LABELS


def build_data_term(observation: Observation, model: Model[LabelPrior]) -> DataTermFactory:
    """Return -log P(observation | labels) for a fitted model."""
    (prior, noise), value_range, operator = model, observation.value_range, observation.operator
    levels = prior.level_array
    likelihood = noise.build_likelihood(value_range, len(levels))
    missing_count = 0 if observation.missing is None else observation.missing.sum()
    offset = -noise.compute_energy_offset(value_range, len(levels))
    offset *= observation.pixels.size - missing_count
    offset /= observation.channel_count if noise.acts_on_labels else 1
    if is_tabulated(observation, prior):

        def compute_costs(rows: slice) -> NDArray[np.floating]:
            return evaluate_per_label(observation, model, likelihood.compute_cost, rows)

        return CostTable(len(levels), compute_costs, offset)
    observed = observation.get_values()
    if operator.blur is None:
        observed = quantize_observed(observed, observation, model)
    kernel = np.ones((1, 1)) if operator.blur is None else operator.blur
    sensor = operator.apply_sensor if operator.sensor else None
    return Convolution(observed[..., 0], kernel, sensor, likelihood, levels[:, 0], offset)


def quantize_observed(values: Values, observation: Observation, model: Model[LabelPrior]) -> Values:
    """Move each value that the noise could not have produced to the nearest level.

    Under exact noise, a value between the levels would otherwise have probability 0.
    """
    prior, noise = model
    impulse_values = noise.get_impulse_values(observation.value_range)
    allows_any_value = noise.has_impulses and not impulse_values and not prior.is_ordinal
    if not noise.is_exact or allows_any_value:
        return values
    expected = observation.operator.apply_sensor(prior.level_array)
    is_unchanged = np.isnan(values) | np.isin(values, impulse_values)
    return np.where(is_unchanged, values, expected[quantize_to_labels(values, expected)])


def evaluate_per_label(
    observation: Observation,
    model: Model[LabelPrior],
    function: Callable[[Values, Values], Values],
    rows: slice = slice(None),
    quantize: bool = True,
) -> NDArray[np.floating]:
    """Return ``function(observed, expected)``, summed over channels, as (label, row, column)."""
    expected = observation.operator.apply_sensor(model.prior.level_array)[..., None, None]

    def evaluate(values: Values) -> Values:
        values = quantize_observed(values, observation, model) if quantize else values
        planes = np.moveaxis(values, -1, 0)
        results = function(planes, expected)
        if observation.missing is not None:
            results[:, np.isnan(planes)] = 0
        if len(planes) == 1:
            return results[:, 0]
        if model.noise.acts_on_labels:  # one event changes all channels, so count one of them
            channels = np.abs(planes - expected).argmax(axis=1)
            return np.take_along_axis(results, channels[:, None], axis=1)[:, 0]
        return np.asarray(results.sum(axis=1))

    pixels = observation.pixels[rows]
    if pixels.dtype not in (np.uint8, bool) or observation.channel_count > 1 or pixels.size < 256:
        return evaluate(observation.get_values(rows))
    # An 8-bit image has so few values that a look-up table is faster.
    table = evaluate(np.arange(256.0).reshape(1, -1, 1))[:, 0].take(pixels[..., 0], axis=1)
    return table if observation.missing is None else table * ~observation.missing[rows, :, 0]
