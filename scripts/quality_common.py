"""The row type, the test images and the peers that the sections of `quality.py` share."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from geman_experiments import draw_rectangles
from scipy import ndimage
from skimage import data, filters

import gemanrestore as gr

ROOT = Path(__file__).resolve().parents[1]


class Measurement(NamedTuple):
    """One row of the Markdown table."""

    case: str
    unit: str
    value: float
    peer_name: str = ""
    peer_value: float = np.nan

    def __str__(self) -> str:
        peer = f"{self.peer_name} {self.peer_value:.4g}" if self.peer_name else ""
        return f"| {self.case} | {self.unit} | {self.value:.4g} | {peer} |"


def compute_error_percent(image: np.ndarray, clean: np.ndarray) -> float:
    return 100 * float(np.mean(image != clean))


def solve_graph_cut(noisy: np.ndarray, coupling: float, diagonal_weight: float = 0) -> np.ndarray:
    """Return the exact MAP estimate of a binary image.

    A changed pixel costs 1, an unequal pair of neighbours `coupling`, and an unequal diagonal pair
    ``coupling * diagonal_weight``.
    """
    import maxflow

    graph = maxflow.Graph[float]()
    nodes = graph.add_grid_nodes(noisy.shape)
    structure = np.array([[0, 0, 0], [0, 0, 1], [diagonal_weight, 1, diagonal_weight]])
    graph.add_grid_edges(nodes, coupling, structure=structure, symmetric=True)
    graph.add_grid_tedges(nodes, 1.0 * noisy, 1.0 - noisy)
    graph.maxflow()
    return ~graph.get_grid_segments(nodes)


def load_binary_images() -> dict[str, np.ndarray]:
    def binarize(image: np.ndarray) -> np.ndarray:
        return image > filters.threshold_sauvola(image, 25)

    return {
        "horse": data.horse(),
        "small print": binarize(data.page()),
        "handwriting": binarize(data.text()),
        "large print": gr.read_image(ROOT / "images" / "text.png") > 0,
        "blobs": data.binary_blobs(256, 0.1, rng=5),
        "coins": ndimage.gaussian_filter(data.coins(), 1) > 120,
        "disc": np.hypot(*np.ogrid[-130:170, -160:140]) < 100,
        "rectangles": draw_rectangles().repeat(4, 0).repeat(4, 1) > 2,
    }
