"""Noise models. One object both simulates the noise and gives its likelihood."""

from gemanrestore.restoration.noise.base import Noise, validate_noise
from gemanrestore.restoration.noise.camera import CameraNoise
from gemanrestore.restoration.noise.continuous import Gaussian, Multiplicative, Poisson
from gemanrestore.restoration.noise.flip import Flip
from gemanrestore.restoration.noise.impulse import Impulse, RandomImpulse, SaltPepper

__all__ = [
    "CameraNoise",
    "Flip",
    "Gaussian",
    "Impulse",
    "Multiplicative",
    "Noise",
    "Poisson",
    "RandomImpulse",
    "SaltPepper",
    "validate_noise",
]
