import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gemanrestore._utils.formatting import format_csv
from gemanrestore.files import tables
from gemanrestore.files.tables import parse_table, read_table, write_csv

MATRIX = [[0.5, 0.25, 0.25], [0, 1, 0], [0.1, 0.2, 0.7]]
PLAIN_CSV = "0.5,0.25,0.25\n0,1,0\n0.1,0.2,0.7\n"
NAMES = ("a", "b", "c")


def format_named_table(header_line, names=NAMES, separator=","):
    rows = [f"{name},{row}" for name, row in zip(names, PLAIN_CSV.split(), strict=True)]
    return "\n".join([header_line, *rows]).replace(",", separator)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\n\n"])
@pytest.mark.parametrize(
    "title", ["", "\ufeff", "Chain\n", "The chain of week 3, 2024\n\n", "# x\n"]
)
@pytest.mark.parametrize(
    "text",
    [
        PLAIN_CSV,
        PLAIN_CSV.replace(",", ", "),
        PLAIN_CSV.replace(",", "   "),
        PLAIN_CSV.replace(",", "\t"),
        PLAIN_CSV.replace(",", ";").replace(".", ","),
        PLAIN_CSV.replace(",", " ").replace(".", ","),
        PLAIN_CSV.replace("\n", ",,\n") + ",,,,\n",
        ",0.5,0.25,0.25\n,0,1,0\n,0.1,0.2,0.7\n",
        '"0,5","0,25","0,25"\n0,1,0\n"0,1","0,2","0,7"',
        "1/2 25% 2.5e-1\n# between\n0 1 0\n1/10 1/5 7/10",
    ],
)
def test_parse_table_is_independent_of_dialect(text, title, newline):
    table = parse_table((title + text).replace("\n", newline))
    assert table.parse_numbers().tolist() == MATRIX
    assert (table.header, table.row_names, table.shape) == (None, None, (3, 3))


@pytest.mark.parametrize("title", ["", "Chain,,,\n", "Week three\n"])
@pytest.mark.parametrize(
    ("text", "header", "row_names"),
    [
        ("a,b,c\n" + PLAIN_CSV, NAMES, None),
        (format_named_table(""), None, NAMES),
        (format_named_table(",a,b,c"), NAMES, NAMES),
        (format_named_table("from,a,b,c", separator=";"), NAMES, NAMES),
        (format_named_table("a,b,c", separator=" "), NAMES, NAMES),
        (format_named_table(",0,1,2", "012"), tuple("012"), tuple("012")),
        (format_named_table("state,1,2,3", "123"), tuple("123"), tuple("123")),
        (format_named_table('"a","b","c"', ['"1"', '"2"', '"3"'], " "), NAMES, tuple("123")),
    ],
)
def test_parse_table_finds_header_and_row_names(title, text, header, row_names):
    table = parse_table(title + text)
    assert (table.header, table.row_names) == (header, row_names)
    assert table.parse_numbers().tolist() == MATRIX


def test_parsed_table_finds_columns_ignoring_case():
    table = parse_table(
        'Students;;;\n\nHome Campus;Age;Result;Note\n"North; upper";19,5;Pass;"two\nlines"\n'
        "South;;Fail;\n#3;21;Pass;\n"
    )
    assert table.get_text("home_campus") == ["North; upper", "South", "#3"]
    assert table.get_text("NOTE") == ["two lines", "", ""]
    np.testing.assert_equal(table.parse_numbers(["age"], missing=True), [[19.5], [np.nan], [21]])
    with pytest.raises(ValueError, match="line 6, column 'Age': the cell is empty"):
        table.parse_numbers(["age"])
    with pytest.raises(ValueError, match="no column named 'sex'; its columns are Home Campus, Age"):
        table.get_text("sex")


@pytest.mark.parametrize("text", ["x\n0.5\n1.05\n2\n", "x\n0,5\n1,05\n2\n", "0.5\n1.05\n2"])
def test_parse_table_reads_single_column(text):
    assert parse_table(text).parse_numbers().tolist() == [[0.5], [1.05], [2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n,,\n# nothing\n", "is empty"),
        ("1,2,3\n\n4,5\n6,7,8\n9,1,2", "line 3: this row has 2 cells where the others have 3"),
        ("1,2\n3,4,5\n6,7,8", "line 1: this row has 2 cells"),
        ("1 2\n3 4\n5 6\n7 8 9", "line 4: this row has 3 cells"),
        ("1,2,x\n3,4,5", "line 1, column 3: 'x' is not a number"),
        ("1,2\n3,4\n#REF!,5\n6,7\n8,9", "line 3, column 1: '#REF!'"),
        ("0.5 0.5\n0.2,0.8\n0.3,0.7", "line 1: this row has 1 cells"),
        ("a,b\n1.5,\n2.5,\n4,", "line 2, column 'b': the cell is empty"),
        (",x\na,1\nb,2\nTotal,3", "line 4: remove this row of totals"),
        ("a,b,c\n1,2,3\n,4,5\n,6,7", "line 3, column 'a': the cell is empty"),
        ("1,2\n3,1/0", "'1/0' is not a number"),
        ("1,234\t12\n5\t2,000", "line 1: '1,234' could have a decimal mark or a thousands"),
        ("1.234;0,5\n5;2", "'1.234' could have"),
        ("x\n0,5\n1,25\n3,5", "line 2: '0,5' could be one number or two"),
        ("1\0,\0002", "not UTF-8"),
    ],
)
def test_parse_table_error_names_cause(text, message):
    with pytest.raises(ValueError, match=message):
        parse_table(text).parse_numbers()


def test_read_table_rejects_utf16_and_oversized_file(tmp_path, monkeypatch):
    path = tmp_path / "t.csv"
    path.write_text(PLAIN_CSV, encoding="utf-16")
    with pytest.raises(ValueError, match="not UTF-8"):
        read_table(path)
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 10)
    with pytest.raises(ValueError, match="over the limit"):
        read_table(path)


def test_write_csv_round_trips_floats(tmp_path):
    values = np.random.default_rng(0).normal(size=(2500, 50))
    write_csv(tmp_path / "t.csv", values)
    np.testing.assert_array_equal(read_table(tmp_path / "t.csv").parse_numbers(), values)


def test_format_csv_escapes_formulas():
    text = format_csv([["=A1", " +x", "@x", "-1+1", "-1.5", -2]])
    assert text == "'=A1,' +x,'@x,'-1+1,-1.5,-2\n"


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*'01,;\t \n\n".#/a-%', "0,5", "1,234", "NA"]), max_size=30))
def test_parse_table_raises_only_value_error(tokens):
    with contextlib.suppress(ValueError):
        table = parse_table("".join(tokens))
        assert table.row_names is None or len(table.row_names) == table.shape[0]
        assert table.parse_numbers(missing=True).shape == table.shape


def test_read_table_reads_public_data(shared_data):
    stan = read_table(shared_data / "mcmc/blocker/blocker.1.csv")
    assert stan.header[0] == "lp__"
    assert stan.parse_numbers()[0, 0] == -5922.44
    students = read_table(shared_data / "dropout/oulad_students.csv")
    assert len(students.get_text("Region")) == 32593
