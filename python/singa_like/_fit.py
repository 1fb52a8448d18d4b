"""What Net.fit hands to the library."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from . import _native
from ._arrays import as_array
from ._batches import Batches, are_batches, is_pair
from ._learner import Learner
from ._progress import Callbacks, Observer
from ._results import Epoch
from ._schema import brief
from ._tensor import TensorLike, as_tensor
from ._unbuilt import split_off_target

Normalize: TypeAlias = str | tuple[ArrayLike, ArrayLike] | None


class Given:
    """The samples to fit or validate on: (x, targets), or batches of such, of which these are then
    the first."""

    def __init__(self, x: Any, targets: Any, epochs: int, name: str = "batch") -> None:
        self.batches = Batches(x, epochs, name) if targets is None and are_batches(x) else None
        self.x, self.targets = split_off_target(
            *(self.batches.first if self.batches else (x, targets))
        )

    @classmethod
    def for_validation(cls, validation: Any, epochs: int) -> Given | None:
        if validation is None:
            return None
        if is_pair(validation):
            return cls(validation[0], validation[1], epochs)
        if not are_batches(validation):
            raise _native.InputError(
                "validation is a pair (x, targets), or batches of such; to set a share aside, use "
                "validation_fraction"
            )
        return cls(validation, None, epochs, "validation batch")

    def feed(
        self, net: Learner, class_names: Sequence[str], weights: TensorLike | None = None
    ) -> _native.Feed:
        def convert(x: Any, targets: Any) -> _native.Feed:
            return net._for_fit(*split_off_target(x, targets), class_names)

        if self.batches and weights is not None:
            raise _native.InputError(
                "sample_weight needs all the samples at once, which batches do not give"
            )
        if self.batches:
            return self.batches.feed(convert, net._lock.paused)
        feed = convert(self.x, self.targets)
        return feed if weights is None else feed.with_weights(as_tensor(weights))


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


def regresses(net: Learner) -> bool:
    loss = net._net.loss()
    return bool(loss and loss.reads_values())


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

    def on_start(self, start: Mapping[str, Any]) -> None:
        self._net._info = start["info"]
        super().on_start(start)

    def _call_back(self, epoch: Epoch) -> None:
        with self._net._lock.paused():
            super()._call_back(epoch)
