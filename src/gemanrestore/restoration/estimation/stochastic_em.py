"""Estimate the levels, the noise and the prior's parameters of a model over levels.

The levels and the noise come from stochastic EM: draw an image from the posterior, fit them to it,
and repeat. The prior's parameters maximise the cross-validation score, because their
maximum-likelihood values smooth more than those that restore best.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.neighbourhoods import gather_neighbours
from gemanrestore._utils.progress import report_progress
from gemanrestore.fields.samplers.sampler import MAX_GIBBS_LABELS
from gemanrestore.restoration.backends.discrete_data import quantize_observed
from gemanrestore.restoration.estimation.cross_validation import Candidate
from gemanrestore.restoration.estimation.initialization import (
    infer_levels,
    initialize_model,
    with_levels,
)
from gemanrestore.restoration.estimation.label_scoring import (
    build_fitting_sampler,
    score_cross_validation,
    score_leave_one_out,
)
from gemanrestore.restoration.model import Model, has_free_parameters, round_estimates
from gemanrestore.restoration.noise.base import Values, WeightedObservations
from gemanrestore.restoration.observation import Observation

_MAX_GRID_STEPS = 5
_BOUNDARY_WEIGHT = 0.01


class StochasticEM:
    """A model under estimation on a subsample, with the last draw of the clean image.

    `levels` and `state` are where the estimation starts. By default both come from the image.
    """

    def __init__(
        self,
        subsample: Observation,
        requested: Model[Any],
        seed: int,
        levels: Any = None,
        state: Any = "auto",
    ) -> None:
        self.subsample, self.seed, self.state = subsample, seed, state
        self.requested = requested._replace(prior=infer_levels(subsample, requested))
        prior = replace(self.requested.prior, levels=levels or self.requested.prior.levels)
        self.model = initialize_model(subsample, Model(prior, requested.noise))
        self.iteration_count = 0
        self._has_free_levels = not isinstance(self.requested.prior.levels, tuple)
        # EM would count as flips the detail that the prior lacks, so their initial rate is kept.
        is_measured = requested.noise.acts_on_labels and not self._has_free_levels
        self._noise_template = self.model.noise if is_measured else requested.noise

    def branch(self, requested: Model[Any]) -> StochasticEM:
        """Return a fit of another prior or noise class, from this fit's levels and state."""
        requested = requested._replace(
            prior=replace(requested.prior, levels=self.requested.prior.levels)
        )
        return StochasticEM(
            self.subsample, requested, self.seed, self.model.prior.levels, self.state
        )

    def run_iterations(self, count: int) -> Self:
        """Alternate between sampling the labels, and fitting the levels and the noise to them."""
        is_free = self._has_free_levels or has_free_parameters(self._noise_template)
        for index in range(count if is_free else 1):
            report_progress("fitting", index, count)
            (prior, noise), arguments = self.model, (self.seed, self.state, self.iteration_count)
            sampler = build_fitting_sampler(self.subsample, self.model, *arguments)
            sampler.run_sweeps(np.ones(6 if self.iteration_count else 16), False)
            self.iteration_count += 1
            labels = sampler.get_labels()
            levels = self._update_levels(labels) if self._has_free_levels else prior.level_array
            self.state = levels[labels]
            data = self._pair_values(self.state, self._weigh_pixels(labels))
            fitted: Any = self._noise_template.update_parameters(data, noise)
            if prior.is_ordinal and len(levels) > MAX_GIBBS_LABELS and not noise.is_exact:
                # With many levels the draw absorbs the noise, so its initial estimate is kept.
                fitted = (
                    replace(fitted, over=noise.continuous_part) if noise.has_impulses else noise
                )
            self.model = Model(with_levels(prior, levels, self.subsample.value_range), fitted)
        return self

    def _weigh_pixels(self, labels: NDArray[np.integer]) -> Any:
        """Favour the pixels whose neighbours agree, so that soft edges do not pass for noise."""
        (prior, noise), operator = self.model, self.subsample.operator
        if prior.is_ordinal or noise.acts_on_labels or operator.blur is not None:
            return 1.0
        neighbours = gather_neighbours(labels.astype(np.float32), 8)
        is_boundary = np.fmax.reduce(neighbours, -1, initial=0) > np.fmin.reduce(
            neighbours, -1, initial=np.inf
        )
        return np.where(is_boundary, _BOUNDARY_WEIGHT, 1.0)[..., None]

    def _pair_values(self, image: Values, weights: Any = 1.0) -> WeightedObservations:
        subsample = self.subsample
        observed = quantize_observed(subsample.get_values(), subsample, self.model)
        expected = subsample.operator.apply(image)
        if self.model.noise.acts_on_labels:  # one event changes all channels
            observed, expected = np.abs(observed - expected).sum(axis=-1), np.zeros(subsample.shape)
        is_known = ~np.isnan(observed)
        weights = np.broadcast_to(weights, is_known.shape)[is_known]
        return WeightedObservations(
            observed[is_known], expected[is_known], weights, subsample.value_range
        )

    def _update_levels(self, labels: NDArray[np.integer]) -> Values:
        """Return each label's median if pixels are exact; otherwise take a Gauss-Newton step."""
        subsample, noise, value_range = self.subsample, self.model.noise, self.subsample.value_range
        levels: Values = self.model.prior.level_array
        operator, values = subsample.operator, subsample.get_values()
        # Least squares would treat a whole region as impulses if its level started far off.
        is_narrow = noise.compute_std(levels.max(), value_range) < value_range.quantization_step / 2
        needs_median = noise.has_impulses and (self.iteration_count <= 1 or is_narrow)
        if noise.is_exact or (needs_median and operator.blur is None):
            for label in np.unique(labels[subsample.is_known]):
                members = values[(labels == label) & subsample.is_known]
                levels[label] = operator.invert_levels(
                    np.quantile(members, 0.5, 0, method="nearest")
                )
            return levels
        is_known, (residuals, weights) = ~np.isnan(values), np.zeros((2, *values.shape))
        data = self._pair_values(levels[labels])
        residuals[is_known], weights[is_known] = noise.compute_residuals(data)
        design = operator.apply_blur(labels[..., None] == np.arange(len(levels)))
        design = design.reshape(-1, len(levels))
        intensity, step = operator.apply_blur(levels[labels]), 1e-3 * np.ptp(levels)
        slopes = (operator.apply_sensor(intensity + step) - operator.apply_sensor(intensity)) / step
        for channel in range(subsample.channel_count):
            weight, slope = weights[..., channel].ravel(), slopes[..., channel].ravel()
            hessian = design.T * (weight * slope**2) @ design
            hessian += 1e-9 * (hessian.trace() or 1) * np.eye(len(levels))  # an unused level stays
            gradient = (weight * slope * residuals[..., channel].ravel()) @ design
            levels[:, channel] += np.linalg.solve(hessian, gradient)
        if operator.is_identity:
            return np.clip(levels, value_range.clip_min, value_range.clip_max)
        is_positive = operator.invert_levels(values[is_known]).min() >= 0
        return np.maximum(levels, 0) if is_positive else levels

    def score(self, **prior_parameters: Any) -> Candidate:
        """Score the current model, or the same with other parameters of the prior."""
        model = self.model._replace(prior=replace(self.model.prior, **prior_parameters))
        return score_leave_one_out(self.subsample, model, self.seed, self.state)

    def finalize(self) -> Self:
        """Estimate every parameter, and round the estimates so that printing loses nothing."""
        self.run_iterations(5)
        self._tune_prior_parameters()
        (prior, noise) = self.run_iterations(3).model
        if self._has_free_levels and not noise.is_exact:
            levels, value_range = prior.level_array, self.subsample.value_range
            tolerance = noise.compute_std(np.abs(levels).mean(), value_range) / 20
            for extreme in (
                value_range.black,
                value_range.white,
            ) * self.subsample.operator.is_identity:
                levels[np.abs(levels - extreme) < tolerance] = extreme
            decimals = (
                0 if value_range.is_integer else 3 - math.floor(math.log10(np.ptp(levels) or 1))
            )
            prior = with_levels(prior, np.round(levels, decimals), value_range)
        self.model = Model(
            round_estimates(prior, self.requested.prior),
            round_estimates(noise, self.requested.noise),
        )
        return self

    def _tune_prior_parameters(self) -> None:
        """Maximise the score in each free parameter of the prior in turn."""

        def compute_score(name: str, value: float) -> float:
            model = self.model._replace(prior=replace(self.model.prior, **{name: value}))
            return float(
                np.nan_to_num(score_cross_validation(self.subsample, model, self.seed).score)
            )

        choices = self.model.prior.get_initial_parameters(1.0)
        names = [name for name in choices if getattr(self.requested.prior, name) is None]
        for name in names * len(names):
            prior = self.model.prior
            if isinstance(choices[name], tuple):
                best = max(choices[name], key=lambda x: self.score(**{name: x}).score)
            else:
                factor = 2.0 if prior.is_ordinal else 1.3
                best = _maximize_on_log_grid(
                    partial(compute_score, name), getattr(prior, name), factor
                )
            self.model = self.model._replace(prior=replace(prior, **{name: best}))


def _maximize_on_log_grid(function: Callable[[float], float], start: float, factor: float) -> float:
    """Ascend in steps of `factor`, and return the vertex of a parabola through the last three.

    It takes three or four evaluations. ``scipy.optimize.minimize_scalar`` takes several times as
    many, and is misled by the Monte Carlo error of the score.
    """
    values = {0: function(start)}
    while abs(best := max(values, key=values.__getitem__)) < _MAX_GRID_STEPS:
        if untried := {best - 1, best + 1} - values.keys():
            values |= {step: function(start * factor**step) for step in sorted(untried)}
            continue
        left, centre, right = (values[best + offset] for offset in (-1, 0, 1))
        offset = (right - left) / (4 * centre - 2 * left - 2 * right or np.inf)
        return float(start * factor ** (best + offset))
    return start * factor**best
