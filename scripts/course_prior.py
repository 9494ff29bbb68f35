"""Plot draws from the Ising prior, from disorder to order."""

import argparse

import gemanrestore as gr

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", default="course_prior.png", help="figure to write")
arguments = parser.parse_args()

betas = {"independent": 0, "weak": 0.3, "near critical": 0.41, "critical": 0.4407, "ordered": 0.5}

figure = gr.plots.create_figure(11, 2.7)
for ax, (name, beta) in zip(figure.subplots(1, len(betas)), betas.items(), strict=True):
    # Cluster updates mix quickly near the critical point, where Gibbs sweeps mix slowly.
    spins = gr.sample_prior(gr.Ising(beta), (128, 128), method="swendsen-wang", rng=0)
    equal_fraction = (spins[1:] == spins[:-1]).mean()
    print(f"beta {beta}: {equal_fraction:.1%} of neighbours agree")
    gr.plots.plot_image(
        spins, f"β = {beta}, {name}\n{equal_fraction:.0%} of neighbours agree", ax=ax
    )
gr.plots.save_figure(arguments.output, figure)
