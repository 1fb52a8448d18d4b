"""An iterable of (x, targets) batches, such as PyTorch's DataLoader, as the library's stream."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from . import _native
from ._schema import brief

_END = object()


def _is_batch(item: object) -> bool:
    return isinstance(item, list | tuple) and len(item) > 1 and hasattr(item[0], "__len__")


def are_batches(x: object) -> bool:
    """For what was given without targets."""
    if isinstance(x, list | tuple):
        return bool(x) and all(map(_is_batch, x))
    whole = isinstance(x, str | bytes | Mapping) or hasattr(x, "shape")
    return not whole and (isinstance(x, Iterable) or callable(x))


def is_pair(x: object) -> bool:
    """Whether it is (x, targets), and not a list of two batches."""
    if not isinstance(x, list | tuple) or len(x) != 2:
        return False
    batches = all(_is_batch(each) and getattr(each[0], "ndim", 0) > 1 for each in x)
    return isinstance(x, tuple) or not batches


class Batches:
    """It reads the first batch at once, and the others as the library asks for them.

    Args:
        source: An iterable, or a function that gives one for each pass.
        name: What messages call a batch.
    """

    def __init__(self, source: Any, passes: int, name: str = "batch") -> None:
        if passes > 1 and isinstance(source, Iterator):
            raise _native.InputError(
                f"a {type(source).__name__} gives each {name} only once, but there are {passes} "
                "epochs; give a list, a data loader or a function that makes it, or set epochs=1"
            )
        self._source, self._name, self._count = source, name, 0
        rest = self._start()
        first = next(rest, _END)
        if first is _END:
            raise _native.InputError(f"expected at least one {name}, got none")
        self.first = self._parts(first, 1)
        self._pass: Iterator[Any] | None = itertools.chain([first], rest)

    def _start(self) -> Iterator[Any]:
        return iter(self._source if isinstance(self._source, Iterable) else self._source())

    def _parts(self, batch: Any, number: int) -> tuple[Any, ...]:
        if not isinstance(batch, list | tuple) or len(batch) != 2:
            raise _native.InputError(
                f"{self._name} {number}: expected a pair (x, targets), got {brief(batch)}"
            )
        return tuple(batch)

    def _length(self) -> int:
        try:
            return len(self._source)
        except TypeError:  # As a DataLoader of an IterableDataset raises, too.
            return 0

    def feed(
        self,
        convert: Callable[..., _native.Feed],
        waiting: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> _native.Feed:
        """`convert` takes a batch's parts. The caller's code runs within `waiting`."""

        def converted(batch: Any, number: int) -> _native.Feed:
            parts = self._parts(batch, number)
            try:
                return convert(*parts)
            except _native.InputError as error:
                raise _native.InputError(f"{self._name} {number}: {error}") from None

        def next_feed() -> _native.Feed | None:
            with waiting():
                if self._pass is None:
                    self._pass = self._start()
                batch = next(self._pass, _END)
            if batch is _END:
                self._pass, self._count = None, 0
                return None
            self._count += 1
            return converted(batch, self._count)

        return _native.feed_of_batches(converted(self.first, 1), next_feed, self._length())
