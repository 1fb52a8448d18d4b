"""What all optimizers do. optimizers.py has the types."""

from __future__ import annotations

import inspect
import math
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from . import _native, _schema
from ._tensor import Tensor, TensorLike

if TYPE_CHECKING:
    from ._python_layer import Layer

_COMMON = ("learning_rate", "weight_decay", "clip_norm", "regularizer", "constraint")


class Optimizer:
    """Changes parameters by their gradients, in a Net or with `apply`."""

    _types: ClassVar[dict[str, type[Optimizer]]] = {}
    _type: ClassVar[str]
    __signature__: ClassVar[inspect.Signature]

    def __init_subclass__(
        cls, type: str = "", own: Sequence[str] = (), defaults: Mapping[str, float] = {}
    ) -> None:
        if not type:
            if cls.apply is not Optimizer.apply:
                raise TypeError("a Net would not call an apply that is written in Python")
            return
        fields = _schema.fields("OptimizerConf")
        settings = {
            name: {**fields[name], "default": defaults.get(name, fields[name]["default"])}
            for name in (*own, *_COMMON)
        }
        cls.__signature__ = _schema.signature(settings, ["learning_rate"])
        cls._type = type
        cls._types[type] = cls

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if not hasattr(self, "_type"):
            raise TypeError("choose one of the types of optimizer, such as Adam")
        given = _schema.bind(type(self).__name__, self.__signature__, args, kwargs)
        # It serves `apply`. A net makes its own from the settings.
        self._native = _native.create_optimizer({"type": self._type, **given})
        self._lock = threading.Lock()
        self._stepped: dict[str, Tensor | None] = {}

    def _conf(self) -> dict[str, Any]:
        return self._native.conf()

    def apply(
        self,
        target: Layer | TensorLike,
        gradient: TensorLike,
        *,
        name: str | None = None,
        learning_rate: float | None = None,
    ) -> None:
        """Takes one step, in place. clip_norm holds for each parameter by itself.

        Args:
            target: A layer, or a writable tensor or array.
            gradient: The target's. For a layer, the list that its `backward` gave.
            name: What the moments of a tensor are kept under. Default: its place in memory.
            learning_rate: For this step, in place of the optimizer's.
        """
        if learning_rate is None:
            learning_rate = learning_rate_of(self._native)
        if not 0 <= learning_rate < math.inf:
            raise _native.InputError(
                f"the learning rate must be finite and not negative, got {learning_rate}"
            )
        with self._lock:
            if isinstance(target, Tensor | np.ndarray):
                self._step_tensor(target, gradient, name, learning_rate)
            elif name is None and hasattr(target, "_stepping"):
                with target._stepping(gradient) as steps:
                    for key, spec, value, grad in steps:
                        if key not in self._stepped:
                            self._native.register(key, spec)
                            self._stepped[key] = None
                        self._native.apply(learning_rate, key, grad, value)
            else:
                raise TypeError(
                    "expected a tensor, an array, or a layer without `name`, "
                    f"got {type(target).__name__}"
                )

    def _step_tensor(self, target: Any, gradient: Any, name: str | None, rate: float) -> None:
        array = isinstance(target, np.ndarray)
        if not target.flags.writeable if array else target.readonly:
            raise _native.InputError(
                "the target is read-only; for a layer's parameters, call apply(layer, gradients)"
            )
        value = Tensor(target).copy()
        grad = Tensor(gradient, value.dtype, value.device)
        if target.dtype.kind != "f" or grad.shape != value.shape:
            raise _native.InputError(
                f"expected a floating target and a gradient of its shape, got {target.dtype} "
                f"{value.shape} and {grad.shape}"
            )
        if name is None:
            address = target.ctypes.data if array else target._native.address()
            name = f"{address:#x} {value.shape}"
            self._stepped[name] = target  # While it lives, no other comes to lie there.
        self._stepped.setdefault(name, None)
        self._native.apply(rate, name, grad._native, value._native)
        target[...] = value

    def __repr__(self) -> str:
        conf = self._conf()
        del conf["type"]
        return _schema.call_text(type(self).__name__, conf)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._stepped:
            raise TypeError("the moments that apply has gathered cannot be pickled; a Net's can")
        return resolve, (self._conf(),)


def resolve(optimizer: Optimizer | str | Mapping[str, Any]) -> Optimizer:
    """The optimizer itself, or one from a type's name or a dict of its settings."""
    if isinstance(optimizer, Optimizer):
        return optimizer
    if not isinstance(optimizer, str | Mapping):
        raise TypeError(
            "expected an Optimizer such as Adam(), its name or a dict, "
            f"got {_schema.brief(optimizer)}"
        )
    conf = _native.create_optimizer(_schema.block(optimizer)).conf()
    return Optimizer._types[conf.pop("type")](**conf)


def learning_rate_of(native: _native.Optimizer) -> float:
    usual = _schema.fields("OptimizerConf")["learning_rate"]["default"]
    return float(native.conf().get("learning_rate", usual))
