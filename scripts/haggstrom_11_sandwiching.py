"""Exact draws from the Ising model, by sandwiching (Häggström, chapter 11)."""

import argparse

import gemanrestore as gr

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", default="haggstrom_11_sandwiching.png", help="figure path")
output_path = parser.parse_args().output

figure = gr.plots.create_figure(10.5, 2.9)
distance_ax, *image_axes = figure.subplots(1, 4, width_ratios=[1.5, 1, 1, 1])
for ax, beta in zip(image_axes, [0.2, 0.35, 0.42], strict=True):
    draw = gr.fields.couple_from_the_past(gr.Ising(beta), (64, 64), rng=0)
    print(f"beta = {beta}: exact after going back {draw.sweeps:,} sweeps")
    ax.imshow(draw.image, cmap="gray")
    ax.set(title=f"β = {beta}, from {-draw.sweeps:,}", xticks=[], yticks=[])

for distances in draw.gaps:
    distance_ax.plot(range(1 - len(distances), 1), distances, lw=1)
distance_ax.set(title=f"Each attempt at β = {beta}", xlabel="sweep", ylabel="pixels that differ")
gr.plots.save_figure(output_path, figure)
