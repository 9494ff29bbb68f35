"""Example chains, and reference solutions in rational arithmetic."""

from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

FOUR_STATES = [[0.2, 0.5, 0.2, 0.1], [0.1, 0.6, 0.2, 0.1], [0.3, 0.3, 0.3, 0.1], [0, 0, 0, 1]]


@st.composite
def transition_matrices(
    draw, scales=(0, 0, 14, 130), structures=("irreducible", "reducible", "periodic")
):
    """Generate small random chains, some of whose entries are as small as 10^-scale."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    size, structure = draw(st.integers(2, 8)), draw(st.sampled_from(structures))
    pattern = rng.random((size, size)) < (0.2 if structure == "reducible" else 0.4)
    if structure == "periodic":
        period = draw(st.integers(2, size))
        phase = np.arange(size) % period
        allowed = (phase[:, None] + 1) % period == phase
        pattern &= allowed
        pattern[range(size), allowed.argmax(axis=1)] = True
    elif structure == "irreducible":
        pattern[range(size), np.roll(range(size), 1)] = True
    pattern |= np.diag(~pattern.any(axis=1))
    magnitudes = 10.0 ** -(draw(st.sampled_from(scales)) * rng.integers(0, 2, (size, size)))
    weights = pattern * rng.uniform(0.1, 1, (size, size)) * magnitudes
    order = rng.permutation(size)
    return (weights / weights.sum(axis=1, keepdims=True))[np.ix_(order, order)]


def build_birth_death_matrix(p_up, p_down):
    """Return P with P[k, k + 1] = p_up[k] and P[k + 1, k] = p_down[k]."""
    matrix = np.diag(p_up, 1) + np.diag(p_down, -1)
    return matrix + np.diag((1 - matrix.sum(axis=1)).clip(0))


def compute_reachability(matrix):
    steps = (np.eye(len(matrix)) + (matrix > 0)).astype(bool)
    return np.linalg.matrix_power(steps, len(matrix))


def subtract_from_identity(matrix):
    """Return I - P as fractions, with rows that sum to exactly 0."""
    exact = -np.vectorize(Fraction, otypes=[object])(matrix)
    return exact - np.diag(exact.sum(axis=1))


def solve_linear_system(system, right_side):
    rows = np.column_stack([system, right_side]) * Fraction(1)
    for k in range(len(rows)):
        pivot = next(i for i in range(k, len(rows)) if rows[i, k])
        rows[[k, pivot]] = rows[[pivot, k]]
        row = rows[k] / rows[k, k]
        rows -= np.outer(rows[:, k], row)
        rows[k] = row
    return np.array([float(x) if x < 10**308 else np.inf for x in rows[:, -1]])


def solve_stationary(matrix):
    """Return the stationary distribution of an irreducible chain, by rational arithmetic."""
    system = subtract_from_identity(matrix).T
    system[0] = 1
    return solve_linear_system(system, [1] + [0] * (len(matrix) - 1))


def compute_chi_square_p_value(counts, distribution):
    """Return the p-value of Pearson's goodness-of-fit test."""
    from scipy.special import chdtrc

    counts, distribution = np.asarray(counts), np.asarray(distribution)
    if counts[distribution == 0].any():
        return 0.0
    counts, expected = counts[distribution > 0], distribution[distribution > 0] * counts.sum()
    return chdtrc(len(counts) - 1, ((counts - expected) ** 2 / expected).sum())
