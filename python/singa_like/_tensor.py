"""Tensors, which share their memory with NumPy and PyTorch."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from . import _arrays, _native
from ._arrays import DType
from ._device import Device, device_handle
from ._tensor_methods import Methods, sizes
from ._tensor_methods import TensorLike as TensorLike


class Tensor(Methods):
    """An array of floats, integers or booleans on a device, with automatic differentiation.

        w = Tensor(array, requires_grad=True)
        (x @ w).tanh().mean().backward()
        w.grad

    `Tensor(x)` shares the memory of `x`, and is read-only if `x` is. It copies where it must: for
    another device or type, for reversed, unaligned or byte-swapped arrays, and with
    `requires_grad`. `numpy.asarray(tensor)` shares the memory in turn, and keeps it alive.

    `dtype` is float32, float64, float16, int32, int64, uint8 or bool. Without it, integers become
    int32 if they fit, booleans uint8 and float16 float32; `singa_like.tensor` keeps these types.

    Arithmetic broadcasts and indexing works as in NumPy. Comparison operators give floating ones
    and zeros, which serve as masks. An integer that would overflow is an error. NumPy's functions
    take tensors on the CPU and return arrays.
    """

    __slots__ = ()

    def __new__(
        cls,
        values: TensorLike,
        dtype: Any = None,
        device: Device | str | None = None,
        *,
        requires_grad: builtins.bool = False,
    ) -> Tensor:
        if isinstance(values, Tensor):
            tensor = values if dtype is None else values.astype(dtype)
        else:
            tensor = _with_access(*_arrays.wrap(_arrays.to_array(values, dtype)))
            if isinstance(values, list | tuple | int | float):  # There is no array to share.
                tensor = tensor.copy()
        if device is not None:
            tensor = tensor.to(device)
        if requires_grad:
            tensor = tensor.detach().copy().requires_grad_()
        return _native.TensorBase.__new__(cls, tensor, tensor.readonly)

    @classmethod
    def zeros(
        cls,
        shape: builtins.int | Sequence[builtins.int],
        dtype: Any = "float32",
        device: Device | str | None = None,
    ) -> Tensor:
        """New zeros in row-major order."""
        return _native.zeros(sizes([shape]), device_handle(device), _arrays.type_code(dtype))

    @property
    def dtype(self) -> DType:
        return _arrays.DTYPES[self._type]

    def to(self, device: Device | str) -> Tensor:
        """These values on a device; not a copy if they are there already."""
        moved = _native.to_device(self, device_handle(device))
        return _with_access(moved, self.readonly and _native.shares_memory(moved, self))

    def astype(self, dtype: Any) -> Tensor:
        """These values in a type; not a copy if they have it. Integers round towards 0."""
        return _native.convert(self, _arrays.type_code(dtype))

    def cpu(self) -> Tensor:
        return _native.to_host(self)

    def type_as(self, other: Tensor) -> Tensor:
        return self.astype(other.dtype)

    def copy(self) -> Tensor:
        """These values in new, writable memory."""
        return _native.clone(self)

    clone = copy

    def contiguous(self) -> Tensor:
        """These values in row-major memory; not a copy if they are."""
        return _native.contiguous(self)

    def tolist(self) -> Any:
        return self.detach().numpy().tolist()

    def item(self) -> builtins.float:
        """The only value, as a Python number."""
        if self.size != 1:
            raise _native.InputError(f"expected a tensor of one value, got the shape {self.shape}")
        value: builtins.float = self.detach().numpy().item()
        return value

    def numel(self) -> builtins.int:
        return self.size

    def dim(self) -> builtins.int:
        return self.ndim

    # Automatic differentiation.

    def backward(
        self,
        gradient: TensorLike = None,
        retain_graph: builtins.bool | None = None,
        create_graph: builtins.bool = False,
    ) -> None:
        """Adds this tensor's gradient to the `grad` of every leaf on which it depends.

        Args:
            gradient: This tensor's own, which is needed unless it has a single value.
            retain_graph: Keeps the saved tensors, so that it can be differentiated again.
            create_graph: Records this pass too, so that the gradients can be differentiated.
        """
        _native.backward(self, gradient, bool(retain_graph), create_graph)

    def detach(self) -> Tensor:
        """The same memory, without its history: no gradient flows through the result."""
        return _native.detach(self)

    def requires_grad_(self, requires_grad: builtins.bool = True) -> Tensor:
        self.requires_grad = requires_grad
        return self

    def retain_grad(self) -> None:
        """Has `backward` set the `grad` of this result too."""
        _native.retain_grad(self)

    @property
    def data(self) -> Tensor:
        """`detach()`. Assigning to it copies the values in."""
        return self.detach()

    @data.setter
    def data(self, values: TensorLike) -> None:
        self.detach().copy_(as_tensor(values).detach())

    # In place. A leaf that requires a gradient can be changed only under no_grad.

    def copy_(self, values: TensorLike) -> Tensor:
        self[...] = values
        return self

    fill_ = copy_

    def zero_(self) -> Tensor:
        return self.copy_(0)

    def add_(self, other: TensorLike, *, alpha: builtins.float = 1) -> Tensor:
        self += other if alpha == 1 else alpha * as_tensor(other)
        return self

    def sub_(self, other: TensorLike, *, alpha: builtins.float = 1) -> Tensor:
        return self.add_(other, alpha=-alpha)

    def mul_(self, other: TensorLike) -> Tensor:
        self *= other
        return self

    def div_(self, other: TensorLike) -> Tensor:
        self /= other
        return self

    def clamp_(self, *bounds: TensorLike, **named: TensorLike) -> Tensor:
        return self.copy_(self.clip(*bounds, **named))

    # Python's protocols.

    def __len__(self) -> builtins.int:
        if not self.ndim:
            raise TypeError("a tensor without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> builtins.bool:
        return bool(self.item())

    def __int__(self) -> builtins.int:
        return int(self.item())

    def __index__(self) -> builtins.int:
        if self.ndim > 0 or self.dtype.kind not in "iu":
            raise TypeError("only a tensor of one integer, without axes, stands for an index")
        return int(self.item())

    def __pos__(self) -> Tensor:
        return self

    def __float__(self) -> builtins.float:
        return float(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __repr__(self) -> str:
        text = np.array2string(self.detach().numpy(), separator=", ", prefix="Tensor(")
        shape = f", shape={self.shape}" if self.size == 0 or "..." in text else ""
        device = "" if self._on_host else f", device={self.device.name!r}"
        tracked = ", requires_grad=True" if self.requires_grad else ""
        return f"Tensor({text}{shape}, dtype={self.dtype}{device}{tracked})"

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.is_leaf:
            raise TypeError(
                "the result of a recorded operation cannot be copied or pickled; use detach()"
            )
        values = self.detach().numpy().copy("K")
        arguments = values, values.dtype, None if self._on_host else self.device
        return Tensor, arguments, (None, {"requires_grad": self.requires_grad})

    # PyTorch's names for conversions. They come last, since they hide Python's types.

    def float(self) -> Tensor:
        return self.astype("float32")

    def double(self) -> Tensor:
        return self.astype("float64")

    def int(self) -> Tensor:
        return self.astype("int32")

    def long(self) -> Tensor:
        return self.astype("int64")

    def bool(self) -> Tensor:
        return self.astype("bool")


def _with_access(tensor: Tensor, readonly: bool) -> Tensor:
    return _native.TensorBase.__new__(Tensor, tensor, readonly)


def read_only(tensor: Tensor) -> Tensor:
    return _with_access(tensor, readonly=True)


def as_tensor(values: TensorLike) -> Tensor:
    """A tensor that is only to be read: it may be the caller's memory."""
    return values if isinstance(values, Tensor) else Tensor(values)


def keeping_type(values: TensorLike) -> Tensor:
    """As `as_tensor`, but int64, bool and float16 stay as they are."""
    if isinstance(values, Tensor) or not (
        hasattr(values, "__array__") or isinstance(values, list | tuple | int)
    ):
        return as_tensor(values)
    _arrays.require_on_host(values)
    dtype = _arrays.as_array(values).dtype
    return Tensor(values, dtype if dtype in ("int64", "bool", "float16") else None)


def _as_operand(value: TensorLike) -> Any:
    return (
        value.item()
        if isinstance(value, np.number | np.bool_)
        and value.itemsize <= 8
        and value.dtype.kind != "c"
        else Tensor(value)
    )


def _as_index(key: Any) -> Tensor | int:
    if isinstance(key, int | np.integer) and not isinstance(key, bool):
        return operator.index(key)
    array = np.asarray(key)
    if array.dtype.kind not in "biu" and array.size > 0:
        raise IndexError(
            "an index is a whole number, a slice, None, ..., or an array of integers or booleans, "
            f"got {array.dtype}"
        )
    return Tensor(array, "bool" if array.dtype.kind == "b" else "int64")


def from_dlpack(source: Any) -> Tensor:
    """A tensor that shares the memory of a PyTorch tensor, or another array, on the CPU."""
    if isinstance(source, Tensor):
        return Tensor(source)
    _arrays.require_on_host(source)
    return Tensor(np.from_dlpack(source))


_native.register_tensor_class(Tensor, _as_operand, _as_index)
