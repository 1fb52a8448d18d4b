"""A Python layer's constructor arguments as its custom_conf: one entry of JSON for each."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from ._schema import KeywordError, suggest

LOST = "<not JSON>"
# The base class of layers, and what makes one from its settings. Their own module sets these.
LAYERS: dict[str, Any] = {}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is list:
        return [_plain(each) for each in value]
    if type(value) is tuple:
        return {"__tuple__": _plain(list(value))}
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return {"__array__": [value.ravel().tolist(), value.dtype.str, value.shape]}
    if type(value) is dict and all(type(key) is str and key[:2] != "__" for key in value):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, LAYERS["base"]):
        return {"__layer__": value._conf()}
    raise TypeError


def _text(value: Any) -> str:
    try:
        text = json.dumps(_plain(value))
        return LOST if LOST in text and "__layer__" in text else text
    except (TypeError, RecursionError, _native.InputError):
        return LOST


def _revive(plain: dict[str, Any]) -> Any:
    if "__layer__" in plain:
        return LAYERS["create"](plain["__layer__"])
    if "__array__" in plain:
        values, dtype, shape = plain["__array__"]
        if np.dtype(dtype).kind not in "biuf":
            raise ValueError(f"expected an array of numbers, got {dtype}")
        return np.array(values, dtype).reshape(shape)
    return tuple(plain["__tuple__"]) if "__tuple__" in plain else plain


def encode(
    init: Callable[..., None],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    common: Collection[str],
) -> dict[str, str]:
    """The text of each argument, but for the `common` keywords that `init` only passes on."""
    signature = inspect.signature(init)
    try:
        bound = signature.bind(*args, **kwargs).arguments
    except TypeError:
        return {}  # The constructor is about to say so.
    named: dict[str, Any] = {}
    for name, value in bound.items():
        if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            named |= {key: each for key, each in value.items() if key not in common}
        else:
            named[name] = value
    return {name: _text(value) for name, value in named.items()}


def decode(name: str, text: str) -> Any:
    """Text that is not JSON is a string, so that a job can say `value: "relu"`."""
    if text == LOST:
        raise _native.InputError(
            f"the argument {name!r} could not be kept as JSON, so the layer cannot be made again; "
            "build the net in Python and take the weights with init_from"
        )
    try:
        return json.loads(text, object_hook=_revive)
    except json.JSONDecodeError:
        return text
    except (OverflowError, RecursionError, TypeError, ValueError) as error:
        raise _native.InputError(f"the argument {name!r} cannot be read: {error}") from None


def construct(init: Callable[..., None], texts: Mapping[str, str]) -> None:
    """Calls `init` with what `encode` gave."""
    signature = inspect.signature(init)
    own = [p.name for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    bound, others = signature.bind_partial(), {}
    for name, text in texts.items():
        if text == LOST:
            decode(name, text)  # It raises, and explains more than an unknown key would.
        if name in own:
            bound.arguments[name] = decode(name, text)
        elif len(own) < len(signature.parameters):
            others[name] = decode(name, text)
        else:
            raise KeywordError(f"unknown custom_conf key {name!r}; {suggest(name, own)}")
    init(*bound.args, **bound.kwargs, **others)
