"""The state of one chain, which every transition kernel updates in place."""

from typing import NamedTuple

import numpy as np

from gemanrestore._jit import jit_inline
from gemanrestore.mcmc.formula.tape import EMPTY_TAPE, Tape
from gemanrestore.mcmc.target import DIFFERENCE_STEP, Target
from gemanrestore.mcmc.vectors import Array, allocate_workspace, copy


class Point(NamedTuple):
    """A position x, with log p(x) and, if the kernel uses it, the gradient of log p there."""

    position: Array
    gradient: Array
    log_density: Array  # of one element, so that it can be updated in place


class ChainState(NamedTuple):
    """The arrays and the random stream of one chain.

    Steps are taken along L z for a standard normal z, where L is `covariance_factor`. So L L^T is a
    random walk's covariance, or HMC's inverse mass matrix. An L with one row stores a diagonal.
    """

    current: Point
    proposed: Point
    auxiliary: Array  # a proposal's noise, or HMC's momentum
    covariance_factor: Array
    target: Target
    rng: np.random.Generator


def allocate_point(dimension: int) -> Point:
    """Return a point of zeros."""
    buffer = allocate_workspace(2 * dimension + 1)
    return Point(buffer[:dimension], buffer[dimension:-1], buffer[-1:])


def create_state(position: Array, rng: np.random.Generator, tape: Tape = EMPTY_TAPE) -> ChainState:
    """Return a state at `position`, with null function pointers and the identity as its factor."""
    dimension = position.size
    current, proposed = allocate_point(dimension), allocate_point(dimension)
    current.position[:] = position
    target = Target(0, 0, tape, allocate_workspace(dimension), np.full(dimension, DIFFERENCE_STEP))
    auxiliary = allocate_workspace(dimension)
    return ChainState(current, proposed, auxiliary, np.ones((1, dimension)), target, rng)


@jit_inline(forceinline=True)
def copy_point(out: Point, source: Point, with_gradient: bool = True) -> None:
    """Copy `source` into `out`."""
    copy(out.position, source.position)
    if with_gradient:
        copy(out.gradient, source.gradient)
    out.log_density[0] = source.log_density[0]
