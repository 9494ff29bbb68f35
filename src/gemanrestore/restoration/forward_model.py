"""The noise-free part of the degradation: sensor(blur * image)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gemanrestore._image.conversion import to_image_array
from gemanrestore._utils.validation import validate_integer, validate_positive
from gemanrestore.fields.data_terms import convolve

type Sensor = Callable[[Any], Any]

MAX_KERNEL_SIDE = 25
_KERNEL_SUM_TOLERANCE = 0.02  # for weights that are rounded, such as 0.11 in a 3x3 box


def geman_kernel() -> NDArray[np.float64]:
    """Return Geman and Geman's 3x3 blur kernel: 1/2 at the centre, and 1/16 at each neighbour.

    Returns
    -------
    ndarray, shape (3, 3)
        The kernel, for ``blur=``.

    References
    ----------
    .. [1] S. Geman and D. Geman, "Stochastic Relaxation, Gibbs Distributions, and the Bayesian
           Restoration of Images", IEEE Trans. PAMI 6(6), 721-741, 1984.

    Examples
    --------
    >>> geman_kernel()[1].tolist()
    [0.0625, 0.5, 0.0625]
    """
    return np.pad([[1 / 2]], 1, constant_values=1 / 16)


def box_kernel(size: int) -> NDArray[np.float64]:
    """Return the kernel that averages over a square: each weight is ``1 / size**2``.

    Parameters
    ----------
    size : int
        Side of the square in pixels, from 1 to 25.

    Returns
    -------
    ndarray, shape (size, size)
        The kernel, for ``blur=``.

    Examples
    --------
    >>> box_kernel(2).tolist()
    [[0.25, 0.25], [0.25, 0.25]]
    """
    size = validate_integer("the size of a box blur", size, 1, MAX_KERNEL_SIDE)
    return np.full((size, size), 1 / size**2)


def gaussian_kernel(sigma: float) -> NDArray[np.float64]:
    r"""Return a Gaussian blur kernel, :math:`h_{ij} \propto \exp(-(i^2 + j^2) / 2\sigma^2)`.

    Parameters
    ----------
    sigma : float
        Standard deviation in pixels. The kernel is truncated at three standard deviations, and
        its side may be at most 25.

    Returns
    -------
    ndarray
        A square kernel that sums to 1, for ``blur=``.

    Examples
    --------
    >>> gaussian_kernel(1.0).shape
    (7, 7)
    """
    radius = max(1, round(3 * validate_positive("the sigma of a Gaussian blur", sigma)))
    validate_integer("the side of the blur kernel", 2 * radius + 1, 1, MAX_KERNEL_SIDE)
    profile = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return np.asarray(np.outer(profile, profile) / profile.sum() ** 2)


def _validate_kernel(blur: ArrayLike) -> NDArray[np.float64]:
    """Return the kernel with odd sides, centred as ``scipy.ndimage.convolve`` centres it."""
    kernel = np.asarray(to_image_array(blur, "the blur kernel"), float)
    if not kernel.ndim:
        raise ValueError(
            f"blur must be a kernel, like gaussian_kernel(sigma) or box_kernel(size); got {blur!r}"
        )
    kernel = np.atleast_2d(kernel)
    if not kernel.size:
        raise ValueError("the blur kernel is empty")
    if kernel.ndim != 2:
        raise ValueError(f"the blur kernel must have 2 axes; got shape {kernel.shape}")
    validate_integer("the side of the blur kernel", max(kernel.shape), 1, MAX_KERNEL_SIDE)
    if not np.isfinite(kernel).all():
        raise ValueError("the blur kernel must be finite, but contains NaN or infinity")
    if not kernel.any():
        raise ValueError("the blur kernel is all zero, so nothing of the image is observed")
    if abs(kernel.sum() - 1) > _KERNEL_SUM_TOLERANCE:
        raise ValueError(
            f"the blur kernel must sum to 1; got {kernel.sum():g}. Divide it by its sum. To model "
            "a gain as well, pass sensor=lambda x: gain * x"
        )
    return np.pad(kernel, [(0, 1 - side % 2) for side in kernel.shape])


class ForwardOperator:
    """A convolution with reflected borders, followed by a monotone sensor."""

    def __init__(self, blur: ArrayLike | None = None, sensor: Sensor | None = None) -> None:
        if sensor is not None and not callable(sensor):
            raise ValueError(f"the sensor must be a function such as np.sqrt; got {sensor!r}")
        self.blur = None if blur is None else _validate_kernel(blur)
        self.sensor = sensor
        self.is_identity = blur is None and sensor is None
        self.radius = 0 if self.blur is None else max(self.blur.shape) // 2
        self.gain = 1.0 if self.blur is None else float(self.blur.sum())  # on a constant image

    def apply(self, image: NDArray[Any]) -> NDArray[np.float64]:
        """Return the noise-free observation of a (row, column, channel) image."""
        return self.apply_sensor(self.apply_blur(image))

    def apply_blur(self, image: NDArray[Any]) -> NDArray[np.float64]:
        """Return the blurred (row, column, channel) image, as floats."""
        values = np.asarray(image, float)
        return values if self.blur is None else convolve(values, self.blur)

    def apply_sensor(self, intensity: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the sensor's response to each intensity."""
        if self.sensor is None:
            return intensity
        with np.errstate(all="ignore"):
            try:
                response = np.asarray(self.sensor(intensity), float)
            except TypeError as error:
                raise ValueError("the sensor must accept arrays: use np.vectorize") from error
        if response.shape != intensity.shape:
            raise ValueError("the sensor must return an array with the shape of its argument")
        if (invalid := np.isfinite(intensity) & ~np.isfinite(response)).any():
            raise ValueError(f"the sensor has no finite value at {intensity[invalid][0]:g}")
        return response

    def apply_to_levels(self, levels: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the noise-free observation of a constant image at each level."""
        return self.apply_sensor(levels * self.gain)

    def invert_levels(self, observed: NDArray[np.float64]) -> NDArray[np.float64]:
        """Invert `apply_to_levels`. A value outside the sensor's range gets the nearest level."""
        if self.sensor is None:
            return observed / (self.gain or 1)
        magnitudes = np.geomspace(1e-12, 1e12, 1 << 14)
        intensity = np.concatenate([-magnitudes[::-1], [0], magnitudes])
        with np.errstate(all="ignore"):
            response = np.asarray(self.sensor(intensity), float)
        # Negative intensities are excluded if the sensor is not monotone at 0, as a square is not.
        is_valid = np.isfinite(response)
        is_valid &= (intensity >= 0) | _is_monotone(response[is_valid])
        order = np.argsort(response[is_valid], kind="stable")
        levels = np.interp(observed, response[is_valid][order], intensity[is_valid][order])
        return np.asarray(levels / (self.gain or 1))

    def validate_monotone(self, levels: NDArray[np.float64]) -> None:
        """Raise ValueError unless the sensor is monotone over the range of `levels`."""
        start, stop = levels.min() * self.gain, levels.max() * self.gain
        if not _is_monotone(self.apply_sensor(np.linspace(start, stop, 1025))):
            raise ValueError(f"the sensor must be monotone from {start:g} to {stop:g}")


def _is_monotone(values: NDArray[np.float64]) -> bool:
    slopes = np.diff(values)
    return not slopes.min() < 0 < slopes.max()
