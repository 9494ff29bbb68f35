"""Which windows read each pixel, when an image is extended by reflection (``c b a | a b c``).

A Gibbs update requires the effect of one pixel on every window that reads it. Near a border, a
window can read the same pixel more than once: directly, and through its reflections.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def compute_window_incidence(length: int, window_size: int, pad_width: int) -> NDArray[np.bool_]:
    """Return the incidence of pixels in sliding windows, along one axis.

    The windows slide over `length` pixels with `pad_width` reflected pixels at each end. Entry
    ``[p, w, k]`` is True if a window ends at pixel ``p + w`` and its element `k` is pixel `p`.
    """
    elements = np.arange(window_size)
    starts = np.arange(length + 2 * pad_width - window_size + 1)[:, None]
    pixels = np.pad(np.arange(length), pad_width, "symmetric")[starts + elements]
    incidence = np.zeros((length, window_size, window_size), bool)
    incidence[pixels, starts - pad_width + window_size - 1 - pixels, elements] = True
    return incidence


def compute_reflected_weights(
    kernel: NDArray[np.float64],
    shape: Sequence[int],
    margins: Sequence[tuple[int, int]] = ((0, 0), (0, 0)),
) -> tuple[NDArray[np.float64], NDArray[np.intp], NDArray[np.intp]]:
    """Return each pixel's weights in ``ndimage.convolve(image, kernel, mode="reflect")``.

    `kernel` has odd sides, and `shape` is the image's. `margins` adds (before, after) rows and
    columns whose weights are zero. Rows with equal weights form a class, and so do columns.

    Returns
    -------
    weights : ndarray of shape (row class, column class, *kernel.shape)
        ``weights[row_classes[i], column_classes[j]]`` is the derivative, with respect to pixel
        (i, j), of the block of the blurred image that is centred on that pixel.
    row_classes, column_classes : ndarray of int
        The class of each row and column, including the margins.
    """
    (row_taps, row_classes), (column_taps, column_classes) = map(
        _classify_pixels, shape, kernel.shape, margins, strict=True
    )
    weights = np.einsum("iak,kl,jbl->ijab", row_taps, kernel, column_taps, optimize=True)
    return weights, row_classes, column_classes


def _classify_pixels(
    length: int, tap_count: int, margin: tuple[int, int]
) -> tuple[NDArray[np.uint8], NDArray[np.intp]]:
    """Return one axis's distinct incidence matrices, as (class, output, tap), and the classes."""
    # Convolution reverses the kernel, so tap k reads element ``tap_count - 1 - k`` of a window.
    incidence = compute_window_incidence(length, tap_count, tap_count // 2)[..., ::-1]
    incidence = np.pad(incidence, (margin, (0, 0), (0, 0)))
    # Sorting each matrix as one byte string is much faster than ``np.unique(..., axis=0)``.
    keys = incidence.reshape(len(incidence), -1).view(f"V{tap_count**2}").ravel()
    _, first_indices, classes = np.unique(keys, return_index=True, return_inverse=True)
    return incidence[first_indices].view(np.uint8), classes
