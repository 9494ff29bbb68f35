"""Every part of the model against enumeration, alone and combined."""

import numpy as np
import pytest
from enumeration import compute_line_energies, enumerate_posterior
from scipy import special

import gemanrestore as gr
from gemanrestore.fields.reference import compute_conditional, sweep_checkerboard

SWEEP_COUNT, BURN_IN = 70_000, 100  # more sweeps than a 16-bit count holds
TOLERANCE = 0.04
BINARY = np.array([[1, 0, 1], [1, 1, 0], [0, 0, 1], [1, 0, 0]])
TERNARY = np.array([[1, 3, 2], [2, 1, 1], [3, 3, 1]])
REAL = np.array([[1.2, 2.9, 2.1], [0.6, 1.7, 3.3], [2.4, 1.1, 1.9]])
MASK = np.array([[0, 0, 1], [0, 1, 0], [0, 0, 0]], bool)
KERNEL = [[0.0, 0.1, 0.05], [0.3, 0.4, 0.0], [0.0, 0.0, 0.15]]  # asymmetric
LEVELS, MANY_LEVELS = (1, 2, 3), tuple(np.linspace(0.5, 4, 36))
ISING, FLIP, ETA = gr.Ising(0.4, levels=(0, 1)), gr.Flip(0.3), np.log(0.7 / 0.3) / 2
POTTS, POTTS_8 = gr.Potts(LEVELS, 0.7), gr.Potts(LEVELS, 0.4, 8)
LINES = gr.LineProcess((1, 3), 2.5)
SLOW = pytest.mark.slow


def make_case(name, y, prior, noise, marks=(), **options):
    return pytest.param(y, prior, noise, options, id=name, marks=marks)


def make_impulses(sigma):
    return gr.SaltPepper(0.3, gr.Gaussian(sigma), extremes=(1, 3))


MANY_QUADRATIC = gr.TruncatedQuadratic(2.0, 1.0, MANY_LEVELS)
MANY_LINEAR = gr.TruncatedLinear(1.0, np.inf, MANY_LEVELS)
FINE, GENERAL = gr.PatternPrior("fine", (0, 1)), gr.PatternPrior("general", (0, 1))
ALL_OPERATORS = {"blur": KERNEL, "sensor": np.sqrt, "missing": MASK}
CASES = [
    make_case("ising flips", BINARY, ISING, FLIP),
    make_case("ising 8 flips", BINARY, gr.Ising(0.2, 8, (0, 1)), FLIP),
    make_case("ising gaussian", REAL, gr.Ising(0.4, levels=(1, 3)), gr.Gaussian(1.3)),
    make_case("ising 8 gaussian", REAL, gr.Ising(0.2, 8, (1, 3)), gr.Gaussian(1.3)),
    make_case("one row", BINARY.reshape(1, -1), ISING, FLIP),
    make_case("one column", BINARY.reshape(-1, 1), ISING, FLIP),
    make_case("potts flips", TERNARY, POTTS, gr.Flip(0.4)),
    make_case("potts gaussian", REAL, POTTS, gr.Gaussian(0.8)),
    make_case("potts 8 flips", TERNARY, POTTS_8, gr.Flip(0.4)),
    make_case("potts 8 gaussian", REAL, POTTS_8, gr.Gaussian(0.8)),
    make_case("multiplicative", REAL, POTTS, gr.Multiplicative(0.4)),
    make_case("poisson", TERNARY - 1.0, POTTS, gr.Poisson(2.0)),
    make_case("salt and pepper", TERNARY, POTTS, gr.SaltPepper(0.5, salt=0.3, extremes=(1, 3))),
    make_case("random impulses", TERNARY, POTTS, gr.RandomImpulse(0.5, extremes=(0, 4))),
    make_case("impulses over gaussian", TERNARY, POTTS, make_impulses(0.7)),
    make_case("sensor and mask", REAL / 2, POTTS, gr.Gaussian(0.3), sensor=np.sqrt, missing=MASK),
    make_case("high temperature", REAL, POTTS, gr.Gaussian(0.5), temperature=2.5),
    make_case("asymmetric blur", REAL, POTTS, gr.Gaussian(0.4), blur=KERNEL),
    make_case("even blur", REAL, POTTS, gr.Gaussian(0.4), blur=[[0.5, 0.3], [0.0, 0.2]]),
    make_case("wide blur", REAL[:, :2], POTTS, gr.Gaussian(0.4), blur=[np.arange(7) / 21]),
    make_case("all operators", np.sqrt(REAL), POTTS_8, gr.Multiplicative(0.15), **ALL_OPERATORS),
    make_case("poisson, blurred", TERNARY * 1.0, POTTS, gr.Poisson(2.0), SLOW, blur=KERNEL),
    make_case("impulses, blurred", TERNARY, POTTS, make_impulses(0.4), SLOW, blur=KERNEL),
    make_case("quadratic", REAL, gr.TruncatedQuadratic(0.5, 2.0, (1, 2, 3.5)), gr.Gaussian(0.8)),
    make_case("linear", REAL, gr.TruncatedLinear(0.7, 1.5, (1, 2, 3.5)), gr.Gaussian(0.8)),
    make_case("many levels", REAL[:1], MANY_QUADRATIC, gr.Gaussian(0.7)),
    make_case("many levels, blurred", REAL[:, :1], MANY_LINEAR, gr.Gaussian(0.4), blur=KERNEL),
    make_case("many potts levels", REAL[:1], gr.Potts(MANY_LEVELS, 2.0), gr.Gaussian(0.7), SLOW),
    make_case("patterns", BINARY, FINE, gr.Flip(0.02), temperature=4.0),
    make_case("patterns, one row", BINARY.reshape(1, -1), GENERAL, gr.Flip(0.1), temperature=2.0),
    make_case("lines", REAL, LINES, gr.Gaussian(1.0)),
    make_case("lines, blurred", REAL, LINES, gr.Gaussian(0.7), SLOW, blur=KERNEL, missing=MASK),
]


def run_restore(y, prior, noise, temperature=1.0, sweeps=SWEEP_COUNT, **options):
    sweeps *= 6 if isinstance(prior, gr.LineProcess) else 1  # edges and pixels mix slowly
    options |= {"estimator": "mean", "schedule": temperature, "sweeps": sweeps, "burn_in": BURN_IN}
    return gr.restore(y, prior, noise, rng=1, **options)


def compute_error(exact, mean, std, energies=None):
    """Return the largest relative error in a pixel's moments, or in the energy's std."""
    states, probabilities, exact_energies = exact
    exact_mean = np.tensordot(probabilities, states, 1)
    exact_std = np.sqrt(np.tensordot(probabilities, (states - exact_mean) ** 2, 1))
    errors = [(abs(mean - exact_mean) + abs(std - exact_std)).max() / states.std()]
    if energies is not None:
        variance = probabilities @ (exact_energies - probabilities @ exact_energies) ** 2
        errors.append(abs(energies.std() / np.sqrt(variance) - 1))
    return max(errors)


def compute_restoration_error(exact, result):
    # A line process's trace includes the energy of the edges, which the enumeration marginalizes.
    has_edges = isinstance(result.prior, gr.LineProcess)
    energies = None if has_edges else result.trace.energy[0, BURN_IN:]
    return compute_error(exact, result.mean, result.uncertainty, energies)


@pytest.mark.parametrize(("y", "prior", "noise", "options"), CASES)
def test_posterior_matches_enumeration(y, prior, noise, options):
    exact = enumerate_posterior(y, prior, noise, **options)
    assert compute_restoration_error(exact, run_restore(y, prior, noise, **options)) < TOLERANCE


@pytest.mark.parametrize(("y", "prior", "noise", "options"), [CASES[k] for k in (0, 3, 7, 8, 15)])
def test_swendsen_wang_matches_enumeration(y, prior, noise, options):
    result = run_restore(y, prior, noise, sweeps=12_000, method="swendsen-wang", **options)
    assert compute_restoration_error(enumerate_posterior(y, prior, noise, **options), result) < 0.05


def test_reversed_kernel_fails_enumeration():
    exact = enumerate_posterior(REAL, POTTS, gr.Gaussian(0.4), blur=KERNEL)
    result = run_restore(REAL, POTTS, gr.Gaussian(0.4), blur=np.flip(KERNEL))
    assert compute_restoration_error(exact, result) > 0.1


def sweep_synchronously(spins, observed, beta, eta, temperature, rng):
    """Resample both colours at once, which does not preserve the posterior."""
    probability = compute_conditional(spins, observed, beta, eta, temperature)
    spins[...] = np.where(rng.random(spins.shape) < probability, 1, -1)


@pytest.mark.parametrize(
    ("sweep", "temperature", "is_exact"),
    [(sweep_checkerboard, 1, True), (sweep_checkerboard, 2, True), (sweep_synchronously, 1, False)],
)
def test_reference_matches_enumeration_unless_synchronous(sweep, temperature, is_exact):
    exact = enumerate_posterior(BINARY, ISING, FLIP, temperature=temperature)
    rng, observed, spins, draws = np.random.default_rng(0), 2 * BINARY - 1, 2 * BINARY - 1, []
    for _ in range(20_000):
        sweep(spins, observed, ISING.beta, ETA, temperature, rng)
        draws.append(spins > 0)
    indices = np.reshape(draws, (len(draws), -1)) @ (1 << np.arange(BINARY.size))[::-1]
    error = compute_error(exact, np.mean(draws, 0), np.std(draws, 0), exact.energies[indices])
    assert (error < TOLERANCE) == is_exact


def test_reference_conditional_equals_enumerated_conditional():
    exact = enumerate_posterior(BINARY, ISING, FLIP, temperature=2)
    table = exact.probabilities.reshape((2,) * BINARY.size)  # one axis for each pixel
    state = np.random.default_rng(0).integers(2, size=BINARY.shape)
    actual = compute_conditional(2 * state - 1, 2 * BINARY - 1, ISING.beta, ETA, 2)
    for pixel, probability in enumerate(actual.flat):
        off, on = table[*state.flat[:pixel], :, *state.flat[pixel + 1 :]]
        assert probability == pytest.approx(on / (off + on))


@pytest.mark.parametrize("spins", [BINARY, np.ones((2, 2), np.uint8), np.ones(4)])
def test_reference_rejects_values_that_are_not_spins(spins):
    with pytest.raises(ValueError, match="spins must be"):
        sweep_checkerboard(spins, spins, 0.4, 1.0, 1.0, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("y", "prior", "noise", "options"),
    # ICM under blur, or with many levels, is slow to compile.
    [
        case._replace(marks=[SLOW]) if "blur" in case.values[3] or "many" in case.id else case
        for case in CASES[:-2]
    ],
)
def test_annealing_finds_global_minimum(y, prior, noise, options):
    options = {name: value for name, value in options.items() if name != "temperature"}
    states, _, energies = enumerate_posterior(y, prior, noise, **options)
    result = gr.restore(y, prior, noise, estimator="map", rng=2, **options)
    index = np.abs(states - result.image).sum(axis=(1, 2)).argmin()
    assert energies[index] == pytest.approx(energies.min(), abs=1e-4)


def test_line_process_edges_and_map_match_enumeration():
    states, probabilities, _ = enumerate_posterior(REAL, LINES, gr.Gaussian(1.0))
    energies, right, below = compute_line_energies(LINES, states)
    marginal = probabilities @ special.softmax(-energies, axis=1)  # of the edge configurations
    edges = run_restore(REAL, LINES, gr.Gaussian(1.0)).edges
    assert edges[0, :, :-1] == pytest.approx(np.tensordot(marginal, right, 1), abs=0.02)
    assert edges[1, :-1] == pytest.approx(np.tensordot(marginal, below, 1), abs=0.02)
    assert not edges[0, :, -1].any() and not edges[1, -1].any()

    minimum = (energies + ((states - REAL) ** 2).sum(axis=(1, 2))[:, None] / (2 * 0.6**2)).min()
    annealed = gr.restore(REAL, LINES, gr.Gaussian(0.6), estimator="map", rng=0)
    assert annealed.trace.energy[0, -1] == pytest.approx(minimum, abs=1e-4)


def test_trace_equals_documented_energy():
    result = gr.restore(BINARY, ISING, FLIP, estimator="sample", rng=0)
    s, y = 2 * result.image - 1, 2 * BINARY - 1
    energy = -0.4 * ((s[1:] * s[:-1]).sum() + (s[:, 1:] * s[:, :-1]).sum()) - ETA * (s * y).sum()
    assert result.trace.energy[0, -1] == pytest.approx(energy, abs=1e-5)

    grey = np.random.default_rng(0).integers(0, 256, (9, 11), dtype=np.uint8)
    result = gr.restore(grey, gr.TruncatedQuadratic(5, 200), gr.Gaussian(0.5**0.5), estimator="icm")
    x = result.image.astype(float)
    penalty = sum(np.minimum(np.diff(x, axis=axis) ** 2, 200).sum() for axis in (0, 1))
    assert result.trace.energy[0, -1] == pytest.approx(((x - grey) ** 2).sum() + 5 * penalty)
    assert np.all(np.diff(result.trace.energy) <= 1e-6)
