"""Read and write text tables, such as CSV files."""

import contextlib
import csv
import itertools
import math
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gemanrestore._utils.formatting import format_csv
from gemanrestore.files.cells import (
    MISSING_VALUE_TOKENS,
    WHITESPACE,
    Line,
    iterate_lines,
    parse_number,
    split_cells,
    trim_cells,
)
from gemanrestore.files.output import FilePath, open_atomic
from gemanrestore.files.table_layout import include_empty_cells, infer_table_layout

MAX_TABLE_BYTES = 500_000_000

_CONTENT_PATTERN = re.compile(r'[^\s,;"]')
# "#12" and a spreadsheet's "#N/A" or "#REF!" are cells.
_COMMENT_PATTERN = re.compile(r'\s*"?#(?![\d,;]|N/A|[A-Z/0]+[!?])')


@dataclass(frozen=True, eq=False)
class ParsedTable:
    r"""A table whose layout is known. Its cells are converted and validated on request.

    Parameters
    ----------
    source : str
        Name of the file, for error messages.
    comments : tuple of str
        The ``#`` lines, without the ``#``.
    lines : list of (int, str)
        Line number and text of each data row.
    separator : str
        Cell separator. A space stands for any whitespace.
    width : int
        Number of cells in a row, including its name.
    names : tuple of str or None
        The header, with a name for each of those cells.
    has_row_names : bool
        Whether the first column names the rows.

    Examples
    --------
    >>> students = parse_table("Campus,Age\nNorth,19\nSouth,23\n")
    >>> students.get_text("campus"), students.parse_numbers(["AGE"]).ravel()
    (['North', 'South'], array([19., 23.]))
    """

    source: str
    comments: tuple[str, ...] = field(repr=False)
    lines: list[Line] = field(repr=False)
    separator: str
    width: int
    names: tuple[str, ...] | None
    has_row_names: bool

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of `parse_numbers()`, which excludes the header and the row names."""
        return len(self.lines), self.width - self.has_row_names

    @property
    def header(self) -> tuple[str, ...] | None:
        """The names of the columns of `parse_numbers()`, or None if there is no header."""
        return self.names and self.names[self.has_row_names :]

    @property
    def row_names(self) -> tuple[str, ...] | None:
        """The names of the rows, or None if they have none."""
        return tuple(self.get_text(0)) if self.has_row_names else None

    def get_text(self, column: str | int) -> list[str]:
        """Return the cells of one column.

        Parameters
        ----------
        column : str or int
            Name or index. Case, spaces and underscores in a name matter only to break a tie.

        Returns
        -------
        list of str
            One cell for each row, with whitespace normalized to single spaces.
        """
        index = self._find_column(column)
        return [" ".join(self._split_row(line)[index].split()) for line in self.lines]

    def parse_numbers(
        self, columns: Sequence[str | int] | None = None, *, missing: bool = False
    ) -> NDArray[np.float64]:
        """Convert columns to floats.

        Parameters
        ----------
        columns : sequence of str or int, optional
            Names or indices. By default, all columns but the row names.
        missing : bool, default False
            Whether an empty or ``NA`` cell is NaN. Otherwise it raises ValueError.

        Returns
        -------
        ndarray
            The values, with shape (row, column).
        """
        columns = range(self.has_row_names, self.width) if columns is None else columns
        indices = [self._find_column(column) for column in columns]
        self._validate_decimal_marks(indices)
        blocks = itertools.batched(self.lines, max(1, 100_000 // self.width), strict=False)
        return np.concatenate([self._parse_block(block, indices, missing) for block in blocks])

    def _find_column(self, column: str | int) -> int:
        if isinstance(column, int):
            return column
        if self.names is None:
            raise ValueError(f"{self.source} has no header, so no column is named {column!r}")
        for normalize in (str, lambda name: re.sub(r"[\s_-]+", "", name.casefold())):
            names = list(map(normalize, self.names))
            if (match_count := names.count(normalize(column))) == 1:
                return names.index(normalize(column))
        raise ValueError(
            f"{self.source} has {'several columns' if match_count else 'no column'} named "
            f"{column!r}; its columns are {', '.join(self.names[:40])}"
        )

    def _parse_block(
        self, lines: Sequence[Line], indices: list[int], missing: bool
    ) -> NDArray[np.float64]:
        with contextlib.suppress(ValueError):  # the fast path, for plain decimal numbers
            block = np.loadtxt(
                [text if self.separator == "," else text.replace(",", ".") for _, text in lines],
                delimiter=None if self.separator == WHITESPACE else self.separator,
                converters={0: len} if self.has_row_names and 0 not in indices else None,
                comments=None,
                quotechar='"',
                ndmin=2,
            )
            if block.shape == (len(lines), self.width):
                return block.take(indices, axis=1)
        block = np.empty((len(lines), len(indices)))
        for row, line in zip(block, lines, strict=True):
            cells = self._split_row(line)
            row[:] = [self._parse_cell(cells[index], line, index, missing) for index in indices]
        return block

    def _parse_cell(self, cell: str, line: Line, index: int, missing: bool) -> float:
        if (value := parse_number(cell)) is not None:
            return value
        if missing and cell.lower() in MISSING_VALUE_TOKENS:
            return math.nan
        column = repr(self.names[index]) if self.names else index + 1
        cause = f"{cell[:40]!r} is not a number" if cell else "the cell is empty"
        raise ValueError(f"{self.source}, line {line.number}, column {column}: {cause}")

    def _split_row(self, line: Line) -> list[str]:
        cells = split_cells(line.text, self.separator)
        if len(cells) < self.width or any(cells[self.width :]):
            raise ValueError(
                f"{self.source}, line {line.number}: this row has {len(trim_cells(cells))} "
                f"cells where the others have {self.width}"
            )
        return cells

    def _validate_decimal_marks(self, indices: list[int]) -> None:
        """Reject a cell such as 1,234, unless another cell or the separator disambiguates it."""
        lines_with_commas = (
            line
            for line in self.lines
            if (self.separator != "," or '"' in line.text) and "," in line.text
        )
        ambiguous_cells: dict[str, tuple[int, str]] = {}
        decimal_marks = set()
        for line in itertools.islice(lines_with_commas, max(1, 20_000 // self.width)):
            cells = self._split_row(line)
            for cell, mark in itertools.product((cells[index] for index in indices), ",."):
                if re.fullmatch(rf"[-+]?[1-9]\d?\d?[{mark}]\d\d\d", cell):
                    ambiguous_cells.setdefault(mark, (line.number, cell))
                elif mark in cell:
                    decimal_marks.add(mark)
        marks = decimal_marks | set(ambiguous_cells)
        if "," not in marks or (marks == {","} and self.separator == ";"):
            return
        for mark, (number, cell) in ambiguous_cells.items():
            if mark not in decimal_marks:
                raise ValueError(
                    f"{self.source}, line {number}: {cell!r} could have a decimal mark or a "
                    "thousands separator. Save the numbers with decimal points and no separators"
                )


def read_table(path: FilePath) -> ParsedTable:
    """Read a table from a text file, as `parse_table` describes.

    Parameters
    ----------
    path : str or path-like
        A UTF-8 file of at most 500 MB.

    Returns
    -------
    ParsedTable
        The table, with its cells not yet converted.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_csv(f"{directory}/ages.csv", [["name", "age"], ["Ada", 36]])
    ...     read_table(f"{directory}/ages.csv").get_text("name")
    ['Ada']
    """
    return parse_table(read_text(path), os.fspath(path))


def read_text(path: FilePath) -> str:
    """Return the content of a UTF-8 file of at most `MAX_TABLE_BYTES`."""
    if Path(path).stat().st_size > MAX_TABLE_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_TABLE_BYTES // 10**6} MB for text")
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f'{path} is not UTF-8 text: save it as "CSV UTF-8"') from None


def parse_table(
    text: str, source: str = "the table", *, keep_empty_cells: bool = False
) -> ParsedTable:
    r"""Infer the layout of a table in text.

    The separator is a tab, a semicolon, a comma or whitespace, and cells may be quoted. Blank rows
    and margins, ``#`` comments and titles are skipped. The first row is a header if it holds names.
    The first column names the rows if it holds names and the others numbers, or if its header cell
    is blank. A number may be written ``0.5``, ``0,5``, ``1/2``, ``50%``, ``5e-1``, ``nan`` or
    ``inf``.

    Parameters
    ----------
    text : str
        The table.
    source : str, optional
        Its name in error messages.
    keep_empty_cells : bool, default False
        Whether a row or a column of empty cells, such as ``,,,``, is data. Blank lines never are.

    Returns
    -------
    ParsedTable
        The table, with its cells not yet converted.

    Examples
    --------
    >>> table = parse_table("Weather\n\n;sun;rain\nsun;0,9;0,1\nrain;1/2;1/2\n")
    >>> table.header, table.row_names
    (('sun', 'rain'), ('sun', 'rain'))
    >>> table.parse_numbers()
    array([[0.9, 0.1],
           [0.5, 0.5]])
    """
    if "\0" in text:
        raise ValueError(f'{source} is not UTF-8 text: save it as "CSV UTF-8"')
    lines, empty_lines, comments = [], [], []
    for line in iterate_lines(text):
        if comment := _COMMENT_PATTERN.match(line.text):
            comments.append(line.text[comment.end() :].strip())
        elif _CONTENT_PATTERN.search(line.text):
            lines.append(line)
        else:
            empty_lines.append(line)
    if not lines:
        raise ValueError(f"{source} is empty")
    try:
        layout = infer_table_layout(source, lines)
        if keep_empty_cells:
            layout = include_empty_cells(layout, lines, empty_lines)
        return ParsedTable(source, tuple(comments), *layout)
    except csv.Error as error:
        raise ValueError(f"{source} is not a table: {error}") from None


def write_csv(path: FilePath, rows: Iterable[Iterable[object]]) -> None:
    """Write rows to a UTF-8 CSV file, atomically.

    Parameters
    ----------
    path : str or path-like
        The file to create or replace.
    rows : iterable of iterables
        The cells, with the header first if there is one. Text that a spreadsheet would evaluate as
        a formula is prefixed with an apostrophe.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_csv(f"{directory}/ages.csv", [["name", "age"], ["Ada", 36]])
    """
    with open_atomic(path) as file:
        for block in itertools.batched(rows, 1000, strict=False):
            file.write(format_csv(block).encode())
