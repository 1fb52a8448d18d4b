"""A net's training state, and the calls that make up a step."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _hooks, _loss, _native, _optimizer
from ._arrays import DTYPES
from ._device import Device
from ._group import Group, group_or_world
from ._loss import Loss
from ._net_lock import NetLock
from ._optimizer import Optimizer
from ._parameters import Trainable
from ._predictor import Inputs, Predictor, to_numpy
from ._results import Metrics
from ._rows import layout_of, names_of
from ._sparse import SparseRows, is_scipy_sparse
from ._tensor import Tensor, TensorLike, as_tensor
from .layers import Layer

T = TypeVar("T")
LossLike = Loss | str | Mapping[str, Any]
OptimizerLike = Optimizer | str | Mapping[str, Any]
Projection = Callable[[NDArray[Any]], ArrayLike]


class Learner(Predictor, Trainable):
    _own_optimizer: Optimizer | None = None  # The library refers to it weakly.
    _optimizer: _native.Optimizer

    def _start(
        self, net: _native.Net, info: dict[str, Any], device: Device, layers: Sequence[Layer]
    ) -> None:
        self._adopt(net, info, device._options)
        self._lock = NetLock()
        self._layers = tuple(layers)
        for layer in layers:
            layer._adopt(self._lock.mutex)
        self._group: Group | None = None
        self._leaves = {}
        self._projections: dict[str, Projection] = {}

    def _reading(self) -> AbstractContextManager[object]:
        return self._lock.hold(changing=False)

    def _changing(self) -> AbstractContextManager[object]:
        return self._lock.hold(changing=True)

    def _learning(self, work: Callable[[], T]) -> T:
        """A change that the net's processes make, or fail in, together."""

        def change() -> T:
            with self._changing():
                self._require_none_frozen()
                return work()

        return self._group.together(change) if self._group else change()

    def _require_none_frozen(self) -> None:
        for name, leaf in self._leaves.items():
            if not leaf.requires_grad:
                raise _native.InputError(
                    f"{name} requires no gradient, but the net would train it; "
                    "turn that on again, and use freeze"
                )

    def _named_leaves(self, complete: bool = True) -> dict[str, Tensor]:
        with self._reading():
            return self._kept(zip(self._net.learning_names(), self._net.parameters(), strict=True))

    def _as_model(self) -> _native.Model:
        return _native.view(self._net, self._info)

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self._layers

    @property
    def device(self) -> Device:
        return Device._of(self._net.device(), self._device_options)

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self._net.data_type()]

    @property
    def group(self) -> Group | None:
        """What `set_group` was given."""
        return self._group

    @property
    def steps(self) -> int:
        """The updates so far."""
        with self._reading():
            return self._net.steps()

    @property
    def learning_rate(self) -> float:
        """The optimizer's, before any schedule. Setting it keeps the optimizer's state."""
        with self._reading():
            return _optimizer.learning_rate_of(self._optimizer)

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        with self._reading():  # It moves nothing, so an epoch's callback may do it.
            self._optimizer.setup({**self._optimizer.conf(), "learning_rate": float(rate)})

    @property
    def accumulate(self) -> int:
        """The parts in which each training step works through its batch, to save memory."""
        with self._reading():
            return self._net.parts_of_step()

    @accumulate.setter
    def accumulate(self, parts: int) -> None:
        with self._changing():
            self._net.set_parts_of_step(parts)

    def compile(self, optimizer: OptimizerLike | None = None, loss: LossLike | None = None) -> None:
        """Replaces the optimizer, whose state starts afresh, or the loss, or both."""
        given = None if optimizer is None else _optimizer.resolve(optimizer)
        fresh = None if given is None else given._for_net()
        chosen = None if loss is None else _loss.resolve(loss)
        with self._changing():
            native = fresh or self._net.optimizer() or _native.create_optimizer({})
            self._net.compile(native, self._net.loss() if chosen is None else chosen._native)
            self._optimizer = native
            if given is not None:
                self._own_optimizer = None if hasattr(given, "_type") else given
            if chosen is not None:
                self._own_loss = None if chosen._native.is_built_in() else chosen

    def set_group(self, group: Group | None, *, local_batchnorm: bool = False) -> None:
        """Trains as one net with those of the other processes, which all call this now and take
        the first one's weights and training state. From then on, each passes its own part of a
        batch, of any size, to `train_on_batch`, or to `forward` and `backward`. Predicting stays
        local. None leaves the group; a file or pickle does not hold it."""
        if group is None and local_batchnorm:
            raise _native.InputError("local_batchnorm is for a group; give one, or leave it out")
        team = Group.alone() if group is None else group_or_world(group)

        def join() -> None:
            with self._changing():
                self._net.set_group(team._handle, local_batchnorm)

        team.together(join)
        self._group = group

    @contextmanager
    def _naming_columns(self, x: Inputs, targets: Any) -> Iterator[None]:
        """Remembers the columns of the first DataFrames that the net learns from."""
        before, learnt = self._info, self._target_names
        if not learnt and len(names := names_of(targets)) > 1:
            self._target_names = names
        if not before.keys() & {"table", "resize", "libsvm"}:
            shapes = self._net.input_shapes()
            fixed = not any(-1 in shape for shape in shapes)
            if fixed and (
                layout := layout_of(self._unwrapped(x), targets, sum(map(math.prod, shapes)))
            ):
                self._info = before | {"table": layout}
        named = self._info
        try:
            yield
        except BaseException:
            if self._info is named:  # A fit that has started has replaced it.
                self._info, self._target_names = before, learnt
            raise
        if named is not before:  # It still learns from rows of targets, unlike a job's table.
            self._info = {"multi_label": True} | self._info

    def _joined(self, x: Inputs) -> Tensor:
        """One batch for all inputs: with several, each row holds their values one after another."""
        parts = self._samples(x)
        if len(parts) == 1:
            return parts[0]
        batches = x.values() if isinstance(x, Mapping) else x
        if any(isinstance(each, SparseRows) for each in batches):
            raise _native.InputError(
                "fit and normalisation take sparse rows only for a net with one input; "
                "for several, call train_on_batch in a loop"
            )
        arrays = [to_numpy(each) for each in parts]
        shapes = [tuple(shape) for shape in self._net.input_shapes()]
        if any(-1 in shape for shape in shapes):
            raise _native.InputError(
                "inputs with an axis that varies cannot be normalised together"
            )
        count = arrays[0].shape[:1]
        if [array.shape for array in arrays] != [count + shape for shape in shapes]:
            raise _native.InputError(
                f"expected batches of one size, with samples of the shapes {shapes}, "
                f"got the shapes {[array.shape for array in arrays]}"
            )
        rows = [each.reshape(len(each), int(np.prod(each.shape[1:]))) for each in arrays]
        return as_tensor(np.concatenate(rows, axis=1))

    def _for_fit(self, x: Inputs, targets: Any, class_names: Sequence[str]) -> _native.Feed:
        varies = any(-1 in shape for shape in self._net.input_shapes())
        feed = self._in_parts(x) or _native.feed_of_arrays(
            self._samples(x) if varies else [self._joined(x)]
        )
        return self._answered(feed, x, targets, class_names)

    def _prepared(self, x: Inputs) -> list[Tensor]:
        if len(self._input_names) > 1 and is_scipy_sparse(x):
            if not self._info.get("preprocessing"):
                return self._samples(x)
            x = x.toarray()
        if len(self._input_names) > 1 and not (
            self._info.get("preprocessing") or self._is_table(x)
        ):
            return self._batches(x)
        return [self._net.preprocess(self._joined(x), self._info)]

    def train_on_batch(self, x: Inputs, targets: Any) -> Metrics:
        """Takes one step, and gives the batch's metrics from before it."""

        def step() -> Metrics:
            self._require_loss()
            answers = self._labels(targets, self.class_names)
            with self._naming_columns(x, targets):
                return Metrics(**self._net.train_on_batch(self._prepared(x), answers, self._info))

        return self._learning(step)

    def __call__(self, *inputs: Inputs, train: bool | None = None) -> Tensor:
        """The last layer's output as a differentiable function of the inputs and of `parameters`.
        `update` then applies their gradients, or an optimizer of your own can.

        Args:
            train: Whether dropout and batch norm act as in training. Default: as in the Module that
                makes this call, or else true unless it is under `no_grad`.
        """
        train = _hooks.mode(train, _native.is_recording())
        with self._changing():
            return self._net.call(train, self._prepared(inputs[0] if len(inputs) == 1 else inputs))

    def forward(self, x: Inputs, train: bool = _hooks.UNSAID) -> Tensor:
        """The last layer's output, on the net's device. With `train` it saves what `backward`
        needs: such calls stack up, and `backward` undoes them last first. For an input that
        requires a gradient, and once `parameters` has been asked for, it is `net(x)` instead."""
        given = x.values() if isinstance(x, Mapping) else x if isinstance(x, list | tuple) else [x]
        if (
            self._traces
            or _hooks.running_modules()
            or any(isinstance(each, Tensor) and each._tracked for each in given)
        ):
            return self(x, train=_hooks.mode(train, False))
        train = bool(train)

        def run() -> Tensor:
            # The caller may write to either before `backward`, which reads them again.
            with self._naming_columns(x if train else None, None):
                inputs = [each.copy() if train else each for each in self._prepared(x)]
                return self._net.forward(train, inputs).copy()

        if train:
            return self._learning(run)
        with self._reading():
            return run()

    def backward(self, dy: TensorLike, *, input_gradients: bool = False) -> list[Tensor | None]:
        """Adds the parameters' gradients to those held. On request it gives the gradient of each
        input, after normalisation: None for sparse rows."""

        def run() -> list[Tensor | None]:
            if self._traces:
                raise _native.InputError(
                    "since parameters() was asked for, the net's calls are recorded; "
                    "call backward on a result instead"
                )
            found = self._net.backward(as_tensor(dy), input_gradients)
            return [None if each is None else each.copy() for each in found]

        return self._learning(run)

    def gradients(self) -> dict[str, NDArray[Any]]:
        """Copies of the gradients held, named as `params` are."""
        with self._reading():
            held = zip(self._net.params(), self._net.gradients(), strict=False)
            return {row["name"]: to_numpy(each).copy() for row, each in held if each is not None}

    def update(self) -> None:
        """Applies the gradients held, and drops them."""
        self._learning(self._net.update)

    def clear_saved(self) -> None:
        """Drops what `forward` saved, and the gradients held."""
        with self._changing():
            self._net.clear_saved()

    def freeze(self, *patterns: str) -> None:
        """Stops the updates, decay and running statistics of layers that match, with * and ?."""
        if not patterns:
            raise _native.InputError('freeze needs the names of layers; "*" stands for all')
        with self._changing():
            for pattern in patterns:
                self._net.freeze(pattern)

    def set_projection(self, param: str, project: Projection | None) -> None:
        """After each step, and after its other constraints, the parameter becomes `project(a copy
        of it)`. None removes that. A pickle holds the function, and a file does not."""
        if project is not None and not callable(project):
            raise _native.InputError(f"expected a function or None, got {type(project).__name__}")
        with self._changing():
            self._net.set_projection(
                param, None if project is None else _on_handles(weakref.proxy(self), param)
            )
            self._projections.pop(param, None)
            if project is not None:
                self._projections[param] = project


def _on_handles(net: Any, param: str) -> Callable[[Tensor], Tensor]:
    """`net` is weak: the garbage collector cannot see that the library holds the result."""

    def call(value: Tensor) -> Tensor:
        result = net._projections[param](to_numpy(value).copy())
        if result is None:
            raise _native.InputError(f"the projection of {param} must return the new values")
        return as_tensor(result)

    return call
