"""Plot restorations with beta too low, optimal and too high, and the error rate at each beta."""

import argparse
from pathlib import Path

import numpy as np

import gemanrestore as gr

DEFAULT_IMAGE = Path(__file__).parents[1] / "images" / "text.png"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", default="course_beta.png", help="figure to write")
parser.add_argument("--image", default=DEFAULT_IMAGE, help="clean binary image")
arguments = parser.parse_args()

clean = gr.read_image(arguments.image)
noise = gr.Flip(0.2)
noisy = gr.degrade(clean, noise, rng=0)
betas = np.geomspace(0.1, 8, 20)
images = [gr.restore(noisy, gr.Ising(beta), noise, start="noisy", rng=0).image for beta in betas]
errors = [100 * np.mean(image != clean) for image in images]

figure = gr.plots.create_figure(10, 5.2)
top, bottom = figure.subfigures(2, 1)
axes = top.subplot_mosaic([["too low", "optimal", "too high"]])
axes |= bottom.subplot_mosaic([["noisy", "curve", "curve"]])
gr.plots.plot_image(noisy, "noisy: 20% flipped", ax=axes["noisy"])
for name, index in {"too low": 4, "optimal": np.argmin(errors), "too high": -1}.items():
    print(title := f"{name}: beta = {betas[index]:.2g}, {errors[index]:.2f}% errors")
    gr.plots.plot_image(images[index], title, ax=axes[name])
    axes["curve"].plot(betas[index], errors[index], "o", color="C1", zorder=3)
axes["curve"].semilogx(betas, errors, ".-")
axes["curve"].set(xlabel="beta", ylabel="error rate (%)", ylim=0)
axes["curve"].set_xticks(ticks := [0.1, 0.2, 0.5, 1, 2, 5], map(str, ticks))
gr.plots.save_figure(arguments.output, figure)
