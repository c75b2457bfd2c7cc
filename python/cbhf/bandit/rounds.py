"""The transitions of a round: decide, advise, reward and expire."""

import json
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cbhf.bandit.handle import Handle, Names, each_row
from cbhf.decision import Decision, Expired, Name
from cbhf.encoding.matrix import lend


class Rounds(Handle):
    """The calls that move decisions on."""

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
            if expired := self._core.take_expired():
                self._report(expired)
        return decision

    def _note(self, decision: Decision, context: Any) -> None:
        if self._has_columns:
            self._count_mismatch(context)
        if decision.ask and isinstance(context, str | dict):
            self._keep_context(decision, context)

    def _keep_context(self, decision: Decision, context: object) -> None:
        self._core.annotate(decision.round, json.dumps(context, default=_plain, skipkeys=True))

    def _report(self, expired: Sequence[Any]) -> None:
        if self.on_expire:
            for fields in expired:
                self.on_expire(Expired(*fields))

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
            self._report(self._core.take_expired())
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
        id, played = _credited(decision, played)
        with self._lock:
            self._core.reward(id, played, reward, correct, self.clock())
            if expired := self._core.take_expired():
                self._report(expired)

    def expire(
        self, decision: Decision | Name | None = None, *, question_only: bool = False
    ) -> None:
        """Expire what is overdue, as every transition does, and also close `decision` now.

        With `question_only`, its question is withdrawn and refunded, but its reward may still come.
        """
        id = decision.id if isinstance(decision, Decision) else decision
        with self._lock:
            self._core.expire(id, not question_only, self.clock())
            self._report(self._core.take_expired())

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
        """`decide` for a matrix, a frame or a sequence. The agent takes many rows a call."""
        rows = self.contexts.encode(contexts)
        size = rows.shape[0]
        allowed, ids = each_row("allowed", allowed, size), each_row("ids", ids, size)
        with self._lock:
            decided = self._core.decide_batch(lend(rows), allowed, ids, ask, self.clock())
            decisions = [tuple.__new__(Decision, fields) for fields in decided]
            self._note_batch(decisions, contexts)
            self._report(self._core.take_expired())
        return decisions

    def _note_batch(self, decisions: list[Decision], contexts: Any) -> None:
        if hasattr(contexts, "columns"):
            from cbhf.encoding.frames import as_frame

            frame = as_frame(contexts)
            self._count_mismatch(dict.fromkeys(frame.columns), len(decisions))
            for place, decision in enumerate(decisions):
                if decision.ask:
                    self._keep_context(decision, frame.row(place, named=True))
        elif isinstance(contexts, Collection) and getattr(contexts, "ndim", 1) == 1:
            for decision, context in zip(decisions, contexts, strict=True):
                self._note(decision, context)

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
        lists = each_row("actions", actions, size), each_row("rejected", rejected, size)
        return self._advise(list(map(_answer, decisions, *lists)), expert)

    def reward_batch(
        self,
        decisions: Sequence[Decision | Name],
        rewards: ArrayLike,
        played: Sequence[Name | None] | None = None,
        correct: Sequence[Name | None] | None = None,
    ) -> None:
        """`reward` for each decision."""
        named = {"played": played, "rewards": rewards, "correct": correct}
        lists = (each_row(name, values, len(decisions)) for name, values in named.items())
        rows = zip(decisions, *lists, strict=True)
        outcomes = [(*_credited(decision, action), *rest) for decision, action, *rest in rows]
        with self._lock:
            self._core.reward_batch(outcomes, self.clock())
            self._report(self._core.take_expired())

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


def _answer(decision: Any, actions: Any, rejected: Any) -> tuple[Any, Any, Any, bool, Any]:
    in_time = isinstance(decision, Decision)
    return decision.id if in_time else decision, actions, rejected, in_time, None


def _credited(decision: Decision | Name, played: Name | None) -> tuple[Name, Name | None]:
    if isinstance(decision, Decision):
        return decision.id, decision.action if played is None else played
    return decision, played


def _plain(value: Any) -> Any:
    """What JSON keeps of a value that is not its own."""
    if isinstance(value, set | frozenset):
        return list(value)
    return value.tolist() if isinstance(value, np.number | np.bool | np.ndarray) else str(value)
