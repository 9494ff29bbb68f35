"""The command-line interface. Each command is a module with `configure` and `run` functions.

A command imports the library inside `run`, so that ``--help`` is fast.
"""

import argparse
import importlib
import sys
from collections.abc import Sequence
from typing import NoReturn

from gemanrestore.cli.console import (
    EXIT_BAD_INPUT,
    EXIT_INTERRUPTED,
    EXPECTED_ERRORS,
    guard_output_streams,
    print_error,
    start_interrupt_watchdog,
)

COMMANDS = {
    "restore": "restore a noisy image",
    "degrade": "write a blurred or noisy copy of an image",
    "compare": "compare restoration with the classical filters",
    "chain": "analyse and simulate a finite Markov chain",
    "sample": "sample from a density given as a formula",
    "diagnose": "summarise MCMC draws from files",
    "lab": "open the interactive lab in a browser",
}


class _ArgumentParser(argparse.ArgumentParser):
    """A parser that reports a usage error in one line, like any other invalid input."""

    def error(self, message: str) -> NoReturn:
        self.exit(EXIT_BAD_INPUT, f"{self.prog}: {message} (see --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``gemanrestore COMMAND ...``, and return the exit status."""
    is_main_program = argv is None
    argv = sys.argv[1:] if argv is None else argv
    parser = _ArgumentParser(
        prog="gemanrestore", description="Bayesian image restoration, Markov chains and MCMC."
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, description in COMMANDS.items():
        commands.add_parser(name, help=description)
    arguments = parser.parse_args(argv[:1])
    if name := arguments.command:
        return _run_command(name, f"gemanrestore {name}", argv[1:], is_main_program)
    if not arguments.version:
        parser.error(f"a command is required: one of {', '.join(COMMANDS)}")
    print(importlib.import_module("importlib.metadata").version("gemanrestore"))
    return 0


def restore_image(argv: Sequence[str] | None = None) -> int:
    """Run ``restore-image ...``, which is ``gemanrestore restore ...``."""
    return _run_command("restore", "restore-image", argv, argv is None)


def build_parser(name: str, program: str) -> argparse.ArgumentParser:
    """Return the parser of one command. Its namespace holds the parser and the `run` function."""
    command = importlib.import_module(f"gemanrestore.cli.{name}")
    parser = _ArgumentParser(
        program, description=command.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    command.configure(parser)
    parser.set_defaults(parser=parser, run=command.run)
    return parser


def _run_command(name: str, program: str, argv: Sequence[str] | None, is_main_program: bool) -> int:
    if is_main_program and name != "lab":  # the lab's server handles Ctrl-C itself
        start_interrupt_watchdog()
    with guard_output_streams(program):
        try:
            arguments = build_parser(name, program).parse_args(argv)
            status = int(arguments.run(arguments) or 0)
            sys.stdout.flush()  # which fails if the report is redirected to a full disk
        except KeyboardInterrupt:
            print(f"{program}: interrupted", file=sys.stderr)
            return EXIT_INTERRUPTED
        except EXPECTED_ERRORS as error:
            print_error(program, error)
            return EXIT_BAD_INPUT
    return status
