"""Summaries of the draws after burn-in, and the interface of a sampler that produces them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

type PosteriorSummary = PosteriorMoments | PosteriorMarginals | PerChannelSummary


class FieldSampler(Protocol):
    """One Markov chain over images, as the estimators use it."""

    def run_sweeps(
        self, temperatures: NDArray[np.float64], accumulate: bool, /
    ) -> NDArray[np.float64]:
        """Run one sweep at each temperature (0 is ICM), and return the energy after each."""

    def get_image(self) -> NDArray[Any]:
        """Return the current state, as (row, column, channel) in the observation's units."""

    def summarize_posterior(self) -> PosteriorSummary:
        """Return the summary of the sweeps that were run with `accumulate`."""

    def compute_edge_probabilities(self) -> NDArray[np.floating] | None:
        """Return the probability of an edge to the right of and below each pixel, or None."""


@dataclass(frozen=True, eq=False)
class PosteriorMoments:
    """Each pixel's mean and standard deviation, as (row, column, channel)."""

    draw_count: int
    mean: NDArray[np.floating]
    std: NDArray[np.floating]

    def merge(self, other: Self) -> PosteriorMoments:
        """Return the summary of both chains' draws, by the law of total variance."""
        draw_count = self.draw_count + other.draw_count
        weight, difference = other.draw_count / draw_count, other.mean - self.mean
        within_variance = (1 - weight) * self.std**2 + weight * other.std**2
        std = np.sqrt(within_variance + weight * (1 - weight) * difference**2)
        return PosteriorMoments(draw_count, self.mean + weight * difference, std)


@dataclass(frozen=True, eq=False)
class PosteriorMarginals:
    """How often each pixel had each label. Its statistics are (row, column, channel) arrays."""

    draw_count: int
    counts: NDArray[np.unsignedinteger] = field(repr=False)  # (label, row, column)
    levels: NDArray[np.float64]  # (label, channel)

    def merge(self, other: Self) -> PosteriorMarginals:
        """Return the summary of both chains' draws."""
        draw_count = self.draw_count + other.draw_count
        dtype = np.promote_types(self.counts.dtype, np.min_scalar_type(draw_count))
        counts = np.add(self.counts, other.counts, dtype=dtype)
        return PosteriorMarginals(draw_count, counts, self.levels)

    def compute_mode(self, cast: Callable[[NDArray[Any]], NDArray[Any]]) -> NDArray[Any]:
        """Return each pixel's most frequent level. `cast` converts levels to the output type."""
        max_counts, labels = self.counts[0], np.zeros(self.counts.shape[1:], np.uint8)
        for label, counts in enumerate(self.counts[1:], 1):
            labels = np.maximum(labels, (counts > max_counts) * np.uint8(label))
            max_counts = np.maximum(max_counts, counts)
        return cast(self.levels).take(labels, axis=0)

    @property
    def error_probability(self) -> NDArray[np.floating]:
        """The posterior probability that a pixel differs from its mode."""
        return np.asarray((self.draw_count - self.counts.max(axis=0))[..., None] / self.draw_count)

    @property
    def mean(self) -> NDArray[np.floating]:
        """The posterior mean."""
        return self._compute_expectation(self.levels)

    @property
    def std(self) -> NDArray[np.floating]:
        """The posterior standard deviation."""
        mean = self.mean
        return np.sqrt(self._compute_expectation((level - mean) ** 2 for level in self.levels))

    def _compute_expectation(self, label_values: Iterable[NDArray[Any]]) -> NDArray[np.float64]:
        total = np.zeros((*self.counts.shape[1:], self.levels.shape[1]))
        for counts, value in zip(self.counts, label_values, strict=True):
            total += counts[..., None] * value
        total /= self.draw_count
        return total


@dataclass(frozen=True, eq=False)
class PerChannelSummary:
    """The summaries of separately sampled channels, with the interface of one summary."""

    channels: tuple[Any, ...]  # all `PosteriorMoments`, or all `PosteriorMarginals`

    def merge(self, other: Self) -> PerChannelSummary:
        """Return the summary of both chains' draws."""
        pairs = zip(self.channels, other.channels, strict=True)
        return PerChannelSummary(tuple(first.merge(second) for first, second in pairs))

    def compute_mode(self, cast: Callable[[NDArray[Any]], NDArray[Any]]) -> NDArray[Any]:
        """Return `PosteriorMarginals.compute_mode` of each channel."""
        return np.dstack([channel.compute_mode(cast) for channel in self.channels])

    @property
    def error_probability(self) -> NDArray[np.floating]:
        """The posterior probability that a channel of a pixel differs from its mode."""
        return np.dstack([channel.error_probability for channel in self.channels])

    @property
    def mean(self) -> NDArray[np.floating]:
        """The posterior mean."""
        return np.dstack([channel.mean for channel in self.channels])

    @property
    def std(self) -> NDArray[np.floating]:
        """The posterior standard deviation."""
        return np.dstack([channel.std for channel in self.channels])
