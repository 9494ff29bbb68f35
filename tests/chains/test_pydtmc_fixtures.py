"""Against the expected values in the tests of PyDTMC, an independent library."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gemanrestore import MarkovChain

# PyDTMC calls these reducible chains irreversible, though they satisfy detailed balance.
MISCLASSIFIED_CASES = {"#8", "#23", "#24", "#30"}


@pytest.fixture
def load_cases(shared_data):
    return lambda name: json.loads((shared_data / "chains" / f"pydtmc_{name}.json").read_text())


def test_classes_match_pydtmc(load_cases):
    for case in load_cases("classification"):
        chain = MarkovChain(case["p"], [str(k + 1) for k in range(len(case["p"]))])
        assert sorted(chain.classes) == sorted(case["communicating_classes"])
        assert sorted(chain.closed_classes) == sorted(case["recurrent_classes"])
        assert chain.absorbing_states == case["absorbing_states"]


def test_properties_match_pydtmc(load_cases):
    for case in load_cases("properties"):
        chain = MarkovChain(case["p"])
        for name in "is_absorbing", "is_ergodic", "period":
            assert getattr(chain, name) == case[name]
        distributions = sorted(
            case["stationary_distributions"],
            key=lambda distribution: np.flatnonzero(distribution)[0],
        )
        assert_allclose(chain.stationary_distributions, distributions, atol=1e-6)
        flows = np.sum(distributions, axis=0)[:, None] * chain.matrix
        assert chain.is_reversible == np.allclose(flows, flows.T, atol=1e-6)
        assert chain.is_reversible == (case["is_reversible"] or case["id"] in MISCLASSIFIED_CASES)
        if case["spectral_gap"] is not None:
            assert chain.spectral_gap == pytest.approx(case["spectral_gap"], abs=1e-6)


def test_hitting_and_absorption_match_pydtmc(load_cases):
    comparison_count = 0
    for case in load_cases("measures"):
        chain = MarkovChain(case["p"])
        pairs = [
            (chain.return_times, case["mean_recurrence_times"]),
            (chain.absorption_times[chain.transient_states], case["mean_absorption_times"]),
            (
                chain.absorption_probabilities[chain.transient_states].T,
                case["absorption_probabilities"],
            ),
        ]
        for name in "hitting_probabilities", "hitting_times":
            cases_with_targets = (
                item for item in case[f"{name}_data"] if item["targets"] is not None
            )
            pairs += [
                (getattr(chain, name)(item["targets"]), item["value"])
                for item in cases_with_targets
            ]
        for actual, expected in pairs:
            if expected is not None:
                assert_allclose(actual, np.array(expected, float), rtol=1e-5, atol=1e-6)
                comparison_count += 1
    assert comparison_count > 30
