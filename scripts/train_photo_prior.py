"""Learn the tables of `PhotoPrior`: ``python scripts/train_photo_prior.py [-o TABLE.npz]``.

The potentials maximize log p(clean | noisy) by contrastive divergence: the gradient is the cliques'
statistics on a clean crop, minus those after a few sweeps of the posterior that start from it. One
table is learned for a typical contrast, and adapted to lower and higher contrasts. A last phase
fine-tunes on more varied images, with missing pixels, so that the tails are calibrated.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import color, data, transform
from tqdm import trange

from gemanrestore.fields.photo import table
from gemanrestore.fields.photo.data_terms import PointwiseLikelihood
from gemanrestore.fields.photo.labels import UNSET_LABEL, sample_labels
from gemanrestore.fields.photo.pixels import sample_pixels
from gemanrestore.fields.photo.prior import get_colour_basis, measure_contrast
from gemanrestore.fields.photo.sampler import LABEL_PERIOD
from gemanrestore.fields.photo.state import FieldState, RandomStream
from gemanrestore.fields.photo.table import CELLS_PER_SIDE, CLIQUE_AREA, CLIQUE_SIDE, STRIDE
from gemanrestore.rng import create_generator

# scikit-image's photographs, with sampling weights. `camera` resembles a test image, so is unused.
PHOTOGRAPH_WEIGHTS = {
    "astronaut": 6,
    "coffee": 4,
    "rocket": 2,
    "chelsea": 1.5,
    "immunohistochemistry": 0.7,
    "brick": 1.5,
    "grass": 0.4,
    "gravel": 0.6,
    "text": 0.4,
}
GRAPHIC_COUNT, GRAPHIC_FRACTION = 40, 0.107  # their total weight, relative to the photographs'
COMPONENT_COUNT = 32
BATCH_SIZE, CROP_SIDE, SWEEP_COUNT = 8, 46, 12  # for one update


class TrainingStage(NamedTuple):
    """The settings for one table."""

    contrast: float  # in units of the grain
    initial_contrast: float | None  # of the table that initializes this one
    update_count: int
    learning_rate: float
    max_eigenvalue: float | None = None  # of Q
    masked_count: int = 0  # crops with missing pixels, in each batch


STAGES = [
    TrainingStage(2.5, None, 10000, 0.003),
    TrainingStage(1.2, 2.5, 1000, 0.0015, max_eigenvalue=1.0),
    TrainingStage(7.0, 2.5, 1500, 0.004),
    TrainingStage(20.0, 7.0, 1200, 0.004),
]
FINE_TUNING_STAGES = [
    TrainingStage(2.5, 2.5, 600, 0.002, masked_count=3),
    TrainingStage(7.0, 7.0, 600, 0.004, masked_count=4),
]


def load_bundled_photographs(rng):
    """Yield scikit-image's photographs at several scales and angles, with their weights."""
    for name, weight in PHOTOGRAPH_WEIGHTS.items():
        photograph = getattr(data, name)() / 255
        grey = color.rgb2gray(photograph) if photograph.ndim == 3 else photograph
        for zoom in (1, 0.85, 0.7, 0.55, 0.42, 0.3):
            for angle in (0, 0) if zoom == 1 else (0, rng.uniform(5, 45)):
                image = ndimage.rotate(grey, angle, reshape=False, mode="reflect")
                image = ndimage.gaussian_filter(image, 0.25 * (1 / zoom - 1))
                yield transform.rescale(image, zoom, order=3, anti_aliasing=False), weight * zoom


def load_photographs(directory):
    """Yield a directory's JPEG files with a weight of 1. Every tenth is held out for validation."""
    for index, path in enumerate(sorted(directory.glob("*.jpg"))):
        if index % 10:
            yield np.asarray(Image.open(path).convert("L"), np.float32), 1


def draw_graphic(rng, side=128, supersampling=4):
    """Return anti-aliased lines, rectangles and dots on a constant background."""
    image = Image.new("F", (side * supersampling,) * 2)
    canvas, max_length = ImageDraw.Draw(image), rng.choice([3, 8, 60])
    for _ in range(round(np.exp(rng.uniform(3, 6)))):
        start, size = rng.integers(side, size=2), rng.integers(max_length, size=2) + 1
        box = (supersampling * np.append(start, start + size) - [0, 0, 1, 1]).tolist()
        value, width = rng.uniform(0.3, 1), int(rng.integers(3, 8))
        match rng.integers(3):
            case 0:
                canvas.line(box, value, width)
            case 1:
                canvas.rectangle(box, outline=value, width=supersampling)
            case _:
                canvas.circle(box[:2], width, value)
    return np.asarray(image.reduce(supersampling))


class TrainingSet:
    """Grey images, each normalized to a contrast of 1, with sampling weights."""

    def __init__(self, weighted_images, rng):
        images, weights = zip(*weighted_images, strict=True)
        self.images = [np.float32((x - x.mean()) / measure_contrast(x)) for x in images]
        self.rng, self.probabilities = rng, np.array(weights) / sum(weights)

    def sample_crops(self, crop_count, side, contrast):
        """Return square crops, stacked vertically, at about `contrast` and with a grain of 1."""
        rng, crops = self.rng, []
        for index in rng.choice(len(self.images), crop_count, p=self.probabilities):
            top, left = rng.integers(np.array(self.images[index].shape) - side + 1)
            crop = self.images[index][top : top + side, left : left + side]
            crops.append(crop.T if rng.random() < 0.5 else crop)
        gains = contrast * np.exp(rng.uniform(-0.5, 0.5, (crop_count, 1, 1)))
        field = gains * crops + rng.standard_normal((crop_count, side, side))
        return np.float32(field).reshape(1, -1, side)


class CropBatch:
    """A vertical stack of crops, with their labels. No clique spans two crops."""

    def __init__(self, field, factors, biases, rng):
        cells_per_crop, border = field.shape[2] // STRIDE, CELLS_PER_SIDE - 1
        rows = np.arange(field.shape[1] // STRIDE).reshape(-1, cells_per_crop)
        self.rng, self.clique_rows = rng, rows[:, :-border].ravel()
        free_rows = rows[:, border:-border].ravel()
        self.cell_rows = free_rows[np.argsort(free_rows % CELLS_PER_SIDE, kind="stable")]
        labels = np.zeros((1, rows.size, cells_per_crop - border), np.uint8)
        potentials = table.CliquePotentials.from_factors(factors[None], biases[None])
        self.state = FieldState(field, potentials, labels, np.zeros(rows.size))

    def degrade(self, masked_count):
        """Return the crops' likelihood under Gaussian noise, with one sigma for each crop.

        The first `masked_count` crops have less noise, and missing pixels or missing blocks.
        """
        rng, field, zeros = self.rng, self.state.field, np.zeros(BATCH_SIZE + 1, np.float32)
        # A pixel's status is the index of its crop, or BATCH_SIZE if it is missing.
        status = np.arange(BATCH_SIZE, dtype=np.uint8).repeat(CROP_SIDE**2).reshape(field.shape)
        sigmas = rng.uniform(2, 5, BATCH_SIZE)
        sigmas[:masked_count] *= rng.uniform(0.1, 1, masked_count)
        noisy = np.float32(rng.normal(field, sigmas[status]))
        for crop_status in status.reshape(-1, CROP_SIDE, CROP_SIDE)[:masked_count]:
            blocks = np.arange(CROP_SIDE) // rng.choice([1, 6, 10])
            is_missing = rng.random(crop_status.shape) < rng.uniform(0.2, 0.7)
            crop_status[is_missing[np.ix_(blocks, blocks)]] = BATCH_SIZE
        precisions = np.float32(np.append(sigmas**-2, 0))
        return PointwiseLikelihood(noisy, status, precisions, zeros, zeros, zeros, zeros[0])

    def update_labels(self, subset=slice(None)):
        rows = self.clique_rows[subset].copy()
        self.state.labels[0, rows] = UNSET_LABEL  # so that the draws are independent
        sample_labels(self.state, rows, 1.0, self._create_stream())

    def update_pixels(self, likelihood):
        stream = self._create_stream()
        sample_pixels(self.state, get_colour_basis(1), likelihood, 1.8, self.cell_rows, 1.0, stream)

    def compute_statistics(self):
        windows = sliding_window_view(self.state.field[0], (CLIQUE_SIDE,) * 2)[::STRIDE, ::STRIDE]
        cliques = windows[self.clique_rows].reshape(-1, CLIQUE_AREA)
        return compute_statistics(cliques, self.state.labels[0, self.clique_rows].ravel())

    def _create_stream(self):
        return RandomStream(self.rng.integers(2**64, dtype=np.uint64), 0, 0, 0)


def compute_statistics(cliques, labels):
    """Return each component's clique count and sum of u u', with the reflections undone."""
    cliques = cliques - cliques.mean(axis=1, keepdims=True)
    for reflection in range(1, 4):
        is_selected = labels % 4 == reflection
        cliques[is_selected] = cliques[is_selected][:, table.REFLECTIONS[reflection]]
    groups = [cliques[labels // 4 == component] for component in range(COMPONENT_COUNT)]
    return np.float32([len(group) for group in groups]), np.array([g.T @ g for g in groups])


def initialize_parameters(training_set, contrast):
    """Fit a Gaussian mixture to single cliques, from classes by variance and orientation."""
    field = training_set.sample_crops(60000, CLIQUE_SIDE, contrast)
    cliques = field.reshape(-1, CLIQUE_SIDE, CLIQUE_SIDE)
    row_gradient, column_gradient = np.gradient(cliques, axis=(1, 2))
    angle = np.angle(np.sum((column_gradient + 1j * row_gradient) ** 2, axis=(1, 2)))
    rank = cliques.var(axis=(1, 2)).argsort().argsort() / len(cliques)
    orientation = np.rint(abs(angle) / np.pi * 9).astype(int)
    components = np.where(
        rank < 0.46, rank // 0.23, 2 + 10 * ((rank - 0.46) // 0.1801) + orientation
    )
    labels = 4 * components.astype(int) + (angle < 0)
    counts, moments = compute_statistics(cliques.reshape(-1, CLIQUE_AREA), labels)
    for _ in range(10):
        covariances = (moments + 30 * np.eye(CLIQUE_AREA)) / (counts[:, None, None] + 20)
        factors = np.linalg.cholesky(np.linalg.inv(covariances + 1 / CLIQUE_AREA))
        biases = np.log(counts + 1) + np.linalg.slogdet(factors)[1]
        batch = CropBatch(field, factors, biases, training_set.rng)
        batch.update_labels()
        counts, moments = batch.compute_statistics()
    weight = 1.5 / CELLS_PER_SIDE**2  # a pixel's precision is divided among its cliques
    return np.float32(factors * weight**0.5), np.float32((biases - biases.max()) * weight)


class Adam:
    """The optimizer of Kingma and Ba (2015), with a learning rate of 1."""

    def __init__(self):
        self.mean = self.mean_square = self.step_count = 0

    def compute_step(self, gradient):
        self.step_count += 1
        self.mean = 0.9 * self.mean + 0.1 * gradient
        self.mean_square = 0.99 * self.mean_square + 0.01 * gradient**2
        return self.mean / (np.sqrt(self.mean_square / (1 - 0.99**self.step_count)) + 1e-8)


def clip_eigenvalues(factors, maximum):
    """Bound each Q's eigenvalues. At low contrast, larger ones fit the grain and slow mixing."""
    values, vectors = np.linalg.eigh(factors @ factors.mT)
    return vectors * np.sqrt(maximum / np.maximum(values, maximum))[:, None] @ vectors.mT @ factors


def train_table(training_set, stage, factors, biases):
    """Return `factors` and `biases` after the updates of `stage`."""
    factor_optimizer, bias_optimizer = Adam(), Adam()
    running_counts = running_moments = 0
    for update in trange(stage.update_count, desc=f"contrast {stage.contrast}", mininterval=5):
        factors = factors - factors.mean(axis=1, keepdims=True)
        field = training_set.sample_crops(BATCH_SIZE, CROP_SIDE, stage.contrast)
        batch = CropBatch(field, factors, biases, training_set.rng)
        likelihood = batch.degrade(stage.masked_count)
        batch.update_labels()
        clean_counts, clean_moments = batch.compute_statistics()
        batch.update_pixels(likelihood)
        for sweep in range(1, SWEEP_COUNT):
            batch.update_labels(slice(sweep % LABEL_PERIOD, None, LABEL_PERIOD))
            batch.update_pixels(likelihood)
        batch.update_labels()
        counts, moments = batch.compute_statistics()

        # A change of Q is offset in b, using the component's covariance, so that the component's
        # frequency is unchanged. Steps multiply L, so that all directions learn at the same rate.
        running_counts = 0.98 * running_counts + counts
        running_moments = 0.98 * running_moments + moments
        covariances = running_moments / (running_counts[:, None, None] + 1e-6)
        bias_gradient = clean_counts - counts
        excess = clean_moments - moments - covariances * bias_gradient[:, None, None]
        decay = 1.3 * (1 - update / stage.update_count) + 0.005
        rate = stage.learning_rate * min(1, (update + 1) / 20, decay)
        change = rate * factors @ factor_optimizer.compute_step(-factors.mT @ excess @ factors)
        if update % 10 == 0 and stage.max_eigenvalue:
            change = clip_eigenvalues(factors + change, stage.max_eigenvalue) - factors
        offset = np.sum(covariances @ (factors + change / 2) * change, axis=(1, 2))
        factors = factors + change
        biases = biases + 4 * rate * bias_optimizer.compute_step(bias_gradient) + offset
    return factors, biases - biases.max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    shipped_path = Path(table.__file__).with_suffix(".npz")
    parser.add_argument("-o", "--output", default=shipped_path, help="default: the package's file")
    parser.add_argument("--effort", type=float, default=1, help="scales the number of updates")
    parser.add_argument(
        "--photographs",
        type=Path,
        metavar="DIRECTORY",
        help="JPEG files for fine-tuning (default: scikit-image's photographs)",
    )
    arguments = parser.parse_args()
    rng, tables = create_generator(0, "training"), {}
    bundled = list(load_bundled_photographs(rng))
    photographs = (
        list(load_photographs(arguments.photographs)) if arguments.photographs else bundled
    )
    if not photographs:
        parser.error(f"--photographs requires at least two .jpg files in {arguments.photographs}")
    graphic_weight = GRAPHIC_FRACTION * sum(weight for _, weight in photographs) / GRAPHIC_COUNT
    graphics = [(draw_graphic(rng), graphic_weight) for _ in range(GRAPHIC_COUNT)]
    for images, stages in (bundled, STAGES), (photographs + graphics, FINE_TUNING_STAGES):
        training_set = TrainingSet(images, rng)
        for stage in stages:
            initial = tables.get(stage.initial_contrast)
            initial = initial or initialize_parameters(training_set, stage.contrast)
            scaled_stage = stage._replace(update_count=round(stage.update_count * arguments.effort))
            tables[stage.contrast] = train_table(training_set, scaled_stage, *initial)
    contrasts = sorted(tables)
    factors, biases = zip(*(tables[contrast] for contrast in contrasts), strict=True)
    np.savez(arguments.output, contrasts=contrasts, factors=np.float16(factors), biases=biases)


if __name__ == "__main__":
    main()
