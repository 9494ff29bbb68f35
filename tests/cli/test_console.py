"""Commands finish their work whatever happens to their standard streams."""

import os
import shlex
import subprocess
import sys

import numpy as np
import pytest

import gemanrestore as gr
from gemanrestore._utils.validation import MissingExtraError, import_extra

NAMES = ["a_\N{GREEK SMALL LETTER SIGMA}25.png", "b.png", "c.png"]


@pytest.fixture
def degrade_batch(tmp_path):
    (tmp_path / "in").mkdir()
    for name in NAMES:
        gr.write_image(tmp_path / "in" / name, np.tri(16, dtype=bool))

    def run(**options):
        argv = [sys.executable, "-m", "gemanrestore", "degrade", tmp_path / "in"]
        argv += ["-o", tmp_path / "out", "--noise", "flip:0.1"]
        process = subprocess.run(argv, **options)
        return process, sorted(path.name for path in (tmp_path / "out").iterdir())

    return run


def test_batch_completes_when_pipe_is_closed(degrade_batch):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    process, names = degrade_batch(stdout=write_descriptor, stderr=subprocess.PIPE)
    os.close(write_descriptor)
    assert (process.returncode, process.stderr, names) == (0, b"", NAMES)


def test_batch_escapes_name_that_stdout_cannot_encode(degrade_batch):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    process, names = degrade_batch(env=environment, capture_output=True)
    assert (process.returncode, names) == (0, NAMES) and rb"a_\u03c325.png" in process.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="requires /dev/full")
def test_command_fails_when_report_cannot_be_written(degrade_batch):
    with open("/dev/full", "w") as stdout:  # noqa: PTH123
        process, _ = degrade_batch(stdout=stdout, stderr=subprocess.PIPE, text=True)
    assert (process.returncode, process.stderr.count("\n")) == (2, 1)


@pytest.mark.parametrize(
    ("extra", "requirement"), [("lab", "marimo>="), ("dask", "dask[array,distributed]>=")]
)
def test_import_extra_gives_complete_install_command(monkeypatch, extra, requirement):
    monkeypatch.setitem(sys.modules, "optional_module", None)
    with pytest.raises(MissingExtraError) as error_info:
        import_extra("optional_module", extra)
    *installer, argument = shlex.split(str(error_info.value).partition("run: ")[2])
    assert {sys.executable, "pip", "install"} <= set(installer)
    assert argument.startswith(requirement)
