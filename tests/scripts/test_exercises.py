import re
import runpy
import subprocess
import sys
import unicodedata
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit


@pytest.fixture(scope="module")
def dropout(root):
    return SimpleNamespace(**runpy.run_path(str(root / "scripts" / "exercise_dropout.py")))


@pytest.mark.slow
def test_density_exercise_matches_exact_values(root, tmp_path):
    argv = [sys.executable, root / "scripts" / "exercise_density.py", "-o", tmp_path / "a.png"]
    out = subprocess.run(argv, check=True, capture_output=True, text=True).stdout
    assert "variance 0.95029" in out
    assert float(re.search(r"2\.4 +(\S+)", out)[1]) == pytest.approx(0.392, abs=0.015)
    assert (tmp_path / "a.png").exists()


def test_read_groups_ignores_case_and_whitespace(dropout, tmp_path):
    table = tmp_path / "students.csv"
    table.write_text("Intake\nSede;Baja\n;TRUE\nSouth;\nSouth;NO\nNorth;Yes\nnorth ;no\n")
    groups = dropout.read_groups(table, ["sede"], "baja")
    assert groups.levels[0].tolist() == ["(blank)", "North", "South"]
    assert (groups.students.tolist(), groups.dropouts.tolist()) == ([1, 2, 1], [1, 1, 0])


def test_read_groups_merges_unicode_normal_forms(dropout, tmp_path):
    table = tmp_path / "students.csv"
    composed, decomposed = (unicodedata.normalize(form, "León,Sí\n") for form in ("NFC", "NFD"))
    table.write_text(f"sede,baja\n{composed}{decomposed}LEÓN.,no\n", encoding="utf-8")
    for label in (None, unicodedata.normalize("NFD", "SÍ")):
        groups = dropout.read_groups(table, ["sede"], "baja", label)
        assert (groups.students.tolist(), groups.dropouts.tolist()) == ([3], [2])


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--campus", "town"], "no column named 'town'"),
        (["--outcome", "campus"], "set --dropout"),
        (["--dropout", "left"], "contains no, yes"),
        (["--draws", "0"], "--draws must be"),
    ],
)
def test_dropout_rejects_invalid_arguments(dropout, capsys, tmp_path, argv, message):
    assert dropout.main([*argv, "-o", str(tmp_path / "a.png")]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_fit_model_recovers_known_effects(dropout):
    rng = np.random.default_rng(1)
    true_effects = [
        np.linspace(-0.6, 0.6, 7),
        np.array([-0.4, 0.4]),
        np.array([0.8, -0.3, -0.5, 0]),
    ]
    codes = np.array(list(np.ndindex(7, 2, 4)))
    log_odds = sum(effects[code] for effects, code in zip(true_effects, codes.T, strict=True))
    risk = expit(-1 + log_odds + rng.normal(0, 0.1, len(codes)))
    students = rng.choice([3, 30, 1000], len(codes))
    levels = [np.arange(len(effects)) for effects in true_effects]
    groups = dropout.Groups(list("abc"), levels, codes, students, rng.binomial(students, risk))
    fit = dropout.fit_model(groups)
    assert fit.run.summary().trustworthy
    for draws, effects in zip(fit.effects, true_effects, strict=True):
        assert (draws.std(axis=0) < 0.12).all()
        assert (np.abs(draws.mean(axis=0) - effects) < 3.5 * draws.std(axis=0)).all()
    raw, pooled = dropout.compute_rates(groups, fit)
    assert np.abs(pooled[0] - risk).mean() < np.abs(raw[0] - risk).mean() / 3
    assert np.mean((pooled[1] < risk) & (risk < pooled[2])) > 0.75


@pytest.mark.slow
def test_dropout_converges_on_open_university_data(dropout, shared_data, tmp_path, capsys):
    flags = "--campus region --modality code_module --profile highest_education"
    flags += " --outcome final_result --dropout Withdrawn"
    files = [shared_data / "dropout" / "oulad_students.csv", "-o", tmp_path / "a.png"]
    assert dropout.main([*map(str, [*files, "--csv", tmp_path / "a.csv"]), *flags.split()]) == 0
    assert "All checks passed" in capsys.readouterr().out
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 1 + 382
