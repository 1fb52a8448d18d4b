"""The base class of layers, and the way to write one in Python."""

from __future__ import annotations

import re
import warnings
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from . import _arguments, _hooks, _native, _schema
from ._arrays import type_code
from ._layer import COMMON, LayerBase, as_list, as_shapes, checked, one_or_list
from ._native import InputError
from ._native import Layer as NativeLayer
from ._tensor import Tensor, TensorLike, read_only

_Self = TypeVar("_Self", bound="Layer")
METHODS = ("setup", "forward", "backward")


def common_fields() -> dict[str, dict[str, Any]]:
    return {name: _schema.fields("LayerConf")[name] for name in COMMON}


class _Ticket(np.ndarray[Any, Any]):
    """One byte that the library saves in place of a Call, which lives as long as it does."""

    call: _hooks.Call


_tickets: weakref.WeakValueDictionary[int, _Ticket] = weakref.WeakValueDictionary()


class Layer(LayerBase, _hooks.Saving):
    """A function of one or several batches, with parameters.

    To write one, override `forward` and `backward`, and `setup` if it has parameters or changes the
    shape. They get read-only tensors, and may return arrays:

        class Gain(Layer):
            def __init__(self, start=1.0, **settings):
                super().__init__(**settings)
                self.start = start

            def setup(self, shape):
                self.add_param("gain", shape, self.start)
                return shape  # One output sample's. None says the same.

            def forward(self, x, train):
                self.save(x)
                return x * self.params["gain"]

            def backward(self, dy):
                x = self.restore()
                return dy * self.params["gain"], [(dy * x).sum(0)]

    `backward` may give the parameters' gradients as a dict, and leaves them out if there are none.
    Several inputs or outputs are lists. Threads may run `forward` at once unless `train` is set.
    A net trains and saves what `add_param` made, and no other layer that this one holds. For child
    layers, or to write no `backward`, derive from Module.

    Defining the class registers it for jobs and files under its `layer_type`. Unless the class sets
    one, that is its name in snake case, after "custom_" if a built-in layer has that. The
    constructor's arguments are kept as JSON in `custom_conf`.
    """

    _classes: ClassVar[dict[str, type[Layer]]] = {}
    _routed_methods: ClassVar[Sequence[str]] = METHODS
    _new_native = staticmethod(_native.new_python_layer)
    _arguments: dict[str, str]
    _constructed: bool
    # Otherwise a class named Mish has the type "mish", as in the files that 0.1.0 saved of it.
    _keeps_built_in_types: ClassVar[bool] = False

    def __init_subclass__(cls, built_in: bool = False) -> None:
        if built_in:
            return
        _hooks.route(cls, Layer, cls._routed_methods)
        if "layer_type" not in vars(cls):
            words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", cls.__name__)
            cls.layer_type = words.lower()
            if cls._keeps_built_in_types and any(
                row["type"] == cls.layer_type for row in _native.layer_types()
            ):
                cls.layer_type = f"custom_{cls.layer_type}"
            try:
                _native.register_layer(cls.layer_type, cls._blank)
            except InputError:
                cls.layer_type = f"custom_{cls.layer_type}"
        _native.register_layer(cls.layer_type, cls._blank)
        cls._classes[cls.layer_type.lower()] = cls

    def __new__(cls: type[_Self], *args: Any, **kwargs: Any) -> _Self:
        if not hasattr(cls, "layer_type"):
            raise TypeError(f"{cls.__name__} is a base class; choose a layer or write a subclass")
        layer = cls._blank()
        layer._constructed = True
        layer._arguments = _arguments.encode(layer.__init__, args, kwargs, COMMON)  # type: ignore[misc]
        return layer

    @classmethod
    def _blank(cls: type[_Self]) -> _Self:
        """One whose constructor is yet to run: the library brings its arguments to setup."""
        layer = object.__new__(cls)
        layer._attach(cls._new_native(cls.layer_type, layer))
        layer._arguments, layer._constructed = {}, False
        return layer

    def __init__(self, **settings: Any) -> None:
        """Takes what all layers do: name, input, param, share, optimizer, max_gain, lipschitz."""
        accepted = _schema.signature(common_fields())
        self._settings = checked(_schema.bind(type(self).__name__, accepted, (), settings))

    @staticmethod
    def _of(native: NativeLayer) -> Layer:
        """The object for a layer of a net."""
        layer: Layer | None = native.python_half()
        if layer is None:
            conf = native.conf()
            del conf["type"]
            cls = Layer._classes.get(native.layer_type())
            if cls is None:
                raise InputError(f"the layer type {native.layer_type()!r} has no Python class")
            layer = object.__new__(cls)
            layer._attach(native)
            layer._settings = conf
        layer._adopt(layer._lock)
        return layer

    def _conf(self) -> dict[str, Any]:
        own, registered = type(self), self._classes[self.layer_type.lower()]
        if (own.__module__, own.__qualname__) != (registered.__module__, registered.__qualname__):
            raise InputError(
                f"{own} and {registered} both have the type {self.layer_type!r}; "
                "give one a layer_type of its own"
            )
        return self._conf_for_call()

    def _conf_for_call(self) -> dict[str, Any]:
        """Without a file to make it again, it does not matter which class has its type."""
        entries = [{"key": key, "value": text} for key, text in self._arguments.items()]
        return {**super()._conf(), "custom_conf": entries}

    def _adopt(self, lock: Any) -> None:
        lost = [
            k for k, text in vars(self).get("_arguments", {}).items() if text == _arguments.LOST
        ]
        if lost and not self._in_net:
            warnings.warn(
                f"the arguments {lost} of {type(self).__name__} cannot be kept as JSON, so this "
                "net cannot be copied, or loaded from a file",
                stacklevel=3,
            )
        super()._adopt(lock)

    def add_param(
        self,
        name: str,
        shape: int | Sequence[int],
        filler: float | str | Mapping[str, Any] | TensorLike = 0.0,
        *,
        learnable: bool = True,
    ) -> None:
        """In `setup`: creates the next of `params`.

        Args:
            name: Its name within the layer.
            shape: Fillers take it as (outputs, inputs, ...).
            filler: How it starts, unless `param` has a filler for it: a number, an array, a
                filler's type such as "msra", or a dict of a filler's settings.
            learnable: False for a statistic that the layer changes itself, with `set_param`.
        """
        specs = self._call("setup", "add_param").saved
        index = len(self._params())
        if not name or name in self._params():
            raise InputError(f"each parameter needs a name of its own, got {name!r}")
        filler = {"type": filler} if isinstance(filler, str) else filler
        conf = dict(filler) if isinstance(filler, Mapping) else None
        self._native.add_param(name, learnable, as_shapes(shape)[0], conf)
        if conf is None and not (index < len(specs) and "filler" in specs[index]):
            self.set_param(name, filler)

    def uniform_like(self, x: Tensor) -> Tensor:
        """In `forward`: random values from [0, 1), which follow the net's seed and step."""
        self._call("forward", "uniform_like")
        return self._native.uniform_like(x)

    def __repr__(self) -> str:
        arguments = {
            name: ... if text == _arguments.LOST else _arguments.decode(name, text)
            for name, text in self._arguments.items()
        }
        return _schema.call_text(type(self).__name__, arguments | self._settings)

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (type(self),), self.__getstate__()

    # The library's calls.

    def _construct(self, conf: Mapping[str, Any]) -> None:
        if not self._constructed:
            entries = conf.get("custom_conf", [])
            self._arguments = {each.get("key", ""): each.get("value", "") for each in entries}
            _arguments.construct(self.__init__, self._arguments)  # type: ignore[misc]
            self._settings = {name: conf[name] for name in COMMON if name in conf}
            self._constructed = True

    def _on_setup(self, shapes: list[list[int]], conf: dict[str, Any]) -> list[Any]:
        self._construct(conf)
        samples = [tuple(shape) for shape in shapes]
        with _hooks.serving(self, _hooks.Call("setup", saved=conf.get("param", []))):
            outputs = self.setup(one_or_list(samples))
        self._shapes = samples
        return samples[:1] if outputs is None else as_shapes(outputs)

    def _on_forward(self, train: bool, inputs: list[Tensor]) -> list[Tensor]:
        x = [read_only(each) for each in inputs]
        if [each.shape[1:] for each in x] != self._shapes:
            raise InputError(
                f"expected batches of samples of the shape {one_or_list(self._shapes)}, "
                f"got {one_or_list([each.shape for each in x])}"
            )
        call = _hooks.Call("forward", train, x)
        with _hooks.serving(self, call):
            returned = _hooks.call_forward(self, [one_or_list(x)], train)
        shapes = [(len(x[0]), *shape) for shape in self._native.output_shapes()]
        outputs = _results(as_list(returned, len(shapes)), shapes, x[0], "output")
        if train:
            ticket = _Ticket((1,), np.uint8)
            ticket.call = call
            address = ticket.ctypes.data
            _tickets[address] = ticket
            self._native.save(_native.wrap(address, [1], [1], type_code("uint8"), ticket))
        return outputs

    def _on_backward(self, grads: list[Tensor]) -> tuple[list[Tensor], list[Tensor | None]]:
        ticket = self._native.restore()
        call = _tickets[ticket._address].call
        call.method, like = "backward", call.inputs[0]
        dy = [read_only(each) for each in grads]
        shapes = [(len(like), *shape) for shape in self._native.output_shapes()]
        if [each.shape for each in dy] != shapes:
            raise InputError(
                f"expected a gradient of the shape {one_or_list(shapes)}, "
                f"got {one_or_list([each.shape for each in dy])}"
            )
        with _hooks.serving(self, call):
            returned = self.backward(one_or_list(dy))
            params = self.params
        pair = type(returned) is tuple and len(returned) == 2
        dx, given = returned if pair and isinstance(returned[1], _LISTS) else (returned, [])
        if isinstance(given, dict) and given.keys() <= params.keys():
            given = [given.get(name) for name in params]
        if isinstance(given, dict) or len(given) != len(params):
            raise InputError(f"backward must return dx and the gradients of {list(params)}")
        shapes = [each.shape for each in call.inputs]
        return _results(as_list(dx, len(shapes)), shapes, like, "input's gradient"), [
            None if grad is None else _hooks.result(grad, p.shape, p, f"the gradient of {name}")
            for (name, p), grad in zip(params.items(), given, strict=True)
        ]


_LISTS = (list, tuple, dict)


def _results(
    values: Sequence[Any], shapes: Sequence[Sequence[int]], like: Tensor, what: str
) -> list[Tensor]:
    if len(values) != len(shapes):
        raise InputError(f"expected {len(shapes)} of the {what}, got {len(values)}")
    return [_hooks.result(*pair, like, f"the {what}") for pair in zip(values, shapes, strict=True)]


def _from_conf(conf: Mapping[str, Any]) -> Layer:
    """A new layer like one that was an argument of another."""
    conf = checked(conf)
    name = conf.pop("type", "").lower()
    if name not in Layer._classes:
        raise InputError(f"unknown layer type {name!r}; {_schema.suggest(name, Layer._classes)}")
    layer = Layer._classes[name]._blank()
    layer._construct(conf)
    return layer


_arguments.LAYERS.update(base=LayerBase, create=_from_conf)


def _blank(cls: type[Layer]) -> Layer:
    return cls._blank()
