"""The settings of the baselines that share LinUCB's ridge regression, and explore in other ways."""

from dataclasses import dataclass

from cbhf._support.arguments import count, number
from cbhf.agents.linear import LinUCB
from cbhf.agents.recipe import AgentRecipe


@dataclass(frozen=True, kw_only=True)
class RidgeRecipe(AgentRecipe):
    """The settings of the regression, which are those of `LinUCB`.

    Attributes:
        ridge: The weight of the L2 penalty.
        scale: Whether contexts are scaled to unit length, and rewards to about 0 and 1.
        memory_mb: The memory that the model may take.
    """

    ridge: float = LinUCB.ridge
    scale: bool = LinUCB.scale
    memory_mb: float = LinUCB.memory_mb

    def __post_init__(self) -> None:
        LinUCB(ridge=self.ridge, scale=self.scale, memory_mb=self.memory_mb)


@dataclass(frozen=True, kw_only=True)
class EpsilonGreedy(RidgeRecipe):
    """Plays the action with the highest predicted reward, but now and then a random one.

    Attributes:
        epsilon: The share of plays that are drawn uniformly.
    """

    name = "epsilon-greedy"
    epsilon: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        number("epsilon", self.epsilon, 0, 1)


@dataclass(frozen=True, kw_only=True)
class LinTS(RidgeRecipe):
    """Linear Thompson sampling (Agrawal and Goyal 2013).

    It plays the best action under weights drawn from N(A⁻¹b, alpha² A⁻¹), for each action apart.

    Attributes:
        alpha: The scale of the posterior, as a share of a success's reward less a failure's.
        samples: The number of draws whose votes are the policy's probabilities.
    """

    name = "lints"
    alpha: float = 0.25
    samples: int = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        number("alpha", self.alpha, 0, 1e6, above=True)
        count("samples", self.samples, 1, 1_000_000)


@dataclass(frozen=True, kw_only=True)
class SquareCB(RidgeRecipe):
    """SquareCB (Foster and Rakhlin 2020).

    Of K actions, one whose predicted reward is Δ below the best is played with probability
    1 / (K + γ Δ). Δ is a share of a success's reward less a failure's.

    Attributes:
        gamma: After t examples, γ = gamma · √(K t). A larger value explores less.
    """

    name = "squarecb"
    gamma: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        number("gamma", self.gamma, 0, 1e12)
