"""The labels of a chain's states, and the forms that a start or a set of targets may take."""

import contextlib
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gemanrestore.chains import validation
from gemanrestore.chains.arrays import Floats, Indices, Mask, Matrix
from gemanrestore.chains.formatting import format_list
from gemanrestore.chains.labels import align_matrix, get_axis_labels, is_default_axis

type Labels = Iterable[Hashable] | None
type Start = Hashable | Mapping[Any, float] | ArrayLike


class StateSpace:
    """A mapping between state labels and row indices. The default labels are ``range(size)``."""

    def __init__(self, labels: Labels, size: int) -> None:
        self.size = size
        self.labels: Sequence[Any] = range(size)
        self._indices: dict[Hashable, int] | None = None
        if labels is None or (isinstance(labels, range) and labels == self.labels):
            return
        try:
            self.labels = tuple(x.item() if isinstance(x, np.generic) else x for x in labels)
            self._indices = {label: index for index, label in enumerate(self.labels)}
        except TypeError as error:
            raise ValueError("states must be a list of strings, numbers or tuples") from error
        if len(self.labels) != size:
            raise ValueError(f"states must have {size} names; got {len(self.labels)} names")
        if len(self._indices) < size:
            raise ValueError(f"two states are named {Counter(self.labels).most_common(1)[0][0]!r}")

    def find_index(self, state: Any) -> int | None:
        """Return the index of `state`, or None if it is not a state."""
        if isinstance(state, bool | np.bool_) and not any(type(x) is bool for x in self.labels):
            return None  # a mask must not be read as the states 0 and 1
        if self._indices is None:
            is_state = isinstance(state, Real) and 0 <= float(state) < self.size and state % 1 == 0
            return int(float(state)) if is_state else None
        try:
            return self._indices.get(state)
        except TypeError:
            return None

    def get_index(self, state: object) -> int:
        """Return the index of `state`, or raise ValueError."""
        if (index := self.find_index(state)) is None:
            raise ValueError(f"unknown state {state!r}: the states are {format_list(self.labels)}")
        return index

    def get_labels(self, indices: NDArray[np.integer]) -> NDArray[Any]:
        """Return the array of labels for an array of indices."""
        if self._indices is None:
            return indices.astype(np.intp, copy=False)
        return self._label_array.take(indices)

    def to_mask(self, targets: Any) -> Mask:
        """Return the mask of one state, or of a collection of states."""
        validation.check_unmasked("targets", targets)
        mask = np.zeros(self.size, bool)
        mask[[*map(self.get_index, targets if self._is_collection(targets) else [targets])]] = True
        if not mask.any():
            raise ValueError("targets must include at least one state")
        return mask

    def to_distribution(self, start: Any) -> Floats:
        """Return the distribution for a state, or a list, mapping or Series of probabilities."""
        result, indices = np.zeros(self.size), np.arange(self.size)
        if len(axes := get_axis_labels(start)) == 1:
            if not is_default_axis(axes[0]) or None not in map(self.find_index, axes[0]):
                indices = np.fromiter(map(self.get_index, axes[0]), np.intp)
        elif isinstance(start, Mapping):
            indices, start = np.fromiter(map(self.get_index, start), np.intp), [*start.values()]
        elif not self._is_collection(start):
            result[0 if start is None else self.get_index(start)] = 1
            return result
        values = validation.validate_real_array("start", start)
        if values.shape != indices.shape:
            raise ValueError(
                f"start must be one of the states ({format_list(self.labels)}) or {self.size} "
                f"probabilities; got shape {values.shape}"
            )
        np.add.at(result, indices, validation.validate_weights("the initial probabilities", values))
        if abs(result.sum() - 1) > validation.compute_sum_tolerance(values.dtype, self.size):
            raise ValueError(f"the initial probabilities sum to {result.sum():.13g}, not 1")
        return result / float(result.sum())

    def _is_collection(self, value: object) -> bool:
        return np.iterable(value) and not isinstance(value, str) and self.find_index(value) is None

    @cached_property
    def _label_array(self) -> NDArray[Any]:
        if {type(label) for label in self.labels} in ({str}, {int}, {float}):
            return np.array(self.labels)
        return np.fromiter(self.labels, object, self.size)


def validate_labelled_matrix(
    name: str, values: validation.MatrixLike, states: Labels
) -> tuple[Matrix, StateSpace, float]:
    """Return a square matrix aligned by its labels, its states, and its row sums' tolerance."""
    matrix, tolerance = validation.validate_square_matrix(name, values)
    space = StateSpace(states, matrix.shape[0])
    if axes := get_axis_labels(values):
        matrix, labels = align_matrix(name, matrix, axes, None if states is None else space.labels)
        space = StateSpace(labels, space.size)
    return matrix, space, tolerance


def encode_states(values: Sequence[Any] | NDArray[Any]) -> tuple[StateSpace, Indices]:
    """Return the distinct values as states, sorted if comparable, and the index of each value."""
    validation.check_unmasked("the states", values)
    if isinstance(values, np.ndarray) and values.dtype.kind != "O":
        distinct = np.unique(values)
        space, indices = StateSpace(distinct, len(distinct)), np.searchsorted(distinct, values)
    else:
        try:
            labels = list(dict.fromkeys(values))
        except TypeError as error:
            raise ValueError("states must be strings, numbers or tuples") from error
        with contextlib.suppress(TypeError):
            labels = sorted(labels)
        space = StateSpace(labels, len(labels))
        index_of = {label: index for index, label in enumerate(labels)}
        indices = np.fromiter(map(index_of.get, values), np.intp, len(values))
    if any(label is None or (label == label) is not True for label in space.labels):
        raise ValueError("a state is missing: None, NaN and NA are not states")
    return space, indices
