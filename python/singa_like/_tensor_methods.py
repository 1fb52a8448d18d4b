"""A tensor's operations, under PyTorch's names. The library has every rule about them."""

from __future__ import annotations

import functools
import math
import operator
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from . import _native
from ._exchange import Exchange

if TYPE_CHECKING:
    from ._tensor import Tensor

TensorLike: TypeAlias = Any
"""A Tensor, a number, nested lists, or anything with `__array__` or `__dlpack__`."""
Axes: TypeAlias = int | Sequence[int] | None
Sizes: TypeAlias = int | Sequence[int]
R = TypeVar("R")

MAPS = _native.map_numbers()
_PYTORCH_KEYWORDS = {
    "dim": "axis",
    "dims": "axis",
    "keepdim": "keepdims",
    "min": "low",
    "max": "high",
    "value": "src",
    "split_size": "size",
}


class Chosen(NamedTuple):
    """Values along an axis, and their places there."""

    values: Tensor
    indices: Tensor


def pytorch_keywords(function: Callable[..., R]) -> Callable[..., R]:
    """Lets it take `dim` for `axis`, `keepdim` for `keepdims`, and `min` and `max` for bounds."""

    @functools.wraps(function)
    def renaming(*args: Any, **kwargs: Any) -> R:
        if not kwargs:
            return function(*args)
        renamed = {_PYTORCH_KEYWORDS.get(key, key): value for key, value in kwargs.items()}
        if len(renamed) < len(kwargs):
            raise TypeError(f"{function.__name__} got one argument under two names: {list(kwargs)}")
        return function(*args, **renamed)

    return renaming


def sizes(arguments: Sequence[Any]) -> Sequence[int]:
    """From f(2, 3) or f((2, 3))."""
    if len(arguments) != 1 or type(arguments[0]) is int:
        return arguments
    several = type(arguments[0]) is tuple or np.ndim(arguments[0]) > 0
    return tuple(arguments[0]) if several else arguments


def _unary(name: str, doc: str) -> Callable[[TensorLike], Tensor]:
    op, apply = MAPS[name], _native.map

    def method(self: TensorLike) -> Tensor:
        return apply(op, self, 0)

    method.__name__, method.__doc__ = name, doc
    return method


def _binary(
    name: str, doc: str, apply: Callable[..., Tensor] = _native.map, swap: bool = False
) -> Callable[[TensorLike, TensorLike], Tensor]:
    op = MAPS[name]

    def method(self: TensorLike, other: TensorLike) -> Tensor:
        if isinstance(self, Methods) and not self._on_host:
            other = self._beside(other)
        return apply(op, other, self) if swap else apply(op, self, other)

    method.__doc__ = doc
    return method


def _reduction(name: str, doc: str) -> Callable[..., Tensor]:
    reduce = getattr(_native, name)

    def method(
        self: TensorLike,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        dim: Axes = None,
        keepdim: bool = False,
    ) -> Tensor:
        if dim is not None and axis is not None:
            raise TypeError(f"{name} takes axis or dim, not both")
        result: Tensor = reduce(self, dim if axis is None else axis, keepdims or keepdim)
        return result

    method.__name__, method.__doc__ = name, doc
    return method


def _extreme(name: str, largest: bool) -> Callable[..., Any]:
    values = _reduction(name, "")

    @functools.wraps(values)
    def method(self: TensorLike, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("dim") is None:
            return values(self, *args, **kwargs)
        places = _reduction("argmax" if largest else "argmin", "")(self, *args, **kwargs)
        axis, places = kwargs["dim"], places.astype("int64")
        if places.ndim == self.ndim:
            return Chosen(self.gather(axis, places), places)
        return Chosen(self.gather(axis, places.unsqueeze(axis)).squeeze(axis), places)

    method.__doc__ = (
        f"As `{name}`. Given `dim` by that name, it returns (values, indices) as PyTorch does."
    )
    return method


def _deviation(name: str, doc: str) -> Callable[..., Tensor]:
    reduce = getattr(_native, name)

    def method(
        self: TensorLike,
        axis: Any = None,
        unbiased: bool = True,
        keepdims: bool = False,
        *,
        correction: float | None = None,
    ) -> Tensor:
        if isinstance(axis, bool):  # PyTorch's x.var(False).
            axis, unbiased = None, axis
        result: Tensor = reduce(
            self, axis, keepdims, unbiased if correction is None else correction
        )
        return result

    method.__name__, method.__doc__ = name, doc
    return pytorch_keywords(method)


class Methods(Exchange):
    __slots__ = ()

    # Element by element.

    abs = __abs__ = _unary("abs", "|x|")
    sign = _unary("sign", "−1, 0 or 1; NaN passes.")
    floor = _unary("floor", "The whole number at or below x.")
    round = _unary("round", "The nearest whole number; halves go to the even one.")
    sqrt = _unary("sqrt", "The square root.")
    rsqrt = _unary("rsqrt", "1/√x")
    exp = _unary("exp", "e to the power of x.")
    log = _unary("log", "The natural logarithm.")
    log1p = _unary("log1p", "log(1 + x), which is accurate for a small x.")
    erf = _unary("erf", "The error function.")
    sin = _unary("sin", "The sine.")
    cos = _unary("cos", "The cosine.")
    tan = _unary("tan", "The tangent.")
    asin = _unary("asin", "The inverse sine.")
    acos = _unary("acos", "The inverse cosine.")
    atan = _unary("atan", "The inverse tangent.")
    sinh = _unary("sinh", "The hyperbolic sine.")
    cosh = _unary("cosh", "The hyperbolic cosine.")
    tanh = _unary("tanh", "The hyperbolic tangent.")
    asinh = _unary("asinh", "The inverse hyperbolic sine.")
    acosh = _unary("acosh", "The inverse hyperbolic cosine.")
    atanh = _unary("atanh", "The inverse hyperbolic tangent.")
    sigmoid = _unary("sigmoid", "1/(1 + exp(−x))")
    silu = _unary("swish", "x·sigmoid(x)")
    relu = _unary("relu", "x above 0, else 0; NaN passes.")
    pow = _binary("pow", "x to the power of `other`.")
    maximum = _binary("maximum", "The larger of each pair; NaN if either is.")
    minimum = _binary("minimum", "The smaller of each pair; NaN if either is.")
    eq = _binary("equal", "x == other, as bool.", _native.compare)
    ne = _binary("not equal", "x != other, as bool.", _native.compare)
    lt = _binary("less", "x < other, as bool.", _native.compare)
    le = _binary("less or equal", "x <= other, as bool.", _native.compare)
    gt = _binary("less", "x > other, as bool.", _native.compare, swap=True)
    ge = _binary("less or equal", "x >= other, as bool.", _native.compare, swap=True)

    def _beside(self, other: TensorLike) -> TensorLike:
        """An array as a tensor on this one's device."""
        if isinstance(other, Exchange) or np.ndim(other) == 0:
            return other
        return _native.to_device(other, _native.device_of(self))

    def neg(self) -> Tensor:
        return -self

    def ceil(self) -> Tensor:
        return -(-self).floor()

    def square(self) -> Tensor:
        return self * self

    def reciprocal(self) -> Tensor:
        return 1 / self

    def isnan(self) -> Tensor:
        return self.ne(self)

    def isinf(self) -> Tensor:
        return self.abs().eq(math.inf)

    def isfinite(self) -> Tensor:
        return self.abs().lt(math.inf)

    @pytorch_keywords
    def clip(self, low: TensorLike = None, high: TensorLike = None) -> Tensor:
        """The values held within [low, high]. A bound of None does not hold."""
        low, high = -math.inf if low is None else low, math.inf if high is None else high
        return _native.clip(self, self._beside(low), self._beside(high))

    clamp = clip

    def where(self, condition: TensorLike, other: TensorLike) -> Tensor:
        """These values where the condition holds, and `other` elsewhere."""
        return _native.where(self._beside(condition), self, self._beside(other))

    def masked_fill(self, mask: TensorLike, value: TensorLike) -> Tensor:
        """`value` where the mask is true, and these values elsewhere."""
        return _native.where(self._beside(mask), value, self)

    # Along axes. Where `axis` is None, that is all of them.

    sum = _reduction("sum", "The sum, taken in float64, or exactly for integers.")
    mean = _reduction("mean", "The mean; float32 for integers.")
    prod = _reduction("prod", "The product.")
    amax = _reduction("amax", "The largest; NaN if one is. Equal ones share the gradient.")
    amin = _reduction("amin", "The smallest; NaN if one is. Equal ones share the gradient.")
    max = _extreme("amax", largest=True)
    min = _extreme("amin", largest=False)
    argmax = _reduction("argmax", "The place of the first maximum, as int32.")
    argmin = _reduction("argmin", "The place of the first minimum, as int32.")
    any = _reduction("any", "Whether any value is not 0.")
    all = _reduction("all", "Whether no value is 0.")
    logsumexp = _reduction("logsumexp", "log Σ exp(x), without overflow.")
    var = _deviation("var", "Σ(x − mean)²/(n − correction), where the correction is 1 by default.")
    std = _deviation("std", "The square root of `var`.")

    @pytorch_keywords
    def norm(self, p: float | str = 2, axis: Axes = None, keepdims: bool = False) -> Tensor:
        """(Σ|x|^p)^(1/p). Its gradient at 0 is 0."""
        return _native.norm(self, 2 if p == "fro" else p, axis, keepdims)

    @pytorch_keywords
    def cumsum(self, axis: int) -> Tensor:
        """The running sums; int64 for integers."""
        return _native.cumsum(self, axis)

    @pytorch_keywords
    def softmax(self, axis: int) -> Tensor:
        return _native.softmax(self, axis)

    @pytorch_keywords
    def log_softmax(self, axis: int) -> Tensor:
        return _native.log_softmax(self, axis)

    @pytorch_keywords
    def topk(self, k: int, axis: int = -1, largest: bool = True, sorted: bool = True) -> Chosen:
        """The k largest, or smallest, in order. Of equal values the first comes first."""
        return Chosen(*_native.topk(self, k, axis, largest))

    @pytorch_keywords
    def sort(self, axis: int = -1, descending: bool = False, stable: bool = True) -> Chosen:
        """Equal values always keep their order, and NaN is the largest."""
        return Chosen(*_native.sort(self, axis, descending))

    @pytorch_keywords
    def argsort(self, axis: int = -1, descending: bool = False) -> Tensor:
        return _native.sort(self, axis, descending)[1]

    def matmul(self, other: TensorLike) -> Tensor:
        """The product over the last two axes, with the others broadcast."""
        return _native.matmul(self, other)

    mm = bmm = dot = matmul

    def outer(self, other: TensorLike) -> Tensor:
        return _native.einsum("i,j->ij", (self, other))

    # Shapes. These give views where the layout allows, and otherwise copies.

    def reshape(self, *shape: Sizes) -> Tensor:
        """One size may be -1, for what is left."""
        return _native.reshape(self, shape if len(shape) > 1 else sizes(shape))

    view = reshape

    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> Tensor:
        return _native.flatten(self, start_dim, end_dim)

    def permute(self, *axes: Sizes, dims: Sequence[int] = ()) -> Tensor:
        """Axis i of the result is axis axes[i] of this tensor."""
        return _native.permute(self, sizes(axes) or dims)

    def transpose(self, *axes: Sizes, dim0: int | None = None, dim1: int | None = None) -> Tensor:
        """With an entry for each axis it is `permute`, and with none it reverses their order. Two
        of three or more axes, or `dim0` and `dim1`, change places."""
        order = sizes(axes)
        if dim0 is not None or dim1 is not None:
            return _native.swapaxes(
                self, *order, *(each for each in (dim0, dim1) if each is not None)
            )
        if len(axes) == 2 and self.ndim != 2:
            return _native.swapaxes(self, *order)
        if len(axes) == 2 and [operator.index(each) % 2 for each in order] == [0, 1]:
            warnings.warn(
                f"transpose{tuple(order)} of a matrix keeps the order of its axes, as in NumPy and "
                "unlike in PyTorch; to swap them, use .T or swapaxes",
                stacklevel=2,
            )
        return _native.permute(self, order)

    def t(self) -> Tensor:
        return self.T

    def view_as(self, other: Tensor) -> Tensor:
        return self.reshape(other.shape)

    def swapaxes(self, first: int, second: int) -> Tensor:
        return _native.swapaxes(self, first, second)

    @property
    def T(self) -> Tensor:  # noqa: N802
        """The axes in reverse order."""
        return _native.permute(self, ())

    @property
    def mT(self) -> Tensor:  # noqa: N802
        """The last two axes swapped."""
        return _native.swapaxes(self, -2, -1)

    @pytorch_keywords
    def squeeze(self, axis: Axes = None) -> Tensor:
        """Drops those of the axes that have the size 1."""
        return _native.squeeze(self, axis)

    @pytorch_keywords
    def unsqueeze(self, axis: Sizes) -> Tensor:
        """Adds axes of size 1, which are counted in the result."""
        return _native.unsqueeze(self, axis)

    def expand(self, *shape: Sizes) -> Tensor:
        """Broadcasts it, without a copy. A size of -1 keeps this tensor's."""
        return _native.expand(self, sizes(shape))

    def expand_as(self, other: Tensor) -> Tensor:
        return _native.expand(self, other.shape)

    def diagonal(self, *, dim1: int = 0, dim2: int = 1) -> Tensor:
        return _native.diagonal(self, dim1, dim2)

    @pytorch_keywords
    def split(self, size: Sizes, axis: int = 0) -> tuple[Tensor, ...]:
        """Pieces of one size, of which the last may be shorter, or of the sizes that are listed."""
        if not isinstance(size, Sequence):
            if size < 1:
                raise _native.InputError(f"a piece's size must be above 0, got {size}")
            whole, rest = divmod(self.swapaxes(axis, 0).shape[0], size)
            size = [size] * whole + [rest] * (rest > 0)
        return tuple(_native.split(self, size, axis))

    @pytorch_keywords
    def chunk(self, chunks: int, axis: int = 0) -> tuple[Tensor, ...]:
        """At most so many pieces of one size, of which the last may be shorter."""
        if chunks < 1:
            raise _native.InputError(f"the number of chunks must be above 0, got {chunks}")
        pieces: tuple[Tensor, ...] = self.split(-(-self.swapaxes(axis, 0).shape[0] // chunks), axis)
        return pieces

    @pytorch_keywords
    def unbind(self, axis: int = 0) -> tuple[Tensor, ...]:
        """The slices along an axis, without that axis."""
        return tuple(piece.squeeze(axis) for piece in self.split(1, axis))

    # These copy.

    def repeat(self, *times: Sizes) -> Tensor:
        """The whole tensor so many times along each axis."""
        return _native.tile(self, sizes(times))

    tile = repeat

    @pytorch_keywords
    def flip(self, *axes: Sizes, axis: Axes = None) -> Tensor:
        return _native.flip(self, sizes(axes) if axes else axis)

    def tril(self, diagonal: int = 0) -> Tensor:
        """Each matrix of the last two axes, with zeros above a diagonal."""
        return _native.tril(self, diagonal)

    def triu(self, diagonal: int = 0) -> Tensor:
        """Each matrix of the last two axes, with zeros below a diagonal."""
        return _native.triu(self, diagonal)

    @pytorch_keywords
    def gather(self, axis: int, index: TensorLike) -> Tensor:
        """y[i, j] = x[i, index[i, j]] for axis 1, and likewise for the others."""
        return _native.gather(self, axis, index)

    @pytorch_keywords
    def scatter(self, axis: int, index: TensorLike, src: TensorLike) -> Tensor:
        """A copy with src[i, j] at [i, index[i, j]] for axis 1. The last of equal indices wins."""
        return _native.scatter(self, axis, index, src)

    @pytorch_keywords
    def scatter_add(self, axis: int, index: TensorLike, src: TensorLike) -> Tensor:
        """As `scatter`, but it adds, in the order of the indices. Results repeat bit for bit."""
        return _native.scatter_add(self, axis, index, src)

    @pytorch_keywords
    def index_select(self, axis: int, index: TensorLike) -> Tensor:
        return _native.index_select(self, axis, index)

    @pytorch_keywords
    def index_add(self, axis: int, index: TensorLike, source: TensorLike) -> Tensor:
        """A copy with slice i of `source` added to slice index[i], in order."""
        return _native.index_add(self, axis, index, source)

    def nonzero(self) -> Tensor:
        """The places of the values that are not 0, as int64 [count, axes]."""
        return _native.nonzero(self)
