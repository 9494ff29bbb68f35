"""Coupling from the past, and two biased variants (Häggström, chapter 10)."""

import argparse

import numpy as np

import gemanrestore as gr

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", default="haggstrom_10_propp_wilson.png", help="figure path")
output_path = parser.parse_args().output

figure = gr.plots.create_figure(9.5, 3.4)
left_ax, right_ax = figure.subplots(1, 2)

path_walk = gr.MarkovChain.random_walk(np.eye(6, k=1) + np.eye(6, k=-1), lazy=0.3)
gr.plots.coupled_paths(gr.chains.couple_from_the_past(path_walk, 1, rng=0), ax=left_ax)

chain, draws = gr.MarkovChain([[1 / 2, 1 / 2], [1, 0]]), 100_000
variants = {"from the past": None, "forwards": "forwards", "fresh numbers": "fresh"}
print(f"The stationary probability of state 0 is {chain.stationary[0]:.4f}.")
for name, mistake in variants.items():
    frequency = (
        gr.chains.couple_from_the_past(chain, draws, rng=0, mistake=mistake).counts[0] / draws
    )
    print(f"{name}: {frequency:.4f}")
    right_ax.bar_label(right_ax.bar(name, frequency, color="C3" if mistake else "C0"), fmt="%.3f")
right_ax.axhline(
    chain.stationary[0], color="black", ls="--", lw=1, label="stationary probability: 2/3"
)
right_ax.set(title="Fraction of draws in state 0 of a two-state chain", ylim=(0, 1.25))
right_ax.legend(loc="upper left")
gr.plots.save_figure(output_path, figure)
