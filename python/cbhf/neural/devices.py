"""Moving arrays to and from PyTorch's device, and the settings under which PyTorch runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
    """The free memory of a GPU."""
    require_device(device)
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


def to_tensor(array: NDArray[Any], like: Tensor) -> Tensor:
    """The array on the device of `like`, and in its precision if it holds real numbers."""
    if array.dtype.kind == "f":
        array = array.astype(np.float32 if like.dtype is torch.float32 else np.float64, copy=False)
    tensor = torch.from_numpy(array)
    # A copy from memory that is not pinned would wait for all the kernels queued before it.
    return tensor if like.is_cpu else tensor.pin_memory().to(like.device, non_blocking=True)


def to_array(outputs: Tensor) -> NDArray[Any]:
    """Runs × rows × columns as a float32 matrix on the host, one run's rows after another's."""
    if not outputs.is_cpu:
        pinned = torch.empty(outputs.shape, dtype=torch.float32, pin_memory=True)
        outputs = pinned.copy_(outputs.float())
    return np.ascontiguousarray(outputs.numpy(), np.float32).reshape(-1, outputs.shape[-1])


@contextmanager
def isolated() -> Iterator[None]:
    """Run PyTorch on one thread, with autograd and in full precision, whatever the caller has set.

    Our matrix products are too small to gain from several threads. With one, results do not depend
    on the number of cores, and a forked child cannot hang in OpenMP's thread pool.
    """
    with ExitStack() as stack:
        if (threads := torch.get_num_threads()) > 1:
            torch.set_num_threads(1)
            stack.callback(torch.set_num_threads, threads)
        if torch.is_inference_mode_enabled() or not torch.is_grad_enabled():
            stack.enter_context(torch.inference_mode(False))
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        yield
