"""Batches of which few inputs are not 0."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from . import _native
from ._arrays import Array
from ._tensor import as_tensor

Features: TypeAlias = Iterable[int | tuple[int, float]]
"""Each is an index into the flattened sample, whose value is 1, or (index, value)."""


class SparseRows:
    """A batch of samples, each given by its inputs that are not 0, for DiffDense layers.

        SparseRows([[3, (17, 0.5)], [8]])    # Two samples.

    It stands wherever a Net or a Model takes a batch, and is never made dense. The values of an
    index that comes twice add up.
    """

    def __init__(self, rows: Iterable[Features]) -> None:
        self._packed = _native.sparse_rows(rows)

    def __len__(self) -> int:
        return self._packed.shape[0]

    def __getitem__(self, rows: slice) -> SparseRows:
        """Consecutive rows, without a copy."""
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise TypeError("sparse rows are cut with a slice, such as rows[0:128]")
        part = SparseRows.__new__(SparseRows)
        part._packed = self._packed[rows]
        return part

    def __getstate__(self) -> dict[str, Array]:
        return {"packed": _native.words_of_rows(self._packed).numpy()}

    def __setstate__(self, state: dict[str, Array]) -> None:
        self._packed = _native.rows_from_words(state["packed"])

    def __repr__(self) -> str:
        return f"<SparseRows: {len(self)} samples>"


def is_scipy_sparse(x: object) -> bool:
    """There can be such a matrix only if its maker has imported SciPy."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(x))


def matrix_feed(matrix: Any, input_shapes: Sequence[Sequence[int]]) -> _native.Feed:
    """A SciPy matrix or array, each row of which holds the values of these inputs."""
    if any(-1 in shape for shape in input_shapes):
        raise _native.InputError("a sparse matrix cannot feed an input with an axis that varies")
    width = sum(map(math.prod, input_shapes))
    if matrix.shape[1:] != (width,):
        raise _native.InputError(
            f"expected a sparse matrix with a row for each sample and {width} columns, "
            f"got the shape {matrix.shape}"
        )
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    parts = rows.indptr, rows.indices[: rows.nnz], rows.data[: rows.nnz]
    starts, columns, values = map(as_tensor, parts)
    return _native.feed_of_matrix(starts, columns, values, width)
