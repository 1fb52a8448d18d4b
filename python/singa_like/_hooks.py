"""What layers and losses that are written in Python have in common.

A subclass's `forward` is both what users call and what the library calls back. `route` makes the
first go through the base class, and so the library, and the second reach the subclass's code.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import _native
from ._tensor import Tensor, TensorLike


@dataclass
class Call:
    """One call from the library. A backward continues its forward's."""

    method: str
    train: bool = False
    inputs: Sequence[Tensor] = ()
    saved: list[Any] = field(default_factory=list)


class ModuleCall(NamedTuple):
    """A module whose forward is running."""

    module: Any
    train: bool
    arguments: Sequence[Any]


class _Unsaid(int):
    """A default that equals False, and can be told from a False that the caller gave."""

    def __repr__(self) -> str:
        return "False"


UNSAID: Any = _Unsaid()


class _Running(threading.local):
    def __init__(self) -> None:
        self.calls: dict[int, Call] = {}
        self.modules: list[ModuleCall] = []  # Outermost first.


_running = _Running()


def current(owner: object) -> Call | None:
    """The call of the library's that this thread is serving for `owner`."""
    return _running.calls.get(id(owner))


def running_modules() -> list[ModuleCall]:
    return _running.modules


def in_a_net() -> bool:
    """Whether the running module is a net's, which has fixed its parts."""
    return bool(_running.modules) and _running.modules[0].module._is_in_a_net()


def mode(train: bool | None, otherwise: bool) -> bool:
    """Whether a call trains: as it says, or else as the module does that makes it."""
    if train is not None and train is not UNSAID:
        return bool(train)
    return _running.modules[-1].train if _running.modules else otherwise


@contextlib.contextmanager
def serving(owner: object, call: Call) -> Iterator[None]:
    if current(owner) is not None:
        raise _native.InputError(f"{type(owner).__name__} cannot be run from its own methods")
    modules = _running.modules
    try:
        _running.calls[id(owner)] = call
        _running.modules = []  # What it calls is no module's child.
        yield
    finally:
        _running.modules = modules
        _running.calls.pop(id(owner), None)


def route(cls: type, base: type, names: Sequence[str]) -> None:
    def routed(own: Callable[..., Any], public: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(own)
        def method(self: object, *args: Any, **kwargs: Any) -> Any:
            return (public if current(self) is None else own)(self, *args, **kwargs)

        method.__dict__["_routed"] = True
        return method

    for name in names:
        own, public = getattr(cls, name), getattr(base, name)
        if own is not public and not hasattr(own, "_routed"):
            setattr(cls, name, routed(own, public))


@functools.lru_cache(maxsize=256)
def parameter_names(function: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)[1:]


def call_forward(owner: Any, arguments: Sequence[Any], train: bool) -> Any:
    """A `forward` that has no use for `train` may leave it out."""
    names = parameter_names(type(owner).forward)
    if "train" in names:
        return owner.forward(*arguments, train=train)
    return owner.forward(*arguments, *([train] if len(names) > len(arguments) else []))


def found_in(
    value: object, kinds: Any, name: str = "", depth: int = 0
) -> Iterator[tuple[str, Any]]:
    """The objects of these kinds within lists, tuples and dicts, each with its dotted path."""
    if isinstance(value, kinds):
        yield name, value
    elif depth < 4 and isinstance(value, list | tuple | dict):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            if not isinstance(each, float | int | str):
                yield from found_in(each, kinds, f"{name}.{key}", depth + 1)


def require_shape(value: TensorLike, shape: Sequence[int], what: str) -> None:
    got = None if value is None else Tensor(value).shape
    if got != tuple(shape):
        raise _native.InputError(f"{what} must have the shape {tuple(shape)}, got {got}")


def result(value: TensorLike, shape: Sequence[int], like: Tensor, what: str) -> Tensor:
    """What a method returned, in memory that is the library's alone."""
    require_shape(value, shape, what)
    return _native.to_device(Tensor(value, like.dtype).detach().copy(), _native.device_of(like))


class Saving:
    """The way from a `forward` to its `backward`."""

    def _call(self, method: str, asker: str) -> Call:
        call = current(self)
        if call is None or call.method != method:
            raise _native.InputError(f"{asker} is for the {method} of a class written in Python")
        return call

    def save(self, *values: Any) -> None:
        """In `forward`: keeps the values, as they are now, for `backward`, if training."""
        call = self._call("forward", "save")
        if call.train:
            kept = tuple(
                each if any(each is x for x in call.inputs) else copy.deepcopy(each)
                for each in values
            )
            call.saved.append(kept[0] if len(kept) == 1 else kept)

    def restore(self) -> Any:
        """In `backward`: takes back what the last `save` kept, one value or a tuple."""
        call = self._call("backward", "restore")
        if not call.saved:
            raise _native.InputError("restore: forward saved nothing more")
        return call.saved.pop()
