"""The Ising and Potts priors, which favour equal neighbours."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, override

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from gemanrestore._jit import Pointer, jit_inline
from gemanrestore._utils.validation import validate_choice, validate_float
from gemanrestore.fields.lattice import EIGHT_NEIGHBOURS, FOUR_NEIGHBOURS, Lattice, Offset
from gemanrestore.fields.priors.base import MAX_BETA, LabelPrior, Levels
from gemanrestore.fields.row_context import PADDING_LABEL, Label, Pointers, RowContext

_SITES_PER_BLOCK = 1 << 12  # an int16 can count their equal pairs, and vectorises better than int32


class EqualityPrior(LabelPrior):
    """A prior in which each pair of unequal neighbours adds `coupling` to the energy."""

    beta: float | None
    neighbours: int
    coupling_per_beta: ClassVar[float] = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_choice("neighbours", self.neighbours, (4, 8))
        if self.beta is not None:
            validate_float("beta", self.beta, 0, MAX_BETA)

    @property
    def coupling(self) -> float:
        """The energy of an unequal pair minus the energy of an equal pair."""
        return self.coupling_per_beta * self._require_parameter("beta")

    @property
    def stencil(self) -> tuple[Offset, ...]:
        """The offsets of the four or eight neighbours."""
        return FOUR_NEIGHBOURS if self.neighbours == 4 else EIGHT_NEIGHBOURS

    @override
    def build_energy_term(self, lattice: Lattice, labels: NDArray[np.integer]) -> PottsTerm:
        return PottsTerm(self.coupling, self.stencil)

    @override
    def compute_energy_offset(self, lattice: Lattice) -> float:
        def count_pairs(side: int, offset: int) -> int:
            return side if lattice.periodic and side > 1 else side - abs(offset)

        height, width = lattice.height, lattice.width
        pair_count = sum(count_pairs(height, i) * count_pairs(width, j) for i, j in self.stencil)
        # An equal pair has the energy -coupling in the term, 0 in Potts, and -beta in Ising.
        return self._require_parameter("beta") * (pair_count // 2)

    @override
    def get_annealing_range(self) -> tuple[float, float]:
        scale = self.coupling or 1.0
        return scale * self.neighbours / 3, scale / 12

    @override
    def get_initial_parameters(self, noise_scale: float) -> dict[str, float]:
        return {"beta": 6 / self.neighbours / self.coupling_per_beta}


@dataclass(frozen=True)
class Potts(EqualityPrior):
    r"""Potts prior for images that consist of constant regions at a few levels.

    The prior is :math:`p(x) \propto \exp(-U(x))`, with

    .. math:: U(x) = \beta \sum_{i \sim j} [x_i \ne x_j],

    where the sum runs over pairs of neighbouring pixels.

    Parameters
    ----------
    levels : int or sequence, optional
        Number of levels, or their values, which may be colours. `restore` estimates what is not
        specified.
    beta : float, optional
        Coupling strength, non-negative. Larger values give smoother images. If None (default),
        `restore` estimates it by cross-validation.
    neighbours : {4, 8}, default 4
        Number of neighbours of each pixel. 8 includes the diagonals.

    Notes
    -----
    With ``neighbours=4`` and :math:`q` levels, the critical coupling is :math:`\ln(1 + \sqrt{q})`.

    References
    ----------
    .. [1] R. B. Potts, "Some generalized order-disorder transformations", Proceedings of the
           Cambridge Philosophical Society 48(1), 106-109, 1952.
    .. [2] J. Besag, "On the Statistical Analysis of Dirty Pictures", Journal of the Royal
           Statistical Society B 48(3), 259-302, 1986.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> np.unique(gr.sample_prior(gr.Potts([0, 128, 255], beta=0.8), (32, 32), rng=0)).tolist()
    [0, 128, 255]
    """

    levels: Levels = None
    beta: float | None = None
    neighbours: int = 4


@dataclass(frozen=True)
class Ising(EqualityPrior):
    r"""Ising prior for binary images.

    The prior is :math:`p(s) \propto \exp(-U(s))`, with spins :math:`s_i \in \{-1, +1\}` and

    .. math:: U(s) = -\beta \sum_{i \sim j} s_i s_j,

    where the sum runs over pairs of neighbouring pixels.

    Parameters
    ----------
    beta : float, optional
        Coupling strength, non-negative. Larger values give smoother images. If None (default),
        `restore` estimates it by cross-validation.
    neighbours : {4, 8}, default 4
        Number of neighbours of each pixel. 8 includes the diagonals.
    levels : sequence of two floats, optional
        Pixel values of the spins -1 and +1. If None (default), they are estimated from the image.

    See Also
    --------
    Potts : ``Ising(beta)`` defines the same distribution as ``Potts(2, 2 * beta)``.
    fields.reference.sweep_checkerboard : Its Gibbs sampler in plain NumPy.

    Notes
    -----
    With ``neighbours=4`` the critical coupling is :math:`\ln(1 + \sqrt{2}) / 2 \approx 0.4407`.

    References
    ----------
    .. [1] S. Geman and D. Geman, "Stochastic Relaxation, Gibbs Distributions, and the Bayesian
           Restoration of Images", IEEE Trans. PAMI 6(6), 721-741, 1984.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> np.unique(gr.sample_prior(gr.Ising(beta=0.4), (32, 32), rng=0)).tolist()
    [-1, 1]
    """

    beta: float | None = None
    neighbours: int = 4
    levels: Levels = None

    level_count = 2
    coupling_per_beta = 2.0

    @property
    def level_array(self) -> NDArray[np.float64]:
        """The levels as (label, channel): -1 and +1, unless their values are specified."""
        return super().level_array if isinstance(self.levels, tuple) else np.array([[-1.0], [1.0]])


class PottsTerm(NamedTuple):
    """The `PriorTerm` of Ising and Potts: ``-coupling * (the number of equal pairs)``."""

    coupling: float
    stencil: tuple[Offset, ...]

    def gather_neighbours(self, row: RowContext) -> PottsNeighbourhood:
        """Return the labels of all neighbours."""
        forward, backward = _get_neighbour_labels(row, self.stencil)
        return PottsNeighbourhood(f32(self.coupling), forward + backward)

    def compute_row_energy(self, row: RowContext, accumulate: bool) -> float:
        """Return the energy of the pairs of each site and its forward neighbours."""
        labels, equal_count = row.get_site_pointer(row.labels), 0
        forward, _ = _get_neighbour_labels(row, self.stencil)
        unused_label = row.cast_label(PADDING_LABEL - 1)  # so that padding does not equal padding
        for start in range(0, row.site_count, _SITES_PER_BLOCK):
            block_count = np.int16(0)
            for j in range(start, min(start + _SITES_PER_BLOCK, row.site_count)):
                label = labels[j] if labels[j] != PADDING_LABEL else unused_label
                block_count = np.int16(block_count + count_equal_neighbours(forward, j, label))
            equal_count += int(block_count)
        return -self.coupling * equal_count


class PottsNeighbourhood(NamedTuple):
    """The labels of the neighbours of a row's sites."""

    coupling: np.float32
    labels: Pointers

    def compute_local_energy(self, j: int, label: Label, value: float) -> np.float32:
        """Return ``-coupling * (the number of neighbours of site j that have this label)``.

        For Ising, the coupling is 2 beta, so U(+1) - U(-1) = -2 beta * (the neighbours' spin sum).
        """
        return -self.coupling * f32(count_equal_neighbours(self.labels, j, label))

    def specialize_for_label(self, row: RowContext, label: Label, out: Pointer) -> PottsCounts:
        """Count the equal neighbours in a loop of int8 alone, which takes more sites per vector."""
        for j in range(row.site_count):
            out[j] = count_equal_neighbours(self.labels, j, label)
        return PottsCounts(self.coupling, out)


class PottsCounts(NamedTuple):
    """A `PottsNeighbourhood` for one label."""

    coupling: np.float32
    equal_counts: Pointer

    def compute_local_energy(self, j: int, label: Label, value: float) -> np.float32:
        """Return the same energy as `PottsNeighbourhood.compute_local_energy`."""
        return -self.coupling * f32(self.equal_counts[j])


@jit_inline(forceinline=True)
def count_equal_neighbours(neighbour_labels: Pointers, j: int, label: Label) -> np.int8:
    """Return the number of neighbours of site j that have `label`."""
    equal_count = np.int8(0)
    for labels in neighbour_labels:
        equal_count = np.int8(equal_count + (labels[j] == label))
    return equal_count


@jit_inline(forceinline=True)
def _get_neighbour_labels(row: RowContext, stencil: tuple[Offset, ...]) -> tuple[Pointers, ...]:
    """Return the labels at the forward half of `stencil`, and at the backward half."""
    labels = row.get_four_pointers(row.labels, stencil[:4])
    if len(stencil) == 4:  # a tuple's length is part of its type, so Numba compiles one branch
        return labels[:2], labels[2:]
    return labels, row.get_four_pointers(row.labels, stencil[4:])
