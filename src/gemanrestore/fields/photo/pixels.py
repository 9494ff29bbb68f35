"""Sample the pixels given the labels, under which the prior is a Gaussian field.

With Q the sum of the cliques' precisions, a pixel's conditional under the prior has precision
q = Q_ii and mean u_i - (Q u)_i / q. The likelihood multiplies it by a Gaussian factor. The product,
with mean m and precision p, is invariant under Adler's (1981) over-relaxed update for 0 < w < 2:

    u_i += w (m - u_i) + sqrt(w (2 - w) T / p) * normal

The prior is independent in the decorrelated channels k, and the likelihood in the image's channels
c. An update changes one channel c, and therefore every channel k.
"""

import math

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from gemanrestore._jit import jit_entry_point, jit_inline
from gemanrestore._jit.simd import (
    Vector,
    add_product,
    broadcast,
    concatenate,
    load,
    store,
    sum_lanes,
)
from gemanrestore.fields.photo.data_terms import (
    PhotoLikelihood,
    PixelSite,
    compute_factor,
    finish_sweep,
    record_change,
)
from gemanrestore.fields.photo.prior import ColourBasis
from gemanrestore.fields.photo.state import (
    FieldState,
    Indices,
    RandomStream,
    generate_uniform,
    get_channel_step,
)
from gemanrestore.fields.photo.table import CELLS_PER_SIDE, CLIQUE_AREA, CLIQUE_SIDE, STRIDE, Floats
from gemanrestore.rng import normal_pair32, philox, uniform32


@jit_entry_point()
def sample_pixels(
    state: FieldState,
    basis: ColourBasis,
    likelihood: PhotoLikelihood,
    relaxation: float,
    rows: Indices,
    temperature: float,
    stream: RandomStream,
) -> None:
    """Resample `rows` of cells, except the fixed border, and update the prior's energy."""
    field, channel_count, column_count = state.field, len(basis), state.labels.shape[2]
    gradients, blocks = np.empty((channel_count, 4), f32), np.empty((channel_count, 16), f32)
    variates = np.empty((channel_count, 8, column_count), f32)
    for i in rows:
        for c in range(channel_count):
            _fill_variates(variates[c], stream, get_channel_step(stream, c), stream.row + i)
        for j in range(CELLS_PER_SIDE - 1, column_count):
            for k in range(channel_count):
                _compute_cell_terms(state, k, i, j, gradients, blocks)
            for p in range(4):
                row, column = STRIDE * i + p // 2, STRIDE * j + p % 2
                for c in range(channel_count):
                    value, gradient, q = f32(0), f32(0), f32(1e-12)
                    for k in range(channel_count):
                        value += basis[k][c] * field[k, row, column]
                        gradient += basis[k][c] * gradients[k, p]
                        q += basis[k][c] * basis[k][c] * blocks[k, 5 * p]
                    uniform = variates[c, 4 + p, j] if temperature > 0 else f32(0.5)
                    site = PixelSite(c, row, column, value, value - gradient / q, q, uniform)
                    precision, score, is_resampled = compute_factor(likelihood, site)
                    w = f32(1) if is_resampled else f32(relaxation)
                    variance = f32(1) / (q + precision)
                    std = math.sqrt(w * (f32(2) - w) * f32(temperature) * variance)
                    change = w * variance * (score - gradient) + std * variates[c, p, j]
                    record_change(likelihood, site, change)
                    state.row_energies[i] += change * (gradient + f32(0.5) * q * change)
                    for k in range(channel_count):
                        field[k, row, column] += basis[k][c] * change
                        for other in range(4):
                            gradients[k, other] += basis[k][c] * change * blocks[k, 4 * p + other]


@jit_entry_point(_nrt=False)
def accumulate_rows(
    field: Floats,
    basis: ColourBasis,
    likelihood: PhotoLikelihood,
    row_residuals: NDArray[np.float64],
    moments: Floats,
    corner: tuple[int, int],
    rows: Indices,
    draw_count: int,
    stream: RandomStream,
) -> None:
    """Sum the squared residuals of each of the image's `rows`, and update `moments`.

    `moments` is Welford's mean, sum of squared deviations, and sum of products of the deviations
    of the value and of the draw's index, as (3, row, column, channel).
    `draw_count` includes this draw, and is 0 during burn-in. The image starts at `corner`.
    """
    weight = f32(1 / max(draw_count, 1))
    for i in rows:
        residual_sum = np.float64(0)
        for j in range(moments.shape[2]):
            row, column = i + corner[0], j + corner[1]
            for c in range(len(basis)):
                value = f32(0)
                for k in range(len(basis)):
                    value += basis[k][c] * field[k, row, column]
                site = PixelSite(
                    c, row, column, value, value, f32(0), generate_uniform(stream, c, i, j)
                )
                estimate, squared_residual = finish_sweep(likelihood, site)
                residual_sum += squared_residual
                if draw_count:
                    deviation = estimate - moments[0, i, j, c]
                    moments[0, i, j, c] += weight * deviation
                    moments[1, i, j, c] += (f32(1) - weight) * deviation * deviation
                    moments[2, i, j, c] += f32(draw_count - 1) / f32(2) * deviation
        row_residuals[i] = residual_sum


@jit_entry_point()
def compute_conditionals(state: FieldState, coordinates: Indices) -> Floats:
    """Return the prior's conditional mean and variance at each (row, column), as (2, n, k)."""
    channel_count = len(state.field)
    out = np.empty((2, len(coordinates), channel_count), f32)
    gradients, blocks = np.empty((channel_count, 4), f32), np.empty((channel_count, 16), f32)
    for n in range(len(coordinates)):
        row, column = coordinates[n, 0], coordinates[n, 1]
        p = row % STRIDE * 2 + column % STRIDE
        for k in range(channel_count):
            _compute_cell_terms(state, k, row // STRIDE, column // STRIDE, gradients, blocks)
            out[1, n, k] = f32(1) / blocks[k, 5 * p]
            out[0, n, k] = state.field[k, row, column] - gradients[k, p] * out[1, n, k]
    return out


@jit_inline()
def _fill_variates(out: Floats, stream: RandomStream, step: int, lane: int) -> None:
    """Fill four rows with normals and four with uniforms: one of each per pixel of a cell row."""
    for j in range(out.shape[1]):
        a, b, c, d = philox(stream.key, step, lane, stream.column + j)
        out[0, j], out[1, j] = normal_pair32(a, b)
        out[2, j], out[3, j] = normal_pair32(c, d)
    for j in range(out.shape[1]):
        a, b, c, d = philox(stream.key, step + 1, lane, stream.column + j)
        out[4, j], out[5, j] = uniform32(a), uniform32(b)
        out[6, j], out[7, j] = uniform32(c), uniform32(d)


@jit_inline(forceinline=True)
def _compute_cell_terms(
    state: FieldState, k: int, i: int, j: int, gradients: Floats, blocks: Floats
) -> None:
    """Compute Q u at the four pixels of cell (i, j) in channel k, and their 4x4 block of Q."""
    field, potentials, labels, _ = state
    precisions, (height, width) = potentials.precisions, field.shape[1:]
    s0 = s1 = s2 = s3 = broadcast(0, CLIQUE_AREA)
    block = broadcast(0, 16)
    for cell in range(CELLS_PER_SIDE**2):
        di, dj = cell // CELLS_PER_SIDE, cell % CELLS_PER_SIDE  # the cell's position in the clique
        label = k * precisions.shape[1] + labels[k, np.uintp(i - di), np.uintp(j - dj)]
        top = (k * height + STRIDE * (i - di)) * width + STRIDE * (j - dj)
        u = concatenate(_load_half(field, top, width), _load_half(field, top + 4 * width, width))
        offset = (label * CLIQUE_AREA + STRIDE * (di * CLIQUE_SIDE + dj)) * CLIQUE_AREA
        below = offset + CLIQUE_SIDE * CLIQUE_AREA
        s0 = add_product(s0, u, load(precisions, offset, CLIQUE_AREA))
        s1 = add_product(s1, u, load(precisions, offset + CLIQUE_AREA, CLIQUE_AREA))
        s2 = add_product(s2, u, load(precisions, below, CLIQUE_AREA))
        s3 = add_product(s3, u, load(precisions, below + CLIQUE_AREA, CLIQUE_AREA))
        clique_block = load(potentials.cell_blocks, (label * CELLS_PER_SIDE**2 + cell) * 16, 16)
        block = add_product(block, clique_block, broadcast(1, 16))
    gradients[k, 0], gradients[k, 1] = sum_lanes(s0), sum_lanes(s1)
    gradients[k, 2], gradients[k, 3] = sum_lanes(s2), sum_lanes(s3)
    store(blocks, 16 * k, block)


@jit_inline(forceinline=True)
def _load_half(field: Floats, offset: int, width: int) -> Vector:
    """Load four rows of a clique."""
    first, second = load(field, offset, 8), load(field, offset + width, 8)
    third, fourth = load(field, offset + 2 * width, 8), load(field, offset + 3 * width, 8)
    return concatenate(concatenate(first, second), concatenate(third, fourth))
