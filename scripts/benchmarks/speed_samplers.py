"""The generic samplers and the diagnostics, beside BlackJAX, emcee and ArviZ.

Rates are the worst variable's bulk ESS for each second of a whole run of four chains, warm-up
included and compilation not. BlackJAX runs in its default single precision.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numba import njit
from timing import Measurement, measure_best_time

import gemanrestore as gr

EXERCISE_FORMULA = "exp(-x^2/2) * (1 + 0.5*cos(3*x))"
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
STANDARD_ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
PRECISIONS = np.linspace(0.5, 5, 100) ** -2


def exercise_log_density(x, xp=math):
    return -(x[0] ** 2) / 2 + xp.log(1 + 0.5 * xp.cos(3 * x[0]))


def schools_log_density(x, xp=np):
    """Eight schools, non-centred: x is mu, log tau and the standardised effects."""
    mu, tau, z = x[0], xp.exp(x[1]), x[2:]
    sum_of_squares = (z**2 + ((EFFECTS - mu - tau * z) / STANDARD_ERRORS) ** 2).sum()
    return -(mu**2) / 50 - xp.log1p(tau**2 / 25) + x[1] - sum_of_squares / 2


def schools_gradient(x):
    mu, tau = x[0], math.exp(x[1])
    gradient = np.empty(10)
    gradient[0], gradient[1] = -mu / 25, 1 - 2 * tau**2 / (25 + tau**2)
    for j in range(8):
        score = (EFFECTS[j] - mu - tau * x[2 + j]) / STANDARD_ERRORS[j] ** 2
        gradient[0] += score
        gradient[1] += score * tau * x[2 + j]
        gradient[2 + j] = score * tau - x[2 + j]
    return gradient


def gaussian_log_density(x, xp=np):
    return -(PRECISIONS * x**2).sum() / 2


def gaussian_gradient(x):
    return -PRECISIONS * x


def compile_log_density(function):
    """Compile `function` with its last argument, the array library, fixed to its default."""
    xp = function.__defaults__[0]
    generic = njit(function)
    return njit(lambda x: generic(x, xp))


def measure_ess_rate(job):
    """Return the ESS per second of ``job(seed)``, which returns draws, averaged over 5 seeds."""
    mean_ess = np.mean([gr.diagnostics.ess(np.asarray(job(seed))).min() for seed in range(5)])
    duration = measure_best_time(lambda: job(0), repeats=1)
    return mean_ess / measure_best_time(lambda: job(0), repeats=1 + int(0.7 / duration))


def compare_rates(title, job, peer_name, peer_job):
    rate, peer = measure_ess_rate(job), measure_ess_rate(peer_job)
    return Measurement(title, f"{rate:,.0f} ESS/s", f"{peer_name}: {peer:,.0f} ESS/s", rate / peer)


def create_vmap_job(chain):
    """Return a job that runs four JAX chains under ``vmap``."""
    import jax

    chains = jax.jit(jax.vmap(chain))
    keys = list(jax.random.split(jax.random.key(0), (5, 4)))
    return lambda seed: np.asarray(chains(keys[seed]))


def create_threaded_job(chain):
    """Return a job that runs four compiled JAX chains on threads."""
    import jax

    chain = jax.jit(chain)
    keys = [list(row) for row in jax.random.split(jax.random.key(0), (5, 4))]

    def job(seed):
        with ThreadPoolExecutor(os.process_cpu_count()) as pool:
            return list(pool.map(lambda key: np.asarray(chain(key)), keys[seed]))

    return job


def scan_positions(step, state, key, count):
    import jax

    def take_step(state, key):
        state, _ = step(key, state)
        return state, state.position

    return jax.lax.scan(take_step, state, jax.random.split(key, count))[1]


def create_blackjax_metropolis(draws):
    import blackjax
    import jax.numpy as jnp

    walk = blackjax.additive_step_random_walk.normal_random_walk(
        lambda x: exercise_log_density(x, jnp), 2.4
    )
    return lambda key: scan_positions(walk.step, walk.init(jnp.zeros(1)), key, 1000 + draws)[1000:]


def create_blackjax_nuts(function, dimension):
    import blackjax
    import jax

    def target(x):
        return function(x, jax.numpy)

    def chain(key):
        start_key, warmup_key, draw_key = jax.random.split(key, 3)
        x0 = jax.random.uniform(start_key, (dimension,), minval=-1)
        (state, tuned), _ = blackjax.window_adaptation(blackjax.nuts, target).run(
            warmup_key, x0, 1000
        )
        return scan_positions(blackjax.nuts(target, **tuned).step, state, draw_key, 1000)

    return chain


def benchmark_metropolis():
    target, walk = compile_log_density(exercise_log_density), gr.RandomWalk(2.4)
    for draws in (1000, 100_000):
        yield compare_rates(
            f"Metropolis, the exercise, 4 x {draws:,} draws",
            lambda seed, n=draws: gr.metropolis(target, 0, proposal=walk, draws=n, rng=seed).draws,
            "BlackJAX",
            create_threaded_job(create_blackjax_metropolis(draws)),
        )


def benchmark_nuts():
    for name, function, gradient, dimension in [
        ("eight schools", schools_log_density, schools_gradient, 10),
        ("100-dimensional Gaussian", gaussian_log_density, gaussian_gradient, 100),
    ]:
        model = {"log_density": compile_log_density(function), "gradient": njit(gradient)}
        for strategy, create_job in [
            ("vmap", create_vmap_job),
            ("a chain to a thread", create_threaded_job),
        ]:
            yield compare_rates(
                f"NUTS, {name}",
                lambda seed, m=model, d=dimension: gr.nuts(x0=np.zeros(d), rng=seed, **m).draws,
                f"BlackJAX, {strategy}",
                create_job(create_blackjax_nuts(function, dimension)),
            )


def benchmark_interpreted():
    import emcee

    def run_emcee(seed):
        sampler = emcee.EnsembleSampler(32, 1, exercise_log_density)
        sampler.run_mcmc(np.random.default_rng(seed).normal(size=(32, 1)), 1250)
        return sampler.get_chain(discard=250).swapaxes(0, 1)

    yield compare_rates(
        "Metropolis, the exercise in plain Python",
        lambda seed: gr.metropolis(exercise_log_density, 0, draws=10_000, rng=seed).draws,
        "emcee, 32 walkers",
        run_emcee,
    )


def benchmark_diagnostics():
    import arviz

    for variables in (1, 1000):
        draws = np.random.default_rng(0).normal(size=(4, 1000, variables))
        tree = arviz.from_dict({"posterior": {"x": draws}})
        duration = measure_best_time(
            lambda x=draws: (gr.diagnostics.rhat(x), gr.diagnostics.ess(x))
        )
        peer = measure_best_time(lambda x=tree: (arviz.rhat(x), arviz.ess(x)), repeats=1)
        title = f"R-hat and ESS, 4 x 1000 x {variables}"
        yield Measurement(
            title, f"{duration * 1000:.1f} ms", f"ArviZ: {peer * 1000:.1f} ms", peer / duration
        )


def benchmark_startup():
    """Time whole processes, first with an empty cache and then with a full one."""
    set_path = f"import sys; sys.path[0] = {str(Path(__file__).parent)!r}"
    script = f"{set_path}; from speed_samplers import *; "
    target = "compile_log_density(schools_log_density)"
    nuts = f"gr.nuts({target}, np.zeros(10), gradient=njit(schools_gradient))"
    peer = ["-c", script + "create_threaded_job(create_blackjax_nuts(schools_log_density, 10))(0)"]
    with tempfile.TemporaryDirectory() as cache:

        def time_process(argv):
            start_time, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run(
                [sys.executable, *argv], env=environment, check=True, capture_output=True
            )
            return time.perf_counter() - start_time

        command = ["-m", "gemanrestore", "sample", EXERCISE_FORMULA, "--no-figure"]
        cold, warm = time_process(command), time_process(command)
        yield Measurement(
            "`gemanrestore sample`, no figure", f"{warm:.1f} s; {cold:.1f} s the first time"
        )
        cold, warm, peer_time = map(time_process, [["-c", script + nuts]] * 2 + [peer])
        measurement = f"{warm:.1f} s; {cold:.1f} s the first time"
        title = "First NUTS result on eight schools, with imports and compilation"
        yield Measurement(title, measurement, f"BlackJAX: {peer_time:.1f} s", peer_time / warm)
    duration = measure_best_time(
        lambda: gr.metropolis(gr.Formula(EXERCISE_FORMULA), 0, rng=0).summary()
    )
    yield Measurement(
        "Parse, sample and summarise a formula, 4 x 1000", f"{duration * 1000:.0f} ms"
    )


def run_benchmarks():
    yield from benchmark_metropolis()
    yield from benchmark_nuts()
    yield from benchmark_interpreted()
    yield from benchmark_diagnostics()
    yield from benchmark_startup()
