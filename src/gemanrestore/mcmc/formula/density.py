"""A density that is given as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gemanrestore._utils.validation import validate_integer
from gemanrestore.mcmc.formula.parser import parse_formula
from gemanrestore.mcmc.formula.tape import Tape, evaluate_tape
from gemanrestore.mcmc.initialization import align_to_names, search_dispersed_starts
from gemanrestore.mcmc.vectors import Array, allocate_workspace
from gemanrestore.rng import Seed, create_generator, resolve_seed

MAX_FORMULA_LENGTH = 4000


class Formula:
    """A density given as text, which any sampler takes in place of a `log_density` function.

    It runs at compiled speed, but needs no compilation of its own, and is never executed as code.

    Parameters
    ----------
    text : str
        The density, up to a constant, in at most 4,000 characters. It may contain numbers, ``pi``,
        ``e``, ``inf``, ``+ - * / ^``, comparisons (with value 1 or 0), ``and``, ``or``, and
        functions such as ``exp``, ``log``, ``sqrt``, ``cos``, ``gamma``, ``min`` and ``where``.
    log : bool, default False
        Whether `text` is the logarithm of the density.
    variables : sequence of str, optional
        The variables, in order. By default, those of x, y, z, x1, x2, ... that occur in `text`.

    Examples
    --------
    >>> density = Formula("exp(-x^2/2) * (y > 0) * exp(-y)")
    >>> density.variables, density([100, 1]), density([0, -1])
    (('x', 'y'), -5001.0, -inf)
    """

    def __init__(
        self, text: str, *, log: bool = False, variables: Sequence[str] | None = None
    ) -> None:
        if not isinstance(text, str) or len(text) > MAX_FORMULA_LENGTH:
            raise ValueError(
                f"a formula must be text of at most {MAX_FORMULA_LENGTH:,} characters. For a "
                "longer density, pass a Python function to the sampler"
            )
        self.text, self.log = " ".join(text.split()), log
        try:
            self.variables, self._tape = parse_formula(self.text, log, variables)
        except RecursionError, MemoryError, OverflowError:
            raise ValueError("the formula is nested too deeply, or a number is too large") from None

    def __repr__(self) -> str:
        return f"Formula({self.text!r}, log={self.log}, variables={self.variables})"

    def __call__(self, x: ArrayLike) -> Any:
        """Return the log density at a point, or at each point of an array (..., variable)."""
        points = np.atleast_1d(align_to_names(x, self.variables, "x"))
        self.validate_dimension(points.shape[-1])
        out = np.empty(points.shape[:-1])
        if out.size:
            evaluate_tape(out.reshape(-1), (points.reshape(-1), self._tape.copy()))
        return out if out.ndim else float(out)

    def find_starts(self, chains: int = 4, rng: Seed = None) -> Array:
        """Search for points of high density that are far apart, and so cover separate modes.

        Parameters
        ----------
        chains : int, default 4
            Number of points.
        rng : int or numpy.random.Generator, optional
            Seed of the search.

        Returns
        -------
        ndarray of shape (chains, dimension)
            An `x0` for any sampler.

        Examples
        --------
        >>> Formula("exp(-(x - 500)^2)").find_starts(2, rng=0).round(-2)
        array([[500.],
               [500.]])
        """
        chain_count = validate_integer("chains", chains, 1, 1024)
        generator = create_generator(resolve_seed(rng), "formula starts")
        return search_dispersed_starts(self, len(self.variables), chain_count, generator)

    def validate_dimension(self, dimension: int) -> None:
        """Raise ValueError unless `dimension` is the number of variables."""
        if dimension != len(self.variables):
            names = ", ".join(self.variables)
            raise ValueError(f"a point must have one number for each of {names}; got {dimension}")

    def format_domain_error(self, position: Array) -> str:
        """Return the error message for a `position` at which the formula is undefined."""
        location = ", ".join(map("{} = {:.6g}".format, self.variables, position, strict=True))
        name = self.variables[0]
        problem, remedy = (
            ("log density is undefined or +inf", f"write where({name} > 0, ..., -inf)")
            if self.log
            else ("density is negative, undefined or infinite", f"multiply by ({name} > 0)")
        )
        return f"the {problem} at {location}. To restrict its support, {remedy} or similar"

    def copy_tape(self) -> Tape:
        """Return a copy of the operations, in which one thread stores its intermediate values."""
        tape = allocate_workspace(len(self._tape), self._tape.dtype)
        tape[:] = self._tape
        return tape
