"""How the chains are run."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gemanrestore._image.conversion import to_image_array
from gemanrestore._image.layout import Layout
from gemanrestore._utils.parallel import ThreadPool
from gemanrestore._utils.validation import validate_choice, validate_integer
from gemanrestore.fields.samplers.factory import SAMPLER_CLASSES
from gemanrestore.restoration.schedules import (
    Geometric,
    Schedule,
    compute_temperatures,
    get_schedule_length,
)

type Estimator = Literal["mpm", "mean", "map", "icm", "sample"]
type Start = str | NDArray[Any]  # "auto", "noisy", "random", or a (row, column, channel) image

MAX_SWEEP_COUNT = 100_000_000
_MAX_GREEDY_SWEEP_COUNT = 1000


class ExecutionContext(NamedTuple):
    """The seed and the threads of one call."""

    seed: int
    pool: ThreadPool


class SamplerDefaults(NamedTuple):
    """A model's values for the options that the user leaves as None."""

    estimator: Estimator
    sweeps: int
    burn_in: int
    annealing_sweeps: int
    annealing_range: tuple[float, float]


@dataclass(frozen=True, eq=False)
class SamplerOptions:
    """The validated options of `restore`. `with_defaults` fills in those that are None."""

    estimator: Estimator | None = None
    sweeps: int | None = None
    burn_in: int | None = None
    schedule: Schedule | None = None
    method: str = "gibbs"
    chains: int = 1
    start: Start = "auto"

    def __post_init__(self) -> None:
        if self.estimator is not None:
            validate_choice("estimator", self.estimator, get_args(Estimator.__value__))
        if self.sweeps is not None:
            validate_integer("sweeps", self.sweeps, 1, MAX_SWEEP_COUNT)
        sweeps = self.sweeps or get_schedule_length(self.schedule)
        if self.burn_in is not None:
            validate_integer("burn_in", self.burn_in, 0, MAX_SWEEP_COUNT)
            if sweeps and self.burn_in >= sweeps:
                raise ValueError(f"burn_in ({self.burn_in}) must be less than sweeps ({sweeps})")
        validate_choice("method", self.method, SAMPLER_CLASSES)
        validate_integer("chains", self.chains, 1, 1000)
        if self.schedule is not None:
            if self.estimator == "icm":
                raise ValueError('estimator="icm" has no temperature: use "map" with a schedule')
            compute_temperatures(self.schedule, sweeps or 1, (1.0, 1.0))

    def with_defaults(self, defaults: SamplerDefaults) -> Self:
        """Return the options with none left as None, and the schedule as an array."""
        estimator = self.estimator or defaults.estimator
        if estimator == "icm":
            return replace(self, burn_in=0, sweeps=self.sweeps or _MAX_GREEDY_SWEEP_COUNT)
        sweeps, burn_in = self.sweeps or get_schedule_length(self.schedule), self.burn_in
        schedule = self.schedule
        if estimator == "map":
            sweeps, burn_in = sweeps or defaults.annealing_sweeps, 0
        elif burn_in is None:
            burn_in = (sweeps or defaults.sweeps) * defaults.burn_in // defaults.sweeps
        if schedule is None:
            schedule = Geometric() if estimator == "map" else 1.0
        sweeps = sweeps or burn_in + defaults.sweeps - defaults.burn_in
        schedule = compute_temperatures(schedule, sweeps, defaults.annealing_range)
        return replace(self, estimator=estimator, sweeps=sweeps, burn_in=burn_in, schedule=schedule)

    @property
    def temperatures(self) -> NDArray[np.float64]:
        """The temperature of each stochastic sweep, after `with_defaults`."""
        return np.asarray([] if self.schedule is None else self.schedule, float)

    @property
    def is_averaging(self) -> bool:
        """Whether the estimator summarises the sweeps after the burn-in."""
        return self.estimator in ("mpm", "mean")

    @property
    def accumulated_count(self) -> int:
        """The number of sweeps that the estimator summarises."""
        return (self.sweeps or 0) - (self.burn_in or 0) if self.is_averaging else 0

    @property
    def max_greedy_count(self) -> int:
        """The maximum number of greedy sweeps that follow the stochastic ones."""
        if self.estimator == "icm":
            return self.sweeps or 0
        return _MAX_GREEDY_SWEEP_COUNT if self.estimator == "map" else 0


def validate_start(start: ArrayLike | None, shape: tuple[int, ...], layout: Layout) -> Start:
    """Return the name of an initialisation, or the initial image as (row, column, channel)."""
    if start is None or isinstance(start, str):
        return validate_choice("start", start or "auto", ("auto", "noisy", "random"))
    image = to_image_array(start, "start")
    if image.shape != shape:
        raise ValueError(f"start has shape {image.shape}, but the image has shape {shape}")
    if not np.isfinite(image).all():
        raise ValueError("start must contain finite numbers")
    return layout.to_pixels(image)
