"""Runs a job, as `singa-like train` does."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._group import Group, group_or_world
from ._model import Model
from ._predictor import StrPath
from ._progress import Callbacks, Observer
from ._results import History, Metrics, metrics_or_none
from .layers import Layer
from .losses import Loss
from .optimizers import Optimizer


@dataclass(frozen=True)
class TrainResult:
    """A finished run. With validation data, `model` is the best epoch's unless the job keeps the
    last. `train` is the last epoch's; `validation` and `test` are the model's."""

    model: Model
    train: Metrics
    validation: Metrics | None
    test: Metrics | None
    history: History

    @property
    def seconds(self) -> float:
        """Of the whole call."""
        return self.history.seconds

    @property
    def processes(self) -> int:
        """How many trained the model."""
        return self.history.processes


def _plain(value: Any) -> Any:
    """The same settings in dicts, lists and Python's own scalars."""
    if isinstance(value, Layer):
        return _plain(value._conf())
    if isinstance(value, Loss) and not value._native.is_built_in():
        raise _native.InputError("a job takes only built-in losses; for your own, use Net.fit")
    if isinstance(value, Loss | Optimizer):
        return value._native.conf()
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _with_types(fields: Mapping[str, Any]) -> dict[str, Any]:
    """loss="mse" stands for loss={"type": "mse"}, as it does for a Net."""
    return {
        name: {"type": value}
        if name in ("loss", "optimizer", "schedule") and isinstance(value, str)
        else value
        for name, value in fields.items()
    }


def _quoted(field: str, text: str) -> str:
    """As --set reads it: there are no escapes, and an item ends at a comma after its quote."""
    for quote in "\"'":
        if quote not in text or "," not in text[text.index(quote) :]:
            return f"{quote}{text}{quote}"
    raise _native.InputError(
        f"{field}: a keyword cannot hold {text!r}, which has commas after quotes of both kinds; "
        "put it in the job itself"
    )


def _text(field: str, value: Any) -> str:
    if isinstance(value, str):
        return _quoted(field, value)
    if isinstance(value, dict):  # The library prints it, as "field { ... }".
        text = _native.job_text({field: value})
        return " ".join(map(str.strip, text[text.index("{") :].splitlines()))
    if isinstance(value, list):
        return f"[{', '.join(_text(field, item) for item in value)}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def assignments_for(prefix: str, fields: Mapping[str, Any]) -> Iterator[str]:
    """The --set arguments that change these fields and no others. None changes nothing."""
    for name, value in fields.items():
        field = f"{prefix}{name}"
        if isinstance(value, Mapping):
            yield from assignments_for(f"{field}.", value)
        elif value is not None:
            yield f"{field}={_text(field, _plain(value))}"


def train(
    job: StrPath | Mapping[str, Any],
    *assignments: str,
    out: StrPath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    on_epoch: Callbacks = (),
    progress: bool = True,
    group: Group | None = None,
    **fields: Any,
) -> TrainResult:
    """Runs a job: the path of a job file, or a dict of its fields.

        result = train("job.prototxt", out="run", epochs=1, optimizer={"learning_rate": 0.01})

    Args:
        assignments: Changes as the command line's --set takes them, such as
            "layer[fc].dense_conf.num_output=5". They come after `fields`.
        out: The folder for the model, checkpoint, metrics and report. None writes nothing.
        resume, overwrite: What to do with a run that is in that folder.
        on_epoch: A function, or several, to call with each Epoch. One that raises ends the run.
        progress: Whether to show how far the run is.
        group: The processes that train together, by default Group.world(). All make this call, and
            get the result or an exception. Only the first shows progress and writes to `out`.
        fields: Any of the job's fields. A dict changes only the fields that it names; a list, a
            Loss or an Optimizer replaces the job's. Relative paths start at the working directory.

    Ctrl-C writes a checkpoint, from which `resume` goes on, and raises KeyboardInterrupt.
    """
    team = group_or_world(group)

    def work() -> _native.Run:
        path, conf = ("", _plain(_with_types(job))) if isinstance(job, Mapping) else (job, {})
        changes = [*assignments_for("", _with_types(fields)), *assignments]
        with Observer(progress and team.rank == 0, on_epoch) as observer:
            folder = "" if out is None else os.fspath(out)
            return _native.train(
                path, conf, changes, folder, overwrite, resume, team._handle, observer
            )

    run = team.together(work)
    summary = run.summary()
    return TrainResult(
        Model._of(run.model()),
        Metrics(**summary["train"]),
        metrics_or_none(summary["validation"]),
        metrics_or_none(summary["test"]),
        History._of(summary),
    )
