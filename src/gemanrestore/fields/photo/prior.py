"""The prior for photographs, and the two parameters that adapt it to an image."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gemanrestore._utils.validation import validate_positive
from gemanrestore.fields.priors.base import Prior

# ``basis[k][c]`` is the weight of the image's channel c in the decorrelated channel k. As a tuple,
# its length is a compile-time constant.
type ColourBasis = tuple[tuple[np.float32, ...], ...]

_CONTRAST_BLOCK_SIDE = 4


@dataclass(frozen=True)
class PhotoPrior(Prior):
    r"""Learned Markov random field for grey and colour photographs.

    The field :math:`u` is the photograph plus white Gaussian noise of standard deviation :math:`s`,
    the grain. Each 8x8 clique :math:`c` has a latent label :math:`z_c`, one of 128, that selects an
    edge or a texture. The prior is :math:`p(u, z) \propto \exp(-U(u, z))`, with

    .. math:: U(u, z) = \sum_c \frac{u_c^\top Q_{z_c} u_c}{2 s^2} - b_{z_c}.

    The matrices :math:`Q` and the biases :math:`b` are learned. The prior is independent across
    the channels' discrete cosine transform: for RGB, luminance and two opponent colours.

    Parameters
    ----------
    grain : float, optional
        The standard deviation :math:`s`, in the image's units. If None (default), it is 0.4 of the
        noise's standard deviation (1.6 under a blur), and at least 1/20 of the contrast (1/7
        under a blur, or if pixels are either exact or lost).
    contrast : float or sequence of floats, optional
        For each transformed channel, the root mean square difference between the means of adjacent
        4x4 blocks of the clean image. Its ratio to `grain` selects one of four learned tables of
        :math:`Q` and :math:`b`. If None (default), it is estimated from the image.

    See Also
    --------
    LineProcess : A prior with a latent variable for each pair of neighbouring pixels.

    References
    ----------
    .. [1] U. Schmidt, Q. Gao and S. Roth, "A Generative Perspective on MRFs in Low-Level Vision",
           CVPR, 2010.
    .. [2] D. Zoran and Y. Weiss, "From Learning Models of Natural Image Patches to Whole Image
           Restoration", ICCV, 2011.

    Examples
    --------
    >>> import numpy as np
    >>> import gemanrestore as gr
    >>> clean = np.add.outer(np.arange(32.0), np.arange(32.0))
    >>> noisy = gr.degrade(clean, gr.Gaussian(10), rng=0)
    >>> result = gr.restore(noisy, gr.PhotoPrior(), gr.Gaussian(10), rng=0)
    >>> bool(np.std(result.mean - clean) < 3)
    True
    """

    grain: float | None = None
    contrast: float | tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        if self.grain is not None:
            object.__setattr__(self, "grain", validate_positive("grain", self.grain))
        if self.contrast is not None:
            values = [validate_positive("contrast", value) for value in np.ravel(self.contrast)]
            if not values:
                raise ValueError("contrast must have one value, or one per channel; got none")
            object.__setattr__(self, "contrast", tuple(values) if len(values) > 1 else values[0])


def get_colour_basis(channel_count: int) -> ColourBasis:
    """Return the decorrelated channels: the orthonormal DCT-II, which keeps noise white."""
    indices = np.arange(channel_count)
    rows = np.cos(np.pi * np.outer(indices, indices + 0.5) / channel_count).round(12)
    return tuple(tuple((row / np.linalg.norm(row)).astype(np.float32)) for row in rows)


def measure_contrast(plane: NDArray[np.floating], sigma: float = 0) -> float:
    """Return the root mean square difference between the means of adjacent blocks.

    The contribution of white noise of standard deviation `sigma` is subtracted. Blocks that contain
    NaN are excluded.
    """
    height, width = (min(_CONTRAST_BLOCK_SIDE, max(1, size // 2)) for size in plane.shape)
    row_count, column_count = plane.shape[0] // height, plane.shape[1] // width
    cropped = plane[: row_count * height, : column_count * width]
    means = cropped.reshape(row_count, height, column_count, width).mean(axis=(1, 3), dtype=float)
    differences = np.concatenate([np.diff(means, axis=axis).ravel() for axis in (0, 1)])
    mean_square = np.nansum(differences**2) / max(np.isfinite(differences).sum(), 1)
    return math.sqrt(max(mean_square - 2 * sigma**2 / (height * width), 0))
