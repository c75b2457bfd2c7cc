"""The routes of a round: decide, wait for an answer, advise and reward."""

from functools import partial
from typing import Annotated

import numpy as np
from fastapi import Query, Request, Response
from starlette.convertors import PathConvertor, register_url_convertor

from cbhf.bandit import Bandit
from cbhf.decision import Assessment
from cbhf.journal.history import DecisionRecord
from cbhf.service import corrections
from cbhf.service.engine import DecisionRequest, Engine, has_answer
from cbhf.service.errors import ConflictError, GoneError
from cbhf.service.http import replies, requests
from cbhf.service.http.addressees import meant_for
from cbhf.service.http.callers import App, AppOrExpert, Caller
from cbhf.service.http.routing import api_router
from cbhf.service.runtime import Runtime


class _DecisionId(PathConvertor):
    """An id may hold slashes, but does not end as the paths below a decision do."""

    regex = ".+(?<!/advice)(?<!/reward)"


register_url_convertor("decision", _DecisionId())
router = api_router()


@router.post("/decisions", tags=["application"], response_model=replies.Decision)
async def decide(caller: App, body: requests.NewDecision) -> Response:
    """Get an action to use. Where `ask` is true, a question has been put to the experts."""
    runtime, items = caller.runtime, [body.for_engine()]
    (record,) = await runtime.decide(items)
    if body.wait and record.question == "open":
        record = await runtime.wait_for(record.id, body.wait, partial(_until_disconnected, caller))
    decision = replies.decision(record)
    if body.alternatives:
        await _add_alternatives(runtime, [decision], items, body.alternatives)
    return replies.unchecked(decision)


@router.post(
    "/decisions/{id:decision}/reward", tags=["application"], response_model=replies.Decision
)
async def reward(caller: App, id: str, body: requests.Reward) -> Response:
    """Say what a decision earned, at any time after it. The same reward again counts once."""
    record = await caller.runtime.reward(id, body.reward, body.played, body.correct)
    return replies.unchecked(replies.decision(record))


@router.post("/decisions/batch", tags=["application"], response_model=replies.Batch)
async def decide_batch(caller: App, body: requests.NewBatch) -> Response:
    """Decide up to 1,000 contexts in one request. If one is refused, none is decided."""
    items = [item.for_engine() for item in body.decisions]
    decisions = [replies.decision(record) for record in await caller.runtime.decide(items)]
    if body.alternatives and items:
        await _add_alternatives(caller.runtime, decisions, items, body.alternatives)
    return replies.unchecked(replies.Batch(decisions=decisions))


@router.post("/predictions", tags=["application"])
async def predict(caller: App, body: requests.NewPrediction) -> replies.Prediction:
    """Get the bandit's best action, as for a trial beside another system. Nothing is changed."""
    engine = caller.runtime.engine
    item = DecisionRequest(body.checked_context(), body.allowed, candidates=body.candidates)

    def assess() -> replies.Prediction:
        found, (likeliest,) = _assess(engine.bandit, [item], body.alternatives)
        return {
            "action": found.best[0],
            "confidence": float(found.confidence[0]),
            "familiarity": float(found.familiarity[0]),
            "entropy": float(found.entropy[0]),
            "alternatives": likeliest,
            "version": engine.version,
        }

    return await caller.runtime.read(assess)


@router.get("/decisions/{id:decision}", tags=["application"])
async def look_up(
    caller: App, id: str, query: Annotated[requests.WaitQuery, Query()]
) -> replies.Decision:
    """Get a decision as it stands, or wait for its answer."""
    hung_up = partial(_until_disconnected, caller)
    return replies.decision(await caller.runtime.wait_for(id, query.wait, hung_up))


@router.post("/decisions/{id:decision}/advice", tags=["expert"])
async def advise(caller: AppOrExpert, id: str, body: requests.Advice) -> replies.Decision:
    """Answer a question. The same answer again counts once.

    It changes the action if the application is waiting for it, or sends it itself. Otherwise it
    only teaches. An expert's token answers open questions alone, under its own name.
    """
    runtime = caller.runtime
    engine, expert, is_expert = runtime.engine, body.expert_for(caller), caller.role == "expert"

    def answer() -> DecisionRecord | None:
        record = engine.find(id)
        is_repeat = has_answer(record, body.actions, body.rejected, expert)
        if record.retracted_at is not None and not is_repeat and not is_expert:
            return None  # A retracted answer makes room for another.
        if is_expert and not is_repeat:
            _check_open_to(engine, record, caller)
        in_time = engine.is_awaited(id) or (body.act and not is_expert)
        return engine.advise(id, body.actions, body.rejected, expert, in_time=in_time)

    record = await runtime.write(answer) or await runtime.maintain(
        corrections.change_answer, id, body.actions, body.rejected, expert, caller.name
    )
    return replies.decision(record)


def _check_open_to(engine: Engine, record: DecisionRecord, expert: Caller) -> None:
    id, is_wanted = record.id, meant_for(engine, expert)
    if (question := engine.queue.open.get(id)) is None:
        if record.advice is None:
            raise GoneError(f"id: decision {id!r} has no open question")
    elif is_wanted and not is_wanted(question):
        raise ConflictError(f"id: the question {id!r} is for {question.expert!r}")
    elif (seat := engine.holder(id)) and seat[0] != expert.name:
        raise ConflictError(f"id: another expert holds the question {id!r}")


async def _until_disconnected(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def _add_alternatives(
    runtime: Runtime, decisions: list[replies.Decision], items: list[DecisionRequest], count: int
) -> None:
    def assess() -> list[list[replies.Likely]]:
        engine = runtime.engine
        present = [
            item._replace(allowed=item.allowed and engine.present_names(item.allowed))
            for item in items
        ]
        return _assess(engine.bandit, present, count)[1]

    for decision, likeliest in zip(decisions, await runtime.read(assess), strict=True):
        decision["alternatives"] = likeliest


def _assess(
    bandit: Bandit, items: list[DecisionRequest], count: int
) -> tuple[Assessment, list[list[replies.Likely]]]:
    """What the bandit makes of these requests, and the `count` likeliest actions of each."""
    offered = [item.candidates for item in items]
    contexts, allowed = [item.context for item in items], [item.allowed for item in items]
    has_candidates = any(one is not None for one in offered)
    found = bandit.assess(contexts, allowed, candidates=offered if has_candidates else None)
    actions = bandit.actions
    likeliest: list[list[replies.Likely]] = []
    for candidates, belief in zip(offered, found.belief, strict=True):
        names = actions if candidates is None else list(candidates)
        columns = np.argsort(-belief, kind="stable")[:count]
        pairs = zip(columns.tolist(), belief[columns].tolist(), strict=True)
        likeliest.append([{"action": names[column], "belief": p} for column, p in pairs if p > 0])
    return found, likeliest
