"""Train the perceptron that estimates continuous noise, on simulated examples.

python scripts/train_noise_estimator.py PHOTO_DIRECTORY
"""

import argparse
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from noise_simulation import Example, simulate_example
from PIL import Image
from scipy.special import expit

from gemanrestore.restoration.estimation.continuous_noise import (
    LOG_ODDS_COUNT,
    SIGMA_FLOOR,
    WEIGHTS_PATH,
    Layers,
    compute_activations,
)
from gemanrestore.restoration.estimation.continuous_noise_features import (
    Floats,
    NoiseStatistics,
    Patches,
    compute_band_powers,
    gather_patches,
)

ROUND_COUNT = 150
MEASURED_PATCH_COUNT = 64
LOW_BAND_WEIGHTS = np.array([0.3, 0.7])  # of the two lowest bands' powers, in the effective sigma
HIDDEN_SIZES = (128, 128, 64)
STEP_COUNT, BATCH_SIZE, LEARNING_RATE, WEIGHT_DECAY = 20_000, 256, 2e-3, 0.25
FEATURE_JITTER = 0.8  # the width of a uniform distribution
HUBER_WIDTH = 0.1
QUANTILE = 0.45  # below the median, since an overestimate of sigma loses content


class Record(NamedTuple):
    """An example's features, and the truth about its noise in grey levels."""

    features: Floats
    added_sigmas: Floats  # (six bands and then per pixel, luma or chroma)
    stored_sigmas: Floats  # likewise, after compression
    brightness_variation: float
    position_variation: float
    channel_isotropy: float  # smallest over largest sigma, among all directions in colour space
    log_reference: float
    channel_count: int
    photo_index: int
    description: str


def measure_sigmas(noise: Floats, statistics: NoiseStatistics) -> Floats:
    """Return the mean standard deviation of `noise`, over the patches that are not constant."""
    flags = statistics.patches.flags
    indices = np.flatnonzero(flags[:, :, 0].mean(axis=(0, 1)) < 0.5)[:MEASURED_PATCH_COUNT]
    values = gather_patches(noise)[0].take(indices, axis=3) / np.float32(statistics.unit)
    coefficients = Patches(values, np.zeros((1, 1, 2, 1), np.float32), np.zeros(0)).compute_dct()
    luma, channel_count = values.mean(axis=2), values.shape[2]
    luma_power = channel_count * (luma**2).mean(axis=(0, 1))
    chroma_power = ((values - luma[:, :, None]) ** 2).sum(axis=2).mean(axis=(0, 1))
    pixel_powers = [[luma_power, chroma_power / max(channel_count - 1, 1)]]
    return np.asarray(np.sqrt(np.r_[compute_band_powers(coefficients), pixel_powers]).mean(axis=2))


def measure_example(example: Example, photo_index: int) -> Record | None:
    """Return the record of `example`; None if the estimator would not call the network."""
    statistics = NoiseStatistics.measure(example.image, example.missing)
    if statistics is None:
        return None
    added = stored = np.zeros((7, 2))
    isotropy, channel_count = 1.0, example.image.shape[2]
    if example.noise is not None:
        added = stored = measure_sigmas(example.noise, statistics)
        if example.is_compressed:
            stored = measure_sigmas(example.image - example.clean, statistics)
        rows = example.noise.reshape(-1, channel_count)
        singular_values = np.sqrt(abs(np.linalg.eigvalsh(rows.T @ rows)))
        isotropy = singular_values[0] / (singular_values[-1] + 1e-9)
    return Record(
        statistics.compute_features(),
        added,
        stored,
        example.brightness_variation,
        example.position_variation,
        isotropy,
        statistics.log_reference,
        channel_count,
        photo_index,
        example.description,
    )


def simulate_records(photos: list[Image.Image], round_index: int) -> list[Record]:
    """Return one example for each photograph."""
    records = (
        measure_example(simulate_example(photo, np.random.default_rng([round_index, index])), index)
        for index, photo in enumerate(photos)
    )
    return [record for record in records if record]


def build_targets(record: Record) -> tuple[Floats, Floats]:
    """Return the network's targets, in the order of `Prediction`, and their weights in the loss."""
    # Compression removes some noise, and its own errors cannot all be removed.
    sigmas = np.minimum(record.added_sigmas, record.stored_sigmas)
    totals = np.sqrt(np.average(sigmas**2, axis=1, weights=[1, record.channel_count - 1]))
    low_frequency_sigmas = np.sqrt(LOW_BAND_WEIGHTS @ sigmas[:2] ** 2)
    has_noise, is_correlated = totals[6] > 0, totals[4] < 0.82 * totals[1]
    targets = np.r_[
        has_noise,
        is_correlated,
        record.channel_isotropy < 0.75,
        record.brightness_variation > 0.15,
        record.position_variation > 0.1,
        np.log(np.r_[sigmas[6], low_frequency_sigmas] + SIGMA_FLOOR) - record.log_reference,
    ]
    has_chroma, is_white = record.channel_count > 1, not is_correlated
    visibility = min(totals[1] / 4, 1)  # noise under 4 grey levels counts less
    structure_weights = [1, is_white * has_chroma, 0.5 + is_white / 2, 1]
    level_weights = np.array([1, has_chroma, 1, has_chroma]) * (1 + is_white) / 2
    weights = visibility * np.r_[1, structure_weights, level_weights]
    weights[0] += not has_noise
    return targets.astype(np.float32), weights.astype(np.float32)


def compute_gradients(
    layers: Layers, inputs: Floats, targets: Floats, weights: Floats
) -> list[Floats]:
    """Backpropagate cross-entropy on the log-odds, and an asymmetric Huber loss on log sigma."""
    *activations, outputs = compute_activations(layers, inputs)
    errors = np.clip((outputs - targets) / HUBER_WIDTH, -2 * QUANTILE, 2 - 2 * QUANTILE)
    errors[:, :LOG_ODDS_COUNT] = (expit(outputs) - targets)[:, :LOG_ODDS_COUNT]
    errors *= weights / len(inputs)
    gradients: list[Floats] = []
    for (matrix, _), activation in zip(layers[::-1], activations[::-1], strict=True):
        gradients = [activation.T @ errors, errors.sum(axis=0), *gradients]
        if activation is not inputs:
            errors = errors @ matrix.T * (activation > 0)
    return gradients


def train_network(records: list[Record]) -> Layers:
    """Train by AdamW, with noise on the standardized features."""
    rng = np.random.default_rng(0)
    features = np.array([record.features for record in records])
    targets, weights = map(np.array, zip(*map(build_targets, records), strict=True))
    offset, scale = features.mean(axis=0), features.std(axis=0) + 0.05
    features = (features - offset) / scale
    layers = [
        (rng.standard_normal(shape, np.float32) / shape[0] ** 0.5, np.zeros(shape[1], np.float32))
        for shape in pairwise([features.shape[1], *HIDDEN_SIZES, targets.shape[1]])
    ]
    parameters = [array for layer in layers for array in layer]
    moments = [(np.zeros_like(array), np.zeros_like(array)) for array in parameters]
    for step in range(STEP_COUNT):
        batch = rng.integers(len(features), size=BATCH_SIZE)
        jitter = rng.random((BATCH_SIZE, features.shape[1]), np.float32) - 0.5
        inputs = features[batch] + FEATURE_JITTER * jitter
        gradients = compute_gradients(layers, inputs, targets[batch], weights[batch])
        rate = LEARNING_RATE * min(step / 200, 1) * (1 - step / STEP_COUNT)
        for array, gradient, (mean, square) in zip(parameters, gradients, moments, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 + 1e-20 - square)
            array -= rate * (mean / np.sqrt(square) + WEIGHT_DECAY * array)
    matrix, bias = layers[0]
    return [(matrix / scale[:, None], bias - offset / scale @ matrix), *layers[1:]]


def format_report(layers: Layers, records: list[Record]) -> str:
    """Return the detection rate and the error of sigma, for each kind of example."""
    lines = ["scene, noise               count  detected  estimated/true sigma (10%, 50%, 90%)"]
    for description in sorted({record.description for record in records}):
        group = [record for record in records if record.description == description]
        outputs = compute_activations(layers, np.array([record.features for record in group]))[-1]
        targets = np.array([build_targets(record)[0] for record in group])
        ratios = np.quantile(np.exp(outputs - targets)[:, 7], [0.1, 0.5, 0.9])
        quantiles = " ".join(f"{ratio:.2f}" for ratio in ratios if targets[:, 0].any())
        lines.append(
            f"{description:26}{len(group):6}{(outputs[:, 0] > 0).mean():10.2f}  {quantiles}"
        )
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the estimator of continuous noise.")
    parser.add_argument(
        "photo_directory", type=Path, help="clean JPEG photographs, about 400 pixels wide"
    )
    parser.add_argument("--rounds", type=int, default=ROUND_COUNT, help="examples per photograph")
    parser.add_argument(
        "--validate",
        action="store_true",
        help="hold out every sixth photograph, and print the errors on those in place of saving",
    )
    parser.add_argument("--output", type=Path, default=WEIGHTS_PATH, help="the .npz file to write")
    arguments = parser.parse_args()
    photos = [Image.open(path).copy() for path in sorted(arguments.photo_directory.glob("*.jpg"))]
    if not photos:
        parser.error(f"{arguments.photo_directory} contains no .jpg file")
    records = [
        record for index in range(arguments.rounds) for record in simulate_records(photos, index)
    ]
    if arguments.validate:
        layers = train_network([record for record in records if record.photo_index % 6])
        print(format_report(layers, [record for record in records if not record.photo_index % 6]))
    else:
        save_layers(train_network(records), arguments.output)


def save_layers(layers: Layers, path: Path) -> None:
    """Write the matrices and the biases, in order, as unnamed arrays."""
    np.savez(path, *(array for layer in layers for array in layer), allow_pickle=False)


if __name__ == "__main__":
    main()
