"""Rank normalization: replace each draw by the normal quantile of its rank.

``scipy.stats.rankdata`` is not used, because its import takes longer than most diagnoses.
"""

import functools
import statistics

import numpy as np

from gemanrestore.diagnostics.validation import Array


def compute_normal_scores(x: Array) -> Array:
    """Return Phi^-1((rank - 3/8) / (S + 1/4)) among the S draws of each x[i]. Ties are averaged."""
    size = x[0].size
    order = np.argsort(x.reshape(-1, size))
    order += np.arange(0, x.size, size)[:, None]
    sorted_values = x.take(order)
    is_new_value = np.ones(sorted_values.shape, bool)
    is_new_value[:, 1:] = sorted_values[:, 1:] != sorted_values[:, :-1]
    scores, table = np.empty(x.size), _tabulate_scores(size)
    if is_new_value.all():
        scores[order] = table[::2]
    else:
        starts = np.flatnonzero(is_new_value)
        tie_counts = np.diff(starts, append=x.size)
        scores[order.ravel()] = table[2 * (starts % size) + tie_counts - 1].repeat(tie_counts)
    return scores.reshape(x.shape)


@functools.lru_cache(maxsize=1)
def _tabulate_scores(size: int) -> Array:
    """Return the scores of ranks 1, 1.5, 2, ..., `size`."""
    probabilities = (1 + np.arange(size) / 2 - 3 / 8) / (size + 1 / 4)
    if size < 200_000:  # then this loop takes less time than importing SciPy
        lower_half = np.array(list(map(statistics.NormalDist().inv_cdf, probabilities.tolist())))
    else:
        from scipy.special import ndtri

        lower_half = ndtri(probabilities)
    return np.concatenate([lower_half, -lower_half[-2::-1]])
