"""The one source of randomness: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).

Philox is a keyed hash of a counter, so any random number can be computed without those before it.
Here the 64-bit key stands for (seed, purpose, chain), and the 128-bit counter for (position in a
row, lane, step). An image uses its rows as lanes and its sweeps as steps. The numbers therefore do
not depend on which thread requests them, or when.
"""

import math
import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import float32 as f32
from numpy import uint32 as u32
from numpy import uint64 as u64
from numpy.typing import NDArray

from gemanrestore._jit import jit_inline
from gemanrestore._jit.fast_math import log32

type Seed = (
    int
    | np.integer
    | Sequence[int]
    | np.random.SeedSequence
    | np.random.BitGenerator
    | np.random.Generator
    | None
)


def resolve_seed(rng: Seed) -> int:
    """Return the integer seed that reproduces a run, from any ``rng=`` that SPEC 7 allows.

    >>> resolve_seed(7)
    7
    """
    if rng is None:
        return secrets.randbits(48)  # exact in any JSON reader
    if isinstance(rng, int | np.integer) and rng >= 0:
        return int(rng)
    try:
        return int(np.random.default_rng(rng).integers(2**64, dtype=u64))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"the seed must be a non-negative integer or a NumPy generator; got {rng!r}"
        ) from error


def derive_stream_key(seed: int, purpose: str, chain: int = 0) -> np.uint64:
    """Return the Philox key of a stream. Each `purpose` and `chain` has an independent one."""
    sequence = np.random.SeedSequence(seed, spawn_key=(chain, *purpose.encode()))
    return u64(sequence.generate_state(1, u64)[0])


def create_generator(seed: int, purpose: str, chain: int = 0) -> np.random.Generator:
    """Return a stream as a NumPy generator, which uses NumPy's 64-bit Philox."""
    return np.random.Generator(np.random.Philox(key=int(derive_stream_key(seed, purpose, chain))))


@jit_inline(forceinline=True)
def philox(key: Any, step: Any, lane: Any, block: Any) -> tuple[Any, Any, Any, Any]:
    """Return four random uint32. `key` and `step` have 64 bits, `lane` and `block` 32."""
    # The state is held in uint64, the width of its products, so vectors need no repacking.
    low, shift = u64(0xFFFFFFFF), u64(32)
    a, b, c, d = u64(block) & low, u64(lane) & low, u64(step) & low, u64(step) >> shift
    k0, k1 = u64(key) & low, u64(key) >> shift
    for _ in range(10):
        p, q = (a & low) * u64(0xD2511F53), (c & low) * u64(0xCD9E8D57)
        a, b, c, d = (q >> shift) ^ b ^ k0, q, (p >> shift) ^ d ^ k1, p
        k0, k1 = k0 + u64(0x9E3779B9), k1 + u64(0xBB67AE85)
    return u32(a), u32(b), u32(c), u32(d)


@jit_inline()
def fill_random_bits(out: NDArray[np.uint64], key: Any, step: Any, lane: Any, start: Any) -> None:
    """Fill `out`, of even length, with random bits from blocks `start`, `start` + 1, ..."""
    for i in range(out.size // 2):
        a, b, c, d = philox(key, step, lane, start + i)
        out[2 * i] = u64(a) | u64(b) << u64(32)
        out[2 * i + 1] = u64(c) | u64(d) << u64(32)


@jit_inline(forceinline=True)
def uniform32(random_bits: Any) -> Any:
    """Return a float32 in [0, 1), from the top 24 bits of a uint32."""
    return f32(np.int32(u32(random_bits) >> u32(8))) * f32(2.0**-24)


@jit_inline(forceinline=True)
def uniform64(random_bits: Any) -> Any:
    """Return a float64 in [0, 1), from the top 53 bits of a uint64."""
    return np.float64(np.int64(u64(random_bits) >> u64(11))) * 2.0**-53


@jit_inline(forceinline=True)
def normal_pair32(radius_bits: Any, angle_bits: Any) -> tuple[Any, Any]:
    """Return two float32 standard normals from two uint32, by a vectorisable Box-Muller."""
    radius = math.sqrt(f32(-2) * log32((f32(u32(radius_bits)) + f32(0.5)) * f32(2.0**-32)))
    # Half of an angle in [-pi, pi), where short series are exact to float32.
    x = (uniform32(angle_bits) - f32(0.5)) * f32(math.pi)
    z = x * x
    sine = f32(1 / 362880) - z * f32(1 / 39916800)
    sine = x * (f32(1) + z * (f32(-1 / 6) + z * (f32(1 / 120) + z * (f32(-1 / 5040) + z * sine))))
    cosine = f32(1 / 40320) + z * (f32(-1 / 3628800) + z * f32(1 / 479001600))
    cosine = f32(1) + z * (f32(-1 / 2) + z * (f32(1 / 24) + z * (f32(-1 / 720) + z * cosine)))
    return radius * (cosine * cosine - sine * sine), radius * f32(2) * sine * cosine
