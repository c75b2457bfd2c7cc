"""The live bandit."""

import json
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from cbhf import _core, bandit_file
from cbhf.adapters import gate_part
from cbhf.agents import AgentLike, as_agent
from cbhf.arguments import Duration, count
from cbhf.atomic import replacing
from cbhf.contexts import Contexts, Embed
from cbhf.data.dataset import Dataset
from cbhf.data.matrix import as_csr, lend
from cbhf.decision import Assessment, Decision, Expired, Name
from cbhf.feedback import FeedbackLike, as_feedback
from cbhf.forks import Guard
from cbhf.gates import GateLike, as_gate
from cbhf.recipe import to_json
from cbhf.settings import Limits, Settings

Names = Name | Iterable[Name]
Clock = Callable[[], float]

MAX_ACTIONS = 2**22
_STATES = ("live", "round", "agent", "gate")


class Bandit:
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

    settings: Settings
    contexts: Contexts
    provenance: dict[str, Any]
    """JSON values that are saved with the bandit, such as what it was trained on."""
    clock: Clock
    """Gives the time in seconds."""
    on_expire: Callable[[Expired], object] | None
    """Called for each decision that stops waiting for something."""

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
            actions = range(count("actions", actions, 1, MAX_ACTIONS))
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
        self._prime({name: (descriptions or {}).get(name, str(name)) for name in names})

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

    def _prime(self, descriptions: Mapping[Name, str]) -> None:
        rows = self.contexts.primers(list(descriptions.values()))
        if rows is not None:
            labels = as_csr(sparse.eye_array(len(descriptions)), "labels")
            self._core.fit((lend(rows), lend(labels)), list(descriptions))

    def __repr__(self) -> str:
        return f"<Bandit: {len(self._actions)} actions, {self.settings.describe()}>"

    @property
    def actions(self) -> list[Any]:
        """The actions in use, in the order that arrays follow."""
        return list(self._actions)

    # The round

    def decide(
        self,
        context: Any,
        allowed: Names | None = None,
        id: Name | None = None,
        *,
        ask: bool = True,
    ) -> Decision:
        """Choose among the `allowed` actions, and say whether to ask. `ask=False` forbids that."""
        return self._decide(context, allowed, id, ask, None)

    def _decide(self, context: Any, allowed: Any, id: Any, ask: bool, recorded: Any) -> Decision:
        given = context if self._embed is None else self._embed(context)
        with self._lock:
            fields = self._core.decide(given, allowed, id, ask, self.clock(), recorded)
            decision = tuple.__new__(Decision, fields)
            if decision.ask or self._has_columns:
                self._note(decision, context)
            self._report_expired()
        return decision

    def _note(self, decision: Decision, context: Any) -> None:
        if self._has_columns:
            self._missing.update(self.contexts.core.missing(context))
        if decision.ask and isinstance(context, str | dict):
            self._core.annotate(decision.round, json.dumps(context, default=str, skipkeys=True))

    def _report_expired(self) -> None:
        for expired in self._core.take_expired():
            if self.on_expire:
                self.on_expire(Expired(*expired))

    def advise(
        self,
        decision: Decision | Name,
        actions: Names = (),
        *,
        rejected: Names = (),
        expert: str = "expert",
    ) -> Decision:
        """Give an expert's answer, and get the decision to act on.

        Given an id in place of the decision, the answer teaches but changes no action.
        """
        return self._advise([_answer(decision, actions, rejected)], expert)[0]

    def _advise(
        self, answers: list[tuple[Any, Any, Any, bool, Any]], expert: str
    ) -> list[Decision]:
        if not isinstance(expert, str):
            raise TypeError(f"expert must be a name, not {expert!r}")
        with self._lock:
            advised = self._core.advise(answers, expert, self.clock())
            self._report_expired()
        return [
            Decision(*fields)
            if handed is None
            else Decision(*fields)._replace(action=handed, probability=None, by_expert=True)
            for fields, handed in advised
        ]

    def reward(
        self,
        decision: Decision | Name,
        reward: float,
        played: Name | None = None,
        correct: Name | None = None,
    ) -> None:
        """Credit a decision's action, or the one that was `played`. `correct` is a free label.

        By id, `played` is needed where `advise` has handed over a second action.
        """
        self._reward([_outcome(decision, reward, played, correct)])

    def _reward(self, outcomes: list[tuple[Any, Any, Any, Any]]) -> None:
        with self._lock:
            self._core.reward(outcomes, self.clock())
            self._report_expired()

    def expire(
        self, decision: Decision | Name | None = None, *, question_only: bool = False
    ) -> None:
        """Expire what is overdue, as every transition does, and also close `decision` now.

        With `question_only`, its question is withdrawn and refunded, but its reward may still come.
        """
        id = decision.id if isinstance(decision, Decision) else decision
        with self._lock:
            self._core.expire(id, not question_only, self.clock())
            self._report_expired()

    def forget_open(self) -> None:
        """Close every open decision with no default reward, and forget the ids and the time.

        This readies a bandit for a service that has its own history.
        """
        with self._lock:
            self._core.forget_open()

    # Batches: each is checked whole, so a refused one changes nothing

    def decide_batch(
        self,
        contexts: Any,
        allowed: Sequence[Names | None] | None = None,
        ids: Sequence[Name | None] | None = None,
        *,
        ask: bool = True,
    ) -> list[Decision]:
        """`decide` for a matrix, a frame or a sequence, with one call of the agent."""
        rows = self.contexts.encode(contexts)
        size = rows.shape[0]
        allowed, ids = _each("allowed", allowed, size), _each("ids", ids, size)
        with self._lock:
            decided = self._core.decide_batch(lend(rows), allowed, ids, ask, self.clock())
            decisions = [tuple.__new__(Decision, fields) for fields in decided]
            if isinstance(contexts, Sequence):
                for decision, context in zip(decisions, contexts, strict=True):
                    self._note(decision, context)
            self._report_expired()
        return decisions

    def advise_batch(
        self,
        decisions: Sequence[Decision | Name],
        actions: Sequence[Names],
        *,
        rejected: Sequence[Names] | None = None,
        expert: str = "expert",
    ) -> list[Decision]:
        """`advise` for each decision."""
        size = len(decisions)
        lists = _each("actions", actions, size), _each("rejected", rejected, size)
        return self._advise(list(map(_answer, decisions, *lists)), expert)

    def reward_batch(
        self,
        decisions: Sequence[Decision | Name],
        rewards: ArrayLike,
        played: Sequence[Name | None] | None = None,
        correct: Sequence[Name | None] | None = None,
    ) -> None:
        """`reward` for each decision."""
        named = {"rewards": rewards, "played": played, "correct": correct}
        lists = (_each(name, values, len(decisions)) for name, values in named.items())
        self._reward(list(map(_outcome, decisions, *lists)))

    # Recovery

    def replay(self, context: Any, decision: Decision, allowed: Names | None = None) -> None:
        """Apply a recorded decision again: its action and its question stand, with no new draw."""
        recorded = decision.action, decision.probability, decision.floor, decision.entropy
        self._decide(context, allowed, decision.id, decision.ask, recorded)

    def replay_advice(
        self, id: Name, actions: Names, rejected: Names, expert: str, led_to: Name | None
    ) -> None:
        """Apply a recorded answer again. `led_to` is the action, if the expert chose it."""
        self._advise([(id, actions, rejected, False, led_to)], expert)

    # Looks, which change nothing

    def assess(self, contexts: Any, allowed: Sequence[Names | None] | None = None) -> Assessment:
        """Scores, beliefs, probabilities, entropies and best actions for a batch of contexts."""
        rows = self.contexts.encode(contexts)
        with self._lock:
            each = _each("allowed", allowed, rows.shape[0])
            return self._assessment(*self._core.assess_batch(lend(rows), each))

    def _assess(self, context: Any, allowed: Names | None, look: bool) -> Assessment:
        given = context if self._embed is None else self._embed(context)
        with self._lock:
            return self._assessment(*self._core.assess(given, allowed, look))

    def _assessment(
        self, scores: Any, belief: Any, policy: Any, entropy: Any, best: Any
    ) -> Assessment:
        width = len(scores) // len(best) if best else len(self._columns)
        tables = [table.reshape(-1, width) for table in (scores, belief, policy)]
        if width > len(self._columns):
            tables = [table[:, self._columns] for table in tables]
        return Assessment(tables[0], tables[1], tables[2], entropy, best)

    def scores(self, context: Any) -> NDArray[np.float32]:
        """The agent's estimate for each action, with no exploration bonus or draw."""
        return self._assess(context, None, False).scores.ravel()

    def best(self, context: Any, allowed: Names | None = None) -> Any:
        """The action with the highest score."""
        return self._assess(context, allowed, False).best[0]

    def probabilities(self, context: Any, allowed: Names | None = None) -> NDArray[np.float64]:
        """Each action's probability of being played."""
        return self._assess(context, allowed, True).probabilities.ravel()

    def belief(self, context: Any, allowed: Names | None = None) -> NDArray[np.float32]:
        """Each action's probability of being the best."""
        return self._assess(context, allowed, True).belief.ravel()

    def entropy(self, context: Any, allowed: Names | None = None) -> float:
        """The entropy of the belief, in nats."""
        return float(self._assess(context, allowed, True).entropy[0])

    def questions(self) -> list[Decision]:
        """The decisions whose question is still out, oldest first."""
        with self._lock:
            waiting = self._core.questions()
        return [Decision(*fields[:-1], json.loads(fields[-1] or "null")) for fields in waiting]

    def stats(self) -> dict[str, Any]:
        """Counts, recent rewards, each expert's record, and the columns that live rows lacked."""
        with self._lock:
            stats = json.loads(self._core.stats(self.clock()))
            return {**stats, "missing_columns": dict(self._missing)}

    # Changes

    def add_action(self, action: Name, description: str | None = None) -> None:
        """Add an action. With embeddings it starts from its name or `description`."""
        with self._lock:
            self._core.add_action(action)
            self._list_actions()
            self._prime({action: description or str(action)})

    def remove_action(self, action: Name) -> None:
        """Never choose this action again. A late reward for it is counted, and teaches nothing."""
        with self._lock:
            self._core.remove_action(action)
            self._list_actions()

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
        """Replace the deadlines, for example of a loaded bandit. `max_open` stays unless given."""
        with self._lock:
            most = self.settings.limits.max_open if max_open is None else max_open
            limits = Limits.checked(most, reward_after, default_reward, answer_within)
            self._core.set_limits(to_json(vars(limits)))
            self.settings = replace(self.settings, limits=limits)

    def fit(self, data: Dataset) -> Self:
        """Learn from every label, and take contexts as `data` does from now on.

        Actions that are new are added. It spends nothing of the budget.
        """
        if not isinstance(data, Dataset):
            raise TypeError(f"data must be a Dataset, not {type(data).__name__}")
        with self._lock:
            names = self._adopt(data.encoder, data.actions)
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

    def _adopt(self, contexts: Contexts, actions: Sequence[Name]) -> list[Name]:
        """Take up the encoder and the actions of some data; gives our name for each of those."""
        if contexts != self.contexts:
            if self.contexts.model not in (None, contexts.model):
                raise ValueError("data: the bandit embeds text, so read the data with embed too")
            if self.contexts.core != _core.Encoder() and self.contexts.core != contexts.core:
                ours, theirs = self.contexts.core.expects, contexts.core.expects
                raise ValueError(f"data: the bandit takes {ours}, but the data has {theirs}")
            self._use(contexts)
        if self._actions == tuple(range(len(actions))) and not all(
            map(str.isdecimal, map(str, actions))
        ):
            return self.actions
        ours_by_text = {str(name).strip().casefold(): name for name in self._actions}
        exact = set(self._actions)
        names = [
            a if a in exact else ours_by_text.get(str(a).strip().casefold(), a) for a in actions
        ]
        for name in names:
            if name not in exact:
                self.add_action(name)
        return names

    # Saving

    def to_bytes(self) -> bytes:
        """What `save` writes."""
        with self._lock:
            header = {"settings": self.settings.to_saved(), "provenance": self.provenance}
            states = dict(zip(_STATES, self._core.save(), strict=True))
            header["missing"] = self._missing
            return bandit_file.encode(header, {**states, "encoder": self.contexts.state()})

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
        header, states = bandit_file.decode(content)
        settings = Settings.from_saved(
            header["settings"], agent=agent, gate=gate, feedback=feedback
        )
        core = _core.Bandit.restore(settings.parts(), settings.seed, [states[s] for s in _STATES])
        bandit = cls.__new__(cls)
        bandit._start(core, settings, Contexts.restore(states["encoder"]), clock)
        bandit.provenance = header["provenance"]
        bandit._missing.update(header["missing"])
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


def _unpickle(cls: type[Bandit], content: bytes, parts: dict[str, Any], clock: Clock) -> Bandit:
    return cls.from_bytes(content, **parts, clock=clock)


def _answer(decision: Any, actions: Any, rejected: Any) -> tuple[Any, Any, Any, bool, Any]:
    in_time = isinstance(decision, Decision)
    return decision.id if in_time else decision, actions, rejected, in_time, None


def _outcome(decision: Any, reward: Any, played: Any, correct: Any) -> tuple[Any, Any, Any, Any]:
    if isinstance(decision, Decision):
        return decision.id, reward, decision.action if played is None else played, correct
    return decision, reward, played, correct


def _each(name: str, values: Any, size: int) -> list[Any]:
    if values is None:
        return [None] * size
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a sequence with an entry for each row")
    if len(listed := list(values)) != size:
        raise ValueError(f"{name} has {len(listed)} entries for {size} rows")
    return listed
