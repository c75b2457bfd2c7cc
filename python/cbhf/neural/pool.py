"""The learners of a stack's runs, pooled into one for the core to call."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch

from cbhf._parts.adapters import Arrays, Table, as_rows
from cbhf.agents.protocol import Lessons
from cbhf.neural.devices import alone, require_device
from cbhf.neural.graphs import Graphs
from cbhf.neural.learner import Learner
from cbhf.neural.perceptron import Perceptron


class Pool:
    """What `_core.simulate_stack` calls in place of each run's own agent."""

    def __init__(
        self,
        learners: Sequence[Learner],
        stack: Perceptron,
        actions: int,
        progress: Callable[[int], object],
    ) -> None:
        self.learners, self.actions, self.progress = learners, actions, progress
        self.learner = copy.copy(learners[0])
        self.learner.network = self.stack = stack
        self.width = stack.tensors["first"].shape[1]

    def decide(self, arrays: Arrays, round: int) -> Table:
        """The beliefs, which are also the policies, of one run after another."""
        return self.learner.assess(as_rows(arrays, self.width), None, round)[0]

    def learn(self, columns: dict[str, Any]) -> None:
        """Update every run on its lessons."""
        rows = as_rows(columns["rows"], self.width)
        self.learner.learn(Lessons.from_core(columns, rows, self.actions))

    def lend(self) -> None:
        """Let each run's own agent look through its part of the stack, from any thread."""
        if self.stack.like.is_cuda:
            torch.cuda.current_stream().synchronize()
        for place, learner in enumerate(self.learners):
            learner.network, learner.round = self.stack.run(place), self.learner.round

    def look(self, place: int, arrays: Arrays, beliefs: bool) -> tuple[Table, Table | None]:
        """One run's scores for these rows, and its beliefs if they are wanted."""
        learner, rows = self.learners[place], as_rows(arrays, self.width)
        return learner.scores(rows), learner.assess(rows, None, None)[0] if beliefs else None


@contextmanager
def pooled(
    learners: Sequence[Learner],
    features: int,
    actions: int,
    device: str,
    progress: Callable[[int], object],
) -> Iterator[Pool]:
    """Take the learners' networks to `device` as one stack, and give them back trained."""
    require_device(device)
    networks = [learner.network for learner in learners]
    on_gpu = device != "cpu"
    own = torch.cuda.Stream(device) if on_gpu else None  # type: ignore[no-untyped-call]
    stream = torch.cuda.stream(own) if on_gpu else nullcontext()
    # A graph is captured on one thread, so autograd must not hand work to its own.
    with alone(), stream, torch.autograd.set_multithreading_enabled(False):
        stack = Perceptron.stacked(networks, features, device)
        stack.graphs = Graphs() if on_gpu else None
        pool = Pool(learners, stack, actions, progress)
        pool.lend()
        yield pool
        for place, (learner, network) in enumerate(zip(learners, networks, strict=True)):
            network.restore(stack.run(place).state())
            learner.network = network
