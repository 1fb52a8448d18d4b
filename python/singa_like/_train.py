"""Runs a job, as `singa-like train` does."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _native
from ._device import job_device_options
from ._fields import assignments_for, plain, run_folder
from ._group import Group, group_or_world
from ._model import Model
from ._predictor import StrPath
from ._progress import Callbacks, Observer
from ._results import History, Metrics, metrics_or_none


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


def train(
    job: StrPath | Mapping[str, Any],
    *assignments: str,
    out: StrPath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    on_epoch: Callbacks = None,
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
        if job == "":
            raise _native.InputError("expected a job: the path of its file, or a dict")
        path, conf = ("", plain(job)) if isinstance(job, Mapping) else (job, {})
        changes = [*assignments_for(fields), *assignments]
        with Observer(progress and team.rank == 0, on_epoch) as observer:
            folder = run_folder(out, overwrite)
            return _native.train(
                path, conf, changes, None, None, folder, overwrite, resume, team._handle, observer
            )

    return result_of(team.together(work))


def result_of(run: _native.Run) -> TrainResult:
    summary = run.summary()
    return TrainResult(
        Model._of(run.model(), job_device_options(run.device_options())),
        Metrics(**summary["train"]),
        metrics_or_none(summary["validation"]),
        metrics_or_none(summary["test"]),
        History._of(summary),
    )
