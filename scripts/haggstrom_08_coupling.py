"""Coupling times, beside the exact distance to stationarity (Häggström, chapter 8)."""

import argparse

import gemanrestore as gr

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", default="haggstrom_08_coupling.png", help="figure path")
output_path = parser.parse_args().output

cycle_walk = gr.MarkovChain.random_walk(gr.chains.Graph.cycle(12), lazy=0.5)
colouring = gr.chains.Colourings(gr.chains.Graph.cycle(3), colours=4).chain()
chains = {
    "A lazy walk on a cycle of 12 vertices": cycle_walk,
    "Gibbs on the 4-colourings of a triangle": colouring,
}

figure = gr.plots.create_figure(9.5, 3.4)
for ax, (name, chain) in zip(figure.subplots(1, 2), chains.items(), strict=True):
    coupled = gr.chains.coupling_times(chain, runs=20_000, rng=0)
    print(f"{name} has mixing time {chain.mixing_time()}.\n{coupled}\n")
    gr.plots.coupling_bound(coupled, ax=ax).set_title(name)
gr.plots.save_figure(output_path, figure)
