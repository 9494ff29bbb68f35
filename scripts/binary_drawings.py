"""Generate seeded binary drawings: print, handwriting, shapes, line art, blocks and blobs."""

import string
from pathlib import Path

import matplotlib
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageFont
from PIL.ImageDraw import ImageDraw
from scipy import ndimage
from scipy.interpolate import CubicSpline

SUPERSAMPLING = 3  # drawings are rendered this many times larger, and then downsampled
FONT_DIRECTORY = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
FONT_PATHS = sorted(
    path
    for pattern in ("DejaVu*", "STIXGeneral*", "cmr10*", "cmss10*", "cmtt10*")
    for path in FONT_DIRECTORY.glob(pattern)
    if "Display" not in path.name
)
CHARACTERS = list(
    3 * string.ascii_lowercase + string.ascii_uppercase + string.digits + 18 * " " + ".,"
)


def sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    """Return a number whose logarithm is uniform."""
    return low * (high / low) ** rng.random()


def draw_text(canvas: ImageDraw, side: int, size: float, rng: Generator) -> None:
    height = SUPERSAMPLING * 11 * 12**size
    font, spacing = ImageFont.truetype(rng.choice(FONT_PATHS), height), rng.uniform(1.1, 1.9)
    for top in np.arange(-height * rng.random(), side, height * spacing):
        text = "".join(rng.choice(CHARACTERS, int(3 * side / height) + 2))
        canvas.text((-height * rng.random(), top), text, fill=255, font=font)


def draw_handwriting(canvas: ImageDraw, side: int, size: float, rng: Generator) -> None:
    radius = SUPERSAMPLING * 0.7 * 13**size
    step_std = radius * sample_log_uniform(rng, 4, 14)
    for _ in range(int(np.clip(side**2 / (step_std * radius * 90), 2, 12))):
        knots = side * rng.random(2) + np.cumsum(rng.normal(0, step_std, (6, 2)), axis=0)
        path = CubicSpline(np.arange(6), knots - knots.mean(axis=0) + knots[0])
        for centre in path(np.linspace(0, 5, 500)):
            canvas.circle(tuple(centre), radius, fill=255)


def draw_shapes(canvas: ImageDraw, side: int, size: float, rng: Generator) -> None:
    line_width = round(SUPERSAMPLING * 30**size) if size < 0.4 else 0
    for index in range(rng.integers(3, 9)):
        centre, radii = side * rng.random(2), SUPERSAMPLING * rng.uniform(4, 20 + 60 * size, 2)
        corners = [*(centre - radii), *(centre + radii)]
        style = {"outline": 255, "width": line_width} if line_width else {}
        style = style or {"fill": 255 * (index < 2 or rng.random() < 0.6)}
        match rng.integers(3):
            case 0:
                canvas.ellipse(corners, **style)
            case 1:
                canvas.rectangle(corners, **style)
            case _:
                vertices = centre + rng.normal(0, radii.max(), (3, 2))
                canvas.polygon(vertices.ravel().tolist(), **style)


def generate_blocks(side: int, size: float, rng: Generator) -> np.ndarray:
    """Return axis-aligned rectangles, or a grid of cells as in a barcode or enlarged pixel art."""
    block_size = 4 * 10**size
    if rng.random() < 0.4:
        rows, columns = (np.cumsum(rng.random(side) < 1 / block_size) for _ in range(2))
        if rng.random() < 0.6:
            rows = columns = (np.arange(side) + rng.integers(side)) // round(block_size)
        return (rng.random((2 * side, 2 * side)) < 0.5)[np.ix_(rows, columns)]
    image = np.zeros((3 * side, 3 * side), bool)
    for _ in range(rng.integers(3, 9)):
        top, left = side + rng.integers(-block_size, side, 2)
        height, width = 3 + rng.integers(2 * block_size, size=2)
        image[top : top + height, left : left + width] = rng.random() < 0.75
    return image[side:-side, side:-side]


def generate_smooth_noise(side: int, scale: float, rng: Generator) -> np.ndarray:
    field = ndimage.gaussian_filter(rng.normal(size=(side, side)), scale, mode="wrap")
    return (field - field.mean()) / field.std()


def generate_drawing(side: int, size: float, is_scanned: bool, rng: Generator) -> np.ndarray:
    """Return a boolean image. `size`, from 0 to 1, scales features; `is_scanned` roughens edges."""
    draw = rng.choice([draw_text, draw_handwriting, draw_shapes, None], p=[0.35, 0.3, 0.25, 0.1])
    if draw is None:
        field = generate_smooth_noise(side, 2 * 10**size, rng) - rng.random()
        coverage = np.clip(0.5 + field / np.hypot(*np.gradient(field)), 0, 1)
    else:
        image = Image.new("L", (side * SUPERSAMPLING, side * SUPERSAMPLING))
        draw(ImageDraw(image), side * SUPERSAMPLING, size, rng)
        if rng.random() < 0.3:
            image = image.rotate(rng.normal(0, 10), Image.Resampling.BILINEAR)
        coverage = np.asarray(image.reduce(SUPERSAMPLING)) / 255
    if is_scanned:
        texture = generate_smooth_noise(side, rng.uniform(0.3, 1.2), rng)
        coverage = ndimage.gaussian_filter(coverage, 0.7) + rng.uniform(0.03, 0.12) * texture
    return coverage > rng.uniform(0.4, 0.5)
