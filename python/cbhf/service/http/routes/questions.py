"""The routes with which an expert gets questions to answer."""

import asyncio
from typing import Annotated

from fastapi import Query, Response
from pydantic_core import to_json

from cbhf.service.engine import Engine
from cbhf.service.http import messages
from cbhf.service.http.bodies import json_router
from cbhf.service.http.dependencies import AnyRole, AppOrExpert, Running
from cbhf.service.questions import CHUNK, Question, Seat, likeliest
from cbhf.service.store import from_json

MAX_HELD = 20

router = json_router()


@router.get("/questions", tags=["expert"], response_model=list[messages.Question])
async def questions(
    runtime: Running, caller: AppOrExpert, query: Annotated[messages.Asking, Query()]
) -> Response:
    """Get open questions, the most uncertain first.

    With an expert's token or a `seat`, you hold those that you get, and nobody else is given
    them. Ask again to keep them; otherwise they return when the lease ends.
    """
    engine = runtime.engine
    seat: Seat | None = None
    count = query.limit or len(engine.queue.open)
    if query.seat or caller.role == "expert":
        seat, count = (caller.name, query.seat), min(query.limit or 1, MAX_HELD)
    chosen, replies = await runtime.write(engine.questions, count, seat), []
    for start in range(0, len(chosen), CHUNK):
        replies += await runtime.read(_as_json, engine, chosen[start : start + CHUNK])
        await asyncio.sleep(0)  # A long list lets the other requests through.
    return Response(b"[%b]" % b",".join(replies), media_type="application/json")


def _as_json(engine: Engine, questions: list[Question]) -> list[bytes]:
    """The JSON of each of these questions that is still open."""
    questions = [question for question in questions if question.id in engine.queue.open]
    beliefs, now, replies = likeliest(questions, engine.bandit), engine.ledger.now, []
    for question in questions:
        record, seat = engine.find(question.id), question.holder(now)
        reply: messages.Question = {
            "id": question.id,
            "context": question.context,
            "display": from_json(record.display),
            "allowed": question.allowed,
            "action": record.action,
            "likeliest": [{"action": name, "belief": p} for name, p in beliefs[question.id]],
            "entropy": question.entropy,
            "age": now - record.time,
            "held_by": seat[0] if seat else None,
        }
        replies.append(to_json(reply))
    return replies


@router.post("/questions/{id:path}/skip", tags=["expert"], status_code=204)
async def skip(
    runtime: Running, caller: AppOrExpert, id: str, query: Annotated[messages.Seated, Query()]
) -> None:
    """Leave a question to the other experts."""
    await runtime.read(runtime.engine.find, id)
    runtime.engine.queue.skip(id, (caller.name, query.seat))


@router.get("/session", tags=["expert"])
async def session(runtime: Running, caller: AnyRole) -> messages.Session:
    """Get the token's name and role, the actions, and how many questions wait."""
    engine = runtime.engine
    return {
        "name": caller.name,
        "role": caller.role,
        "store": engine.store.path.stem,
        "waiting": len(engine.queue.open),
        "lease": engine.queue.lease,
        "actions": engine.bandit.actions,
    }
