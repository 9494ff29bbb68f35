"""Run every command and snippet of the README and the manual, page by page."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if CODE_BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_manual_code_blocks_run(page, tmp_path):
    for directory in ("images", "scripts"):
        shutil.copytree(ROOT / directory, tmp_path / directory)
    # The two commands that install the package are run by test_packaging.py and by `.ci/run`.
    blocks = [block for block in CODE_BLOCK.findall(page.read_text()) if "-m venv" not in block[1]]
    shell_code = "\n".join(text for language, text in blocks if language == "sh")
    python_code = "\n".join(text for language, text in blocks if language == "python")
    (tmp_path / "page.py").write_text(python_code)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for argv in (["bash", "-euo", "pipefail", "-c", shell_code], [sys.executable, "page.py"]):
        process = subprocess.run(
            argv, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual_link_targets_exist(page):
    prose = CODE_BLOCK.sub("", page.read_text())
    targets = re.findall(r"\]\((?!http)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
