"""Temperature schedules."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gemanrestore._utils.validation import validate_choice, validate_positive


@dataclass(frozen=True)
class Logarithmic:
    r"""Geman and Geman's annealing schedule, :math:`T(k) = c / \log(1 + k)` at sweep k = 1, 2, ...

    Parameters
    ----------
    c : float, default 3
        The temperature constant.

    References
    ----------
    .. [1] S. Geman and D. Geman, "Stochastic Relaxation, Gibbs Distributions, and the Bayesian
           Restoration of Images", IEEE Trans. PAMI 6(6), 721-741, 1984.

    Examples
    --------
    >>> round(Logarithmic(4)(300), 2)
    0.7
    """

    c: float = 3.0

    def __post_init__(self) -> None:
        validate_positive("the temperature constant c", self.c)

    def __call__(self, sweep: int) -> float:
        """Return the temperature of `sweep`, which counts from 1."""
        return self.c / float(np.log1p(sweep))


@dataclass(frozen=True)
class Geometric:
    """An annealing schedule that multiplies the temperature by a constant after each sweep.

    Parameters
    ----------
    first, last : float, optional
        The temperatures of the first and the last sweep. If None (default), each is derived from
        the model's energy scale.

    Examples
    --------
    >>> import gemanrestore as gr
    >>> model = gr.Ising(0.9), gr.Flip(0.1)
    >>> result = gr.restore(np.eye(8), *model, schedule=Geometric(4, 1), sweeps=3)
    >>> result.trace.temperature.round(6).tolist()
    [4.0, 2.0, 1.0]
    """

    first: float | None = None
    last: float | None = None

    def __post_init__(self) -> None:
        for temperature in (self.first, self.last):
            if temperature is not None:
                validate_positive("a temperature", temperature)


type Schedule = Geometric | Callable[[int], float] | str | ArrayLike

_NAMED_SCHEDULES: dict[str, Schedule] = {"geometric": Geometric(), "logarithmic": Logarithmic()}


def get_schedule_length(schedule: Schedule | None) -> int | None:
    """Return the length of a list of temperatures, or None for any other schedule."""
    if isinstance(schedule, Geometric | str | None) or callable(schedule) or np.ndim(schedule) == 0:
        return None
    return int(np.shape(schedule)[0])


def compute_temperatures(
    schedule: Schedule, sweep_count: int, annealing_range: tuple[float, float]
) -> NDArray[np.float64]:
    """Return each sweep's temperature. `annealing_range` has the defaults of `Geometric`."""
    if isinstance(schedule, str):
        schedule = _NAMED_SCHEDULES[validate_choice("schedule", schedule, _NAMED_SCHEDULES)]
    if isinstance(schedule, Geometric):
        first, last = annealing_range
        return np.geomspace(schedule.first or first, schedule.last or last, sweep_count)
    values = list(map(schedule, range(1, sweep_count + 1))) if callable(schedule) else schedule
    try:
        temperatures = np.array(values, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"schedule must give temperatures; got {schedule!r}") from error
    if temperatures.shape not in ((), (sweep_count,)):
        raise ValueError(f"schedule has {temperatures.size} temperatures for {sweep_count} sweeps")
    if (invalid := temperatures[~((temperatures > 0) & np.isfinite(temperatures))]).size:
        raise ValueError(f"a temperature must be positive and finite; got {invalid[0]:g}")
    return np.broadcast_to(temperatures, sweep_count)
