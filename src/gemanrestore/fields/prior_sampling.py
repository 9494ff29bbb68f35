"""Draws from a prior, with no observation."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gemanrestore._utils.parallel import ThreadPool
from gemanrestore._utils.validation import validate_choice, validate_integer
from gemanrestore.fields.perfect_sampling import couple_from_the_past
from gemanrestore.fields.priors.base import LabelPrior
from gemanrestore.fields.samplers.factory import (
    SAMPLER_CLASSES,
    build_prior_sampler,
    get_prior_draw,
)
from gemanrestore.rng import Seed, resolve_seed


def sample_prior(
    prior: LabelPrior,
    shape: tuple[int, int],
    *,
    sweeps: int = 200,
    periodic: bool = False,
    method: Literal["gibbs", "swendsen-wang", "exact"] = "gibbs",
    rng: Seed = None,
    workers: int | None = None,
) -> NDArray[Any]:
    r"""Draw an image from a prior, :math:`p(x) \propto \exp(-U(x))`.

    Parameters
    ----------
    prior : LabelPrior
        Prior with all its parameters specified. A count of levels means 0, 1, ...; the default
        levels of `Ising` are -1 and +1.
    shape : (int, int)
        Number of rows and columns.
    sweeps : int, default 200
        Number of sweeps from a uniformly random image. Above the critical coupling, Gibbs sweeps
        leave domains that are still growing, whereas Swendsen-Wang reaches equilibrium, in which
        one level dominates.
    periodic : bool, default False
        Whether opposite borders are neighbours. Otherwise the borders are free.
    method : {"gibbs", "swendsen-wang", "exact"}, default "gibbs"
        Sampler. ``"exact"`` is `fields.couple_from_the_past`, and ignores `sweeps`.
    rng : int or numpy.random.Generator, optional
        Seed. By default, each call uses a new one.
    workers : int, optional
        Number of threads, by default one for each core. It does not affect the result.

    Returns
    -------
    ndarray
        The level of each pixel, as int64 if all levels are integers. If the levels are colours, the
        last axis is the channel.

    References
    ----------
    .. [1] R. H. Swendsen and J.-S. Wang, "Nonuniversal critical dynamics in Monte Carlo
           simulations", Physical Review Letters 58(2), 86-88, 1987.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> np.unique(gr.sample_prior(gr.Potts(3, beta=0.5), (32, 32), rng=0)).tolist()
    [0, 1, 2]
    """
    if validate_choice("method", method, (*SAMPLER_CLASSES, "exact")) == "exact":
        return couple_from_the_past(prior, shape, periodic=periodic, rng=rng, workers=workers).image
    with ThreadPool(workers) as pool:
        sampler = build_prior_sampler(prior, shape, resolve_seed(rng), pool, periodic, method)
        sampler.run_sweeps(np.ones(validate_integer("sweeps", sweeps)))
    return get_prior_draw(sampler)
