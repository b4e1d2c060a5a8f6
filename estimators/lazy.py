"""Vectors too long to keep, which are worked out a run of rows at a time whenever they are read.

An estimate needs a dozen vectors with an entry for each unit. On a bandit log of 200 million rows,
each would take 1.6 GB.
"""

import threading
from collections.abc import Callable, Sequence
from functools import partial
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
    return vectors(lambda rows: [work(rows)], 1, size, width)[0]


def vectors(
    work: Callable[[slice], Sequence[Array]], count: int, size: int, width: int = 1
) -> list[Array]:
    """As `vector`, for several that one pass gives."""
    if too_long(size):
        return [remade(partial(_one_of, work, index), size) for index in range(count)]
    made = [np.empty(size) for _ in range(count)]

    def fill(rows: slice) -> None:
        for whole, run in zip(made, work(rows), strict=True):
            whole[rows] = run

    map_rows(fill, size, width)
    return made


def _one_of(work: Callable[[slice], Sequence[Array]], index: int, rows: slice) -> Array:
    return work(rows)[index]


def picked(matrix: Array, columns: Array) -> Array:
    """`pick`, for a matrix of any size."""
    width = min(matrix.shape[1], 4)
    return vector(lambda rows: pick(matrix[rows], columns[rows]), len(matrix), width)


def remade(work: Work, size: int) -> Array:
    return cast(Array, Lazy(lambda rows, _: work(rows), size))


def widened(values: Array, dtype: type) -> Array:
    if values.dtype == dtype:
        return values
    if values.ndim != 1 or not too_long(len(values)):
        return values.astype(dtype)
    return remade(lambda rows: values[rows].astype(dtype), len(values))


def constant(value: float, size: int) -> Array:
    if too_long(size):
        return remade(lambda rows: np.full(rows.stop - rows.start, value), size)
    return np.full(size, value)


class Lazy(NDArrayOperatorsMixin):
    """Stands for a NumPy vector. Arithmetic gives another, and sums, extremes, inner products and
    slices go run by run. Anything else makes the whole array once, which from then on it is.
    """

    ndim = 1

    def __init__(self, recipe: _Recipe, size: int) -> None:
        self._recipe, self.size, self.shape = recipe, size, (size,)
        self._array: Array | None = None
        self._summaries: Array | None = None
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self[:1].dtype  # type: ignore[no-any-return]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        with self._lock:
            if self._array is None:
                whole = np.empty(self.size, self.dtype)
                map_rows(lambda rows: np.copyto(whole[rows], self[rows]), self.size)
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
        first, stop, _ = key.indices(self.size)
        with np.errstate(all="ignore"):  # The settings under which it was defined are gone.
            run = self._recipe(slice(first, max(first, stop)), {}).view()
        run.flags.writeable = False  # A write to it would be lost.
        return run

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        out = options.get("out", ())
        plain = method == "__call__" and options.keys() <= {"out", "dtype"}
        if plain and all(map(self._is_fixed, inputs)) and all(map(_is_lazy, out)):
            if ufunc is np.matmul and not options:
                products = self._applied(np.matmul, inputs, {})
                return sum(map_rows(lambda rows: products._recipe(rows, {}), self.size))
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
        return np.isscalar(operand) or (_is_lazy(operand) and len(operand) == self.size)

    def _applied(self, ufunc: np.ufunc, inputs: tuple[Any, ...], options: Any) -> "Lazy":
        # Their recipes as they are now: a later `x *= 2` must not reach what was made of x.
        operands: list[Any] = [x._recipe if isinstance(x, Lazy) else x for x in inputs]

        def recipe(rows: slice, made: dict[object, Array]) -> Array:
            for each in operands:
                if callable(each) and each not in made:
                    made[each] = each(rows, made)
            return ufunc(*(made[x] if callable(x) else x for x in operands), **options)  # type: ignore[no-any-return]

        return Lazy(recipe, self.size)

    def _reduced(self, name: str, *arguments: Any, **options: Any) -> Any:
        if self._array is not None or arguments or options.keys() - {"dtype"}:
            return getattr(self.__array__(), name)(*arguments, **options)
        if self._summaries is None:  # One pass serves all three.
            self._summaries = np.array(map_rows(lambda rows: _summary(self[rows]), self.size))
        column = self._summaries[:, ("min", "max", "sum").index(name)]
        return getattr(column, name)(**options)

    def min(self, *arguments: Any, **options: Any) -> Any:
        return self._reduced("min", *arguments, **options)

    def max(self, *arguments: Any, **options: Any) -> Any:
        return self._reduced("max", *arguments, **options)

    def sum(self, *arguments: Any, **options: Any) -> Any:
        return self._reduced("sum", *arguments, **options)

    def mean(self, *arguments: Any, **options: Any) -> Any:
        return self.sum(*arguments, **options) / self.size


def _is_lazy(operand: object) -> bool:
    return isinstance(operand, Lazy) and operand._array is None


def _real(operand: Any) -> Any:
    return operand.__array__() if isinstance(operand, Lazy) else operand


def _summary(run: Array) -> tuple[Any, Any, Any]:
    with np.errstate(all="ignore"):
        return run.min(), run.max(), run.sum()
