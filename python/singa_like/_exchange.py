"""How a tensor shows its memory to NumPy and, through DLPack, to other libraries."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _arrays, _native
from ._arrays import Array
from ._device import Device


class Exchange(_native.TensorBase):
    __slots__ = ()

    @property
    def device(self) -> Device:
        return Device._of(_native.device_of(self))

    def numpy(self) -> Array:
        """An array that shares a CPU tensor's memory, or a copy of a GPU tensor."""
        return _arrays.view(_native.to_host(self), self.readonly and self._on_host)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        if not self._on_host:
            raise _native.InputError(f"this tensor is on {self.device}; copy it with .numpy()")
        described = _arrays.interface(self, self.readonly)
        _native.keep_exported(self)
        return described

    @property
    def __array_priority__(self) -> float:
        """Where gradients are in play, `array * tensor` is a tensor. Elsewhere it is an array."""
        return 100 if self.requires_grad or not _native.is_plain() else -1e6

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self, dtype) if copy else np.asarray(self, dtype)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        # Otherwise numpy.sum and its like would call our methods with NumPy's keywords.
        unwrapped = getattr(function, "_implementation", function)
        return unwrapped(*_as_arrays(args), **{k: _as_arrays(v) for k, v in kwargs.items()})

    def __dlpack_device__(self) -> tuple[int, int]:
        if self.device.is_host:
            return _arrays.DLPACK_CPU, 0
        return _arrays.DLPACK_CUDA, int(self.device.name.partition(":")[2] or 0)

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        """Shares the memory. A read-only tensor gives a copy: PyTorch would write to it."""
        if not self.device.is_host:
            raise BufferError(f"this tensor is on {self.device}; copy it with .to('cpu')")
        if self.readonly and copy is False:
            raise BufferError("a read-only tensor can only be exported as a copy")
        array = self.numpy().copy("K") if copy or self.readonly else self.numpy()
        return array.__dlpack__(**{k: v for k, v in options.items() if v is not None})


def _as_arrays(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_as_arrays(each) for each in value)
    return np.asarray(value) if isinstance(value, Exchange) else value
