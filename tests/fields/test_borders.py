"""Reflected-border weights against the impulse responses of SciPy's convolution."""

import numpy as np
import pytest
from scipy import ndimage

from gemanrestore._image.borders import compute_reflected_weights


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (9, 12)])
@pytest.mark.parametrize("kernel_shape", [(1, 1), (3, 5), (7, 1)])
def test_reflected_weights_equal_impulse_responses(shape, kernel_shape):
    kernel = np.random.default_rng(0).random(kernel_shape)
    weights, row_classes, column_classes = compute_reflected_weights(
        kernel, shape, margins=((1, 0), (0, 2))
    )
    assert not weights[row_classes[0]].any() and not weights[:, column_classes[-2:]].any()
    for row, column in np.ndindex(shape):
        impulse = np.zeros(shape)
        impulse[row, column] = 1
        response = ndimage.convolve(impulse, kernel, mode="reflect")
        padded = np.pad(response, [(side // 2, side // 2) for side in kernel_shape])
        expected = padded[row:, column:][: kernel_shape[0], : kernel_shape[1]]
        assert weights[row_classes[1 + row], column_classes[column]] == pytest.approx(expected)
