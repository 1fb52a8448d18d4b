"""Layers and whole models of which only the forward function is written."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _hooks, _native
from ._device import Device
from ._layer import NOT_CALLED, LayerBase, one_or_list
from ._native import InputError
from ._net import Net
from ._predictor import to_numpy
from ._python_layer import Layer
from ._schema import brief
from ._tensor import Tensor, TensorLike, as_tensor, keeping_type, read_only

_Self = TypeVar("_Self", bound="Module")
_OWN = (
    "_native",
    "_leaves",
    "_parts",
    "_adopted",
    "_registered",
    "_awaited",
    "_settings",
    "_shapes",
    "_pending",
)


def _parts_in(name: str, value: object, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The layers, nets and tensors of an attribute, which may hold them in lists and dicts."""
    if isinstance(value, Layer | Net | Tensor):
        yield name, value
    elif depth < 4 and isinstance(value, list | tuple | dict):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            if not isinstance(each, float | int | str):
                yield from _parts_in(f"{name}.{key}", each, depth + 1)


def _routed(forward: Callable[..., Any]) -> Callable[..., Any]:
    """`module.forward(x)` from outside is a call of the module, or with `train` that of a Layer."""

    @functools.wraps(forward)
    def method(self: Module, *args: Any, **kwargs: Any) -> Any:
        running = _hooks.running_modules()
        if running and running[-1][0] is self:
            return forward(self, *args, **kwargs)
        as_layer = "train" in kwargs and len(args) == 1 and not (running or self._traces)
        return self._run(*args, **kwargs) if as_layer else self(*args, **kwargs)

    return method


class Module(Layer, built_in=True):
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
    `add_param` makes. Floating tensors that are attributes when it is built are saved with it too.
    For parts that depend on the input's shape, create them in `setup(self, shape)`.

    By itself, `forward` may take and return anything. In a Net it takes a tensor for each input and
    returns one or several, and is first run on two samples of zeros to find their shapes.
    """

    _routed_methods = ("setup",)
    _new_native = staticmethod(_native.new_python_module)

    def __init_subclass__(cls, built_in: bool = False) -> None:
        if cls.backward is not LayerBase.backward:
            raise TypeError(
                "a Module has no backward; for a derivative of your own, use a Function"
            )
        if "forward" in vars(cls):
            setattr(cls, "forward", _routed(cls.forward))  # noqa: B010
        super().__init_subclass__(built_in)

    def _attach(self, native: _native.Layer) -> None:
        self._adopted: dict[str, Tensor] = {}
        super()._attach(native)
        self._parts: dict[str, Layer | Net] = {}
        self._registered: list[tuple[Any, ...]] = []  # What the library has been told of.
        self._added = 0  # How many parameters add_param has made.
        self._buffers: list[str] | None = None  # None until it is built.
        self._evaluating = False
        self._awaited: tuple[Mapping[str, Any], bool] | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        own = self.__dict__.get("_adopted", {}).get(name)
        if own is None or own is value or not self._is_fixed():
            super().__setattr__(name, value)
        else:  # A net holds that tensor.
            self.set_param(name, value)

    # Its parts.

    def _is_fixed(self) -> bool:
        running = _hooks.running_modules()
        return self._in_net or bool(running and running[0][0]._native.sealed())

    def _gather(self, seen: set[int] | None = None) -> None:
        """Tells the library of the children and parameters that the attributes hold now. One that
        is held twice goes by its first name."""
        if seen is None and self._is_fixed():
            return
        seen = set() if seen is None else seen
        seen.add(id(self))
        found: dict[str, Any] = {}
        for attribute, value in vars(self).items():
            for name, part in () if attribute in _OWN else _parts_in(attribute, value):
                if id(part) not in seen and (
                    not isinstance(part, Tensor) or self._is_param(name, part)
                ):
                    seen.add(id(part))
                    found[name] = part
        state = [
            (name, id(part), getattr(part, "requires_grad", None)) for name, part in found.items()
        ]
        if state != self._registered:
            self._register(found)
        for part in self._parts.values():
            if isinstance(part, Module):
                part._gather(seen)

    def _is_param(self, name: str, x: Tensor) -> bool:
        return x.is_leaf and (
            x.requires_grad or self._adopted.get(name) is x or name in (self._buffers or ())
        )

    def _register(self, found: dict[str, Any]) -> None:
        self._registered = []
        self._native.forget_parts(self._added)
        for name, part in found.items():
            if isinstance(part, Tensor):
                if not part.requires_grad and self._adopted.get(name) is not part:
                    found[name] = vars(self)[name] = part.copy()  # Loading will write to it.
                self._native.adopt_param(name, found[name])
            elif isinstance(part, Layer):
                if part._in_net:
                    raise InputError(
                        f"the layer {name} is in a net; use the net, or a copy.deepcopy"
                    )
                part._native.preset(part._conf_for_call())
                self._native.add_child(name, part._native)
        self._adopted = {name: x for name, x in found.items() if isinstance(x, Tensor)}
        self._parts = {name: x for name, x in found.items() if not isinstance(x, Tensor)}
        self._registered = [
            (name, id(x), getattr(x, "requires_grad", None)) for name, x in found.items()
        ]
        self._on_moved()

    def _walk(self, prefix: str = "") -> Iterator[tuple[str, Layer | Net]]:
        yield prefix, self
        for name, part in self._parts.items():
            yield from (
                part._walk(f"{prefix}{name}.")
                if isinstance(part, Module)
                else [(f"{prefix}{name}.", part)]
            )

    def named_children(self) -> list[tuple[str, Layer | Net]]:
        self._gather()
        return list(self._parts.items())

    def _is_ready(self) -> bool:
        """Whether it has been called, or else has nothing that a call would create."""
        if self._native.is_set_up():
            return True
        return all(
            part._buffers is not None or type(part).setup is LayerBase.setup
            if isinstance(part, Module)
            else isinstance(part, Net) or part._native.is_set_up()
            for _, part in self._walk()
        )

    def _named_leaves(self, complete: bool = True) -> dict[str, Tensor]:
        self._gather()
        if complete and not self._is_ready():
            raise InputError(NOT_CALLED)
        leaves: dict[str, Tensor] = {}
        for prefix, part in self._walk():
            own = (
                part._own_leaves()
                if isinstance(part, Module)
                else part._named_leaves(complete=False)
            )
            leaves |= {prefix + name: leaf for name, leaf in own.items()}
        return leaves

    def _own_leaves(self) -> dict[str, Tensor]:
        added = enumerate(self._native.leaves()[: self._added] if self._added else ())
        leaves = self._kept((self._native.role_of(i), x) for i, x in added if x.requires_grad)
        return leaves | {
            name: x for name, x in self._adopted.items() if name not in (self._buffers or ())
        }

    def add_param(
        self, name: str, shape: int | Sequence[int], filler: Any = 0.0, *, learnable: bool = True
    ) -> None:
        """In `__init__` or `setup`: creates the next of `params`. See `Layer.add_param`."""
        self._registered = []
        self._native.forget_parts(self._added)
        super().add_param(name, shape, filler, learnable=learnable)
        self._added += 1

    def _call(self, method: str, asker: str) -> _hooks.Call:
        if asker not in ("add_param", "uniform_like"):
            raise InputError(f"a Module has no backward, so it needs no {asker}")
        return _hooks.current(self) or _hooks.Call(method)

    @property
    def params(self) -> Mapping[str, Tensor]:
        """Read-only views by name. In `forward` they are its own parameters, with gradients."""
        running = _hooks.running_modules()
        if not (running and running[-1][0] is self):
            return super().params
        leaves = enumerate(self._native.leaves())
        return MappingProxyType({self._native.role_of(i): read_only(x) for i, x in leaves})

    def to(self: _Self, device: Device | str) -> _Self:
        self._gather()
        return super().to(device)

    def astype(self: _Self, dtype: Any) -> _Self:
        self._gather()
        return super().astype(dtype)

    # Calls.

    @property
    def training(self) -> bool:
        """Whether dropout and batch norm act as in training. In a Net, the net decides that."""
        modes = (train for module, train in reversed(_hooks.running_modules()) if module is self)
        return next(modes, not self._evaluating)

    def train(self: _Self, mode: bool = True) -> _Self:
        """Sets `training`, also for the modules within it. A new module is training."""
        self._gather()
        for _, part in self._walk():
            if isinstance(part, Module):
                part._evaluating = not mode
        return self

    def eval(self: _Self) -> _Self:
        return self.train(False)

    def __call__(self, *args: Any, train: bool | None = None, **kwargs: Any) -> Any:
        """`forward`, with arrays as tensors. `train` replaces `training` for this call."""
        args = tuple(map(_as_argument, args))
        kwargs = {name: _as_argument(value) for name, value in kwargs.items()}
        if train is None:
            train = not self._evaluating and _hooks.mode(None, True)
        shapes = []
        if self._buffers is None or not self._native.is_set_up():
            given = (
                each for value in (*args, *kwargs.values()) for _, each in _parts_in("", value)
            )
            shapes = [each.shape[1:] for each in given if isinstance(each, Tensor)]
            self._native.preset(self._conf_for_call())
            if running := _hooks.running_modules():
                running[0][0]._gather()
        if self._awaited is not None:
            self._load_awaited(lambda: self(*args, train=False, **kwargs))
        return self._native.run(train, shapes, lambda: self._forward(train, args, kwargs))

    def _forward(self, train: bool, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        forward: Any = type(self).forward
        if forward is LayerBase.forward:
            raise NotImplementedError(f"{type(self).__name__} has no forward")
        if "train" in _hooks.parameter_names(forward):
            kwargs = {**kwargs, "train": train}
        running = _hooks.running_modules()
        running.append((self, train))
        try:
            return forward(self, *args, **kwargs)
        finally:
            running.pop()

    def _run(self, x: TensorLike, train: bool | None) -> Any:
        if any(isinstance(each, Tensor) and each._tracked for _, each in _parts_in("", x)):
            return self(x, train=train)
        if not (self._in_net or self._native.sealed()):
            self._shapes = []
        return super()._run(x, train)

    def _set_up(self, shapes: Sequence[Sequence[int]], conf: dict[str, Any]) -> None:
        self._gather()
        super()._set_up(shapes, conf)

    # As a layer of a net.

    def _prepare_for_net(self) -> None:
        super()._prepare_for_net()
        self.train()
        for name, part in self._walk():
            if isinstance(part, Net) or (isinstance(part, Module) and part._awaited):
                what = (
                    "a Net"
                    if isinstance(part, Net)
                    else "waiting for its first call to load a state"
                )
                raise InputError(
                    f"{type(self).__name__} cannot be a layer of a net, "
                    f"since {name[:-1] or 'it'} is {what}"
                )
        frozen = {
            name for name, x in self._named_leaves(complete=False).items() if not x.requires_grad
        }
        if frozen - {
            prefix + name
            for prefix, m in self._walk()
            if isinstance(m, Module)
            for name in m._adopted
        }:
            raise InputError(
                f"a net would train {brief(sorted(frozen))}, which require no gradient; "
                "give their layers param={'lr_mult': 0} instead"
            )

    def _adopt(self, lock: Any) -> None:
        super()._adopt(lock)
        for part in self._parts.values():
            if isinstance(part, Layer):
                part._in_net = (
                    True  # It is made anew by this module's constructor, so no warning is due.
                )
                part._adopt(lock)

    def _on_build(self, shapes: list[list[int]], conf: dict[str, Any]) -> None:
        self._construct(conf)
        if self._buffers is None:
            with _hooks.serving(self, _hooks.Call("setup", saved=conf.get("param", []))):
                self.setup(one_or_list([tuple(shape) for shape in shapes]))
            self._buffers = [
                name
                for name, x in vars(self).items()
                if isinstance(x, Tensor)
                and x.dtype in ("float32", "float64")
                and not x.requires_grad
                and name not in self._adopted
            ]
        running = _hooks.running_modules()
        (running[0][0] if running else self)._gather()
        if not self._registered and not any(
            part is self for _, part in (running[0][0]._walk() if running else ())
        ):
            self._gather()

    def _on_compute(self, train: bool, inputs: list[Tensor]) -> list[Tensor]:
        x = [read_only(each) for each in inputs]
        y = self._forward(
            train, x if len(x) == 1 or _takes_several(type(self).forward) else [x], {}
        )
        outputs = (
            list(y.values())
            if isinstance(y, Mapping)
            else y
            if isinstance(y, list | tuple)
            else [y]
        )
        if not all(isinstance(each, Tensor) for each in outputs):
            raise InputError(f"in a net, forward must return a Tensor or several, got {brief(y)}")
        return list(outputs)

    def _on_moved(self) -> None:
        if self._adopted:
            for x, leaf in zip(
                self._adopted.values(), self._native.leaves()[self._added :], strict=False
            ):
                _native.follow(x, leaf)

    # Its state.

    def _tensors_on_disk(self) -> dict[str, Tensor]:
        self._gather()
        tensors = dict(zip(self._native.param_roles(), self._native.tensors_on_disk(), strict=True))
        for prefix, net in self._walk():
            if isinstance(net, Net):
                tensors |= {prefix + name: x for name, x in net._net.tensors_on_disk()}
        return tensors

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """Copies of the parameters and running statistics, with PyTorch's names and shapes."""
        self._named_leaves()
        self._build_without_call()
        return {name: to_numpy(x).copy(order="C") for name, x in self._tensors_on_disk().items()}

    def load_state_dict(self, state: Mapping[str, TensorLike], strict: bool = True) -> None:
        """Sets them from what `state_dict` gave. Without `strict`, names may be missing or unknown.
        An error changes nothing. Before the module's first call, it is put off until that call."""
        given = {name: as_tensor(values).detach().copy() for name, values in state.items()}
        self._gather()
        if not self._is_ready():
            self._awaited = given, strict
            return
        self._build_without_call()
        own = self._tensors_on_disk()
        given = {
            name: x
            for name, x in given.items()
            if name in own or not name.endswith("num_batches_tracked")
        }
        if strict and given.keys() != own.keys():
            missing, unknown = sorted(own.keys() - given.keys()), sorted(given.keys() - own.keys())
            raise InputError(
                f"the state lacks {brief(missing)}, and has no place for {brief(unknown)}"
            )
        for name in given.keys() & own.keys():
            if given[name].shape != own[name].shape:
                raise InputError(f"{name} has the shape {own[name].shape}, got {given[name].shape}")
        for name in given.keys() & own.keys():
            _native.copy_data(own[name], given[name])

    def _build_without_call(self) -> None:
        """For a module that is ready: the tensors among its attributes become part of its state."""
        for _, part in self._walk():
            if (
                isinstance(part, Module)
                and part._buffers is None
                and type(part).setup is LayerBase.setup
            ):
                part._on_build([], {})

    def _load_awaited(self, call: Callable[[], object]) -> None:
        awaited, self._awaited = self._awaited, None
        recording = _native.set_recording(False)
        try:
            call()
            self.load_state_dict(*awaited or ({}, False))
        except BaseException:
            self._awaited = awaited
            raise
        finally:
            _native.set_recording(recording)

    def __getstate__(self) -> dict[str, Any]:
        unpickled = (*_OWN[:5], "_pending", "_lock", "_serial", "_in_net", "_added")
        state = {name: value for name, value in vars(self).items() if name not in unpickled}
        added = enumerate(self._native.leaves()[: self._added])
        return state | {"_shapes": [], "_values": {self._native.role_of(i): x for i, x in added}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        values = state.pop("_values")
        for name, x in values.items():
            self._native.as_type(x._type)
            self.add_param(name, x.shape, x.detach(), learnable=x.requires_grad)
        vars(self).update(state)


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
