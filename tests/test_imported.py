"""Draws from other samplers: each format's reader, power scaling, and agreement with arviz-stats."""

import re
from pathlib import Path

import arviz_stats
import numpy as np
import pytest
from arviz_base import from_dict
from scipy import stats

from powerpost.analysis.imported import ImportedDraws
from powerpost.analysis.imported_problem import ImportedProblem
from powerpost.errors import PowerpostError
from powerpost.inference.imported.chains import compute_rhat, infer_support
from powerpost.inference.protocols import Sweep
from powerpost.io.draws import arrays
from powerpost.spec.documents import InputDigests
from powerpost.spec.draws_table import DrawsTable, normalize_draws_argument
from powerpost.spec.load import Variant
from powerpost.spec.schema import Spec

# y ~ normal(mu, 1) with mu ~ normal(0, 1), whose power posteriors are known exactly.
OBSERVATIONS = np.array([1.5, 2.5, 0.5, 3.5])
RNG = np.random.default_rng(0)
MU = RNG.normal(8 / 5, 5**-0.5, (4, 1000))
THETA = RNG.normal([0, 10], 1, (4, 1000, 2))
GROUPS = {
    "posterior": {"mu": MU, "theta": THETA},
    "log_likelihood": {"y": stats.norm.logpdf(OBSERVATIONS, MU[..., None])},
    "log_prior": {"mu": stats.norm.logpdf(MU)},
}
TREE = from_dict(GROUPS, coords={"school": ["A", "St. B"]}, dims={"theta": ["school"]})
STAN_SETTINGS = "# model = s_model\n# method = sample (Default)\n#   sample\n#     num_warmup = 3\n"
STAN_SETTINGS += "#     save_warmup = true\n#     thin = 1 (Default)\n"
STAN_HEADER = "lp__,mu,theta.1,theta.2,log_lik.1,log_lik.2,log_lik.3,log_lik.4\n"


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load_fit(file, derived=None, **keys):
    table = DrawsTable(**normalize_draws_argument(file), **keys)
    variant = Variant(None, None, None, {"shift": 2}, derived or {}, table)
    return ImportedProblem(Spec(), ImportedDraws(table, InputDigests()), variant)


def fit_powers(fit, powers, component="likelihood"):
    powers, ones = np.array([powers], dtype=float), np.ones((1, len(powers)))
    return fit.fit_posteriors(
        Sweep(ones[0], *((powers, ones) if component == "likelihood" else (ones, powers)))
    )[0]


def write_text(name, text):
    with Path(name).open("w") as file:
        file.write(text)
    return name


def format_rows(chain):
    columns = np.column_stack([MU[chain], THETA[chain], GROUPS["log_likelihood"]["y"][chain]])
    return [",".join(map(repr, row)) + "\n" for row in columns.tolist()]


def write_stan_files(marker="# Adaptation terminated\n# Step size = 0.8\n"):
    warmup, footer = "0,99,99,99,0,0,0,0\n" * 3 + marker, "# \n#  Elapsed Time: 0.01 seconds (Warm-up)\n"
    bodies = ("".join(f"-7,{row}" for row in format_rows(chain)) for chain in range(4))
    return [
        write_text(f"c{index}.csv", STAN_SETTINGS + STAN_HEADER + warmup + body + footer)
        for index, body in enumerate(bodies)
    ]


def write_r_table():
    names = [
        "",
        ".chain",
        ".draw",
        "mu",
        "theta[1]",
        "theta[2]",
        *(f"log_lik[{index}]" for index in range(1, 5)),
    ]
    rows = (f'"1",{chain + 1},1,{row}' for chain in range(4) for row in format_rows(chain))
    return write_text("draws.csv", ",".join(f'"{name}"' for name in names) + "\n" + "".join(rows))


def write_netcdf():
    TREE.to_netcdf("fit.nc", engine="netcdf4")
    return "fit.nc"


@pytest.mark.parametrize(
    ("create_source", "element"),
    [
        (write_netcdf, "theta[St. B]"),
        (write_stan_files, "theta[2]"),
        (lambda: write_stan_files(marker=""), "theta[2]"),
        (write_r_table, "theta[2]"),
        (lambda: TREE, "theta[St. B]"),
        (lambda: GROUPS, "theta[1]"),
        (lambda: GROUPS["posterior"] | {"log_lik": GROUPS["log_likelihood"]["y"]}, "theta[1]"),
    ],
)
@pytest.mark.parametrize("block_size", [4_000_000, 3000])
def test_every_format_gives_the_same_draws(create_source, element, block_size, monkeypatch):
    monkeypatch.setattr(arrays, "_BLOCK_SIZE", block_size)
    fit = load_fit(create_source())
    assert [variable.key for variable in fit.variables][::2] == ["mu", element]
    assert (fit.source["chains"], fit.source["draws"], len(fit.variables)) == (4, 4000, 3)
    assert np.array_equal(fit.draws.values[element], THETA[..., 1].ravel())
    expected = GROUPS["log_likelihood"]["y"].sum(axis=-1).ravel()
    assert fit.draws.get_scaling("likelihood").log_density == pytest.approx(expected)


def test_arrays_without_a_chain_axis():
    fit = load_fit({"theta": THETA.reshape(-1, 2)})
    assert np.array_equal(fit.draws.values["theta[1]"], THETA[..., 1].ravel())


def test_matrix_elements_have_both_subscripts():
    for header in ("z.1.2,z.2.1", "z[1,2],z[2,1]", '"z[1,2]","z[2,1]"', "z.1.2.,z.2.1."):
        fit = load_fit(write_text("z.csv", header + "\n" + "1,2\n" * 100))
        assert [variable.name for variable in fit.variables] == ["z[1,2]", "z[2,1]"]


@pytest.mark.parametrize("component", ["likelihood", "prior"])
def test_scaled_draws_match_the_exact_power_posterior(component):
    powers = np.array([0.6, 0.8, 1, 1.5, 3])
    posterior = fit_powers(load_fit(TREE), powers, component)
    likelihood_power, prior_power = (powers, 1) if component == "likelihood" else (1, powers)
    precision = 4 * likelihood_power + prior_power
    exact, marginal = (
        stats.norm(8 * likelihood_power / precision, precision**-0.5),
        posterior.get_marginal("mu"),
    )
    errors = 4 / np.sqrt([each["effective_sample_size"] for each in posterior.diagnostics])
    assert (np.abs(marginal.mean - exact.mean()) < errors * exact.std()).all()
    assert (np.abs(marginal.sd / exact.std() - 1) < errors).all()
    assert (np.abs(exact.cdf(marginal.compute_quantiles([0.9])[0]) - 0.9) < 0.3 * errors).all()


def test_unsupported_power_states_the_supported_range():
    fit = load_fit(TREE)
    low, high = fit.draws.get_scaling("prior").power_bounds
    assert 0.6 < fit_powers(fit, [high], "prior").diagnostics[0]["pareto_shape"] <= 0.7
    with pytest.raises(PowerpostError, match="effective sample size is"):
        values = np.linspace(0, 1, 200)
        fit_powers(load_fit({"mu": values, "log_lik": values}), [12])
    with pytest.raises(PowerpostError, match=f"from {low:g} to {high:g}; at 50"):
        fit_powers(fit, [1, 50], "prior")


def test_diagnostics_agree_with_arviz():
    fit = load_fit(TREE)
    for component in ("prior", "likelihood"):
        expected = arviz_stats.psense(TREE, group=component)
        assert fit.compute_sensitivity("mu")[component] == pytest.approx(float(expected["mu"]), rel=0.005)
        assert fit.compute_sensitivity("theta[A]")[component] == pytest.approx(
            float(expected["theta"][0]), abs=5e-4
        )
    assert fit.compute_sensitivity("mu")["diagnosis"] == "potential prior-data conflict"
    for chains in (MU, MU + np.arange(4)[:, None], MU.round(1)[:, :101] * [[1], [1], [1], [1.1]]):
        assert compute_rhat(chains) == pytest.approx(float(arviz_stats.rhat(chains)))


def test_derived_quantities():
    fit = load_fit(TREE, {"twice": "shift * gap", "gap": "θ['St. B'] - theta['A']"})
    assert fit_powers(fit, [1]).get_marginal("twice").mean == pytest.approx([2 * np.diff(THETA).mean()])


@pytest.mark.parametrize(
    ("distribution", "expected"),
    [
        (stats.norm(), (-np.inf, np.inf)),
        (stats.halfcauchy(), (0, np.inf)),
        (stats.gamma(3), (0, np.inf)),
        (stats.beta(2, 2), (0, 1)),
        (stats.uniform(2, 3), (2, 5)),
        (stats.weibull_max(1, -7.5), (-np.inf, -7.5)),
    ],
)
def test_bounds_are_inferred(distribution, expected):
    assert infer_support(distribution.rvs(2000, random_state=0)) == expected


def truncate_file(name, size):
    with Path(name).open("r+b") as file:
        file.truncate(size)
    return name


@pytest.mark.parametrize(
    ("create_fit", "expected"),
    [
        (lambda: load_fit("absent.nc"), "draws.file: cannot read absent.nc"),
        (lambda: load_fit(truncate_file(write_netcdf(), 9000)), "draws.file: cannot read fit.nc"),
        (lambda: load_fit(write_text("fit.rds", "\x1f\0\0")), "neither a netCDF file nor a CSV file"),
        (lambda: load_fit(write_text("a.csv", "mu,b\n1,2\n3\n")), "a.csv:3: line 3 has 1 cells"),
        (lambda: load_fit(write_text("a.csv", "mu\n" + "1\n" * 99 + "NA\n")), "a.csv:101: line 101 has `NA`"),
        (lambda: load_fit(write_text("a.csv", "# method = optimize\nmu\n1\n")), "`optimize` method"),
        (
            lambda: load_fit([write_stan_files()[0], write_text("a.csv", "mu\n1\n")]),
            "differ in the variable `theta`",
        ),
        (lambda: load_fit({"mu": MU[:, :9]}), "has 36 draws"),
        (lambda: load_fit({"mu": MU, "nu": MU[:3]}), "(3, 1000) for `nu`"),
        (lambda: load_fit({"mu": np.where(MU > 3, np.nan, MU)}), "`mu` is nan at draw"),
        (lambda: load_fit({"mu": MU + np.arange(4)[:, None]}), "for `mu`, and the maximum is 1.05"),
        (lambda: fit_powers(load_fit({"mu": MU}), [2]), "pm.compute_log_likelihood(idata)"),
        (lambda: load_fit(TREE, log_likelihood="yy"), "draws.log_likelihood: the DataTree has no variable"),
        (lambda: load_fit(TREE, {"a": "theta['C']"}), "derived.a: the draws have no scalar or element"),
        (lambda: load_fit(TREE, {"a": "b", "b": "a"}), "cycle"),
    ],
)
def test_errors_name_their_cause(create_fit, expected):
    with pytest.raises(PowerpostError, match=re.escape(expected)):
        fit_powers(create_fit(), [1]).get_marginal("mu")
