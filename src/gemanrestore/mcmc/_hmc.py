"""Hamiltonian Monte Carlo (HMC), and the set-up that NUTS shares with it."""

import functools
import math
from collections.abc import Callable
from typing import Literal, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from gemanrestore._jit.function_pointers import Function
from gemanrestore._utils import validation
from gemanrestore.mcmc.initialization import jitter_uniformly
from gemanrestore.mcmc.integrator import compute_energy, take_leapfrog_step
from gemanrestore.mcmc.loop import HMC_STATISTICS, NUTS_STATISTICS, Kernel, Statistics
from gemanrestore.mcmc.mass_matrix_adaptation import estimate_metric_from_gradients
from gemanrestore.mcmc.result import SamplingResult
from gemanrestore.mcmc.runner import Chain, Runner, RunOptions
from gemanrestore.mcmc.state import ChainState, copy_point
from gemanrestore.mcmc.step_size_adaptation import AdaptationConfig
from gemanrestore.mcmc.target_validation import UserTarget
from gemanrestore.mcmc.vectors import fill_normal

type MassMatrix = Literal["auto", "diagonal", "dense"]

TARGET_ACCEPTANCE_RANGE = 0.01, 0.9999
_MAX_RANDOM_STEPS = 256


class HMCKernel(NamedTuple):
    """The HMC transition kernel."""

    step_count: int  # 0 for a random number
    step_size_jitter: float

    def take_step(self, state: ChainState, step_size: float, statistics: Statistics) -> float:
        """Integrate from a new momentum, and accept with probability min(1, exp(H_0 - H))."""
        fill_normal(state.auxiliary, state.rng)
        copy_point(state.proposed, state.current)
        initial_energy = statistics.energy = compute_energy(state.current, state.auxiliary)
        # Trajectories of one fixed length could be periodic, and always return to their start.
        step_size *= 1 + self.step_size_jitter * (2 * state.rng.random() - 1)
        is_below_limit = step_size * _MAX_RANDOM_STEPS > math.pi
        max_step_count = math.pi / step_size if is_below_limit else _MAX_RANDOM_STEPS
        energy_error = 0.0
        for _ in range(self.step_count or 1 + int(state.rng.random() * max_step_count)):
            energy_error = take_leapfrog_step(state, step_size, initial_energy)
            statistics.n_steps += 1
            if energy_error == math.inf:
                statistics.diverging += 1
                break
        acceptance_probability = math.exp(-energy_error) if energy_error > 0 else 1.0
        if state.rng.random() < acceptance_probability:
            copy_point(state.current, state.proposed)
            statistics.acceptance_rate += 1
            statistics.energy += energy_error
        statistics.lp = state.current.log_density[0]
        return acceptance_probability


def hmc(
    log_density: Function,
    x0: ArrayLike,
    *,
    gradient: Function | None = None,
    steps: int | None = None,
    step_size: float | None = None,
    mass_matrix: MassMatrix = "auto",
    target_acceptance: float = 0.8,
    **options: Unpack[RunOptions],
) -> SamplingResult:
    r"""Sample a smooth density by Hamiltonian Monte Carlo.

    A step draws a standard normal momentum r, integrates the dynamics of
    :math:`H = -\log p(x) + r \cdot r / 2` by the leapfrog method, and accepts the end point with
    probability :math:`\min(1, e^{-\Delta H})`.

    Parameters
    ----------
    log_density : callable or Formula
        As for `nuts`.
    x0 : array_like of shape (dimension,) or (chain, dimension)
        As for `metropolis`.
    gradient : callable, optional
        As for `nuts`.
    steps : int, optional
        Number of leapfrog steps in a trajectory. By default it is random, and the trajectory lasts
        up to half a period of a standard normal target.
    step_size : float, optional
        As for `nuts`.
    mass_matrix : {"auto", "diagonal", "dense"}, default "auto"
        As for `nuts`.
    target_acceptance : float, default 0.8
        As for `nuts`.
    **options
        `draws`, `warmup`, `chains`, `thin`, `names`, `rng` and `workers`, as for `metropolis`.

    Returns
    -------
    SamplingResult
        The draws, shaped (chain, draw, dimension), with their statistics.

    References
    ----------
    .. [1] S. Duane, A. D. Kennedy, B. J. Pendleton and D. Roweth, "Hybrid Monte Carlo",
           Physics Letters B 195(2), 216-222, 1987.

    Examples
    --------
    >>> run = hmc(lambda x: -x @ x / 2, [0, 0], gradient=lambda x: -x, chains=1, rng=0)
    >>> round(run.draws.var())
    1
    """
    step_count = 0 if steps is None else validation.validate_integer("steps", steps, 1, 2**20)
    kernel = HMCKernel(step_count, 0.2 if step_size is None else 0.0)
    runner = Runner(x0, UserTarget(log_density, gradient), options)
    return run_hamiltonian("HMC", lambda: kernel, runner, step_size, mass_matrix, target_acceptance)


@np.errstate(all="ignore")
def run_hamiltonian(
    title: str,
    create_kernel: Callable[[], Kernel],
    runner: Runner,
    step_size: float | None,
    mass_matrix: MassMatrix,
    target_acceptance: float,
) -> SamplingResult:
    """Configure the adaptation, and run a kernel from `create_kernel` in each chain."""
    acceptance = validation.validate_float(
        "target_acceptance", target_acceptance, *TARGET_ACCEPTANCE_RANGE
    )
    validation.validate_choice("mass_matrix", mass_matrix, ("auto", "diagonal", "dense"))
    update_metric = functools.partial(estimate_metric_from_gradients, mass_matrix=mass_matrix)
    fixed = step_size is not None and AdaptationConfig(
        validation.validate_positive("step_size", step_size)
    )
    chains = []
    for state in runner.create_states(jitter_uniformly, uses_gradient=True):
        # The first leapfrog step should change the position by less than about 1.
        gradient_norm = np.abs(state.current.gradient).max()
        initial_step_size = 0.5 / math.sqrt(math.sqrt(runner.dimension) + gradient_norm)
        config = fixed or AdaptationConfig(initial_step_size, acceptance, 0.1, update_metric)
        chains.append(Chain(create_kernel(), state, config))
    statistic_names = NUTS_STATISTICS if title == "NUTS" else HMC_STATISTICS
    return runner.run_chains(title, chains, statistic_names)
