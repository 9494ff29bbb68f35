from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import sparse

from gemanrestore._image.conversion import (
    MultichannelImage,
    has_alpha_channel,
    split_image_mask,
    to_image_array,
)

GREY = np.tri(6, 8, dtype=np.uint8) * 200
COLOUR = np.dstack([GREY, 255 - GREY, GREY // 2])


def test_split_image_mask_keeps_dtype_and_mask():
    values, mask = split_image_mask(np.ma.masked_equal(GREY, 0))
    assert_array_equal(values, GREY, strict=True)
    assert_array_equal(mask, GREY == 0, strict=True)
    assert split_image_mask(np.ma.array(GREY, mask=False))[1] is None


@pytest.mark.parametrize("wrap", [np.ma.array, list])
def test_to_image_array_gives_nan_at_masked_values(wrap):
    masked = np.ma.masked_equal(GREY.astype(np.float32), 0)
    assert_array_equal(to_image_array(wrap(masked)), np.where(GREY, GREY, np.nan))
    assert_array_equal(masked.data, GREY)


@pytest.mark.parametrize("expected", [GREY, COLOUR])
def test_to_image_array_applies_palette(expected):
    image = Image.fromarray(expected).convert("RGB").quantize(2)
    assert_array_equal(to_image_array(image), expected, strict=True)


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr", "HSV", "RGBX"])
def test_to_image_array_converts_colour_space_to_rgb(mode):
    actual = to_image_array(Image.fromarray(COLOUR).convert(mode))
    np.testing.assert_allclose(actual.astype(int), COLOUR, atol=4)


@pytest.mark.parametrize("expected", [GREY > 0, GREY * np.uint16(300), GREY / np.float32(7)])
def test_to_image_array_keeps_pil_bit_depth(expected):
    assert_array_equal(to_image_array(Image.fromarray(expected)), expected, strict=True)


def test_to_image_array_converts_sparse_matrix():
    assert_array_equal(to_image_array(sparse.csr_array(GREY)), GREY, strict=True)


def test_to_image_array_converts_data_frame():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(GREY).astype("UInt8")
    assert_array_equal(to_image_array(frame), GREY, strict=True)
    assert_array_equal(to_image_array(frame.mask(frame == 0)), np.where(GREY, GREY, np.nan))
    with pytest.raises(ValueError, match="reference must hold real numbers; column 'label'"):
        to_image_array(frame.assign(label="a"), "reference")


@pytest.mark.parametrize("path", ["a.png", Path("a.png")])
def test_to_image_array_suggests_read_image_for_path(path):
    with pytest.raises(ValueError, match=r"read_image\('a.png'\)"):
        to_image_array(path)


def test_has_alpha_channel_follows_caller_then_file_then_convention():
    image = np.zeros((5, 5, 4))
    assert has_alpha_channel(image) and has_alpha_channel(image, -1, alpha=True)
    assert not has_alpha_channel(image, -1) and not has_alpha_channel(image, alpha=False)
    assert not has_alpha_channel(image[..., :3])
    assert not has_alpha_channel(to_image_array(image.view(MultichannelImage) / 2))


def test_multichannel_image_reduces_to_plain_values():
    image = np.ones((5, 5, 4)).view(MultichannelImage)
    assert type(image.max()) is np.float64 and type(image.sum(axis=-1)) is np.ndarray
