"""Draw the two colours of the checkerboard Gibbs sweep, for the manual."""

import argparse

import numpy as np

import gemanrestore as gr
from gemanrestore.fields.lattice import FOUR_NEIGHBOURS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", default="checkerboard.png", help="path of the figure")
output_path = parser.parse_args().output

rows, columns = np.indices((5, 7))
figure = gr.plots.create_figure(8, 3.5)
for colour, ax in enumerate(figure.subplots(1, 2)):
    is_active, row, column = (rows + columns) % 2 == colour, 2, 2 + colour
    for row_offset, column_offset in FOUR_NEIGHBOURS:
        ax.plot([column, column + column_offset], [row, row + row_offset], "k", lw=3, zorder=1)
    faces = np.where(is_active, f"C{colour}", "white").ravel()
    edges = np.where((rows + columns) % 2, "C1", "C0").ravel()
    ax.scatter(columns, rows, s=420, c=faces, edgecolors=edges, linewidths=2, zorder=2)
    ax.text(column, row, "$i$", color="white", size=13, ha="center", va="center")
    title = f"Colour {colour} is resampled,\ngiven colour {1 - colour}"
    ax.set(title=title, xlim=(-0.5, 6.5), ylim=(4.5, -0.5), aspect="equal")
    ax.set_axis_off()
gr.plots.save_figure(output_path, figure)
