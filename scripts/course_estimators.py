"""Compare ICM, annealing and MPM: the lowest energy does not give the lowest error rate."""

import argparse
from pathlib import Path

import gemanrestore as gr

DEFAULT_IMAGE = Path(__file__).parents[1] / "images" / "text.png"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", default="course_estimators.png", help="figure to write")
parser.add_argument("--image", default=DEFAULT_IMAGE, help="clean binary image")
arguments = parser.parse_args()

clean = gr.read_image(arguments.image)
prior, noise = gr.Ising(0.7), gr.Flip(0.2)
noisy = gr.degrade(clean, noise, rng=0)

figure = gr.plots.create_figure(10, 5.2)
top, bottom = figure.subfigures(2, 1)
axes = top.subplot_mosaic([["ICM", "annealing", "MPM"]])
axes |= bottom.subplot_mosaic([["noisy", "energy", "energy"]])
gr.plots.plot_image(noisy, "noisy: 20% flipped", ax=axes["noisy"])
for name, estimator in {"ICM": "icm", "annealing": "map", "MPM": "mpm"}.items():
    result = gr.restore(noisy, prior, noise, estimator=estimator, start="noisy", rng=0)
    energy = result.trace.energy[0] / clean.size
    print(title := f"{name}: {(result.image != clean).mean():.2%} errors")
    gr.plots.plot_image(result.image, title, ax=axes[name])
    axes["energy"].plot(range(1, len(energy) + 1), energy, label=name)
axes["energy"].set(xlabel="sweep", ylabel="energy per pixel", xscale="log")
axes["energy"].legend(frameon=False)
gr.plots.save_figure(arguments.output, figure)
