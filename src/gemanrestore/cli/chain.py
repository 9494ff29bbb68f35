"""Analyse a finite Markov chain, and simulate it.

example commands:
  gemanrestore chain "[[1/2, 1/2], [0, 1]]"
  gemanrestore chain weather.csv --start rain --steps 100 --blocks 5 --figure weather.png
  gemanrestore chain --target 1,2,3,4

Row i holds the transition probabilities from state i. A file may name the states in a header or a
first column, and may use fractions, percentages, semicolons and decimal commas.
"""

import argparse
import contextlib
import os
import re
from typing import Any

import gemanrestore as gr
from gemanrestore._utils.formatting import Block, format_text
from gemanrestore._utils.validation import validate_float, validate_integer
from gemanrestore.cli.console import add_common_flags, print_json, show_progress
from gemanrestore.files.output import validate_output_paths

DEFAULT_STEPS = 100
MAX_BLOCKS = 1000
MAX_DISTRIBUTION_OPERATIONS = 2 * 10**9
MAX_JSON_STATES = 1000  # rows of a matrix, or steps of a path


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add = parser.add_argument
    add(
        "matrix",
        nargs="?",
        metavar="MATRIX",
        help="the transition matrix, typed or in a file (text, .npy or sparse .npz)",
    )
    add(
        "--target",
        metavar="WEIGHTS",
        help="build the Metropolis-Hastings chain for these weights, such as 1,2,3,4. "
        "MATRIX is then the proposal (default: uniform over the other states)",
    )
    add("--start", metavar="STATE", help="a state, or a list of probabilities (default: the first)")
    add("--steps", type=int, metavar="N", help=f"steps in each block (default: {DEFAULT_STEPS})")
    add("--blocks", type=int, metavar="N", help="blocks of the same walk to report (default: 1)")
    add("--paths", type=int, metavar="N", help="simulate several paths, and compare them by R-hat")
    add("--hit", action="append", metavar="STATE", help="report hitting times; may be repeated")
    add("--epsilon", type=float, default=0.25, help="the mixing time's distance (default: 0.25)")
    add("--figure", metavar="FILE", help="plot the graph, a path, the distribution and convergence")
    add_common_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    """Validate all arguments, then analyse the chain and, if a flag requests it, simulate it."""
    from gemanrestore.chains.formatting import build_state_table

    validate_float("--epsilon", arguments.epsilon, 1e-12, 1)
    validate_integer("--seed", arguments.seed or 0)
    flags = arguments.start, arguments.steps, arguments.blocks, arguments.paths, arguments.figure
    times = _validate_block_times(arguments) if any(flag is not None for flag in flags) else []
    if arguments.figure is not None:
        gr.plots.get_figure_format(arguments.figure)
    chain = _load_chain(arguments)
    start = None if arguments.start is None else gr.files.parse_start(arguments.start, chain)
    chain.state_space.to_distribution(start)
    if targets := [gr.files.parse_start(name, chain) for name in arguments.hit or ()]:
        # This precedes the report, as an unknown state or an oversized system is an error.
        probabilities, means = chain.hitting_probabilities(targets), chain.hitting_times(targets)

    report = chain.report(arguments.epsilon)
    output, data = report.to_blocks(), report.results | {"unanswered": report.unanswered}
    if targets:
        data["hitting"] = {"targets": targets, "probabilities": probabilities, "times": means}
        table = build_state_table(chain.states, {"probability": probabilities, "mean time": means})
        output += ["", f"Hitting {' or '.join(map(str, targets))}:", table]
    if times:
        with show_progress():
            walk = chain.walk(start, arguments.seed, paths=arguments.paths)
            data["simulation"] = _simulate_blocks(chain, walk, times, output)
        if arguments.figure:
            gr.plots.save_figure(arguments.figure, gr.plots.chain_overview(chain, walk))
    if arguments.json:
        print_json(data | _serialize_matrices(chain, data["eigenvalues"]))
    else:
        print(format_text(output))


def _validate_block_times(arguments: argparse.Namespace) -> list[int]:
    """Validate the size of the simulation, and return the time at the end of each block."""
    from gemanrestore.chains.simulation import MAX_PATHS, MAX_TOTAL_STEPS

    def validate_flag(name: str, default: int, minimum: int, maximum: int) -> int:
        value = getattr(arguments, name)
        return validate_integer(f"--{name}", default if value is None else value, minimum, maximum)

    block_count = validate_flag("blocks", 1, 1, MAX_BLOCKS)
    path_count = validate_flag("paths", 1, 1, MAX_PATHS)
    steps = validate_flag("steps", DEFAULT_STEPS, 0, MAX_TOTAL_STEPS // block_count // path_count)
    return [steps * block for block in range(1, block_count + 1)]


def _load_chain(arguments: argparse.Namespace) -> gr.MarkovChain:
    text, chain = arguments.matrix, None
    is_file = text is not None and _is_file_name(text)
    validate_output_paths([arguments.figure], [text if is_file else None])
    weights = None if arguments.target is None else gr.files.parse_weights(arguments.target)
    if text is not None:
        chain = gr.files.read_chain(text) if is_file else gr.files.parse_chain(text)
    if weights is not None:
        return gr.MarkovChain.metropolis_hastings(weights, chain)
    if chain is None:
        raise ValueError('give a matrix, such as "[[1/2, 1/2], [0, 1]]", a file, or --target')
    return chain


def _is_file_name(text: str) -> bool:
    """Return whether `text` is a path, existing or not, rather than a matrix literal."""
    is_literal = re.search(r"[\[{(;\n]|^[-+\d\s.,/%]*$", text)
    has_suffix = re.search(r"\.[a-zA-Z]+$", text)
    return bool(os.path.exists(text) or has_suffix or not is_literal)  # noqa: PTH110 (any text)


def _simulate_blocks(
    chain: gr.MarkovChain, walk: gr.chains.Walk, times: list[int], output: list[Block]
) -> dict[str, Any]:
    """Run `walk` to each of `times`, append a table for each to `output`, and return the data."""
    from gemanrestore.chains.arrays import MAX_DENSE_STATES
    from gemanrestore.chains.formatting import build_state_table

    has_path_axis = walk.path.ndim == 2
    origin = f"{len(walk.state):,} paths" if has_path_axis else f"A walk from state {walk.state}"
    output += ["", f"{origin}, with seed {walk.seed}. The visits include the start."]
    distributions: Any = [None] * len(times)
    operation_count = (times[-1] + 100 * len(times)) * chain.graph.nnz
    if len(chain) <= MAX_DENSE_STATES or operation_count <= MAX_DISTRIBUTION_OPERATIONS:
        distributions = chain.distribution(walk.initial, times)
    else:
        output.append("The exact distribution is omitted: there are too many states and steps.")
    records = []
    for block, distribution in enumerate(distributions, 1):
        walk.run(times[0])
        visits = walk.visits()
        record = {"steps": walk.steps, "state": walk.state, "counts": visits.counts}
        record |= {"frequencies": visits.frequencies, "mcse": visits.mcse, "rhat": visits.rhat}
        records.append(record | {"distribution": distribution})
        columns = visits.columns
        if distribution is not None:
            columns[f"exact distribution at step {walk.steps:,}"] = distribution
        with contextlib.suppress(ValueError):  # the report gives the reason
            columns["stationary"] = chain.stationary
        suffix = "" if has_path_axis else f", in state {walk.state}"
        output.append(f"After block {block} ({walk.steps:,} steps){suffix}:")
        output.append(build_state_table(chain.states, columns))
    path = chain.state_space.get_labels(walk.state_indices[0, : MAX_JSON_STATES + 1])
    return {"seed": walk.seed, "start": walk.initial, "path": path, "blocks": records}


def _serialize_matrices(chain: gr.MarkovChain, eigenvalues: Any) -> dict[str, Any]:
    """Return the values that require a conversion for JSON: sparse matrices and complex numbers."""
    data: dict[str, Any] = {"states": list(chain.states), "matrix": None, "reversed": None}
    if len(chain) <= MAX_JSON_STATES:
        data["matrix"] = chain.graph.toarray()
        with contextlib.suppress(ValueError):
            data["reversed"] = chain.reversed().graph.toarray()
    if eigenvalues is not None:
        data["eigenvalues"] = {"real": eigenvalues.real, "imaginary": eigenvalues.imag}
    return data
