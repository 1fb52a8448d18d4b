"""Tensors, which share their memory with NumPy and PyTorch."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from . import _arithmetic, _arrays, _native, _views
from ._arrays import DType
from ._device import Device, device_handle
from ._exchange import Exchange
from ._native import Tensor as Handle

TensorLike: TypeAlias = Any
"""A Tensor, a number, nested lists, or anything with `__array__` or `__dlpack__`."""
Axes: TypeAlias = int | Sequence[int] | None


def _unary(op: int, doc: str) -> Callable[[Tensor], Tensor]:
    def method(self: Tensor) -> Tensor:
        return Tensor._of(_arithmetic.elementwise(op, self._native))

    method.__doc__ = doc
    return method


def _binary(op: int, swap: bool = False, doc: str = "") -> Callable[[Tensor, TensorLike], Tensor]:
    def method(self: Tensor, other: TensorLike) -> Tensor:
        x, y = self._native, self._operand(other)
        return Tensor._of(_arithmetic.elementwise(op, *((y, x) if swap else (x, y))))

    method.__doc__ = doc
    return method


def _in_place(op: int) -> Callable[[Tensor, TensorLike], Tensor]:
    def method(self: Tensor, other: TensorLike) -> Tensor:
        self._require_writable()
        # By way of new memory: two tensors around one array do not know that they overlap.
        result = _binary(op)(self, other)
        if result.shape != self.shape or (result.dtype.kind == "f" and self.dtype.kind != "f"):
            raise _native.InputError(
                f"a result of {result.dtype} {result.shape} does not fit in place of "
                f"{self.dtype} {self.shape}"
            )
        self._native.copy_data(result.astype(self.dtype)._native)
        return self

    return method


def _reduction(op: int, doc: str) -> Callable[..., Tensor]:
    def method(self: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        axes = _arithmetic.axes_of(axis, self.ndim)
        return Tensor._of(_arithmetic.reduce(op, self._native, axes, keepdims))

    method.__doc__ = doc
    return method


class Tensor(Exchange):
    """An array of float32, float64, int32 or uint8 on a device.

    `Tensor(x)` shares the memory of `x`, and is read-only if `x` is. It copies where it must: for
    another device or type, and for reversed, unaligned or byte-swapped arrays. Without `dtype`,
    other types convert exactly (int64 to int32, float16 to float32, bool to uint8) or are refused.
    `numpy.asarray(tensor)` shares the memory in turn, and keeps it alive.

    Arithmetic broadcasts as NumPy's does. Comparisons give floating ones and zeros, and an int32
    that would overflow is an error. NumPy's functions take tensors on the CPU and return arrays.
    """

    __slots__ = ("__weakref__",)

    def __new__(
        cls, values: TensorLike, dtype: Any = None, device: Device | str | None = None
    ) -> Tensor:
        if isinstance(values, Tensor):
            tensor = values._derived(values._native) if dtype is None else values.astype(dtype)
        else:
            tensor = cls._of(*_arrays.wrap(_arrays.to_array(values, dtype)))
        return tensor if device is None else tensor.to(device)

    @classmethod
    def _of(cls, handle: Handle, readonly: bool = False) -> Tensor:
        tensor = object.__new__(cls)
        tensor._native, tensor._readonly = handle, readonly
        return tensor

    @classmethod
    def zeros(
        cls, shape: int | Sequence[int], dtype: Any = "float32", device: Device | str | None = None
    ) -> Tensor:
        """New zeros in row-major order."""
        code = _arrays.type_code(dtype)
        return cls._of(_native.zeros(_views.sizes([shape]), device_handle(device), code))

    def _derived(self, handle: Handle) -> Tensor:
        return Tensor._of(handle, self._readonly and handle.shares_memory_with(self._native))

    def _operand(self, other: TensorLike) -> _arithmetic.Operand:
        if isinstance(other, Tensor):
            return other._native
        if isinstance(other, np.generic):
            other = other.item()
        if isinstance(other, int | float):
            return other
        return as_handle(other) if self.device.is_host else as_handle(other).to(self.device._native)

    def _require_writable(self) -> None:
        if self._readonly:
            raise _native.InputError(
                "this tensor is read-only; change a copy(), or a parameter with set_param()"
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._native.shape())

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> DType:
        return _arrays.DTYPES[self._native.data_type()]

    @property
    def readonly(self) -> bool:
        """Whether it, its views and the arrays made from them refuse writes."""
        return self._readonly

    def to(self, device: Device | str) -> Tensor:
        """These values on a device; not a copy if they are there already."""
        return self._derived(self._native.to(device_handle(device)))

    def astype(self, dtype: Any) -> Tensor:
        """These values in a type; not a copy if they have it. Integers round towards 0."""
        return self._derived(_arithmetic.convert(self._native, _arrays.type_code(dtype)))

    def copy(self) -> Tensor:
        """These values in new, writable memory."""
        return Tensor._of(self._native.clone(None))

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def item(self) -> float:
        """The only value, as a Python number."""
        if self.size != 1:
            raise _native.InputError(f"expected a tensor of one value, got the shape {self.shape}")
        value: float = self.numpy().item()
        return value

    def reshape(self, *shape: int | Sequence[int]) -> Tensor:
        """A view if the layout allows, else a copy. One size may be -1, for what is left."""
        return self._derived(_views.reshape(self._native, _views.sizes(shape)))

    def transpose(self, *axes: int | Sequence[int]) -> Tensor:
        """A view with the axes in this order, or else reversed."""
        order = _arithmetic.axes_of(_views.sizes(axes), self.ndim) or range(self.ndim)[::-1]
        return self._derived(self._native.transpose(order))

    @property
    def T(self) -> Tensor:  # noqa: N802
        return self.transpose()

    def __getitem__(self, key: Any) -> Tensor:
        """NumPy's indexing. Whole numbers and slices without a step give views on any device."""
        keys = _index(key)
        if (view := _views.select(self._native, keys)) is not None:
            return self._derived(view)
        picked = Tensor(self.numpy()[keys])
        return picked if self.device.is_host else picked.to(self.device)

    def __setitem__(self, key: Any, values: TensorLike) -> None:
        self._require_writable()
        array = self.numpy()
        array[_index(key)] = Tensor(values, self.dtype).numpy()
        if not self.device.is_host:
            self._native.copy_data(as_handle(array))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    __add__ = __radd__ = _binary(_native.MapOp_kAdd)
    __mul__ = __rmul__ = _binary(_native.MapOp_kMultiply)
    __sub__ = _binary(_native.MapOp_kSubtract)
    __rsub__ = _binary(_native.MapOp_kSubtract, swap=True)
    __truediv__ = _binary(_native.MapOp_kDivide)
    __rtruediv__ = _binary(_native.MapOp_kDivide, swap=True)
    __pow__ = _binary(_native.MapOp_kPow)
    __rpow__ = _binary(_native.MapOp_kPow, swap=True)
    __lt__ = _binary(_native.MapOp_kLess)
    __gt__ = _binary(_native.MapOp_kLess, swap=True)
    __le__ = _binary(_native.MapOp_kLessEqual)
    __ge__ = _binary(_native.MapOp_kLessEqual, swap=True)
    __iadd__ = _in_place(_native.MapOp_kAdd)
    __isub__ = _in_place(_native.MapOp_kSubtract)
    __imul__ = _in_place(_native.MapOp_kMultiply)
    __itruediv__ = _in_place(_native.MapOp_kDivide)
    __ipow__ = _in_place(_native.MapOp_kPow)
    __hash__ = None  # type: ignore[assignment]

    def __eq__(self, other: TensorLike) -> Tensor:  # type: ignore[override]
        return _binary(_native.MapOp_kEqual)(self, other) if _is_numeric(other) else NotImplemented

    def __ne__(self, other: TensorLike) -> Tensor:  # type: ignore[override]
        return 1 - (self == other) if _is_numeric(other) else NotImplemented

    def __neg__(self) -> Tensor:
        return self * -1

    def __matmul__(self, other: TensorLike) -> Tensor:
        right = other if isinstance(other, Tensor) else Tensor(other, device=self.device)
        return Tensor._of(_arithmetic.matmul(self._native, right._native))

    def __rmatmul__(self, other: TensorLike) -> Tensor:
        return Tensor(other, device=self.device) @ self

    abs = __abs__ = _unary(_native.MapOp_kAbs, "|x|")
    sign = _unary(_native.MapOp_kSign, "−1, 0 or 1; NaN passes.")
    sqrt = _unary(_native.MapOp_kSqrt, "The square root.")
    exp = _unary(_native.MapOp_kExp, "e to the power of x.")
    log = _unary(_native.MapOp_kLog, "The natural logarithm.")
    sigmoid = _unary(_native.MapOp_kSigmoid, "1/(1 + exp(−x))")
    tanh = _unary(_native.MapOp_kTanh, "The hyperbolic tangent.")
    relu = _unary(_native.MapOp_kRelu, "x above 0, else 0; NaN passes.")
    maximum = _binary(_native.MapOp_kMaximum, doc="The larger of each pair; NaN if either is.")
    minimum = _binary(_native.MapOp_kMinimum, doc="The smaller of each pair; NaN if either is.")
    sum = _reduction(_native.ReduceOp_kSum, "The sum over some axes or all, taken in float64.")
    max = _reduction(_native.ReduceOp_kMax, "The largest over some axes or all; NaN if one is.")
    min = _reduction(_native.ReduceOp_kMin, "The smallest over some axes or all; NaN if one is.")

    def clip(self, low: TensorLike = None, high: TensorLike = None) -> Tensor:
        """The values held within [low, high]. A bound of None does not hold."""
        raised = self.copy() if low is None else self.maximum(low)
        return raised if high is None else raised.minimum(high)

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        """The mean over some axes or all; float32 for integers."""
        if self.dtype.kind != "f":
            return self.astype("float64").mean(axis, keepdims=keepdims).astype("float32")
        count = math.prod(self.shape[i] for i in _arithmetic.axes_of(axis, self.ndim))
        return self.sum(axis, keepdims=keepdims) / count

    def argmax(self, axis: int | None = None) -> Tensor:
        """The position of the first maximum along an axis, or among all values."""
        if axis is None:
            return self.reshape(self.size).argmax(0)
        return _reduction(_native.ReduceOp_kArgMax, "")(self, axis)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __repr__(self) -> str:
        text = np.array2string(self.numpy(), separator=", ", prefix="Tensor(")
        shape = f", shape={self.shape}" if self.size == 0 or "..." in text else ""
        device = "" if self.device.is_host else f", device={self.device.name!r}"
        return f"Tensor({text}{shape}, dtype={self.dtype}{device})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (self.numpy().copy("K"), None, None if self.device.is_host else self.device)


def _index(key: Any) -> tuple[Any, ...]:
    keys = key if isinstance(key, tuple) else (key,)
    if any(isinstance(each, Tensor) and each.dtype != "int32" for each in keys):
        raise IndexError("a tensor of indices holds int32; for a mask, use mask.numpy() != 0")
    return tuple(each.numpy() if isinstance(each, Tensor) else each for each in keys)


def _is_numeric(value: object) -> bool:
    return isinstance(value, int | float | list | tuple) or hasattr(value, "__array__")


def as_handle(values: TensorLike) -> Handle:
    """The library's tensor, to be read only: it may be the caller's memory."""
    return (values if isinstance(values, Tensor) else Tensor(values))._native


def from_dlpack(source: Any) -> Tensor:
    """A tensor that shares the memory of a PyTorch tensor, or another array, on the CPU."""
    if isinstance(source, Tensor):
        return Tensor(source)
    _arrays.require_on_host(source)
    return Tensor(np.from_dlpack(source))
