import json

import numpy as np
import pytest
from scipy import ndimage

import gemanrestore as gr

CLEAN = np.tri(48, dtype=np.uint8) * 255
NOISY = np.where(np.random.default_rng(0).random(CLEAN.shape) < 0.1, 255 - CLEAN, CLEAN)
ARGV = ["compare", "noisy.png", "--noise", "flip:0.1", "--sweeps", 10, "--seed", 0]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gr.write_image("clean.png", CLEAN)
    gr.write_image("noisy.png", NOISY)
    gr.write_image("colour.png", np.dstack([CLEAN, CLEAN, NOISY]))
    return tmp_path


def parse_methods(stdout):
    return {row["method"]: row for row in json.loads(stdout)["methods"]}


def test_compare_parses_filter_parameters(command):
    filters = "Median:7,bilateral:1,50,wiener:size=3,noise-std=20,tv"
    _, stdout, _ = command(*ARGV, "--reference", "clean.png", "--filters", filters, "--json")
    methods = parse_methods(stdout)
    assert methods["median"]["wrong_pixels"] == np.sum(ndimage.median_filter(NOISY, 7) != CLEAN)
    assert methods["bilateral"]["settings"] == "sigma_spatial=1, sigma_range=50"
    assert methods["Wiener"]["settings"] == "size=3, noise_std=20"
    assert "total variation" in methods


def test_compare_passes_mask_to_filters(command):
    mask = np.zeros_like(CLEAN)
    mask[26:44, 4:22] = 255
    gr.write_image("mask.png", mask)
    gr.write_image("noisy.png", np.where(mask, 0, CLEAN).astype(np.uint8))
    argv = [*ARGV, "--reference", "clean.png", "--filters", "median", "--json"]
    assert parse_methods(command(*argv)[1])["median"]["wrong_pixels"] > 100
    assert parse_methods(command(*argv, "--missing", "mask.png")[1])["median"]["wrong_pixels"] < 5


def test_compare_warns_of_inverted_reference(command):
    gr.write_image("clean.png", 255 - CLEAN)
    argv = [*ARGV, "--reference", "clean.png", "--filters", "none", "--json"]
    assert "--invert-reference" in command(*argv)[2]
    _, stdout, stderr = command(*argv, "--invert-reference")
    assert not stderr
    assert parse_methods(stdout)["noisy"]["wrong_pixels"] == np.sum(NOISY != CLEAN)


def test_compare_passes_display_flags_to_figure(command, monkeypatch):
    figures = []
    monkeypatch.setattr(gr.plots, "save_figure", lambda _, figure: figures.append(figure))
    command(
        *ARGV, "--filters", "none", "-o", "f.png", "--display-range=-255,255", "--invert-display"
    )
    np.testing.assert_array_equal(figures[0].axes[0].images[0].get_array(), np.where(NOISY, 0, 0.5))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--figure f.png --zoom 3,48", "the column of zoom"),
        ("--figure f.png --display-range 5,1", "BLACK < WHITE"),
        ("--figure f.png --display-range 5", "BLACK < WHITE"),
        ("--invert-display", "require --figure"),
        ("--figure absent/f.png", "absent"),
        ("--filters median:2", "odd integer"),
        ("--filters median,sharpen", "no filter 'sharpen'"),
        ("--prior sing", "unknown prior"),
        ("--reference colour.png", "grey; got shape (48, 48, 3)"),
        ("--also colour.png", "'colour.png' must match"),
        ("--missing absent.png", "absent.png"),
    ],
)
def test_compare_rejects_invalid_flags_before_restoring(command, monkeypatch, flags, message):
    monkeypatch.setattr("gemanrestore.evaluation.comparison.restore", pytest.fail)
    status, stdout, stderr = command(*ARGV, *flags.split())
    assert (status, stdout, stderr.count("\n")) == (2, "", 1)
    assert message in stderr
