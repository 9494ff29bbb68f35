import dataclasses
import json
import os
import shlex
import signal
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms
from scipy.io import savemat

import gemanrestore as gr
from gemanrestore.cli import COMMANDS, build_parser, specs
from gemanrestore.fields.priors.base import Prior

DISC = np.hypot(*np.ogrid[-30:31, -40:41]) < 22


@pytest.fixture(autouse=True)
def create_input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gr.write_image("clean.png", np.where(DISC, 30, 220).astype(np.uint8))
    gr.write_image("noisy.png", gr.degrade(gr.read_image("clean.png"), gr.Flip(0.1), rng=0))


def test_restore_estimates_model_and_repeats_from_report(command):
    status, stdout, stderr = command(
        "restore", "noisy.png", "-o", "a.png", "--reference", "clean.png"
    )
    assert (status, stderr) == (0, "")
    lines = dict(line.split(maxsplit=1) for line in stdout.splitlines())
    assert {"prior", "noise", "estimated", "reason", "changed", "errors"} <= lines.keys()
    first = gr.read_image("a.png")
    assert first.dtype == np.uint8 and set(first.flat) == {30, 220}
    assert np.mean((first == 30) != DISC) < 0.01
    _, stdout, _ = command(
        "restore", "noisy.png", "-o", "b.png", "--json", *shlex.split(lines["repeat"])
    )
    assert np.array_equal(gr.read_image("b.png"), first) and json.loads(stdout)["estimated"] == []


def test_restore_reports_clean_image(command):
    _, stdout, _ = command(
        "restore", "clean.png", "-o", "same.png", "--figure", "f.svg", "--seed", 0
    )
    assert "little or no noise" in stdout
    assert np.array_equal(gr.read_image("same.png"), gr.read_image("clean.png"))


@pytest.mark.slow
def test_restore_passes_flags_to_library(command):
    gr.write_image("mask.png", np.eye(*DISC.shape, dtype=bool))
    flags = """--add-noise gaussian:1 --noise gaussian:1 --blur geman --sensor sqrt
        --missing mask.png --levels 30,128,220 --beta 1.5 --estimator MAP --schedule logarithmic:2
        --sweeps 40 --chains 2 --start noisy --workers 1 --seed 3
        --figure f.png --animate a.gif -o out.png --json"""
    status, stdout, _ = command("restore", "clean.png", *flags.split())
    forward_model = {"blur": gr.geman_kernel(), "sensor": np.sqrt}
    expected = gr.restore(
        gr.degrade(1.0 * gr.read_image("clean.png"), gr.Gaussian(1), rng=3, **forward_model),
        gr.Potts((30, 128, 220), 1.5),
        gr.Gaussian(1),
        missing=np.eye(*DISC.shape),
        estimator="map",
        schedule=gr.Logarithmic(2),
        sweeps=40,
        chains=2,
        start="noisy",
        rng=3,
        **forward_model,
    )
    assert status == 0 and np.array_equal(gr.read_image("out.png"), expected.image)
    assert json.loads(stdout)["after"]["wrong_fraction"] < 0.03
    with Image.open("a.gif") as animation:
        assert animation.n_frames > 20


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.png", "No such file"),
        ("empty.png", "empty"),
        ("cut.png", "cut.png"),
        ("infinite.npy -o out.npy", "infinite"),
        ("noisy.png -o noisy.png", "also an input"),
        ("noisy.png --figure out.png", "another output"),
        ("noisy.png --figure clean.png --reference clean.png", "also an input"),
        ("noisy.png --figure f.doc", ".svg"),
        ("noisy.png --animate f.mp4", ".gif"),
        ("noisy.png --noise flip:1.5", "from 0 to 1"),
        ("noisy.png --noise flip:0,1", "decimal point"),
        ("noisy.png --noise fog:1", "unknown noise"),
        ("noisy.png --noise gaussian:1+flip:0.1", "only impulses"),
        ("noisy.png --prior ising:gamma=1", "takes beta"),
        ("noisy.png --prior photo --beta 1", "does not apply"),
        ("noisy.png --sweeps 5 --burn-in 5", "burn_in"),
        ("noisy.png --schedule 1/0", "positive"),
        ("noisy.png --blur smudge", "existing file"),
        ("noisy.png --missing infinite.npy", "shape"),
        ("noisy.png --reference infinite.npy", "shape"),
        ("noisy.png --seed -1", "seed"),
        ("noisy.png --sweeps -5", "sweeps must be"),
        ("noisy.png --frame -1", "frame must be"),
        ("noisy.png --suffix tif", "requires an output directory"),
        ("noisy.png --invert-display", "require --figure"),
        ("noisy.png --invert-reference", "requires --reference"),
        ("colour.png --reference clean.png", "with 3 channels"),
        ("infinite.npy", "--rescale"),
        ("noisy.png clean.png -o results --noise fog", "unknown noise"),
        ("noisy.png clean.png -o results --sweeps 5 --burn-in 9", "burn_in"),
        ("noisy.png clean.png -o results --workers 0", "--workers"),
    ],
)
def test_restore_rejects_invalid_input_without_writing(command, tmp_path, line, message):
    (tmp_path / "empty.png").touch()
    (tmp_path / "cut.png").write_bytes((tmp_path / "noisy.png").read_bytes()[:200])
    gr.write_image("colour.png", np.dstack([DISC, ~DISC, DISC]))
    np.save("infinite.npy", [[0, np.inf]])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, stdout, stderr = command("restore", "-o", "out.png", *line.split())
    assert (status, stdout, stderr.count("\n")) == (2, "", 1) and message in stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "model",
    [
        gr.SaltPepper(0.1, gr.Gaussian(1e20), 0.25, (-1, 1)),
        gr.RandomImpulse(),
        gr.Ising(0.0, 8, (-1, 1)),
        gr.Potts([(0, 0, 255), (255, 255, 0)], 1.5),
        gr.TruncatedQuadratic(5, np.inf, 64),
        gr.TruncatedLinear(1, 2, tuple(range(256))),
        gr.PatternPrior("fine"),
        gr.PhotoPrior(1e-7, (1.5, 2, 3)),
    ],
)
def test_format_spec_round_trips_model(model):
    parse = specs.parse_noise if isinstance(model, gr.restoration.Noise) else specs.parse_prior
    assert parse(specs.format_spec(model)) == model


def test_format_spec_round_trips_any_dataclass_fields(monkeypatch):
    @dataclasses.dataclass(frozen=True)
    class Example:
        radii: tuple[float, ...] | None = None
        colour_space: str = "rgb"
        is_periodic: bool = False

    monkeypatch.setattr(gr, "Example", Example, raising=False)
    monkeypatch.setitem(specs.NOISE_CLASS_NAMES, "example", "Example")
    model = Example((0.5,), "ycc", True)
    assert specs.parse_noise(specs.format_spec(model)) == model


@pytest.mark.parametrize("base", [gr.restoration.Noise, Prior])
def test_specs_name_every_exported_model(base):
    classes = {name: getattr(gr, name) for name in gr.__all__ if name[0].isupper()}
    exported = {name for name, cls in classes.items() if issubclass(cls, base) and cls is not base}
    assert exported <= {*specs.NOISE_CLASS_NAMES.values(), *specs.PRIOR_CLASS_NAMES.values()}


OPTION_GROUPS = [
    ["--beta 0.4", "--prior potts:2 --neighbours 8", "--prior ising --method swendsen-wang"],
    ["", "--add-noise gaussian:60", "--add-noise gaussian:3 --sensor sqrt"],
    ["", "--blur box:3"],
    ["", "--missing 'a mask.png'", "--known=-mask.png"],
    ["", "--estimator sample --schedule 2", "--estimator map --schedule geometric:4,1"],
    ["--sweeps 9", "--sweeps 12 --burn-in 0"],
    ["", "--chains 2 --start random", "--start clean.png"],
    ["--frame 0", "--frame 1 --rescale --no-index-column"],
]


@pytest.mark.slow
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.tuples(*map(st.sampled_from, OPTION_GROUPS)))
def test_repeat_flags_reproduce_run_with_any_options(command, options):
    clean = gr.read_image("clean.png")
    np.save("stack.npy", [gr.degrade(clean, gr.Gaussian(70), rng=seed) for seed in (0, 1)])
    gr.write_image("a mask.png", np.eye(*DISC.shape, dtype=bool))
    gr.write_image("-mask.png", ~np.eye(*DISC.shape, 5, dtype=bool))
    flags = "--noise gaussian --levels 30/220 " + " ".join(options)
    if "swendsen-wang" in flags:  # which requires independent observations
        flags = flags.replace("--blur box:3", "")
    reports = []
    for output in ("first.npy", "second.npy"):
        argv = ["restore", "stack.npy", "-o", output, "--json", *shlex.split(flags)]
        status, stdout, stderr = command(*argv)
        assert status == 0, stderr
        reports.append(json.loads(stdout))
        flags = reports[-1]["repeat"]
    assert np.array_equal(np.load("first.npy"), np.load("second.npy"))
    assert reports[1]["estimated"] == []
    for key in reports[0].keys() - {"estimated", "candidates", "reason", "seconds", "output"}:
        assert reports[0][key] == reports[1][key], key


def test_repeat_flags_reproduce_inpainting_of_noise_free_image(command):
    gr.write_image("mask.png", np.eye(*DISC.shape, dtype=bool))
    argv = ["restore", "clean.png", "--json", "-o"]
    report = json.loads(command(*argv, "first.png", "--missing", "mask.png")[1])
    repeated = json.loads(command(*argv, "second.png", *shlex.split(report["repeat"]))[1])
    assert report["reason"] == repeated["reason"] and "--prior" not in report["repeat"]
    assert np.array_equal(gr.read_image("first.png"), gr.read_image("second.png"))


FIXED_MODEL = ["--prior", "ising:0.9", "--noise", "flip:0.1", "--sweeps", 30, "--seed", 0]


def test_restore_scores_against_variable_of_mat_file(command):
    savemat("pair.mat", {name: gr.read_image(f"{name}.png") for name in ("noisy", "clean")})
    argv = ["restore", "pair.mat", "--variable", "noisy", "--reference-variable", "clean", "--json"]
    for reference in ([], ["--reference", "pair.mat"]):
        report = json.loads(command(*argv, *reference, *FIXED_MODEL)[1])
        assert report["after"]["wrong_fraction"] < 0.02 < report["before"]["wrong_fraction"]


def test_restore_hints_at_inverted_reference(command):
    gr.write_image("negative.png", DISC)
    argv = ["restore", "noisy.png", "--reference", "negative.png", "--json", *FIXED_MODEL]
    status, _, stderr = command(*argv)
    assert (status, stderr.count("\n")) == (0, 1) and "pass --invert-reference" in stderr
    _, stdout, stderr = command(*argv, "--invert-reference")
    assert stderr == "" and json.loads(stdout)["after"]["wrong_fraction"] < 0.02


def test_restore_warns_about_frozen_chains(command):
    flags = "--prior ising:50 --noise flip:0.4999 --start random --chains 4 --sweeps 40 --seed 0"
    gr.write_image("small.png", np.tri(4, dtype=bool))
    status, stdout, stderr = command("restore", "small.png", "--json", *flags.split())
    assert status == 0 and "warning" in stderr and "chains are frozen" in stderr
    assert json.loads(stdout)["warning"] in stderr


def test_restore_rescales_spins_to_png(command):
    np.save("spins.npy", np.where(gr.read_image("noisy.png") == 30, 1.0, -1.0))
    assert command("restore", "spins.npy", "-o", "out.png", "--rescale", *FIXED_MODEL)[0] == 0
    assert np.mean(gr.read_image("out.png") != 255 * DISC) < 0.02


def test_restore_applies_display_flags_to_animation(command):
    flags = ["--animate", "a.gif", "--display-range", "30,220", "--invert-display"]
    assert command("restore", "clean.png", *flags, *FIXED_MODEL)[0] == 0
    with Image.open("a.gif") as animation:
        frame = np.asarray(animation.convert("L"))
    assert frame[len(frame) // 2, frame.shape[1] // 2] == 255


@pytest.mark.parametrize("suffix", [".png", ".tif", ".jpg"])
@pytest.mark.parametrize("argv", [["degrade", "--noise", "gaussian:5"], ["restore", *FIXED_MODEL]])
def test_command_keeps_resolution_and_icc_profile(command, argv, suffix):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    image = Image.fromarray(np.full((16, 16), 128, np.uint8) * np.tri(16, dtype=np.uint8))
    image.convert("RGB").save(f"in{suffix}", dpi=(204, 98), icc_profile=profile)
    model = ["--levels", "0/128", "--noise", "gaussian:5"] if argv[0] == "restore" else []
    assert command(*argv, *model, f"in{suffix}", "-o", f"out{suffix}")[0] == 0
    with Image.open(f"out{suffix}") as output:
        assert tuple(map(float, output.info["dpi"])) == pytest.approx((204, 98), abs=0.02)
        assert output.info["icc_profile"] == profile


def test_degrade_keeps_maxval_and_clips_to_it(command, tmp_path):
    (tmp_path / "in.pgm").write_text("P2 5 1 4\n0 1 2 3 4\n")
    assert command("degrade", "in.pgm", "-o", "out.pgm", "--noise", "salt:1")[0] == 0
    assert (tmp_path / "out.pgm").read_bytes() == b"P5\n5 1\n4\n" + bytes([4] * 5)


@pytest.mark.parametrize("name", ["bands.tif", "bands.npy"])
def test_restore_restores_every_data_channel_of_file(command, name):
    clean = gr.read_image("clean.png")
    noisy = np.dstack([gr.degrade(clean, gr.Flip(0.1), rng=seed) for seed in range(4)])
    tifffile.imwrite("bands.tif", noisy, photometric="rgb", extrasamples=["unspecified"])
    np.save("bands.npy", noisy)
    flags = ["--no-alpha"] if name == "bands.npy" else []
    assert command("restore", name, "-o", f"out_{name}", *flags, *FIXED_MODEL)[0] == 0
    assert (gr.read_image(f"out_{name}") != clean[..., None]).mean(axis=(0, 1)).max() < 0.02


def test_degrade_reports_index_column_and_drops_it_on_request(command):
    np.savetxt("in.csv", np.column_stack([np.arange(len(DISC)), DISC]), "%d", ",")
    argv = ["degrade", "in.csv", "-o", "out.npy", "--noise", "gaussian:0.01"]
    assert "warning: the first column of in.csv" in command(*argv)[2]
    assert command(*argv, "--index-column")[2] == "" and np.array_equal(np.load("out.npy"), DISC)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_describes_every_flag(name):
    parser = build_parser(name, name)
    assert [action.dest for action in parser._actions if not action.help] == []
    assert parser.description.splitlines()[0] in parser.format_help()


def test_help_does_not_import_numpy():
    argv = [sys.executable, "-X", "importtime", "-m", "gemanrestore", "restore", "--help"]
    process = subprocess.run(argv, capture_output=True, text=True, check=True)
    assert (
        "--add-noise" in process.stdout
        and "argparse" in process.stderr
        and "numpy" not in process.stderr
    )


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_restore_shows_progress_and_exits_on_sigint(tmp_path):
    import pty
    import termios

    controller, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    flags = "noisy.png -o out.png --prior ising:1 --noise flip:0.1 --sweeps 20000000"
    process = subprocess.Popen(
        [sys.executable, "-m", "gemanrestore", "restore", *flags.split()],
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    terminal_output = b""
    while terminal_output.count(b"sampling") < 3:
        terminal_output += os.read(controller, 1000)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130 and not (tmp_path / "out.png").exists()
