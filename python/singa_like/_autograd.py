"""Automatic differentiation beside Tensor.backward."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from contextlib import ContextDecorator
from typing import Any

import numpy as np

from . import _native
from ._hooks import found_in
from ._tensor import Tensor, TensorLike, as_tensor


class _Recording(ContextDecorator):
    def __init__(self, record: bool) -> None:
        self._record, self._thread = record, threading.local()

    def __enter__(self) -> None:
        vars(self._thread).setdefault("before", []).append(_native.set_recording(self._record))

    def __exit__(self, *error: object) -> None:
        _native.set_recording(self._thread.before.pop())


def no_grad() -> _Recording:
    """As `with no_grad():` or a decorator: this thread records no operation meanwhile."""
    return _Recording(record=False)


def enable_grad() -> _Recording:
    """Turns the recording on again within `no_grad`."""
    return _Recording(record=True)


def is_grad_enabled() -> bool:
    return _native.is_recording()


def _listed(tensors: Any) -> list[Any]:
    return [tensors] if isinstance(tensors, Tensor | np.ndarray) else list(tensors)


def grad(
    outputs: Tensor | Iterable[Tensor],
    inputs: Tensor | Iterable[Tensor],
    grad_outputs: TensorLike = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    allow_unused: bool = False,
) -> tuple[Any, ...]:
    """The gradient of the outputs' sum with respect to each input. No tensor's `grad` changes.

    Args:
        grad_outputs: Each output's own gradient, which is needed unless it has a single value.
        retain_graph: Keeps the saved tensors, so that the outputs can be differentiated again.
        create_graph: Records this pass too, so that its results can be differentiated.
        allow_unused: An input on which no output depends gives None, and not an error.
    """
    given = [] if grad_outputs is None else _listed(grad_outputs)
    options = bool(retain_graph), create_graph, allow_unused
    return tuple(_native.grad(_listed(outputs), _listed(inputs), given, *options))


class Context:
    """Carries what a Function's `backward` needs from its `forward`. It takes any attribute."""

    saved_tensors: tuple[Any, ...] = ()
    needs_input_grad: tuple[bool, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Makes them `saved_tensors`. Changing one in place before `backward` is an error."""
        self.saved_tensors = tensors


class Function:
    """A function with a derivative of your own. Call it as `Cube.apply(x)`.

        class Cube(Function):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward(x)
                return x**3

            @staticmethod
            def backward(ctx, dy):
                (x,) = ctx.saved_tensors
                return 3 * x**2 * dy

    `backward` takes a gradient for each output, and returns one, or None, for each argument. Both
    may compute with NumPy. It can be differentiated again if it is written in tensor operations,
    and keeps no arrays but saved arguments and outputs.
    """

    @staticmethod
    def forward(ctx: Any, *args: Any) -> Any:
        raise NotImplementedError("a Function needs a forward")

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        raise NotImplementedError("a Function needs a backward")

    @classmethod
    def apply(cls, *args: Any) -> Any:
        inputs = [each if isinstance(each, Tensor) else None for each in args]
        within = found_in([each for each in args if not isinstance(each, Tensor)], Tensor)
        if any(x._tracked for _, x in within):
            raise _native.InputError(
                f"{cls.__name__}: no gradient reaches a tensor in a list or dict; pass it by itself"
            )
        ctx = Context()
        ctx.needs_input_grad = tuple(each is not None and each._tracked for each in inputs)
        with no_grad():
            returned = cls.forward(ctx, *args)
        several = isinstance(returned, tuple | list)
        given = returned if several else [returned]
        saved, ctx.saved_tensors = ctx.saved_tensors, ()
        places = [-1 if _place(each, args) >= 0 else _place(each, given) for each in saved]
        kept = [x for x, place in zip(saved, places, strict=True) if place < 0] + list(
            vars(ctx).values()
        )
        # What forward computed on the way has no history, so a second derivative would miss it.
        once = any(_place(x, args) < 0 for _, x in found_in(kept, Tensor | np.ndarray))

        def derivative(restored: list[Tensor], dy: list[Tensor], wanted: list[bool]) -> Any:
            ctx.saved_tensors, ctx.needs_input_grad = tuple(restored), tuple(wanted)
            try:
                found = cls.backward(ctx, *dy)
            finally:
                ctx.saved_tensors = ()
            return found if isinstance(found, tuple | list) else [found]

        outputs = [as_tensor(each) for each in given]
        results = _native.record(cls.__name__, inputs, outputs, saved, places, once, derivative)
        results = [
            new.copy() if old.readonly else new for new, old in zip(results, outputs, strict=True)
        ]
        return tuple(results) if several else results[0]


def _place(value: object, among: Sequence[object]) -> int:
    return next((i for i, each in enumerate(among) if each is value), -1)
