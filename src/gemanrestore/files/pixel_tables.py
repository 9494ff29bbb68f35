"""Images in text tables: a matrix, or a pixel list with rows of ``i j value``."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemanrestore.files.cells import split_cells
from gemanrestore.files.output import FilePath
from gemanrestore.files.tables import ParsedTable, parse_table, read_text

type Matrix = NDArray[np.float64]

# The headers of a pixel list's row and column coordinates.
_COORDINATE_NAMES = (
    (r"rows?(\W*|_)(index|idx|id)?", r"col(umn)?s?(\W*|_)(index|idx|id)?"),
    ("y", "x"),
    ("i", "j"),
    ("r", "c"),
)
_MAX_PIXEL_LIST_WIDTH = 6  # two coordinates and RGBA
_MIN_COUNTER_LENGTH = 3  # two pixels are often 0 and 1


def read_pixel_table(
    path: FilePath, index_column: bool | None, header_row: bool | None, margins: bool | None
) -> NDArray[Any]:
    """Read an image, as integers if all its values are. `read_image` describes the options."""
    table = parse_table(read_text(path), str(path), keep_empty_cells=True)
    _validate_octave_text(table)
    values = table.parse_numbers(missing=True)
    is_missing = np.isnan(values)
    if is_missing.all():
        return values
    rows, columns = (np.flatnonzero(~is_missing.all(axis)) for axis in (1, 0))
    entries = values[np.ix_(rows, columns)] if is_missing.any() else values
    if order := _find_coordinate_columns(table, values, rows):
        values = _scatter_pixels(table, values[np.ix_(rows, order)])
    elif entries.shape[1] == 3 and _covers_grid(entries[:, :2]):
        values = _scatter_pixels(table, entries)
    else:
        if _resolve_margins(table, is_missing, margins):
            values = values[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        values = _drop_counters(table, values, index_column, header_row)
        _warn_if_columns_are_unordered(table)
    minimum, maximum = values.min(), values.max()
    if not -(2**31) <= minimum <= maximum < 2**31 or (values != values.round()).any():
        return values
    return values.astype(np.uint8 if minimum >= 0 and 1 < maximum <= 255 else np.int32)


def _validate_octave_text(table: ParsedTable) -> None:
    """Reject Octave's text format unless it holds one 2-D matrix, stored row by row."""
    if table.comments and table.comments[0].startswith("Created by Octave"):
        entries = [comment for comment in table.comments if re.match("type:|ndims:", comment)]
        if entries != ["type: matrix"]:
            raise ValueError(
                f"{table.source} is in Octave's text format, which is read only for a single 2-D "
                "matrix of doubles: save it with save -v7"
            )


def _resolve_margins(
    table: ParsedTable, is_missing: NDArray[np.bool_], margins: bool | None
) -> bool:
    """Return whether to remove the empty outer rows and columns. Warn if they are ambiguous."""
    if margins is not None or table.has_row_names:
        return bool(margins)
    first, last = (split_cells(table.lines[index].text, table.separator) for index in (0, -1))
    edges = {
        "first row": is_missing[0].all() and not any(first),
        "last row": is_missing[-1].all() and not any(last),
        "first column": is_missing[:, 0].all() and not (table.header or first[0]),
        "last column": is_missing[:, -1].all() and not (table.header or first[-1]),
    }
    if empty_edges := [edge for edge, is_empty in edges.items() if is_empty]:
        _warn(
            f"{table.source} has empty cells throughout its {' and '.join(empty_edges)}, which are "
            "read as missing pixels. If they are margins, pass margins=True (--margins)"
        )
    return False


def _drop_counters(
    table: ParsedTable, values: Matrix, index_column: bool | None, header_row: bool | None
) -> Matrix:
    """Remove a numeric header and an index column as requested. Warn if one is ambiguous."""
    if header_row and not table.header:
        values = values[1:]
    if not table.has_row_names and values.size:
        if index_column is None and _is_counter(values[:, 0]):
            # A header such as "id,V1,V2" or "row,0,1" shows that the first column is no pixel.
            prefixes = [name.rstrip("0123456789") for name in table.header or ()]
            index_column = len(set(prefixes[1:])) == 1 and prefixes[0] != prefixes[1]
            if not index_column:
                _warn_about_counter(table, "column", "index_column")
        values = values[:, 1:] if index_column else values
    if not values.size:
        raise ValueError(f"{table.source} has no pixels besides its header row and index column")
    if header_row is None and not table.header and _is_counter(values[0]):
        _warn_about_counter(table, "row", "header_row")
    return values


def _is_counter(values: Matrix) -> bool:
    is_long_enough = len(values) >= _MIN_COUNTER_LENGTH
    return is_long_enough and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _warn_about_counter(table: ParsedTable, axis_name: str, option: str) -> None:
    _warn(
        f"the first {axis_name} of {table.source} holds consecutive integers, and is read as "
        f"pixels. If they are labels, pass {option}=True (--{option.replace('_', '-')})"
    )


def _warn_if_columns_are_unordered(table: ParsedTable) -> None:
    matches = [re.fullmatch(r"\D*(\d{1,9})", name) for name in table.header or ()]
    numbers = [int(match[1]) for match in matches if match]
    if len(set(numbers)) == len(matches) and numbers != sorted(numbers):
        _warn(
            f"the numbered columns of {table.source} are out of order, and are read as they stand"
        )


def _warn(message: str) -> None:
    warnings.warn(message, skip_file_prefixes=(str(Path(__file__).parents[1]),))


def _find_coordinate_columns(
    table: ParsedTable, values: Matrix, rows: NDArray[np.intp]
) -> list[int] | None:
    """Return the indices of the row, the column and the channels, if the header names the two."""
    if not table.header or len(table.header) > _MAX_PIXEL_LIST_WIDTH:
        return None
    names = [name.lower() for name in table.header]
    for patterns in _COORDINATE_NAMES:
        matches = [[i for i, name in enumerate(names) if re.fullmatch(p, name)] for p in patterns]
        if all(len(indices) == 1 for indices in matches):
            order = [indices[0] for indices in matches]
            if len(names) - 2 not in (1, 3, 4) or not _are_indices(values[np.ix_(rows, order)]):
                raise ValueError(
                    f"{table.source} has the header of a pixel list, so {names[order[0]]!r} and "
                    f"{names[order[1]]!r} must be non-negative integers in every row, with 1, 3 or "
                    "4 columns of values"
                )
            return order + [index for index in range(len(names)) if index not in order]
    return None


def _are_indices(values: Matrix) -> bool:
    return bool(((values >= 0) & (values < 2**31) & (values == values.round())).all())


def _covers_grid(coordinates: Matrix) -> bool:
    """Return whether pairs of coordinates enumerate a grid, or most of a large one."""
    count = len(coordinates)
    if count < 4 or not _are_indices(coordinates):
        return False
    if coordinates.min() > 1 or coordinates.max() > count:
        return False
    distinct_count = len(np.unique(coordinates @ [count + 1, 1]))
    grid_size = np.prod(np.ptp(coordinates, axis=0) + 1)
    is_nearly_complete = distinct_count > 0.9 * count > 30 and grid_size < 4 * count
    return bool(distinct_count == count == grid_size or is_nearly_complete)


def _scatter_pixels(table: ParsedTable, entries: Matrix) -> Matrix:
    """Return the image whose pixels are `entries`, each of which is (row, column, channels...)."""
    rows, columns = (entries[:, :2] - entries[:, :2].min()).astype(np.intp).T  # from 0 or from 1
    height, width = int(rows.max()) + 1, int(columns.max()) + 1
    # If any pixel is not listed once, then one of the first len(entries) + 1 is not.
    flat_indices = np.minimum(rows * width + columns, len(entries) + 1)
    counts = np.bincount(flat_indices, minlength=min(height * width, len(entries) + 1))
    if (counts != 1).any():
        row, column = divmod(index := int(np.argmax(counts != 1)), width)
        raise ValueError(
            f"{table.source} has {counts[index]} values for the pixel in row {row}, "
            f"column {column} (counting from 0): rows of 'i j value' must give each pixel once"
        )
    declared = re.search(r"height=(\d+) width=(\d+)", " ".join(table.comments))
    if declared and tuple(map(int, declared.groups())) != (height, width):
        raise ValueError(f"{table.source} declares {declared[0]}, but holds {height} x {width}")
    image = np.empty((height, width, entries.shape[1] - 2))
    image[rows, columns] = entries[:, 2:]
    return image[..., 0] if image.shape[2] == 1 else image
