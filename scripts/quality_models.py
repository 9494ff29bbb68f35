"""The sections of `quality.py` in which the prior and the noise are specified."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from geman_experiments import draw_rectangles
from quality_common import (
    Measurement,
    compute_error_percent,
    load_binary_images,
    solve_graph_cut,
)
from scipy import ndimage
from skimage import restoration

import gemanrestore as gr

LEVELS = (1, 2, 3)
# Each binary image's flip probability and Ising beta.
ANNEALING_CASES = {"horse": (0.2, 0.9), "small print": (0.1, 0.6), "blobs": (0.3, 1.2)}
# The energy that the second case of `measure_middlebury` reaches with sweeps=457_700.
LONG_RUN_ENERGY = 40_471_034


def measure_deblurring() -> Iterator[Measurement]:
    kernel, noise = gr.gaussian_kernel(1.2), gr.Gaussian(0.3)
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(128, 128)), 4)
    images = {
        "flat regions": draw_rectangles().repeat(2, 0).repeat(2, 1)[::-1].T,
        "a quantized smooth field": 1.0 + np.digitize(field, np.quantile(field, [1 / 3, 2 / 3])),
    }
    for name, clean in images.items():
        noisy = gr.degrade(clean, noise, blur=kernel, rng=0)
        padded = np.pad(noisy, 16, "symmetric")
        deconvolved = [
            restoration.wiener(padded, kernel, balance, clip=False)[16:-16, 16:-16]
            for balance in np.geomspace(0.01, 30, 25)
        ]
        wiener_error = min(compute_error_percent(np.rint(d).clip(1, 3), clean) for d in deconvolved)
        for prior in (gr.Potts(LEVELS), gr.TruncatedQuadratic(levels=LEVELS)):
            result = gr.restore(noisy, prior, noise, blur=kernel, estimator="mpm", rng=0)
            case = f"{name}, blurred; {type(prior).__name__}"
            error = compute_error_percent(result.image, clean)
            yield Measurement(case, "% errors", error, "Wiener", wiener_error)
        results = (gr.restore(noisy, gr.Potts(LEVELS, beta), noise, rng=0) for beta in (1, 2, 3, 4))
        error = min(compute_error_percent(result.image, clean) for result in results)
        yield Measurement("the same, ignoring the blur", "% errors", error)


def measure_line_process() -> Iterator[Measurement]:
    def compute_mean_error(clean: np.ndarray, prior: gr.Potts | gr.LineProcess) -> float:
        noise = gr.Gaussian(0.7)
        runs = (gr.restore(gr.degrade(clean, noise, rng=s), prior, noise, rng=s) for s in range(8))
        return float(np.mean([compute_error_percent(run.image, clean) for run in runs]))

    radius = np.hypot(*np.ogrid[-30:34, -33:31])
    for name, clean in (("rectangles", draw_rectangles()), ("rings", 1.0 + radius // 9 % 3)):
        potts_error = min(
            compute_mean_error(clean, gr.Potts(LEVELS, b)) for b in (1.2, 1.6, 2, 2.5)
        )
        error = compute_mean_error(clean, gr.LineProcess(LEVELS, 2))
        case = f"{name}, 8 seeds; LineProcess, beta 2"
        yield Measurement(case, "% errors", error, "Potts", potts_error)


def measure_annealing_case(name: str) -> Measurement:
    p, beta = ANNEALING_CASES[name]
    noisy, eta = gr.degrade(load_binary_images()[name], gr.Flip(p), rng=0), np.log(1 / p - 1) / 2

    def compute_energy(image: np.ndarray) -> float:
        spins = 2.0 * image - 1
        pair_sum = (spins[1:] * spins[:-1]).sum() + (spins[:, 1:] * spins[:, :-1]).sum()
        return -beta * pair_sum - eta * (spins * (2.0 * noisy - 1)).sum()

    annealed = gr.restore(noisy, gr.Ising(beta), gr.Flip(p), estimator="map", rng=0).image
    gap = 100 * (1 - compute_energy(annealed) / compute_energy(solve_graph_cut(noisy, beta / eta)))
    return Measurement(f"{name}, {p:.0%} flips, beta {beta}", "% above the graph cut's energy", gap)


def measure_annealing() -> Iterator[Measurement]:
    return map(measure_annealing_case, ANNEALING_CASES)


def measure_middlebury(data_directory: Path) -> Iterator[Measurement]:
    noisy = gr.read_image(data_directory / "middlebury" / "house-input.png")
    missing = gr.read_image(data_directory / "middlebury" / "house-mask.png") == 0
    for weight, cap, reference_energy, reference_name in (
        (5, np.inf, 37_580_519.6, "the published lower bound"),
        (25, 200, LONG_RUN_ENERGY, "a run 100 times as long"),
    ):
        prior, noise = gr.TruncatedQuadratic(weight, cap), gr.Gaussian(0.5**0.5)
        result = gr.restore(noisy, prior, noise, missing=missing, estimator="map", rng=0)
        gap = 100 * (result.trace.energy[0, -1] / reference_energy - 1)
        case = f"Middlebury house, weight {weight}, cap {cap}"
        yield Measurement(case, f"% above {reference_name}", gap)
