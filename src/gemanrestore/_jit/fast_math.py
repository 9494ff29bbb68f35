"""Single-precision exp and log as polynomials. A library call would keep a loop scalar."""

from typing import Any

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32

from gemanrestore._jit import jit_inline, jit_overload

LN2 = f32(np.log(2))
LOG2_E = f32(1 / np.log(2))
_SQRT_HALF_BITS = f32(np.sqrt(0.5)).view(i32)


@jit_inline(forceinline=True)
def exp32(x: Any) -> Any:
    """Return exp(x) to six digits. It is 0 below about -88, and saturates at 2**126."""
    power = min(max(f32(x) * LOG2_E, f32(-127)), f32(126))
    exponent = np.rint(power)
    r = power - exponent
    # A minimax polynomial for 2**r on [-1/2, 1/2].
    tail = f32(0.055503272) + r * (f32(0.009671513) + r * f32(0.0013400432))
    series = f32(1) + r * (f32(0.6931472) + r * (f32(0.24022239) + r * tail))
    return series * i32((i32(exponent) + i32(127)) << i32(23)).view(f32)


@jit_inline(forceinline=True)
def log32(x: Any) -> Any:
    """Return log(x) to six digits, for a positive, normal x."""
    bits = f32(x).view(i32)
    exponent = i32(i32(bits - _SQRT_HALF_BITS) >> i32(23))
    mantissa = i32(bits - (exponent << i32(23))).view(f32)  # in [sqrt(1/2), sqrt(2))
    s = (mantissa - f32(1)) / (mantissa + f32(1))
    z = s * s
    series = f32(2) + z * (f32(2 / 3) + z * (f32(2 / 5) + z * (f32(2 / 7) + z * f32(2 / 9))))
    return f32(exponent) * LN2 + s * series


def exp(x: Any) -> Any:
    """Call ``np.exp`` in Python, and `exp32` in compiled code, so that one formula serves both."""
    return np.exp(x)


def log(x: Any) -> Any:
    """Call ``np.log`` in Python, and `log32` in compiled code."""
    return np.log(x)


jit_overload(exp)(lambda x: lambda x: exp32(x))
jit_overload(log)(lambda x: lambda x: log32(x))
