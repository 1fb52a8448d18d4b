"""Reshaping and indexing on any device."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native


def sizes(arguments: Sequence[Any]) -> list[int]:
    """From f(2, 3) or f((2, 3))."""
    several = len(arguments) == 1 and np.ndim(arguments[0]) > 0
    return [operator.index(size) for size in (arguments[0] if several else arguments)]


def reshape(x: _native.Tensor, shape: list[int]) -> _native.Tensor:
    count = math.prod(x.shape())
    if shape.count(-1) == 1 and (rest := -math.prod(shape)) > 0 and count % rest == 0:
        shape = [count // rest if size == -1 else size for size in shape]
    if min(shape, default=0) < 0 or math.prod(shape) != count:
        raise _native.InputError(f"cannot reshape {tuple(x.shape())} to {tuple(shape)}")
    return x.reshape(shape)


def select(x: _native.Tensor, keys: Sequence[Any]) -> _native.Tensor | None:
    """x[keys] for whole numbers and slices without a step, and otherwise None."""
    whole, kept = x.shape(), []
    if len(keys) > len(whole) or not all(
        type(key) is int or (isinstance(key, slice) and key.step in (None, 1)) for key in keys
    ):
        return None
    for axis, (key, size) in enumerate(zip(keys, whole, strict=False)):
        if isinstance(key, slice):
            begin, end, _ = key.indices(size)
            kept.append(max(end - begin, 0))
            x = x.slice(begin, begin + kept[-1], axis)
        elif -size <= key < size:
            x = x.slice(key % size, key % size + 1, axis)
        else:
            raise IndexError(f"index {key} is outside axis {axis}, of size {size}")
    return x.reshape([*kept, *whole[len(keys) :]])
