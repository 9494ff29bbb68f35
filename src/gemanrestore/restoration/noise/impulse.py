"""Noise that replaces some values, independently of the image."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, override

import numpy as np

from gemanrestore._jit.fast_math import exp, log
from gemanrestore._utils.validation import validate_float
from gemanrestore.fields.data_terms import Likelihood, compute_cost
from gemanrestore.restoration.noise.base import (
    INFINITE_COST,
    MIN_RATE,
    MatchLikelihood,
    Noise,
    Values,
    WeightedObservations,
    to_cost,
)
from gemanrestore.restoration.value_range import ValueRange


class Impulse(Noise):
    """Each value is replaced with probability `amount`. The inliers have the noise `over`."""

    amount: float | None
    over: Noise | None
    extremes: tuple[float, float] | None

    has_impulses = True

    def __post_init__(self) -> None:
        if self.amount is not None:
            validate_float("the amount of impulses", self.amount, 0, 1)
        if self.over is not None and (not isinstance(self.over, Noise) or self.over.is_exact):
            raise ValueError(f"over must be a noise such as Gaussian(10); got {self.over!r}")
        if self.extremes is not None:
            extremes = tuple(validate_float("each extreme", x) for x in np.ravel(self.extremes))
            if len(extremes) != 2 or extremes[0] >= extremes[1]:
                raise ValueError(f"extremes must be (black, white); got {self.extremes!r}")
            object.__setattr__(self, "extremes", extremes)

    def get_extremes(self, value_range: ValueRange) -> tuple[float, float]:
        """Return the minimum and the maximum value of an impulse."""
        return self.extremes or (value_range.black, value_range.white)

    @abstractmethod
    def _sample_impulses(
        self, count: int, rng: np.random.Generator, value_range: ValueRange
    ) -> Values:
        """Return the values of `count` impulses."""

    @abstractmethod
    def _build_impulse_likelihood(self, value_range: ValueRange) -> _ImpulseLikelihood:
        """Return the cost of an impulse with each value."""

    @property
    @override
    def continuous_part(self) -> Noise | None:
        return self.over

    @override
    def get_impulse_rate(self) -> float:
        return self.require_parameter("amount")

    @override
    def validate_values(self, values: Values) -> None:
        if self.over:
            self.over.validate_values(values)

    @override
    def compute_std(self, level: float, value_range: ValueRange) -> float:
        return self.over.compute_std(level, value_range) if self.over else 0.0

    @override
    def corrupt(self, clean: Values, rng: np.random.Generator, value_range: ValueRange) -> Values:
        noisy = self.over.corrupt(clean, rng, value_range) if self.over else clean.copy()
        is_impulse = rng.random(clean.shape) < self.get_impulse_rate()
        noisy[is_impulse] = self._sample_impulses(int(is_impulse.sum()), rng, value_range)
        return noisy

    @override
    def build_likelihood(self, value_range: ValueRange, label_count: int) -> Likelihood:
        inlier: Likelihood = MatchLikelihood(value_range.quantization_step / 2, 0.0, INFINITE_COST)
        if self.over:
            inlier = self.over.build_likelihood(value_range, label_count)
        impulse = self._build_impulse_likelihood(value_range)
        return _MixtureLikelihood(impulse, inlier, to_cost(1 - self.get_impulse_rate()))

    @override
    def compute_impulse_probability(self, observed: Values, value_range: ValueRange) -> Values:
        costs = self._build_impulse_likelihood(value_range).compute_cost(observed, observed)
        return np.asarray(np.exp(-costs))

    @override
    def compute_probability(
        self, observed: Values, expected: Values, value_range: ValueRange, label_count: int
    ) -> Values:
        if self.over:
            inlier = self.over.compute_probability(observed, expected, value_range, label_count)
        else:
            inlier = (np.abs(observed - expected) < value_range.quantization_step / 2).astype(float)
        impulse = self.compute_impulse_probability(observed, value_range)
        return np.asarray((1 - self.get_impulse_rate()) * inlier + impulse)

    @override
    def compute_residuals(self, data: WeightedObservations) -> tuple[Values, Values]:
        inliers = data._replace(weights=data.weights * (1 - self._compute_responsibilities(data)))
        if self.over:
            return self.over.compute_residuals(inliers)
        return super().compute_residuals(inliers)

    @override
    def update_parameters(self, data: WeightedObservations, previous: Self | None) -> Self:
        if previous:
            responsibilities = previous._compute_responsibilities(data)
        else:  # start from the outliers; an error of a step or two may be rounded noise
            errors = np.abs(data.observed - data.expected)
            min_threshold = 2.5 * data.value_range.quantization_step * bool(self.over)
            responsibilities = (errors > max(4.5 * np.median(errors), min_threshold)).astype(float)
        changes = self._estimate_distribution(data, responsibilities, previous)
        if self.amount is None:
            changes["amount"] = min(
                max(data.compute_mean(responsibilities), MIN_RATE), 1 - MIN_RATE
            )
        if self.over:
            inliers = data._replace(weights=data.weights * (1 - responsibilities))
            changes["over"] = self.over.update_parameters(inliers, previous and previous.over)
        return replace(self, **changes)  # type: ignore[type-var]

    def _compute_responsibilities(self, data: WeightedObservations) -> Values:
        """Return the posterior probability that each observed value is an impulse."""
        observed, expected, _, value_range = data
        total = self.compute_probability(observed, expected, value_range, 0)
        return self.compute_impulse_probability(observed, value_range) / (total + 1e-300)

    def _estimate_distribution(
        self, data: WeightedObservations, responsibilities: Values, previous: Self | None
    ) -> dict[str, Any]:
        """Return the parameters of the distribution of the impulses' values."""
        return {"extremes": self.get_extremes(data.value_range)}


@dataclass(frozen=True)
class SaltPepper(Impulse):
    r"""Salt-and-pepper noise: each value becomes white or black with probability `amount`.

    .. math:: P(y_i \mid x_i) = a s \, [y_i = \mathrm{white}] + a (1 - s) [y_i = \mathrm{black}]
              + (1 - a) P_\mathrm{over}(y_i \mid x_i)

    Parameters
    ----------
    amount : float, optional
        The probability a of an impulse. If None (default), `restore` estimates it.
    over : Noise, optional
        The noise on the other pixels. By default they are exact.
    salt : float, optional
        The fraction s of white impulses: 1 is salt alone, and 0 is pepper alone. If None
        (default), it is 1/2 when `amount` is specified, and is otherwise estimated too.
    extremes : (float, float), optional
        Black and white. By default the dtype's range for uint8 and uint16, 0 and 1 for an image
        that lies between them, and otherwise the image's own range.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> np.unique(gr.degrade(np.full((9, 9), 99, np.uint8), SaltPepper(0.5), rng=0)).tolist()
    [0, 99, 255]
    """

    amount: float | None = None
    over: Noise | None = None
    salt: float | None = None
    extremes: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.salt is not None:
            validate_float("the fraction of salt", self.salt, 0, 1)
        elif self.amount is not None:
            object.__setattr__(self, "salt", 0.5)

    @override
    def get_impulse_values(self, value_range: ValueRange) -> tuple[float, ...]:
        return self.get_extremes(value_range)

    @override
    def _sample_impulses(
        self, count: int, rng: np.random.Generator, value_range: ValueRange
    ) -> Values:
        black, white = self.get_extremes(value_range)
        return np.where(rng.random(count) < self.require_parameter("salt"), white, black)

    @override
    def _build_impulse_likelihood(self, value_range: ValueRange) -> _ImpulseLikelihood:
        amount, salt = self.get_impulse_rate(), self.require_parameter("salt")
        costs = to_cost(amount * (1 - salt)), to_cost(amount * salt), INFINITE_COST
        tolerance = value_range.quantization_step / 2
        return _ImpulseLikelihood(*self.get_extremes(value_range), tolerance, *costs)

    @override
    def _estimate_distribution(
        self, data: WeightedObservations, responsibilities: Values, previous: Self | None
    ) -> dict[str, Any]:
        black, white = (previous or self).find_extremes(data.observed, data.value_range)
        salt = self.salt
        if salt is None:
            impulses = data._replace(weights=data.weights * responsibilities + 1e-9)
            salt = min(max(impulses.compute_mean(2 * data.observed > black + white), 1e-3), 0.999)
        return {"extremes": (black, white), "salt": salt}

    def find_extremes(self, observed: Values, value_range: ValueRange) -> tuple[float, float]:
        """Return black and white. Unclipped noise exceeds them, but only they recur exactly."""
        if self.extremes or self.over is None or value_range.is_integer:
            return self.get_extremes(value_range)
        values, counts = np.unique(observed, return_counts=True)
        is_bright = values > observed.mean()
        black, white = (
            float(values[half][counts[half].argmax()]) if counts[half].max(initial=0) > 1 else limit
            for half, limit in ((~is_bright, value_range.black), (is_bright, value_range.white))
        )
        return black, white


@dataclass(frozen=True)
class RandomImpulse(Impulse):
    r"""Random-valued impulses: each value is redrawn uniformly with probability `amount`.

    .. math:: P(y_i \mid x_i) = a \, \mathrm{Uniform}(y_i) + (1 - a) P_\mathrm{over}(y_i \mid x_i)

    Parameters
    ----------
    amount : float, optional
        The probability a of an impulse. If None (default), `restore` estimates it.
    over : Noise, optional
        The noise on the other pixels. By default they are exact.
    extremes : (float, float), optional
        The range of the uniform distribution, with the defaults of `SaltPepper`.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> noisy = gr.degrade(np.full((200, 200), 0.5), RandomImpulse(0.2), rng=0)
    >>> round(float(np.mean(noisy != 0.5)), 1)
    0.2
    """

    amount: float | None = None
    over: Noise | None = None
    extremes: tuple[float, float] | None = None

    @override
    def _sample_impulses(
        self, count: int, rng: np.random.Generator, value_range: ValueRange
    ) -> Values:
        black, white = self.get_extremes(value_range)
        margin = value_range.is_integer / 2  # so that every integer is equally likely
        return rng.uniform(black - margin, white + margin, count)

    @override
    def _build_impulse_likelihood(self, value_range: ValueRange) -> _ImpulseLikelihood:
        (black, white), step = self.get_extremes(value_range), value_range.quantization_step
        cost = to_cost(self.get_impulse_rate() / ((white - black) / step + 1))
        return _ImpulseLikelihood(black, white, step / 2, cost, cost, cost)


class _ImpulseLikelihood(NamedTuple):
    """-log P(the pixel is an impulse, and has the observed value)."""

    black: float
    white: float
    tolerance: float
    black_cost: float
    white_cost: float
    other_cost: float

    def compute_cost(self, observed: Any, expected: Any) -> Any:
        is_black = np.abs(observed - self.black) < self.tolerance
        is_white = np.abs(observed - self.white) < self.tolerance
        is_other = 1 - is_black - is_white
        return is_black * self.black_cost + is_white * self.white_cost + is_other * self.other_cost


class _MixtureLikelihood(NamedTuple):
    impulse: _ImpulseLikelihood
    inlier: Likelihood
    inlier_prior_cost: float

    def compute_cost(self, observed: Any, expected: Any) -> Any:
        impulse = compute_cost(self.impulse, observed, expected)
        inlier = compute_cost(self.inlier, observed, expected) + self.inlier_prior_cost
        return np.minimum(impulse, inlier) - log(1 + exp(-np.abs(impulse - inlier)))
