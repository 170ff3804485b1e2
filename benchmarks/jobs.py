"""The specs to time, as dotted keys."""

import json
from pathlib import Path
from typing import Any

type Keys = dict[str, Any]

MISSPECIFIED: Keys = {
    "model.likelihood": "exponential(rate=lambda)",
    "model.prior.lambda": "gamma(shape=1, rate=1)",
    "data.simulate": "gamma(shape=3, rate=2)",
    "data.n": 2000,
    "data.seed": 1,
}
ANIMATED: Keys = {"animate.frames": 100, "output.formats": ["gif", "mp4"]}

# The same marks, frames and size as the scripts in baselines/.
SIX_POWERS: Keys = {
    **MISSPECIFIED,
    **ANIMATED,
    "title": "Lower powers learn more slowly",
    "power": [0.01, 0.05, 0.1, 0.2, 0.5, 1],
    "animate.frames": 200,
    "animate.range": [10, 2000],
    "animate.spacing": "linear",
    "animate.hold": 0,
    "axes.x": [0.17, 1.17],
    "axes.y": [0, 30],
    "show.prior": False,
}
MEAN_AND_SCALE: Keys = {
    "kind": "joint",
    "model.likelihood": "normal(loc=mu, scale=sigma)",
    "model.prior.mu": "normal(0, 3)",
    "model.prior.sigma": "halfnormal(3)",
    "data.simulate": "normal(1, 1.5)",
    "data.n": 101,
    "data.seed": 3,
}
JOINT: Keys = {
    **MEAN_AND_SCALE,
    **ANIMATED,
    "title": "A funnel closes on the normal's mean and scale",
    "animate.range": [2, 101],
    "animate.spacing": "linear",
    "animate.hold": 0,
    "axes.x": [-3, 5],
    "axes.y": [0, 5],
}
STUDENT_COVERAGE: Keys = {
    "kind": "coverage",
    "power": [round(0.25 * 16 ** (step / 24), 3) for step in range(25)],
    "model.likelihood": "student_t(df=4, loc=mu, scale=1)",
    "model.prior.mu": "normal(0, 5)",
    "data.simulate": "normal(0, 2)",
    "data.n": 100,
}


LINE: Keys = {
    "kind": "predictive",
    "model.likelihood": "normal(a + b*x, sigma)",
    "model.prior.a": "normal(0, 100)",
    "model.prior.b": "normal(0, 10)",
    "model.prior.sigma": "halfnormal(50)",
}
REGRESSION: Keys = {
    **LINE,
    **ANIMATED,
    "kind": "posterior",
    "data.file": "regression.csv",
    "data.column": "y",
}
RADON: Keys = {
    "model.likelihood": "normal(a[county] + b*floor, sigma)",
    "model.prior.a": "normal(mu, tau)",
    "model.prior.mu": "normal(0, 5)",
    "model.prior.b": "normal(0, 5)",
    "model.prior.tau": "halfnormal(1)",
    "model.prior.sigma": "halfnormal(1)",
    "data.file": "radon.csv",
    "data.column": "y",
}
IMPORTED: Keys = {"draws.file": "draws.nc", "power": [0.8, 1, 1.25], "parameter": ["mu", "tau"]}
TWO_SLIDERS: Keys = {
    "model.likelihood": "normal(mu, 1)",
    "model.prior.mu": "normal(0, 1)",
    "data.simulate": "normal(1.5, 1)",
    "data.n": 300,
    "slider": [{"vary": "n", "steps": 30}, {"vary": "power", "range": [0.01, 1], "steps": 30}],
}
_SAMPLE: Keys = {**ANIMATED, "model.prior.mu": "normal(0, 5)", "data.file": "sample-1000000.csv"}
LARGE_JOBS: dict[str, Keys] = {
    "Six powers, 200 frames": SIX_POWERS,
    "Six powers, 2,000 frames": SIX_POWERS | {"animate.frames": 2000},
    "Six powers, following y axis": SIX_POWERS | {"axes.y": "follow"},
    "A million rows, normal": _SAMPLE | {"model.likelihood": "normal(mu, 1)"},
    "A million rows, Student-t": _SAMPLE | {"model.likelihood": "student_t(4, mu, 1)"},
    "`joint` of a Student-t on 100,000 rows": {
        **_SAMPLE,
        "kind": "joint",
        "model.likelihood": "student_t(4, mu, sigma)",
        "model.prior.sigma": "halfnormal(3)",
        "data.file": "sample-100000.csv",
    },
    "Student-t coverage: 2,000 replicates, 25 powers": STUDENT_COVERAGE,
    "Coverage of a normal's mean and scale: 2,000 replicates": MEAN_AND_SCALE | {"kind": "coverage"},
    "The regression animation, on 4,340 rows": REGRESSION,
    "The radon still, on 9,190 rows": RADON,
}

_TWENTY_POWERS = [index / 20 for index in range(1, 21)]
_PAIR: Keys = {**MISSPECIFIED, "power": [1, 0.5]}
KINDS: dict[str, Keys] = {
    **{
        kind: _PAIR | {"kind": kind}
        for kind in ("posterior", "occam", "evidence", "bvm", "predictive", "intervals")
    },
    "joint": MEAN_AND_SCALE,
    "regression": {
        "kind": "predictive",
        "model.likelihood": "normal(a + b*x, 0.5)",
        "model.prior.a": "normal(0, 3)",
        "model.prior.b": "normal(0, 3)",
        "data.simulate": "normal(1 + 2*x, 0.5)",
        "data.covariates.x": "uniform(0, 2)",
        "data.n": 100,
    },
    "regression, 3 parameters": {
        **LINE,
        "data.simulate": "normal(1 + 2*x, 0.5)",
        "data.covariates.x": "uniform(0, 2)",
        "data.n": 100,
    },
    "forest, 89 parameters": RADON
    | {"kind": "forest", "parameter": "a", "output.size": [800, 1600], "output.scale": 1},
    "predictive_check": MEAN_AND_SCALE | {"kind": "predictive_check", "statistic": "min"},
    "HDI and annotation": _PAIR
    | {"interval": "hdi", "annotation": [{"x": [0.6, 0.7], "label": "{inside:.0%}"}]},
    "imported draws": IMPORTED | {"power": None, "animate.vary": "power"},
    "coverage": MISSPECIFIED | {"kind": "coverage", "data.n": 100},
    "coarsening": {
        "kind": "coarsening",
        "null.p": 0.5,
        "model.likelihood": "bernoulli(p)",
        "model.prior.p": "uniform(0, 1)",
        "data.simulate": "bernoulli(0.51)",
        "data.n": 100_000,
    },
}


def build_variants(keys: Keys) -> dict[str, Keys | None]:
    """Return a figure as a still, an animation and HTML, and four animations of ten times the size."""
    # Each frame of a coverage animation is an experiment of its own, so it has few.
    animated = keys | ANIMATED | ({"animate.frames": 12} if keys.get("kind") == "coverage" else {})
    has_curves = keys.get("power") == _PAIR["power"] and keys.get("kind") != "evidence"  # it has panels
    return {
        "still": keys | {"animate.vary": None},
        "animated": animated,
        "html": animated | {"output.formats": ["html"]},
        "rows": animated | {"data.n": 10 * keys["data.n"]} if "data.n" in keys else None,
        "frames": animated | {"animate.frames": 10 * animated["animate.frames"]},
        "pixels": animated | {"output.scale": round(keys.get("output.scale", 2) * 10**0.5, 2)},
        "curves": animated | {"power": _TWENTY_POWERS} if has_curves else None,
    }


def write_spec(keys: Keys, path: Path) -> Path:
    """Write the dotted `keys` whose values are not None."""
    lines = [f"{key} = {_format_value(value)}\n" for key, value in keys.items() if value is not None]
    path.write_text("".join(lines), "utf-8")
    return path


def _format_value(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_format_value(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(_format_value, value))}]" if isinstance(value, list) else json.dumps(value)
