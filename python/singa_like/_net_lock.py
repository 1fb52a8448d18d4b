"""Guards a net against other threads, and against the Python code that the net itself calls."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator

from . import _native


class NetLock:
    """One thread has the net at a time. Within a call of its own it can never change the net, and
    can read it unless a change is half done."""

    def __init__(self) -> None:
        self.mutex = threading.RLock()
        self._in_use = False
        self._changing = False
        self._process = os.getpid()

    @contextlib.contextmanager
    def hold(self, changing: bool) -> Iterator[None]:
        if self._in_use and self._process != os.getpid():
            if not self.mutex.acquire(blocking=False):
                raise _native.Error(
                    "another thread was using the net when this process was forked; "
                    "fork with a snapshot"
                )
            self.mutex.release()
        with self.mutex:
            before = self._in_use, self._changing
            if self._changing or (changing and self._in_use):
                raise _native.InputError(
                    "the net is within a call: an epoch's callback may only read it, and its "
                    "layers, loss and projections may not call it"
                )
            try:
                self._process, self._in_use, self._changing = os.getpid(), True, changing
                yield
            finally:
                self._in_use, self._changing = before

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Within a change, at a point where the net is whole."""
        try:
            self._changing = False
            yield
        finally:
            self._changing = True
