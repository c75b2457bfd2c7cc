"""The agents of a stack's runs, joined into one for the core to call."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch

from cbhf._parts.adapters import Arrays, Table, as_rows
from cbhf.agents.protocol import Lessons
from cbhf.neural.devices import isolated, require_device
from cbhf.neural.graphs import Graphs
from cbhf.neural.learner import Learner
from cbhf.neural.perceptron import Perceptron


class StackedAgent:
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
        for learner in (self.learner, *learners):
            learner.diverged = {}

    def decide(self, arrays: Arrays, round: int) -> Table:
        """The beliefs, which are also the policies, of one run after another."""
        return self.learner.assess(as_rows(arrays, self.width), None, round)[0]

    def learn(self, columns: dict[str, Any]) -> None:
        """Update every run on its lessons."""
        rows = as_rows(columns["rows"], self.width)
        self.learner.learn(Lessons.from_core(columns, rows, self.actions))

    def lend(self) -> None:
        """Give each run's own agent a view of its part of the stack, to read from any thread."""
        if self.stack.like.is_cuda:
            torch.cuda.current_stream().synchronize()
        for place, learner in enumerate(self.learners):
            learner.network, learner.round = self.stack.run(place), self.learner.round

    def look(self, place: int, arrays: Arrays, beliefs: bool) -> tuple[Table, Table | None]:
        """One run's scores for these rows, and its beliefs if they are wanted."""
        learner, rows = self.learners[place], as_rows(arrays, self.width)
        return learner.scores(rows), learner.assess(rows, None, None)[0] if beliefs else None

    def error(self, place: int) -> ValueError | None:
        """The error of a run that diverged, whether that showed in play or on held-out rows."""
        in_play, held_out = self.learner.diverged or {}, self.learners[place].diverged or {}
        return in_play.get(place) or held_out.get(0)


@contextmanager
def stacked(
    learners: Sequence[Learner],
    features: int,
    actions: int,
    device: str,
    progress: Callable[[int], object],
) -> Iterator[StackedAgent]:
    """Move the learners' networks to `device` as one stack, and give them back trained."""
    require_device(device)
    networks = [learner.network for learner in learners]
    on_gpu = device != "cpu"
    stream = torch.cuda.stream(torch.cuda.Stream(device)) if on_gpu else nullcontext()  # type: ignore[no-untyped-call]
    # A graph is captured on one thread, so autograd must not hand work to threads of its own.
    with isolated(), stream, torch.autograd.set_multithreading_enabled(False):
        stack = Perceptron.stacked(networks, features, device)
        stack.graphs = Graphs() if on_gpu else None
        agent = StackedAgent(learners, stack, actions, progress)
        agent.lend()
        yield agent
        for place, (learner, network) in enumerate(zip(learners, networks, strict=True)):
            network.restore(stack.run(place).state())
            learner.network, learner.diverged = network, None
