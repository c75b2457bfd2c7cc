"""A neural agent as the bandit sees it. With a stack of networks, it serves all their runs."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cbhf.agents.protocol import Lessons, Lists, Rows
from cbhf.neural.inputs import send
from cbhf.neural.network import Network, Slope
from cbhf.neural.recipes import NeuralRecipe
from cbhf.neural.steps import step_size
from cbhf.states import State

Mask: TypeAlias = NDArray[np.bool_] | None

DIVERGED = 1e15
"""Outputs this large overflow the sums of squares, after which nothing is learned."""


def require_device(device: str) -> None:
    """Refuse a CUDA device that this machine lacks."""
    found = torch.device(device)
    if found.type == "cuda" and (found.index or 0) >= (count := torch.cuda.device_count()):
        raise ValueError(f"device {device}: PyTorch finds {count} CUDA devices here")


@contextmanager
def alone() -> Iterator[None]:
    """Run PyTorch on this thread only, with gradients on, whatever the caller has set.

    The products are too small to share out, results then do not depend on the number of cores,
    and OpenMP's threads would hang in a forked child.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        usual = torch.is_grad_enabled() and not torch.is_inference_mode_enabled()
        with nullcontext() if usual else torch.inference_mode(False):
            yield
    finally:
        torch.set_num_threads(threads)


def masked(logits: Tensor, allowed: Mask) -> Tensor:
    """The logits, so low where an action is not allowed that its probability is 0."""
    if allowed is None:
        return logits
    return logits.masked_fill(send(~allowed, logits).view(logits.shape), -1e30)


def spread(lists: Lists, actions: int, like: Tensor) -> Tensor:
    """Runs × lessons × actions: 1 for each member of a lesson's list."""
    starts, members = lists
    table = like.new_zeros(len(starts) - 1, actions)
    places = np.repeat(np.arange(len(table)) * actions, starts[1:] - starts[:-1]) + members
    table.view(-1).index_fill_(0, send(places, like), 1)
    return table.view(len(like), -1, actions)


def successes(lessons: Lessons) -> NDArray[np.float64]:
    """The rewards with a failure at 0 and a success at 1; 0 without an outcome."""
    return np.where(lessons.action >= 0, np.minimum(np.maximum(lessons.success, -10), 10), 0)


class Learner:
    """The part of `cbhf.agents.Agent` that all the neural agents share.

    Where the network is a stack, rows and lessons come as one run's after another's, equally many.
    """

    batched = True

    def __init__(self, recipe: NeuralRecipe) -> None:
        require_device(recipe.device)
        self.recipe, self.window, self.passes = recipe, recipe.batch, recipe.passes
        self.scaling: str | None = recipe.scaling
        self.round = 0
        """The last round decided."""

    def fresh_network(self, seed: int) -> Network:
        """The network of one run, before it has any actions."""
        raise NotImplementedError

    def distributions(self, rows: Rows, allowed: Mask, deciding: bool) -> tuple[Tensor, Tensor]:
        """The belief and the policy, each runs × rows × actions."""
        raise NotImplementedError

    def slope(self, lessons: Lessons) -> Slope:
        """The gradient of what an update on these lessons should raise."""
        raise NotImplementedError

    def train(self, lessons: Lessons, sizes: Tensor) -> None:
        """Take a step of each size on these lessons."""
        self.network.train(lessons.rows, self.slope(lessons), sizes)

    def checked(self, outputs: Tensor) -> Tensor:
        """The network's outputs, unless training has diverged."""
        if not torch.linalg.vector_norm(outputs).item() < DIVERGED:
            where = f"agent {self.recipe.name} diverged by round {self.round}"
            raise ValueError(f"{where}: its outputs have blown up. Try a lower rate")
        return outputs

    @alone()
    def start(self, seed: int) -> None:
        self.network = self.fresh_network(seed)
        if getattr(self.recipe, "network", None) is not None:
            # A module of the user's must find each feature in its own column.
            self.scaling, self.features = None, getattr(self.network, "features", None)

    @alone()
    def set_actions(self, count: int) -> None:
        self.network.set_actions(count)

    @alone()
    def scores(self, rows: Rows) -> NDArray[Any]:
        return _table(self.checked(self.network(rows, deciding=False)))

    @alone()
    def assess(
        self, rows: Rows, allowed: Mask, round: int | None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        if round is not None:
            self.round = round
            if round % self.window == 0:
                self.network.begin_window()
        belief, policy = self.distributions(rows, allowed, round is not None)
        table = _table(belief)
        return table, table if policy is belief else _table(policy)

    @alone()
    def learn(self, lessons: Lessons) -> None:
        recipe, steps = self.recipe, self.network.steps
        # `fit` comes back to its rows in later passes, which beats repeating a batch at once.
        epochs = recipe.epochs if lessons.round.max() >= 0 else 1
        given = (lessons.action >= 0) | ~np.isnan(lessons.credence)
        taken = given.reshape(1, len(steps), -1).any(2) * np.arange(1.0, epochs + 1)[:, None]
        counts = steps + send(taken, steps)[..., None, None]
        self.train(lessons, step_size(recipe.rate, recipe.anneal, counts))
        steps.copy_(counts[-1])

    @alone()
    def state(self) -> State:
        arrays = {name: t.detach().cpu().numpy() for name, t in self.network.state().items()}
        return {**arrays, "round": self.round}

    @alone()
    def restore(self, state: State) -> None:
        self.round = state.pop("round")
        self.network.restore({name: torch.from_numpy(array) for name, array in state.items()})


def _table(outputs: Tensor) -> NDArray[Any]:
    outputs = outputs.flatten(0, 1).float().contiguous()
    if not outputs.is_cpu:
        outputs = torch.empty(outputs.shape, dtype=outputs.dtype, pin_memory=True).copy_(outputs)
    return outputs.numpy()
