"""Processes that train one model."""

from __future__ import annotations

import functools
import io
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _failures, _native
from ._arrays import view
from ._schema import brief
from ._tensor import as_tensor

T = TypeVar("T")

_SECONDS_FOR_THE_FIRST_TO_REPORT = 5
_EXACT_IN_FLOAT64 = 2**53


class Group:
    """Processes that train one model: `Group.world()` or `Group.alone()`.

    `together`, `sum` and `broadcast` are collective: all processes call them in the same order.
    """

    _handle: _native.Group
    _turn: threading.RLock

    def __init__(self) -> None:
        raise _native.InputError("a group is Group.world() or Group.alone()")

    @staticmethod
    def world() -> Group:
        """The processes that mpirun or srun started together, or without a launcher this one. Only
        under a launcher does the first call start MPI."""
        try:
            handle = _native.world()
        except _native.Error as error:
            if _native.launch_rank() > 0:  # The launcher ends this one once the first has failed.
                _failures.hold_back(error, _SECONDS_FOR_THE_FIRST_TO_REPORT)
            raise
        return _group_of(_native.world if handle.size() > 1 else _native.alone)

    @staticmethod
    def alone() -> Group:
        """This process by itself, even under a launcher."""
        return _group_of(_native.alone)

    @property
    def rank(self) -> int:
        """This process's number, from 0."""
        return self._handle.rank()

    @property
    def size(self) -> int:
        return self._handle.size()

    def share(self, count: int) -> slice:
        """This process's nearly equal part of `count` samples. It may be empty."""
        return slice(*self._handle.share_of(count))

    def together(self, work: Callable[[], T]) -> T:
        """Returns work(). If that raises in any process, this raises in all, and the group can be
        used again. Those that did not fail themselves get an Error that quotes the first that did,
        or its KeyboardInterrupt. If nothing catches it, only the first process prints it."""
        if self.size == 1:
            return work()
        if not self._turn.acquire(blocking=False):
            raise _native.InputError(
                "another thread is using the group; give all threads but one Group.alone()"
            )
        try:
            return _failures.share_failure(self._handle, work)
        finally:
            self._turn.release()

    def sum(self, values: ArrayLike) -> NDArray[Any]:
        """The sum of all processes' arrays, which have one shape and type; all get the same bits.
        It is float32 for float32, float64 for other floats, and exact in int64 for integers."""

        def add() -> NDArray[Any]:
            array = _numbers(values)
            whole = array.dtype.kind != "f"
            terms = array if array.dtype == np.float32 else array.astype(np.float64)
            mine = f"{'integers' if whole else terms.dtype} of the shape {array.shape}"
            first = self._handle.broadcast(mine.encode(), 0).decode()
            if mine != first:
                raise _native.InputError(f"sum: process 0 gave {first}, but this one {mine}")
            if whole and np.abs(terms).max(initial=0) >= _EXACT_IN_FLOAT64 // self.size:
                raise _native.InputError(
                    f"sum: integers must be smaller than 2**53 / {self.size}; convert them to float"
                )
            total = view(self._handle.sum(as_tensor(terms.ravel())), False).reshape(array.shape)
            return total.astype(np.int64) if whole else total

        return self.together(add)

    def broadcast(self, values: ArrayLike | None, source: int = 0) -> NDArray[Any]:
        """A copy of the array of process `source`. What the others pass is not read."""

        def send() -> NDArray[Any]:
            first = int(self._handle.broadcast(b"%d" % source, 0))
            if source != first:
                raise _native.InputError(
                    f"broadcast: process 0 gave the source {first}, but this one {source}"
                )
            file = io.BytesIO()
            if self.rank == source:
                np.save(file, _numbers(values))
            received = self._handle.broadcast(file.getvalue(), source)
            array: NDArray[Any] = np.load(io.BytesIO(received))
            return array

        return self.together(send)

    def __repr__(self) -> str:
        return f"<Group: process {self.rank} of {self.size}>"


@functools.cache
def _group_of(join: Callable[[], _native.Group]) -> Group:
    group = Group.__new__(Group)
    group._handle, group._turn = join(), threading.RLock()
    return group


def _numbers(values: ArrayLike | None) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        raise _native.InputError(
            f"expected real numbers of up to 64 bits, got {type(values).__name__} of {array.dtype}"
        )
    if np.ma.is_masked(values):
        raise _native.InputError("a mask cannot be sent; choose the masked values with .filled()")
    return array


def group_or_world(group: Group | None) -> Group:
    if group is not None and not isinstance(group, Group):
        raise _native.InputError(f"group is Group.world() or Group.alone(), got {brief(group)}")
    return group or Group.world()
