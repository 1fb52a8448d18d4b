"""What layers, modules and nets give to an optimizer."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from . import _native
from ._schema import brief
from ._tensor import Tensor


class Parameters(Sequence[Tensor]):
    """A live list. A layer creates its parameters at its first call, and an optimizer that was
    given this list before then still finds them."""

    def __init__(self, find: Callable[[bool], Iterable[Tensor]]) -> None:
        self._find = find  # Its argument is whether the list must be complete.

    @staticmethod
    def of(tensors: Iterable[Tensor]) -> Parameters:
        if isinstance(tensors, Parameters):
            return tensors
        fixed = [tensors] if isinstance(tensors, Tensor) else list(tensors)
        for each in fixed:
            if not isinstance(each, Tensor) or not each.is_leaf:
                got = (
                    "the result of an operation"
                    if isinstance(each, Tensor)
                    else type(each).__name__
                )
                raise _native.InputError(
                    f"expected tensors that were made with requires_grad=True, got {got}"
                )
        return Parameters(lambda _: fixed)

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self._find(True))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, index: Any) -> Any:
        return [*self._find(True)][index]

    def __add__(self, other: Iterable[Tensor]) -> Parameters:
        more = Parameters.of(other)
        return Parameters(lambda complete: [*self._find(complete), *more._find(complete)])

    def __radd__(self, other: Iterable[Tensor]) -> Parameters:
        return Parameters.of(other) + self

    def __repr__(self) -> str:
        return repr([*self._find(True)])


def copies_between(
    state: Mapping[str, Tensor], own: Mapping[str, Tensor], strict: bool, prefix: str
) -> list[Callable[[], None]]:
    """Checks that a state fits these tensors, and gives the steps that copy it into them."""
    given = {name for name in state if name in own or name != "num_batches_tracked"}
    for fault, names in ("lacks", own.keys() - given), ("has no place for", given - own.keys()):
        if strict and names:
            subject = "the state" if fault == "lacks" else "the model"
            raise _native.InputError(
                f"{subject} {fault} {brief(sorted(prefix + name for name in names))}"
            )
    for name in given & own.keys():
        if state[name].shape != own[name].shape:
            raise _native.InputError(
                f"{prefix}{name} has the shape {own[name].shape}, got {state[name].shape}"
            )
    return [
        functools.partial(_native.copy_data, own[name], state[name]) for name in given & own.keys()
    ]


class Trainable:
    _leaves: dict[str, Tensor]  # Those that it has given out, so that each stays one object.
    _traces = False  # Whether `parameters` has been asked for.

    def _named_leaves(self, complete: bool = True) -> dict[str, Tensor]:
        """If they must be `complete`, it is an error that some are yet to be created."""
        raise NotImplementedError

    def _kept(self, named: Iterable[tuple[str, Tensor]]) -> dict[str, Tensor]:
        """The objects for the library's present leaves."""
        found = {}
        for name, leaf in named:
            found[name] = self._leaves.setdefault(name, leaf)
            _native.follow(found[name], leaf)
        return found

    def parameters(self) -> Parameters:
        """The tensors that learn, for an optimizer. From now on, calls record their gradients."""
        self._traces = True
        return Parameters(lambda complete: self._named_leaves(complete).values())

    def named_parameters(self) -> list[tuple[str, Tensor]]:
        """The same with their names. A dense weight is [inputs, outputs]."""
        self._traces = True
        return list(self._named_leaves().items())

    def zero_grad(self) -> None:
        """Drops the `grad` of each of the parameters."""
        for leaf in self._named_leaves(complete=False).values():
            leaf.grad = None
