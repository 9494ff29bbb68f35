"""Inference of a text table's separator, title, margin, header and row names."""

import math
import re
import statistics
from typing import NamedTuple

from gemanrestore.files.cells import (
    WHITESPACE,
    Line,
    is_text,
    parse_number,
    split_cells,
    trim_cells,
)

_TOTAL_LABELS = frozenset({"total", "totals", "grand total", "sum"})
_MAX_PREAMBLE_LINES = 50


class TableLayout(NamedTuple):
    """The data rows of a table and their structure, as `ParsedTable` documents them."""

    lines: list[Line]
    separator: str
    width: int
    names: tuple[str, ...] | None
    has_row_names: bool


def infer_table_layout(source: str, lines: list[Line]) -> TableLayout:
    """Infer the layout of the non-empty `lines` of a table, which errors call `source`."""
    separator = _infer_separator(source, lines)
    lines = _remove_left_margin(lines, separator)
    sample = _sample_data_rows(lines)
    rows = [split_cells(text, separator) for text in sample]
    width = statistics.mode(len(trim_cells(row)) for row in rows)
    is_numeric = sum(any(map(is_text, row[1:])) for row in rows) <= len(rows) // 2
    has_row_names = is_numeric and width > 1 and all(is_text(row[0]) for row in rows)
    is_first_cell_quoted = all(text.startswith('"') and text.count('"') == 2 for text in sample)

    # The data may follow titles, and then a header as wide as the data.
    names = None
    start = 0
    for line in lines[: min(_MAX_PREAMBLE_LINES, len(lines) - 1)]:
        cells = trim_cells(split_cells(line.text, separator))
        is_full_width = width <= len(cells) <= max(map(len, rows))
        if is_full_width and not _is_header(cells, has_row_names):
            break
        if not is_full_width and not any(map(is_text, re.split(r"[\s,;]+", line.text))):
            break  # a row of numbers that is ragged, or has another separator
        # R writes no header cell above the row names.
        omits_corner = len(cells) == width - 1 > 1 and (
            has_row_names
            or is_first_cell_quoted
            or _is_r_header(cells, lines[start + 1 :], separator)
        )
        if is_full_width or omits_corner:
            names = ("",) * omits_corner + tuple(cells)
        elif names and has_row_names and len(cells) > 1:
            break
        else:
            names = None
        start += 1
        if names and not is_numeric:
            break

    body = lines[start:]
    if split_cells(body[-1].text, separator)[0].lower().rstrip(":") in _TOTAL_LABELS:
        raise ValueError(f"{source}, line {body[-1].number}: remove this row of totals")
    if names and is_numeric and not has_row_names and len(names) > 1:
        has_row_names = not names[0] or (
            len(body) == len(names) - 1
            and names[1:] == tuple(split_cells(text, separator)[0] for _, text in body)
        )
    if not names and width > 1 and is_numeric and is_first_cell_quoted:  # R's row numbers
        has_row_names |= all(re.match(r'"\d+"', text) for _, text in body)
    return TableLayout(body, separator, len(names) if names else width, names, has_row_names)


def include_empty_cells(
    layout: TableLayout, lines: list[Line], empty_lines: list[Line]
) -> TableLayout:
    """Add to `layout` the rows and the columns of empty cells, which its inference ignored.

    If the rows or the columns have names, those without a name remain excluded.
    """
    body, separator, width = layout.lines, layout.separator, layout.width
    preamble = lines[: -len(body)]
    if not layout.names:
        if not layout.has_row_names:  # undo `_remove_left_margin`
            width += len(lines[-1].text) - len(body[-1].text)
            body = lines[len(preamble) :]
        width = max(width, min(len(split_cells(row, separator)) for row in _sample_data_rows(body)))
    if not layout.has_row_names:
        # Empty rows that follow a title only separate it from the data.
        start = preamble[-1].number if layout.names else body[0].number if preamble else 0
        empty_rows = [
            line
            for line in empty_lines
            if line.number > start
            and (line.text.strip() or (separator == "\t" and "\t" in line.text))
            and len(cells := split_cells(line.text, separator)) >= width
            and not any(cells)
        ]
        body = sorted(body + empty_rows) if empty_rows else body
    return layout._replace(lines=body, width=width)


def _sample_data_rows(lines: list[Line]) -> list[str]:
    """Return up to 20 evenly spaced rows of the second half, which is assumed to be data."""
    second_half = lines[len(lines) // 2 :]
    row_count = max(1, min(20, 100_000 // len(second_half[0].text)))
    return [text for _, text in second_half[:: math.ceil(len(second_half) / row_count)]]


def _remove_left_margin(lines: list[Line], separator: str) -> list[Line]:
    """Remove the leading columns that are empty in every full-width row."""
    data_row = _sample_data_rows(lines)[0]
    if separator == WHITESPACE or not data_row.startswith(separator):
        return lines
    separator_count = data_row.count(separator)
    indents = (
        len(text) - len(text.lstrip(separator))
        for _, text in lines
        if text.count(separator) >= separator_count and separator in text.strip(separator)
    )
    margin = separator * min(indents, default=0)
    return [Line(number, text.removeprefix(margin)) for number, text in lines]


def _infer_separator(source: str, lines: list[Line]) -> str:
    sample = _sample_data_rows(lines)

    def splits_most_rows(separator: str) -> bool:
        is_split = (sum(map(bool, split_cells(text, separator))) > 1 for text in sample)
        return 2 * sum(is_split) >= len(sample)

    separator = next(filter(splits_most_rows, "\t;,"), WHITESPACE)
    if separator == WHITESPACE and all(text.endswith(",") for text in sample):
        return ","
    if separator != ",":
        return separator
    if all(map(_is_whitespace_separated, sample)):
        return WHITESPACE
    single_number = re.compile(r"\s*-?\d+(,\d+([eE][-+]?\d+)?)?\s*")
    if len(lines) > 3 and all(single_number.fullmatch(text) for _, text in lines[1:]):
        if any(re.search(r",0\d", text) for _, text in lines):
            return ";"
        if "," not in lines[0].text and is_text(lines[0].text):
            raise ValueError(
                f"{source}, line {lines[1].number}: {lines[1].text!r} could be one number or two. "
                "Use decimal points, or give each column a name"
            )
    return separator


def _is_whitespace_separated(text: str) -> bool:
    """Return whether `text` is an optional row name and several numbers, such as "0,5 0,5"."""
    cells = text.split()
    values = cells[is_text(cells[0]) :]
    return len(values) > 1 and not any(is_text(cell) or cell.strip(",") != cell for cell in values)


def _is_r_header(cells: list[str], body: list[Line], separator: str) -> bool:
    """Return whether `cells` are R's default column names, or name rows numbered from 1."""
    if all(re.fullmatch(r"[VX]\d+", cell) for cell in cells):
        return True
    row_names = (split_cells(text, separator)[0] for _, text in body)
    is_numbered = all(name == str(number) for number, name in enumerate(row_names, 1))
    return is_numbered and all(map(is_text, cells))


def _is_header(cells: list[str], has_row_names: bool) -> bool:
    corner, *names = cells
    if not names:
        return is_text(corner)
    if parse_number(corner) is not None:
        return False
    is_numbered = any(names == list(map(str, range(base, len(names) + base))) for base in (0, 1))
    is_mostly_text = 2 * sum(map(is_text, names)) > len(names)
    return is_mostly_text or (is_numbered and not (corner and has_row_names))
