import numpy as np
import pytest
from scipy import sparse

from gemanrestore import MarkovChain
from gemanrestore.files import parse_chain, parse_start, parse_weights, read_chain

MATRIX = [[0.25, 0.75], [0, 1]]


@pytest.mark.parametrize(
    "text",
    [
        "[[1/4, 3/4], [0, 1]]",
        "[[1 / 4,3 / 4],[0,1],]",
        "P = np.array([[0.25, 0.75],\n  [0.  , 1.  ]])",
        "[[0.25 0.75]\n [0.   1.  ]]",
        "((.25, .75), (0, 1))",
        "{{25%, 75%}, {0, 100%}}",
        "[0.25 0.75; 0 1];",
        "0.25,0.75;0,1",
        "0,25 0,75; 0 1",
        "[[0,25; 0,75]; [0; 1]]",
        "0,25;0,75\r\n0;1\r\n",
        "My chain\n\n2.5e-1\t7.5E-1\n\n0\t1\n",
        ",0,1\n0,0.25,0.75\n1,0,1\n",
    ],
)
def test_parse_chain_accepts_matrix_formats(text):
    chain = parse_chain(text)
    assert chain.matrix.tolist() == MATRIX and list(chain.states) == [0, 1]


@pytest.mark.parametrize(
    "text",
    [
        "sun,rain\n1/4,3/4\n0,1",
        "sun,1/4,3/4\nrain,0,1",
        "from/to;sun;rain\nsun;0,25;0,75\nrain;0;1",
        ",Rain,Sun\nsun,3/4,1/4\nrain,1,0",
        ",to sun,to rain\nsun,1/4,3/4\nrain,0,1",
        ",to rain,to sun\nsun,3/4,1/4\nrain,1,0",
        ",rain_next,sun_next\nsun,3/4,1/4\nrain,1,0",
        ",V1,V2\nsun,1/4,3/4\nrain,0,1",
    ],
)
def test_parse_chain_reads_state_names(text):
    chain = parse_chain(text)
    assert chain.matrix.tolist() == MATRIX and chain.states == ("sun", "rain")


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    "template",
    [
        ",{0},{1}\n{0},0.25,0.75\n{1},0,1",
        "Title\n\nfrom,{1},{0}\n{0},0.75,0.25\n{1},1,0",
        '"","{0}","{1}"\n"{0}",0.25,0.75\n"{1}",0,1',
        "{0},{1}\n0.25,0.75\n0,1",
        "{0},0.25,0.75\n{1},0,1",
    ],
)
@pytest.mark.parametrize(
    "states", [(-1, 1), (2, 1), (10, 20), ("00", "01"), ("1", "01"), ("NA", "EU"), ("EU", "NA")]
)
def test_parse_chain_reads_names_that_look_like_data(states, template, separator):
    chain = parse_chain(template.format(*states).replace(",", separator))
    assert chain.matrix.tolist() == MATRIX and chain.states == states
    assert [parse_start(str(state), chain) for state in states] == list(states)


def test_parse_chain_matches_float_row_names_to_integer_header():
    assert parse_chain(",2,1\n1.0,0.75,0.25\n2.0,1,0").matrix.tolist() == MATRIX


def test_parse_chain_reads_numeric_header():
    assert parse_chain("1,2\n0.25,0.75\n0,1").states == (1, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("[]", "empty"),
        ("[[", "bracket"),
        ("[[0.5, 0.5], [1]]", "ragged"),
        ("[[1], [0.5, 0.5]]", "ragged"),
        ("[[0, 1], [1, 0], [1, 0]]", "square"),
        ("0.5, 0.5\n1", "ragged|cells"),
        ("[[1, 0], [], [0, 1]]", "row 1: there are no numbers"),
        ("[[1, 0], 5, [0, 1]]", "'5' outside"),
        ("[[1, 0], [1/0, 1]]", "'1/0' is not a number"),
        ("[[1, 0], [0, 2-1]]", "'2-1' is not a number"),
        ("[[1, 0], [0, 1]", "bracket"),
        ("[[print('run'), 0], [0, 1]]", "outside the brackets"),
        (",a,b\nb,1,0\nc,0,1", "same labels, each once; got \\[b, c\\] and \\[a, b\\]"),
        (",-1,1\n-1,1,0\n2,0,1", "must have the same labels"),
        ("0,1\n0.5,0.5\n1,0", "square"),
        ("0,0.5,0.5\n1,0,0", "square"),
        (",0.5\n0.25,0.75", "the cell is empty"),
        ("0.5,NA\n0.5,0.5", "'NA' is not a number"),
        ("a,a\n1,0\n0,1", "two states are named 'a'"),
    ],
)
def test_parse_chain_rejects_invalid_text(text, message):
    with pytest.raises(ValueError, match=message):
        parse_chain(text)


def test_read_chain_reads_each_file_format(tmp_path):
    np.save(tmp_path / "p.npy", np.float32(MATRIX))
    sparse.save_npz(tmp_path / "p.npz", sparse.csr_array(MATRIX))
    np.savetxt(tmp_path / "p.txt", MATRIX)
    (tmp_path / "p.json").write_text(str(MATRIX), encoding="utf-8-sig")
    for path in tmp_path.iterdir():
        assert read_chain(path).graph.toarray().tolist() == MATRIX


@pytest.mark.parametrize("name", ["p.npy", "p.npz"])
@pytest.mark.parametrize("content", [b"", b"1,0\n0,1", b"PK\x03\x04"])
def test_read_chain_rejects_corrupt_binary_file(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match="not a matrix"):
        read_chain(tmp_path / name)


@pytest.mark.parametrize("text", ["0.5,2", "[1/2, 2]", "0,5;2", "0,5 2", "1 / 2 2", " 50%, 2 "])
def test_parse_weights_accepts_number_formats(text):
    assert parse_weights(text).tolist() == [0.5, 2]


def test_parse_weights_accepts_irregular_spacing():
    assert parse_weights("1,2, 3,4").tolist() == [1, 2, 3, 4]


def test_parse_start_reads_states_and_distributions():
    labelled = MarkovChain(MATRIX, ["Sun", "light rain"])
    assert parse_start("sun", labelled) == "Sun"
    assert parse_start(" Light rain", labelled) == "light rain"
    assert parse_start("1/2, 1/2", labelled).tolist() == [0.5, 0.5]
    assert parse_start("1", MarkovChain(MATRIX)) == 1
    assert parse_start("2", MarkovChain(MATRIX, [1, 2])) == 2
