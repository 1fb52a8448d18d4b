"""DataFrames and dicts as a model's samples. The library matches the names of their columns."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from ._arrays import Array, as_array
from ._cells import as_texts, is_missing, require_single
from ._frames import cells_of, is_frame, new_table, numbers_in
from ._tensor import Tensor, as_tensor


def names_of(x: Any) -> list[str]:
    """Those of a frame's columns. Anything else has none."""
    return [str(name) for name in x.columns] if is_frame(x) else []


def _are_positions(names: Sequence[str]) -> bool:
    """Whether they are what pandas gives columns that have no names."""
    return list(names) == [str(i) for i in range(len(names))]


def layout_of(x: Any, targets: Any, width: int) -> dict[str, Any] | None:
    """The TableLayout that remembers the names of a frame's columns, if `x` has any."""
    names = names_of(x)
    if len(names) != width:
        return None
    if len(set(names) - {""}) < len(names):
        warnings.warn(
            "the net will take columns by position, because their names are repeated or empty; "
            "rename them, or give x.to_numpy()",
            stacklevel=2,
        )
        return None
    layout: dict[str, Any] = {"column": [{"name": name} for name in names]}
    target = getattr(targets, "name", None)
    return layout | {"target": target} if isinstance(target, str) and target else layout


def has_only_names(layout: Mapping[str, Any]) -> bool:
    """Whether it is from `layout_of`, and not from a job."""
    return all(column.keys() == {"name"} for column in layout["column"])


def names_columns(keys: Iterable[Any], layout: Mapping[str, Any]) -> bool:
    """For what can also be read by position: whether its keys are meant as the layout's names."""
    names, wanted = list(map(str, keys)), [column["name"] for column in layout["column"]]
    found = [each is not None for each in _native.find_names(names, wanted)]
    if has_only_names(layout):
        return all(found) if _are_positions(wanted) else not _are_positions(names) or all(found)
    return all(found)


def as_row(row: Any) -> Any:
    """A Series or a namedtuple as a dict. Anything else stays."""
    if hasattr(row, "_asdict"):
        return row._asdict()
    return row.to_dict() if hasattr(row, "to_dict") and not is_frame(row) else row


def _find_keys(keys: Iterable[Any], wanted: Sequence[str], remedy: str = "") -> list[Any]:
    """The key of each wanted column."""
    keys = list(keys)
    names = [str(key) for key in keys]
    try:
        positions = _native.find_columns(names, wanted)
    except _native.InputError as error:
        raise _native.InputError(f"{error}{remedy}") from None
    if len(set(names)) < len(names):
        for name in (names[i] for i in positions if names.count(names[i]) > 1):
            raise _native.InputError(f'there are several columns "{name}"; keep only one')
    return [keys[i] for i in positions]


def _columns_of_rows(rows: Iterable[Any], wanted: Sequence[str]) -> list[Any]:
    columns: list[list[Any]] = [[] for _ in wanted]
    found: dict[tuple[Any, ...], list[Any]] = {}
    for number, row in enumerate(map(as_row, rows), 1):
        if not isinstance(row, Mapping):
            raise _native.InputError(
                f"row {number}: expected a dict from column names to cells, "
                f"got {type(row).__name__}"
            )
        keys = tuple(row)
        if keys not in found:
            try:
                found[keys] = _find_keys(keys, wanted)
            except _native.InputError as error:
                raise _native.InputError(f"row {number}: {error}") from None
        for column, key in zip(columns, found[keys], strict=True):
            column.append(row[key])
    return columns


def _columns(x: Any, layout: Mapping[str, Any]) -> list[Any]:
    """The cells of each of the layout's columns."""
    wanted = [column["name"] for column in layout["column"]]
    if is_frame(x):
        by_position = has_only_names(layout) and len(x.columns) == len(wanted)
        if by_position and _are_positions(wanted) and not names_columns(x.columns, layout):
            return list(as_array(x).T)
        remedy = (
            ". The net was fitted on a DataFrame, so it finds its columns by name; rename them, "
            "or give x.to_numpy() to take them by position"
        )
        return [x[key] for key in _find_keys(x.columns, wanted, remedy if by_position else "")]
    if hasattr(x, "to_dict"):
        try:
            x = x.to_dict("records")
        except TypeError:  # A Series is one row, or the only column.
            row = x.to_dict()
            if len(wanted) == 1 and _native.find_names(map(str, row), wanted) == [None]:
                return [x]
            x = row
    return _columns_of_rows([x] if isinstance(x, Mapping) else x, wanted)


def _numbers(column: Any, name: str) -> Array:
    if not isinstance(column, list) and (values := as_array(column)).dtype.kind in "biuf":
        return values
    cells = cells_of(column)
    require_single(cells)
    try:
        return np.array([math.nan if is_missing(cell) else float(cell) for cell in cells])
    except (TypeError, ValueError) as error:
        raise _native.InputError(
            f'column "{name}" must hold numbers: {error}; to learn from categories, dates and '
            "text, fit a net that has no input_shape"
        ) from None


def _holds_numbers(column: Mapping[str, Any]) -> bool:
    return not any(map(column.get, ("category", "tokens", "date", "word")))


def _texts(column: Mapping[str, Any], cells: Any, layout: Mapping[str, Any]) -> list[str]:
    words = [*column.get("category", []), *layout.get("missing", [])]
    return as_texts(cells_of(cells), words, _holds_numbers(column), f'column "{column["name"]}"')


def encodes_frames(layout: Mapping[str, Any]) -> bool:
    """Whether it is that of a job's table of several kinds of columns."""
    return not has_only_names(layout) and not layout["column"][0].get("tokens")


def _input_cells(frame: Any, layout: Mapping[str, Any]) -> dict[str, Array | list[str]]:
    def cells_for(column: Mapping[str, Any], cells: Any) -> Array | list[str]:
        # A number that may be a word for a missing value is spelt as that word is.
        typed = _holds_numbers(column) and "missing" not in layout
        numbers = numbers_in(cells) if typed else None
        return _texts(column, cells, layout) if numbers is None else numbers

    columns = zip(layout["column"], _columns(frame, layout), strict=True)
    return {column["name"]: cells_for(column, cells) for column, cells in columns}


def _column_named(frame: Any, name: str | None) -> Any:
    (position,) = _native.find_names(names_of(frame), [name]) if name else [None]
    return None if position is None else frame[list(frame.columns)[position]]


def table_feed(frame: Any, layout: Mapping[str, Any], model: _native.Model) -> _native.Feed:
    """A DataFrame's rows, which the library encodes a part at a time."""
    return _native.feed_of_table(new_table(_input_cells(frame, layout)), model)


def weighted(feed: _native.Feed, x: Any, layout: Mapping[str, Any]) -> _native.Feed:
    """With the weights of a DataFrame's rows, where the layout has a column for them."""
    name = layout.get("weight_column")
    if name is None or not is_frame(x):
        return feed
    if (cells := _column_named(x, name)) is None:
        warnings.warn(
            f'there is no column "{name}" of weights, so all rows count the same', stacklevel=2
        )
        return feed
    return feed.with_weights(as_tensor(_numbers(cells_of(cells), name)))


def target_names(layout: Mapping[str, Any]) -> list[str]:
    return list(layout.get("targets") or filter(None, [layout.get("target")]))


def whole_table(frame: Any, layout: Mapping[str, Any], classes: Sequence[str]) -> _native.Table:
    """A DataFrame with its targets and weights, to be read as a file is."""
    table = _input_cells(frame, layout)
    for name in *target_names(layout), layout.get("weight_column"):
        if name and (cells := _column_named(frame, name)) is not None:
            numbers = None if classes and name != layout.get("weight_column") else numbers_in(cells)
            place = f'column "{name}"'
            table[name] = (
                as_texts(cells_of(cells), classes, False, place) if numbers is None else numbers
            )
    return new_table(table)


def table_samples(x: Any, layout: Mapping[str, Any], model: _native.Model) -> Tensor:
    """The batch for a DataFrame, a row or a list of rows. `layout` is the model's TableLayout."""
    columns = list(zip(layout["column"], _columns(x, layout), strict=True))
    if has_only_names(layout):  # There is nothing to encode or fill in.
        return as_tensor(np.column_stack([_numbers(cells, c["name"]) for c, cells in columns]))
    texts = {column["name"]: _texts(column, cells, layout) for column, cells in columns}
    rows = zip(*texts.values(), strict=True)
    return model.samples_from_rows(dict(zip(texts, row, strict=True)) for row in rows)
