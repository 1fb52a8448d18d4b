"""Functions that make tensors, or that take several."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _hooks, _native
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


def full_like(
    x: TensorLike, fill_value: float, *, dtype: Any = None, requires_grad: bool = False
) -> Tensor:
    x = as_tensor(x)
    return full(
        x.shape,
        fill_value,
        dtype=x.dtype if dtype is None else dtype,
        device=x.device,
        requires_grad=requires_grad,
    )


def zeros_like(x: TensorLike, **options: Any) -> Tensor:
    return full_like(x, 0, **options)


def ones_like(x: TensorLike, **options: Any) -> Tensor:
    return full_like(x, 1, **options)


def arange(*bounds: float, dtype: Any = None, device: Place = None) -> Tensor:
    """From (end), (start, end) or (start, end, step); int64 if they are all whole, else float32."""
    whole = [each for each in bounds if isinstance(each, int)]
    if 0 < len(whole) == len(bounds) <= 3 and 0 not in whole[2:]:  # It needs nothing from the host.
        span = range(*whole)
        made = _native.arange(len(span), device_handle(device))
        made = made if len(whole) == 1 else made * span.step + span.start
        return made if dtype is None else made.astype(dtype)
    values = np.arange(*bounds)
    return tensor(
        values, "float32" if dtype is None and values.dtype.kind == "f" else dtype, device
    )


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
    if min(n, m or 0) < 0:
        raise _native.InputError(f"a matrix cannot have the shape {(n, m)}")
    rows, columns = (arange(size, device=device) for size in (n, n if m is None else m))
    return rows[:, None].eq(columns).astype(dtype)


def manual_seed(seed: int) -> None:
    """Restarts the random values of `rand` and `randn`, and of the Modules made from now on. A Net
    has a `seed` of its own."""
    _native.manual_seed(seed)


def _drawn(made: Tensor, normal: bool) -> Tensor:
    """While a net trains, the values follow its seed and step, so a resumed run repeats them."""
    running = _hooks.running_modules()
    if _hooks.in_a_net() and running[-1].train:
        running[-1].module._native.fill_random(made, normal)
    else:
        (_native.gaussian if normal else _native.uniform)(made, 0, 1)
    return made


def rand(
    *shape: Sizes, dtype: Any = "float32", device: Place = None, requires_grad: bool = False
) -> Tensor:
    """Uniform values from [0, 1). A seed gives the same ones on every device."""
    made = _drawn(zeros(*shape, dtype=dtype, device=device), normal=False)
    return made.requires_grad_(requires_grad)


def randn(
    *shape: Sizes, dtype: Any = "float32", device: Place = None, requires_grad: bool = False
) -> Tensor:
    """Values from the standard normal distribution."""
    made = _drawn(zeros(*shape, dtype=dtype, device=device), normal=True)
    return made.requires_grad_(requires_grad)


def randint(low: int, high: int, size: Sizes, *, device: Place = None) -> Tensor:
    """int64 values from [low, high)."""
    if not 0 < high - low <= 2**32:
        raise _native.InputError(f"randint needs from 1 to 2**32 values, got [{low}, {high})")
    return (rand(size, dtype="float64", device=device) * (high - low)).long() + low


def randperm(n: int, *, device: Place = None) -> Tensor:
    """0 to n − 1 in a random order."""
    return _native.sort(rand(n, dtype="float64", device=device), 0, False)[1]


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
