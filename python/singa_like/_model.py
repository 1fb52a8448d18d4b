"""Trained models."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from . import _native
from ._device import Device, precision_code
from ._predictor import Predictor, StrPath


class Model(Predictor):
    """A trained net with its preprocessing and class names, from `load`, `train` or `Net.snapshot`.

    It never changes, so any number of threads may use it at once.
    """

    __doc__ = f"{__doc__}\n    {Predictor.__doc__}"

    _model: _native.Model
    _options: tuple[str, int, int]  # The device, threads and precision, for a pickle.

    def __init__(self) -> None:
        raise TypeError("a Model comes from load, train or Net.snapshot")

    @classmethod
    def _of(cls, handle: _native.Model, options: tuple[str, int, int] | None = None) -> Model:
        model = cls.__new__(cls)
        model._model = handle
        model._adopt(handle.net(), handle.info())
        device = "cpu" if model._net.device().is_host() else "auto"
        model._options = options or (device, 0, precision_code("strict"))
        return model

    def _reading(self) -> AbstractContextManager[object]:
        return nullcontext()

    def _as_model(self) -> _native.Model:
        return self._model

    def save(self, path: StrPath) -> None:
        """Writes a safetensors file. After a failure, a file that was there is whole."""
        self._net.save(os.fspath(path), self._info, False)

    def to_bytes(self) -> bytes:
        """What `save` writes, and `load` takes too."""
        return self._net.to_bytes(self._info, False)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.to_bytes(), self._options, python_layer_classes(self._net))


def python_layer_classes(net: _native.Net) -> list[type]:
    """In a pickle, they make another process import the modules that define them."""
    halves = (net.layer_at(i).python_half() for i in range(net.layer_count()))
    return [type(half) for half in halves if half is not None]


def _unpickle(data: bytes, options: tuple[str, int, int], _classes: list[type]) -> Model:
    return Model._of(_native.model_from_bytes(data, *options), options)


def load(
    source: StrPath | bytes,
    *,
    device: Device | str = "auto",
    threads: int = 0,
    precision: str = "strict",
) -> Model:
    """Reads a model from a path, or from a file's bytes.

    Args:
        device: "cpu", "cuda", "cuda:1" and so on, or "auto" for a GPU if there is one.
        threads: CPU threads for each call; 0 takes the cores allowed.
        precision: "tf32" or "bfloat16" rounds the operands of convolutions and products.
    """
    if isinstance(device, Device):
        threads = threads or int(str(device._options.get("threads", 0)))
        precision = (
            str(device._options.get("precision", "strict")) if precision == "strict" else precision
        )
    options = (str(device), threads, precision_code(precision))
    if isinstance(source, bytes):
        return _unpickle(source, options, [])
    return Model._of(_native.load_model(os.fspath(source), *options), options)
