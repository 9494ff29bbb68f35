"""Conversion between an image's values and a small set of levels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.blocks import iterate_row_blocks


def find_palette(pixels: NDArray[Any], max_size: int) -> NDArray[np.float64] | None:
    """Return the sorted colours of a (row, column, channel) image, as (colour, channel).

    The result is None if there are more than `max_size`. `pixels` must not contain NaN.
    """
    colours: list[NDArray[Any]] = []
    for rows in iterate_row_blocks(len(pixels), pixels[0].size):
        block = pixels[rows]
        is_new = np.ones(block.shape[:2], bool)
        for colour in colours:
            is_new &= differs_from_colour(block, colour)
        while is_new.any():
            if len(colours) == max_size:
                return None
            colours.append(block[np.unravel_index(is_new.argmax(), is_new.shape)])
            is_new &= differs_from_colour(block, colours[-1])
    return np.unique(np.array(colours, float), axis=0)


def differs_from_colour(pixels: NDArray[Any], colour: NDArray[Any]) -> NDArray[np.bool_]:
    """Return where (..., channel) `pixels` differ from `colour` in any channel."""
    is_different = pixels[..., 0] != colour[0]
    for channel in range(1, len(colour)):
        is_different |= pixels[..., channel] != colour[channel]
    return np.asarray(is_different)


def quantize_to_labels(pixels: NDArray[Any], levels: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Return the index of the (label, channel) level nearest to each (..., channel) pixel.

    The label of a NaN is arbitrary.
    """
    labels = np.zeros(pixels.shape[:-1], np.uint8)
    order = np.argsort(levels[:, 0]).astype(np.uint8)
    midpoints = (levels[order[1:], 0] + levels[order[:-1], 0]) / 2
    for rows in iterate_row_blocks(len(pixels), pixels[0].size):
        block = pixels[rows]
        if levels.shape[1] > 1:
            squared_distances = [((block - level) ** 2).sum(axis=-1) for level in levels]
            labels[rows] = np.argmin(squared_distances, axis=0)
        elif len(levels) > 16:
            labels[rows] = np.searchsorted(midpoints, block[..., 0])
        else:
            for midpoint in midpoints:
                labels[rows] += block[..., 0] > midpoint
    return labels if levels.shape[1] > 1 or np.all(order[1:] > order[:-1]) else order[labels]


def find_cluster_centres(
    points: NDArray[np.float64], cluster_count: int, tolerance: float
) -> NDArray[np.float64]:
    """Run k-means on (point, channel) `points`, with greedy seeding.

    Distances below `tolerance` cost nothing, so a small region with its own level is preferred to
    splitting a large, noisy cluster in two.
    """
    points = points[:: 1 + len(points) // 4000]
    by_brightness = points[np.argsort(points.sum(axis=1))]
    ranks = np.sin(np.linspace(0, np.pi / 2, 48)) ** 2  # dense in the tails
    seeds = by_brightness[(ranks * (len(points) - 1)).astype(int)]

    def compute_losses(centres: NDArray[np.float64]) -> NDArray[np.float64]:
        squared_distances = ((points - centres[:, None]) ** 2).sum(axis=-1)
        return np.asarray(np.maximum(squared_distances, tolerance**2))

    seed_losses, centres = compute_losses(seeds), np.median(points, axis=0, keepdims=True)
    while len(centres) < cluster_count:
        totals = np.minimum(compute_losses(centres).min(axis=0), seed_losses).sum(axis=1)
        is_used = (seeds[:, None] == centres).all(axis=-1).any(axis=1)
        centres = np.vstack([centres, seeds[np.argmin(np.where(is_used, np.inf, totals))]])
        for _ in range(4):
            labels = quantize_to_labels(points[None], centres)[0]
            is_member = labels == np.arange(len(centres))[:, None]
            sizes = is_member.sum(axis=1, keepdims=True)
            centres = np.where(sizes, is_member @ points / np.maximum(sizes, 1), centres)
    return centres
