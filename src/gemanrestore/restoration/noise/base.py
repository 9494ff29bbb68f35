"""The interface of a noise model."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gemanrestore.fields.data_terms import Likelihood, compute_cost
from gemanrestore.restoration.value_range import ValueRange

type Values = NDArray[np.float64]

INFINITE_COST = 1e12  # of an impossible event: larger than any prior energy, yet safe to subtract
MIN_RATE = 1e-6  # EM could never increase an estimated probability of exactly 0


class WeightedObservations(NamedTuple):
    """Observed values, and their noise-free values under an estimate of the clean image."""

    observed: Values
    expected: Values
    weights: Values
    value_range: ValueRange

    def compute_mean(self, values: Any) -> float:
        """Return the weighted mean of `values`, which has one entry for each observation."""
        return float(np.dot(self.weights, values) / max(self.weights.sum(), 1e-300))


class Noise(ABC):
    """The base class of noise models.

    A subclass is a frozen dataclass whose parameters are None where they are to be estimated. It
    implements `corrupt`, `build_likelihood` and `update_parameters`.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> isinstance(gr.Gaussian(10), Noise)
    True
    """

    acts_on_labels: ClassVar[bool] = False  # it exchanges levels, and so all channels at once
    has_impulses: ClassVar[bool] = False  # it replaces some values, independently of the image
    is_additive: ClassVar[bool] = False  # it is Gaussian, with a variance that is constant

    @property
    def continuous_part(self) -> Noise | None:
        """The component that perturbs every pixel, if there is one."""
        return self

    @property
    def is_exact(self) -> bool:
        """Whether the pixels that are not replaced are observed exactly."""
        return self.continuous_part is None

    @abstractmethod
    def corrupt(self, clean: Values, rng: np.random.Generator, value_range: ValueRange) -> Values:
        """Return a noisy copy of a (row, column, channel) image."""

    @abstractmethod
    def build_likelihood(self, value_range: ValueRange, label_count: int) -> Likelihood:
        """Return a ``NamedTuple`` whose ``compute_cost`` is -log P(observed | expected).

        That method must work on NumPy's arrays and, when compiled, on scalars.
        """

    @abstractmethod
    def update_parameters(self, data: WeightedObservations, previous: Self | None) -> Self:
        """Fill in the parameters that are None, by one EM step from the `previous` estimate."""

    def compute_energy_offset(self, value_range: ValueRange, label_count: int) -> float:
        """Return the constant in each pixel's cost that the textbook's energy omits."""
        return 0.0

    def validate_values(self, values: Values) -> None:  # noqa: B027
        """Raise ValueError if this noise cannot have produced `values`."""

    def compute_probability(
        self, observed: Values, expected: Values, value_range: ValueRange, label_count: int
    ) -> Values:
        """Return the probability of each stored value."""
        likelihood = self.build_likelihood(value_range, label_count)
        return np.asarray(np.exp(-compute_cost(likelihood, observed, expected)))

    def compute_residuals(self, data: WeightedObservations) -> tuple[Values, Values]:
        """Return observed minus expected, and the weights for a least-squares fit of the levels."""
        return data.observed - data.expected, data.weights

    def compute_std(self, level: float, value_range: ValueRange) -> float:
        """Return the standard deviation of the continuous part at `level`."""
        return 0.0

    def get_impulse_rate(self) -> float:
        """Return the probability that a value is replaced, by an impulse or a flip."""
        return 0.0

    def get_impulse_values(self, value_range: ValueRange) -> tuple[float, ...]:
        """Return the values that impulses take, if those are few."""
        return ()

    def compute_impulse_probability(self, observed: Values, value_range: ValueRange) -> Values:
        """Return the probability that a pixel is an impulse and has the `observed` value."""
        return np.zeros(np.shape(observed))

    def require_parameter(self, name: str) -> float:
        """Return a parameter, or raise ValueError if it is None."""
        value: float | None = getattr(self, name)
        if value is None:
            raise ValueError(f"{type(self).__name__}.{name} must be specified here; got None")
        return value


def validate_noise(noise: object) -> Noise:
    """Return `noise`, or raise ValueError if it is not a noise model."""
    if not isinstance(noise, Noise):
        raise ValueError(f"noise must be a model such as Flip(0.1); got {noise!r}")
    return noise


def to_cost(probability: float) -> float:
    """Return -log(probability), or `INFINITE_COST` for 0."""
    return -math.log(probability) if probability > 0 else INFINITE_COST


class MatchLikelihood(NamedTuple):
    """A cost that depends only on whether the observed value equals the expected one."""

    tolerance: float
    match_cost: float
    mismatch_cost: float

    def compute_cost(self, observed: Any, expected: Any) -> Any:
        """Return -log P(observed | expected)."""
        is_equal = np.abs(observed - expected) < self.tolerance
        return is_equal * self.match_cost + (1 - is_equal) * self.mismatch_cost
