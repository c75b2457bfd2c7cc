"""The settings of the default agent, and of its kernel learner on its own."""

from dataclasses import dataclass

from cbhf._support.arguments import count, number
from cbhf.agents.recipe import MEMORY_MB, AgentRecipe

MOST_LANDMARKS = 16_384


@dataclass(frozen=True, kw_only=True)
class Auto(AgentRecipe):
    """The default agent: linear and kernel learners, weighted by how well each one predicts.

    It learns from advice and from rewards of any kind, and its scores are mean rewards. A learner
    that is slow on the data and adds next to nothing is switched off. docs/method.md has the
    equations.

    Args:
        landmarks: The most examples that the kernel learner compares a context with. It takes
            4 × landmarks² bytes, and a round's time grows with them.
        noise: The least noise variance λ of the kernel learner, which takes a larger one where
            right and wrong prove hard to predict. A larger one smooths more.
        optimism: The bonus, in logits, of an action of which nothing is known yet.
        explore: The share of plays that are uniform, so that the bandit's logs can be evaluated.
            It falls, to a tenth of this at most, while under one play in ten fails.
        memory_mb: Once its linear weights take this many megabytes, they ignore new features.

    >>> import cbhf
    >>> bandit = cbhf.Bandit(["inside", "outside"], Auto(landmarks=500), "always")
    >>> for x in range(-9, 10):
    ...     _ = bandit.advise(bandit.decide([x]), ["inside" if abs(x) < 5 else "outside"])
    >>> bandit.assess([[-8], [1], [8]]).best
    ['outside', 'inside', 'outside']
    """

    name = "auto"
    learns_names = True
    landmarks: int = 4096
    noise: float = 0.1
    optimism: float = 2.8
    explore: float = 0.01
    memory_mb: float = MEMORY_MB

    def __post_init__(self) -> None:
        count("landmarks", self.landmarks, 1, MOST_LANDMARKS)
        number("noise", self.noise, 0, 1000, above=True)
        number("optimism", self.optimism, 0, 1000)
        number("explore", self.explore, 0, 1)
        number("memory_mb", self.memory_mb, 0, above=True)


@dataclass(frozen=True, kw_only=True)
class Kernel(Auto):
    """Kernel ridge regression of each action's reward: `Auto` without its linear learners.

    It takes the arguments of `Auto`, and is never switched off.
    """

    name = "kernel"
