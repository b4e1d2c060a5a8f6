"""An analysis that has passed every check, and has all its slow work still to do."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from estimators.cost import Cost
from estimators.runner import Runner, one_blas_thread

Result = TypeVar("Result")


@dataclass(frozen=True)
class Task(Generic[Result]):
    """`work` takes a runner for each of its two stages: preparing, and resampling."""

    work: Callable[[Runner, Runner], Result]
    cost: Cost

    def run(self, runner: Runner | None = None) -> Result:
        runner = runner or Runner()
        with one_blas_thread():
            result = self.work(*runner.split(self.cost.preparing, self.cost.resampling))
        runner.progress(1)
        return result


def seed_or_drawn(seed: int | None) -> int:
    return secrets.randbits(32) if seed is None else seed
