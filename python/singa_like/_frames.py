"""A DataFrame's columns as the library's table, which is then read as a table's file is."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _native
from ._arrays import Array
from ._cells import as_texts
from ._tensor import as_tensor


def is_frame(x: object) -> bool:
    """A table such as the DataFrame of pandas or Polars."""
    return hasattr(x, "columns") and hasattr(x, "to_dict")


class Frame:
    """Named columns, which stand wherever a DataFrame does."""

    def __init__(self, columns: Iterable[tuple[Any, Any]]) -> None:
        self._columns: dict[str, Any] = {}
        for key, column in columns:
            name = str(key).strip() or f"column {len(self._columns) + 1}"
            if name in self._columns:
                raise _native.InputError(f'there are several columns "{name}"; keep only one')
            self._columns[name] = column

    @classmethod
    def of(cls, x: Any) -> Frame:
        """From a DataFrame, or from an array, whose columns are "column 1" and so on."""
        if is_frame(x):
            return cls((key, x[key]) for key in x.columns)
        values = x if isinstance(x, np.ndarray) else np.array(x, dtype=object)
        if values.ndim != 2:
            raise _native.InputError(
                "expected a table: a DataFrame, or an array with rows and columns; "
                f"got {type(x).__name__}" + (f" of shape {values.shape}" if values.ndim else "")
            )
        return cls(("", column) for column in np.asarray(values).T)

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    def to_dict(self) -> dict[str, Any]:
        return dict(self._columns)

    def __getitem__(self, name: str) -> Any:
        return self._columns[name]

    def find(self, key: Any) -> str:
        """The column's name, of which `key` may be another spelling."""
        return self.columns[_native.find_columns(self.columns, [str(key)])[0]]

    def unused(self, name: str) -> str:
        """`name`, or one like it if a column has that."""
        while _native.find_names(self.columns, [name]) != [None]:
            name = f"({name})"
        return name

    def categories(self) -> list[str]:
        """The columns whose type says that they are."""
        return [name for name, column in self._columns.items() if _is_categorical(column)]

    def numbers(self) -> list[str]:
        return [name for name, column in self._columns.items() if numbers_in(column) is not None]

    def table(self) -> _native.Table:
        return new_table({name: _cells(name, column) for name, column in self._columns.items()})


def require_apart(inputs: Any, targets: Any) -> None:
    """Refuses targets that are one of the inputs' columns, by their name."""
    columns = [targets[key] for key in targets.columns] if is_frame(targets) else [targets]
    for name in (getattr(column, "name", None) for column in columns):
        if isinstance(name, str) and name in list(inputs.columns):
            raise _native.InputError(
                f'the target "{name}" is among the inputs too; give its name in place of its '
                "values, or drop that column"
            )


def _is_categorical(column: Any) -> bool:
    return str(getattr(column, "dtype", "")).lower().startswith(("categor", "enum"))


def cells_of(column: Any) -> list[Any]:
    """A Series would give its float32 values as float64, which have other digits."""
    narrow = str(getattr(column, "dtype", "")).lower() in ("float16", "float32")
    return list(np.asarray(column) if narrow else column)


def numbers_in(column: Any) -> Array | None:
    """The values of a column whose type is numbers, or durations, which become seconds."""
    if not hasattr(column, "dtype") or _is_categorical(column):
        return None
    if getattr(column.dtype, "kind", "f") not in "iufm":  # Polars's types have no kind.
        return None
    values = np.asarray(column)
    if values.dtype.kind == "m":
        return np.asarray(values / np.timedelta64(1, "s"))
    in_tensors = values.dtype.kind in "iuf" and values.dtype not in ("uint64", "float16", "g")
    return values if in_tensors else None


def _cells(name: str, column: Any) -> Array | list[str]:
    numbers = numbers_in(column)
    return as_texts(cells_of(column), [], False, f'column "{name}"') if numbers is None else numbers


def new_table(columns: Mapping[str, Array | list[str]]) -> _native.Table:
    """Each column is an array of numbers or a list of texts."""
    return _native.new_table(
        list(columns),
        [None if isinstance(each, list) else as_tensor(each) for each in columns.values()],
        [each if isinstance(each, list) else [] for each in columns.values()],
    )
