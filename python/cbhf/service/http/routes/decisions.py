"""The routes of a round: decide, wait for an answer, advise and reward."""

import asyncio
from typing import Annotated

from fastapi import HTTPException, Query, Request
from starlette.convertors import PathConvertor, register_url_convertor

from cbhf.service.engine import ConflictError, Engine, GoneError
from cbhf.service.http import messages
from cbhf.service.http.bodies import json_router
from cbhf.service.http.dependencies import App, AppOrExpert, Running
from cbhf.service.runtime import Runtime
from cbhf.service.store import Record, from_json


class _DecisionId(PathConvertor):
    """An id may hold slashes, but does not end as the paths below a decision do."""

    regex = ".+(?<!/advice)(?<!/reward)"


register_url_convertor("decision", _DecisionId())
router = json_router()


@router.post("/decisions", tags=["application"])
async def decide(
    runtime: Running, _: App, body: messages.NewDecision, request: Request
) -> messages.Decision:
    """Get an action to use. Where `ask` is true, a question has been put to the experts."""
    id = None if body.id is None else str(body.id)
    if id and (id in (".", "..") or id.endswith(("/advice", "/reward"))):
        raise ValueError(f"id: {id!r} would be mistaken for another path")
    decide = runtime.engine.decide
    record = await runtime.write(decide, body.context, body.allowed, id, body.display)
    if body.wait and record.question == "open":
        record = await _after_waiting(runtime, request, record.id, body.wait)
    return _reply(record)


@router.post("/decisions/{id:decision}/reward", tags=["application"])
async def reward(runtime: Running, _: App, id: str, body: messages.Reward) -> messages.Decision:
    """Say what a decision earned, at any time after it. The same reward again counts once."""
    reward = runtime.engine.reward
    return _reply(await runtime.write(reward, id, body.reward, body.played, body.correct))


@router.get("/decisions/{id:decision}", tags=["application"])
async def look_up(
    runtime: Running, _: App, id: str, query: Annotated[messages.Waiting, Query()], request: Request
) -> messages.Decision:
    """Get a decision as it stands, or wait for its answer."""
    return _reply(await _after_waiting(runtime, request, id, query.wait))


@router.post("/decisions/{id:decision}/advice", tags=["expert"])
async def advise(
    runtime: Running, caller: AppOrExpert, id: str, body: messages.Advice
) -> messages.Decision:
    """Answer a question. The same answer again counts once.

    It changes the action if the application is waiting for it, or sends it itself. Otherwise it
    only teaches. An expert's token answers open questions alone, under its own name.
    """
    if not {"actions", "rejected"} & body.model_fields_set:
        raise ValueError("actions: give these, or the rejected ones")
    is_expert = caller.role == "expert"
    if is_expert and body.expert not in (None, caller.name):
        raise HTTPException(403, "expert: an expert's token answers under its own name")

    def answer() -> Record:
        if is_expert:
            _check_open_to(runtime.engine, id, caller.name)
        in_time = id in runtime.waiters or (body.act and not is_expert)
        expert = body.expert or caller.name
        return runtime.engine.advise(id, body.actions, body.rejected, expert, in_time=in_time)

    return _reply(await runtime.write(answer))


def _check_open_to(engine: Engine, id: str, expert: str) -> None:
    record, question = engine.find(id), engine.queue.open.get(id)
    if question is None and record.advice is None:
        raise GoneError(f"id: decision {id!r} has no open question")
    if question and (seat := question.holder(engine.clock())) and seat[0] != expert:
        raise ConflictError(f"id: another expert holds the question {id!r}")


async def _after_waiting(runtime: Runtime, request: Request, id: str, seconds: float) -> Record:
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


def _reply(record: Record) -> messages.Decision:
    by_expert = record.led_to is not None
    return {
        "id": record.id,
        "action": record.action if record.led_to is None else record.led_to,
        "probability": None if by_expert else record.probability,
        "entropy": record.entropy,
        "ask": record.question is not None,
        "by_expert": by_expert,
        "own_action": record.action,
        "time": record.time,
        "question": record.question,
        "expert": record.expert,
        "advice": from_json(record.advice),
        "rejected": from_json(record.rejected),
        "outcome": record.outcome,
        "reward": record.reward,
        "played": record.played,
    }
