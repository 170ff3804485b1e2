import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inference.checks import compute_summary
from inference.oracles import evaluate_formula

from powerpost.errors import PowerpostError
from powerpost.model import families
from powerpost.model.expression import evaluate_expression
from powerpost.model.notation import parse_distribution
from powerpost.model.parser import parse_expression
from powerpost.stats.power_selection import parse_power_rule

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=300)
TOKENS = [
    *families.NAMES, "mixture", "exp", "log", "sqrt", "logistic", "coarsened", "alpha", "loc", "scale",
    "rate", "t", "λ", "0", "1", "2.5", "1e308", "1e-320", *"((()))+-*/^,,=. '[]<`", "**",
    "truncated", " and ", "not ", "==", "'a'", "__import__",
]  # fmt: skip
ARITHMETIC = st.recursive(
    st.sampled_from(["t", "t", "1", "2", "0.5", "0", "1e9"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["+", "-", "*", "/", "**"]), inner)
        | st.builds("{}({})".format, st.sampled_from(["exp", "log", "sqrt", "logistic", "-"]), inner)
    ),
    max_leaves=5,
)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2*3", 7), ("1 + 2^3", 9), ("2**3**2", 512), ("-2^2", -4), ("2^-1", 0.5), ("8/4/2", 1),
        ("1 - 2 - 3", -4), ("(1 + 2) * 3", 9), ("1_000.5e-1", 100.05), (".5 + 2.", 2.5), ("3 − 2 × 2", -1),
        ("(2 > 1) + (2 <= 1) + abs(-2) + cos(0)", 4), ("1 < 2 and not 1 == 2 or 0", 1),
        ("normal_cdf(0)", 0.5),
        ("lambda + λ", 6), ("exp(log(sqrt(16)))", 4), ("logistic(1)", 1 / (1 + math.exp(-1))),
    ],
)  # fmt: skip
def test_expression_evaluates_to_the_expected_value(text, value):
    assert evaluate_expression(parse_expression(text), {"lambda": np.float64(3)}) == pytest.approx(value)


@pytest.mark.parametrize(
    "formula",
    [
        "bernoulli(exp(t) / (1 + exp(t)))", "bernoulli(1 / (exp(-t) + 1))", "bernoulli(1 - logistic(t))",
        "bernoulli(t / (t + 3))", "bernoulli(3 / (t + 3))", "bernoulli(1 - exp(-t))",
        "bernoulli(t / (t + t))",
        "normal(4 * exp(t) / (1 + exp(t)), sqrt(exp(t)))", "exponential(scale=exp(t))",
        "normal(exp(t) * exp(2*t) / (exp(2*t) + exp(-t)), 1)", "normal(-t / (-t + 9), 1)",
    ],
)  # fmt: skip
def test_rewriting_against_overflow_keeps_the_value(formula):
    t = np.array([0.1, 1.0, 4.0])
    result = parse_distribution(formula).compute_log_density(np.ones(3), {"t": t})
    np.testing.assert_allclose(result, evaluate_formula(formula, t=t).compute_log_density(1))


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("normal(0, 2)", "normal(loc=0, scale=2)"),
        ("Normal(sd=2, mean=0)", "normal(loc=0, scale=2)"),
        ("gaussian(μ=0, σ=2)", "normal(loc=0, scale=2)"),
        ("N(0, 1)", "normal(loc=0, scale=1)"),
        ("N(mean=0, sd=2)", "normal(loc=0, scale=2)"),
        ("negative_binomial(size=2, mu=3)", "negative_binomial(mean=3, shape=2)"),
        ("gamma(3, rate=2)", "gamma(shape=3, rate=2)"),
        ("mixture(poisson(1), poisson(2))", "mixture(0.5 * poisson(1), poisson(2) * 0.5)"),
    ],
)
def test_spellings_of_one_distribution(short, long):
    assert parse_distribution(short) == parse_distribution(long)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gamma(3, 2)", r"gamma\(shape=3, rate=2\) or gamma\(shape=3, scale=2\)"),
        ("exponential(2)", r"exponential\(rate=2\) or exponential\(scale=2\)"),
        ("gamma(alpha=3, beta=2)", r"gamma\(shape=3, rate=2\) or gamma\(shape=3, scale=2\)"),
        ("N(0, 4)", r"normal\(loc=0, scale=2\) for a variance or normal\(loc=0, scale=4\)"),
        ("N(a + b*x, s^2)", r"normal\(loc=a \+ \(b \* x\), scale=sqrt"),
        ("lognormal(mean=10, sd=2)", r"mu=10, sigma=2\) .* or lognormal\(mu=2.28297, sigma=0.198042\)"),
        ("lognormal(0, sd=s)", r"lognormal\(mu=0, sigma=s\)"),
        ("student_t(4, 0, sd=2)", r"scale=2\) .* or student_t\(df=4, loc=0, scale=1.41421\)"),
        ("weibull(k=2, λ=4)", r"scale=4\) .* or weibull\(shape=2, scale=0.5\)"),
        ("negative_binomial(4, 0.5)", r"\(n=4, p=0.5\) or negative_binomial\(mean=4, shape=0.5\)"),
        ("negative_binomial(mu=m, theta=t)", r"p=t\) or negative_binomial\(mean=m, shape=t\)"),
        ("negative_binomial(mean=-1, shape=2)", "mean of negative_binomial must be positive"),
        ("triangular(0, 2, 1)", "high − mode"),
        ("truncated(normal(0, 1), low=2, high=1)", "high − low"),
        ("truncated(beta(1, 1), low=2)", "no probability"),
        ("truncated(normal(0, 1), 0)", "named bounds"),
        ("normal('a', 1)", "not compared with a column"),
        ("normal(a[x + 1], 1)", "one column or level"),
        ("normol(0, 1)", "did you mean `normal`"),
        ("normal(0)", "lacks its scale"),
        ("normal(0, 1, 2)", "too many"),
        ("normal(0, scal=1)", "did you mean `scale`"),
        ("normal(0, 1, sd=2)", "twice"),
        ("normal(loc=0, 1)", "keyword=value"),
        ("normal(0, -1)", "must be positive"),
        ("normal(tan(t), 1)", "`tan` is not a function"),
        ("normal(0, 1", "unexpected end"),
        ("normal(2t, 1)", "unexpected `t`"),
        ("normal(1e999, 1)", "too large"),
        ("uniform(2, 1)", "high − low"),
        ("binomial(2.5, 0.5)", "whole number"),
        ("mixture(0.5 * normal(0, 1), 0.4 * normal(1, 1))", "sum of a mixture's weights"),
        ("mixture(poisson(1), normal(0, 1))", "cannot join"),
        pytest.param("normal(" + "(" * 400 + "1" + ")" * 400 + ", 1)", "levels", id="deep"),
        pytest.param("normal(" + "1+" * 450 + "1, 1)", "levels", id="long"),
    ],
)
def test_invalid_distribution_names_the_cause(text, message):
    with pytest.raises(PowerpostError, match=message):
        parse_distribution(text)


@pytest.mark.parametrize(
    "code", ["open({!r}, 'w')", "__import__('pathlib').Path({!r}).touch()", "[open({!r}, 'w') for t in (1,)]"]
)
def test_a_spec_cannot_run_code(code, tmp_path):
    target = tmp_path / "made"
    with pytest.raises(PowerpostError, match=r"model\.likelihood"):
        compute_summary(f"normal({code.format(str(target))}, t)", {"t": "halfnormal(1)"})
    assert not target.exists()


@SEEDED
@given(st.text(max_size=40) | st.lists(st.sampled_from(TOKENS), max_size=14).map("".join))
def test_any_text_parses_or_raises_with_a_remedy(text):
    for parse in (parse_distribution, parse_power_rule):
        try:
            assert parse(text) is not None
        except PowerpostError as error:
            assert "; " in str(error)


@settings(SEEDED, max_examples=150)
@given(st.sampled_from(families.NAMES), st.lists(ARITHMETIC, min_size=3, max_size=3), st.booleans())
def test_any_likelihood_gives_a_posterior_or_a_located_error(name, expressions, is_positive):
    arguments = ", ".join(map("=".join, zip(families.get_family(name).arguments, expressions, strict=False)))
    data = [0.2, 0.7] if name == "beta" else [1, 1]
    try:
        result = compute_summary(
            f"{name}({arguments})", {"t": "halfnormal(1)" if is_positive else "normal(0, 1)"}, data
        )
    except PowerpostError as error:
        assert all(diagnostic.key for diagnostic in error.problems)
    else:
        parameter = result["posteriors"][0]["parameters"]["t"]
        assert parameter["interval"][0] <= parameter["median"] <= parameter["interval"][1]
