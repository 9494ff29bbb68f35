"""Adapt the step size by dual averaging (Hoffman and Gelman, 2014, algorithm 5)."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemanrestore._jit import jit_inline
from gemanrestore.mcmc.vectors import Array, allocate_workspace, view_records

type DualAveragingState = Any  # a record of `_STATE_DTYPE`
# (positions, gradients, covariance_factor, step_size) -> (covariance_factor, step_size)
type MetricUpdate = Callable[[Array, Array, Array, float], tuple[Array, float]]

_FIELDS = ["step_size", "target_acceptance", "shrinkage", "initial_log_step_size"]
_FIELDS += ["mean_log_step_size", "mean_error", "iteration"]
_STATE_DTYPE = np.dtype([(name, float) for name in _FIELDS])
_MAX_LOG_STEP_SIZE = 100.0  # on a flat density, the step size would grow until it overflowed


class AdaptationConfig(NamedTuple):
    """The initial step size, and what the warm-up adapts."""

    step_size: float
    target_acceptance: float = 0.0  # 0 keeps the step size fixed
    shrinkage: float = 0.25  # smaller values change the step size faster
    update_metric: MetricUpdate | None = None


def initialize_dual_averaging(config: AdaptationConfig) -> NDArray[np.void]:
    """Return a vector of one record: the state before the first iteration."""
    step_size, target_acceptance, shrinkage, _ = config
    values = allocate_workspace(len(_FIELDS))
    values[:4] = step_size, target_acceptance, shrinkage, math.log(step_size)
    return np.frombuffer(values, _STATE_DTYPE)


@jit_inline()
def update_dual_averaging(state: DualAveragingState, acceptance_probability: float) -> None:
    """Change the step size so that the mean acceptance probability approaches its target."""
    t = state.iteration = state.iteration + 1
    error = state.target_acceptance - acceptance_probability
    state.mean_error += (error - state.mean_error) / (t + 10)
    decrement = math.sqrt(t) / state.shrinkage * state.mean_error
    log_step_size = state.initial_log_step_size - decrement
    if abs(log_step_size) > _MAX_LOG_STEP_SIZE:
        log_step_size = math.copysign(_MAX_LOG_STEP_SIZE, log_step_size)
    state.mean_log_step_size += (log_step_size - state.mean_log_step_size) * t**-0.75
    state.step_size = math.exp(log_step_size)


def get_adapted_step_size(states: NDArray[np.void]) -> float:
    """Return the weighted geometric mean of the step sizes so far."""
    state = view_records(states, is_compiled=False)[0]
    return math.exp(state.mean_log_step_size) if state.iteration else float(state.step_size)
