"""Clean images and noise, simulated to train the estimator of continuous noise.

Images are float32 arrays of (row, column, channel), with black at 0 and white at 255.
"""

import functools
import io
import string
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

type Floats = NDArray[np.floating[Any]]
type Shape = tuple[int, int]

FONT_NAMES = [
    "DejaVuSans",
    "DejaVuSans-Bold",
    "DejaVuSansMono",
    "DejaVuSerif",
    "STIXGeneral",
    "cmr10",
]
YCBCR_TO_RGB = np.array([[1, 1, 1], [0, -0.344, 1.772], [1.402, -0.714, 0]], np.float32)


class Example(NamedTuple):
    """An image, with the noise that it holds."""

    image: Floats
    missing: NDArray[np.bool_] | None
    clean: Floats
    noise: Floats | None  # before clipping and compression
    brightness_variation: float  # standard deviation of the logarithm of the gain
    position_variation: float
    is_compressed: bool
    description: str


def draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def blur(image: Floats, radius: float) -> Floats:
    return ndimage.gaussian_filter(image, radius, axes=(0, 1), truncate=3)


def to_array(image: Image.Image) -> Floats:
    return np.atleast_3d(np.asarray(image, np.float32))


def to_pillow(image: Floats) -> Image.Image:
    stored = np.clip(np.rint(image), 0, 255).astype(np.uint8)
    return Image.fromarray(stored[..., 0] if stored.shape[2] == 1 else stored)


def resize(image: Floats, shape: Shape, rng: Generator) -> Floats:
    method = Image.Resampling(rng.choice([1, 2, 3]))  # Lanczos, bilinear, bicubic
    planes = [
        Image.fromarray(plane).resize(shape[::-1], method) for plane in image.transpose(2, 0, 1)
    ]
    return np.dstack(planes)


def compress(image: Floats, rng: Generator, min_quality: int) -> Floats:
    stream = io.BytesIO()
    quality, subsampling = int(rng.integers(min_quality, 99)), int(rng.choice([0, 1, 2, 2]))
    to_pillow(image).save(stream, "JPEG", quality=quality, subsampling=subsampling)
    return to_array(Image.open(stream))


def crop_photo(photo: Image.Image, shape: Shape, rng: Generator, zoom: float = 1) -> Floats:
    """Crop and resample at random, and vary the orientation, colours and tone curve."""
    height, width = (
        min(side / zoom, limit) for side, limit in zip(shape, photo.size[::-1], strict=True)
    )
    left, top = (
        int(rng.uniform(0, slack)) for slack in (photo.width - width, photo.height - height)
    )
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    method = Image.Resampling(rng.choice([1, 1, 3] if zoom > 1 else [0, 1, 3, 4]))
    image = to_array(photo.resize(size, method, (left, top, left + width, top + height)))
    image = pad_to_shape(image, shape)[:: rng.choice([-1, 1]), :, :: rng.choice([-1, 1])]
    if rng.random() < 0.5:
        image = 255 * (image / 255) ** draw_log_uniform(rng, 0.6, 1.7) * rng.uniform(0.6, 1.25)
    return image


def pad_to_shape(image: Floats, shape: Shape) -> Floats:
    padding = [(0, max(side - old, 0)) for side, old in zip(shape, image.shape, strict=False)]
    return np.pad(image, [*padding, (0, 0)], "symmetric")[: shape[0], : shape[1]]


def draw_photo(photo: Image.Image, shape: Shape, rng: Generator) -> Floats:
    image = crop_photo(
        photo, shape, rng, 1 if rng.random() < 0.6 else draw_log_uniform(rng, 0.35, 1)
    )
    if rng.random() < 0.25:  # unsharp mask
        image = image + rng.uniform(0.3, 1.5) * (image - blur(image, rng.uniform(0.6, 1.5)))
    return image


def draw_soft_photo(photo: Image.Image, shape: Shape, rng: Generator) -> Floats:
    """Enlarge a photograph, whose detail then resembles a camera's at full resolution."""
    return crop_photo(photo, shape, rng, draw_log_uniform(rng, 1.3, 6))


def draw_texture(photo: Image.Image, shape: Shape, rng: Generator) -> Floats:
    """Fill the image with the most evenly textured of several small crops."""
    side, zoom = int(rng.integers(32, 100)), draw_log_uniform(rng, 0.5, 1.4)
    crops = [
        crop_photo(photo, (side, side), rng, zoom if rng.random() < 0.5 else 1) for _ in range(5)
    ]
    crop = max(crops, key=lambda x: blur(abs(np.diff(x[::2, ::2, 0])), 2).min())
    gain = draw_log_uniform(rng, 1, max(1, min(3, 45 / (crop.std() + 1))))
    return pad_to_shape(crop.mean() + gain * (crop - crop.mean()), shape)


def colourize(field: Floats, rng: Generator) -> Floats:
    """Map 0 and 1 to two colours."""
    colours = [[[0], [255]], [[255], [0]], rng.uniform(0, 255, (2, 1)), rng.uniform(0, 255, (2, 3))]
    start, stop = np.array(colours[rng.integers(4)], np.float32)
    return start + np.atleast_3d(field).astype(np.float32) * (stop - start)


def draw_fractal(photo: Image.Image, shape: Shape, rng: Generator) -> Floats:
    """Draw a random field with a power-law spectrum, or quantize one to a few levels."""
    frequencies = np.hypot(
        np.fft.fftfreq(shape[0])[:, None] * draw_log_uniform(rng, 0.5, 2), np.fft.rfftfreq(shape[1])
    )
    is_quantized = rng.random() < 0.5
    exponent = rng.uniform(1.5, 3.5) if is_quantized else rng.uniform(0.9, 2)
    spectrum = np.fft.rfft2(rng.standard_normal(shape)) / (frequencies + 0.02) ** exponent
    if not is_quantized and rng.random() < 0.5:  # stripes, fibres or a weave
        rows, columns = np.meshgrid(
            np.fft.fftfreq(shape[0]), np.fft.rfftfreq(shape[1]), indexing="ij"
        )
        peaks = draw_log_uniform(rng, 0.08, 0.4) * np.exp(
            1j * np.pi * rng.random(rng.integers(1, 4))
        )
        distances = abs((rows + 1j * columns)[..., None] - peaks).min(axis=2)
        spectrum *= 0.01 + np.exp(
            -((distances / abs(peaks[0]) / draw_log_uniform(rng, 0.05, 0.6)) ** 2)
        )
    field = np.fft.irfft2(spectrum, shape)
    field = (field - field.min()) / np.ptp(field)
    step_count = int(rng.choice([1, 1, 2, 3, 5]))
    return colourize(np.rint(field * step_count) / step_count if is_quantized else field, rng)


def draw_pattern(photo: Image.Image, shape: Shape, rng: Generator) -> Floats:
    """Draw a matrix code, a repeated tile, or irregular gratings."""
    size, method = int(rng.integers(2, 9)), rng.integers(3)
    rows, columns = np.indices(shape)
    if method == 0:
        modules = rng.integers(rng.choice([2, 2, 3, 8]), size=shape)
        return colourize(modules[rows // size, columns // size] / modules.max(), rng)
    if method == 1:
        field = rng.random((size, size))[rows % size, columns % size]
    else:
        count = rng.integers(1, 4)
        angles = rng.choice([0, rng.uniform(0, np.pi)]) + np.pi * np.arange(count) / count
        offsets = rows[..., None] * np.cos(angles) + columns[..., None] * np.sin(angles)
        jitter = blur(rng.standard_normal((*shape, count), np.float32), 3) * rng.uniform(0, 10)
        waves = np.sin(draw_log_uniform(rng, 0.3, 2.8) * offsets + jitter)
        field = 0.5 + (waves.mean(axis=2) if rng.random() < 0.5 else waves.prod(axis=2)) / 2
    shading = crop_photo(photo, shape, rng, draw_log_uniform(rng, 1, 5))
    return colourize(field, rng) + rng.choice([0, rng.uniform(0, 0.8)]) * (shading - 128)


def draw_cells(photo: Image.Image, shape: Shape, rng: Generator) -> Floats:
    """Draw sparse bright objects on a dark background, as in microscopy and astronomy."""
    radius = draw_log_uniform(rng, 0.5, 5)
    is_centre = rng.random(shape) < draw_log_uniform(rng, 0.001, 0.04) / radius**2
    field = blur(is_centre * rng.lognormal(0, 0.6, shape), radius)
    field = np.tanh(field / (field.max() + 1e-9) * draw_log_uniform(rng, 0.5, 8))[..., None]
    shading = crop_photo(photo, shape, rng, draw_log_uniform(rng, 1, 4)) / 255
    background = rng.choice([0, rng.uniform(0, 40)])
    return (background + rng.uniform(60, 255) * field * (1 - rng.random() * shading)).astype(
        np.float32
    )


@functools.cache
def load_font(name: str, size: int) -> ImageFont.FreeTypeFont:
    path = Path(mpl.get_data_path(), "fonts", "ttf", f"{name}.ttf")
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


@functools.cache
def render_text(name: str, size: int, is_antialiased: bool) -> Image.Image:
    """Render one long line, from which `draw_text` cuts its lines."""
    letters = np.random.default_rng(size).choice(
        list(string.ascii_lowercase * 3 + string.printable[:75] + " " * 25), 200
    )
    line = Image.new("L", (max(80 * size, 800), round(1.3 * size)))
    canvas = ImageDraw.Draw(line)
    canvas.fontmode = "L" if is_antialiased else "1"
    canvas.text((0, 0), "".join(letters), 255, load_font(name, size))
    return line


def draw_text(photo: Image.Image, shape: Shape, rng: Generator) -> Floats:
    """Draw a page of text, as rendered or as scanned."""
    size = round(draw_log_uniform(rng, 6, 28))
    line = np.asarray(render_text(str(rng.choice(FONT_NAMES)), size, rng.random() < 0.8))
    page, spacing = np.zeros((shape[0] + 2 * size, shape[1]), np.float32), rng.uniform(1, 1.8)
    for top in range(0, shape[0], round(size * spacing)):
        width = int(shape[1] * min(1, rng.uniform(0.3, 3)))
        run = np.roll(line, rng.integers(line.shape[1]), axis=1)[:, :width]
        page[top : top + len(line), : run.shape[1]] += run / 255
    image = colourize(1 - np.minimum(page[: shape[0]], 1), rng)
    if rng.random() < 0.35:
        shading = crop_photo(photo, shape, rng, draw_log_uniform(rng, 2, 30)) / 255
        image = blur(image, rng.uniform(0.3, 1)) * (1 - rng.uniform(0.05, 0.4) * shading)
    return image


def draw_graphic(photo: Image.Image, shape: Shape, rng: Generator) -> Floats:
    """Draw rectangles, discs, curves and markers, as in plots, screenshots and diagrams."""
    scale = int(rng.choice([1, 2]))  # 2 antialiases
    size = np.array(shape[::-1]) * scale
    colours = [tuple(colour) for colour in rng.integers(0, 256, (rng.integers(2, 30), 3)).tolist()]
    image = Image.new("RGB", tuple(size), "white" if rng.random() < 0.6 else colours[0])
    canvas = ImageDraw.Draw(image)
    for _ in range(rng.integers(1, 7)):
        colour, element = colours[rng.integers(len(colours))], rng.integers(5)
        corner, count = rng.random(2) * size, round(draw_log_uniform(rng, 10, 600))
        if element == 0:
            canvas.rectangle([*corner - size / 4, *corner + rng.random(2) * size], colour, "black")
        elif element == 1:
            heights = corner[1] + rng.normal(0, draw_log_uniform(rng, 1, 20), count).cumsum()
            points = np.c_[np.linspace(0, size[0], count), heights]
            canvas.line(points.ravel().tolist(), colour, int(rng.integers(1, 4)))
        elif element == 2:
            for offset in range(0, size.max(), int(rng.integers(3, 50))):
                canvas.line([offset, 0, offset, size[1]], colour)
                canvas.line([0, offset, size[0], offset], colour)
        else:
            radius = draw_log_uniform(rng, 0.6, 12)
            for centre in rng.normal(corner, size / 3, (count, 2)).tolist():
                canvas.circle(
                    centre, radius, colours[rng.integers(len(colours))] if element == 3 else colour
                )
    result = to_array(image.reduce(scale))
    for draw_inset in (draw_text, draw_photo):
        if rng.random() < 0.25:
            height, width = (int(side * rng.uniform(0.3, 0.8)) + 1 for side in shape)
            result[:height, -width:] = draw_inset(photo, (height, width), rng)
    return result


def draw_dithering(photo: Image.Image, shape: Shape, rng: Generator) -> Floats:
    """Dither a photograph by error diffusion, a Bayer matrix or a halftone screen."""
    image = crop_photo(photo, shape, rng, draw_log_uniform(rng, 0.7, 3))
    step, method = 255 / rng.choice([1, 1, 2, 3, 5, 7, 15]), rng.integers(5)
    if method < 3:
        source = to_pillow(image).convert("RGB")
        palette = source.quantize(round(draw_log_uniform(rng, 3, 256)), Image.Quantize.FASTOCTREE)
        if method == 0:
            palette.putpalette(np.arange(0, 256, step).astype(np.uint8).repeat(3).tobytes())
            source = source.convert("L").convert("RGB")
        dithered = (
            source.convert("P")
            if method == 1 and rng.random() < 0.4
            else source.quantize(palette=palette)
        )
        return to_array(dithered.convert("RGB"))
    rows, columns = np.indices(shape)
    if method == 3:
        thresholds = sum(
            (2 * ((rows ^ columns) >> bit & 1) + (rows >> bit & 1)) / 4 ** (bit + 1)
            for bit in range(3)
        )
    else:
        frequency = rng.uniform(0.4, 1.4)
        thresholds = (
            0.5
            + (np.sin(frequency * (rows + columns)) + np.sin(frequency * (rows - columns))) / 4.01
        )
    return (np.floor(image / step + np.atleast_3d(thresholds)) * step).astype(np.float32)


# Each function, its relative frequency, and its probabilities of (no, white, camera) noise.
SCENES = [
    (draw_photo, 30, (0.42, 0.4, 0.18)),
    (draw_soft_photo, 26, (0.14, 0.14, 0.72)),
    (draw_texture, 14, (0.7, 0.25, 0.05)),
    (draw_fractal, 8, (0.4, 0.45, 0.15)),
    (draw_pattern, 6, (0.45, 0.47, 0.08)),
    (draw_cells, 6, (0.25, 0.65, 0.1)),
    (draw_text, 7, (0.4, 0.5, 0.1)),
    (draw_graphic, 7, (0.4, 0.5, 0.1)),
    (draw_dithering, 5, (0.72, 0.25, 0.03)),
]


def draw_white_noise(clean: Floats, rng: Generator) -> tuple[Floats, Any]:
    """Return noise that is independent between pixels, and its gain by brightness."""
    sigma, family = draw_log_uniform(rng, 2, 90), rng.random()
    if family < 0.16:  # photon counts, with or without an offset and read noise
        step, black = sigma**2 / 128, rng.choice([0, 0, clean.min() * rng.random()])
        rates = (clean - black) / step
        read_noise = rng.choice([0, 0, rng.uniform(0.5, 3)])
        noise = rng.poisson(rates) - rates + read_noise * rng.standard_normal(clean.shape)
        return (step * noise).astype(np.float32), np.sqrt(rates + read_noise**2)
    noise = rng.standard_normal(clean.shape, np.float32)
    if rng.random() < 0.2:
        order = draw_log_uniform(rng, 1, 8)
        samples = [
            rng.random,
            functools.partial(rng.gamma, order, 1),
            functools.partial(rng.laplace, 0, 1),
        ]
        noise = samples[rng.integers(3)](clean.shape).astype(np.float32)
        noise = (noise - noise.mean()) / noise.std()
    channel_count = clean.shape[2]
    if channel_count > 1 and rng.random() < 0.3:
        identity = np.eye(channel_count)
        mixings = [
            identity * rng.lognormal(0, 0.6, channel_count),
            1 + identity * rng.choice([0, draw_log_uniform(rng, 0.3, 5)]),
            identity + rng.normal(0, 0.5, identity.shape),
        ]
        noise = noise @ mixings[rng.integers(3)].astype(np.float32)
        noise /= noise.std()
    gain = (
        clean / 150 if family < 0.26 else draw_brightness_gain(clean, rng) if family < 0.32 else 1
    )
    return sigma * gain * noise, gain


def draw_brightness_gain(clean: Floats, rng: Generator) -> Floats:
    """Return sensor noise after a tone curve, relative to its level at mid-grey."""
    brightness = clean / 255
    toe = np.minimum(1, 0.4 + brightness / draw_log_uniform(rng, 0.02, 0.3))
    shoulder = 1 - rng.uniform(0, 0.7) * brightness**2
    return toe * ((brightness + 0.08) / 0.5) ** rng.uniform(-0.7, 0.4) * shoulder


def demosaic(raw: Floats) -> Floats:
    """Interpolate the green samples of an RGGB mosaic, then red and blue as differences."""
    rows, columns = np.indices(raw.shape[:2]) % 2
    sites = (rows + columns)[..., None] == np.arange(3)
    weights = blur(sites.astype(np.float32), 0.6)
    green = np.where(sites, raw, blur(raw * sites, 0.6) / weights)[..., 1:2]
    return green + blur((raw - green) * sites, 0.6) / weights


def draw_camera_noise(clean: Floats, rng: Generator) -> tuple[Floats, Any]:
    """Return noise that is correlated between neighbours, and its gain by brightness."""
    shape, family = clean.shape[:2], rng.random()
    noise = rng.standard_normal((*shape, 3), np.float32)
    if family < 0.25:  # filtered or resampled white noise
        zoom = draw_log_uniform(rng, 1.1, 3)
        small = noise[: int(shape[0] / zoom) + 1, : int(shape[1] / zoom) + 1]
        noise = resize(small, shape, rng) if family < 0.1 else blur(noise, zoom / 2)
        noise = noise[..., : rng.choice([1, clean.shape[2], clean.shape[2]])] * np.ones_like(clean)
        return draw_log_uniform(rng, 3, 30) / noise.std() * noise, 1
    if rng.random() < 0.5:  # white balance, demosaicing and the colour matrix
        noise = demosaic(noise * np.float32([rng.uniform(1, 1.6), 1, rng.uniform(1, 1.6)]))
        noise += rng.uniform(0, 0.8) * (noise - noise.mean(axis=2, keepdims=True))
        noise = noise @ np.linalg.inv(YCBCR_TO_RGB)
    luma, chroma = noise[..., :1], noise[..., 1:]
    radius = draw_log_uniform(rng, 0.35, 1.5)
    luma = blur(luma, radius) + rng.choice([0, rng.uniform(0, 0.4)]) * luma
    if rng.random() < 0.4:  # sharpening
        luma -= rng.uniform(0, 0.7) * blur(luma, 2 * radius)
    luma /= luma.std()
    if rng.random() < 0.3:  # a camera's denoiser leaves the largest deviations
        luma *= 0.5 + rng.uniform(0.1, 0.5) * np.minimum(abs(luma), 3)
    chroma = blur(chroma, draw_log_uniform(rng, max(radius, 0.6), 4))
    chroma *= draw_log_uniform(rng, 0.12, 1) * rng.uniform(0.7, 1.3, 2) / chroma.std()
    noise = np.dstack([luma, chroma]) @ YCBCR_TO_RGB if clean.shape[2] == 3 else luma
    brightness = clean.mean(axis=2, keepdims=True) if rng.random() < 0.6 else clean
    gain = draw_brightness_gain(brightness, rng) if rng.random() < 0.8 else 1
    if rng.random() < 0.5:  # a camera's denoiser is strongest in flat regions
        detail = clean.mean(axis=2, keepdims=True)
        activity = blur(abs(detail - blur(detail, 2)), 2) / draw_log_uniform(rng, 0.5, 5)
        noise = noise * np.minimum(rng.uniform(0.3, 0.8) + activity / 2, 1)
    return draw_log_uniform(rng, 1.5, 14) / max(radius, 0.8) * gain * noise, gain


def draw_position_gain(shape: Shape, rng: Generator) -> Floats:
    """Return a ramp, a step or a vignette."""
    rows, columns = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
    angle = rng.choice([rng.uniform(0, 2 * np.pi), rng.integers(4) * np.pi / 2])
    ramp = np.cos(angle) * rows + np.sin(angle) * columns
    field = [ramp, ramp, np.tanh(8 * ramp), rows**2 + columns**2][rng.integers(4)]
    gain = 1 + (draw_log_uniform(rng, 1.8, 8) - 1) * (field - field.min()) / np.ptp(field)
    return (gain / gain.mean()).astype(np.float32)[..., None]


def draw_shape(rng: Generator) -> Shape:
    if rng.random() < 0.04:
        return int(rng.choice([1, 1, 2, 4, 8, 12])), round(draw_log_uniform(rng, 100, 1000))
    side = draw_log_uniform(rng, 20, 360) if rng.random() < 0.2 else rng.uniform(56, 220)
    return round(side * rng.uniform(0.8, 1.25)), round(side * rng.uniform(0.8, 1.25))


def measure_variation(gain: Any) -> float:
    return float(np.std(np.log(gain + 0.1 * np.mean(gain) + 1e-9)))


def simulate_example(photo: Image.Image, rng: Generator, shape: Shape | None = None) -> Example:
    """Draw a scene, add noise or none, and store it as a camera or a program would."""
    height, width = shape or draw_shape(rng)
    shape = max(height, 16), width
    frequencies = np.array([frequency for _, frequency, _ in SCENES])
    draw_scene, _, probabilities = SCENES[
        rng.choice(len(SCENES), p=frequencies / frequencies.sum())
    ]
    clean = np.clip(draw_scene(photo, shape, rng), 0, 255).astype(np.float32)
    if rng.random() < 0.15:
        clean = clean.mean(axis=2, keepdims=True)
    family = str(rng.choice(["none", "white", "camera"], p=probabilities))
    is_compressed = rng.random() < {"none": 0.38, "white": 0.12, "camera": 0.7}[family]
    if family != "camera" and not is_compressed and rng.random() < 0.05:
        extra = crop_photo(photo, shape, rng)
        clean = np.clip(
            np.dstack([clean, extra, extra[::-1]])[..., : rng.choice([2, 4, 5])], 0, 255
        )
    noise, brightness_gain, position_gain = None, 1, 1
    if family != "none":
        noise, brightness_gain = (draw_white_noise if family == "white" else draw_camera_noise)(
            clean, rng
        )
        position_gain = draw_position_gain(shape, rng) if rng.random() < 0.13 else 1
        noise = (noise * position_gain).astype(np.float32)
    if family != "none" and draw_scene in (draw_fractal, draw_text) and rng.random() < 0.12:
        family, brightness_gain, position_gain = "flips", 1, 1
        clean, noise = draw_resampled_flips(clean, rng)
    image = clean if noise is None else clean + noise
    if is_compressed:
        image = compress(image, rng, 85) if rng.random() < 0.3 else image  # saved twice
        image = compress(image, rng, 60)
    elif (storage := rng.random()) < 0.75:
        image = np.clip(np.rint(image), 0, 255)
    elif storage < 0.85:
        image = np.clip(image, 0, 255)
    elif storage < 0.9 and noise is not None:  # a few counts per pixel
        step = max(float(noise.std()) * rng.uniform(0.1, 1), 1)
        image = np.maximum(np.rint(image / step), 0) * step
    if rng.random() < 0.1:  # letterbox bars, or a circular field of view
        rows, columns = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
        distances = [abs(rows), abs(columns), np.hypot(rows, columns)][rng.integers(3)]
        is_outside = (distances > rng.uniform(0.5, 0.95))[..., None]
        fill_value = np.float32(rng.choice([0, 0, 16, 128, 255]))
        image, clean = (np.where(is_outside, fill_value, array) for array in (image, clean))
    missing = draw_missing_mask(image, rng) if rng.random() < 0.2 else None
    if rng.random() < 0.05:  # hot pixels, or impulses that the mask omits
        is_impulse = rng.random(image.shape) < draw_log_uniform(rng, 1e-4, 5e-3)
        image = np.where(is_impulse, rng.integers(0, 256, image.shape), image)
    return Example(
        image[:height],
        None if missing is None else missing[:height],
        clean[:height],
        None if noise is None else noise[:height],
        measure_variation(brightness_gain),
        measure_variation(position_gain),
        is_compressed,
        f"{draw_scene.__name__.removeprefix('draw_')} {family}",
    )


def draw_resampled_flips(clean: Floats, rng: Generator) -> tuple[Floats, Floats]:
    """Return a two-level image and its flip noise, both enlarged after the flips."""
    shape, zoom = clean.shape[:2], draw_log_uniform(rng, 1.05, 2.5)
    small = clean[: int(shape[0] / zoom), : int(shape[1] / zoom), 0]
    labels = small > small.mean()
    flipped = labels ^ (rng.random(labels.shape) < rng.uniform(0.05, 0.25))
    colours = colourize(np.vstack([labels, flipped]), rng)
    clean, noisy = np.split(resize(colours, (2 * shape[0], shape[1]), rng), 2)
    return clean, noisy - clean


def draw_missing_mask(image: Floats, rng: Generator) -> NDArray[np.bool_]:
    """Mask scattered pixels or values, regions, or the extreme values with scattered ones."""
    fraction, pattern = (
        rng.choice([draw_log_uniform(rng, 0.005, 0.2), rng.uniform(0.1, 0.7)]),
        rng.integers(4),
    )
    field = rng.random(image.shape if pattern < 2 else (*image.shape[:2], 1), np.float32)
    field = blur(field, rng.uniform(1, 6)) if pattern == 3 else field
    missing = np.broadcast_to(field < np.quantile(field, fraction), image.shape)
    return missing | (image == 0) | (image == 255) if pattern == 0 else missing
