"""The likelihood of a photograph's pixels, in the form that the compiled sweep requires.

An observed value is the field plus Gaussian noise, unless it is missing, replaced by an impulse, or
clipped. The impulse indicator and the value before clipping are latent variables. They are sampled
with the pixel integrated out, so that a wrong indicator does not persist.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from gemanrestore._jit import jit_inline, static_dispatch
from gemanrestore._jit.simd import add_product, broadcast, load, store, sum_lanes
from gemanrestore.fields.photo.state import Indices
from gemanrestore.fields.photo.table import Floats

IMPULSE_FLAG = 128  # added to a pixel's status while its impulse indicator is 1
STENCIL_LANES = 8  # the rows of a blur's stencil are padded to a multiple of this vector length


class PixelSite(NamedTuple):
    """One channel of one pixel, with its conditional distribution under the prior."""

    channel: int
    row: int
    column: int
    value: f32
    mean: f32
    precision: f32
    uniform: f32  # a random variate for the likelihood's latent variables


class PhotoLikelihood(Protocol):
    """A ``NamedTuple`` whose methods the kernels call through the functions of the same names."""

    def compute_factor(self, site: PixelSite) -> tuple[f32, f32, bool]:
        """Return the Gaussian factor's precision, its log's derivative at the value, and a flag.

        The flag is True if a latent variable has just changed with the pixel integrated out. The
        pixel must then be sampled independently of its value, without over-relaxation.
        """

    def record_change(self, site: PixelSite, change: f32) -> None:
        """Update cached residuals after `change` is added to the site's value."""

    def finish_sweep(self, site: PixelSite) -> tuple[f32, f32]:
        """Return the estimate of the clean value, and the squared standardized residual."""


compute_factor = static_dispatch(PhotoLikelihood.compute_factor)
record_change = static_dispatch(PhotoLikelihood.record_change)
finish_sweep = static_dispatch(PhotoLikelihood.finish_sweep)


class PointwiseLikelihood(NamedTuple):
    """One observed value per site, as (channel, row, column), and parameters indexed by status."""

    observed: Floats
    status: NDArray[np.uint8]
    precisions: Floats  # of the noise; 0 if missing
    impulse_odds: Floats  # P(impulse with this value) / P(no impulse)
    clip_signs: Floats  # -1 if clipped at the lower limit, 1 if at the upper, else 0
    clip_limits: Floats
    grain_variance: f32  # the part of the noise's variance that is attributed to the grain

    def compute_factor(self, site: PixelSite) -> tuple[f32, f32, bool]:
        """Resample the site's latent variables, and return its Gaussian factor."""
        is_resampled = _sample_latents(self, site, site.mean, f32(1) / site.precision)
        precision = _get_precision(self, site)
        return precision, precision * (self.observed[site[:3]] - site.value), is_resampled

    def record_change(self, site: PixelSite, change: f32) -> None:
        """Do nothing: no residual is cached."""

    def finish_sweep(self, site: PixelSite) -> tuple[f32, f32]:
        """Return E(x | u, y), which removes the grain, and the squared standardized residual."""
        precision, residual = _get_precision(self, site), self.observed[site[:3]] - site.value
        estimate = site.value - self.grain_variance * precision * residual
        return estimate, precision * residual * residual


class BlurLikelihood(NamedTuple):
    """Observations of the blurred field H u. A pixel's factor sums over its column of H."""

    pointwise: PointwiseLikelihood
    residuals: Floats  # y - H u, padded by `radius`
    precisions: Floats  # of each observed value, padded likewise
    stencils: Floats  # the columns of H, as (row class, column class, row, column)
    row_classes: Indices  # near a border, reflection changes a pixel's stencil
    column_classes: Indices
    radius: tuple[int, int]

    def compute_factor(self, site: PixelSite) -> tuple[f32, f32, bool]:
        """Return the product of the Gaussian factors of every value that the site affects."""
        stencil, corner = _get_stencil(self, site)
        precision = score = zero = broadcast(0, STENCIL_LANES)
        for a in range(stencil.shape[0]):
            for b in range(0, stencil.shape[1], STENCIL_LANES):
                offset = corner + a * self.residuals.shape[2] + b
                h = load(stencil, a * stencil.shape[1] + b, STENCIL_LANES)
                weighted = add_product(zero, h, load(self.precisions, offset, STENCIL_LANES))
                precision = add_product(precision, weighted, h)
                score = add_product(score, weighted, load(self.residuals, offset, STENCIL_LANES))
        return sum_lanes(precision), sum_lanes(score), False

    def record_change(self, site: PixelSite, change: f32) -> None:
        """Subtract `change` times the site's stencil from the residuals."""
        stencil, corner = _get_stencil(self, site)
        negated_change = broadcast(-change, STENCIL_LANES)
        for a in range(stencil.shape[0]):
            for b in range(0, stencil.shape[1], STENCIL_LANES):
                offset = corner + a * self.residuals.shape[2] + b
                h = load(stencil, a * stencil.shape[1] + b, STENCIL_LANES)
                residuals = load(self.residuals, offset, STENCIL_LANES)
                store(self.residuals, offset, add_product(residuals, h, negated_change))

    def finish_sweep(self, site: PixelSite) -> tuple[f32, f32]:
        """Resample the latent variables given H u, and return u and the squared residual."""
        index = site.channel, site.row + self.radius[0], site.column + self.radius[1]
        blurred = self.pointwise.observed[site[:3]] - self.residuals[index]
        if _sample_latents(self.pointwise, site, blurred, f32(0)):
            self.residuals[index] = self.pointwise.observed[site[:3]] - blurred
            self.precisions[index] = _get_precision(self.pointwise, site)
        return site.value, self.precisions[index] * self.residuals[index] ** 2


@jit_inline(forceinline=True)
def _get_stencil(likelihood: BlurLikelihood, site: PixelSite) -> tuple[Floats, int]:
    """Return the site's column of H, and the flat index of the first residual that it affects."""
    _, height, width = likelihood.residuals.shape
    classes = likelihood.row_classes[site.row], likelihood.column_classes[site.column]
    return likelihood.stencils[classes], (site.channel * height + site.row) * width + site.column


@jit_inline(forceinline=True)
def _get_precision(likelihood: PointwiseLikelihood, site: PixelSite) -> f32:
    status = likelihood.status[site[:3]]
    return likelihood.precisions[status] if status < IMPULSE_FLAG else f32(0)


@jit_inline(forceinline=True)
def _sample_latents(
    likelihood: PointwiseLikelihood, site: PixelSite, mean: f32, variance: f32
) -> bool:
    """Sample a site's latent variables, given that its noiseless value is N(mean, variance).

    Return whether any of them changed.
    """
    index = site[:3]
    previous_status = likelihood.status[index]
    status = previous_status % IMPULSE_FLAG
    odds, sign = likelihood.impulse_odds[status], likelihood.clip_signs[status]
    if odds == 0 and sign == 0:
        return False
    std = math.sqrt(variance + f32(1) / likelihood.precisions[status])
    if sign == 0:
        z = (likelihood.observed[index] - mean) / std
        inlier_probability = math.exp(-0.5 * z * z) / (math.sqrt(2 * math.pi) * std)
    else:
        z = sign * (likelihood.clip_limits[status] - mean) / std
        inlier_probability = max(0.5 * math.erfc(z / math.sqrt(2)), 1e-300)
    # One uniform selects impulse or inlier. Given an inlier, it is uniform on the normal's tail.
    tail = (1 - site.uniform) * (odds + inlier_probability)
    likelihood.status[index] = status + IMPULSE_FLAG * (tail > inlier_probability)
    if sign != 0 and tail <= inlier_probability:
        likelihood.observed[index] = mean + sign * std * max(z, _invert_normal_tail(tail))
        return True
    return bool(likelihood.status[index] != previous_status)


@jit_inline()
def _invert_normal_tail(tail: float) -> float:
    """Return z with P(normal > z) = `tail`, to within 0.0005 (Abramowitz and Stegun, 26.2.23)."""
    t = math.sqrt(-2 * math.log(max(min(tail, 1 - tail), 1e-300)))
    numerator = 2.515517 + t * (0.802853 + t * 0.010328)
    z = t - numerator / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)))
    return z if tail < 0.5 else -z
