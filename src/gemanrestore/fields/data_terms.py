"""The data term of the energy, -log P(observed | labels), in two forms.

`CostTable` precomputes it, which is fastest. It applies when each pixel is observed separately and
has few labels. `Convolution` evaluates it for ``observed = noise(sensor(kernel * image))``, with
any number of labels. Each builds the ``NamedTuple`` that is compiled into the sweep.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from gemanrestore._image.blocks import iterate_row_blocks
from gemanrestore._image.borders import compute_reflected_weights
from gemanrestore._jit import Pointer, get_pointer, jit_methods, static_dispatch
from gemanrestore.fields._engine import padded_arrays
from gemanrestore.fields._engine.interfaces import DataTerm
from gemanrestore.fields._engine.padded_arrays import PAD_WIDTH, PaddedArray
from gemanrestore.fields.lattice import Lattice, Offset, make_box_stencil
from gemanrestore.fields.row_context import RowContext, look_up_levels

type DataTermFactory = CostTable | Convolution
type Sensor = IdentitySensor | TabulatedSensor

_MAX_COST = 1e30  # sums of such costs stay finite in float32
_SENSOR_INTERVAL_COUNT = 1 << 16


class Likelihood(Protocol):
    """A noise model's likelihood, as a ``NamedTuple`` that is compiled into the sweep."""

    def compute_cost(self, observed: Any, expected: Any, /) -> Any:
        """Return -log P(observed | expected), for arrays in Python and scalars in compiled code."""


@static_dispatch
def compute_cost(likelihood: Likelihood, observed: Any, expected: Any) -> Any:
    """Call `Likelihood.compute_cost`."""
    return likelihood.compute_cost(observed, expected)


@dataclass(frozen=True, eq=False)
class CostTable:
    """An observation whose cost is known for each label at each pixel."""

    label_count: int
    compute_costs: Callable[[slice], NDArray[np.floating]]  # rows -> (label, row, column)
    offset: float = 0.0  # added to the energy

    stencil = ()  # the other pixels that a pixel's cost depends on
    cost_dtype = "float32"
    relative_cost = 1  # the time to evaluate one label, in table lookups

    def build_energy_term(self, lattice: Lattice, _: NDArray[np.integer]) -> tuple[DataTerm, float]:
        """Return the compiled term, and the constant that it omits from the energy."""
        is_binary, offset = self.label_count == 2, self.offset
        layer_count = 1 if is_binary else self.label_count
        table = padded_arrays.allocate_padded_array(lattice, f32, (layer_count,))
        for rows in iterate_row_blocks(lattice.height, self.label_count * lattice.width):
            costs = self.compute_costs(rows)
            minimum = costs.min(axis=0)  # subtracted before rounding, so outliers keep precision
            costs = costs[1] - costs[0] if is_binary else costs - minimum
            costs.clip(-_MAX_COST, _MAX_COST, out=costs)
            padded_arrays.write_rows(lattice, table, costs, rows.start)
            offset += float(minimum.sum(dtype=float))
        return (BinaryTabulatedTerm if is_binary else TabulatedTerm)(table), offset


class TabulatedTerm(NamedTuple):
    """The `DataTerm` of a `CostTable`."""

    costs: PaddedArray  # one layer for each label, relative to the pixel's minimum

    def compute_label_costs(self, row: RowContext, label: int, scratch: Pointer) -> Pointer:
        """Return the layer of `label`."""
        return row.get_site_pointer(self.costs, label)

    def compute_row_energy(self, row: RowContext, accumulate: bool) -> np.float32:
        """Sum the costs of the sites' labels."""
        labels, total = row.get_site_pointer(row.labels), f32(0)
        for k in range(row.levels.size):
            costs, label = row.get_site_pointer(self.costs, k), row.cast_label(k)
            for j in range(row.site_count):
                cost = costs[j]
                total += cost if labels[j] == label else f32(0)
        return total


class BinaryTabulatedTerm(NamedTuple):
    """A `TabulatedTerm` for two labels. Storing only their difference halves the memory traffic."""

    differences: PaddedArray  # the cost of label 1 minus the cost of label 0

    def compute_label_costs(self, row: RowContext, label: int, scratch: Pointer) -> Pointer:
        """Return the differences for label 1, and the zeros of the top padding for label 0."""
        return row.get_site_pointer(self.differences) if label else get_pointer(self.differences, 0)

    def compute_row_energy(self, row: RowContext, accumulate: bool) -> np.float32:
        """Sum the costs of the sites' labels, relative to each pixel's minimum."""
        labels, total = row.get_site_pointer(row.labels), f32(0)
        differences = row.get_site_pointer(self.differences)
        for j in range(row.site_count):
            excess = differences[j] if labels[j] == 1 else -differences[j]
            total += excess if excess > 0 else f32(0)
        return total


def convolve(image: NDArray[np.float64], kernel: NDArray[np.float64]) -> NDArray[np.float64]:
    """Convolve the first two axes of `image` with a kernel of odd sides, with reflected borders."""
    from scipy import ndimage

    return np.asarray(ndimage.convolve(image, kernel, mode="reflect", axes=(0, 1)))


@dataclass(frozen=True, eq=False)
class Convolution:
    """An observation ``noise(sensor(kernel * image))``, with reflected borders."""

    observed: NDArray[np.floating]  # NaN where missing
    kernel: NDArray[np.float64]  # with odd sides
    sensor: Callable[[NDArray[np.float64]], NDArray[np.float64]] | None
    likelihood: Likelihood
    levels: NDArray[np.float64]
    offset: float = 0.0  # added to the energy

    cost_dtype = "float64"

    @property
    def stencil(self) -> Sequence[Offset]:
        """The other pixels that contribute to the same observations as a pixel."""
        return make_box_stencil(self.kernel.shape[0] - 1, self.kernel.shape[1] - 1)

    @property
    def relative_cost(self) -> int:
        """The time to evaluate one label, in table lookups."""
        return 2 * self.kernel.size

    def build_energy_term(
        self, lattice: Lattice, labels: NDArray[np.integer]
    ) -> tuple[DataTerm, float]:
        """Return the compiled term for the initial `labels`, and the constant that it omits."""
        image = self.levels[labels].astype(float, copy=False)
        blurred = convolve(image, self.kernel.astype(f32).astype(float))  # rounded like `weights`
        weights, row_classes, column_classes = compute_reflected_weights(self.kernel, image.shape)
        taps = np.argwhere(weights.any(axis=(0, 1)))
        weights = np.moveaxis(weights[..., *taps.T], -1, 0)[..., column_classes]
        class_lattice = lattice._replace(height=weights.shape[1], row_radius=0)
        return ConvolutionTerm(
            self.likelihood,
            self._tabulate_sensor(),
            padded_arrays.pack_image(lattice, self.observed, float, np.nan),
            padded_arrays.pack_image(lattice, blurred, float),
            padded_arrays.pack_image(lattice, image, float),
            np.ascontiguousarray(taps - np.array(self.kernel.shape) // 2),
            padded_arrays.pack_image(class_lattice, weights, f32),
            row_classes,
        ), self.offset

    def _tabulate_sensor(self) -> Sensor:
        """Return the sensor's response over the range of all possible blurred values."""
        if self.sensor is None:
            return IdentitySensor()
        extremes = np.outer(self.kernel, [self.levels.min(), self.levels.max()])
        minimum, maximum = extremes.min(axis=1).sum(), extremes.max(axis=1).sum()
        table = self.sensor(np.linspace(minimum, maximum, _SENSOR_INTERVAL_COUNT + 1))
        return TabulatedSensor(table, minimum, _SENSOR_INTERVAL_COUNT / (maximum - minimum or 1.0))


@jit_methods
class IdentitySensor(NamedTuple):
    """A sensor whose response is its input."""

    def apply_sensor(self, intensity: float) -> float:
        """Return `intensity`."""
        return intensity


@jit_methods
class TabulatedSensor(NamedTuple):
    """A Python function as a table on a uniform grid, which compiled code can evaluate."""

    table: NDArray[np.float64]
    min_intensity: float
    points_per_unit: float

    def apply_sensor(self, intensity: float) -> float:
        """Interpolate the table linearly."""
        position = (intensity - self.min_intensity) * self.points_per_unit
        index = np.uint32(min(max(position, 0.0), _SENSOR_INTERVAL_COUNT - 1.0))
        slope = self.table[index + 1] - self.table[index]
        return float(self.table[index] + (position - index) * slope)


class ConvolutionTerm(NamedTuple):
    """The `ValueDataTerm` of a `Convolution`. It updates the blurred image incrementally."""

    likelihood: Likelihood
    sensor: Sensor
    observed: PaddedArray
    blurred: PaddedArray
    values: PaddedArray  # the image of which `blurred` is the convolution
    tap_offsets: NDArray[np.int64]  # from a pixel to each observation that it contributes to
    weights: PaddedArray  # of those contributions, as (tap, row class, phase, position)
    row_classes: NDArray[np.intp]

    def compute_label_costs(self, row: RowContext, label: int, scratch: Pointer) -> Pointer:
        """Evaluate the level of `label` at every site."""
        values, level = get_pointer(row.scratch.values, 0), row.levels[label]
        for j in range(row.site_count):
            values[j] = level
        self.compute_value_costs(row, values, scratch)
        return scratch

    def compute_value_costs(self, row: RowContext, values: Pointer, out: Pointer) -> None:
        """Sum the costs of the observations that site j contributes to, if it is ``values[j]``."""
        current, row_class = row.get_site_pointer(self.values), self.row_classes[row.image_row]
        for j in range(row.site_count):
            out[j] = 0
        for tap in range(len(self.tap_offsets)):
            row_offset, column_offset = self.tap_offsets[tap, 0], self.tap_offsets[tap, 1]
            observed = row.get_neighbour_pointer(self.observed, row_offset, column_offset)
            blurred = row.get_neighbour_pointer(self.blurred, row_offset, column_offset)
            weights = get_pointer(self.weights[tap, row_class, row.phase], PAD_WIDTH)
            for j in range(row.site_count):
                intensity = blurred[j] + weights[j] * (values[j] - current[j])
                expected = self.sensor.apply_sensor(intensity)
                cost = compute_cost(self.likelihood, observed[j], expected)
                out[j] += 0.0 if np.isnan(observed[j]) else cost

    def update_cache(self, row: RowContext) -> None:
        """Add the change of each site's value to the blurred image."""
        current, row_class = row.get_site_pointer(self.values), self.row_classes[row.image_row]
        changes = get_pointer(row.scratch.values, 0)
        look_up_levels(row, row.get_site_pointer(row.labels), changes)
        for j in range(row.site_count):
            changes[j], current[j] = changes[j] - current[j], changes[j]
        for tap in range(len(self.tap_offsets)):
            row_offset, column_offset = self.tap_offsets[tap, 0], self.tap_offsets[tap, 1]
            blurred = row.get_neighbour_pointer(self.blurred, row_offset, column_offset)
            weights = get_pointer(self.weights[tap, row_class, row.phase], PAD_WIDTH)
            for j in range(row.site_count):
                blurred[j] += weights[j] * changes[j]

    def compute_row_energy(self, row: RowContext, accumulate: bool) -> float:
        """Sum the costs of the observations at the sites."""
        observed, total = row.get_site_pointer(self.observed), 0.0
        blurred = row.get_site_pointer(self.blurred)
        for j in range(row.site_count):
            cost = compute_cost(self.likelihood, observed[j], self.sensor.apply_sensor(blurred[j]))
            total += 0.0 if np.isnan(observed[j]) else cost
        return total
