"""Normalize a one-dimensional density by numerical integration, as a reference for its draws."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gemanrestore.mcmc.formula.density import Formula
from gemanrestore.mcmc.target import evaluate_or_nan


@dataclass(frozen=True, eq=False)
class QuadratureResult:
    """A normalized one-dimensional density on a grid, as `normalize_density` returns it.

    Parameters
    ----------
    x : ndarray
        The grid, in increasing order.
    density : ndarray
        The normalized density at `x`.
    cumulative : ndarray
        The cumulative distribution function at `x`.
    log_constant : float
        Logarithm of the integral of the unnormalized density.

    Examples
    --------
    >>> exact = normalize_density(lambda x: -abs(x[0] - 2), [1, 3])
    >>> round(exact.mean, 3), round(exact.variance, 3)
    (2.0, 2.0)
    """

    x: NDArray[np.float64]
    density: NDArray[np.float64]
    cumulative: NDArray[np.float64]
    log_constant: float

    @property
    def mean(self) -> float:
        """The mean of the distribution."""
        return float(np.trapezoid(self.x * self.density, self.x))

    @property
    def variance(self) -> float:
        """The variance of the distribution."""
        return float(np.trapezoid((self.x - self.mean) ** 2 * self.density, self.x))

    def compute_quantile(self, probability: ArrayLike) -> Any:
        """Return the x at which the cumulative distribution function reaches `probability`."""
        return np.interp(np.asarray(probability, float), self.cumulative, self.x)

    def compute_mass_outside(self, draws: ArrayLike) -> float:
        """Return the probability below the smallest of `draws` and above the largest."""
        values = np.ma.compressed(draws)
        low, high = np.interp([values.min(), values.max()], self.x, self.cumulative)
        return float(1 - (high - low))


@np.errstate(all="ignore")
def normalize_density(log_density: Callable[..., Any], draws: ArrayLike) -> QuadratureResult:
    """Integrate a one-dimensional density by the trapezoid rule.

    The grid is uniform among the draws, and widens to a million times their range, so that it
    covers heavy tails, and modes that the chains have missed.

    Parameters
    ----------
    log_density : callable or Formula
        Takes an array of one element, and returns log p up to a constant.
    draws : array_like
        Draws from the density, which set the centre and the scale of the grid.

    Returns
    -------
    QuadratureResult
        The normalized density, its distribution function and its moments.

    Raises
    ------
    ValueError
        If the integral appears to be infinite.

    Examples
    --------
    >>> exact = normalize_density(Formula("exp(-x^2/2)"), [-1, 1])
    >>> round(exact.variance, 4), round(exact.compute_mass_outside([-1, 1]), 4)
    (1.0, 0.3173)
    """
    low, centre, high = np.quantile(np.ma.compressed(draws).astype(float), [0.1, 0.5, 0.9])
    is_formula = isinstance(log_density, Formula)
    grid = np.sinh(np.linspace(-14.5, 14.5, 100_000 if is_formula else 20_000))
    x = centre + ((high - low) or 1.0) * grid
    rows = x[:, None].copy()  # the user's function may modify them
    values = log_density(rows) if is_formula else [evaluate_or_nan(log_density, r) for r in rows]
    log_p = np.nan_to_num(values, nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
    p = np.exp(log_p - log_p.max())
    mass = np.cumulative_sum(np.diff(x) * (p[1:] + p[:-1]) / 2, include_initial=True)
    cumulative = mass / mass[-1]
    tail_length = len(x) // 12  # about the last factor of ten in x
    if not cumulative[-tail_length] - cumulative[tail_length] > 0.95:
        raise ValueError(
            "the density's integral appears to be infinite, so it defines no distribution. "
            "Is a minus sign missing, or is this a log density?"
        )
    return QuadratureResult(x, p / mass[-1], cumulative, float(log_p.max() + np.log(mass[-1])))
