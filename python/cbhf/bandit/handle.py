"""What all methods of a bandit share: the core, its lock, the encoder and the actions."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbhf import _core
from cbhf.bandit.forks import Guard
from cbhf.bandit.settings import Settings
from cbhf.decision import Name
from cbhf.encoding.candidates import CandidateReader, Candidates, open_like, with_features
from cbhf.encoding.contexts import ContextForm, Contexts

Names = Name | Iterable[Name]
"""One action or id, or several."""
Clock = Callable[[], float]
"""A function that gives the time in seconds."""

as_name, as_names = _core.Bandit.name, _core.Bandit.names

MAX_UNKNOWN_COLUMNS = 100
"""How many names of unknown fields are counted. Live rows could bring new ones without end."""
NO_CANDIDATES = "candidates: this bandit has no actions of its own, so each call must bring some"


class Handle:
    """The base class of `Bandit`. Every call of the core is made while `_lock` is held."""

    settings: Settings
    contexts: Contexts
    provenance: dict[str, Any]
    descriptions: dict[Name, str]
    context_form: ContextForm | None = None
    """The form of the first context, in which the rows of a log or a review are then given."""

    def _start(
        self, core: _core.Bandit, settings: Settings, contexts: Contexts, clock: Clock
    ) -> None:
        self._core, self._guard = core, Guard(core)
        self._lock = self._guard.lock
        self.settings, self._clock, self.provenance = settings, clock, {}
        self.descriptions = {}
        self._missing: Counter[str] = Counter()
        self._unknown: Counter[str] = Counter()
        self._listed: tuple[NDArray[np.intp], tuple[Name, ...]] | None = None
        self._use(contexts)

    @property
    def clock(self) -> Clock:
        """The function that gives the time. The first reading of a new one is always believed."""
        return self._clock

    @clock.setter
    def clock(self, clock: Clock) -> None:
        with self._lock:
            self._clock = clock
            self._core.trust_clock()

    def _use(self, contexts: Contexts, candidate_encoder: Contexts | None = None) -> None:
        self._reader = CandidateReader(candidate_encoder or open_like(contexts))
        self._core.set_candidate_encoder(self._reader.encoder.core)
        self._core.set_encoder(contexts.core)
        self.contexts, self._embed = contexts, contexts.embed
        self._has_columns = contexts.core.has_columns

    @property
    def takes_candidates(self) -> bool:
        """Whether it has no actions of its own, since each decision brings its candidates."""
        return self.settings.choices == "candidates"

    @property
    def candidate_encoder(self) -> Contexts:
        """The encoder that turns candidates, and the features of actions, into features."""
        return self._reader.encoder

    def _read_round(self, context: Any, offered: dict[Any, Any] | None) -> tuple[Any, Any]:
        """A context and its candidates as the core takes them. Only these may lack a context."""
        if offered is not None:
            context, offered = {} if context is None else context, self._reader(offered)
        elif self.takes_candidates:
            raise ValueError(NO_CANDIDATES)
        return context if self._embed is None else self._embed(context), offered

    def _read_batch(
        self, contexts: Any, candidates: Sequence[Candidates] | None
    ) -> tuple[Any, list[Any], _core.Offers | None]:
        """The contexts' features, each one's candidates by id, and those for the core."""
        if candidates is None:
            rows = self.contexts.encode(contexts)
            return rows, [None] * rows.shape[0], None
        if isinstance(contexts, list | tuple):
            contexts = [{} if context is None else context for context in contexts]
        rows = self.contexts.encode(contexts)
        if isinstance(candidates, Mapping):
            raise TypeError("candidates must be a sequence with an entry for each row")
        offered = list(map(with_features, each_row("candidates", candidates, rows.shape[0])))
        read = list(map(self._reader, offered))
        return rows, offered, _core.Offers.read(self.candidate_encoder.core, read)

    def _count_mismatch(self, context: Any, times: int = 1) -> None:
        """Count the table's columns that `context` lacks, and its fields that the table lacks."""
        missing, unknown = self.contexts.core.mismatch(context)
        for name in missing:
            self._missing[name] += times
        for name in unknown:
            if name in self._unknown or len(self._unknown) < MAX_UNKNOWN_COLUMNS:
                self._unknown[name] += times

    def _listing(self) -> tuple[NDArray[np.intp], tuple[Name, ...]]:
        """The numbers and names of the actions in use, fetched when next needed after a change."""
        with self._lock:
            if self._listed is None:
                names = dict(self._core.actions())
                self._listed = np.array(list(names), np.intp), tuple(names.values())
            return self._listed

    @property
    def _columns(self) -> NDArray[np.intp]:
        return self._listing()[0]

    def __repr__(self) -> str:
        choices = "candidates" if self.takes_candidates else f"{len(self._columns)} actions"
        return f"<Bandit: {choices}, {self.settings.describe()}>"

    @property
    def actions(self) -> list[Any]:
        """The actions in use, in the order that arrays follow."""
        return list(self._listing()[1])


def each_row(name: str, values: Any, size: int) -> list[Any]:
    """An argument of a batch call as a list, with None for each row if it was left out."""
    if values is None:
        return [None] * size
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a sequence with an entry for each row")
    if len(listed := list(values)) != size:
        raise ValueError(f"{name} has {len(listed)} entries for {size} rows")
    return listed
