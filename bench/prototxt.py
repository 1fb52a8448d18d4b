"""Reads and writes the protobuf text format of job files, without their schema."""

from __future__ import annotations

import ast
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

Scalar = TypeVar("Scalar", bool, int, float, str)

TOKEN = re.compile(r"""#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[\w.+-]+|\S""")
VALUE = re.compile(r"""[\w.+-]+|["'].+""")
CLOSERS = {"{": "}", "<": ">"}
BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


class JobError(Exception):
    """A job that cannot be read, or that has no counterpart in PyTorch."""


class Message:
    """Each field's values, as messages or as they were written. Remembers which were asked for."""

    def __init__(self, place: str) -> None:
        self.place = place
        self.fields: dict[str, list[Message | str]] = {}
        self._read: set[str] = set()
        self._children: list[Message] = []

    def error(self, text: str) -> JobError:
        return JobError(f"{self.place}: {text}")

    def values(self, name: str, kind: type[Scalar]) -> list[Scalar]:
        self._read.add(name)
        try:
            return [_convert(value, kind) for value in self.fields.get(name, [])]
        except (KeyError, SyntaxError, ValueError):
            raise self.error(f"{name} must be of type {kind.__name__}") from None

    def get(self, name: str, default: Scalar) -> Scalar:
        """The field's value, which has the type of its default."""
        values = self.values(name, type(default))
        return values[-1] if values else default

    def messages(self, name: str) -> list[Message]:
        self._read.add(name)
        values = self.fields.get(name, [])
        messages = [value for value in values if isinstance(value, Message)]
        if len(messages) != len(values):
            raise self.error(f"{name} must be a message in braces")
        self._children += messages
        return messages

    def message(self, name: str) -> Message:
        """The field's message, or an empty one."""
        return [Message(self.place), *self.messages(name)][-1]

    def ignore(self, *names: str) -> None:
        self._read.update(names)

    def unread(self) -> Iterator[tuple[Message, str]]:
        """The fields that were neither asked for nor ignored, here and in messages that were."""
        yield from ((self, name) for name in self.fields if name not in self._read)
        for child in self._children:
            yield from child.unread()

    def text(self, *names: str) -> str:
        """These fields, or all, in text format."""
        return "".join(
            f"{name} {{\n{value.text()}}}\n" if isinstance(value, Message) else f"{name}: {value}\n"
            for name in names or self.fields
            for value in self.fields.get(name, [])
        )


def _convert(value: Message | str, kind: type[Scalar]) -> Scalar:
    if isinstance(value, Message):
        raise ValueError
    if kind is bool:
        return kind(BOOLEANS[value.lower()])
    if kind is str and value[0] in "\"'":
        return kind(ast.literal_eval(value))
    return kind(value)


class _Parser:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._line = 1
        self._tokens: deque[tuple[int, str]] = deque(
            (number, token)
            for number, line in enumerate(text.splitlines(), 1)
            for token in TOKEN.findall(line)
            if not token.startswith("#")
        )

    def _peek(self) -> str:
        return self._tokens[0][1] if self._tokens else ""

    def _take(self) -> str:
        if not self._tokens:
            raise JobError(f"{self._path}:{self._line}: the file ends in the middle of a field")
        self._line, token = self._tokens.popleft()
        return token

    def _skip(self, *tokens: str) -> bool:
        return self._peek() in tokens and bool(self._take())

    def _unexpected(self, expected: str, token: str) -> JobError:
        return JobError(f"{self._path}:{self._line}: expected {expected}, got {token}")

    def fields(self, closer: str) -> Message:
        """The fields up to `closer`, which is empty for the end of the file."""
        message = Message(f"{self._path}:{self._line}" if closer else str(self._path))
        while self._peek() != closer:
            name = self._take()
            if not name.isidentifier():
                raise self._unexpected("a field's name", name)
            values = message.fields.setdefault(name, [])
            self._skip(":")
            if self._skip("["):
                while not self._skip("]"):
                    values.append(self._value())
                    self._skip(",")
            else:
                values.append(self._value())
            self._skip(",", ";")
        if closer:
            self._take()
        return message

    def _value(self) -> Message | str:
        token = self._take()
        if token in CLOSERS:
            return self.fields(CLOSERS[token])
        if not VALUE.fullmatch(token):
            raise self._unexpected("a value", token)
        return token


def read(path: Path) -> Message:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise JobError(f"cannot read {path}: {error}") from None
    return _Parser(path, text).fields("")
