"""The rows of a stack, with the first layer's two kernels: sparse and dense.

The weights are runs × features × hidden. They keep one sum of squares a feature, which grows by
Σ x² · mean(g²) over the rows, where g is the gradient at the hidden units' sums.
"""

from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cbhf import _core
from cbhf.agents.protocol import Rows
from cbhf.neural.devices import send
from cbhf.neural.products import product

GAIN = 8.0
"""Rows have about unit length, so the first layer takes steps this many times as large."""


def owners(starts: NDArray[Any], like: Tensor) -> Tensor:
    """For lists that lie end to end, the list of each member."""
    sizes = send(np.diff(starts).astype(np.int64), like)
    return torch.repeat_interleave(sizes, output_size=int(starts[-1]))


def densified(rows: Rows, like: Tensor) -> Tensor:
    """Rows × features, made on the device."""
    if like.is_cpu:
        # A copy, since how MKL rounds depends on how its arrays are aligned.
        return torch.tensor(rows.toarray(), dtype=like.dtype, device=like.device)
    dense = like.new_zeros(rows.shape)
    dense[owners(rows.indptr, like), send(rows.indices, like).long()] = send(rows.data, like)
    return dense


class Inputs(Protocol):
    """The same number of rows for each run."""

    def times(self, weights: Tensor) -> Tensor:
        """Runs × rows × hidden."""
        ...

    def ascend(self, weights: Tensor, squares: Tensor, gradient: Tensor, size: Tensor) -> None:
        """Take one step in place, given the gradient at what `times` gave."""
        ...


class SparseInputs:
    """Touches only the weights of the features that are present. It trains on a processor only."""

    def __init__(self, rows: Rows, weights: Tensor) -> None:
        self.rows, (runs, room, _) = rows, weights.shape
        self.values, self.starts = send(rows.data, weights), send(rows.indptr, weights)
        self.features = send(rows.indices, weights)
        if runs > 1:
            run = owners(rows.indptr[:: rows.shape[0] // runs], weights)
            self.features, self.starts = self.features + run * room, self.starts.long()

    def times(self, weights: Tensor) -> Tensor:
        runs, _, hidden = weights.shape
        bags = weights.view(-1, hidden), self.features, self.starts
        # Summed (mode 0), with a weight for each member and an offset after the last bag.
        sums = torch.embedding_bag(*bags, False, 0, False, self.values, True)[0]
        return sums.view(runs, -1, hidden)

    def ascend(self, weights: Tensor, squares: Tensor, gradient: Tensor, size: Tensor) -> None:
        step = weights.numpy(), squares.numpy(), gradient.numpy(), size.numpy() * GAIN
        _core.ascend_sparse(self.rows.indptr, self.rows.indices, self.rows.data, step)


class DenseInputs:
    """Batched matrix products: for dense data, and for a GPU."""

    def __init__(self, rows: Rows, weights: Tensor) -> None:
        self.width = rows.shape[1]
        self.values = densified(rows, weights).view(len(weights), -1, self.width)

    def times(self, weights: Tensor) -> Tensor:
        return product(self.values, weights[:, : self.width])

    def ascend(self, weights: Tensor, squares: Tensor, gradient: Tensor, size: Tensor) -> None:
        weights, squares = weights[:, : self.width], squares[:, None, : self.width]
        squares += torch.bmm(gradient.square().mean(2)[:, None], self.values.square())
        weights.baddbmm_((self.values * squares.rsqrt()).mT, gradient * size, alpha=GAIN)


def as_inputs(rows: Rows, weights: Tensor, *, training: bool = False) -> Inputs:
    """The rows, with the kernel that was measured to be faster. A GPU's steps are always dense."""
    count, width = rows.shape
    most = 64 + width / 2 if weights.is_cpu else 0 if training else 0.15 * width
    return (SparseInputs if len(rows.data) < most * count else DenseInputs)(rows, weights)
