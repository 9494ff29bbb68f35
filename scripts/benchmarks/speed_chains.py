"""Finite chains, compared with QuantEcon.py. Each timing starts from a plain matrix."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import quantecon
from scipy import sparse
from timing import Measurement, measure_best_time

import gemanrestore as gr

STEPS = 5_000_000


def generate_matrix(size):
    return np.random.default_rng(0).dirichlet(np.ones(size), size)


def compare_with_quantecon(description, run_gemanrestore, run_quantecon, repeats=3):
    seconds, peer_seconds = (
        measure_best_time(run_gemanrestore, repeats),
        measure_best_time(run_quantecon, repeats),
    )
    return Measurement(
        description,
        f"{seconds * 1000:.3g} ms",
        f"QuantEcon.py: {peer_seconds * 1000:.4g} ms",
        peer_seconds / seconds,
    )


def time_job(description, run_job):
    return Measurement(description, f"{measure_best_time(run_job, 1):.2f} s")


def time_simulation(size, steps, path_count=None):
    matrix = generate_matrix(size)
    paths = f"{path_count:,} paths" if path_count else "one path"
    return compare_with_quantecon(
        f"{paths} of {steps:,} steps, {size} states",
        lambda: gr.MarkovChain(matrix).simulate(steps, start=0, rng=0, paths=path_count),
        lambda: quantecon.MarkovChain(matrix).simulate(steps + 1, 0, path_count, random_state=0),
    )


def time_stationary(size):
    matrix = generate_matrix(size)
    return compare_with_quantecon(
        f"the stationary distribution, {size} states",
        lambda: gr.MarkovChain(matrix).stationary,
        lambda: quantecon.MarkovChain(matrix).stationary_distributions,
    )


def time_large_sparse_chain():
    size, rng = 10**6, np.random.default_rng(0)
    cells = np.repeat(np.arange(size), 4), rng.integers(size, size=4 * size)
    matrix = sparse.csr_array((np.full(4 * size, 0.25), cells), shape=(size, size))

    def run_job():
        chain = gr.MarkovChain(matrix)
        return chain.classes, chain.period, chain.simulate(STEPS, rng=0)

    return time_job(
        f"classes, period and {STEPS:,} steps of a sparse chain, 1,000,000 states", run_job
    )


def time_first_run(*argv):
    with tempfile.TemporaryDirectory() as empty_cache:
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "gemanrestore", "chain", *argv],
            env=os.environ | {"NUMBA_CACHE_DIR": empty_cache},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        seconds = time.perf_counter() - start
    return Measurement(f"`gemanrestore chain {' '.join(argv)}`, first run", f"{seconds:.2f} s")


def run_benchmarks():
    yield time_simulation(4, STEPS)
    yield time_simulation(1000, STEPS)
    yield time_simulation(4, 1000)
    yield time_simulation(30, 100, path_count=50_000)
    yield time_stationary(1000)
    yield time_stationary(4)
    yield time_large_sparse_chain()
    matrix, grid = generate_matrix(1000), gr.chains.Graph.grid
    yield time_job("the whole report, 1000 states", lambda: gr.MarkovChain(matrix).report())
    cycle_walk = gr.MarkovChain.random_walk(gr.chains.Graph.cycle(20), lazy=0.5)
    yield time_job(
        "10,000 exact draws from the past, a cycle of 20",
        lambda: gr.chains.couple_from_the_past(cycle_walk, 10_000, rng=0),
    )
    hard_core, colourings = gr.chains.HardCore(grid(8, 8)), gr.chains.Colourings(grid(256, 256), 6)
    yield time_job(
        "counting the 8x8 hard-core model", lambda: gr.chains.estimate_count(hard_core, rng=0)
    )
    yield time_job(
        "200 sweeps of a 256x256 colouring", lambda: colourings.sample(1, burn_in=199, rng=0)
    )
    yield time_first_run("--target", "1,2,3,4")
    yield time_first_run("--target", "1,2,3,4", "--steps", "1000", "--blocks", "5")
