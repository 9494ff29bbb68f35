"""Pass the chains' states to the user's `callback` and `track` functions."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from numpy.typing import NDArray

from gemanrestore._image.layout import Layout
from gemanrestore._utils.validation import validate_integer
from gemanrestore.fields.posterior_summary import FieldSampler

type Callback = Callable[[int, NDArray[Any]], object]
type TrackedFunctions = Mapping[str, Callable[[NDArray[Any]], Any]]


class SweepObserver:
    """Calls `callback` on the first chain, and records each `track` function for every chain."""

    def __init__(
        self,
        layout: Layout,
        callback: Callback | None = None,
        snapshots: Iterable[int] | None = None,
        track: TrackedFunctions | None = None,
    ) -> None:
        if callback is not None and not callable(callback):
            raise ValueError(f"callback must be a function of (sweep, image); got {callback!r}")
        track = {} if track is None else track
        if not isinstance(track, Mapping) or not all(map(callable, track.values())):
            raise ValueError(
                f'track must be a dict of functions, such as {{"mean": np.mean}}; got {track!r}'
            )
        if not isinstance(snapshots, Iterable | None):
            raise ValueError(f"snapshots must be a list of sweeps, such as [5]; got {snapshots!r}")
        self._layout, self._callback, self._track = layout, callback, track
        self._snapshots = None
        if snapshots is not None:
            self._snapshots = {validate_integer("each of snapshots", sweep) for sweep in snapshots}
        self.is_active = bool(callback or track)
        self.tracked: dict[str, list[list[Any]]] = {name: [] for name in track}
        self._chain_index = 0

    def create_inactive(self) -> SweepObserver:
        """Return an observer that calls nothing, for a trial run."""
        return SweepObserver(self._layout)

    def start_chain(self, chain_index: int) -> None:
        """Start a new row of tracked values."""
        self._chain_index = chain_index
        for rows in self.tracked.values():
            rows.append([])

    def get_next_stop(self, sweep: int, final_sweep: int) -> int:
        """Return the first sweep after `sweep` that must be observed, or else `final_sweep`."""
        has_callback = self._callback and self._chain_index == 0
        if self._track or (has_callback and self._snapshots is None):
            return sweep + 1
        later_snapshots = [k for k in self._snapshots or () if has_callback and k > sweep]
        return min([final_sweep, *later_snapshots])

    def observe(self, sweep: int, sampler: FieldSampler) -> None:
        """Process the state after `sweep`. Sweep 0 is the initial state."""
        is_snapshot = sweep > 0 if self._snapshots is None else sweep in self._snapshots
        callback = self._callback if is_snapshot and self._chain_index == 0 else None
        track = self._track if sweep else {}
        if callback or track:
            image = self._layout.to_image(sampler.get_image())
            for name, function in track.items():
                self.tracked[name][-1].append(function(image))
            if callback:
                callback(sweep, image)
