"""A neural agent as the bandit sees it. With a stack of networks, it serves all their runs."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cbhf.agents.protocol import Lessons, Rows
from cbhf.neural.devices import alone, fetch, require_device, send
from cbhf.neural.network import Network, Slope
from cbhf.neural.recipes import NeuralRecipe
from cbhf.neural.steps import step_size
from cbhf.neural.tables import Mask
from cbhf.states import State

UNSETTLED = -1
"""The count of steps of a run that is to be loosened before its next one."""
SETTLED = 500
"""A network with fewer lessons than this is still pliable, and loses by starting again."""
DIVERGED = 1e15
"""Outputs this large overflow the sums of squares, after which nothing is learned."""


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

    def scores(self, rows: Rows) -> NDArray[Any]:
        with alone(autograd=self.network.autograd):
            return fetch(self.checked(self.network(rows, deciding=False)))

    def assess(
        self, rows: Rows, allowed: Mask, round: int | None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        with alone(autograd=self.network.autograd):
            if round is not None:
                self.round = round
                if round % self.window == 0:
                    self.network.begin_window()
            belief, policy = self.distributions(rows, allowed, round is not None)
            table = fetch(belief)
            return table, table if policy is belief else fetch(policy)

    def learn(self, lessons: Lessons) -> None:
        recipe, network = self.recipe, self.network
        # `fit` comes back to its rows in later passes, which beats repeating a batch at once.
        epochs = recipe.epochs if np.count_nonzero(lessons.round >= 0) else 1
        # A run of a stack that has nothing to learn is given blank lessons.
        given = (lessons.action >= 0) | (lessons.credence >= 0)
        taught = given.reshape(len(network.steps), 1, -1)[..., :1]
        with alone(autograd=network.autograd):
            for place in (taught & (network.steps == UNSETTLED)).nonzero()[0]:
                network.run(place).loosen()
            counts = network.steps + np.arange(1.0, epochs + 1).reshape(-1, 1, 1, 1) * taught
            sizes = step_size(recipe.rate, recipe.anneal, np.maximum(counts, 0))
            self.train(lessons, send(sizes, network.like))
        network.steps[:] = counts[-1]

    def unsettle(self) -> None:
        recipe, steps = self.recipe, self.network.steps
        if recipe.anneal is not None and steps.item() / recipe.epochs * recipe.batch >= SETTLED:
            # Only noted: in a stack, this is not the thread that may touch the tensors.
            steps[:] = UNSETTLED

    @alone()
    def state(self) -> State:
        arrays = {name: t.detach().cpu().numpy() for name, t in self.network.state().items()}
        return {**arrays, "round": self.round}

    @alone()
    def restore(self, state: State) -> None:
        self.round = state.pop("round")
        self.network.restore({name: torch.from_numpy(array) for name, array in state.items()})
