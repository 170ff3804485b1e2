"""Helpers that fit a posterior and compare it at the documented accuracy."""

import numpy as np
import pytest
from inference.oracles import integrate_posterior

import powerpost
from powerpost.model.definition import ModelDefinition
from powerpost.model.model import Model
from powerpost.model.notation import parse_distribution


def compute_summary(likelihood, priors, data=(), power=1.0, covariates=None, **spec):
    """Return the summary of a figure. `data` is the observations, or a whole [data] table."""
    table = data if isinstance(data, dict) else {"values": np.asarray(data, float), "covariates": covariates}
    model = {"likelihood": likelihood, "prior": priors}
    return powerpost.chart(model=model, data=table, power=power, **spec).summary()


def create_model(likelihood, priors):
    priors = {name: parse_distribution(text) for name, text in priors.items()}
    return Model.from_definition(ModelDefinition(parse_distribution(likelihood), priors))


def summarize_posterior(*arguments, **spec):
    return compute_summary(*arguments, **spec)["posteriors"][0]


def assert_accurate(actual, parameters, log_evidence):
    tolerance = 1e-4 if len(actual["parameters"]) == 1 else 1e-3
    for name, expected in parameters.items():
        spread = (expected["interval"][1] - expected["interval"][0]) / 3.92
        for key, value in expected.items():
            approximation = None if value is None else pytest.approx(value, rel=0, abs=tolerance * spread)
            assert actual["parameters"][name][key] == approximation, f"the {key} of {name}"
            if value is not None:
                error = np.abs(np.subtract(actual["parameters"][name][key], value)).max() / spread
                print(f"spreads: {error:.1e}")  # `pytest -rP` shows these, for docs/accuracy.md
    assert actual["log_evidence"] == pytest.approx(
        log_evidence, rel=1e-6 * (tolerance == 1e-4), abs=tolerance
    )


def assert_matches_quadrature(likelihood, priors, data, power=1.0, covariates=None, missing_moments=()):
    """Compare with the oracle. `missing_moments` lists the (parameter, moment) pairs that do not exist."""
    parameters, log_evidence = integrate_posterior(likelihood, priors, data, power, covariates)
    for name, moment in missing_moments:
        parameters[name][moment] = None
    assert_accurate(
        summarize_posterior(likelihood, priors, data, power, covariates), parameters, log_evidence
    )
