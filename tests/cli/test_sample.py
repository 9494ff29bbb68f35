import json
from pathlib import Path

import numpy as np
import pytest
from exact_distributions import EXERCISE_FORMULA


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_json(command):
    def run(*argv):
        status, out, err = command(*argv, "--json")
        assert (status, err) == (0, "")
        return json.loads(out)

    return run


def test_sample_default_figure_overwrites_nothing(command):
    Path("sample.png").write_text("existing")
    status, out, _ = command("sample", EXERCISE_FORMULA, "--seed", 1)
    assert status == 0
    assert "All checks passed" in out and "Wrote sample-2.png" in out
    assert Path("sample.png").read_text() == "existing"
    assert Path("sample-2.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("sampler", ["metropolis", "multiplicative", "langevin", "hmc", "nuts"])
def test_sample_matches_gamma_mean(run_json, sampler):
    result = run_json("sample", "(x > 0) * x^9 * exp(-x)", "--sampler", sampler, "--seed", 0)
    x = result["variables"]["x"]
    assert x["mean"] == pytest.approx(10, abs=4 * x["mcse"])
    assert result["quadrature"]["log_constant"] == pytest.approx(12.801827, abs=1e-5)  # log 9!


def test_sample_accepts_leading_minus_and_repeats_from_seed(run_json):
    argv = "sample", "--log", "-mu^2-(h-mu)^2", "--variables", "mu,h", "--start", "-1,-2"
    first = run_json(*argv)
    assert list(first["variables"]) == ["mu", "h"]
    assert run_json(*argv, "--seed", first["seed"], "--workers", 1) == first


def test_sample_warns_of_mode_missed_by_all_chains(run_json):
    modes = "exp(-x^2/2) + exp(-(x - 100)^2/2)"
    assert "50% of the mass" in run_json("sample", modes, "--start", 0, "--seed", 0)["warnings"][0]


@pytest.mark.parametrize("seed", range(3))
def test_sample_start_search_finds_distant_mode(run_json, seed):
    modes = "exp(-x^2 - y^2) + exp(-(x - 40)^2 - (y + 25)^2) / 2"
    assert "separate modes" in run_json("sample", modes, "--seed", seed)["warnings"][0]


def test_diagnose_reads_output_of_sample(run_json):
    sampled = run_json("sample", "exp(-x^2 - y^2)", "--draws", 200, "-o", "run.csv")
    diagnosed = run_json("diagnose", "run.csv", "--figure", "run.svg", "--pairs", "pairs.pdf")
    assert diagnosed["variables"] == sampled["variables"]
    assert diagnosed["acceptance_rate"] == sampled["acceptance_rate"]
    assert Path("run.svg").exists() and Path("pairs.pdf").exists()


def test_diagnose_compares_columns_named_as_chains(run_json):
    draws = np.random.default_rng(0).normal([0, 0, 0, 5], size=(1000, 4))
    np.savetxt("run.csv", draws, delimiter=",", header="chain1,chain2,chain3,chain4", comments="")
    result = run_json("diagnose", "run.csv")
    assert (result["chains"], list(result["variables"]), result["trustworthy"]) == (4, ["x"], False)


def test_diagnose_reads_stan_files(run_json, shared_data):
    result = run_json("diagnose", *sorted((shared_data / "mcmc" / "blocker").glob("blocker.*")))
    assert (result["chains"], result["draws"], len(result["variables"])) == (2, 1000, 48)
    assert result["variables"]["d"]["rhat"] == pytest.approx(1.00780272388603)
    assert "sigmasq_delta" in result["warnings"][-1]


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["sample", "open('made', 'w')"], "not a function"),
        (["sample", "x * (1 - x)"], "negative, undefined or infinite at x = "),
        (["sample", "--log", "log(x) - x"], "where(x > 0"),
        (["sample", "exp(x^2)"], "infinite"),
        (["sample", "1 + 0*x"], "infinite"),
        (["sample", EXERCISE_FORMULA, "--start", "1,2"], "one number for each of x"),
        (["sample", EXERCISE_FORMULA, "--start", "a"], "--start must be"),
        (["sample", EXERCISE_FORMULA, "--scale", "0"], "--scale must be"),
        (["sample", EXERCISE_FORMULA, "--chains", "0", "--start", "0"], "chains must be"),
        (["sample", EXERCISE_FORMULA, "--figure", "a.doc"], ".png"),
        (["sample", EXERCISE_FORMULA, "-o", "a.png"], ".csv"),
        (["sample", "exp(-draw^2)", "--variables", "draw", "-o", "a.csv"], "named 'draw'"),
        (["sample", "exp(-x^2) * cos(3x)"], "at character 17"),
        # The search for starts would fail on this formula, so these are checked before it.
        (["sample", "0*x", "--draws", "0"], "draws must be"),
        (["sample", "0*x", "--thin", "0"], "thin must be"),
        (["sample", "0*x", "--workers", "0"], "workers must be"),
        (["sample", "0*x", "--sampler", "nuts", "--scale", "-1"], "--scale must be"),
        (["sample", "0*x", "--sampler", "hmc", "--target-acceptance", "2"], "--target-acceptance"),
        (["sample", "0*x", "--target-acceptance", "0.9"], "requires --sampler"),
        (["sample", "0*x", "--pairs", "absent/a.png"], "absent"),
        (["diagnose", "absent.csv"], "absent.csv"),
        (["diagnose", "a.csv", "./a.csv"], "named twice"),
        (["diagnose", "a.png", "--figure", "a.png"], "also an input"),
    ],
)
def test_command_rejects_bad_input_in_one_line_without_output(command, argv, message):
    status, out, err = command(*argv)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not list(Path().iterdir())
