"""Write a degraded copy of an image: noise(sensor(blur * image)).

For example:
  gemanrestore degrade images/horse.png -o noisy.png --noise flip:0.2 --seed 1
  gemanrestore degrade images/camera.png -o noisy.tif --blur gaussian:1 --noise gaussian:10 --float
  gemanrestore degrade images -o noisy --noise salt-pepper:0.3
"""

import argparse
from pathlib import Path

import gemanrestore as gr
from gemanrestore.cli import specs
from gemanrestore.cli.batch import Report, add_batch_flags, run_batch
from gemanrestore.cli.console import add_common_flags
from gemanrestore.cli.inputs import add_reading_flags, list_input_paths, read_input_file
from gemanrestore.files.output import validate_output_paths


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's flags."""
    add = parser.add_argument
    add_batch_flags(parser)
    add_reading_flags(parser)
    add("--noise", "--add-noise", metavar="SPEC", help=specs.NOISE_HELP)
    specs.add_forward_model_flags(parser)
    add("--float", action="store_true", help="do not round or clip; write .tif, .npy, .mat or text")
    add_common_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    """Degrade each input, and return the exit status."""
    if not (arguments.noise or arguments.blur or arguments.sensor):
        raise ValueError("at least one of --noise, --blur and --sensor is required")
    if arguments.output is None:
        raise ValueError("an output is required: specify it with -o")
    specs.parse_noise(arguments.noise)  # an invalid argument must fail once, not for every file
    specs.parse_blur(arguments.blur)
    specs.parse_sensor(arguments.sensor)
    gr.rng.resolve_seed(arguments.seed)
    return run_batch(arguments, _degrade_file, _format_report)


def _degrade_file(arguments: argparse.Namespace, source: Path, output: Path) -> Report:
    validate_output_paths([output], [source, *list_input_paths(arguments)])
    file = read_input_file(arguments, source, arguments.frame, arguments.variable)
    clean = file.image.astype(float) if arguments.float else file.image
    gr.files.validate_image_format(output, clean.view(type(file.stored)), rescale=arguments.rescale)
    seed = gr.rng.resolve_seed(arguments.seed)
    blur, sensor = specs.parse_blur(arguments.blur), specs.parse_sensor(arguments.sensor)
    noise = specs.parse_noise(arguments.noise)
    noisy = file.clip(gr.degrade(clean, noise, blur=blur, sensor=sensor, rng=seed))
    gr.write_image(output, noisy.view(type(file.stored)), file.metadata, rescale=arguments.rescale)
    is_changed = (noisy != clean) & (clean == clean)  # NaN is unchanged
    return {
        "input": str(source),
        "output": str(output),
        "seed": seed,
        "pixels": clean.shape[0] * clean.shape[1],
        "changed": int(is_changed.reshape(*clean.shape[:2], -1).any(axis=2).sum()),
    }


def _format_report(report: Report) -> str:
    template = "{input} -> {output}: {fraction:.2%} of the pixels changed (--seed {seed})"
    return template.format(fraction=report["changed"] / report["pixels"], **report)
