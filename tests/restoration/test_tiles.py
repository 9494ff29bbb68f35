import os
import signal
import time

import numpy as np
import pytest

import gemanrestore as gr
from gemanrestore.restoration import tiling

MODEL = {"prior": gr.Ising(0.9), "noise": gr.Flip(0.1), "sweeps": 40, "rng": 1}


@pytest.fixture
def da():
    return pytest.importorskip("dask.array")


def draw_waves(rows, columns):
    return np.sin(rows / 31) + np.sin(columns / 23) + np.sin((rows + columns) / 47) > 0


@pytest.fixture(scope="module")
def clean():
    return draw_waves(*np.ogrid[:301, :395])


@pytest.fixture(scope="module")
def noisy(clean):
    return gr.degrade(clean, gr.Flip(0.1), rng=0)


@pytest.mark.parametrize("chunks", [(100, 131), ((150, 148, 3), (395,)), -1])
def test_restore_tiled_draws_match_untiled_draws(da, noisy, chunks):
    tiled = gr.restore_tiled(da.from_array(noisy, chunks), estimator="sample", **MODEL)
    assert tiled.dtype == bool
    assert np.array_equal(tiled.compute(), gr.restore(noisy, estimator="sample", **MODEL).image)


def test_restore_tiled_reads_only_mosaic_eagerly(da):
    read_chunks = []

    def create_chunk(block, block_id=None):
        read_chunks.append(block_id)
        return gr.degrade(np.tri(*block.shape, dtype=bool), gr.Flip(0.1), rng=block_id)

    image = da.zeros((6000, 6000), chunks=200).map_blocks(create_chunk, meta=np.empty((0, 0), bool))
    assert gr.restore_tiled(image, gr.Ising(), rng=0).shape == image.shape
    assert 0 < len(read_chunks) <= 100


def test_restore_tiled_fits_colour_image_with_mask(da, clean, noisy):
    colours = np.array([[0, 0, 255, 9], [250, 200, 0, 9]], np.uint8)
    mask = np.zeros(clean.shape, bool)
    mask[95:105] = True
    image = da.from_array(np.moveaxis(colours[1 * (noisy ^ mask)], -1, 0), (1, 100, 200))
    restored = gr.restore_tiled(image, missing=mask, channel_axis=0, rng=0).compute()
    assert np.mean(np.moveaxis(restored, 0, -1) != colours[1 * clean]) < 0.005
    with pytest.raises(ValueError, match="mask"):
        gr.restore_tiled(image, missing=mask[1:], channel_axis=0)


def test_restore_tiles_rows_when_labels_exceed_memory(monkeypatch):
    clean = gr.sample_prior(gr.Potts(5, 1.6), (400, 60), rng=0)
    noisy = gr.degrade(clean, gr.Flip(0.2), rng=0)
    model = MODEL | {"prior": gr.Potts(5, 1.6), "noise": gr.Flip(0.2)}
    untiled = gr.restore(noisy, **model)
    monkeypatch.setattr(tiling, "MAX_LABEL_ENTRIES", 1)
    tiled = gr.restore(noisy, **model)
    assert isinstance(tiled._inference.posterior, tiling.PixelStatistics)
    for name in ("image", "mean", "uncertainty"):
        assert np.array_equal(getattr(tiled, name), getattr(untiled, name))
    assert tiled.trace.energy == pytest.approx(untiled.trace.energy, rel=0.03)


@pytest.mark.slow
def test_restore_tiled_on_cluster_survives_worker_failure(da, tmp_path):
    distributed = pytest.importorskip("distributed")
    side, chunk, limit = 9000, 1000, 600e6

    clean = draw_waves(da.arange(side, chunks=chunk)[:, None], da.arange(side, chunks=chunk))
    flips = da.random.default_rng(0).random((side, side), chunks=chunk) < 0.1
    noisy = (clean ^ flips).astype(float)
    assert noisy.nbytes > limit
    options = {"threads_per_worker": 1, "memory_limit": limit, "dashboard_address": None}
    gr.restore(np.eye(9), **MODEL)  # compiles, so that the workers need not
    # Zarr is written in blocks of Dask's preferred size. A paused worker would hang the test.
    config = {"array.chunk-size": "8MiB", "distributed.worker.memory.pause": False}
    with (
        pytest.importorskip("dask").config.set(config),
        distributed.LocalCluster(n_workers=2, local_directory=tmp_path, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.compute(noisy.to_zarr(tmp_path / "noisy.zarr", compute=False)).result(200)
        restored = gr.restore_tiled(da.from_zarr(tmp_path / "noisy.zarr"), **MODEL)
        client.compute(restored.to_zarr(tmp_path / "uninterrupted.zarr", compute=False)).result(200)
        worker_pid = next(iter(client.run(os.getpid).values()))
        output_directory = tmp_path / "interrupted.zarr"
        future = client.compute(restored.to_zarr(output_directory, compute=False))
        for _ in range(4000):
            if len(list(output_directory.glob("c/*/*"))) >= 3:
                break
            time.sleep(0.05)
        assert not future.done()
        os.kill(worker_pid, signal.SIGKILL)
        future.result(200)
        uninterrupted, interrupted = (
            da.from_zarr(tmp_path / "uninterrupted.zarr"),
            da.from_zarr(output_directory),
        )
        assert (uninterrupted == interrupted).all().compute()
        by_row, by_column = da.compute(
            *((uninterrupted != clean).mean(axis=axis) for axis in (1, 0))
        )
    seams = (np.arange(side) + 2) % chunk < 4
    seams[:2] = seams[-2:] = False
    for errors in (by_row, by_column):
        assert errors[seams].mean() < 1.15 * errors[~seams].mean() < 0.004
