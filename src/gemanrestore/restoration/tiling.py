"""Restore an image in tiles, each with a halo of its neighbours' pixels that is then discarded.

Random numbers are keyed by the position in the full image, so two tiles make the same draws where
they overlap, and agree along their seam.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gemanrestore.restoration.backends import get_backend
from gemanrestore.restoration.inference import build_trace, run_inference, stack_padded
from gemanrestore.restoration.model import Model
from gemanrestore.restoration.observation import Observation
from gemanrestore.restoration.observer import SweepObserver
from gemanrestore.restoration.options import ExecutionContext, SamplerOptions
from gemanrestore.restoration.result import InferenceResult, PixelStatistics

DEFAULT_HALO = 32
MAX_LABEL_ENTRIES = 1 << 27  # pixels times labels, at about six bytes each


class TileExtent(NamedTuple):
    """A tile along one axis."""

    padded: slice  # with its halo, in the full image
    core: slice  # without its halo, in the padded tile


def split_axis(boundaries: Sequence[int], halo: int) -> list[TileExtent]:
    """Return the tile between each two `boundaries`, which run from 0 to the axis's length."""
    extents = []
    for start, stop in pairwise(boundaries):
        padded = slice(max(start - halo, 0), min(stop + halo, boundaries[-1]))
        extents.append(TileExtent(padded, slice(start - padded.start, stop - padded.start)))
    return extents


def run_tiled_inference(
    observation: Observation,
    model: Model[Any],
    options: SamplerOptions,
    context: ExecutionContext,
    observer: SweepObserver,
) -> InferenceResult:
    """Call `run_inference`, on tiles of rows if the arrays for all labels would be too large.

    The energy is then the sum over the tiles, each weighted by the fraction of its rows that is
    not halo. An active `observer` requires the full image, and disables the tiling.
    """
    height, width = observation.shape
    plane_count = get_backend(model.prior).count_label_planes(observation, model, options)
    tile_count = math.ceil(
        height / max(4 * DEFAULT_HALO, MAX_LABEL_ENTRIES // plane_count // width)
    )
    if observer.is_active or plane_count <= 2 or tile_count == 1:
        return run_inference(observation, model, options, context, observer)

    cores, energies = [], []
    boundaries = [height * index // tile_count for index in range(tile_count + 1)]
    for padded, core in split_axis(boundaries, DEFAULT_HALO):
        tile = replace(
            observation.crop(padded), origin=(padded.start, 0), full_shape=(height, width)
        )
        start = options.start if isinstance(options.start, str) else options.start[padded]
        result = run_inference(tile, model, replace(options, start=start), context, observer)
        cores.append(_extract_core(result, core))
        energies.append(result.trace.energy.T * (core.stop - core.start) / len(tile.pixels))
        del result  # with its label counts
    image, mean, uncertainty, edges = (
        None if parts[0] is None else np.concatenate(parts, axis=axis)
        for axis, parts in zip((0, 0, 0, 1), zip(*cores, strict=True), strict=True)
    )
    assert image is not None
    posterior = None
    if mean is not None and uncertainty is not None:
        posterior = PixelStatistics(mean, uncertainty, uncertainty)
    trace = build_trace(stack_padded(energies).sum(axis=0).T, options, {})
    return InferenceResult(image, posterior, trace, edges, str(options.estimator))


def _extract_core(result: InferenceResult, rows: slice) -> tuple[Any, ...]:
    """Return `rows` of the image, the mean, the uncertainty and the edge probabilities."""
    mean = uncertainty = None
    if result.posterior is not None:
        mean = result.posterior.mean[rows]
        uncertainty = result.compute_uncertainty()[rows]
    edges = None if result.edges is None else result.edges[:, rows]
    return result.image[rows], mean, uncertainty, edges
