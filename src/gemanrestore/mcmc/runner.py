"""What all samplers share: their options, the warm-up, thinning, threads and progress."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from gemanrestore._jit.function_pointers import specialize_function
from gemanrestore._utils.parallel import ThreadPool
from gemanrestore._utils.progress import report_progress
from gemanrestore._utils.time_slicing import TimeSlicer
from gemanrestore._utils.validation import validate_integer
from gemanrestore.diagnostics.validation import validate_names
from gemanrestore.mcmc.initialization import Jitter, align_to_names, find_initial_position
from gemanrestore.mcmc.loop import Kernel, run_steps
from gemanrestore.mcmc.mass_matrix_adaptation import compute_window_lengths
from gemanrestore.mcmc.result import SamplingResult
from gemanrestore.mcmc.state import ChainState, create_state
from gemanrestore.mcmc.step_size_adaptation import (
    AdaptationConfig,
    get_adapted_step_size,
    initialize_dual_averaging,
)
from gemanrestore.mcmc.target import DIFFERENCE_STEP, TargetEvaluationError, format_position
from gemanrestore.mcmc.target_validation import UserTarget
from gemanrestore.mcmc.vectors import Array, view_records
from gemanrestore.rng import Seed, create_generator, resolve_seed

MAX_STORED_VALUES = 500_000_000  # four gigabytes
_TIME_SLICE_SECONDS = 0.1  # between checks for Ctrl-C


class RunOptions(TypedDict, total=False):
    """The keywords that every sampler takes. `gemanrestore.metropolis` describes them."""

    draws: int
    warmup: int
    chains: int
    thin: int
    names: Sequence[str] | None
    rng: Seed
    workers: int | None


@dataclass
class Chain:
    """One chain's kernel, state and adaptation."""

    kernel: Kernel
    state: ChainState
    adaptation: AdaptationConfig
    completed_count: int = 0
    slicer: TimeSlicer = field(default_factory=lambda: TimeSlicer(_TIME_SLICE_SECONDS / 4))


class Runner:
    """Validates the options of a run, then runs its chains. Gibbs sampling has no `target`."""

    def __init__(self, x0: ArrayLike, target: UserTarget | None, options: RunOptions) -> None:
        if unknown := options.keys() - RunOptions.__optional_keys__:
            raise TypeError(f"the sampler got an unexpected keyword argument {min(unknown)!r}")
        self.is_compiled = bool(target and target.is_compiled)
        names, chains = options.get("names"), options.get("chains")
        shape = np.shape(x0) or (1,)
        if len(shape) > 2 or 0 in shape:
            raise ValueError(f"x0 must be shaped (dimension,) or (chain, dimension); got {shape}")
        self.target, self.dimension = target, shape[-1]
        if target and target.formula:
            target.formula.validate_dimension(self.dimension)
            names = target.formula.variables if names is None else names
        labels = list(getattr(x0, "axes", [()])[-1])  # of a pandas object
        if names is None and labels and all(isinstance(label, str) for label in labels):
            names = labels
        self.names = validate_names(names, (self.dimension,))
        self.x0 = np.atleast_1d(align_to_names(x0, self.names, "x0"))
        if not np.isfinite(self.x0).all():
            raise ValueError(f"x0 must be finite numbers, and not masked; got {x0!r}")
        row_count = shape[0] if len(shape) == 2 else None
        chains = validate_integer("chains", (row_count or 4) if chains is None else chains, 1, 1024)
        if row_count not in (None, chains):
            raise ValueError(f"x0 has {row_count} rows, one for each chain, but chains is {chains}")
        self.draws = validate_integer("draws", options.get("draws", 1000), 1)
        self.warmup = validate_integer("warmup", options.get("warmup", 1000))
        self.thin = validate_integer("thin", options.get("thin", 1), 1, 10**9)
        if chains * max(self.draws, self.warmup) * (self.dimension + 2) > MAX_STORED_VALUES:
            raise ValueError(
                f"this run would store over {MAX_STORED_VALUES:,} numbers: request fewer draws, "
                "and set thin to spread them over as many steps"
            )
        self.seed = resolve_seed(options.get("rng"))
        self.generators = [create_generator(self.seed, "mcmc", chain) for chain in range(chains)]
        self.thread_count = ThreadPool(options.get("workers")).thread_count

    def create_states(self, jitter: Jitter | None, uses_gradient: bool) -> list[ChainState]:
        """Return each chain's initial state. `jitter` applies only if `x0` is a single point."""
        rows = np.broadcast_to(self.x0, (len(self.generators), self.dimension))
        starts = zip(rows, self.generators, strict=True)
        if not (target := self.target):
            return [create_state(*start) for start in starts]
        target.validate_dimension(rows[0])
        states, jitter = [], jitter if self.x0.ndim == 1 else None
        for row, rng in starts:
            position = find_initial_position(target.evaluate, row.copy(), jitter, rng)
            states.append(target.create_state(position, rng, uses_gradient))
        return states

    def run_chains(self, title: str, chains: list[Chain], fields: Sequence[str]) -> SamplingResult:
        """Run the warm-up, then record the draws and the statistics named in `fields`."""
        draws = np.empty((len(chains), self.draws, self.dimension))
        records = np.zeros(draws.shape[:2], [(name, float) for name in fields])
        loop = run_steps.py_func  # type: ignore[attr-defined]
        if self.is_compiled:
            first, outputs = chains[0], (draws[0], draws[0], records[0])
            examples = first.kernel, first.state, initialize_dual_averaging(first.adaptation)
            loop = specialize_function(run_steps, *examples, outputs, 0, 0, 1)
        arguments = zip(chains, draws, records, strict=True)
        tasks = [(row[0], self._iterate_chain(loop, *row)) for row in arguments]
        total_count = len(chains) * (self.warmup + self.draws * self.thin)
        with ThreadPool(self.thread_count if self.is_compiled else 1) as pool:
            while (completed_count := sum(c.completed_count for c in chains)) < total_count:
                report_progress("sampling", completed_count, total_count)
                pool.map(lambda task: self._run_time_slice(*task), tasks)
        report_progress("sampling", total_count, total_count)
        if self.thin > 1:
            records["acceptance_rate"] /= self.thin
        statistics = {name: records[name] for name in fields}
        step_sizes = np.array([c.adaptation.step_size for c in chains]) if self.target else None
        return SamplingResult(draws, self.names, statistics, title, self.seed, step_sizes)

    @np.errstate(all="ignore")
    def _run_time_slice(self, chain: Chain, slices: Iterator[None]) -> None:
        deadline = time.perf_counter() + _TIME_SLICE_SECONDS
        try:
            for _ in slices:
                if time.perf_counter() > deadline:
                    break
            return
        except TargetEvaluationError as error:
            message = f"{error} at {format_position(chain.state.proposed.position)}"
        if self.target:
            self.target.raise_target_error(chain.state.proposed.position)
        raise ValueError(message)

    def _iterate_chain(self, loop: Any, chain: Chain, draws: Array, records: Any) -> Iterator[None]:
        """Run one chain, and yield after each short slice. Slicing does not affect the draws."""

        def iterate_steps(config: AdaptationConfig, thin: int, *outputs: Any) -> Iterator[None]:
            dual_averaging = initialize_dual_averaging(config)
            view = view_records(dual_averaging, self.is_compiled)
            for start, stop in chain.slicer.split_range(0, len(outputs[0]) * thin):
                loop(chain.kernel, chain.state, view, outputs, start, stop, thin)
                chain.completed_count += stop - start
                yield
            chain.adaptation = config._replace(step_size=get_adapted_step_size(dual_averaging))

        update_metric = chain.adaptation.update_metric
        lengths = compute_window_lengths(self.warmup) if update_metric else [self.warmup]
        for window_number, length in enumerate(lengths, 1):
            positions = np.empty((length, self.dimension))
            gradients = np.empty((length if update_metric else 0, self.dimension))
            statistics = view_records(np.zeros(length, records.dtype), self.is_compiled)
            yield from iterate_steps(chain.adaptation, 1, positions, gradients, statistics)
            if update_metric and window_number < len(lengths):
                factor, step_size = chain.state.covariance_factor, chain.adaptation.step_size
                factor, step_size = update_metric(positions, gradients, factor, step_size)
                chain.adaptation = chain.adaptation._replace(step_size=step_size)
                chain.state = chain.state._replace(covariance_factor=np.ascontiguousarray(factor))
                scales = factor[0] if len(factor) == 1 else np.linalg.norm(factor, axis=1)
                chain.state.target.difference_steps[:] = DIFFERENCE_STEP * scales
        fixed_config = AdaptationConfig(chain.adaptation.step_size)
        statistics = view_records(records, self.is_compiled)
        yield from iterate_steps(fixed_config, self.thin, draws, draws[:0], statistics)
