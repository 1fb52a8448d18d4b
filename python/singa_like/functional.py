"""The operations of layers as functions of tensors, with PyTorch's arguments.

Signals are [N, C, L], images [N, C, H, W] and volumes [N, C, D, H, W]. A size is one number, or one
for each axis after the channels.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from . import _native
from ._schema import suggest
from ._tensor import Tensor, TensorLike, as_tensor
from ._tensor_methods import MAPS, Sizes, sizes
from ._windows import Windows

__all__ = [
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "batch_norm",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "elu",
    "embedding",
    "gelu",
    "group_norm",
    "hardsigmoid",
    "hardswish",
    "instance_norm",
    "interpolate",
    "layer_norm",
    "leaky_relu",
    "linear",
    "log_softmax",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "mish",
    "one_hot",
    "pad",
    "relu",
    "rms_norm",
    "rotate_positions",
    "scaled_dot_product_attention",
    "selu",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "tanh",
]

_PAD_MODES = ["constant", "reflect", "replicate", "circular"]

relu, silu, sigmoid, tanh = Tensor.relu, Tensor.silu, Tensor.sigmoid, Tensor.tanh
softmax, log_softmax = Tensor.softmax, Tensor.log_softmax

_GRIDS = Windows(1), Windows(2), Windows(3)
conv1d, conv2d, conv3d = (grid.conv for grid in _GRIDS)
conv_transpose1d, conv_transpose2d, conv_transpose3d = (grid.conv_transpose for grid in _GRIDS)
max_pool1d, max_pool2d, max_pool3d = (grid.max_pool for grid in _GRIDS)
avg_pool1d, avg_pool2d, avg_pool3d = (grid.avg_pool for grid in _GRIDS)


def _choice(name: str, choices: list[str], what: str) -> int:
    if name not in choices:
        raise _native.InputError(f"unknown {what} {name!r}; {suggest(name, choices)}")
    return choices.index(name)


def leaky_relu(x: TensorLike, negative_slope: float = 0.01) -> Tensor:
    return _native.map(MAPS["relu"], x, negative_slope)


def gelu(x: TensorLike, approximate: str = "none") -> Tensor:
    """x·Φ(x), with the normal distribution's Φ, or its approximation by "tanh"."""
    return _native.gelu(x, _choice(approximate, ["none", "tanh"], "approximation"))


def softplus(x: TensorLike) -> Tensor:
    """log(1 + exp(x))"""
    return _native.softplus(x)


def hardswish(x: TensorLike) -> Tensor:
    """x·hardsigmoid(x)"""
    return _native.hardswish(x)


def hardsigmoid(x: TensorLike) -> Tensor:
    """clip(x/6 + 1/2, 0, 1)"""
    return _native.hardsigmoid(x)


def elu(x: TensorLike, alpha: float = 1.0) -> Tensor:
    """x above 0, else alpha·(exp(x) - 1)."""
    return _native.elu(x, alpha)


def selu(x: TensorLike) -> Tensor:
    """1.0507·elu(x, 1.6733)"""
    return _native.selu(x)


def mish(x: TensorLike) -> Tensor:
    """x·tanh(softplus(x))"""
    return _native.mish(x)


def linear(x: TensorLike, weight: TensorLike, bias: TensorLike = None) -> Tensor:
    """x·weightᵀ + bias along the last axis, for a weight [outputs, inputs]."""
    y = _native.matmul(x, as_tensor(weight).T)
    return y if bias is None else y + bias


def embedding(ids: TensorLike, weight: TensorLike) -> Tensor:
    """The weight's row for each id."""
    return _native.embedding(ids, weight)


def one_hot(labels: TensorLike, num_classes: int) -> Tensor:
    return _native.one_hot(labels, num_classes)


def pad(
    x: TensorLike, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """`pad` holds what to add before and after the last axis, then the axis before it, and so on.
    The other modes are "reflect", "replicate" and "circular"."""
    return _native.pad(x, pad, _choice(mode, _PAD_MODES, "mode"), value or 0)


def interpolate(
    x: TensorLike,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """Resizes the axes after the channels. The other modes are "linear" and "cubic", which may also
    be called "bilinear", "trilinear" and "bicubic"."""
    scales = [] if scale_factor is None else np.ravel(scale_factor).tolist()
    wanted = [] if size is None else sizes([size])
    return _native.interpolate(x, wanted, scales, mode, bool(align_corners))


def batch_norm(
    x: TensorLike,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: TensorLike = None,
    bias: TensorLike = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """For each channel of [N, C, ...]. Training moves the running statistics, in place."""
    if training and any(
        each is not None and as_tensor(each).readonly for each in (running_mean, running_var)
    ):
        raise _native.InputError("training changes the running statistics, which are read-only")
    return _native.batch_norm(x, weight, bias, running_mean, running_var, training, momentum, eps)


def layer_norm(
    x: TensorLike,
    normalized_shape: Sizes,
    weight: TensorLike = None,
    bias: TensorLike = None,
    eps: float = 1e-5,
) -> Tensor:
    """Over the last axes, which have that shape."""
    return _native.layer_norm(x, sizes([normalized_shape]), weight, bias, eps)


def rms_norm(
    x: TensorLike, normalized_shape: Sizes, weight: TensorLike = None, eps: float = 1e-6
) -> Tensor:
    """As `layer_norm`, by the root of the mean square and without centring."""
    return _native.rms_norm(x, sizes([normalized_shape]), weight, eps)


def group_norm(
    x: TensorLike,
    num_groups: int,
    weight: TensorLike = None,
    bias: TensorLike = None,
    eps: float = 1e-5,
) -> Tensor:
    return _native.group_norm(x, num_groups, weight, bias, eps)


def instance_norm(
    x: TensorLike, *, weight: TensorLike = None, bias: TensorLike = None, eps: float = 1e-5
) -> Tensor:
    """`group_norm` with a group for each channel. It keeps no running statistics."""
    tensor = as_tensor(x)
    return _native.group_norm(tensor, tensor.shape[1] if tensor.ndim > 1 else 1, weight, bias, eps)


def scaled_dot_product_attention(
    query: TensorLike,
    key: TensorLike,
    value: TensorLike,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    query_mask: TensorLike = None,
    key_mask: TensorLike = None,
) -> Tensor:
    """For [N, heads, tokens, size]. Keys and values may have fewer heads than the queries.

    Args:
        is_causal: A query sees only the keys up to its own position. Unlike in PyTorch, the last
            query is at the last key, as it is with a key-value cache.
        scale: The factor of the scores. Default: 1/sqrt(size).
        key_mask: [N, keys], with 1 for a token and 0 for padding, or with 1, 2, 3 and so on for
            texts that are packed into one row.
        query_mask: The same for the queries. A query then sees only the keys of its own text.
    """
    q, k, v = map(_by_token, (query, key, value))
    factor = max(q.shape[3], 1) ** -0.5 if scale is None else scale
    return _by_token(_native.attend(q, k, v, is_causal, query_mask, key_mask, factor))


def rotate_positions(x: TensorLike, first: int = 0, base: float = 10000.0) -> Tensor:
    """Rotary positions, as Llama has them, for [N, heads, tokens, size] from position `first`."""
    return _by_token(_native.rotate_positions(_by_token(x), first, base))


def _by_token(x: TensorLike) -> Tensor:
    tensor = as_tensor(x)
    if tensor.ndim != 4:
        raise _native.InputError(f"expected [N, heads, tokens, size], got the shape {tensor.shape}")
    return _native.swapaxes(tensor, 1, 2)
