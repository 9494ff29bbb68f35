"""`restore` and `degrade` through the public API: dtypes, shapes, seeds, options and errors."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from scipy import ndimage

import gemanrestore as gr
from gemanrestore.fields._engine import scheduler as sweep

DISC = np.hypot(*np.ogrid[-20:25, -27:30]) < 15
NOISY = gr.degrade(DISC, gr.Flip(0.1), rng=0)
SPECIFIED = {"prior": gr.Ising(0.9), "noise": gr.Flip(0.1), "rng": 0}
POTTS = gr.Potts((0, 1, 2), 1.2)


def serialize_result(result):
    return result.mean.tobytes() + result.trace.energy.tobytes()


@pytest.mark.parametrize(
    "options",
    [
        {"prior": gr.Ising(0.9, levels=(0, 2))},
        {"prior": gr.Potts((0, 1, 2), 0.6, 8), "chains": 2},
        {"prior": POTTS, "blur": gr.geman_kernel()},
        {"prior": POTTS, "method": "swendsen-wang"},
        {"prior": gr.LineProcess((0, 2), 2.0)},
        {"prior": gr.PatternPrior("general", (0, 2))},
        {"prior": gr.TruncatedQuadratic(1.0, 1.0)},
    ],
    ids=lambda options: " ".join(type(options["prior"]).__name__.split() + list(options)[1:]),
)
def test_restore_is_independent_of_thread_count(options, monkeypatch):
    monkeypatch.setattr(sweep, "MIN_NANOSECONDS_PER_TASK", 0)
    noisy = gr.degrade(2.0 * np.tile(DISC, (7, 4)), gr.Gaussian(0.8), rng=0)

    def run_restore(workers, rng=5):
        model = {"noise": gr.Gaussian(0.8), "sweeps": 12, **options}
        return serialize_result(gr.restore(noisy, rng=rng, workers=workers, **model))

    with ThreadPoolExecutor(2) as pool:
        assert {run_restore(1), run_restore(2), run_restore(3), *pool.map(run_restore, [2, 2])} == {
            run_restore(1)
        }
    assert run_restore(1, rng=5 + 2**63) != run_restore(1)


def test_restore_is_reproducible_from_reported_model():
    first = gr.restore(NOISY)
    assert np.array_equal(gr.restore(NOISY, rng=first.seed).mean, first.mean)
    repeated = gr.restore(NOISY, first.prior, first.noise, rng=first.seed)
    assert serialize_result(repeated) == serialize_result(first)
    assert {"prior", "noise", "p"} <= set(first.estimated) and repeated.estimated == ()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods()))
)
def test_restore_matches_in_subprocess(method):
    noisy, options = np.tile(NOISY, (20, 20)), {**SPECIFIED, "sweeps": 30, "workers": 2}
    expected = gr.restore(noisy, **options)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert serialize_result(
            pool.submit(gr.restore, noisy, **options).result(60)
        ) == serialize_result(expected)


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (0, 1, bool),
        (0, 1, np.uint8),
        (0, 255, np.uint8),
        (-1, 1, np.int8),
        (7, 2**31 - 1, np.int32),
        (0, 65535, ">u2"),
        (-1, 1, np.float16),
        (1e-30, 3e-30, np.float32),
        (1e9, 1e9 + 1, float),
    ],
)
def test_restore_preserves_dtype_and_levels(low, high, dtype):
    image = np.where(NOISY, high, low).astype(dtype)
    image.flags.writeable = False
    strided = np.asfortranarray(image.repeat(2, axis=1))[:, ::2]
    expected = np.where(gr.restore(NOISY, **SPECIFIED).image, high, low).astype(dtype)
    for candidate in (image, strided):
        result = gr.restore(candidate, **SPECIFIED)
        assert result.image.dtype == image.dtype
        assert np.array_equal(result.image, expected)
    automatic = gr.restore(image, rng=0).image
    assert np.mean((automatic == image.max()) != DISC) < 0.015


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2), (5, 7), (3, 3, 3)])
@pytest.mark.parametrize("content", ["constant", "bits", "real"])
def test_restore_accepts_tiny_and_constant_images(shape, content):
    values = np.random.default_rng(0).random(shape)
    image = {"constant": np.full(shape, 7, np.uint8), "bits": values > 0.5, "real": values}[content]
    noise = gr.Gaussian(0.3) if content == "real" else gr.Flip(0.1)
    for model in ({}, {"prior": gr.Ising()}, {"prior": gr.Potts(), "noise": noise}):
        result = gr.restore(image, rng=0, **model)
        assert (result.image.shape, result.image.dtype) == (image.shape, image.dtype)
        assert np.isfinite(result.mean).all() and result.uncertainty.shape == image.shape
        if content == "constant":
            assert np.array_equal(result.image, image)


def test_restore_returns_input_when_beta_is_zero():
    result = gr.restore(NOISY, gr.Ising(0), gr.Flip(0.1), rng=0)
    assert np.array_equal(result.image, NOISY)
    assert result.uncertainty.mean() == pytest.approx(0.1, abs=0.002)


def test_restore_handles_extreme_outliers():
    image = np.array([[-1e6, 1e6, 1.0, 1.0], [0.4, 1.6, 1.5, 1.0]])
    result = gr.restore(image, POTTS, gr.Gaussian(1e-4), estimator="mean", sweeps=20_000, rng=0)
    # The pixel midway between two levels is decided by its neighbours: two at 1, and one at 2.
    tie = 1 + 1 / (1 + np.exp(1.2))
    assert result.mean == pytest.approx(np.array([[0, 2, 1, 1], [0, 2, tie, 1]]), abs=0.02)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_restore_accepts_floats_of_any_scale(scale):
    noisy = gr.degrade(DISC * scale, gr.Gaussian(0.4 * scale), rng=0)
    result = gr.restore(noisy, rng=0)
    assert np.mean((result.image > scale / 2) != DISC) < 0.01
    assert result.noise.sigma == pytest.approx(0.4 * scale, rel=0.05)


def test_restore_ignores_masked_pixel_values():
    mask = np.zeros(DISC.shape, bool)
    mask[10:20, 20:30] = True
    noisy = gr.degrade(1.0 * DISC, gr.Gaussian(0.3), rng=0)
    results = [
        gr.restore(np.where(mask, fill_value, noisy), missing=mask, rng=0)
        for fill_value in (0, np.inf)
    ]
    results.append(gr.restore(np.where(mask, np.nan, noisy), rng=0))
    assert len({serialize_result(result) for result in results}) == 1
    assert np.mean((results[0].image > 0.5) != DISC) < 0.01


def test_restore_preserves_colours_and_alpha():
    palette = np.array([[0, 0, 255], [250, 200, 0], [250, 0, 0]], np.uint8)
    labels = DISC + np.roll(DISC, 9, 1) * 1
    alpha = np.random.default_rng(0).integers(0, 256, DISC.shape, dtype=np.uint8)
    clean = np.dstack([palette[labels], alpha])
    noisy = gr.degrade(clean, gr.Flip(0.15), rng=0)
    assert len(np.unique(noisy[..., :3].reshape(-1, 3), axis=0)) == 3
    result = gr.restore(noisy, rng=0)
    assert result.noise.p == pytest.approx(0.15, abs=0.03)
    assert np.mean((result.image != clean).any(axis=-1)) < 0.025
    assert np.array_equal(result.image[..., 3], alpha) and not result.uncertainty[..., 3].any()
    first = gr.restore(np.moveaxis(noisy, -1, 0), channel_axis=0, alpha=True, rng=0)
    assert np.array_equal(np.moveaxis(first.image, 0, -1), result.image)


def test_restore_applies_grey_levels_to_each_channel():
    clean = 255 * np.dstack([DISC, ~DISC, np.roll(DISC, 9, 1)]).astype(np.uint8)
    noisy = gr.degrade(clean, gr.Gaussian(70), rng=0)
    result = gr.restore(noisy, gr.Ising(levels=(0, 255)), gr.Gaussian(), chains=2, rng=0)
    assert np.mean(result.image != clean) < 0.005
    assert result.noise.sigma == pytest.approx(70, rel=0.1)


def test_callback_and_track_do_not_change_result():
    snapshots = {}
    options = {**SPECIFIED, "sweeps": 30, "burn_in": 10}
    observed = gr.restore(
        NOISY, callback=snapshots.__setitem__, snapshots=[0, 7, 30], start=NOISY, **options
    )
    assert serialize_result(observed) == serialize_result(
        gr.restore(NOISY, start="noisy", **options)
    )
    assert list(snapshots) == [0, 7, 30] and np.array_equal(snapshots[0], NOISY)
    last = gr.restore(NOISY, estimator="sample", start=NOISY, **options)
    assert np.array_equal(snapshots[30], last.image) and last.mean is last.uncertainty is None

    tracked = gr.restore(NOISY, track={"white": np.mean}, chains=3, **options)
    assert tracked.trace.tracked["white"].shape == tracked.trace.energy.shape == (3, 30)
    assert tracked.trace.tracked["white"][:, 10:].mean() == pytest.approx(tracked.mean.mean())


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (NOISY, {**SPECIFIED, "estimator": "map", "sweeps": 20}),
        (NOISY, {**SPECIFIED, "estimator": "map", "schedule": [0.3] * 20 + [50], "chains": 2}),
        (NOISY, {**SPECIFIED, "estimator": "icm"}),
        (DISC, {}),
    ],
    ids=["map", "map with replay", "icm", "unchanged"],
)
def test_track_has_one_value_for_each_sweep(image, options):
    trace = gr.restore(image, track={"white": np.mean}, **options).trace
    assert trace.tracked["white"].shape == trace.energy.shape


def test_posterior_sampler_matches_restore():
    sampler = gr.restoration.PosteriorSampler(NOISY, **SPECIFIED)
    with pytest.raises(ValueError, match="run_sweeps"):
        sampler.get_result()
    sampler.run_sweeps(10, accumulate=False)
    for _ in range(20):
        sampler.run_sweeps()
    expected = gr.restore(NOISY, sweeps=30, burn_in=10, **SPECIFIED)
    assert serialize_result(sampler.get_result()) == serialize_result(expected)


def test_trace_rhat_detects_unmixed_chains():
    assert gr.restore(NOISY, **SPECIFIED).trace.rhat is None
    assert gr.restore(NOISY, chains=4, sweeps=2000, **SPECIFIED).trace.rhat < 1.02
    unmixed = gr.restore(
        NOISY, gr.Ising(3), gr.Flip(0.4), chains=4, start="random", sweeps=60, rng=0
    )
    assert unmixed.trace.rhat > 1.3


def test_schedule_sets_temperatures():
    def get_temperatures(schedule, **options):
        result = gr.restore(NOISY, estimator="map", schedule=schedule, **SPECIFIED, **options)
        assert result.trace.temperature[-1] == 0
        return result.trace.temperature[result.trace.temperature > 0]

    assert get_temperatures("logarithmic", sweeps=3) == pytest.approx(3 / np.log([2, 3, 4]))
    assert get_temperatures(gr.Geometric(4, 1), sweeps=3) == pytest.approx([4, 2, 1])
    assert get_temperatures([3, 1]).tolist() == [3, 1]
    assert get_temperatures(lambda k: 1 / k, sweeps=2).tolist() == [1, 0.5]


def test_degrade_matches_noise_distributions():
    image, kernel = 100 + 50.0 * np.tile(DISC, (5, 5)), [[0.1, 0.2], [0.3, 0.4]]
    blurred = gr.degrade(image, blur=kernel, sensor=np.sqrt)
    assert blurred == pytest.approx(np.sqrt(ndimage.convolve(image, kernel, mode="reflect")))
    for noise, std in [
        (gr.Gaussian(3), 3),
        (gr.Multiplicative(0.1), 0.1 * image),
        (gr.Poisson(2), np.sqrt(image / 2)),
    ]:
        errors = (gr.degrade(image, noise, rng=0) - image) / std
        assert (errors.mean(), errors.std()) == pytest.approx((0, 1), abs=0.02)
    grey = image.astype(np.uint8)
    with_impulses = gr.degrade(grey, gr.SaltPepper(0.3, salt=2 / 3), rng=0)
    assert (np.mean(with_impulses == 0), np.mean(with_impulses == 255)) == pytest.approx(
        (0.1, 0.2), abs=0.01
    )
    assert set(gr.degrade(grey, gr.Gaussian(1e9), rng=0).flat) == {0, 255}
    flipped = gr.degrade(np.arange(60_000).reshape(-1, 3) % 3, gr.Flip(0.4), rng=0)
    fractions = [np.bincount(column) / len(column) for column in flipped.T]
    assert fractions == pytest.approx(0.2 + 0.4 * np.eye(3), abs=0.015)


GREY = np.random.default_rng(0).normal(size=DISC.shape)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((0, 4)), {}, "empty"),
        (np.zeros(4), {}, "2 axes"),
        (np.zeros((4, 4, 9)), {}, "channel_axis"),
        (np.zeros((4, 4), complex), {}, "real numbers"),
        (np.array([[0, np.inf]]), {}, "row 0, column 1 is infinite"),
        (np.full((2, 2), np.nan), {}, "no pixel is known"),
        (NOISY, {"missing": np.ones(DISC.shape, bool)}, "no pixel is known"),
        (NOISY, {"missing": DISC.T}, "missing pixels has shape"),
        (NOISY, {"sweeps": 10, "burn_in": 10}, "burn_in"),
        (NOISY, {"sweeps": 0}, "sweeps"),
        (NOISY, {"estimator": "best"}, "estimator"),
        (NOISY, {"sweeps": -5}, "sweeps"),
        (NOISY, {"snapshots": 5}, "snapshots"),
        (NOISY, {"track": np.mean}, "track"),
        (NOISY, {"callback": 1}, "callback"),
        (NOISY, {"workers": 0}, "workers"),
        (NOISY, {"chains": 0}, "chains"),
        (NOISY, {"prior": "ising"}, "prior"),
        (NOISY, {"noise": 0.1}, "noise"),
        (NOISY, {"start": DISC.T}, "start"),
        (NOISY, {"schedule": [1, 0]}, "temperature must be positive"),
        (NOISY, {"schedule": [2, 1], "sweeps": 3}, "2 temperatures for 3"),
        (GREY, {"blur": []}, "kernel is empty"),
        (GREY, {"blur": np.zeros((3, 3))}, "all zero"),
        (GREY, {"blur": [[np.nan]]}, "finite"),
        (GREY, {"blur": np.ones((99, 99))}, "side of the blur"),
        (GREY, {"noise": gr.Poisson(1)}, "negative"),
        (GREY, {"prior": gr.Potts(), "noise": gr.Flip()}, "at most 32 distinct"),
        (GREY, {"prior": POTTS, "noise": gr.Gaussian(1), "sensor": np.sin}, "monotone"),
        (GREY, {"prior": POTTS, "noise": gr.Gaussian(1), "sensor": np.log}, "no finite value at 0"),
        (NOISY, {**SPECIFIED, "blur": gr.box_kernel(3)}, "between the levels"),
        (
            NOISY,
            {"prior": gr.LineProcess(2, 1), "noise": gr.Flip(0.1), "method": "swendsen-wang"},
            "Ising or Potts",
        ),
    ],
)
def test_restore_rejects_invalid_input(image, options, message):
    with pytest.raises(ValueError, match=message):
        gr.restore(image, **options)


@pytest.mark.parametrize(
    "create",
    [
        lambda: gr.Flip(1.2),
        lambda: gr.Gaussian(0),
        lambda: gr.SaltPepper(-0.1),
        lambda: gr.SaltPepper(0.1, over=gr.Flip(0.1)),
        lambda: gr.Poisson(np.inf),
        lambda: gr.degrade(DISC, gr.Flip()),
    ],
)
def test_noise_rejects_invalid_parameters(create):
    with pytest.raises(ValueError, match=r"must be"):
        create()
