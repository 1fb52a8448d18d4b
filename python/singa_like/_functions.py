"""Functions that make tensors, or that take several."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native
from ._device import Device, device_handle
from ._tensor import Tensor, TensorLike, as_tensor, keeping_type
from ._tensor_methods import Sizes, pytorch_keywords, sizes

Place = Device | str | None


def tensor(
    values: TensorLike, dtype: Any = None, device: Place = None, requires_grad: bool = False
) -> Tensor:
    """A copy with PyTorch's types: an array keeps its own, and Python's numbers become bool, int64
    or float32."""
    made = keeping_type(values) if dtype is None else Tensor(values, dtype)
    if dtype is None and made.dtype == "float64" and not hasattr(values, "dtype"):
        made = made.float()
    return Tensor(made.detach().copy(), device=device).requires_grad_(requires_grad)


def zeros(
    *shape: Sizes, dtype: Any = "float32", device: Place = None, requires_grad: bool = False
) -> Tensor:
    return Tensor.zeros(sizes(shape), dtype, device).requires_grad_(requires_grad)


def full(
    shape: Sizes,
    fill_value: float,
    *,
    dtype: Any = None,
    device: Place = None,
    requires_grad: bool = False,
) -> Tensor:
    made = Tensor.zeros(shape, tensor(fill_value).dtype if dtype is None else dtype, device)
    return made.fill_(fill_value).requires_grad_(requires_grad)


def ones(
    *shape: Sizes, dtype: Any = "float32", device: Place = None, requires_grad: bool = False
) -> Tensor:
    return full(sizes(shape), 1, dtype=dtype, device=device, requires_grad=requires_grad)


def full_like(x: TensorLike, fill_value: float) -> Tensor:
    return _native.full_like(x, fill_value)


def zeros_like(x: TensorLike) -> Tensor:
    return _native.full_like(x, 0)


def ones_like(x: TensorLike) -> Tensor:
    return _native.full_like(x, 1)


def arange(*bounds: float, dtype: Any = None, device: Place = None) -> Tensor:
    """From (end), (start, end) or (start, end, step); int64 if they are all whole, else float32."""
    if len(bounds) == 1 and isinstance(bounds[0], int):  # It needs nothing from the host.
        made = _native.arange(max(bounds[0], 0), device_handle(device))
        return made if dtype is None else made.astype(dtype)
    return tensor(np.arange(*bounds).tolist(), dtype, device)


def linspace(
    start: float,
    end: float,
    steps: int,
    *,
    dtype: Any = "float32",
    device: Place = None,
    requires_grad: bool = False,
) -> Tensor:
    return tensor(np.linspace(start, end, steps), dtype, device, requires_grad)


def eye(n: int, m: int | None = None, *, dtype: Any = "float32", device: Place = None) -> Tensor:
    return tensor(np.eye(n, m), dtype, device)


def manual_seed(seed: int) -> None:
    """Restarts the random values of `rand` and `randn`, and of the Modules made from now on."""
    _native.manual_seed(seed)


def rand(
    *shape: Sizes, dtype: Any = "float32", device: Place = None, requires_grad: bool = False
) -> Tensor:
    """Uniform values from [0, 1). A seed gives the same ones on every device."""
    made = zeros(*shape, dtype=dtype, device=device)
    _native.uniform(made, 0, 1)
    return made.requires_grad_(requires_grad)


def randn(
    *shape: Sizes, dtype: Any = "float32", device: Place = None, requires_grad: bool = False
) -> Tensor:
    """Values from the standard normal distribution."""
    made = zeros(*shape, dtype=dtype, device=device)
    _native.gaussian(made, 0, 1)
    return made.requires_grad_(requires_grad)


def rand_like(x: Tensor) -> Tensor:
    return rand(x.shape, dtype=x.dtype, device=x.device)


def randn_like(x: Tensor) -> Tensor:
    return randn(x.shape, dtype=x.dtype, device=x.device)


def where(condition: TensorLike, x: TensorLike, y: TensorLike) -> Tensor:
    """x where the condition is not 0, and y elsewhere."""
    for each in condition, x, y:
        if isinstance(each, Tensor) and not each._on_host:
            return _native.where(*map(each._beside, (condition, x, y)))
    return _native.where(condition, x, y)


@pytorch_keywords
def concat(tensors: Sequence[TensorLike], axis: int = 0) -> Tensor:
    """Joins them end to end along an axis."""
    return _native.concat(tensors, axis)


@pytorch_keywords
def stack(tensors: Sequence[TensorLike], axis: int = 0) -> Tensor:
    """Joins tensors of one shape along a new axis."""
    return _native.stack(tensors, axis)


def einsum(equation: str, *operands: TensorLike) -> Tensor:
    """A sum of products in Einstein's notation, such as "bhqd,bhkd->bhqk" or "...ii->...i"."""
    listed = (
        len(operands) == 1
        and isinstance(operands[0], list | tuple)
        and all(hasattr(each, "shape") for each in operands[0])
    )
    return _native.einsum(
        equation, [as_tensor(each) for each in (operands[0] if listed else operands)]
    )
