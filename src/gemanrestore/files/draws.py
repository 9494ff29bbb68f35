"""MCMC draws in CSV, Stan CSV and ``.npy`` files."""

import itertools
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gemanrestore._utils.formatting import format_csv
from gemanrestore.diagnostics.tabular import arrange_table, get_column_role
from gemanrestore.diagnostics.validation import validate_draws, validate_names
from gemanrestore.files.output import FilePath
from gemanrestore.files.tables import ParsedTable, parse_table, read_table, write_csv
from gemanrestore.mcmc.result import SamplingResult

# The column that stores each statistic. All but the last are Stan's.
_STATISTIC_COLUMNS = {
    "lp": "lp__",
    "acceptance_rate": "accept_stat__",
    "energy": "energy__",
    "diverging": "divergent__",
    "n_steps": "n_leapfrog__",
    "reached_max_treedepth": "reached_max_treedepth__",
}
_ESCAPE_PATTERN = re.compile(r"^'(?=[-+=@])")  # which `format_csv` adds for spreadsheets


def read_draws(*paths: FilePath) -> SamplingResult:
    """Read the chains of one run from one or more files.

    A table has a row for each draw and a column for each variable. It is one chain, unless a column
    is named ``chain``, or each column names a chain, as ``chain1`` and ``mu.chain1`` do. A ``draw``
    or ``iteration`` column of integers gives the order. Columns that end in ``__`` are statistics.
    In Stan CSV all other columns are variables, and a saved warm-up is discarded.

    An ``.npy`` file is shaped (chain, draw, ...) or (draw,). Two axes are (chain, draw) or, if the
    first is longer, (draw, variable).

    Parameters
    ----------
    *paths : str or path-like
        Files with the same variables and the same number of draws per chain.

    Returns
    -------
    SamplingResult
        The chains of all files, with the statistics that all of them contain.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_csv(f"{directory}/run.csv", [["chain1", "chain2"], [0.1, 0.7], [0.3, 0.9]])
    ...     read_draws(f"{directory}/run.csv")["x"]
    array([[0.1, 0.3],
           [0.7, 0.9]])
    """
    if not paths:
        raise ValueError("read_draws requires at least one path")
    if len({Path(path).resolve() for path in paths}) < len(paths):
        raise ValueError("a file is named twice, and a chain would always agree with itself")
    runs = [
        _read_array(path) if Path(path).suffix.lower() == ".npy" else _parse_draws(read_table(path))
        for path in paths
    ]
    names, draw_count, draws = runs[0].names, runs[0].draws.shape[1], []
    for path, run in zip(paths, runs, strict=True):
        if set(run.names) != set(names):
            raise ValueError(f"{path} and {paths[0]} do not contain the same variables")
        if run.draws.shape[1] != draw_count:
            raise ValueError(
                f"the chains must be equally long, but {paths[0]} has {draw_count:,} draws "
                f"and {path} has {run.draws.shape[1]:,}"
            )
        indices = {name: index for index, name in enumerate(run.names)}
        draws.append(run.draws[..., [indices[name] for name in names]])
    keys = [key for key in runs[0].statistics if all(key in run.statistics for run in runs)]
    statistics = {key: np.concatenate([run.statistics[key] for run in runs]) for key in keys}
    return SamplingResult(np.concatenate(draws), names, statistics)


def write_draws(path: FilePath, run: SamplingResult) -> None:
    """Write a run as CSV that `read_draws` reads back exactly.

    The columns are ``chain``, ``draw``, the variables, and the statistics under Stan's names.

    Parameters
    ----------
    path : str or path-like
        The file to create or replace. Its name must end in ``.csv``.
    run : SamplingResult
        The draws.

    Raises
    ------
    ValueError
        If a variable's name, such as ``draw`` or ``a__``, would not be read back unchanged.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_draws(f"{directory}/run.csv", SamplingResult(np.ones((2, 5, 1)), ("kg/m",)))
    ...     read_draws(f"{directory}/run.csv").names
    ('kg/m',)
    """
    validate_draws_output(path, run.names)
    keys = [key for key in _STATISTIC_COLUMNS if key in run.statistics]
    rows = (
        [chain, draw, *values.tolist()]
        for chain, draws in enumerate(run.draws)
        for draw, values in enumerate(
            np.column_stack([draws, *(run.statistics[key][chain] for key in keys)])
        )
    )
    header = ["chain", "draw", *run.names, *map(_STATISTIC_COLUMNS.get, keys)]
    write_csv(path, itertools.chain([header], rows))


def validate_draws_output(path: FilePath, names: Sequence[str]) -> None:
    """Raise ValueError unless `path` names a CSV file, and a CSV header preserves `names`."""
    if Path(path).suffix.lower() != ".csv":
        raise ValueError(f"cannot write the draws to {path}: its name must end in .csv")
    text = format_csv([["chain", "draw", *names], *[[0] * (len(names) + 2)] * 2])
    header = _get_column_names(parse_table(text))
    for name, column in itertools.zip_longest(names, header[2 : len(names) + 2]):
        if column != name or get_column_role(name) != "variable":
            raise ValueError(f"a variable named {name!r} would not be read back: rename it")


def _read_array(path: FilePath) -> SamplingResult:
    try:
        array = np.lib.format.open_memmap(os.fspath(path), "r")
        is_one_chain = array.ndim == 2 and len(array) > array.shape[1]
        draws = validate_draws(array[None] if is_one_chain else array)
        names = validate_names(None, draws.shape[2:])
    except ValueError as error:
        raise ValueError(f"{path} is not a NumPy array of draws: {error}") from None
    if len(draws) > draws.shape[1]:
        raise ValueError(f"{path} has shape {draws.shape}, but must be (chain, draw, ...)")
    return SamplingResult(draws.reshape(*draws.shape[:2], -1), names)


def _get_column_names(table: ParsedTable) -> list[str]:
    names = table.names or ("",) * table.has_row_names + validate_names(None, table.shape[1:])
    return [_ESCAPE_PATTERN.sub("", name) for name in names]


def _parse_draws(table: ParsedTable) -> SamplingResult:
    # Stan's comments hold its settings. CmdStan and RStan name some of them differently.
    comments = (comment.replace("=", " ").split() for comment in reversed(table.comments))
    settings = {tokens[0]: tokens[1] for tokens in comments if len(tokens) > 1}
    is_stan = "stan_version_major" in settings or "save_warmup" in settings
    arguments = table.source, _get_column_names(table), table.parse_numbers, table.get_text, is_stan
    draws, names, columns = arrange_table(*arguments)
    if settings.get("algorithm", settings.get("sampler_t", "")).lower() == "fixed_param":
        return SamplingResult(draws, names)  # it has no warm-up, and its statistics are zeros
    max_depth = settings.get("max_depth", settings.get("max_treedepth"))
    if max_depth and "treedepth__" in columns:
        columns["reached_max_treedepth__"] = (columns["treedepth__"] >= int(max_depth)).astype(
            float
        )
    start = 0
    if settings.get("save_warmup") in ("1", "true"):
        warmup = int(settings.get("num_warmup", settings.get("warmup", 0)))
        start = math.ceil(warmup / max(1, int(settings.get("thin", 1))))
    if start >= draws.shape[1]:
        raise ValueError(f"{table.source} ends before its warm-up of {start:,} rows does")
    statistics = {k: columns[c][:, start:] for k, c in _STATISTIC_COLUMNS.items() if c in columns}
    return SamplingResult(draws[:, start:], names, statistics)
