"""Sample a density given as a formula, which need not be normalized.

  gemanrestore sample "exp(-x^2/2) * (1 + 0.5*cos(3*x))" --figure density.png
  gemanrestore sample "(0 < x < 1) * x^2 * (1 - x)^5" -o draws.csv
  gemanrestore sample --log "-x^2/2 - (y - x)^2/2" --sampler nuts

A formula contains the variables x, y, z or x1, x2, ..., numbers, pi, e, inf,
+ - * / ^, comparisons (with value 1 or 0), and functions such as exp, log, sqrt,
abs, cos, gamma, min, max and where. Nothing else is accepted or executed.

Without --figure or --json, the figure is written to a new file, such as sample.png.
"""

import argparse
import dataclasses
import functools
import itertools
import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gemanrestore._utils.validation import validate_float, validate_positive
from gemanrestore.cli.console import add_common_flags, print_json, show_progress
from gemanrestore.cli.diagnose import add_figure_flags, save_figures, validate_outputs

if TYPE_CHECKING:
    from gemanrestore.mcmc import Formula, SamplingResult

SAMPLERS = ("metropolis", "multiplicative", "langevin", "hmc", "nuts")
_MAX_MISSED_MASS = 0.02


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    # A log density usually starts with a minus sign, and must not be parsed as a flag.
    parser._negative_number_matcher = re.compile(r"-(?!-|[oh]$)")
    add = parser.add_argument
    add_integer = functools.partial(add, type=int, metavar="N")
    add("formula", metavar="FORMULA", help="the density, in quotes")
    add("--log", action="store_true", help="the formula is the density's logarithm")
    add("--variables", metavar="NAMES", help="the variables, in order, such as mu,sigma")
    add("--sampler", choices=SAMPLERS, default=SAMPLERS[0], help="algorithm (default: metropolis)")
    add("--scale", type=float, metavar="S", help="step size (default: adapt it)")
    add("--start", metavar="X,Y,...", help="initial point of every chain (default: search)")
    add_integer("--draws", default=10_000, help="draws for each chain (default: 10000)")
    add_integer("--warmup", default=2000, help="initial steps to discard (default: 2000)")
    add_integer("--chains", default=4, help="number of chains (default: 4)")
    add_integer("--thin", default=1, help="record every Nth step (default: 1)")
    add_integer("--workers", help="number of threads (default: one for each core)")
    add("--target-acceptance", type=float, metavar="P", help="for hmc and nuts (default: 0.8)")
    add("-o", "--output", metavar="FILE", help="write the draws as CSV")
    add_figure_flags(parser)
    add("--no-figure", action="store_true", help="only print the summary")
    add_common_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    """Sample the formula, write the draws and the figures, and print the summary."""
    from gemanrestore.files.draws import validate_draws_output, write_draws
    from gemanrestore.mcmc import Formula, normalize_density

    formula = Formula(arguments.formula, log=arguments.log, variables=arguments.variables)
    draw_paths = [] if arguments.output is None else [arguments.output]
    for path in draw_paths:
        validate_draws_output(path, formula.variables)
    if not (arguments.figure or arguments.no_figure or arguments.json):
        arguments.figure = _find_unused_figure_path()
    output_paths = validate_outputs(arguments, draw_paths, [])
    with show_progress():
        result = _sample_formula(formula, arguments)
    summary = result.summary()
    exact = normalize_density(formula, result.draws) if len(formula.variables) == 1 else None
    missed_mass = exact.compute_mass_outside(result.draws) if exact else 0
    if summary.trustworthy and missed_mass > _MAX_MISSED_MASS:
        warning = (
            f"By quadrature, {missed_mass:.0%} of the mass is outside the range of the draws. All "
            "chains may have missed a mode: try a larger --scale."
        )
        summary = dataclasses.replace(summary, warnings=(warning,))
    for path in draw_paths:
        write_draws(path, result)
    save_figures(arguments, result, summary, exact)
    if arguments.json:
        quadrature = exact and {"log_constant": exact.log_constant}
        print_json(result.to_dict(summary) | {"quadrature": quadrature})
    else:
        print(summary, *[f"Wrote {', '.join(output_paths)}"] * bool(output_paths), sep="\n\n")


def _find_unused_figure_path() -> str | None:
    """Return a path that overwrites nothing, or None if the working directory is read-only."""
    paths = (f"sample-{n}.png" if n > 1 else "sample.png" for n in itertools.count(1))
    return next(itertools.filterfalse(os.path.lexists, paths)) if os.access(".", os.W_OK) else None


def _sample_formula(formula: Formula, arguments: argparse.Namespace) -> SamplingResult:
    from gemanrestore.mcmc.runner import Runner
    from gemanrestore.rng import resolve_seed

    sampler, seed = _configure_sampler(arguments), resolve_seed(arguments.seed)
    keywords = ("draws", "warmup", "chains", "thin", "workers")
    options: Any = {name: getattr(arguments, name) for name in keywords} | {"rng": seed}
    Runner([0] * len(formula.variables), None, options)  # validates them before the search
    if arguments.start is None:
        return sampler(formula, formula.find_starts(arguments.chains, seed), **options)
    try:
        start = [float(number) for number in arguments.start.replace(",", " ").split()]
    except ValueError:
        raise ValueError(f"--start must be numbers and commas; got {arguments.start!r}") from None
    return sampler(formula, [start] * arguments.chains, **options)


def _configure_sampler(arguments: argparse.Namespace) -> Callable[..., SamplingResult]:
    from gemanrestore import mcmc
    from gemanrestore.mcmc._hmc import TARGET_ACCEPTANCE_RANGE

    scale = None if arguments.scale is None else validate_positive("--scale", arguments.scale)
    acceptance = arguments.target_acceptance
    if arguments.sampler in ("hmc", "nuts"):
        acceptance = 0.8 if acceptance is None else acceptance
        validate_float("--target-acceptance", acceptance, *TARGET_ACCEPTANCE_RANGE)
        sampler = getattr(mcmc, arguments.sampler)
        return functools.partial(sampler, step_size=scale, target_acceptance=acceptance)
    if acceptance is not None:
        raise ValueError("--target-acceptance requires --sampler hmc or nuts")
    proposals = mcmc.RandomWalk(scale), mcmc.MultiplicativeWalk(scale), mcmc.Langevin(scale)
    return functools.partial(mcmc.metropolis, proposal=proposals[SAMPLERS.index(arguments.sampler)])
