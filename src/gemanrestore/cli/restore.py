"""Restore a noisy image. With no options, the prior, the noise and their parameters are estimated.

For example:
  restore-image noisy.png -o restored.png
  restore-image clean.png --add-noise flip:0.2 --figure figure.png
  restore-image noisy.png -o restored.png --prior ising:0.9 --noise flip:0.2 --estimator map
  restore-image scans/ -o restored/
"""

import argparse
import dataclasses
import time
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gemanrestore as gr
from gemanrestore._utils.validation import validate_integer
from gemanrestore.cli import specs
from gemanrestore.cli.batch import Report, add_batch_flags, run_batch
from gemanrestore.cli.console import add_common_flags, show_progress
from gemanrestore.cli.display import add_display_flags, get_display_options
from gemanrestore.cli.inputs import (
    add_input_flags,
    add_mask_flags,
    list_input_paths,
    load_inputs,
    read_input_file,
)
from gemanrestore.cli.restore_report import build_report, format_report
from gemanrestore.files.output import validate_output_paths

if TYPE_CHECKING:
    from numpy.typing import NDArray

_ANIMATION_FRAME_COUNT = 40


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's flags."""
    add = parser.add_argument
    add_batch_flags(parser)
    add_input_flags(parser)
    add("--figure", type=Path, metavar="FILE", help="plot the images, uncertainty and trace")
    add("--animate", type=Path, metavar="FILE.gif", help="animate the states of the chain")
    add_display_flags(parser)
    add_common_flags(parser)

    model = parser.add_argument_group("the model (an omitted parameter is estimated)")
    add = model.add_argument
    add("--noise", metavar="SPEC", help=f"the noise in the input: {specs.NOISE_HELP}")
    add("--prior", metavar="SPEC", help=specs.PRIOR_HELP)
    add("--beta", type=float, help="the prior's coupling; without --prior, for Ising or Potts")
    add("--levels", help="the number of levels, or their values, as in 0/128/255")
    add("--neighbours", type=int, choices=(4, 8), help="of each pixel; 8 includes the diagonals")
    specs.add_forward_model_flags(model)
    add_mask_flags(model)

    add = parser.add_argument_group("the sampler").add_argument
    add(
        "--estimator",
        type=str.lower,
        choices=("mpm", "mean", "map", "icm", "sample"),
        help="maximum posterior marginal (default for labels), posterior mean (default "
        "for photographs), maximum a posteriori, iterated conditional modes, or one sample",
    )
    add("--sweeps", type=int, metavar="N", help="the number of sweeps, including burn-in")
    add("--burn-in", type=int, metavar="N", help="the number of initial sweeps to discard")
    add(
        "--schedule",
        metavar="SPEC",
        help="geometric[:FIRST,LAST], logarithmic[:C], one temperature, or a list such as 3/2/1",
    )
    add(
        "--method",
        type=str.lower,
        choices=("gibbs", "swendsen-wang"),
        default="gibbs",
        help="swendsen-wang adds cluster updates, for Ising and Potts (default: gibbs)",
    )
    add("--chains", type=int, default=1, metavar="N", help="with several, report R-hat")
    add("--start", metavar="IMAGE", help="the initial state: a file, auto, noisy or random")
    add("--workers", type=int, metavar="N", help="threads (default: one for each core)")


def run(arguments: argparse.Namespace) -> int:
    """Restore each input, and return the exit status."""
    _validate_arguments(arguments)
    return run_batch(arguments, _restore_file, format_report)


def _validate_arguments(arguments: argparse.Namespace) -> None:
    """Validate all that does not depend on an input, so that a batch fails once, and at once."""
    from gemanrestore.restoration.options import SamplerOptions

    if arguments.figure:
        gr.plots.get_figure_format(arguments.figure)
    if arguments.animate and arguments.animate.suffix.lower() != ".gif":
        raise ValueError(f"--animate must name a .gif file; got {arguments.animate}")
    if any(get_display_options(arguments).values()) and not (arguments.figure or arguments.animate):
        raise ValueError("--display-range and --invert-display require --figure or --animate")
    if arguments.workers is not None:
        validate_integer("--workers", arguments.workers, 1)
    SamplerOptions(**_get_sampler_options(arguments))
    _build_prior(arguments, is_binary=False)
    for spec in (arguments.noise, arguments.add_noise):
        specs.parse_noise(spec)
    specs.parse_blur(arguments.blur)
    specs.parse_sensor(arguments.sensor)
    gr.rng.resolve_seed(arguments.seed)


def _get_sampler_options(arguments: argparse.Namespace) -> dict[str, Any]:
    names = ("estimator", "sweeps", "burn_in", "method", "chains")
    options = {name: getattr(arguments, name) for name in names}
    return options | {"schedule": specs.parse_schedule(arguments.schedule)}


def _restore_file(arguments: argparse.Namespace, source: Path, output: Path | None) -> Report:
    import numpy as np

    from gemanrestore._image.value_range import cast_to_dtype

    start_path = None if arguments.start in (None, "auto", "noisy", "random") else arguments.start
    outputs = {"output": output, "figure": arguments.figure, "animation": arguments.animate}
    validate_output_paths(outputs.values(), [source, start_path, *list_input_paths(arguments)])
    inputs = load_inputs(arguments, source)
    noisy, stored = inputs.noisy, inputs.file.stored
    if output:  # the result has the input's dtype and range, and no missing pixels
        gr.files.validate_image_format(output, np.nan_to_num(stored), rescale=arguments.rescale)
    is_binary = (arguments.beta, arguments.neighbours) != (None, None) and _is_binary(noisy)

    frames: list[tuple[int, NDArray[Any]]] = []
    start_time = time.perf_counter()
    with show_progress():
        result = gr.restore(
            noisy,
            _build_prior(arguments, is_binary),
            specs.parse_noise(arguments.noise),
            blur=inputs.blur,
            sensor=inputs.sensor,
            missing=inputs.missing,
            start=read_input_file(arguments, start_path).image if start_path else arguments.start,
            callback=(lambda *frame: frames.append(frame)) if arguments.animate else None,
            snapshots=_select_animation_sweeps(arguments.sweeps),
            rng=inputs.seed,
            workers=arguments.workers,
            **_get_sampler_options(arguments),
        )
    seconds = time.perf_counter() - start_time
    if output:
        image = inputs.file.clip(cast_to_dtype(result.image, stored.dtype)).view(type(stored))
        gr.write_image(output, image, inputs.file.metadata, rescale=arguments.rescale)
    if arguments.figure:
        figure = gr.plots.plot_restoration(
            result, inputs.reference, **get_display_options(arguments)
        )
        gr.plots.save_figure(arguments.figure, figure)
    if arguments.animate:
        gr.plots.save_animation(arguments.animate, result, frames, **get_display_options(arguments))
    report = {"input": str(source)} | build_report(arguments, result, inputs.reference, seconds)
    if report["warning"]:
        warnings.warn(f"{source}: {report['warning']}", stacklevel=1)
    return report | {name: path and str(path) for name, path in outputs.items()}


def _is_binary(image: NDArray[Any]) -> bool:
    values = image[image == image]  # without NaN
    return values.size > 0 and bool(((values == values.min()) | (values == values.max())).all())


def _select_animation_sweeps(sweeps: int | None) -> set[int]:
    """Return sweep 0 and geometrically spaced sweeps, since the state changes most at first."""
    exponents = (index / _ANIMATION_FRAME_COUNT for index in range(_ANIMATION_FRAME_COUNT + 1))
    return {0} | {round((sweeps or 5000) ** exponent) for exponent in exponents}


def _build_prior(arguments: argparse.Namespace, is_binary: bool) -> Any:
    """Return ``--prior``, or else Ising or Potts, with the parameters that have their own flags."""
    prior: Any = None if arguments.prior is None else specs.parse_prior(arguments.prior)
    levels = arguments.levels and specs.parse_value(arguments.levels.replace(",", "/"))
    flags = {"beta": arguments.beta, "levels": levels, "neighbours": arguments.neighbours}
    if not (parameters := {name: value for name, value in flags.items() if value is not None}):
        return prior
    if prior is None:
        prior = gr.Ising() if is_binary and levels is None else gr.Potts()
    for name in parameters.keys() - {field.name for field in dataclasses.fields(prior)}:
        raise ValueError(f"--{name} does not apply to --prior {arguments.prior}")
    return dataclasses.replace(prior, **parameters)
