"""What Net.fit hands to the library."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._predictor import Inputs, to_numpy
from ._progress import Callbacks, Observer
from ._sparse import SparseRows
from ._tensor import as_handle

if TYPE_CHECKING:
    from ._net import Net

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
        data["mean"], data["std"] = (np.ravel(each).tolist() for each in normalize)
    else:
        raise _native.InputError(
            f'normalize is "standard", "none" or (mean, std), got {normalize!r}'
        )
    return data, known


def joined(net: Net, x: Inputs, normalize: Normalize = None) -> _native.Tensor:
    """One batch for all inputs: with several, each row holds their values one after another."""
    if isinstance(x, SparseRows) and normalize not in (None, "none"):
        raise _native.InputError("sparse rows cannot be normalised; leave normalize out")
    parts = net._samples(x)
    if len(parts) == 1:
        return parts[0]
    if any(isinstance(each, SparseRows) for each in (x.values() if isinstance(x, Mapping) else x)):
        raise _native.InputError(
            "fit and normalisation take sparse rows only for a net with one input; "
            "for several, call train_on_batch in a loop"
        )
    arrays = [to_numpy(each) for each in parts]
    shapes = [tuple(shape) for shape in net._net.input_shapes()]
    count = arrays[0].shape[:1]
    if [array.shape for array in arrays] != [count + shape for shape in shapes]:
        raise _native.InputError(
            f"expected batches of one size, with samples of the shapes {shapes}, "
            f"got the shapes {[array.shape for array in arrays]}"
        )
    rows = [each.reshape(len(each), int(np.prod(each.shape[1:]))) for each in arrays]
    return as_handle(np.concatenate(rows, axis=1))


class FitObserver(Observer):
    """Gives the net its normalisation before the first step, so that it has it however the run
    ends, and lets callbacks read the net."""

    def __init__(self, net: Net, progress: bool, callbacks: Callbacks) -> None:
        super().__init__(progress, callbacks)
        self._net = net

    def on_start(self, start: Mapping[str, Any]) -> None:
        self._net._info = start["info"]
        super().on_start(start)

    def on_epoch(self, values: Mapping[str, Any]) -> None:
        with self._net._lock.paused():
            super().on_epoch(values)
