"""Matrix products of stacks, each by the faster of PyTorch's two libraries.

MKL, its usual one, keeps to half-width vectors on AMD's chips. oneDNN uses AVX-512 wherever there
is any, but takes one matrix at a time and about 10 µs to start.
"""

from typing import cast

import torch
from torch import Tensor

ONEDNN_FROM = 3 * 10**6
"""The multiplications from which oneDNN makes up for its start."""

_WIDE = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch._C._has_mkldnn


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """`left @ right + bias` for each run, where the bias is one row. Autograd cannot follow it."""
    runs, inner, columns = right.shape
    large = left.shape[1] * inner * columns >= ONEDNN_FROM
    if large and runs == 1 and _WIDE and left.is_cpu and left.dtype is torch.float32:
        row = None if bias is None else bias.view(-1)
        linear = torch.ops.mkldnn._linear_pointwise.default
        return cast(Tensor, linear(left, right[0].T, row, "none", [], ""))
    return torch.bmm(left, right) if bias is None else torch.baddbmm(bias, left, right)
