"""Eigenvalues, the spectral gap, and the quasi-stationary distribution."""

import math
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemanrestore.chains.arrays import Floats, Indices, Mask, Matrix, to_dense
from gemanrestore.chains.communicating_classes import ClassStructure, find_ancestors
from gemanrestore.chains.gth_solver import solve_expected_rewards
from gemanrestore.chains.hitting_times import extract_block
from gemanrestore.chains.mixing import MAX_SQUARINGS, iterate_squares

_DESCRIPTION = "the quasi-stationary distribution"


def compute_eigenvalues(matrix: Matrix, classes: ClassStructure, reversible: Mask) -> NDArray[Any]:
    """Return the eigenvalues of P, which are those of its class blocks, by decreasing modulus."""
    parts: list[NDArray[Any]] = [matrix.diagonal()[classes.first_states[classes.sizes == 1]]]
    for members in classes.get_members(classes.sizes > 1):
        block = to_dense(matrix, "the eigenvalues", members)
        if reversible[classes.class_indices[members[0]]]:
            # The block is similar to the symmetric sqrt(P_ij P_ji), which is well conditioned.
            parts.append(np.linalg.eigvalsh(np.sqrt(block) * np.sqrt(block.T)))
        else:
            parts.append(np.linalg.eigvals(block))
    values = np.concatenate(parts)
    if abs(values.imag).max() < 1e-7:  # rounding splits a double root by about this much
        values = values.real
    return values[np.lexsort((-values.real, -abs(values).round(12)))]


def compute_spectral_gap(matrix: Matrix, eigenvalues: NDArray[Any]) -> float:
    """Return 1 - |lambda_2| for a chain that converges.

    A gap below 1e-6 would be lost to rounding, so it is computed from a high power of P.
    """
    squaring_count, stride = 0, 16
    while (modulus := np.sort(np.append(abs(eigenvalues), 0))[-2]) > 1 - 1e-6:
        if (squaring_count := squaring_count + stride) > MAX_SQUARINGS:
            return 0.0
        matrix = next(islice(iterate_squares(to_dense(matrix, "the spectral gap")), stride, None))
        eigenvalues = np.linalg.eigvals(matrix)
    if not squaring_count:
        return float(1 - modulus)
    return -math.expm1(math.ldexp(math.log(modulus), -squaring_count))


def compute_quasi_stationary(matrix: Matrix, structure: ClassStructure) -> Floats:
    """Return nu on the transient states with nu Q = rho nu, where rho is Q's spectral radius."""
    classes = structure.get_members(~structure.is_closed & (structure.periods > 0))
    if not classes:
        raise ValueError(f"{_DESCRIPTION} does not exist: no transient state is on a cycle")
    distributions, odds = zip(*(_solve_class(matrix, members) for members in classes), strict=True)
    slowest = np.flatnonzero(np.isclose(odds, max(odds), rtol=1e-10, atol=0))

    # Among the classes with the largest rho, the one that leads to no other has the limiting mass.
    is_slowest = np.zeros(matrix.shape[0], bool)
    is_slowest[np.concatenate([classes[k] for k in slowest])] = True
    interclass_graph = structure.graph - structure.intraclass_graph
    leads_to_slowest = interclass_graph @ find_ancestors(structure.graph, is_slowest) > 0
    dominant, *ties = (k for k in slowest if not leads_to_slowest[classes[k]].any())
    if ties:
        raise ValueError(f"{_DESCRIPTION} is not unique: separate classes have the same decay rate")
    nu = np.zeros(matrix.shape[0])
    nu[classes[dominant]] = distributions[dominant]

    is_dominant = structure.class_indices == structure.class_indices[classes[dominant][0]]
    is_descendant = find_ancestors(structure.graph.T.tocsr(), is_dominant)
    if (descendants := np.flatnonzero(is_descendant & ~is_dominant & ~structure.is_recurrent)).size:
        transitions, exits = extract_block(matrix, descendants, _DESCRIPTION)
        rho, decay_rate = odds[dominant] / (1 + odds[dominant]), 1 / (1 + odds[dominant])
        system = -transitions
        np.fill_diagonal(system, 0)
        # rho - Q_ii is also (1 - Q_ii) - (1 - rho). The form with smaller terms is more accurate.
        difference = exits - system.sum(axis=1) - decay_rate
        np.fill_diagonal(system, difference if rho > decay_rate else rho - transitions.diagonal())
        nu[descendants] = np.linalg.solve(system.T, (nu @ matrix)[descendants]).clip(0)
    return np.divide(nu, nu.sum())


@np.errstate(all="ignore")
def _solve_class(matrix: Matrix, members: Indices) -> tuple[Floats, float]:
    """Return the quasi-stationary distribution of one transient class, and rho / (1 - rho).

    The rows of powers of Q + Q^2 + ... converge to it, even if Q is periodic or rho is near 1.
    """
    transitions, exits = extract_block(matrix, members, _DESCRIPTION)
    power, nu = solve_expected_rewards(transitions, exits, transitions), np.zeros(len(members))
    for _ in range(64):
        power /= power.max()
        nu, previous = power.sum(axis=0) / power.sum(), nu
        if np.allclose(nu, previous, rtol=1e-12, atol=0):
            break
        power = power @ power
    next_nu = nu @ transitions
    odds = next_nu.sum() / (nu @ exits)
    if not (np.isfinite(odds) and np.allclose(next_nu / next_nu.sum(), nu, rtol=1e-6, atol=1e-12)):
        raise ValueError(f"{_DESCRIPTION} is beyond the range of a float")
    return nu, float(odds)
