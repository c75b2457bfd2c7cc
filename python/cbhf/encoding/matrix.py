"""Any matrix as the CSR form that the core reads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cbhf import _core


def as_csr(matrix: Any, name: str) -> "sparse.csr_array[np.float32]":
    """`matrix` as float32 CSR with sorted, distinct indices and no stored zeros.

    The caller's arrays stay unchanged, and are shared if they are in that form already.
    """
    if not sparse.issparse(matrix):
        try:
            matrix = np.asarray(matrix)
            matrix = matrix.astype(np.float64) if matrix.dtype == object else matrix
        except (ValueError, TypeError, OverflowError):
            raise ValueError(f"{name} must be rows of numbers, all of one length") from None
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold numbers, not {matrix.dtype}")
    if matrix.ndim != 2:
        raise ValueError(f"{name} must have 2 dimensions, not {matrix.ndim}")
    if matrix.shape[1] > (limit := _core.MAX_FEATURES):
        raise ValueError(f"{name} has {matrix.shape[1]:,} columns; the limit is {limit:,}")
    with np.errstate(over="ignore"):  # What overflows is refused below, as infinity.
        singles: Any = matrix.astype(np.float32, copy=False)
    rows = _compressed(singles) if isinstance(singles, np.ndarray) else sparse.csr_array(singles)
    # SciPy does not check this, and a 64-bit index would wrap on its way to the core.
    if rows.nnz and not 0 <= rows.indices.min() <= rows.indices.max() < rows.shape[1]:
        raise ValueError(f"{name}: an index lies outside its {rows.shape[1]:,} columns")
    if not (rows.has_canonical_format and rows.data.all()):
        rows = rows.copy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
    if rows.nnz and not np.isfinite([rows.data.min(), rows.data.max()]).all():
        row = np.searchsorted(rows.indptr, np.isfinite(rows.data).argmin(), side="right") - 1
        raise ValueError(f"{name}, row {row}: holds NaN, infinity or a value beyond float32")
    return rows


def _compressed(dense: NDArray[np.float32]) -> "sparse.csr_array[np.float32]":
    """SciPy's own way goes through pairs of 64-bit coordinates, and takes several times as long."""
    height, width = dense.shape
    index: type[np.integer] = np.int32 if dense.size < 2**31 else np.int64
    starts = np.arange(height + 1) * width
    if (stored := dense != 0).all():
        values, indices = dense.flatten(), np.tile(np.arange(width, dtype=index), height)
    else:
        at = np.flatnonzero(stored)
        values, indices, starts = (
            dense.take(at),
            (at % width).astype(index),
            at.searchsorted(starts),
        )
    return sparse.csr_array((values, indices, starts.astype(index)), dense.shape)


def lend(rows: "sparse.csr_array[np.float32]") -> _core.Matrix:
    """The result of `as_csr` for the core, sharing its values and 32-bit indices."""
    return _core.Matrix(
        np.require(rows.indptr, np.int64, ["C", "A"]),
        np.require(rows.indices, np.int32, ["C", "A"]).view(np.uint32),
        np.require(rows.data, np.float32, ["C", "A"]),
        rows.shape[1],
    )
