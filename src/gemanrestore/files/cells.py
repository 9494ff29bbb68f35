"""The syntax of a text table: its lines, their cells, and the numbers in them."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

MISSING_VALUE_TOKENS = frozenset({"", "na", "n/a", "#n/a", "null"})
WHITESPACE = " "  # the separator that stands for any run of spaces and tabs

# One row, which continues past a newline only inside a quoted cell.
_ROW_PATTERN = re.compile(r'((?:[^"\n]++|(?<![^,;\t\n"])"[^"]*+"|")*+)\n?')


class Line(NamedTuple):
    """The text of one row, and the number of the line where it starts, counted from 1."""

    number: int
    text: str


def iterate_lines(text: str) -> Iterator[Line]:
    """Yield the rows of `text`. A newline inside a quoted cell becomes a space."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    number = 1
    for row in _ROW_PATTERN.findall(text) if '"' in text else text.split("\n"):
        yield Line(number, row.replace("\n", " "))
        number += 1 + row.count("\n")


def split_cells(text: str, separator: str) -> list[str]:
    """Return the cells of a row, without quotes or surrounding whitespace."""
    if separator == WHITESPACE:
        text = " ".join(text.split())
    if '"' in text:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    else:
        cells = text.split(separator)
    return [cell.strip() for cell in cells]


def trim_cells(cells: list[str]) -> list[str]:
    """Return `cells` without the trailing empty ones."""
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]


def parse_number(cell: str) -> float | None:
    """Return the value of a cell such as 0.5, 0,5, 1/2 or 50%, or None if it is not a number."""
    cell = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").replace("_", "?")
    numerator, slash, denominator = cell.partition("/")
    try:
        if cell.endswith("%"):
            return float(cell[:-1].rstrip() + "e-2")
        return float(numerator) / float(denominator) if slash else float(cell)
    except ValueError, ZeroDivisionError:
        return None


def is_text(cell: str) -> bool:
    """Return whether `cell` is neither a number nor a missing value."""
    return cell.lower() not in MISSING_VALUE_TOKENS and parse_number(cell) is None
