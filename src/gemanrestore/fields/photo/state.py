"""The records that the sampler passes to its compiled kernels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemanrestore._jit import jit_inline
from gemanrestore.fields.photo.table import CliquePotentials, Floats
from gemanrestore.rng import philox, uniform32

type Indices = NDArray[np.intp]


class FieldState(NamedTuple):
    """The variables of the Markov chain, and the prior that couples them."""

    field: Floats  # u in units of the grain, as (decorrelated channel, row, column), with margins
    potentials: CliquePotentials
    labels: NDArray[np.uint8]  # z, as (decorrelated channel, clique row, clique column)
    # The prior's energy. It is summed by row, so that rounding does not depend on the threads.
    row_energies: NDArray[np.float64]


class RandomStream(NamedTuple):
    """The Philox key and counter of one kernel call."""

    key: np.uint64
    step: int
    row: int  # the position of the first site in the whole image
    column: int


@jit_inline(forceinline=True)
def get_channel_step(stream: RandomStream, channel: int) -> int:
    """Return the Philox step of `channel`, whose index occupies the high bits."""
    return stream.step + (channel << 48)


@jit_inline(forceinline=True)
def generate_uniform(stream: RandomStream, channel: int, row: int, column: int) -> np.float32:
    """Return the uniform variate of a site."""
    step = get_channel_step(stream, channel)
    bits, _, _, _ = philox(stream.key, step, stream.row + row, stream.column + column)
    return np.float32(uniform32(bits))
