"""Experts: language models that a live bandit consults, and the stand-ins of a simulation."""

from cbhf.experts.llm import LLM, Usage
from cbhf.experts.simulated import (
    EXPERTS,
    ActionNumbers,
    Advice,
    AnyExpert,
    Contextual,
    Expert,
    ExpertLike,
    Panel,
    Question,
    Recorded,
    Simulated,
    as_expert,
)
from cbhf.pricing import Profile

__all__ = [
    "EXPERTS",
    "LLM",
    "ActionNumbers",
    "Advice",
    "AnyExpert",
    "Contextual",
    "Expert",
    "ExpertLike",
    "Panel",
    "Profile",
    "Question",
    "Recorded",
    "Simulated",
    "Usage",
    "as_expert",
]
