"""What a net that was given no input_shape learns of its input from the first samples to fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import _native, layers
from ._fields import assignments_for
from ._frames import Frame, is_frame, require_apart
from ._sparse import SparseRows, is_scipy_sparse
from ._tensor import as_tensor


class NotYet:
    """Stands for an attribute until the net is built, and has its own."""

    def __get__(self, net: object, owner: type) -> Any:
        if net is None:
            return self
        raise _native.InputError(
            "this net has no input_shape, so its first fit builds it; fit it, or give it one"
        )


@dataclass(frozen=True)
class FoundInput:
    shape: tuple[int, ...]
    info: dict[str, Any] = field(default_factory=dict)
    description: list[str] = field(default_factory=list)
    # The settings of a Columns layer for a table.
    columns: dict[str, Any] = field(default_factory=dict)

    def with_columns(self, given: Sequence[layers.Layer]) -> list[layers.Layer]:
        """The layers with a first one that knows the table, if they have or need such."""
        if isinstance(given[0], layers.Columns):
            given[0]._settings |= {"columns_conf": self.columns} if self.columns else {}
        elif self.columns.keys() & {"category", "text"}:
            self.description.append("a Columns layer is put first, to embed categories and words")
            return [layers.Columns(**self.columns, number_width=0), *given]
        return list(given)


def find_input(
    x: Any, targets: Any, table: Mapping[str, Any] | None, first_layer: Mapping[str, Any]
) -> FoundInput:
    """`table` has settings of a job's data.table."""
    if is_frame(x):
        require_apart(x, targets)
        frame, assignments = Frame.of(x), assignments_for({"data": {"table": table}})
        found = _native.fit_inputs(frame.table(), frame.categories(), assignments, first_layer)
        # Unlike a job's table, it may come with rows of targets.
        info = {"multi_label": True} | found["info"]
        if isinstance(name := getattr(targets, "name", None), str) and name:
            info["table"]["target"] = name
        return FoundInput((found["width"],), info, found["description"], found["columns"])
    if is_scipy_sparse(x):
        return FoundInput(x.shape[1:])
    if isinstance(x, SparseRows | Mapping | tuple | str):
        raise _native.InputError(
            f"a net cannot tell its input from a {type(x).__name__}; give it input_shape or inputs"
        )
    return FoundInput(tuple(as_tensor(x).shape[1:]) or (1,))


def split_off_target(x: Any, targets: Any) -> tuple[Any, Any]:
    """Where `targets` names a column of the frame: the other columns, and that one."""
    if not (is_frame(x) and isinstance(targets, str)):
        return x, targets
    frame = Frame.of(x)
    columns = frame.to_dict()
    targets = columns.pop(frame.find(targets))
    return Frame(columns.items()), targets
