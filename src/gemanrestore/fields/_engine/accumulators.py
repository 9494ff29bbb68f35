"""Running totals over the sweeps after burn-in. Their size is independent of the sweep count."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemanrestore._jit import get_pointer, jit_methods
from gemanrestore.fields._engine import padded_arrays
from gemanrestore.fields._engine.padded_arrays import PaddedArray
from gemanrestore.fields.lattice import Lattice
from gemanrestore.fields.posterior_summary import PosteriorMarginals, PosteriorMoments
from gemanrestore.fields.row_context import RowContext, look_up_levels

type Accumulator = LabelAccumulator | MomentAccumulator


def create_accumulator(lattice: Lattice, label_count: int, max_count: int) -> Accumulator:
    """Return label counts that can reach `max_count`, or only the moments if it is 0."""
    if not max_count:
        return MomentAccumulator(*padded_arrays.allocate_padded_array(lattice, float, (2,)))
    dtype = np.promote_types(np.min_scalar_type(max_count), np.uint16)
    return LabelAccumulator(padded_arrays.allocate_padded_array(lattice, dtype, (label_count - 1,)))


@jit_methods
class LabelAccumulator(NamedTuple):
    """How often each pixel had each label."""

    counts: PaddedArray  # one layer for each label from 1; label 0 has the remaining draws

    def accumulate_row(self, row: RowContext) -> None:
        """Increment the count of each site's label."""
        labels = row.get_site_pointer(row.labels)
        for k in range(len(self.counts)):
            counts, label = row.get_site_pointer(self.counts, k), row.cast_label(k + 1)
            for j in range(row.site_count):
                counts[j] += labels[j] == label

    def summarize_posterior(
        self, lattice: Lattice, levels: NDArray[np.float64], draw_count: int
    ) -> PosteriorMarginals:
        """Return the counts of all labels."""
        counts = np.empty((len(levels), lattice.height, lattice.width), self.counts.dtype)
        counts[0] = draw_count
        for label, layer in enumerate(self.counts, 1):
            counts[label] = padded_arrays.unpack_image(lattice, layer)
            counts[0] -= counts[label]
        return PosteriorMarginals(draw_count, counts, levels)


@jit_methods
class MomentAccumulator(NamedTuple):
    """Sums of each pixel's value and its square, relative to the first level for precision."""

    sums: PaddedArray
    squares: PaddedArray

    def accumulate_row(self, row: RowContext) -> None:
        """Add each site's value and its square."""
        sums, squares = row.get_site_pointer(self.sums), row.get_site_pointer(self.squares)
        values, first_level = get_pointer(row.scratch.values, 0), row.levels[0]
        look_up_levels(row, row.get_site_pointer(row.labels), values)
        for j in range(row.site_count):
            difference = values[j] - first_level
            sums[j] += difference
            squares[j] += difference * difference

    def summarize_posterior(
        self, lattice: Lattice, levels: NDArray[np.float64], draw_count: int
    ) -> PosteriorMoments:
        """Return each pixel's mean and standard deviation."""
        totals = (padded_arrays.unpack_image(lattice, total)[..., None] for total in self)
        mean, mean_square = (total / draw_count for total in totals)
        std = np.sqrt(np.maximum(mean_square - mean**2, 0))
        return PosteriorMoments(draw_count, mean + levels[0], std)
