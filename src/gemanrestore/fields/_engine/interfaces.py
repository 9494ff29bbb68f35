"""The interfaces of the two terms of the energy, U(x) = prior(x) + data(x).

A term is a ``NamedTuple`` of numbers and arrays, whose methods are compiled into the sweep. The
Protocols specify the required methods. The two functions at the end call the optional method of
the same name, and are its default.
"""

from typing import Protocol

import numpy as np

from gemanrestore._jit import Pointer, jit_methods, static_dispatch
from gemanrestore.fields.row_context import Label, RowContext

type Energy = float | np.floating


@jit_methods
class Neighbourhood(Protocol):
    """What a prior reads from the neighbours of a row's sites."""

    def compute_local_energy(self, j: int, label: Label, value: float) -> Energy:
        """Return the prior's energy, up to a constant, if site j has `label` and level `value`."""


@jit_methods
class EnergyTerm(Protocol):
    """A term of the energy."""

    def compute_row_energy(self, row: RowContext, accumulate: bool) -> Energy:
        """Return the sites' part of the term, counting each interaction once in the image.

        It is called after each sweep. `accumulate` is True if the sweep counts towards the
        posterior summary, for a term that has statistics of its own.
        """


@jit_methods
class PriorTerm(EnergyTerm, Protocol):
    """The prior's energy."""

    def gather_neighbours(self, row: RowContext) -> Neighbourhood:
        """Return the neighbourhood of the sites, as another ``NamedTuple``."""


@jit_methods
class DataTerm(EnergyTerm, Protocol):
    """The negative log-likelihood of the observation."""

    def compute_label_costs(self, row: RowContext, label: int, scratch: Pointer) -> Pointer:
        """Return each site's cost, up to a constant, if it has `label`. It may be in `scratch`."""


@jit_methods
class ValueDataTerm(DataTerm, Protocol):
    """A data term that can evaluate a different pixel value at each site."""

    def compute_value_costs(self, row: RowContext, values: Pointer, out: Pointer) -> None:
        """Set ``out[j]`` to the cost, up to a constant, if site j has the value ``values[j]``."""


@static_dispatch
def specialize_for_label(
    neighbours: Neighbourhood, row: RowContext, label: Label, scratch: Pointer
) -> Neighbourhood:
    """Return a neighbourhood that is valid only for `label`, and faster. It is optional.

    `scratch` has one int8 for each site.
    """
    return neighbours


@static_dispatch
def update_cache(term: EnergyTerm, row: RowContext) -> None:
    """Update the term's own arrays after the sites' labels were resampled. It is optional."""
