import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import gemanrestore as gr
from gemanrestore.files import MultichannelImage, read_image_with_metadata

SAMPLES = np.random.default_rng(0).integers(0, 65536, (6, 8, 6), np.uint16)
STACK = np.moveaxis(SAMPLES, -1, 0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "image.tif"


def write_and_read(path, samples, **options):
    tifffile.imwrite(path, samples, **options)
    return gr.read_image(path)


@pytest.mark.parametrize("padding", [0, 65535])
def test_read_image_drops_rgbx_padding(path, padding):
    rgbx = np.pad(SAMPLES[..., :3], [(0, 0), (0, 0), (0, 1)], constant_values=padding)
    image = write_and_read(path, rgbx, photometric="rgb", extrasamples=["unspecified"])
    assert_array_equal(image, SAMPLES[..., :3], strict=True)


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(
    ("photometric", "extra_count"), [("minisblack", 1), ("minisblack", 3), ("rgb", 1), ("rgb", 3)]
)
def test_data_channels_survive_reading_and_writing(path, photometric, extra_count, planar):
    expected = SAMPLES[..., : extra_count + (3 if photometric == "rgb" else 1)]
    image = write_and_read(
        path,
        np.moveaxis(expected, -1, 0) if planar else expected,
        photometric=photometric,
        planarconfig="separate" if planar else "contig",
        extrasamples=["unspecified"] * extra_count,
    )
    assert isinstance(image, MultichannelImage)
    assert_array_equal(image, expected, strict=True)
    gr.write_image(path, *read_image_with_metadata(path))
    with tifffile.TiffFile(path) as tiff:
        assert tiff.pages[0].photometric.name.lower() == photometric
        assert tiff.pages[0].extrasamples == (0,) * extra_count
        assert_array_equal(tiff.asarray(), expected, strict=True)
    with pytest.raises(ValueError, match=r"cannot hold data channels; use \.tif$"):
        gr.write_image(path.with_suffix(".png"), image)


def test_read_image_unpremultiplies_associated_alpha(path):
    samples = np.uint8([[[100, 50, 0, 128], [0, 0, 255, 255], [0, 0, 0, 0]]])
    image = write_and_read(path, samples, photometric="rgb", extrasamples=["assocalpha"])
    assert image.tolist() == [[[199, 99, 0, 128], [0, 0, 255, 255], [0, 0, 0, 0]]]


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "truncate": True},
        {"truncate": True, "byteorder": ">"},
        {"volumetric": True, "tile": (16, 16, 16)},
        {"ome": True},
    ],
)
def test_read_image_finds_every_frame_of_series(path, options):
    with pytest.raises(ValueError, match="has 6 frames"):
        write_and_read(path, STACK, photometric="minisblack", **options)
    assert_array_equal([gr.read_image(path, frame) for frame in range(6)], STACK, strict=True)


def test_read_image_inverts_min_is_white_within_bit_depth(path):
    samples = np.uint16([[0, 1000, 4095, 5]])
    image = write_and_read(path, samples, photometric="miniswhite", bitspersample=12)
    assert image.tolist() == [[4095, 3095, 0, 4090]]
    gr.write_image(path, *read_image_with_metadata(path))
    with tifffile.TiffFile(path) as tiff:
        assert tiff.pages[0].bitspersample == 12
        assert_array_equal(tiff.asarray(), image)


@pytest.mark.parametrize(
    ("samples", "expected"), [([0.25, 0.5], [0.75, 0.5]), ([0, 50, 200], [200, 150, 0])]
)
def test_read_image_inverts_min_is_white_floats(path, samples, expected):
    image = write_and_read(path, np.float32([samples]), photometric="miniswhite")
    assert_array_equal(image, np.float32([expected]), strict=True)


def test_read_image_keeps_16_bits_of_cmyk(path):
    cmyk = np.uint16([[[1, 1000, 65535, 0], [0, 13107, 65535, 13107]]])
    expected = np.uint16([[[65534, 64535, 0], [52428, 41942, 0]]])
    assert_array_equal(write_and_read(path, cmyk, photometric="separated"), expected, strict=True)


def test_read_image_keeps_16_bits_of_palette(path):
    palette = np.random.default_rng(1).integers(0, 65536, (3, 256), np.uint16)
    indices = SAMPLES[..., 0].astype(np.uint8)
    image = write_and_read(path, indices, photometric="palette", colormap=palette)
    assert_array_equal(image, palette.T[indices], strict=True)


def test_read_image_converts_imagej_calibration_to_dpi(path):
    tifffile.imwrite(path, STACK[0], imagej=True, resolution=(2, 4), metadata={"unit": "micron"})
    assert read_image_with_metadata(path)[1].dpi == (50_800, 101_600)


def test_read_image_rejects_complex_tiff(path):
    with pytest.raises(ValueError, match="must hold real numbers; got dtype complex"):
        write_and_read(path, 1j * STACK[0])
