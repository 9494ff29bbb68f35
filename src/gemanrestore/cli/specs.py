"""SPECs, the command line's notation for models: ``flip:0.1``, ``potts:5,beta=1.2``.

A SPEC is a name and, after a colon, the fields of its dataclass, in order or as ``name=value``.
An omitted one is estimated. A list is written ``0/128/255`` or ``0..255``, and a colour
``255:255:0``. A plus sign puts impulses over another noise: ``salt-pepper:0.1+gaussian:10``.
"""

import argparse
import dataclasses
import re
from typing import TYPE_CHECKING, Any, cast

import gemanrestore as gr
from gemanrestore._utils.validation import validate_integer, validate_positive

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from gemanrestore.fields.priors.base import Prior
    from gemanrestore.restoration.forward_model import Sensor
    from gemanrestore.restoration.noise import Noise
    from gemanrestore.restoration.schedules import Schedule

# The classes are named, and not imported, so that --help is fast.
NOISE_CLASS_NAMES = {
    "flip": "Flip",
    "gaussian": "Gaussian",
    "salt-pepper": "SaltPepper",
    "random-impulse": "RandomImpulse",
    "multiplicative": "Multiplicative",
    "camera": "CameraNoise",
    "poisson": "Poisson",
}
PRIOR_CLASS_NAMES = {
    "ising": "Ising",
    "potts": "Potts",
    "truncated-quadratic": "TruncatedQuadratic",
    "truncated-linear": "TruncatedLinear",
    "line-process": "LineProcess",
    "pattern": "PatternPrior",
    "photo": "PhotoPrior",
}
NOISE_HELP = (
    "flip:P, gaussian:SIGMA, salt-pepper:AMOUNT, salt:AMOUNT, pepper:AMOUNT, "
    "random-impulse:AMOUNT, multiplicative:SIGMA, poisson:PEAK, "
    "camera:SIGMA,CORRELATION,RADIUS, or impulses over another: "
    "salt-pepper:0.1+gaussian:10"
)
PRIOR_HELP = (
    "ising:BETA, potts:LEVELS,BETA, line-process:LEVELS,BETA, pattern, photo, "
    "truncated-quadratic:WEIGHT,CAP or truncated-linear:WEIGHT,CAP"
)
_NOISE_SHORTHANDS = {"salt": "salt=1", "pepper": "salt=0"}


def add_forward_model_flags(parser: argparse._ActionsContainer) -> None:
    """Add ``--blur`` and ``--sensor``."""
    add = parser.add_argument
    add("--blur", metavar="SPEC", help="geman (3x3), gaussian:SIGMA, box:SIZE, or a kernel's file")
    add("--sensor", metavar="SPEC", help="sqrt, log (of 1 + x), or power:EXPONENT")


def parse_noise(spec: str | None) -> Noise | None:
    """Return the noise model that `spec` names."""
    if spec is None:
        return None
    outer_spec, *inner_specs = re.split(r"\+(?=\s*[a-zA-Z])", spec, maxsplit=1)
    name, _, values = outer_spec.strip().lower().partition(":")
    if name in _NOISE_SHORTHANDS:
        outer_spec = f"salt-pepper:{values}{',' if values else ''}{_NOISE_SHORTHANDS[name]}"
    noise = _parse_model(outer_spec, NOISE_CLASS_NAMES, "noise")
    if inner_specs:
        if not hasattr(noise, "over"):
            raise ValueError(f"only impulses combine with a noise: put them first in {spec!r}")
        noise = dataclasses.replace(noise, over=parse_noise(inner_specs[0]))
    return cast("Noise", noise)


def parse_prior(spec: str) -> Prior:
    """Return the prior that `spec` names."""
    return cast("Prior", _parse_model(spec, PRIOR_CLASS_NAMES, "prior"))


def _parse_model(spec: str, class_names: dict[str, str], role: str) -> Any:
    name, _, parameter_text = spec.strip().lower().partition(":")
    if (name := name.replace("_", "-")) not in class_names:
        raise ValueError(f"unknown {role} {name!r}: choose from {', '.join(class_names)}")
    if re.match(r"\s*0,\d+\s*$", parameter_text):
        raise ValueError(f"write {spec!r} with a decimal point: commas separate parameters")
    model_class = getattr(gr, class_names[name])
    types = {field.name: str(field.type) for field in _list_spec_fields(model_class)}
    parameters = {}
    for index, item in enumerate(parameter_text.split(",") if parameter_text else []):
        key, _, text = item.rpartition("=")
        key = key.strip().replace("-", "_") or (list(types)[index] if index < len(types) else "")
        if key not in types:
            raise ValueError(
                f"unexpected parameter {item!r} in {spec!r}: {name} takes {', '.join(types)}, "
                "separated by commas, with decimal points"
            )
        is_string = re.search(r"\b(str|Literal)\b", types[key])
        parameters[key] = text.strip() if is_string else parse_value(text)
    return model_class(**parameters)


def _list_spec_fields(model: Any) -> list[dataclasses.Field[Any]]:
    return [field for field in dataclasses.fields(model) if field.init and field.name != "over"]


def parse_value(text: str) -> Any:
    """Return a number, a percentage, a Boolean, or a tuple of numbers or of colours."""
    text = text.strip()
    for separator in "/:":
        if separator in text:
            return tuple(map(parse_value, text.removesuffix(separator).split(separator)))
    if match := re.fullmatch(r"(-?\d+)\.\.(-?\d+)", text):
        first, last = map(int, match.groups())
        validate_integer(f"the length of {text}", last + 1 - first, 1, 65536)
        return tuple(range(first, last + 1))
    if text in ("true", "false"):
        return text == "true"
    try:
        if text.endswith("%"):
            return float(text[:-1]) / 100
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None


def format_spec(model: Any) -> str:
    """Return the SPEC that parses to a prior or a noise model equal to `model`."""
    names = {value: name for name, value in (NOISE_CLASS_NAMES | PRIOR_CLASS_NAMES).items()}
    parameters = ",".join(
        f"{field.name}={_format_value(value)}"
        for field in _list_spec_fields(model)
        if (value := getattr(model, field.name)) not in (None, field.default)
    )
    spec = f"{names[type(model).__name__]}:{parameters}".removesuffix(":")
    return f"{spec}+{format_spec(model.over)}" if getattr(model, "over", None) else spec


def _format_value(value: Any, separators: str = "/:") -> str:
    if isinstance(value, str | bool):
        return str(value).lower()
    if not isinstance(value, tuple):
        return repr(float(value)).removesuffix(".0")
    items = [_format_value(item, separators[1:]) for item in value]
    if len(items) > 8 and items == [str(index) for index in range(len(items))]:
        return f"0..{items[-1]}"
    return separators[0].join(items) + separators[0] * (len(items) == 1)


def parse_blur(spec: str | None) -> NDArray[Any] | None:
    """Return the kernel that `spec` names. A kernel from a file is scaled to sum to 1."""
    if spec is None:
        return None
    match spec.strip().lower().split(":"):
        case ["geman"]:
            return gr.geman_kernel()
        case ["gaussian", sigma]:
            return gr.gaussian_kernel(parse_value(sigma))
        case ["box", size]:
            return gr.box_kernel(parse_value(size))
    try:
        kernel = gr.read_image(spec, index_column=False, header_row=False, margins=True)
    except FileNotFoundError:
        raise ValueError(
            f"--blur must be geman, gaussian:SIGMA, box:SIZE or an existing file; got {spec!r}"
        ) from None
    total = float(kernel.sum(dtype=float))
    return kernel / total if total > 0 else kernel


def parse_sensor(spec: str | None) -> Sensor | None:
    """Return the sensor function that `spec` names."""
    import numpy as np

    if spec is None:
        return None
    match spec.strip().lower().split(":"):
        case ["sqrt"]:
            return np.sqrt
        case ["log"]:
            return np.log1p
        case ["power", text]:
            exponent = validate_positive("the sensor's exponent", parse_value(text))
            return lambda intensity: intensity**exponent
    raise ValueError(f"--sensor must be sqrt, log or power:EXPONENT; got {spec!r}")


def parse_schedule(spec: str | None) -> Schedule | None:
    """Return the temperature schedule that `spec` names."""
    if spec is None:
        return None
    name, _, parameter_text = spec.strip().lower().partition(":")
    values = [parse_value(item) for item in parameter_text.split(",") if item]
    if name == "geometric" and len(values) <= 2:
        return gr.Geometric(*values)
    if name in ("log", "logarithmic") and len(values) <= 1:
        return gr.Logarithmic(*values)
    if parameter_text or name[:1].isalpha():
        raise ValueError(
            "--schedule must be geometric[:FIRST,LAST], logarithmic[:C], a temperature, or a list "
            f"such as 3/2/1; got {spec!r}"
        )
    return cast("Schedule", parse_value(name))
