"""The Gibbs sampler, from the user's full conditional distributions."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gemanrestore._jit.function_pointers import Function, are_compiled, call, make_function_pointer
from gemanrestore._utils.validation import validate_choice
from gemanrestore.mcmc.loop import Statistics
from gemanrestore.mcmc.result import SamplingResult
from gemanrestore.mcmc.runner import Chain, Runner, RunOptions
from gemanrestore.mcmc.state import ChainState
from gemanrestore.mcmc.step_size_adaptation import AdaptationConfig
from gemanrestore.mcmc.target import TargetEvaluationError


class GibbsKernel(NamedTuple):
    """The Gibbs transition kernel. It never rejects, so ``state.proposed`` is ``state.current``."""

    conditionals: NDArray[Any]  # of function pointers
    is_random_scan: bool

    def take_step(self, state: ChainState, step_size: float, statistics: Statistics) -> float:
        """Update as many coordinates as there are, each from p(x_i | the other coordinates)."""
        x, scratch = state.current.position, state.auxiliary[:1]
        for update_index in range(x.size):
            i = int(state.rng.random() * x.size) if self.is_random_scan else update_index
            value = call(self.conditionals[i], scratch, (x, state.rng))
            if not math.isfinite(value):
                raise TargetEvaluationError("a conditional did not return one finite number")
            x[i] = value
        statistics.acceptance_rate += 1
        return 1.0


def gibbs(
    conditionals: Sequence[Function],
    x0: ArrayLike,
    *,
    scan: Literal["systematic", "random"] = "systematic",
    **options: Unpack[RunOptions],
) -> SamplingResult:
    r"""Sample a distribution by drawing each coordinate from :math:`p(x_i \mid x_{-i})` in turn.

    Parameters
    ----------
    conditionals : sequence of callable
        One for each coordinate: ``f(x, rng)`` returns a draw of it given the rest of x, using the
        NumPy generator `rng`. If all are ``numba.njit`` functions, the chains run compiled.
    x0 : array_like of shape (dimension,) or (chain, dimension)
        One point for all chains, or one row for each. It is not jittered, as there is no density
        with which to test the result.
    scan : {"systematic", "random"}, default "systematic"
        One step updates the d coordinates in order, or d coordinates chosen at random.
    **options
        `draws`, `warmup`, `chains`, `thin`, `names`, `rng` and `workers`, as for `metropolis`.

    Returns
    -------
    SamplingResult
        The draws, shaped (chain, draw, dimension).

    References
    ----------
    .. [1] S. Geman and D. Geman, "Stochastic Relaxation, Gibbs Distributions, and the Bayesian
           Restoration of Images", IEEE Trans. PAMI 6(6), 721-741, 1984.

    Examples
    --------
    Two standard normal variables with correlation 0.6:

    >>> draw_x0 = lambda x, rng: rng.normal(0.6 * x[1], 0.8)
    >>> draw_x1 = lambda x, rng: rng.normal(0.6 * x[0], 0.8)
    >>> run = gibbs([draw_x0, draw_x1], [0, 0], rng=0)
    >>> print(run.draws.prod(axis=2).mean().round(1))
    0.6
    """
    is_random_scan = validate_choice("scan", scan, ("systematic", "random")) == "random"
    runner = Runner(x0, None, options)
    functions = [conditionals] if callable(conditionals) else list(conditionals)
    if len(functions) != runner.dimension or not all(map(callable, functions)):
        raise ValueError(f"conditionals must be {runner.dimension} functions, one for each of x0")
    runner.is_compiled = are_compiled(*functions)
    states = runner.create_states(jitter=None, uses_gradient=False)
    example_arguments = states[0].current.position, states[0].rng
    pointers = [make_function_pointer(f, example_arguments, runner.is_compiled) for f in functions]
    kernel, config = GibbsKernel(np.array(pointers), is_random_scan), AdaptationConfig(1.0)
    chains = [Chain(kernel, state._replace(proposed=state.current), config) for state in states]
    return runner.run_chains(f"Gibbs ({scan} scan)", chains, ["acceptance_rate"])
