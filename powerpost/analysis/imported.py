"""A fit from another sampler, as the `[draws]` table describes it."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from powerpost.analysis.variables import Variable
from powerpost.errors import create_input_error, format_suggestion
from powerpost.inference.draws.posterior import LazyMapping
from powerpost.inference.imported.chains import MAX_RHAT, compute_rhat
from powerpost.inference.imported.power_scaling import PowerScaling
from powerpost.io.digests import compute_file_digest
from powerpost.io.draws.arrays import open_memory_draws
from powerpost.io.draws.store import POSTERIOR, DrawsStore, StoredVariable, create_draws_error, open_draws
from powerpost.model.arrays import Array
from powerpost.model.expression import normalize_name
from powerpost.spec.documents import InputDigests
from powerpost.spec.draws_table import DrawsTable, MemoryDraws

type Component = Literal["likelihood", "prior"]

_MIN_DRAWS = 100
_MIN_CHAIN_LENGTH = 4
_USUAL_NAMES = {"likelihood": ("log_lik", "log_likelihood", "loglik"), "prior": ("lprior", "log_prior")}
_SAVING_EXAMPLES = {
    "likelihood": "in PyMC, call pm.compute_log_likelihood(idata) before saving; in Stan, add "
    "generated quantities { real log_lik = normal_lpdf(y | mu, sigma); } with your own likelihood",
    "prior": "in PyMC, call pm.stats.compute_log_prior(idata) before saving; in Stan, add "
    "generated quantities { real lprior = normal_lpdf(mu | 0, 5); } with all of your own priors",
}


class ImportedDraws:
    """The stored variables and log densities of one `[draws]` table. Each is read when it is first used."""

    def __init__(self, table: DrawsTable, inputs: InputDigests) -> None:
        self.store = store = _open_store(table, inputs)
        self.draw_count = store.chain_count * store.draw_count
        if self.draw_count < _MIN_DRAWS or store.draw_count < _MIN_CHAIN_LENGTH:
            raise create_draws_error(
                f"{store.label} has {self.draw_count:,} draws, {store.draw_count:,} in each chain; "
                f"the minimum is {_MIN_DRAWS}, and {_MIN_CHAIN_LENGTH} in each chain"
            )
        self._terms = {
            "likelihood": _find_terms(store, "likelihood", table.log_likelihood),
            "prior": _find_terms(store, "prior", table.log_prior),
        }
        terms = {id(term) for each in self._terms.values() for term in each}
        self._elements: dict[str, tuple[Variable, StoredVariable, int]] = {}
        for name, stored in store.groups[POSTERIOR].items():
            key = normalize_name(name)
            for index, label in enumerate(() if id(stored) in terms else stored.labels):
                subscript = f"[{label}]" if label else ""
                self._elements[key + subscript] = Variable(key + subscript, name + subscript), stored, index
        if not self._elements:
            raise create_draws_error(f"{store.label} holds only log densities; save the parameters too")
        self.variables = [variable for variable, _, _ in self._elements.values()]
        self.values = LazyMapping(self._elements, self._read_values)
        self.get_scaling = cache(self._create_scaling)

    def _read_values(self, key: str) -> Array:
        variable, stored, index = self._elements[key]
        chains = self._validate_finite(stored.read_element(index), f"`{variable.name}`")
        if (rhat := compute_rhat(chains)) > MAX_RHAT:
            raise create_draws_error(
                f"the chains have not converged: R-hat is {rhat:.3f} for `{variable.name}`, and the maximum "
                f"is {MAX_RHAT}; run them for longer or reparameterise the model, and leave out any warm-up"
            )
        return chains.ravel()

    def _validate_finite(self, chains: Array, description: str) -> Array:
        if (invalid := np.argwhere(~np.isfinite(chains))).size:
            chain, draw = invalid[0]
            raise create_draws_error(
                f"in {self.store.label}, {description} is {chains[chain, draw]} at draw {draw + 1:,} of "
                f"chain {chain + 1}; every draw must be finite"
            )
        return chains

    def has_component(self, component: Component) -> bool:
        return bool(self._terms[component])

    def _create_scaling(self, component: Component) -> PowerScaling:
        if not self._terms[component]:
            raise create_input_error(
                f"another power needs the log {component} of each draw, and {self.store.label} has none; "
                f"{_SAVING_EXAMPLES[component]}; if it has another name, write that here",
                "draws",
                f"log_{component}",
            )
        total = np.sum([term.read_sum() for term in self._terms[component]], axis=0)
        return PowerScaling(self._validate_finite(total, f"the log {component}").ravel())

    def compute_weights(self, component: Component, power: float) -> tuple[Array, float]:
        """Return the [draw] weights for `power` and their Pareto shape, or raise if they are unreliable."""
        if power == 1:
            return np.full(self.draw_count, 1 / self.draw_count), -math.inf
        scaling = self.get_scaling(component)
        weights, shape = scaling.compute_weights(power)
        if reason := scaling.describe_failure(weights, shape):
            low, high = scaling.power_bounds
            raise create_input_error(
                f"these draws support powers of the {component} from {low:g} to {high:g}; at {power:.4g}, "
                f"{reason}; stay in that range, or refit the model at this power",
                "power",
            )
        return weights, shape


def _open_store(table: DrawsTable, inputs: InputDigests) -> DrawsStore:
    if isinstance(table.file, MemoryDraws):
        return open_memory_draws(table.file.content)
    paths = [Path(file) for file in table.file]
    for path in paths:
        if not (digest := inputs.get(path) or (path.is_file() and compute_file_digest(path))):
            inputs.read_file(path, 0, "draws", "file")  # raises the error that says why
        inputs.setdefault(path, str(digest))
    return open_draws(paths)


def _find_terms(store: DrawsStore, component: Component, names: Sequence[str] | None) -> list[StoredVariable]:
    """Return the variables whose sum is the log of `component`: `names`, or else the usual ones."""
    group, posterior = store.groups.get(f"log_{component}", {}), store.groups[POSTERIOR]
    if names is None:
        usual = [name for name in _USUAL_NAMES[component] if name in posterior]
        if len(usual) > 1 and not group:
            message = f"{store.label} has both `{usual[0]}` and `{usual[1]}`; choose one with this key"
            raise create_input_error(message, "draws", f"log_{component}")
        return list(group.values()) or [posterior[name] for name in usual]
    choices = {
        name: list(members.values()) for name, members in store.groups.items() if name.startswith("log_")
    }
    choices |= {name: [variable] for name, variable in {**posterior, **group}.items()}
    if unknown := next((name for name in names if name not in choices), None):
        message = f"{store.label} has no variable or group `{unknown}`; {format_suggestion(unknown, choices)}"
        raise create_input_error(message, "draws", f"log_{component}")
    return list({id(term): term for name in names for term in choices[name]}.values())
