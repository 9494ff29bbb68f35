"""Plot the energies of chains from different initial states, and R-hat against the burn-in."""

import argparse
from pathlib import Path

import numpy as np

import gemanrestore as gr

DEFAULT_IMAGE = Path(__file__).parents[1] / "images" / "text.png"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", default="course_burn_in.png", help="figure to write")
parser.add_argument("--image", default=DEFAULT_IMAGE, help="clean binary image")
arguments = parser.parse_args()

clean = gr.read_image(arguments.image)
prior, noise, sweeps = gr.Ising(0.6), gr.Flip(0.2), 300
noisy = gr.degrade(clean, noise, rng=0)
black, white = np.full_like(clean, clean.min()), np.full_like(clean, clean.max())
starts = {"noisy": "noisy", "random": "random", "all black": black, "all white": white}
runs = [
    gr.restore(noisy, prior, noise, estimator="sample", sweeps=sweeps, start=start, rng=seed)
    for seed, start in enumerate(starts.values())
]
energies = np.array([run.trace.energy[0] for run in runs]) / clean.size
burn_ins = np.arange(0, sweeps // 2, 2)
rhats = [gr.diagnostics.rhat(energies[:, burn_in:]) for burn_in in burn_ins]
print(f"R-hat is {rhats[0]:.3f} with no burn-in, and {rhats[-1]:.3f} with {burn_ins[-1]} sweeps.")

figure = gr.plots.create_figure(10, 3.5)
energy_ax, rhat_ax = figure.subplots(1, 2)
energy_ax.semilogx(np.arange(1, sweeps + 1), energies.T, lw=1, label=list(starts))
energy_ax.set(xlabel="sweep", ylabel="energy per pixel")
energy_ax.legend(title="initial state", frameon=False)
rhat_ax.plot(burn_ins, rhats)
rhat_ax.axhline(1.01, color="0.5", ls="--", label="1.01")
rhat_ax.set(xlabel="sweeps discarded as burn-in", ylabel="R-hat of the retained sweeps")
rhat_ax.legend(frameon=False)
gr.plots.save_figure(arguments.output, figure)
