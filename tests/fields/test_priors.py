"""Draws from the priors against their exact distributions."""

import re
import sys
from types import ModuleType

import numpy as np
import pytest
from enumeration import compute_prior_energy, enumerate_states
from scipy import special, stats

import gemanrestore as gr
from gemanrestore._utils.parallel import ThreadPool
from gemanrestore.fields.lattice import make_box_stencil, make_lattice
from gemanrestore.fields.samplers.factory import build_prior_sampler

CRITICAL_BETA = 0.4406867935
# The mean of U / (beta * pixel count) on a critical torus, by its side.
EXACT_ENERGY = {4: -1.565623788, 8: -1.491589107, 16: -1.453064853, 64: -1.423938390}


def sample_energies(prior, shape, sweeps, method="gibbs", periodic=True):
    with ThreadPool(1) as pool:
        sampler = build_prior_sampler(prior, shape, 3, pool, periodic, method, initial_label=0)
        return sampler.run_sweeps(np.ones(sweeps + sweeps // 10))[None, -sweeps:]


def sample_critical_energies(side, sweeps, **options):
    energies = sample_energies(gr.Ising(CRITICAL_BETA), (side, side), sweeps, **options)
    return energies / (CRITICAL_BETA * side**2)


def compute_z_score(draws, expected_mean):
    return abs(draws.mean() - expected_mean) / gr.diagnostics.mcse(draws)


@pytest.mark.parametrize("side", [4, 8, 16])
def test_ising_critical_energy_is_exact_only_on_torus(side):
    assert compute_z_score(sample_critical_energies(side, 100_000), EXACT_ENERGY[side]) < 4
    control = sample_critical_energies(side, 100_000, periodic=False)
    assert compute_z_score(control, EXACT_ENERGY[side]) > 10


@pytest.mark.slow
def test_swendsen_wang_reduces_critical_slowing_down():
    efficiency = {}
    for method, sweeps in (("swendsen-wang", 6000), ("gibbs", 100_000)):
        draws = sample_critical_energies(64, sweeps, method=method)
        assert compute_z_score(draws, EXACT_ENERGY[64]) < 4
        efficiency[method] = gr.diagnostics.ess(draws) / sweeps
    assert efficiency["swendsen-wang"] > 10 * efficiency["gibbs"]


TORUS_CASES = [
    (gr.Ising(0.3), (3, 5)),
    (gr.Ising(0.15, 8), (4, 3)),
    (gr.Ising(0.4), (2, 7)),
    (gr.Potts(3, 0.8), (3, 3)),
]


@pytest.mark.parametrize(
    ("prior", "shape", "method"),
    [(*case, method) for case in TORUS_CASES for method in ("gibbs", "swendsen-wang")]
    + [(gr.TruncatedQuadratic(0.4, 2.5, 3), (3, 3), "gibbs")],
)
def test_periodic_energy_matches_enumeration(prior, shape, method):
    states = enumerate_states(prior.level_array[:, 0], shape)
    energies = compute_prior_energy(prior, states, periodic=True)
    draws = sample_energies(prior, shape, 40_000 if method == "gibbs" else 4000, method)
    assert compute_z_score(draws, special.softmax(-energies) @ energies) < 4


def test_potts_energy_does_not_overflow_in_long_rows():
    # All pairs are equal and stay so, which is the largest count.
    assert not sample_energies(gr.Potts(2, 50.0, 8), (3, 40_000), 1, periodic=False).any()


def test_coupling_from_the_past_is_exact_unlike_short_run():
    prior, shape = gr.Ising(0.45), (2, 2)
    expected = special.softmax(-compute_prior_energy(prior, enumerate_states([-1, 1], shape)))

    def compute_p_value(**options):
        draws = [gr.sample_prior(prior, shape, rng=seed, **options) for seed in range(1200)]
        indices = (np.reshape(draws, (-1, 4)) > 0) @ [8, 4, 2, 1]
        return stats.chisquare(np.bincount(indices, minlength=16), expected * len(indices)).pvalue

    assert compute_p_value(method="exact") > 1e-3
    assert compute_p_value(sweeps=0) < 1e-6


@pytest.mark.parametrize(
    ("stencil", "colour_count"),
    [(gr.Ising().stencil, 2), (make_box_stencil(1, 1), 4), (make_box_stencil(2, 2), 9)],
)
def test_make_lattice_gives_neighbours_different_colours(stencil, colour_count):
    lattice = make_lattice((12, 12), stencil)
    colours, table, period = np.full((12, 12), -1), lattice.colour_table, lattice.period
    for stage, row, column in np.ndindex(len(table), 12, 12):
        start, stop = table[stage, row % len(table)]
        if start <= column % period < stop:
            colours[row, column] = stage * period + column % period - start
    assert colours.min() == 0 and len(np.unique(colours)) == colour_count
    assert all((np.roll(colours, offset, (0, 1)) != colours).all() for offset in stencil)


@pytest.mark.parametrize("style", ["smooth", "blocks", "general", "fine"])
def test_pattern_table_is_symmetric(style):
    table, bits = gr.PatternPrior(style).table, np.arange(16).reshape(4, 4)
    patterns = np.arange(1 << 16)[:, None] >> bits.ravel() & 1
    assert np.array_equal(table, table[::-1])
    for permutation in (bits.T, bits[::-1]):
        assert np.array_equal(table, table[patterns @ (1 << permutation.ravel())])


def test_restore_runs_redefined_user_prior(root, monkeypatch):
    page = (root / "docs" / "contributing.md").read_text()
    example = re.search(r"## Adding a prior.*?```python\n(.*?)```", page, re.DOTALL)[1]
    monkeypatch.setitem(sys.modules, "notebook", notebook := ModuleType("notebook"))
    exec(example, vars(notebook))
    assert np.mean(notebook.result.image != notebook.clean) < 0.02

    # As in a notebook, the same classes are defined again, and now favour unequal neighbours.
    definitions = example.partition("\nclean = ")[0].replace(
        "return -self.beta", "return self.beta"
    )
    exec(definitions, vars(notebook))
    prior = notebook.Stripes(beta=4.0)
    image = gr.restore(notebook.noisy, prior, gr.Flip(0.15), estimator="sample", rng=0).image
    assert np.mean(image[:, 1:] != image[:, :-1]) > 0.8


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gr.Ising(-1), "beta"),
        (lambda: gr.Ising(np.nan), "beta"),
        (lambda: gr.Ising(1, 6), "neighbours"),
        (lambda: gr.Ising(levels=3), "2 levels"),
        (lambda: gr.Potts(1), "number of levels"),
        (lambda: gr.Potts([1, 1, 2]), "differ"),
        (lambda: gr.Potts(range(300)), "number of levels"),
        (lambda: gr.TruncatedLinear(1, 0), "cap"),
        (lambda: gr.PatternPrior("gothic"), "style"),
        (lambda: gr.sample_prior(gr.Ising(), (4, 4)), "Ising.beta"),
        (lambda: gr.sample_prior(gr.Potts(beta=1), (4, 4)), "Potts.levels"),
        (lambda: gr.sample_prior(gr.Ising(1), (0, 4)), "side"),
        (lambda: gr.sample_prior(gr.Ising(1), (10**6, 10**6)), "pixels"),
        (lambda: gr.sample_prior(gr.LineProcess(2, 1), (4, 4), periodic=True), "periodic"),
        (lambda: gr.sample_prior(gr.Potts(3, 1.0), (4, 4), method="exact"), "monotone"),
        (
            lambda: gr.fields.couple_from_the_past(gr.Ising(1.0), (32, 32), max_sweeps=16, rng=0),
            "did not coalesce",
        ),
    ],
)
def test_priors_reject_invalid_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
