"""Run a command that maps an image to an image, on one input or on a batch."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gemanrestore._utils.formatting import escape_unprintable
from gemanrestore.cli.console import EXIT_BAD_INPUT, EXPECTED_ERRORS, print_error, print_json

type Report = dict[str, Any]


def add_batch_flags(parser: argparse.ArgumentParser) -> None:
    """Add the inputs, and the flags that say where and how the outputs are written."""
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="an image, or a matrix as text, .npy or .mat; or several, or a directory",
    )
    add("-o", "--output", type=Path, help="the output file or, for several inputs, directory")
    add("--suffix", metavar=".EXT", help="the format in an output directory (default: the input's)")
    add("--rescale", action="store_true", help="write 8 bits, as a PNG of floats or -1/+1 requires")


def run_batch(
    arguments: argparse.Namespace,
    process_file: Callable[[argparse.Namespace, Path, Any], Report],
    format_report: Callable[[Report], str],
) -> int:
    """Call ``process_file(arguments, source, output)`` for each input, and return the exit status.

    A batch continues after a file fails, and its JSON is a list of reports.
    """
    from gemanrestore.files.batches import plan_batch

    inputs, output, program = arguments.inputs, arguments.output, arguments.parser.prog
    if len(inputs) == 1 and not inputs[0].is_dir():
        if output and (output.is_dir() or (arguments.suffix and not output.suffix)):
            (output,) = plan_batch(inputs, output, arguments.suffix).values()
        elif arguments.suffix:
            raise ValueError("--suffix requires an output directory: specify it with -o")
        report = process_file(arguments, inputs[0], output)
        if arguments.json:
            print_json(report)
        else:
            print(escape_unprintable(format_report(report)))
        return 0

    if output is None:
        raise ValueError("a batch requires an output directory: specify it with -o")
    for flag in ("figure", "animate"):
        if getattr(arguments, flag, None):
            raise ValueError(f"--{flag} names one file, so it takes one input")
    reports = []
    for source, target in plan_batch(inputs, output, arguments.suffix).items():
        try:
            reports.append(process_file(arguments, source, target))
        except EXPECTED_ERRORS as error:
            print_error(program if str(source) in str(error) else f"{program}: {source}", error)
            reports.append({"input": str(source), "error": str(error)})
        else:
            if not arguments.json:
                text = escape_unprintable(format_report(reports[-1]))
                print(text, end="\n\n" if "\n" in text else "\n", flush=True)
    if arguments.json:
        print_json(reports)
    if failure_count := sum("error" in report for report in reports):
        print(f"{program}: {failure_count} of {len(reports)} files failed", file=sys.stderr)
    return EXIT_BAD_INPUT if failure_count else 0
