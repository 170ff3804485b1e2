from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import powerpost
from powerpost.analysis.models import build_model
from powerpost.errors import PowerpostError, create_input_error
from powerpost.model.arrays import OBSERVED
from powerpost.model.condition import parse_condition
from powerpost.spec.schema import ModelTable

LEVELS = {"county": ("Aitkin", "Anoka", "Blue Earth"), "region": ("north", "south"), "year": ("1990", "2000")}
COLUMNS = {
    OBSERVED: np.array([0.5, 1.0, 2.0, 1.5]),
    "county": np.array([2, 0, 1, 0]),
    "region": np.array([1.0, 0, 0, 0]),
    "year": np.array([0, 1, 1, 0]),
    "floor": np.array([0.0, 1, 1, 0]),
    "uranium": np.array([0.3, -1, 2, -1]),
}
HIERARCHY = {"a": "normal(mu, tau)", "mu": "normal(0, 5)", "tau": "halfnormal(2)"}


def create_model(likelihood, priors, constants=None, derived=None, levels=LEVELS, columns=COLUMNS):
    model = build_model(ModelTable(likelihood=likelihood, prior=priors), constants, derived)
    model = model.bind_levels(levels, columns)
    model.validate_data(columns, lambda row, message: create_input_error(message, "data", row))
    return model


def test_a_hierarchy_expands_to_scalars_with_the_joint_density():
    priors = HIERARCHY | {"tau": "halfnormal(width)", "b": "truncated(normal(0, 5), high=0)"}
    derived = {"gap": "a['Aitkin'] - a[Anoka]", "double": "2*gap", "odds": "exp(a[county])"}
    model = create_model("normal(a[county] + b*floor, 1)", priors, {"width": 3}, derived)
    assert model.keys == ("a[Aitkin]", "a[Anoka]", "a[Blue Earth]", "mu", "tau", "b")
    assert (list(model.covariates), list(model.categorical_columns)) == (["county", "floor"], ["county"])

    theta = (
        np.abs(np.random.default_rng(0).normal(size=(6, 5, 1))) * np.array([1, 1, 1, 1, 1, -1])[:, None, None]
    )
    a, (mu, tau, b) = theta[:3], theta[3:]
    loc = a[COLUMNS["county"], :, 0].T + b * COLUMNS["floor"]
    np.testing.assert_allclose(
        model.compute_log_likelihood(theta, COLUMNS), stats.norm.logpdf(COLUMNS[OBSERVED], loc)
    )
    expected = (
        stats.norm.logpdf(a, mu, tau).sum(0) + stats.norm.logpdf(mu, 0, 5) + stats.halfnorm.logpdf(-b, 0, 5)
    )
    np.testing.assert_allclose(
        model.compute_log_prior(theta),
        expected + stats.halfnorm.logpdf(tau, 0, 3),
    )
    values = model.compute_derived(model.bind_values(theta, {}))
    np.testing.assert_allclose(values["double"], 2 * (a[0] - a[1]))
    np.testing.assert_allclose([values[f"odds[{level}]"] for level in LEVELS["county"]], np.exp(a))


def test_the_prior_of_a_vector_uses_columns_that_are_constant_in_each_level():
    priors = {"a": "normal(m[region] + g*uranium, 1)", "m": "normal(0, 1)", "g": "normal(0, 1)"}
    model = create_model("normal(a[county], 1)", priors)
    assert list(model.covariates) == ["county"]
    theta = np.array([0.1, 0.2, 0.3, 1.0, -1.0, 0.5])
    expected = stats.norm.logpdf(theta, [1 - 0.5, 1 + 1, -1 + 0.15, 0, 0, 0]).sum()
    assert model.compute_log_prior(theta) == pytest.approx(expected)


def test_columns_serve_as_index_number_and_text():
    likelihood = "bernoulli(normal_cdf(a[year] + b*year/1000 + (region == 'south') + sin(pi/2)))"
    columns = COLUMNS | {OBSERVED: np.array([1.0, 0, 1, 0])}
    model = create_model(likelihood, {"a": "normal(0, 1)", "b": "normal(0, 1)"}, columns=columns)
    predictor = np.array([-40 + 1.99 + 2, 40 + 2 + 1, 40 + 2 + 1, -40 + 1.99 + 1])
    np.testing.assert_allclose(
        model.compute_log_likelihood(np.array([-40.0, 40, 1]), columns),
        special.log_ndtr(predictor * [1, -1, 1, -1]),
        atol=1e-15,
    )


def test_two_columns_index_one_vector_by_their_joint_levels():
    levels = {"home": ("A", "B"), "away": ("B", "C")}
    columns = {OBSERVED: np.zeros(2), "home": np.array([0, 1]), "away": np.array([0, 1])}
    model = create_model(
        "normal(s[home] - s[away], 1)", {"s": "normal(0, 1)"}, levels=levels, columns=columns
    )
    assert model.keys == ("s[A]", "s[B]", "s[C]")
    np.testing.assert_allclose(
        model.likelihood.compute_center(model.bind_values([1, 3, 7], columns)), [-2, -4]
    )


def test_a_column_or_a_prior_shadows_pi():
    assert create_model("bernoulli(pi)", {"pi": "beta(1, 1)"}, columns={OBSERVED: np.ones(1)}).keys == ("pi",)
    model = create_model("normal(t*pi, 1)", {"t": "normal(0, 1)"}, columns=COLUMNS | {"pi": np.ones(4)})
    assert list(model.covariates) == ["pi"]


def test_a_bound_that_is_a_parameter_widens_the_marginal_support():
    priors = {"t": "uniform(0, top)", "top": "uniform(1, 3)"}
    transform = create_model("normal(0, top - t)", priors).parameters[0].transform
    assert (transform.low, transform.high) == (0, 3)


def test_a_point_hypothesis_has_no_parameters():
    model = create_model("normal(floor, 2)", {})
    expected = stats.norm.logpdf(COLUMNS[OBSERVED], COLUMNS["floor"], 2)
    np.testing.assert_allclose(model.compute_log_likelihood([], COLUMNS), expected)


@pytest.mark.parametrize(
    ("likelihood", "priors", "derived", "message"),
    [
        ("normal(a, 1)", {"a": "normal(b, 1)", "b": "normal(a, 1)"}, {}, r"prior.a: .*cycle, a → b → a"),
        ("normal(a, 1)", {"a": "normal(a, 1)"}, {}, r"model.prior.a: .*cycle"),
        ("normal(a, 1)", {"a": "normal(0, s)"}, {}, r"model.prior.a: `s` has no prior.*halfnormal"),
        ("normal(a[county], 1)", HIERARCHY | {"tau": "normal(0, 1)"}, {}, r"prior.tau: .*prior of `a`"),
        ("normal(a[county], 1)", HIERARCHY, {"d": "a['Aitken']"}, r"derived.d: .*did you mean 'Aitkin'"),
        ("normal(a[county], 1)", HIERARCHY, {"d": "exp(nu)"}, r"derived.d: `nu` is not a parameter"),
        ("normal(a[county], 1)", HIERARCHY, {"d": "log(-tau)"}, r"derived.d: .*undefined"),
        ("normal(a[county], 1)", HIERARCHY, {"d": "e", "e": "d"}, r"derived.d: .*cycle"),
        ("normal(a[county], 1)", HIERARCHY, {"mu": "tau"}, r"derived.mu: .*a prior and as a derived"),
        ("normal(a[county] + a, 1)", HIERARCHY, {}, r"model.likelihood: .*with and without an index"),
        ("normal(a[mu], 1)", HIERARCHY, {}, r"model.likelihood: the index `mu` is a variable"),
        ("normal(a[1], 1)", HIERARCHY, {}, r"model.likelihood: `a` has no levels"),
        ("normal(a[county]*county, 1)", HIERARCHY, {}, r"model.likelihood: .*holds text"),
        ("normal(a*(region == 'east'), 1)", HIERARCHY, {}, r"model.likelihood: .*no level 'east'"),
        ("normal(a[county], 1)", {"a": "normal(floor, 1)"}, {}, r"model.prior.a: .*one value.*'Aitkin'"),
        ("normal(0, a[county])", HIERARCHY, {}, r"model.prior.a: .*must be positive"),
        ("normal(a, 1)", {"a": "uniform(b, 1)", "b": "normal(0, 1)"}, {}, r"model.prior.b: .*high − low"),
    ],
)  # fmt: skip
def test_an_invalid_model_gives_a_located_error(likelihood, priors, derived, message):
    with pytest.raises(PowerpostError, match=message):
        create_model(likelihood, priors, derived=derived)


@pytest.mark.parametrize("level_count", [99, 5000])
def test_the_parameter_limit_counts_elements(level_count):
    def create_hierarchy(count):
        columns = {OBSERVED: np.zeros(count), "g": np.arange(count)}
        return create_model(
            "normal(a[g], 1)", HIERARCHY, levels={"g": tuple(map(str, range(count)))}, columns=columns
        )

    assert len(create_hierarchy(98).parameters) == 100
    with pytest.raises(
        PowerpostError, match=f"model.prior.a: the model has {level_count + 2:,} .*limit is 100"
    ):
        create_hierarchy(level_count)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("age >= 18 and sex == 'F'", [0, 1, 0, np.nan]),
        ("not age < 18 or 'F' == sex", [1, 1, 1, np.nan]),
        ("18 <= age < 65", [0, 1, 0, np.nan]),
        ('`dose (mg)` ≠ 2 or sex > "G"', [1, 0, 1, 1]),
    ],
)
def test_a_condition_uses_three_valued_logic(text, expected):
    columns = {
        "age": np.array([10, 30, 70, np.nan]),
        "sex": np.array([0, 0, 1, -1]),
        "dose (mg)": np.arange(1.0, 5),
    }
    np.testing.assert_array_equal(parse_condition(text).evaluate_rows(columns, {"sex": ("F", "M")}), expected)


def test_the_example_on_the_models_page_runs(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")
    for language, name in (("csv", "trees.csv"), ("toml", "trees.toml")):
        (tmp_path / name).write_text(page.split(f"```{language}\n")[1].split("```")[0], encoding="utf-8")
    parameters = powerpost.load(tmp_path / "trees.toml").summary()["posteriors"][0]["parameters"]
    assert parameters["gap"]["mean"] == pytest.approx(
        parameters["a[South]"]["mean"] - parameters["a[East]"]["mean"]
    )
    assert parameters["b"]["interval"][1] < 0
