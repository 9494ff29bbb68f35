"""The backend of `PhotoPrior`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.blocks import iterate_row_blocks
from gemanrestore._image.smoothing import inpaint_harmonic
from gemanrestore.fields.photo.prior import PhotoPrior
from gemanrestore.fields.photo.sampler import PhotoSampler
from gemanrestore.fields.posterior_summary import PosteriorMoments
from gemanrestore.restoration.backends.photo_detail import restore_removed_detail
from gemanrestore.restoration.backends.photo_initialization import initialize_image
from gemanrestore.restoration.backends.photo_observation import (
    build_photo_observation,
    is_negligible,
)
from gemanrestore.restoration.backends.stabilizer import Stabilizer
from gemanrestore.restoration.model import Model
from gemanrestore.restoration.noise.base import Values
from gemanrestore.restoration.observation import Observation
from gemanrestore.restoration.options import ExecutionContext, SamplerDefaults, SamplerOptions
from gemanrestore.rng import create_generator, derive_stream_key


class PhotoBackend:
    """The `Backend` of `PhotoPrior`."""

    def validate_model(
        self, observation: Observation, model: Model[PhotoPrior], options: SamplerOptions
    ) -> None:
        """Raise ValueError if a pixel's conditional distribution would be far from Gaussian."""
        operator, continuous = observation.operator, model.noise.continuous_part
        if model.noise.acts_on_labels:
            raise ValueError(
                f"{model.noise!r} requires a prior over levels: with PhotoPrior, use RandomImpulse"
            )
        is_linear = operator.sensor is None and (continuous is None or continuous.is_additive)
        if operator.blur is not None and not is_linear:
            raise ValueError(
                "PhotoPrior handles a sensor, and any continuous noise but Gaussian, by a "
                "transform, which does not commute with a blur: use TruncatedQuadratic"
            )
        if options.method != "gibbs" or options.estimator == "mpm":
            raise ValueError(
                'method="swendsen-wang" and estimator="mpm" require a prior over levels, '
                "but the pixels of PhotoPrior are continuous"
            )

    def get_sampler_defaults(
        self, observation: Observation, model: Model[PhotoPrior]
    ) -> SamplerDefaults:
        """Return the default options for a fitted model."""
        noise, value_range = model.noise, observation.value_range
        sweeps, burn_in = 72, 6
        if observation.operator.blur is not None or _has_missing_region(observation):
            sweeps, burn_in = 160, 30  # pixels that the data do not determine mix slowly
        elif noise.has_impulses and not noise.get_impulse_values(value_range):
            sweeps, burn_in = 100, 20  # impulses of any value take longer to locate
        elif observation.missing is None and is_negligible(noise, value_range):
            sweeps, burn_in = 4, 1
        return SamplerDefaults("mean", sweeps, burn_in, 60, (1.0, 0.05))

    def count_label_planes(
        self, observation: Observation, model: Model[PhotoPrior], options: SamplerOptions
    ) -> int:
        """Return 1: the pixels are continuous."""
        return 1

    def build_sampler(
        self,
        observation: Observation,
        model: Model[PhotoPrior],
        options: SamplerOptions,
        context: ExecutionContext,
        chain_index: int = 0,
    ) -> StabilizedPhotoSampler:
        """Return a sampler of a fitted model's posterior."""
        return StabilizedPhotoSampler(observation, model, options, context, chain_index)


class StabilizedPhotoSampler:
    """A `PhotoSampler` on the variance-stabilized image, with results in the original units."""

    def __init__(
        self,
        observation: Observation,
        model: Model[PhotoPrior],
        options: SamplerOptions,
        context: ExecutionContext,
        chain_index: int,
    ) -> None:
        (prior, noise), operator = model, observation.operator
        assert prior.grain is not None
        self.observation, self.noise = observation, noise
        self.stabilizer = Stabilizer.from_noise(noise, observation)
        data = build_photo_observation(observation, noise, self.stabilizer, prior.grain)
        if not isinstance(options.start, str):
            initial = self.stabilizer.apply(operator.apply_sensor(options.start))
        elif options.start == "random":
            generator = create_generator(context.seed, "photo start", chain_index)
            initial = generator.uniform(data.pixels.min(), data.pixels.max(), data.pixels.shape)
        elif options.start == "noisy":
            initial = self.stabilizer.apply(inpaint_harmonic(observation.get_values()))
        else:
            initial = initialize_image(data, prior)
        self._limits = data.limits
        key = derive_stream_key(context.seed, "photo", chain_index)
        self.sampler = PhotoSampler(
            prior, data, initial, key, context.pool, origin=observation.origin
        )

    def run_sweeps(self, temperatures: Values, accumulate: bool) -> Values:
        """Run a sweep at each temperature, and return the energy after each."""
        return self.sampler.run_sweeps(temperatures, accumulate)

    def get_image(self) -> Values:
        """Return the current state, as (row, column, channel)."""
        return self._to_intensity(self.sampler.get_image())

    def summarize_posterior(self) -> PosteriorMoments:
        """Return the mean and the standard deviation over the accumulated sweeps."""
        moments = self.sampler.summarize_posterior()
        for rows in iterate_row_blocks(len(moments.mean), moments.mean[0].size):
            mean, std = moments.mean[rows], moments.std[rows]
            if self.observation.value_range.is_integer and not self.stabilizer.whitening:
                # A mean beyond a limit is clipped. Its 90% interval keeps its other endpoint, which
                # the noise bounds: the latent value may vary far more, but only beyond the limit.
                excess = np.maximum(self._limits[0] - mean, mean - self._limits[1])
                clipped_std = np.clip(std - excess / 1.645, 0, self.stabilizer.sigma)
                np.copyto(std, clipped_std, where=excess > 0)
            offsets = self.stabilizer.compute_std_offsets(std)
            low, high = (
                self._to_intensity(mean + sign * offsets, rows, clip=False) for sign in (-1, 1)
            )
            mean[:], std[:] = self._to_intensity(mean, rows), abs(high - low) / 2
        if self.noise.has_impulses and self.observation.operator.is_identity:
            restore_removed_detail(moments, self.observation, self.noise)
        return moments

    def compute_edge_probabilities(self) -> None:
        """Return None: this prior has no edge elements."""

    def _to_intensity(
        self, stabilized: NDArray[Any], rows: slice = slice(None), *, clip: bool = True
    ) -> Values:
        value_range, operator = self.observation.value_range, self.observation.operator
        values = self.stabilizer.invert(stabilized, rows)
        if clip and value_range.is_integer:
            values = np.clip(values, value_range.clip_min, value_range.clip_max)
        return operator.invert_levels(values) if operator.sensor else values


def _has_missing_region(observation: Observation) -> bool:
    """Return whether any 4x4 block of pixels is entirely missing."""
    if (missing := observation.missing) is None:
        return False
    from scipy import ndimage

    return bool(ndimage.minimum_filter(missing, (4, 4, 1)).any())
