"""Numbers, lists of states and tables, formatted for reports and error messages."""

import math
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import islice

import numpy as np

from gemanrestore._utils.formatting import Table
from gemanrestore.chains.arrays import Matrix, to_dense

MAX_TABLE_ROWS = 30
MAX_MATRIX_COLUMNS = 12


def format_number(value: float) -> str:
    """Format an integer in full, a probability to 4 digits, a larger float to 6, and NaN as "-"."""
    if isinstance(value, int | np.integer):
        return f"{value:,}" if value < 10**15 else f"{Decimal(int(value)):.3e}"
    return "-" if math.isnan(value) else f"{value:.6g}" if value >= 0.999 else f"{value:.4g}"


def format_list(items: Sequence[object], max_count: int = 12, template: str = "{}") -> str:
    """Join the first `max_count` items with commas, and state the total if there are more."""
    suffix = f", ... ({len(items):,} in all)" if len(items) > max_count else ""
    return ", ".join(map(template.format, items[:max_count])) + suffix


def format_classes(classes: Sequence[Sequence[object]]) -> str:
    """Format the first few sets of states, as in ``{0, 1}, {2}``."""
    return format_list([*map(format_list, classes[:8]), *classes[8:]], 8, "{{{}}}")


def build_state_table(
    states: Sequence[object], columns: Mapping[str, Iterable[float]], heading: str = "state"
) -> Table:
    """Return a table with one row for each of the first `MAX_TABLE_ROWS` states."""
    records = islice(zip(states, *columns.values(), strict=True), MAX_TABLE_ROWS)
    rows = [[str(state), *map(format_number, values)] for state, *values in records]
    if len(states) > MAX_TABLE_ROWS:
        rows.append([f"{len(states) - MAX_TABLE_ROWS:,} more", *["..."] * len(columns)])
    return Table([[heading, *columns], *rows])


def build_matrix_table(states: Sequence[object], matrix: Matrix) -> Table:
    """Return a table of a transition matrix, or of its top left block if it is large."""
    names = [str(state) for state in states[:MAX_MATRIX_COLUMNS]]
    block = to_dense(matrix, "the table", np.arange(len(names)))
    rows = [["from/to", *names]]
    rows += [[name, *map(format_number, row)] for name, row in zip(names, block, strict=True)]
    if len(states) > len(names):
        rows = [[*row, "..."] for row in [*rows, ["..."] * len(rows)]]
    return Table(rows)
