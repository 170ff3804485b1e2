"""The interface between the sampler and a likelihood."""

from collections.abc import Sequence
from typing import Protocol

from powerpost.inference.smc.stage import Stage
from powerpost.model.arrays import Array, Columns


class MarginalLikelihood(Protocol):
    """The tempered likelihood, integrated over the tempered prior of the latent parameters."""

    latent_keys: tuple[str, ...]
    normal_count: int  # the standard normal variates that one draw of the latent parameters takes
    cost: int  # the work for one particle, in evaluations of one row's density

    def compute_log_density(self, values: Columns, count: int, stages: Sequence[Stage]) -> Array:
        """Return [stage, particle], given the other parameters' `values`, each [count]."""

    def draw_latents(self, values: Columns, count: int, stage: Stage, normals: Array) -> Array:
        """Map `normals` [variate, draw] continuously to exact conditional draws [latent, draw].

        Each of the `count` particles has equally many draws, which are adjacent.
        """
