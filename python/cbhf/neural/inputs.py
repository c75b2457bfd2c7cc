"""The first layer's product and step, for sparse rows and for dense ones.

The layer's weights are runs × features × hidden. Its optimiser keeps one sum of squares for each
feature, which grows by Σ x² · mean(g²) over the rows. Here g is the gradient at the hidden units'
pre-activations.
"""

from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import embedding_bag

from cbhf import _core
from cbhf.agents.protocol import Rows
from cbhf.neural.devices import to_tensor

FIRST_LAYER_GAIN = 8.0
"""Rows have about unit length, so the first layer takes steps this many times as large."""


def list_numbers(starts: NDArray[Any], like: Tensor) -> Tensor:
    """For lists stored end to end, the number of the list that each member belongs to."""
    sizes = to_tensor(np.diff(starts).astype(np.int64), like)
    return torch.repeat_interleave(sizes, output_size=int(starts[-1]))


def densified(rows: Rows, like: Tensor) -> Tensor:
    """The rows as a dense matrix. For a GPU it is filled there, so that no zeros are sent."""
    if like.is_cpu:
        # A copy, because MKL's rounding depends on how an array is aligned in memory.
        return torch.tensor(rows.toarray(), dtype=like.dtype, device=like.device)
    dense, columns = like.new_zeros(rows.shape), to_tensor(rows.indices, like).long()
    dense[list_numbers(rows.indptr, like), columns] = to_tensor(rows.data, like)
    return dense


class Inputs(Protocol):
    """A batch with the same number of rows for each run."""

    def times(self, weights: Tensor) -> Tensor:
        """The product of the rows and the weights, runs × rows × hidden."""
        ...

    def descend(self, weights: Tensor, squares: Tensor, gradient: Tensor, size: Tensor) -> None:
        """Take one step in place, given the loss's gradient with respect to that product."""
        ...


class SparseInputs:
    """Touches only the weights of the features that are present. It trains on a processor only."""

    def __init__(self, rows: Rows, weights: Tensor) -> None:
        self.rows, (runs, capacity, _) = rows, weights.shape
        self.values, self.starts = to_tensor(rows.data, weights), to_tensor(rows.indptr, weights)
        self.features = to_tensor(rows.indices, weights)
        if runs > 1:
            run = list_numbers(rows.indptr[:: rows.shape[0] // runs], weights)
            self.features, self.starts = self.features + run * capacity, self.starts.long()

    def times(self, weights: Tensor) -> Tensor:
        runs, _, hidden = weights.shape
        sums = embedding_bag(
            self.features,
            weights.view(-1, hidden),
            self.starts,
            mode="sum",
            per_sample_weights=self.values,
            include_last_offset=True,
        )
        return sums.view(runs, -1, hidden)

    def descend(self, weights: Tensor, squares: Tensor, gradient: Tensor, size: Tensor) -> None:
        step = weights.numpy(), squares.numpy(), gradient.numpy(), size.numpy() * -FIRST_LAYER_GAIN
        _core.ascend_sparse(self.rows.indptr, self.rows.indices, self.rows.data, step)


class DenseInputs:
    """Uses batched matrix products, which suit dense data and a GPU."""

    def __init__(self, rows: Rows, weights: Tensor) -> None:
        self.width = rows.shape[1]
        self.values = densified(rows, weights).view(len(weights), -1, self.width)

    def times(self, weights: Tensor) -> Tensor:
        return torch.bmm(self.values, weights[:, : self.width])

    def descend(self, weights: Tensor, squares: Tensor, gradient: Tensor, size: Tensor) -> None:
        weights, squares = weights[:, : self.width], squares[:, None, : self.width]
        squares += torch.bmm(gradient.square().mean(2)[:, None], self.values.square())
        scaled = (self.values * squares.rsqrt()).mT
        weights.baddbmm_(scaled, gradient * size, alpha=-FIRST_LAYER_GAIN)


def as_inputs(rows: Rows, weights: Tensor, *, training: bool = False) -> Inputs:
    """The rows in whichever form was measured to be faster. On a GPU, training is always dense."""
    count, width = rows.shape
    if training and not weights.is_cpu:
        return DenseInputs(rows, weights)
    sparse_below = 64 + width / 2 if weights.is_cpu else 0.15 * width
    return (SparseInputs if len(rows.data) < sparse_below * count else DenseInputs)(rows, weights)
