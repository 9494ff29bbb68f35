"""The unit of work of the compiled sweep: the sites of one colour in one row of the image.

Compiled code loops over ``j in range(row.site_count)``, and reads and writes site j through the
pointers that the row's methods return. The sites include some of the padding around the image.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemanrestore._jit import Pointer, get_pointer, jit_inline, jit_methods
from gemanrestore.fields._engine.padded_arrays import PAD_WIDTH, PaddedArray
from gemanrestore.fields.lattice import Lattice, Offset
from gemanrestore.rng import fill_random_bits

type Label = np.signedinteger
type Pointers = tuple[Pointer, ...]

PADDING_LABEL = -1  # the label of every site outside the image
_MAX_DRAWS_PER_SWEEP = 16  # for each site: updates use draws 0 to 11, and priors 12 to 15


class ScratchBuffers(NamedTuple):
    """One thread's temporary arrays. Each has an entry for every site, unless stated."""

    random_uint64: NDArray[np.uint64]
    random_uint32: NDArray[np.uint32]  # a view of `random_uint64`
    random_uint16: NDArray[np.uint16]  # likewise
    counts: NDArray[np.int8]  # two for every site
    labels: NDArray[Label]
    values: NDArray[np.float64]
    energies: NDArray[np.floating]  # several rows: see `get_scratch_row`


@jit_methods
class RowContext(NamedTuple):
    """The sites that are being updated, and the sampler's state that their update may read."""

    lattice: Lattice
    labels: PaddedArray
    levels: NDArray[np.float64]  # the pixel value of each label
    level_spacing: float  # 0 unless the levels are evenly spaced
    key: np.uint64  # of the random stream
    scratch: ScratchBuffers
    # The six fields above are fixed for a thread, and the sweep sets the rest for each row.
    image_row: int = 0
    phase: int = 0
    site_count: int = 0
    sweep: int = 0
    inverse_temperature: np.float32 = np.float32(1)

    def get_neighbour_pointer(
        self, padded: PaddedArray, row_offset: int, column_offset: int, layer: int = 0
    ) -> Pointer:
        """Return the entries of `padded` at an offset from each site. `layer` indexes a stack."""
        row_count, period, length = padded.shape[-3], padded.shape[-2], padded.shape[-1]
        padded_row = layer * row_count + self.lattice.row_radius + self.image_row + row_offset
        phase = self.phase + column_offset
        carry = (phase >= period) - (phase < 0)  # the neighbour is at the next or previous position
        start = ((padded_row - carry) * period + phase) * length + PAD_WIDTH + carry
        return get_pointer(padded, start)

    def get_site_pointer(self, padded: PaddedArray, layer: int = 0) -> Pointer:
        """Return the entries of `padded` at the sites. `layer` indexes a stack."""
        padded_row = layer * padded.shape[-3] + self.lattice.row_radius + self.image_row
        start = (padded_row * padded.shape[-2] + self.phase) * padded.shape[-1] + PAD_WIDTH
        return get_pointer(padded, start)

    def get_four_pointers(self, padded: PaddedArray, offsets: tuple[Offset, ...]) -> Pointers:
        """Return `get_neighbour_pointer` for each of four `offsets`."""
        return (
            self.get_neighbour_pointer(padded, offsets[0][0], offsets[0][1]),
            self.get_neighbour_pointer(padded, offsets[1][0], offsets[1][1]),
            self.get_neighbour_pointer(padded, offsets[2][0], offsets[2][1]),
            self.get_neighbour_pointer(padded, offsets[3][0], offsets[3][1]),
        )

    def get_scratch_row(self, index: int) -> Pointer:
        """Return one of the thread's temporary rows of energies."""
        return get_pointer(self.scratch.energies, index * self.site_count)

    def get_philox_counter(self, draw: int) -> tuple[int, int]:
        """Return Philox's step and lane for this row's random draw number `draw` in this sweep."""
        lane = (self.lattice.first_row + self.image_row) * self.lattice.period + self.phase
        return self.sweep * _MAX_DRAWS_PER_SWEEP + draw, lane

    def generate_uint32(self, draw: int) -> Pointer:
        """Return 32 random bits for each site. The next draw overwrites them."""
        step, lane = self.get_philox_counter(draw)
        buffer = self.scratch.random_uint64
        fill_random_bits(buffer, self.key, step, lane, self.lattice.first_position // 4)
        return get_pointer(self.scratch.random_uint32, 0)

    def generate_uint16(self, draw: int) -> Pointer:
        """Return 16 random bits for each site, in half the time of `generate_uint32`."""
        step, lane = self.get_philox_counter(draw)
        buffer = self.scratch.random_uint64[: self.scratch.random_uint64.size // 2]
        fill_random_bits(buffer, self.key, step, lane, self.lattice.first_position // 8)
        return get_pointer(self.scratch.random_uint16, 0)

    def cast_label(self, label: int) -> Label:
        """Return `label` in the labels' narrow type, so that comparisons use full vectors."""
        return self.scratch.labels.dtype.type(label)

    def store_labels(self, new_labels: Pointer) -> None:
        """Write `new_labels` to the sites that are inside the image."""
        labels = self.get_site_pointer(self.labels)
        for j in range(self.site_count):
            new_label = new_labels[j]
            labels[j] = new_label if labels[j] != PADDING_LABEL else PADDING_LABEL


@jit_inline()
def look_up_levels(row: RowContext, labels: Pointer, out: Pointer) -> None:
    """Set ``out[j]`` to the level of ``labels[j]``. Padding gets the first level."""
    first_level = row.levels[0]
    if row.level_spacing:  # arithmetic vectorises, and a table lookup does not
        for j in range(row.site_count):
            out[j] = first_level + row.level_spacing * max(labels[j], 0)
    else:
        for j in range(row.site_count):
            out[j] = row.levels[np.uint16(max(labels[j], 0))]
