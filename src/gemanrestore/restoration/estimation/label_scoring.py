"""The predictive probability of each pixel, under a prior over levels or with no model."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.neighbourhoods import gather_neighbours
from gemanrestore._image.quantization import quantize_to_labels
from gemanrestore._utils.parallel import ThreadPool
from gemanrestore.fields.priors.base import LabelPrior
from gemanrestore.fields.samplers.sampler import MAX_GIBBS_LABELS, DiscreteFieldSampler
from gemanrestore.restoration.backends.discrete import build_label_sampler
from gemanrestore.restoration.backends.discrete_data import evaluate_per_label
from gemanrestore.restoration.estimation.cross_validation import (
    COMPLEXITY_PENALTY,
    FOLD_COUNT,
    Candidate,
    create_holdout_mask,
)
from gemanrestore.restoration.estimation.impulse_detection import MAX_FLIP_RATE
from gemanrestore.restoration.model import Model
from gemanrestore.restoration.noise.base import Values
from gemanrestore.restoration.observation import Observation
from gemanrestore.restoration.options import ExecutionContext, SamplerOptions, Start

_HOLDOUT_PIXEL_COUNT = 12_000
# The unchanged image learns the image's own patterns, so it can predict better than a prior that
# would remove the flips. Its penalty grows with their measured rate, up to MAX_FLIP_RATE.
NULL_PENALTY_PER_RATE, MAX_NULL_PENALTY = 5, 0.12
CAPACITY_PENALTY = 0.001  # a few draws overrate a prior that adapts to the noise's shapes


def build_fitting_sampler(
    subsample: Observation, model: Model[Any], seed: int, start: Start = "auto", index: int = 0
) -> DiscreteFieldSampler:
    """Return a sampler on one thread: a subsample is small, so several fits run in parallel."""
    options, context = SamplerOptions("sample", start=start), ExecutionContext(seed, ThreadPool(1))
    return build_label_sampler(subsample, model, options, context, index, "fitting")


def score_leave_one_out(
    subsample: Observation, model: Model[LabelPrior], seed: int, start: Start
) -> Candidate:
    """Score every pixel from one chain: P(y_i | other y) = 1 / E[1 / P(y_i | other x)].

    It is precise, but overrates a chain that mixes too slowly to become independent of y_i.
    """
    if subsample.operator.blur is not None:
        return score_cross_validation(subsample, model, seed)
    predict = _build_predictor(subsample, model)
    draws = _generate_draws(build_fitting_sampler(subsample, model, seed, start), burn_in=16)
    inverses = [1 / (predict(sampler) + np.float32(1e-30)) for sampler in draws]
    return _create_candidate(subsample, model, 1 / np.mean(inverses, axis=0, dtype=float))


def score_cross_validation(
    subsample: Observation, model: Model[LabelPrior], seed: int
) -> Candidate:
    """Score each fold of the pixels with a chain that has never seen them."""
    predict, probabilities = _build_predictor(subsample, model), np.full(subsample.shape, np.nan)
    fold_count = np.clip(FOLD_COUNT * _HOLDOUT_PIXEL_COUNT // probabilities.size, 1, FOLD_COUNT)
    for fold in range(1 if model.prior.is_ordinal else fold_count):
        if (mask := create_holdout_mask(subsample, fold)).any():
            draws = _generate_draws(
                build_fitting_sampler(subsample.with_mask(mask), model, seed), 40
            )
            probabilities[mask] = np.mean([predict(sampler)[mask] for sampler in draws], axis=0)
    return _create_candidate(subsample, model, probabilities)


def _create_candidate(
    subsample: Observation, model: Model[LabelPrior], probabilities: Values
) -> Candidate:
    extra_level_count = 0 if model.prior.is_ordinal else len(model.prior.level_array) - 2
    penalty = COMPLEXITY_PENALTY * extra_level_count + CAPACITY_PENALTY * model.prior.capacity
    return Candidate.from_probabilities(subsample, model, probabilities, penalty)


def _generate_draws(sampler: DiscreteFieldSampler, burn_in: int) -> Iterator[DiscreteFieldSampler]:
    sampler.run_sweeps(np.ones(burn_in), False)
    for _ in range(8 if len(sampler.levels) <= MAX_GIBBS_LABELS else 3):
        sampler.run_sweeps(np.ones(3), False)
        yield sampler


def _build_predictor(
    subsample: Observation, model: Model[LabelPrior]
) -> Callable[[DiscreteFieldSampler], Values]:
    """Return a function from a sampler's state to the probability of each observed pixel."""
    (prior, noise), value_range, operator = model, subsample.value_range, subsample.operator

    def compute_probability(observed: Values, expected: Values) -> Values:
        return noise.compute_probability(observed, expected, value_range, len(prior.level_array))

    if operator.blur is not None:
        values = subsample.pixels.astype(float)
        return lambda sampler: compute_probability(values, operator.apply(sampler.get_image()))[
            ..., 0
        ]
    log_likelihoods = evaluate_per_label(
        subsample,
        model,
        lambda y, x: np.log(compute_probability(y, x) + 1e-30),
        quantize=prior.is_ordinal,
    )
    likelihoods = np.exp(log_likelihoods.astype(np.float32))
    if prior.is_ordinal and noise.has_impulses and noise.is_exact:
        # A value was quantized to its nearest level, whose probability all nearby values share.
        spacing = abs(np.diff(operator.apply_sensor(prior.level_array[:, 0])).mean())
        is_quantized = ~np.isin(subsample.pixels[..., 0], noise.get_impulse_values(value_range))
        likelihoods[:, is_quantized] *= min(1, value_range.quantization_step / spacing)
    return lambda sampler: np.einsum(
        "kij,kij->ij", sampler.compute_prior_conditionals(), likelihoods
    )


def score_null_model(subsample: Observation, palette: Values, flip_rate: float) -> Candidate:
    """Predict each label from how often it occurs among the same eight neighbours elsewhere.

    With no clean image behind the pixels, this is the best predictor of fine print and patterns.
    """
    labels, base = quantize_to_labels(subsample.pixels, palette), len(palette) + 1
    neighbours = np.nan_to_num(
        gather_neighbours(np.where(subsample.is_known, labels, np.nan), 8), nan=base - 1
    )
    probabilities = np.full(subsample.shape, 1 / len(palette))
    for size in (0, 4, 8):  # a rare context is smoothed with the smaller one within it
        codes = (context := neighbours[..., :size].astype(np.int64)) @ base ** np.arange(
            context.shape[-1]
        )
        joint_counts, context_counts = (
            _count_other_matches(keys, subsample.is_known)
            for keys in (codes * base + labels, codes)
        )
        probabilities = (joint_counts + 2 * probabilities) / (context_counts + 2)
    penalty = min(NULL_PENALTY_PER_RATE * flip_rate, MAX_NULL_PENALTY) * (flip_rate < MAX_FLIP_RATE)
    return Candidate.from_probabilities(subsample, None, probabilities, penalty)


def _count_other_matches(keys: NDArray[np.int64], is_known: NDArray[np.bool_]) -> Values:
    """Return how many other known pixels have each pixel's key."""
    if keys.max() > 1 << 20:
        keys = np.unique(keys, return_inverse=True)[1]
    return np.asarray(np.bincount(keys.ravel(), is_known.ravel())[keys] - is_known)
