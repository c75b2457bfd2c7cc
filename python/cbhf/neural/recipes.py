"""The settings of the neural agents. They can be made, compared and saved without PyTorch."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from cbhf._support.arguments import choice, count, number
from cbhf._support.extras import needs
from cbhf.agents.protocol import Agent
from cbhf.agents.recipe import AgentRecipe

if TYPE_CHECKING:
    import torch


def check_device(device: object) -> None:
    """Refuse what is not the name of a processor or of a CUDA device."""
    if not isinstance(device, str) or not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise ValueError(f"device must be cpu, cuda or cuda:N, not {device!r}")


@dataclass(frozen=True, kw_only=True)
class NeuralRecipe(AgentRecipe):
    """What all the neural agents share.

    The network has `hidden` units. It is frozen for `batch` rounds, and then takes `epochs` steps
    on their lessons. Steps start at size `rate` and shrink as 1/√(1 + steps/`anneal`), or stay as
    they are with `anneal=None`. `fit` goes through its rows `passes` times.
    """

    hidden: int = 256
    rate: float = 0.01
    anneal: float | None = 10.0
    batch: int = 32
    epochs: int = 1
    passes: int = 4
    scaling: Literal["running", "unit", "none"] = "running"
    device: str = "cpu"
    dtype: Literal["float32", "float64"] = "float32"

    def __post_init__(self) -> None:
        for name in ("hidden", "batch", "epochs", "passes"):
            count(name, getattr(self, name), 1, 2**16)
        number("rate", self.rate, 0, above=True)
        if self.anneal is not None:
            number("anneal", self.anneal, 0, above=True)
        choice("scaling", self.scaling, ["running", "unit", "none"])
        choice("dtype", self.dtype, ["float32", "float64"])
        check_device(self.device)


@dataclass(frozen=True, kw_only=True)
class PolicyRecipe(NeuralRecipe):
    """What the four policy agents share. They draw their action from the network's softmax.

    An action that an expert chose was not drawn from the policy. With `expert_rows="imitate"` it
    is copied as far as it paid; with "on-policy" it is treated as the policy's own draw.
    `network` is a `torch.nn.Module` of your own, from rows × features to rows × actions of logits,
    or to a pair of logits and values.
    """

    paper_rounds: ClassVar[int] = 100_000
    expert_rows: Literal["imitate", "on-policy"] = "imitate"
    network: "torch.nn.Module | None" = None

    def __post_init__(self) -> None:
        super().__post_init__()
        choice("expert_rows", self.expert_rows, ["imitate", "on-policy"])
        if self.network is not None:
            with needs("torch"):
                from torch.nn import Module
            if not isinstance(self.network, Module):
                raise TypeError(f"network must be a torch.nn.Module, not {self.network!r:.60}")

    def build(self) -> Agent:
        with needs("torch"):
            from cbhf.neural.policy import PolicyLearner
        return PolicyLearner(self)

    def __str__(self) -> str:
        own = f"network={type(self.network).__name__}"
        return super().__str__().replace(f"network={self.network}", own)


_PAPER = {"expert_rows": "on-policy", "anneal": None}


@dataclass(frozen=True, kw_only=True)
class PPO(PolicyRecipe):
    """Proximal policy optimisation (Schulman et al. 2017), with ratios clipped to 1 ± `clip`.

    >>> str(PPO().paper())
    'ppo:rate=0.005,anneal=None,expert_rows=on-policy,clip=0.1'
    """

    name = "ppo"
    paper_settings: ClassVar[Mapping[str, Any]] = {**_PAPER, "rate": 0.005, "clip": 0.1}
    epochs: int = 3
    clip: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        number("clip", self.clip, 0, above=True)


@dataclass(frozen=True, kw_only=True)
class PPOLSTM(PPO):
    """PPO whose heads also read an LSTM of `memory` units, which runs over the rounds."""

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
    """REINFORCE (Williams 1992): the gradient of reward × log probability, with no critic."""

    name = "reinforce"
    rate: float = 0.015
    paper_settings: ClassVar[Mapping[str, Any]] = {**_PAPER, "rate": 0.0002}


@dataclass(frozen=True, kw_only=True)
class ActorCritic(PolicyRecipe):
    """One-step actor-critic: REINFORCE on the reward less a learned value of the context."""

    name = "actor-critic"
    rate: float = 0.015
    paper_settings: ClassVar[Mapping[str, Any]] = {**_PAPER, "rate": 0.002}


@dataclass(frozen=True, kw_only=True)
class EENet(NeuralRecipe):
    """EE-Net (Ban et al. 2021), whose exploration network has `explorer` hidden units."""

    name = "ee-net"
    batch: int = 16
    epochs: int = 2
    explorer: int = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        count("explorer", self.explorer, 1, 2**12)

    def build(self) -> Agent:
        with needs("torch"):
            from cbhf.neural.ee_net import EENetLearner
        return EENetLearner(self)
