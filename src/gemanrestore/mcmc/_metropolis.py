"""The Metropolis-Hastings algorithm."""

import math
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from gemanrestore._jit.function_pointers import Function, FunctionPointer, call, get_address
from gemanrestore.mcmc.loop import METROPOLIS_STATISTICS, Statistics
from gemanrestore.mcmc.proposals import Proposal, ProposalPointers, RandomWalk, propose_random_walk
from gemanrestore.mcmc.result import SamplingResult
from gemanrestore.mcmc.runner import Chain, Runner, RunOptions
from gemanrestore.mcmc.state import ChainState, copy_point
from gemanrestore.mcmc.target import TargetEvaluationError, evaluate_log_density
from gemanrestore.mcmc.target_validation import UserTarget


class MetropolisKernel(NamedTuple):
    """The Metropolis-Hastings transition kernel."""

    propose: FunctionPointer  # null for a random walk, which is inlined for speed
    proposal_pointers: ProposalPointers
    uses_gradient: bool

    def take_step(self, state: ChainState, step_size: float, statistics: Statistics) -> float:
        """Propose y, and accept it with probability min(1, p(y) q(x | y) / (p(x) q(y | x)))."""
        current, proposed = state.current, state.proposed
        if self.propose:
            log_hastings_ratio = call(self.propose, state, step_size, self.proposal_pointers)
        else:
            log_hastings_ratio = propose_random_walk(state, step_size, self.proposal_pointers)
        log_p = proposed.log_density[0] = evaluate_log_density(state.target, proposed.position)
        acceptance_probability = 0.0
        if log_p != -math.inf:
            log_ratio = log_p - current.log_density[0] + log_hastings_ratio
            if not log_ratio < math.inf:
                raise TargetEvaluationError("the proposal's Hastings ratio is NaN or infinite")
            acceptance_probability = math.exp(log_ratio) if log_ratio < 0 else 1.0
        if state.rng.random() < acceptance_probability:
            copy_point(current, proposed, self.uses_gradient)
            statistics.acceptance_rate += 1.0
        statistics.lp = current.log_density[0]
        return acceptance_probability


@np.errstate(all="ignore")
def metropolis(
    log_density: Function,
    x0: ArrayLike,
    *,
    proposal: Proposal | None = None,
    **options: Unpack[RunOptions],
) -> SamplingResult:
    r"""Sample a density p, known up to a constant, by Metropolis-Hastings.

    From x, a step proposes y with density :math:`q(y \mid x)`, and accepts it with probability

    .. math:: \min\left(1, \frac{p(y)\, q(x \mid y)}{p(x)\, q(y \mid x)}\right).

    Parameters
    ----------
    log_density : callable or Formula
        Takes a 1-D float array and returns log p, or -inf where p is zero. With a ``numba.njit``
        function or a `Formula`, the chains run compiled, on threads.
    x0 : array_like of shape (dimension,) or (chain, dimension)
        One point, which each chain jitters until its density is finite, or one row for each chain,
        used unchanged. The labels of a pandas Series or DataFrame are matched to `names`.
    proposal : Proposal, optional
        `RandomWalk` (default), `MultiplicativeWalk`, `Langevin`, `Independence` or
        `CustomProposal`.
    **options
        The options of every sampler:

        draws : int, default 1000
            Number of draws that each chain records.
        warmup : int, default 1000
            Number of earlier steps, which adapt the sampler and are discarded.
        chains : int, default 4
            Number of chains, at most 1024.
        thin : int, default 1
            Number of steps for each recorded draw.
        names : sequence of str, optional
            Name of each coordinate. By default, the variables of a `Formula`, the labels of `x0`,
            or ``x[0]``, ``x[1]``, ...
        rng : int or numpy.random.Generator, optional
            Seed. By default one is drawn, and reported as ``run.seed``.
        workers : int, optional
            Number of threads; by default one for each core. The draws do not depend on it.

    Returns
    -------
    SamplingResult
        The draws, shaped (chain, draw, dimension), with their statistics.

    References
    ----------
    .. [1] W. K. Hastings, "Monte Carlo Sampling Methods Using Markov Chains and Their
           Applications", Biometrika 57(1), 97-109, 1970.

    Examples
    --------
    >>> run = metropolis(lambda x: -(x[0] - 3) ** 2 / 2, [0.0], rng=0)
    >>> run.draws.shape, round(run.draws.mean())
    ((4, 1000, 1), 3)
    """
    proposal = RandomWalk() if proposal is None else proposal
    if not isinstance(proposal, Proposal):
        raise ValueError(f"proposal must be a Proposal, such as RandomWalk(1.0); got {proposal!r}")
    propose: FunctionPointer = 0 if proposal.propose is propose_random_walk else proposal.propose
    target = UserTarget(log_density, proposal.gradient, propose, *proposal.get_functions())
    runner = Runner(x0, target, options)
    factor = proposal.create_covariance_factor(runner.x0, runner.names)
    states = runner.create_states(proposal.jitter_start, proposal.uses_gradient)
    pointers = proposal.make_pointers(states[0], target.is_compiled)
    if propose and target.is_compiled:
        propose = get_address(propose, states[0], 1.0, pointers)
    kernel = MetropolisKernel(
        getattr(propose, "py_func", propose), pointers, proposal.uses_gradient
    )
    config = proposal.configure_adaptation(runner.dimension)
    chains = [Chain(kernel, state._replace(covariance_factor=factor), config) for state in states]
    title = f"Metropolis-Hastings ({type(proposal).__name__})"
    return runner.run_chains(title, chains, METROPOLIS_STATISTICS)
