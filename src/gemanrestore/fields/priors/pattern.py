"""A learned prior for binary images, in which each 4x4 pattern has its own energy.

Ising favours only short boundaries. These tables also favour smooth boundaries, continuous strokes
and sharp corners. ``scripts/train_pattern_prior.py`` trains them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from importlib import resources
from operator import or_
from typing import NamedTuple, override

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from gemanrestore._image.borders import compute_window_incidence
from gemanrestore._jit import Pointer, get_pointer, jit_inline, view_as_uint64
from gemanrestore._utils.validation import validate_choice
from gemanrestore.fields._engine.padded_arrays import PaddedArray, allocate_padded_array, pack_image
from gemanrestore.fields.lattice import Lattice, aligned_zeros, make_box_stencil
from gemanrestore.fields.priors.base import LabelPrior, Levels
from gemanrestore.fields.row_context import PADDING_LABEL, Label, RowContext

STYLES = ("smooth", "blocks", "general", "fine")
WINDOW_SIZE = 4
WINDOW_AREA = WINDOW_SIZE**2
_REFLECTION_WIDTH = 2  # windows extend this far past the border


@dataclass(frozen=True)
class PatternPrior(LabelPrior):
    r"""Learned prior for binary images of text, handwriting and shapes.

    The prior is :math:`p(x) \propto \exp(-U(x))`, with

    .. math:: U(x) = \sum_w V(x_w),

    where the sum runs over all 4x4 windows of the image, extended by two reflected pixels at each
    border. The table :math:`V` is trained on synthetic drawings. It is invariant under rotation,
    reflection, and the exchange of black and white.

    Parameters
    ----------
    style : {"smooth", "blocks", "general", "fine"}, optional
        Table for, respectively, large shapes, axis-aligned rectangles, any content, or small print
        and thin lines. If None (default), `restore` selects it by cross-validation.
    levels : sequence of two floats, optional
        The two pixel values. If None (default), they are estimated from the image.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> table = gr.PatternPrior("smooth").table
    >>> straight_edge, checkerboard = 0x00FF, 0x5A5A
    >>> bool(table[straight_edge] < table[checkerboard])
    True
    """

    style: str | None = None
    levels: Levels = None

    stencil = tuple(make_box_stencil(WINDOW_SIZE - 1, WINDOW_SIZE - 1))
    level_count = 2
    supports_periodic = False
    estimated_cost_ns = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_choice("style", self.style, (*STYLES, None))

    @property
    def table(self) -> NDArray[np.float32]:
        """The energy of each pattern, whose pixel (i, j) is bit ``4 * i + j`` of its index."""
        return _load_table(self.style or "general")

    @property
    @override
    def capacity(self) -> float:
        return {"blocks": 0.0, "smooth": 0.5}.get(str(self.style), 1.0)

    @override
    def build_energy_term(self, lattice: Lattice, labels: NDArray[np.integer]) -> PatternTerm:
        codes, table = compute_window_codes(labels), self.table
        row_energies = np.zeros(lattice.height)
        for i, row_codes in enumerate(codes):
            row_energies[min(i, lattice.height - 1)] += table.take(row_codes).sum(dtype=float)
        return PatternTerm(
            table,
            _compute_difference_table(table.tobytes()),
            np.pad(codes, 1),
            _compute_bit_masks(lattice.height, WINDOW_SIZE),
            _compute_bit_masks(lattice.width, 1),
            pack_image(lattice, labels, np.int8, PADDING_LABEL),
            allocate_padded_array(lattice, np.uint8, fill_value=1),
            allocate_padded_array(lattice, f32),
            row_energies,
        )

    @override
    def get_annealing_range(self) -> tuple[float, float]:
        return 1.5, 0.1

    @override
    def get_initial_parameters(self, noise_scale: float) -> dict[str, Sequence[str]]:
        return {"style": STYLES}


@cache
def _load_table(style: str) -> NDArray[np.float32]:
    with (resources.files(__package__) / "patterns.npz").open("rb") as file:
        return np.asarray(np.load(file)[style], f32)


@lru_cache(len(STYLES))
def _compute_difference_table(table: bytes) -> NDArray[np.float32]:
    """Return, as (pattern, bit), the energy with that bit set minus the energy with it clear."""
    energies = np.frombuffer(table, f32)
    differences = aligned_zeros((energies.size, WINDOW_AREA), f32)
    for bit in range(WINDOW_AREA):
        difference = np.diff(energies.reshape(-1, 2, 1 << bit), axis=1)
        differences.reshape(-1, 2, 1 << bit, WINDOW_AREA)[..., bit] = difference
    return differences


def compute_window_codes(labels: NDArray[np.integer]) -> NDArray[np.uint16]:
    """Return the index of the pattern in each window of a binary image."""
    padded = np.pad(labels.astype(np.uint16), _REFLECTION_WIDTH, "symmetric")
    (height, width), offsets = (side - WINDOW_SIZE + 1 for side in padded.shape), range(WINDOW_SIZE)
    rows = reduce(or_, (padded[:, j : j + width] << j for j in offsets))
    return np.asarray(reduce(or_, (rows[i : i + height] << WINDOW_SIZE * i for i in offsets)))


def _compute_bit_masks(length: int, bit_stride: int) -> NDArray[np.uint16]:
    """Return, as (pixel, window) along one axis, the bits at which the window reads the pixel.

    That is one bit, or two near a border. A row's mask times a column's mask is the pixel's mask.
    """
    incidence = compute_window_incidence(length, WINDOW_SIZE, _REFLECTION_WIDTH)
    return np.asarray(incidence @ (1 << bit_stride * np.arange(WINDOW_SIZE)), np.uint16)


class PatternTerm(NamedTuple):
    """The `PriorTerm` of a `PatternPrior`.

    Most neighbourhoods stay unchanged for many sweeps, so each pixel's energy difference is cached.
    The loops test eight sites at once, as one uint64, to skip those that need no update.
    """

    table: NDArray[np.float32]
    difference_table: NDArray[np.float32]
    codes: NDArray[np.uint16]  # pixel (i, j) is in the windows from (i, j) to (i + 3, j + 3)
    row_masks: NDArray[np.uint16]
    column_masks: NDArray[np.uint16]
    cached_labels: PaddedArray  # the labels that `codes` represents
    is_stale: PaddedArray
    delta_energies: PaddedArray  # U(1) - U(0), unless `is_stale`
    row_energies: NDArray[np.float64]  # only their sum is meaningful

    def gather_neighbours(self, row: RowContext) -> PatternNeighbourhood:
        """Recompute the sites' stale energy differences."""
        labels, is_stale = row.get_site_pointer(row.labels), row.get_site_pointer(self.is_stale)
        delta_energies = row.get_site_pointer(self.delta_energies)
        for group in range(row.site_count // 8):
            if view_as_uint64(is_stale)[group]:
                for j in range(8 * group, 8 * group + 8):
                    if is_stale[j] and labels[j] != PADDING_LABEL:
                        delta_energies[j] = _compute_delta_energy(self, row, j)
                view_as_uint64(is_stale)[group] = 0
        return PatternNeighbourhood(delta_energies)

    def update_cache(self, row: RowContext) -> None:
        """Record each site whose label has changed."""
        labels, cached = row.get_site_pointer(row.labels), row.get_site_pointer(self.cached_labels)
        for group in range(row.site_count // 8):
            if view_as_uint64(labels)[group] != view_as_uint64(cached)[group]:
                for j in range(8 * group, 8 * group + 8):
                    if labels[j] != cached[j]:
                        cached[j] = labels[j]
                        _record_flip(self, row, j)

    def compute_row_energy(self, row: RowContext, accumulate: bool) -> float:
        """Return the whole row's running energy in phase 0, and 0 in the other phases."""
        return 0.0 if row.phase else float(self.row_energies[row.image_row])


class PatternNeighbourhood(NamedTuple):
    """The energy differences of a row's sites."""

    delta_energies: Pointer

    def compute_local_energy(self, j: int, label: Label, value: float) -> f32:
        """Return the energy relative to label 0."""
        return f32(self.delta_energies[j]) * f32(label)


@jit_inline(forceinline=True)
def _get_coordinates(row: RowContext, j: int) -> tuple[np.uint32, np.uint32]:
    """Return site j's row and column, unsigned so that indexing omits the test for negatives."""
    column = j * row.lattice.period + row.phase - row.lattice.column_offset
    return np.uint32(row.image_row), np.uint32(column)


@jit_inline(forceinline=True)
def _compute_delta_energy(term: PatternTerm, row: RowContext, j: int) -> f32:
    """Return U(1) - U(0) at site j, as a sum over the windows that contain it."""
    (i, column), total = _get_coordinates(row, j), f32(0)
    if 1 < i < row.lattice.height - 2 and 1 < column < row.lattice.width - 2:
        # No reflection of the pixel is in any window, so each window needs one lookup.
        differences = get_pointer(term.difference_table, 0)
        for a in range(WINDOW_SIZE):
            codes = get_pointer(term.codes, (i + a) * term.codes.shape[1] + column)
            for b in range(WINDOW_SIZE):
                total += differences[WINDOW_AREA * (codes[b] + 1) - 1 - WINDOW_SIZE * a - b]
        return total
    for a in range(WINDOW_SIZE):
        for b in range(WINDOW_SIZE):
            mask = term.row_masks[i, a] * term.column_masks[column, b]
            code = term.codes[i + a, column + b]
            total += term.table[np.uint16(code | mask)] - term.table[np.uint16(code & ~mask)]
    return total


@jit_inline(forceinline=True)
def _record_flip(term: PatternTerm, row: RowContext, j: int) -> None:
    """Update the energy and the codes after site j changed, and mark its neighbours as stale."""
    i, column = _get_coordinates(row, j)
    delta_energy = row.get_site_pointer(term.delta_energies)[j]
    term.row_energies[i] += delta_energy if row.get_site_pointer(row.labels)[j] else -delta_energy
    for a in range(WINDOW_SIZE):
        for b in range(WINDOW_SIZE):
            term.codes[i + a, column + b] ^= term.row_masks[i, a] * term.column_masks[column, b]
    for column_offset in range(1 - WINDOW_SIZE, WINDOW_SIZE):
        for row_offset in range(1 - WINDOW_SIZE, WINDOW_SIZE):
            row.get_neighbour_pointer(term.is_stale, row_offset, column_offset)[j] = 1
    row.get_site_pointer(term.is_stale)[j] = 0
