import contextlib
import re
import struct
import sys
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms, ImageOps, PngImagePlugin
from scipy import sparse
from scipy.io import savemat

import gemanrestore as gr
from gemanrestore.files import ImageMetadata, read_image_with_metadata

RNG = np.random.default_rng(0)
GREY = RNG.integers(0, 256, (9, 13), np.uint8)
IMAGES = {
    "bool": GREY > 127,
    "grey": GREY,
    "grey16": RNG.integers(0, 65536, (9, 13), np.uint16),
    "colour": RNG.integers(0, 256, (9, 13, 3), np.uint8),
    "colour16": RNG.integers(0, 65536, (9, 13, 3), np.uint16),
    "alpha": RNG.integers(0, 256, (9, 13, 4), np.uint8),
    "alpha16": RNG.integers(0, 65536, (9, 13, 4), np.uint16),
    "spins": np.where(GREY > 127, 1, -1),
    "int64": GREY.astype(np.int64),
    "big-endian": (GREY * np.uint16(200)).astype(">u2"),
    "float": RNG.normal(size=(9, 13)),
    "colour float": RNG.normal(size=(9, 13, 3)).astype(np.float32),
    "pixel": GREY[:1, :1],
    "row": GREY[:1],
    "column": GREY[:, :1],
    "three columns": GREY[::-1, :3],
}


@contextlib.contextmanager
def limit_memory(byte_count):
    """Let this process allocate only `byte_count` more bytes."""
    if sys.platform != "linux":
        pytest.skip("the memory limit requires Linux")
    import resource

    used_bytes = int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    limits = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (used_bytes + int(byte_count), limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, limits)


def assert_reads_as(path, expected, **options):
    image = gr.read_image(path, **options)
    assert_array_equal(image, expected, strict=True)
    assert image.flags.writeable and image.flags.c_contiguous


@pytest.mark.parametrize("image_name", IMAGES)
@pytest.mark.parametrize("suffix", [s for s in gr.files.IMAGE_SUFFIXES if "jp" not in s])
def test_write_image_round_trips_or_rejects_format(tmp_path, suffix, image_name):
    image, path = IMAGES[image_name], tmp_path / f"image{suffix.upper()}"
    try:
        gr.files.validate_image_format(path, image)
    except ValueError as error:
        assert suffix not in (".tif", ".npy", ".npz", ".mat")
        with pytest.raises(ValueError, match="cannot hold"):
            gr.write_image(path, image)
        assert not list(tmp_path.iterdir())
        path = path.with_suffix(str(error).partition("; use ")[2].split()[0].rstrip(","))
    gr.write_image(path, image)
    actual = gr.read_image(path)
    assert_array_equal(actual == actual.max() if image_name == "bool" else actual, image)


@pytest.mark.parametrize("image_name", ["bool", "grey", "grey16", "colour16", "alpha", "alpha16"])
@pytest.mark.parametrize("suffix", [".png", ".tif", ".npy", ".mat"])
def test_write_image_round_trips_dtype(tmp_path, suffix, image_name):
    gr.write_image(tmp_path / f"a{suffix}", IMAGES[image_name])
    assert_reads_as(tmp_path / f"a{suffix}", IMAGES[image_name])


def test_read_image_stores_true_as_byte_one(tmp_path):
    gr.write_image(tmp_path / "a.png", IMAGES["bool"])
    assert gr.read_image(tmp_path / "a.png").view(np.uint8).max() == 1


def test_write_image_jpeg_has_high_psnr(tmp_path):
    gr.write_image(tmp_path / "a.jpg", GREY)
    assert gr.evaluation.psnr(gr.read_image(tmp_path / "a.jpg"), GREY) > 35


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA", "P"])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_read_image_collapses_equal_channels(tmp_path, suffix, mode):
    Image.fromarray(GREY).convert(mode).save(tmp_path / f"a{suffix}")
    assert_reads_as(tmp_path / f"a{suffix}", GREY)


def test_read_image_composites_single_colour_over_white(tmp_path):
    gr.write_image(tmp_path / "a.png", np.dstack([0 * GREY] * 3 + [GREY]))
    assert_reads_as(tmp_path / "a.png", 255 - GREY)


def test_read_image_decodes_tiff_variants(tmp_path):
    path, colour = tmp_path / "a.tif", IMAGES["colour16"]
    tifffile.imwrite(path, 255 - GREY, photometric="miniswhite", compression="lzw")
    assert_reads_as(path, GREY)
    tifffile.imwrite(path, np.moveaxis(colour, 2, 0), photometric="rgb", byteorder=">")
    assert_reads_as(path, colour)
    tifffile.imwrite(path, GREY >> 4, bitspersample=4)
    assert_reads_as(path, (GREY >> 4) * 17)
    Image.fromarray(IMAGES["bool"]).save(path, compression="group4")
    assert_reads_as(path, IMAGES["bool"])
    Image.fromarray(IMAGES["colour"]).convert("CMYK").save(path)
    assert_reads_as(path, IMAGES["colour"])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("suffix", "mode"), [(".png", "P"), (".tif", "L"), (".tif", "CMYK")])
def test_read_image_applies_exif_orientation(tmp_path, suffix, mode, orientation):
    image = Image.fromarray(GREY)
    exif = image.getexif()
    exif[274] = orientation
    image.convert(mode).save(tmp_path / f"a{suffix}", exif=exif)
    assert_reads_as(tmp_path / f"a{suffix}", np.array(ImageOps.exif_transpose(image)))


@pytest.mark.parametrize("suffix", [".gif", ".tif", ".png", ".npy", ".mat"])
def test_read_image_requires_frame_of_stack(tmp_path, suffix):
    path, frames = tmp_path / f"stack{suffix}", [GREY, 255 - GREY]
    if suffix == ".npy":
        np.save(path, frames)
    elif suffix == ".mat":
        savemat(path, {"stack": np.dstack(frames)})
    else:
        Image.fromarray(GREY).save(path, append_images=[Image.fromarray(frames[1])], save_all=True)
    assert_reads_as(path, frames[1], frame=1)
    with pytest.raises(ValueError, match=r"stack\.\w+ has 2 frames"):
        gr.read_image(path)
    with pytest.raises(ValueError, match="no frame 2"):
        gr.read_image(path, frame=2)


def test_read_image_selects_matlab_variable(tmp_path):
    path = tmp_path / "a.mat"
    savemat(path, {"clean": GREY, "sigma": 3.0, "note": "text"})
    assert_reads_as(path, GREY)
    savemat(path, {"clean": GREY, "noisy": IMAGES["float"]})
    assert_reads_as(path, IMAGES["float"], variable="noisy")
    with pytest.raises(ValueError, match="choose a variable, of clean, noisy"):
        gr.read_image(path)
    with pytest.raises(ValueError, match="no matrix named 'x'"):
        gr.read_image(path, variable="x")


@pytest.mark.parametrize("start", [0, 1])
def test_read_image_reads_pixel_list(tmp_path, start):
    path = tmp_path / "a.txt"
    rows = [f"{i + start} {j + start} {value}\n" for (i, j), value in np.ndenumerate(GREY)]
    path.write_text("".join(rows[::-1]))
    assert_reads_as(path, GREY)
    path.write_text("X Y grey\n" + "".join(rows))
    assert_reads_as(path, GREY.T)
    path.write_text("".join(rows[:-2]))
    with pytest.raises(ValueError, match="0 values for the pixel in row 8, column 11"):
        gr.read_image(path)
    path.write_text("# height=9 width=13\n" + "".join(rows[:-13]))
    with pytest.raises(ValueError, match="but holds 8 x 13"):
        gr.read_image(path)


def test_read_image_never_unpickles(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}]]))
    with pytest.raises(ValueError, match="never unpickled"):
        gr.read_image(tmp_path / "a.npy")


@pytest.mark.parametrize("side", [12_500, 60_000])
def test_read_image_rejects_oversized_header(tmp_path, side):
    png = bytearray(imagecodecs.png_encode(GREY))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    (tmp_path / "a.pgm").write_text(f"P5 {side} {side} 255\n")
    tifffile.imwrite(tmp_path / "a.tif", shape=(side, side), dtype=np.uint8)  # sparse on disk
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (side, side))
    for path in tmp_path.iterdir():
        with (
            pytest.raises(ValueError, match="over the limit of 150 megapixels"),
            limit_memory(100e6),
        ):
            gr.read_image(path)
        path.unlink()


@pytest.mark.parametrize("suffix", gr.files.IMAGE_SUFFIXES)
def test_read_image_rejects_empty_and_truncated_files(tmp_path, suffix, capfd):
    path = tmp_path / f"cut{suffix}"
    gr.write_image(path, IMAGES["bool" if suffix == ".pbm" else "grey"])
    content = path.read_bytes()
    for length in (0, len(content) * 5 // 7):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match=r"cut\."):
            gr.read_image(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("suffix", [".png", ".tif", ".npy", ".npz", ".pgm", ".gif", ".csv"])
def test_read_image_raises_only_value_error_on_corrupted_bytes(tmp_path, suffix):
    path, rng = tmp_path / f"a{suffix}", np.random.default_rng(1)
    gr.write_image(path, GREY)
    content = np.fromfile(path, np.uint8)
    for _ in range(100):
        corrupted = content.copy()
        corrupted[rng.integers(min(len(content), 200), size=2)] = rng.integers(128, size=2)
        corrupted.tofile(path)
        with contextlib.suppress(ValueError):
            assert gr.read_image(path).ndim in (2, 3)


@pytest.mark.parametrize("max_value", [1, 4, 255, 256, 4095])
@pytest.mark.parametrize("magic_number", ["P2", "P3", "P5", "P6"])
def test_pnm_keeps_stored_values_and_maxval(tmp_path, magic_number, max_value):
    is_colour = magic_number in ("P3", "P6")
    dtype = np.min_scalar_type(max_value)
    image = (IMAGES["colour16" if is_colour else "grey16"] % (max_value + 1)).astype(dtype)
    samples = image.astype(dtype.newbyteorder(">")).tobytes()
    if magic_number in ("P2", "P3"):
        samples = " ".join(map(str, image.flat)).replace(" ", " # 7\n", 1).encode()
    path = tmp_path / ("a.ppm" if is_colour else "a.pgm")
    path.write_bytes(f"{magic_number}\n# 1 2\n13 9\n{max_value}\n".encode() + samples)
    assert_reads_as(path, image)
    gr.write_image(path, *read_image_with_metadata(path))
    assert path.read_bytes().split()[3] == str(max_value).encode()
    assert_reads_as(path, image)


def test_read_image_does_not_ignore_second_pgm_image(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 1 1 255\n\7P5 1 1 255\n\3")
    with pytest.raises(ValueError, match="holds several images"):
        gr.read_image(tmp_path / "a.pgm")
    assert_reads_as(tmp_path / "a.pgm", np.uint8([[7]]), frame=0)


def test_write_image_raises_maxval_to_hold_values(tmp_path):
    gr.write_image(tmp_path / "a.pgm", GREY, ImageMetadata(max_value=4))
    assert_reads_as(tmp_path / "a.pgm", GREY)


def test_read_image_reads_60_megapixel_16_bit_ppm(tmp_path):
    header = b"P6 10000 6000 65535\n"
    with (tmp_path / "a.ppm").open("wb") as file:
        file.write(header + b"\1\2")
        file.truncate(len(header) + 6 * 60_000_000)  # sparse on disk
    image = gr.read_image(tmp_path / "a.ppm")
    assert (image.shape, image[0, 0].tolist()) == ((6000, 10000, 3), [258, 0, 0])


def test_read_image_ignores_large_png_text(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", " " * 2_000_000, zip=True)
    Image.fromarray(GREY).save(tmp_path / "a.png", pnginfo=text)
    assert_reads_as(tmp_path / "a.png", GREY)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_read_image_selects_npz_array(tmp_path, save):
    save(tmp_path / "a.npz", image=GREY, sigma=3.0, notes=np.array([[{}] * 2] * 2))
    assert_reads_as(tmp_path / "a.npz", GREY)
    save(tmp_path / "a.npz", clean=GREY, stack=[GREY, 255 - GREY])
    assert_reads_as(tmp_path / "a.npz", 255 - GREY, variable="stack", frame=1)
    with pytest.raises(ValueError, match="choose a variable, of clean, stack"):
        gr.read_image(tmp_path / "a.npz")


def test_read_image_reads_sparse_npz(tmp_path):
    sparse.save_npz(tmp_path / "a.npz", sparse.csr_array(GREY))
    assert_reads_as(tmp_path / "a.npz", GREY)


def test_read_image_selects_frame_of_npy_stack_with_channel_axis(tmp_path):
    np.save(tmp_path / "a.npy", np.array([GREY + np.uint8(i) for i in range(5)])[..., None])
    assert_reads_as(tmp_path / "a.npy", GREY + np.uint8(2), frame=2)


@pytest.mark.parametrize(
    ("suffix", "image_name"),
    [
        *((suffix, "colour") for suffix in (".png", ".tif", ".jpg")),
        (".png", "colour16"),
        (".png", "grey"),
    ],
)
def test_write_image_keeps_resolution_and_icc_profile(tmp_path, suffix, image_name):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    metadata = ImageMetadata((204, 98), profile)
    gr.write_image(path := tmp_path / f"a{suffix}", IMAGES[image_name], metadata)
    with Image.open(path) as image:
        assert tuple(map(float, image.info["dpi"])) == pytest.approx((204, 98), abs=0.02)
        assert (image.mode, image.info["icc_profile"]) == ("RGB", profile)
    image, actual = read_image_with_metadata(path)
    assert (actual.dpi, actual.icc_profile) == (pytest.approx((204, 98), abs=0.02), profile)
    assert suffix == ".jpg" or np.array_equal(image, IMAGES[image_name])


def test_write_image_omits_profile_of_another_colour_space(tmp_path):
    cmyk_profile = bytes(16) + b"CMYK" + bytes(108)
    gr.write_image(tmp_path / "a.tif", IMAGES["colour"], ImageMetadata(icc_profile=cmyk_profile))
    assert read_image_with_metadata(tmp_path / "a.tif")[1].icc_profile is None


def test_read_image_transposes_resolution_with_image(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(GREY).save(tmp_path / "a.jpg", dpi=(204, 98), exif=exif)
    assert read_image_with_metadata(tmp_path / "a.jpg")[1].dpi == (98, 204)


@pytest.mark.parametrize("bit_depth", [2, 4])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_write_image_keeps_low_bit_depth_only_if_exact(tmp_path, suffix, bit_depth):
    quantized = (GREY >> (8 - bit_depth)) * np.uint8(255 // (2**bit_depth - 1))
    for image, expected in [(quantized, bit_depth), (GREY, 8)]:
        gr.write_image(path := tmp_path / f"a{suffix}", image, ImageMetadata(bit_depth=bit_depth))
        assert read_image_with_metadata(path)[1].bit_depth == expected
        assert_reads_as(path, image)


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        ([[-1, 1, 1]], [[0, 255, 255]]),
        ([[0.2, 0.6, 0.8]], [[51, 153, 204]]),
        ([[20.4, 99.6, 200.0]], [[20, 100, 200]]),
        ([[-0.5, 0.0, 2.0]], [[0, 51, 255]]),
        ([[[0, 0.2, 1, 0.2], [1, 0, 0, 0.2]]], [[[0, 51, 255, 51], [255, 0, 0, 51]]]),
    ],
)
def test_write_image_rescales_on_request(tmp_path, image, expected):
    with pytest.raises(ValueError, match="rescale=True"):
        gr.write_image(tmp_path / "a.png", image)
    gr.write_image(tmp_path / "a.png", image, rescale=True)
    assert_reads_as(tmp_path / "a.png", np.uint8(expected))


def test_write_image_honours_mask_and_palette(tmp_path):
    gr.write_image(tmp_path / "a.npy", np.ma.masked_less(GREY, 100))
    assert_reads_as(tmp_path / "a.npy", np.where(GREY < 100, np.nan, GREY))
    image = Image.fromarray(IMAGES["colour"]).quantize(8)
    gr.write_image(tmp_path / "a.npy", image)
    assert_reads_as(tmp_path / "a.npy", np.asarray(image.convert("RGB")))


def test_read_image_leaves_warning_filters_unchanged_on_threads(tmp_path):
    gr.write_image(tmp_path / "a.png", np.tile(GREY, (40, 40)))
    gr.read_image(tmp_path / "a.png")
    filters = list(warnings.filters)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(gr.read_image, [tmp_path / "a.png"] * 200))
    assert warnings.filters == filters


def test_read_image_is_independent_of_format(shared_data):
    for path in (shared_data / "formats/made").iterdir():
        expected = np.load(path.with_name(path.name.split(".")[0] + ".expected.npy"))
        image = gr.read_image(path)
        assert gr.evaluation.psnr(image, expected) > (30 if "lossy" in path.name else 90), path


def test_read_image_matches_libpng_on_pngsuite(shared_data):
    for path in (shared_data / "formats/pngsuite").glob("[bst]*.png"):
        image, expected = gr.read_image(path), np.atleast_3d(imagecodecs.imread(path))
        image = np.atleast_3d(image * np.uint8(255) if image.dtype == bool else image)
        expected = expected[..., [0, 0, 0, 1]] if expected.shape[2] == 2 else expected
        assert_array_equal(np.broadcast_to(image, expected.shape), expected, path.name, strict=True)


def test_write_image_round_trips_public_data(shared_data, tmp_path):
    for path in [*shared_data.glob("formats/*/*.*"), *shared_data.glob("coursework/*/*.*")]:
        image = gr.read_image(path)
        copy = tmp_path / ("a.png" if image.dtype.kind in "bu" and image.size < 1e6 else "a.tif")
        gr.write_image(copy, image)
        assert_reads_as(copy, image)
    text, png = (gr.read_image(shared_data / f"coursework/cs228/orig.{s}") for s in ("txt", "png"))
    assert gr.evaluation.scores(-text, png)["wrong_fraction"] < 0.01
