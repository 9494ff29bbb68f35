"""Repeat the experiments of Geman and Geman (1984) on our own drawings, with their schedule.

Each row shows the clean and the degraded image, and the chain after 25, 300 and 1000 sweeps.
"""

import argparse
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from skimage import draw

import gemanrestore as gr

SNAPSHOT_SWEEPS = (25, 300, 1000)


class Experiment(NamedTuple):
    title: str
    clean: np.ndarray
    prior: gr.Potts | gr.LineProcess
    noise: gr.Gaussian | gr.Multiplicative
    blur: np.ndarray | None = None
    sensor: Callable | None = None


def draw_rectangles() -> np.ndarray:
    """Draw overlapping rectangles and bars, in which every level borders every other."""
    image = np.ones((64, 64))
    image[6:34, 5:40], image[22:56, 26:58], image[42:58, 6:20] = 3, 2, 3
    image[12:20, 12:30], image[30:48, 36:46], image[5:17, 48:54] = 1, 3, 2
    return image


def draw_roadside() -> np.ndarray:
    """Draw a road to the horizon, with a house, a tree and a signpost, in four grey levels."""
    image = np.full((96, 128), 4.0)
    image[52:] = 3
    image[draw.polygon((52, 52, 95, 95), (62, 68, 104, 28))] = 1
    for top, width in ((60, 1), (70, 2), (83, 3)):
        image[top : top + 3 + 2 * width, 65 - width // 2 : 66 + width // 2] = 4
    image[36:60, 8:38] = 2
    image[draw.polygon((36, 20, 36), (4, 23, 42))] = 1
    image[42:49, 12:19], image[46:60, 26:33] = 4, 1
    image[34:58, 88:92] = 1
    image[draw.disk((25, 90), 13)] = 2
    image[50:84, 115:118], image[38:52, 108:125], image[43:47, 111:122] = 1, 1, 4
    return image


def create_experiments() -> list[Experiment]:
    potts = gr.Potts(range(1, 6), beta=2 / 3, neighbours=8)
    field = gr.sample_prior(potts, (128, 128), sweeps=200, rng=1).astype(float)
    rectangles, roadside, blur = draw_rectangles(), draw_roadside(), gr.geman_kernel()
    return [
        Experiment("field, additive noise", field, potts, gr.Gaussian(1.5)),
        Experiment("blur, sqrt, speckle", field, potts, gr.Multiplicative(0.1), blur, np.sqrt),
        Experiment("drawing, Potts", rectangles, gr.Potts((1, 2, 3), 2), gr.Gaussian(0.7)),
        Experiment("line process", rectangles, gr.LineProcess((1, 2, 3), 2), gr.Gaussian(0.7)),
        Experiment(
            "roadside, blur", roadside, gr.LineProcess(range(1, 5), 2), gr.Gaussian(0.5), blur
        ),
    ]


def run_experiment(experiment: Experiment, axes: Sequence[Axes]) -> None:
    """Degrade and anneal one image, and plot it and its snapshots on `axes`."""
    title, clean, prior, noise, blur, sensor = experiment
    noisy, snapshots = gr.degrade(clean, noise, blur=blur, sensor=sensor, rng=0), {}
    result = gr.restore(
        noisy,
        prior,
        noise,
        blur=blur,
        sensor=sensor,
        estimator="sample",
        schedule=gr.Logarithmic(3),
        sweeps=SNAPSHOT_SWEEPS[-1],
        start="noisy",
        callback=snapshots.__setitem__,
        snapshots=SNAPSHOT_SWEEPS,
        rng=0,
    )
    limits = clean.min() - 0.5, clean.max() + 0.5
    gr.plots.plot_image(clean, "clean", limits, axes[0])
    gr.plots.plot_image(noisy, title, sensor(limits) if sensor else limits, axes[1])
    for ax, (sweep, image) in zip(axes[2:], snapshots.items(), strict=True):
        gr.plots.plot_image(image, f"sweep {sweep}: {np.mean(image != clean):.1%}", limits, ax)
    if result.edges is not None:
        gr.plots.plot_edges(result.edges, axes[-1])
    print(f"{title}: {np.mean(result.image != clean):.2%} errors")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", default="geman_experiments.png", help="figure to write")
    output_path = parser.parse_args().output
    experiments = create_experiments()
    figure = gr.plots.create_figure(9.5, 1.95 * len(experiments))
    for experiment, axes in zip(experiments, figure.subplots(len(experiments), 5), strict=True):
        run_experiment(experiment, axes)
    gr.plots.save_figure(output_path, figure, dpi=100)


if __name__ == "__main__":
    main()
