"""Count the 8x8 hard-core configurations by a telescoping product (Häggström, chapter 9)."""

import argparse

import gemanrestore as gr

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", default="haggstrom_09_counting.png", help="figure path")
output_path = parser.parse_args().output

model = gr.chains.HardCore(gr.chains.Graph.grid(8, 8))
exact = model.count()
print(f"Exactly {exact:,}.")

figure = gr.plots.create_figure(9.5, 3.4)
left_ax, right_ax = figure.subplots(1, 2)
for seed, draws in enumerate([500, 1000, 2000, 5000, 10_000, 20_000]):
    estimate = gr.chains.estimate_count(model, draws, rng=seed)
    print(f"{draws:,} sweeps per edge: {estimate}")
    right_ax.vlines(draws, *estimate.interval)
    right_ax.plot(draws, estimate.count, "o", color="C0")
right_ax.axhline(exact, color="C3", label="exact count")
right_ax.set(title="Estimates with 95% intervals", xlabel="sweeps per edge", xscale="log")
right_ax.legend()
gr.plots.count_ratios(estimate, ax=left_ax)
gr.plots.save_figure(output_path, figure)
