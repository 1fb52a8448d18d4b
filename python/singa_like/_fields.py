"""A job's fields, from Python's values."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from . import _native, _schema
from ._predictor import StrPath
from .layers import Layer
from .losses import Loss
from .optimizers import Optimizer

MAX_NESTING = 32  # A job's deepest setting lies within 6 dicts and lists.


def plain(value: Any, depth: int = 0) -> Any:
    """The same settings in dicts, lists and Python's own scalars."""
    if isinstance(value, Layer):
        value = value._conf()
    elif isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    elif isinstance(value, Loss) and not value._native.is_built_in():
        raise _native.InputError("a job takes only built-in losses; for your own, use Net.fit")
    elif isinstance(value, Optimizer):
        return value._conf()
    elif isinstance(value, Loss):
        return value._native.conf()
    if not isinstance(value, Mapping | list | tuple):
        return os.fspath(value) if isinstance(value, os.PathLike) else value
    if depth == MAX_NESTING:
        raise _native.InputError(
            f"settings may be nested {MAX_NESTING} deep; these go deeper, or contain themselves"
        )
    if isinstance(value, Mapping):
        return {name: plain(item, depth + 1) for name, item in value.items()}
    return [plain(item, depth + 1) for item in value]


def _quoted(field: str, text: str) -> str:
    """As --set reads it: there are no escapes, and an item ends at a comma after its quote."""
    for quote in "\"'":
        if quote not in text or "," not in text[text.index(quote) :]:
            return f"{quote}{text}{quote}"
    raise _native.InputError(
        f"{field}: a keyword cannot hold {text!r}, which has commas after quotes of both kinds; "
        "put it in the job itself"
    )


def _text(field: str, value: Any) -> str:
    if isinstance(value, str):
        return _quoted(field, value)
    if isinstance(value, dict):  # The library prints it, as "field { ... }".
        text = _native.job_text({field: value})
        return " ".join(map(str.strip, text[text.index("{") :].splitlines()))
    if isinstance(value, list):
        return f"[{', '.join(_text(field, item) for item in value)}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _assignments(block: tuple[str, ...], fields: Mapping[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        path = (*block, str(name))
        if value is None or (isinstance(value, Mapping) and not value):
            _require_known(path)
        elif isinstance(value, Mapping):
            yield from _assignments(path, value)
        else:
            field = ".".join(path)
            yield f"{field}={_text(field, plain(value))}"


def _require_known(path: tuple[str, ...]) -> None:
    unset: dict[str, Any] | None = None
    for name in reversed(path):
        unset = {name: unset}
    _native.job_text(unset)


def assignments_for(fields: Mapping[str, Any]) -> list[str]:
    """The --set arguments that change these fields and no others. None changes nothing, and
    loss="mse" stands for loss={"type": "mse"}, as it does for a Net."""
    plain(fields)  # It refuses what is too deep to walk.
    named = {
        name: _schema.block(value)
        for name, value in fields.items()
        if name in ("loss", "optimizer", "schedule") and isinstance(value, str)
    }
    return list(_assignments((), {**fields, **named}))


def run_folder(out: StrPath | None, overwrite: bool) -> str:
    """`out` as the library takes it."""
    if out is None and overwrite:
        raise _native.InputError("overwrite is for the run in a folder; set out")
    if out == "":
        raise _native.InputError('out is a folder, such as "." or "run", or None')
    return "" if out is None else os.fspath(out)
