"""Restore an image that is larger than memory, as a lazy Dask array."""

from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gemanrestore._image.blocks import select_tile_indices
from gemanrestore._image.conversion import MultichannelImage, split_image_mask
from gemanrestore._image.layout import ChannelAxis, to_channels_last
from gemanrestore._utils.parallel import ThreadPool
from gemanrestore._utils.validation import import_extra, validate_integer
from gemanrestore.fields.priors.base import Prior
from gemanrestore.restoration.backends import get_backend
from gemanrestore.restoration.estimation.model_selection import (
    Selection,
    select_model,
)
from gemanrestore.restoration.forward_model import ForwardOperator, Sensor
from gemanrestore.restoration.noise import Noise
from gemanrestore.restoration.observation import (
    SUBSAMPLE_SIZE,
    Observation,
    prepare_observation,
)
from gemanrestore.restoration.observer import SweepObserver
from gemanrestore.restoration.options import Estimator, ExecutionContext, SamplerOptions
from gemanrestore.restoration.safeguard import run_checked_inference
from gemanrestore.restoration.schedules import Schedule
from gemanrestore.restoration.tiling import DEFAULT_HALO, TileExtent, split_axis
from gemanrestore.rng import Seed, resolve_seed


def restore_tiled(
    image: Any,
    prior: Prior | None = None,
    noise: Noise | None = None,
    *,
    blur: ArrayLike | None = None,
    sensor: Sensor | None = None,
    missing: Any = None,
    estimator: Estimator | None = None,
    sweeps: int | None = None,
    burn_in: int | None = None,
    schedule: Schedule | None = None,
    halo: int = DEFAULT_HALO,
    channel_axis: ChannelAxis = "auto",
    alpha: bool | None = None,
    rng: Seed = None,
    workers: int | None = 1,
) -> Any:
    """Restore a Dask array chunk by chunk.

    The model is fitted once, on a mosaic of tiles, and only that mosaic is read by this call.

    Parameters
    ----------
    image : dask.array.Array
        Grey (2-D) or colour (3-D). In a masked array, a pixel is missing if any channel is masked.
    prior, noise, blur, sensor, missing, estimator, sweeps, burn_in, schedule : optional
        As in `restore`.
    halo : int, default 32
        The overlap between chunks, in pixels. It should exceed the posterior's correlation length,
        and the size of any missing region.
    channel_axis, alpha, rng : optional
        As in `restore`.
    workers : int, default 1
        The number of threads for each chunk. Dask already runs chunks in parallel.

    Returns
    -------
    dask.array.Array
        The restored image, lazily, in the input's shape and dtype.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> da = __import__("pytest").importorskip("dask.array")
    >>> noisy = da.from_array(gr.degrade(np.tri(128), gr.Flip(0.1), rng=0), chunks=64)
    >>> gr.restore_tiled(noisy, gr.Ising(0.9), gr.Flip(0.1), rng=0).compute().shape
    (128, 128)
    """
    da = import_extra("dask.array", "dask")
    array, image_mask = _to_dask_array(da, image, "image")
    if np.isnan(array.shape).any():
        raise ValueError("the array's chunk sizes are unknown: call compute_chunk_sizes() on it")
    shape = [min(side, 1) for side in array.shape]
    if array.ndim == 3 and isinstance(axis := -1 if channel_axis == "auto" else channel_axis, int):
        shape[validate_integer("channel_axis", axis, -3, 2)] = array.shape[axis]
    # This validates everything but the values.
    array_class = MultichannelImage if isinstance(image, MultichannelImage) else np.ndarray
    _, layout = to_channels_last(
        np.zeros(shape, array.dtype).view(array_class), channel_axis, alpha
    )
    channel_axis, alpha = layout.channel_axis, layout.has_alpha
    pixels = array[..., None] if channel_axis is None else da.moveaxis(array, channel_axis, -1)
    mask = da.zeros_like(pixels[..., 0], dtype=bool)
    mask = mask if missing is None else _to_dask_array(da, missing, "missing")[0]
    if mask.shape != pixels.shape[:2]:
        raise ValueError(
            f"the mask of missing pixels has shape {mask.shape}, "
            f"but the image has shape {pixels.shape[:2]}"
        )
    if image_mask is not None:
        image_mask = image_mask if channel_axis is None else image_mask.any(axis=channel_axis)
        missing = mask = image_mask | (mask != 0)
    options = SamplerOptions(estimator, sweeps, burn_in, schedule)
    operator = ForwardOperator(blur, sensor)
    halo = validate_integer("halo", halo, operator.radius)

    mosaic = _read_mosaic(da, pixels[..., :-1] if alpha else pixels, mask, operator)
    mosaic = replace(mosaic, has_missing_pixels=mosaic.has_missing_pixels or missing is not None)
    with ThreadPool() as pool:
        context = ExecutionContext(resolve_seed(rng), pool)
        selection = select_model(mosaic, prior, noise, options, context)
    if (model := selection.model) is None:
        return array
    # The defaults depend on the image's size, so they are those of a placeholder of that size.
    placeholder = np.broadcast_to(mosaic.pixels[:1, :1], (*mask.shape, mosaic.channel_count))
    mosaic = replace(mosaic, missing=mosaic.missing if mosaic.has_missing_pixels else None)
    defaults = get_backend(model.prior).get_sampler_defaults(
        replace(mosaic, pixels=placeholder), model
    )
    selection = selection._replace(candidates=(), defaults=defaults)

    # Dask would silently merge a chunk that is smaller than the halo, and so move the others.
    chunks = [
        da.overlap.ensure_minimum_chunksize(min(halo, sum(sizes)), sizes)
        for sizes in pixels.chunks[:2]
    ]
    extents = [split_axis(list(accumulate(sizes, initial=0)), halo) for sizes in chunks]
    template = replace(mosaic.crop(np.s_[:1, :1]), missing=None)
    restored = da.map_overlap(
        partial(
            _restore_chunk,
            template,
            extents,
            selection,
            noise,
            options,
            context.seed,
            workers,
            alpha,
        ),
        pixels.rechunk((*chunks, -1)),
        mask.rechunk(tuple(chunks))[..., None],
        depth=(*(halo if len(sizes) > 1 else 0 for sizes in chunks), 0),
        boundary="none",
        meta=np.empty((0, 0, 0), array.dtype),
    )
    return restored[..., 0] if channel_axis is None else da.moveaxis(restored, -1, channel_axis)


def _to_dask_array(da: Any, image: Any, name: str) -> tuple[Any, Any]:
    """Return the values of `image` and its mask or None, without reading an on-disk array."""
    if isinstance(image, np.ndarray) or not hasattr(image, "dtype"):
        values, mask = split_image_mask(image, name)
        return da.asarray(np.asarray(values)), None if mask is None else da.asarray(mask)
    array = da.asanyarray(image)
    if isinstance(da.utils.meta_from_array(array), np.ma.MaskedArray):
        return da.ma.getdata(array), da.ma.getmaskarray(array)
    return array, None


def _read_mosaic(da: Any, pixels: Any, mask: Any, operator: ForwardOperator) -> Observation:
    """Compute the mosaic from slices, so that only the chunks under it are read."""
    rows, columns = select_tile_indices(mask.shape, SUBSAMPLE_SIZE, operator.radius)
    row_slices, column_slices = (
        [slice(run[0], run[-1] + 1) for run in np.split(x, np.flatnonzero(np.diff(x) != 1) + 1)]
        for x in (rows.indices, columns.indices)
    )

    def gather_tiles(array: Any) -> Any:
        tile_rows = [da.concatenate([array[i, j] for j in column_slices], 1) for i in row_slices]
        return da.concatenate(tile_rows)

    tiles, tile_mask = da.compute(gather_tiles(pixels), gather_tiles(mask))
    mosaic = prepare_observation(*to_channels_last(tiles, -1), tile_mask, operator)
    return mosaic.with_mask(rows.is_seam[:, None] | columns.is_seam)


def _restore_chunk(
    template: Observation,
    extents: list[list[TileExtent]],
    selection: Selection,
    noise: Noise | None,
    options: SamplerOptions,
    seed: int,
    workers: int | None,
    alpha: bool,
    chunk: NDArray[Any],
    mask: NDArray[Any],
    block_id: tuple[int, ...],
) -> NDArray[Any]:
    """Restore one chunk with its halo. `template` has the value range and the forward operator."""
    pixels, layout = to_channels_last(chunk, -1, alpha)
    row, column = (extents[axis][block_id[axis]].padded.start for axis in (0, 1))
    try:
        tile = prepare_observation(pixels, layout, mask[..., 0], template.operator)
    except ValueError as error:
        raise ValueError(f"in the tile from row {row}, column {column}: {error}") from error
    # All tiles share one value range, but the mosaic may not have contained the extremes.
    value_range = replace(
        template.value_range,
        clip_min=min(template.value_range.clip_min, tile.value_range.clip_min),
        clip_max=max(template.value_range.clip_max, tile.value_range.clip_max),
    )
    full_shape = tuple(axis_extents[-1].padded.stop for axis_extents in extents)
    tile = replace(tile, value_range=value_range, origin=(row, column), full_shape=full_shape)
    with ThreadPool(workers) as pool:
        context = ExecutionContext(seed, pool)
        _, result = run_checked_inference(
            tile, selection, noise, options, context, SweepObserver(layout)
        )
    return layout.to_image(result.image)
