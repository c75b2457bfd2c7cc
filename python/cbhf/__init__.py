"""A contextual bandit that asks a human expert only when it is unsure."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cbhf._core import __version__

if TYPE_CHECKING:
    from cbhf import agents as agents
    from cbhf import environments as environments
    from cbhf import errors as errors
    from cbhf import events as events
    from cbhf import experts as experts
    from cbhf import feedback as feedback
    from cbhf import gates as gates
    from cbhf._parts.checks import check_agent as check_agent
    from cbhf._parts.checks import check_gate as check_gate
    from cbhf.bandit import Bandit as Bandit
    from cbhf.data.catalogue import load as load
    from cbhf.data.dataset import Dataset as Dataset
    from cbhf.data.read import read as read
    from cbhf.decision import Decision as Decision
    from cbhf.environments.candidates import CandidateData as CandidateData
    from cbhf.simulation.rewards import Rewards as Rewards
    from cbhf.simulation.run import Run as Run
    from cbhf.simulation.run import simulate as simulate

# Each name is imported when first used, so that `import cbhf` and `cbhf --help` are quick.
_HOMES = {
    "Bandit": "bandit",
    "CandidateData": "environments.candidates",
    "Dataset": "data.dataset",
    "Decision": "decision",
    "Rewards": "simulation.rewards",
    "Run": "simulation.run",
    "check_agent": "_parts.checks",
    "check_gate": "_parts.checks",
    "load": "data.catalogue",
    "read": "data.read",
    "simulate": "simulation.run",
}
_MODULES = (
    "agents",
    "client",
    "data",
    "environments",
    "errors",
    "events",
    "experts",
    "feedback",
    "gates",
    "logs",
    "neural",
    "service",
    "sklearn",
    "study",
)

__all__ = ["__version__"]
__all__ += _HOMES


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"cbhf.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'cbhf' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"cbhf.{_HOMES[name]}"), name)
        return globals()[name]
