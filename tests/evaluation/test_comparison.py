import csv
import functools
import io
import re
import shutil
import subprocess
import xml.etree.ElementTree as ET
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage.restoration import denoise_tv_chambolle

import gemanrestore as gr
from gemanrestore.evaluation import Comparison, Entry

SPECIAL_NAME = r"=a_b $x^{$ 5% <i>&|\ #1"


@pytest.fixture(scope="module")
def pair(root):
    clean = gr.read_image(root / "images/horse.png")[::4, ::4]
    return gr.degrade(clean, gr.Flip(0.15), rng=0), clean


@pytest.fixture(scope="module")
def comparison(pair):
    return gr.compare(*pair, priors=[gr.Ising(0.1)], others={SPECIAL_NAME: pair[1] > 0}, rng=0)


def test_compare_scores_each_entry_against_reference(comparison, pair):
    noisy, clean = pair
    assert {"noisy", "automatic", "median", "opening and closing"} < {
        entry.name for entry in comparison.entries
    }
    for entry in comparison.entries:
        assert entry.scores["wrong_pixels"] == np.sum((entry.image > 0) != (clean > 0))
        assert entry.name == SPECIAL_NAME or np.isin(entry.image, (0, 255)).all()
    np.testing.assert_array_equal(comparison["automatic"].image, gr.restore(noisy, rng=0).image)
    requested = comparison["Ising(beta=0.1)"].restoration
    assert (requested.prior.beta, requested.noise) == (
        0.1,
        comparison["automatic"].restoration.noise,
    )


def test_compare_tunes_median_size(comparison, pair):
    noisy, clean = pair
    error_counts = {
        size: np.sum(ndimage.median_filter(noisy, size) != clean) for size in (3, 5, 7, 9)
    }
    assert comparison["median"].settings == f"size={min(error_counts, key=error_counts.get)}"
    assert comparison["median"].scores["wrong_pixels"] == min(error_counts.values())
    assert "tuned against the reference" in comparison.table()


def test_compare_omits_scores_without_reference(pair):
    comparison = gr.compare(pair[0], filters=["Median", "TV"], rng=0)
    assert comparison.table().split()[:4] == ["method", "time", "(s)", "settings"]
    assert [entry.name for entry in comparison.entries[-2:]] == ["median", "total variation"]
    assert "default settings" in comparison.note
    with pytest.raises(ValueError, match="need a reference"):
        comparison.figure(errors=True)


def test_table_escapes_method_names(comparison):
    rows = list(csv.DictReader(io.StringIO(comparison.table("csv"))))
    assert next(row for row in rows if row["method"] == f"'{SPECIAL_NAME}")["wrong_pixels"] == "0"
    assert r"=a\_b \$x^{\$ 5% \<i\>\&\|\\ #1" in comparison.table("markdown")
    assert (
        r"=a\_b \$x\textasciicircum{}\{\$ 5\% \textless{}i\textgreater{}\&\textbar{}"
        r"\textbackslash{} \#1"
    ) in comparison.table("latex")
    subset = replace(comparison, entries=(*comparison.entries[:2], comparison[SPECIAL_NAME]))
    assert "&lt;i&gt;" in subset._repr_html_()


def test_figure_uses_one_display_range_and_literal_titles(comparison, pair, tmp_path):
    figure = comparison.figure(zoom=(30, 50))
    images = [ax.images[0] for ax in figure.axes]
    assert len(images) == 2 * (len(comparison.entries) + 1)
    assert {(image.get_clim(), image.get_interpolation()) for image in images} == {((0, 1), "none")}
    np.testing.assert_array_equal(images[3].get_array(), pair[0][23:37, 36:64] / 255)
    gr.plots.save_figure(tmp_path / "a.svg", figure)
    assert ET.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")
    assert SPECIAL_NAME in [text.get_text() for text in figure.texts]


def test_figure_error_maps_mark_misclassified_pixels(comparison):
    maps = comparison.figure(errors=True).axes[5::3]
    for ax, entry in zip(maps, comparison.entries, strict=True):
        assert ax.images[0].get_array().sum() == pytest.approx(entry.scores["wrong_pixels"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": np.zeros((3, 3))}, "must match"),
        ({"filters": ["sharpen"]}, "no filter 'sharpen'"),
        ({"prior": gr.Ising()}, r"priors=\["),
        ({"reference": np.zeros((82, 100, 3))}, "grey; got shape"),
        ({"reference": np.full((82, 100), np.nan)}, "must be finite"),
        ({"priors": gr.Ising}, "priors must hold priors"),
        ({"priors": "ising"}, "priors must hold priors.*'ising'"),
        ({"priors": {"a": gr.Flip(0.1)}}, "priors must hold priors"),
        ({"filters": 3}, "filters must be names"),
        ({"filters": ["median3"]}, "no filter 'median3'"),
        ({"filters": ["median:4"]}, "size of 'median' must be an odd integer"),
        ({"filters": ["median:3,5"]}, "'median' takes size; got '3,5'"),
        ({"filters": ["tv:-1"]}, "weight of 'total variation' must be a positive"),
        ({"filters": ["tv:strong"]}, "positive number; got 'strong'"),
        ({"filters": ["bilateral:1000"]}, "sigma_spatial of 'bilateral' must be a number from"),
        ({"filters": ["opening and closing:star"]}, "max_element .* must be one of"),
        ({"others": [np.eye(3)]}, "others must map"),
        ({"others": {"external": np.eye(3)}}, "the image 'external' must match"),
        ({"missing": np.eye(3)}, "missing"),
    ],
)
def test_compare_rejects_invalid_arguments_before_restoring(pair, options, message, monkeypatch):
    monkeypatch.setattr("gemanrestore.evaluation.comparison.restore", pytest.fail)
    with pytest.raises(ValueError, match=message):
        gr.compare(pair[0], **options)


@functools.cache
def compare_under_gaussian_noise(path):
    clean = gr.read_image(path)[::4, ::4]
    return gr.compare(gr.degrade(clean, gr.Gaussian(30), rng=0), clean, rng=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["camera", "colour", "shapes"])
def test_compare_methods_improve_on_noisy_input(root, name):
    comparison = compare_under_gaussian_noise(root / f"images/{name}.png")
    noisy, *methods = comparison.entries
    assert ("psnr" in noisy.scores) == (name != "shapes")
    key, sign = ("wrong_pixels", -1) if name == "shapes" else ("psnr", 1)
    for entry in methods:
        assert sign * entry.scores[key] > sign * noisy.scores[key], entry
        if entry.name != "adaptive median":  # which the next test checks
            assert entry.scores["ssim"] > noisy.scores["ssim"], entry
    assert comparison.figure(errors=True)._repr_png_().startswith(b"\x89PNG")


def expect_ssim_loss(name, before, after):
    reason = f"a filter for impulses lowers SSIM under Gaussian noise, from {before} to {after}"
    mark = pytest.mark.xfail(raises=AssertionError, strict=True, reason=reason)
    return pytest.param(name, marks=mark)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        expect_ssim_loss("camera", 0.4756, 0.4720),
        expect_ssim_loss("colour", 0.5730, 0.5685),
        "shapes",
    ],
)
def test_compare_adaptive_median_improves_ssim(root, name):
    comparison = compare_under_gaussian_noise(root / f"images/{name}.png")
    assert comparison["adaptive median"].scores["ssim"] > comparison["noisy"].scores["ssim"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "image",
    [
        np.ones((1, 1), bool),
        np.full((9, 9), 7),
        np.eye(1, 30),
        np.where(np.eye(9), np.nan, np.tri(9)),
    ],
)
def test_compare_accepts_degenerate_images(image):
    comparison = gr.compare(image, np.nan_to_num(image), rng=0)
    assert all(np.isfinite(entry.image).all() for entry in comparison.entries[1:])
    assert comparison.figure(errors=True)._repr_png_().startswith(b"\x89PNG")


MODEL = {"noise": gr.Flip(0.15), "sweeps": 10, "rng": 0}


def test_compare_accepts_single_prior(pair):
    comparison = gr.compare(*pair, priors=gr.Ising(0.3), filters=[], **MODEL)
    assert comparison["Ising(beta=0.3)"].restoration.prior.beta == 0.3


def test_compare_keeps_specified_filter_parameters(pair):
    noisy, clean = pair
    filters = ["median:9", "median:size=3", "median:9", "tv:51", "bilateral:sigma_range=25.5"]
    comparison = gr.compare(noisy, clean, filters=filters, **MODEL)
    for size in (3, 9):
        expected = ndimage.median_filter(noisy, size)
        np.testing.assert_array_equal(comparison[f"median (size={size})"].image, expected)
    assert sum(entry.name.startswith("median") for entry in comparison.entries) == 2
    expected = 255 * (denoise_tv_chambolle(noisy / 255, 0.2, 0, 100) > 0.5)
    assert np.mean(comparison["total variation"].image != expected) < 0.001
    assert comparison["total variation"].settings == "weight=51"
    assert comparison["bilateral"].settings.endswith("sigma_range=25.5")
    assert "specified were kept" in comparison.note


def test_compare_gives_mask_to_filters(pair):
    noisy, clean = pair
    mask = np.random.default_rng(0).random(noisy.shape) < 0.5
    corrupted = np.where(mask, 77, noisy).astype(np.uint8)
    indices = ndimage.distance_transform_edt(mask, return_distances=False, return_indices=True)
    expected = ndimage.median_filter(noisy[tuple(indices)], 5)
    cases = [
        (corrupted, mask),
        (np.ma.array(corrupted, mask=mask), None),
        (np.where(mask, np.nan, noisy), None),
    ]
    for image, missing in cases:
        comparison = gr.compare(image, clean, filters="median:5", missing=missing, **MODEL)
        np.testing.assert_array_equal(comparison["median"].image, expected)
        assert comparison["automatic"].scores["wrong_fraction"] < 0.1


def test_compare_excludes_masked_reference_pixels(pair):
    noisy, clean = pair
    mask = np.indices(clean.shape)[1] >= 30
    reference = np.ma.array(np.where(mask, noisy, clean), mask=mask)  # unmasked, it favours size 3
    comparison = gr.compare(noisy, reference, filters="median", **MODEL)
    counts = [np.sum((ndimage.median_filter(noisy, n) != clean)[~mask]) for n in (3, 5, 7, 9)]
    assert comparison["median"].scores["wrong_pixels"] == min(counts)
    assert comparison.figure(errors=True)._repr_png_().startswith(b"\x89PNG")


def test_compare_applies_pil_palette(pair):
    indexed = Image.fromarray((pair[0] == 0).astype(np.uint8)).convert("P")
    indexed.putpalette([255, 255, 255, 0, 0, 0])
    comparison = gr.compare(indexed, Image.fromarray(pair[1]), filters=[], **MODEL)
    np.testing.assert_array_equal(comparison["noisy"].image, pair[0])


def test_compare_warns_of_inverted_reference(comparison, pair):
    inverted = gr.compare(pair[0], 255 - pair[1], filters=[], **MODEL)
    assert "appears to be inverted" in inverted.table()
    assert "inverted" not in comparison.table()


def test_compare_scores_ssim_of_labels_independently_of_encoding(pair):
    noisy, clean = pair
    comparison = gr.compare(noisy // 255, clean // 255, filters=[], **MODEL)
    assert comparison["noisy"].scores["ssim"] == pytest.approx(gr.evaluation.ssim(noisy, clean))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("channel_count", "axis", "channel_axis"), [(3, 0, "auto"), (6, 2, "auto"), (4, 2, -1)]
)
def test_compare_restores_and_scores_every_channel(channel_count, axis, channel_axis):
    clean = np.stack([np.tri(32, 40, dtype=bool)] * channel_count, axis)
    is_flipped = np.random.default_rng(0).random(clean.shape) < 0.1
    np.moveaxis(is_flipped, axis, 0)[:-2] = False  # only the last two channels have noise
    noisy = clean ^ is_flipped
    comparison = gr.compare(noisy, clean, filters="median", channel_axis=channel_axis, rng=0)
    for entry in comparison.entries:
        assert entry.scores["wrong_pixels"] == (entry.image != clean).any(axis).sum()
    assert comparison["median"].scores["wrong_fraction"] < 0.1
    assert comparison.figure(errors=True).axes[0].images[0].get_array().shape == (32, 40, 3)


@pytest.mark.slow
def test_compare_inverts_sensor_for_filters(pair):
    clean = np.where(pair[1], 200.0, 50.0)
    noisy = gr.degrade(clean, gr.Gaussian(1), sensor=np.sqrt, rng=0)
    comparison = gr.compare(noisy, clean, filters="median", sensor=np.sqrt, sweeps=10, rng=0)
    assert comparison["median"].scores["wrong_fraction"] < 0.02


@pytest.mark.slow
def test_compare_deconvolves_in_wiener_row(root):
    clean, blur = (
        gr.read_image(root / "images/camera.png")[80:176, 200:296],
        gr.gaussian_kernel(1.5),
    )
    noisy = gr.degrade(clean, gr.Gaussian(2), blur=blur, rng=0)
    options = {"noise": gr.Gaussian(2), "filters": "Wiener", "sweeps": 4, "rng": 0}
    local_psnr = gr.compare(noisy, clean, **options)["Wiener"].scores["psnr"]
    for reference in (clean, None):
        wiener = gr.compare(noisy, reference, blur=blur, **options)["Wiener"]
        assert wiener.settings.startswith("balance=")
        assert gr.evaluation.psnr(wiener.image, clean) > local_psnr + 1


def create_comparison(*names):
    return Comparison(tuple(Entry(name, np.eye(2)) for name in names), None, "", 0)


@pytest.mark.parametrize("name", ["a;=1+1;", "a; @x", 'a;"=1"', "a\t+1+1", "a\n-A1", "=1;=2"])
def test_table_csv_has_no_formula_under_any_delimiter(name):
    text = create_comparison(name).table("csv")
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not any(re.match(r'[\s"]*[-=+@]', cell) for cell in cells)
    assert not re.search(r'[;\t\n][\s"]*[-=+@]', text)
    assert next(csv.DictReader(io.StringIO(text)))["method"].replace("'", "") == name


@pytest.mark.slow
@pytest.mark.parametrize(
    "names",
    [[SPECIAL_NAME], ["Αθήνα λ"], ["медиана Ґї"], ["þą e\u0301"], ["Ωμέγα", "фильтр", "Größe"]],
)
def test_table_latex_compiles_with_stated_preamble(names, tmp_path):
    packages = ["textalpha.sty", "t2aenc.def"]
    if not shutil.which("pdflatex") or subprocess.run(["kpsewhich", *packages]).returncode:
        pytest.skip("pdflatex with Greek and Cyrillic support is not installed")
    table = create_comparison(*names).table("latex")
    preamble = "".join(re.findall(r"^% .*preamble: (.*)", table, re.MULTILINE))
    assert bool(preamble) != "".join(names).isascii()
    document = rf"\documentclass{{article}}{preamble}\begin{{document}}{table}\end{{document}}"
    (tmp_path / "table.tex").write_text(document, encoding="utf-8")
    argv = ["pdflatex", "-interaction=nonstopmode", "table.tex"]
    process = subprocess.run(argv, cwd=tmp_path, capture_output=True)
    assert process.returncode == 0, process.stdout
    assert b"Missing character" not in (tmp_path / "table.log").read_bytes()


@pytest.mark.parametrize(("name", "characters"), [("中值 λ", "中 值"), ("фильтр þ", "þ")])
def test_table_latex_names_characters_that_pdflatex_lacks(name, characters):
    first_line = create_comparison(name).table("latex").splitlines()[0]
    assert first_line.startswith("% Compile with XeLaTeX") and first_line.endswith(characters)
