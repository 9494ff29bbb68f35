"""Time file formats, scores, figures and `compare` against imageio, NumPy and matplotlib."""

import io
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from scipy import ndimage
from skimage import metrics
from timing import Measurement, measure_best_time

import gemanrestore as gr

IMAGE_DIRECTORY = Path(__file__).parents[2] / "images"


def compare_times(description, function, peer_name, peer_function):
    seconds, peer_seconds = measure_best_time(function, 2), measure_best_time(peer_function, 2)
    peer_text = f"{peer_name}: {peer_seconds * 1000:.4g} ms"
    return Measurement(description, f"{seconds * 1000:.4g} ms", peer_text, peer_seconds / seconds)


def make_photograph_pair(side):
    clean = ndimage.zoom(gr.read_image(IMAGE_DIRECTORY / "camera.png"), side / 256, order=1)
    return gr.degrade(clean, gr.Gaussian(20), rng=0), clean


def benchmark_formats(directory):
    for suffix, side in [(".png", 256), (".png", 3072), (".tif", 3072), (".csv", 1024)]:
        image, path = make_photograph_pair(side)[0], directory / f"image{suffix}"
        peer_name, peer_write, peer_read = "imageio", iio.imwrite, iio.imread
        if suffix == ".csv":
            peer_name, peer_read = "NumPy", partial(np.loadtxt, delimiter=",")
            peer_write = partial(np.savetxt, fmt="%d", delimiter=",")
        for verb, function, peer_function in [
            ("write", partial(gr.write_image, path, image), partial(peer_write, path, image)),
            ("read", partial(gr.read_image, path), partial(peer_read, path)),
        ]:
            yield compare_times(
                f"{verb} a {side}x{side} {suffix}", function, peer_name, peer_function
            )


def render_image_grid(comparison):
    """Render the baseline figure: a matplotlib grid of the full images, without crops."""
    figure = gr.plots.create_figure(8, 7)
    for ax, entry in zip(figure.subplots(3, 4).flat, comparison.entries, strict=False):
        ax.imshow(entry.image, cmap="gray")
        ax.set(title=entry.name, xticks=[], yticks=[])
    figure.savefig(io.BytesIO(), dpi=200)


def run_benchmarks():
    noisy, clean = make_photograph_pair(2048)
    yield compare_times(
        "PSNR and SSIM, 2048x2048",
        lambda: gr.evaluation.scores(noisy, clean),
        "scikit-image",
        lambda: (
            metrics.peak_signal_noise_ratio(clean, noisy),
            metrics.structural_similarity(clean, noisy),
        ),
    )
    clean = gr.read_image(IMAGE_DIRECTORY / "horse.png")
    noisy = gr.degrade(clean, gr.Flip(0.2), rng=0)
    comparison = gr.compare(noisy, rng=0)
    yield compare_times(
        "the comparison's figure",
        lambda: comparison.figure().savefig(io.BytesIO()),
        "a plain matplotlib grid",
        lambda: render_image_grid(comparison),
    )
    seconds = measure_best_time(lambda: gr.compare(noisy, clean, rng=0), 1)
    yield Measurement("`gr.compare` with nine filters tuned, 328x400", f"{seconds:.2f} s")
    with tempfile.TemporaryDirectory() as directory:
        yield from benchmark_formats(Path(directory))
        for command, output_name in [("degrade", "noisy.png"), ("compare", "figure.png")]:
            argv = [sys.executable, "-m", "gemanrestore", command, IMAGE_DIRECTORY / "horse.png"]
            argv += ["--add-noise", "flip:0.2", "-o", Path(directory, output_name)]
            seconds = measure_best_time(
                partial(subprocess.run, argv, check=True, capture_output=True), 1
            )
            yield Measurement(
                f"`gemanrestore {command}`, 328x400, start to finish", f"{seconds:.2f} s"
            )
