"""The routes of a round: decide, wait for an answer, advise and reward."""

import asyncio
from typing import Annotated

import numpy as np
from fastapi import Query, Request, Response
from numpy.typing import NDArray
from pydantic_core import to_json
from starlette.convertors import PathConvertor, register_url_convertor

from cbhf.decision import Name
from cbhf.journal.history import DecisionRecord, from_json
from cbhf.service import corrections
from cbhf.service.engine import Engine, has_answer
from cbhf.service.errors import ConflictError, GoneError
from cbhf.service.http import replies, requests
from cbhf.service.http.bodies import json_router
from cbhf.service.http.dependencies import App, AppOrExpert
from cbhf.service.runtime import Runtime


class _DecisionId(PathConvertor):
    """An id may hold slashes, but does not end as the paths below a decision do."""

    regex = ".+(?<!/advice)(?<!/reward)"


register_url_convertor("decision", _DecisionId())
router = json_router()


@router.post("/decisions", tags=["application"])
async def decide(caller: App, body: requests.NewDecision, request: Request) -> replies.Decision:
    """Get an action to use. Where `ask` is true, a question has been put to the experts."""
    runtime = caller.runtime
    record = await runtime.write(runtime.engine.decide, *body.for_engine())
    if body.wait and record.question == "open":
        record = await _after_waiting(runtime, request, record.id, body.wait)
    return _with_alternatives(runtime, [record], body.alternatives)[0]


@router.post("/decisions/batch", tags=["application"], response_model=replies.Batch)
async def decide_batch(caller: App, body: requests.NewBatch) -> Response:
    """Decide up to 1,000 contexts in one request. If one is refused, none is decided."""
    runtime = caller.runtime
    items = [item.for_engine() for item in body.decisions]
    records = await runtime.write(runtime.engine.decide_batch, items)
    batch: replies.Batch = {"decisions": _with_alternatives(runtime, records, body.alternatives)}
    # As a Response, so that FastAPI does not spend time on checking each field of each decision.
    return Response(to_json(batch), media_type="application/json")


@router.post("/predictions", tags=["application"])
async def predict(caller: App, body: requests.NewPrediction) -> replies.Prediction:
    """Get the bandit's best action, as for a trial beside another system. Nothing is changed."""

    runtime = caller.runtime

    def assess() -> replies.Prediction:
        bandit = runtime.engine.bandit
        found = bandit.assess([body.context], [body.allowed])
        return {
            "action": found.best[0],
            "confidence": float(found.confidence[0]),
            "familiarity": float(found.familiarity[0]),
            "entropy": float(found.entropy[0]),
            "alternatives": _likeliest(bandit.actions, found.belief, body.alternatives)[0],
            "version": runtime.engine.version,
        }

    return await runtime.read(assess)


@router.post("/decisions/{id:decision}/reward", tags=["application"])
async def reward(caller: App, id: str, body: requests.Reward) -> replies.Decision:
    """Say what a decision earned, at any time after it. The same reward again counts once."""
    runtime = caller.runtime
    reward = runtime.engine.reward
    return replies.decision(await runtime.write(reward, id, body.reward, body.played, body.correct))


@router.get("/decisions/{id:decision}", tags=["application"])
async def look_up(
    caller: App,
    id: str,
    query: Annotated[requests.WaitQuery, Query()],
    request: Request,
) -> replies.Decision:
    """Get a decision as it stands, or wait for its answer."""
    return replies.decision(await _after_waiting(caller.runtime, request, id, query.wait))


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
        if is_expert:
            _check_open_to(engine, id, expert)
        in_time = id in runtime.waiters or (body.act and not is_expert)
        return engine.advise(id, body.actions, body.rejected, expert, in_time=in_time)

    record = await runtime.write(answer) or await runtime.maintain(
        corrections.change_answer, id, body.actions, body.rejected, expert, caller.name
    )
    return replies.decision(record)


def _check_open_to(engine: Engine, id: str, expert: str) -> None:
    record, question = engine.find(id), engine.queue.open.get(id)
    if question is None and record.advice is None:
        raise GoneError(f"id: decision {id!r} has no open question")
    if question and (seat := question.holder(engine.clock())) and seat[0] != expert:
        raise ConflictError(f"id: another expert holds the question {id!r}")


async def _after_waiting(
    runtime: Runtime, request: Request, id: str, seconds: float
) -> DecisionRecord:
    """The decision, once its question has closed, `seconds` have passed or the client has left."""
    if seconds and id in runtime.engine.queue.open and not runtime.is_stopping:
        hung_up = asyncio.create_task(_until_disconnected(request))
        try:
            with runtime.waiters.waiting_for(id) as closed:
                endings = [closed, hung_up]
                await asyncio.wait(endings, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            hung_up.cancel()
    return await runtime.read(runtime.engine.find, id)


async def _until_disconnected(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _with_alternatives(
    runtime: Runtime, records: list[DecisionRecord], count: int
) -> list[replies.Decision]:
    """The replies for these records, each with its `count` likeliest actions if that is not 0."""
    decisions = [replies.decision(record) for record in records]
    if count and records:
        bandit = runtime.engine.bandit
        contexts = [from_json(record.context) for record in records]
        found = bandit.assess(contexts, [from_json(record.allowed) for record in records])
        for one, top in zip(
            decisions, _likeliest(bandit.actions, found.belief, count), strict=True
        ):
            one["alternatives"] = top
    return decisions


def _likeliest(
    actions: list[Name], beliefs: NDArray[np.float32], count: int
) -> list[list[replies.Likely]]:
    columns = np.argsort(-beliefs, axis=1, kind="stable")[:, :count]
    rows = zip(columns.tolist(), np.take_along_axis(beliefs, columns, 1).tolist(), strict=True)
    return [
        [{"action": actions[column], "belief": p} for column, p in zip(*row, strict=True) if p > 0]
        for row in rows
    ]
