"""A job's fields, as singa-like's own parser reads them."""

from __future__ import annotations

import ast
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

Scalar = TypeVar("Scalar", bool, int, float, str)

# The option --program sets this variable, so that the scripts which it starts know it too.
PROGRAM_VARIABLE = "SINGA_BENCH_PROGRAM"
BUILT_PROGRAM = Path(__file__).resolve().parents[1] / "build/release/bin/singa-like"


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
        return kind({"true": True, "false": False}[value])
    return kind(ast.literal_eval(f"b{value}").decode() if value[0] == '"' else value)


def read(path: Path) -> Message:
    program = os.environ.get(PROGRAM_VARIABLE, BUILT_PROGRAM)
    try:
        done = subprocess.run(
            [program, "summary", path, "--settings"], capture_output=True, text=True, check=False
        )
    except OSError as error:
        raise JobError(f"cannot run {program}: {error.strerror}; try ./dev build") from None
    if done.returncode != 0:
        raise JobError(done.stderr.strip().removeprefix("error: "))

    # Each line is "name: value", "name {" or "}".
    blocks = [Message(str(path))]
    for line in map(str.strip, done.stdout.splitlines()):
        if line == "}":
            blocks.pop()
            continue
        name, _, value = line.partition(" ")
        values = blocks[-1].fields.setdefault(name.rstrip(":"), [])
        if value == "{":
            blocks.append(Message(f"{blocks[-1].place}: {name} {len(values) + 1}"))
        values.append(blocks[-1] if value == "{" else value)
    return blocks[0]
