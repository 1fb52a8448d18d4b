"""Seeded random expressions, which PyTorch and singa_like both evaluate from the same source.

Run with a library's name, a count and a file, it saves each expression's value and its first and
second derivatives there, in float64.
"""

import importlib
import json
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

Step = Callable[[Any], Any]


class Expression:
    """A chain of random operations. Each may bring in a new variable, or an earlier value."""

    def __init__(self, library: Any, seed: int) -> None:
        self.lib, self.choose = library, random.Random(seed)
        self.nn = library.nn.functional if hasattr(library, "nn") else library.functional
        self.numbers = np.random.default_rng(seed)
        self.variables: list[Any] = []
        self.steps: list[str] = []
        self.history = [
            self.variable([self.choose.randint(2, 4) for _ in range(self.choose.randint(1, 4))])
        ]
        for _ in range(self.choose.randint(3, 8)):
            x = self.history[-1]
            name, step = self.choose.choice(list(self.options(tuple(x.shape))))
            y = step(x)
            if 0 < y.numel() < 500 and y.ndim <= 5:
                self.steps.append(name)
                self.history.append(y if y.ndim else y.unsqueeze(0))

    def constant(self, shape: Any) -> Any:
        return self.lib.tensor(self.numbers.uniform(-1, 1, tuple(shape)))

    def variable(self, shape: Any) -> Any:
        self.variables.append(self.constant(shape).requires_grad_())
        return self.variables[-1]

    def other(self, shape: tuple[int, ...]) -> Any:
        """A value that broadcasts against this shape."""
        alike = [each for each in self.history[:-1] if tuple(each.shape) == shape]
        if alike and self.choose.random() < 0.5:
            return self.choose.choice(alike) * 0.7 + 0.1  # It is to tie with nothing.
        return self.variable(
            [self.choose.choice([1, n, n]) for n in shape[self.choose.randrange(len(shape)) :]]
        )

    def indices(self, count: int, shape: Any) -> Any:
        return self.lib.tensor(self.numbers.integers(0, count, tuple(shape)))

    def mask(self, shape: Any) -> Any:
        return self.lib.tensor(self.numbers.random(tuple(shape)) < 0.6)

    def options(self, shape: tuple[int, ...]) -> Iterator[tuple[str, Step]]:
        lib, nn, pick, rank = self.lib, self.nn, self.choose, len(shape)
        axis = pick.randrange(-rank, rank)
        size, keep = shape[axis], pick.random() < 0.5
        some = pick.sample(range(rank), pick.randint(1, rank))
        before = (slice(None),) * (axis % rank)

        def method(name: str, *args: Any, **kwargs: Any) -> tuple[str, Step]:
            return name, lambda x: getattr(x, name)(*args, **kwargs)

        def of_positive(name: str) -> tuple[str, Step]:
            return name, lambda x: getattr(x * x + 0.5, name)()

        yield from map(method, ["sin", "cos", "tanh", "sigmoid", "relu", "erf", "abs", "atan"])
        yield from map(of_positive, ["log", "log1p", "sqrt", "rsqrt", "reciprocal"])
        yield "exp", lambda x: x.tanh().exp()
        yield "gelu", lambda x: nn.gelu(x, approximate=pick.choice(["none", "tanh"]))
        yield "silu", nn.silu
        yield "softplus", lambda x: nn.softplus(x.tanh())
        yield "leaky_relu", lambda x: nn.leaky_relu(x, 0.2)
        yield method("clip", -0.4, 0.6)
        yield "add", lambda x: x + self.other(shape)
        yield "subtract", lambda x: self.other(shape) - x
        yield "multiply", lambda x: x * self.other(shape)
        yield "divide", lambda x: x / (self.other(shape) ** 2 + 1)
        yield "pow", lambda x: (x.sigmoid() + 0.5) ** self.other(shape).tanh()
        yield "cube", lambda x: x.tanh() ** 3
        yield "maximum", lambda x: lib.maximum(x, self.other(shape))
        yield "minimum", lambda x: lib.minimum(self.other(shape), x)
        yield "where", lambda x: lib.where(self.mask(shape), x, self.other(shape))
        yield "masked_fill", lambda x: x.masked_fill(self.mask(shape[-1:]), 0.3)

        for name in "sum", "mean", "amax", "amin", "logsumexp":
            yield method(name, dim=some, keepdim=keep)
        for name in "cumsum", "softmax", "log_softmax":
            yield method(name, dim=axis)
        yield "prod", lambda x: x.tanh().prod(dim=axis, keepdim=keep)
        yield "norm", lambda x: (x * x + 0.5).norm(dim=axis, keepdim=keep)
        yield method("var", dim=axis, correction=int(size > 1), keepdim=keep)
        yield (
            "topk",
            lambda x: (
                (x + self.constant(shape))
                .topk(pick.randint(1, size), dim=axis, largest=keep)
                .values
            ),
        )
        yield "max", lambda x: (x + self.constant(shape)).max(dim=axis, keepdim=keep).values

        yield method("reshape", -1, shape[0])
        yield method("permute", *pick.sample(range(rank), rank))
        yield method("transpose", dim0=axis, dim1=0)
        yield method("squeeze", axis)
        yield "expand", lambda x: x.unsqueeze(1).expand(-1, 3, *shape[1:])
        yield method("flip", some)
        yield method("repeat", 2, *[1] * (rank - 1))
        yield "concat", lambda x: lib.concat([x, self.variable(shape), x.sin()], dim=axis)
        yield "stack", lambda x: lib.stack([x.cos(), x], dim=axis)
        yield "pad", lambda x: nn.pad(x, (pick.randint(0, 2), pick.randint(0, 2)), value=0.25)
        yield "slice", lambda x: x[(*before, slice(pick.choice([None, 1]), None, 2), None)]
        yield "row", lambda x: x[..., -1]
        yield "rows", lambda x: x[(*before, self.indices(size, (2, 3)))]
        yield "mask", lambda x: x[self.mask(shape[: pick.randint(1, rank)])]
        yield "gather", lambda x: x.gather(axis, self.indices(size, shape))
        yield (
            "scatter_add",
            lambda x: x.scatter_add(axis, self.indices(size, shape), x * self.other(shape)),
        )

        yield "matmul", lambda x: x @ self.variable([*shape[-3:-2], shape[-1], pick.randint(1, 3)])
        yield "vector product", lambda x: x @ self.variable(shape[-1:])
        yield (
            "layer_norm",
            lambda x: nn.layer_norm(x, shape[-1:], self.variable(shape[-1:]), eps=0.1),
        )
        if rank < 2:
            return
        yield method("tril", pick.randint(-1, 1))
        yield (
            "pairs",
            lambda x: x[self.indices(shape[0], (3, 1)), ..., self.indices(shape[-1], (2,))],
        )
        yield "einsum", lambda x: lib.einsum("...ij,...kj->...ki", x, x.sin())
        yield (
            "einsum of three",
            lambda x: lib.einsum(
                "i...j,jk,i->k...", x, self.variable([shape[-1], 2]), self.variable(shape[:1])
            ),
        )
        if rank != 4:
            return
        channels, stride = shape[1], pick.randint(1, 2)
        groups = pick.choice([1, channels])

        def conv(x: Any) -> Any:
            weight = self.variable([channels * 2, channels // groups, 3, 2])
            return nn.conv2d(x, weight, self.variable([channels * 2]), stride, 1, 1, groups)

        for _ in range(4):  # Few values have four axes.
            yield "conv2d", conv
            yield (
                "conv_transpose2d",
                lambda x: nn.conv_transpose2d(x, self.variable([channels, 2, 2, 3]), None, stride),
            )
            yield "max_pool2d", lambda x: nn.max_pool2d(x + self.constant(shape), 2, stride, 1)
            yield "avg_pool2d", lambda x: nn.avg_pool2d(x, 3, stride, 1)
            yield (
                "group_norm",
                lambda x: nn.group_norm(
                    lib.concat([x, x.sin()], 3),
                    groups,
                    self.variable([channels]),
                    self.variable([channels]),
                    0.1,
                ),
            )
            yield (
                "batch_norm",
                lambda x: nn.batch_norm(
                    lib.concat([x, x.sin()]),
                    None,
                    None,
                    self.variable([channels]),
                    None,
                    True,
                    0.1,
                    0.1,
                ),
            )

    def gradients(self, total: Any) -> list[Any]:
        found = [None] * len(self.variables)
        if total.requires_grad:
            grad = self.lib.autograd.grad if hasattr(self.lib, "autograd") else self.lib.grad
            found = grad(total, self.variables, create_graph=True, allow_unused=True)
        return [
            x.detach() * 0 if g is None else g for g, x in zip(found, self.variables, strict=True)
        ]

    def results(self) -> dict[str, Any]:
        y = self.history[-1]
        first = self.gradients((y.sin() * self.constant(y.shape)).sum())
        second = self.gradients(sum((each * self.constant(each.shape)).sum() for each in first))
        parts = {"value": [y], "first": first, "second": second}
        return {
            name: np.concatenate([x.detach().numpy().ravel() for x in part])
            for name, part in parts.items()
        }


if __name__ == "__main__":
    saved = {}
    for number in range(int(sys.argv[2])):
        expression = Expression(importlib.import_module(sys.argv[1]), number)
        for part, values in expression.results().items():
            saved[f"{part} of {number}: {', '.join(expression.steps)}"] = values
    np.savez(sys.argv[3], **saved)
    print(json.dumps({"arrays": len(saved)}))
