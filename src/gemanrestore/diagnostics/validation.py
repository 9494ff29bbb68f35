"""Convert users' draws and variable names to the form that the diagnostics use."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gemanrestore._image.conversion import to_image_array
from gemanrestore.diagnostics.tabular import Array as Array
from gemanrestore.diagnostics.tabular import arrange_table


def split_labels(draws: Any) -> tuple[Any, tuple[str, ...] | None]:
    """Return `draws` arranged by the labels of a pandas or xarray object, and its variables' names.

    A DataFrame with named columns is read like a CSV file of draws. Other objects are unchanged.
    """
    if {"chain", "draw"} <= set(getattr(draws, "dims", ())):
        return draws.transpose("chain", "draw", ...), None
    index: Any = getattr(draws, "index", None)
    if "chain" in getattr(index, "names", ()) and (index.nlevels > 1 or index.has_duplicates):
        draws = draws.reset_index()
    if not any(isinstance(column, str) for column in getattr(draws, "columns", ())):
        return draws, None
    values, names, _ = arrange_table(
        "the DataFrame",
        list(map(str, draws.columns)),
        lambda indices: to_image_array(draws.iloc[:, indices], "draws").astype(float),
        lambda index: list(map(str, draws.iloc[:, index])),
    )
    return values, names


def validate_draws(draws: ArrayLike) -> Array:
    """Return `draws` as floats shaped (chain, draw, ...), with NaN for masked values."""
    x = to_image_array(split_labels(draws)[0], "draws")
    if x.ndim == 0 or 0 in x.shape[:2]:
        raise ValueError(f"draws must be shaped (chain, draw, ...) and not empty; got {x.shape}")
    return np.atleast_2d(x).astype(float, copy=False)


def validate_names(names: Sequence[str] | None, shape: tuple[int, ...]) -> tuple[str, ...]:
    """Return one name for each element of a draw of that `shape`. The default is ``x[i]``."""
    count = math.prod(shape)
    if not count:
        raise ValueError("the draws contain no variable")
    if names is None:
        names = "x" if count == 1 else [f"x[{','.join(map(str, i))}]" for i in np.ndindex(shape)]
    names = (names,) if isinstance(names, str) else tuple(map(str, names))
    if not len(names) == len(set(names)) == count:
        raise ValueError(f"names must be {count} different names, one for each variable")
    return names
