"""Seeded clean images of many kinds, about 128x128 each, for `robustness.py`.

The seed selects the crop or the drawing. Of these, `PhotoPrior` was trained only on the source of
"scan_handwriting".
"""

import string
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cbook import get_sample_data
from matplotlib.figure import Figure
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data, filters

SIZE = 128
FONT_DIRECTORY = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
BAYER_MATRIX = np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]])

type ImageFactory = Callable[[Generator], np.ndarray]


class ImageKind(NamedTuple):
    """A family of clean images.

    Attributes
    ----------
    create : callable
        Returns one image for a random generator.
    is_graphic : bool
        True for text, plots, screenshots and dithering, whose clean form must stay unchanged.
    bit_depth : int
        Noisy integer images are clipped to ``2**bit_depth - 1``. Floats are never clipped.
    postprocess : callable
        Applied to the clean image, and to the noisy image after the noise.
    """

    create: ImageFactory
    is_graphic: bool = False
    bit_depth: int = 8
    postprocess: Callable[[np.ndarray], np.ndarray] = np.asarray


def convert_to_grey(image: np.ndarray) -> np.ndarray:
    return np.array(Image.fromarray(image).convert("L"))


def crop_randomly(
    load: Callable[[], np.ndarray], rng: Generator, shape: tuple[int, int] = (SIZE, SIZE)
) -> np.ndarray:
    """Return the crop of `load()` with the largest variance among three random ones."""
    image = load()
    corners = rng.integers(np.subtract(image.shape[:2], shape) + 1, size=(3, 2))
    crops = [image[top : top + shape[0], left : left + shape[1]] for top, left in corners]
    return max(crops, key=np.var).copy()


def load_portrait() -> np.ndarray:
    return np.array(Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)).reduce(2))


def load_motorcycle() -> np.ndarray:
    return data.stereo_motorcycle()[0]


def load_mri() -> np.ndarray:
    with get_sample_data("s1045.ima.gz") as file:
        return np.frombuffer(file.read(), ">u2").reshape(256, 256).astype(np.uint16)


def load_elevation() -> np.ndarray:
    return get_sample_data("jacksboro_fault_dem.npz")["elevation"].astype(np.float32)


crop_camera = partial(crop_randomly, data.camera)
crop_coins = partial(crop_randomly, data.coins)
crop_portrait = partial(crop_randomly, lambda: convert_to_grey(load_portrait()))
crop_motorcycle = partial(crop_randomly, lambda: convert_to_grey(load_motorcycle()))


def draw_cells(rng: Generator, cell_count: int, radius: float) -> np.ndarray:
    """Return blurred elliptical cells of unequal brightness, with values from 0 to 1."""
    rows, columns = np.indices((SIZE, SIZE))
    image = np.zeros((SIZE, SIZE))
    for row, column in rng.uniform(4, SIZE - 4, (cell_count, 2)):
        height, width = radius * rng.uniform(0.7, 1.3, 2)
        is_inside = np.hypot((rows - row) / height, (columns - column) / width) < 1
        image[is_inside] = rng.uniform(0.4, 1)
    image = ndimage.gaussian_filter(image, 0.8)
    return image / image.max()


def draw_quantized_cells(
    rng: Generator, cell_count: int, radius: float, background: int, maximum: int
) -> np.ndarray:
    image = background + (maximum - background) * draw_cells(rng, cell_count, radius)
    return np.rint(image).astype(np.min_scalar_type(maximum))


def draw_fibres(rng: Generator) -> np.ndarray:
    """Return a texture of oriented, band-limited noise."""
    field = ndimage.gaussian_filter(rng.normal(size=(2 * SIZE, 2 * SIZE)), (0.9, 6))
    field = ndimage.rotate(field, rng.uniform(0, 180), reshape=False)
    field = field[SIZE // 2 : -SIZE // 2, SIZE // 2 : -SIZE // 2]
    return np.rint(128 + 35 * field / field.std()).clip(0, 255).astype(np.uint8)


def draw_weave(rng: Generator) -> np.ndarray:
    """Return a periodic texture with slightly irregular threads."""
    jitter = 12 * ndimage.gaussian_filter(rng.normal(size=(2, SIZE, SIZE)), (0, 6, 6))
    phases = 2 * np.pi * (np.indices((SIZE, SIZE)) + jitter) / rng.uniform(5, 8)
    return np.rint(128 + 90 * np.sin(phases).prod(axis=0)).astype(np.uint8)


def generate_words(rng: Generator, word_count: int) -> str:
    letters = list(string.ascii_lowercase + "AEMT0158.,")
    return " ".join("".join(rng.choice(letters, rng.integers(2, 8))) for _ in range(word_count))


def draw_text(rng: Generator, font_name: str, font_size: int, mode: str = "L") -> np.ndarray:
    """Return black text on white: anti-aliased for `mode` "L", and binary for "1"."""
    image = Image.new(mode, (SIZE, SIZE), "white")
    font = ImageFont.truetype(FONT_DIRECTORY / f"{font_name}.ttf", font_size)
    text = "\n".join(generate_words(rng, 8) for _ in range(SIZE // font_size))
    ImageDraw.Draw(image).multiline_text((3, 2), text, "black", font)
    return np.array(image.convert("L"))


def binarize_scan(rng: Generator) -> np.ndarray:
    page = crop_randomly(data.page, rng)
    return np.uint8(255) * (page > filters.threshold_sauvola(page, 25))


def draw_screenshot(rng: Generator) -> np.ndarray:
    """Return a colour dialog box with a title bar, check boxes, labels and a button."""
    image = Image.new("RGB", (SIZE, SIZE), (240, 240, 240))
    canvas = ImageDraw.Draw(image)
    font = ImageFont.truetype(FONT_DIRECTORY / "DejaVuSans.ttf", 10)
    accent = tuple(rng.integers(20, 160, 3).tolist())
    canvas.rectangle((0, 0, SIZE, 16), accent)
    canvas.text((4, 2), generate_words(rng, 2), "white", font)
    for top in range(24, 100, 15):
        canvas.rectangle((6, top, 15, top + 9), accent if rng.random() < 0.5 else "white", "grey")
        canvas.text((21, top - 1), generate_words(rng, 3), "black", font)
    canvas.rounded_rectangle((70, 104, 120, 121), 4, "white", accent)
    canvas.text((78, 107), "Cancel", accent, font)
    return np.array(image)


def draw_plot(rng: Generator, has_lines: bool) -> np.ndarray:
    """Return a colour plot of small markers, with or without lines through them."""
    figure = Figure((2, 2), dpi=SIZE / 2)
    axes = figure.add_axes((0.2, 0.15, 0.75, 0.8))
    for marker in ".+":
        if has_lines:
            axes.plot(rng.normal(size=15).cumsum(), marker=marker, linewidth=1)
        else:
            axes.plot(*rng.normal(size=(2, 30)), marker, markersize=3)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def draw_bar_chart(rng: Generator) -> np.ndarray:
    """Return a chart of four grey levels, with grid lines and axes one pixel wide."""
    image = np.full((SIZE, SIZE), 255, np.uint8)
    image[10:118:18, 8:] = 190
    for index, left in enumerate(range(14, 118, 13)):
        image[rng.integers(10, 105) : 118, left : left + 9] = (90, 190)[index % 2]
    image[118, 8:] = image[:118, 8] = 0
    return image


def draw_regions(rng: Generator, levels: tuple[int, ...]) -> np.ndarray:
    """Return smooth regions of equal total area for each of `levels`."""
    field = ndimage.gaussian_filter(rng.normal(size=(SIZE, SIZE)), 6)
    thresholds = np.quantile(field, np.arange(1, len(levels)) / len(levels))
    return np.array(levels, np.uint8)[np.digitize(field, thresholds)]


def draw_rare_level(rng: Generator) -> np.ndarray:
    """Return black and white regions with one small grey bar."""
    image = draw_regions(rng, (0, 255))
    top, left = rng.integers(5, 80, 2)
    image[top : top + 8, left : left + 40] = 128
    return image


def draw_matrix_code(rng: Generator) -> np.ndarray:
    """Return a QR-like code with modules of 4x4 pixels."""
    modules = rng.random((28, 28)) < 0.5
    finder = abs(np.indices((7, 7)) - 3).max(axis=0) == 2
    modules[:7, :7] = modules[:7, -7:] = modules[-7:, :7] = finder
    return np.uint8(255) * np.pad(modules, 2, constant_values=True).repeat(4, 0).repeat(4, 1)


def draw_gradient(rng: Generator) -> np.ndarray:
    distance = np.hypot(*(np.indices((SIZE, SIZE)) - rng.uniform(-SIZE, SIZE, (2, 1, 1))))
    return np.rint(20 + 215 * (distance - distance.min()) / np.ptp(distance)).astype(np.uint8)


def dither_ordered(rng: Generator) -> np.ndarray:
    thresholds = np.tile(16 * BAYER_MATRIX + 8, (SIZE // 4, SIZE // 4))
    return np.uint8(255) * (crop_portrait(rng) > thresholds)


def dither_by_error_diffusion(rng: Generator) -> np.ndarray:
    return np.array(Image.fromarray(crop_portrait(rng)).convert("1").convert("L"))


def draw_page_with_photograph(rng: Generator) -> np.ndarray:
    image = draw_text(rng, "DejaVuSerif", 11)
    image[60:124, 60:124] = crop_portrait(rng, (64, 64))
    return image


def draw_captioned_photograph(rng: Generator) -> np.ndarray:
    image = crop_coins(rng)
    image[-32:] = np.maximum(image[-32:], 255 - draw_text(rng, "DejaVuSans", 12)[:32])
    return image


def draw_mask_beside_photograph(rng: Generator) -> np.ndarray:
    image = draw_regions(rng, (0, 255))
    image[:, -32:] = crop_motorcycle(rng, (SIZE, 32))
    return image


IMAGE_KINDS: dict[str, ImageKind] = {
    "photo_camera": ImageKind(crop_camera),
    "photo_coins": ImageKind(crop_coins),
    "photo_moon": ImageKind(partial(crop_randomly, data.moon)),
    "photo_portrait": ImageKind(crop_portrait),
    "photo_motorcycle": ImageKind(crop_motorcycle),
    "colour_portrait": ImageKind(partial(crop_randomly, load_portrait, shape=(96, 96))),
    "colour_motorcycle": ImageKind(partial(crop_randomly, load_motorcycle, shape=(96, 96))),
    "texture_fibres": ImageKind(draw_fibres),
    "texture_weave": ImageKind(draw_weave),
    "cells_sparse": ImageKind(lambda rng: draw_quantized_cells(rng, 9, 2.2, 8, 170)),
    "cells_dense": ImageKind(lambda rng: draw_quantized_cells(rng, 90, 5, 15, 230)),
    "cells_12bit": ImageKind(lambda rng: draw_quantized_cells(rng, 25, 5, 100, 3500), bit_depth=12),
    "cells_offset": ImageKind(
        lambda rng: draw_quantized_cells(rng, 30, 1.5, 2000, 2600), bit_depth=16
    ),
    "mri_16bit": ImageKind(partial(crop_randomly, load_mri), bit_depth=16),
    "scan_page": ImageKind(partial(crop_randomly, data.page)),
    "scan_handwriting": ImageKind(partial(crop_randomly, data.text)),
    "scan_binary": ImageKind(binarize_scan, is_graphic=True),
    "text_small": ImageKind(lambda rng: draw_text(rng, "DejaVuSans", 10), is_graphic=True),
    "text_large": ImageKind(lambda rng: draw_text(rng, "DejaVuSerif-Bold", 24), is_graphic=True),
    "text_binary": ImageKind(
        lambda rng: draw_text(rng, "DejaVuSansMono", 12, "1"), is_graphic=True
    ),
    "screenshot": ImageKind(draw_screenshot, is_graphic=True),
    "plot_markers": ImageKind(lambda rng: convert_to_grey(draw_plot(rng, False)), is_graphic=True),
    "plot_lines": ImageKind(partial(draw_plot, has_lines=True), is_graphic=True),
    "levels_chart": ImageKind(draw_bar_chart, is_graphic=True),
    "levels_two": ImageKind(partial(draw_regions, levels=(0, 255)), is_graphic=True),
    "levels_five": ImageKind(
        partial(draw_regions, levels=(30, 80, 120, 170, 220)), is_graphic=True
    ),
    "levels_rare": ImageKind(draw_rare_level, is_graphic=True),
    "matrix_code": ImageKind(draw_matrix_code, is_graphic=True),
    "gradient": ImageKind(draw_gradient),
    "dither_ordered": ImageKind(dither_ordered, is_graphic=True),
    "dither_diffusion": ImageKind(dither_by_error_diffusion, is_graphic=True),
    "thin_1": ImageKind(partial(crop_camera, shape=(1, 500))),
    "thin_8": ImageKind(partial(crop_motorcycle, shape=(8, 700))),
    "float_unit": ImageKind(lambda rng: crop_portrait(rng) / 255),
    "float_elevation": ImageKind(partial(crop_randomly, load_elevation)),
    "grey_as_rgb": ImageKind(
        partial(crop_coins, shape=(96, 96)), postprocess=lambda image: np.dstack([image] * 3)
    ),
    "letterboxed": ImageKind(
        partial(crop_motorcycle, shape=(80, SIZE)),
        postprocess=lambda image: np.pad(image, ((24, 24), (0, 0))),
    ),
    "mixed_page": ImageKind(draw_page_with_photograph),
    "mixed_caption": ImageKind(draw_captioned_photograph),
    "mixed_mask": ImageKind(draw_mask_beside_photograph),
}
