"""Check the user's log density and gradient before a run, and diagnose a failure during one."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from gemanrestore._jit.function_pointers import (
    Function,
    are_compiled,
    get_address,
    make_function_pointer,
)
from gemanrestore.mcmc.formula.density import Formula
from gemanrestore.mcmc.formula.tape import EMPTY_TAPE, evaluate_tape
from gemanrestore.mcmc.state import ChainState, Point, create_state
from gemanrestore.mcmc.target import Target, evaluate_gradient, evaluate_or_nan, format_position
from gemanrestore.mcmc.vectors import Array


class UserTarget:
    """A log density and its optional gradient. They run compiled if `other_functions` can too."""

    def __init__(
        self, log_density: Function, gradient: Function | None, *other_functions: Function | None
    ) -> None:
        if not callable(log_density) or not (gradient is None or callable(gradient)):
            raise ValueError(
                "log_density and gradient must be functions of x. For text, pass gr.Formula(text)"
            )
        self.log_density, self.gradient = log_density, gradient
        self.formula = log_density if isinstance(log_density, Formula) else None
        functions = None if self.formula else log_density, gradient, *other_functions
        self.is_compiled = are_compiled(*functions)
        self._pointers: tuple[Any, ...] = ()

    def evaluate(self, position: Array) -> float:
        """Return log p(position), or raise ValueError unless it is one number."""
        return float(_call_checked(self.log_density, "log density", position, 1)[0])

    @np.errstate(all="ignore")
    def validate_dimension(self, x0: Array) -> None:
        """Raise ValueError if `x0` has too few coordinates. Compiled code has no bounds checks."""
        for function in (self.log_density, self.gradient):
            if source := getattr(function, "py_func", None):
                try:
                    source(x0.copy())
                except IndexError as error:
                    location = format_position(x0)
                    raise ValueError(f"{source.__name__} fails at {location}: {error}") from error
                except Exception:  # the compiled call raises it too, or it is specific to Python
                    pass

    def create_state(self, position: Array, rng: Generator, uses_gradient: bool) -> ChainState:
        """Return a state at `position`, with the log density and the gradient evaluated."""
        tape = self.formula.copy_tape() if self.formula else EMPTY_TAPE
        state = create_state(position, rng, tape)
        state.current.log_density[0] = self.evaluate(position)
        if self.gradient:
            state.current.gradient[:] = self._evaluate_gradient(position)
        elif uses_gradient:
            target = state.target._replace(log_density=self._make_density_pointer(False))
            evaluate_gradient(target, state.current.position, state.current.gradient)
        if not self._pointers:  # for the first chain only
            if self.gradient:
                self._validate_gradient(state.current)
            gradient = make_function_pointer(self.gradient, (np.empty(0),), self.is_compiled)
            self._pointers = self._make_density_pointer(self.is_compiled), gradient
        return state._replace(target=Target._make(self._pointers + state.target[2:]))

    def raise_target_error(self, position: Array) -> None:
        """Raise the error, if any, of the log density or the gradient at `position`."""
        if not (value := self.evaluate(position)) < math.inf:
            if self.formula:
                raise ValueError(self.formula.format_domain_error(position))
            raise ValueError(
                f"the log density is {'NaN' if math.isnan(value) else value} at "
                f"{format_position(position)}. Return -inf where the density is zero"
            )
        if self.gradient:
            self._evaluate_gradient(position)
        for pointer in self._pointers:
            if hasattr(pointer, "last_error"):  # an exception that did not recur
                raise pointer.last_error

    def _make_density_pointer(self, is_compiled: bool) -> Any:
        arguments = np.empty(0), EMPTY_TAPE
        if is_compiled and self.formula:
            return get_address(evaluate_tape, np.empty(0), arguments)
        return make_function_pointer(self.log_density, arguments, is_compiled, slice(1))

    def _evaluate_gradient(self, position: Array) -> Array:
        assert self.gradient
        gradient = _call_checked(self.gradient, "gradient", position, position.size)
        if not np.isfinite(gradient).all():
            raise ValueError(
                f"the gradient is {'NaN' if np.isnan(gradient).any() else 'infinite'} at "
                f"{format_position(position)}, where the density is finite"
            )
        return gradient

    def _validate_gradient(self, point: Point) -> None:
        """Require each partial derivative to lie between the left and the right difference."""
        x, gradient, (log_p,) = point
        indices = np.arange(0, x.size, 1 + x.size // 500)
        for relative_step in (1e-6, 1e-3):
            h = relative_step * np.maximum(1, np.abs(x[indices]))
            left, right = ((self._evaluate_shifted(x, indices, s) - log_p) / s for s in (-h, h))
            rounding_error = 1e-14 * (1 + abs(log_p)) / h
            tolerance = abs(left - right) + 1e-3 * abs(gradient[indices]) + rounding_error
            is_mismatch = abs(gradient[indices] - (left + right) / 2) > tolerance
            if not is_mismatch.any():
                return
            indices, expected = indices[is_mismatch], (left + right)[is_mismatch] / 2
        raise ValueError(
            f"the gradient does not match the log density at {format_position(x)}: its entry "
            f"{indices[0]} is {gradient[indices[0]]:.6g}, but differences give {expected[0]:.6g}"
        )

    def _evaluate_shifted(self, x: Array, indices: Any, steps: Array) -> Array:
        """Return log p after shifting each coordinate alone, or NaN where it fails."""
        positions = np.tile(x, (steps.size, 1))
        positions[np.arange(steps.size), indices] += steps
        return np.array([evaluate_or_nan(self.log_density, position) for position in positions])


def _call_checked(function: Function, description: str, position: Array, size: int) -> Array:
    result = function(position.copy())
    values = np.asarray(result)
    if values.dtype.kind not in "biuf" or values.size != size or np.ma.is_masked(result):
        expected = "one number" if size == 1 else f"{size} numbers"
        actual = f"shape {values.shape}" if values.size != size else repr(result)
        raise ValueError(
            f"the {description} must return {expected}; got {actual} at {format_position(position)}"
        )
    return values.astype(float).ravel()
