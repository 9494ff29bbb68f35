"""Evaluate the target's log density and gradient inside a running chain."""

import math
from typing import NamedTuple

import numpy as np

from gemanrestore._jit import jit_inline
from gemanrestore._jit.function_pointers import Function, FunctionPointer, call_or_nan
from gemanrestore.mcmc.formula.tape import Tape
from gemanrestore.mcmc.vectors import Array, copy

DIFFERENCE_STEP = 1e-5  # of central differences, in standard deviations


class TargetEvaluationError(Exception):
    """A user's function failed at the proposed position. The runner determines the cause."""


class Target(NamedTuple):
    """The user's functions, and one chain's buffers for calling them."""

    log_density: FunctionPointer
    gradient: FunctionPointer  # null for central differences
    tape: Tape  # empty unless the target is a `Formula`
    argument: Array  # a copy of the position, since the user's function may modify it
    difference_steps: Array


def format_position(position: Array) -> str:
    """Return the first coordinates of a position, for an error message."""
    numbers = [f"{value:.8g}" for value in position[:20]] + ["..."] * (position.size > 20)
    return f"x = [{', '.join(numbers)}]"


def evaluate_or_nan(log_density: Function, position: Array) -> float:
    """Call a log density from Python, and return NaN if its arithmetic raises an error."""
    return call_or_nan(lambda: float(np.ravel(log_density(position))[0]))


@jit_inline(forceinline=True)
def evaluate_log_density(target: Target, position: Array) -> float:
    """Return log p(position), or NaN if the evaluation fails."""
    argument = target.argument
    copy(argument, position)
    return call_or_nan(target.log_density, argument[:1], (argument, target.tape))


@jit_inline(forceinline=True)
def evaluate_gradient(target: Target, position: Array, out: Array) -> bool:
    """Store the gradient of log p in `out`, and return whether it is finite."""
    if target.gradient:
        copy(target.argument, position)
        return math.isfinite(call_or_nan(target.gradient, out, (target.argument,)))
    _compute_central_differences(target, position, out)
    return True


@jit_inline()
def _compute_central_differences(target: Target, position: Array, out: Array) -> None:
    for i in range(position.size):
        centre = position[i]
        step = target.difference_steps[i] + 1e-12 * abs(centre)
        position[i] = centre + step
        upper_value = evaluate_log_density(target, position)
        position[i] = centre - step
        derivative = (upper_value - evaluate_log_density(target, position)) / (2 * step)
        position[i] = centre
        # It is undefined at the boundary of the support. Any fixed value keeps the sampler exact.
        out[i] = derivative if math.isfinite(derivative) else 0.0
