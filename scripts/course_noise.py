"""Plot each method's error rate against the noise level, with the filters tuned at each level."""

import argparse
from pathlib import Path

import gemanrestore as gr

DEFAULT_IMAGE = Path(__file__).parents[1] / "images" / "text.png"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", default="course_noise.png", help="figure to write")
parser.add_argument("--image", default=DEFAULT_IMAGE, help="clean binary image")
arguments = parser.parse_args()

clean = gr.read_image(arguments.image)
# On a binary image, the mean and the adaptive median are equivalent to the median.
filters = ["Gaussian", "median", "Wiener", "bilateral", "TV", "NLM", "opening and closing"]
curves = {}
for percent in (5, 10, 17, 25, 35):
    noisy = gr.degrade(clean, gr.Flip(percent / 100), rng=0)
    for entry in gr.compare(noisy, clean, filters=filters, rng=0).entries:
        curves.setdefault(entry.name, {})[percent] = 100 * entry.scores["wrong_fraction"]

figure = gr.plots.create_figure(7.5, 4.2)
ax = figure.add_subplot(xlabel="flipped pixels (%)", ylabel="error rate (%)", yscale="log")
for name, curve in curves.items():
    print(f"{name:20}", *(f"{error:6.2f}" for error in curve.values()))
    ax.plot(curve.keys(), curve.values(), ".-", label=name, lw=2.5 if name == "automatic" else 1)
ax.set_yticks(ticks := [0.2, 0.5, 1, 2, 5, 10, 20], map(str, ticks))
figure.legend(loc="outside right center", frameon=False)
gr.plots.save_figure(arguments.output, figure)
