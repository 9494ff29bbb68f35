import csv
from functools import partial

import numpy as np
import pytest
from scipy import signal, stats

from gemanrestore.diagnostics import autocorrelation, ess, mcse, rhat
from gemanrestore.diagnostics.rank_normalization import compute_normal_scores

SCALE_INVARIANT_STATISTICS = {
    "rhat_rank": rhat,
    "ess_bulk": ess,
    "ess_tail": partial(ess, kind="tail"),
    "ess_mean": partial(ess, kind="mean"),
}
STATISTICS = SCALE_INVARIANT_STATISTICS | {"mcse_mean": mcse}
parametrize_statistic = pytest.mark.parametrize("statistic", STATISTICS.values(), ids=STATISTICS)


def simulate_ar1(phi, shape):
    noise = np.random.default_rng(0).normal(size=shape)
    return signal.lfilter([np.sqrt(1 - phi**2)], [1, -phi], noise, axis=1)


@pytest.mark.parametrize("name", STATISTICS)
def test_statistic_matches_r_posterior(shared_data, name):
    directory = shared_data / "mcmc" / "blocker"
    files = [(directory / f"blocker.{chain}.csv").read_text().splitlines() for chain in (1, 2)]
    rows = [[line for line in lines if line[:1] not in "#l"] for lines in files]
    draws = np.array([np.loadtxt(lines, delimiter=",")[:, 4:] for lines in rows])
    reference = csv.DictReader((directory / "reference_posterior.csv").read_text().splitlines())
    expected = [float(row[name]) for row in reference]
    np.testing.assert_allclose(STATISTICS[name](draws), expected, rtol=1e-6)


@pytest.mark.parametrize("phi", [-0.3, 0, 0.9])
def test_statistics_match_exact_ar1_values(phi):
    draws = simulate_ar1(phi, (4, 60_001))
    exact_ess = draws.size * (1 - phi) / (1 + phi)
    assert ess(draws) == pytest.approx(exact_ess, rel=0.08)
    assert ess(draws, "mean") == pytest.approx(exact_ess, rel=0.08)
    assert mcse(draws) == pytest.approx(exact_ess**-0.5, rel=0.05)
    np.testing.assert_allclose(autocorrelation(draws, 5), [phi ** np.arange(6)] * 4, atol=0.02)


def test_rhat_detects_shift_scale_and_drift():
    draws = simulate_ar1(0, (4, 1000))
    assert rhat(draws) < 1.01
    assert rhat(draws + np.c_[[0, 0, 0, 1]]) > 1.05
    assert rhat(draws * np.c_[[1, 1, 1, 3]]) > 1.05
    assert rhat(draws[0] + np.linspace(0, 2, 1000)) > 1.05


def test_rhat_is_large_for_one_constant_chain():
    draws = simulate_ar1(0, (4, 1000))
    draws[3] = 0
    # The folded draws of the constant chain take the lowest quarter of the ranks.
    lowest, quartile = stats.norm.ppf(0.125), stats.norm.ppf(0.25)
    others = stats.truncnorm(quartile, np.inf)
    between = np.var([lowest] * 2 + [others.mean()] * 6, ddof=1)
    assert rhat(draws) == pytest.approx(np.sqrt(1 + between / (0.75 * others.var())), rel=0.01)


@pytest.mark.parametrize("values", [[0.1, 0.2], [1, 1, 1, 2], [-5, 0.3, 7]])
@pytest.mark.parametrize("draw_count", [4, 37, 1000])
def test_rhat_is_infinite_for_chains_constant_at_different_values(values, draw_count):
    assert rhat(np.c_[values] * np.ones(draw_count)) == np.inf


def test_ess_is_capped_for_antithetic_chains():
    assert ess(simulate_ar1(-0.9, (4, 1000))) == pytest.approx(4000 * np.log10(4000))


@pytest.mark.parametrize("decimals", [0, 15])
def test_normal_scores_match_scipy(decimals):
    x = simulate_ar1(0, (3, 2, 50)).round(decimals)
    ranks = stats.rankdata(x.reshape(3, -1), axis=1).reshape(x.shape)
    np.testing.assert_allclose(
        compute_normal_scores(x), stats.norm.ppf((ranks - 0.375) / 100.25), atol=1e-12
    )


@pytest.mark.parametrize("scale", [1e-300, 1e-20, 1e300])
def test_statistics_are_scale_invariant(scale):
    draws = simulate_ar1(0.5, (4, 200))
    for statistic in SCALE_INVARIANT_STATISTICS.values():
        assert statistic(draws * scale) == pytest.approx(statistic(draws), rel=1e-4)
    assert mcse(draws * scale) / scale == pytest.approx(mcse(draws))
    np.testing.assert_allclose(autocorrelation(draws * scale), autocorrelation(draws), atol=1e-12)


@parametrize_statistic
def test_statistic_is_nan_for_constant_short_or_nonfinite_draws(statistic):
    draws = simulate_ar1(0, (4, 100, 5))
    draws[..., 0] = 0.1
    draws[2, :, 1] = 0.1  # one constant chain does not
    draws[0, 7, 2:4] = np.nan, np.inf
    assert np.isnan(statistic(draws)).tolist() == [True, False, True, True, False]
    assert np.isnan(statistic(draws[:, :3, 4]))


def test_autocorrelation_is_nan_for_constant_chain():
    rho = autocorrelation([[0.1] * 7, range(7)])
    assert np.isnan(rho[0]).all()
    assert rho[1, 0] == 1


@parametrize_statistic
def test_statistic_treats_variables_independently(statistic):
    draws = simulate_ar1(0.5, (3, 1001, 5, 10))
    assert statistic(draws).shape == (5, 10)
    assert statistic(draws)[4, 7] == pytest.approx(statistic(draws[..., 4, 7]))


@parametrize_statistic
def test_statistic_accepts_booleans(statistic):
    draws = np.random.default_rng(0).permutation(4000).reshape(4, 1000) % 2 == 0
    assert np.isfinite(statistic(draws))


@pytest.mark.parametrize("draws", [1.0, [], [["a"] * 9], np.ones((2, 9), complex)])
def test_rhat_rejects_invalid_draws(draws):
    with pytest.raises(ValueError, match="draws must "):
        rhat(draws)
