"""The neural agents' settings. They can be made, compared and saved without PyTorch."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from cbhf._support.arguments import choice, count, number
from cbhf._support.extras import needs
from cbhf.agents.protocol import Agent
from cbhf.neural import objectives
from cbhf.neural.objectives import Objective
from cbhf.neural.settings import NeuralRecipe

if TYPE_CHECKING:
    import torch

_PAPER = {"expert_rows": "on-policy", "anneal": None, "barrier": 0.0}


@dataclass(frozen=True, kw_only=True)
class PolicyRecipe(NeuralRecipe):
    """The settings that the four policy agents share, besides those of `NeuralRecipe`.

    A policy agent draws its action from the softmax π of its network's logits.

    Attributes:
        expert_rows: How to learn from an action that an expert chose, and that π therefore did not
            draw. "imitate" copies it if it paid and avoids it if not. "on-policy" treats it as the
            policy's own draw, as the paper does.
        barrier: The weight of the log barrier, −mean ln π(a) over all actions, which keeps every
            action in play (Agarwal et al. 2021).
        network: A `torch.nn.Module` of your own. It maps rows × features to rows × actions of
            logits, or to a pair of logits and values.
        objective: A function of your own from a `Rollout` to the loss of each of its rounds. It
            replaces the agent's objective.
    """

    paper_rounds: ClassVar[int] = 100_000
    expert_rows: Literal["imitate", "on-policy"] = "imitate"
    barrier: float = 0.01
    network: "torch.nn.Module | None" = None
    objective: Objective | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        choice("expert_rows", self.expert_rows, ["imitate", "on-policy"])
        number("barrier", self.barrier, 0)
        if not (self.objective is None or callable(self.objective)):
            raise TypeError(f"objective must be a function, not {self.objective!r:.60}")
        if self.network is not None:
            with needs("torch"):
                from torch.nn import Module
            if not isinstance(self.network, Module):
                raise TypeError(f"network must be a torch.nn.Module, not {self.network!r:.60}")

    def default_objective(self) -> Objective:
        """The objective that the agent uses unless `objective` is given."""
        raise NotImplementedError

    def build(self) -> Agent:
        with needs("torch"):
            from cbhf.neural.policy import LossTerms, PolicyLearner
        objective = self.objective or self.default_objective()
        terms = LossTerms(objective, self.expert_rows == "on-policy", self.barrier)
        return PolicyLearner(self, terms, self.network, getattr(self, "memory", 0))

    def __str__(self) -> str:
        text = super().__str__()
        for name in ("network", "objective"):
            value = getattr(self, name)
            short = getattr(value, "__name__", type(value).__name__)
            text = text.replace(f"{name}={value}", f"{name}={short}")
        return text


@dataclass(frozen=True, kw_only=True)
class PPO(PolicyRecipe):
    """Proximal policy optimisation (Schulman et al. 2017). See also `PolicyRecipe`.

    Attributes:
        clip: The ratio π / π_old is clipped to 1 ± clip.

    >>> str(PPO().paper())
    'ppo:rate=0.005,anneal=None,expert_rows=on-policy,barrier=0.0,clip=0.1'
    """

    name = "ppo"
    paper_settings: ClassVar[Mapping[str, Any]] = {**_PAPER, "rate": 0.005, "clip": 0.1}
    epochs: int = 3
    clip: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        number("clip", self.clip, 0, above=True)

    def default_objective(self) -> Objective:
        return partial(objectives.ppo, clip=self.clip)


@dataclass(frozen=True, kw_only=True)
class PPOLSTM(PPO):
    """PPO whose heads also read an LSTM that runs over the rounds. See also `PPO`.

    Attributes:
        memory: The number of the LSTM's units.
    """

    name = "ppo-lstm"
    paper_settings: ClassVar[Mapping[str, Any]] = {**_PAPER, "rate": 0.001, "clip": 0.1}
    memory: int = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        count("memory", self.memory, 1, 2**12)
        if self.network is not None:
            raise ValueError("network: ppo-lstm is its network, so give your own to ppo")


@dataclass(frozen=True, kw_only=True)
class Reinforce(PolicyRecipe):
    """REINFORCE (Williams 1992), with no baseline. See `PolicyRecipe` for the settings.

    A failure gives it no gradient, so it would never leave an action that has stopped paying. The
    log barrier is what makes it try the others.
    """

    name = "reinforce"
    paper_settings: ClassVar[Mapping[str, Any]] = {**_PAPER, "rate": 0.0002}
    rate: float = 0.015

    def default_objective(self) -> Objective:
        return objectives.reinforce


@dataclass(frozen=True, kw_only=True)
class ActorCritic(PolicyRecipe):
    """REINFORCE with a learned value as its baseline. See `PolicyRecipe` for the settings."""

    name = "actor-critic"
    paper_settings: ClassVar[Mapping[str, Any]] = {**_PAPER, "rate": 0.002}
    rate: float = 0.015

    def default_objective(self) -> Objective:
        return objectives.actor_critic


@dataclass(frozen=True, kw_only=True)
class EENet(NeuralRecipe):
    """EE-Net (Ban et al. 2021). See also `NeuralRecipe`.

    Attributes:
        explorer: The number of hidden units in the exploration network.
        smoothing: Each lesson pulls every action's estimate towards its optimistic start, with this
            weight in all. Otherwise an action that is not played would sink for ever with the rest.
    """

    name = "ee-net"
    paper_settings: ClassVar[Mapping[str, Any]] = {"smoothing": 0.0}
    batch: int = 16
    epochs: int = 2
    explorer: int = 16
    smoothing: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        count("explorer", self.explorer, 1, 2**12)
        number("smoothing", self.smoothing, 0)

    def build(self) -> Agent:
        with needs("torch"):
            from cbhf.neural.ee_net import EENetLearner
        return EENetLearner(self, self.explorer, self.smoothing)


@dataclass(frozen=True, kw_only=True)
class NeuralUCB(NeuralRecipe):
    """NeuralUCB (Zhou et al. 2020), which plays the highest f + nu · σ. See also `NeuralRecipe`.

    Attributes:
        nu: The weight of the uncertainty σ.
        ridge: λ, the prior precision of each weight.
    """

    name = "neural-ucb"
    rate: float = 0.003
    batch: int = 8
    epochs: int = 2
    nu: float = 0.3
    ridge: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        number("nu", self.nu, 0)
        number("ridge", self.ridge, 0, above=True)

    def build(self) -> Agent:
        with needs("torch"):
            from cbhf.neural.neural_ucb import NeuralUCBLearner
        return NeuralUCBLearner(self, self.nu, self.ridge)


@dataclass(frozen=True, kw_only=True)
class NeuralTS(NeuralUCB):
    """NeuralTS (Zhang et al. 2021), which plays the highest draw from N(f, nu² σ²).

    Its settings are those of `NeuralUCB`.
    """

    name = "neural-ts"
    nu: float = 0.2

    def build(self) -> Agent:
        with needs("torch"):
            from cbhf.neural.neural_ucb import NeuralTSLearner
        return NeuralTSLearner(self, self.nu, self.ridge)
