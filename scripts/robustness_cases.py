"""The noises of `robustness.py`, and `create_case`, which applies one to a clean image.

The noises do not use `gemanrestore.degrade`, so an error in a noise model cannot cancel out.
Each takes and returns floats, scaled so that the clean image spans 0 to 1.
"""

import io
import zlib
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image
from robustness_images import IMAGE_KINDS
from scipy import ndimage

MAX_FLIP_LEVEL_COUNT = 8


class Case(NamedTuple):
    """A clean image and its noisy copy, of the same shape and dtype."""

    image_name: str
    noise_name: str
    seed: int
    clean: np.ndarray
    noisy: np.ndarray
    is_graphic: bool


def add_gaussian(image: np.ndarray, rng: Generator, sigma: float) -> np.ndarray:
    return image + rng.normal(0, sigma, image.shape)


def add_salt_and_pepper(
    image: np.ndarray, rng: Generator, fraction: float, values: tuple[float, float] = (0, 1)
) -> np.ndarray:
    return np.where(rng.random(image.shape) < fraction, rng.choice(values, image.shape), image)


def add_random_impulses(image: np.ndarray, rng: Generator, fraction: float) -> np.ndarray:
    return np.where(rng.random(image.shape) < fraction, rng.random(image.shape), image)


def add_impulses_over_gaussian(image: np.ndarray, rng: Generator) -> np.ndarray:
    return add_random_impulses(add_gaussian(image, rng, 0.05), rng, 0.05)


def add_poisson(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Draw photon counts whose mean is 1 at the darkest pixel and 41 at the brightest."""
    return (rng.poisson(1 + 40 * image) - 1) / 40


def add_speckle_or_flips(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Change 10% of the labels of an image with few levels; apply 16-look speckle to any other."""
    levels, labels = np.unique(image, return_inverse=True)
    if len(levels) > MAX_FLIP_LEVEL_COUNT:
        return image * rng.gamma(16, 1 / 16, image.shape)
    offsets = rng.integers(1, len(levels), image.shape) * (rng.random(image.shape) < 0.1)
    return levels[(labels + offsets) % len(levels)]


def add_correlated_gaussian(image: np.ndarray, rng: Generator) -> np.ndarray:
    noise = ndimage.gaussian_filter(rng.normal(size=image.shape), 0.8, axes=(0, 1))
    return image + 0.05 * noise / noise.std()


def add_gaussian_then_jpeg(image: np.ndarray, rng: Generator) -> np.ndarray:
    pixels = np.rint(255 * add_gaussian(image, rng, 0.06)).clip(0, 255).astype(np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=75)
    return np.array(Image.open(buffer)) / 255


NOISES: dict[str, Callable[[np.ndarray, Generator], np.ndarray]] = {
    "none": lambda image, rng: image,
    "gaussian_02": partial(add_gaussian, sigma=0.02),
    "gaussian_05": partial(add_gaussian, sigma=0.05),
    "gaussian_10": partial(add_gaussian, sigma=0.1),
    "gaussian_20": partial(add_gaussian, sigma=0.2),
    # Values outside the clean range, which saturate most 8-bit images.
    "salt_pepper_03": partial(add_salt_and_pepper, fraction=0.03, values=(-0.5, 1.5)),
    "salt_pepper_25": partial(add_salt_and_pepper, fraction=0.25),
    "impulses": partial(add_random_impulses, fraction=0.1),
    "impulses_gaussian": add_impulses_over_gaussian,
    "poisson": add_poisson,
    "speckle_or_flips": add_speckle_or_flips,
    "correlated": add_correlated_gaussian,
    "jpeg": add_gaussian_then_jpeg,
}


@cache
def create_clean_image(image_name: str, seed: int) -> np.ndarray:
    rng = np.random.default_rng([seed, zlib.crc32(image_name.encode())])
    return IMAGE_KINDS[image_name].create(rng)


def create_case(image_name: str, noise_name: str, seed: int) -> Case:
    """Return the case for a key of `IMAGE_KINDS`, a key of `NOISES` and a seed."""
    kind = IMAGE_KINDS[image_name]
    clean = create_clean_image(image_name, seed).copy()
    minimum, span = float(clean.min()), float(np.ptp(clean))
    rng = np.random.default_rng([seed, zlib.crc32(f"{image_name} {noise_name}".encode())])
    noisy = minimum + span * NOISES[noise_name]((clean.astype(float) - minimum) / span, rng)
    if clean.dtype.kind != "f":
        noisy = np.rint(noisy).clip(0, 2**kind.bit_depth - 1)
    clean, noisy = kind.postprocess(clean), kind.postprocess(noisy.astype(clean.dtype))
    return Case(image_name, noise_name, seed, clean, noisy, kind.is_graphic)
