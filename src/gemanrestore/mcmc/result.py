"""The result of a sampler."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from gemanrestore._utils.validation import import_extra
from gemanrestore.diagnostics.summary import DrawSummary, format_run_size, summarise
from gemanrestore.diagnostics.validation import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class SamplingResult:
    """The draws of several chains. ``run[name]`` is one variable's, shaped (chain, draw).

    Parameters
    ----------
    draws : ndarray of shape (chain, draw, dimension)
        The draws after the warm-up.
    names : tuple of str
        Name of each variable.
    statistics : dict of ndarray of shape (chain, draw), optional
        Those that the sampler records of ``acceptance_rate``, ``lp`` (the log density), ``energy``,
        ``diverging``, ``n_steps`` and ``reached_max_treedepth``. The last three are counts, which
        include the steps that thinning discarded.
    sampler : str, optional
        Name of the algorithm.
    seed : int, optional
        Pass it as ``rng=`` to repeat the run.
    step_sizes : ndarray of shape (chain,), optional
        The step sizes after the warm-up, in units of the estimated covariance.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> run = gr.metropolis(lambda x: -x @ x / 2, [0, 0], names=["a", "b"], draws=3000, rng=0)
    >>> run["a"].shape, run.summary().trustworthy
    ((4, 3000), True)
    """

    draws: Array
    names: tuple[str, ...]
    statistics: Mapping[str, Array] = field(default_factory=dict)
    sampler: str = "Draws"
    seed: int | None = None
    step_sizes: Array | None = None

    @property
    def acceptance_rate(self) -> float:
        """The fraction of proposals accepted; for NUTS, the mean probability. NaN if unknown."""
        return float(np.mean(self.statistics.get("acceptance_rate", np.nan)))

    @property
    def divergences(self) -> int:
        """The number of trajectories after the warm-up that diverged or reached zero density."""
        return int(np.nansum(self.statistics.get("diverging", 0)))

    def __getitem__(self, name: str) -> Array:
        if name not in self.names:
            raise KeyError(name)
        return self.draws[..., self.names.index(name)]

    def summary(self) -> DrawSummary:
        """Compute the estimates and the diagnostics.

        Returns
        -------
        DrawSummary
            As from `diagnostics.summarise`, with the sampler's own warnings first.
        """
        summary = summarise(self.draws, self.names)
        warnings = (*self._generate_warnings(summary), *summary.warnings)
        return dataclasses.replace(summary, title=self._format_title(), warnings=warnings)

    def to_dict(self, summary: DrawSummary | None = None) -> dict[str, Any]:
        """Describe the run in built-in Python types, as ``--json`` prints it.

        Parameters
        ----------
        summary : DrawSummary, optional
            The run's summary, if it is already computed.

        Returns
        -------
        dict
            The run's size, seed and statistics, and the items of ``summary.to_dict()``.
        """
        return {
            "sampler": self.sampler,
            "chains": len(self.draws),
            "draws": self.draws.shape[1],
            "seed": self.seed,
            "acceptance_rate": self.acceptance_rate,
            "divergences": self.divergences,
        } | (summary or self.summary()).to_dict()

    def plot(self) -> Figure:
        """Plot the trace, histogram and autocorrelation of the first six variables.

        Returns
        -------
        matplotlib.figure.Figure
            As from `plots.plot_run`.
        """
        from gemanrestore.plots.draws import plot_run

        return plot_run(self)

    def to_arviz(self) -> Any:
        """Convert the run for ArviZ. This requires the ``arviz`` extra.

        Returns
        -------
        xarray.DataTree
            With the groups ``posterior`` and, if there are statistics, ``sample_stats``.

        Raises
        ------
        ValueError
            If a variable is named ``chain`` or ``draw``, or its name contains a slash.
        """
        for name in self.names:
            if name in ("chain", "draw") or "/" in name:
                raise ValueError(f"ArviZ cannot store a variable named {name!r}: change names=")
        flags = ("diverging", "reached_max_treedepth")
        statistics = {k: v > 0 if k in flags else v for k, v in self.statistics.items()}
        posterior = dict(zip(self.names, np.moveaxis(self.draws, 2, 0), strict=True))
        groups = {"posterior": posterior} | ({"sample_stats": statistics} if statistics else {})
        return import_extra("arviz", "arviz").from_dict(groups)

    def __repr__(self) -> str:
        return f"<{self._format_title()}>"

    def _repr_html_(self) -> str:
        from gemanrestore.plots.canvas import render_html

        return self.summary()._repr_html_() + render_html(self.plot())

    def _format_title(self) -> str:
        parts = [format_run_size(self.draws)]
        if "acceptance_rate" in self.statistics:
            parts.append(f"acceptance rate {self.acceptance_rate:.3f}")
        if "diverging" in self.statistics:
            parts.append(f"divergences {self.divergences:,}")
        if self.seed is not None:
            parts.append(f"seed {self.seed}")
        return f"{self.sampler}: {', '.join(parts)}"

    def _generate_warnings(self, summary: DrawSummary) -> Iterator[str]:
        if self.divergences:
            yield (
                f"{self.divergences:,} of the trajectories diverged, so the chains may miss a "
                "narrow region of the density. Raise target_acceptance to 0.95 or more, or "
                "reparameterize: non-centre a hierarchy, and take the log of a positive variable."
            )
        # The other problems only reduce efficiency, so they are reported only if a check failed.
        if summary.trustworthy:
            return
        if truncated_count := int(np.nansum(self.statistics.get("reached_max_treedepth", 0))):
            yield (
                f"{truncated_count:,} of the trajectories reached the maximum tree depth. Raise "
                "max_depth or warmup. A density with an infinite integral also causes this."
            )
        if self.acceptance_rate < 0.1:
            yield "Few proposals are accepted. Try a smaller step size, or an adapted one."
        elif self.acceptance_rate > 0.85 and "Walk" in self.sampler:
            yield "Most proposals are accepted. Try a larger step size, or an adapted one."
