"""One density on the path from the prior to a posterior."""

from typing import NamedTuple

from powerpost.errors import PowerpostError, create_input_error
from powerpost.model.parameter import Parameter


class Stage(NamedTuple):
    """π(θ)^prior_power · f(every `stride`-th of the first `size` rows | θ)^power."""

    size: float
    power: float
    prior_power: float = 1.0
    stride: int = 1

    @property
    def effective_size(self) -> float:
        return self.size * self.power / self.stride

    def format_label(self) -> str:
        settings = [f"n = {self.size:,.6g}" if self.size else "n = 0 or power = 0"]
        settings += [f"power = {self.power:g}"] if self.size and self.power != 1 else []
        settings += [f"prior power = {self.prior_power:g}"] if self.prior_power != 1 else []
        return ", ".join(settings)

    def create_error(self, parameter: Parameter, cause: str) -> PowerpostError:
        """Return the refusal to fit this stage, located at the prior of `parameter`."""
        label = self.format_label()
        message = f"the posterior of `{parameter.name}` at {label} cannot be sampled accurately: {cause}"
        return create_input_error(message, "model", "prior", parameter.name.partition("[")[0])


PRIOR_STAGE = Stage(0.0, 0.0)
