"""From an observation and a fitted model to a sampler, for each family of priors."""

from typing import Any

from gemanrestore.fields.photo.prior import PhotoPrior
from gemanrestore.fields.priors.base import LabelPrior
from gemanrestore.restoration.backends.base import Backend
from gemanrestore.restoration.backends.discrete import DiscreteBackend
from gemanrestore.restoration.backends.photo import PhotoBackend

_BACKENDS: dict[type, Backend[Any]] = {PhotoPrior: PhotoBackend(), LabelPrior: DiscreteBackend()}


def get_backend(prior: object) -> Backend[Any]:
    """Return the backend of `prior`, or raise ValueError if it is not a prior."""
    for prior_class, backend in _BACKENDS.items():
        if isinstance(prior, prior_class):
            return backend
    raise ValueError(f"prior must be a model such as Ising(); got {prior!r}")
