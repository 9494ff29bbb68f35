"""Filters as users name them: ``median``, ``median:3`` or ``bilateral:sigma_spatial=2``."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gemanrestore._utils.validation import validate_choice, validate_float, validate_positive
from gemanrestore.evaluation.filters import Filter, FilterParameters, ParameterGrid

_ABBREVIATIONS = {"tv": "totalvariation", "nlm": "nonlocalmeans"}
_MAX_WINDOW_SIZE = 51


class FilterSpec(NamedTuple):
    """A filter's name, and the parameters that are not to be tuned, in the image's units."""

    name: str
    parameters: FilterParameters


def parse_filter_specs(specs: str | Iterable[str], baselines: Sequence[Filter]) -> list[FilterSpec]:
    """Parse `specs`, and return them in the order of `baselines`, without duplicates."""
    texts = list(specs) if isinstance(specs, Iterable) and not isinstance(specs, str) else [specs]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError(f"filters must be names, such as ['median:3', 'TV']; got {specs!r}")
    by_name = {_normalize_name(baseline.name): baseline for baseline in baselines}
    parsed: list[FilterSpec] = []
    for text in texts:
        name, _, arguments = text.partition(":")
        if (baseline := by_name.get(_normalize_name(name))) is None:
            names = ", ".join(baseline.name for baseline in baselines)
            raise ValueError(f"there is no filter {name!r}: choose from {names}")
        if (
            spec := FilterSpec(baseline.name, _parse_parameters(arguments, baseline))
        ) not in parsed:
            parsed.append(spec)
    return [spec for baseline in baselines for spec in parsed if spec.name == baseline.name]


def _normalize_name(name: str) -> str:
    key = "".join(filter(str.isalnum, name.lower()))
    return _ABBREVIATIONS.get(key, key)


def _parse_parameters(arguments: str, baseline: Filter) -> FilterParameters:
    """Parse comma-separated values, which are positional or of the form ``name=value``."""
    names, parameters = list(baseline.grids), {}
    for index, argument in enumerate(arguments.split(",") if arguments.strip() else []):
        name, _, text = (part.strip().lower() for part in argument.rpartition("="))
        name = name.replace("-", "_") or (names[index] if index < len(names) else "")
        if name not in names or name in parameters:
            raise ValueError(
                f"the filter {baseline.name!r} takes {', '.join(names)}; got {arguments!r}"
            )
        parameters[name] = _parse_value(f"{name} of {baseline.name!r}", text, baseline.grids[name])
    return parameters


def _parse_value(name: str, text: str, grid: ParameterGrid) -> float | str:
    match grid.values[0]:
        case str():
            return validate_choice(name, text, grid.values)
        case int() if text.isdecimal() and int(text) in range(3, _MAX_WINDOW_SIZE + 1, 2):
            return int(text)
        case int():
            raise ValueError(
                f"{name} must be an odd integer from 3 to {_MAX_WINDOW_SIZE}; got {text!r}"
            )
    try:
        value = float(text)
    except ValueError:
        raise ValueError(f"{name} must be a positive number; got {text!r}") from None
    return validate_float(name, validate_positive(name, value), 0, grid.maximum)
