"""The settings of the classic linear agents: LinUCB, bootstrapped Thompson sampling and TAMER."""

from dataclasses import dataclass
from types import MappingProxyType

from cbhf._support.arguments import count, number
from cbhf.agents.recipe import AgentRecipe


@dataclass(frozen=True, kw_only=True)
class LinUCB(AgentRecipe):
    """Disjoint LinUCB (Li et al., 2010), solved exactly.

    With z = [x, 1], each action has A = ridge·I + Σzzᵀ and b = Σrz over its observations. The
    score is zᵀA⁻¹b, and the largest zᵀA⁻¹b + alpha·√(zᵀA⁻¹z) is played, so `alpha` is in the
    reward's units. `scale` brings x to unit length and, while `alpha` is left at 1, plays rewards
    of another size or offset as if they were 0 and 1. A lesson that would take the model past
    `memory_mb` raises `MemoryError`; `DiagonalLinUCB` serves there.

    >>> import cbhf
    >>> bandit = cbhf.Bandit(2, agent=LinUCB(scale=False), gate="never")
    >>> bandit.reward(bandit.decide([2.0]), 3.0, played=0)
    >>> bandit.scores([2.0]).tolist()  # 3 zᵀz / (1 + zᵀz), and nothing yet
    [2.5, 0.0]
    """

    name = "linucb"
    paper_settings = MappingProxyType({"alpha": 0.1})
    alpha: float = 1.0
    ridge: float = 1.0
    scale: bool = True
    memory_mb: float = 2000

    def __post_init__(self) -> None:
        number("alpha", self.alpha, 0, 1e37)
        number("ridge", self.ridge, 1e-12, 1e37)
        number("memory_mb", self.memory_mb, 0, above=True)
        if not isinstance(self.scale, bool):
            raise TypeError(f"scale must be True or False, not {self.scale!r}")


@dataclass(frozen=True, kw_only=True)
class DiagonalLinUCB(LinUCB):
    """LinUCB that keeps only the diagonal of each A.

    It is an approximation, whose time and memory do not grow with the observations.
    """

    name = "diagonal-linucb"


@dataclass(frozen=True, kw_only=True)
class BootstrapTS(AgentRecipe):
    """Thompson sampling with the online bootstrap (Eckles and Kaptein, 2014).

    Each of the `replicates` is a logistic regression for every action, with adaptive steps of base
    size `rate`, and learns each lesson with its own random weight. A round draws one and plays its
    best action. `optimism` is the prior in favour of actions that have hardly been tried.
    """

    name = "bootstrap-ts"
    replicates: int = 10
    rate: float = 3.0
    optimism: float = 4.0

    def __post_init__(self) -> None:
        count("replicates", self.replicates, 1, 1000)
        number("rate", self.rate, 0, 1000, above=True)
        number("optimism", self.optimism, 0, 1000)


@dataclass(frozen=True, kw_only=True)
class Tamer(AgentRecipe):
    """TAMER (Knox and Stone, 2009): it regresses the expert's approval beside the reward.

    Each is a logistic regression for every action, with adaptive steps of base size `rate`, and
    the action with the highest mean log-odds is played. The paper's baseline is this agent with
    `gate="always"`, `feedback="rm"` and `expert=1.0`.
    """

    name = "tamer"
    rate: float = 3.0

    def __post_init__(self) -> None:
        number("rate", self.rate, 0, 1000, above=True)
