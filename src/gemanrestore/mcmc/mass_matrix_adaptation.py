"""Estimate the metric, as `ChainState.covariance_factor`, from a window of warm-up draws."""

import itertools
import math

import numpy as np

from gemanrestore.mcmc.vectors import Array


def compute_window_lengths(warmup: int) -> list[int]:
    """Return lengths that double, then a final fifth in which only the step size adapts."""
    boundaries = [warmup, warmup - max(10, warmup // 5)]
    while boundaries[-1] >= 12:
        boundaries.append(boundaries[-1] // 2)
    boundaries[-1] = 0
    return [stop - start for stop, start in itertools.pairwise(boundaries) if stop > start][::-1]


def estimate_metric_from_draws(
    positions: Array, _gradients: Array, factor: Array, step_size: float
) -> tuple[Array, float]:
    """Move `factor` towards the draws' covariance, further if more proposals were accepted."""
    dimension, accepted_count = positions.shape[1], _count_accepted(positions)
    if dimension == 1 or accepted_count < 3:
        return factor, step_size
    if len(factor) == 1 and accepted_count > dimension**2 / 4:
        factor = np.diag(factor[0])
    centred = positions - positions.mean(axis=0)
    whitened = centred / factor if len(factor) == 1 else np.linalg.solve(factor, centred.T).T
    std = whitened.std(axis=0)
    if not np.isfinite(np.log(std)).all():
        return factor, step_size
    weight = accepted_count / (accepted_count + 4 * dimension)
    factor = factor * (std / np.exp(np.log(std).mean())) ** weight
    if len(factor) == 1:
        return factor, step_size
    weight = accepted_count / (accepted_count + 2 * dimension**2)
    correlation = weight * np.corrcoef(whitened.T) + (1 - weight) * np.eye(dimension)
    return factor @ np.linalg.cholesky(correlation), step_size


def estimate_metric_from_gradients(
    positions: Array, gradients: Array, factor: Array, step_size: float, mass_matrix: str = "auto"
) -> tuple[Array, float]:
    """Solve S Cov(g) S = Cov(x) for S = L L^T, where g is the gradient, as the sampler nutpie does.

    For a normal target S is the exact covariance, at any scale, even before the chain has mixed.
    S is limited to 9 Cov(x), for targets whose support, and not gradient, confines the chain.
    """
    (count, dimension), accepted_count = positions.shape, _count_accepted(positions)
    centred = np.concatenate([positions, gradients], axis=1).reshape(count, 2, dimension)
    centred -= centred.sum(axis=0) / count
    x, g = centred[:, 0], centred[:, 1]
    x_std, g_std = np.sqrt(np.einsum("nrd,nrd->rd", centred, centred) / count)
    scales = np.fmin(np.sqrt(x_std / g_std), 3 * x_std)
    if accepted_count < 3 or not math.isfinite(np.log(scales).sum()):
        return factor, step_size
    step_size = dimension**-0.25  # approximately optimal for a standard normal
    is_full_rank, is_auto = accepted_count > 2 * dimension + 5, mass_matrix == "auto"
    if mass_matrix == "diagonal" or (is_auto and not is_full_rank):
        return scales[None], step_size
    # If each partial derivative depends on its own coordinate alone, there is no correlation.
    if is_auto and (np.einsum("nd,nd->d", x, g) < -0.97 * count * x_std * g_std).all():
        return scales[None], step_size
    covariances = np.array([scaled.T @ scaled for scaled in (x / scales, g * scales)]) / count
    if is_auto:
        # A dense matrix shortens trajectories by about the square root of the condition number.
        # Part of that number is sampling noise, which the Marchenko-Pastur distribution bounds.
        eigenvalues, noise = np.linalg.eigvalsh(covariances), math.sqrt(dimension / accepted_count)
        if (eigenvalues[:, -1] < eigenvalues[:, 0] * (2 * (1 + noise) / (1 - noise)) ** 2).all():
            return scales[None], step_size
    covariances += (1e-13 if is_full_rank else 1.0) * np.eye(dimension) * (1 + covariances)
    return scales[:, None] * _solve_dense_factor(*covariances), step_size


def _solve_dense_factor(position_covariance: Array, gradient_covariance: Array) -> Array:
    """Return L = R^-T V D^(1/4), where Cov(g) = R R^T and R^T Cov(x) R = V D V^T."""
    r = np.linalg.cholesky(gradient_covariance)
    d, v = np.linalg.eigh(r.T @ position_covariance @ r)
    d = np.maximum(d, 1e-15 * d[-1])
    return np.asarray(np.linalg.solve(r.T, v * np.minimum(d**0.25, 3 * d**0.5)))


def _count_accepted(positions: Array) -> int:
    return int(np.count_nonzero(positions[1:, 0] != positions[:-1, 0]))
