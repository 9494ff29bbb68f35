"""The residual check accepts the noise of the model, and finds content among it."""

import numpy as np
import pytest

import gemanrestore as gr
from gemanrestore._image.layout import to_channels_last
from gemanrestore.restoration.estimation.residual_check import find_removed_content
from gemanrestore.restoration.forward_model import ForwardOperator
from gemanrestore.restoration.model import Model
from gemanrestore.restoration.observation import prepare_observation

ESTIMATE = np.where(np.tri(300, 301), 60, 200).astype(np.uint8)
NOISES = [
    gr.Gaussian(10),
    gr.Poisson(200),
    gr.Flip(0.1),
    gr.SaltPepper(0.2),
    gr.RandomImpulse(0.05, gr.Gaussian(10)),
    gr.CameraNoise(10, radius=1),
]


def find_content(clean, noise, estimate=ESTIMATE):
    noisy = gr.degrade(clean, noise, rng=0)
    observation = prepare_observation(*to_channels_last(noisy), None, ForwardOperator())
    return find_removed_content(observation, Model(gr.Potts(), noise), estimate[..., None])


@pytest.mark.parametrize("noise", NOISES, ids=str)
def test_find_removed_content_accepts_noise(noise):
    assert not find_content(ESTIMATE, noise).any()


@pytest.mark.parametrize("noise", NOISES, ids=str)
def test_find_removed_content_locates_line(noise):
    clean = ESTIMATE.copy()
    clean[100:280, 30] = 200
    assert find_content(clean, noise)[110:270, 30].mean() > 0.9


@pytest.mark.parametrize("transpose", [np.asarray, np.transpose])
def test_find_removed_content_accepts_antialiased_edge(transpose):
    estimate = np.full((100, 100), 60, np.uint8)
    estimate[50:] = 200
    clean = estimate.copy()
    clean[50] = 130
    assert not find_content(transpose(clean), gr.SaltPepper(0.1), transpose(estimate)).any()


@pytest.mark.parametrize("noise", NOISES, ids=str)
def test_find_removed_content_locates_object(noise):
    clean = ESTIMATE.copy()
    clean[200:210, 40:70] = 200
    mask = find_content(clean, noise)
    assert mask[200:210, 40:70].all()
    mask[170:240, 10:100] = False
    assert not mask.any()
