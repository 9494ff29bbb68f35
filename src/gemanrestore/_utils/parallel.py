"""Run functions that release the GIL on several threads.

Numba's ``prange`` is not used: it crashes after a fork, or when two Python threads call it.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from gemanrestore._utils.validation import validate_integer


class ThreadPool:
    """A pool of threads, including the calling thread, for one ``with`` block.

    >>> with ThreadPool(2) as pool:
    ...     pool.map(abs, [-1, -2, -3])
    [1, 2, 3]
    """

    def __init__(self, thread_count: int | None = None) -> None:
        if thread_count is None:
            thread_count = min(os.process_cpu_count() or 1, 1024)
        self.thread_count = validate_integer("workers", thread_count, 1, 1024)
        self._executor = ThreadPoolExecutor(max(1, self.thread_count - 1))  # threads start lazily

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown(cancel_futures=True)

    def map[T, R](self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Apply `function` to each item. Keep each call short: Ctrl-C waits for running calls."""
        results: dict[int, R] = {}
        pending_indices = list(reversed(range(len(items))))

        def process_items() -> None:
            try:
                while True:
                    try:
                        index = pending_indices.pop()
                    except IndexError:
                        return
                    results[index] = function(items[index])
            finally:
                pending_indices.clear()  # after an error, the other threads stop too

        extra_thread_count = min(self.thread_count, len(items)) - 1
        futures = [self._executor.submit(process_items) for _ in range(extra_thread_count)]
        process_items()
        for future in futures:
            future.result()
        return [results[index] for index in range(len(items))]
