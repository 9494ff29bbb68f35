r"""Checkerboard Gibbs sampling of the Ising model, in plain NumPy.

The image has spins :math:`s_i \in \{-1, +1\}`, and :math:`y` is the observation. At temperature
:math:`T` the posterior is proportional to :math:`\exp(-U(s) / T)`, with

.. math:: U(s) = -\beta \sum_{i \sim j} s_i s_j - \eta \sum_i s_i y_i,

where the first sum runs over pairs of horizontal or vertical neighbours. This module is written to
be read and copied. `restore` samples the same distribution with the compiled
`samplers.gibbs.BinaryGibbsUpdate`, and both are tested against the same exact posteriors.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit

from gemanrestore._utils.validation import validate_positive

type Spins = NDArray[np.signedinteger | np.floating]


def compute_conditional(
    spins: Spins, observed: Spins, beta: float, eta: float, temperature: float
) -> NDArray[np.float64]:
    r"""Return each pixel's probability of spin +1, given all the other spins.

    .. math:: P(s_i = +1 \mid s_{-i}, y) = \frac{1}{1 + \exp(-2 h_i / T)}, \qquad
              h_i = \beta \sum_{j \sim i} s_j + \eta y_i.

    Parameters
    ----------
    spins : ndarray of shape (rows, columns)
        Current state, with values -1 and +1.
    observed : ndarray of shape (rows, columns)
        Observation :math:`y`, on the scale of the spins. A missing pixel is 0.
    beta : float
        Coupling between neighbours.
    eta : float
        Weight of the observation: ``log((1 - p) / p) / 2`` if spins are flipped with probability
        `p`, or ``1 / sigma**2`` under Gaussian noise.
    temperature : float
        Positive temperature :math:`T`. 1 gives the posterior.

    Returns
    -------
    ndarray of shape (rows, columns)
        The conditional probabilities.

    Examples
    --------
    Four neighbours of +1 outweigh an observation of -1:

    >>> spins = np.ones((3, 3))
    >>> compute_conditional(spins, -spins, beta=0.5, eta=1.0, temperature=1.0)[1, 1].round(3)
    np.float64(0.881)
    """
    validate_positive("temperature", temperature)
    if spins.ndim != 2 or spins.dtype.kind not in "if" or np.any(np.abs(spins) != 1):
        raise ValueError(
            f"spins must be a signed 2-D array of -1 and +1; got {spins.dtype} values from "
            f"{spins.min()} to {spins.max()} in shape {spins.shape}. Use np.where(image, 1, -1)."
        )
    padded = np.pad(spins, 1)  # free borders: a neighbour outside the image counts as 0
    neighbour_sum = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    local_field = beta * neighbour_sum + eta * observed
    return np.asarray(expit(2 * local_field / temperature))


def sweep_checkerboard(
    spins: Spins, observed: Spins, beta: float, eta: float, temperature: float, rng: Generator
) -> None:
    """Resample every spin once from its conditional distribution, in place.

    Pixels of one checkerboard colour are conditionally independent given the other colour, so
    each colour is resampled in one array operation.

    Parameters
    ----------
    spins : ndarray of shape (rows, columns)
        Current state, with values -1 and +1. It is overwritten.
    observed : ndarray of shape (rows, columns)
        Observation, on the scale of the spins. A missing pixel is 0.
    beta, eta, temperature : float
        Parameters of the distribution, as in `compute_conditional`.
    rng : numpy.random.Generator
        Source of randomness. Pass the same generator to every sweep.

    References
    ----------
    .. [1] S. Geman and D. Geman, "Stochastic Relaxation, Gibbs Distributions, and the Bayesian
           Restoration of Images", IEEE Trans. PAMI 6(6), 721-741, 1984.

    Examples
    --------
    >>> observed = np.ones((5, 5), int)
    >>> observed[2, 2] = -1
    >>> spins = observed.copy()
    >>> sweep_checkerboard(spins, observed, 2.0, 1.0, 1.0, np.random.default_rng(0))
    >>> int(spins[2, 2])
    1
    """
    colours = np.indices(spins.shape).sum(axis=0) % 2  # (row + column) % 2
    for colour in (0, 1):
        probability = compute_conditional(spins, observed, beta, eta, temperature)
        new_spins = np.where(rng.random(spins.shape) < probability, 1, -1)
        is_active = colours == colour
        spins[is_active] = new_spins[is_active]
