"""Search the models over levels: the number of levels, the noise class and the prior class."""

from dataclasses import replace
from typing import Any

import numpy as np

from gemanrestore._image.quantization import quantize_to_labels
from gemanrestore.fields.priors.pattern import STYLES, PatternPrior
from gemanrestore.fields.priors.potts import Ising, Potts
from gemanrestore.restoration.backends.discrete import is_per_channel
from gemanrestore.restoration.estimation.cross_validation import Candidate, find_best_index
from gemanrestore.restoration.estimation.initialization import infer_levels
from gemanrestore.restoration.estimation.residual_check import (
    compute_content_penalty,
    compute_residual_autocorrelation,
)
from gemanrestore.restoration.estimation.stochastic_em import StochasticEM
from gemanrestore.restoration.model import Model, has_free_parameters
from gemanrestore.restoration.noise import (
    Flip,
    Gaussian,
    Impulse,
    Multiplicative,
    Noise,
    Poisson,
    RandomImpulse,
    SaltPepper,
)
from gemanrestore.restoration.observation import SMALL_SUBSAMPLE_SIZE, SUBSAMPLE_SIZE, Observation
from gemanrestore.restoration.options import ExecutionContext
from gemanrestore.restoration.value_range import MAX_PALETTE_SIZE

MAX_SEARCHED_LEVELS = 16
# Two levels that are closer than this many standard deviations of the noise are one level.
MIN_LEVEL_DISTANCE = 1 / 3
# A level that fewer of its pixels' neighbours share is the tail of the noise, or anti-aliasing.
MIN_LEVEL_COHERENCE = 0.4
# The impulse rate may exceed the measured one by this factor, or be this low with none measured.
MAX_RATE_EXCESS, MAX_TAIL_RATE = 1.5, 0.02
# Under strong noise a few levels predict a photograph almost as well as its own prior, yet they
# would posterize it. Their residuals are then correlated.
SHADING_PENALTY, MAX_RESIDUAL_AUTOCORRELATION = 0.1, 0.004


def fit_label_model(observation: Observation, requested: Model[Any], seed: int) -> Model[Any]:
    """Fill in every parameter that is None."""
    prior = requested.prior
    if not is_per_channel(observation, prior):
        requested = requested._replace(prior=infer_levels(observation, requested))
    if not isinstance(requested.prior.levels, tuple) or any(map(has_free_parameters, requested)):
        requested = (
            search_levels(create_subsample(observation, prior), requested, seed).finalize().model
        )
    observation.operator.validate_monotone(requested.prior.level_array)
    return requested


def create_subsample(observation: Observation, prior: Any) -> Observation:
    """Return the pixels to fit on. Channels that share grey levels are placed side by side."""
    pixel_count = SMALL_SUBSAMPLE_SIZE if prior.is_ordinal else SUBSAMPLE_SIZE
    if not is_per_channel(observation, prior):
        return observation.subsample(pixel_count)
    return stack_channels(observation.subsample(pixel_count // observation.channel_count))


def stack_channels(subsample: Observation) -> Observation:
    """Return the channels side by side, as one grey image."""
    is_seam = np.arange(subsample.shape[1]) <= subsample.operator.radius
    subsample = subsample.with_mask(
        np.broadcast_to(is_seam & (is_seam.mean() < 0.5), subsample.shape)
    )
    assert subsample.missing is not None
    pixels, missing = (
        np.hstack([*np.moveaxis(x, -1, 0)])[..., None]
        for x in (subsample.pixels, subsample.missing)
    )
    palette = subsample.value_range.palette
    value_range = replace(
        subsample.value_range, palette=None if palette is None else np.unique(palette)[:, None]
    )
    return replace(subsample, pixels=pixels, missing=missing, value_range=value_range)


def search_levels(subsample: Observation, requested: Model[Any], seed: int) -> StochasticEM:
    """Start a fit. If the number of levels is free, add levels while they improve the score."""
    if infer_levels(subsample, requested).levels is not None:
        return StochasticEM(subsample, requested, seed).run_iterations(2)
    if requested.noise.acts_on_labels:
        raise ValueError(
            f"noise={requested.noise!r} requires an image with at most {MAX_PALETTE_SIZE} distinct "
            "values when prior.levels is None. Set levels, such as Potts(levels=3), or use "
            "noise=Gaussian()"
        )

    def fit_level_count(count: int) -> StochasticEM:
        model = requested._replace(prior=replace(requested.prior, levels=count))
        return StochasticEM(subsample, model, seed).run_iterations(5)

    best, palette = fit_level_count(2), subsample.value_range.palette
    incumbent = best.score()
    # Under a wide blur each site costs as much as the kernel's area.
    max_count = 6 if subsample.operator.radius > 2 else MAX_SEARCHED_LEVELS
    for count in range(3, min(max_count, max_count if palette is None else len(palette)) + 1):
        if count > len(best.model.prior.levels) + 2:
            break
        fit = fit_level_count(count)
        if _has_plausible_levels(fit) and (candidate := fit.score()).is_significantly_better(
            incumbent
        ):
            best, incumbent = fit, candidate
    return best


def _has_plausible_levels(fit: StochasticEM) -> bool:
    (prior, noise), subsample = fit.model, fit.subsample
    expected = subsample.operator.apply_sensor(prior.level_array)
    distances = np.linalg.norm(expected[:, None] - expected, axis=-1)[
        np.triu_indices(len(expected), 1)
    ]
    std = noise.compute_std(np.abs(expected).mean(), subsample.value_range)
    labels = quantize_to_labels(fit.state, prior.level_array)
    first = np.concatenate([labels[1:].ravel(), labels[:, 1:].ravel()])
    second = np.concatenate([labels[:-1].ravel(), labels[:, :-1].ravel()])
    equal_counts, counts = (np.bincount(first, w, len(expected)) for w in (first == second, None))
    return bool(
        distances.min() > MIN_LEVEL_DISTANCE * std
        and all(equal_counts > MIN_LEVEL_COHERENCE * counts)
    )


def list_search_noises(observation: Observation, prior: Any, proposals: list[Noise]) -> list[Noise]:
    """Return the noise classes to find the levels with: flips, and the most tolerant other one."""
    has_flips = proposals[0].acts_on_labels and not prior.is_ordinal
    palette = observation.value_range.palette
    if has_flips and palette is not None and observation.value_range.has_labels:
        extremes = (palette.min(), palette.max()) if np.ptp(palette) else None
        return [Flip(), SaltPepper(extremes=extremes)][: 1 + (len(palette) > 2)]
    is_tabulated = observation.operator.blur is None and not prior.is_ordinal
    return [*[Flip()] * has_flips, RandomImpulse(over=Gaussian()) if is_tabulated else Gaussian()]


def score_fit(fit: StochasticEM) -> Candidate:
    """Score a fit, with penalties if its residuals do not look like its noise."""
    candidate, arguments = fit.score(), (fit.subsample, fit.model, fit.state)
    if fit.model.noise.acts_on_labels:  # it keeps every level, and the final check covers the rest
        return candidate
    is_shaded = compute_residual_autocorrelation(*arguments) > MAX_RESIDUAL_AUTOCORRELATION
    penalty = SHADING_PENALTY * is_shaded + compute_content_penalty(*arguments)
    return replace(candidate, penalty=candidate.penalty + penalty)


def search_noises(
    fit: StochasticEM, proposals: list[Noise], context: ExecutionContext
) -> StochasticEM:
    """Refit under each class of continuous noise, and each of the proposed impulses."""
    subsample, prior = fit.subsample, fit.requested.prior
    noises: list[Noise] = []
    if not all(noise.has_impulses for noise in proposals):
        is_positive = not prior.is_ordinal and subsample.pixels.min() >= 0
        noises += [Gaussian(), *[Multiplicative(), Poisson()] * bool(is_positive)]
    overs = [Gaussian()] if subsample.operator.blur is not None else [None, Gaussian()]
    impulses = dict.fromkeys((type(x), x.extremes) for x in proposals if isinstance(x, Impulse))
    noises += [cls(over=over, extremes=extremes) for cls, extremes in impulses for over in overs]  # type: ignore[call-arg]
    if not impulses and fit.requested.noise.has_impulses:  # they also serve for heavy tails
        noises.append(fit.requested.noise)
    fits = [fit.branch(Model(prior, noise)) for noise in noises]
    fit = fits[find_best_index(context.pool.map(lambda x: x.run_iterations(4).score(), fits))]
    # EM counts as impulses the thin strokes that the prior lacks, so the measured rate bounds it.
    max_rate = max([MAX_TAIL_RATE, *(x.get_impulse_rate() for x in proposals if x.has_impulses)])
    if fit.model.noise.get_impulse_rate() > MAX_RATE_EXCESS * max_rate:
        noise = replace(fit.requested.noise, amount=round(max_rate, 4))  # type: ignore[type-var]
        return fit.branch(Model(prior, noise)).run_iterations(4)
    return fit


def list_label_priors(level_count: int) -> list[Any]:
    """Return the priors for an image with this many levels, from the simplest."""
    if level_count == 2:
        return [Ising(), *map(PatternPrior, STYLES)]
    return [Potts(), Potts(neighbours=8)]
