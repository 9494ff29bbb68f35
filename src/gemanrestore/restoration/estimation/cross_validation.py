"""The one score of model selection: how well a model predicts each pixel from the others.

It requires no clean image, and its expectation is highest for the model closest to the truth.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gemanrestore.restoration.model import Model
from gemanrestore.restoration.noise.base import Values
from gemanrestore.restoration.observation import Observation

FOLD_COUNT = 5
# The score that each level beyond two, and each noise component beyond one, must gain.
COMPLEXITY_PENALTY = 0.002
MIN_STANDARD_ERRORS = 2  # by which a candidate must beat a simpler one
_OUTLIER_PROBABILITY = 1e-3  # so that a few pixels that a model rules out cannot decide alone


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fitted model, or None for the unchanged image, with its score."""

    model: Model[Any] | None
    # (row, column): log P(the pixel's stored values | the other pixels), or NaN if not scored
    log_probabilities: Values
    penalty: float = 0.0

    @classmethod
    def from_probabilities(
        cls,
        observation: Observation,
        model: Model[Any] | None,
        probabilities: Values,
        penalty: float = 0,
    ) -> Self:
        """Create a candidate from each pixel's predictive probability."""
        value_range = observation.value_range
        value_count = 1 + (value_range.white - value_range.black) / value_range.quantization_step
        outlier = _OUTLIER_PROBABILITY * value_count**-observation.channel_count
        log_probabilities = np.log((1 - _OUTLIER_PROBABILITY) * probabilities + outlier)
        log_probabilities[~observation.is_known] = np.nan
        if model and model.noise.has_impulses and not model.noise.is_exact:
            penalty += COMPLEXITY_PENALTY
        return cls(model, log_probabilities, penalty)

    @property
    def score(self) -> float:
        """The mean log predictive probability, less the penalty."""
        scored = self.log_probabilities[~np.isnan(self.log_probabilities)]
        return float(scored.mean() - self.penalty) if scored.size else np.nan

    def fold_channels(self, shape: tuple[int, int]) -> Self:
        """Sum the scores of channels that were placed side by side, to an image of `shape`."""
        by_channel = self.log_probabilities.reshape(shape[0], -1, shape[1])
        return replace(self, log_probabilities=by_channel.sum(axis=1))

    def to_row(self) -> tuple[Any, Any, float]:
        """Return the prior, the noise and the score."""
        prior, noise = self.model or (None, None)
        return prior, noise, self.score

    def is_significantly_better(self, incumbent: Candidate) -> bool:
        """Compare the scores on the pixels that both candidates have scored."""
        gains = self.log_probabilities - incumbent.log_probabilities
        gains = gains[~np.isnan(gains)] - (self.penalty - incumbent.penalty)
        if gains.size < 2:
            return False
        return bool(gains.mean() > MIN_STANDARD_ERRORS * gains.std() / np.sqrt(gains.size))


def find_best_index(candidates: Sequence[Candidate]) -> int:
    """Return the index of the best of `candidates`, which are listed from the simplest."""
    best = 0
    for index, candidate in enumerate(candidates):
        best = index if candidate.is_significantly_better(candidates[best]) else best
    return best


def rank_candidates(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return `candidates`, which are listed from the simplest, from the best."""
    remaining = list(candidates)
    return [remaining.pop(find_best_index(remaining)) for _ in candidates]


def create_holdout_mask(observation: Observation, fold: int) -> NDArray[np.bool_]:
    """Return every fifth known pixel, a knight's move apart, unless no other would be known."""
    rows, columns = np.indices(observation.shape)
    mask = observation.is_known & ((rows + 2 * columns) % FOLD_COUNT == fold)
    return np.asarray(mask & (observation.is_known & ~mask).any())
