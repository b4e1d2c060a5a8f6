"""The policies of one comparison: logs that differ in nothing but their target."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from estimators.analyses.settings import Settings
from estimators.data.log import Log
from estimators.errors import DataError


class PolicyError(DataError):
    """A fault that shows with one policy."""

    def __init__(self, policy: str, error: DataError) -> None:
        super().__init__(error.field, error.message, error.row, error.column)
        self.policy = policy

    def __str__(self) -> str:
        return f"policy {self.policy!r}: {super().__str__()}"


@contextmanager
def naming(policy: str) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise PolicyError(policy, error) from None


@dataclass(frozen=True)
class Candidate:
    """One policy's log, and the settings as they apply to it."""

    log: Log
    settings: Settings


def make_candidates(logs: Mapping[str, Log], settings: Settings) -> dict[str, Candidate]:
    """The logs on one `Episodes`, which pairing them by episode needs."""
    if not logs:
        raise DataError("policies", "is empty: give at least one policy")
    first, unsmoothed = next(iter(logs.values())), settings
    if any(log.smoothed for log in logs.values()):  # The kernel is for those that need one.
        unsmoothed = replace(settings, kernel=None, bandwidth=None)
    candidates = {}
    for name, log in logs.items():
        with naming(name):
            shared = sharing(first, log)
        candidates[name] = Candidate(shared, settings if log.smoothed else unsmoothed)
    return candidates


def sharing(first: Log, log: Log) -> Log:
    """`log`, holding the first log's own episodes, rewards and propensities in place of copies."""
    pairs = {
        "trajectory_length": (first.episodes.lengths, log.episodes.lengths),
        "reward": (first.reward, log.reward),
        "pscore": (first.pscore, log.pscore),
    }
    for field, (ours, theirs) in pairs.items():
        if ours is not theirs and not np.array_equal(np.asarray(ours), np.asarray(theirs)):
            raise DataError(field, "differs from the first policy's, but all must share one log")
    return replace(log, episodes=first.episodes, reward=first.reward, pscore=first.pscore)
