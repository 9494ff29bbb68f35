"""Observe Numba's compiler."""

# mypy: allow-untyped-calls

import contextlib
from collections.abc import Callable, Iterator

from numba.core import event


class _FirstCompilationListener(event.Listener):
    def __init__(self, callback: Callable[[], object]) -> None:
        self.pending_callbacks = [callback]

    def on_start(self, _: object) -> None:
        if self.pending_callbacks:
            self.pending_callbacks.pop()()

    def on_end(self, _: object) -> None:
        pass


@contextlib.contextmanager
def notify_first_compilation(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` when the first compilation within the block starts."""
    with event.install_listener("numba:compile", _FirstCompilationListener(callback)):
        yield


@contextlib.contextmanager
def record_compile_times() -> Iterator[list[float]]:
    """Yield a list that, after the block, sums to the seconds spent compiling or loading code."""
    durations: list[float] = []
    with event.install_timer("numba:compiler_lock", durations.append):
        yield durations
