"""Arrays of other libraries as the library's tensors, and back."""

from __future__ import annotations

import sys
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from . import _native

if TYPE_CHECKING:
    from ._tensor import Tensor

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
DType: TypeAlias = np.dtype[Any]

# By the library's numbers. NumPy has no bfloat16, and sparse rows are no array.
DTYPES: dict[int, DType] = {
    code: np.dtype(name)
    for code, name in enumerate(_native.type_names())
    if name not in ("bfloat16", "sparse rows")
}
_CODES = {dtype: code for code, dtype in DTYPES.items()}
DLPACK_CPU, DLPACK_CUDA, _DLPACK_PINNED = 1, 2, 3


def type_code(dtype: Any) -> int:
    """The library's number for anything that numpy.dtype takes."""
    known = None if dtype is None else np.dtype(dtype)  # NumPy would take None for float64.
    if known is None or known not in _CODES:
        raise _native.InputError(f"a tensor holds {', '.join(map(str, _CODES))}, not {known}")
    return _CODES[known]


def _fits(array: Array, dtype: Any) -> bool:
    """Whether all values, rounded towards 0, are values of the integer type."""
    if array.size == 0 or np.can_cast(array.dtype, dtype):
        return True
    limits = np.iinfo(dtype)
    return bool(limits.min - 1 < array.min().item() and array.max().item() < limits.max + 1)


def require_on_host(value: Any) -> None:
    if hasattr(value, "__dlpack_device__") and not isinstance(value, np.ndarray):
        if value.__dlpack_device__()[0] in (DLPACK_CPU, _DLPACK_PINNED):
            return
        raise _native.InputError(
            f"this {type(value).__name__} is not in the CPU's memory; copy it there first, "
            "as with .cpu()"
        )


def as_array(value: Any) -> Array:
    """numpy.asarray. Objects, as pandas gives for mixed columns, take the type that they share."""
    try:
        array = np.asarray(value)
        return np.array(array.tolist()) if array.dtype.kind == "O" else array
    except ValueError as error:
        if isinstance(error, _native.Error):
            raise
        raise _native.InputError(f"expected an array, whose rows have one shape: {error}") from None


def to_array(value: Any, dtype: Any = None) -> Array:
    """An array of a type that tensors hold. Without `dtype`, every value stays exactly as it is."""
    require_on_host(value)
    if "numpy.ma" in sys.modules and sys.modules["numpy.ma"].is_masked(value):
        raise _native.InputError("a tensor has no mask; choose the masked values with .filled()")
    only_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
    array: Array = np.from_dlpack(value) if only_dlpack else as_array(value)
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind not in "biuf" or (size > 8 and dtype is None):
        raise _native.InputError(
            f"expected real numbers of at most 64 bits, got {type(value).__name__} of {array.dtype}"
        )
    if dtype is None:
        if kind == "f":
            dtype = "float64" if size == 8 else "float32"
        elif kind != "i" and size == 1:
            dtype = "uint8"
        else:
            dtype = "int32" if _fits(array, "int32") else "int64"
    dtype = DTYPES[type_code(dtype)]
    if dtype.kind in "iu" and not _fits(array, dtype):
        raise _native.InputError(
            f"values from {array.min()} to {array.max()} do not fit {dtype}; "
            "convert them to float64"
        )
    return array.astype(dtype, copy=False)


def wrap(array: Array) -> tuple[Tensor, bool]:
    """A tensor in the array's memory, or in a copy if need be, and whether it is read-only."""
    size = array.itemsize
    if not array.flags.aligned or any(
        length > 1 and (step < 0 or step % size)
        for length, step in zip(array.shape, array.strides, strict=True)
    ):
        array = array.copy()
    strides = [
        step // size if length > 1 else 1
        for length, step in zip(array.shape, array.strides, strict=True)
    ]
    address, readonly = array.__array_interface__["data"]
    return _native.wrap(address, array.shape, strides, type_code(array.dtype), array), readonly


def interface(tensor: _native.TensorBase, readonly: bool) -> dict[str, Any]:
    """NumPy's description of a tensor in the CPU's memory."""
    if tensor._tracked:
        raise _native.InputError(
            "this tensor requires a gradient, which would not flow through a NumPy array; "
            "use detach() for its values, or stay with tensor operations"
        )
    dtype, shape = DTYPES[tensor._type], tensor.shape
    return {
        "version": 3,
        "shape": shape,
        "typestr": dtype.str,
        "strides": tuple(step * dtype.itemsize for step in tensor._strides),
        # NumPy takes no null address, even for no values.
        "data": (tensor._address or (dtype.itemsize if 0 in shape else 0), readonly),
    }


def is_readonly_view(value: object) -> bool:
    """Whether it is as `view` gave it for a parameter."""
    ours = isinstance(value, np.ndarray) and isinstance(value.base, SimpleNamespace)
    return ours and not np.asarray(value).flags.writeable


def view(tensor: _native.TensorBase, readonly: bool) -> Array:
    """An array in the tensor's memory, which it keeps alive."""
    described = interface(tensor, readonly)
    return np.asarray(SimpleNamespace(__array_interface__=described, of=_native.detach(tensor)))
