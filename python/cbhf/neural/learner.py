"""The part of the `Agent` protocol that all the neural agents share."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cbhf.agents.protocol import Lessons, Rows
from cbhf.neural.devices import isolated, require_device, to_array, to_tensor
from cbhf.neural.masks import Mask
from cbhf.neural.network import LossGradient, Network
from cbhf.neural.settings import NeuralRecipe
from cbhf.neural.steps import step_size
from cbhf.states import State

RESTART_DUE = -1
"""Stands in place of a run's count of steps when it must restart before its next step."""
MIN_LESSONS_TO_RESTART = 500
"""A network with fewer lessons still takes large steps, and would only lose by restarting."""
MAX_OUTPUT = 1e15
"""Larger outputs overflow the sums of squared gradients, after which nothing is learned."""


class Learner:
    """A neural agent. If its network is a stack, it serves all the runs of the stack at once.

    Rows and lessons then come as one run's after another's, equally many for each run.

    Attributes:
        round: The latest round that was decided.
        diverged: In a stack, the error of each run that has diverged, by its place. The other runs
            go on. Outside a stack it is None, and the error is raised.
    """

    batched = True

    def __init__(self, recipe: NeuralRecipe) -> None:
        require_device(recipe.device)
        self.recipe, self.window, self.passes = recipe, recipe.batch, recipe.passes
        self.scaling: str | None = recipe.scaling
        self.round = 0
        self.diverged: dict[int, ValueError] | None = None

    def new_network(self, seed: int) -> Network:
        """The network of one run, before it has any actions."""
        raise NotImplementedError

    def distributions(self, rows: Rows, allowed: Mask, deciding: bool) -> tuple[Tensor, Tensor]:
        """The belief and the policy, each runs × rows × actions."""
        raise NotImplementedError

    def loss_gradient(self, lessons: Lessons) -> LossGradient:
        """The gradient of the loss on these lessons, as a function of the network's outputs."""
        raise NotImplementedError

    def train(self, lessons: Lessons, sizes: Tensor) -> None:
        """Take one step of each size on these lessons."""
        self.network.train(lessons.rows, self.loss_gradient(lessons), sizes)

    def checked(self, outputs: Tensor) -> Tensor:
        """The network's outputs, with zeros for any run of a stack that has diverged."""
        if torch.linalg.vector_norm(outputs).item() < MAX_OUTPUT:
            return outputs
        where = f"agent {self.recipe.name} diverged by round {self.round}"
        error = ValueError(f"{where}: its outputs have blown up. Try a lower rate")
        if self.diverged is None:
            raise error
        sound = torch.linalg.vector_norm(outputs, dim=(1, 2), keepdim=True) < MAX_OUTPUT
        for place in np.flatnonzero(~sound.cpu().numpy()):
            self.diverged.setdefault(int(place), error)
        return outputs.where(sound, 0)

    @isolated()
    def start(self, seed: int) -> None:
        self.network = self.new_network(seed)

    @isolated()
    def set_actions(self, count: int) -> None:
        self.network.set_actions(count)

    @isolated()
    def scores(self, rows: Rows) -> NDArray[Any]:
        return to_array(self.checked(self.network(rows, deciding=False)))

    @isolated()
    def assess(
        self, rows: Rows, allowed: Mask, round: int | None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        if round is not None:
            self.round = round
            if round % self.window == 0:
                self.network.begin_window()
        belief, policy = self.distributions(rows, allowed, round is not None)
        table = to_array(belief)
        return table, table if policy is belief else to_array(policy)

    @isolated()
    def learn(self, lessons: Lessons) -> None:
        recipe, network = self.recipe, self.network
        # `fit` comes back to its rows in later passes, which is better than repeating a batch.
        epochs = recipe.epochs if np.count_nonzero(lessons.round >= 0) else 1
        # In a stack, a run with nothing to learn is given blank lessons, and takes no step.
        not_blank = (lessons.action >= 0) | (lessons.credence >= 0)
        has_lessons = not_blank.reshape(len(network.steps), 1, -1)[..., :1]
        for place in (has_lessons & (network.steps == RESTART_DUE)).nonzero()[0]:
            network.run(place).restart()
        counts = network.steps + np.arange(1.0, epochs + 1).reshape(-1, 1, 1, 1) * has_lessons
        sizes = step_size(recipe.rate, recipe.anneal, np.maximum(counts, 0))
        self.train(lessons, to_tensor(sizes, network.like))
        network.steps[:] = counts[-1]

    def unsettle(self) -> None:
        recipe, steps = self.recipe, self.network.steps
        lessons = steps.item() / recipe.epochs * recipe.batch
        if recipe.anneal is not None and lessons >= MIN_LESSONS_TO_RESTART:
            # The restart waits for `learn`, because in a stack this thread may not touch tensors.
            steps[:] = RESTART_DUE

    @isolated()
    def state(self) -> State:
        arrays = {name: t.detach().cpu().numpy() for name, t in self.network.state().items()}
        return {**arrays, "round": self.round}

    @isolated()
    def restore(self, state: State) -> None:
        self.round = state.pop("round")
        self.network.restore({name: torch.from_numpy(array) for name, array in state.items()})
