"""Print a digest of the seeded output of every prior, noise, estimator, chain and sampler.

A refactoring must not change any digest: run this before and after it, and compare the two outputs
with ``diff``. Digests depend on the processor's rounding, so they are not stored in the repository.
"""

import argparse
import hashlib
from functools import partial
from pathlib import Path

import numpy as np
from numba import njit
from skimage import data

import gemanrestore as gr

IMAGE_DIRECTORY = Path(__file__).parents[1] / "images"


def compute_digest(output):
    """Return a short hash of an array-like value, or of a tuple of them."""
    digest = hashlib.sha256()
    for part in output if isinstance(output, tuple) else (output,):
        array = np.asarray(part)
        content = repr(part).encode() if array.dtype == object else array.tobytes()
        digest.update(f"{array.dtype}{array.shape}".encode() + content)
    return digest.hexdigest()[:16]


def run_restoration(clean, degradation, *model, blur=None, sensor=None, **options):
    """Degrade and restore an image, and return every array of the result."""
    noisy = gr.degrade(clean, degradation, blur=blur, sensor=sensor, rng=1)
    result = gr.restore(noisy, *model, blur=blur, sensor=sensor, rng=2, **options)
    arrays = result.image, result.mean, result.uncertainty, result.edges, result.trace.energy
    return noisy, *arrays, repr((result.prior, result.noise)), result.estimated


def load_label_images():
    """Return a binary image, and one with three levels."""
    binary = gr.read_image(IMAGE_DIRECTORY / "horse.png")[::4, ::4]
    return binary, (binary // 255 * 80 + np.tri(*binary.shape) * 80 + 40).astype(np.uint8)


def generate_prior_cases():
    """Yield draws from each prior, and restorations under it with every parameter specified."""
    binary, ternary = load_label_images()
    flip, gaussian, levels = gr.Flip(0.15), gr.Gaussian(30), [40, 120, 200]
    restore_binary = partial(run_restoration, binary, flip)
    restore_ternary = partial(run_restoration, ternary, gaussian, sweeps=24)
    yield "ising", restore_binary(gr.Ising(0.9), flip)
    yield "ising 8", restore_binary(gr.Ising(0.4, 8), flip, chains=2)
    yield "pattern", restore_binary(gr.PatternPrior("general"), flip, sweeps=24)
    yield "swendsen-wang", restore_binary(gr.Ising(0.9), flip, method="swendsen-wang", sweeps=24)
    for estimator in ("mean", "map", "icm", "sample"):
        yield estimator, restore_binary(gr.Ising(0.9), flip, estimator=estimator, sweeps=40)
    hot = {"estimator": "map", "schedule": "logarithmic", "sweeps": 30, "start": "random"}
    yield "logarithmic", restore_binary(gr.Ising(0.9), flip, **hot)
    yield "missing", restore_binary(gr.Ising(0.9), flip, missing=np.eye(*binary.shape, dtype=bool))
    potts = gr.Potts(levels, 1.2)
    yield "potts", restore_ternary(potts, gaussian)
    yield "line process", restore_ternary(gr.LineProcess(levels, 2.0), gaussian)
    yield "quadratic", restore_ternary(gr.TruncatedQuadratic(0.01, 400), gaussian)
    yield "linear", restore_ternary(gr.TruncatedLinear(0.1, 40, 16), gaussian)
    yield "blur", restore_ternary(potts, gaussian, blur=gr.geman_kernel())
    speckle, optics = gr.Multiplicative(0.1), {"blur": gr.box_kernel(3), "sensor": np.sqrt}
    yield "sensor", run_restoration(ternary * 1.0, speckle, potts, speckle, sweeps=8, **optics)
    colour = np.dstack([ternary, ternary[::-1], ternary[:, ::-1]])
    yield "per channel", run_restoration(colour, gaussian, potts, gaussian, sweeps=24)
    for noise in list_noises():
        yield f"potts {noise!r}", run_restoration(ternary, noise, potts, noise, sweeps=24)
    for method in ("gibbs", "swendsen-wang", "exact"):
        draw = gr.sample_prior(gr.Ising(0.3), (24, 30), method=method, periodic=True, rng=3)
        yield f"sample_prior {method}", draw


def list_noises():
    """Return one instance of each noise that applies to grey levels."""
    gaussian = gr.Gaussian(20)
    impulses = gr.SaltPepper(0.2), gr.SaltPepper(0.1, gaussian), gr.RandomImpulse(0.2)
    return gaussian, gr.Multiplicative(0.2), gr.Poisson(30), *impulses


def generate_photo_cases():
    """Yield restorations under `PhotoPrior`, with every parameter specified."""
    grey, colour = data.camera()[100:164, 200:270], data.astronaut()[80:130, 180:240]
    prior, gaussian = gr.PhotoPrior(8, 30), gr.Gaussian(20)
    for noise in list_noises():
        yield repr(noise), run_restoration(grey, noise, prior, noise, sweeps=24)
    for estimator in ("map", "icm", "sample"):
        yield estimator, run_restoration(grey, gaussian, prior, gaussian, estimator=estimator)
    yield "colour", run_restoration(colour, gaussian, prior, gaussian, sweeps=24, chains=2)
    yield "blur", run_restoration(grey, gaussian, prior, gaussian, blur=gr.gaussian_kernel(1))


def generate_selection_cases():
    """Yield restorations whose model, or some of its parameters, is estimated."""
    binary, ternary = load_label_images()
    grey = data.camera()[100:196, 200:296]
    yield "binary", run_restoration(binary, gr.Flip(0.1))
    yield "binary, clean", run_restoration(binary, None)
    yield "large binary", run_restoration(np.kron(binary, np.ones((5, 5), np.uint8)), gr.Flip(0.1))
    yield "ternary", run_restoration(ternary, gr.Gaussian(25))
    yield "ternary, impulses", run_restoration(ternary, gr.RandomImpulse(0.2))
    yield "line process", run_restoration(ternary, gr.Gaussian(25), gr.LineProcess())
    yield "photograph", run_restoration(grey, gr.Gaussian(20))
    yield "photograph, impulses", run_restoration(grey, gr.SaltPepper(0.1, gr.Gaussian(10)))
    yield "photograph, photons", run_restoration(grey, gr.Poisson(30))


def generate_chain_cases():
    """Yield analyses and simulations of finite Markov chains."""
    weights = np.random.default_rng(0).random((40, 40))
    chain = gr.MarkovChain(weights / weights.sum(axis=1, keepdims=True))
    yield "analysis", (chain.stationary, chain.hitting_times([0]), chain.mixing_time(0.01))
    yield "short path", chain.simulate(300, start=0, rng=0)
    yield "long path", chain.simulate(100_000, start=0, rng=0)
    walk = gr.MarkovChain.metropolis_hastings([1, 2, 3, 4]).walk(rng=0, paths=4)
    walk.run(1000)
    yield "walk", walk.counts
    graph = gr.chains.Graph.grid(4, 4)
    yield "hard-core", gr.chains.HardCore(graph).sample(200, chains=2, rng=0)
    yield "colourings", gr.chains.Colourings(graph, colours=6).sample(200, rng=0)
    yield "count", gr.chains.estimate_count(gr.chains.HardCore(graph), draws=500, rng=0).log_count
    yield "coupling", gr.chains.coupling_times(chain, start=0, runs=500, rng=0).survival(10)
    for mistake in (None, "forwards", "fresh"):
        result = gr.chains.couple_from_the_past(chain, draws=500, rng=0, mistake=mistake)
        yield f"coupling from the past, mistake={mistake}", result.draws


def compute_log_density(x):
    return -(x[0] ** 2) / 2 - (x[1] - x[0]) ** 2 / 2


def compute_gradient(x):
    return np.array([x[1] - 2 * x[0], x[0] - x[1]])


def generate_sampler_cases():
    """Yield draws of the generic samplers, interpreted and compiled, and their diagnostics."""
    options = {"x0": [1.0, 1.0], "draws": 100, "warmup": 200, "chains": 2, "rng": 0}
    for mode, wrap in (("python", lambda function: function), ("compiled", njit)):
        density, gradient = wrap(compute_log_density), wrap(compute_gradient)
        draw = wrap(lambda x, rng: x + rng.normal(0, 1, 2))
        proposals = {
            "random walk": gr.RandomWalk(),
            "multiplicative": gr.MultiplicativeWalk(),
            "langevin": gr.Langevin(gradient=gradient),
            "custom": gr.CustomProposal(draw, symmetric=True),
            "independence": gr.Independence(wrap(lambda rng: rng.normal(0, 1, 2)), density),
        }
        for name, proposal in proposals.items():
            yield f"{name}, {mode}", gr.metropolis(density, proposal=proposal, **options).draws
        yield f"hmc, {mode}", gr.hmc(density, gradient=gradient, **options).draws
        yield f"nuts, {mode}", gr.nuts(density, gradient=gradient, **options).draws
        conditionals = [
            wrap(lambda x, rng: rng.normal(x[1] / 2, 0.5**0.5)),
            wrap(lambda x, rng: rng.normal(x[0], 1)),
        ]
        yield f"gibbs, {mode}", gr.gibbs(conditionals, scan="random", **options).draws
    formula = gr.Formula("-x^2/2 - (y - x)^2/2", log=True)
    yield "formula", (draws := gr.nuts(formula, mass_matrix="dense", **options).draws)
    for name in ("rhat", "ess", "mcse", "autocorrelation"):
        yield name, getattr(gr.diagnostics, name)(draws)


GROUPS = {
    "priors": generate_prior_cases,
    "photos": generate_photo_cases,
    "selection": generate_selection_cases,
    "chains": generate_chain_cases,
    "samplers": generate_sampler_cases,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", choices=GROUPS, help="what to record (default: all)")
    for group in parser.parse_args().groups or GROUPS:
        for name, output in GROUPS[group]():
            print(compute_digest(output), f"{group}: {name}", flush=True)
