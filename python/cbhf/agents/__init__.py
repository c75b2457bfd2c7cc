"""An agent scores actions for a context and learns from lessons. It knows no gate or expert."""

from typing import TYPE_CHECKING, Any, cast

from cbhf._parts.recipe import imported, resolve
from cbhf.agents.candidates import CandidateAgent, CandidateLesson, CandidateRound
from cbhf.agents.protocol import Agent, Lessons
from cbhf.agents.recipe import AgentRecipe

if TYPE_CHECKING:
    from cbhf.agents.auto import Auto as Auto
    from cbhf.agents.auto import Kernel as Kernel
    from cbhf.agents.linear import BootstrapTS as BootstrapTS
    from cbhf.agents.linear import DiagonalLinUCB as DiagonalLinUCB
    from cbhf.agents.linear import LinUCB as LinUCB
    from cbhf.agents.linear import Tamer as Tamer
    from cbhf.agents.ridge import EpsilonGreedy as EpsilonGreedy
    from cbhf.agents.ridge import LinTS as LinTS
    from cbhf.agents.ridge import SquareCB as SquareCB
    from cbhf.agents.softmax import Softmax as Softmax

__all__ = [
    "AGENTS",
    "Agent",
    "AgentLike",
    "AgentRecipe",
    "CandidateAgent",
    "CandidateLesson",
    "CandidateRound",
    "Lessons",
    "as_agent",
]

AGENTS = {
    "auto": "cbhf.agents.auto:Auto",
    "kernel": "cbhf.agents.auto:Kernel",
    "softmax": "cbhf.agents.softmax:Softmax",
    "linucb": "cbhf.agents.linear:LinUCB",
    "diagonal-linucb": "cbhf.agents.linear:DiagonalLinUCB",
    "bootstrap-ts": "cbhf.agents.linear:BootstrapTS",
    "tamer": "cbhf.agents.linear:Tamer",
    "epsilon-greedy": "cbhf.agents.ridge:EpsilonGreedy",
    "lints": "cbhf.agents.ridge:LinTS",
    "squarecb": "cbhf.agents.ridge:SquareCB",
    "ppo": "cbhf.neural.recipes:PPO",
    "ppo-lstm": "cbhf.neural.recipes:PPOLSTM",
    "reinforce": "cbhf.neural.recipes:Reinforce",
    "actor-critic": "cbhf.neural.recipes:ActorCritic",
    "ee-net": "cbhf.neural.recipes:EENet",
    "neural-ucb": "cbhf.neural.recipes:NeuralUCB",
    "neural-ts": "cbhf.neural.recipes:NeuralTS",
}
AgentLike = str | AgentRecipe | Agent | CandidateAgent | type[Any]


def as_agent(agent: AgentLike) -> AgentRecipe | Agent:
    """The recipe that a string or a class stands for."""
    found = resolve("agent", agent, AGENTS)
    if not isinstance(found, AgentRecipe | Agent | CandidateAgent):
        needed: tuple[str, ...] = ("set_actions", "scores", "learn", "state", "restore")
        if hasattr(found, "score_candidates"):
            needed = ("learn_candidates", "state", "restore")
        lacks = ", ".join(method for method in needed if not hasattr(found, method))
        raise TypeError(f"agent: {found!r} is no name or agent; it lacks {lacks}")
    return cast("AgentRecipe | Agent", found)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for path in AGENTS.values():
            if path.endswith(f":{name}"):
                return imported(path)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
