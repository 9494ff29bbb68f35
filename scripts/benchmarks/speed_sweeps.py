"""Time the Gibbs sweep through `gr.restore` against THRML, and time each other kernel."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from timing import Measurement, measure_best_time

import gemanrestore as gr

SHAPE = (1001, 1023)
PEER_SIDE = 512  # THRML builds a Python object for each site, and is no faster on larger images
ISING, FLIP = gr.Ising(0.9), gr.Flip(0.1)
POTTS, GAUSSIAN = gr.Potts(range(5), 1.2), gr.Gaussian(0.6)


def create_label_image(shape: tuple[int, int], level_count: int) -> np.ndarray:
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    field = np.sin(rows / 19) + np.sin(columns / 13) + np.sin((rows + columns) / 29)
    return ((field + 3) / 6 * level_count).astype(np.uint8)


def create_ising_image(shape: tuple[int, int]) -> np.ndarray:
    return gr.degrade(create_label_image(shape, 2), FLIP, rng=0)


def create_potts_image(shape: tuple[int, int], **operators: object) -> np.ndarray:
    return gr.degrade(1.0 * create_label_image(shape, 5), GAUSSIAN, rng=0, **operators)


def measure_restore_rate(
    noisy: np.ndarray, *model: object, sweeps: int = 500, **options: object
) -> float:
    """Return millions of site updates per second, including all the overhead of `restore`."""
    job = partial(gr.restore, noisy, *model, sweeps=sweeps, rng=0, **options)
    return job().trace.energy.size * noisy.size / measure_best_time(job, 2) / 1e6


def measure_thrml_rate(noisy: np.ndarray, sweeps: int, build: Callable[..., tuple]) -> float:
    """Return the rate of THRML's compiled sampler, excluding the construction of its model."""
    import jax
    import thrml

    index = np.arange(noisy.size).reshape(noisy.shape)
    sources = np.concatenate([index[:, :-1].ravel(), index[:-1].ravel()])
    targets = np.concatenate([index[:, 1:].ravel(), index[1:].ravel()])
    parity = np.indices(noisy.shape).sum(axis=0).ravel() % 2
    colours = [np.flatnonzero(parity == colour) for colour in (0, 1)]
    program, blocks, start = build(noisy.ravel(), np.array([sources, targets]), colours)
    schedule = thrml.SamplingSchedule(n_warmup=sweeps, n_samples=1, steps_per_sample=1)
    run = jax.jit(lambda key, state: thrml.sample_states(key, program, schedule, state, [], blocks))
    state = [jax.numpy.asarray(start[colour]) for colour in colours]
    seconds = measure_best_time(lambda: jax.block_until_ready(run(jax.random.key(0), state)))
    return sweeps * noisy.size / seconds / 1e6


def build_thrml_ising(noisy: np.ndarray, edges: np.ndarray, colours: list) -> tuple:
    import jax.numpy as jnp
    import thrml
    from thrml import models

    nodes = [thrml.SpinNode() for _ in noisy]
    pairs = [(nodes[i], nodes[j]) for i, j in edges.T]
    field = np.log((1 - FLIP.p) / FLIP.p) / 2 * (2.0 * noisy - 1)
    couplings = jnp.full(len(pairs), ISING.beta)
    model = models.IsingEBM(nodes, pairs, jnp.asarray(field), couplings, jnp.array(1.0))
    blocks = [thrml.Block([nodes[i] for i in colour]) for colour in colours]
    return models.IsingSamplingProgram(model, blocks, []), blocks, noisy > 0


def build_thrml_potts(noisy: np.ndarray, edges: np.ndarray, colours: list) -> tuple:
    import jax.numpy as jnp
    import thrml
    from thrml import models

    nodes = [thrml.CategoricalNode() for _ in noisy]

    def create_block(indices: np.ndarray) -> thrml.Block:
        return thrml.Block([nodes[i] for i in indices])

    log_likelihoods = -((noisy[:, None] - np.arange(5)) ** 2) / (2 * GAUSSIAN.sigma**2)
    couplings = jnp.broadcast_to(POTTS.beta * jnp.eye(5), (edges.shape[1], 5, 5))
    factors = [
        models.CategoricalEBMFactor([thrml.Block(nodes)], jnp.asarray(log_likelihoods)),
        models.SquareCategoricalEBMFactor(list(map(create_block, edges)), couplings),
    ]
    blocks = [create_block(colour) for colour in colours]
    samplers = [models.CategoricalGibbsConditional(5)] * 2
    program = thrml.FactorSamplingProgram(thrml.BlockGibbsSpec(blocks, []), samplers, factors, [])
    return program, blocks, log_likelihoods.argmax(axis=1).astype(np.uint8)


def compare_with_thrml() -> Iterator[Measurement]:
    for name, create_image, model, build, peer_sweeps in (
        ("Ising, flips", create_ising_image, (ISING, FLIP), build_thrml_ising, 200),
        ("Potts, 5 levels, Gaussian", create_potts_image, (POTTS, GAUSSIAN), build_thrml_potts, 30),
    ):
        peer = measure_thrml_rate(create_image((PEER_SIDE, PEER_SIDE)), peer_sweeps, build)
        for shape, sweeps in ((SHAPE, 500), ((128, 128), 2000), ((4096, 4096), 200)):
            noisy = create_image(shape)
            for workers in (2, 1):
                rate = measure_restore_rate(noisy, *model, sweeps=sweeps, workers=workers)
                job = f"{name}, {shape[0]}x{shape[1]}, {workers} worker{'s' * (workers > 1)}"
                yield Measurement(job, f"{rate:,.0f} M/s", f"THRML {peer:.0f} M/s", rate / peer)


def measure_other_kernels() -> Iterator[Measurement]:
    shape, blur = (767, 769), gr.geman_kernel()
    binary, five_level = create_ising_image(shape), create_potts_image(shape)
    blurred = create_potts_image(shape, blur=blur)
    grey = gr.degrade(create_label_image(shape, 256), gr.Gaussian(20), rng=0)
    quadratic = gr.TruncatedQuadratic(0.005, 900), gr.Gaussian(20)
    speckle = {"noise": gr.Multiplicative(0.1), "blur": blur, "sensor": np.sqrt}
    speckled = gr.degrade(1.0 + create_label_image(shape, 5), rng=0, **speckle)
    potts16, lines = gr.Potts(range(16), 1.2), gr.LineProcess(range(5), 2)
    linear, potts = gr.TruncatedLinear(0.05, 70), gr.Potts(range(1, 6), 1.2)
    for name, noisy, model, options in (
        ("Ising, 8 neighbours", binary, (gr.Ising(0.5, 8), FLIP), {"sweeps": 300}),
        ("Ising, annealing", binary, (ISING, FLIP), {"estimator": "map"}),
        ("Ising, ICM", binary, (ISING, FLIP), {"estimator": "icm"}),
        ("Ising, Swendsen-Wang", binary, (ISING, FLIP), {"method": "swendsen-wang", "sweeps": 20}),
        ("PatternPrior", binary, (gr.PatternPrior("smooth"), FLIP), {"sweeps": 200}),
        ("Potts, 16 levels", five_level * 3, (potts16, gr.Gaussian(2)), {"sweeps": 100}),
        ("LineProcess, 5 levels", five_level, (lines, GAUSSIAN), {"sweeps": 100}),
        ("Potts, 5 levels, 3x3 blur", blurred, (POTTS, GAUSSIAN), {"blur": blur, "sweeps": 20}),
        ("the same, square root, speckle", speckled, (potts,), speckle | {"sweeps": 10}),
        ("TruncatedQuadratic, 256 levels", grey, quadratic, {"sweeps": 50}),
        ("TruncatedLinear, 256 levels", grey, (linear, quadratic[1]), {"sweeps": 50}),
    ):
        serial = measure_restore_rate(noisy, *model, workers=1, **options)
        parallel = measure_restore_rate(noisy, *model, workers=2, **options)
        baseline = f"1 worker {serial:,.0f} M/s"
        yield Measurement(f"{name}, 2 workers", f"{parallel:,.0f} M/s", baseline, parallel / serial)


def run_benchmarks() -> Iterator[Measurement]:
    yield from compare_with_thrml()
    yield from measure_other_kernels()
