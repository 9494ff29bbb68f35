"""The section of `quality.py` that compares the reported uncertainty with the observed errors."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from quality_common import Measurement, load_binary_images
from scipy import stats
from skimage import data

import gemanrestore as gr


def measure_calibration(figure_path: Path | None = None) -> Iterator[Measurement]:
    probabilities, is_error, z_scores = [], [], []
    for seed, clean in enumerate(load_binary_images().values()):
        result = gr.restore(gr.degrade(clean, gr.Flip(0.15), rng=seed), rng=0)
        probabilities = np.append(probabilities, result.uncertainty)
        is_error = np.append(is_error, result.image != clean)
    for clean in (data.camera()[::2, ::2], data.coins(), data.page()):
        result = gr.restore(gr.degrade(1.0 * clean, gr.Gaussian(25), rng=0), rng=0)
        z_scores = np.append(z_scores, abs(result.mean - clean) / result.uncertainty)
    in_bin = (probabilities >= 0.1) & (probabilities <= 0.3)
    observed, predicted = 100 * is_error[in_bin].mean(), 100 * probabilities[in_bin].mean()
    yield Measurement("error probability 10% to 30%", "% errors", observed, "predicted", predicted)
    yield Measurement("photographs' 90% intervals", "% covered", 100 * np.mean(z_scores < 1.645))
    if figure_path:
        plot_calibration(figure_path, probabilities, is_error, z_scores)


def plot_calibration(
    path: Path, probabilities: np.ndarray, is_error: np.ndarray, z_scores: np.ndarray
) -> None:
    figure = gr.plots.create_figure(7, 3.3)
    left, right = figure.subplots(1, 2)
    bins = stats.binned_statistic(probabilities, [probabilities, is_error], range=(0, 0.5))
    left.plot(*bins.statistic, "o-")
    left.set(title="binary images", xlabel="predicted error probability", ylabel="error rate")
    nominal = np.linspace(0.1, 0.99, 10)
    right.plot(nominal, [np.mean(z_scores < z) for z in stats.norm.ppf(0.5 + nominal / 2)], "o-")
    right.set(title="photographs", xlabel="nominal coverage", ylabel="observed coverage")
    for ax in (left, right):
        ax.axline((0.1, 0.1), slope=1, color="0.7", zorder=0)
    gr.plots.save_figure(path, figure)
