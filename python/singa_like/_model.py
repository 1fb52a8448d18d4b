"""Trained models."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from . import _native
from ._device import Device
from ._predictor import Predictor, StrPath


class Model(Predictor):
    """A trained net with its preprocessing and class names, from `load`, `train` or `Net.snapshot`.

    It never changes, so any number of threads may use it at once.
    """

    __doc__ = f"{__doc__}\n    {Predictor.__doc__}"

    _model: _native.Model
    _device: tuple[str, dict[str, Any]]  # A Device's arguments, for a pickle.

    def __init__(self) -> None:
        raise TypeError("a Model comes from load, train or Net.snapshot")

    @classmethod
    def _of(cls, handle: _native.Model, viewed: _native.Net | None = None) -> Model:
        """If the handle is a view, the model keeps that net alive."""
        model = cls.__new__(cls)
        model._model = handle
        model._adopt(viewed or handle.net(), handle.info())
        model._device = "cpu" if model._net.device().is_host() else "auto", {}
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
        return _unpickle, (self.to_bytes(), self._device, python_layer_classes(self._net))


def python_layer_classes(net: _native.Net) -> list[type]:
    """In a pickle, they make another process import the modules that define them."""
    halves = (net.layer_at(i).python_half() for i in range(net.layer_count()))
    return [type(half) for half in halves if half is not None]


def _unpickle(data: bytes, device: tuple[str, dict[str, Any]], _classes: list[type]) -> Model:
    model = load(data, device=Device(device[0], **device[1]))
    model._device = device
    return model


def load(
    source: StrPath | bytes,
    *,
    device: Device | str = "auto",
    threads: int = 0,
    precision: str = "float32",
) -> Model:
    """Reads a model from a path, or from a file's bytes.

    Args:
        device: "cpu", "cuda", "cuda:1" and so on, or "auto" for a GPU if there is one. A Device has
            threads and a precision of its own.
        threads: CPU threads for each call; 0 takes the cores allowed.
        precision: "tf32" or "bfloat16" rounds the operands of convolutions and products.
    """
    if not isinstance(device, Device):
        chosen = Device(device, threads=threads, precision=precision)
    elif (threads, precision) == (0, "float32"):
        chosen = device
    else:
        raise _native.InputError("give threads and precision to the Device, or name the device")
    if isinstance(source, bytes | bytearray | memoryview):
        stored = _native.net_from_bytes(source, chosen._native, False)
    else:
        stored = _native.load_net(os.fspath(source), chosen._native, False)
    model = Model._of(_native.view(stored.net(), stored.info()), stored.net())
    model._device = str(device), chosen._options
    return model
