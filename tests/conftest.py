import sys
from pathlib import Path

import pytest
from hypothesis import settings

from gemanrestore.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "scripts"))  # tests check the measurements that the scripts print


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared_data():
    """Return the directory of the public evaluation data, which the project may not ship."""
    directory = ROOT.parent / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the evaluation data in ../shared/data is absent")
    return directory


@pytest.fixture
def command(capsys):
    """Run ``gemanrestore ...`` in this process, and return (status, stdout, stderr)."""

    def run_command(*argv):
        try:
            status = main([str(argument) for argument in argv])
        except SystemExit as error:
            status = error.code
        stdout, stderr = capsys.readouterr()
        lines = [
            line for line in stderr.splitlines(keepends=True) if not line.startswith("Compiling")
        ]
        return status, stdout, "".join(lines)

    return run_command
