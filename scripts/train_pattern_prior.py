"""Train the tables of `PatternPrior` on synthetic drawings, in about twelve minutes.

Training maximizes log P(clean | noisy). Its gradient with respect to a pattern's energy is the
pattern's count in posterior draws minus its count in the clean drawings. Patterns that are
equivalent under symmetry share a weight. Each also includes the weights of its 2x2 and 3x3
subpatterns, which generalize to the patterns that are rare in training.
"""

import argparse
from pathlib import Path

import numpy as np
from binary_drawings import generate_blocks, generate_drawing
from scipy import sparse

import gemanrestore as gr
from gemanrestore.fields.priors.pattern import WINDOW_AREA, WINDOW_SIZE, compute_window_codes

SIDE, DRAWING_COUNT, BATCH_SIZE = 96, 2500, 4
FLIP_RATE_RANGE = (0.03, 0.28)
LEARNING_RATE, WEIGHT_DECAY = 0.03, 0.02
GENERATORS = {
    "smooth": lambda rng: generate_drawing(SIDE, rng.uniform(0.6, 1), False, rng),
    "blocks": lambda rng: generate_blocks(SIDE, rng.uniform(0.2, 1), rng),
    "general": lambda rng: generate_drawing(SIDE, rng.uniform(0.2, 1), rng.random() < 0.5, rng),
    "fine": lambda rng: generate_drawing(SIDE, rng.uniform(0, 0.35), rng.random() < 0.3, rng),
}


def make_prior(style: str, table: np.ndarray) -> gr.PatternPrior:
    """Return a `PatternPrior` that has `table` in place of the package's."""
    return type("TrainedPrior", (gr.PatternPrior,), {"table": table})(style, (0, 1))


def enumerate_patterns(side: int) -> np.ndarray:
    bits = np.arange(1 << side**2)[:, None] >> np.arange(side**2) & 1
    return bits.reshape(-1, side, side)


def encode_patterns(patterns: np.ndarray) -> np.ndarray:
    return patterns.reshape(len(patterns), -1) @ (1 << np.arange(patterns[0].size))


def build_design_matrix() -> sparse.csr_array:
    """Return, as (pattern, weight), the frequency of each symmetry class of each size."""
    windows, blocks = enumerate_patterns(WINDOW_SIZE), []
    for side in range(2, WINDOW_SIZE + 1):
        patterns = enumerate_patterns(side)
        variants = (patterns, patterns.mT, 1 - patterns, 1 - patterns.mT)
        orbits = [encode_patterns(np.rot90(x, k, (1, 2))) for x in variants for k in range(4)]
        classes = np.unique(np.min(orbits, axis=0), return_inverse=True)[1]
        offsets = list(np.ndindex(WINDOW_SIZE - side + 1, WINDOW_SIZE - side + 1))
        codes = [encode_patterns(windows[:, i : i + side, j : j + side]) for i, j in offsets]
        rows, columns = np.tile(np.arange(len(windows)), len(offsets)), classes[np.ravel(codes)]
        blocks.append(sparse.csr_array((np.full(rows.size, 1 / len(offsets)), (rows, columns))))
    return sparse.hstack(blocks, format="csr")


def count_patterns(image: np.ndarray) -> np.ndarray:
    return np.bincount(compute_window_codes(image).ravel(), minlength=1 << WINDOW_AREA)


def train_table(style: str, step_count: int, seed: int) -> np.ndarray:
    """Run Adam-like stochastic gradient ascent from Ising, and average its last quarter."""
    rng = np.random.default_rng(seed)
    drawings = [GENERATORS[style](rng) for _ in range(DRAWING_COUNT)]
    design, windows = build_design_matrix(), enumerate_patterns(WINDOW_SIZE)
    unequal_counts = sum(np.abs(np.diff(windows, axis=axis)).sum(axis=(1, 2)) for axis in (1, 2))
    ising = 1.5 * unequal_counts / (WINDOW_SIZE * (WINDOW_SIZE - 1))
    weights, momentum, second_moment, average = np.zeros((4, design.shape[1]))
    for step in range(1, step_count + 1):
        table, count_difference = (ising + design @ weights).astype(np.float32), 0
        prior = make_prior(style, table)
        for index in rng.integers(DRAWING_COUNT, size=BATCH_SIZE):
            clean, noise = drawings[index], gr.Flip(rng.uniform(*FLIP_RATE_RANGE))
            noisy = gr.degrade(clean, noise, rng=rng)
            # The chain has a restoration's initial state, so the table is trained for that state.
            draw = gr.restore(noisy, prior, noise, estimator="sample", sweeps=100, rng=rng)
            count_difference += count_patterns(draw.image) - count_patterns(clean)
        gradient = design.T @ count_difference - WEIGHT_DECAY * weights
        momentum += 0.2 * (gradient - momentum)
        second_moment += max(0.01, 1 / step) * (gradient**2 - second_moment)
        step_size = LEARNING_RATE * min(1, 2.05 - 2 * step / step_count)
        weights += step_size * momentum / (np.sqrt(second_moment) + 1)
        if (averaged_count := step - 3 * step_count // 4) > 0:
            average += (weights - average) / averaged_count
    table = ising + design @ average
    return (table - table[0]).astype(np.float16)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    package_path = Path(gr.__file__).parent / "fields" / "priors" / "patterns.npz"
    parser.add_argument("-o", "--output", default=package_path, help="default: the package's file")
    parser.add_argument("--steps", type=int, default=3000, help="gradient steps for each style")
    parser.add_argument("--seed", type=int, default=0, help="seed of the drawings and the noise")
    arguments = parser.parse_args()
    tables = {style: train_table(style, arguments.steps, arguments.seed) for style in GENERATORS}
    np.savez_compressed(arguments.output, **tables)
