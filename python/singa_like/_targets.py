"""Targets, which may be the names of classes."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from ._arrays import Array, as_array
from ._cells import as_texts
from ._frames import cells_of
from ._rows import has_only_names, names_of
from ._sparse import is_scipy_sparse
from ._tensor import Tensor, as_tensor


def _values(targets: Any) -> Array:
    if targets is None:
        raise _native.InputError(
            "expected targets: labels, class names or rows of values; only batches, such as a "
            "DataLoader's, bring their own"
        )
    if is_scipy_sparse(targets):
        return np.asarray(targets.toarray())
    values = as_array(targets.to("cpu") if isinstance(targets, Tensor) else targets)
    if values.dtype.kind == "U":  # NumPy makes text of whatever stands among text, even of a NaN.
        given = np.asarray(targets, dtype=object)
        for place, value in np.ndenumerate(given):
            if not isinstance(value, str):
                raise _native.InputError(
                    f"the targets are names of classes, but {list(place)} is {value!r}; "
                    "give it a name, or leave its sample out"
                )
    return values


def names_in(targets: Any) -> list[str] | None:
    """The classes of targets that are text, in alphabetical order."""
    values = _values(targets)
    return sorted(set(map(str, values.flat))) if values.dtype.kind in "UT" else None


def _labels_in_column(
    targets: Any, layout: Mapping[str, Any], names: Sequence[str]
) -> Array | None:
    """A job's target column holds classes even where they are numbers, such as grades 3 to 8."""
    if len(names_of(targets)) == 1:
        targets = targets[next(iter(targets.columns))]
    name = str(getattr(targets, "name", ""))
    if not (name and names and "target" in layout) or has_only_names(layout):
        return None
    if _native.find_names([name], [layout["target"]]) == [None]:
        return None
    labels = _native.find_names(names, as_texts(cells_of(targets), names, False, "the target"))
    return None if None in labels else np.array(labels)


def _warn_of_numbered_classes(labels: Array, names: Sequence[str]) -> None:
    given = np.unique(labels).tolist() if names else []
    found = _native.find_names(names, [f"{label:g}" for label in given])
    if None not in found and found != given:
        warnings.warn(
            f"the targets are taken for positions among the classes {list(names)}, counted from 0; "
            "if they are those classes themselves, give them as text or as the table's column",
            stacklevel=2,
        )


def in_order(targets: Any, class_names: Sequence[str], learnt: Sequence[str]) -> Any:
    """A frame's columns in the order of the classes, or else of the targets that were `learnt`."""
    names = names_of(targets)
    if len(names) < 2 or len(set(names)) < len(names):
        return targets
    for wanted in class_names, learnt:
        positions = _native.find_names(names, wanted)
        if len(wanted) > 1 and len(set(positions) - {None}) == len(wanted):
            return targets[[targets.columns[position] for position in positions]]
    if learnt:
        warnings.warn(
            f"the targets' columns {names} are taken by position, since the net learnt "
            f"{list(learnt)}; rename them, or confirm it with .to_numpy()",
            stacklevel=2,
        )
    return targets


def as_labels(targets: Any, class_names: Sequence[str], info: Mapping[str, Any]) -> Tensor:
    """A copy, since labels must stay as they were checked. Names become labels."""
    values = _labels_in_column(targets, info.get("table", {}), class_names)
    if values is None:
        values = _values(targets)
        if "table" in info and values.dtype.kind in "iuf" and values.shape[1:] in ((), (1,)):
            _warn_of_numbered_classes(values, class_names)
    if values.dtype.kind not in "OUT":
        return as_tensor(values.copy())
    labels = {name: label for label, name in enumerate(class_names)}
    for value in values.flat:
        if not isinstance(value, str) or value not in labels:
            raise _native.InputError(
                f"the target {str(value)!r} is neither a number nor one of the class_names "
                f"{list(class_names)}"
            )
    return as_tensor(np.array([labels[value] for value in values.flat]).reshape(values.shape))
