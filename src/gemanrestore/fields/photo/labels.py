"""Sample the labels given the pixels: P(z = k | u) is proportional to exp(b_k - u'Q_k u / 2).

Cliques are processed in batches, one in each SIMD lane.

The update is over-relaxed. The labels' probabilities divide a circle into arcs. A uniform point on
the current label's arc is uniform on the circle, and stays so when it is rotated by a fixed angle.
So the distribution is invariant, and successive labels cover it more evenly than independent draws.
"""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from gemanrestore._jit import jit_entry_point, jit_inline
from gemanrestore._jit.fast_math import exp32
from gemanrestore._jit.simd import LANE_COUNT as LANES
from gemanrestore._jit.simd import Vector, add_product, broadcast, load, store
from gemanrestore.fields.photo.state import FieldState, Indices, RandomStream, generate_uniform
from gemanrestore.fields.photo.table import (
    CLIQUE_AREA,
    CLIQUE_SIDE,
    QUADRANT_INDICES,
    STRIDE,
    Floats,
)

UNSET_LABEL = 255  # such a clique draws its label independently, without over-relaxation
_BLOCK_SIZE = CLIQUE_AREA // 4  # of a parity block
_GOLDEN_ANGLE = (3 - 5**0.5) / 2  # as a fraction of the circle


@jit_entry_point()
def sample_labels(
    state: FieldState, rows: Indices, temperature: float, stream: RandomStream
) -> None:
    """Resample `rows` of the labels, and add each row's change in u'Qu / 2 - b to its energy."""
    field, potentials, labels, row_energies = state
    channel_count, _, column_count = labels.shape
    score_end = (CLIQUE_AREA + 4 * potentials.biases.shape[1]) * LANES
    buffer = np.empty(score_end + 4 * LANES + 16, f32)
    buffer = buffer[(64 - np.intp(buffer.ctypes.data) % 64) // 4 :]  # aligned to a cache line
    cliques, scores = buffer[: CLIQUE_AREA * LANES], buffer[CLIQUE_AREA * LANES : score_end]
    scratch, batch_labels = buffer[score_end:], np.empty(LANES, np.int32)
    inverse_temperature = f32(1 / max(temperature, 1e-12))
    for c in range(channel_count):
        for start in range(0, rows.size * column_count, LANES):
            batch_size = min(LANES, rows.size * column_count - start)
            for lane in range(LANES):
                index, j = divmod(start + min(lane, batch_size - 1), column_count)
                i = rows[index]
                _gather_clique(field[c], STRIDE * i, STRIDE * j, cliques[lane:])
                scratch[lane], batch_labels[lane] = (
                    generate_uniform(stream, c, i, j),
                    labels[c, i, j],
                )
            _apply_hadamard(cliques, _BLOCK_SIZE * LANES, f32(0.5))
            _compute_scores(cliques, potentials.parity_forms[c], potentials.biases[c], scores)
            _rotate_labels(scores, inverse_temperature, scratch, batch_labels)
            for lane in range(batch_size):
                index, j = divmod(start + lane, column_count)
                i = rows[index]
                old_label, labels[c, i, j] = labels[c, i, j], batch_labels[lane]
                old_score = f32(0) if old_label == UNSET_LABEL else scores[old_label * LANES + lane]
                row_energies[i] += old_score - scores[batch_labels[lane] * LANES + lane]


@jit_inline(forceinline=True)
def _gather_clique(plane: Floats, top: int, left: int, out: Floats) -> None:
    """Copy a clique to one lane, by quadrants. One pixel is subtracted, to reduce rounding."""
    clique = plane[top:, left:]
    for a in range(CLIQUE_AREA):
        index = QUADRANT_INDICES[a]
        out[a * LANES] = clique[index // CLIQUE_SIDE, index % CLIQUE_SIDE] - clique[3, 3]


@jit_inline()
def _apply_hadamard(values: Floats, length: int, gain: f32) -> None:
    """Apply the 4x4 Hadamard transform to four consecutive blocks of `length` values, in place."""
    p, q, r, s = values, values[length:], values[2 * length :], values[3 * length :]
    for n in range(length):
        a, b, c, d = p[n] + q[n], p[n] - q[n], r[n] + s[n], r[n] - s[n]
        p[n], q[n], r[n], s[n] = gain * (a + c), gain * (b + d), gain * (a - c), gain * (b - d)


@jit_inline()
def _compute_scores(x: Floats, parity_forms: Floats, biases: Floats, scores: Floats) -> None:
    """Compute b - x'Qx / 2 for every label, at the cost of one quadratic form per component.

    A reflection changes only the signs of the four parity blocks of `x`. So the terms x_a Q_ab x_b
    form four sums, according to the reflections that negate them, and the Hadamard transform of
    those sums gives the four labels' scores.
    """
    for group in range(len(parity_forms)):
        sums, weights = scores[16 * group * LANES :], parity_forms[group]
        for n in range(16):
            store(sums, n * LANES, broadcast(biases[4 * group + n // 4] * f32(n % 4 == 0), LANES))
        for a in range(CLIQUE_AREA):
            for block in range(a // _BLOCK_SIZE, 4):
                t0 = t1 = t2 = t3 = broadcast(0, LANES)
                start = block * _BLOCK_SIZE
                for b in range(np.uintp(max(a, start)), np.uintp(start + _BLOCK_SIZE)):
                    xb = load(x, b * LANES, LANES)
                    t0 = add_product(t0, xb, broadcast(weights[a, b, 0], LANES))
                    t1 = add_product(t1, xb, broadcast(weights[a, b, 1], LANES))
                    t2 = add_product(t2, xb, broadcast(weights[a, b, 2], LANES))
                    t3 = add_product(t3, xb, broadcast(weights[a, b, 3], LANES))
                xa, offset = load(x, a * LANES, LANES), (a // _BLOCK_SIZE ^ block) * LANES
                _accumulate_product(sums, offset, xa, t0)
                _accumulate_product(sums, offset + 4 * LANES, xa, t1)
                _accumulate_product(sums, offset + 8 * LANES, xa, t2)
                _accumulate_product(sums, offset + 12 * LANES, xa, t3)
        for component in range(4):
            _apply_hadamard(sums[4 * component * LANES :], LANES, f32(1))


@jit_inline(forceinline=True)
def _accumulate_product(sums: Floats, offset: int, first: Vector, second: Vector) -> None:
    store(sums, offset, add_product(load(sums, offset, LANES), first, second))


@jit_inline()
def _rotate_labels(
    scores: Floats, inverse_temperature: f32, scratch: Floats, labels: NDArray[np.int32]
) -> None:
    """Apply the over-relaxed update to `labels`. `scratch` starts with a uniform for each lane."""
    label_count = scores.size // LANES
    uniform, maximum = scratch, scratch[LANES:]
    total, position = scratch[2 * LANES :], scratch[3 * LANES :]
    for n in range(LANES):
        maximum[n], total[n], position[n] = scores[n], 0, 0
    for k in range(label_count):
        row = scores[k * LANES :]
        for n in range(LANES):
            maximum[n] = row[n] if row[n] > maximum[n] else maximum[n]
    for k in range(label_count):
        row = scores[k * LANES :]
        for n in range(LANES):
            arc = exp32((row[n] - maximum[n]) * inverse_temperature)
            total[n] += arc
            position[n] += arc * (f32(k < labels[n]) + f32(k == labels[n]) * uniform[n])
    for n in range(LANES):
        rotated = position[n] / total[n] + f32(_GOLDEN_ANGLE)
        position[n] = uniform[n] if labels[n] == UNSET_LABEL else rotated - f32(rotated >= 1)
        labels[n] = 0
        position[n] *= total[n] * f32(1 - 1e-5)  # rounding must not move it past the last label
    for k in range(label_count - 1):
        row = scores[k * LANES :]
        for n in range(LANES):
            position[n] -= exp32((row[n] - maximum[n]) * inverse_temperature)
            labels[n] += position[n] >= 0
