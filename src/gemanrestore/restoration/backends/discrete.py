"""The backend of the priors over levels: Ising, Potts, truncated, line process and pattern."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.quantization import quantize_to_labels
from gemanrestore._image.smoothing import (
    compute_box_mean,
    compute_box_sum,
    inpaint_harmonic,
    inpaint_nearest,
)
from gemanrestore.fields.posterior_summary import FieldSampler, PerChannelSummary
from gemanrestore.fields.priors.base import LabelPrior
from gemanrestore.fields.priors.potts import Ising, Potts
from gemanrestore.fields.samplers.factory import SAMPLER_CLASSES
from gemanrestore.fields.samplers.sampler import MAX_GIBBS_LABELS, DiscreteFieldSampler
from gemanrestore.restoration.backends.discrete_data import build_data_term, is_tabulated
from gemanrestore.restoration.model import Model
from gemanrestore.restoration.observation import Observation
from gemanrestore.restoration.options import (
    Estimator,
    ExecutionContext,
    SamplerDefaults,
    SamplerOptions,
)
from gemanrestore.rng import create_generator, derive_stream_key

_MAX_COUNTED_LABELS = 8  # up to here, counting each label is faster than accumulating moments


class DiscreteBackend:
    """The `Backend` of `LabelPrior`."""

    def validate_model(
        self, observation: Observation, model: Model[LabelPrior], options: SamplerOptions
    ) -> None:
        """Raise ValueError if the noise, the blur and the levels do not go together."""
        (prior, noise), is_blurred = model, observation.operator.blur is not None
        if is_blurred and noise.is_exact:
            remedy = "over=Gaussian(...)" if noise.has_impulses else "Gaussian noise"
            raise ValueError(
                f"{type(noise).__name__} leaves most pixels exactly at a level, but a blur moves "
                f"them between the levels: use {remedy}"
            )
        channel_count = prior.level_array.shape[1] if isinstance(prior.levels, tuple) else 1
        if channel_count not in (1, observation.channel_count):
            raise ValueError(
                f"the levels have {channel_count} channels, "
                f"but the image has {observation.channel_count}"
            )
        if options.method == "swendsen-wang" and not isinstance(prior, Ising | Potts):
            raise ValueError(
                f'method="swendsen-wang" requires Ising or Potts; got {type(prior).__name__}'
            )
        has_many_levels = prior.levels is not None and len(prior.level_array) > MAX_GIBBS_LABELS
        has_colours = observation.channel_count > 1 and not is_per_channel(observation, prior)
        if has_colours and (has_many_levels or is_blurred):
            raise ValueError(
                f"colours as levels require no blur, and at most {MAX_GIBBS_LABELS} levels: "
                "specify the levels as numbers, to restore each channel separately"
            )

    def get_sampler_defaults(
        self, observation: Observation, model: Model[LabelPrior]
    ) -> SamplerDefaults:
        """Return the default options. Small images get more sweeps, since those cost little."""
        (prior, noise), operator = model, observation.operator
        max_temperature, min_temperature = prior.get_annealing_range()
        tap_count = 1 if operator.blur is None else np.count_nonzero(operator.blur)
        sweep_cost = math.prod(observation.shape) * tap_count
        if operator.blur is not None and not prior.is_ordinal:
            # A blur couples the pixels, so the data term has energy barriers too.
            expected = operator.apply_to_levels(prior.level_array)
            step = np.abs(np.diff(expected[:, 0])).min() / (operator.gain or 1)
            std = noise.compute_std(np.abs(expected).mean(), observation.value_range) or np.inf
            barrier = float(np.sum((operator.blur * step / std) ** 2) / 8)
            max_temperature = max(max_temperature, barrier)
        sweeps = int(np.clip(4e7 / sweep_cost, 200, 1000)) // 10 * 10
        sweeps = sweeps if len(prior.level_array) <= MAX_GIBBS_LABELS else 200
        annealing_sweeps = int(np.clip(3e8 / sweep_cost, 500, 5000))
        estimator: Estimator = "mean" if prior.is_ordinal else "mpm"
        annealing_range = max_temperature, min_temperature
        return SamplerDefaults(estimator, sweeps, sweeps // 8, annealing_sweeps, annealing_range)

    def count_label_planes(
        self, observation: Observation, model: Model[LabelPrior], options: SamplerOptions
    ) -> int:
        """Return the number of labels if each has an array of costs or counts, and otherwise 1."""
        has_planes = options.estimator == "mpm" or is_tabulated(observation, model.prior)
        return len(model.prior.level_array) if has_planes else 1

    def build_sampler(
        self,
        observation: Observation,
        model: Model[LabelPrior],
        options: SamplerOptions,
        context: ExecutionContext,
        chain_index: int = 0,
    ) -> FieldSampler:
        """Return a sampler of the posterior: one for each channel, if the levels are greys."""
        if not is_per_channel(observation, model.prior):
            return build_label_sampler(observation, model, options, context, chain_index)
        samplers = []
        for channel in range(observation.channel_count):
            index = np.s_[..., channel : channel + 1]
            start = options.start if isinstance(options.start, str) else options.start[index]
            arguments = observation.crop(index), model, replace(options, start=start), context
            samplers.append(build_label_sampler(*arguments, chain_index, f"channel {channel}"))
        return _PerChannelSampler(samplers)


def is_per_channel(observation: Observation, prior: LabelPrior) -> bool:
    """Return whether the image has several channels that each take the prior's grey levels."""
    has_grey_levels = isinstance(prior.levels, tuple) and prior.level_array.shape[1] == 1
    return observation.channel_count > 1 and (prior.is_ordinal or has_grey_levels)


def build_label_sampler(
    observation: Observation,
    model: Model[LabelPrior],
    options: SamplerOptions,
    context: ExecutionContext,
    chain_index: int = 0,
    purpose: str = "sweeps",
) -> DiscreteFieldSampler:
    """Return the sampler of one label image, on the random stream of `purpose`."""
    label_count = len(model.prior.level_array)
    if not isinstance(options.start, str):
        labels = quantize_to_labels(options.start, model.prior.level_array)
    elif options.start == "random":
        generator = create_generator(context.seed, f"start of {purpose}", chain_index)
        labels = generator.integers(label_count, size=observation.shape, dtype=np.uint8)
    else:
        # Odd chains start from the noisy image, so that R-hat reveals a dependence on the start.
        smooth = options.start == "auto" and options.estimator != "icm" and chain_index % 2 == 0
        labels = initialize_labels(observation, model, smooth)
    is_counted = options.estimator == "mpm" or label_count <= _MAX_COUNTED_LABELS
    is_counted |= observation.channel_count > 1
    uses_proposals = label_count > MAX_GIBBS_LABELS
    return SAMPLER_CLASSES[options.method](
        model.prior,
        build_data_term(observation, model),
        labels,
        derive_stream_key(context.seed, purpose, chain_index),
        context.pool,
        max_counted_sweeps=max(options.accumulated_count, 1) if is_counted else 0,
        reference_labels=initialize_labels(observation, model, False) if uses_proposals else None,
        origin=observation.origin,
    )


def initialize_labels(
    observation: Observation, model: Model[LabelPrior], smooth: bool
) -> NDArray[np.uint8]:
    """Return the labels nearest to the inpainted and, optionally, smoothed observation."""
    (prior, noise), value_range = model, observation.value_range
    expected = observation.operator.apply_to_levels(prior.level_array)
    values: NDArray[Any] = observation.pixels
    if observation.missing is not None:
        inpaint = inpaint_harmonic if prior.is_ordinal else inpaint_nearest
        values = inpaint(observation.get_values())
    if smooth and prior.is_ordinal and (impulse_values := noise.get_impulse_values(value_range)):
        from scipy import ndimage

        median = ndimage.median_filter(values.astype(float), 5, axes=(0, 1))
        values = np.where(np.isin(values, impulse_values), median, values)
    elif smooth and not prior.is_ordinal:
        # Average over enough pixels to separate the two closest levels.
        min_distance = np.linalg.norm(np.diff(expected, axis=0), axis=1).min() or np.inf
        std = noise.compute_std(np.abs(expected).mean(), value_range)
        radius = min(int(1.5 * std / min_distance), 2)
        values = compute_box_mean(values, radius) if radius else values
    labels = quantize_to_labels(values, expected)
    is_binary = len(expected) == 2 and noise.acts_on_labels
    if smooth and is_binary and 0.03 < noise.get_impulse_rate() < 0.5:
        votes = compute_box_sum(compute_box_sum(labels, 1), 1)  # a weighted majority of 81
        return (votes > 40).view(np.uint8)
    return labels


@dataclass(frozen=True)
class _PerChannelSampler:
    """A `FieldSampler` that runs one sampler for each channel, in step."""

    samplers: list[DiscreteFieldSampler]

    def run_sweeps(
        self, temperatures: NDArray[np.float64], accumulate: bool
    ) -> NDArray[np.float64]:
        energies = [sampler.run_sweeps(temperatures, accumulate) for sampler in self.samplers]
        return np.asarray(np.sum(energies, axis=0))

    def get_image(self) -> NDArray[Any]:
        return np.dstack([sampler.get_image() for sampler in self.samplers])

    def summarize_posterior(self) -> PerChannelSummary:
        return PerChannelSummary(tuple(sampler.summarize_posterior() for sampler in self.samplers))

    def compute_edge_probabilities(self) -> NDArray[np.floating] | None:
        edges = [sampler.compute_edge_probabilities() for sampler in self.samplers]
        return None if edges[0] is None else np.max(np.array(edges), axis=0)
