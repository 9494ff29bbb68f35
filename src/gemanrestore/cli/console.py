"""Terminal input and output for all commands: errors, JSON, progress and Ctrl-C."""

import argparse
import contextlib
import dataclasses
import errno
import io
import json
import math
import os
import signal
import socket
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from typing import Any, TextIO, cast

from gemanrestore._utils.formatting import escape_unprintable
from gemanrestore._utils.progress import use_progress_callback
from gemanrestore._utils.validation import MissingExtraError

EXIT_BAD_INPUT, EXIT_INTERRUPTED = 2, 130
EXPECTED_ERRORS = (ValueError, OSError, MemoryError, MissingExtraError)
_BAR_FORMAT = "{desc} {percentage:3.0f}% |{bar}| {remaining} left"


class _PipeSafeStream:
    """A text stream that discards its output once the reader, such as `head`, has exited."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or io.StringIO()  # None if the descriptor was closed at startup
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._ignore_broken_pipe():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._ignore_broken_pipe():
            self._stream.flush()

    @contextlib.contextmanager
    def _ignore_broken_pipe(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # The buffered text would fail again when the interpreter exits.
            with open(os.devnull, "w") as sink:  # noqa: PTH123
                os.dup2(sink.fileno(), self._stream.fileno())
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows reports the second
                raise


@contextlib.contextmanager
def guard_output_streams(program: str) -> Iterator[None]:
    """Keep a closed pipe or an unencodable character from stopping a command.

    Within the block, a warning is printed as one line.
    """

    def print_warning(message: object, *_: object, **__: object) -> None:
        print(f"{program}: warning: {_format_line(str(message))}", file=sys.stderr)

    with (
        contextlib.redirect_stdout(cast("TextIO", _PipeSafeStream(sys.stdout))) as stdout,
        contextlib.redirect_stderr(cast("TextIO", _PipeSafeStream(sys.stderr))),
        warnings.catch_warnings(),
    ):
        warnings.showwarning = print_warning
        try:
            yield
        finally:
            stdout.flush()


def _format_line(message: str) -> str:
    return escape_unprintable(" ".join(message.split()))


def print_error(program: str, error: BaseException) -> None:
    """Print one line that names the cause."""
    message = str(error)
    if isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}"
    elif isinstance(error, MemoryError):
        message = f"not enough memory. {message}"
    print(f"{program}: {_format_line(message)}", file=sys.stderr)


def start_interrupt_watchdog() -> None:
    """Exit soon after SIGINT, even in compiled code, where Python handles no signal."""
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.fileno())

    def exit_after_interrupt() -> None:
        with receiver, sender:
            while signal.SIGINT not in receiver.recv(16):
                pass
            time.sleep(0.5)  # the grace period for an orderly exit, which removes temporary files
            os._exit(EXIT_INTERRUPTED)

    threading.Thread(target=exit_after_interrupt, daemon=True).start()


def add_common_flags(parser: argparse.ArgumentParser) -> None:
    """Add ``--seed`` and ``--json``."""
    parser.add_argument(
        "--seed", type=int, metavar="N", help="the random seed (default: draw one and report it)"
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def print_json(report: object) -> None:
    """Print strict JSON: arrays as lists, models as objects, and NaN and infinity as null."""
    print(json.dumps(_to_json_value(report), indent=2))


def model_to_dict(model: Any) -> dict[str, Any]:
    """Return the class name and the parameters of a prior or a noise model."""
    names = (field.name for field in dataclasses.fields(model) if field.init)
    return {"name": type(model).__name__} | {name: getattr(model, name) for name in names}


def _to_json_value(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    elif dataclasses.is_dataclass(value):
        value = model_to_dict(value)
    match value:
        case dict():
            return {str(key): _to_json_value(item) for key, item in value.items()}
        case list() | tuple():
            return [_to_json_value(item) for item in value]
        case float() if not math.isfinite(value):
            return None
    return value


@contextlib.contextmanager
def show_progress() -> Iterator[None]:
    """Print a notice when Numba compiles, and show a progress bar if stderr is a terminal."""
    from gemanrestore._jit.events import notify_first_compilation

    def print_compile_notice() -> None:
        print("Compiling for this machine; later runs start at once.", file=sys.stderr)

    with contextlib.ExitStack() as stack:
        stack.enter_context(notify_first_compilation(print_compile_notice))
        if sys.stderr.isatty():
            from tqdm import tqdm

            bar = stack.enter_context(
                tqdm(delay=0.5, leave=False, bar_format=_BAR_FORMAT, miniters=0)
            )

            def update_bar(description: str, completed_count: int, total_count: int) -> None:
                bar.desc, bar.total = description, total_count
                bar.update(completed_count - bar.n)

            stack.enter_context(use_progress_callback(update_bar))
        yield
