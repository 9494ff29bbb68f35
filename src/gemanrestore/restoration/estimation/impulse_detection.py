"""Detect noise that replaces pixels: flips, salt and pepper, random impulses and hot pixels.

Such noise is independent from pixel to pixel, whereas content is clustered. So the frequency of
suspect pixels is an upper bound of the noise's rate in any context that the neighbours define, and
it is about equal to that rate where the neighbours are least suspect.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.neighbourhoods import compute_local_statistics, count_neighbours
from gemanrestore._image.quantization import quantize_to_labels
from gemanrestore.restoration.noise import Gaussian, Impulse, RandomImpulse, SaltPepper
from gemanrestore.restoration.noise.base import MIN_RATE, Values
from gemanrestore.restoration.observation import Observation

type Mask = NDArray[np.bool_]

_CONTEXT_SIZES = (24, 120)  # neighbours; the larger context excludes the dots of printed text
REJECTION_STDS = 4  # by which a context's count of events must fall short, to lower the rate
_MIN_BAR_LENGTH = 32
MIN_EVENT_COUNT, MIN_EVENT_RATE = 8, 5e-4
MAX_RANDOM_IMPULSE_RATE = 0.8
MAX_FLIP_RATE = 1 / 3  # a higher measured rate may be that of a fine or random pattern
MIN_RANDOM_IMPULSE_RATE = 4e-3  # a clean photograph has a few outliers of its own
SMOOTH_FRACTIONS = (0.08, 0.3)  # of the pixels whose neighbours deviate least from their median
MIN_CONTEXT_FRACTION = 0.02  # of the pixels; with fewer, a rate cannot be identified
# An outlier differs from the local median by a multiple of the local scale (half a sigma, under
# Gaussian noise), and by a fraction of the image's range.
OUTLIER_SCALES, DETECTION_RANGE_FRACTION, MASK_RANGE_FRACTION = 8, 0.3, 0.06
MIN_VISIBILITY = 0.1  # the fraction of random impulses that are outliers, locally and overall
# A hot pixel exceeds the other pixels' range by this fraction of it, and raises its neighbours by
# less than this fraction of its own height, which the image of a point source would not.
HOT_PIXEL_EXCESS, MAX_HOT_PIXEL_SPREAD = 0.75, 0.1


class RateEstimate(NamedTuple):
    """The frequency of an event, and the pixels that it was measured on: 0 if they are too few."""

    rate: float
    context_count: int

    @property
    def is_significant(self) -> bool:
        """Whether the events are too many to be content."""
        return self.rate >= max(MIN_EVENT_RATE, MIN_EVENT_COUNT / max(self.context_count, 1))


class ImpulseDetection(NamedTuple):
    """An impulse model, and where (row, column, channel) its impulses may be."""

    noise: Impulse
    is_suspect: Mask
    is_significant: bool


def _estimate_rate(
    is_event: Mask,
    is_eligible: Mask,
    fractions: list[Values],
    smooth_masks: Sequence[Any] = (True,),
) -> RateEstimate:
    """Lower the rate until it holds in every context whose `fractions` of events are at most it.

    Other contexts must agree too: pixels next to an event, which rules out dithering, whose dots
    avoid each other; and each of `smooth_masks`, the last of which must have enough pixels.
    """
    rate = float(is_event[is_eligible].mean()) if is_eligible.any() else 0.0
    is_adjacent = count_neighbours(is_event, 8) > 0
    contexts: list[tuple[Values, Any]] = [(fraction, True) for fraction in fractions]
    contexts += [(fractions[0] - 1 / _CONTEXT_SIZES[0], is_adjacent)]
    contexts += [(fractions[0], mask) for mask in smooth_masks]
    for fraction, is_included in contexts:
        while True:
            events = is_event[is_eligible & is_included & (fraction <= rate)]
            if (count := np.count_nonzero(events)) + REJECTION_STDS * np.sqrt(
                count + 1
            ) >= rate * events.size:
                break
            rate = count / events.size
    is_identified = events.size >= MIN_CONTEXT_FRACTION * is_event.size
    events = is_event[is_eligible & (fractions[0] <= rate)] if is_identified else events[:0]
    return RateEstimate(min(rate, float(events.mean()) if events.size else 1.0), events.size)


def _compute_fractions(is_member: Mask, is_known: Mask) -> Iterator[Values]:
    """Yield the fraction of known neighbours that are members, for each context size."""
    for size in _CONTEXT_SIZES:
        yield count_neighbours(is_member, size) / np.maximum(count_neighbours(is_known, size), 1)


def _trim_constant_borders(observation: Observation) -> Observation:
    """Mask the letterbox bars, which were added after the noise."""
    pixels, is_bar = observation.pixels, np.zeros(observation.shape, bool)
    for mask, lines in ((is_bar, pixels), (is_bar.T, pixels.swapaxes(0, 1))):
        if lines.shape[1] >= _MIN_BAR_LENGTH:
            is_constant = (lines == lines[:, :1]).all(axis=(1, 2))
            mask[np.cumprod(is_constant) + np.cumprod(is_constant[::-1])[::-1] > 0] = True
    return observation.with_mask(is_bar) if (observation.is_known & ~is_bar).any() else observation


def estimate_flip_rate(observation: Observation, levels: Values) -> RateEstimate:
    """Return how often a pixel differs from the majority of its neighbours, where they agree."""
    observation = _trim_constant_borders(observation)
    labels, is_known = quantize_to_labels(observation.pixels, levels), observation.is_known
    members = (labels[..., None] == np.arange(len(levels))) & is_known[..., None]
    votes = list(_compute_fractions(members, is_known[..., None]))
    is_flipped = labels != votes[0].argmax(axis=-1)
    return _estimate_rate(is_flipped, is_known, [1 - vote.max(axis=-1) for vote in votes])


class ImpulseDetector:
    """Compares each value of a subsample with the median of its neighbours."""

    def __init__(self, subsample: Observation) -> None:
        self.subsample = _trim_constant_borders(subsample)
        self.values = self.subsample.get_values()
        self.is_known = ~np.isnan(self.values)
        self.medians, self.scales, roughness = compute_local_statistics(
            self.values, _CONTEXT_SIZES[0]
        )
        self.smooth_masks = [roughness <= x for x in np.nanquantile(roughness, SMOOTH_FRACTIONS)]
        self.limits = float(np.nanmin(self.values)), float(np.nanmax(self.values))

    def detect_salt_pepper(self, extremes: tuple[float, float] | None = None) -> ImpulseDetection:
        """Measure how often the extreme values occur among neighbours that are far from them."""
        if extremes is None:  # unclipped noise exceeds salt and pepper, which recur exactly
            known_values, value_range = self.values[self.is_known], self.subsample.value_range
            modes = SaltPepper(over=Gaussian()).find_extremes(known_values, value_range)
            pairs = [pair for pair in (self.limits, modes) if pair[0] < pair[1]]
            detections = map(self.detect_salt_pepper, dict.fromkeys(pairs))
            return max(detections, key=lambda x: (x.is_significant, x.noise.amount))
        estimates, is_suspect = [], np.zeros(self.values.shape, bool)
        for value in extremes:
            distances, is_event = abs(self.medians - value), self.values == value
            thresholds = np.minimum(
                OUTLIER_SCALES * self.scales, np.nanquantile(distances, 0.99) / 2
            )
            is_far = self.is_known & (
                distances > np.maximum(thresholds, MASK_RANGE_FRACTION * np.ptp(extremes))
            )
            fractions = list(_compute_fractions(is_event, self.is_known))
            estimates.append(_estimate_rate(is_event, is_far, fractions, self.smooth_masks))
            is_suspect |= is_event & (fractions[0] < 0.5 + estimates[-1].rate)  # not a background
        identified = [estimate for estimate in estimates if estimate.context_count]
        rates = [estimate.rate for estimate in identified] or [0.0]
        amount = float(np.clip(2 * np.mean(rates), MIN_RATE, 1 - MIN_RATE))
        salt = (rates[-1] + MIN_RATE) / (2 * np.mean(rates) + 2 * MIN_RATE)
        noise = SaltPepper(amount, salt=float(np.clip(salt, 1e-3, 0.999)), extremes=extremes)
        is_significant = RateEstimate(
            amount, sum(x.context_count for x in identified) // 2
        ).is_significant
        return ImpulseDetection(noise, is_suspect, is_significant)

    def detect_random_impulses(self) -> ImpulseDetection:
        """Count the outliers, and correct for the impulses that are too small to be among them."""
        (minimum, maximum), span = self.limits, np.ptp(self.limits) or 1.0
        deviations = abs(self.values - self.medians)
        thresholds = np.maximum(OUTLIER_SCALES * self.scales, DETECTION_RANGE_FRACTION * span)
        distances = self.medians - minimum, maximum - self.medians
        visibility = np.maximum(np.array(distances) - thresholds, 0).sum(axis=0) / span
        is_eligible = self.is_known & (visibility > MIN_VISIBILITY)
        is_outlier = deviations > thresholds
        fractions = list(_compute_fractions(is_outlier, self.is_known))
        is_event = is_outlier & ~np.isin(self.values, self.limits)  # those are salt and pepper
        estimate = _estimate_rate(is_event, is_eligible, fractions, self.smooth_masks)
        amount = estimate.rate / np.mean(visibility[is_eligible]) if is_eligible.any() else 0
        extremes = self.limits if minimum < maximum else None
        noise = RandomImpulse(
            float(np.clip(amount, MIN_RATE, MAX_RANDOM_IMPULSE_RATE)), extremes=extremes
        )
        is_suspect = deviations > np.maximum(
            OUTLIER_SCALES * self.scales, MASK_RANGE_FRACTION * span
        )
        is_significant = estimate.is_significant and bool(
            MIN_RANDOM_IMPULSE_RATE <= amount < MAX_RANDOM_IMPULSE_RATE
        )
        is_significant = is_significant and bool(np.nanmean(visibility) > MIN_VISIBILITY)
        return ImpulseDetection(noise, is_suspect, is_significant)

    def detect_hot_pixels(self, observation: Observation) -> ImpulseDetection | None:
        """Find isolated pixels of the full image that are far above all others."""
        low, high = np.nanquantile(self.values, [0.002, 0.998])
        pixels, threshold = observation.pixels, high + HOT_PIXEL_EXCESS * (high - low)
        if low == high or pixels.max() <= threshold:
            return None
        is_hot = pixels > threshold
        coordinates = np.argwhere(is_hot)
        indices = coordinates[:: 1 + len(coordinates) // 1000]

        def average_neighbours(distance: int) -> Values:
            offsets = distance * np.array([[0, 1, 0], [1, 0, 0], [0, -1, 0], [-1, 0, 0]])
            neighbours = np.abs(indices + offsets[:, None]).clip(max=np.subtract(pixels.shape, 1))
            return np.asarray(np.median(pixels[*np.moveaxis(neighbours, -1, 0)], axis=0), float)

        values, background = pixels[*indices.T].astype(float), average_neighbours(3)
        heights = np.maximum(values - background, 1e-9 * (high - low))
        is_isolated = average_neighbours(1) - background < MAX_HOT_PIXEL_SPREAD * heights
        if np.mean(is_isolated & (background < threshold)) < 0.7:
            return None
        amount, extremes = len(coordinates) / pixels.size, (float(pixels.min()), values.max())
        if np.ptp(pixels[is_hot]):
            return ImpulseDetection(RandomImpulse(amount, extremes=extremes), is_hot, True)
        return ImpulseDetection(SaltPepper(amount, salt=1.0, extremes=extremes), is_hot, True)
