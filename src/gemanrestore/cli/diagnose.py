"""Summarise MCMC draws, and check their convergence.

  gemanrestore diagnose output_1.csv output_2.csv --figure chains.png

A CSV or Stan CSV file has a column for each variable, and is one chain unless a
column is named "chain". An .npy file is shaped (chain, draw, ...).
"""

import argparse
from typing import TYPE_CHECKING

from gemanrestore.cli.console import print_json

if TYPE_CHECKING:
    from gemanrestore.diagnostics import DrawSummary
    from gemanrestore.mcmc import QuadratureResult, SamplingResult


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("files", nargs="+", metavar="FILE", help="the chains of one run")
    add_figure_flags(parser)
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def add_figure_flags(parser: argparse.ArgumentParser) -> None:
    """Add ``--figure`` and ``--pairs``."""
    add = parser.add_argument
    add("--figure", metavar="FILE", help="plot traces, histograms and autocorrelations")
    add("--pairs", metavar="FILE", help="plot each variable against each other one")


def run(arguments: argparse.Namespace) -> None:
    """Read the draws, write the figures, and print the summary."""
    from gemanrestore.files.draws import read_draws

    validate_outputs(arguments, [], arguments.files)
    result = read_draws(*arguments.files)
    summary = result.summary()
    save_figures(arguments, result, summary)
    if arguments.json:
        print_json(result.to_dict(summary))
    else:
        print(summary)


def validate_outputs(
    arguments: argparse.Namespace, other_outputs: list[str], inputs: list[str]
) -> list[str]:
    """Return the paths of all outputs, or raise ValueError if one cannot be written."""
    from gemanrestore.files.output import validate_output_paths

    figure_paths = [path for path in (arguments.figure, arguments.pairs) if path is not None]
    validate_output_paths(other_outputs + figure_paths, inputs)
    for path in figure_paths:
        from gemanrestore.plots.canvas import get_figure_format

        get_figure_format(path)
    return other_outputs + figure_paths


def save_figures(
    arguments: argparse.Namespace,
    result: SamplingResult,
    summary: DrawSummary,
    exact: QuadratureResult | None = None,
) -> None:
    """Write the requested figures, of the variables with the lowest ESS."""
    if arguments.figure or arguments.pairs:
        from gemanrestore.plots.canvas import save_figure
        from gemanrestore.plots.draws import MAX_DEFAULT_VARIABLES, plot_pairs, plot_run

        indices = sorted(summary.ess_bulk.argsort()[:MAX_DEFAULT_VARIABLES].tolist())
        if arguments.figure:
            save_figure(arguments.figure, plot_run(result, indices, exact=exact))
        if arguments.pairs:
            save_figure(arguments.pairs, plot_pairs(result, indices))
