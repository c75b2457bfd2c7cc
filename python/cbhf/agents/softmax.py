"""The settings of the default agent."""

from dataclasses import dataclass

from cbhf._support.arguments import choice, count, number
from cbhf.agents.recipe import MEMORY_MB, AgentRecipe


@dataclass(frozen=True, kw_only=True)
class Softmax(AgentRecipe):
    """A linear softmax policy with adaptive steps of base size `rate`.

    It plays its best action, after a bonus of up to `optimism` logits for those that it knows
    little about. A share `explore` of its plays are uniform, so that its logs can be evaluated.
    It rehearses its last `memory` answers. With `growth`, larger weights take larger steps. With
    `calibrate`, it learns how sharp its belief should be, and how often a believed action pays.
    Once its weights take `memory_mb`, it ignores new features.
    """

    name = "softmax"
    rate: float = 1.0
    optimism: float = 2.8
    explore: float = 0.01
    memory: int = 1024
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
