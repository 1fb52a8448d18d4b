"""What Net.fit hands to the library."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from . import _native
from ._arrays import as_array
from ._learner import Learner
from ._progress import Callbacks, Observer
from ._results import Epoch
from ._schema import brief

Normalize: TypeAlias = str | tuple[ArrayLike, ArrayLike] | None


def fit_settings(
    info: Mapping[str, Any], normalize: Normalize, class_names: Iterable[str] | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields of a DataConf, and the ModelInfo to start from."""
    known = {name: value for name, value in info.items() if value != {}}
    if isinstance(class_names, str):
        raise _native.InputError(f"class_names is a list of names, got {class_names!r}")
    data: dict[str, Any] = {"class_name": None if class_names is None else list(class_names)}
    if normalize is None:
        data["normalize"] = "standard" if "preprocessing" in known else "none"
    elif isinstance(normalize, str):
        data["normalize"] = normalize
    elif isinstance(normalize, tuple | list) and len(normalize) == 2:
        data["mean"], data["std"] = (as_array(each).ravel().tolist() for each in normalize)
    else:
        raise _native.InputError(
            f'normalize is "standard", "none" or (mean, std), got {brief(normalize)}'
        )
    return data, known


def regresses_several(net: Learner) -> bool:
    loss = net._net.loss()
    if not loss or not loss.reads_values():
        return False
    return math.prod(net._net.output_shape()) > max(len(loss.conf().get("quantile", [])), 1)


def warn_of_two_softmaxes(net: Learner) -> None:
    loss = net._net.loss()
    on_logits = loss and loss.reads_class_logits()
    if on_logits and net.layers[-1].layer_type == "softmax":
        warnings.warn(
            'the loss takes a softmax again; remove the last layer, or give loss="cross_entropy"',
            stacklevel=5,
        )


class FitObserver(Observer):
    """Gives the net its normalisation before the first step, so that it has it however the run
    ends, and lets callbacks, and the threads that they wait for, read the net."""

    def __init__(self, net: Learner, progress: bool, callbacks: Callbacks) -> None:
        super().__init__(progress, callbacks)
        self._net = net
        self.withheld: dict[str, Any] = {}  # Fields of the ModelInfo that the run was not given.

    def on_start(self, start: Mapping[str, Any]) -> None:
        self._net._info = start["info"] | self.withheld
        super().on_start(start)

    def _call_back(self, epoch: Epoch) -> None:
        with self._net._lock.paused():
            super()._call_back(epoch)
