"""Correct, fast, animated figures of Bayesian inference, from a short spec."""

lazy from powerpost.api import Chart, chart, load
lazy from powerpost.errors import PowerpostError

__all__ = ["Chart", "PowerpostError", "chart", "load"]
