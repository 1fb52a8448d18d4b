"""Classes for the library's layers, made from its schema."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from . import _native, _schema
from ._layer import COMMON, checked
from ._python_layer import METHODS, Layer, common_fields

try:
    DOCS: dict[str, str] = importlib.import_module("._layer_docs", __package__).DOCS
except ModuleNotFoundError:  # The build is about to write it, from these classes.
    DOCS = {}

_Self = TypeVar("_Self", bound="BuiltInLayer")

# The settings that need no keyword, where that is not just the first.
_POSITIONAL: dict[str, list[str]] = {
    "batchnorm": [],
    "clip": ["min", "max"],
    "convolution": ["num_output", "kernel_size"],
    "deconvolution": ["num_output", "kernel_size"],
    "embedding": ["vocabulary", "num_output"],
    "pooling": ["kernel_size", "stride"],
    "prelu": [],
    "instancenorm": [],
    "layernorm": [],
    "rmsnorm": [],
    "transformer": ["num_layers", "num_heads"],
}


class BuiltInLayer(Layer, built_in=True):
    __signature__: ClassVar[inspect.Signature]
    _field: ClassVar[str]  # The field of LayerConf that has its own settings, if any.

    def __init_subclass__(cls) -> None:
        if any(getattr(cls, name) is not getattr(Layer, name) for name in METHODS):
            raise TypeError("a Net would not call these methods; subclass Layer instead")

    def __new__(cls: type[_Self], *args: Any, **kwargs: Any) -> _Self:
        return cls._blank()

    @classmethod
    def _blank(cls: type[_Self]) -> _Self:
        layer = object.__new__(cls)
        layer._attach(_native.create_built_in_layer(cls.layer_type))
        return layer

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        given = _schema.bind(type(self).__name__, self.__signature__, args, kwargs)
        conf = {name: given.pop(name) for name in COMMON if name in given}
        self._settings = checked({**conf, self._field: given} if given else conf)

    def _conf(self) -> dict[str, Any]:
        return {**self._settings, "type": self.layer_type}

    _conf_for_call = _conf

    def _construct(self, conf: Mapping[str, Any]) -> None:
        self._settings = dict(conf)

    def __repr__(self) -> str:
        common = {name: self._settings[name] for name in COMMON if name in self._settings}
        own = {} if self.layer_type == "onnx" else self._settings.get(self._field, {})
        return _schema.call_text(type(self).__name__, own | common)


def define(layer_type: str, field: str, module: str) -> type[BuiltInLayer]:
    """The class for one of _native.layer_types()."""
    message = _schema.fields("LayerConf")[field]["type"] if field else ""
    own = _schema.fields(message) if field else {}
    name = message.removesuffix("Conf")
    if name.lower() != layer_type:
        name = "SELU" if layer_type == "selu" else layer_type.title().replace("_", "")
    positional = _POSITIONAL.get(layer_type, list(own)[:1])
    members = {
        "__module__": module,
        "__doc__": DOCS.get(layer_type),
        "__signature__": _schema.signature(own | common_fields(), positional),
        "layer_type": layer_type,
        "_field": field,
    }
    Layer._classes[layer_type] = cls = type(name, (BuiltInLayer,), members)
    return cls
