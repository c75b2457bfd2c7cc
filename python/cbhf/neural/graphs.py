"""An update is hundreds of small kernels. As one CUDA graph, it takes a single launch."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor

WARM_UP = 2
"""How often a shape is run plainly first, which sets up the libraries and skips rare shapes."""
MOST_GRAPHS = 32

_capturing = threading.Lock()
"""Captures and replays all touch the device's one random generator."""


class Graphs:
    """Replays jobs that change tensors in place, on the current stream (not the default one)."""

    def __init__(self) -> None:
        self.seen: Counter[Hashable] = Counter()
        self.graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}
        self.memory = torch.cuda.graph_pool_handle()

    def run(self, job: Callable[[], None], arguments: list[Any]) -> None:
        """Do `job`, given all that it reads and that may differ from call to call."""
        tensors = [item for item in arguments if isinstance(item, Tensor)]
        key = tuple(item.shape if isinstance(item, Tensor) else item for item in arguments)
        if key in self.graphs:
            for kept, tensor in zip(self.graphs[key][1], tensors, strict=True):
                kept.copy_(tensor)
        elif self.seen[key] < WARM_UP or len(self.graphs) >= MOST_GRAPHS:
            self.seen[key] += 1
            return job()
        else:
            graph = torch.cuda.CUDAGraph()
            with _capturing:
                graph.capture_begin(self.memory, capture_error_mode="thread_local")
                try:
                    job()
                finally:
                    graph.capture_end()
            self.graphs[key] = graph, tensors
        with _capturing:
            self.graphs[key][0].replay()
