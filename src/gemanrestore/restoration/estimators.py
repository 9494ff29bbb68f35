"""The estimators. Each only sets the temperatures of a chain's sweeps, and which are accumulated.

==========  ==================================================================================
``mpm``     maximum posterior marginal: each pixel's most frequent level, for the least errors
``mean``    each pixel's posterior mean, for the least squared error
``map``     maximum a posteriori: the most probable image, by annealing and a greedy descent
``icm``     Besag's iterated conditional modes: the greedy descent alone
``sample``  the state after the last sweep
==========  ==================================================================================
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gemanrestore._utils.progress import report_progress
from gemanrestore._utils.time_slicing import TimeSlicer
from gemanrestore.fields.posterior_summary import FieldSampler
from gemanrestore.restoration.observer import SweepObserver
from gemanrestore.restoration.options import SamplerOptions


def run_chain(
    build_sampler: Callable[[], FieldSampler], options: SamplerOptions, observer: SweepObserver
) -> tuple[FieldSampler, NDArray[np.float64]]:
    """Run one chain for the estimator. Return its sampler, and the energy after each sweep."""
    sampler = build_sampler()
    energies = run_schedule(sampler, options, observer)
    _run_greedy_descent(sampler, options.max_greedy_count, energies, observer)
    tolerance = 1e-6 * (1 + abs(energies[-1]))
    if options.estimator == "map" and min(energies) < energies[-1] - tolerance:
        # Annealing passed a lower energy. That is rare, and the same seed leads back to it, so a
        # replay costs less than saving the state, with its hidden variables, in every run.
        sampler = build_sampler()
        sampler.run_sweeps(options.temperatures[: np.argmin(energies) + 1], False)
        _run_greedy_descent(sampler, options.max_greedy_count, energies, observer)
    return sampler, np.array(energies)


def run_schedule(
    sampler: FieldSampler, options: SamplerOptions, observer: SweepObserver
) -> list[float]:
    """Run a sweep at each of the options' temperatures, and return the energy after each."""
    temperatures, burn_in = options.temperatures, options.burn_in or 0
    energies: list[float] = []
    time_slicer = TimeSlicer(0.1)  # slices of any length give the same result
    observer.observe(0, sampler)
    while (sweep := len(energies)) < len(temperatures):
        next_stop = observer.get_next_stop(sweep, burn_in if sweep < burn_in else len(temperatures))
        accumulate = options.is_averaging and sweep >= burn_in
        for start, stop in time_slicer.split_range(sweep, next_stop):
            energies.extend(sampler.run_sweeps(temperatures[start:stop], accumulate))
            report_progress("sampling", stop, len(temperatures))
        observer.observe(next_stop, sampler)
    return energies


def _run_greedy_descent(
    sampler: FieldSampler, max_sweep_count: int, energies: list[float], observer: SweepObserver
) -> None:
    """Run sweeps at temperature 0 until the energy stops falling, appending to `energies`."""
    min_energy = np.inf
    for _ in range(max_sweep_count):
        energies.extend(sampler.run_sweeps(np.zeros(1), False))
        observer.observe(len(energies), sampler)
        if not energies[-1] < min_energy:
            break
        min_energy = energies[-1]
