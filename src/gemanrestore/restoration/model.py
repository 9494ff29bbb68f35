"""A prior and a noise model, and which of their parameters are to be estimated."""

from dataclasses import fields, is_dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gemanrestore.fields.priors.base import Prior
from gemanrestore.restoration.noise import Noise


class Model[P: Prior](NamedTuple):
    """A prior and a noise model. Parameters that are None are still to be estimated."""

    prior: P
    noise: Noise


def _get_parameters(component: Any) -> dict[str, Any]:
    return {field.name: getattr(component, field.name) for field in fields(component)}


def has_free_parameters(component: Prior | Noise) -> bool:
    """Return whether a prior or a noise model has a parameter that is still to be estimated."""
    parameters = _get_parameters(component)
    inlier_noise = parameters.pop("over", None)
    if inlier_noise is None:
        parameters.pop("extremes", None)  # with no noise around them, they are the value range
    elif has_free_parameters(inlier_noise):
        return True
    return any(value is None for value in parameters.values())


def has_channel_parameters(component: Prior | Noise | None) -> bool:
    """Return whether a prior or a noise model has a value for each channel."""
    parameters: dict[str, Any] = _get_parameters(component) if is_dataclass(component) else {}
    per_channel = (parameters.get(name) for name in ("contrast", "sigma", "correlation"))
    has_colours = np.ndim(parameters.get("levels")) == 2  # type: ignore[arg-type]
    inlier_noise = parameters.get("over")
    return (
        has_colours
        or any(isinstance(x, tuple) for x in per_channel)
        or bool(inlier_noise and has_channel_parameters(inlier_noise))
    )


def fill_parameters[C: Prior | Noise](requested: C, estimate: Prior | Noise) -> C:
    """Return `requested` with each parameter that is None taken from `estimate`."""
    names = [name for name, value in _get_parameters(requested).items() if value is None]
    return replace(requested, **{name: getattr(estimate, name) for name in names})  # type: ignore[type-var]


def round_estimates[C: (Prior | Noise)](fitted: C, requested: C | None) -> C:
    """Round the estimated parameters to four digits, so that the printed model repeats the run."""
    changes: dict[str, Any] = {}
    for name, value in _get_parameters(fitted).items():
        if isinstance(value, Noise):
            changes[name] = round_estimates(value, getattr(requested, name, None))
        elif name in ("levels", "extremes") or getattr(requested, name, None) is not None:
            continue  # those are compared with the pixels
        elif isinstance(value, float):
            changes[name] = float(f"{value:.4g}")
        elif isinstance(value, tuple) and getattr(type(fitted), name) is None:
            changes[name] = tuple(float(f"{entry:.4g}") for entry in value)
    return replace(fitted, **changes)  # type: ignore[type-var]


def list_estimated_names(
    role: str, requested: Prior | Noise | None, fitted: Prior | Noise | None
) -> list[str]:
    """Return `role` if the class was selected, and the names of the estimated parameters."""
    if fitted is None:
        return []
    names = [role] if requested is None else []
    for name, value in _get_parameters(fitted).items():
        specified = getattr(requested, name, None)
        if isinstance(value, Noise):
            names += list_estimated_names(role, specified or type(value)(), value)
        elif value is specified or name == "extremes":  # a user's array cannot be compared
            continue
        elif specified != value != getattr(type(fitted), name, None):
            names.append(name)
    return names
