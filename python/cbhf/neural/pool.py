"""The learners of a stack's runs, pooled into one for the core to call."""

import copy
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from cbhf.agents.protocol import Arrays, Lessons, as_rows
from cbhf.neural.learner import Learner, alone, require_device
from cbhf.neural.network import Perceptron


def free_bytes(device: str) -> int:
    """A GPU's free memory. For the processor, half of the machine's."""
    require_device(device)
    if device == "cpu":
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


class Pool:
    """Takes over the runs' networks, and gives them back trained."""

    @alone()
    def __init__(
        self,
        learners: Sequence[Learner],
        features: int,
        actions: int,
        device: str,
        progress: Callable[[int], object] | None,
    ) -> None:
        require_device(device)
        self.learners, self.actions = learners, actions
        self.progress = progress or (lambda done: None)
        self.networks = [learner.network for learner in learners]
        self.learner = copy.copy(learners[0])
        self.learner.network = self.stack = Perceptron.stacked(self.networks, features, device)

    def decide(self, arrays: Arrays, round: int) -> NDArray[np.float32]:
        """Runs × rounds × actions: the beliefs, which are also the policies."""
        beliefs, _ = self.learner.assess(as_rows(arrays, 1), None, round)
        return beliefs.reshape(len(self.learners), -1, self.actions)

    def learn(self, columns: dict[str, Any]) -> None:
        """Update every run on its lessons."""
        self.learner.learn(Lessons.from_core(columns, as_rows(columns["rows"], 1), self.actions))

    def lend(self) -> None:
        """Let each run look through its part of the stack, to be scored."""
        for place, learner in enumerate(self.learners):
            learner.network, learner.round = self.stack.run(place), self.learner.round

    @alone()
    def give_back(self) -> None:
        """Leave each run with weights of its own, where its recipe wants them."""
        for place, (learner, network) in enumerate(zip(self.learners, self.networks, strict=True)):
            network.restore(self.stack.run(place).state())
            learner.network = network
