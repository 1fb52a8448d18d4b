"""Python's values as the text of a table's cells, which is what a model reads."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np

from . import _native


class Frame(Protocol):
    """A table such as pandas' DataFrame."""

    def to_dict(self, *args: Any, **kwargs: Any) -> Any: ...


Rows = Mapping[str, object] | Iterable[Mapping[str, object]] | Frame


def _key(name: object) -> str:
    return "".join(str(name).split()).casefold()


def _is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA is neither equal nor unequal to itself.
        return True


def _number(text: str) -> float | None:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def _cell(value: object, categories: list[str], decimal_mark: str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple | Mapping | np.ndarray):
        raise _native.InputError(
            f"a cell holds text, a number or None, got {type(value).__name__}; "
            "give a list of rows, each a dict from column names to cells"
        )
    if _is_missing(value):
        return ""
    if not isinstance(value, numbers.Real | np.bool_):
        return str(value)
    if categories:  # 3.0 is the category "3", and True is "true".
        for category in categories:
            if category.casefold() == str(value).casefold():
                return category
        return next((each for each in categories if _number(each) == value), str(value))
    # With an exponent, 1.234 cannot be taken for a thousand and more.
    return f"{float(value):.16e}".replace(".", decimal_mark)


def _records(rows: Any) -> list[Any]:
    if hasattr(rows, "to_dict"):
        try:
            rows = rows.to_dict("records")
        except TypeError:  # One row, such as a Series, or a frame that gives only its columns.
            rows = rows.to_dict()
            if hasattr(next(iter(rows.values()), None), "__array__"):
                cells = zip(*rows.values(), strict=True)
                rows = [dict(zip(rows, each, strict=True)) for each in cells]
    return [rows] if isinstance(rows, Mapping) else list(rows)


def rows_as_text(rows: Rows, layout: Mapping[str, Any]) -> list[dict[str, str]]:
    """`layout` is a model's TableLayout."""
    categories = {_key(each["name"]): each.get("category", []) for each in layout.get("column", [])}
    mark = layout.get("decimal_mark", ".")
    texts = []
    for number, row in enumerate(_records(rows), 1):
        if not isinstance(row, Mapping):
            raise _native.InputError(
                f"row {number}: expected a dict from column names to cells, "
                f"got {type(row).__name__}"
            )
        texts.append(
            {
                str(name): _cell(cell, categories[key], mark) if key in categories else ""
                for name, cell in row.items()
                for key in [_key(name)]
            }
        )
    return texts
