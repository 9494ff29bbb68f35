"""A table of estimates and diagnostics for each variable, with warnings."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gemanrestore._utils.formatting import Block, BlockReprMixin, Table
from gemanrestore.diagnostics.convergence import compute_quantiles, compute_std, ess, mcse, rhat
from gemanrestore.diagnostics.validation import Array, split_labels, validate_draws, validate_names

MAX_RHAT = 1.01
MIN_ESS = 400  # below it, R-hat and the ESS are themselves unreliable

_HEADINGS = {
    "mean": "mean", "sd": "sd", "q5": "5%", "median": "50%", "q95": "95%", "mcse": "MCSE",
    "ess_bulk": "ESS bulk", "ess_tail": "ESS tail", "rhat": "R-hat",
}  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class DrawSummary(BlockReprMixin):
    """Estimates and diagnostics, as `summarise` returns them. ``summary[name]`` is one row.

    Parameters
    ----------
    title : str
        Description of the run.
    names : tuple of str
        The variables. Each array below has one element for each.
    mean, sd, q5, median, q95 : ndarray
        Mean, standard deviation, and 5%, 50% and 95% quantiles, over all chains.
    mcse, ess_bulk, ess_tail, rhat : ndarray
        The results of `mcse`, `ess` and `rhat`.
    warnings : tuple of str
        One message, with a remedy, for each check that failed.

    Examples
    --------
    >>> summary = summarise(np.random.default_rng(0).normal(size=(4, 1000)), ["mu"])
    >>> round(summary["mu"]["sd"], 1), summary.warnings
    (1.0, ())
    """

    title: str
    names: tuple[str, ...]
    mean: Array
    sd: Array
    q5: Array
    median: Array
    q95: Array
    mcse: Array
    ess_bulk: Array
    ess_tail: Array
    rhat: Array
    warnings: tuple[str, ...]

    @property
    def trustworthy(self) -> bool:
        """Whether all checks passed. No check can detect a mode that every chain has missed."""
        return not self.warnings

    @property
    def verdict(self) -> str:
        """The conclusion in one sentence, which `warnings` explains."""
        if self.warnings:
            return "Warning: do not trust these draws yet."
        return f"All checks passed: R-hat is below {MAX_RHAT}, and the ESS is above {MIN_ESS}."

    def __getitem__(self, name: str) -> dict[str, float]:
        if name not in self.names:
            raise KeyError(name)
        return self._get_row(self.names.index(name))

    def to_dict(self) -> dict[str, Any]:
        """Return `trustworthy`, `warnings` and each variable's row, as built-in Python types."""
        rows = {name: self._get_row(index) for index, name in enumerate(self.names)}
        return {"trustworthy": self.trustworthy, "warnings": list(self.warnings), "variables": rows}

    def to_blocks(self) -> list[Block]:
        """Return the title, the table, the verdict and the warnings."""
        rows = [["", *_HEADINGS.values()]]
        for index, name in enumerate(self.names):
            values = list(self._get_row(index).values())
            estimates = (_format_estimate(value, self.sd[index]) for value in values[:5])
            diagnostics = map(format, values[5:], [".2g", ".0f", ".0f", ".3f"], strict=True)
            rows.append([name, *estimates, *diagnostics])
        wrapper = textwrap.TextWrapper(96, "- ", "  ", break_on_hyphens=False)
        return [self.title, Table(rows), self.verdict, *map(wrapper.fill, self.warnings)]

    def _get_row(self, index: int) -> dict[str, float]:
        return {column: float(getattr(self, column)[index]) for column in _HEADINGS}


def summarise(draws: ArrayLike, names: Sequence[str] | None = None) -> DrawSummary:
    """Estimate each variable's mean and quantiles, and check the convergence of the chains.

    Parameters
    ----------
    draws : array_like of shape (chain, draw, ...)
        As for `rhat`.
    names : sequence of str, optional
        Name of each variable. By default a DataFrame's column names, or ``x[0]``, ``x[1]``, ...

    Returns
    -------
    DrawSummary
        It has a warning if R-hat exceeds 1.01, the ESS is below 400, or a chain is constant.
        A variable with one value in all chains causes none, unless no variable changes.

    Examples
    --------
    >>> draws = np.random.default_rng(0).normal(size=(4, 1000))
    >>> summarise(draws).trustworthy, summarise(draws + [[0], [0], [0], [5]]).trustworthy
    (True, False)
    """
    draws, column_names = split_labels(draws)
    draws = validate_draws(draws)
    names = validate_names(column_names if names is None else names, draws.shape[2:])
    draws = draws.reshape(*draws.shape[:2], len(names))
    x = np.moveaxis(draws, 2, 0).copy()
    with np.errstate(all="ignore"):
        mean = x.mean(axis=(1, 2))
        sd = compute_std(x) if x[0].size > 1 else mean * np.nan
        quantiles = compute_quantiles(x, 0.05, 0.5, 0.95)[..., 0, 0]
    q5, median, q95 = np.where(np.isnan(mean), np.nan, quantiles)
    bulk, tail, rhats = ess(draws), ess(draws, "tail"), rhat(draws)
    columns = mean, sd, q5, median, q95, mcse(draws), bulk, tail, rhats
    warnings = tuple(_generate_warnings(x, names, np.fmin(bulk, tail), rhats))
    return DrawSummary(format_run_size(draws), names, *columns, warnings)


def format_run_size(draws: Array) -> str:
    """Return the numbers of chains and draws, as in "4 chains of 1,000 draws"."""
    return f"{len(draws)} chain{'s' * (len(draws) > 1)} of {draws.shape[1]:,} draws"


def _generate_warnings(x: Array, names: Sequence[str], sizes: Array, rhats: Array) -> Iterator[str]:
    def format_names(is_selected: Any, sort_keys: Any = None) -> str:
        order: Iterable[int] = (
            range(len(x)) if sort_keys is None else sort_keys.argsort(stable=True)
        )
        selected = [names[index] for index in order if is_selected[index]]
        return ", ".join(selected[:4]) + f" and {len(selected) - 4} more" * (len(selected) > 4)

    if x.shape[2] < 10:
        yield "The chains are too short to diagnose. Take more draws."
        return
    if (is_nonfinite := ~np.isfinite(x).all(axis=(1, 2))).any():
        yield f"Some draws of {format_names(is_nonfinite)} are NaN, infinite or masked."
    is_stuck = (x == x[..., :1]).all(axis=2).any(axis=1) | np.isnan(sizes)
    # A model may fix some variables, such as a correlation matrix's diagonal, but not all of them.
    is_fixed = (x == x[:, :1, :1]).all(axis=(1, 2))
    if (is_stuck := is_stuck & ~is_nonfinite & (~is_fixed | is_fixed.all())).any():
        yield (
            f"A chain is constant in {format_names(is_stuck)}. Unless that is intended, the chain "
            "is stuck: try a smaller step size, or another start."
        )
    if (has_high_rhat := rhats > MAX_RHAT).any():
        highest = rhats[has_high_rhat].max()
        remedy = (
            "They have not converged, and may be in separate modes. Inspect the traces, then try a "
            "longer warm-up, or steps large enough to cross between the modes."
        )
        yield (
            f"The chains disagree on {format_names(has_high_rhat, -rhats)}: R-hat reaches "
            f"{highest:.3f}, and should be below {MAX_RHAT}. "
            f"{remedy if highest > 1.1 else 'Take more draws.'}"
        )
    if (has_low_ess := sizes < MIN_ESS).any():
        lowest = sizes[has_low_ess].min()
        yield (
            f"Too few effective draws of {format_names(has_low_ess, sizes)}: the ESS falls to "
            f"{lowest:.0f}, and should be above {MIN_ESS}. Take at least "
            f"{math.ceil(MIN_ESS / lowest)} times as many draws."
        )


def _format_estimate(value: float, sd: float) -> str:
    """Show the digits down to about a hundredth of the standard deviation."""
    if not (0 < sd < math.inf and math.isfinite(value)):
        return f"{value:.4g}"
    decimals = 2 - math.floor(math.log10(sd))
    if -4 <= decimals <= 7:
        return f"{value:z.{max(0, decimals)}f}"
    return f"{value:.{min(16, decimals + math.floor(math.log10(max(abs(value), sd))))}e}"
