"""Tune each baseline filter against the reference, so that the comparison favours the filters."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from gemanrestore._image.blocks import select_tile_indices
from gemanrestore._image.value_range import cast_to_dtype, infer_nominal_range
from gemanrestore._utils.parallel import ThreadPool
from gemanrestore.evaluation.filters import Filter, FilterParameters
from gemanrestore.evaluation.image_pair import (
    Image,
    ImagePair,
    Levels,
    Mask,
    quantize_channels,
)

MAX_TUNING_PIXEL_COUNT = 512 * 512
_SEAM_RADIUS = 7  # of the largest window

type Loss = tuple[int, float]  # misclassified pixels, then the squared error to break ties


class FilterTuner:
    """Tunes and applies filters on one (row, column, channel) image.

    `pair` holds the same image and its reference, if there is one. Results have the dtype and the
    value scale of `noisy`. With `levels`, each value of a result is rounded to the nearest level.
    """

    def __init__(self, noisy: Image, pair: ImagePair | None, levels: Levels | None) -> None:
        self._dtype, self._levels, self._is_interrupted = noisy.dtype, levels, False
        self._black, white = infer_nominal_range(noisy)
        self._range_width = white - self._black
        self._normalized = ((noisy - self._black) / self._range_width).astype(np.float32)
        self.subsample, self._is_scored = select_tuning_subsample(self._normalized)
        self._target = None
        if pair is not None:
            if pair.mask is not None:
                self._is_scored &= ~select_tuning_subsample(pair.mask[..., None])[0]
            reference = np.where(self._is_scored, select_tuning_subsample(pair.reference)[0], 0)
            self._target = self._quantize((reference - pair.offset) / pair.gain)

    def fix_parameters(self, baseline: Filter, parameters: FilterParameters) -> Filter:
        """Return `baseline` with a one-point grid for each of `parameters`, in image units."""
        grids = dict(baseline.grids)
        for name, value in parameters.items():
            normalized = float(value) / self._range_width if grids[name].is_intensity else value
            grids[name] = replace(grids[name], values=[normalized], default_index=0)
        return replace(baseline, grids=grids)

    def tune_all(self, filters: Sequence[Filter], workers: int | None) -> list[FilterParameters]:
        """Tune the filters in parallel. The slowest are listed last, so they are started first."""
        with ThreadPool(workers) as pool:
            try:
                return pool.map(self.tune, filters[::-1])[::-1]
            except KeyboardInterrupt:
                self._is_interrupted = True  # otherwise the pool waits for the running searches
                raise

    def tune(self, baseline: Filter) -> FilterParameters:
        """Return the parameters with the lowest loss or, without a reference, the defaults."""
        if self._target is None:
            return {name: grid.values[grid.default_index] for name, grid in baseline.grids.items()}
        return minimize_on_grid(baseline, functools.partial(self._compute_loss, baseline))

    def apply(self, baseline: Filter, parameters: FilterParameters) -> Image:
        """Filter the whole image."""
        return self._quantize(self._denormalize(baseline.apply(self._normalized, **parameters)))

    def to_image_units(self, baseline: Filter, parameters: FilterParameters) -> FilterParameters:
        """Convert intensity parameters from the range 0 to 1 to the image's value range."""
        return {
            name: float(value) * self._range_width if baseline.grids[name].is_intensity else value
            for name, value in parameters.items()
        }

    def format_note(self, has_fixed_parameters: bool) -> str:
        """Describe how the filters' parameters were chosen."""
        if self._target is None:
            note = "The filters have default settings, as there is no reference."
        else:
            objective = "highest PSNR" if self._levels is None else "fewest misclassified pixels"
            region = "" if self.subsample is self._normalized else " on evenly spaced tiles"
            note = f"Each filter was tuned against the reference, for the {objective}{region}."
            note += " The priors did not use the reference."
        if has_fixed_parameters:
            note += " Filter parameters that were specified were kept."
        if self._levels is not None:
            note += " The filters' results are rounded to the nearest level."
        return note

    def _compute_loss(self, baseline: Filter, parameters: FilterParameters) -> Loss:
        if self._is_interrupted:
            raise KeyboardInterrupt
        filtered = self._denormalize(baseline.apply(self.subsample, **parameters))
        squared_error = float(np.square(filtered - self._target).sum(where=self._is_scored))
        if self._levels is None:
            return 0, squared_error
        is_error = (self._quantize(filtered) != self._target) & self._is_scored
        return int(np.count_nonzero(is_error.any(axis=2))), squared_error

    def _denormalize(self, normalized: Image) -> Image:
        return np.asarray(normalized.astype(float) * self._range_width + self._black)

    def _quantize(self, values: Image) -> Image:
        if self._levels is not None:
            values = self._levels[quantize_channels(values, self._levels)]
        return cast_to_dtype(values, self._dtype)


def minimize_on_grid(
    baseline: Filter, compute_loss: Callable[[FilterParameters], Loss]
) -> FilterParameters:
    """Descend over a filter's parameter grids, from the defaults to a local minimum of the loss.

    The neighbours of a grid point are those within an L1 distance of two indices.
    """
    grids = baseline.grids

    def get_parameters(indices: tuple[int, ...]) -> FilterParameters:
        return {name: grids[name].values[i] for name, i in zip(grids, indices, strict=True)}

    @functools.cache
    def evaluate_loss(indices: tuple[int, ...]) -> tuple[float, float]:
        if all(0 <= i < len(grid.values) for grid, i in zip(grids.values(), indices, strict=True)):
            return compute_loss(get_parameters(indices))
        return math.inf, math.inf

    offsets = itertools.product(range(-2, 3), repeat=len(grids))
    steps = [step for step in offsets if 0 < sum(map(abs, step)) <= 2]
    best = tuple(grid.default_index for grid in grids.values())
    while True:
        for step in steps:
            candidate = tuple(map(sum, zip(best, step, strict=True)))
            if evaluate_loss(candidate) < evaluate_loss(best):
                best = candidate
                steps.insert(0, steps.pop(steps.index(step)))  # try this direction first next time
                break
        else:
            return get_parameters(best)


def select_tuning_subsample(image: Image) -> tuple[Image, Mask]:
    """Return a small image whole, or a mosaic of tiles; and a mask that is False at the seams."""
    if math.prod(image.shape[:2]) <= MAX_TUNING_PIXEL_COUNT:
        return image, np.ones((*image.shape[:2], 1), bool)
    rows, columns = select_tile_indices(image.shape[:2], MAX_TUNING_PIXEL_COUNT, _SEAM_RADIUS)
    is_seam = rows.is_seam[:, None] | columns.is_seam
    return image[np.ix_(rows.indices, columns.indices)], ~is_seam[..., None]
