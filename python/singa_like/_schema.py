"""The library's settings messages as Python signatures."""

from __future__ import annotations

import functools
import inspect
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from . import _native

Settings: TypeAlias = Mapping[str, Any] | str
"""A message's fields as a dict, as the text that a job file would have, or its type's name."""


class KeywordError(_native.InputError, TypeError):
    """A call that does not fit the signature."""


def block(settings: Settings) -> dict[str, Any]:
    """A name stands for {"type": name}."""
    return {"type": settings} if isinstance(settings, str) else dict(settings)


def brief(value: object) -> str:
    """A wrong argument for a message: short, however large or deep it is."""
    return reprlib.repr(value)


def suggest(word: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown word."""
    import difflib  # Only a mistake pays for the import.

    names = list(known)
    close = difflib.get_close_matches(str(word), names, 1)
    return f"did you mean {close[0]!r}?" if close else f"expected one of: {', '.join(names)}"


@functools.cache
def _messages() -> dict[str, dict[str, dict[str, Any]]]:
    return _native.schema()


def fields(message: str) -> dict[str, dict[str, Any]]:
    """The "type", "repeated" and "default" of each field, in the schema's order."""
    return _messages()[message]


def _annotation(field: Mapping[str, Any]) -> str:
    kind = field["type"]
    if isinstance(kind, list):
        kind = "str"
    elif kind in _messages():
        kind = "Optimizer | Settings" if kind == "OptimizerConf" else "Settings"
    if field["repeated"]:
        kind = f"{kind} | Sequence[{kind}]"
    return f"{kind} | None" if field["default"] is None else str(kind)


def signature(
    settings: Mapping[str, Mapping[str, Any]], positional: Sequence[str] = ()
) -> inspect.Signature:
    """A constructor's, with a keyword for each of the fields."""
    parameter = inspect.Parameter
    return inspect.Signature(
        [
            parameter(
                name,
                parameter.POSITIONAL_OR_KEYWORD if name in positional else parameter.KEYWORD_ONLY,
                default=settings[name]["default"],
                annotation=_annotation(settings[name]),
            )
            for name in dict.fromkeys([*positional, *settings])
        ]
    )


def bind(
    owner: str, accepted: inspect.Signature, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments that were given, by name. Defaults are left to the library."""
    for name in kwargs:
        if name not in accepted.parameters:
            raise KeywordError(
                f"{owner} has no setting {name!r}; {suggest(name, accepted.parameters)}"
            )
    try:
        given = accepted.bind(*args, **kwargs).arguments
    except TypeError as error:
        unnamed = [p.name for p in accepted.parameters.values() if p.kind is not p.KEYWORD_ONLY]
        raise KeywordError(
            f"{owner}: {error}; without a keyword it takes {' and '.join(unnamed) or 'nothing'}"
        ) from None
    return {name: value for name, value in given.items() if value is not None}


def call_text(owner: str, settings: Mapping[str, Any]) -> str:
    """The call that makes an object, for its repr."""
    return f"{owner}({', '.join(f'{name}={value!r}' for name, value in settings.items())})"
