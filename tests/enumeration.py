"""Exact posteriors of tiny images, by enumeration. This shares no code with the samplers."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special, stats

import gemanrestore as gr


class ExactPosterior(NamedTuple):
    """Every image as (state, row, column), with its probability and its energy."""

    states: np.ndarray
    probabilities: np.ndarray
    energies: np.ndarray


def enumerate_states(levels, shape):
    """Return every image, as (state, row, column), in lexicographic order."""
    states = itertools.product(np.array(levels, float), repeat=shape[0] * shape[1])
    return np.array(list(states)).reshape(-1, *shape)


def list_pairs(x, neighbours=4, periodic=False):
    """Return the two values of each neighbouring pair, as two (state, pair) arrays."""
    height, width = x.shape[1:]
    pairs = []
    for i, j in np.ndindex(height, width):
        for row_offset, column_offset in [(0, 1), (1, 0), (1, 1), (1, -1)][: neighbours // 2]:
            k, m = i + row_offset, j + column_offset
            if periodic or (k < height and 0 <= m < width):
                pairs.append((x[:, i, j], x[:, k % height, m % width]))
    return np.moveaxis(np.array(pairs).reshape(-1, 2, len(x)), 0, -1)


def compute_line_energies(prior, x):
    """Return the line process's energy as (state, edge configuration), and the configurations."""
    height, width = x.shape[1:]
    right_count = height * (width - 1)
    edges = enumerate_states([0, 1], (1, right_count + (height - 1) * width))[:, 0]
    right = edges[:, :right_count].reshape(len(edges), height, width - 1)
    below = edges[:, right_count:].reshape(len(edges), height - 1, width)
    unequal = np.hstack([np.diff(x, axis=axis).reshape(len(x), -1) != 0 for axis in (2, 1)])
    degree = right[:, :-1] + right[:, 1:] + below[:, :, :-1] + below[:, :, 1:]
    two = np.where(right[:, :-1] == right[:, 1:], prior.continuation, prior.turn)
    corners = np.choose(degree.astype(int), [0, prior.ending, two, prior.junction, prior.crossing])
    return prior.beta * (unequal - 0.5) @ (1 - edges).T + corners.sum(axis=(1, 2)), right, below


def compute_prior_energy(prior, x, periodic=False):
    """Return the energy of each state. A line process's edges are marginalized."""
    a, b = list_pairs(x, getattr(prior, "neighbours", 4), periodic)
    match prior:
        case gr.Ising():
            return -prior.beta * np.where(a == b, 1, -1).sum(axis=1)
        case gr.Potts():
            return prior.beta * (a != b).sum(axis=1)
        case gr.TruncatedQuadratic():
            return prior.weight * np.minimum((a - b) ** 2, prior.cap).sum(axis=1)
        case gr.TruncatedLinear():
            return prior.weight * np.minimum(abs(a - b), prior.cap).sum(axis=1)
        case gr.LineProcess():
            return -special.logsumexp(-compute_line_energies(prior, x)[0], axis=1)
    padded = np.pad(x == max(prior.levels), ((0, 0), (2, 2), (2, 2)), "symmetric")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (4, 4), axis=(1, 2))
    codes = windows.reshape(len(x), -1, 16) @ (1 << np.arange(16))
    return prior.table[codes].sum(axis=1, dtype=float)


def compute_likelihood(noise, y, expected, levels):
    """Return P(y | expected) for each state and pixel."""
    match noise:
        case gr.Flip():
            return np.where(y == expected, 1 - noise.p, noise.p / (len(levels) - 1))
        case gr.Gaussian():
            return stats.norm.pdf(y, expected, noise.sigma)
        case gr.Multiplicative():
            return stats.norm.pdf(y, expected, noise.sigma * expected)
        case gr.Poisson():
            return stats.poisson.pmf(np.rint(y * noise.peak), expected * noise.peak)
    black, white = noise.extremes
    impulse = 1 / (white - black + 1)
    if isinstance(noise, gr.SaltPepper):
        impulse = noise.salt * (y == white) + (1 - noise.salt) * (y == black)
    inlier = compute_likelihood(noise.over, y, expected, levels) if noise.over else y == expected
    return (1 - noise.amount) * inlier + noise.amount * impulse


def enumerate_posterior(y, prior, noise, blur=None, sensor=None, missing=None, temperature=1.0):
    """Return the exact posterior of the observation `y`."""
    x = enumerate_states(prior.levels, y.shape)
    expected = x if blur is None else ndimage.convolve(x, np.array(blur)[None], mode="reflect")
    likelihood = compute_likelihood(
        noise, y, sensor(expected) if sensor else expected, prior.levels
    )
    observed = np.ones(y.shape, bool) if missing is None else ~missing
    energies = compute_prior_energy(prior, x) - np.log(likelihood[:, observed] + 1e-300).sum(axis=1)
    return ExactPosterior(x, special.softmax(-energies / temperature), energies)
