"""The distribution at time t, pi_t = pi_0 P^t, and its convergence to stationarity."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

import numpy as np
from numpy.typing import ArrayLike

from gemanrestore._utils.progress import report_progress
from gemanrestore.chains.arrays import MAX_DENSE_STATES, Floats, Matrix, normalize_rows, to_dense
from gemanrestore.chains.labels import align_distributions
from gemanrestore.chains.validation import validate_real_array

MAX_SQUARINGS = 1100  # 2^1100 exceeds the reciprocal of the smallest positive float
MAX_STORED_POWER_BYTES = 2**28
MAX_SPARSE_OPERATIONS = 10**12


def total_variation(first: ArrayLike, second: ArrayLike) -> Floats:
    r"""Compute the total-variation distance :math:`\frac12 \sum_i |p_i - q_i|`.

    Parameters
    ----------
    first, second : array_like, shape (..., state)
        The distributions p and q. Leading axes are broadcast. Two pandas objects are aligned by
        label, and a state that one of them lacks has probability 0 there.

    Returns
    -------
    float or ndarray of shape (...)
        The distance, from 0 to 1.

    Examples
    --------
    >>> float(total_variation([0.5, 0.5], [1, 0]))
    0.5
    """
    first, second = align_distributions(first, second)
    p, q = validate_real_array("first", first), validate_real_array("second", second)
    if not p.ndim or p.shape[-1:] != q.shape[-1:]:
        raise ValueError(f"the last axes must have equal length; got shapes {p.shape}, {q.shape}")
    distance: Floats = abs(np.subtract(p, q, dtype=float)).sum(axis=-1) / 2
    return distance


def iterate_squares(matrix: Floats) -> Iterator[Floats]:
    """Yield P, P^2, P^4, ... Rows are normalized, as squaring doubles the error of their sums."""
    while True:
        yield matrix
        matrix = normalize_rows(matrix @ matrix)


def evolve_distributions(matrix: Matrix, pi: Floats, times: Sequence[int]) -> Iterator[Floats]:
    """Yield ``pi @ P^t`` at each of the sorted `times`, by single steps or, if faster, squaring."""
    size = matrix.shape[0]
    step_cost, product_cost = matrix.size * (pi.size // size) + 20_000, size**3 // 10 + 40_000
    max_steps = MAX_SPARSE_OPERATIONS // step_cost
    if size > MAX_DENSE_STATES and max(times, default=0) > max_steps:
        raise ValueError(f"steps must be at most {max_steps:,} for this chain; got {times[-1]:,}")

    @functools.lru_cache(2)  # evenly spaced times have at most two distinct intervals
    def compute_power(steps: int) -> Floats:
        squares = enumerate(islice(iterate_squares(to_dense(matrix, "P^t")), steps.bit_length()))
        return functools.reduce(np.matmul, (square for bit, square in squares if steps >> bit & 1))

    interval_counts = Counter(stop - start for start, stop in pairwise([0, *times]))
    for start, stop in pairwise([0, *times]):
        interval = stop - start
        stepping_cost = interval * step_cost * interval_counts[interval]
        if size <= MAX_DENSE_STATES and interval.bit_length() * product_cost < stepping_cost:
            pi = pi @ compute_power(interval) if interval > 1 else pi @ matrix
        else:
            for step in range(start, stop):
                pi = pi @ matrix
                report_progress("Computing the distribution", step + 1, times[-1])
        yield pi


def compute_mixing_time(matrix: Floats, stationary: Floats, epsilon: float) -> int:
    """Return the first t with d(t) <= epsilon, by binary search: d is non-increasing."""

    def is_mixed(power: Floats) -> bool:
        return bool(total_variation(power, stationary).max() <= epsilon + 1e-15)

    if is_mixed(unmixed_power := np.eye(len(matrix))):
        return 0
    squares = enumerate(islice(iterate_squares(matrix), MAX_SQUARINGS))
    bit_count = next((bit for bit, square in squares if is_mixed(square)), None)
    if bit_count is None:
        raise ValueError("the mixing time is beyond the range or the precision of a float")
    unmixed_time = 0
    for index, square in enumerate(_iterate_squares_reversed(matrix, bit_count), 1):
        if not is_mixed(candidate := unmixed_power @ square if unmixed_time else square):
            unmixed_power, unmixed_time = candidate, unmixed_time + (1 << bit_count - index)
        report_progress("Computing the mixing time", index, bit_count)
    return unmixed_time + 1


def _iterate_squares_reversed(matrix: Floats, count: int) -> Iterator[Floats]:
    """Yield the first `count` squares in reverse, recomputing those beyond the memory limit."""
    if count <= 1 or count * matrix.nbytes <= MAX_STORED_POWER_BYTES:
        yield from reversed(list(islice(iterate_squares(matrix), count)))
    else:
        half = count // 2
        middle_power = next(islice(iterate_squares(matrix), half, None))
        yield from _iterate_squares_reversed(middle_power, count - half)
        yield from _iterate_squares_reversed(matrix, half)
