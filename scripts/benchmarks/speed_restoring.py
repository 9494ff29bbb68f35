"""Time whole restorations: through the API, and the command from a cold start to large files."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage import data, filters
from speed_sweeps import FLIP, create_potts_image
from timing import Measurement, measure_best_time

import gemanrestore as gr

IMAGES = Path(__file__).parents[2] / "images"


def measure_command(*arguments: object, **environment: str) -> tuple[float, float]:
    """Return the seconds and the peak memory in gigabytes of one ``restore-image``."""
    argv = [sys.executable, "-m", "gemanrestore", "restore", *map(str, arguments)]
    start_time = time.perf_counter()
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # `vfork` would count this process's memory as the child's.
    process = subprocess.Popen(argv, env=os.environ | environment, preexec_fn=os.getpid, **streams)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, argv)
    return time.perf_counter() - start_time, usage.ru_maxrss * 1024 / 1e9


def draw_large_shapes(side: int) -> np.ndarray:
    waves = np.sin(np.arange(side) / 61).astype(np.float32)
    return waves[:, None] + np.cos(np.arange(side, dtype=np.float32) / 83) > 0.3


def benchmark_api() -> Iterator[Measurement]:
    page = data.page() > filters.threshold_sauvola(data.page(), 25)
    for name, noisy in (
        ("shapes", gr.degrade(np.tile(data.horse(), (2, 2))[:512, :512], FLIP, rng=0)),
        ("small print", gr.degrade(np.tile(page, (3, 2))[:512, :512], FLIP, rng=0)),
        ("five levels", create_potts_image((512, 512))),
    ):
        seconds = measure_best_time(partial(gr.restore, noisy, rng=0))
        peer_seconds = measure_best_time(partial(ndimage.median_filter, 1.0 * noisy, 5))
        yield Measurement(
            f"no options, 512x512, {name}",
            f"{seconds:.2f} s",
            f"a 5x5 median {peer_seconds:.2f} s",
            peer_seconds / seconds,
        )


def benchmark_command(directory: Path) -> Iterator[Measurement]:
    noisy, restored = directory / "noisy.png", directory / "restored.png"
    gr.write_image(noisy, gr.degrade(gr.read_image(IMAGES / "horse.png"), FLIP, rng=0))
    seconds, _ = measure_command(noisy, "-o", restored, NUMBA_CACHE_DIR=str(directory / "cache"))
    yield Measurement("`restore-image`, 400x328, first run", f"{seconds:.1f} s")
    for case, arguments in (
        ("the same, compiled", [noisy, "-o", restored]),
        ("the same, with a figure", [noisy, "--figure", directory / "figure.png"]),
        ("`restore-image --help`", ["--help"]),
    ):
        yield Measurement(case, f"{measure_best_time(partial(measure_command, *arguments)):.2f} s")
    for side in (1897, 6000):
        gr.write_image(noisy, gr.degrade(draw_large_shapes(side), FLIP, rng=0))
        seconds, gigabytes = measure_command(noisy, "-o", restored)
        error_rate = np.mean(gr.read_image(restored) != draw_large_shapes(side))
        yield Measurement(
            f"`restore-image`, {side}x{side}",
            f"{seconds:.1f} s, {gigabytes:.2f} GB, {error_rate:.3%} errors",
        )


def run_benchmarks() -> Iterator[Measurement]:
    yield from benchmark_api()
    with tempfile.TemporaryDirectory() as directory:
        yield from benchmark_command(Path(directory))
