import subprocess
import sys

import numpy as np
import pytest

import gemanrestore as gr
from gemanrestore.files.output import open_atomic, validate_output_paths

PREVIOUS_CONTENT = b"an earlier result"
WRITERS = {
    **dict.fromkeys(gr.files.IMAGE_SUFFIXES, gr.write_image),
    ".svg": lambda path, image: gr.plots.save_figure(path, plot_image(image)),
    ".pdf": lambda path, image: gr.plots.save_figure(path, plot_image(image)),
    ".table": gr.files.write_csv,
}


def plot_image(image):
    figure = gr.plots.create_figure(1, 1)
    figure.figimage(image)
    return figure


def test_open_atomic_keeps_previous_file_when_killed(tmp_path):
    path = tmp_path / "out.csv"
    path.write_bytes(PREVIOUS_CONTENT)
    program = """
import sys, gemanrestore as gr
def rows():
    yield from [[1.5] * 100] * 3000
    print("half way", flush=True)
    input()
gr.files.write_csv(sys.argv[1], rows())
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program, path], **pipes) as writer:
        assert writer.stdout.readline() == "half way\n"
        assert sum(file.stat().st_size for file in tmp_path.iterdir()) > 10**6
        writer.kill()
    assert path.read_bytes() == PREVIOUS_CONTENT


@pytest.mark.parametrize("suffix", WRITERS)
def test_open_atomic_keeps_previous_file_when_disk_is_full(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    path = tmp_path / f"out{suffix}"
    image = np.random.default_rng(0).integers(2, size=(200, 200), dtype=np.uint8) * 255
    WRITERS[suffix](path, image)
    size_limit = path.stat().st_size - 100
    path.write_bytes(PREVIOUS_CONTENT)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError) as error_info:
        resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, limits[1]))  # writes fail past it
        try:
            WRITERS[suffix](path, image)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert error_info.value.filename == str(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [PREVIOUS_CONTENT]


def test_validate_output_paths_rejects_link_to_input(tmp_path):
    (tmp_path / "in.png").write_bytes(PREVIOUS_CONTENT)
    (tmp_path / "link.png").symlink_to("in.png")
    with pytest.raises(ValueError, match="is also an input"):
        validate_output_paths([tmp_path / "link.png"], [tmp_path / "in.png"])


def test_open_atomic_keeps_temporary_file_private(tmp_path):
    (tmp_path / "out.csv").touch(0o600)
    with open_atomic(tmp_path / "out.csv"):
        assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600] * 2


def test_write_image_does_not_replace_read_only_file(tmp_path):
    (path := tmp_path / "out.csv").write_bytes(PREVIOUS_CONTENT)
    path.chmod(0o444)
    with pytest.raises(ValueError, match="the file is read-only"):
        gr.write_image(path, np.eye(2))
    assert path.read_bytes() == PREVIOUS_CONTENT
