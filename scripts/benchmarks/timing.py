"""The timer and the table row that every benchmark uses."""

import time
from collections.abc import Callable
from typing import NamedTuple


class Measurement(NamedTuple):
    """One row of the table. `speedup` is the peer's time divided by ours, in the same run."""

    case: str
    result: str
    peer_result: str = ""
    speedup: float | None = None

    def __str__(self) -> str:
        speedup = "" if self.speedup is None else f"{self.speedup:.1f}x"
        return f"| {self.case} | {self.result} | {self.peer_result} | {speedup} |"


def measure_best_time(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the shortest of `repeats` calls in seconds, after one untimed call that compiles."""
    function()
    durations = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return min(durations)
