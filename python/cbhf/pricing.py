"""What experts charge, and what they may be asked about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cbhf import _core
from cbhf._support.arguments import number
from cbhf.decision import Name

MAX_EXPERTS = 200
"""The most experts with prices. People who share a queue of questions count as one."""


@dataclass(frozen=True)
class Profile:
    """An expert's price and, for a specialist, their actions.

    Args:
        price: What one answer costs, in any unit that all the experts and the gate share.
        actions: The expert is asked only where the best action so far is one of these. By default
            they may be asked about anything.

    >>> Profile(2.5, actions=["fraud"])
    Profile(price=2.5, actions=('fraud',))
    """

    price: float
    actions: Sequence[Name] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "price", number("price", self.price, 0, 1e15))
        if self.actions is not None:
            object.__setattr__(self, "actions", tuple(_core.Bandit.names(self.actions, "actions")))


Experts = Mapping[str, float | Profile]
"""Each expert's name, with a price or a `Profile`."""


def profiles_as_json(experts: Experts) -> dict[str, dict[str, Any]]:
    """Check the experts, and give the fields of each one's `Profile`."""
    if not isinstance(experts, Mapping) or not all(isinstance(name, str) for name in experts):
        raise TypeError(f'experts must give prices by name, like {{"team": 1.5}}, not {experts!r}')
    if len(experts) > MAX_EXPERTS:
        raise ValueError(f"experts: at most {MAX_EXPERTS} can have prices, not {len(experts):,}")
    profiles = {
        name: given if isinstance(given, Profile) else Profile(given)
        for name, given in experts.items()
    }
    return {name: dict(vars(profile)) for name, profile in profiles.items()}
