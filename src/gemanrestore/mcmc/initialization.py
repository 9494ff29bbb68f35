"""Choose each chain's initial position."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from gemanrestore._image.conversion import to_image_array
from gemanrestore.mcmc.target import evaluate_or_nan, format_position
from gemanrestore.mcmc.vectors import Array

type Jitter = Callable[[Array, float, Generator], Array]  # (position, radius, rng) -> position

_START_CANDIDATE_COUNT, _SEARCH_STEP_COUNT = 256, 120


def align_to_names(value: Any, names: Sequence[str], parameter: str) -> Array:
    """Return the `value` of a `parameter` as a float array, with NaN for masked values.

    An axis of a pandas object whose labels are the variables' `names` is put in their order.
    """
    for axis, labels in enumerate(getattr(value, "axes", ())):
        if set(labels) == set(names):
            value = value.reindex(list(names), axis=axis)
    return to_image_array(value, parameter).astype(float, order="C")


def jitter_uniformly(position: Array, radius: float, rng: Generator) -> Array:
    """Return a uniform draw from the cube around `position`."""
    return position + rng.uniform(-radius, radius, position.size)


def find_initial_position(
    log_density: Callable[[Array], float], x0: Array, jitter: Jitter | None, rng: Generator
) -> Array:
    """Return a position with a finite log density: `x0` after `jitter`, or else `x0` itself."""
    for attempt in range(100):
        position = jitter(x0, 0.8**attempt, rng) if jitter else x0
        if math.isfinite(evaluate_or_nan(log_density, position)):
            return position
    if not math.isfinite(value := log_density(x0)):  # raises an error that persists
        raise ValueError(
            f"the log density is {value} at the start {format_position(x0)}"
            f"{', and at all nearby points that were tried' if jitter else ''}. "
            "Start where it is finite"
        )
    return x0


@np.errstate(all="ignore")
def search_dispersed_starts(
    log_density: Callable[[Array], Array], dimension: int, chain_count: int, rng: Generator
) -> Array:
    """Return one initial position for each chain. `log_density` takes a batch of positions.

    R-hat detects a second mode only if some chain is in it. So candidates with magnitudes from
    1e-3 to 1e6 take short Metropolis runs, and those of high density that are furthest apart win.
    """
    for count in (_START_CANDIDATE_COUNT, 2**21 // dimension):
        magnitudes = 10 ** rng.normal(0.5, 1.7, (count, 1)).clip(-3, 6)
        x = magnitudes * rng.uniform(-1, 1, (count, dimension))
        x[::4] = np.abs(x[::4])  # supports are often positive
        if len(x := x[np.isfinite(log_density(x))]):
            break
    else:
        raise ValueError(
            "found no point where the density is positive. Specify a start or, if this is a log "
            "density, set the log option"
        )

    x = np.resize(x, (_START_CANDIDATE_COUNT, dimension))
    log_p_x, step_sizes = log_density(x), np.abs(x).max(axis=1)
    for _ in range(_SEARCH_STEP_COUNT):
        y = x + step_sizes[:, None] * rng.standard_normal(x.shape)
        log_p_y = log_density(y)
        accepted = np.isfinite(log_p_y) & (log_p_y > log_p_x - rng.standard_exponential(len(x)))
        x[accepted], log_p_x[accepted] = y[accepted], log_p_y[accepted]
        step_sizes *= np.where(accepted, 1.3, 0.8)

    x = x[log_p_x >= np.quantile(log_p_x, 0.9) - 3 - dimension**0.5]
    indices, distances = [0], np.full(len(x), np.inf)
    while len(indices) < chain_count:  # farthest-point sampling
        distances = np.minimum(distances, np.abs(x - x[indices[-1]]).sum(axis=1))
        indices.append(int(distances.argmax()))
    return np.asarray(x[indices])
