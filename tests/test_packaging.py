"""Install the package as users do, outside the checkout, and restore an image with it."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

pytestmark = pytest.mark.slow

RESTORE_FLAGS = ["--add-noise", "flip:0.1", "--seed", "1", "--json"]


def run_process(*argv, **options):
    process = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout


def is_restored(report):
    return json.loads(report)["after"]["wrong_fraction"] < 0.004


@pytest.fixture(scope="module")
def uv():
    return shutil.which("uv") or pytest.skip("uv is not installed")


@pytest.fixture(scope="module")
def wheel(uv, root, tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    run_process(uv, "build", "--wheel", "--out-dir", directory, root)
    return next(directory.glob("*.whl"))


def test_wheel_contains_every_source_file(wheel, root):
    source = root / "src"
    files = (path for path in source.rglob("*") if path.is_file())
    expected = {
        path.relative_to(source).as_posix() for path in files if "__pycache__" not in path.parts
    }
    assert {"gemanrestore/py.typed", "gemanrestore/fields/priors/patterns.npz"} <= expected
    assert expected <= set(zipfile.ZipFile(wheel).namelist())


@pytest.mark.parametrize("python", ["3.14", "3.15"])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_clean_install_runs_without_building_dependencies(
    uv, wheel, root, tmp_path, python, source
):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run_process(uv, "venv", "--python", python, tmp_path / "env")
    package = wheel if source == "wheel" else f"gemanrestore @ git+{root.as_uri()}"
    wheels_only = ["--only-binary", ":all:"] + ["--no-binary", "gemanrestore"] * (source == "git")
    run_process(uv, "pip", "install", "--python", tmp_path / "env", *wheels_only, package)
    shutil.copy(root / "images" / "horse.png", tmp_path)
    bin_directory = tmp_path / "env" / "bin"
    argv = [bin_directory / "restore-image", "horse.png", *RESTORE_FLAGS, "--figure", "figure.png"]
    assert is_restored(run_process(*argv, cwd=tmp_path, env=env))
    lab = subprocess.run(
        [bin_directory / "gemanrestore", "lab"], env=env, capture_output=True, text=True
    )
    assert lab.returncode == 2 and "pip install" in lab.stderr and '"marimo>=' in lab.stderr


def test_readme_first_command_runs_in_fresh_clone(root, tmp_path):
    run_process("git", "clone", root, tmp_path)
    lines = (tmp_path / "README.md").read_text().splitlines()
    command = next(line for line in lines if "-m venv" in line)
    assert "misclassified pixels" in run_process("bash", "-c", command, cwd=tmp_path)
    assert (tmp_path / "figure.png").stat().st_size > 10_000


def test_cache_is_shared_by_concurrent_first_runs(root, tmp_path):
    argv = [
        sys.executable,
        "-m",
        "gemanrestore",
        "restore",
        root / "images" / "horse.png",
        *RESTORE_FLAGS,
    ]
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "text": True}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    processes = [subprocess.Popen(argv, **options, **pipes) for _ in range(2)]
    for report, stderr in (process.communicate() for process in processes):
        assert is_restored(report) and "Compiling" in stderr
    cached_run = subprocess.run(argv, **options, **pipes)
    assert is_restored(cached_run.stdout) and not cached_run.stderr


def test_restore_runs_without_writable_cache_directory(root, tmp_path):
    # A file at each cache directory's path blocks the superuser too, unlike permissions.
    package = shutil.copytree(
        root / "src", tmp_path / "src", ignore=shutil.ignore_patterns("__py*")
    )
    for directory in [path.parent for path in package.rglob("__init__.py")]:
        (directory / "__pycache__").touch()
    (blocked := tmp_path / "blocked").touch()
    env = os.environ | dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked))
    argv = [
        sys.executable,
        "-m",
        "gemanrestore",
        "restore",
        root / "images" / "horse.png",
        *RESTORE_FLAGS,
    ]
    assert is_restored(
        run_process(*argv, "--prior", "ising", env=env | {"PYTHONPATH": str(package)})
    )
    assert not list(tmp_path.rglob("*.nbc"))
