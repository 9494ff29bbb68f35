"""Arrange a table with one row for each draw, from a file or a DataFrame, by chain."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]

_COUNTER_ROLES = ("draw", "iteration", "iter")
_CHAIN_PATTERN = re.compile(r"(?<![a-z])chain[\W_]?(\d+)\]?", re.IGNORECASE)


def get_column_role(name: str, is_stan: bool = False) -> str:
    """Return "chain", "counter", "reserved" or "variable". Stan reserves only the suffix __."""
    word = name.casefold().strip("._ ")
    if is_stan and not name.endswith("__"):
        return "variable"
    if word in ("chain", *_COUNTER_ROLES):
        return "chain" if word == "chain" else "counter"
    return "reserved" if not word or name.endswith("__") else "variable"  # no name: row numbers


def arrange_table(
    source: str,
    columns: Sequence[str],
    get_numbers: Callable[[list[int]], Array],
    get_text: Callable[[int], list[str]],
    is_stan: bool = False,
) -> tuple[Array, tuple[str, ...], dict[str, Array]]:
    """Return the draws, the variables' names, and the columns that end in __, each by chain.

    The two functions return columns by index. Errors call the table `source`.
    """
    roles = [get_column_role(name, is_stan) for name in columns]
    indices = [i for i, role in enumerate(roles) if role != "chain" and columns[i].strip("._ ")]
    values = dict(zip(indices, get_numbers(indices).T, strict=True))
    counters = [i for i in indices if roles[i] == "counter" and not (values[i] % 1 > 0).any()]
    variables = [i for i in indices if roles[i] != "reserved" and i not in counters]
    names = tuple(columns[i] for i in variables)
    if not names or len(set(names)) < len(names):
        raise ValueError(f"{source} must have one column, with a unique name, for each variable")
    row_count = len(values[variables[0]])
    labels = get_text(roles.index("chain")) if "chain" in roles else [""] * row_count
    rows = _group_rows(source, labels, values[counters[0]] if counters else np.arange(row_count))
    draws = np.stack([values[i] for i in variables], axis=1)[rows]
    if "chain" not in roles and not is_stan:
        draws, names = _split_chain_columns(source, draws, names)
    reserved = [i for i in indices if roles[i] == "reserved" and len(rows) == len(draws)]
    return draws, names, {columns[i].lower(): values[i][rows] for i in reserved}


def _group_rows(
    source: str, labels: list[str], draw_numbers: NDArray[np.number]
) -> NDArray[np.intp]:
    """Return the row indices, shaped (chain, draw)."""
    sorted_labels = sorted(set(labels), key=lambda label: (len(label), label))  # 9 before 10
    chain_indices = {label: index for index, label in enumerate(sorted_labels)}
    chains = np.array([chain_indices[label] for label in labels])
    lengths = np.bincount(chains)
    if lengths.min() < lengths.max():
        raise ValueError(
            f"the chains in {source} must be equally long, but have from {lengths.min():,} "
            f"to {lengths.max():,} draws"
        )
    rows = np.lexsort((draw_numbers, chains)).reshape(len(lengths), -1)
    if (np.diff(draw_numbers[rows]) == 0).any():
        raise ValueError(f"{source} repeats a draw's number: does it need a 'chain' column?")
    return rows


def _split_chain_columns(
    source: str, draws: Array, names: tuple[str, ...]
) -> tuple[Array, tuple[str, ...]]:
    """Interpret columns such as chain1 and chain2, or mu.chain1 and mu.chain2, as chains."""
    indices = {
        (int(match[1]), name.replace(match[0], "", 1).strip("._:-[( )") or "x"): index
        for index, name in enumerate(names)
        if (match := _CHAIN_PATTERN.search(name))
    }
    chains, variables = sorted({c for c, _ in indices}), tuple({v: 0 for _, v in indices})
    if len(chains) < 2:
        return draws, names
    if not len(chains) * len(variables) == len(indices) == len(names):
        raise ValueError(
            f"it is ambiguous whether the columns of {source} are chains or variables: "
            f"{', '.join(names[:8])}. Add a 'chain' column, or name a chain in every column"
        )
    return np.array([draws[0][:, [indices[c, v] for v in variables]] for c in chains]), variables
