"""Convergence diagnostics: R-hat, effective sample size (ESS) and Monte Carlo standard error.

Every function takes draws shaped (chain, draw, ...), and is independent of the sampler.
"""

from gemanrestore.diagnostics.convergence import autocorrelation, ess, mcse, rhat
from gemanrestore.diagnostics.summary import DrawSummary, summarise

__all__ = ["DrawSummary", "autocorrelation", "ess", "mcse", "rhat", "summarise"]
