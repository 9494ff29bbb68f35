"""Split a long compiled loop into short calls, so that progress and Ctrl-C are handled between."""

import time
from collections.abc import Iterator

_MAX_GROWTH = 16  # of the slice length, because the timing of a short slice is imprecise


class TimeSlicer:
    """Sizes slices of a loop so that each takes about `duration` seconds.

    The loop's result must not depend on where the slices end.

    >>> [step for start, stop in TimeSlicer(0.1).split_range(2, 5) for step in range(start, stop)]
    [2, 3, 4]
    """

    def __init__(self, duration: float) -> None:
        self.duration = duration
        self.slice_length = 1  # carries over from one range to the next

    def split_range(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Yield consecutive (start, stop) pairs that cover the range.

        The time until the caller requests the next pair counts as the duration of that slice.
        """
        while start < stop:
            length, start_time = min(self.slice_length, stop - start), time.perf_counter()
            yield start, start + length
            rate = length / (time.perf_counter() - start_time + 1e-9)
            max_length = _MAX_GROWTH * self.slice_length
            self.slice_length = max(1, min(max_length, int(rate * self.duration)))
            start += length
