import runpy
import sys

import pytest


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected_text"),
    [
        ("07_gibbs", "particles: 15.3"),
        ("08_coupling", "mixing time 14"),
        ("09_counting", "660,647,962,955"),
        ("10_propp_wilson", "forwards: 1.0000"),
        ("11_sandwiching", "beta = 0.42: exact"),
    ],
)
def test_haggstrom_script_prints_result_and_saves_figure(
    name, expected_text, root, tmp_path, monkeypatch, capsys
):
    figure = tmp_path / "figure.png"
    monkeypatch.setattr(sys, "argv", [name, "-o", str(figure)])
    runpy.run_path(str(root / "scripts" / f"haggstrom_{name}.py"))
    assert expected_text in capsys.readouterr().out
    assert figure.read_bytes().startswith(b"\x89PNG")
