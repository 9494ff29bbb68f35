import numpy as np
import pytest

import gemanrestore as gr

DRAWS = np.random.default_rng(0).normal(size=(12, 30, 2))


@pytest.fixture
def read_texts(tmp_path):
    def write_and_read(*texts):
        paths = [tmp_path / f"{i}.csv" for i in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return gr.read_draws(*paths)

    return write_and_read


def test_write_draws_round_trips_exactly(tmp_path):
    run = gr.mcmc.SamplingResult(DRAWS, ("a,b", "=1+1"), {"diverging": 1.0 * (DRAWS[..., 0] > 2)})
    gr.write_draws(tmp_path / "run.csv", run)
    loaded = gr.read_draws(tmp_path / "run.csv")
    np.testing.assert_array_equal(loaded.draws, DRAWS)
    assert loaded.names == run.names
    assert ",'=1+1," in (tmp_path / "run.csv").read_text()  # a spreadsheet must not evaluate it
    assert loaded.divergences == run.divergences > 0


@pytest.mark.parametrize(
    "texts",
    [
        ["a,b\n1.5,2\n3,4\n", "b,a\n6,5\n8,7\n"],
        ["1.5,2\n3,4\n", "5 6\n7 8\n"],
        ["My run\n\nChain;a;b\nB;5;6\nA;1,5;2\nA;3;4\nB;7;8\n"],
        ['"",".chain",".iteration",".draw","a","b"\n"1",1,2,2,3,4\n"2",1,1,1,1.5,2\n'
         '"3",2,1,3,5,6\n"4",2,2,4,7,8\n'],
        [f"# save_warmup = 1\n# num_warmup = 2\n# thin = 2\nlp__,a,b\n0,9,9\n# Adapted\n{rows}"
         for rows in ("0,1.5,2\n0,3,4\n", "0,5,6\n0,7,8\n")],
        ["chain:2.a,chain:1.a,b_Chain1,b_Chain2\n5,1.5,2,6\n7,3,4,8\n"],
    ],
    ids=["columns swapped", "no header", "spreadsheet", "R", "Stan with warm-up", "wide"],
)  # fmt: skip
def test_read_draws_infers_layout(read_texts, texts):
    assert read_texts(*texts).draws.tolist() == [[[1.5, 2], [3, 4]], [[5, 6], [7, 8]]]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["a\n1\n2\n", "b\n1\n2\n"], "same variables"),
        (["a\n1\n2\n", "a\n1\n2\n3\n"], "equally long"),
        (["chain,a\n1,1\n1,2\n2,3\n"], "equally long"),
        (["draw,a\n1,1\n2,2\n1,3\n2,4\n"], "'chain' column"),
        (["a,a\n1,2\n3,4\n"], "unique name"),
        (["step,chain1,chain2\n1,2,3\n4,5,6\n"], "ambiguous"),
        (["a_chain1,a_chain2,b_chain1\n1,2,3\n4,5,6\n"], "ambiguous"),
        (["a,b\n1,2\n3,4\n5,oops\n"], "line 4"),
    ],
)
def test_read_draws_rejects_invalid_table(read_texts, texts, message):
    with pytest.raises(ValueError, match=message):
        read_texts(*texts)


@pytest.mark.parametrize(
    ("saved_shape", "expected_shape"),
    [
        ((4, 30, 2, 3), (4, 30, 6)),
        ((4, 30), (4, 30, 1)),
        ((30, 4), (1, 30, 4)),
        ((30,), (1, 30, 1)),
    ],
)
def test_read_draws_interprets_npy_shape(tmp_path, saved_shape, expected_shape):
    np.save(tmp_path / "run.npy", np.zeros(saved_shape, np.float32))
    assert gr.read_draws(tmp_path / "run.npy").draws.shape == expected_shape


@pytest.mark.parametrize(
    "array", [np.array([{}]), np.zeros(0), np.zeros((9, 2, 1)), np.array(["a"])]
)
def test_read_draws_rejects_invalid_array(tmp_path, array):
    np.save(tmp_path / "run.npy", array)
    with pytest.raises(ValueError, match=r"run\.npy"):
        gr.read_draws(tmp_path / "run.npy")


def format_stan_csv(columns, **settings):
    settings = {"stan_version_major": 2, "num_warmup": 100, "save_warmup": "false"} | settings
    lines = [f"#   {name} = {value} (Default)" for name, value in settings.items()]
    rows = np.column_stack(np.broadcast_arrays(-1.0, *columns.values())).tolist()
    lines += [",".join(["lp__", *columns]), "# Adaptation terminated"]
    return "\n".join(lines + [",".join(map(str, row)) for row in rows])


NOISE = np.random.default_rng(0).normal(size=1000)
DRIFT = np.linspace(-3, 3, 1000)


@pytest.mark.parametrize("name", ["draw", "iter", "chain", "chain1"])
def test_read_draws_reserves_only_underscore_names_in_stan_csv(read_texts, name):
    permutation = np.random.default_rng(0).permutation(1000)
    run = read_texts(format_stan_csv({"mu": DRIFT, name: permutation, "chain2": NOISE}))
    assert run.names == ("mu", name, "chain2")
    np.testing.assert_array_equal(run["mu"], [DRIFT])
    assert run.summary()["mu"]["rhat"] == pytest.approx(2.125, abs=0.005)


def test_read_draws_does_not_sort_by_fractional_draw_column(read_texts):
    run = read_texts("mu,draw\n1,0.9\n2,0.1\n")
    assert (run.names, run.draws.tolist()) == (("mu", "draw"), [[[1, 0.9], [2, 0.1]]])


@pytest.mark.parametrize(
    ("settings", "draw_count"),
    [
        ({"algorithm": "hmc"}, 900),
        ({"algorithm": "fixed_param"}, 1000),
        ({"sampler_t": "Fixed_param"}, 1000),
    ],
)
def test_read_draws_discards_warmup_only_if_stan_wrote_it(read_texts, settings, draw_count):
    run = read_texts(format_stan_csv({"y": NOISE}, save_warmup="true", **settings))
    np.testing.assert_array_equal(run["y"], [NOISE[-draw_count:]])


def test_read_draws_of_correlation_matrix_is_trustworthy(read_texts):
    run = read_texts(format_stan_csv({"Omega.1.1": 1.0, "Omega.2.1": NOISE / 10}))
    assert run.summary().trustworthy


@pytest.mark.parametrize("setting", ["max_depth", "max_treedepth"])
def test_read_draws_warns_of_maximum_tree_depth(read_texts, setting):
    columns = {"treedepth__": np.resize([7, 8, 8, 8], 1000), "mu": DRIFT}
    warnings = read_texts(format_stan_csv(columns, **{setting: 8})).summary().warnings
    assert "750 of the trajectories reached the maximum tree depth" in warnings[0]
    warnings = read_texts(format_stan_csv(columns, **{setting: 9})).summary().warnings
    assert "tree depth" not in " ".join(warnings)


@pytest.mark.parametrize("name", ["kg/m", "-x", "1", "@a", 'a "b"', "chain1", "σ²", "nan"])
def test_write_draws_round_trips_unusual_name(tmp_path, name):
    gr.write_draws(tmp_path / "run.csv", gr.mcmc.SamplingResult(DRAWS, (name, "chain2")))
    run = gr.read_draws(tmp_path / "run.csv")
    assert run.names == (name, "chain2")
    np.testing.assert_array_equal(run.draws, DRAWS)


@pytest.mark.parametrize(
    "names",
    [
        ("draw", "a"),
        ("a", "Chain"),
        ("a__", "b"),
        (" a", "b"),
        ("a", ""),
        ("1", "2"),
        ("'-x", "a"),
        ("a\nb", "c"),
    ],
)
def test_write_draws_rejects_name_that_would_change(tmp_path, names):
    with pytest.raises(ValueError, match="would not be read back"):
        gr.write_draws(tmp_path / "run.csv", gr.mcmc.SamplingResult(DRAWS, names))
    assert not list(tmp_path.iterdir())
