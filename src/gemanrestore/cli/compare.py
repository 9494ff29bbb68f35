"""Restore an image with the priors and with baseline filters, and give a table and a figure.

With a reference, each filter is tuned against it, and every result is scored.

For example:
  gemanrestore compare noisy.png --reference clean.png --figure figure.pdf --table table.tex
  gemanrestore compare images/horse.png --add-noise flip:0.2 --figure figure.png --errors
  gemanrestore compare noisy.png --prior ising:0.5 --prior ising:2 --filters median:3,tv
"""

import argparse
import re
from pathlib import Path

import gemanrestore as gr
from gemanrestore.cli import specs
from gemanrestore.cli.console import add_common_flags, print_json, show_progress
from gemanrestore.cli.display import add_display_flags, get_display_options
from gemanrestore.cli.inputs import (
    add_input_flags,
    add_mask_flags,
    list_input_paths,
    load_inputs,
    read_input_file,
)

_TABLE_FORMATS = {".txt": "text", ".csv": "csv", ".md": "markdown", ".tex": "latex"}
# A comma starts a new filter if a name follows it, as opposed to a number or `parameter=`.
_FILTER_SEPARATOR = re.compile(r",(?=\s*[a-z][^,:=]*(?:[,:]|$))")


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's flags to `parser`."""
    add = parser.add_argument
    add("input", type=Path, metavar="INPUT", help="an image, or a matrix as text, .npy or .mat")
    add_input_flags(parser)
    add_common_flags(parser)

    outputs = parser.add_argument_group("the figure and the table")
    add = outputs.add_argument
    add("-o", "--figure", type=Path, metavar="FILE", help="draw the results: .png, .pdf or .svg")
    add("--errors", action="store_true", help="add a map of each result's absolute error")
    add("--zoom", type=_parse_zoom, metavar="ROW,COLUMN", help="the centre of the magnified crop")
    add_display_flags(outputs)
    add("--table", type=Path, metavar="FILE", help="write the table: .txt, .csv, .md or .tex")
    formats = _TABLE_FORMATS.values()
    add("--format", type=str.lower, choices=formats, help="the format of the printed table")

    methods = parser.add_argument_group("the methods")
    add = methods.add_argument
    add("--prior", action="append", default=[], metavar="SPEC", help="add a prior, as ising:0.5")
    add("--also", action="append", default=[], metavar="FILE", help="add an existing result")
    add(
        "--filters",
        metavar="SPECS",
        help="none, or some of mean,gaussian,median,adaptive-median,wiener,bilateral,tv,nlm,"
        "opening-and-closing (default: all that apply); a parameter after a colon, as in median:3, "
        "is not tuned",
    )
    add("--noise", metavar="SPEC", help=f"the noise model of the priors: {specs.NOISE_HELP}")
    specs.add_forward_model_flags(methods)
    add_mask_flags(methods)
    add("--sweeps", type=int, metavar="N", help="the number of sweeps for each prior")
    add("--workers", type=int, metavar="N", help="the number of threads (default: one per core)")


def run(arguments: argparse.Namespace) -> None:
    """Run the comparison, write the outputs and print the table."""
    from gemanrestore.files.output import write_text

    _validate_outputs(arguments)
    inputs = load_inputs(arguments, arguments.input)
    if arguments.errors and inputs.reference is None:
        raise ValueError("error maps need a clean image: specify --reference or --add-noise")
    if arguments.zoom:
        from gemanrestore.plots.comparison import select_crop

        select_crop(inputs.noisy, arguments.zoom)  # raises if the centre is outside the image
    filters = None
    if arguments.filters is not None:
        filters = _FILTER_SEPARATOR.split(arguments.filters.lower())
    with show_progress():
        comparison = gr.compare(
            inputs.noisy,
            inputs.reference,
            priors={spec: specs.parse_prior(spec) for spec in arguments.prior},
            filters=[] if filters == ["none"] else filters,
            others={path: read_input_file(arguments, Path(path)).image for path in arguments.also},
            noise=specs.parse_noise(arguments.noise),
            blur=inputs.blur,
            sensor=inputs.sensor,
            missing=inputs.missing,
            sweeps=arguments.sweeps,
            workers=arguments.workers,
            rng=inputs.seed,
        )
    if arguments.figure:
        display_options = get_display_options(arguments)
        figure = comparison.figure(errors=arguments.errors, zoom=arguments.zoom, **display_options)
        gr.plots.save_figure(arguments.figure, figure)
    if arguments.table:
        table_format = _TABLE_FORMATS[arguments.table.suffix.lower()]
        write_text(arguments.table, comparison.table(table_format))

    paths = [str(path) for path in (arguments.figure, arguments.table) if path]
    if arguments.json:
        report = {"input": str(arguments.input), "seed": comparison.seed, "note": comparison.note}
        print_json(report | {"methods": comparison.rows(), "wrote": paths})
    elif arguments.format in (None, "text"):
        message = f"Wrote {' and '.join(paths)}." if paths else "Use --figure for a figure."
        print(f"{comparison.table()}Repeat with --seed {comparison.seed}. {message}")
    else:
        print(comparison.table(arguments.format), end="")


def _validate_outputs(arguments: argparse.Namespace) -> None:
    from gemanrestore.files.output import validate_output_paths

    input_paths = [arguments.input, *list_input_paths(arguments), *arguments.also]
    validate_output_paths([arguments.figure, arguments.table], input_paths)
    if arguments.table and arguments.table.suffix.lower() not in _TABLE_FORMATS:
        suffixes = ", ".join(_TABLE_FORMATS)
        raise ValueError(f"cannot write {arguments.table}: its name must end in one of {suffixes}")
    if arguments.figure:
        gr.plots.get_figure_format(arguments.figure)
    elif arguments.errors or arguments.zoom or any(get_display_options(arguments).values()):
        raise ValueError("--errors, --zoom, --display-range and --invert-display require --figure")


def _parse_zoom(text: str) -> tuple[int, int]:
    try:
        row, column = map(int, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not ROW,COLUMN") from None
    return row, column
