"""The settings of the default agent."""

from dataclasses import dataclass

from cbhf.agents.recipe import AgentRecipe
from cbhf.arguments import number


@dataclass(frozen=True, kw_only=True)
class Softmax(AgentRecipe):
    """A linear softmax policy with adaptive steps of base size `rate`.

    It plays its best action, but for a share `explore` of uniform draws, so that its logs can be
    evaluated.
    """

    name = "softmax"
    rate: float = 1.0
    explore: float = 0.01

    def __post_init__(self) -> None:
        number("rate", self.rate, 0, 1000, above=True)
        number("explore", self.explore, 0, 1)
