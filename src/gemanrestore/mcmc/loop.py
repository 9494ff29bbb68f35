"""The interface of a transition kernel, and the loop that runs any kernel."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gemanrestore._jit import jit_entry_point, static_dispatch
from gemanrestore.mcmc.state import ChainState
from gemanrestore.mcmc.step_size_adaptation import update_dual_averaging
from gemanrestore.mcmc.vectors import Array, copy

type Statistics = Any  # one draw's record, with a float field for each name that the kernel writes

# The names are ArviZ's.
METROPOLIS_STATISTICS = ("acceptance_rate", "lp")
HMC_STATISTICS = (*METROPOLIS_STATISTICS, "energy", "diverging", "n_steps")
NUTS_STATISTICS = (*HMC_STATISTICS, "reached_max_treedepth")


class Kernel(Protocol):
    """A Markov transition kernel. It is a ``NamedTuple``, so that Numba can compile its step."""

    def take_step(self, state: ChainState, step_size: float, statistics: Statistics) -> float:
        """Update ``state.current`` and `statistics`, and return the acceptance probability."""


@static_dispatch
def take_step(kernel: Kernel, state: ChainState, step_size: float, statistics: Statistics) -> float:
    """Call `Kernel.take_step` in a form that Numba can compile."""
    return kernel.take_step(state, step_size, statistics)


@jit_entry_point(_nrt=False)
def run_steps(
    kernel: Kernel,
    state: ChainState,
    dual_averaging_states: NDArray[np.void],
    outputs: tuple[Array, Array, NDArray[np.void]],
    start: int,
    stop: int,
    thin: int,
) -> None:
    """Take steps `start` to `stop`, and record every `thin`-th in `outputs`.

    They are the positions, the gradients (or an empty array) and the statistics of each draw.
    """
    positions, gradients, statistics = outputs
    dual_averaging = dual_averaging_states[0]
    draw, phase = start // thin, start % thin
    for _ in range(start, stop):
        probability = take_step(kernel, state, dual_averaging.step_size, statistics[draw])
        if dual_averaging.target_acceptance:
            update_dual_averaging(dual_averaging, probability)
        phase += 1
        if phase == thin:
            copy(positions[draw], state.current.position)
            if len(gradients):
                copy(gradients[draw], state.current.gradient)
            draw, phase = draw + 1, 0
