"""An initial image for `PhotoSampler`, close enough for a burn-in of a few sweeps."""

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.smoothing import inpaint_harmonic
from gemanrestore.fields.photo.observation import PhotoObservation, PixelStatus
from gemanrestore.fields.photo.prior import PhotoPrior

type Plane = NDArray[np.float32]

_WINDOW_SIDE = 7  # within which a black or white region is distinguished from impulses


def initialize_image(data: PhotoObservation, prior: PhotoPrior) -> NDArray[np.float64]:
    """Inpaint missing pixels and probable impulses, then deconvolve or smooth."""
    from scipy import ndimage

    assert prior.grain is not None
    assert prior.contrast is not None
    image, grain = np.empty(data.pixels.shape), prior.grain
    for channel in range(image.shape[2]):
        # Single precision is enough for differences from the mean, in grains.
        mean = data.pixels[..., channel].mean(dtype=float)
        plane = ((data.pixels[..., channel] - mean) / grain).astype(np.float32)
        is_stroke = np.broadcast_to(data.is_inlier, image.shape)[..., channel]
        is_inlier = _find_inliers(data.status[..., channel], data.odds) | is_stroke
        plane = _inpaint_plane(plane, is_inlier)
        if odds := data.odds[PixelStatus.OBSERVED]:
            plane = _inpaint_plane(
                plane, is_inlier & ~_find_outliers(plane, odds * grain) | is_stroke
            )
        if data.blur is None:
            weight = np.float32(min(1, grain / data.sigma))  # this much noise remains, as grain
            plane = weight * plane + (1 - weight) * ndimage.gaussian_filter(plane, 1.0)
        else:
            plane = _deconvolve(plane, data.blur, 2 * data.sigma / np.max(prior.contrast))
        image[..., channel] = mean / (data.gain or 1) + np.float64(grain) * plane
    return image


def _find_inliers(status: NDArray[np.uint8], odds: tuple[float, ...]) -> NDArray[np.bool_]:
    """Return the known pixels, except extreme ones whose local frequency impulses explain."""
    from scipy import ndimage

    is_inlier = status != PixelStatus.MISSING
    known_fraction = ndimage.uniform_filter(is_inlier, _WINDOW_SIDE, np.float32)
    extremes = PixelStatus.LOW, PixelStatus.HIGH
    for extreme in extremes:
        if odds[extreme]:
            threshold = (odds[extreme] + 0.5) / (1 + odds[extremes[0]] + odds[extremes[1]])
            fraction = ndimage.uniform_filter(status == extreme, _WINDOW_SIDE, np.float32)
            is_inlier &= (status != extreme) | (fraction > threshold * known_fraction)
    return np.asarray(is_inlier)


def _find_outliers(plane: Plane, odds: float) -> NDArray[np.bool_]:
    """Return where an impulse is more probable than a Laplace deviation from the local median."""
    from scipy import ndimage

    deviations = abs(plane - ndimage.median_filter(plane, 3, mode="mirror"))
    is_inlier = np.ones(plane.shape, bool)
    for _ in range(3):
        sums = ndimage.uniform_filter(deviations * is_inlier, 5, np.float32)
        scale = 1 + abs(sums) / (ndimage.uniform_filter(is_inlier, 5, np.float32) + 0.01)
        is_inlier = np.exp(-deviations / scale) / (2 * scale) > odds
    return ~is_inlier


def _deconvolve(plane: Plane, kernel: NDArray[np.float64], regularization: float) -> Plane:
    """Return the x that minimizes |plane - kernel * x|^2 + regularization^2 |gradient x|^2.

    ``skimage.restoration.wiener`` has periodic borders, and takes half a second to import.
    """
    from scipy import fft

    margin = 2 * max(kernel.shape)
    shape = [fft.next_fast_len(size + 2 * margin, real=True) for size in plane.shape]
    margins = [(margin, new - old - margin) for new, old in zip(shape, plane.shape, strict=True)]
    transfer = fft.rfft2(kernel.astype(np.float32), shape)
    vertical, horizontal = fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1])
    laplacian = 4 * np.sin(np.pi * vertical) ** 2 + 4 * np.sin(np.pi * horizontal) ** 2 + 1e-6
    spectrum = fft.rfft2(np.pad(plane, margins, "symmetric"))
    spectrum *= transfer.conj() / (abs(transfer) ** 2 + regularization**2 * laplacian)
    top, left = (margin - side // 2 for side in kernel.shape)  # the kernel was not centred
    return np.asarray(fft.irfft2(spectrum, shape)[top:, left:][: len(plane), : plane.shape[1]])


def _inpaint_plane(plane: Plane, is_known: NDArray[np.bool_]) -> Plane:
    if is_known.all() or not is_known.any():
        return plane
    return inpaint_harmonic(np.where(is_known, plane, np.nan)[..., None])[..., 0].astype(np.float32)
