import json

import numpy as np
import pytest
from exact_chains import FOUR_STATES
from scipy import sparse

from gemanrestore import MarkovChain

FOUR_STATES_TEXT = str(FOUR_STATES)


def test_chain_prints_report(command):
    status, out, err = command("chain", FOUR_STATES_TEXT)
    assert (status, err) == (0, "")
    for expected_text in "not irreducible", "Absorbing states: 3.", "0.5625", "Mixing time: 14.":
        assert expected_text in out


@pytest.mark.parametrize(
    ("matrix", "expected_text"),
    [
        ("0 1; 1 0", "no mixing time: the chain has period 2"),
        ("0 1 0; 0 0 1; 1 0 0", "flow 0.3333 from"),
        ("0 1 0; 0 0 1; 1 0 0", "-0.5+0.866i"),
        ("1 0 0; 1/4 0 3/4; 0 0 1", "absorbed in {2}"),
        ("[[1]]", "on 1 state."),
    ],
)
def test_chain_reports_periodic_and_reducible_chains(command, matrix, expected_text):
    status, out, _ = command("chain", matrix, "--steps", 20)
    assert status == 0 and expected_text in out


def test_chain_blocks_continue_one_walk(command):
    def run_blocks(*flags):
        out = command("chain", "--target", "1,2,3,4", "--seed", 3, "--json", *flags)[1]
        return json.loads(out)["simulation"]["blocks"]

    two_blocks, one_block = run_blocks("--steps", 100, "--blocks", 2), run_blocks("--steps", 200)
    assert two_blocks[1]["counts"] == one_block[0]["counts"] and sum(two_blocks[0]["counts"]) == 101
    np.testing.assert_allclose(two_blocks[1]["distribution"], [0.1, 0.2, 0.3, 0.4])


def test_chain_json_has_results_and_reasons(command):
    report = json.loads(command("chain", FOUR_STATES_TEXT, "--json", "--hit", 3)[1])
    assert report["mixing_time"] == 14 and report["matrix"] == FOUR_STATES
    assert report["hitting"]["times"] == pytest.approx([10, 10, 10, 0])
    report = json.loads(command("chain", "1 0; 0 1", "--json")[1])
    assert report["stationary"] is None and "closed classes" in report["unanswered"]["stationary"]


def test_chain_uses_matrix_as_proposal_for_target(command):
    report = json.loads(command("chain", "0.5 0.5; 1 0", "--target", "1,1", "--json")[1])
    assert report["matrix"] == [[0.5, 0.5], [0.5, 0.5]]


def test_chain_simulates_labelled_file_and_saves_figure(command, tmp_path):
    (path := tmp_path / "weather (1).csv").write_text(";sun;$rain\nsun;0,9;0,1\n$rain;1/2;1/2\n")
    figure = tmp_path / "chain.svg"
    status, out, _ = command("chain", path, "--start", "SUN", "--paths", 4, "--figure", figure)
    assert status == 0 and "R-hat" in out and "0.8333" in out
    assert "<svg" in figure.read_text()


def test_chain_reads_large_sparse_file(command, tmp_path):
    size = 20_000
    cycle = sparse.csr_array((np.ones(size), (range(size), np.roll(range(size), 1))))
    sparse.save_npz(tmp_path / "ring.npz", cycle)
    status, out, _ = command("chain", tmp_path / "ring.npz", "--steps", 10)
    assert status == 0 and "period 20000" in out and len(out.splitlines()) < 100
    assert "exact distribution at step 10" in out
    status, out, _ = command("chain", tmp_path / "ring.npz", "--steps", 200_000)
    assert status == 0 and "(200,000 steps), in state 0" in out and "is omitted" in out


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ([], "give a matrix"),
        (["missing.csv"], "missing.csv: No such file"),
        (["missing (1).csv"], "No such file"),
        (["[[0.5, 0.4], [0, 1]]"], "sums to 0.9"),
        (["[[0.5, 0], [0.5, 1]]"], "columns sum to 1"),
        (["[[nan, 1], [0, 1]]"], "nan in row 0"),
        ([FOUR_STATES_TEXT, "--start", "7"], "unknown state 7"),
        ([FOUR_STATES_TEXT, "--hit", "x"], "unknown state 'x'"),
        ([FOUR_STATES_TEXT, "--steps", "-1"], "--steps"),
        ([FOUR_STATES_TEXT, "--steps", 10**12], "--steps"),
        ([FOUR_STATES_TEXT, "--blocks", "0"], "--blocks"),
        ([FOUR_STATES_TEXT, "--paths", "0"], "--paths"),
        ([FOUR_STATES_TEXT, "--paths", 10**8], "--steps"),
        ([FOUR_STATES_TEXT, "--seed", "-1"], "--seed"),
        ([FOUR_STATES_TEXT, "--epsilon", "0"], "--epsilon"),
        ([FOUR_STATES_TEXT, "--hit", "1/2,1/2"], "unknown state"),
        ([FOUR_STATES_TEXT, "--start", "1/2,1/2"], "4 probabilities"),
        ([FOUR_STATES_TEXT, "--figure", "chain.docx"], ".png"),
        (["--target", "1,x"], "'x' is not a number"),
    ],
)
def test_chain_reports_invalid_input_before_analysis(command, monkeypatch, argv, message):
    monkeypatch.setattr(MarkovChain, "report", lambda *_: pytest.fail("the analysis started"))
    status, out, err = command("chain", *argv)
    assert (status, out) == (2, "") and message in err and err.count("\n") == 1


def test_chain_does_not_overwrite_input(command, tmp_path):
    (path := tmp_path / "p.svg").write_text("1 0\n0 1\n")
    assert command("chain", path, "--figure", path)[0] == 2
    assert path.read_text() == "1 0\n0 1\n"
