"""The true process behind simulated data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from powerpost.errors import create_input_error
from powerpost.model.arrays import OBSERVED, Array, Columns, select_rows
from powerpost.model.distribution import Distribution
from powerpost.model.domains import find_domain_violation


@dataclass(frozen=True)
class DataGeneratingProcess:
    distribution: Distribution
    covariates: Mapping[str, Distribution | Array]  # simulated for each replicate, or listed

    @property
    def listed_covariates(self) -> dict[str, Array]:
        """The covariates that are fixed across replicates."""
        return {
            key: source for key, source in self.covariates.items() if not isinstance(source, Distribution)
        }

    @property
    def simulated_covariates(self) -> dict[str, Distribution]:
        return {key: source for key, source in self.covariates.items() if isinstance(source, Distribution)}

    def select_rows(self, rows: Array) -> DataGeneratingProcess:
        """Return this process with only `rows` of its listed covariates."""
        listed = select_rows(self.listed_covariates, rows)
        return replace(self, covariates={**self.covariates, **listed})

    @np.errstate(all="ignore")
    def sample_data(self, seed: int | tuple[int, ...], shape: tuple[int, ...]) -> Columns:
        """Return columns of `shape`, whose last axis holds the points of one data set."""
        rng = np.random.default_rng(seed)
        columns = {
            key: source.draw_sample(stream, shape, {})
            if isinstance(source, Distribution)
            else np.broadcast_to(source[: shape[-1]], shape)
            for (key, source), stream in zip(
                self.covariates.items(), rng.spawn(len(self.covariates)), strict=True
            )
        }
        if violation := find_domain_violation(self.distribution, columns):
            raise create_input_error(f"{violation.message}; change it or the covariates", "data", "simulate")
        try:
            columns[OBSERVED] = self.distribution.draw_sample(rng, shape, columns)
        except ValueError as error:  # NumPy's own limits, such as on a negative binomial's mean
            raise create_input_error(
                f"this cannot be simulated ({error}); use milder arguments", "data", "simulate"
            ) from None
        if not all(np.isfinite(column).all() for column in columns.values()):
            raise create_input_error(
                "the simulated values overflow; use milder arguments", "data", "simulate"
            )
        return columns
