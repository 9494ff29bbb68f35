"""Geman and Geman's line process: binary edge elements that decouple neighbouring pixels.

Each pixel has an edge element on its right and one below it, which are resampled immediately after
the pixel. Four elements meet at the corner below and to the right of pixel (i, j)::

       pixel (i, j)     RIGHT (i, j)
       BELOW (i, j)          +           BELOW (i, j + 1)
                        RIGHT (i + 1, j)
"""

from dataclasses import dataclass
from typing import NamedTuple, override

import numpy as np
from numpy import float32 as f32
from numpy import int8 as i8
from numpy.typing import NDArray

from gemanrestore._jit import Pointer, jit_inline
from gemanrestore._jit.fast_math import exp32
from gemanrestore._utils.validation import validate_float
from gemanrestore.fields._engine import padded_arrays
from gemanrestore.fields._engine.padded_arrays import PaddedArray
from gemanrestore.fields.lattice import EIGHT_NEIGHBOURS, FOUR_NEIGHBOURS, Lattice
from gemanrestore.fields.priors.base import MAX_BETA, LabelPrior, Levels
from gemanrestore.fields.row_context import PADDING_LABEL, Label, RowContext
from gemanrestore.rng import uniform32

RIGHT, BELOW = 0, 1  # the layers of the edge elements
_FIRST_RANDOM_DRAW = 12  # see `row_context`


@dataclass(frozen=True)
class LineProcess(LabelPrior):
    r"""Prior for constant regions with explicit edges, which favours straight, unbroken edges.

    Each pair of horizontal or vertical neighbours has an edge element :math:`l_{ij} \in \{0, 1\}`.
    The prior is :math:`p(x, l) \propto \exp(-U(x, l))`, with

    .. math:: U(x, l) = \beta \sum_{i \sim j} (1 - l_{ij}) ([x_i \ne x_j] - 1/2) + \sum_c V_c(l).

    :math:`V_c` depends on the four elements that meet at the interior corner :math:`c`, and is 0 if
    none is present. `Restoration.edges` has the posterior probability of each element.

    Parameters
    ----------
    levels : int or sequence, optional
        Number of levels, or their values. `restore` estimates what is not specified.
    beta : float, optional
        Coupling strength, non-negative. The pair potentials of -1 and +1 in [1]_ are ``beta=2``. If
        None (default), `restore` estimates it by cross-validation.
    ending : float, default 2.7
        :math:`V_c` for one element.
    turn : float, default 1.8
        :math:`V_c` for two elements at a right angle.
    continuation : float, default 0.9
        :math:`V_c` for two collinear elements.
    junction : float, default 1.8
        :math:`V_c` for three elements.
    crossing : float, default 2.7
        :math:`V_c` for four elements.

    References
    ----------
    .. [1] S. Geman and D. Geman, "Stochastic Relaxation, Gibbs Distributions, and the Bayesian
           Restoration of Images", IEEE Trans. PAMI 6(6), 721-741, 1984.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> gr.sample_prior(gr.LineProcess(levels=2, beta=2.0), (16, 16), rng=0).shape
    (16, 16)
    """

    levels: Levels = None
    beta: float | None = None
    ending: float = 2.7
    turn: float = 1.8
    continuation: float = 0.9
    junction: float = 1.8
    crossing: float = 2.7

    stencil = EIGHT_NEIGHBOURS  # the elements of diagonal neighbours share a corner
    supports_periodic = False
    estimated_cost_ns = 0.8

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.beta is not None:
            validate_float("beta", self.beta, 0, MAX_BETA)
        for name in CornerEnergies._fields:
            validate_float(name, getattr(self, name))

    @override
    def build_energy_term(self, lattice: Lattice, labels: NDArray[np.integer]) -> LineTerm:
        edges = padded_arrays.allocate_padded_array(lattice, i8, (2,))
        padded_arrays.write_rows(lattice, edges[RIGHT], labels[:, :-1] != labels[:, 1:])
        padded_arrays.write_rows(lattice, edges[BELOW], labels[:-1] != labels[1:])
        counts = padded_arrays.allocate_padded_array(lattice, np.uint32, (2,))
        corners = CornerEnergies(*(f32(getattr(self, name)) for name in CornerEnergies._fields))
        return LineTerm(f32(self._require_parameter("beta")), corners, edges, counts)

    @override
    def get_annealing_range(self) -> tuple[float, float]:
        return max(self.beta or 0, self.turn, 1.0), 0.1

    @override
    def get_initial_parameters(self, noise_scale: float) -> dict[str, float]:
        return {"beta": 2.0}

    @override
    def compute_edge_probabilities(
        self, term: LineTerm, lattice: Lattice, draw_count: int
    ) -> NDArray[np.floating]:
        counts = padded_arrays.unpack_image(lattice, term.edge_counts if draw_count else term.edges)
        return counts.astype(f32) / max(draw_count, 1)


class CornerEnergies(NamedTuple):
    """The energy of each configuration of the four elements at a corner."""

    ending: f32
    turn: f32
    continuation: f32
    junction: f32
    crossing: f32


@jit_inline(forceinline=True)
def _get_corner_energy(corners: CornerEnergies, edge: i8, opposite: i8, left: i8, right: i8) -> f32:
    """Return the energy of a corner, from an element, its continuation and those to its sides."""
    edge_count = i8(edge + opposite + left + right)
    below_two = f32(0) if edge_count == 0 else corners.ending
    exactly_two = corners.continuation if edge == opposite else corners.turn
    above_two = corners.junction if edge_count == 3 else corners.crossing
    return exactly_two if edge_count == 2 else below_two if edge_count < 2 else above_two


@jit_inline(forceinline=True)
def _compute_pair_energy(beta: f32, label: Label, other_label: Label) -> f32:
    """Return the energy of two neighbours that no edge element separates."""
    return beta * (f32(-0.5) if label == other_label else f32(0.5))


class LineTerm(NamedTuple):
    """The `PriorTerm` of a `LineProcess`. It holds the edge elements, and resamples them."""

    beta: f32
    corners: CornerEnergies
    edges: PaddedArray  # the layers RIGHT and BELOW
    edge_counts: PaddedArray  # their sum over the accumulated sweeps

    def gather_neighbours(self, row: RowContext) -> LineNeighbourhood:
        """Return the labels of the four neighbours, and the elements that lie between."""
        right = row.get_site_pointer(self.edges, RIGHT)
        below = row.get_site_pointer(self.edges, BELOW)
        left = row.get_neighbour_pointer(self.edges, 0, -1, RIGHT)
        above = row.get_neighbour_pointer(self.edges, -1, 0, BELOW)
        labels = row.get_four_pointers(row.labels, FOUR_NEIGHBOURS)
        return LineNeighbourhood(self.beta, labels, (right, below, left, above))

    def update_cache(self, row: RowContext) -> None:
        """Resample the sites' edge elements."""
        for layer in range(2):
            _resample_edges(self, row, layer)

    def compute_row_energy(self, row: RowContext, accumulate: bool) -> float:
        """Return the energy of each site's two forward pairs and corner, and count its elements."""
        labels, total = row.get_site_pointer(row.labels), 0.0
        for layer in range(2):
            others = row.get_neighbour_pointer(row.labels, layer, 1 - layer)
            edges = row.get_site_pointer(self.edges, layer)
            counts = row.get_site_pointer(self.edge_counts, layer)
            for j in range(row.site_count):
                is_inside = (labels[j] != PADDING_LABEL) & (others[j] != PADDING_LABEL)
                energy = _compute_pair_energy(self.beta, labels[j], others[j])
                total += float(energy * f32(is_inside & (edges[j] == 0)))
                counts[j] += edges[j] & accumulate
        upper = row.get_site_pointer(self.edges, RIGHT)
        lower = row.get_neighbour_pointer(self.edges, 1, 0, RIGHT)
        left = row.get_site_pointer(self.edges, BELOW)
        right = row.get_neighbour_pointer(self.edges, 0, 1, BELOW)
        diagonal = row.get_neighbour_pointer(row.labels, 1, 1)
        for j in range(row.site_count):
            is_inside = (labels[j] != PADDING_LABEL) & (diagonal[j] != PADDING_LABEL)
            energy = _get_corner_energy(self.corners, upper[j], lower[j], left[j], right[j])
            total += float(energy * f32(is_inside))
        return total


class LineNeighbourhood(NamedTuple):
    """The four neighbours of a row's sites, and the edge element towards each."""

    beta: f32
    labels: tuple[Pointer, ...]
    edges: tuple[Pointer, ...]

    def compute_local_energy(self, j: int, label: Label, value: float) -> f32:
        """Return ``-beta * (the number of neighbours with this label that no edge separates)``."""
        equal_count = i8(0)
        for k in range(4):
            equal_count = i8(equal_count + ((self.labels[k][j] == label) & (self.edges[k][j] == 0)))
        return -self.beta * f32(equal_count)


@jit_inline()
def _resample_edges(term: LineTerm, row: RowContext, layer: int) -> None:
    """Resample one layer's elements by Gibbs. The layer BELOW is the transpose of RIGHT."""
    di, dj = layer, 1 - layer  # the offset across an element; (dj, di) is the offset along it
    labels, delta_energy = row.get_site_pointer(row.labels), row.get_scratch_row(0)
    others = row.get_neighbour_pointer(row.labels, di, dj)
    for j in range(row.site_count):
        delta_energy[j] = -_compute_pair_energy(term.beta, labels[j], others[j])
    for end in range(-1, 2, 2):  # add the corner at each end of the element
        collinear = row.get_neighbour_pointer(term.edges, end * dj, end * di, layer)
        end_labels, shift = row.get_neighbour_pointer(row.labels, end * dj, end * di), min(end, 0)
        left = row.get_neighbour_pointer(term.edges, shift * dj, shift * di, 1 - layer)
        right = row.get_neighbour_pointer(term.edges, shift * dj + di, shift * di + dj, 1 - layer)
        for j in range(row.site_count):
            present = _get_corner_energy(term.corners, i8(1), collinear[j], left[j], right[j])
            absent = _get_corner_energy(term.corners, i8(0), collinear[j], left[j], right[j])
            delta_energy[j] += present - absent if end_labels[j] != PADDING_LABEL else f32(0)
    edges = row.get_site_pointer(term.edges, layer)
    random_bits = row.generate_uint32(_FIRST_RANDOM_DRAW + layer)
    for j in range(row.site_count):
        is_inside = (labels[j] != PADDING_LABEL) & (others[j] != PADDING_LABEL)
        # This is u < 1 / (1 + odds). Half a step is added to u, so that u = 0 is no exception.
        u, odds = uniform32(random_bits[j]), exp32(delta_energy[j] * row.inverse_temperature)
        edges[j] = is_inside & ((u + f32(2.0**-25)) * odds < f32(1) - u)
