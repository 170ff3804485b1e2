"""Simulated input files, with the shapes of well-known data sets."""

from pathlib import Path

import numpy as np
lazy import arviz_base
lazy from scipy.stats import halfcauchy, norm


def _write_table(path: Path, **columns: np.ndarray) -> None:
    table = np.column_stack(list(columns.values()))
    np.savetxt(path, table, "%.6g", ",", header=",".join(columns), comments="")


def write_regression(directory: Path, row_count: int = 434) -> None:
    """Write test scores against an uncentered covariate."""
    rng = np.random.default_rng(0)
    x = rng.normal(100, 15, row_count)
    _write_table(directory / "regression.csv", x=x, y=rng.normal(26 + 0.6 * x, 18))


def write_radon(directory: Path, row_count: int = 919) -> None:
    """Write measurements in 85 counties of very unequal size."""
    rng = np.random.default_rng(0)
    county = np.append(np.arange(85), rng.choice(85, row_count - 85, p=rng.dirichlet(np.full(85, 0.5))))
    floor = rng.random(row_count) < 0.17
    y = rng.normal(rng.normal(1.5, 0.3, 85)[county] - 0.7 * floor, 0.73)
    _write_table(directory / "radon.csv", county=county + 1, floor=floor, y=y)


def write_sample(directory: Path, row_count: int) -> None:
    values = np.random.default_rng(0).standard_t(4, row_count)
    np.savetxt(directory / f"sample-{row_count}.csv", values, "%.6f")


def write_draws(directory: Path) -> None:
    """Write four chains from the eight schools posterior, by resampling its prior."""
    rng = np.random.default_rng(0)
    effects, errors = np.array([[28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])
    mu, tau = rng.normal(0, 5, 200_000), np.abs(5 * rng.standard_cauchy(200_000))
    theta = rng.normal(mu[:, None], tau[:, None], (200_000, 8))
    log_likelihood = norm.logpdf(effects, theta, errors)
    weights = np.exp(log_likelihood.sum(axis=1))
    kept = rng.choice(len(mu), (4, 1000), p=weights / weights.sum())
    groups = {
        "posterior": {"mu": mu[kept], "tau": tau[kept], "theta": theta[kept]},
        "log_likelihood": {"y": log_likelihood[kept]},
        "log_prior": {"mu": norm.logpdf(mu[kept], 0, 5), "tau": halfcauchy.logpdf(tau[kept], 0, 5)},
    }
    arviz_base.from_dict(groups).to_netcdf(directory / "draws.nc", engine="netcdf4")
