"""The leapfrog integrator of Hamiltonian dynamics, for HMC and NUTS.

With inverse mass matrix L L^T, the momentum p is stored as r = L^T p. It is then standard normal,
and the energy is H = -log p(x) + r.r / 2.
"""

import math

from gemanrestore._jit import jit_inline
from gemanrestore.mcmc.state import ChainState, Point
from gemanrestore.mcmc.target import (
    Target,
    TargetEvaluationError,
    evaluate_gradient,
    evaluate_log_density,
)
from gemanrestore.mcmc.vectors import Array, add_product, add_transposed_product, dot

DIVERGENCE_THRESHOLD = 1000.0  # of the energy error
OVERFLOW_LOG_DENSITY_DROP = 500.0  # below 745, where exp() underflows


@jit_inline(forceinline=True)
def compute_energy(point: Point, momentum: Array) -> float:
    """Return H = -log p(x) + r.r / 2."""
    return dot(momentum, momentum) / 2 - point.log_density[0]  # type: ignore[no-any-return]


@jit_inline(forceinline=True)
def take_leapfrog_step(state: ChainState, step_size: float, initial_energy: float) -> float:
    """Advance ``state.proposed`` and the momentum, and return the energy error H - H_0.

    The error is infinite after a divergence, which includes leaving the support.
    """
    current, proposed, momentum, factor, target, _ = state
    position, gradient = proposed.position, proposed.gradient
    add_transposed_product(momentum, step_size / 2, factor, gradient)
    add_product(position, step_size, factor, momentum)
    log_p = proposed.log_density[0] = evaluate_log_density(target, position)
    if -log_p - initial_energy > DIVERGENCE_THRESHOLD:
        return math.inf
    if not (log_p < math.inf and evaluate_gradient(target, position, gradient)):
        threshold = -initial_energy - OVERFLOW_LOG_DENSITY_DROP
        if _is_overflow_divergence(target, current.position, position, threshold, gradient):
            return math.inf
        raise TargetEvaluationError("the log density or its gradient failed")
    add_transposed_product(momentum, step_size / 2, factor, gradient)
    energy_error = compute_energy(proposed, momentum) - initial_energy
    return energy_error if energy_error <= DIVERGENCE_THRESHOLD else math.inf


@jit_inline()
def _is_overflow_divergence(
    target: Target, valid: Array, invalid: Array, threshold: float, scratch: Array
) -> bool:
    """Return whether log p falls below `threshold` between a `valid` and an `invalid` position.

    If so, the failure is an overflow in a region of negligible probability. If not, it is an error
    in the user's function, and rejecting the position would change the sampled distribution.
    """
    if not math.isfinite(dot(invalid, invalid)):
        return True
    low, high, fraction = 0.0, 1.0, 1.0
    for _ in range(600):  # bisection
        for i in range(scratch.size):
            scratch[i] = valid[i] + fraction * (invalid[i] - valid[i])
        log_p = evaluate_log_density(target, scratch)
        if log_p < threshold:
            return True
        low, high = (fraction, high) if log_p < math.inf else (low, fraction)
        if high - low < 1e-3 * high:
            break
        fraction = (low + high) / 2
    return False
