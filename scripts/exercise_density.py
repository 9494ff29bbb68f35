"""Exercise one: sample pi(x), proportional to exp(-x^2/2) (1 + 0.5 cos 3x), by Metropolis."""

import argparse

import numpy as np

import gemanrestore as gr
from gemanrestore.files.output import validate_output_paths

PLOTTED_SCALES = {"too small": 0.1, "near optimal": 2.4, "too large": 30.0}


def log_density(x):
    return -(x[0] ** 2) / 2 + np.log(1 + 0.5 * np.cos(3 * x[0]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("-o", "--output", default="exercise_density.png", metavar="FIGURE", help="file to write")
    add("--seed", type=int, default=0, metavar="N", help="seed of the sampler (default: 0)")
    arguments = parser.parse_args()
    try:
        gr.plots.get_figure_format(arguments.output)
        validate_output_paths([arguments.output])
        seed = gr.rng.resolve_seed(arguments.seed)
    except ValueError as error:
        parser.error(str(error))

    def run_random_walk(scale, x0=0.0, **options):
        return gr.metropolis(log_density, x0, proposal=gr.RandomWalk(scale), rng=seed, **options)

    runs = {scale: run_random_walk(scale, draws=5000) for scale in (0.1, 0.5, 1.0, 2.4, 30.0)}
    exact = gr.mcmc.normalize_density(log_density, runs[2.4].draws)
    constant = np.exp(exact.log_constant)
    print(f"By quadrature: constant {constant:.5f}, variance {exact.variance:.5f}")
    print("\nscale  accepted  variance    ESS")
    for scale, run in runs.items():
        ess = gr.diagnostics.ess(run["x"])
        print(f"{scale:5}  {run.acceptance_rate:8.3f}  {run.draws.var():8.3f}  {ess:5.0f}")

    figure = gr.plots.create_figure(10, 6.5)
    top, bottom = figure.subfigures(2, height_ratios=[2, 1])
    columns = top.subplots(2, 3, sharex="row", sharey="row").T
    for (label, scale), (ax, histogram_ax) in zip(PLOTTED_SCALES.items(), columns, strict=True):
        run = run_random_walk(scale, draws=2500)
        ax.plot(run["x"][0, :500], linewidth=0.8)
        ax.set_title(f"Step {scale:g}, {label}: {run.acceptance_rate:.0%} accepted", size=11)
        ax.set(xlabel="draw", ylabel="x")
        gr.plots.plot_histogram(run, exact=exact, ax=histogram_ax)

    # With no warm-up, the initial transient is part of the sample.
    run = run_random_walk(1.0, [[-25], [-12], [12], [25]], warmup=0, draws=300)
    burn_in = np.flatnonzero((np.abs(run["x"]) < 2).all(axis=0))[0]
    ax = gr.plots.plot_trace(run, ax=bottom.subplots())
    ax.axvspan(0, burn_in, color="0.92", zorder=0)
    ax.set_title(f"Burn-in: from distant starts, the chains converge in {burn_in} steps", size=11)
    print(
        f"\nFrom distant starts the variance is {run.draws.var():.2f}, "
        f"and {run.draws[:, burn_in:].var():.2f} without the first {burn_in} draws."
    )
    gr.plots.save_figure(arguments.output, figure)


if __name__ == "__main__":
    main()
