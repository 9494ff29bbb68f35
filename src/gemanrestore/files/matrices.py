"""Transition matrices, weights and starts, from files and from text. Text is never executed."""

import os
import re
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gemanrestore.chains.arrays import Floats, check_dense_size, to_dense
from gemanrestore.chains.labels import align_matrix
from gemanrestore.chains.markov_chain import MarkovChain
from gemanrestore.chains.state_space import Start
from gemanrestore.chains.validation import validate_square_matrix
from gemanrestore.files.cells import parse_number, split_cells
from gemanrestore.files.output import FilePath
from gemanrestore.files.tables import ParsedTable, parse_table, read_text

_OPEN, _CLOSE = r"[\[({]", r"[\])}]"
_BRACKETED = re.compile(
    rf"\s*(?:\w+\s*=\s*)?(?:(?:np\.|numpy\.)?(?:array|matrix)(?=\())?({_OPEN}.*{_CLOSE})[\s;]*",
    re.DOTALL,
)
_INNERMOST = re.compile(rf"{_OPEN}([^][(){{}}]*){_CLOSE}")


def read_chain(path: FilePath) -> MarkovChain:
    """Read a Markov chain from a file.

    Parameters
    ----------
    path : str or path-like
        A ``.npy`` file, a sparse ``.npz`` file, or a text file in a format of `parse_chain`.

    Returns
    -------
    MarkovChain
        The chain, with the state names that the file has.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     np.save(path := Path(directory, "chain.npy"), [[0.5, 0.5], [0, 1]])
    ...     read_chain(path).absorbing_states
    [1]
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".npy", ".npz"):
        return parse_chain(read_text(path), os.fspath(path))
    try:
        matrix: Any = np.load(path, mmap_mode="r") if suffix == ".npy" else sparse.load_npz(path)
    except ValueError, EOFError, KeyError, TypeError, zipfile.BadZipFile, zlib.error:
        writer = "numpy.save" if suffix == ".npy" else "scipy.sparse.save_npz"
        raise ValueError(f"{path} is not a matrix of numbers in the format of {writer}") from None
    return MarkovChain(matrix)


def parse_chain(text: str, source: str = "the matrix") -> MarkovChain:
    r"""Parse a transition matrix.

    Parameters
    ----------
    text : str
        Rows in brackets, between semicolons, or on separate lines. Lines are read as a table, in
        which a header or a first column may name the states.
    source : str, default "the matrix"
        The name of the text in error messages.

    Returns
    -------
    MarkovChain
        The chain, with the state names that the text has.

    Examples
    --------
    >>> parse_chain("[[1/2, 1/2], [0, 1]]").matrix
    array([[0.5, 0.5],
           [0. , 1. ]])
    >>> parse_chain("0.5 0.5; 0 1").absorbing_states
    [1]
    >>> parse_chain("sun;rain\n0,9;0,1\n50%;50%").states
    ('sun', 'rain')
    """
    if (rows := _split_literal_rows(text, source)) is not None:
        check_dense_size(f"reading {source}", len(rows), len(rows))
        numbers = [parse_weights(row, f"{source}, row {k}") for k, row in enumerate(rows)]
        return MarkovChain(to_dense(validate_square_matrix(source, numbers)[0], source))
    table = parse_table(text, source)
    _check_titles(table, text)
    check_dense_size(f"reading {source}", table.shape[0] - 1, table.shape[1])
    table = _detect_labels(table)
    matrix = table.parse_numbers()
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{source} must be square; got shape {matrix.shape}")
    matrix, names = align_matrix(source, matrix, (table.row_names, table.header))
    # Names such as "01" stay text, so that every state prints as it was written.
    is_integer = names and all(re.fullmatch("0|-?[1-9][0-9]{0,17}", str(name)) for name in names)
    return MarkovChain(matrix, [int(str(name)) for name in names or ()] if is_integer else names)


def parse_weights(text: str, source: str = "the weights") -> Floats:
    """Parse a list of numbers, which may be fractions or percentages, or have decimal commas.

    Parameters
    ----------
    text : str
        Numbers between commas, semicolons or spaces, with or without brackets around them.
    source : str, default "the weights"
        The name of the text in error messages.

    Returns
    -------
    ndarray, shape (n,)
        The numbers.

    Examples
    --------
    >>> parse_weights("[1/2, 25%]"), parse_weights("0,5; 2")
    (array([0.5 , 0.25]), array([0.5, 2. ]))
    """
    if not (text := text.strip().strip("[](){}").strip().removesuffix(",")):
        raise ValueError(f"{source}: there are no numbers")
    cells = text.split(";") if ";" in text else re.sub(r" (?=[/%])|(?<=/) ", "", text).split()
    if len(cells) <= 1 or (";" not in text and any(cell.strip(",") != cell for cell in cells)):
        cells = text.split(",")  # otherwise a comma is a decimal mark
    values = [parse_number(cell.strip()) for cell in cells]
    if None in values:
        raise ValueError(f"{source}: {cells[values.index(None)].strip()[:40]!r} is not a number")
    return np.array(values)


def parse_start(text: str, chain: MarkovChain) -> Start:
    """Parse an initial state or an initial distribution.

    Parameters
    ----------
    text : str
        A state's name, in any letter case, or a list of probabilities as for `parse_weights`.
    chain : MarkovChain
        The chain, which names the states.

    Returns
    -------
    state or ndarray
        The start. Any other text is returned as it is, and the chain's methods reject it.

    Examples
    --------
    >>> chain = MarkovChain([[0, 1], [1, 0]], states=["Sun", "Rain"])
    >>> parse_start("rain", chain), parse_start("1/4, 3/4", chain)
    ('Rain', array([0.25, 0.75]))
    """
    text = text.strip()
    if isinstance(chain.states, range):
        if text.isdecimal():
            return int(text)
    else:
        for key in (str, lambda name: str(name).casefold()):
            if len(matches := [state for state in chain.states if key(state) == key(text)]) == 1:
                return matches[0]  # type: ignore[no-any-return]
    if re.fullmatch(r"[-+\d\s.,;/%eE\[\]()]+", text) and re.search(r"[\s,;]", text):
        return parse_weights(text, "the start")
    return text


def _split_literal_rows(text: str, source: str) -> list[str] | None:
    """Return the rows of a matrix in brackets or on one line, or None if `text` is a table."""
    if not (bracketed := _BRACKETED.fullmatch(text)):
        if re.match(r"\s*\[[\s\d[.]", text) and text.count("[") != text.count("]"):
            raise ValueError(f"{source} has an unmatched bracket")
        return text.strip().rstrip(";").split(";") if len(text.strip().splitlines()) == 1 else None
    rows, remainder = _INNERMOST.findall(bracketed[1]), _INNERMOST.sub("", bracketed[1])
    if not rows or len(re.findall(_OPEN, remainder)) != len(re.findall(_CLOSE, remainder)):
        raise ValueError(f"{source} has an unmatched bracket")
    if token := re.search(r"[^][(){}\s,;]+", remainder):
        raise ValueError(f"{source} has {token[0][:40]!r} outside the brackets of a row")
    if len(rows) == 1:  # as in MATLAB
        return [row for row in re.split(r"[;\n]", rows[0]) if row.strip()]
    return rows


def _check_titles(table: ParsedTable, text: str) -> None:
    """Raise ValueError if a line that was skipped as a title is a row with another layout."""
    titles = [] if table.names else text.splitlines()[: table.lines[0].number - 1]
    for number, line in enumerate(titles, 1):
        if re.fullmatch(r"\s*[\d.][\d./%]*([\s,;]+[\d.][\d./%]*)+\s*", line):
            raise ValueError(f"{table.source} is ragged: line {number} is unlike the rows below it")


def _detect_labels(table: ParsedTable) -> ParsedTable:
    """Find state names that look like data, such as -1, 01 or NA, from the table's shape."""
    (row_count, column_count), lines = table.shape, table.lines
    first_row = split_cells(lines[0].text, table.separator)[: table.width]
    if not table.names and row_count > 1:
        has_corner = row_count == table.width and parse_number(first_row[0]) is None
        names = first_row[1:]
        if has_corner and (_are_labels(names) or set(names) == set(table.get_text(0)[1:])):
            return replace(table, lines=lines[1:], names=tuple(first_row), has_row_names=True)
        if row_count == table.width + 1 and not table.has_row_names and _are_labels(first_row):
            return replace(table, lines=lines[1:], names=tuple(first_row))
    if column_count == row_count + 1 and not table.has_row_names:
        first_column = table.get_text(0)
        matches_header = set(first_column) == set((table.names or ())[1:])
        return replace(table, has_row_names=matches_header or _are_labels(first_column))
    return table


def _are_labels(cells: list[str]) -> bool:
    """Return whether `cells` are distinct integers or words, which cannot be probabilities."""
    is_label = (re.fullmatch(r"[-+]?\d+", x) or (x and parse_number(x) is None) for x in cells)
    return all(is_label) and len(set(cells)) == len(cells) > 1 and not set(cells) <= {"0", "1"}
