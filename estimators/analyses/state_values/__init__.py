"""Tabular Monte Carlo: what each state, and each action in it, is worth under the target."""

from estimators.analyses.state_values.results import StateValues
from estimators.analyses.state_values.task import state_values

__all__ = ["StateValues", "state_values"]
