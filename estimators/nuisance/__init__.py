"""Fits what a log lacks: Q̂, the marginal weights and the logging policy, all cross-fitted."""

from estimators.nuisance.checks import check_fit, fit_seconds
from estimators.nuisance.options import FitOptions, FitReport
from estimators.nuisance.pipeline import fit_missing

__all__ = ["FitOptions", "FitReport", "check_fit", "fit_missing", "fit_seconds"]
