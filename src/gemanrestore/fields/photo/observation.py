"""A degraded photograph, and its conversion to a compiled likelihood."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from gemanrestore._image.borders import compute_reflected_weights
from gemanrestore.fields.photo.data_terms import STENCIL_LANES, BlurLikelihood, PointwiseLikelihood
from gemanrestore.fields.photo.table import Floats

type Margins = tuple[tuple[int, int], tuple[int, int]]

MAX_GRAIN_VARIANCE_FRACTION = 0.5  # of the noise's variance


class PixelStatus(IntEnum):
    """How a value was observed. LOW and HIGH are the extremes: clipping limits or impulses."""

    MISSING = 0
    OBSERVED = 1
    LOW = 2
    HIGH = 3


@dataclass(frozen=True, eq=False)
class PhotoObservation:
    """An image after blur, Gaussian noise, clipping and impulses, as (row, column, channel)."""

    pixels: NDArray[Any]
    status: NDArray[np.uint8]  # the `PixelStatus` of each value
    sigma: float
    limits: tuple[float, float]  # the clipping limits; infinite if the extremes are not censored
    # For each status, P(impulse with this value) / P(no impulse). For OBSERVED it is a density.
    odds: tuple[float, ...] = (0, 0, 0, 0)
    blur: NDArray[np.float64] | None = None
    is_inlier: NDArray[np.bool_] | bool = False  # where a value is known not to be an impulse

    @property
    def gain(self) -> float:
        """The factor by which the blur multiplies a constant image."""
        return 1.0 if self.blur is None else float(self.blur.sum())

    def split_variance(self, grain: float) -> tuple[float, float]:
        """Split the noise's variance into Var(y - u) and the grain's variance, Var(u - x).

        A clean photograph has no grain, so part of the noise is attributed to it.
        """
        limit = MAX_GRAIN_VARIANCE_FRACTION * self.sigma**2 if self.blur is None else 0
        grain_variance = min(grain**2, limit)
        return self.sigma**2 - grain_variance, grain_variance

    def build_likelihood(
        self, initial_field: Floats, centre: float, grain: float, margins: Margins
    ) -> PointwiseLikelihood | BlurLikelihood:
        """Return the compiled likelihood of the field (u - `centre`) / `grain`."""
        residual_variance, grain_variance = np.array(self.split_variance(grain)) / grain**2
        centre *= self.gain
        # Reflected observations extend the image into the margins. A blur has its own reflection.
        mode: Literal["symmetric", "constant"] = "symmetric" if self.blur is None else "constant"
        status = self.status + np.uint8(len(PixelStatus)) * self.is_inlier
        limits = (np.array([0, 0, *self.limits]) - centre) / grain
        signs = np.array([0, 0, -1, 1]) * np.isfinite(limits)
        # The probability of an uncensored extreme is divided by the prior's resolution, which is
        # sqrt(2 pi) grains, to compare it with a density.
        odds = np.multiply(self.odds, [0, grain, *np.where(signs[2:], 1, (2 * np.pi) ** -0.5)])
        pointwise = PointwiseLikelihood(
            pack_planes(self.pixels, centre, grain, margins),
            np.ascontiguousarray(np.pad(np.moveaxis(status, 2, 0), ((0, 0), *margins), mode)),
            # The tables' second halves are for known inliers.
            np.array([0, 1, 1, 1] * 2, f32) / f32(residual_variance),
            np.append(odds, 0 * odds).astype(f32),
            np.tile(signs, 2).astype(f32),
            np.tile(limits, 2).astype(f32),
            f32(grain_variance),
        )
        if self.blur is None:
            return pointwise
        return _build_blur_likelihood(pointwise, self.blur, initial_field, margins)


def pack_planes(image: NDArray[np.number], centre: float, unit: float, margins: Margins) -> Floats:
    """Return (image - centre) / unit as (channel, row, column), reflected into the margins."""
    out = np.empty((image.shape[2], *np.add(image.shape[:2], np.sum(margins, axis=1))), f32)
    for c, plane in enumerate(out):
        values = (image[..., c] - np.float64(centre)) / unit
        plane[:] = np.pad(values.astype(f32), margins, "symmetric")
    return out


def _build_blur_likelihood(
    pointwise: PointwiseLikelihood, kernel: NDArray[np.float64], field: Floats, margins: Margins
) -> BlurLikelihood:
    from scipy import ndimage

    interior = (slice(None), *(slice(before, -after) for before, after in margins))
    residuals = pointwise.observed.copy()
    residuals[interior] -= ndimage.convolve(field[interior], kernel[None], mode="reflect")
    stencils, *classes = compute_reflected_weights(kernel, field[interior].shape[1:], margins)
    extra_columns = -kernel.shape[1] % STENCIL_LANES
    row_radius, column_radius = radius = kernel.shape[0] // 2, kernel.shape[1] // 2
    padding = (0, 0), (row_radius, row_radius), (column_radius, column_radius + extra_columns)
    return BlurLikelihood(
        pointwise,
        np.pad(residuals, padding),
        np.pad(pointwise.precisions[pointwise.status], padding),
        np.ascontiguousarray(np.pad(stencils, [(0, 0)] * 3 + [(0, extra_columns)]), f32),
        classes[0],
        classes[1],
        radius,
    )
