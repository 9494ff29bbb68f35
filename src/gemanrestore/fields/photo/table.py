"""The learned clique potentials, and the memory layouts in which the kernels read them.

A clique is an 8x8 block of pixels, and one starts at every second row and column. Its label is
``4 * k + g``: one of 32 learned components k, under one of four reflections g (identity,
horizontal, vertical, both). A cell is a 2x2 block of pixels that lie in the same 16 cliques.
"""

import functools
from importlib import resources
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gemanrestore.fields.lattice import aligned_zeros

CLIQUE_SIDE = 8
CLIQUE_AREA = CLIQUE_SIDE**2
STRIDE = 2
CELLS_PER_SIDE = CLIQUE_SIDE // STRIDE  # also the number of cliques over a pixel, along one axis
FIXED_BORDER = CLIQUE_SIDE - STRIDE  # pixels at a field's edge lack some cliques, and are constant

# The contrast-to-grain ratios above which the next table is better on held-out photographs.
_CONTRAST_THRESHOLDS = (2.8, 5.0, 12.0)

type Floats = NDArray[np.float32]

_INDICES = np.arange(CLIQUE_AREA).reshape(CLIQUE_SIDE, CLIQUE_SIDE)
_REFLECTED = np.array([_INDICES, _INDICES[:, ::-1], _INDICES[::-1], _INDICES[::-1, ::-1]])
REFLECTIONS = _REFLECTED.reshape(4, CLIQUE_AREA)
# The top left quadrant under each reflection. The Hadamard transform of the four splits a clique
# into four parity blocks (even or odd along each axis), which a reflection can only negate.
QUADRANT_INDICES = _REFLECTED[:, : CLIQUE_SIDE // 2, : CLIQUE_SIDE // 2].ravel()
_HADAMARD = np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]]).astype(np.float32) / 2
_PARITY_BASIS = np.kron(_HADAMARD, np.eye(16, dtype=np.float32))[:, np.argsort(QUADRANT_INDICES)]
_CELL_INDICES = _INDICES.reshape((CELLS_PER_SIDE, STRIDE) * 2).swapaxes(1, 2).reshape(-1, 4)


class CliquePotentials(NamedTuple):
    """The potentials u'Qu / 2 - b of each channel, for a field in units of its grain."""

    biases: Floats  # b, as (channel, component)
    precisions: Floats  # Q, as (channel, label, pixel, pixel)
    cell_blocks: Floats  # the 4x4 block of Q for each cell, as (channel, label, cell, 16)
    # The upper triangle of -Q / 2 in the parity basis, as (channel, component // 4, pixel, pixel,
    # component % 4).
    parity_forms: Floats

    @classmethod
    def from_factors(cls, factors: NDArray[np.floating], biases: Floats) -> Self:
        """Build the layouts from L, as (channel, component, pixel, rank), and b. Q is L L'.

        Each column of L is centred first, so that Q is invariant to a clique's mean.
        """
        centred = factors.astype(np.float32)
        centred -= centred.mean(axis=-2, keepdims=True)
        precisions, (channel_count, component_count) = centred @ centred.mT, biases.shape
        matrix_shape = CLIQUE_AREA, CLIQUE_AREA
        reflected = aligned_zeros((channel_count, 4 * component_count, *matrix_shape), np.float32)
        tensors = precisions.reshape(*biases.shape, *[CLIQUE_SIDE] * 4)
        for reflection, axes in enumerate([(), (3, 5), (2, 4), (2, 3, 4, 5)]):
            reflected[:, reflection::4] = np.flip(tensors, axes).reshape(precisions.shape)
        blocks = reflected[:, :, _CELL_INDICES[:, :, None], _CELL_INDICES[:, None, :]]
        triangle = np.float32(np.eye(CLIQUE_AREA) / 2 - np.tri(CLIQUE_AREA).T)
        forms = _PARITY_BASIS @ precisions @ _PARITY_BASIS.T * triangle
        forms = np.moveaxis(forms.reshape(channel_count, -1, 4, *matrix_shape), 2, -1)
        arrays = biases, reflected, blocks.reshape(*blocks.shape[:3], 16), forms
        return cls(*(np.ascontiguousarray(array, np.float32) for array in arrays))


def select_potentials(contrasts: NDArray[np.floating]) -> CliquePotentials:
    """Return the learned potentials for each channel's contrast, in units of the grain."""
    return _load_potentials(tuple(np.searchsorted(_CONTRAST_THRESHOLDS, contrasts)))


@functools.lru_cache(maxsize=4)
def _load_potentials(table_indices: tuple[int, ...]) -> CliquePotentials:
    with (resources.files(__package__) / "table.npz").open("rb") as file, np.load(file) as tables:
        factors, biases = (tables[name][list(table_indices)] for name in ("factors", "biases"))
    return CliquePotentials.from_factors(factors, biases)
