"""Convolution and pooling for `functional`, in one to three dimensions."""

from __future__ import annotations

from dataclasses import dataclass

from . import _native
from ._tensor import Tensor, TensorLike
from ._tensor_methods import Sizes, sizes


@dataclass(frozen=True)
class Windows:
    axes: int

    def _each(self, *settings: Sizes) -> list[tuple[int, ...]]:
        given = [tuple(sizes([setting])) for setting in settings]
        for values in given:
            if len(values) not in (1, self.axes):
                raise _native.InputError(f"expected one size or {self.axes}, got {values}")
        return [values * (self.axes // len(values)) for values in given]

    def conv(
        self,
        x: TensorLike,
        weight: TensorLike,
        bias: TensorLike = None,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        """Cross-correlation with a weight [outputs, C / groups, kernel...]."""
        return _native.convolve(x, weight, bias, *self._each(stride, padding, dilation), groups)

    def conv_transpose(
        self,
        x: TensorLike,
        weight: TensorLike,
        bias: TensorLike = None,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        dilation: Sizes = 1,
    ) -> Tensor:
        """The transpose of a convolution, with a weight [C, outputs / groups, kernel...]."""
        *window, extra = self._each(stride, padding, dilation, output_padding)
        return _native.convolve_transposed(x, weight, bias, *window, groups, extra)

    def max_pool(
        self,
        x: TensorLike,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
    ) -> Tensor:
        """Each window's maximum. The stride is the kernel's size unless it is given."""
        step = kernel_size if stride is None else stride
        window = self._each(kernel_size, step, padding, dilation)
        return _native.pool(x, *window, True, False, ceil_mode)

    def avg_pool(
        self,
        x: TensorLike,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> Tensor:
        """Each window's average. The stride is the kernel's size unless it is given."""
        window = self._each(kernel_size, kernel_size if stride is None else stride, padding, 1)
        return _native.pool(x, *window, False, count_include_pad, ceil_mode)
