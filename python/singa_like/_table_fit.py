"""Learns from a table in memory, as `singa-like init` and `train` do from its file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native
from ._batches import is_pair
from ._fields import assignments_for, run_folder
from ._frames import Frame, is_frame, require_apart
from ._group import Group, group_or_world
from ._predictor import StrPath
from ._progress import Callbacks, Observer
from ._sparse import is_scipy_sparse
from ._train import TrainResult, result_of


def _target_columns(values: Any) -> Frame:
    if is_frame(values):
        return Frame.of(values)
    if values is None:
        raise _native.InputError("expected the target: a column's name, several names, or values")
    column = values if hasattr(values, "dtype") else np.array(values, dtype=object)
    if np.ndim(column) == 1:
        name = getattr(column, "name", None)
        return Frame([(name if isinstance(name, str) and name else "", column)])
    return Frame.of(column)


def _are_names(target: Any, frame: Frame) -> bool:
    """Several names, unless they are a class for each row."""
    if not isinstance(target, list | tuple) or not all(isinstance(each, str) for each in target):
        return False
    rows = len(frame[frame.columns[0]]) if frame.columns else 0
    return len(target) != rows or set(target) <= set(frame.columns)


class Examples:
    """A table with its targets and its rows' weights among its columns."""

    def __init__(self, x: Any, target: Any, weights: Any = None) -> None:
        if is_scipy_sparse(x):
            raise _native.InputError(
                "a sparse matrix is no table; give it to Net.fit, or to an estimator of sl.sklearn"
            )
        self.frame = inputs = Frame.of(x)
        if isinstance(target, str) or _are_names(target, inputs):
            names = [target] if isinstance(target, str) else target
            self.targets = [inputs.find(name) for name in names]
        else:
            self.targets = self._add_targets(target)
        if not self.targets:
            raise _native.InputError("expected at least one target, got none")
        self.weight: str | None = None
        if isinstance(weights, str):
            self.weight = inputs.find(weights)
        elif weights is not None:
            self.weight = self._add("weight", np.asarray(weights))
        # The columns of an array have no names to show what they are for, so none is left out.
        self.numbers = [] if is_frame(x) else inputs.numbers()

    def _add(self, name: str, column: Any) -> str:
        name = self.frame.unused(name)
        self.frame = Frame([*self.frame.to_dict().items(), (name, column)])
        return name

    def _add_targets(self, values: Any) -> list[str]:
        columns = _target_columns(values).to_dict()
        require_apart(self.frame, values)
        only = len(columns) == 1
        return [
            self._add(f"target{'' if only else f' {i}'}" if name == f"column {i}" else name, column)
            for i, (name, column) in enumerate(columns.items(), 1)
        ]

    def like(self, validation: Any) -> Frame:
        """Other rows, as a table with these columns or as a pair (x, targets)."""
        if not is_pair(validation):
            return Frame.of(validation)
        others = Examples(*validation)
        if len(others.targets) != len(self.targets):
            raise _native.InputError(
                f"there are {len(self.targets)} targets, but {len(others.targets)} to validate on"
            )
        renamed = dict(zip(others.targets, self.targets, strict=True))
        return Frame((renamed.get(name, name), x) for name, x in others.frame.to_dict().items())

    def assignments(self) -> list[str]:
        several = len(self.targets) > 1
        data = {
            "targets" if several else "target": self.targets if several else self.targets[0],
            "table": {"weight_column": self.weight} if self.weight else None,
        }
        return assignments_for({"data": data})


def train_on_table(
    examples: Examples,
    assignments: Sequence[str],
    observer: Observer,
    team: Group,
    validation: Frame | None = None,
    folder: tuple[str, bool, bool] = ("", False, False),
) -> _native.Run:
    """`folder` is out, overwrite and resume."""
    table, held = examples.frame.table(), None if validation is None else validation.table()
    named = [] if held is None else [f"data.validation.path={_native.kValidationTable}"]
    changes = [*examples.assignments(), *named, *assignments]
    draft = _native.draft_for_table(table, examples.frame.categories(), examples.numbers, changes)
    observer.say(draft["choices"])
    return _native.train("", draft["job"], named, table, held, *folder, team._handle, observer)


def fit(
    table: Any,
    target: Any,
    *assignments: str,
    sample_weight: Any = None,
    validation: Any = None,
    out: StrPath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    on_epoch: Callbacks = None,
    progress: bool = True,
    group: Group | None = None,
    **fields: Any,
) -> TrainResult:
    """Learns to predict a table's target, with the job that `singa-like init` writes for its file.

        model = fit(frame, "price", epochs=30).model
        model.predict(new_frame)

    Args:
        table: A DataFrame of numbers, categories, dates and text, with or without missing values;
            or an array, all of whose columns of numbers are inputs.
        target: The name of the column to predict, a list of names, or the values themselves.
        sample_weight: How much each row counts: the name of a column, or the values.
        validation: A table with the target's column, or a pair (table, target), to evaluate after
            each epoch. Default: a share of the rows is set aside.

    The other arguments, which change any of the job's settings, are those of `train`.
    """
    team = group_or_world(group)

    def work() -> _native.Run:
        examples = Examples(table, target, sample_weight)
        held = None if validation is None else examples.like(validation)
        changes = [*assignments_for(fields), *assignments]
        with Observer(progress and team.rank == 0, on_epoch) as observer:
            folder = run_folder(out, overwrite), overwrite, resume
            return train_on_table(examples, changes, observer, team, held, folder)

    return result_of(team.together(work))
