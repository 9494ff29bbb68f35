import math

import numpy as np
import pytest
from exact_distributions import EXERCISE_FORMULA
from scipy import special

from gemanrestore.mcmc import Formula, normalize_density
from gemanrestore.mcmc.formula.parser import FUNCTIONS

GRID = np.linspace(-2.45, 2.55, 21)
REFERENCE_FUNCTIONS = {
    "ln": np.log,
    "erf": special.erf,
    "gamma": special.gamma,
    "lgamma": special.gammaln,
}


def evaluate_on_grid(text):
    return Formula(text, log=True)(GRID[:, None])


@pytest.mark.parametrize("name", sorted(set(FUNCTIONS) - {"min", "max", "where"}))
@np.errstate(invalid="ignore")
def test_formula_functions_match_numpy(name):
    expected = (REFERENCE_FUNCTIONS.get(name) or getattr(np, name))(GRID)
    np.testing.assert_allclose(evaluate_on_grid(f"{name}(x)"), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2/2 + 2^-x - +x**3", -(GRID**2) / 2 + 2**-GRID - GRID**3),
        ("2^x^2", 2 ** (GRID**2)),
        ("min(x, 1) - max(x, 0)", np.minimum(GRID, 1) - np.maximum(GRID, 0)),
        ("where(x > 0, x, -inf)", np.where(GRID > 0, GRID, -np.inf)),
        ("(0 < x <= 1) + 2*(x >= 2)", ((GRID > 0) & (GRID <= 1)) + 2 * (GRID >= 2)),
        ("x < -1 or x > 0 and x < 1", (GRID < -1) | (GRID > 0) & (GRID < 1)),
        ("(x > 0) * sqrt(x) / log(x + 1)", (GRID > 0) * abs(GRID) ** 0.5 / np.log1p(abs(GRID))),
        (" \N{MINUS SIGN}x² · π\n+ COS(x) / e", -(GRID**2) * np.pi + np.cos(GRID) / np.e),
    ],
)
def test_formula_operators_match_numpy(text, expected):
    np.testing.assert_allclose(evaluate_on_grid(text), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        ("exp(-x^2/2) + 3*exp(-(x - 1)^2/2)", 1000, math.log(3) - 999**2 / 2),
        ("e^(-x^2/2)", 1000, -500_000),
        ("x^3000 * (1 - x)^2000", 0.5, 5000 * math.log(0.5)),
        ("1/cosh(x)", -1000, math.log(2) - 1000),
    ],
)
def test_formula_does_not_underflow(text, x, expected):
    assert Formula(text)(x) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("operator", "expected"), [("+", 2000), ("-", -1998), ("*", 1)])
def test_formula_accepts_long_flat_chain(operator, expected):
    assert Formula(operator.join("x" * 2000), log=True)(1) == expected


def test_formula_orders_variables():
    assert Formula("z + x10 + x2 + y").variables == ("x2", "x10", "y", "z")
    assert Formula("mu - 2*sigma", log=True, variables="sigma, mu")([1, 10]) == 8
    with pytest.raises(ValueError, match="'tau' must be"):
        Formula("mu", variables=["mu", "tau"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("print(x)", "not a function"),
        ("np.exp(x)", "not a function"),
        ("x(1 - x)", r"is a \* missing"),
        ("x.real", "may not contain"),
        ("x[0]", "may not contain"),
        ("'x'", "may not contain"),
        ("lambda: x", "may not contain"),
        ("exp(x, out=x)", "may not contain"),
        ("x % 2", "may not contain"),
        ("x == 1", "may not contain"),
        ("1j * x", "may not contain"),
        ("a * x", "unknown name 'a'"),
        ("exp * x", "unknown name 'exp'"),
        ("exp(x, 2)", "takes 1 argument"),
        ("(1 + 0,5*x)", "unexpected comma"),
        ("2x", "character 1, '2x': no operator after a number"),
        ("x^2 + cos(3x)", r"character 11, '3x\)'.* as in 0.5\*cos\(3\*x\)"),
        ("1 + 0.5cos3x", "character 7, '5cos3x': no operator"),
        ("0.5*cos3x", r"unknown name 'cos3x'.* as in 0.5\*cos\(3\*x\)"),
        ("x² * (1 - x", "character 6.*never closed"),
        ("x # + 1", "cannot parse"),
        ("", "cannot parse"),
        ("3", "no variable"),
        pytest.param("-" * 3000 + "x", "too deeply", id="deep"),
        pytest.param("9" * 400 + "*x", "too large", id="large"),
        pytest.param("x" * 5000, "at most", id="long"),
    ],
)
def test_formula_rejects_other_syntax(text, message):
    with pytest.raises(ValueError, match=message):
        Formula(text)


def test_find_starts_finds_distant_support():
    starts = Formula("(500 < x < 510) * (y < 0) * exp(y)").find_starts(3, rng=0)
    assert ((starts > [500, -np.inf]) & (starts < [510, 0])).all()
    with pytest.raises(ValueError, match="no point"):
        Formula("-x^2").find_starts(rng=0)


def test_normalize_density_matches_exact_values():
    formula = Formula(EXERCISE_FORMULA)
    for log_density in (formula, lambda x: math.log(math.exp(formula(x)))):
        exact = normalize_density(log_density, [-1, 2])
        assert math.exp(exact.log_constant) == pytest.approx(2.520551337044, rel=1e-6)
        assert exact.variance == pytest.approx(0.950285653828, rel=1e-6)
    cauchy = normalize_density(Formula("1/(1 + x^2)"), [-3, 3])
    assert cauchy.compute_quantile(0.75) == pytest.approx(1, abs=1e-4)
    with pytest.raises(ValueError, match="infinite"):
        normalize_density(Formula("1/(1 + abs(x))"), [-3, 3])
