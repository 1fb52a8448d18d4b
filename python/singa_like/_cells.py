"""Python's values as the text of a table's cells, which is what a model reads."""

from __future__ import annotations

import datetime
import decimal
import itertools
import numbers
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _native

_NUMBERS = (numbers.Real, decimal.Decimal, np.bool_)


def is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA is neither equal nor unequal to itself.
        return True


def require_single(cells: Sequence[Any]) -> None:
    for kind in set(map(type, cells)):
        if issubclass(kind, list | tuple | Mapping | np.ndarray):
            raise _native.InputError(
                f"a cell holds text, a number or None, got {kind.__name__}; "
                "give a list of rows, each a dict from column names to cells"
            )


def _digits(number: Any) -> str:
    """As a CSV file has it, but 3.0 is 3: one missing value makes floats of a column of ints."""
    if isinstance(number, numbers.Integral | np.bool_):
        return str(int(number))
    # The shortest text of a float32 is not that of its value as a float64.
    return str(number if isinstance(number, np.floating) else float(number)).removesuffix(".0")


def _without_mark(number: Any) -> str:
    """1.25 as 125e-2, which is the same number whichever decimal mark a model expects."""
    mantissa, _, exponent = _digits(number).partition("e")
    whole, _, fraction = mantissa.partition(".")
    power = int(exponent or 0) - len(fraction)
    return f"{whole}{fraction}e{power}" if power else whole + fraction


def _spellings(value: Any) -> list[str]:
    """What a file may have held for a value that is not text, the likeliest first."""
    if isinstance(value, bool | np.bool_):
        return [str(value), _digits(value)]
    if isinstance(value, _NUMBERS):
        return [_digits(value)] * 2
    if isinstance(value, datetime.datetime):
        return [str(value), str(value).removesuffix(" 00:00:00")]
    return [str(value)] * 2


def _is_short_number(value: Any) -> bool:
    """A code with more digits than a float holds is only ever compared as text."""
    plain = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return plain and sum(map(str.isdigit, _digits(value))) <= sys.float_info.dig


def _names_of(values: Sequence[Any], names: Sequence[str]) -> list[str | None]:
    """The name that each value was read from, as 42 is from "042" and True from "TRUE"."""
    found = _native.find_names(names, [text for each in values for text in _spellings(each)])
    pairs = zip(found[::2], found[1::2], strict=True)
    positions = (second if first is None else first for first, second in pairs)
    return [None if position is None else names[position] for position in positions]


def _warn_of_shared_values(values: Iterable[Any], names: Sequence[str], place: str) -> None:
    """Each of the values has been found among the names."""
    short = [each for each in values if _is_short_number(each)]
    # No name is spelt like this, so it finds one only if no other has the same value.
    alone = _native.find_names(names, [f"{float(_digits(each)):.20e}" for each in short])
    if None in alone:
        warnings.warn(
            f"{place} has the number {short[alone.index(None)]}, but several of its categories "
            "have that value, as 3.1 and 3.10 do; read the column as text, as with dtype=str",
            stacklevel=2,
        )


def _in_seconds(cell: Any) -> Any:
    if isinstance(cell, np.timedelta64):
        return cell / np.timedelta64(1, "s")
    return cell.total_seconds() if isinstance(cell, datetime.timedelta) else cell


def as_texts(cells: Sequence[Any], names: Sequence[str], numeric: bool, place: str) -> list[str]:
    """`names` are the column's categories and its words for a missing value."""
    require_single(cells)
    if numeric or not names:
        cells = [_in_seconds(cell) for cell in cells]
    values = {
        (type(cell), cell): cell
        for cell in cells
        if not isinstance(cell, str) and not is_missing(cell)
    }
    known = _names_of(list(values.values()), names) if names else [None] * len(values)
    if not numeric:
        _warn_of_shared_values(itertools.compress(values.values(), known), names, place)
    texts = {}
    for (key, value), name in zip(values.items(), known, strict=True):
        number = numeric and isinstance(value, _NUMBERS)
        texts[key] = name or (_without_mark(value) if number else _spellings(value)[0])
    return [cell if isinstance(cell, str) else texts.get((type(cell), cell), "") for cell in cells]
