"""Patch statistics that separate continuous noise from image content.

Noise gives the power of small patches a sharp lower bound with a fixed spectrum, and is isotropic
and Gaussian. Texture, text and dithering differ in at least one of these properties.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gemanrestore.restoration.noise.camera import build_dct_matrix

type Floats = NDArray[np.floating[Any]]

PATCH_SIZE = 16
MIN_PIXEL_COUNT = 64
MAX_PATCH_COUNT = 1024
GRID_SIZE = 3  # position gains per axis
BRIGHTNESS_BIN_COUNT = 6
# Edges of the radial frequency bands for each patch size, in units of the Nyquist frequency.
BAND_EDGES = {16: (0, 0.14, 0.3, 0.5, 0.75, 1, 2), 8: (0, 0.4, 0.8, 2), 4: (0, 0.6, 2)}
POWER_FLOOR = 0.05  # added before a logarithm, in squared grey levels
FLAT_FRACTION = 0.3
_QUANTILES = np.array([0.02, 0.1, 0.3, 0.6, 0.9])
_R2_STEPS = np.array([[0.7548776662], [0.5698402910]])  # a low-discrepancy sequence in the plane


class Patches(NamedTuple):
    """Square patches. The last axis of every field indexes the patch."""

    values: Floats  # (row, column, channel, patch), with missing pixels interpolated
    flags: Floats  # (row, column, flag, patch): fraction of channels that are constant,
    # missing, at the minimum, at the maximum
    positions: Floats  # (axis, patch): the centre, from 0 to 1

    def split(self, size: int) -> Self:
        """Split into patches of `size` pixels, and drop those that are half constant or more."""
        count = PATCH_SIZE // size
        values, flags = (
            array.reshape(count, size, count, size, *array.shape[2:])
            .transpose(1, 3, 4, 0, 2, 5)
            .reshape(size, size, array.shape[2], -1)
            for array in (self.values, self.flags)
        )
        is_usable = flags[:, :, 0].mean(axis=(0, 1)) < 0.5
        arrays = [values, flags, np.tile(self.positions, count**2)]
        if not is_usable.all():
            arrays = [array.compress(is_usable, axis=-1) for array in arrays]
        return type(self)(*arrays)

    def compute_dct(self) -> Floats:
        """Return (frequency, channel, patch) coefficients, corrected for missing pixels."""
        size, _, channel_count, _ = self.values.shape
        coefficients = _build_patch_dct(size) @ self.values.reshape(size**2, -1)
        known_fraction = 1 - self.flags[:, :, 1].mean(axis=(0, 1))
        return coefficients.reshape(size**2, channel_count, -1) / np.sqrt(known_fraction)


@functools.cache
def _build_patch_dct(size: int) -> Floats:
    matrix = build_dct_matrix(size)
    return np.kron(matrix, matrix).astype(np.float32)


@functools.cache
def build_band_averages(size: int) -> Floats:
    """Return the (band, frequency) matrix that averages a patch's DCT within each band."""
    frequencies = np.hypot(*np.indices((size, size))).ravel() / size
    bands = np.searchsorted(BAND_EDGES[size], frequencies)
    is_member = bands == np.arange(1, len(BAND_EDGES[size]))[:, None]
    return np.asarray(is_member / is_member.sum(axis=1, keepdims=True), np.float32)


def gather_patches(image: NDArray[Any]) -> tuple[NDArray[Any], Floats]:
    """Return evenly scattered (row, column, channel, patch) values, and the patches' positions.

    A patch of an image thinner than `PATCH_SIZE` is a run of pixels along the longer axis.
    """
    height, width, _ = image.shape
    count = min(height * width // PATCH_SIZE**2 + 24, MAX_PATCH_COUNT)
    positions = (0.5 + _R2_STEPS * np.arange(count)) % 1
    if min(height, width) >= PATCH_SIZE:
        windows = sliding_window_view(image, (PATCH_SIZE, PATCH_SIZE), axis=(0, 1))
        rows, columns = (positions.T * windows.shape[:2]).astype(int).T
        patches = windows[rows, columns].transpose(2, 3, 1, 0)
        rows, columns = rows + PATCH_SIZE // 2, columns + PATCH_SIZE // 2
    else:
        starts = (positions[0] * max(height * width - PATCH_SIZE**2, 1)).astype(int)
        indices = (np.arange(PATCH_SIZE**2).reshape(PATCH_SIZE, -1, 1) + starts) % (height * width)
        rows, columns = np.unravel_index(indices, (height, width), "C" if width > height else "F")
        patches = image[rows, columns].swapaxes(2, 3)
        rows, columns = rows[PATCH_SIZE // 2, 0], columns[PATCH_SIZE // 2, 0]
    return np.ascontiguousarray(patches), np.array([rows / height, columns / width])


def _fill_missing(values: Floats, is_missing: NDArray[np.bool_]) -> Floats:
    """Replace each missing value by a mean of its patch, weighted towards its neighbours."""
    distances = abs(np.subtract.outer(*2 * [np.arange(PATCH_SIZE)]))
    kernel = np.kron(*2 * [0.2**distances + 1e-4]).astype(np.float32)
    sums, weights = (
        np.tensordot(kernel, array.reshape(PATCH_SIZE**2, *values.shape[2:]), 1)
        for array in (np.where(is_missing, 0, values), np.float32(1) - is_missing)
    )
    return np.where(is_missing, (sums / (weights + 1e-20)).reshape(values.shape), values)


def compute_band_powers(coefficients: Floats) -> Floats:
    """Return the mean power as (band, luma or chroma, patch). A grey image has zero chroma."""
    frequency_count, channel_count, _ = coefficients.shape
    averages = build_band_averages(math.isqrt(frequency_count))
    luma = coefficients.mean(axis=1)
    chroma = ((coefficients - luma[:, None]) ** 2).sum(axis=1) / max(channel_count - 1, 1)
    return np.stack([averages @ (channel_count * luma**2), averages @ chroma], axis=1)


def _summarize_patches(patches: Patches, log_reference: float) -> Floats:
    """Return quantiles of each statistic, and its moments over the flattest patches."""
    coefficients = patches.compute_dct()
    log_sigmas = np.log(compute_band_powers(coefficients) + POWER_FLOOR) / 2 - log_reference
    statistics = [*log_sigmas.reshape(-1, log_sigmas.shape[2])]
    statistics.append(patches.flags[:, :, 2:].mean(axis=(0, 1)).sum(axis=0))
    if len(patches.values) > 4:
        luma = patches.values.mean(axis=2)
        rising, falling = luma[1:, 1:] - luma[:-1, :-1], luma[1:, :-1] - luma[:-1, 1:]
        rising, falling = rising - rising.mean(axis=(0, 1)), falling - falling.mean(axis=(0, 1))
        squares = rising**2 + falling**2
        power = squares.mean(axis=(0, 1)) + POWER_FLOOR
        tensor = [(rising**2 - falling**2).mean(axis=(0, 1)), 2 * (rising * falling).mean((0, 1))]
        peaks = (
            luma[1:-1, 1:-1] - (luma[2:, 2:] + luma[:-2, :-2] + luma[2:, :-2] + luma[:-2, 2:]) / 4
        )
        detail = coefficients[build_band_averages(len(luma))[1] > 0]
        detail_luma = detail.mean(axis=1, keepdims=True)
        chroma = detail - detail_luma
        explained = ((chroma * detail_luma).sum(0) ** 2).sum(0) / ((detail_luma**2).sum((0, 1)) + 1)
        statistics += [
            np.hypot(*tensor) / power,  # anisotropy
            np.log((squares**2).mean(axis=(0, 1)) / power**2 + 0.5),  # kurtosis
            np.arcsinh(abs((peaks * peaks**2).mean(axis=(0, 1))) / power**1.5 * 4),  # skewness
            explained / ((chroma**2).sum(axis=(0, 1)) + 1),  # luma's R^2 for chroma
            (luma[:, 1:] == luma[:, :-1]).mean(axis=(0, 1), dtype=np.float32),  # repeated values
        ]
    table = np.array(statistics)
    count = table.shape[1]
    ranked = table[:, np.argsort(log_sigmas[:, 0].sum(axis=0))]
    flattest, flat = ranked[:, : count // 10 + 1], ranked[:, : 2 * count // 5 + 1]
    quantiles = np.sort(table)[:, (_QUANTILES * count).astype(int)]
    # Within a band, the mean spectrum of noise is flat, and that of a periodic texture is not.
    spectrum = (coefficients[:, 0] ** 2 / np.exp(2 * log_sigmas[:, 0]).sum(axis=0)).mean(
        axis=1
    ) + 1e-6
    averages = build_band_averages(len(patches.values))
    unevenness = np.sqrt(abs(np.log(averages @ spectrum) - averages @ np.log(spectrum)))
    moments = flattest.mean(axis=1), flat.mean(axis=1), flat.std(axis=1)
    return np.hstack([*quantiles, *moments, unevenness, patches.flags[:, :, 1].mean()])


def _measure_blockiness(patches: Patches, shape: tuple[int, int]) -> Floats:
    """Return how much larger the differences across a JPEG grid are, for small and large ones."""
    luma, contrasts = patches.values.mean(axis=2), []
    for axis, positions in enumerate(patches.positions):
        differences = abs(np.diff(luma, axis=axis))
        phases = (np.rint(positions * shape[axis]).astype(int) + np.arange(15)[:, None]).ravel() % 8
        for limit in (2, 20):
            sums = np.bincount(phases, np.minimum(differences, limit).mean(axis=1 - axis).ravel())
            means = sums / np.bincount(phases) + 1e-3
            contrasts.append(np.log(means.max() / np.median(means)))
    return np.sqrt(np.minimum(contrasts[:2], contrasts[2:]))


class Profile(NamedTuple):
    """The noise level in groups of patches. Each field has one value per group."""

    log_sigmas: Floats
    log_ratios: Floats  # of low to high frequencies; content raises it
    weights: Floats  # fraction of the patches; 0 where content hides the noise


@dataclass(frozen=True, eq=False)
class NoiseStatistics:
    """Statistics of an image's patches, in grey levels: ``(value - offset) / unit``.

    `unit` is the quantization step, or 1/255 of the range if that is larger. The arrays describe
    8x8 patches, as (channel, patch).
    """

    offset: float
    unit: float
    value_range: float
    patches: Patches
    blocks: Patches
    means: Floats
    low_powers: Floats  # selects flat patches; independent of `high_powers` under white noise
    high_powers: Floats
    covariance: Floats  # of the channels, at high frequencies in flat patches
    shape: tuple[int, int]
    distinct_count: int  # of the values

    @classmethod
    def measure(cls, image: NDArray[Any], missing: NDArray[np.bool_] | None) -> Self | None:
        """Measure a (row, column, channel) image; None if too few of its pixels vary."""
        stored, positions = gather_patches(image)
        is_missing = np.zeros(stored.shape, bool) if missing is None else gather_patches(missing)[0]
        known = np.sort(stored[~is_missing]).astype(float)
        steps = np.diff(known)
        steps = steps[steps > 0]
        if image[..., 0].size < MIN_PIXEL_COUNT or len(steps) < 2:
            return None
        outlier_count = len(known) // 2000
        offset, value_range = known[outlier_count], known[~outlier_count] - known[outlier_count]
        unit = max(steps.min(), value_range / 255)
        values = np.clip((stored - offset) / unit, -1e3, 1e3).astype(np.float32)
        cells = np.where(is_missing, np.nan, values).reshape(4, 4, 4, 4, *values.shape[2:])
        is_varying = np.fmax.reduce(cells, (1, 3)) > np.fmin.reduce(cells, (1, 3))
        is_constant = ~is_varying.any(axis=2).repeat(4, axis=0).repeat(4, axis=1)
        masks = is_missing, (stored == known[0]) & ~is_missing, (stored == known[-1]) & ~is_missing
        flags = np.stack([is_constant, *(mask.mean(2, np.float32) for mask in masks)], axis=2)
        values = _fill_missing(values, is_missing) if is_missing.any() else values
        patches = Patches(values, flags, positions)
        if not (is_constant.mean(axis=(0, 1)) < 0.5).any():
            return None
        blocks = patches.split(8)
        coefficients = blocks.compute_dct()
        orders = np.indices((8, 8)).sum(axis=0).ravel()
        low, high = coefficients[(orders > 0) & (orders < 5)], coefficients[orders >= 5]
        low_powers, high_powers = ((band**2).mean(axis=0) + POWER_FLOOR for band in (low, high))
        flat = high[..., _select_flattest(low_powers.sum(axis=0))]
        covariance = (flat @ flat.mT).mean(axis=0, dtype=float) / flat.shape[2]
        arrays = blocks.values.mean(axis=(0, 1)), low_powers, high_powers, covariance
        counts = image.shape[:2], len(steps) + 1
        return cls(offset, unit, value_range / unit, patches, blocks, *arrays, *counts)

    @property
    def log_reference(self) -> float:
        """The logarithm of a classical estimate of sigma, which the network corrects."""
        return math.log(self.covariance.diagonal().mean() + POWER_FLOOR) / 2

    @functools.cached_property
    def brightness_bins(self) -> NDArray[np.intp]:
        """The bin of each of `means`. Bins are narrower near the minimum."""
        fractions = np.sqrt((self.means - self.means.min()) / (np.ptp(self.means) + 1e-3))
        edges = np.linspace(0.1, 1, BRIGHTNESS_BIN_COUNT + 1)[1:-1]
        return np.searchsorted(edges, fractions)

    @functools.cached_property
    def grid_cells(self) -> NDArray[np.intp]:
        """The cell of each of `means`, in row-major order."""
        rows, columns = (self.blocks.positions * GRID_SIZE).astype(int)
        return np.broadcast_to(GRID_SIZE * rows + columns, self.means.shape)

    def measure_profile(self, groups: NDArray[np.intp], count: int, log_gains: Any = 0) -> Profile:
        """Measure the flat patches of each group, after dividing them by ``exp(log_gains)``."""
        low, high = (np.log(x) / 2 - log_gains for x in (self.low_powers, self.high_powers))
        log_sigmas, log_ratios, weights = np.zeros((3, count))
        for group in np.flatnonzero(np.bincount(groups.ravel()) >= 4):
            is_member = groups == group
            member_low, member_high = low[is_member], high[is_member]
            flat = _select_flattest(member_low)
            log_sigmas[group] = member_high[flat].mean()
            log_ratios[group] = (member_low - member_high)[flat].mean()
            weights[group] = is_member.mean()
        if weights.any():
            # Content can only raise a measurement, so one below the purest group's is valid too.
            purest = np.where(weights >= weights.max() / 4, log_ratios, np.inf).argmin()
            weights *= (log_ratios < log_ratios[purest] + 0.4) | (log_sigmas < log_sigmas[purest])
            log_sigmas[weights == 0] = np.average(log_sigmas, weights=weights)
        return Profile(log_sigmas, log_ratios, weights)

    def compute_features(self) -> Floats:
        """Return the network's input."""
        reference, scales = (
            self.log_reference,
            (self.patches.split(16), self.blocks, self.patches.split(4)),
        )
        features = [_summarize_patches(patches, reference) for patches in scales]
        groupings = [(self.brightness_bins, BRIGHTNESS_BIN_COUNT), (self.grid_cells, GRID_SIZE**2)]
        profiles = [self.measure_profile(*grouping) for grouping in groupings]
        for index in (0, 1):  # each again, without what the other explains
            log_gains = profiles[1 - index].log_sigmas[groupings[1 - index][0]] - reference
            profiles.append(self.measure_profile(*groupings[index], log_gains))
        for index, (log_sigmas, log_ratios, weights) in enumerate(profiles):
            mean = weights @ log_sigmas / (weights.sum() + 1e-9)
            deviations = (log_sigmas - mean) * (weights > 0)
            std = math.sqrt(weights @ deviations**2 / (weights.sum() + 1e-9))
            summary = mean - reference, math.log(std + 0.02), weights.sum(), weights @ log_ratios
            features.append(np.r_[summary, deviations.min(), deviations.max()])
            if index == 0:
                features.append(np.r_[deviations, log_ratios, np.sqrt(weights)])
        eigenvalues = np.linalg.eigvalsh(self.covariance)[[0, -1]]
        variances = np.sort(self.covariance.diagonal())[[0, -1]]
        constant_fractions = self.patches.flags[:, :, 0].mean(axis=(0, 1))
        varying_fractions = constant_fractions[constant_fractions < 1]
        scalars = [
            *np.log(np.r_[eigenvalues, variances] + POWER_FLOOR) / 2 - reference,
            *_measure_blockiness(self.patches, self.shape),
            reference,
            math.log(min(self.distinct_count, 64)),
            math.log(self.value_range + 1),
            math.log(self.means.std() + 1) - reference,
            math.log(min(math.prod(self.shape) * (1 - float(constant_fractions.mean())), 256**2)),
            min(self.shape) < PATCH_SIZE,
            len(self.means) > 1,
            constant_fractions.mean(),
            varying_fractions.mean(),
            (varying_fractions > 0).mean(),
        ]
        return np.concatenate([*features, np.array(scalars)], dtype=np.float32)


def _select_flattest(powers: Floats) -> NDArray[np.intp]:
    return np.argsort(powers)[: math.ceil(FLAT_FRACTION * len(powers))]
