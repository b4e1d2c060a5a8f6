"""The one model of how long work takes, which picks a request's route and paces its progress.

Each stage counts its own work in the units of `RATES`. `benchmarks speed fitting`
shows how far the predictions are off: up to a factor of about four.
"""

from dataclasses import dataclass

# Seconds on one core for one unit of each kind of work.
RATES = {
    "products": 5e-11,  # a multiplication inside BLAS
    "counts": 1e-9,  # a count drawn for a resample, or an entry of a sparse product
    "cells": 2e-8,  # a number in a pass of several NumPy operations
    "sorted": 1e-7,  # a number sorted or grouped
    "rows": 3e-6,  # a row made in Python, or one read by a regression
    "calls": 1e-4,  # a pass of any size
}


@dataclass(frozen=True)
class Cost:
    """Predicted seconds on one core, and the numbers that the resamples leave in memory."""

    preparing: float = 0.0
    resampling: float = 0.0
    replicates: int = 0

    @property
    def seconds(self) -> float:
        return self.preparing + self.resampling

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.preparing + other.preparing,
            self.resampling + other.resampling,
            self.replicates + other.replicates,
        )

    def __mul__(self, times: float) -> "Cost":
        return Cost(self.preparing * times, self.resampling * times, int(self.replicates * times))


def cost(**work: float) -> Cost:
    """The cost of work that is done once."""
    return Cost(sum(RATES[kind] * amount for kind, amount in work.items()))


def resampling_cost(n_resamples: int, n_statistics: int, **work: float) -> Cost:
    """The cost of work that is done for each resample."""
    return Cost(0.0, n_resamples * cost(**work).seconds, n_resamples * n_statistics)
