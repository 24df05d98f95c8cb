"""The one array-backed result type, from the detector to the wire."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from faintsight.core.arrays import Array

SCORE_DECIMALS = 9
DEGREE_DECIMALS = 7
"""About a centimetre on the ground."""
_DECIMALS = {"score": SCORE_DECIMALS, "lat": DEGREE_DECIMALS, "lon": DEGREE_DECIMALS}
_DEFAULT_DECIMALS = 2
_NUMBERS = ("x", "y", "w", "h", "score")
_CORE = (*_NUMBERS, "label")
_core_of = attrgetter(*_CORE)


class Detections:
    """Parallel arrays, one entry for each object.

    `x`, `y` are the centre in pixels, with the centre of the top-left pixel at (0, 0); `w`, `h` the size;
    `score` is in 0..1. Stages add further columns by name, such as `scnr`. In those, NaN or None means
    that a detection has no such value, and its row leaves the key out.
    """

    __slots__ = ("extra", "h", "label", "score", "w", "x", "y")

    def __init__(
        self,
        /,
        x: ArrayLike = (),
        y: ArrayLike = (),
        w: ArrayLike = (),
        h: ArrayLike = (),
        score: ArrayLike = (),
        label: str | ArrayLike = "",
        **extra: ArrayLike,
    ) -> None:
        self.x: Array = np.asarray(x, np.float64)
        self.y: Array = np.asarray(y, np.float64)
        self.w: Array = np.asarray(w, np.float64)
        self.h: Array = np.asarray(h, np.float64)
        self.score: Array = np.asarray(score, np.float64)
        self.label: Array = (
            np.array([label], object).repeat(self.x.size) if isinstance(label, str) else np.asarray(label, object)
        )
        self.extra: dict[str, Array] = {name: np.asarray(values) for name, values in extra.items()}
        self._checked(self.columns())

    def _checked(self, columns: dict[str, Array]) -> dict[str, Array]:
        shape = (self.x.size,)
        for name, values in columns.items():
            if values.shape != shape:
                raise ValueError(f"column {name} has shape {values.shape}, expected {shape}")
        return columns

    @staticmethod
    def _unchecked(core: Iterable[Array], extra: dict[str, Array]) -> Detections:
        """Of columns that come from other detections."""
        made = Detections.__new__(Detections)
        made.x, made.y, made.w, made.h, made.score, made.label = core
        made.extra = extra
        return made

    def columns(self) -> dict[str, Array]:
        """Every column by name."""
        return {
            "x": self.x,
            "y": self.y,
            "w": self.w,
            "h": self.h,
            "score": self.score,
            "label": self.label,
            **self.extra,
        }

    def with_columns(self, **columns: ArrayLike) -> Detections:
        """A copy with these columns added or replaced."""
        if not columns.keys().isdisjoint(_CORE):
            return Detections(**{**self.columns(), **columns})
        added = self._checked({name: np.asarray(values) for name, values in columns.items()})
        return self._unchecked(_core_of(self), self.extra | added)

    def __len__(self) -> int:
        return len(self.x)

    @overload
    def __getitem__(self, which: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, which: Array | slice | list[int]) -> Detections: ...

    def __getitem__(self, which: int | Array | slice | list[int]) -> Detections | dict[str, Any]:
        """The detections that a mask, an index array or a slice selects, or for a single index its row."""
        if isinstance(which, int | np.integer):
            return self[[which]].rows()[0]
        core = [values[which] for values in _core_of(self)]
        return self._unchecked(core, {name: values[which] for name, values in self.extra.items()})

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.rows())

    def __repr__(self) -> str:
        return f"Detections({self.rows()})"

    def best_first(self) -> Detections:
        return self[(-self.score).argsort(kind="stable")]

    def rows(self) -> list[dict[str, Any]]:
        """One dictionary for each detection, rounded as in a report."""
        if not len(self):
            return []
        columns = self.columns()
        # All at once, since with few detections the time goes by the number of numpy calls.
        floats = tuple([name for name, values in columns.items() if values.dtype.kind == "f"])
        scales = _scales(floats)
        table = np.rint(np.array([columns[name] for name in floats], np.float64) * scales) / scales
        rounded = dict(zip(floats, table.tolist(), strict=True))
        lists = [rounded.get(name) or values.tolist() for name, values in columns.items()]
        rows = [dict(zip(columns, row, strict=False)) for row in zip(*lists, strict=True)]
        for (name, column), values in zip(columns.items(), lists, strict=True):
            if column.dtype.kind == "O" or (name in rounded and math.isnan(sum(values))):
                for row, value in zip(rows, values, strict=False):
                    if value is None or value != value:
                        del row[name]
        return rows

    @classmethod
    def from_rows(cls, rows: Sequence[Mapping[str, Any]]) -> Detections:
        """The reverse of `rows`."""
        names = dict.fromkeys(name for row in rows for name in row)
        return cls(**{name: _column([row.get(name) for row in rows], name) for name in names})

    @classmethod
    def concatenate(cls, parts: Iterable[Detections]) -> Detections:
        """Joins detections. Where a part lacks a column, its detections have no such value."""
        tables = [part.columns() for part in parts if len(part)]
        blanks = {name: np.nan if values.dtype.kind == "f" else None for t in tables for name, values in t.items()}
        return cls(
            **{
                name: np.concatenate([t[name] if name in t else np.full(len(t["x"]), blank) for t in tables])
                for name, blank in blanks.items()
            }
        )


@lru_cache(16)
def _scales(names: tuple[str, ...]) -> Array:
    return np.array([[10.0 ** _DECIMALS.get(name, _DEFAULT_DECIMALS)] for name in names])


def _column(values: list[Any], name: str) -> Array:
    kinds = set(map(type, values))
    if name in _NUMBERS or kinds <= {float, type(None)}:
        return np.array(values, np.float64)
    return np.array(values) if kinds == {int} else np.fromiter(values, object, len(values))


def score_of(logit: Array) -> Array:
    """Maps logits to 0..1. The tails are compressed so that printed scores keep their ranking."""
    eased = 4.0 * np.arcsinh(np.asarray(logit, np.float64) / 4.0)
    score: Array = (1.0 / (1.0 + np.exp(-eased))).round(SCORE_DECIMALS)
    return score


def logit_of(score: Array) -> Array:
    """The reverse of `score_of`, as far as a score's decimals allow."""
    held = np.clip(score, 10.0**-SCORE_DECIMALS, 1 - 10.0**-SCORE_DECIMALS)
    logit: Array = 4.0 * np.sinh(np.log(held / (1 - held)) / 4.0)
    return logit
