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
from typing import Any, Self, TypeAlias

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

TOO_LATE = (errors.UnknownDecisionError, errors.AlreadyAnsweredError, errors.DecisionExpiredError)
"""What `advise` raises if the decision has moved on while the model was working."""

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
        if decision.context is None:
            _log.warning("%s was not asked: it reads only text and dicts", llm.model)
            return None
        case = case_for(bandit, llm, decision.context, asked.allowed, audit=decision.audit)
        if not case.actions:
            return None
        if (most := llm.most_cost(case)) is None:
            most = bandit.experts[llm.name].price if bandit.experts else 0.0
        try:
            # An earlier charge is that of a call which a crash cut short, and it may be billed.
            charge(id, (asked.charged or 0.0) + most)
        except errors.OverBudgetError:
            return None
        return cls(id, llm, case, most)

    def settle(self, bandit: Bandit, reply: Reply, charge: Charge) -> None:
        """Replace the advance charge by the cost. Call it only while `is_for` the model."""
        if reply.cost is not None:
            others = max((bandit.question(self.id).charged or 0.0) - self.reserved, 0.0)
            try:
                charge(self.id, others + reply.cost)
            except errors.OverBudgetError:
                _log.warning("%s reported more tokens than it was sent or allowed", self.llm.model)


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
    waiting = checked_models(bandit, expert)
    while True:
        with bandit._lock:
            llm = next((one for one in waiting if is_for(bandit, decision.id, one)), None)
            if llm is None:
                break
            waiting.remove(llm)
            if (call := Call.reserve(bandit, decision.id, llm, bandit.charge)) is None:
                decision = bandit.decline(decision)
                continue
        future = llm.ask(call.case)
        try:
            yield future
        finally:
            # A caller who stops waiting leaves a call that may be billed, and has no answer.
            reply = Reply("timeout") if future.cancel() or future.cancelled() else future.result()
            with bandit._lock:
                decision = _finish(bandit, decision, call, reply)
    yield decision


def _finish(bandit: Bandit, decision: Decision, call: Call, reply: Reply) -> Decision:
    """Hand a reply to the bandit, which may have changed in any way since the call began."""
    is_open = is_for(bandit, call.id, call.llm)
    if is_open:
        call.settle(bandit, reply, bandit.charge)
    elif asked := bandit.question(call.id):
        return decision._replace(expert=asked.decision.expert)
    with suppress(*TOO_LATE):
        if reply.action is not None:
            with suppress(errors.UnknownActionError):
                advised: Decision = bandit.advise(decision, [reply.action], expert=call.llm.name)
                return advised
        if is_open:
            declined: Decision = bandit.decline(decision)
            return declined
    return decision._replace(ask=False, expert=None)


def checked_models(bandit: Bandit, expert: LLM | Sequence[LLM]) -> list[LLM]:
    """One model or several as a list, once each is known to be one of the bandit's experts.

    Raises:
        ValueError: The bandit lists its experts, and a model is not among them.
    """
    models = list(expert) if isinstance(expert, list | tuple) else [expert]
    for llm in models:
        if not isinstance(llm, LLM):
            raise TypeError(f"expert must be a cbhf.experts.LLM or a list of them, not {llm!r:.60}")
        if bandit.experts and llm.name not in bandit.experts:
            raise ValueError(
                f"the model is named {quoted(llm.name)}, but the bandit's experts are "
                f"{some(list(bandit.experts))}. Give it one of those names"
            )
    return models
