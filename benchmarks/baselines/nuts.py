"""NumPyro's NUTS, compiled once, with 4,000 samples a fit and no drawing: `nuts.py regression|radon`."""

import sys

import jax
import numpy as np
import numpyro
from numpyro import distributions
from numpyro.infer import NUTS

WARMUP_COUNT, SAMPLE_COUNT = 500, 4000
data = np.genfromtxt(f"{sys.argv[1]}.csv", delimiter=",", names=True)


def define_regression(size: jax.Array) -> None:
    # The same posterior, sampled through the line's height at x = 100, which NUTS explores much faster.
    b = numpyro.sample("b", distributions.Normal(0, 10))
    a = numpyro.sample("height", distributions.Normal(100 * b, 100)) - 100 * b
    sigma = numpyro.sample("sigma", distributions.HalfNormal(50))
    # A mask keeps the shapes fixed, so that one compilation serves every size.
    likelihood = distributions.Normal(a + b * data["x"], sigma).mask(np.arange(len(data)) < size)
    numpyro.sample("y", likelihood, obs=data["y"])


def define_radon(size: jax.Array) -> None:
    mu = numpyro.sample("mu", distributions.Normal(0, 5))
    b = numpyro.sample("b", distributions.Normal(0, 5))
    tau = numpyro.sample("tau", distributions.HalfNormal(1))
    sigma = numpyro.sample("sigma", distributions.HalfNormal(1))
    a = numpyro.sample("a", distributions.Normal(mu, tau).expand([85]))
    location = a[data["county"].astype(int) - 1] + b * data["floor"]
    numpyro.sample("y", distributions.Normal(location, sigma), obs=data["y"])


is_regression = sys.argv[1] == "regression"
kernel = NUTS(define_regression if is_regression else define_radon)
sizes = np.geomspace(3, len(data), 100).round() if is_regression else np.array([float(len(data))])
initial_state = kernel.init(jax.random.key(0), WARMUP_COUNT, model_args=(sizes[0],))


@jax.jit
def fit_model(state: object, size: jax.Array) -> dict[str, jax.Array]:
    def take_step(state: object, _: None) -> tuple[object, dict[str, jax.Array]]:
        state = kernel.sample(state, (size,), {})
        return state, state.z

    return jax.lax.scan(take_step, state, length=WARMUP_COUNT + SAMPLE_COUNT)[1]


for size in sizes:
    samples = fit_model(initial_state, size)
    means = {name: np.asarray(values)[WARMUP_COUNT:].mean(axis=0) for name, values in samples.items()}
print(means["b"])
