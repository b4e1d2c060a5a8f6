"""A statistic: a number from the log, with all that an interval needs to know of it.

Every statistic is arithmetic on *terms*, which the bootstrap knows how to resample. So a gain, a
lift or a ratio is written as one, and needs no inference of its own:

    gains = stack(new, other) - live
    intervals = infer([live, gains, gains / live], method, seed, runner)
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from estimators.arrays import Floats, magnitude
from estimators.caching import cached
from estimators.core.weights import Weights
from estimators.data.design import Design
from estimators.runner import map_rows


class Statistic(ABC):
    """Influences and replicates vary around the `centre`. The `value` lies off it where an estimate
    leans on a model, whose error only the corrected estimate can show.
    """

    design: Design

    @property
    @abstractmethod
    def value(self) -> float: ...

    @property
    @abstractmethod
    def influence(self) -> Floats:
        """ψ for each unit, of mean 0: to first order, the centre's error is the mean of ψ."""

    @property
    @abstractmethod
    def terms(self) -> tuple["Term", ...]: ...

    @abstractmethod
    def evaluate(self, of: Callable[["Term"], Any]) -> Any:
        """The centre, had each term the value, or the array of values, that `of` gives it."""

    @cached
    def centre(self) -> float:
        return float(self.evaluate(lambda term: term.centre))

    @property
    def offset(self) -> float:
        return self.value - self.centre

    @cached
    def std_error(self) -> float:
        """NaN where there is no value, or only one unit."""
        return np.nan if np.isnan(self.centre) else self.design.std_error(self.influence)

    @cached
    def weights(self) -> Weights | None:
        """The thinnest importance weights that it rests on, if it rests on any."""
        every = [term.weights for term in self.terms if term.weights is not None]
        if len(every) > 1:
            every.sort(key=lambda weights: weights.least_size)
        return every[0] if every else None

    @property
    def effective_sample_size(self) -> float | None:
        return None if self.weights is None else self.weights.least_size

    def __add__(self, other: "Statistic | float") -> "Statistic":
        return self._combined(_ADD, other)

    def __sub__(self, other: "Statistic | float") -> "Statistic":
        return self._combined(SUBTRACT, other)

    def __mul__(self, other: "Statistic | float") -> "Statistic":
        return self._combined(_MULTIPLY, other)

    def __truediv__(self, other: "Statistic | float") -> "Statistic":
        return self._combined(DIVIDE, other)

    def _combined(self, operation: "Operation", other: "Statistic | float") -> "Statistic":
        right = other if isinstance(other, Statistic) else Constant(self.design, other)
        if right.design is not self.design:
            raise ValueError("Only statistics of one log can be combined.")
        return Arithmetic(self.design, operation, self, right)


class Term(Statistic):
    """A statistic that is computed from the units themselves."""

    @property
    def terms(self) -> tuple["Term", ...]:
        return (self,)

    def evaluate(self, of: Callable[["Term"], Any]) -> Any:
        return of(self)

    @cached
    def centre(self) -> float:
        return self.value

    @cached
    def weights(self) -> Weights | None:
        return None


@dataclass(frozen=True, eq=False)
class Constant(Statistic):
    design: Design
    number: float

    @property
    def value(self) -> float:
        return self.number

    @property
    def influence(self) -> Floats:
        return np.zeros(1)  # Which broadcasts.

    @cached
    def std_error(self) -> float:
        return 0.0

    @property
    def terms(self) -> tuple[Term, ...]:
        return ()

    def evaluate(self, of: Callable[[Term], Any]) -> Any:
        return self.number


class Operation(NamedTuple):
    """f(a, b), and the delta method's df from a, b and their influences."""

    apply: Callable[[Any, Any], Any]
    influence: Callable[[float, float, Floats, Floats], Floats]


_ADD = Operation(operator.add, lambda a, b, da, db: da + db)
SUBTRACT = Operation(operator.sub, lambda a, b, da, db: da - db)
_MULTIPLY = Operation(operator.mul, lambda a, b, da, db: b * da + a * db)
DIVIDE = Operation(np.divide, lambda a, b, da, db: (da - np.divide(a, b) * db) / b)


@dataclass(frozen=True, eq=False)
class Arithmetic(Statistic):
    design: Design
    operation: Operation
    left: Statistic
    right: Statistic

    def apply(self, left: Any, right: Any) -> Any:
        with np.errstate(all="ignore"):
            return self.operation.apply(left, right)

    @cached
    def value(self) -> float:
        value = float(self.apply(self.left.value, self.right.value))
        return value if np.isfinite(value) else np.nan

    @cached
    def influence(self) -> Floats:
        left, right = self.left, self.right
        with np.errstate(all="ignore"):
            return self.operation.influence(
                left.centre, right.centre, left.influence, right.influence
            )

    @property
    def effective_sample_size(self) -> float | None:
        sizes = (each.effective_sample_size for each in (self.left, self.right))
        return min((size for size in sizes if size is not None), default=None)

    @property
    def slopes(self) -> list[float]:
        """Its derivatives by the left operand and by the right."""
        with np.errstate(all="ignore"):
            slopes = self.operation.influence(self.left.centre, self.right.centre, *np.eye(2))
        return list(map(float, slopes))

    @cached
    def terms(self) -> tuple[Term, ...]:
        return tuple(dict.fromkeys([*self.left.terms, *self.right.terms]))

    def evaluate(self, of: Callable[[Term], Any]) -> Any:
        return self.apply(self.left.evaluate(of), self.right.evaluate(of))


def operands(statistic: Statistic, slope: float = 1.0) -> Iterator[tuple[float, Statistic]]:
    """Each operand that is not a constant, with the statistic's derivative by it."""
    if isinstance(statistic, Arithmetic):
        left, right = statistic.slopes
        yield from operands(statistic.left, slope * left)
        yield from operands(statistic.right, slope * right)
    elif not isinstance(statistic, Constant):
        yield slope, statistic


def denominators(statistic: Statistic) -> Iterator[Statistic]:
    """All that it divides by."""
    if isinstance(statistic, Arithmetic):
        yield from denominators(statistic.left)
        yield from denominators(statistic.right)
        if statistic.operation is DIVIDE and statistic.right.terms:
            yield statistic.right


def correlations(statistics: Sequence[Statistic]) -> Floats:
    """Of their errors. One that does not vary has a row of zeros."""
    varying = [0 < each.std_error < np.inf for each in statistics]
    scaled = [each.influence for each in compress(statistics, varying)]
    products: Floats = np.zeros((len(statistics),) * 2)
    if scaled:
        sizes = np.array(list(map(magnitude, scaled)))[:, None]

        def gram(units: slice) -> Floats:
            block = np.array([each[units] for each in scaled]) / sizes
            return np.asarray(block @ block.T)

        total = sum(map_rows(gram, len(scaled[0]), min(len(scaled), 8)), np.zeros(1))
        products[np.ix_(varying, varying)] = total / np.sqrt(np.outer(*[total.diagonal()] * 2))
    return np.clip(products, -1, 1, out=products)


def substituted(
    statistic: Statistic, by: Callable[[Statistic, float], Statistic], slope: float = 1.0
) -> Statistic:
    """With each operand replaced, given the statistic's derivative by it; itself if none is."""
    if not isinstance(statistic, Arithmetic):
        return by(statistic, slope)
    before = statistic.left, statistic.right
    left, right = (
        substituted(s, by, slope * d) for s, d in zip(before, statistic.slopes, strict=True)
    )
    return statistic if (left, right) == before else replace(statistic, left=left, right=right)


@dataclass(frozen=True, eq=False)
class Stack:
    """A family of statistics, whose intervals hold all at once. Arithmetic applies to each.

    Where the family goes on in other logs, these members have only a `share` of its α.
    """

    members: tuple[Statistic, ...]
    share: float = 1.0

    def __iter__(self) -> Iterator[Statistic]:
        return iter(self.members)

    def __sub__(self, other: "Stack | Statistic | float") -> "Stack":
        return self._each(operator.sub, other)

    def __truediv__(self, other: "Stack | Statistic | float") -> "Stack":
        return self._each(operator.truediv, other)

    def _each(self, apply: Callable[[Any, Any], Statistic], other: object) -> "Stack":
        others = other.members if isinstance(other, Stack) else [other] * len(self.members)
        pairs = zip(self.members, others, strict=True)
        return replace(self, members=tuple(apply(*pair) for pair in pairs))


def stack(*parts: Statistic | Stack) -> Stack:
    return Stack(tuple(s for part in parts for s in (part if isinstance(part, Stack) else [part])))
