"""What the settings of all built-in agents share."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from cbhf._parts.recipe import Recipe
from cbhf.agents.protocol import Agent


@dataclass(frozen=True)
class AgentRecipe(Recipe):
    """The settings of a built-in agent."""

    paper_settings: ClassVar[Mapping[str, Any]] = {}
    paper_rounds: ClassVar[int] = 5000
    """The length of the authors' runs."""

    def build(self) -> Agent | None:
        """A fresh agent if it is written in Python; None for one of the core's."""
        return None

    def paper(self) -> Self:
        """These settings, with the paper's in place of those that were left at their defaults."""
        unset = {f.name for f in fields(self) if getattr(self, f.name) == f.default}
        return replace(self, **{k: v for k, v in self.paper_settings.items() if k in unset})
