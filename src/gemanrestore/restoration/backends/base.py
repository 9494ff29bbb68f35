"""The interface between `restore` and a family of priors."""

from typing import Protocol

from gemanrestore.fields.posterior_summary import FieldSampler
from gemanrestore.fields.priors.base import Prior
from gemanrestore.restoration.model import Model
from gemanrestore.restoration.observation import Observation
from gemanrestore.restoration.options import ExecutionContext, SamplerDefaults, SamplerOptions


class Backend[P: Prior](Protocol):
    """Builds the posterior's sampler for one family of priors."""

    def validate_model(
        self, observation: Observation, model: Model[P], options: SamplerOptions
    ) -> None:
        """Raise ValueError, with the reason, if the combination is not supported."""

    def get_sampler_defaults(self, observation: Observation, model: Model[P]) -> SamplerDefaults:
        """Return the default options for a fitted model."""

    def count_label_planes(
        self, observation: Observation, model: Model[P], options: SamplerOptions
    ) -> int:
        """Return the number of labels if the sampler stores an array for each, and otherwise 1."""

    def build_sampler(
        self,
        observation: Observation,
        model: Model[P],
        options: SamplerOptions,
        context: ExecutionContext,
        chain_index: int = 0,
    ) -> FieldSampler:
        """Return a sampler of a fitted model's posterior. Each chain has its own random stream."""
