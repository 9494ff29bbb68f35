import numpy as np
import pytest

from gemanrestore.diagnostics import autocorrelation, ess, rhat, summarise

DRAWS = np.random.default_rng(0).normal(size=(4, 300, 2)) + np.c_[[0, 0, 0, 1]][..., None]


@pytest.fixture
def frame():
    pandas = pytest.importorskip("pandas")
    index = pandas.MultiIndex.from_product([range(4), range(300)], names=["chain", "draw"])
    return pandas.DataFrame(DRAWS.reshape(-1, 2), index, ["a", "b"])


@pytest.mark.parametrize("convert", [lambda draws: draws, list], ids=["array", "list of chains"])
def test_masked_draws_are_not_data(convert):
    draws = np.ma.array(DRAWS.copy())
    draws[1, 7, 0] = np.ma.masked
    summary = summarise(convert(draws), ["a", "b"])
    assert np.isnan(summary["a"]["mean"]) and "draws of a are NaN" in summary.warnings[0]
    np.testing.assert_allclose(rhat(convert(draws)), [np.nan, rhat(DRAWS[..., 1])])


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.reset_index().sample(frac=1, random_state=0),
        lambda frame: frame.droplevel("draw").convert_dtypes(),
    ],
    ids=["index", "shuffled columns", "nullable"],
)
def test_data_frame_is_arranged_by_chain(frame, convert):
    assert summarise(convert(frame)).to_dict() == summarise(DRAWS, ["a", "b"]).to_dict()
    np.testing.assert_array_equal(autocorrelation(convert(frame), 3), autocorrelation(DRAWS, 3))


def test_data_frame_without_chain_column_is_one_chain(frame):
    np.testing.assert_array_equal(ess(frame.loc[0]), ess(DRAWS[:1]))


def test_data_frame_of_chains_is_one_variable(frame):
    chains = frame["a"].unstack()  # a row for each chain
    for draws in (chains, chains.T.add_prefix("chain"), frame["a"]):
        np.testing.assert_allclose(rhat(draws), rhat(DRAWS[..., 0]))


def test_data_frame_with_text_column_is_rejected(frame):
    with pytest.raises(ValueError, match="column 'model'"):
        rhat(frame.assign(model="first"))


def test_data_array_is_transposed_by_dimension_names():
    xarray = pytest.importorskip("xarray")
    draws = xarray.DataArray(DRAWS.T, dims=["variable", "draw", "chain"])
    np.testing.assert_allclose(rhat(draws), rhat(DRAWS))
