"""Noise that exchanges the levels of a label image."""

import math
from dataclasses import dataclass, replace
from typing import Self, override

import numpy as np

from gemanrestore._image.quantization import differs_from_colour
from gemanrestore._utils.validation import validate_float
from gemanrestore.fields.data_terms import Likelihood
from gemanrestore.restoration.noise.base import (
    MIN_RATE,
    MatchLikelihood,
    Noise,
    Values,
    WeightedObservations,
    to_cost,
)
from gemanrestore.restoration.value_range import ValueRange


@dataclass(frozen=True)
class Flip(Noise):
    r"""The symmetric channel: each pixel takes another of the K levels with probability `p`.

    .. math:: P(y_i = x_i) = 1 - p, \qquad P(y_i = k) = p / (K - 1) \quad (k \ne x_i).

    Parameters
    ----------
    p : float, optional
        The flip probability, from 0 to 1. If None (default), `restore` estimates it.

    Notes
    -----
    With two levels, coded as -1 and +1, the data term is :math:`-\eta \sum_i s_i y_i`, where
    :math:`\eta = \log((1 - p) / p) / 2`.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> gr.degrade([[0, 1, 1]], Flip(1.0)).tolist()
    [[1, 0, 0]]
    """

    p: float | None = None

    acts_on_labels = True

    def __post_init__(self) -> None:
        if self.p is not None:
            validate_float("the flip probability", self.p, 0, 1)

    @property
    @override
    def continuous_part(self) -> None:
        return None

    @override
    def get_impulse_rate(self) -> float:
        return self.require_parameter("p")

    @override
    def corrupt(self, clean: Values, rng: np.random.Generator, value_range: ValueRange) -> Values:
        levels = value_range.palette
        if levels is None:
            colours = clean.reshape(-1, clean.shape[-1])
            is_grey = colours.shape[1] == 1
            levels = np.unique(colours)[:, None] if is_grey else np.unique(colours, axis=0)
        levels = value_range.pad_levels(levels, 2)
        noisy, is_flipped = clean.copy(), rng.random(clean.shape[:2]) < self.require_parameter("p")
        # Draw among all levels but the last, which replaces a draw of the pixel's own level.
        draws = levels[rng.integers(len(levels) - 1, size=is_flipped.sum())]
        is_different = differs_from_colour(draws, clean[is_flipped].T)
        noisy[is_flipped] = np.where(is_different[:, None], draws, levels[-1])
        return noisy

    @override
    def build_likelihood(self, value_range: ValueRange, label_count: int) -> Likelihood:
        p, tolerance = self.require_parameter("p"), value_range.quantization_step / 2
        return MatchLikelihood(tolerance, to_cost(1 - p), to_cost(p / (label_count - 1)))

    @override
    def compute_energy_offset(self, value_range: ValueRange, label_count: int) -> float:
        p = self.require_parameter("p")
        return -math.log(p * (1 - p)) / 2 if label_count == 2 and 0 < p < 1 else 0.0

    @override
    def update_parameters(self, data: WeightedObservations, previous: Self | None) -> Self:
        if self.p is not None:
            return self
        is_flipped = np.abs(data.observed - data.expected) >= data.value_range.quantization_step / 2
        return replace(self, p=max(data.compute_mean(is_flipped), MIN_RATE))
