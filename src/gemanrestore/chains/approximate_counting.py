"""Approximate counting by MCMC, through a telescoping product."""

import math
from dataclasses import dataclass
from decimal import Decimal
from itertools import batched

import numpy as np

from gemanrestore import diagnostics
from gemanrestore._utils.formatting import Block, BlockReprMixin
from gemanrestore._utils.parallel import ThreadPool
from gemanrestore._utils.progress import report_progress, use_progress_callback
from gemanrestore._utils.validation import validate_integer
from gemanrestore.chains.arrays import Floats, get_row_indices, select_entries
from gemanrestore.chains.graph_models import GraphModel
from gemanrestore.rng import Seed, derive_stream_key, resolve_seed

MAX_UPDATES = 10**12


@dataclass(frozen=True, eq=False, repr=False)
class CountEstimate(BlockReprMixin):
    r"""The result of `estimate_count`: :math:`Z_0 \prod_k r_k`, with one ratio for each edge.

    Parameters
    ----------
    log_edgeless_count : float
        The natural logarithm of :math:`Z_0`, the count for the graph with no edges.
    ratios : ndarray, shape (edge,)
        The estimates :math:`r_k` of :math:`Z_k / Z_{k-1}`.
    errors : ndarray, shape (edge,)
        Their Monte Carlo standard errors.
    seed : int
        The seed that reproduces the estimate.

    Examples
    --------
    >>> CountEstimate(math.log(4), np.array([0.75]), np.array([0.01]), seed=0)
    About 3.000, with a 95% interval from 2.923 to 3.079 (seed 0).
    """

    log_edgeless_count: float
    ratios: Floats
    errors: Floats
    seed: int

    @property
    def log_count(self) -> float:
        """The natural logarithm of the estimate.

        Examples
        --------
        >>> round(CountEstimate(math.log(4), np.array([0.75]), np.array([0.01]), 0).log_count, 3)
        1.099
        """
        return self.log_edgeless_count + float(np.log(self.ratios).sum())

    @property
    def log_error(self) -> float:
        """The standard error of `log_count`, which approximates the count's relative error.

        Examples
        --------
        >>> round(CountEstimate(math.log(4), np.array([0.75]), np.array([0.01]), 0).log_error, 3)
        0.013
        """
        return float(np.linalg.norm(self.errors / self.ratios))

    @property
    def count(self) -> float:
        """The estimate. It is inf if it overflows a float; `log_count` is then still finite.

        Examples
        --------
        >>> round(CountEstimate(math.log(4), np.array([0.75]), np.array([0.01]), 0).count, 3)
        3.0
        """
        return float(self._compute_bound(0))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval, ``exp(log_count ± 1.96 * log_error)``.

        Examples
        --------
        >>> np.round(CountEstimate(math.log(4), np.array([0.75]), np.array([0.01]), 0).interval, 2)
        array([2.92, 3.08])
        """
        return float(self._compute_bound(-1.96)), float(self._compute_bound(1.96))

    def to_blocks(self) -> list[Block]:
        """Return one line with the estimate and its interval."""
        count, low, high = (f"{self._compute_bound(z):.4g}" for z in (0, -1.96, 1.96))
        return [f"About {count}, with a 95% interval from {low} to {high} (seed {self.seed})."]

    def _compute_bound(self, z_score: float) -> Decimal:
        return Decimal(self.log_count + z_score * self.log_error).exp()


def estimate_count(
    model: GraphModel, draws: int = 10_000, *, burn_in: int = 200, rng: Seed = None
) -> CountEstimate:
    r"""Estimate the number of a model's configurations (their total weight), with a standard error.

    Let :math:`Z_k` be the count when only the first k of the m edges are present. Then

    .. math:: Z_m = Z_0 \prod_{k=1}^m Z_k / Z_{k-1}.

    :math:`Z_0` is known, and :math:`Z_k / Z_{k-1}` is the probability that a random configuration
    on k - 1 edges has no conflict across edge k. One Gibbs run estimates each ratio.

    Parameters
    ----------
    model : HardCore or Colourings
        The model to count.
    draws : int, default 10000
        The number of recorded sweeps for each edge, at least 100.
    burn_in : int, default 200
        The number of initial sweeps to discard for each edge.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    CountEstimate
        The estimate and its confidence interval, which assumes that each run has mixed.

    References
    ----------
    .. [1] O. Häggström, "Finite Markov Chains and Algorithmic Applications", Cambridge University
           Press, 2002, chapter 9.

    Examples
    --------
    >>> from gemanrestore.chains import Graph, HardCore
    >>> low, high = estimate_count(HardCore(Graph.grid(3, 3)), rng=0).interval
    >>> low < 63 < high
    True
    """
    seed, edges, size = resolve_seed(rng), model.graph.edges, model.graph.size
    draws = validate_integer("draws", draws, 100, 10**7)
    burn_in = validate_integer("burn_in", burn_in)
    if (update_count := len(edges) * size * (draws + burn_in)) > MAX_UPDATES:
        raise ValueError(f"{update_count:.1e} updates are required; the limit is {MAX_UPDATES:.0e}")
    adjacency = model.graph.adjacency
    smaller, larger = np.sort([get_row_indices(adjacency), adjacency.indices], axis=0)
    edge_indices = np.searchsorted(edges @ [size, 1], larger * size + smaller)  # of stored entries
    ratios, errors = np.empty((2, len(edges)))
    with ThreadPool() as pool:
        for batch in map(list, batched(range(len(edges)), 4 * pool.thread_count, strict=False)):
            runs = []
            for k in batch:  # the run on the edges before k records the endpoints of edge k
                keys = [derive_stream_key(seed, "counting", k)]
                subgraph = select_entries(adjacency, edge_indices < k)
                runs += model._create_runs(subgraph, edges[k], keys)
            with use_progress_callback(None):
                pairs = model._sample_runs(runs, burn_in, draws, pool)
            is_feasible = ~model.conflicts[pairs[..., 0], pairs[..., 1]]
            ratios[batch] = is_feasible.mean(axis=1)
            # With no observed conflict, the ratio is still known only to about 1 / draws.
            errors[batch] = np.fmax(diagnostics.mcse(is_feasible.T[None]), 1 / draws)
            report_progress("Counting", batch[-1] + 1, len(edges))
    if not ratios.all():
        u, v = (model.graph.vertices[index] for index in edges[np.argmin(ratios)])
        raise ValueError(f"every draw has a conflict on the edge {v!r}-{u!r}: the count may be 0")
    return CountEstimate(size * math.log(sum(model.weights)), ratios, errors, seed)
