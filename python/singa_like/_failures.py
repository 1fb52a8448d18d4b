"""How one process's exception reaches the others, and is printed only once."""

from __future__ import annotations

import signal
import sys
import time
import traceback
from collections.abc import Callable
from types import TracebackType
from typing import Generic, TypeVar

from . import _native

T = TypeVar("T")

_INTERRUPT = "KeyboardInterrupt"
# It is kept on the exception, since a reference to that would keep its frames and their data alive.
_DELAY = "_singa_like_delay"


class _Attempt(Generic[T]):
    """What the library calls within Group::Together."""

    result: T

    def __init__(self, work: Callable[[], T]) -> None:
        self._work = work

    def run(self) -> None:
        self.result = self._work()

    def describe(self, error: BaseException) -> str:
        if isinstance(error, KeyboardInterrupt):
            return _INTERRUPT
        text = str(error)
        if not isinstance(error, _native.Error):  # The process that prints needs its place too.
            frames = "".join(traceback.format_tb(error.__traceback__)[1:])
            text = f"{type(error).__name__}: {text}\nIt was raised there in:\n{frames.rstrip()}"
        return text.encode(errors="backslashreplace").decode()


def share_failure(group: _native.Group, work: Callable[[], T]) -> T:
    """Returns work(), or raises in every process."""
    attempt = _Attempt(work)
    try:
        try:
            group.together(attempt)
        except _native.Error as error:
            if str(error).partition(": ")[2] == _INTERRUPT:
                raise KeyboardInterrupt(str(error)) from None
            raise
    except BaseException as error:
        hold_back(error, 0 if group.reports_failure() else None)
        raise
    return attempt.result


class _Hook:
    """Stands before sys.excepthook, for the exceptions that `hold_back` has marked."""

    def __init__(self) -> None:
        self._next = sys.excepthook

    def __call__(
        self, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        seconds = vars(error).get(_DELAY, 0)
        if seconds is not None:
            time.sleep(seconds)
            self._next(kind, error, trace)
        elif isinstance(error, KeyboardInterrupt):
            # Python would end by the signal, and the launcher end the first before it has printed.
            sys.exit(128 + signal.SIGINT)


def hold_back(error: BaseException, seconds: float | None) -> None:
    """If this very exception ends the program, it is printed after `seconds`, or for None never."""
    vars(error)[_DELAY] = seconds
    if seconds != 0 and not isinstance(sys.excepthook, _Hook):
        sys.excepthook = _Hook()
