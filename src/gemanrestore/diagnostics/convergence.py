"""The estimators of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).

Inside this module, `x` is shaped (variable, chain, draw). The time is spent in NumPy's sorts and
Fourier transforms, so nothing is compiled.
"""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gemanrestore._utils.parallel import ThreadPool
from gemanrestore._utils.validation import validate_choice, validate_integer
from gemanrestore.diagnostics.rank_normalization import compute_normal_scores
from gemanrestore.diagnostics.validation import Array, split_labels, validate_draws

_BLOCK_SIZE = 2**16  # values processed together, so that they stay in the CPU cache


def rhat(draws: ArrayLike) -> Any:
    r"""Compute the rank-normalized split R-hat, which exceeds 1.01 if the chains disagree.

    Each chain is split into halves of n draws. With W the mean of their variances, and B/n the
    variance of their means,

    .. math:: \hat R = \sqrt{\frac{n - 1}{n} + \frac{B}{n W}}.

    The result is the larger of its values for the ranks of x and of ``abs(x - median)``, so it also
    detects chains that differ only in scale.

    Parameters
    ----------
    draws : array_like of shape (chain, draw, ...)
        A 1-D array is one chain. A DataFrame with named columns has a row for each draw, and its
        columns are interpreted as by `read_draws`.

    Returns
    -------
    float or ndarray of shape (...)
        A constant chain gives a large value, and chains that are each constant at different values
        give infinity. It is NaN where all draws are equal, a draw is not finite or is masked, or
        the chains have fewer than 4 draws.

    References
    ----------
    .. [1] A. Vehtari, A. Gelman, D. Simpson, B. Carpenter and P.-C. Bürkner, "Rank-Normalization,
           Folding, and Localization: An Improved R-hat for Assessing Convergence of MCMC",
           Bayesian Analysis 16(2), 667-718, 2021.

    Examples
    --------
    >>> draws = np.random.default_rng(0).normal(size=(4, 1000))
    >>> rhat(draws) < 1.01 < rhat(draws + [[0], [0], [0], [1]])
    True
    """
    return _map_variables(_compute_rank_rhat, draws)


def ess(draws: ArrayLike, kind: Literal["bulk", "tail", "mean"] = "bulk") -> Any:
    r"""Estimate the effective sample size (ESS): the equivalent number of independent draws.

    For S draws with autocorrelations :math:`\rho_t`, it is :math:`S / (1 + 2 \sum_t \rho_t)`.

    Parameters
    ----------
    draws : array_like of shape (chain, draw, ...)
        As for `rhat`.
    kind : {"bulk", "tail", "mean"}, default "bulk"
        The ESS of the ranks, the smaller of those of the 5% and 95% quantiles, or that of the mean.

    Returns
    -------
    float or ndarray of shape (...)
        NaN in the same cases as `rhat`, or if there are fewer than 10 draws.

    Notes
    -----
    Antithetic chains, whose autocorrelation is negative, have an ESS above S. The estimate is then
    unstable, so it is capped at S log10(S), as in Stan and ArviZ. Where the cap applies, the ESS is
    too low and `mcse` too high.

    References
    ----------
    .. [1] C. J. Geyer, "Practical Markov Chain Monte Carlo", Statistical Science 7(4), 473-483,
           1992.

    Examples
    --------
    >>> draws = np.random.default_rng(0).normal(size=(4, 1000))
    >>> 3500 < ess(draws.repeat(10, axis=1)) < 4500
    True
    """
    estimators = {"bulk": _compute_bulk_ess, "tail": _compute_tail_ess, "mean": _compute_mean_ess}
    return _map_variables(estimators[validate_choice("kind", kind, estimators)], draws)


def mcse(draws: ArrayLike) -> Any:
    """Estimate the Monte Carlo standard error (MCSE) of the mean, sd / sqrt(ESS).

    Parameters
    ----------
    draws : array_like of shape (chain, draw, ...)
        As for `rhat`.

    Returns
    -------
    float or ndarray of shape (...)
        In the units of the draws. NaN where `ess` is.

    Examples
    --------
    >>> round(mcse(np.random.default_rng(0).normal(size=(4, 2500))), 3)
    0.01
    """
    return _map_variables(lambda x: compute_std(x) / np.sqrt(_compute_mean_ess(x)), draws)


def autocorrelation(draws: ArrayLike, max_lag: int | None = None) -> Array:
    """Estimate each chain's correlation between draws t apart, for t = 0, 1, ..., `max_lag`.

    Parameters
    ----------
    draws : array_like of shape (chain, draw, ...)
        As for `rhat`.
    max_lag : int, optional
        The largest lag. By default, the number of draws minus 1.

    Returns
    -------
    ndarray of shape (chain, lag, ...)
        Of shape (lag,) if `draws` is 1-D. NaN for a chain that is constant or not finite.

    Examples
    --------
    >>> autocorrelation([1, -1, 1, -1], max_lag=2).round(2)
    array([ 1.  , -0.75,  0.5 ])
    """
    draws = split_labels(draws)[0]
    values = np.moveaxis(validate_draws(draws), 1, -1)
    lag_count = None if max_lag is None else validate_integer("max_lag", max_lag) + 1
    x = values.reshape(-1, 1, values.shape[-1])
    with np.errstate(all="ignore"):
        covariance = _compute_autocovariance(x / _compute_scale(x))[:, :lag_count]
        rho = np.where(_is_valid(x)[:, None], covariance / covariance[:, :1], np.nan)
    rho = np.moveaxis(rho.reshape(*values.shape[:-1], rho.shape[1]), -1, 1)
    return rho[0] if np.ndim(draws) == 1 else rho


def compute_std(x: Array) -> Array:
    """Return each variable's standard deviation over all chains, without overflow."""
    scale = _compute_scale(x)
    return np.asarray((x / scale).std(axis=(1, 2), ddof=1) * scale.ravel())


def compute_quantiles(x: Array, *probabilities: float) -> Array:
    """Return an array (probability, variable, 1, 1). A sort is faster than ``np.quantile``."""
    sorted_values = np.sort(x.reshape(len(x), -1)).T
    ranks = np.array(probabilities) * (len(sorted_values) - 1)
    lower, upper = sorted_values[ranks.astype(int)], sorted_values[np.ceil(ranks).astype(int)]
    return np.asarray(lower + (upper - lower) * (ranks % 1)[:, None])[..., None, None]


def _map_variables(statistic: Callable[[Array], Array], draws: ArrayLike) -> Any:
    values = validate_draws(draws)
    result = np.full(values.shape[2:], np.nan)
    columns = values.reshape(*values.shape[:2], result.size)
    width = max(1, _BLOCK_SIZE // math.prod(values.shape[:2]))

    @np.errstate(all="ignore")
    def process_block(start: int) -> None:
        x = np.moveaxis(columns[..., start : start + width], 2, 0).copy()
        result.flat[start : start + width] = np.where(_is_valid(x), statistic(x), np.nan)

    if values.shape[1] >= 4:
        with ThreadPool() as pool:
            pool.map(process_block, range(0, result.size, width))
    return result if result.ndim else float(result)


def _is_valid(x: Array) -> NDArray[np.bool_]:
    """Return whether a variable's draws are finite and not all equal."""
    low, high = x.min(axis=(1, 2)), x.max(axis=(1, 2))
    return np.asarray((-np.inf < low) & (low < high) & (high < np.inf))


def _compute_scale(x: Array) -> Array:
    """Return a power of two near each variable's magnitude. Division by it is exact."""
    return np.ldexp(0.5, np.frexp(np.abs(x).max(axis=(1, 2), keepdims=True))[1])


def _split_chains(x: Array) -> Array:
    half = x.shape[2] // 2
    return np.concatenate([x[..., :half], x[..., -half:]], axis=1)


def _compute_rank_rhat(x: Array) -> Array:
    folded = np.abs(x - compute_quantiles(x, 0.5)[0])
    bulk, tail = (_compute_rhat(compute_normal_scores(_split_chains(v))) for v in (x, folded))
    return np.fmax(bulk, tail)  # two equally frequent values fold into a constant


def _compute_rhat(x: Array) -> Array:
    n, means = x.shape[2], x.mean(axis=2)
    centred = x - means[..., None]
    within_variance = np.vecdot(centred, centred).mean(axis=1) / (n - 1)
    within_variance *= (x != x[..., :1]).any(axis=(1, 2))  # exactly 0 if every chain is constant
    ratio = (n - 1) / n + means.var(axis=1, ddof=1) / within_variance
    return np.where(np.ptp(x, axis=(1, 2)) > 0, np.sqrt(ratio), np.nan)


def _compute_autocovariance(x: Array) -> Array:
    """Return the mean over the chains, shaped (variable, lag)."""
    n = x.shape[2]
    # At least 2 n, with small prime factors. `scipy.fft.next_fast_len` would cost a slow import.
    stride = 2 ** max(0, n.bit_length() - 3)
    fft_length = math.ceil(2 * n / stride) * stride
    spectrum = np.fft.rfft(x - x.mean(axis=2, keepdims=True), fft_length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    return np.asarray(np.fft.irfft(power, fft_length)[:, :n] / n)


def _compute_ess(x: Array) -> Array:
    """Apply Geyer's initial monotone sequence estimator to pairs of autocorrelations."""
    variable_count, chain_count, n = x.shape
    if n < 5:
        return np.full(variable_count, np.nan)
    covariance = _compute_autocovariance(x)
    within_variance = covariance[:, :1] * n / (n - 1)
    total_variance = covariance[:, :1] + x.mean(axis=2).var(axis=1, ddof=1, keepdims=True)
    rho = 1 - (within_variance - covariance) / total_variance
    rho[:, 0] = 1
    even, odd = rho[:, : n - 2 : 2], rho[:, 1 : n - 1 : 2]
    pair_sums = np.minimum.accumulate(even + odd, axis=1)[:, :-1]
    last_even = even[range(variable_count), np.count_nonzero(pair_sums > 0, axis=1)]
    tau = -1 + 2 * pair_sums.clip(min=0).sum(axis=1) + last_even.clip(min=0)
    return np.asarray(chain_count * n / np.maximum(tau, 1 / math.log10(chain_count * n)))


def _compute_bulk_ess(x: Array) -> Array:
    return _compute_ess(compute_normal_scores(_split_chains(x)))


def _compute_mean_ess(x: Array) -> Array:
    return _compute_ess(_split_chains(x / _compute_scale(x)))


def _compute_tail_ess(x: Array) -> Array:
    indicators = (1.0 * (x <= quantile) for quantile in compute_quantiles(x, 0.05, 0.95))
    lower, upper = (_compute_ess(_split_chains(indicator)) for indicator in indicators)
    return np.fmin(lower, upper)  # a discrete variable may have no draw above its 95% quantile
