import numpy as np
import pytest
from numba import njit
from scipy import stats

from gemanrestore import rng
from gemanrestore._jit.fast_math import exp32, log32


@njit()
def generate_uint32(key, step, lane, start, uint64_count):
    out = np.empty(uint64_count, np.uint64)
    rng.fill_random_bits(out, key, step, lane, start)
    return out.view(np.uint32)


@njit()
def convert_to_normals(random_bits):
    out = np.empty(random_bits.size, np.float32)
    for i in range(0, random_bits.size, 2):
        out[i], out[i + 1] = rng.normal_pair32(random_bits[i], random_bits[i + 1])
    return out


@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [  # Random123's known-answer vectors
        ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        ([0xFFFFFFFF] * 4, [0xFFFFFFFF] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            [0xA4093822, 0x299F31D0],
            [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
        ),
    ],
)
def test_philox_matches_known_answers(counter, key, expected):
    step, key64 = np.uint64(counter[2] | counter[3] << 32), np.uint64(key[0] | key[1] << 32)
    assert generate_uint32(key64, step, counter[1], counter[0], 2).tolist() == expected


def test_fill_random_bits_starts_at_any_block():
    key, step = np.uint64(5), np.uint64(2**40)
    assert np.array_equal(
        generate_uint32(key, step, 3, 0, 200)[4 * 37 :], generate_uint32(key, step, 3, 37, 126)
    )


def test_derive_stream_key_depends_on_every_seed_bit_purpose_and_chain():
    keys = [rng.derive_stream_key(1 << bit, "noise") for bit in range(70)]
    keys += [
        rng.derive_stream_key(0, purpose, chain) for purpose in ("a", "b") for chain in range(3)
    ]
    assert len(set(keys)) == len(keys)


def test_resolve_seed_follows_spec_7():
    assert rng.resolve_seed(None) != rng.resolve_seed(None)
    assert rng.resolve_seed(np.uint64(2**64 - 1)) == 2**64 - 1
    for create in (
        np.random.default_rng,
        np.random.SeedSequence,
        np.random.PCG64,
        lambda n: [n, 1],
    ):
        assert (
            rng.resolve_seed(create(3))
            == rng.resolve_seed(create(3))
            != rng.resolve_seed(create(4))
        )
    generator = np.random.default_rng(0)
    assert rng.resolve_seed(generator) != rng.resolve_seed(generator)
    for invalid_seed in (-1, 1.5, "one"):
        with pytest.raises(ValueError, match="seed"):
            rng.resolve_seed(invalid_seed)


def test_normal_pair32_is_normal_and_independent():
    draws = convert_to_normals(generate_uint32(np.uint64(1), np.uint64(0), 0, 0, 200_000))
    assert stats.kstest(draws, "norm").pvalue > 1e-3
    assert stats.kstest(1.02 * draws, "norm").pvalue < 1e-3
    assert abs(np.corrcoef(draws[::2] ** 2, draws[1::2] ** 2)[0, 1]) < 0.01


def test_exp32_and_log32_match_numpy():
    x = np.linspace(-20, 20, 1001, dtype=np.float32)
    assert np.allclose([exp32(v) for v in x], np.exp(x.astype(float)), rtol=2e-6, atol=0)
    assert np.allclose([log32(v) for v in np.exp(x)], x, rtol=1e-6, atol=2e-7)
    assert exp32(-np.inf) == 0
    assert np.isfinite(exp32(np.inf))
