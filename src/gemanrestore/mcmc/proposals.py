"""The proposal distributions of Metropolis-Hastings."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from gemanrestore._jit import jit_entry_point, jit_inline
from gemanrestore._jit.function_pointers import (
    Function,
    FunctionPointer,
    call,
    make_function_pointer,
)
from gemanrestore._utils.validation import validate_positive
from gemanrestore.mcmc import vectors
from gemanrestore.mcmc.initialization import align_to_names, jitter_uniformly
from gemanrestore.mcmc.mass_matrix_adaptation import (
    estimate_metric_from_draws,
    estimate_metric_from_gradients,
)
from gemanrestore.mcmc.state import ChainState
from gemanrestore.mcmc.step_size_adaptation import AdaptationConfig
from gemanrestore.mcmc.target import TargetEvaluationError, evaluate_gradient, format_position
from gemanrestore.mcmc.vectors import Array

_jit_proposal = jit_entry_point(_nrt=False, no_cpython_wrapper=True)


class ProposalPointers(NamedTuple):
    """Pointers to the user's functions that a proposal calls."""

    draw: FunctionPointer = 0
    log_density: FunctionPointer = 0


class Proposal:
    """Base class of the proposal distributions q(y | x) of Metropolis-Hastings.

    A subclass defines the static method ``propose(state, step_size, pointers)``. It reads x
    from ``state.current.position``, writes y into ``state.proposed.position``, and returns the log
    Hastings ratio, log q(x | y) - log q(y | x). If it is a ``numba.njit`` function, the chains can
    run compiled. The other methods have defaults.

    Attributes
    ----------
    uses_gradient : bool
        Whether `propose` reads ``state.current.gradient``, and sets ``state.proposed.gradient``.
    gradient : callable or None
        Gradient of the log density. None selects central differences.

    Examples
    --------
    >>> class UniformStep(Proposal):
    ...     @staticmethod
    ...     def propose(state, step_size, pointers):
    ...         x = state.current.position
    ...         state.proposed.position[:] = x + step_size * state.rng.uniform(-1, 1, x.size)
    ...         return 0.0
    """

    propose: ClassVar[Function]
    uses_gradient: ClassVar[bool] = False
    gradient: Function | None = None

    def get_functions(self) -> tuple[Function | None, ...]:
        """Return the user's functions that `propose` calls."""
        return ()

    def make_pointers(self, state: ChainState, is_compiled: bool) -> ProposalPointers:
        """Return the `pointers` argument of `propose`, for chains with the types of `state`."""
        return ProposalPointers()

    def jitter_start(self, position: Array, radius: float, rng: Generator) -> Array:
        """Return a candidate for an initial position, within about `radius` of `position`."""
        return jitter_uniformly(position, radius, rng)

    def create_covariance_factor(self, x0: Array, names: Sequence[str]) -> Array:
        """Return the initial ``state.covariance_factor``, for variables with these `names`."""
        return np.ones((1, len(names)))

    def configure_adaptation(self, dimension: int) -> AdaptationConfig:
        """Return the initial step size, and what the warm-up adapts."""
        return AdaptationConfig(1.0)


@jit_inline(forceinline=True)
def propose_random_walk(state: ChainState, step_size: float, _: ProposalPointers) -> float:
    """Add a normal step to the current position. The log Hastings ratio is 0."""
    current, proposed, noise, factor, _target, rng = state
    vectors.fill_normal(noise, rng)
    vectors.copy(proposed.position, current.position)
    vectors.add_product(proposed.position, step_size, factor, noise)
    return 0.0


@dataclass(frozen=True, eq=False)
class RandomWalk(Proposal):
    """Symmetric proposal y = x + scale L z, where z is standard normal and L L^T is `covariance`.

    Parameters
    ----------
    scale : float or array_like of shape (dimension,), optional
        Standard deviation of a step. If it is specified, nothing is adapted. Otherwise the warm-up
        aims for an acceptance rate from 0.44 in one dimension down to 0.234 in many.
    covariance : array_like of shape (dimension, dimension), optional
        Covariance of a step, before scaling. By default the warm-up estimates it.

    References
    ----------
    .. [1] G. O. Roberts, A. Gelman and W. R. Gilks, "Weak Convergence and Optimal Scaling of Random
           Walk Metropolis Algorithms", Annals of Applied Probability 7(1), 110-120, 1997.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> run = gr.metropolis(lambda x: -x @ x / 2, 0, proposal=gr.RandomWalk(2.4), rng=0)
    >>> round(run.acceptance_rate, 1)
    0.4
    """

    scale: ArrayLike | None = None
    covariance: ArrayLike | None = None

    propose = staticmethod(propose_random_walk)
    _update_metric = staticmethod(estimate_metric_from_draws)

    def __post_init__(self) -> None:
        for scale in np.ravel(1 if self.scale is None else self.scale).tolist():
            validate_positive("scale", scale)

    def create_covariance_factor(self, x0: Array, names: Sequence[str]) -> Array:
        """Return the Cholesky factor of `covariance`, with rows multiplied by a vector `scale`."""
        size = len(names)
        is_vector = self.scale is not None and np.size(self.scale) > 1
        scales = align_to_names(self.scale, names, "scale") if is_vector else np.ones(size)
        if scales.shape != (size,):
            raise ValueError(f"scale must be one number or {size}; got shape {scales.shape}")
        if self.covariance is None:
            return scales[None]
        matrix = np.atleast_2d(align_to_names(self.covariance, names, "covariance"))
        if matrix.shape == (size, size) and np.allclose(matrix, matrix.T, atol=0):
            with contextlib.suppress(np.linalg.LinAlgError):
                return np.ascontiguousarray(scales[:, None] * np.linalg.cholesky(matrix))
        raise ValueError(f"covariance must be symmetric, positive definite and {size} x {size}")

    def configure_adaptation(self, dimension: int) -> AdaptationConfig:
        """Adapt the step size unless `scale` is set, and the covariance unless either is set."""
        if self.scale is not None:
            scales = np.ravel(self.scale)
            return AdaptationConfig(float(scales[0]) if scales.size == 1 else 1.0)
        update_metric = self._update_metric if self.covariance is None else None
        step_size, target_acceptance = 2.38 / math.sqrt(dimension), 0.234 + 0.206 / dimension
        return AdaptationConfig(step_size, target_acceptance, update_metric=update_metric)


class MultiplicativeWalk(RandomWalk):
    """Random walk on log x, for positive variables: y = x exp(scale L z).

    Parameters
    ----------
    scale : float or array_like of shape (dimension,), optional
        As for `RandomWalk`, in units of log x.
    covariance : array_like of shape (dimension, dimension), optional
        As for `RandomWalk`, in units of log x.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> run = gr.metropolis(lambda x: -x[0], 1, proposal=gr.MultiplicativeWalk(), rng=0)
    >>> round(run.draws.mean())
    1
    """

    @staticmethod
    @_jit_proposal
    def propose(state: ChainState, step_size: float, _: ProposalPointers) -> float:
        """Multiply by a log-normal factor. The Hastings ratio is the product of y / x."""
        vectors.fill_normal(state.auxiliary, state.rng)
        x, y = state.current.position, state.proposed.position
        y[:] = 0.0
        vectors.add_product(y, step_size, state.covariance_factor, state.auxiliary)
        log_ratio = 0.0
        for i in range(y.size):
            log_ratio += y[i]
            y[i] = x[i] * np.exp(y[i])
        return log_ratio

    def jitter_start(self, position: Array, radius: float, rng: Generator) -> Array:
        """Jitter the logarithm of `position`."""
        return position * np.exp(rng.uniform(-radius, radius, position.size))

    def create_covariance_factor(self, x0: Array, names: Sequence[str]) -> Array:
        """Return the factor of `RandomWalk`, after checking that `x0` is positive."""
        for start in np.atleast_2d(x0):
            if (start <= 0).any():
                location = format_position(start)
                raise ValueError(f"MultiplicativeWalk requires a positive start; got {location}")
        return super().create_covariance_factor(x0, names)

    @staticmethod
    def _update_metric(
        positions: Array, _gradients: Array, factor: Array, step_size: float
    ) -> tuple[Array, float]:
        return estimate_metric_from_draws(np.log(positions), _gradients, factor, step_size)


@dataclass(frozen=True)
class Langevin(Proposal):
    """Proposal of the Metropolis-adjusted Langevin algorithm (MALA).

    It is y = x + scale^2 / 2 grad log p(x) + scale z, where z is standard normal.

    Parameters
    ----------
    scale : float, optional
        Step size. By default the warm-up estimates the target's covariance, and aims for an
        acceptance rate of 0.574.
    gradient : callable, optional
        Gradient of the log density. By default, central differences.

    References
    ----------
    .. [1] G. O. Roberts and J. S. Rosenthal, "Optimal Scaling of Discrete Approximations to
           Langevin Diffusions", J. R. Statist. Soc. B 60(1), 255-268, 1998.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> proposal = gr.Langevin(gradient=lambda x: -x)
    >>> round(gr.metropolis(lambda x: -x @ x / 2, 0, proposal=proposal, rng=0).draws.var())
    1
    """

    scale: float | None = None
    gradient: Function | None = None
    uses_gradient = True

    def __post_init__(self) -> None:
        if self.scale is not None:
            validate_positive("scale", self.scale)

    @staticmethod
    @_jit_proposal
    def propose(state: ChainState, step_size: float, _: ProposalPointers) -> float:
        """Add a drift along the gradient and a normal step."""
        current, proposed, z, factor, target, rng = state
        vectors.fill_normal(z, rng)
        log_forward_density = -vectors.dot(z, z) / 2
        vectors.add_transposed_product(z, step_size / 2, factor, current.gradient)
        vectors.copy(proposed.position, current.position)
        vectors.add_product(proposed.position, step_size, factor, z)
        if not evaluate_gradient(target, proposed.position, proposed.gradient):
            return math.nan
        # After this, -z is the noise with which y would propose x.
        vectors.add_transposed_product(z, step_size / 2, factor, proposed.gradient)
        return -vectors.dot(z, z) / 2 - log_forward_density

    def configure_adaptation(self, dimension: int) -> AdaptationConfig:
        """Adapt the step size and the covariance, unless `scale` is set."""
        if self.scale is not None:
            return AdaptationConfig(self.scale)
        return AdaptationConfig(dimension ** (-1 / 6), 0.574, 0.1, estimate_metric_from_gradients)


@dataclass(frozen=True)
class CustomProposal(Proposal):
    """User-defined proposal, on continuous or integer states. Integers are stored as floats.

    Parameters
    ----------
    draw : callable
        ``draw(x, rng)`` returns a candidate y.
    log_density : callable, optional
        ``log_density(y, x)`` is log q(y | x), up to a constant.
    symmetric : bool, default False
        Pass True, in place of `log_density`, if q(y | x) = q(x | y).

    Examples
    --------
    >>> neighbour = CustomProposal(lambda x, rng: x + rng.choice([-1, 1]), symmetric=True)
    """

    draw: Function
    log_density: Function | None = None
    symmetric: bool = False

    # Which of (x, rng) `draw` takes, and which of (y, x) `log_density` takes.
    _draw_slice, _density_slice = slice(None), slice(None)

    def __post_init__(self) -> None:
        if not callable(self.draw) or callable(self.log_density) == bool(self.symmetric):
            raise ValueError(
                "a proposal requires a function draw, and either its log_density, for the "
                "Hastings ratio, or symmetric=True"
            )

    @staticmethod
    @_jit_proposal
    def propose(state: ChainState, _: float, pointers: ProposalPointers) -> float:
        """Call `draw`, and compute the Hastings ratio from `log_density`."""
        x, y, scratch = state.current.position, state.proposed.position, state.auxiliary
        vectors.copy(scratch, x)  # the user's function may modify its argument
        if not math.isfinite(call(pointers.draw, y, (scratch, state.rng))):
            vectors.copy(y, x)  # the error message shows the proposed position
            raise TargetEvaluationError("the proposal did not return a finite point of x's shape")
        if not pointers.log_density:
            return 0.0
        log_q, out = pointers.log_density, scratch[:1]
        return call(log_q, out, (x, y)) - call(log_q, out, (y, x))

    def get_functions(self) -> tuple[Function | None, ...]:
        """Return `draw` and `log_density`."""
        return self.draw, self.log_density

    def make_pointers(self, state: ChainState, is_compiled: bool) -> ProposalPointers:
        """Return pointers to `draw` and `log_density`."""
        x = state.current.position
        return ProposalPointers(
            make_function_pointer(self.draw, (x, state.rng), is_compiled, self._draw_slice),
            make_function_pointer(self.log_density, (x, x), is_compiled, self._density_slice),
        )

    def jitter_start(self, position: Array, radius: float, rng: Generator) -> Array:
        """Return a proposed point, since only that is sure to be in the user's state space."""
        y: Array = np.ravel(self.draw(*[position.copy(), rng][self._draw_slice])).astype(float)
        return y if y.shape == position.shape and np.isfinite(y).all() else position


class Independence(CustomProposal):
    """Proposal from one fixed distribution q, which should have heavier tails than the target.

    Parameters
    ----------
    draw : callable
        ``draw(rng)`` returns a candidate y.
    log_density : callable
        ``log_density(y)`` is log q(y), up to a constant.
    symmetric : bool, default False
        Pass True, in place of `log_density`, if q is uniform.

    Examples
    --------
    >>> laplace = Independence(lambda rng: rng.laplace(), lambda y: -abs(y[0]))
    """

    _draw_slice, _density_slice = slice(1, None), slice(1)
