"""Evaluate a formula from its *tape*, a table of operations, so that it needs no compilation.

Each value is stored as m exp(e), a mantissa and an exponent. So exp(-x^2/2) keeps its logarithm
far beyond x = 39, where it would underflow, and a chain that starts there still converges.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gemanrestore._jit import jit_entry_point, jit_inline
from gemanrestore.mcmc.vectors import Array

type Tape = NDArray[np.void]

# The operands `a`, `b` and `c` are the indices of earlier operations, or `a` that of a variable.
_INTEGER_FIELDS = [(name, np.int64) for name in ("opcode", "a", "b", "c")]
EMPTY_TAPE: Tape = np.empty(0, [*_INTEGER_FIELDS, ("mantissa", float), ("exponent", float)])

CONSTANT, VARIABLE, ADD, MULTIPLY, DIVIDE, POWER, EXP, LOG, ABS, WHERE, LESS = range(11)
LESS_EQUAL, SIN, COS, TAN, TANH, ASIN, ACOS, ATAN, ERF, LGAMMA, LOG1P, FLOOR = range(11, 23)


@jit_entry_point(_nrt=False)
def evaluate_tape(out: Array, arguments: tuple[Array, Tape]) -> float:
    """Evaluate the tape at each of ``out.size`` concatenated points, and return the last result."""
    points, tape = arguments
    dimension = points.size // out.size
    for point_index in range(out.size):
        for index in range(len(tape)):
            row = tape[index]
            if row.opcode == VARIABLE:
                row.mantissa = points[point_index * dimension + row.a]
            elif row.opcode == WHERE:
                selected = tape[row.b if tape[row.a].mantissa else row.c]
                row.mantissa, row.exponent = selected.mantissa, selected.exponent
            elif row.opcode != CONSTANT:
                a, b = tape[row.a], tape[row.b]
                m, e = _apply_operation(row.opcode, a.mantissa, a.exponent, b.mantissa, b.exponent)
                if m == 0 or e == -math.inf:
                    m, e = 0.0, 0.0
                elif not e < math.inf:
                    m, e = m * e, 0.0
                row.mantissa, row.exponent = m, e
        out[point_index] = _to_float(tape[-1].mantissa, tape[-1].exponent)
    return out[-1]  # type: ignore[no-any-return]


@jit_inline(forceinline=True, fastmath=False)
def _to_float(m: float, e: float) -> float:
    return m * math.exp(e) if e else m


@jit_inline(forceinline=True, fastmath=False)
def _apply_operation(opcode: int, m: float, e: float, m2: float, e2: float) -> tuple[float, float]:
    if opcode == ADD:
        if e == e2 or m == 0 or m2 == 0:
            return m + m2, e if m else e2
        return (m + m2 * math.exp(e2 - e), e) if e > e2 else (m * math.exp(e - e2) + m2, e2)
    # Zero times NaN is zero, so that the indicator in (x > 0) * sqrt(x) restricts the support.
    if opcode == MULTIPLY:
        return m * m2 if m and m2 else 0.0, e + e2
    if opcode == DIVIDE:
        return m / m2 if m else 0.0, e - e2
    if opcode == LOG:
        return math.log(m) + e, 0.0
    if opcode == ABS:
        return abs(m), e
    if opcode == POWER:
        power = _to_float(m2, e2)
        result = m * m if power == 2 else m**power
        if 1e-30 < abs(result) < 1e30 or m == 0:
            return result, e * power
        return math.copysign(1.0, m) ** power, (math.log(abs(m)) + e) * power
    if opcode == EXP:
        return 1.0, _to_float(m, e)
    return _apply_float_operation(opcode, _to_float(m, e), _to_float(m2, e2)), 0.0


@jit_inline(fastmath=False)
def _apply_float_operation(opcode: int, x: float, y: float) -> float:
    if opcode == LESS:
        return 1.0 * (x < y)
    if opcode == LESS_EQUAL:
        return 1.0 * (x <= y)
    if opcode == SIN:
        return math.sin(x)
    if opcode == COS:
        return math.cos(x)
    if opcode == TAN:
        return math.tan(x)
    if opcode == TANH:
        return math.tanh(x)
    if opcode == ASIN:
        return math.asin(x)
    if opcode == ACOS:
        return math.acos(x)
    if opcode == ATAN:
        return math.atan(x)
    if opcode == ERF:
        return math.erf(x)
    if opcode == LGAMMA:
        return math.lgamma(x)
    if opcode == LOG1P:
        return math.log1p(x)
    return np.floor(x)  # type: ignore[no-any-return]
