"""Validation of users' arguments, with the same wording throughout the package."""

import importlib
import math
import numbers
import re
import sys
from collections.abc import Collection
from types import ModuleType


def validate_integer(name: str, value: object, minimum: int = 0, maximum: float = math.inf) -> int:
    """Return `value` as an int, or raise ValueError unless it is an integer in the closed range."""
    if isinstance(value, numbers.Integral) and minimum <= int(value) <= maximum:
        return int(value)
    limits = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum:,}"
    raise ValueError(f"{name} must be an integer {limits}; got {value!r}")


def validate_float(
    name: str, value: object, minimum: float = -math.inf, maximum: float = math.inf
) -> float:
    """Return `value` as a float, or raise ValueError unless it is finite and within the range."""
    is_finite = isinstance(value, numbers.Real) and math.isfinite(value)
    if is_finite and minimum <= (result := float(value)) <= maximum:  # type: ignore[arg-type]
        return result
    if maximum < math.inf:
        raise ValueError(f"{name} must be a number from {minimum:g} to {maximum:g}; got {value!r}")
    limit = f" of at least {minimum:g}" if minimum > -math.inf else ""
    raise ValueError(f"{name} must be a finite number{limit}; got {value!r}")


def validate_positive(name: str, value: object) -> float:
    """Return `value` as a float, or raise ValueError unless it is finite and greater than 0."""
    if isinstance(value, numbers.Real) and 0 < float(value) < math.inf:
        return float(value)
    raise ValueError(f"{name} must be a positive number; got {value!r}")


def validate_choice[T](name: str, value: T, choices: Collection[T]) -> T:
    """Return `value`, or raise ValueError unless it is one of `choices`."""
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or raise `MissingExtraError` with the install command."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"this requires {module.partition('.')[0]}, from the {extra!r} extra. To install it, "
            f"run: {_format_install_command(extra)}"
        ) from error


def _format_install_command(extra: str) -> str:
    """Return the command that installs the requirements of `extra` for this interpreter."""
    from importlib.metadata import distribution

    package = distribution("gemanrestore")
    entries = (entry.partition(";") for entry in package.requires or ())
    requirements = [
        f'"{name}"' for name, _, marker in entries if extra in re.split("['\"]", marker)
    ]
    python = (
        sys.executable if re.fullmatch(r"[\w./\\:-]+", sys.executable) else f'"{sys.executable}"'
    )
    is_uv = (package.read_text("INSTALLER") or "").strip() == "uv"  # whose environments lack pip
    installer = f"uv pip install --python {python}" if is_uv else f"{python} -m pip install"
    return " ".join([installer, *requirements])
