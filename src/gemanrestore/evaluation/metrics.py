"""Scores of an image against its reference.

The two may have different encodings, such as bool against 0 and 255, or 8 bits against 16. Alpha
is ignored, and so are the masked pixels of a masked array. Large images are scored in blocks of
rows, which bounds the memory.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from gemanrestore._image.blocks import iterate_row_blocks
from gemanrestore._image.layout import ChannelAxis
from gemanrestore._image.value_range import infer_nominal_range
from gemanrestore._utils.validation import validate_positive
from gemanrestore.evaluation.image_pair import (
    Image,
    ImagePair,
    find_discrete_levels,
    quantize_channels,
    validate_image_pair,
)

SSIM_WINDOW_SIZE = 7


def wrong_pixels(
    image: ArrayLike, reference: ArrayLike, *, channel_axis: ChannelAxis = "auto"
) -> int:
    """Count the pixels whose label differs from the reference's in any channel.

    Two images with equally many levels are compared level by level, from dark to light. Otherwise,
    if one has at most 16 levels, each value of the other counts as the nearest of them.

    Parameters
    ----------
    image, reference : array_like
        Images of the same shape. A NaN in `image` counts as misclassified.
    channel_axis : int or "auto", default "auto"
        As in `psnr`.

    Returns
    -------
    int
        The number of misclassified pixels.

    Examples
    --------
    >>> wrong_pixels([[True, False, True]], [[255, 0, 0]])
    1
    """
    return count_errors(validate_image_pair(image, reference, channel_axis))


def psnr(
    image: ArrayLike,
    reference: ArrayLike,
    *,
    peak: float | None = None,
    channel_axis: ChannelAxis = "auto",
) -> float:
    r"""Compute the peak signal-to-noise ratio.

    .. math:: \mathrm{PSNR} = 10 \log_{10}(\mathrm{peak}^2 / \mathrm{MSE}),

    where MSE is the mean squared error over all pixels and channels.

    Parameters
    ----------
    image, reference : array_like
        Images of the same shape. Pixels that a masked array masks are excluded.
    peak : float, optional
        White minus black in `reference`. The default is scikit-image's for uint8 (255), uint16
        (65535) and floats within 0 to 1 (1). For other references it is 1, 255 or 65535 if the
        maximum lies above a quarter of it, and otherwise the range of the values.
    channel_axis : int or "auto", default "auto"
        The axis of the channels in a 3-D image, all of which are scored. "auto" selects the last
        axis if it has at most 4 entries, of which a second or fourth is alpha and is ignored, and
        otherwise the shortest axis.

    Returns
    -------
    float
        The ratio in decibels. It is infinite for equal images.

    Examples
    --------
    >>> round(psnr([[0.1, 0.5, 0.9]], [[0.2, 0.6, 1.0]]), 6)
    20.0
    """
    return compute_psnr(validate_image_pair(image, reference, channel_axis), peak)


def ssim(
    image: ArrayLike,
    reference: ArrayLike,
    *,
    peak: float | None = None,
    channel_axis: ChannelAxis = "auto",
) -> float:
    r"""Compute the mean structural similarity (SSIM) in 7 x 7 windows, with scikit-image.

    .. math:: \mathrm{SSIM} = \frac{(2 \mu_x \mu_y + C_1)(2 \sigma_{xy} + C_2)}
              {(\mu_x^2 + \mu_y^2 + C_1)(\sigma_x^2 + \sigma_y^2 + C_2)},

    with each window's means, variances and covariance, :math:`C_1 = (0.01\,\mathrm{peak})^2` and
    :math:`C_2 = (0.03\,\mathrm{peak})^2`.

    Parameters
    ----------
    image, reference : array_like
        Images of the same shape, at least 7 pixels on each side.
    peak : float, optional
        White minus black in `reference`, with the same default as in `psnr`.
    channel_axis : int or "auto", default "auto"
        As in `psnr`.

    Returns
    -------
    float
        The mean over channels and over windows with no masked pixel.

    References
    ----------
    .. [1] Z. Wang, A. C. Bovik, H. R. Sheikh and E. P. Simoncelli, "Image Quality Assessment: From
           Error Visibility to Structural Similarity", IEEE Trans. Image Processing 13(4), 2004.

    Examples
    --------
    >>> round(ssim(np.tri(8), np.tri(8)), 6)
    1.0
    """
    pair = validate_image_pair(image, reference, channel_axis)
    if min(size := pair.image.shape[:2]) < SSIM_WINDOW_SIZE:
        raise ValueError(f"ssim requires at least {SSIM_WINDOW_SIZE} pixels a side; got {size}")
    return compute_ssim(pair, peak)


def scores(
    image: ArrayLike, reference: ArrayLike, *, channel_axis: ChannelAxis = "auto"
) -> dict[str, float]:
    """Compute the scores that apply to a pair of images.

    Parameters
    ----------
    image, reference : array_like
        Images of the same shape.
    channel_axis : int or "auto", default "auto"
        As in `psnr`.

    Returns
    -------
    dict
        ``wrong_pixels`` and ``wrong_fraction`` if either image has at most 16 levels; ``psnr`` and
        ``ssim`` if either has more. ``ssim`` is omitted if the images are too small for it.

    Examples
    --------
    >>> scores([[0, 1], [1, 1]], [[0, 255], [255, 0]])
    {'wrong_pixels': 1, 'wrong_fraction': 0.25}
    """
    pair = validate_image_pair(image, reference, channel_axis)
    is_discrete = [
        find_discrete_levels(x) is not None for x in (pair.values, pair.reference_values)
    ]
    label_scores = compute_label_scores(pair) if any(is_discrete) else {}
    return label_scores | ({} if all(is_discrete) else compute_intensity_scores(pair))


def compute_label_scores(pair: ImagePair) -> dict[str, float]:
    """Return ``wrong_pixels`` and ``wrong_fraction``."""
    error_count, pixel_count = count_errors(pair), math.prod(pair.values.shape[:2])
    return {"wrong_pixels": error_count, "wrong_fraction": error_count / pixel_count}


def compute_intensity_scores(pair: ImagePair) -> dict[str, float]:
    """Return ``psnr`` and, unless the images are too small for it, ``ssim``."""
    has_ssim = min(pair.image.shape[:2]) >= SSIM_WINDOW_SIZE
    return {"psnr": compute_psnr(pair)} | ({"ssim": compute_ssim(pair)} if has_ssim else {})


def count_errors(pair: ImagePair) -> int:
    """Return `wrong_pixels` of a validated pair."""
    image, reference = pair.values, pair.reference_values
    levels, reference_levels = find_discrete_levels(image), find_discrete_levels(reference)
    if reference_levels is not None and (levels is None or len(levels) != len(reference_levels)):
        levels = (reference_levels - pair.offset) / pair.gain
    elif reference_levels is None and levels is not None:
        reference_levels = pair.gain * levels + pair.offset
    error_count = 0
    for rows in iterate_row_blocks(len(image), image[0].size):
        if levels is None or reference_levels is None or len(reference_levels) == 1:
            rescaled = pair.gain * image[rows] + pair.offset
            is_error = ~np.isclose(rescaled, reference[rows], rtol=1e-6, atol=0)
        else:
            labels = quantize_channels(image[rows], levels)
            is_error = labels != quantize_channels(reference[rows], reference_levels)
            is_error |= np.isnan(image[rows])
        error_count += int(np.count_nonzero(is_error.any(axis=2)))
    return error_count


def compute_psnr(pair: ImagePair, peak: float | None = None) -> float:
    """Return `psnr` of a validated pair."""
    peak, squared_error = _resolve_peak(pair.reference_values, peak), 0.0
    for rows in iterate_row_blocks(len(pair.values), pair.values[0].size):
        rescaled = pair.gain * pair.values[rows].astype(float) + pair.offset
        squared_error += np.square((rescaled - pair.reference_values[rows]) / peak).sum()
    return -10 * math.log10(squared_error / pair.values.size) if squared_error else math.inf


def compute_ssim(pair: ImagePair, peak: float | None = None) -> float:
    """Return `ssim` of a validated pair. It is NaN if every window has a masked pixel."""
    from scipy import ndimage
    from skimage.metrics import structural_similarity

    peak, radius = _resolve_peak(pair.reference_values, peak), SSIM_WINDOW_SIZE // 2
    interior = np.s_[radius:-radius, radius:-radius]
    total, window_count = 0.0, 0
    for rows in iterate_row_blocks(len(pair.image), pair.image[0].size, 2 * radius):
        image = (pair.gain * pair.image[rows].astype(float) + pair.offset) / peak
        reference = pair.reference[rows].astype(float) / peak
        is_scored = np.ones(image.shape[:2], bool)
        if pair.mask is not None:
            image[pair.mask[rows]] = reference[pair.mask[rows]] = 0  # a NaN would spread
            is_scored = ndimage.minimum_filter(~pair.mask[rows], SSIM_WINDOW_SIZE)
        _, similarity = structural_similarity(
            image, reference, data_range=1, channel_axis=2, full=True
        )
        total += similarity[interior].sum(where=is_scored[interior][..., None])
        window_count += int(np.count_nonzero(is_scored[interior])) * image.shape[2]
    return float(total / window_count) if window_count else math.nan


def _resolve_peak(reference: Image, peak: float | None) -> float:
    if peak is not None:
        return validate_positive("peak", peak)
    if reference.dtype.kind == "u" and reference.itemsize <= 2:
        return float(np.iinfo(reference.dtype).max)
    if reference.dtype.kind == "f" and 0 <= np.nanmin(reference) <= np.nanmax(reference) <= 1:
        return 1.0
    return float(np.ptp(infer_nominal_range(reference)))
