"""The sampler of each method, and samplers of a prior with no observation."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.layout import MAX_PIXEL_COUNT
from gemanrestore._utils.parallel import ThreadPool
from gemanrestore._utils.validation import validate_integer
from gemanrestore.fields.data_terms import Convolution, CostTable, DataTermFactory
from gemanrestore.fields.priors.base import LabelPrior
from gemanrestore.fields.samplers.sampler import MAX_GIBBS_LABELS, DiscreteFieldSampler
from gemanrestore.fields.samplers.swendsen_wang import SwendsenWangSampler
from gemanrestore.rng import create_generator, derive_stream_key

SAMPLER_CLASSES = {"gibbs": DiscreteFieldSampler, "swendsen-wang": SwendsenWangSampler}


class _ConstantLikelihood(NamedTuple):
    def compute_cost(self, observed: float, expected: float) -> float:
        return 0.0


def build_prior_sampler(
    prior: LabelPrior,
    shape: tuple[int, int],
    seed: int,
    pool: ThreadPool,
    periodic: bool = False,
    method: str = "gibbs",
    initial_label: int | None = None,
) -> DiscreteFieldSampler:
    """Return a sampler of `prior` whose pixels start at `initial_label`, or uniformly at random."""
    if not isinstance(prior, LabelPrior):
        raise ValueError(f"prior must have a finite set of levels, as Potts does; got {prior!r}")
    if np.shape(shape) != (2,):
        raise ValueError(f"shape must be (rows, columns); got {shape!r}")
    height, width = (validate_integer("each side of shape", side, 1) for side in shape)
    validate_integer("the number of pixels", height * width, 1, MAX_PIXEL_COUNT)
    if periodic and not prior.supports_periodic:
        raise ValueError(f"{type(prior).__name__} does not support periodic=True")
    levels = prior.level_array[:, 0]
    low, high = (0, len(levels)) if initial_label is None else (initial_label, initial_label + 1)
    labels = create_generator(seed, "prior start").integers(low, high, (height, width), np.int16)
    data: DataTermFactory = CostTable(
        len(levels), lambda rows: np.zeros((len(levels), *labels[rows].shape))
    )
    if len(levels) > MAX_GIBBS_LABELS:
        data = Convolution(np.zeros(shape), np.ones((1, 1)), None, _ConstantLikelihood(), levels)
    key = derive_stream_key(seed, "prior")
    return SAMPLER_CLASSES[method](prior, data, labels, key, pool, periodic=periodic)


def get_prior_draw(sampler: DiscreteFieldSampler) -> NDArray[Any]:
    """Return the current image. Integer levels become int64, to which no noise is clipped."""
    levels = sampler.levels[:, 0] if sampler.levels.shape[1] == 1 else sampler.levels
    is_integer = np.all((levels == np.rint(levels)) & (np.abs(levels) < 2**62))
    return (levels.astype(np.int64) if is_integer else levels).take(sampler.get_labels(), axis=0)
