"""Exact draws from the Ising prior, by monotone coupling from the past."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemanrestore._utils.parallel import ThreadPool
from gemanrestore._utils.validation import validate_integer
from gemanrestore.fields.priors.base import LabelPrior
from gemanrestore.fields.priors.potts import EqualityPrior
from gemanrestore.fields.samplers.factory import build_prior_sampler, get_prior_draw
from gemanrestore.rng import Seed, resolve_seed

_SWEEP_AT_TIME_ZERO = 1 << 50  # so that the sweeps at negative times have positive numbers


@dataclass(frozen=True, eq=False)
class ExactDraw:
    """The result of `couple_from_the_past`.

    Parameters
    ----------
    image : ndarray
        The exact draw.
    sweeps : int
        Number of sweeps before time 0 at which the successful attempt started.
    gaps : tuple of ndarray
        For each attempt, the number of pixels at which the two bounding chains differ after each
        sweep.
    seed : int
        Seed that reproduces the draw.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> draw = gr.fields.couple_from_the_past(gr.Ising(0.3), (8, 8), rng=0)
    >>> len(draw.gaps[-1]) == draw.sweeps, int(draw.gaps[-1][-1])
    (True, 0)
    """

    image: NDArray[Any]
    sweeps: int
    gaps: tuple[NDArray[np.int64], ...]
    seed: int


def couple_from_the_past(
    prior: LabelPrior,
    shape: tuple[int, int],
    *,
    periodic: bool = False,
    max_sweeps: int = 1 << 16,
    rng: Seed = None,
    workers: int | None = None,
) -> ExactDraw:
    r"""Draw exactly from the Ising prior, by monotone coupling from the past.

    With the same random numbers, a Gibbs sweep :math:`F` preserves the pixelwise order of images:
    :math:`x \le x'` implies :math:`F(x) \le F(x')`. The all-black and all-white chains are started
    1, 2, 4, ... sweeps before time 0. If they are equal at time 0, so is every other chain, and
    their state is an exact draw. Each attempt reuses the random numbers of the later sweeps.

    Parameters
    ----------
    prior : Ising or Potts
        Prior with two levels and a specified `beta`.
    shape : (int, int)
        Number of rows and columns.
    periodic : bool, default False
        Whether opposite borders are neighbours. Otherwise the borders are free.
    max_sweeps : int, default 65536
        Maximum number of sweeps in one attempt.
    rng : int or numpy.random.Generator, optional
        Seed. By default, each call uses a new one.
    workers : int, optional
        Number of threads, by default one for each core. It does not affect the result.

    Returns
    -------
    ExactDraw
        The image, and the history of the coalescence.

    Raises
    ------
    ValueError
        If the chains do not coalesce within `max_sweeps`. Above the critical coupling, the time to
        coalesce grows exponentially with the side of the image.

    References
    ----------
    .. [1] J. G. Propp and D. B. Wilson, "Exact sampling with coupled Markov chains and applications
           to statistical mechanics", Random Structures and Algorithms 9, 223-252, 1996.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> gr.fields.couple_from_the_past(gr.Ising(0.3), (16, 16), rng=0).image.shape
    (16, 16)
    """
    if not isinstance(prior, EqualityPrior) or len(prior.level_array) != 2:
        raise ValueError(f"prior must be monotone: Ising, or Potts with two levels; got {prior!r}")
    seed, gaps = resolve_seed(rng), []
    with ThreadPool(workers) as pool:
        for attempt in range(validate_integer("max_sweeps", max_sweeps, 1).bit_length()):
            sweeps = 1 << attempt
            lower = build_prior_sampler(prior, shape, seed, pool, periodic, initial_label=0)
            upper = build_prior_sampler(prior, shape, seed, pool, periodic, initial_label=1)
            lower.sweep_count = upper.sweep_count = _SWEEP_AT_TIME_ZERO - sweeps
            gaps.append(distances := np.zeros(sweeps, np.int64))
            for sweep in range(sweeps):
                lower.run_sweeps(np.ones(1))
                upper.run_sweeps(np.ones(1))
                distances[sweep] = np.count_nonzero(lower.get_labels() != upper.get_labels())
                if not distances[sweep]:  # coalesced chains stay equal, so one of them suffices
                    upper.run_sweeps(np.ones(sweeps - sweep - 1))
                    return ExactDraw(get_prior_draw(upper), sweeps, tuple(gaps), seed)
    raise ValueError(
        f"the chains did not coalesce within max_sweeps={max_sweeps}. Reduce beta or shape, "
        'increase max_sweeps, or use sample_prior(method="swendsen-wang").'
    )
