"""The settings of the classic linear agents: LinUCB, bootstrapped Thompson sampling and TAMER."""

from dataclasses import dataclass
from types import MappingProxyType

from cbhf._support.arguments import count, number
from cbhf.agents.recipe import MEMORY_MB, AgentRecipe


@dataclass(frozen=True, kw_only=True)
class LinUCB(AgentRecipe):
    """Disjoint LinUCB (Li et al., 2010), solved exactly.

    Each action has a ridge regression of its reward r on z = [x, 1], where x is the context. Over
    the action's observations, A = ridge·I + Σzzᵀ and b = Σrz. Its score is zᵀA⁻¹b, and the action
    with the largest upper confidence bound, zᵀA⁻¹b + alpha·√(zᵀA⁻¹z), is played.

    Args:
        alpha: How much it explores, in the units of the reward. While this is left at 1 and `scale`
            is on, it adapts to rewards of any size, as if they were 0 and 1.
        ridge: The penalty on the size of the coefficients.
        scale: Whether each context is brought to unit length.
        memory_mb: The memory that the model may take. At this size it goes on learning, but no
            longer exactly, and `stats()["memory_full"]` is true.

    >>> import cbhf
    >>> bandit = cbhf.Bandit(2, agent=LinUCB(scale=False), gate="never")
    >>> bandit.reward(bandit.decide([2.0]), 3.0, played=0)
    >>> bandit.scores([2.0]).tolist()  # 3 zᵀz / (1 + zᵀz), and 0 for the untried action
    [2.5, 0.0]
    """

    name = "linucb"
    paper_settings = MappingProxyType({"alpha": 0.1})
    alpha: float = 1.0
    ridge: float = 1.0
    scale: bool = True
    memory_mb: float = MEMORY_MB

    def __post_init__(self) -> None:
        number("alpha", self.alpha, 0, 1e37)
        number("ridge", self.ridge, 1e-12, 1e37)
        number("memory_mb", self.memory_mb, 0, above=True)
        if not isinstance(self.scale, bool):
            raise TypeError(f"scale must be True or False, not {self.scale!r}")


@dataclass(frozen=True, kw_only=True)
class DiagonalLinUCB(LinUCB):
    """An approximation of LinUCB that keeps only the diagonal of each matrix A.

    Its time and memory do not grow with the number of observations. It ignores the correlations
    between features, so it suits sparse data such as text.

    Args:
        alpha: How much it explores, as for `LinUCB`.
        ridge: The penalty on the size of the coefficients.
        scale: Whether each context is brought to unit length.
        memory_mb: The memory that the model may take. At this size it ignores new features.
    """

    name = "diagonal-linucb"


@dataclass(frozen=True, kw_only=True)
class BootstrapTS(AgentRecipe):
    """Thompson sampling with the online bootstrap (Eckles and Kaptein, 2014).

    It keeps several copies of a model that has a logistic regression for every action. Each copy
    learns each lesson with its own random weight. A round draws one copy and plays its best action.

    Args:
        replicates: The number of copies. Time and memory grow in proportion.
        rate: The base size of the gradient steps, which shrink as an action is learned.
        optimism: The bonus, in log-odds, for an action that has hardly been tried.
        memory_mb: The memory that the model may take. At this size it ignores new features.
    """

    name = "bootstrap-ts"
    replicates: int = 10
    rate: float = 3.0
    optimism: float = 4.0
    memory_mb: float = MEMORY_MB

    def __post_init__(self) -> None:
        count("replicates", self.replicates, 1, 1000)
        number("rate", self.rate, 0, 1000, above=True)
        number("optimism", self.optimism, 0, 1000)
        number("memory_mb", self.memory_mb, 0, above=True)


@dataclass(frozen=True, kw_only=True)
class Tamer(AgentRecipe):
    """TAMER (Knox and Stone, 2009), which models the expert's approval as well as the reward.

    Each action has a logistic regression for either, and the action whose two log-odds have the
    highest mean is played. The baseline in Seraj et al. is this agent with `gate="always"`,
    `feedback="rm"` and `expert=1.0`.

    Args:
        rate: The base size of the gradient steps, which shrink as an action is learned.
        memory_mb: The memory that the model may take. At this size it ignores new features.
    """

    name = "tamer"
    rate: float = 3.0
    memory_mb: float = MEMORY_MB

    def __post_init__(self) -> None:
        number("rate", self.rate, 0, 1000, above=True)
        number("memory_mb", self.memory_mb, 0, above=True)
