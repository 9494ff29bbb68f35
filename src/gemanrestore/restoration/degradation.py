"""Degrade a clean image by the model that `restore` assumes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gemanrestore._image.layout import ChannelAxis, to_channels_last
from gemanrestore.restoration.forward_model import ForwardOperator, Sensor
from gemanrestore.restoration.noise import Noise, validate_noise
from gemanrestore.restoration.observation import prepare_observation
from gemanrestore.rng import Seed, create_generator, resolve_seed


def degrade(
    image: ArrayLike,
    noise: Noise | None = None,
    *,
    blur: ArrayLike | None = None,
    sensor: Sensor | None = None,
    channel_axis: ChannelAxis = "auto",
    alpha: bool | None = None,
    rng: Seed = None,
) -> NDArray[Any]:
    """Simulate the observation ``noise(sensor(blur * image))``.

    Parameters
    ----------
    image : array_like
        The clean image, grey (2-D) or colour (3-D). Alpha, NaN and masked values are unchanged.
    noise : Noise, optional
        A noise model with all its parameters specified, such as ``Gaussian(25)``.
    blur : array_like, optional
        A kernel that sums to 1, convolved with reflected borders.
    sensor : callable, optional
        A function of arrays, such as ``np.sqrt``.
    channel_axis, alpha : optional
        As in `restore`.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    ndarray
        In the image's shape and dtype. Integers are rounded and clipped; floats are not.

    Examples
    --------
    >>> from gemanrestore import Flip
    >>> degrade(np.array([[0, 255, 255]], np.uint8), Flip(1.0))
    array([[255,   0,   0]], dtype=uint8)
    """
    pixels, layout = to_channels_last(image, channel_axis, alpha)
    operator = ForwardOperator(blur, sensor)
    clean = prepare_observation(pixels, layout, None, operator)
    acts_on_labels = noise is not None and validate_noise(noise).acts_on_labels
    if acts_on_labels and blur is not None:
        raise ValueError(f"{noise!r} requires levels, which a blurred image has lost: use Gaussian")
    if blur is not None and clean.missing is not None:
        raise ValueError("blur requires an image without NaN or masked pixels: add them afterwards")
    generator = create_generator(resolve_seed(rng), "noise")
    values = operator.apply_blur(clean.pixels).copy()
    # An exchange of levels commutes with the sensor, and the levels are known before it.
    values = values if acts_on_labels else operator.apply_sensor(values)
    values = noise.corrupt(values, generator, clean.value_range) if noise else values
    values = operator.apply_sensor(values) if acts_on_labels else values
    degraded = layout.to_image(
        values if clean.missing is None else np.where(clean.missing, pixels, values)
    )
    return degraded if layout.mask is None else np.ma.array(degraded, mask=layout.mask.copy())
