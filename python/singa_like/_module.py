"""Layers and whole models of which only the forward function is written."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from . import _arguments, _hooks
from ._layer import LayerBase
from ._module_parts import ModuleParts, building
from ._native import InputError
from ._net import Net, input_confs
from ._parameters import Parameters
from ._predictor import StrPath
from ._python_layer import Layer
from ._schema import brief
from ._tensor import Tensor, TensorLike, keeping_type, read_only

_Self = TypeVar("_Self", bound="Module")


def _routed(forward: Callable[..., Any]) -> Callable[..., Any]:
    """`module.forward(x)` from outside is a call of the module, or with `train` that of a Layer."""

    @functools.wraps(forward)
    def method(self: Module, *args: Any, **kwargs: Any) -> Any:
        running = _hooks.running_modules()
        if running and running[-1].module is self:
            return forward(self, *args, **kwargs)
        recorded = running or self._traces or self._owner() is not None
        as_layer = "train" in kwargs and len(args) == 1 and not recorded
        return self._run(*args, **kwargs) if as_layer else self(*args, **kwargs)

    return method


class Module(ModuleParts, built_in=True):
    """A layer of a Net, or a model by itself, whose gradients are found automatically.

        class Block(Module):
            def __init__(self):
                super().__init__()
                self.hidden, self.out = Dense(64), Dense(3)
                self.gain = ones(3, requires_grad=True)

            def forward(self, x):
                return self.out(self.hidden(x).relu()) * self.gain

    The layers among its attributes, also in lists and dicts, are its children. Each is set up by
    its first call. The tensors there that require a gradient are its parameters, and so is what
    `add_param` makes. The other tensors that it holds when it is built are saved with it too.
    For parts that depend on the input's shape, create them in `setup(self, shape)`.

    By itself, `forward` may take and return anything. In a Net it takes a tensor for each input and
    returns one or several, and is first run on two samples of zeros to find their shapes.
    """

    _keeps_built_in_types = True

    def __init_subclass__(cls, built_in: bool = False) -> None:
        if cls.backward is not LayerBase.backward:
            raise TypeError(
                "a Module has no backward; for a derivative of your own, use a Function"
            )
        for name, wrap in ("forward", _routed), ("__init__", building()):
            if name in vars(cls):
                setattr(cls, name, wrap(vars(cls)[name]))
        super().__init_subclass__(built_in)

    def _call(self, method: str, asker: str) -> _hooks.Call:
        if asker not in ("add_param", "uniform_like"):
            raise InputError(f"a Module has no backward, so it needs no {asker}")
        return _hooks.current(self) or _hooks.Call(method)

    def parameters(self) -> Parameters:
        """The tensors that learn, its children's too, for an optimizer."""
        self._gather()
        return super().parameters()

    @property
    def params(self) -> Mapping[str, Tensor]:
        """Read-only views by name, which carry gradients. In `forward` they are only its own."""
        running = _hooks.running_modules()
        if any(call.module is self for call in running[-1:]):
            return self._by_role(self._native.leaves())
        if _hooks.current(self) is not None:
            return self._params()
        self._gather()
        return (
            self._params()
            if self._in_net and not running
            else self._by_role(self._native.all_leaves())
        )

    @property
    def training(self) -> bool:
        """Whether dropout and batch norm act as in training. In a Net, the net decides that."""
        modes = (call.train for call in reversed(_hooks.running_modules()) if call.module is self)
        return next(modes, self._is_training())

    def _is_training(self) -> bool:
        return super()._is_training() or (self._training_mode is None and self._owner() is None)

    def train(self: _Self, mode: bool = True) -> _Self:
        """Sets `training`, also for all that is within it. A new module is training."""
        self._gather()
        for _, part in self._walk():
            if isinstance(part, Layer):
                part._training_mode = None
        return super().train(mode)

    def __call__(self, *args: Any, train: bool | None = None, **kwargs: Any) -> Any:
        """`forward`, with arrays as tensors. `train` replaces `training` for this call."""
        args = tuple(map(_as_argument, args))
        kwargs = {name: _as_argument(value) for name, value in kwargs.items()}
        mode, shapes = self._mode_of_call(train), []
        if self._buffers is None or not self._native.is_set_up():
            shapes = [x.shape[1:] for _, x in _hooks.found_in([args, kwargs], Tensor)]
            self._native.preset(self._conf_for_call())
            if running := _hooks.running_modules():
                running[0].module._gather()
        return self._native.run(mode, shapes, lambda: self._forward(mode, args, kwargs))

    def _forward(self, train: bool, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        forward: Any = type(self).forward
        if forward is LayerBase.forward:
            raise NotImplementedError(f"{type(self).__name__} has no forward")
        if "train" in _hooks.parameter_names(forward):
            kwargs = {**kwargs, "train": train}
        running = _hooks.running_modules()
        running.append(_hooks.ModuleCall(self, train, (*args, *kwargs.values())))
        try:
            return forward(self, *args, **kwargs)
        finally:
            running.pop()

    def export(
        self,
        path: StrPath,
        *examples: TensorLike,
        input_shape: int | Sequence[int] | None = None,
        inputs: Mapping[str, int | Sequence[int]] | None = None,
        input_types: Any = None,
    ) -> None:
        """Writes it as an ONNX file, by tracing `forward` in evaluation. The batch has any size.

            model.export("model.onnx", images[:1])
            model.export("model.onnx", inputs={"ids": (-1,)}, input_types="int64")

        Args:
            examples: A batch for each input. Only its type and its samples' shape matter.
            input_shape, inputs, input_types: In their place, the inputs as a Net takes them.
        """
        if bool(examples) == any(each is not None for each in (input_shape, inputs, input_types)):
            raise InputError("export needs an example of each input, or else input_shape or inputs")
        self._gather()
        if examples:
            self._native.export_like([keeping_type(x) for x in examples], os.fspath(path))
        else:
            conf = {"input": input_confs(input_shape, inputs, input_types)}
            self._native.export_for(conf, os.fspath(path))

    # As a layer.

    def _run(self, x: TensorLike, train: bool | None) -> Any:
        if any(each._tracked for _, each in _hooks.found_in(x, Tensor)):
            return self(x, train=train)
        if not (self._in_net or self._native.sealed()):
            self._shapes = []
        return super()._run(x, train)

    def _set_up(self, shapes: Sequence[Sequence[int]], conf: dict[str, Any]) -> None:
        self._gather()
        super()._set_up(shapes, conf)

    def _prepare_for_net(self) -> None:
        super()._prepare_for_net()
        frozen = {name for name, x in self._named_leaves(False).items() if not x.requires_grad}
        for prefix, part in self._walk():
            if isinstance(part, Net):
                raise InputError(
                    f"a module that holds a Net, {prefix[:-1]}, cannot be a layer of another"
                )
            if isinstance(part, Module):
                frozen -= {prefix + name for name in part._adopted}
                # The net warns of this, and its file says why it cannot be loaded.
                if part._altered:
                    self._arguments[f"{prefix}<replaced child>"] = _arguments.LOST
        if frozen:
            raise InputError(
                f"a net would train {brief(sorted(frozen))}, which require no gradient; "
                "give their layers param={'lr_mult': 0} instead"
            )

    def _adopt(self, lock: Any) -> None:
        super()._adopt(lock)
        for part in self._parts.values():
            if isinstance(part, Layer):
                part._in_net = True  # Its parent's constructor makes it, so no warning is due.
                part._adopt(lock)

    def _on_compute(self, train: bool, inputs: list[Tensor]) -> list[Tensor]:
        x = [read_only(each) for each in inputs]
        y = self._forward(
            train, x if len(x) == 1 or _takes_several(type(self).forward) else [x], {}
        )
        several = list(y.values()) if isinstance(y, Mapping) else y
        outputs = several if isinstance(several, list | tuple) else [several]
        if not all(isinstance(each, Tensor) for each in outputs):
            raise InputError(f"in a net, forward must return a Tensor or several, got {brief(y)}")
        return list(outputs)


class Sequential(Module):
    """Calls its layers one after another. They are its children "0", "1" and so on."""

    def __init__(self, *layers: Layer, **settings: Any) -> None:
        super().__init__(**settings)
        for i, layer in enumerate(layers):
            if not isinstance(layer, Layer):
                raise InputError(
                    f"expected layers, as in Sequential(Dense(8), ReLU()), got {brief(layer)}"
                )
            setattr(self, str(i), layer)
        self._count = len(layers)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Layer:
        layer: Layer = getattr(self, str(range(self._count)[index]))
        return layer

    def forward(self, x: TensorLike) -> Any:  # type: ignore[override]
        for i in range(self._count):
            x = self[i](x)
        return x


def _as_argument(value: Any) -> Any:
    return (
        keeping_type(value)
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
        else value
    )


@functools.lru_cache(maxsize=256)
def _takes_several(forward: Callable[..., Any]) -> bool:
    """Whether several inputs are an argument each, and not one list."""
    taken = [p for p in inspect.signature(forward).parameters.values() if p.name != "train"][1:]
    return len(taken) > 1 or any(p.kind is p.VAR_POSITIONAL for p in taken)
