"""The base classes of all priors."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from gemanrestore._utils.validation import validate_integer
from gemanrestore.fields._engine.interfaces import PriorTerm
from gemanrestore.fields.lattice import Lattice, Offset

MAX_LEVEL_COUNT = 256
MAX_BETA = 1e12

type Levels = int | Sequence[float] | Sequence[Sequence[float]] | NDArray[Any] | None


class Prior:
    r"""A Gibbs distribution over images, :math:`p(x) \propto \exp(-U(x))`.

    A prior is a frozen dataclass. `restore` estimates the parameters that are None.
    """


class LabelPrior(Prior, ABC):
    r"""Base class of priors whose pixels each take one of a finite set of levels.

    The prior is :math:`p(x) \propto \exp(-U(x))`. A pixel's *label* is the index of its level. A
    subclass is a frozen dataclass with a `levels` field, and builds a compiled term for :math:`U`.
    The section "Adding a prior" of ``docs/contributing.md`` has a complete one.

    Attributes
    ----------
    levels : int, tuple or None
        Number of levels, or their sorted values. None means that they are estimated.
    level_count : int or None
        The only number of levels that the class supports, if there is one.
    is_ordinal : bool
        Whether the energy depends on the levels' values, and not only on the labels.
    supports_periodic : bool
        Whether the term is valid with periodic borders.
    estimated_cost_ns : float
        Approximate time to evaluate one label at one site. It determines the number of threads.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> prior = gr.Potts([200, 40, 120], beta=1.0)
    >>> isinstance(prior, gr.fields.LabelPrior), prior.levels
    (True, (40.0, 120.0, 200.0))
    """

    levels: Levels
    level_count: ClassVar[int | None] = None
    is_ordinal: ClassVar[bool] = False
    supports_periodic: ClassVar[bool] = True
    estimated_cost_ns: ClassVar[float] = 0.3

    def __post_init__(self) -> None:
        levels, expected = _normalize_levels(self.levels), self.level_count
        actual = len(levels) if isinstance(levels, tuple) else levels
        if expected and actual not in (None, expected):
            raise ValueError(f"{type(self).__name__} requires {expected} levels; got {actual}")
        object.__setattr__(self, "levels", levels)

    def _require_parameter(self, name: str) -> float:
        """Return the parameter `name`, or raise ValueError if it is None."""
        if (value := getattr(self, name)) is None:
            raise ValueError(f"{type(self).__name__}.{name} must be specified here; got None")
        return float(value)

    @property
    def level_array(self) -> NDArray[np.float64]:
        """The levels as (label, channel). A count k means 0, ..., k - 1."""
        if (levels := self.levels or self.level_count) is None:
            raise ValueError(f"{type(self).__name__}.levels must be a count or values; got None")
        values = np.arange(levels) if isinstance(levels, int) else np.array(levels)
        return values.reshape(len(values), -1).astype(float)

    @property
    @abstractmethod
    def stencil(self) -> Sequence[Offset]:
        """The (row, column) offsets of the pixels that a pixel's conditional depends on."""

    @property
    def capacity(self) -> float:
        """From 0 to 1: how readily the prior adapts to noise, which inflates its score."""
        return 0.0

    @abstractmethod
    def build_energy_term(self, lattice: Lattice, labels: NDArray[np.integer]) -> PriorTerm:
        """Build the energy term that is compiled into the sweep.

        Parameters
        ----------
        lattice : Lattice
            Geometry of the image.
        labels : ndarray of int
            Initial label of each pixel.

        Returns
        -------
        PriorTerm
            A ``NamedTuple`` with the methods `gather_neighbours` and `compute_row_energy`.
        """

    @abstractmethod
    def get_annealing_range(self) -> tuple[float, float]:
        """Return the default temperatures of simulated annealing.

        Returns
        -------
        initial, final : float
            A temperature at which the chain crosses the prior's energy barriers, and one at which
            it almost never increases the energy.
        """

    @abstractmethod
    def get_initial_parameters(self, noise_scale: float) -> dict[str, Any]:
        """Return the starting point of parameter estimation.

        Parameters
        ----------
        noise_scale : float
            Standard deviation of the noise, in the image's units.

        Returns
        -------
        dict
            For each parameter that can be estimated, a positive initial value or all its choices.
        """

    def compute_energy_offset(self, lattice: Lattice) -> float:
        """Return the constant that the compiled term omits from the energy.

        Parameters
        ----------
        lattice : Lattice
            Geometry of the image.

        Returns
        -------
        float
            :math:`U(x)` minus the sum of `compute_row_energy` over the image.
        """
        return 0.0

    def compute_edge_probabilities(
        self, term: Any, lattice: Lattice, draw_count: int
    ) -> NDArray[np.floating] | None:
        """Return the posterior probability of each edge element, if the prior has any.

        Parameters
        ----------
        term : PriorTerm
            Result of this prior's `build_energy_term`, after sampling.
        lattice : Lattice
            Geometry of the image.
        draw_count : int
            Number of accumulated sweeps. With 0, the current state is returned.

        Returns
        -------
        ndarray of shape (2, rows, columns), or None
            The elements to the right of and below each pixel.
        """
        return None


def _normalize_levels(levels: Levels) -> int | tuple[Any, ...] | None:
    """Validate `levels`, and return a count or a sorted tuple, so that priors are comparable."""
    if levels is None:
        return None
    if isinstance(levels, numbers.Number):
        return validate_integer("the number of levels", levels, 2, MAX_LEVEL_COUNT)
    try:
        values = np.array(levels, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"levels must be a count or a list of values; got {levels!r}") from error
    if values.ndim not in (1, 2) or not np.isfinite(values).all():
        raise ValueError(f"levels must be a list of finite values or colours; got {levels!r}")
    validate_integer("the number of levels", len(values), 2, MAX_LEVEL_COUNT)
    distinct = np.unique(values, axis=0).tolist()
    if len(distinct) < len(values):
        raise ValueError(f"levels must all differ; got {levels!r}")
    return tuple(distinct if values.ndim == 1 else map(tuple, distinct))
