"""Run a selected model on the full image, and make sure that it removed nothing but noise."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.value_range import cast_to_dtype
from gemanrestore.fields.priors.base import LabelPrior
from gemanrestore.restoration.backends import get_backend
from gemanrestore.restoration.estimation.model_selection import (
    Selection,
    select_model,
)
from gemanrestore.restoration.estimation.residual_check import find_removed_content
from gemanrestore.restoration.inference import make_identity_result
from gemanrestore.restoration.noise import Noise
from gemanrestore.restoration.observation import SMALL_SUBSAMPLE_SIZE, Observation
from gemanrestore.restoration.observer import SweepObserver
from gemanrestore.restoration.options import ExecutionContext, SamplerOptions
from gemanrestore.restoration.result import InferenceResult
from gemanrestore.restoration.tiling import run_tiled_inference

_FOCUS_BLOCK_SIDE = 32


def run_checked_inference(
    observation: Observation,
    selection: Selection,
    noise: Noise | None,
    options: SamplerOptions,
    context: ExecutionContext,
    observer: SweepObserver,
) -> tuple[Selection, InferenceResult]:
    """Run the selected model. Unless the user chose its prior, check it against the full image.

    Where the model removed content, the subsample may have lacked a level or a photograph, so the
    selection is repeated once with that region in the subsample. Content that is removed even then
    is copied from the input. `noise` is the user's.
    """
    model = selection.model
    has_fitted_levels = (
        model and isinstance(model.prior, LabelPrior) and not model.noise.acts_on_labels
    )
    if (
        has_fitted_levels
        and selection.is_automatic
        and observation.is_subsampled(SMALL_SUBSAMPLE_SIZE)
    ):
        result = _run_selection(
            observation, selection, options, context, observer.create_inactive()
        )
        if result.protected is not None and not selection.is_noise_free:
            focused = replace(observation, focus=_locate_densest_block(result.protected))
            selection = select_model(focused, None, noise, options, context)
        elif not observer.is_active:
            return selection, result
        del result
    return selection, _run_selection(observation, selection, options, context, observer)


def _run_selection(
    observation: Observation,
    selection: Selection,
    options: SamplerOptions,
    context: ExecutionContext,
    observer: SweepObserver,
) -> InferenceResult:
    if (model := selection.model) is None:
        return make_identity_result(observation, options, observer)
    defaults = selection.defaults or get_backend(model.prior).get_sampler_defaults(
        observation, model
    )
    options = options.with_defaults(defaults)
    result = run_tiled_inference(observation, model, options, context, observer)
    if selection.is_noise_free:
        result = _copy_observed(observation, result, np.ones(observation.shape, bool))
        return result._replace(protected=observation.is_known)
    if (
        selection.is_automatic
        and (mask := find_removed_content(observation, model, result.image)).any()
    ):
        return _copy_observed(observation, result, mask)._replace(protected=mask)
    return result


def _copy_observed(
    observation: Observation, result: InferenceResult, mask: NDArray[np.bool_]
) -> InferenceResult:
    """Replace the estimate by the known pixels within a (row, column) `mask`."""
    values: NDArray[Any] = observation.pixels[mask]
    if observation.operator.sensor is not None:
        values = cast_to_dtype(observation.operator.invert_levels(values), values.dtype)
    if observation.missing is not None:
        values = np.where(observation.missing[mask], result.image[mask], values)
    result.image[mask] = values
    return result


def _locate_densest_block(mask: NDArray[np.bool_]) -> tuple[int, int]:
    """Return the centre of the block that has the most pixels of `mask`."""
    counts: NDArray[Any] = mask
    for axis, side in enumerate(mask.shape):
        counts = np.add.reduceat(counts, range(0, side, _FOCUS_BLOCK_SIDE), axis, np.uint16)
    row, column = _FOCUS_BLOCK_SIDE * (
        np.array(np.unravel_index(counts.argmax(), counts.shape)) + 0.5
    )
    return int(row), int(column)
