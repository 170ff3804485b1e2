"""The choice of a backend for a model. Users never make it."""

from collections.abc import Sequence

from powerpost.inference.protocols import InferenceBackend, Posterior, Sweep
from powerpost.inference.quadrature.backend import QuadratureBackend
from powerpost.model.arrays import Columns
from powerpost.model.model import Model
lazy from powerpost.inference.smc.backend import SmcBackend


def fit_posteriors(model: Model, data: Columns, sweep: Sweep) -> Sequence[Posterior]:
    """Return a posterior for each series of `sweep`."""
    quadrature = QuadratureBackend()
    backend: InferenceBackend = quadrature if quadrature.supports_model(model) else SmcBackend()
    return backend.fit_posteriors(model, data, sweep)
