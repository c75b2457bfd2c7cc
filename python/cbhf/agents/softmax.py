"""The settings of the linear softmax agent."""

from dataclasses import dataclass

from cbhf._support.arguments import choice, count, number
from cbhf.agents.recipe import MEMORY_MB, AgentRecipe


@dataclass(frozen=True, kw_only=True)
class Softmax(AgentRecipe):
    """A linear softmax model of which action is right: the fastest agent.

    It is one of the learners of `Auto`, and as good alone on wide sparse rows with 0/1 rewards.
    Its scores are logits. docs/method.md has the equations.

    Args:
        rate: A factor on the size of every step.
        optimism: The bonus, in logits, of an action of which nothing is known yet.
        explore: The share of plays that are uniform, so that the bandit's logs can be evaluated.
        memory: Replays are drawn from this many of the newest stored examples. 0 turns them off.
        growth: Whether larger weights take larger steps, which suits data with few useful features.
        calibrate: Whether to learn how sharp the belief should be, and how often a believed
            action pays.
        memory_mb: Once its weights take this many megabytes, it ignores new features.
    """

    name = "softmax"
    learns_names = True
    rate: float = 1.0
    optimism: float = 2.8
    explore: float = 0.01
    memory: int = 100_000
    growth: bool = True
    calibrate: bool = True
    memory_mb: float = MEMORY_MB

    def __post_init__(self) -> None:
        number("rate", self.rate, 0, 1000, above=True)
        number("optimism", self.optimism, 0, 1000)
        count("memory", self.memory, 0)
        choice("growth", self.growth, [True, False])
        choice("calibrate", self.calibrate, [True, False])
        number("explore", self.explore, 0, 1)
        number("memory_mb", self.memory_mb, 0, above=True)
