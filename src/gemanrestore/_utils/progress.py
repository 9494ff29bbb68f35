"""Progress reports from long computations, which a caller may display."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

type ProgressCallback = Callable[[str, int, int], None]

_callback: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)


def report_progress(description: str, completed_count: int, total_count: int) -> None:
    """Call this thread's progress callback, if it has one."""
    if callback := _callback.get():
        callback(description, completed_count, total_count)


@contextlib.contextmanager
def use_progress_callback(callback: ProgressCallback | None) -> Iterator[None]:
    """Within the block, pass each `report_progress` to `callback`. None disables the reports."""
    with _callback.set(callback):
        yield
