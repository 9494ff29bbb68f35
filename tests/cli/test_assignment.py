"""The commands of a whole assignment: degrade, batches and compare."""

import json

import numpy as np
import pytest

import gemanrestore as gr

CLEAN = np.tri(48, dtype=np.uint8) * 255


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    for name in ("clean.png", "in/a.png", "in/c.csv"):
        gr.write_image(name, CLEAN)
    (tmp_path / "in/b.png").write_text("not an image")
    return tmp_path


def test_degrade_reports_reproducible_seed(command):
    status, stdout, _ = command(
        "degrade", "clean.png", "-o", "a.png", "--noise", "flip:0.2", "--json"
    )
    report, noisy = json.loads(stdout), gr.read_image("a.png")
    assert (status, report["changed"]) == (0, np.sum(noisy != CLEAN))
    np.testing.assert_array_equal(noisy, gr.degrade(CLEAN, gr.Flip(0.2), rng=report["seed"]))


def test_degrade_float_flag_keeps_floats(command):
    command("degrade", "clean.png", "-o", "a.tif", "--noise", "gaussian:20", "--float", "--seed", 0)
    assert np.std(gr.read_image("a.tif") - CLEAN) == pytest.approx(20, rel=0.05)


@pytest.mark.parametrize(
    "argv",
    [["degrade"], ["restore", "--prior", "ising:1", "--sweeps", "20"]],
    ids=lambda argv: argv[0],
)
def test_batch_continues_after_invalid_file(command, working_directory, argv):
    status, stdout, stderr = command(*argv, "in", "-o", "out", "--noise", "flip:0.1", "--json")
    assert status == 2
    assert ["error" in report for report in json.loads(stdout)] == [False, True, False]
    assert "b.png is not a PNG" in stderr and "1 of 3 files failed" in stderr
    assert sorted(path.name for path in (working_directory / "out").iterdir()) == ["a.png", "c.csv"]


def test_degrade_writes_single_input_to_directory(command, working_directory):
    command("degrade", "clean.png", "-o", "in", "--suffix", "TIF", "--noise", "flip:1")
    np.testing.assert_array_equal(gr.read_image("in/clean.tif"), 255 - CLEAN)


def test_compare_writes_figure_and_table(command, working_directory):
    argv = ["compare", "clean.png", "--add-noise", "flip:0.1", "--seed", 1, "--filters", "median"]
    status, stdout, _ = command(*argv, "--figure", "f.PDF", "--table", "t.csv", "--json")
    methods = json.loads(stdout)["methods"]
    table = gr.files.read_table("t.csv")
    assert status == 0 and (working_directory / "f.PDF").read_bytes().startswith(b"%PDF")
    assert table.get_text("method") == [method["method"] for method in methods]
    error_counts = table.parse_numbers(["wrong pixels"]).ravel()
    assert (
        error_counts[0]
        == np.sum(gr.degrade(CLEAN, gr.Flip(0.1), rng=1) != CLEAN)
        > 5 * error_counts[1]
    )
    assert command(*argv, "--format", "markdown")[1].startswith("| method")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("degrade clean.png -o a.png", "at least one of --noise"),
        ("degrade clean.png --noise flip:0.1", "with -o"),
        ("degrade clean.png -o clean.png --noise flip:0.1", "is also an input"),
        ("degrade clean.png -o a.png --noise gaussian:5 --float", "cannot hold floating-point"),
        ("degrade in -o in --noise flip:0.1", "is also an input"),
        ("restore in", "requires an output directory"),
        ("restore in -o out --figure f.png", "takes one input"),
        ("compare clean.png --figure clean.png", "is also an input"),
        ("compare clean.png --table t.docx", "must end in"),
        ("compare clean.png --figure f.png --errors", "need a clean image"),
        ("compare clean.png --figure f.png --zoom 3", "is not ROW,COLUMN"),
        ("compare missing.png", "missing.png"),
    ],
)
def test_command_rejects_invalid_input_without_writing(command, working_directory, line, message):
    before = {path: path.stat().st_mtime_ns for path in working_directory.rglob("*")}
    status, stdout, stderr = command(*line.split())
    assert (status, stdout, stderr.count("\n")) == (2, "", 1)
    assert message in stderr
    assert {path: path.stat().st_mtime_ns for path in working_directory.rglob("*")} == before
