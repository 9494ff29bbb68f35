"""Time the restoration of photographs, including model selection and fitting, against BM3D."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import bm3d
from skimage import data
from timing import Measurement, measure_best_time

import gemanrestore as gr


def time_restore(image, **options):
    return measure_best_time(partial(gr.restore, image, rng=0, **options), repeats=1)


def run_benchmarks():
    clean = data.camera()
    for side in (256, 512):
        noisy = gr.degrade(clean[:side, :side], gr.Gaussian(25), rng=0)
        elapsed = time_restore(noisy)
        peer_elapsed = measure_best_time(partial(bm3d.bm3d, noisy / 255, 25 / 255), repeats=1)
        description = f"photograph, {side}x{side}, sigma 25, no options"
        peer = f"BM3D, given sigma: {peer_elapsed:.2f} s"
        yield Measurement(description, f"{elapsed:.2f} s", peer, peer_elapsed / elapsed)

    with tempfile.TemporaryDirectory() as directory:
        gr.write_image(path := Path(directory) / "noisy.png", noisy)
        output = path.with_stem("restored")
        command = [sys.executable, "-m", "gemanrestore", "restore", path, "-o", output]
        elapsed = measure_best_time(
            partial(subprocess.run, command, check=True, capture_output=True), 1
        )
    yield Measurement("the same through `restore-image`", f"{elapsed:.2f} s")

    kernel = gr.gaussian_kernel(1.6)
    blurred = gr.degrade(clean, gr.Gaussian(2), blur=kernel, rng=0)
    colour = gr.degrade(data.stereo_motorcycle()[0][:256, :384], gr.Gaussian(25), rng=0)
    for description, image, options in [
        ("512x512, 30% salt and pepper", gr.degrade(clean, gr.SaltPepper(0.3), rng=0), {}),
        ("256x256, 11x11 blur", blurred[:256, :256], {"blur": kernel}),
        ("384x256 colour, sigma 25", colour, {}),
    ]:
        yield Measurement(f"photograph, {description}", f"{time_restore(image, **options):.2f} s")
