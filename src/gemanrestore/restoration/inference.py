"""Run the chains of a fitted model, and combine their results."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemanrestore._image.value_range import cast_to_dtype
from gemanrestore.fields.posterior_summary import PosteriorSummary
from gemanrestore.restoration.backends import get_backend
from gemanrestore.restoration.estimators import run_chain
from gemanrestore.restoration.model import Model
from gemanrestore.restoration.observation import Observation
from gemanrestore.restoration.observer import SweepObserver
from gemanrestore.restoration.options import Estimator, ExecutionContext, SamplerOptions
from gemanrestore.restoration.result import InferenceResult, PixelStatistics, Trace


def run_inference(
    observation: Observation,
    model: Model[Any],
    options: SamplerOptions,
    context: ExecutionContext,
    observer: SweepObserver,
) -> InferenceResult:
    """Run the chains one after another, each on all threads. `options` has no None left."""
    backend = get_backend(model.prior)
    energies: list[NDArray[np.float64]] = []
    posterior: PosteriorSummary | None = None
    image = edges = None
    for index in range(options.chains):
        observer.start_chain(index)
        build_sampler = partial(backend.build_sampler, observation, model, options, context, index)
        sampler, energy = run_chain(build_sampler, options, observer)
        chain_edges = sampler.compute_edge_probabilities()
        if options.is_averaging:
            summary = sampler.summarize_posterior()
            posterior = summary if posterior is None else posterior.merge(summary)  # type: ignore[arg-type]
            if chain_edges is not None:
                edges = (
                    chain_edges if edges is None else edges + (chain_edges - edges) / (index + 1)
                )
        elif not index or (options.max_greedy_count and energy[-1] < min(e[-1] for e in energies)):
            image, edges = cast_to_dtype(sampler.get_image(), observation.pixels.dtype), chain_edges
        energies.append(energy)
        del sampler  # before the next one allocates as much memory again
    if posterior is not None:
        image = apply_estimator(posterior, options, observation.pixels.dtype)
    assert image is not None
    tracked = {name: stack_padded(rows) for name, rows in observer.tracked.items()}
    trace = build_trace(stack_padded(energies), options, tracked)
    return InferenceResult(image, posterior, trace, edges, str(options.estimator))


def apply_estimator(posterior: Any, options: SamplerOptions, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return each pixel's most frequent level for "mpm", and otherwise its mean, in `dtype`."""
    cast = partial(cast_to_dtype, dtype=dtype)
    return posterior.compute_mode(cast) if options.estimator == "mpm" else cast(posterior.mean)


def build_trace(
    energy: NDArray[np.float64], options: SamplerOptions, tracked: dict[str, NDArray[Any]]
) -> Trace:
    """Return the trace of a (chain, sweep) energy, with temperature 0 for the greedy sweeps."""
    temperatures = np.pad(options.temperatures, (0, energy.shape[1] - len(options.temperatures)))
    return Trace(energy, temperatures, options.burn_in or 0, tracked)


def stack_padded(rows: list[Any]) -> NDArray[Any]:
    """Stack rows of different lengths, by repeating the last entry of the shorter ones."""
    indices = np.arange(max(map(len, rows)))
    return np.array([np.asarray(row).take(indices, axis=0, mode="clip") for row in rows])


def make_identity_result(
    observation: Observation, options: SamplerOptions, observer: SweepObserver
) -> InferenceResult:
    """Return the observation unchanged, with no uncertainty and a trace of no sweeps."""
    default: Estimator = "mean" if observation.value_range.palette is None else "mpm"
    options = replace(options, estimator=options.estimator or default)
    pixels, zeros = observation.pixels, np.zeros(observation.pixels.shape)
    posterior = PixelStatistics(pixels.copy(), zeros, zeros) if options.is_averaging else None
    empty = np.empty((options.chains, 0))
    trace = Trace(empty, np.empty(0), 0, dict.fromkeys(observer.tracked, empty))
    return InferenceResult(pixels.copy(), posterior, trace, None, str(options.estimator))
