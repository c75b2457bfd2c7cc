"""The live bandit: making it, changing it, teaching it from data, and saving it."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from scipy import sparse

from cbhf import _core
from cbhf._parts.adapters import gate_part
from cbhf._parts.recipe import to_json
from cbhf._support.arguments import Duration, count
from cbhf._support.atomic import replacing
from cbhf.agents import AgentLike, as_agent
from cbhf.bandit import file
from cbhf.bandit.handle import Clock
from cbhf.bandit.looks import Looks
from cbhf.bandit.rounds import Rounds
from cbhf.bandit.settings import Limits, Settings
from cbhf.data.dataset import Dataset
from cbhf.decision import Name
from cbhf.encoding.contexts import Contexts, Embed
from cbhf.encoding.matrix import as_csr, lend
from cbhf.feedback import FeedbackLike, as_feedback
from cbhf.gates import GateLike, as_gate

__all__ = ["Bandit", "Clock"]

_STATES = ("live", "round", "agent", "gate")


class Bandit(Rounds, Looks):
    """A contextual bandit that asks an expert only when it is unsure.

    `actions` are names, or a count. `horizon` is the number of rounds to come, if it is known.
    A decision stops waiting for its reward after `reward_after`, and is then given
    `default_reward` if there is one. A question is withdrawn and refunded after `answer_within`
    (by default `reward_after`). Past `max_open` open decisions, the oldest expires.
    With `embed`, text is embedded, and each action starts from its name or its `descriptions`.

    >>> bandit = Bandit(["billing", "cards", "fraud"], gate="always")
    >>> decision = bandit.decide("someone else used my card")
    >>> decision = bandit.advise(decision, ["fraud"], expert="ann")
    >>> bandit.reward(decision, 1.0)
    >>> bandit.best("someone used my card")
    'fraud'
    """

    def __init__(
        self,
        actions: int | Iterable[Name],
        agent: AgentLike = "softmax",
        gate: GateLike = "budget",
        feedback: FeedbackLike = "teach",
        *,
        horizon: int | None = None,
        seed: int = 0,
        reward_after: Duration | None = None,
        default_reward: float | None = None,
        answer_within: Duration | None = None,
        max_open: int = 100_000,
        embed: Embed | Contexts = False,
        descriptions: Mapping[Any, str] | None = None,
        clock: Clock = time.time,
    ) -> None:
        if isinstance(actions, Integral):
            actions = range(count("actions", actions, 1, _core.MAX_ACTIONS))
        if isinstance(actions, str | bytes | set | frozenset) or not isinstance(actions, Iterable):
            raise TypeError(f"actions must be a list of names or a count, not {actions!r}")
        names = list(actions)
        if unknown := set(descriptions or ()).difference(names):
            raise ValueError(f"descriptions: there is no action {unknown.pop()!r}")
        limits = Limits.checked(max_open, reward_after, default_reward, answer_within)
        recipes = as_agent(agent), as_gate(gate), as_feedback(feedback)
        settings = Settings(*recipes, horizon, seed, limits)
        contexts = embed if isinstance(embed, Contexts) else Contexts(embed)
        parts = settings.parts(contexts.core.width)
        core = _core.Bandit(names, parts, to_json(vars(limits)), horizon, seed)
        self._start(core, settings, contexts, clock)
        described = [(descriptions or {}).get(name, str(name)) for name in names]
        self._prime(names, contexts.primers(described))

    def _prime(self, names: list[Name], rows: "sparse.csr_array[Any] | None") -> None:
        if rows is not None:
            labels = as_csr(sparse.eye_array(len(names)), "labels")
            self._core.fit((lend(rows), lend(labels)), names)

    def add_action(self, action: Name, description: str | None = None) -> None:
        """Add an action. With embeddings it starts from its name or `description`."""
        with self._lock:
            primer = self.contexts.primers([description or str(action)])
            self._core.add_action(action)
            self._listed = None
            self._prime([action], primer)

    def remove_action(self, action: Name) -> None:
        """Never choose this action again. A late reward for it is counted, and teaches nothing."""
        with self._lock:
            self._core.remove_action(action)
            self._listed = None

    def set_gate(self, gate: GateLike, horizon: int | None = None) -> None:
        """Put a fresh gate in place, whose budget and `horizon` count from now."""
        with self._lock:
            settings = replace(self.settings, gate=as_gate(gate), horizon=horizon)
            self._core.set_gate(gate_part(settings.gate), horizon)
            self.settings = settings

    def set_limits(
        self,
        *,
        reward_after: Duration | None = None,
        default_reward: float | None = None,
        answer_within: Duration | None = None,
        max_open: int | None = None,
    ) -> None:
        """Replace all the deadlines: one left out is lifted. `max_open` stays unless given."""
        with self._lock:
            most = self.settings.limits.max_open if max_open is None else max_open
            limits = Limits.checked(most, reward_after, default_reward, answer_within)
            self._core.set_limits(to_json(vars(limits)))
            self.settings = replace(self.settings, limits=limits)

    def fit(self, data: Dataset) -> Self:
        """Learn from every label, and take contexts as `data` does from now on.

        Actions go by name, whatever its case, and new ones are added. A bandit that was made with
        their count goes by place instead. It spends nothing of the budget.
        """
        if not isinstance(data, Dataset):
            raise TypeError(f"data must be a Dataset, not {type(data).__name__}")
        with self._lock:
            names, known = _matched(data.actions, self.actions), set(self.actions)
            self._adopt(data.encoder)
            for name in names:
                if name not in known:
                    self.add_action(name)
            self._core.fit((lend(data.features), lend(data.labels)), names)
        return self

    def fit_log(self, log: Any, **options: Any) -> Self:
        """Learn from rounds played in the past: a `cbhf.logs.Log`, or what `cbhf.logs.read` takes.

        It spends nothing of the budget.
        """
        from cbhf.logs.warm_start import lessons

        with self._lock:
            contexts, rows, names, rewards, probabilities = lessons(self, log, **options)
            self._use(contexts)
            self._core.fit_log(lend(rows), names, rewards, probabilities)
        return self

    def _adopt(self, contexts: Contexts) -> None:
        """Take up the encoder of some data."""
        if contexts != self.contexts:
            if (model := self.contexts.embedding) and not model.can_become(contexts.embedding):
                raise ValueError(
                    f"data: the bandit embeds text by {model.name}, so read the data with the "
                    "same model as embed"
                )
            if not (self.contexts.core.accepts_all or self.contexts.core.reads_like(contexts.core)):
                ours, theirs = self.contexts.core.expects, contexts.core.expects
                raise ValueError(f"data: the bandit takes {ours}, but the data has {theirs}")
            self._use(contexts)

    # Saving

    def to_bytes(self) -> bytes:
        """What `save` writes."""
        with self._lock:
            header = {"settings": self.settings.to_saved(), "provenance": self.provenance}
            states = dict(zip(_STATES, self._core.save(), strict=True))
            header["missing"], header["unknown"] = self._missing, self._unknown
            return file.encode(header, {**states, "encoder": self.contexts.state()})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything to one file, atomically. It holds no code."""
        content = self.to_bytes()
        with replacing(path) as draft:
            draft.write_bytes(content)

    @classmethod
    def from_bytes(
        cls,
        content: bytes,
        *,
        agent: AgentLike | None = None,
        gate: GateLike | None = None,
        feedback: FeedbackLike | None = None,
        clock: Clock = time.time,
    ) -> Self:
        """The inverse of `to_bytes`; the arguments are those of `load`."""
        header, states = file.decode(content)
        settings = Settings.from_saved(
            header["settings"], agent=agent, gate=gate, feedback=feedback
        )
        core = _core.Bandit.restore(settings.parts(), settings.seed, [states[s] for s in _STATES])
        bandit = cls.__new__(cls)
        bandit._start(core, settings, Contexts.restore(states["encoder"]), clock)
        bandit.provenance = header["provenance"]
        bandit._missing.update(header["missing"])
        bandit._unknown.update(header.get("unknown", {}))
        return bandit

    @classmethod
    def load(cls, path: str | os.PathLike[str], **own: Any) -> Self:
        """Go on from a saved bandit, bit for bit.

        Pass the class, or the object, of an `agent`, `gate` or `feedback` of your own, and any
        `clock`.
        """
        try:
            return cls.from_bytes(Path(path).read_bytes(), **own)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        parts = {kind: getattr(self.settings, kind) for kind in ("agent", "gate", "feedback")}
        return _unpickle, (type(self), self.to_bytes(), parts, self.clock)


def _matched(theirs: Sequence[Name], ours: list[Name]) -> list[Name]:
    """The bandit's name for each action of some data; one that is new keeps its own."""
    exact, by_text = set(ours), {str(name).strip().casefold(): name for name in ours}
    names = [a if a in exact else by_text.get(str(a).strip().casefold(), a) for a in theirs]
    if exact.issuperset(names) or ours != list(range(len(ours))):
        return names
    if len(ours) == len(theirs):
        return ours
    if exact.isdisjoint(names):
        counts = f"{len(theirs)} named actions, but the bandit has {len(ours)} numbered ones"
        raise ValueError(f"data has {counts}; make it with Bandit(data.actions)")
    return [int(name) if str(name).isdecimal() else name for name in names]


def _unpickle(cls: type[Bandit], content: bytes, parts: dict[str, Any], clock: Clock) -> Bandit:
    return cls.from_bytes(content, **parts, clock=clock)
