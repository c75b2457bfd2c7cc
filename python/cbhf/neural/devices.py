"""Where PyTorch's work is done: on which device, on which thread and in which mode."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def require_device(device: str) -> None:
    """Refuse a CUDA device that this machine lacks."""
    found = torch.device(device)
    if found.type == "cuda" and (found.index or 0) >= (count := torch.cuda.device_count()):
        raise ValueError(f"device {device}: PyTorch finds {count} CUDA devices here")


def free_bytes(device: str) -> int:
    """A GPU's free memory."""
    require_device(device)
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


def send(array: NDArray[Any], like: Tensor) -> Tensor:
    """The array on the device of `like`, and of its precision if it holds real numbers."""
    if array.dtype.kind == "f":
        array = array.astype(np.float32 if like.dtype is torch.float32 else np.float64, copy=False)
    tensor = torch.from_numpy(array)
    # A copy from memory that is not pinned would wait for the kernels before it.
    return tensor if like.is_cpu else tensor.pin_memory().to(like.device, non_blocking=True)


def fetch(outputs: Tensor) -> NDArray[Any]:
    """One run's rows after another's, in single precision on the host."""
    if not outputs.is_cpu:
        pinned = torch.empty(outputs.shape, dtype=torch.float32, pin_memory=True)
        outputs = pinned.copy_(outputs.float())
    return np.ascontiguousarray(outputs.numpy(), np.float32).reshape(-1, outputs.shape[-1])


@contextmanager
def alone(*, autograd: bool = True) -> Iterator[None]:
    """Run PyTorch on this thread only, in full precision, whatever the caller has set.

    The products are too small to share out, results then do not depend on the number of cores,
    and OpenMP's threads would hang in a forked child. Without autograd, every call is a little
    cheaper, but the tensors that are made can be changed only in the same mode.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        usual = autograd and torch.is_grad_enabled() and not torch.is_inference_mode_enabled()
        mode = nullcontext() if usual else torch.inference_mode(not autograd)
        with mode, torch._C._DisableAutocast():
            yield
    finally:
        torch.set_num_threads(threads)
