"""The sampler's fast likelihoods against the model's own densities."""

import numpy as np
import pytest

from powerpost.analysis.models import build_model
from powerpost.inference.smc.likelihoods.rowwise import RowwiseLikelihood
from powerpost.inference.smc.stage import Stage
from powerpost.inference.smc.target import create_likelihood
from powerpost.model.arrays import OBSERVED
from powerpost.spec.schema import ModelTable

RNG = np.random.default_rng(0)
LEVELS = {"g": ("a", "b", "c", "d"), "h": ("u", "v")}
DATA = {
    OBSERVED: RNG.lognormal(size=20),
    "g": np.arange(20.0) % 4,
    "h": np.arange(20.0) // 10,
    "x": RNG.normal(size=20).round(),
    "se": RNG.uniform(0.5, 2, 20),
    "u": np.arange(20.0) % 4 * 0.3,
}
NORMAL, HALF = "normal(0.5, 2)", "halfnormal(1)"
STAGES = [Stage(20, 1), Stage(2.5, 3, 0.4), Stage(0, 0, 2)]

# The likelihood, the priors, and the names that are integrated out.
MODELS = [
    ("normal(a - b*x/4 + 2, s*se)", {"a": NORMAL, "b": "normal(1, 3*s)", "s": HALF}, "a b"),
    ("normal(a + b*x, se/sqrt(s))", {"a": NORMAL, "b": "cauchy(0, 1)", "s": HALF}, "a"),
    ("lognormal(a + b*(h == 'v'), s + t)", {"a": NORMAL, "b": NORMAL, "s": HALF, "t": HALF}, "a b"),
    ("normal(m + t*z[g], 1)", {"z": NORMAL, "m": NORMAL, "t": NORMAL}, "z m"),
    ("normal(a*b + c*x, exp(d))", dict.fromkeys("abcd", NORMAL), "b c"),
    ("normal(a + a^2*x + b, 1)", dict.fromkeys("ab", NORMAL), "b"),
    ("normal(a*x + a*t + b, 1)", {"a": NORMAL, "b": NORMAL, "t": HALF}, "b"),
    ("normal(t*a[g], 1)", {"a": "normal(m, 1)", "m": NORMAL, "t": HALF}, "a"),
    (
        "normal(a[g] + b[h]*x, s)",
        {
            "a": "normal(m + k*u - t, t)",
            "b": "normal(2*m, s)",
            "m": NORMAL,
            "k": NORMAL,
            "s": HALF,
            "t": HALF,
        },
        "a b m k",
    ),
]


def create_model(likelihood, priors):
    return build_model(ModelTable(likelihood=likelihood, prior=priors)).bind_levels(LEVELS, DATA)


def sum_log_likelihood(model, values, stage):
    pointwise = model.compute_log_likelihood([values[key][:, None] for key in model.keys], DATA)
    return stage.power * pointwise @ np.clip(stage.size - np.arange(20), 0, 1)


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize(("likelihood", "priors", "latent_names"), MODELS)
def test_the_joint_density_is_the_marginal_times_the_conditional(likelihood, priors, latent_names, stage):
    model = create_model(likelihood, priors)
    marginal = create_likelihood(model, DATA, np.array([stage.prior_power]))
    keys, size = marginal.latent_keys, marginal.normal_count
    assert {key.partition("[")[0] for key in keys} == set(latent_names.split())

    count = size + 3
    normals = np.column_stack([np.zeros(size), np.eye(size), np.random.default_rng(1).normal(size=(size, 2))])
    point = model.sample_prior(np.random.default_rng(2), 1)
    given = {key: np.repeat(value, count) for key, value in point.items() if key not in keys}
    latents = marginal.draw_latents(given, count, stage, normals) if size else normals
    values = given | dict(zip(keys, latents, strict=True))
    log_volume = np.linalg.slogdet(np.sqrt(2 * np.pi) * (latents[:, 1 : size + 1] - latents[:, :1]))[1]
    log_conditional = -(normals**2).sum(axis=0) / 2 - log_volume
    log_prior = sum(
        each.compute_log_prior(values[each.key], values) for each in model.parameters if each.key in keys
    )
    np.testing.assert_allclose(
        marginal.compute_log_density(given, count, [stage])[0] + log_conditional,
        sum_log_likelihood(model, values, stage) + stage.prior_power * log_prior,
        rtol=1e-9,
    )


@pytest.mark.parametrize(
    ("likelihood", "priors"),
    [
        *(case[:2] for case in MODELS),
        ("student_t(3, a[g]*exp(b*x) + c + 2*d*x - a[g], s[h])", dict.fromkeys("abcd", NORMAL) | {"s": HALF}),
        (
            "mixture(w*normal(a + b*x, 1), (1 - w)*uniform(0, 3*s))",
            {"a": NORMAL, "b": NORMAL, "s": HALF, "w": "beta(1, 1)"},
        ),
    ],
)
def test_compiled_rows_sum_to_the_log_likelihood(likelihood, priors):
    model = create_model(likelihood, priors)
    values = model.sample_prior(np.random.default_rng(2), 3000)
    np.testing.assert_allclose(
        RowwiseLikelihood(model, DATA).compute_log_density(values, 3000, STAGES),
        [sum_log_likelihood(model, values, stage) for stage in STAGES],
        rtol=1e-9,
    )
