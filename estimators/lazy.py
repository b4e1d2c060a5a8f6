"""Vectors too long to keep, which are worked out a run of rows at a time whenever they are read.

An estimate needs a dozen vectors with an entry for each unit. On a bandit log of 200 million rows,
each would take 1.6 GB.
"""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from math import prod
from typing import Any, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from estimators.arrays import Array, pick
from estimators.runner import RUN_CELLS, map_rows

# Past this many entries, memory matters more than a second pass: arrays are remade, not kept.
MOST_KEPT = 1 << 24

Work = Callable[[slice], Array]
# The same, with the runs that one evaluation has made so far, so that none is made twice.
_Recipe = Callable[[slice, dict[object, Array]], Array]


def too_long(size: int) -> bool:
    return size > MOST_KEPT


def vector(work: Work, size: int, width: int = 1) -> Array:
    """The vector of floats whose runs of rows `work` gives. It may read `width` numbers a row."""
    if size <= min(RUN_CELLS // width, MOST_KEPT):
        return work(slice(0, size))
    if not kept(size, width):
        return remade(work, size)
    return vectors(lambda rows: [work(rows)], 1, size, width)[0]


def kept(size: int, width: int) -> bool:
    """What is made from a matrix is dear to make again, and small beside it."""
    return not too_long(size // (4 if width > 1 else 1))


def vectors(
    work: Callable[[slice], Sequence[Array]], count: int, size: int, width: int = 1
) -> list[Array]:
    """Several vectors that one pass gives, all kept."""
    made = [np.empty(size) for _ in range(count)]

    def fill(rows: slice) -> None:
        for whole, run in zip(made, work(rows), strict=True):
            whole[rows] = run

    map_rows(fill, size, width)
    return made


def picked(matrix: Array, columns: Array) -> Array:
    """`pick`, for a matrix of any size."""
    width = min(matrix.shape[1], 4)
    return vector(lambda rows: pick(matrix[rows], columns[rows]), len(matrix), width)


def remade(work: Work, size: int) -> Array:
    return cast(Array, Lazy(lambda rows, _: work(rows), (size,)))


def widened(values: Array, dtype: type) -> Array:
    if values.dtype == dtype:
        return values
    if not too_long(len(values)):
        return values.astype(dtype)
    return cast(Array, _Widened(values, dtype))


def constant(value: float, size: int) -> Array:
    if too_long(size):
        return remade(lambda rows: np.full(rows.stop - rows.start, value), size)
    return np.full(size, value)


def concatenated(parts: Sequence[Array]) -> Array:
    """The parts end to end. Long ones of numbers stay where they are."""
    edges = list(accumulate(map(len, parts), initial=0))
    if not too_long(edges[-1]) or parts[0].dtype.kind not in "fiub":
        return np.concatenate(parts)
    return in_parts(parts.__getitem__, edges, np.result_type(*parts), parts[0].shape[1:])


def in_parts(
    part: Callable[[int], Array], edges: list[int], dtype: Any, row: tuple[int, ...] = ()
) -> Array:
    """The array whose rows from `edges[i]` to the next edge are `part(i)`."""

    def recipe(rows: slice, _: object) -> Array:
        first = min(bisect_right(edges, rows.start), len(edges) - 1) - 1
        runs = [
            part(index)[max(rows.start - edges[index], 0) : rows.stop - edges[index]]
            for index in range(first, max(bisect_left(edges, rows.stop), first + 1))
        ]
        return (runs[0] if len(runs) == 1 else np.concatenate(runs)).astype(dtype, copy=False)

    return cast(Array, Lazy(recipe, (edges[-1], *row)))


def spread(values: Array) -> float:
    """The sample standard deviation, in one pass; also of values whose squares are past float64."""

    def of_run(rows: slice) -> tuple[int, float, float, float]:
        run = values[rows]
        if not (scale := float(max(run.max(), -run.min()))) < np.inf:
            return len(run), np.inf, 0, 0
        unit = run / (scale or 1)
        unit -= (mean := unit.sum() / len(unit))
        return len(run), scale, mean, float(unit @ unit)

    counts, scales, means, squares = zip(*map_rows(of_run, len(values)), strict=True)
    if (largest := max(scales)) == np.inf:
        return np.inf
    total = squares[0]
    if len(counts) > 1:
        shares = np.divide(scales, largest or 1)
        gaps = shares * means - np.average(shares * means, weights=counts)
        total = shares**2 @ squares + gaps**2 @ counts
    return largest * float(np.sqrt(np.float64(total) / (len(values) - 1)))  # type: ignore[no-any-return]


class Lazy(NDArrayOperatorsMixin):
    """Stands for a NumPy array. Arithmetic gives another, and sums, extremes, inner products and
    runs of rows need no more. Anything else makes the whole array once, which from then on it is.
    """

    def __init__(self, recipe: _Recipe, shape: tuple[int, ...]) -> None:
        self._recipe, self.shape, self.ndim, self.size = recipe, shape, len(shape), prod(shape)
        self._array: Array | None = None
        self._summaries: Array | None = None
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self.shape[0]

    def _each(self, work: Callable[[slice], Any]) -> list[Any]:
        return map_rows(work, len(self), self.size // len(self))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self[:1].dtype  # type: ignore[no-any-return]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        with self._lock:
            if self._array is None:
                whole = np.empty(self.shape, self.dtype)
                self._each(lambda rows: np.copyto(whole[rows], self[rows]))
                self._array = whole
        return np.asarray(self._array, dtype, copy=copy)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.__array__(), name)

    def __iter__(self) -> Any:
        return iter(self.__array__())

    def __setitem__(self, key: Any, value: Any) -> None:
        self.__array__()[key] = value

    def __getitem__(self, key: Any) -> Any:
        if self._array is not None or not isinstance(key, slice) or key.step is not None:
            return self.__array__()[key]
        first, stop, _ = key.indices(len(self))
        with np.errstate(all="ignore"):  # The settings under which it was defined are gone.
            run = self._recipe(slice(first, max(first, stop)), {}).view()
        run.flags.writeable = False  # A write to it would be lost.
        return run

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        out = options.get("out", ())
        plain = method == "__call__" and options.keys() <= {"out", "dtype"}
        if plain and all(map(self._is_fixed, inputs)) and all(map(_is_lazy, out)):
            if ufunc is np.matmul and self.ndim == 1 and not options:
                products = self._applied(np.matmul, inputs, {})
                return sum(self._each(lambda rows: products._recipe(rows, {})))
            if ufunc.signature is None and ufunc.nout == 1:
                options.pop("out", None)
                result = self._applied(ufunc, inputs, options)
                for target in out:
                    target._recipe, target._summaries = result._recipe, None
                return out[0] if out else result
        options |= {"out": tuple(map(_real, out))} if out else {}
        options |= {"where": _real(options["where"])} if "where" in options else {}
        return getattr(ufunc, method)(*map(_real, inputs), **options)

    def _is_fixed(self, operand: Any) -> bool:
        """An array could change before the result is read, so it is used at once."""
        return np.isscalar(operand) or (_is_lazy(operand) and operand.shape == self.shape)

    def _applied(self, ufunc: np.ufunc, inputs: tuple[Any, ...], options: Any) -> "Lazy":
        # Their recipes as they are now: a later `x *= 2` must not reach what was made of x.
        operands: list[Any] = [x._recipe if isinstance(x, Lazy) else x for x in inputs]

        def recipe(rows: slice, made: dict[object, Array]) -> Array:
            for each in operands:
                if callable(each) and each not in made:
                    made[each] = each(rows, made)
            return ufunc(*(made[x] if callable(x) else x for x in operands), **options)  # type: ignore[no-any-return]

        return Lazy(recipe, self.shape)

    def _reduced(self, name: str, *arguments: Any, **options: Any) -> Any:
        if self._array is not None or arguments or options.keys() - {"dtype"}:
            return getattr(self.__array__(), name)(*arguments, **options)
        if self._summaries is None:  # One pass serves all three.
            self._summaries = np.array(self._each(lambda rows: _summary(self[rows])))
        column = self._summaries[:, ("min", "max", "sum").index(name)]
        return getattr(column, name)(**options)

    def min(self, *arguments: Any, **options: Any) -> Any:
        return self._reduced("min", *arguments, **options)

    def max(self, *arguments: Any, **options: Any) -> Any:
        return self._reduced("max", *arguments, **options)

    def sum(self, *arguments: Any, **options: Any) -> Any:
        return self._reduced("sum", *arguments, **options)

    def mean(self, *arguments: Any, **options: Any) -> Any:
        if arguments or options.keys() - {"dtype"}:
            return self.__array__().mean(*arguments, **options)
        return self.sum(**options) / self.size


class _Widened(Lazy):
    """A caller's column, which nothing writes to. So any of its rows can be read where they are."""

    def __init__(self, values: Array, dtype: type) -> None:
        super().__init__(lambda rows, _: values[rows].astype(dtype), values.shape)
        self._values = values

    def take(self, *arguments: Any, **options: Any) -> Array:
        return self._values.take(*arguments, **options).astype(self.dtype)  # type: ignore[no-any-return]


AnyArray = np.ndarray | Lazy


def _is_lazy(operand: object) -> bool:
    return isinstance(operand, Lazy) and operand._array is None


def _real(operand: Any) -> Any:
    return operand.__array__() if isinstance(operand, Lazy) else operand


def _summary(run: Array) -> tuple[Any, Any, Any]:
    with np.errstate(all="ignore"):
        return run.min(), run.max(), run.sum(dtype=np.float64 if run.dtype.kind == "f" else None)
