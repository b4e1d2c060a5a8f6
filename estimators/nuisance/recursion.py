"""Linear recursions over many steps, by doubling: k steps take log₂ k passes in place of k."""

from collections.abc import Callable, Iterator

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.caching import cached
from estimators.nuisance.rows import chunks

# Up to this many steps, a pass for each costs too little to be worth avoiding.
LONG_HORIZON = 1000
# The most steps that are taken at once, and the most numbers that they may hold.
RUN_STEPS, RUN_CELLS = 128, 1 << 18
# Past this many cells in a step's matrix, the step itself is quicker than a dense product.
MOST_CELLS = 160_000


def fading_sums(values: Floats, fade: Floats | float) -> Floats:
    """Along the first axis, each value plus the next one's sum times the next one's `fade`."""
    if len(values) == 1:
        return values
    sums, link, reach = values.copy(), np.broadcast_to(fade, values.shape)[1:], 1
    while reach < len(sums):
        sums[:-reach] += link * sums[reach:]
        link, reach = link[:-reach] * link[reach:], 2 * reach
    return np.asarray(sums)


def at_places(outputs: Floats, places: Ints) -> Floats:
    """From a run's `outputs`, each row's entry for its own step: shape (steps, episodes, folds)."""
    count, size, folds = outputs.shape
    cells = places.reshape(count, -1) + size * np.arange(count)[:, None]
    return np.asarray(outputs.reshape(-1, folds).take(cells, axis=0))


class Recursion:
    """x ← step(x), to be taken `steps` times in all, where x has a column for each fold.

    `step` is affine, and keeps the columns apart. Its first rows are the next x, and any further
    ones are other outputs of the step.
    """

    def __init__(self, step: Callable[[Floats], Floats], like: Floats, steps: int) -> None:
        self.step, self.shape, self.steps = step, like.shape, steps

    def run(self, x: Floats, count: int) -> Floats:
        """What each of the next `count` steps gives: shape (count, outputs, folds)."""
        if count == 1:
            return self.step(x)[None]
        if self._matrix is None:
            outputs = [self.step(x)]
            while len(outputs) < count:
                outputs.append(self.step(outputs[-1][: len(x)]))
            return np.array(outputs)
        inputs = np.vstack([x, np.ones(x.shape[1])]).T[:, None]
        for power in self._powers[: (count - 1).bit_length()]:
            inputs = np.concatenate([inputs, inputs[:, : count - inputs.shape[1]] @ power], axis=1)
        return np.asarray(inputs @ self._matrix).transpose(1, 2, 0)

    def inputs(self, x: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """All the steps in runs: which they are, the x before each, and the x after the last."""
        for part in chunks(self.steps, min(RUN_CELLS // x.size + 1, RUN_STEPS)):
            outputs = self.run(x, part.stop - part.start)
            yield part, np.concatenate([x[None], outputs[:-1]]), outputs[-1]
            x = outputs[-1]

    @cached
    def _matrix(self) -> Floats | None:
        """For each fold, from (x, 1) to the step's outputs; None if it would not repay its cost."""
        size = self.shape[0]
        if self.steps < size * max(size // 32, 2):
            return None
        offset = self.step(np.zeros(self.shape))
        if size * len(offset) > MOST_CELLS:
            return None
        units = (np.outer(unit, np.ones(self.shape[1])) for unit in np.eye(size))
        rows = np.array([*(self.step(unit) - offset for unit in units), offset])
        return np.ascontiguousarray(rows.transpose(2, 0, 1))

    @cached
    def _powers(self) -> list[Floats]:
        """From (x, 1) to the same after 1, 2, 4, … steps."""
        assert self._matrix is not None
        size, folds = self.shape
        powers = [np.tile(np.eye(size + 1), (folds, 1, 1))]
        powers[0][..., :size] = self._matrix[..., :size]
        while 1 << len(powers) < min(self.steps, RUN_STEPS):
            powers.append(powers[-1] @ powers[-1])
        return powers
