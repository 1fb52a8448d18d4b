"""Batches of which few inputs are not 0."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from . import _native
from ._arrays import Array, view, wrap

Features: TypeAlias = Iterable[int | tuple[int, float]]
"""Each is an index into the flattened sample, whose value is 1, or (index, value)."""


class SparseRows:
    """A batch of samples, each given by its inputs that are not 0, for DiffDense layers.

        SparseRows([[3, (17, 0.5)], [8]])    # Two samples.

    It stands wherever a Net or a Model takes a batch, and is never made dense. The values of an
    index that comes twice add up.
    """

    def __init__(self, rows: Iterable[Features]) -> None:
        self._native = _native.sparse_rows(rows)

    def __len__(self) -> int:
        return self._native.shape()[0]

    def __getitem__(self, rows: slice) -> SparseRows:
        """Consecutive rows, without a copy."""
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise TypeError("sparse rows are cut with a slice, such as rows[0:128]")
        begin, end, _ = rows.indices(len(self))
        part = SparseRows.__new__(SparseRows)
        part._native = self._native.slice(begin, max(begin, end), 0)
        return part

    def __getstate__(self) -> dict[str, Array]:
        return {"packed": view(self._native, readonly=True)}

    def __setstate__(self, state: dict[str, Array]) -> None:
        self._native = wrap(state["packed"].copy())[0]

    def __repr__(self) -> str:
        return f"<SparseRows: {len(self)} samples>"
