import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gemanrestore as gr

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

IMAGE = np.random.default_rng(0).integers(2, 256, (7, 5), np.uint8)
NUMBERED_ROWS = [[number, *row] for number, row in enumerate(IMAGE, 1)]
R_NAMES = [f"V{number}" for number in range(1, 6)]


@pytest.fixture
def read_rows(tmp_path):
    def read(rows, separator=",", **options):
        lines = (separator.join(map(str, row)).replace("nan", "") + "\n" for row in rows)
        (tmp_path / "image.csv").write_text("".join(lines))
        return gr.read_image(tmp_path / "image.csv", **options)

    return read


def set_missing(index):
    image = IMAGE.astype(float)
    image[index] = np.nan
    return image


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("preamble", [[], [R_NAMES], [["Scan 3"], [""] * 5]])
@pytest.mark.parametrize("index", [np.s_[2], np.s_[4:6], np.s_[:, 2], np.s_[1:, -1], np.s_[1:, 0]])
def test_read_image_reads_empty_cells_as_missing(read_rows, index, preamble, separator):
    image = set_missing(index)
    assert_array_equal(read_rows([*preamble, *image[:3], [], *image[3:], []], separator), image)


@pytest.mark.parametrize(
    ("index", "edge", "interior"),
    [
        (np.s_[0], "first row", np.s_[1:]),
        (np.s_[-1], "last row", np.s_[:-1]),
        (np.s_[:, 0], "first column", np.s_[:, 1:]),
        (np.s_[:, -1], "last column", np.s_[:, :-1]),
    ],
)
def test_read_image_keeps_empty_edge_unless_it_is_margin(read_rows, index, edge, interior):
    image = set_missing(index)
    with pytest.warns(UserWarning, match=f"{edge}.*margins=True"):
        assert_array_equal(read_rows(image), image)
    assert_array_equal(read_rows(image, margins=False), image)
    assert_array_equal(read_rows(image, margins=True), IMAGE[interior], strict=True)


@pytest.mark.parametrize("separator", ", \t")
@pytest.mark.parametrize(
    "rows",
    [
        [R_NAMES, *NUMBERED_ROWS],
        [list("abcde"), *NUMBERED_ROWS],
        [R_NAMES, *([3 * number, *row] for number, *row in NUMBERED_ROWS)],
        [[f'"{number}"', *row] for number, *row in NUMBERED_ROWS],
        [["id", *R_NAMES], *NUMBERED_ROWS],
        [["row", *range(5)], *NUMBERED_ROWS],
    ],
)
def test_read_image_excludes_row_names(read_rows, rows, separator):
    assert_array_equal(read_rows(rows, separator), IMAGE, strict=True)


@pytest.mark.parametrize(
    ("rows", "option"), [(NUMBERED_ROWS, "index_column"), ([range(5), *IMAGE], "header_row")]
)
def test_read_image_keeps_ambiguous_counter_and_warns(read_rows, rows, option):
    with pytest.warns(UserWarning, match=f"{option}=True"):
        assert_array_equal(read_rows(rows), rows)
    assert_array_equal(read_rows(rows, **{option: False}), rows)
    assert_array_equal(read_rows(rows, **{option: True}), IMAGE, strict=True)


@pytest.mark.parametrize("names", [("row", "col"), ("Row", "Column"), ("i", "j"), ("y", "x")])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_read_image_orders_pixel_list_by_header(read_rows, names, order):
    rows = [[*names, "value"], *([*index, value] for index, value in np.ndenumerate(IMAGE))]
    assert_array_equal(read_rows(np.array(rows)[:, order]), IMAGE, strict=True)


def test_read_image_reads_colour_pixel_list(read_rows):
    colour = np.dstack([IMAGE, 255 - IMAGE, IMAGE // 2])
    rows = [[x, y, *colour[y, x]] for y, x in np.ndindex(IMAGE.shape)]
    assert_array_equal(read_rows([list("xyrgb"), *rows]), colour, strict=True)


def test_read_image_rejects_sparse_pixel_list(read_rows):
    with pytest.raises(ValueError, match="0 values for the pixel in row 0, column 1"):
        read_rows([["row", "col", "value"], [0, 0, 5], [10**9, 10**9, 7]])


@pytest.mark.parametrize("options", [{}, {"header": False, "index": False}])
def test_read_image_reads_data_frame_saved_as_manual_advises(tmp_path, options):
    image = set_missing(np.s_[3])
    pytest.importorskip("pandas").DataFrame(image).to_csv(tmp_path / "a.csv", **options)
    assert_array_equal(gr.read_image(tmp_path / "a.csv"), image)


@pytest.mark.parametrize("last_row", [[1, "nan", 7], [1, 0.5, 7], [-1, 0, 7]])
def test_read_image_rejects_invalid_coordinate(read_rows, last_row):
    with pytest.raises(ValueError, match="'row' and 'col' must be non-negative integers"):
        read_rows([["row", "col", "value"], [0, 0, 5], last_row])


def test_read_image_warns_about_unordered_column_numbers(read_rows):
    with pytest.warns(UserWarning, match="out of order"):
        assert_array_equal(read_rows([R_NAMES[::-1], *IMAGE]), IMAGE)
