"""An update is hundreds of small kernels, and a graph launches them once."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor

WARM_UP = 2
"""Updates of one shape run this often before it is captured, which also initialises cuBLAS."""
MAX_GRAPHS = 32
"""Updates of further shapes run without a graph, so the memory of the graphs is bounded."""

_capturing = threading.Lock()
"""Captures and replays all use the device's one random generator, so they take turns."""


class Graphs:
    """Replays jobs that change tensors in place, on the current stream (not the default one)."""

    def __init__(self) -> None:
        self.seen: Counter[Hashable] = Counter()
        self.graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}
        self.memory = torch.cuda.graph_pool_handle()

    def run(self, job: Callable[[], None], arguments: list[Any]) -> None:
        """Run `job`. `arguments` must list everything it reads that can differ between calls."""
        tensors = [item for item in arguments if isinstance(item, Tensor)]
        key = tuple(item.shape if isinstance(item, Tensor) else item for item in arguments)
        if key in self.graphs:
            for kept, tensor in zip(self.graphs[key][1], tensors, strict=True):
                kept.copy_(tensor)
        elif self.seen[key] < WARM_UP or len(self.graphs) >= MAX_GRAPHS:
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
