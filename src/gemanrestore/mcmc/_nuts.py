"""The No-U-Turn sampler (NUTS), in its multinomial form.

The trajectory doubles, forwards or backwards at random, until some subtree makes a U-turn. The tree
is built without recursion: each new point is pushed on a stack as a subtree of its own, and
subtrees of equal size merge like the carries of a binary counter.
"""

import math
from typing import NamedTuple, Unpack

from numpy.typing import ArrayLike

from gemanrestore._jit import jit_inline
from gemanrestore._jit.function_pointers import Function
from gemanrestore._utils.validation import validate_integer
from gemanrestore.mcmc import vectors
from gemanrestore.mcmc._hmc import MassMatrix, run_hamiltonian
from gemanrestore.mcmc.integrator import compute_energy, take_leapfrog_step
from gemanrestore.mcmc.loop import Statistics
from gemanrestore.mcmc.result import SamplingResult
from gemanrestore.mcmc.runner import Runner, RunOptions
from gemanrestore.mcmc.state import ChainState, Point, allocate_point, copy_point
from gemanrestore.mcmc.target_validation import UserTarget
from gemanrestore.mcmc.vectors import Array

_MAX_LOG_WEIGHT = 650.0  # prevents overflow in exp(); reached only far from equilibrium


class SubtreeStack(NamedTuple):
    """Arrays with one row for each subtree. Row 0 is the trajectory before the current doubling."""

    first_momenta: Array
    last_momenta: Array
    momentum_sums: Array


class NUTSKernel(NamedTuple):
    """The NUTS transition kernel. ``state.proposed`` is the end of the trajectory that grows."""

    opposite_end: Point
    candidate: Point  # the point selected from the current doubling
    subtrees: SubtreeStack

    def take_step(self, state: ChainState, step_size: float, statistics: Statistics) -> float:
        """Build a trajectory, and select one of its points with weights exp(-H)."""
        current, end, momentum = state.current, state.proposed, state.auxiliary
        subtrees = self.subtrees
        vectors.fill_normal(momentum, state.rng)
        initial_energy = statistics.energy = compute_energy(current, momentum)
        copy_point(end, current)
        copy_point(self.opposite_end, current)
        _store_leaf(subtrees, 0, momentum)
        total_weight, acceptance_sum, step_count, is_terminated = 1.0, 0.0, 0, False

        for depth in range(len(subtrees.momentum_sums) - 1):
            if state.rng.random() < 0.5:  # reverse the direction
                step_size = -step_size
                vectors.swap(end.position, self.opposite_end.position)
                vectors.swap(end.gradient, self.opposite_end.gradient)
                vectors.swap(subtrees.first_momenta[0], subtrees.last_momenta[0])
                vectors.copy(momentum, subtrees.last_momenta[0])
            subtree_weight, candidate_energy_error, top = 0.0, 0.0, 0
            for leaf in range(1 << depth):
                energy_error = take_leapfrog_step(state, step_size, initial_energy)
                step_count += 1
                is_terminated = energy_error == math.inf
                if is_terminated:
                    statistics.diverging += 1
                    break
                log_weight = -energy_error if energy_error > -_MAX_LOG_WEIGHT else _MAX_LOG_WEIGHT
                leaf_weight = math.exp(log_weight)
                acceptance_sum += leaf_weight if energy_error > 0 else 1.0
                subtree_weight += leaf_weight
                if state.rng.random() * subtree_weight < leaf_weight:
                    copy_point(self.candidate, end)
                    candidate_energy_error = energy_error
                top += 1
                _store_leaf(subtrees, top, momentum)
                carries = leaf
                while carries & 1 and not is_terminated:
                    is_terminated = _merge_subtrees(subtrees, top, carries == leaf)
                    top, carries = top - 1, carries >> 1
                if is_terminated:
                    break
            if is_terminated:
                break
            # Biased progressive sampling favours the new half, and keeps the target invariant.
            if state.rng.random() * total_weight < subtree_weight:
                copy_point(current, self.candidate)
                statistics.energy = initial_energy + candidate_energy_error
            total_weight += subtree_weight
            is_terminated = _merge_subtrees(subtrees, 1, depth == 0)
            if is_terminated:
                break

        statistics.acceptance_rate += acceptance_sum / step_count
        statistics.lp = current.log_density[0]
        statistics.n_steps += step_count
        statistics.reached_max_treedepth += not is_terminated
        return acceptance_sum / step_count


@jit_inline(forceinline=True)
def _store_leaf(subtrees: SubtreeStack, index: int, momentum: Array) -> None:
    for momenta in subtrees:
        vectors.copy(momenta[index], momentum)


@jit_inline(forceinline=True)
def _merge_subtrees(subtrees: SubtreeStack, top: int, are_leaves: bool) -> bool:
    """Append subtree `top` to the one below it, and return whether the result makes a U-turn."""
    first, last, sums = subtrees
    old_first, old_last, old_sum = first[top - 1], last[top - 1], sums[top - 1]
    # Each half is also tested with the nearest point of the other, or a full orbit could be missed.
    is_turning = not are_leaves and (
        _is_turning(old_first, old_sum, first[top]) or _is_turning(last[top], sums[top], old_last)
    )
    vectors.add_scaled(old_sum, 1.0, sums[top])
    vectors.copy(old_last, last[top])
    return is_turning or vectors.dot(old_sum, old_first) <= 0 or vectors.dot(old_sum, old_last) <= 0


@jit_inline(forceinline=True)
def _is_turning(far_end: Array, total: Array, adjacent: Array) -> bool:
    """Apply the U-turn criterion to a subtree, of momentum sum `total`, and one adjacent point."""
    return (
        vectors.dot_sum(total, adjacent, far_end) <= 0
        or vectors.dot_sum(total, adjacent, adjacent) <= 0
    )


def nuts(
    log_density: Function,
    x0: ArrayLike,
    *,
    gradient: Function | None = None,
    step_size: float | None = None,
    mass_matrix: MassMatrix = "auto",
    target_acceptance: float = 0.8,
    max_depth: int = 10,
    **options: Unpack[RunOptions],
) -> SamplingResult:
    r"""Sample a smooth density by the No-U-Turn sampler: HMC with adaptive trajectory lengths.

    A trajectory doubles until the momentum at one end opposes the sum of its momenta. The next
    draw is one of its points, selected with weights :math:`e^{-H}`.

    Parameters
    ----------
    log_density : callable or Formula
        As for `metropolis`. A trajectory that reaches -inf counts as a divergence.
    x0 : array_like of shape (dimension,) or (chain, dimension)
        As for `metropolis`.
    gradient : callable, optional
        Gradient of the log density, which is checked once at the start. By default, central
        differences. The chains run compiled if both functions are.
    step_size : float, optional
        Leapfrog step size. If it is specified, nothing is adapted, and the mass matrix is the
        identity.
    mass_matrix : {"auto", "diagonal", "dense"}, default "auto"
        Structure of the matrix that the warm-up estimates. "auto" is dense if the correlations are
        strong enough to shorten the trajectories.
    target_acceptance : float, default 0.8
        Acceptance rate that the warm-up aims for. A higher one gives smaller steps and fewer
        divergences.
    max_depth : int, default 10
        A trajectory has fewer than ``2**max_depth`` steps.
    **options
        `draws`, `warmup`, `chains`, `thin`, `names`, `rng` and `workers`, as for `metropolis`.

    Returns
    -------
    SamplingResult
        The draws, shaped (chain, draw, dimension), with their statistics.

    References
    ----------
    .. [1] M. D. Hoffman and A. Gelman, "The No-U-Turn Sampler: Adaptively Setting Path Lengths in
           Hamiltonian Monte Carlo", JMLR 15, 1593-1623, 2014.
    .. [2] M. Betancourt, "A Conceptual Introduction to Hamiltonian Monte Carlo",
           arXiv:1701.02434, 2017.

    Examples
    --------
    >>> run = nuts(lambda x: -x @ x / 2, [0, 0], gradient=lambda x: -x, chains=1, rng=0)
    >>> round(run.draws.var()), run.divergences
    (1, 0)
    """
    stack_size = validate_integer("max_depth", max_depth, 1, 20) + 1
    runner = Runner(x0, UserTarget(log_density, gradient), options)
    dimension = runner.dimension

    def create_kernel() -> NUTSKernel:
        stack = vectors.allocate_workspace(3 * stack_size * dimension).reshape(
            3, stack_size, dimension
        )
        points = allocate_point(dimension), allocate_point(dimension)
        return NUTSKernel(*points, SubtreeStack(*stack))

    return run_hamiltonian("NUTS", create_kernel, runner, step_size, mass_matrix, target_acceptance)
