"""The sequential Monte Carlo backend."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from powerpost.inference.protocols import Posterior, Sweep
from powerpost.inference.smc.path import PathFitter
from powerpost.inference.smc.posterior import SmcPosterior
from powerpost.inference.smc.stage import Stage
from powerpost.inference.smc.store import DrawStore
from powerpost.inference.smc.target import Target, create_likelihood
from powerpost.model.arrays import OBSERVED, Columns
from powerpost.model.model import Model


def _list_stages(sweep: Sweep) -> list[list[Stage]]:
    """Return the stages as [series][step]. All that have no data are written with size and power 0."""
    return [
        [
            Stage(size, power, prior_power) if size * power else Stage(0.0, 0.0, prior_power)
            for size, power, prior_power in zip(*(each.tolist() for each in series), strict=True)
        ]
        for series in zip(
            *np.broadcast_arrays(sweep.sizes, sweep.likelihood_powers, sweep.prior_powers), strict=True
        )
    ]


def _list_neighbors(stages: list[list[Stage]]) -> list[tuple[Stage, Stage]]:
    """Return the adjacent steps of each series, and the adjacent series at each step."""
    return [pair for path in [*stages, *zip(*stages, strict=True)] for pair in itertools.pairwise(path)]


@dataclass(frozen=True)
class SmcBackend:
    seed: int = 0

    def supports_model(self, model: Model) -> bool:
        return bool(model.parameters)

    @np.errstate(all="ignore")
    def fit_posteriors(self, model: Model, data: Columns, sweep: Sweep) -> Sequence[Posterior]:
        stages = _list_stages(sweep)
        distinct = {stage for series in stages for stage in series}
        row_count = int(np.ceil(np.max(sweep.sizes)))
        rows = {
            key: np.asarray(data.get(key, ()), dtype=float)[:row_count]
            for key in (OBSERVED, *model.covariates)
        }
        target = Target(model, create_likelihood(model, rows, np.asarray(sweep.prior_powers)))
        store = DrawStore(list(model.variable_names))
        fitter = PathFitter(target, rows, store, self.seed, len(distinct))
        for path in stages if len(stages[0]) >= len(stages) else zip(*stages, strict=True):
            fitter.fit_path(path)
        fitter.remove_jitter(_list_neighbors(stages))
        return [SmcPosterior(target, rows, store, series, sweep.sizes) for series in stages]
