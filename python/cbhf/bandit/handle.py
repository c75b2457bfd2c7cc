"""What every side of a bandit shares: the core, its lock, the encoder and the actions."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from cbhf import _core
from cbhf.bandit.forks import Guard
from cbhf.bandit.settings import Settings
from cbhf.contexts import Contexts
from cbhf.decision import Expired, Name

Names = Name | Iterable[Name]
Clock = Callable[[], float]


class Handle:
    """The hold on a core bandit. Every call of the core is made under `_lock`."""

    settings: Settings
    contexts: Contexts
    provenance: dict[str, Any]
    """JSON values that are saved with the bandit, such as what it was trained on."""
    clock: Clock
    """Gives the time in seconds."""
    on_expire: Callable[[Expired], object] | None
    """Called for each decision that stops waiting for something."""

    def _start(
        self, core: _core.Bandit, settings: Settings, contexts: Contexts, clock: Clock
    ) -> None:
        self._core, self._guard = core, Guard(core)
        self._lock = self._guard.lock
        self.settings, self.clock, self.on_expire, self.provenance = settings, clock, None, {}
        self._missing: Counter[str] = Counter()
        self._use(contexts)
        self._list_actions()

    def _use(self, contexts: Contexts) -> None:
        self._core.set_encoder(contexts.core)
        self.contexts, self._embed = contexts, contexts.embed
        self._has_columns = contexts.core.has_columns

    def _list_actions(self) -> None:
        numbers, self._actions = zip(*self._core.actions(), strict=True)
        self._columns = np.array(numbers)

    def __repr__(self) -> str:
        return f"<Bandit: {len(self._actions)} actions, {self.settings.describe()}>"

    @property
    def actions(self) -> list[Any]:
        """The actions in use, in the order that arrays follow."""
        return list(self._actions)


def each_row(name: str, values: Any, size: int) -> list[Any]:
    """An argument of a batch call as a list, with None for each row if it was left out."""
    if values is None:
        return [None] * size
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a sequence with an entry for each row")
    if len(listed := list(values)) != size:
        raise ValueError(f"{name} has {len(listed)} entries for {size} rows")
    return listed
