"""Element-wise functions, reductions and products, with the rules for their results' types.

The wider floating type of the tensors wins, and a Python number never widens one. Integers give
int32 where the result is whole, and float32 otherwise. An int32 that would overflow is an error.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TypeAlias

from . import _native
from ._arrays import DTYPES, require_range, view

Operand: TypeAlias = _native.Tensor | int | float

_FLOATING = (_native.kFloat64, _native.kFloat32)
_WHOLE = {
    _native.MapOp_kAdd,
    _native.MapOp_kSubtract,
    _native.MapOp_kMultiply,
    _native.MapOp_kMaximum,
    _native.MapOp_kMinimum,
    _native.MapOp_kAbs,
    _native.MapOp_kSign,
    _native.MapOp_kRelu,
}


def is_floating(x: _native.Tensor) -> bool:
    return x.data_type() in _FLOATING


def convert(x: _native.Tensor, code: int) -> _native.Tensor:
    """x in another type. Where the library would saturate, it raises."""
    if code not in _FLOATING and code != x.data_type() and 0 not in x.shape():
        values = view(x.to(None), readonly=True)
        require_range(values.min().item(), values.max().item(), DTYPES[code])
    return x.as_type(code)


def _result_type(operands: Sequence[Operand], whole: bool) -> int:
    types = [x.data_type() for x in operands if isinstance(x, _native.Tensor)]
    whole = whole and not any(isinstance(x, float) for x in operands)
    return next((t for t in _FLOATING if t in types), _native.kInt if whole else _native.kFloat32)


def _working_type(operands: Sequence[Operand], result: int) -> int:
    """float64 if there is an int32, or a result of that type: float32 would round it."""
    types = [x.data_type() for x in operands if isinstance(x, _native.Tensor)]
    return _native.kFloat64 if _native.kInt in (*types, result) else result


def elementwise(op: int, x: Operand, y: Operand = 0) -> _native.Tensor:
    result = _result_type((x, y), op in _WHOLE)
    working = _working_type((x, y), result)

    def split(operand: Operand) -> tuple[_native.Tensor | None, float]:
        if isinstance(operand, _native.Tensor):
            return operand.as_type(working), 0
        return None, operand

    return convert(_native.map(op, *split(x), *split(y)), result)


def axes_of(axis: int | Sequence[int] | None, rank: int) -> list[int]:
    """Counted from 0. None is all of them."""
    if axis is None:
        return list(range(rank))
    axes = [operator.index(each) for each in (axis if isinstance(axis, Sequence) else [axis])]
    for each in axes:
        if not -rank <= each < rank:
            raise _native.InputError(f"a tensor with {rank} axes has no axis {each}")
    return [each % rank for each in axes]


def reduce(op: int, x: _native.Tensor, axes: Sequence[int], keepdims: bool) -> _native.Tensor:
    if op == _native.ReduceOp_kSum and not is_floating(x):
        result = convert(_native.reduce(op, x.as_type(_native.kFloat64), axes), _native.kInt)
    else:
        result = _native.reduce(op, x, axes)
    if keepdims:
        return result.reshape([1 if i in axes else n for i, n in enumerate(x.shape())])
    return result


def matmul(a: _native.Tensor, b: _native.Tensor) -> _native.Tensor:
    left, right = a.shape(), b.shape()
    if not left or len(right) not in (1, 2) or left[-1] != right[0]:
        raise _native.InputError(
            f"@ takes the shapes (..., K) and (K, N) or (K,), got {tuple(left)} and {tuple(right)}"
        )
    result = _result_type((a, b), whole=True)
    working = _working_type((a, b), result)
    rows = a.as_type(working).reshape([math.prod(left[:-1]), left[-1]])
    product = _native.mult(rows, b.as_type(working))
    return convert(product.reshape([*left[:-1], *right[1:]]), result)
