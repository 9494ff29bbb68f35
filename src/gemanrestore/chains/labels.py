"""Alignment of labelled input: pandas objects, and tables with a header or row names.

Labels that match determine the order. Labels with nothing in common, and pandas's default labels
0, 1, ..., leave the order unchanged. Labels that match only in part are an error.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from gemanrestore.chains.arrays import Matrix
from gemanrestore.chains.formatting import format_list

type Axis = Sequence[Hashable]


def get_axis_labels(values: object) -> list[Axis]:
    """Return the labels of each axis of a Series or DataFrame, or an empty list for other types."""
    return [list(axis) for axis in getattr(values, "axes", ())]


def is_default_axis(labels: Axis) -> bool:
    """Return whether `labels` are the integers 0, 1, ..., in order."""
    return all(type(label) is int and label == index for index, label in enumerate(labels))


def match_labels(
    description: str, expected: Axis, actual: Axis, *extra_keys: Callable[[Axis], Axis]
) -> list[int] | None:
    """Return the index in `actual` of each `expected` label, or None if they are unrelated.

    Labels are compared by value, then as text without case or a final ".0", then by `extra_keys`.
    """
    has_default = is_default_axis(expected) or is_default_axis(actual)
    keys: list[Callable[[Axis], Axis]] = [
        list,
        _normalize_text,
        *(() if has_default else extra_keys),
    ]
    for key in keys:
        indices = {label: index for index, label in enumerate(key(actual))}
        order = [indices[label] for label in key(expected) if label in indices]
        if len(set(order)) == len(expected) == len(actual):
            return order
    if has_default or set(_normalize_text(expected)).isdisjoint(_normalize_text(actual)):
        return None
    labels = f"[{format_list(expected)}] and [{format_list(actual)}]"
    raise ValueError(f"{description} must have the same labels, each once; got {labels}")


def align_matrix[M: Matrix](
    name: str, matrix: M, axes: Sequence[Axis | None], states: Axis | None = None
) -> tuple[M, Axis | None]:
    """Put a square matrix's rows and columns in one order, and return it with their labels.

    `axes` has the row and column labels, or None. `states` reorders the states if it matches them,
    and otherwise renames them.
    """
    rows, columns = axes
    result: Any = matrix
    if rows and columns:
        if order := match_labels(f"the rows and columns of {name}", rows, columns, _strip_affixes):
            result = result.take(order, axis=1)
        elif is_default_axis(rows):
            rows = None
    if not (labels := rows or columns):
        return result, states
    if states is None:
        return result, None if is_default_axis(labels) else labels
    if order := match_labels(f"the states and {name}", states, labels):
        result = result[np.ix_(order, order)]
    return result, states


def align_distributions(first: Any, second: Any) -> tuple[Any, Any]:
    """Give two pandas objects the same states, where a missing state has probability 0."""
    if not (get_axis_labels(first) and get_axis_labels(second)):
        return first, second
    axes = first.axes[-1], second.axes[-1]
    states = axes[0].union(axes[1], sort=False)
    if len(states) < sum(map(len, axes)) or not any(map(is_default_axis, axes)):
        first, second = (x.reindex(states, axis=x.ndim - 1, fill_value=0) for x in (first, second))
    if first.ndim == second.ndim == 2:
        order = match_labels("the rows of first and second", list(first.index), list(second.index))
        second = second.iloc[order] if order else second
    return first, second


def _normalize_text(labels: Axis) -> list[str]:
    return [str(label).casefold().removesuffix(".0") for label in labels]


def _strip_affixes(labels: Axis) -> list[str]:
    """Remove the prefix and the suffix that all labels share, as in "to sun" and "to rain"."""
    texts = _normalize_text(labels)
    for _ in range(2):  # the second pass sees the reversed texts
        shared = list(takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False)))
        texts = [text[len(shared) :][::-1] for text in texts]
    return texts
