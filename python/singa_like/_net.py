"""Nets that learn."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native, _schema, losses, optimizers
from ._arrays import DTYPES, type_code
from ._device import Device, device_handle
from ._fit import FitObserver, Normalize, fit_settings, joined
from ._group import Group, group_or_world
from ._model import Model, python_layer_classes
from ._net_lock import NetLock
from ._predictor import Inputs, Predictor, StrPath, to_numpy
from ._progress import Callbacks
from ._results import History, InitReport, Metrics
from ._tensor import Tensor, TensorLike, as_handle
from .layers import Layer

T = TypeVar("T")
LossLike = losses.Loss | str | Mapping[str, Any]
OptimizerLike = optimizers.Optimizer | str | Mapping[str, Any]
Projection = Callable[[NDArray[Any]], ArrayLike]


class Net(Predictor):
    """A graph of layers, whose output is the last one's. A layer reads the one before it, or those
    that its `input` names.

        net = Net([Dense(64), ReLU(), Dense(3)], input_shape=(4,))
        history = net.fit(x, labels, epochs=20)

    Args:
        layers: They are set up here, and belong to this net from now on.
        input_shape: One sample's shape, of the input "data".
        inputs: In its place, several inputs' shapes by name.
        optimizer, loss: An object, a type's name or a dict of settings.
        dtype: float32 or float64.
        seed: Decides the starting weights, dropout and the order of samples.

    Threads take turns with a net. To predict while it learns, give the others a `snapshot`.
    """

    __doc__ = f"{__doc__}\n    {Predictor.__doc__}"

    _optimizer: _native.Optimizer

    def __init__(
        self,
        layers: Iterable[Layer],
        input_shape: int | Sequence[int] | None = None,
        *,
        inputs: Mapping[str, int | Sequence[int]] | None = None,
        optimizer: OptimizerLike = "adam",
        loss: LossLike = "softmax_cross_entropy",
        device: Device | str = "auto",
        dtype: Any = "float32",
        seed: int = 0,
    ) -> None:
        if (input_shape is None) == (inputs is None):
            raise _native.InputError(
                "a net needs input_shape, one sample's shape, or else inputs, shapes by name"
            )
        shapes = {"data": input_shape} if inputs is None else inputs
        conf = {"input": [{"name": name, "shape": shape} for name, shape in shapes.items()]}
        members = list(layers)
        if not members or not all(isinstance(each, Layer) for each in members):
            raise _native.InputError(f"expected layers, such as [Dense(10)], got {members!r}")
        optimizer, loss = optimizers.resolve(optimizer), losses.resolve(loss)
        net = _native.new_net(conf, device_handle(device), type_code(dtype), seed, True)
        with ExitStack() as stack:
            for layer in members:
                stack.enter_context(layer._alone("add"))
            for layer in members:
                layer.clear_saved()
                layer._shapes = []  # If a later layer is refused, this one is left not set up.
                net.add(layer._native, layer._conf())
            self._start(net, {}, members)
        self.compile(optimizer, loss)

    def _start(self, net: _native.Net, info: dict[str, Any], layers: Sequence[Layer]) -> None:
        self._adopt(net, info)
        self._lock = NetLock()
        self._layers = tuple(layers)
        for layer in layers:
            layer._adopt(self._lock.mutex)
        self._group: Group | None = None
        self._own_loss: losses.Loss | None = None
        self._projections: dict[str, Projection] = {}

    def _reading(self) -> AbstractContextManager[object]:
        return self._lock.hold(changing=False)

    def _changing(self) -> AbstractContextManager[object]:
        return self._lock.hold(changing=True)

    def _learning(self, work: Callable[[], T]) -> T:
        """A change that the net's processes make, or fail in, together."""

        def change() -> T:
            with self._changing():
                return work()

        return self._group.together(change) if self._group else change()

    def _as_model(self) -> _native.Model:
        return _native.view(self._net, self._info)

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self._layers

    @property
    def device(self) -> Device:
        return Device._of(self._net.device())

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
            usual = _schema.fields("OptimizerConf")["learning_rate"]["default"]
            return float(self._optimizer.conf().get("learning_rate", usual))

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        with self._reading():  # It moves nothing, so an epoch's callback may do it.
            self._optimizer.setup({**self._optimizer.conf(), "learning_rate": float(rate)})

    def compile(self, optimizer: OptimizerLike | None = None, loss: LossLike | None = None) -> None:
        """Replaces the optimizer, whose state starts afresh, or the loss, or both."""
        # A net has an optimizer of its own, so one object can describe that of many.
        conf = None if optimizer is None else optimizers.resolve(optimizer)._conf()
        chosen = None if loss is None else losses.resolve(loss)
        with self._changing():
            kept = self._net.optimizer() if conf is None else None
            native = kept or _native.create_optimizer(conf or {})
            self._net.compile(native, self._net.loss() if chosen is None else chosen._native)
            self._optimizer = native
            if chosen is not None:
                self._own_loss = None if chosen._native.is_built_in() else chosen

    def set_group(self, group: Group | None, *, local_batchnorm: bool = False) -> None:
        """Trains as one net with those of the other processes, which all call this now and take
        the first one's weights and training state. From then on, each passes its own part of a
        batch, of any size, to `train_on_batch`, or to `forward` and `backward`. Predicting stays
        local. None leaves the group; a file or pickle does not hold it."""
        team = Group.alone() if group is None else group_or_world(group)

        def join() -> None:
            with self._changing():
                self._net.set_group(team._handle, local_batchnorm)

        team.together(join)
        self._group = group

    def fit(
        self,
        x: Inputs,
        targets: Any,
        *,
        epochs: int = 10,
        batch_size: int = 128,
        validation: tuple[Inputs, Any] | None = None,
        validation_fraction: float = 0,
        schedule: str | Mapping[str, Any] | None = None,
        early_stopping: int | None = None,
        keep: str | None = None,
        monitor: str | None = None,
        normalize: Normalize = None,
        augment: Mapping[str, Any] | None = None,
        class_names: Sequence[str] | None = None,
        shuffle: bool = True,
        out: StrPath | None = None,
        overwrite: bool = False,
        on_epoch: Callbacks = (),
        progress: bool = True,
        group: Group | None = None,
        local_batchnorm: bool | None = None,
    ) -> History:
        """Trains on samples in memory, as a job does, from the weights that the net has now.

        Args:
            targets: Labels from 0, rows of values, or names among `class_names`.
            validation: (x, targets) to evaluate after each epoch.
            validation_fraction: In its place, the share of `x` to set aside.
            schedule: "linear" or "cosine", or a job's block: {"type": "linear", "warmup": 0.2}.
            early_stopping: Stops after this many epochs without a new best.
            keep: With validation data, whose weights the net ends with: "best" or "last".
            monitor: What makes an epoch the best: "accuracy" or "loss".
            normalize: "standard" fits each channel's or column's mean and deviation, unless the net
                has some; (mean, std) gives them; "none" drops them. The net keeps them for all
                later calls and its files. Default: as the net is, which at first is "none".
            augment: A job's block, such as {"pad": 4, "flip": True}.
            out: A folder for the model, metrics and report, which `overwrite` may replace.
            on_epoch: A function, or several, to call with each Epoch. It may predict, evaluate,
                save or set the learning rate. One that raises ends the run.
            progress: Whether to show how far the run is.
            group: The processes that train together: by default the net's, or Group.world(). All
                pass the same samples, and `batch_size` is that of all together. Only the first
                shows progress and writes to `out`.
            local_batchnorm: Whether batch norm takes each process's share by itself, which is
                faster. Default: as `set_group` was told, or else not.

        The net keeps what it has learnt when an error or Ctrl-C ends the run.
        """
        team = group_or_world(self._group if group is None else group)

        def work() -> _native.Run:
            if validation is not None and (
                not isinstance(validation, tuple | list) or len(validation) != 2
            ):
                raise _native.InputError(
                    "validation is a pair (x, targets); to set a share aside, use "
                    "validation_fraction"
                )
            with (
                self._changing(),
                FitObserver(self, progress and team.rank == 0, on_epoch) as observer,
            ):
                self._require_loss()
                settings, known = fit_settings(self._info, normalize, class_names)
                settings |= {"validation_fraction": validation_fraction or None, "shuffle": shuffle}
                conf = {
                    "data": settings | {"augment": augment},
                    "epochs": epochs,
                    "batch_size": batch_size,
                    "seed": self._net.seed(),
                    "schedule": {"type": schedule} if isinstance(schedule, str) else schedule,
                    "early_stopping": early_stopping,
                    "keep": keep,
                    "monitor": monitor,
                    "local_batchnorm": local_batchnorm,
                }
                names = settings["class_name"] or self.class_names
                train = joined(self, x, normalize), self._targets(targets, names)
                held: tuple[Any, Any] = None, None
                if validation:
                    held = joined(self, validation[0]), self._targets(validation[1], names)
                folder = "" if out is None else os.fspath(out)
                return _native.fit(
                    self._net, *train, *held, conf, known, folder, overwrite, team._handle, observer
                )

        return History._of(team.together(work).summary())

    def _prepared(self, x: Inputs) -> list[_native.Tensor]:
        if len(self._input_names) > 1 and not self._info.get("preprocessing"):
            return self._batches(x)
        return [self._net.preprocess(joined(self, x), self._info)]

    def train_on_batch(self, x: Inputs, targets: Any) -> Metrics:
        """Takes one step, and gives the batch's metrics from before it."""

        def step() -> Metrics:
            self._require_loss()
            answers = self._targets(targets, self.class_names)
            return Metrics(**self._net.train_on_batch(self._prepared(x), answers, self._info))

        return self._learning(step)

    def forward(self, x: Inputs, train: bool = False) -> Tensor:
        """The last layer's output, on the net's device. With `train` it saves what `backward`
        needs: such calls stack up, and `backward` undoes them last first."""

        def run() -> Tensor:
            # The caller may write to either before `backward`, which reads them again.
            inputs = [each.clone(None) if train else each for each in self._prepared(x)]
            return Tensor._of(self._net.forward(train, inputs).clone(None))

        if train:
            return self._learning(run)
        with self._reading():
            return run()

    def backward(self, dy: TensorLike, input_gradients: bool = False) -> list[Tensor | None]:
        """Adds the parameters' gradients to those held. On request it gives the gradient of each
        input, after normalisation: None for sparse rows."""

        def run() -> list[Tensor | None]:
            found = self._net.backward(as_handle(dy), input_gradients)
            return [None if each is None else Tensor._of(each.clone(None)) for each in found]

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
        with self._changing():
            for pattern in patterns:
                self._net.freeze(pattern)

    def init_from(self, path: StrPath) -> InitReport:
        """Copies those tensors of a safetensors file, ours or PyTorch's, that have the name and
        shape of a parameter. It takes no normalisation and no class names."""
        with self._changing():
            found = self._net.init_from(os.fspath(path))
        return InitReport(found["loaded"], found["skipped"], found["unchanged"])

    def set_projection(self, param: str, project: Projection | None) -> None:
        """After each step, and after its other constraints, the parameter becomes `project(a copy
        of it)`. None removes that. A pickle holds the function, and a file does not."""
        if project is not None and not callable(project):
            raise _native.InputError(f"expected a function or None, got {type(project).__name__}")
        with self._changing():
            self._net.set_projection(
                param, None if project is None else _on_handles(param, project)
            )
            self._projections.pop(param, None)
            if project is not None:
                self._projections[param] = project

    def snapshot(self) -> Model:
        """A copy of the net as it is now, which never changes."""
        with self._reading():
            return Model._of(_native.snapshot(self._net, self._info))

    def save(self, path: StrPath, *, optimizer: bool = False) -> None:
        """Writes a safetensors file. With `optimizer` it also holds the optimizer and its state, so
        that the net from `Net.load` trains on as if it had never stopped."""
        with self._reading():
            self._net.save(os.fspath(path), self._info, optimizer)

    @classmethod
    def load(
        cls,
        path: StrPath,
        *,
        device: Device | str = "auto",
        optimizer: OptimizerLike | None = None,
        loss: LossLike | None = None,
    ) -> Net:
        """A model or checkpoint, to train on. `optimizer` and `loss` replace the file's; where it
        has no optimizer, that is Adam. A loss of your own is in no file: give it again."""
        net = cls.__new__(cls)
        net._restore(
            _native.load_net(os.fspath(path), device_handle(device), None), optimizer, loss
        )
        return net

    def _restore(
        self, stored: _native.StoredNet, optimizer: OptimizerLike | None, loss: LossLike | None
    ) -> None:
        net = stored.net()
        layers = [Layer._of(net.layer_at(i)) for i in range(net.layer_count())]
        self._start(net, stored.info(), layers)
        self.compile(optimizer, loss)

    def __getstate__(self) -> dict[str, Any]:
        with self._reading():
            return {
                "classes": python_layer_classes(self._net),
                "file": self._net.to_bytes(self._info, True),
                "device": "cpu" if self.device.is_host else "auto",
                "loss": self._own_loss,
                "projections": dict(self._projections),
            }

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        stored = _native.net_from_bytes(state["file"], device_handle(state["device"]), None)
        self._restore(stored, None, state["loss"])
        for param, project in state["projections"].items():
            self.set_projection(param, project)


def _on_handles(param: str, project: Projection) -> Callable[[_native.Tensor], _native.Tensor]:
    def call(value: _native.Tensor) -> _native.Tensor:
        result = project(to_numpy(value).copy())
        if result is None:
            raise _native.InputError(f"the projection of {param} must return the new values")
        return as_handle(result)

    return call
