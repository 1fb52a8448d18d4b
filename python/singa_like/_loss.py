"""What all losses do. losses.py has the types."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Mapping
from typing import Any, ClassVar

from . import _hooks, _native, _schema
from ._native import Loss as NativeLoss
from ._tensor import Tensor, TensorLike, as_tensor, read_only

_VALUES = "the loss, one value for each sample,"


class Loss(_hooks.Saving):
    """How far a batch of predictions is from its targets.

    To write one, override `forward`, which gives one value for each sample:

        class Absolute(Loss):
            def forward(self, prediction, target):
                return abs(prediction - target).sum(1)

    To give its gradient yourself, also override `backward`. Then both may compute with NumPy, and
    `forward` keeps what `backward` needs with `save`, for `restore` to give back.
    """

    _types: ClassVar[dict[str, type[BuiltInLoss]]] = {}
    _last: _hooks.Call | None = None

    def __init_subclass__(cls) -> None:
        if cls.__module__ != __name__:
            _hooks.route(cls, Loss, ["forward", "backward"])

    @property
    def _native(self) -> NativeLoss:
        """Whoever uses it must keep this object."""
        if type(self).backward is Loss.backward:
            return _native.new_python_loss_module(self)
        return _native.new_python_loss(self)

    def forward(self, prediction: TensorLike, target: TensorLike, train: bool = False) -> Any:
        """A tensor of one value for each sample. With `train`, `backward` may follow. If the
        prediction requires a gradient, the call is recorded instead."""
        if _hooks.current(self) is not None or type(self).forward is Loss.forward:
            raise NotImplementedError(f"{type(self).__name__} has no forward")
        x = _floating(prediction)
        t = as_tensor(target).to(x.device) if not x._on_host else as_tensor(target)
        automatic = type(self).backward is Loss.backward
        if x._tracked or t._tracked or (automatic and not train):
            return self._native.call(x, t)
        if not automatic:
            return self._on_forward(bool(train), x.detach().copy(), t.detach().copy())
        native = self._native
        losses = native.forward(True, x, t)
        self._gradient = native.backward()
        return losses

    def backward(self) -> Any:
        """The gradient of the sum of `forward`'s values: it is not divided by the batch's size."""
        if _hooks.current(self) is not None:
            raise NotImplementedError(f"{type(self).__name__} has no backward")
        return vars(self).pop("_gradient") if "_gradient" in vars(self) else self._on_backward()

    def __call__(self, prediction: TensorLike, target: TensorLike, train: bool = False) -> Tensor:
        """The same as `forward`."""
        return Tensor(self.forward(prediction, target, train))

    def _on_forward(self, train: bool, prediction: Tensor, target: Tensor) -> Tensor:
        x = read_only(prediction)
        call = _hooks.Call("forward", train, [x, read_only(target)])
        with _hooks.serving(self, call):
            values = _hooks.call_forward(self, call.inputs, train)
        losses = _hooks.result(values, x.shape[:1], x, _VALUES)
        if train:
            self._last = call
        return losses

    def _on_compute(self, prediction: Tensor, target: Tensor) -> Tensor:
        call = _hooks.Call("forward", inputs=[read_only(prediction), read_only(target)])
        with _hooks.serving(self, call):
            losses = _hooks.call_forward(self, call.inputs, prediction._tracked)
        _hooks.require_shape(losses, prediction.shape[:1], _VALUES)
        return Tensor(losses, prediction.dtype)

    def _on_backward(self) -> Tensor:
        call = vars(self).pop("_last", None)
        if call is None:
            raise _native.InputError("the loss's backward needs an earlier forward with train=True")
        call.method = "backward"
        with _hooks.serving(self, call):
            gradient = self.backward()
        return _hooks.result(gradient, call.inputs[0].shape, call.inputs[0], "the loss's gradient")

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _floating(values: TensorLike) -> Tensor:
    tensor = Tensor(values)
    return tensor if tensor.dtype in ("float32", "float64") else tensor.astype("float32")


class BuiltInLoss(Loss):
    _type: ClassVar[str]
    __signature__: ClassVar[inspect.Signature]

    def __init_subclass__(cls, type: str = "", classes: bool = True, setting: str = "") -> None:
        if type:
            fields = _schema.fields("LossConf")
            positional = [setting] if setting else []
            # `balanced` is not among them, since it needs a job's training data.
            of_classes = ["class_weight", "per_pixel", "label_smoothing"] if classes else []
            own = {name: fields[name] for name in [*positional, "ignore_label", *of_classes]}
            cls.__signature__, cls._type = _schema.signature(own, positional), type
            cls._types[type] = cls
        elif (cls.forward, cls.backward) != (BuiltInLoss.forward, BuiltInLoss.backward):
            raise TypeError("a Net would not call these methods; subclass Loss instead")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        given = _schema.bind(type(self).__name__, self.__signature__, args, kwargs)
        self._alone = _native.create_loss({"type": self._type, **given})
        self._lock = threading.Lock()

    @property
    def _native(self) -> NativeLoss:
        return _native.create_loss(self._conf())  # Each net has its own.

    def _conf(self) -> dict[str, Any]:
        return self._alone.conf()

    def forward(self, prediction: TensorLike, target: TensorLike, train: bool = False) -> Tensor:
        """One value for each sample, against class labels or rows of values.

        With `train`, `backward` may follow. If the prediction requires a gradient, the call is
        recorded instead.
        """
        x, t = _floating(prediction), as_tensor(target)
        with self._lock:
            if x._tracked or t._tracked:
                return self._alone.call(x, t)
            return self._alone.forward(train, x.detach(), t.detach())

    def backward(self) -> Tensor:
        """The gradient of the sum of `forward`'s values: it is not divided by the batch's size."""
        with self._lock:
            return self._alone.backward()

    def __repr__(self) -> str:
        conf = self._conf()
        del conf["type"]
        return _schema.call_text(type(self).__name__, conf)

    def __reduce__(self) -> tuple[Any, ...]:
        return resolve, (self._conf(),)


def resolve(loss: Loss | str | Mapping[str, Any]) -> Loss:
    """The loss itself, or one from a type's name or a dict of its settings."""
    if isinstance(loss, Loss):
        return loss
    if not isinstance(loss, str | Mapping):
        raise TypeError(
            f"expected a Loss such as MSE(), its name or a dict, got {_schema.brief(loss)}"
        )
    conf = _native.create_loss(_schema.block(loss)).conf()
    return Loss._types[conf.pop("type")](**conf)
