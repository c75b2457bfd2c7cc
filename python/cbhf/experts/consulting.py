"""Putting a bandit's question to a language model.

Every call takes three steps. The most that it can cost is charged first, so that a spending cap
holds however many calls are in flight. Then the model is asked. Last, the charge is lowered to what
the call did cost, and the question is answered or declined.
"""

import asyncio
import logging
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, Final, Self, TypeAlias, TypeVar

import numpy as np

from cbhf import errors
from cbhf._support.messages import quoted, some
from cbhf.decision import Decision, Name
from cbhf.experts.llm import LLM, Reply
from cbhf.experts.prompt import Case

Bandit: TypeAlias = Any
"""A `cbhf.Bandit`, whose module imports this one."""
Charge: TypeAlias = Callable[[Any, float], object]
"""`Bandit.charge`, or the service's method that also records the charge."""

T = TypeVar("T")

_USELESS: Final = ("refused", "nonsense", "timeout")
_FORGIVEN = 10
"""This many useless replies are refunded, and one more for every ten calls."""

_log = logging.getLogger("cbhf.experts")


def case_for(
    bandit: Bandit,
    llm: LLM,
    context: Any,
    allowed: Sequence[Name] | None = None,
    *,
    audit: bool = False,
    row: Any = None,
) -> Case:
    """What `llm` is told about a context.

    Args:
        bandit: It knows the actions and the past cases.
        llm: The model.
        context: A text or a dict.
        allowed: The actions to choose among; by default, all.
        audit: Whether the answer will measure the bandit's accuracy. Past cases are then left out,
            because they would lead the model to the bandit's own choice.
        row: The encoded context as a matrix of one row, if that is at hand.
    """
    every, permitted = bandit.actions, set(bandit.actions if allowed is None else allowed)
    places = np.flatnonzero([action in permitted for action in every])
    is_cut, wants_examples = len(places) > llm.shortlist, llm.examples and not audit
    if row is None and (is_cut or wants_examples):
        row = bandit.contexts.encode([context])
    if is_cut:
        places = places[_likeliest(bandit.assess(row).scores[0, places], llm.shortlist)]
    offered = [every[place] for place in places]
    examples = [
        (example.context, right)
        for example in (bandit.similar(row, llm.examples) if wants_examples else ())
        if example.context and (right := [one for one in example.actions if one in offered])
    ]
    # On a shortlist, "none of these" may only mean that the right action was left off it.
    fallback = bandit.fallback if bandit.fallback in offered and not is_cut else None
    return Case(context, offered, bandit.descriptions, examples, fallback)


def _case_of_candidates(bandit: Bandit, llm: LLM, decision: Decision) -> Case:
    """Each candidate is described by its features."""
    context, candidates = decision.context, decision.candidates
    ids = list(candidates)
    if len(ids) > llm.shortlist:
        scores = bandit.scores(context, candidates=candidates)
        ids = [ids[place] for place in _likeliest(scores, llm.shortlist)]
    return Case(context, ids, candidates)


def _likeliest(scores: Any, count: int) -> Any:
    """The places of the highest scores, in their own order, which hides the bandit's ranking."""
    return np.sort(np.argsort(-scores, kind="stable")[:count])


@dataclass(frozen=True)
class Call:
    """A call of a model that has been charged for in advance.

    Attributes:
        id: The decision whose question it is about.
        llm: The model.
        case: What the model is told.
        reserved: The advance charge.
    """

    id: Name
    llm: LLM
    case: Case
    reserved: float

    @classmethod
    def reserve(cls, bandit: Bandit, id: Name, llm: LLM, charge: Charge) -> Self | None:
        """Prepare the call for an open question. With None, the question should be declined.

        That is so if the call might pass the spending cap, or there is nothing to show the model.
        """
        asked = bandit.question(id)
        decision = asked.decision
        if decision.candidates:
            case = _case_of_candidates(bandit, llm, decision)
        elif decision.context is None:
            _log.warning("%s was not asked: it reads only text and dicts", llm.model)
            return None
        else:
            case = case_for(bandit, llm, decision.context, asked.allowed, audit=decision.audit)
        if not case.actions:
            return None
        if (most := llm.most_cost(case)) is None:
            most = bandit.experts[llm.name].price if llm.name in bandit.experts else 0.0
        try:
            # An earlier charge is that of a call which a crash cut short, and it may be billed.
            charge(id, (asked.charged or 0.0) + most)
        except errors.OverBudgetError:
            return None
        return cls(id, llm, case, most)

    def finish(
        self,
        bandit: Bandit,
        reply: Reply,
        charge: Charge,
        advise: Callable[[list[Name]], T],
        decline: Callable[[], T],
    ) -> T | None:
        """Replace the advance charge by the cost, and then answer or decline the question.

        Returns:
            What `advise` or `decline` gives. If the question stopped being the model's while it
            was working, the reply is dropped, the advance charge stays, and the result is None.
        """
        if not is_for(bandit, self.id, self.llm):
            return None
        if reply.cost is not None:
            others = max((bandit.question(self.id).charged or 0.0) - self.reserved, 0.0)
            try:
                charge(self.id, others + reply.cost)
            except errors.OverBudgetError:
                _log.warning("%s reported more tokens than it was sent or allowed", self.llm.model)
        if reply.action is not None:
            with suppress(errors.UnknownActionError):  # It has been removed meanwhile.
                return advise([reply.action])
        return advise([]) if self._uses_up_the_question(reply) else decline()

    def _uses_up_the_question(self, reply: Reply) -> bool:
        """Whether a reply without an action counts as an abstention, which is not refunded.

        "None of these" is an answer. A refusal, nonsense or a time-out is refunded only while it
        is the exception, since each is billed: a budget must limit the calls of a broken model too.
        """
        usage = self.llm.usage
        useless = sum(usage.outcomes.get(outcome, 0) for outcome in _USELESS)
        is_habit = useless > _FORGIVEN + usage.calls / 10
        return reply.outcome == "none" or (reply.outcome in _USELESS and is_habit)


def is_for(bandit: Bandit, id: Name, llm: LLM) -> bool:
    """Whether a decision's question is open, and is this model's to answer."""
    asked = bandit.question(id)
    return asked is not None and asked.decision.expert in (None, llm.name)


def consult(bandit: Bandit, decision: Decision, expert: LLM | Sequence[LLM]) -> Decision:
    """The work of `Bandit.consult`."""
    with closing(_steps(bandit, decision, expert)) as steps:
        while isinstance(step := next(steps), Future):
            step.result()
        return step


async def consult_async(
    bandit: Bandit, decision: Decision, expert: LLM | Sequence[LLM]
) -> Decision:
    """The work of `Bandit.consult_async`."""
    with closing(_steps(bandit, decision, expert)) as steps:
        while isinstance(step := next(steps), Future):
            await asyncio.wrap_future(step)
        return step


def _steps(
    bandit: Bandit, decision: Decision, expert: LLM | Sequence[LLM]
) -> Generator["Future[Reply] | Decision", None, None]:
    """Yields each call that the caller must wait for, and last the decision to act on."""
    if not isinstance(decision, Decision):
        raise TypeError(f"decision must be what decide returned, not {decision!r:.60}")
    waiting = _checked_models(bandit, expert)
    with suppress(errors.DecisionExpiredError):
        while llm := next((one for one in waiting if is_for(bandit, decision.id, one)), None):
            waiting.remove(llm)
            with bandit._lock:
                if not is_for(bandit, decision.id, llm):  # Another thread has come in between.
                    continue
                if (call := Call.reserve(bandit, decision.id, llm, bandit.charge)) is None:
                    decision = bandit.decline(decision)
                    continue
            future = llm.ask(call.case)
            try:
                yield future
            finally:
                # A caller who stops waiting leaves a call that may be billed, and has no answer.
                reply = Reply("timeout") if future.cancel() else future.result()
                with suppress(errors.DecisionExpiredError):
                    decision = _finish(bandit, decision, call, reply)
    asked = bandit.question(decision.id)
    yield decision._replace(ask=bool(asked), expert=asked.decision.expert if asked else None)


def _finish(bandit: Bandit, decision: Decision, call: Call, reply: Reply) -> Decision:
    with bandit._lock:
        finished: Decision | None = call.finish(
            bandit,
            reply,
            bandit.charge,
            lambda actions: bandit.advise(decision, actions, expert=call.llm.name),
            lambda: bandit.decline(decision),
        )
    return finished or decision


def _checked_models(bandit: Bandit, expert: LLM | Sequence[LLM]) -> list[LLM]:
    """One model or several as a list, once each is known to be one of the bandit's experts.

    Raises:
        ValueError: The bandit lists its experts, and a model is not among them.
    """
    models: list[Any] = list(expert) if isinstance(expert, list | tuple) else [expert]
    for llm in models:
        if not isinstance(llm, LLM):
            raise TypeError(f"expert must be a cbhf.experts.LLM or a list of them, not {llm!r:.60}")
        if bandit.experts and llm.name not in bandit.experts:
            raise ValueError(
                f"the model is named {quoted(llm.name)}, but the bandit's experts are "
                f"{some(list(bandit.experts))}. Give it one of those names"
            )
    return models
