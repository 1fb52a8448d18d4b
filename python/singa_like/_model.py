"""Trained models."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from numpy.typing import NDArray

from . import _native
from ._arrays import DTYPES
from ._device import Device, reopen_nearest
from ._predictor import Inputs, Predictor, StrPath, to_numpy
from ._tensor import TensorLike, keeping_type


class Model(Predictor):
    """A trained net with its preprocessing and class names, from `load`, `train` or `Net.snapshot`.

    It never changes, so any number of threads may use it at once.
    """

    __doc__ = f"{__doc__}\n    {Predictor.__doc__}"

    _model: _native.Model

    def __init__(self) -> None:
        raise TypeError("a Model comes from load, train or Net.snapshot")

    @classmethod
    def _of(
        cls,
        handle: _native.Model,
        device_options: dict[str, Any],
        viewed: _native.Net | None = None,
    ) -> Model:
        """If the handle is a view, the model keeps that net alive."""
        model = cls.__new__(cls)
        model._model = handle
        model._adopt(viewed or handle.net(), handle.info(), device_options)
        return model

    def _reading(self) -> AbstractContextManager[object]:
        return nullcontext()

    def _as_model(self) -> _native.Model:
        return self._model

    def run(self, inputs: Mapping[str, TensorLike]) -> dict[str, NDArray[Any]]:
        """Every output of an imported ONNX graph, with the file's names, types and shapes.

        For any other model it gives the last layer's output, for the net's inputs.
        """
        if not isinstance(inputs, Mapping):
            raise _native.InputError("run takes a dict from each input's name to its array")
        rows = self._model.run(list(inputs), [keeping_type(x) for x in inputs.values()])
        for row in rows:
            if row["values"]._type not in DTYPES:
                name = row["name"]
                raise _native.InputError(f'the output "{name}" is bfloat16, which NumPy lacks')
        return {row["name"]: to_numpy(row["values"]) for row in rows}

    def quantize(self, calibration: Inputs | None = None) -> Model:
        """A copy for the CPU with int8 weights, in about a quarter of the size.

        Args:
            calibration: Some typical inputs, as `predict` takes them in memory. Without any,
                convolutions compute in float32, as do layers that read raw features.
        """
        if isinstance(calibration, str | os.PathLike):
            raise _native.InputError(
                "calibration takes samples in memory; for files, use singa-like quantize"
            )
        samples = [] if calibration is None else self._samples(calibration)
        model = Model._of(_native.quantize(self._model, samples), self._device_options)
        model._target_names = self._target_names
        return model

    def save(self, path: StrPath) -> None:
        """Writes a safetensors file. After a failure, a file that was there is whole."""
        self._net.save(os.fspath(path), self._info, False)

    def to_bytes(self) -> bytes:
        """What `save` writes, and `load` takes too."""
        return self._net.to_bytes(self._info, False)

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"_target_names": self._target_names}
        return _unpickle, (self.to_bytes(), *self._surroundings()), state


def _unpickle(data: bytes, device: tuple[str, dict[str, Any]], _classes: list[type]) -> Model:
    return load(data, device=reopen_nearest(*device))


def load(
    source: StrPath | bytes,
    *,
    device: Device | str = "auto",
    threads: int = 0,
    precision: str = "float32",
    widen: bool = False,
) -> Model:
    """Reads a model from a path or a file's bytes, an ONNX file, or a published model from its
    folder or "hf:NAME".

    Args:
        device: "cpu", "cuda", "cuda:1" and so on, or "auto" for a GPU if there is one. A Device has
            threads and a precision of its own.
        threads: CPU threads for each call; 0 takes the cores allowed.
        precision: "tf32" or "bfloat16" rounds the operands of convolutions and products.
        widen: Converts a published model's 16-bit weights to float32. Otherwise the CPU uses them
            as they are, in half the memory.
    """
    if not isinstance(device, Device):
        chosen = Device(device, threads=threads, precision=precision)
    elif (threads, precision) == (0, "float32"):
        chosen = device
    else:
        raise _native.InputError("give threads and precision to the Device, or name the device")
    if isinstance(source, bytes | bytearray | memoryview):
        stored = _native.net_from_bytes(source, chosen._native, False, None)
    else:
        stored = _native.load_model(os.fspath(source), chosen._native, widen)
    return Model._of(_native.view(stored.net(), stored.info()), chosen._options, stored.net())
