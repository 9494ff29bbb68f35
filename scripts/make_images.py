"""Write the sample images: ``python scripts/make_images.py [-o DIRECTORY]``."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont
from skimage import data

import gemanrestore as gr


def draw_text():
    image = Image.new("1", (360, 240), 1)
    font = ImageFont.truetype(font_manager.findfont("DejaVu Serif:bold"), 62)
    text = "Markov\nrandom\nfields"
    ImageDraw.Draw(image).text((180, 120), text, 0, font, anchor="mm", align="center", spacing=12)
    return np.array(image.convert("L"))


def draw_shapes():
    dark, grey, light = 40, 128, 215
    image = Image.new("L", (256, 256), grey)
    draw = ImageDraw.Draw(image)
    draw.rectangle((20, 24, 130, 120), dark)
    draw.circle((140, 100), 56, light)
    draw.circle((140, 100), 20, grey)
    draw.polygon([(24, 232), (76, 140), (128, 232)], light)
    draw.regular_polygon((222, 42, 24), 5, fill=dark)
    for left, width in [(146, 22), (178, 14), (202, 9), (221, 6), (237, 3)]:
        draw.rectangle((left, 172, left + width - 1, 232), dark)
    return np.array(image)


def downsample_image(photograph):
    return np.array(Image.fromarray(photograph).reduce(2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default="images", help="output directory")
    output_directory = parser.parse_args().output
    output_directory.mkdir(exist_ok=True)
    gr.write_image(output_directory / "horse.png", data.horse() * np.uint8(255))
    gr.write_image(output_directory / "text.png", draw_text())
    gr.write_image(output_directory / "shapes.png", draw_shapes())
    gr.write_image(output_directory / "camera.png", downsample_image(data.camera()))
    gr.write_image(output_directory / "colour.png", downsample_image(data.coffee()))
