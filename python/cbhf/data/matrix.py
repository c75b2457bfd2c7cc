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
        matrix = matrix.astype(np.float32, copy=False)
    rows: sparse.csr_array[np.float32]
    rows = sparse.csr_array(matrix) if sparse.issparse(matrix) else _compressed(matrix)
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
    """SciPy's own way goes through pairs of 64-bit coordinates, and takes five times as long."""
    stored, index = dense != 0, np.int32 if dense.size < 2**31 else np.int64
    indices = np.broadcast_to(np.arange(dense.shape[1], dtype=index), dense.shape)[stored]
    starts = np.append(0, np.count_nonzero(stored, axis=1).cumsum()).astype(index)
    return sparse.csr_array((dense[stored], indices, starts), dense.shape)


def lend(rows: "sparse.csr_array[np.float32]") -> _core.Matrix:
    """The result of `as_csr` for the core, sharing its values and 32-bit indices."""
    return _core.Matrix(
        np.require(rows.indptr, np.int64, ["C", "A"]),
        np.require(rows.indices, np.int32, ["C", "A"]).view(np.uint32),
        np.require(rows.data, np.float32, ["C", "A"]),
        rows.shape[1],
    )
