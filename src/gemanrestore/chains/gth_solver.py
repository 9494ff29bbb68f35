"""Linear systems in I - Q, where Q holds the transitions within a transient set of states.

The method is the Gaussian elimination of Grassmann, Taksar and Heyman (GTH, 1985). Eliminating
state k gives the chain censored to the remaining states:

    Q_ij <- Q_ij + Q_ik Q_kj / s_k,    s_k = the probability of leaving k for any other state.

The pivot s_k is computed as a sum, never as 1 - Q_kk. There is no cancellation, so a probability of
1e-130 has the same relative accuracy as one of 1/2. The elimination is blocked, to use matrix
products. If those underflow or overflow, it is repeated on logarithms.

Throughout, `transitions` is Q, and `exits` is each state's probability of leaving the set.
"""

import numpy as np
from scipy.linalg import blas

from gemanrestore._utils.progress import report_progress
from gemanrestore.chains.arrays import Floats

MAX_UNBLOCKED_STATES = 32


@np.errstate(all="ignore")
def solve_expected_rewards(transitions: Floats, exits: Floats, rewards: Floats) -> Floats:
    """Return (I - Q)^-1 R: from each state, the expected sum of each column of R until the exit."""
    factors, max_exit_time = _factorize(transitions, exits)
    totals = _solve_lu(factors, rewards)
    if _is_free_of_underflow(totals, max_exit_time):
        return totals
    return np.exp(_solve_log_lu(*_factorize_logs(transitions, exits), np.log(rewards)))


@np.errstate(all="ignore")
def solve_stationary(matrix: Floats) -> Floats:
    """Return the stationary distribution of an irreducible chain with two or more states.

    It is proportional to the expected visits between two returns to a reference state.
    """
    reference = int(np.argmax(matrix.sum(axis=0)))  # a probable state limits the dynamic range
    other_rows = np.delete(matrix, reference, axis=0)
    transitions, exits = np.delete(other_rows, reference, axis=1), other_rows[:, reference]
    first_step = np.delete(matrix[reference], reference)
    factors, max_exit_time = _factorize(transitions, exits)
    visits = blas.dtrsv(factors, first_step, trans=1, diag=1)
    visits = np.insert(blas.dtrsv(factors, visits, trans=1, lower=1), reference, 1)
    if not _is_free_of_underflow(visits, max_exit_time):
        lower, upper = _factorize_logs(transitions, exits)
        log_visits = _solve_log_lu(upper.T, lower.T, np.log(first_step)[:, None])
        log_visits = np.insert(log_visits, reference, 0)
        visits = np.exp(log_visits - log_visits.max())
    return np.asarray(visits / visits.sum())


def _is_free_of_underflow(solution: Floats, max_exit_time: float) -> bool:
    """Return whether all entries down to 1e-260 of the largest are unaffected by underflow.

    Underflow perturbs Q by about 1e-308, which the solution amplifies by `max_exit_time`.
    """
    min_ratio = np.maximum(solution.min() / solution.max(), 1e-260)
    return bool(np.isfinite(solution).all() and max_exit_time * 1e-290 <= min_ratio)


def _factorize(transitions: Floats, exits: Floats) -> tuple[Floats, float]:
    """Return L and U of I - Q = LU in one array, and the largest mean exit time."""
    factors = np.negative(transitions, order="F")
    _eliminate_states(factors, exits)
    return factors, _solve_lu(factors, np.ones((len(factors), 1))).max()


def _solve_lu(factors: Floats, right_side: Floats) -> Floats:
    return np.asarray(blas.dtrsm(1, factors, blas.dtrsm(1, factors, right_side, lower=1), diag=1))


def _eliminate_states(block: Floats, exits: Floats) -> None:
    """Factorize `block` in place. No off-diagonal entry is positive, so no subtraction cancels."""
    size = len(block)
    if size <= MAX_UNBLOCKED_STATES:
        rows = np.column_stack([block, -exits])
        for k in range(size):
            pivot_row = rows[k, k + 1 :]
            rows[k, k] = pivot = -pivot_row.sum()
            pivot_row /= pivot
            rows[k + 1 :, k + 1 :] -= rows[k + 1 :, k, None] * pivot_row
        block[:] = rows[:, :-1]
        return
    head, tail = slice(size // 2), slice(size // 2, size)
    leading_block = np.asfortranarray(block[head, head])
    _eliminate_states(leading_block, exits[head] - block[head, tail].sum(axis=1))
    upper = blas.dtrsm(1, leading_block, block[head, tail], lower=1)
    lower = blas.dtrsm(1, leading_block, block[tail, head], side=1, diag=1)
    schur_complement = blas.dgemm(-1, lower, upper, beta=1, c=block[tail, tail])
    head_exits = blas.dtrsv(leading_block, exits[head], lower=1)
    _eliminate_states(schur_complement, blas.dgemv(-1, lower, head_exits, beta=1, y=exits[tail]))
    block[head, head], block[head, tail] = leading_block, upper
    block[tail, head], block[tail, tail] = lower, schur_complement


def _factorize_logs(transitions: Floats, exits: Floats) -> tuple[Floats, Floats]:
    """Return log |L| and log |U|, each with its own diagonal."""
    logs = np.log(np.column_stack([transitions, exits]))
    for k in range(len(logs)):
        rows = k + 1 + np.flatnonzero(logs[k + 1 :, k] > -np.inf)
        columns = k + 1 + np.flatnonzero(logs[k, k + 1 :] > -np.inf)
        logs[k, k] = np.logaddexp.reduce(logs[k, columns])
        logs[k, columns] -= logs[k, k]
        cells = np.ix_(rows, columns)
        logs[cells] = np.logaddexp(logs[cells], logs[rows, k, None] + logs[k, columns])
        report_progress("Eliminating states", k + 1, len(logs))
    lower, upper = logs[:, :-1], logs[:, :-1].copy()
    np.fill_diagonal(upper, 0)
    return lower, upper


def _solve_log_lu(lower: Floats, upper: Floats, logs: Floats) -> Floats:
    """Apply forward and back substitution to `logs` in place, reading one triangle per factor."""
    for factor, values in (lower, logs), (upper[::-1, ::-1], logs[::-1]):
        for k in range(len(factor)):
            nonzero = np.flatnonzero(factor[k, :k] > -np.inf)
            total = np.logaddexp.reduce(factor[k, nonzero, None] + values[nonzero], initial=-np.inf)
            values[k] = np.logaddexp(values[k], total) - factor[k, k]
    return logs
