"""Evaluation from the few inputs that changed, as a game's search needs it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._native import State as NativeState
from ._predictor import Predictor
from ._sparse import Features


class State:
    """A DiffDense layer's output for one sample, from `Evaluator.refresh` or `update`.

    It never changes, and any evaluator of the same net takes it until the weights change.
    """

    __slots__ = ("_native",)
    _native: NativeState

    def __init__(self) -> None:
        raise TypeError("a State comes from Evaluator.refresh or update")

    @classmethod
    def _of(cls, handle: NativeState) -> State:
        state = cls.__new__(cls)
        state._native = handle
        return state

    def __repr__(self) -> str:
        return "<State>"


def _handle(state: State) -> _native.State:
    if not isinstance(state, State):
        raise _native.InputError(
            f"expected a State from refresh or update, got {type(state).__name__}"
        )
    return state._native


class Evaluator:
    """Evaluates a Net or Model that begins with DiffDense layers, on the CPU, a sample at a time.

        root = evaluator.refresh([3, 17])
        child = evaluator.update(root, [(17, -1), (25, +1)])
        score = evaluator.evaluate(child)

    It reads a Net's own weights, and waits while another thread trains it. To search meanwhile,
    give it `net.snapshot()`.
    """

    def __init__(self, net: Predictor) -> None:
        if not isinstance(net, Predictor):
            raise _native.InputError(f"expected a Net or a Model, got {type(net).__name__}")
        self._source = net
        with net._reading():
            self._require_plain_inputs()
            self._native = _native.new_evaluator(net._net)
            self._outputs = math.prod(net.output_shape)

    def _require_plain_inputs(self) -> None:
        if self._source._info.get("preprocessing"):
            raise _native.InputError(
                'an evaluator cannot normalise its inputs; train with normalize="none"'
            )

    def refresh(self, features: Features, *, layer: str = "") -> State:
        """The state of the named DiffDense layer, or the first, from all inputs that are not 0."""
        features = list(features)
        with self._source._reading():
            self._require_plain_inputs()
            state = self._native.new_state(layer)
            self._native.refresh(features, state)
        return State._of(state)

    def update(self, parent: State, changes: Features) -> State:
        """The state after each change's value is added to its input."""
        changes = list(changes)
        child = _handle(parent).copy()
        with self._source._reading():
            self._native.update(child, changes, child)
        return State._of(child)

    def evaluate(self, *states: State) -> float:
        """The net's only output, from a state for each DiffDense layer that reads an input."""
        if self._outputs != 1:
            raise _native.InputError(f"the net has {self._outputs} outputs; use outputs()")
        return self._evaluate(states)[0]

    def outputs(self, *states: State) -> NDArray[Any]:
        """The same for any number of outputs."""
        return np.array(self._evaluate(states))

    def _evaluate(self, states: Iterable[State]) -> list[float]:
        with self._source._reading():
            values = self._native.evaluate([_handle(state) for state in states], self._outputs)
            info = self._source._info
        if "target_stds" in info:
            each = zip(values, info["target_stds"], info["target_means"], strict=True)
            return [value * std + mean for value, std, mean in each]
        mean, std = info.get("target_mean", 0.0), info.get("target_std", 1.0)
        return [value * std + mean for value in values]

    def __repr__(self) -> str:
        return f"<Evaluator of {self._source!r}>"
