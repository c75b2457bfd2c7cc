"""What the settings of all built-in agents share."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from cbhf._parts.recipe import Recipe
from cbhf.agents.protocol import Agent

MEMORY_MB = 2000
"""The default limit on the memory of a linear agent's model."""


@dataclass(frozen=True)
class AgentRecipe(Recipe):
    """The settings of a built-in agent. Every bandit builds its own agent from them.

    Attributes:
        paper_settings: The settings that Seraj et al. used, where they differ from the defaults.
        paper_rounds: The number of rounds in their runs of this agent.
        learns_names: Whether each action starts from the words of its name, also with no embedding.
    """

    paper_settings: ClassVar[Mapping[str, Any]] = {}
    paper_rounds: ClassVar[int] = 5000
    learns_names: ClassVar[bool] = False

    def build(self) -> Agent | None:
        """Return a new agent if it is written in Python, or None if the Rust core builds it."""
        return None

    def paper(self) -> Self:
        """Return these settings, with the paper's in place of any left at its default."""
        unset = {f.name for f in fields(self) if getattr(self, f.name) == f.default}
        return replace(self, **{k: v for k, v in self.paper_settings.items() if k in unset})
