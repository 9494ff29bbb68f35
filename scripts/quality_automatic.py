"""The sections of `quality.py` in which `restore` gets no options."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image
from quality_common import (
    Measurement,
    compute_error_percent,
    load_binary_images,
    solve_graph_cut,
)
from robustness_cases import create_clean_image
from robustness_images import BAYER_MATRIX, IMAGE_KINDS, load_motorcycle, load_portrait
from scipy import ndimage, stats
from skimage import data, restoration

import gemanrestore as gr
from gemanrestore.evaluation import psnr

BINARY_CASES = list(product(load_binary_images(), (0.05, 0.1, 0.2)))


def apply_median_filters(noisy: np.ndarray) -> list[np.ndarray]:
    return [ndimage.median_filter(noisy, size, axes=(0, 1)) for size in (3, 5, 7, 9, 11)]


def crop_centre(image: np.ndarray, size: int) -> np.ndarray:
    top, left = (max(0, (length - size) // 2) for length in image.shape[:2])
    return image[top : top + size, left : left + size]


def read_set12(data_directory: Path) -> list[np.ndarray]:
    return [gr.read_image(path) for path in sorted(data_directory.glob("set12/*.png"))]


def tune_binary_peers(noisy: np.ndarray, clean: np.ndarray) -> float:
    """Return the lowest error percentage of the Gaussian, TV and median filters and graph cuts."""
    grey = 1.0 * noisy
    results = [ndimage.gaussian_filter(grey, sigma) for sigma in np.geomspace(0.5, 3, 12)]
    results += [restoration.denoise_tv_chambolle(grey, w) for w in np.geomspace(0.2, 1.2, 7)]
    results += [solve_graph_cut(noisy, *p) for p in product(np.geomspace(0.15, 1.2, 9), (0, 0.7))]
    results += apply_median_filters(grey)
    return min(compute_error_percent(result > 0.5, clean) for result in results)


@cache
def measure_binary_case(name: str, p: float) -> Measurement:
    """Average over three draws of the noise, since simple shapes leave only a few errors."""
    clean, index = load_binary_images()[name], BINARY_CASES.index((name, p))
    draws = [gr.degrade(clean, gr.Flip(p), rng=[index, draw]) for draw in range(3)]
    errors = [compute_error_percent(gr.restore(noisy, rng=0).image, clean) for noisy in draws]
    peer_error = np.mean([tune_binary_peers(noisy, clean) for noisy in draws])
    case = f"{name}, {p:.0%} flips"
    return Measurement(case, "% errors", np.mean(errors), "best peer", peer_error)


def measure_binary_images() -> Iterator[Measurement]:
    ratios, images = [], load_binary_images()
    for name, p in BINARY_CASES:
        yield (row := measure_binary_case(name, p))
        # Add one pixel to both errors, so that a perfect result does not make the mean 0.
        pixel_percent = 100 / images[name].size
        ratios.append((row.value + pixel_percent) / (row.peer_value + pixel_percent))
    yield Measurement("all of these, over the best peer", "geometric mean", stats.gmean(ratios))


def create_binary_graphics() -> dict[str, np.ndarray]:
    photograph = data.camera()[::2, ::2]
    rows, columns = np.indices(photograph.shape)
    return {
        "ordered dither": photograph > 16 * BAYER_MATRIX[rows % 4, columns % 4] + 8,
        "error diffusion": np.array(Image.fromarray(photograph).convert("1")),
        "checkerboard": (rows + columns) % 2 > 0,
        "one-pixel lines": (rows % 9 > 0) & ((rows + columns) % 13 > 0),
        "small print": load_binary_images()["small print"],
    }


def measure_clean_graphic(name: str, image: np.ndarray) -> Measurement:
    changed_percent = compute_error_percent(gr.restore(image, rng=0).image, image)
    return Measurement(f"clean {name}", "% changed", changed_percent)


def measure_clean_photograph(name: str, image: np.ndarray) -> Measurement:
    return Measurement(f"clean {name}", "dB", psnr(gr.restore(image, rng=0).image, image, peak=255))


def measure_clean_images(data_directory: Path) -> Iterator[Measurement]:
    """Restore clean graphics and photographs. Set12 is included if `data_directory` has it."""
    for name, image in create_binary_graphics().items():
        yield measure_clean_graphic(name, image)
    for name, kind in IMAGE_KINDS.items():
        if kind.is_graphic:
            yield measure_clean_graphic(name, create_clean_image(name, 0))
    for name in ("brick", "grass", "gravel"):
        yield measure_clean_photograph(f"{name} (a training image)", getattr(data, name)())
    names = "camera cell clock coins hubble_deep_field microaneurysms moon page retina"
    photographs = {name: getattr(data, name)() for name in names.split()}
    photographs |= {"stereo_motorcycle": load_motorcycle(), "grace_hopper": load_portrait()}
    photographs |= {f"Set12 {k}": image for k, image in enumerate(read_set12(data_directory), 1)}
    scores = []
    for name, image in photographs.items():
        yield (row := measure_clean_photograph(name, crop_centre(image, 512)))
        scores.append(row.value)
    case = f"the {len(scores)} photographs that were not trained on"
    yield Measurement(case, "% above 38 dB", 100 * np.mean(np.greater(scores, 38)))
    yield Measurement(case, "lowest dB", min(scores))


def measure_camera_noise(data_directory: Path) -> Iterator[Measurement]:
    """Restore each PolyU shot whole, and score its central 256x256 against the mean of many."""
    gains = []
    for path in sorted(data_directory.glob("real_noise/polyu/*_real.jpg")):
        name = path.name.removesuffix("_real.jpg")
        noisy, reference = gr.read_image(path), gr.read_image(path.with_name(f"{name}_mean.jpg"))
        input_psnr, restored_psnr = (
            psnr(crop_centre(image, 256), crop_centre(reference, 256), peak=255)
            for image in (noisy, gr.restore(noisy, rng=0).image)
        )
        gains.append(restored_psnr - input_psnr)
        yield Measurement(name, "dB", restored_psnr, "input", input_psnr)
    yield Measurement(f"PolyU, {len(gains)} images", "mean gain in dB", np.mean(gains))
    yield Measurement(f"PolyU, {len(gains)} images", "lowest gain in dB", min(gains))


def measure_gaussian_noise(data_directory: Path) -> Iterator[Measurement]:
    import bm3d

    for sigma in (15, 25, 50):
        scores = []
        for seed, clean in enumerate(read_set12(data_directory)):
            noisy = gr.degrade(1.0 * clean, gr.Gaussian(sigma), rng=seed)
            results = gr.restore(noisy, rng=0).image, bm3d.bm3d(noisy, sigma)
            scores.append([psnr(image.clip(0, 255), 1.0 * clean, peak=255) for image in results])
        mean_psnr, peer_psnr = np.mean(scores, axis=0)
        yield Measurement(f"Set12, sigma {sigma}", "dB", mean_psnr, "BM3D", peer_psnr)


def measure_impulse_noise(data_directory: Path) -> Iterator[Measurement]:
    for amount in (0.1, 0.3, 0.5):
        scores = []
        for seed, clean in enumerate(read_set12(data_directory)[:7]):
            noisy = gr.degrade(clean, gr.SaltPepper(amount), rng=seed)
            inpainted = 255 * restoration.inpaint_biharmonic(noisy, np.isin(noisy, (0, 255)))
            results = 1.0 * gr.restore(noisy, rng=0).image, inpainted
            scores.append([psnr(image, 1.0 * clean, peak=255) for image in results])
        mean_psnr, peer_psnr = np.mean(scores, axis=0)
        case = f"Set12's first 7, {amount:.0%} salt and pepper"
        yield Measurement(case, "dB", mean_psnr, "biharmonic", peer_psnr)


BINARY_COURSEWORK = {
    "annealing/flipped.png": "annealing/in.png",
    "cs228/noisy_10.txt": "cs228/orig.txt",
    "cs228/noisy_20.txt": "cs228/orig.txt",
}
TEXTBOOK_NOISES = {
    "board": (
        "crop_salt_pepper_50",
        "crop_uniform_and_salt_pepper",
        "gaussian_var400",
        "pepper_10",
        "salt_10",
    ),
    "pattern": ("erlang", "gaussian", "rayleigh", "salt_pepper", "uniform"),
}
# Maps each noisy file under `coursework/` to its clean original.
COURSEWORK = {
    **BINARY_COURSEWORK,
    "swirl/swirl-noise.txt": "swirl/swirl.txt",
    "bishop/bayes_dirty.png": "bishop/bayes.png",
    **{
        f"gonzalez_woods/{image}_{noise}.tif": f"gonzalez_woods/{image}_original.tif"
        for image, noises in TEXTBOOK_NOISES.items()
        for noise in noises
    },
}


def measure_coursework_file(data_directory: Path, name: str) -> Measurement:
    directory = data_directory / "coursework"
    noisy, clean = gr.read_image(directory / name), gr.read_image(directory / COURSEWORK[name])
    results = [gr.restore(noisy, rng=0).image, *apply_median_filters(noisy)]
    if name in BINARY_COURSEWORK:
        error, *median_errors = (compute_error_percent(image, clean) for image in results)
        return Measurement(name, "% errors", error, "median", min(median_errors))
    clean = 1.0 * (clean[5:445, 5:460] if "crop" in name else clean)
    if "pattern" in name or "var400" in name:  # these files were rescaled after the noise
        results = [np.polyval(np.polyfit(1.0 * r.ravel(), clean.ravel(), 1), r) for r in results]
    score, *median_scores = (psnr(1.0 * image, clean) for image in results)
    return Measurement(name, "dB", score, "median", max(median_scores))


def measure_coursework(data_directory: Path) -> Iterator[Measurement]:
    return (measure_coursework_file(data_directory, name) for name in COURSEWORK)
