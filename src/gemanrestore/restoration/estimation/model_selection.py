"""Select the prior and the noise from the noisy image alone.

`propose_noises` lists the plausible noise models, and `_list_models` pairs them with the priors
that support the user's options. Each pair is fitted and scored on one subsample, and
`rank_candidates` compares them. The best model over levels is then refined on a larger subsample.
"""

import contextlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gemanrestore._image.neighbourhoods import find_constant_regions
from gemanrestore._utils.progress import report_progress
from gemanrestore.fields.photo.prior import PhotoPrior
from gemanrestore.fields.priors.base import LabelPrior, Prior
from gemanrestore.fields.priors.potts import Potts
from gemanrestore.fields.priors.truncated import TruncatedQuadratic
from gemanrestore.restoration.backends import get_backend
from gemanrestore.restoration.backends.discrete import is_per_channel
from gemanrestore.restoration.estimation import label_search, noise_analysis, photo_fitting
from gemanrestore.restoration.estimation.cross_validation import Candidate, rank_candidates
from gemanrestore.restoration.estimation.label_scoring import score_null_model
from gemanrestore.restoration.estimation.stochastic_em import StochasticEM
from gemanrestore.restoration.model import Model
from gemanrestore.restoration.noise import Flip, Gaussian, Noise, validate_noise
from gemanrestore.restoration.observation import (
    SMALL_SUBSAMPLE_SIZE,
    SUBSAMPLE_SIZE,
    Observation,
)
from gemanrestore.restoration.options import ExecutionContext, SamplerDefaults, SamplerOptions

SPECIFIED_REASON = "the prior and the noise are specified"
MIN_PHOTO_SIDE = 4  # in a thinner image, PhotoPrior's mirrored borders repeat the noise
# The noise of an image in which none was found, in quantization steps.
ROUNDING_SIGMA, BLURRED_ROUNDING_SIGMA = 0.1, 0.3


class Selection(NamedTuple):
    """The result of `select_model`."""

    model: Model[Any] | None  # None if the image is to stay unchanged
    reason: str
    candidates: tuple[Candidate, ...] = ()  # the selected one first
    is_automatic: bool = False  # the user did not specify the prior
    is_noise_free: bool = False  # the model only fills in the missing pixels
    defaults: SamplerDefaults | None = None  # for a tile, those of the full image


def fit_model(observation: Observation, requested: Model[Any], seed: int) -> Model[Any]:
    """Fill in every parameter that is None, for a prior and a noise whose classes are given."""
    if isinstance(requested.prior, LabelPrior):
        return label_search.fit_label_model(observation, requested, seed)
    return photo_fitting.fit_photo_model(observation, requested)


def select_model(
    observation: Observation,
    prior: Prior | None,
    noise: Noise | None,
    options: SamplerOptions,
    context: ExecutionContext,
) -> Selection:
    """Return the best model that has the user's `prior` and `noise` and supports the `options`."""
    if noise is not None:
        validate_noise(noise).validate_values(observation.pixels)
    if prior is not None:
        get_backend(prior).validate_model(observation, Model(prior, noise or Gaussian()), options)
    if prior is not None and noise is not None:
        model = fit_model(observation, Model(prior, noise), context.seed)
        return Selection(model, SPECIFIED_REASON)
    selector = _Selector(observation, prior, options, context)
    if noise is not None:
        return selector.select([noise], "the noise is specified", is_specified=True)
    noises, reason = noise_analysis.propose_noises(observation)
    selection = selector.select(noises, reason) if noises else Selection(None, reason)
    if selection.model:
        return selection
    reason, operator = f"no noise was found: {selection.reason}", observation.operator
    is_noise_free = prior is None and operator.is_identity
    if is_noise_free and not observation.has_missing_pixels:
        return selection._replace(reason=reason)
    # There is still a prior to apply, a missing pixel to fill in, or an operator to invert.
    sigma = ROUNDING_SIGMA if operator.blur is None else BLURRED_ROUNDING_SIGMA
    noises = [Gaussian(float(f"{sigma * observation.value_range.quantization_step:.4g}"))]
    if operator.blur is None and observation.value_range.palette is not None:
        noises.insert(0, Flip(0.0))
    selection = selector.select(noises, reason, is_specified=prior is None)
    return selection._replace(is_noise_free=is_noise_free)


@dataclass(frozen=True)
class _Selector:
    """Fits and compares the candidates for one observation."""

    observation: Observation
    prior: Prior | None
    options: SamplerOptions
    context: ExecutionContext

    def select(self, noises: list[Noise], evidence: str, is_specified: bool = False) -> Selection:
        """Return the best candidate. Unless `is_specified`, the noises are only proposals."""
        palette, seed = self.observation.value_range.palette, self.context.seed
        size = SMALL_SUBSAMPLE_SIZE if palette is None else SUBSAMPLE_SIZE
        subsample = self._create_subsample(noises, size)
        photo_models, label_models = self._list_models(noises, is_specified)
        if not photo_models and not label_models:
            if not is_specified:
                return Selection(None, "the prior does not support the noise that was measured")
            raise ValueError(
                f"no prior supports noise={noises[0]!r} together with this image and these "
                "options: specify a prior to see the reason"
            )
        report_progress("selecting a model", 0, 2)
        candidates = self.context.pool.map(
            lambda model: photo_fitting.score_photo_model(self.observation, subsample, model, seed),
            photo_models,
        )
        report_progress("selecting a model", 1, 2)
        fits: dict[Candidate, StochasticEM] = {}
        for model in label_models:
            is_stacked = self.prior is None and is_per_channel(subsample, model.prior)
            pixels = label_search.stack_channels(subsample) if is_stacked else subsample
            fit = label_search.search_levels(pixels, model, seed)
            candidate = label_search.score_fit(fit).fold_channels(subsample.shape)
            # If the levels misfit a photograph, no class of noise would make up for that.
            is_rejected = (
                candidate.penalty >= label_search.SHADING_PENALTY
                and rank_candidates([candidate, *candidates])[0] is not candidate
            )
            if not (is_specified or model.noise.is_exact or is_rejected):
                fit = label_search.search_noises(fit, noises, self.context)
                candidate = label_search.score_fit(fit).fold_channels(subsample.shape)
            fits[candidate] = fit
        ranked = rank_candidates([*fits, *candidates])
        if ranked[0] in fits:
            ranked[:1] = self._refine_fit(
                fits[ranked[0]], self._create_subsample(noises, SUBSAMPLE_SIZE)
            )
        if palette is not None and noises[0].acts_on_labels and not (is_specified or self.prior):
            unchanged = score_null_model(subsample, palette, noises[0].get_impulse_rate())
            top_candidate = ranked[0].fold_channels(subsample.shape)
            is_model_better = top_candidate.is_significantly_better(unchanged)
            ranked.insert(len(ranked) if is_model_better else 0, unchanged)
        if (best := ranked[0].model) is None:
            return Selection(None, "the pixels' neighbours predict them as well", tuple(ranked))
        names = " with ".join(type(component).__name__ for component in best)
        reason = f"{evidence}; {names} predicts held-out pixels best"
        return Selection(best, reason, tuple(ranked), is_automatic=self.prior is None)

    def _list_models(
        self, noises: list[Noise], is_specified: bool
    ) -> tuple[list[Model[Any]], list[Model[Any]]]:
        """Return the supported models under `PhotoPrior`, and those under priors over levels."""
        prior, has_labels = self.prior, self.observation.value_range.has_labels
        photo_priors = [PhotoPrior()] * (not has_labels) if prior is None else [prior]
        photo_models = self._pair_supported(
            [x for x in photo_priors if isinstance(x, PhotoPrior)], noises
        )
        is_thin = min(self.observation.shape) < MIN_PHOTO_SIDE
        has_only_flips = all(noise.acts_on_labels for noise in noises)
        needs_greys = not (has_labels or has_only_flips) and (is_thin or not photo_models)
        label_priors = [Potts(), *[TruncatedQuadratic()] * needs_greys]
        label_models = []
        for label_prior in [prior] if prior else label_priors:
            if isinstance(label_prior, LabelPrior):
                free_noises = label_search.list_search_noises(self.observation, label_prior, noises)
                label_models += self._pair_supported(
                    [label_prior], noises if is_specified else free_noises
                )
        return photo_models, label_models

    def _pair_supported(self, priors: list[Any], noises: list[Noise]) -> list[Model[Any]]:
        """Return the combinations that their backend supports."""
        models = []
        for model in (Model(prior, noise) for prior in priors for noise in noises):
            with contextlib.suppress(ValueError):
                get_backend(model.prior).validate_model(self.observation, model, self.options)
                models.append(model)
        return models

    def _create_subsample(self, noises: list[Noise], size: int) -> Observation:
        """Return a mosaic. Under continuous noise, constant regions are not part of the scene."""
        if isinstance(self.prior, LabelPrior):
            return label_search.create_subsample(self.observation, self.prior)
        subsample = self.observation.subsample(size)
        if any(noise.is_exact for noise in noises) or subsample.value_range.palette is not None:
            return subsample
        masked = subsample.with_mask(find_constant_regions(subsample.pixels))
        return masked if np.mean(masked.is_known) > 0.1 else subsample

    def _refine_fit(self, fit: StochasticEM, subsample: Observation) -> list[Candidate]:
        """Repeat the level search on `subsample`, and rank the priors for its level count."""
        prior, noise = fit.requested
        if self.prior or prior.is_ordinal:
            return [fit.finalize().score()]
        if subsample.shape != fit.subsample.shape:
            fit = label_search.search_levels(subsample, Model(Potts(), noise), self.context.seed)
        models = self._pair_supported(
            label_search.list_label_priors(len(fit.model.prior.levels)), [noise]
        )
        candidates = self.context.pool.map(lambda x: fit.branch(x).finalize().score(), models)
        return sorted(candidates, key=lambda x: -x.score)  # none is simpler than another
