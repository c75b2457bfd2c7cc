"""The routes with which an expert gets questions to answer."""

from pathlib import PurePath
from typing import Annotated

from fastapi import Query, Response
from pydantic_core import to_json

from cbhf.journal.history import from_json
from cbhf.questions import CHUNK, Question, Seat, likeliest
from cbhf.service.engine import Engine
from cbhf.service.http import replies, requests
from cbhf.service.http.addressees import count_waiting, meant_for
from cbhf.service.http.callers import AnyRole, AppOrExpert, Caller
from cbhf.service.http.routing import api_router

MAX_HELD = 20

router = api_router()


@router.get("/questions", tags=["expert"], response_model=list[replies.Question])
async def questions(
    caller: AppOrExpert, query: Annotated[requests.QuestionsQuery, Query()]
) -> Response:
    """Get open questions, the most uncertain first.

    With an expert's token or a `seat`, you hold those that you get, and nobody else is given
    them. Ask again to keep them; otherwise they return when the lease ends. Where experts have
    prices, you get only the questions that are meant for you.
    """
    runtime, engine = caller.runtime, caller.runtime.engine
    seat: Seat | None = None
    count = query.limit or len(engine.queue.open)
    if query.seat or caller.role == "expert":
        seat, count = (caller.name, query.seat), min(query.limit or 1, MAX_HELD)
    chosen = await runtime.write(_choose, caller, count, seat)
    items = []
    for start in range(0, len(chosen), CHUNK):  # A long list lets other requests through.
        items += await runtime.read(_as_json, engine, chosen[start : start + CHUNK], bool(seat))
    return Response(b"[%b]" % b",".join(items), media_type="application/json")


def _choose(caller: Caller, count: int, seat: Seat | None) -> list[Question]:
    engine = caller.runtime.engine
    if not (is_meant := meant_for(engine, caller)) or not seat:
        return engine.questions(count, seat, is_meant)

    def is_wanted(question: Question) -> bool:
        """A question that was passed on needs a second opinion, and not the same one again."""
        return is_meant(question) and all(
            answer.expert != caller.name for answer in engine.find(question.id).answers
        )

    return engine.questions(count, seat, is_wanted)


def _as_json(engine: Engine, questions: list[Question], with_similar: bool) -> list[bytes]:
    """The JSON of each of these questions that is still open."""
    questions = [question for question in questions if question.id in engine.queue.open]
    beliefs, now, items = likeliest(questions, engine.bandit), engine.clock(), []
    for question in questions:
        record, seat = engine.find(question.id), question.holder(now)
        reply: replies.Question = {
            "id": question.id,
            "context": question.context,
            "display": from_json(record.display),
            "allowed": question.allowed,
            "candidates": replies.candidates(question.candidates),
            "addressee": question.expert,
            "audit": question.audit,
            "action": None if question.audit else record.action,
            "likeliest": [{"action": name, "belief": p} for name, p in beliefs[question.id]],
            "similar": _similar(engine, question) if with_similar else [],
            "entropy": question.entropy,
            "age": now - record.time,
            "held_by": seat[0] if seat else None,
        }
        items.append(to_json(reply))
    return items


def _similar(engine: Engine, question: Question) -> list[replies.SimilarCase]:
    """Past cases like this one. An audit gets none, since they would hint at an answer."""
    if question.audit:
        return []
    if question.id not in engine.explanations:
        found = engine.bandit.explain(question.context, 3, candidates=question.candidates)
        engine.explanations[question.id] = found
    return replies.similar_cases(engine.explanations[question.id])


@router.post("/questions/{id:path}/skip", tags=["expert"], status_code=204)
async def skip(caller: AppOrExpert, id: str, query: Annotated[requests.SeatQuery, Query()]) -> None:
    """Leave a question to the other experts."""
    runtime = caller.runtime
    await runtime.write(runtime.engine.skip, id, (caller.name, query.seat))


@router.get("/session", tags=["expert"])
async def session(caller: AnyRole) -> replies.Session:
    """Get the token's name and role, the actions, and how many questions wait."""
    engine = caller.runtime.engine

    def describe() -> replies.Session:
        return {
            "name": caller.name,
            "role": caller.role,
            "store": PurePath(caller.registry.default.engine.journal.name).stem,
            "bandit": caller.bandit,
            "waiting": count_waiting(engine, caller),
            "lease": engine.queue.lease,
            "fallback": engine.bandit.fallback,
            "actions": engine.bandit.actions,
        }

    return await caller.runtime.read(describe)
