"""The script that trains the estimator of continuous noise."""

import numpy as np
import pytest
import train_noise_estimator as training
from PIL import Image
from skimage import data

from gemanrestore.restoration.estimation.continuous_noise import _load_layers, compute_activations


@pytest.fixture(scope="module")
def records():
    return training.simulate_records([Image.fromarray(data.astronaut())] * 60, 0)


def compute_errors(layers, records):
    """Return the fraction of wrong detections, and the median error of log sigma."""
    outputs = compute_activations(layers, np.array([record.features for record in records]))[-1]
    targets = np.array([training.build_targets(record)[0] for record in records])
    has_noise = targets[:, 0] > 0
    sigma_errors = abs(outputs - targets)[has_noise, 7]
    return np.mean((outputs[:, 0] > 0) != has_noise), np.median(sigma_errors)


def test_simulate_records_is_seeded(records):
    repeated = training.simulate_records([Image.fromarray(data.astronaut())] * 3, 0)
    np.testing.assert_array_equal(repeated[-1].features, records[len(repeated) - 1].features)


def test_train_network_fits_its_examples(records, monkeypatch):
    monkeypatch.setattr(training, "STEP_COUNT", 300)
    error_rate, sigma_error = compute_errors(training.train_network(records), records)
    assert error_rate < 0.05
    assert sigma_error < 0.05


def test_shipped_weights_match_features_and_targets(records):
    error_rate, sigma_error = compute_errors(_load_layers(), records)
    assert error_rate < 0.2
    assert sigma_error < 0.15
