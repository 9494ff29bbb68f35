"""The hard-core model and random colourings, by Gibbs sampling (Häggström, chapter 7)."""

import argparse

import gemanrestore as gr

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", default="haggstrom_07_gibbs.png", help="figure path")
output_path = parser.parse_args().output

grid = gr.chains.Graph.grid(8, 8)
hard_core = gr.chains.HardCore(grid).sample(5000, chains=4, rng=0)
colouring = gr.chains.Colourings(grid, colours=5).sample(1, rng=0)

particles = hard_core.sum(axis=2)
mcse, rhat = gr.diagnostics.mcse(particles), gr.diagnostics.rhat(particles)
print(f"Mean number of particles: {particles.mean():.3f} +- {mcse:.3f} (R-hat {rhat:.3f})")

figure = gr.plots.create_figure(9.5, 3.2)
left_ax, middle_ax, right_ax = figure.subplots(1, 3)
left_ax.imshow(hard_core[0, -1].reshape(8, 8), cmap="Greys")
left_ax.set(title="A hard-core configuration", xticks=[], yticks=[])
middle_ax.hist(particles.ravel(), bins=range(5, 27), align="left", rwidth=0.9, density=True)
middle_ax.set(title=f"Particles: mean {particles.mean():.2f} ± {mcse:.2f}", ylabel="frequency")
right_ax.imshow(colouring.reshape(8, 8), cmap="tab10", vmin=0, vmax=10)
right_ax.set(title="A random 5-colouring", xticks=[], yticks=[])
gr.plots.save_figure(output_path, figure)
