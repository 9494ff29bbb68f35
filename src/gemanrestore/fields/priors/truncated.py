"""Priors for grey levels, which favour similar neighbours but bound the energy of an edge."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, override

import numpy as np
from numpy.typing import NDArray

from gemanrestore._jit import Pointer, jit_inline
from gemanrestore._utils.validation import validate_float, validate_positive
from gemanrestore.fields._engine.padded_arrays import PaddedArray, pack_image, wrap_borders
from gemanrestore.fields.lattice import FOUR_NEIGHBOURS, Lattice
from gemanrestore.fields.priors.base import LabelPrior, Levels
from gemanrestore.fields.row_context import PADDING_LABEL, Label, RowContext, look_up_levels


@dataclass(frozen=True)
class TruncatedPrior(LabelPrior):
    """A prior with the pair potential ``weight * min(abs(difference) ** exponent, cap)``."""

    weight: float | None = None
    cap: float | None = None
    levels: Levels = None

    exponent: ClassVar[int]
    stencil = FOUR_NEIGHBOURS
    is_ordinal = True
    estimated_cost_ns = 0.8

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weight is not None:
            validate_float("weight", self.weight, 0)
        if self.cap not in (None, math.inf):
            validate_positive("cap", self.cap)
        if self.levels is not None and self.level_array.shape[1] > 1:
            raise ValueError(f"{type(self).__name__}.levels must be numbers; got colours")

    @override
    def build_energy_term(self, lattice: Lattice, labels: NDArray[np.integer]) -> TruncatedTerm:
        weight, cap = map(self._require_parameter, ("weight", "cap"))
        values = pack_image(lattice, self.level_array[labels, 0], float, np.nan)
        return TruncatedTerm(TruncatedPotential(weight, cap, self.exponent - 1.0), values)

    @override
    def get_annealing_range(self) -> tuple[float, float]:
        weight, cap = map(self._require_parameter, ("weight", "cap"))
        levels = self.level_array[:, 0]
        step_energy = (weight or 1.0) * np.diff(levels).min() ** self.exponent
        initial, final = 4 * step_energy, step_energy / 12
        if cap >= np.ptp(levels) ** self.exponent:  # convex: only quantization creates barriers
            return initial, final
        # A missing pixel decouples from its neighbours when T * entropy exceeds the energy of two
        # truncated pair terms, 2 * weight * cap. Start below that threshold, so that edges can move
        # while missing regions stay ordered.
        entropy = math.log(np.ptp(levels) / (0.6 * cap ** (1 / self.exponent)))
        return max(weight * cap * min(0.5, 1.55 / entropy), initial), final

    @override
    def get_initial_parameters(self, noise_scale: float) -> dict[str, float]:
        scale = max(noise_scale, float(np.diff(self.level_array[:, 0]).mean()))
        return {"weight": 1 / scale**self.exponent, "cap": 4 * scale**self.exponent}


@dataclass(frozen=True)
class TruncatedQuadratic(TruncatedPrior):
    r"""Truncated quadratic prior for piecewise smooth grey images.

    The prior is :math:`p(x) \propto \exp(-U(x))`, with

    .. math:: U(x) = w \sum_{i \sim j} \min((x_i - x_j)^2, c),

    where the sum runs over pairs of horizontal or vertical neighbours.

    Parameters
    ----------
    weight : float, optional
        Weight :math:`w`, non-negative. If None (default), `restore` estimates it.
    cap : float, optional
        Truncation :math:`c`, in the image's units squared. With ``inf`` the prior is quadratic, and
        blurs edges. If None (default), `restore` estimates it.
    levels : int or sequence of float, optional
        Number of levels, or their values. By default, 256 levels span the image's range: for
        uint8, all of its values.

    References
    ----------
    .. [1] A. Blake and A. Zisserman, "Visual Reconstruction", MIT Press, 1987.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> gr.sample_prior(gr.TruncatedQuadratic(0.5, cap=9, levels=8), (16, 16), rng=0).shape
    (16, 16)
    """

    exponent = 2


@dataclass(frozen=True)
class TruncatedLinear(TruncatedPrior):
    r"""Truncated linear prior for piecewise constant grey images.

    The prior is :math:`p(x) \propto \exp(-U(x))`, with

    .. math:: U(x) = w \sum_{i \sim j} \min(|x_i - x_j|, c),

    where the sum runs over pairs of horizontal or vertical neighbours.

    Parameters
    ----------
    weight : float, optional
        Weight :math:`w`, non-negative. If None (default), `restore` estimates it.
    cap : float, optional
        Truncation :math:`c`, in the image's units. With ``inf`` the energy is the anisotropic total
        variation. If None (default), `restore` estimates it.
    levels : int or sequence of float, optional
        Number of levels, or their values. By default, 256 levels span the image's range: for
        uint8, all of its values.

    References
    ----------
    .. [1] Y. Boykov, O. Veksler and R. Zabih, "Fast Approximate Energy Minimization via Graph
           Cuts", IEEE Trans. PAMI 23(11), 1222-1239, 2001.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> gr.sample_prior(gr.TruncatedLinear(0.5, cap=3, levels=8), (16, 16), rng=0).shape
    (16, 16)
    """

    exponent = 1


class TruncatedPotential(NamedTuple):
    """The parameters of the pair potential."""

    weight: float
    cap: float
    is_quadratic: float  # 1 or 0, so that both priors share one kernel with no branch


@jit_inline(forceinline=True)
def _compute_pair_energy(potential: TruncatedPotential, value: float, other_value: float) -> float:
    """Return the energy of a pair, or 0 if either value is NaN."""
    distance = abs(value - other_value)
    penalty = distance * (potential.is_quadratic * distance + (1 - potential.is_quadratic))
    penalty = potential.cap if penalty > potential.cap else penalty
    return 0.0 if np.isnan(penalty) else potential.weight * penalty


class TruncatedTerm(NamedTuple):
    """The `PriorTerm` of a `TruncatedPrior`."""

    potential: TruncatedPotential
    values: PaddedArray  # each pixel's level, and NaN in the padding

    def gather_neighbours(self, row: RowContext) -> TruncatedNeighbourhood:
        """Return the values of the four neighbours."""
        neighbour_values = row.get_four_pointers(self.values, FOUR_NEIGHBOURS)
        return TruncatedNeighbourhood(self.potential, neighbour_values)

    def update_cache(self, row: RowContext) -> None:
        """Set `values` from the sites' labels."""
        labels, values = row.get_site_pointer(row.labels), row.get_site_pointer(self.values)
        look_up_levels(row, labels, values)
        for j in range(row.site_count):
            values[j] += np.nan if labels[j] == PADDING_LABEL else 0.0
        if row.lattice.periodic:
            wrap_borders(row.lattice, self.values, row.image_row)

    def compute_row_energy(self, row: RowContext, accumulate: bool) -> float:
        """Return the energy of the pairs of each site and its right and lower neighbours."""
        values, total = row.get_site_pointer(self.values), 0.0
        right, below, _, _ = row.get_four_pointers(self.values, FOUR_NEIGHBOURS)
        for j in range(row.site_count):
            total += _compute_pair_energy(self.potential, values[j], right[j])
            total += _compute_pair_energy(self.potential, values[j], below[j])
        return total


class TruncatedNeighbourhood(NamedTuple):
    """The values of the neighbours of a row's sites."""

    potential: TruncatedPotential
    values: tuple[Pointer, ...]

    def compute_local_energy(self, j: int, label: Label, value: float) -> float:
        """Return the energy of the four pairs of site j."""
        total = 0.0
        for neighbour_values in self.values:
            total += _compute_pair_energy(self.potential, value, neighbour_values[j])
        return total
