"""The steps of a round: decide, advise, reward and expire."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from cbhf import _core, events
from cbhf._support.arguments import count
from cbhf.bandit.handle import Names, as_name, as_names, each_row
from cbhf.bandit.journal import Journal
from cbhf.decision import Decision, Name
from cbhf.encoding.candidates import Candidates, with_features
from cbhf.encoding.matrix import lend


class Rounds(Journal):
    """The calls that move decisions on. Each also expires whatever is overdue.

    Events are published in a `finally`, because those before a failing part have happened.
    """

    def decide(
        self,
        context: Any = None,
        allowed: Names | None = None,
        id: Name | None = None,
        *,
        ask: bool = True,
        candidates: Candidates | None = None,
        top: int = 1,
    ) -> Decision:
        """Choose an action, and say whether to ask an expert about it.

        Args:
            context: Text, a dict, a list of numbers, a NumPy vector or a SciPy row.
            allowed: The actions to choose among; by default, all.
            id: Your own id for the decision; by default, a new one is made.
            ask: False if no question can be taken now.
            candidates: For a bandit that has no actions, those of this round: a dict from each id
                to its dict, text or vector, or a list of ids. The context may then be left out.
            top: How many actions to rank, up to 1,000. If there are fewer, all are ranked.

        Returns:
            The decision. It stays open until it has had its reward and any answer that it asked
            for, or expires.

        Raises:
            DuplicateIdError: The id has been used.
            UnknownActionError: `allowed` names an action that is not in use.
        """
        if type(top) is not int or not 0 < top <= _core.MAX_TOP:
            top = count("top", top, 1, _core.MAX_TOP)
        offered = None if candidates is None else with_features(candidates)
        given, read = self._read_round(context, offered)
        with self._lock:
            try:
                fields = self._core.decide(given, allowed, read, id, (ask, top), self._clock())
                decision = tuple.__new__(Decision, fields)
                if decision.ask or self._has_columns or self.context_form is None:
                    self._note_context(decision.round, decision.ask, context, offered)
            finally:
                if self._has_listener:
                    self._publish([(context, offered)])
        return decision

    def advise(
        self,
        decision: Decision | Name,
        actions: Names = (),
        *,
        rejected: Names = (),
        expert: str = "expert",
    ) -> Decision:
        """Give an expert's answer, whether or not the bandit asked for it.

        Args:
            decision: The decision, if you can still act on the answer. Give its id if you cannot;
                the answer then teaches, but changes no action.
            actions: The actions that the expert recommends. With none, and none rejected, the
                expert abstains.
            rejected: The actions that the expert rules out.
            expert: The expert's name, under which their record is kept.

        Returns:
            The decision to act on. Its `by_expert` says whether the action is the expert's. Where
            experts have prices, its `ask` says whether the `expert` that it names should check this
            answer.

        Raises:
            UnknownDecisionError: There is no such decision, or it closed too long ago.
            AlreadyAnsweredError: It has had an answer.
            DecisionExpiredError: Its features are no longer kept.
            UnknownActionError: An action is not in use.
        """
        return self._advise([_answer(decision, actions, rejected)], expert)[0]

    def _advise(self, answers: list[tuple[Any, Any, Any, bool]], expert: str) -> list[Decision]:
        if not isinstance(expert, str):
            raise TypeError(f"expert must be a name, not {expert!r}")
        with self._lock:
            try:
                advised = self._core.advise(answers, expert, self._clock())
            finally:
                self._publish()
        return [to_act_on(*one) for one in advised]

    def reward(
        self,
        decision: Decision | Name,
        reward: float | Mapping[Any, float],
        played: Name | None = None,
        correct: Name | None = None,
    ) -> None:
        """Say what a decision's action earned.

        Args:
            decision: The decision, or its id.
            reward: Any finite number, at any scale. More is better. For a ranking, give one dict
                with the reward of each action that was seen; those left out teach nothing.
            played: The action that was taken, if it was not the decision's. With an id, it is
                required once `advise` has handed over a second action.
            correct: The right action, if you have learned it. It is taught as a label.

        Raises:
            UnknownDecisionError: There is no such decision, or it closed too long ago.
            AlreadyRewardedError: It has had a reward.
            DecisionExpiredError: It has stopped waiting for one.
            UnknownActionError: An action is not in use.
        """
        id, played = _credited(decision, played, reward)
        with self._lock:
            try:
                self._core.reward(id, played, reward, correct, self._clock())
            finally:
                if self._has_listener:
                    self._publish()

    def expire(
        self, decision: Decision | Name | None = None, *, question_only: bool = False
    ) -> None:
        """Expire whatever is overdue, and perhaps one decision ahead of its time.

        Args:
            decision: A decision to close now, or its id. It gets no default reward.
            question_only: Only withdraw and refund its question. Its reward may still come.

        Raises:
            UnknownDecisionError: The decision is not open.
        """
        id = None if decision is None else id_of(decision)
        with self._lock:
            try:
                self._core.expire(id, not question_only, self._clock())
            finally:
                self._publish()

    # Batches. Each is checked whole, so one that is refused changes nothing.

    def decide_batch(
        self,
        contexts: Any,
        allowed: Sequence[Names | None] | None = None,
        ids: Sequence[Name | None] | None = None,
        *,
        ask: bool = True,
        candidates: Sequence[Candidates] | None = None,
        top: int = 1,
    ) -> list[Decision]:
        """`decide` for many contexts, which is faster with embeddings or a neural agent.

        Args:
            contexts: A matrix, a frame or a sequence of contexts.
            allowed: For each context, the actions to choose among, or None for all.
            ids: For each context, your own id, or None for a new one.
            ask: False if no question can be taken now.
            candidates: For each context, its candidates.
            top: How many actions to rank for each context.

        Returns:
            The decisions, in the order of the contexts.
        """
        if isinstance(contexts, Iterator):
            contexts = list(contexts)
        rows, offered, offers = self._read_batch(contexts, candidates)
        size, terms = rows.shape[0], (ask, count("top", top, 1, _core.MAX_TOP))
        allowed, ids = each_row("allowed", allowed, size), each_row("ids", ids, size)
        with self._lock:
            try:
                decided = self._core.decide_batch(
                    lend(rows), allowed, offers, ids, terms, self._clock()
                )
                decisions = [tuple.__new__(Decision, fields) for fields in decided]
                self._note_batch(decisions, contexts, offered)
            finally:
                self._publish(zip(_each_context(contexts), offered, strict=False))
        return decisions

    def _note_batch(self, decisions: list[Decision], contexts: Any, offered: list[Any]) -> None:
        if hasattr(contexts, "columns"):
            self.context_form = self.context_form or "dict"
            frame = _as_frame(contexts)
            self._count_mismatch(dict.fromkeys(frame.columns), len(decisions))
            for place, decision in enumerate(decisions):
                if decision.ask:
                    self._keep_context(decision.round, frame.row(place, named=True), offered[place])
        elif isinstance(contexts, Collection) and getattr(contexts, "ndim", 1) == 1:
            for decision, *given in zip(decisions, contexts, offered, strict=True):
                self._note_context(decision.round, decision.ask, *given)
        else:
            self.context_form = self.context_form or "vector"
            for decision, candidates in zip(decisions, offered, strict=True):
                if decision.ask and candidates is not None:
                    self._keep_context(decision.round, None, candidates)

    def advise_batch(
        self,
        decisions: Sequence[Decision | Name],
        actions: Sequence[Names],
        *,
        rejected: Sequence[Names] | None = None,
        expert: str = "expert",
    ) -> list[Decision]:
        """`advise` for many decisions.

        Args:
            decisions: The decisions, or their ids.
            actions: For each decision, the actions that the expert recommends.
            rejected: For each decision, the actions that the expert rules out.
            expert: The expert's name.

        Returns:
            The decisions to act on, in the same order.
        """
        size = len(decisions)
        lists = each_row("actions", actions, size), each_row("rejected", rejected, size)
        return self._advise(list(map(_answer, decisions, *lists)), expert)

    def reward_batch(
        self,
        decisions: Sequence[Decision | Name],
        rewards: ArrayLike | Sequence[float | Mapping[Any, float]],
        played: Sequence[Name | None] | None = None,
        correct: Sequence[Name | None] | None = None,
    ) -> None:
        """`reward` for many decisions.

        Args:
            decisions: The decisions, or their ids.
            rewards: What each one earned.
            played: For each decision, the action that was taken, or None for its own.
            correct: For each decision, the right action, or None if it is not known.
        """
        named = {"played": played, "rewards": rewards, "correct": correct}
        lists = (each_row(name, values, len(decisions)) for name, values in named.items())
        rows = zip(decisions, *lists, strict=True)
        outcomes = [
            (*_credited(one, action, reward), reward, right) for one, action, reward, right in rows
        ]
        with self._lock:
            try:
                self._core.reward_batch(outcomes, self._clock())
            finally:
                self._publish()

    # Recorded steps. Unlike `apply`, these happen at the clock's time and expire what is overdue.

    def replay(
        self,
        context: Any,
        decision: Decision,
        allowed: Names | None = None,
        *,
        candidates: Candidates | None = None,
    ) -> None:
        """Make a recorded decision again. Its action and its question stand, with no new draw.

        Args:
            context: The decision's context.
            decision: What `decide` returned.
            allowed: The actions that were allowed.
            candidates: The candidates, if there were any.
        """
        only = None if allowed is None else as_names(allowed, "allowed")
        offered = None if candidates is None else with_features(candidates)
        with self._lock:
            self.expire()
            event = events.Decided.of(
                decision, offered, time=self._now(), context=context, allowed=only
            )
            self._submit(event)
            self._core.make_room(event.time)
            self._publish()

    def replay_advice(
        self, id: Name, actions: Names, rejected: Names, expert: str, led_to: Name | None
    ) -> None:
        """Give a recorded answer again, with no new draw.

        Args:
            id: The decision.
            actions: The actions that the expert recommended.
            rejected: The actions that the expert ruled out.
            expert: The expert's name.
            led_to: The action that `advise` returned, if the expert chose it.
        """
        with self._lock:
            event = events.Advised(
                time=self._now(),
                id=as_name(id, "id"),
                actions=as_names(actions, "actions"),
                rejected=as_names(rejected, "rejected"),
                expert=expert,
                led_to=led_to,
            )
            self._submit(event)
            self.expire()


def id_of(decision: Decision | Name) -> Name:
    """The id of a decision, which may be given by its id."""
    return decision.id if isinstance(decision, Decision) else decision


def to_act_on(fields: tuple[Any, ...], handed: Name | None) -> Decision:
    """A decision from the core, with the action that an answer has led to, if there is one."""
    decision = Decision(*fields)
    if handed is None:
        return decision
    top = len(decision.ranking)
    ranking = (handed, *(other for other in decision.ranking if other != handed))[:top]
    return decision._replace(
        action=handed,
        probability=None,
        by_expert=True,
        ranking=ranking,
        probabilities=(None,) * top,
    )


def _answer(decision: Any, actions: Any, rejected: Any) -> tuple[Any, Any, Any, bool]:
    """An answer as the core takes it: the id, both lists, and whether it comes in time."""
    return id_of(decision), actions, rejected, isinstance(decision, Decision)


def _credited(
    decision: Decision | Name, played: Name | None, reward: object
) -> tuple[Name, Name | None]:
    """The id of a decision and the action that its reward is for, if that is known here."""
    if played is not None and isinstance(reward, Mapping):
        raise ValueError("played: a dict of rewards names its own actions")
    if isinstance(decision, Decision):
        return decision.id, decision.action if played is None else played
    return decision, played


def _as_frame(contexts: Any) -> Any:
    from cbhf.encoding.frames import as_frame  # It loads Polars, which most bandits never need.

    return as_frame(contexts)


def _each_context(contexts: Any) -> Iterator[Any]:
    """The contexts of a batch one at a time, in forms that `decide` takes."""
    if hasattr(contexts, "columns"):
        yield from _as_frame(contexts).iter_rows(named=True)
    else:
        yield from contexts.tocsr() if hasattr(contexts, "tocsr") else contexts
