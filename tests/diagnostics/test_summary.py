import numpy as np
import pytest

from gemanrestore.diagnostics import summarise

DRAWS = np.random.default_rng(0).normal(size=(4, 500, 2))


def test_summarise_matches_numpy():
    summary = summarise(DRAWS, ["a", "b"])
    x = DRAWS[..., 1]
    expected = [x.mean(), x.std(ddof=1), *np.quantile(x, [0.05, 0.5, 0.95])]
    assert list(summary["b"].values())[:5] == pytest.approx(expected)
    assert summary.trustworthy
    assert summary.to_dict()["variables"]["b"] == summary["b"]


@pytest.mark.parametrize(
    ("second_variable", "message"),
    [
        (DRAWS[..., 1] + np.c_[[0, 0, 0, 9]], "disagree on b:"),
        (DRAWS[:, :50, 1].repeat(10, axis=1), "Too few effective draws of b:"),
        (DRAWS[..., 1] * np.c_[[1, 1, 1, 0]], "is constant in b."),
        (np.ones((4, 500)) * np.c_[[1, 1, 1, 2]], "disagree on b: R-hat reaches inf"),
        (np.where(DRAWS[..., 1] > 3, np.inf, 0), "draws of b are NaN, infinite or masked"),
    ],
)
def test_summarise_warning_names_variable(second_variable, message):
    summary = summarise(np.dstack([DRAWS[..., 0], second_variable]), ["a", "b"])
    assert message in " ".join(summary.warnings)
    assert "do not trust" in str(summary)


def test_summarise_accepts_fixed_variable_unless_all_are_fixed():
    assert summarise(np.dstack([DRAWS, np.ones((4, 500))])).trustworthy
    assert "is constant in x[0], x[1]" in summarise(np.ones((4, 500, 2))).warnings[0]


@pytest.mark.parametrize("draw_count", [1, 9])
def test_summarise_warns_of_short_chains(draw_count):
    assert "too short" in str(summarise(DRAWS[:1, :draw_count]))


@pytest.mark.parametrize(("centre", "std"), [(1e6, 1e-3), (0, 1e-30), (1e12, 1e9), (5, 1e3)])
def test_summary_table_shows_significant_digits(centre, std):
    summary = summarise(centre + std * DRAWS[..., 0])
    printed = float(str(summary).splitlines()[3].split()[1])
    assert printed == pytest.approx(summary.mean[0], abs=std / 100, rel=0)


def test_summarise_names_array_elements_by_index():
    assert summarise(DRAWS.reshape(4, 250, 2, 2)).names == ("x[0,0]", "x[0,1]", "x[1,0]", "x[1,1]")
