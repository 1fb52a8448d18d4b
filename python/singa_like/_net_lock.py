"""Guards a net against other threads, and against the Python code that the net itself calls."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Iterator

from . import _native

# A callback that spends two of these in one wait for other threads is taken to be stuck.
PATIENCE_SECONDS = 5.0


class _Call(threading.local):
    """What this thread is doing with the net."""

    within = False
    changing = False


class NetLock:
    """One thread has the net at a time. Within a call of its own it can never change the net, and
    can read it unless a change is half done. While a change is paused, any thread can read it."""

    def __init__(self) -> None:
        self.mutex = threading.RLock()
        self._change = threading.RLock()  # Taken before the mutex, and kept through a pause.
        self._call = _Call()
        self._open_calls = 0
        self._paused_thread = 0
        self._process = os.getpid()

    def _require_no_lost_thread(self) -> None:
        for lock in self._change, self.mutex:
            if not lock.acquire(blocking=False):
                raise _native.Error(
                    "another thread was using the net when this process was forked; "
                    "fork with a snapshot"
                )
            lock.release()

    @contextlib.contextmanager
    def _turn_to_change(self) -> Iterator[None]:
        """Waits for another thread's change to end, unless that seems to wait for this thread."""
        seen = None
        while not self._change.acquire(timeout=PATIENCE_SECONDS):
            frame = sys._current_frames().get(self._paused_thread)
            if frame is not None and frame is seen and frame.f_globals is vars(threading):
                raise _native.InputError(
                    "the net cannot be changed until fit ends, and an epoch's callback is waiting "
                    "for another thread, perhaps this one; change the net after fit"
                )
            seen = frame
        try:
            yield
        finally:
            self._change.release()

    @contextlib.contextmanager
    def hold(self, changing: bool) -> Iterator[None]:
        if self._open_calls and self._process != os.getpid():
            self._require_no_lost_thread()
        call = self._call
        within = call.within
        if call.changing or (changing and within):
            raise _native.InputError(
                "the net is within a call: an epoch's callback may only read it, and its "
                "layers, loss and projections may not call it"
            )
        with self._turn_to_change() if changing else contextlib.nullcontext(), self.mutex:
            try:
                self._process, call.within, call.changing = os.getpid(), True, changing
                self._open_calls += 1
                yield
            finally:
                call.within, call.changing = within, False
                self._open_calls -= 1

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Within a change, at a point where the net is whole."""
        self._call.changing, self._paused_thread = False, threading.get_ident()
        try:
            self.mutex.release()
            yield
        finally:
            self._call.changing, self._paused_thread = True, 0
            self._take_back()

    def _take_back(self) -> None:
        """Even after Ctrl-C, since the change cannot be wound up while another thread reads."""
        try:
            self.mutex.acquire()
        except BaseException:
            self._take_back()
            raise
