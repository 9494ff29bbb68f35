"""Swendsen-Wang cluster updates for the Ising and Potts priors, with a data term.

Each pair of equal neighbours is bonded with probability 1 - exp(-coupling / T). Each cluster of
bonded pixels then takes label k with probability proportional to exp(-C(k) / T), where C(k) is the
sum of its pixels' data costs. A whole region changes at once, which takes single-site updates very
many sweeps.

R. H. Swendsen and J.-S. Wang, "Nonuniversal critical dynamics in Monte Carlo simulations", Physical
Review Letters 58(2), 86-88, 1987.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemanrestore._jit import jit_entry_point, jit_inline
from gemanrestore.fields._engine.padded_arrays import write_rows
from gemanrestore.fields.data_terms import CostTable, DataTermFactory
from gemanrestore.fields.priors.base import LabelPrior
from gemanrestore.fields.priors.potts import EqualityPrior
from gemanrestore.fields.samplers.sampler import MAX_GIBBS_LABELS, DiscreteFieldSampler
from gemanrestore.rng import fill_random_bits, philox, uniform32

type Indices = NDArray[np.int64]
type Labels = NDArray[np.int8]
type Costs = NDArray[np.float64]  # (label, pixel)

_MIN_PIXELS_PER_THREAD = 1 << 15
_FIRST_PHILOX_STEP = 1 << 62  # beyond the steps of the Gibbs sweeps
_PHILOX_STEPS_PER_SWEEP = 8  # one for each bond direction, and the last for the labels


class ClusterUpdate(NamedTuple):
    """The parameters of one cluster update."""

    directions: Indices  # the forward half of the stencil
    periodic: bool
    bond_probability: float
    inverse_temperature: float
    key: np.uint64
    philox_step: int


class SwendsenWangSampler(DiscreteFieldSampler):
    """A `DiscreteFieldSampler` that starts each sweep with a cluster update."""

    def __init__(self, prior: LabelPrior, data: DataTermFactory, *args: Any, **kwargs: Any) -> None:
        if not isinstance(prior, EqualityPrior):
            raise ValueError(f"Swendsen-Wang requires Ising or Potts; got {type(prior).__name__}")
        if not isinstance(data, CostTable):
            raise ValueError(
                f"Swendsen-Wang requires at most {MAX_GIBBS_LABELS} levels and no blur, under "
                'which a cluster\'s cost depends on the other clusters. Use method="gibbs".'
            )
        super().__init__(prior, data, *args, **kwargs)
        self._coupling = prior.coupling
        self._directions = np.array(prior.stencil[: len(prior.stencil) // 2])
        costs = data.compute_costs(slice(0, self.lattice.height))
        self._costs = np.ascontiguousarray(costs - costs.min(axis=0), float).reshape(len(costs), -1)
        self._cluster_costs = np.empty_like(self._costs)  # (label, the cluster's root pixel)

    def run_sweeps(
        self, temperatures: NDArray[np.float64], accumulate: bool = False
    ) -> NDArray[np.float64]:
        """Run a cluster update and a Gibbs sweep at each temperature, and return the energies."""
        energies = np.empty(len(temperatures))
        for sweep, temperature in enumerate(temperatures):
            if temperature > 0:
                self._resample_clusters(1 / temperature)
            [energies[sweep]] = super().run_sweeps(temperatures[sweep : sweep + 1], accumulate)
        return energies

    def _resample_clusters(self, inverse_temperature: float) -> None:
        update = ClusterUpdate(
            self._directions,
            self.lattice.periodic,
            -np.expm1(-self._coupling * inverse_temperature),
            inverse_temperature,
            self.key,
            _FIRST_PHILOX_STEP + _PHILOX_STEPS_PER_SWEEP * self.sweep_count,
        )
        labels, pool, totals = self.get_labels(), self.pool, self._cluster_costs
        (height, width), flat_labels = labels.shape, labels.ravel()
        band_count = min(pool.thread_count, height, 1 + labels.size // _MIN_PIXELS_PER_THREAD)
        bands = list(pairwise(height * i // band_count for i in range(band_count + 1)))
        pixel_ranges = [(top * width, bottom * width) for top, bottom in bands]
        parents, roots = np.arange(labels.size), np.empty(labels.size, np.int64)

        # Threads join the bonds inside their bands, and one joins each last row to the next band.
        pool.map(lambda band: _join_bonds(update, labels, parents, band[0], band[1] - 1), bands)
        for _, bottom in bands:
            _join_bonds(update, labels, parents, bottom - 1, bottom)
        pool.map(lambda pixels: _find_roots(parents, roots, *pixels), pixel_ranges)
        pool.map(lambda i: _sum_costs(self._costs, roots, totals, i, band_count), range(band_count))
        pool.map(lambda r: _sample_roots(update, totals, roots, flat_labels, *r), pixel_ranges)
        write_rows(self.lattice, self._labels, flat_labels[roots].reshape(height, width))


@jit_inline(forceinline=True)
def _find_root(parents: Indices, pixel: int) -> int:
    """Return the root of `pixel`, and halve the path to it."""
    while parents[pixel] != pixel:
        parents[pixel] = parents[parents[pixel]]
        pixel = parents[pixel]
    return pixel


@jit_entry_point()
def _join_bonds(
    update: ClusterUpdate, labels: Labels, parents: Indices, top: int, bottom: int
) -> None:
    """Sample the bonds from rows ``top:bottom``, and merge their clusters by union-find.

    A cluster's root is its first pixel.
    """
    (height, width), periodic = labels.shape, update.periodic
    buffer = np.empty(width // 4 * 2 + 2, np.uint64)
    random_bits, bonded_columns = buffer.view(np.uint32), np.empty(width + 1, np.int64)
    for i in range(top, bottom):
        for direction, (row_offset, column_offset) in enumerate(update.directions):
            is_past_last_row = i + row_offset == height and not (periodic and height > 1)
            if is_past_last_row or (column_offset and width == 1):
                continue
            fill_random_bits(buffer, update.key, update.philox_step + direction, i, 0)
            other_row, bond_count = (i + row_offset) % height, 0
            for j in range(width):  # list the bonds first, as a branch on a random one mispredicts
                k = j + column_offset
                is_inside = periodic | (0 <= k < width)
                is_equal = labels[i, j] == labels[other_row, k if k < width else 0]
                is_open = uniform32(random_bits[j]) < update.bond_probability
                bonded_columns[bond_count] = j
                bond_count += is_inside & is_equal & is_open
            for j in bonded_columns[:bond_count]:
                k = j + column_offset
                k = width - 1 if k < 0 else k if k < width else 0
                root = _find_root(parents, i * width + j)
                other_root = _find_root(parents, other_row * width + k)
                parents[max(root, other_root)] = min(root, other_root)


@jit_entry_point()
def _find_roots(parents: Indices, out: Indices, start: int, stop: int) -> None:
    """Set ``out[start:stop]`` to those pixels' roots. Other threads also read `parents`."""
    for pixel in range(start, stop):
        parent = parents[pixel]
        if start <= parent < pixel:
            out[pixel] = out[parent]
        else:
            while parents[parent] != parent:
                parent = parents[parent]
            out[pixel] = parent


@jit_entry_point()
def _sum_costs(costs: Costs, roots: Indices, out: Costs, start: int, step: int) -> None:
    """Sum ``costs[start::step]`` over each cluster. One thread per label fixes the order."""
    for label in range(start, len(costs), step):
        totals, pixel_costs = out[label], costs[label]
        for pixel in range(roots.size):
            totals[pixel] = 0
            totals[roots[pixel]] += pixel_costs[pixel]


@jit_entry_point()
def _sample_roots(
    update: ClusterUpdate, costs: Costs, roots: Indices, out: Labels, start: int, stop: int
) -> None:
    """Sample the label of each root in ``start:stop`` from its cluster's `costs`."""
    cumulative_weights = np.empty(len(costs))
    philox_step = update.philox_step + _PHILOX_STEPS_PER_SWEEP - 1
    for pixel in range(start, stop):
        if roots[pixel] != pixel:
            continue
        minimum, total, label = np.inf, 0.0, 0
        for k in range(len(costs)):
            minimum = min(minimum, costs[k, pixel])
        for k in range(len(costs)):
            total += np.exp((minimum - costs[k, pixel]) * update.inverse_temperature)
            cumulative_weights[k] = total
        threshold = total * uniform32(philox(update.key, philox_step, pixel >> 32, pixel)[0])
        for k in range(len(costs) - 1):
            label += cumulative_weights[k] <= threshold
        out[pixel] = label
