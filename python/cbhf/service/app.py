"""The HTTP API."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, cast

from fastapi import FastAPI, Query, Request, Response
from pydantic_core import to_json

from cbhf import __version__
from cbhf.service import messages as m
from cbhf.service.desk import Desk, StoreError
from cbhf.service.engine import ConflictError, GoneError
from cbhf.service.metrics import Metrics
from cbhf.service.pages import add_pages
from cbhf.service.questions import CHUNK, Question, Seat, likeliest
from cbhf.service.route import (
    Answerer,
    Anyone,
    App,
    Owner,
    RefusalError,
    Watcher,
    read_body,
    refuse_method,
    route_class,
)
from cbhf.service.store import Record, from_json

MAX_HELD = 20
MAX_MODEL = 2**31

_PROBLEMS = {
    400: "The body is not JSON, or nests too deep.",
    401: "There is no token, or it is not in force.",
    403: "The token's role may not do this.",
    404: "There is no such decision or action.",
    409: "It contradicts an earlier request.",
    410: "The decision has stopped waiting for this.",
    413: "The body is too large.",
    422: "A value is wrong.",
    507: "The store cannot be written, as on a full disk.",
}


def create_app(desk: Desk, owner_token: str | None = None) -> FastAPI:
    """The API and the pages. `owner_token` works beside those in the store."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        housekeeping = asyncio.create_task(desk.keep_house())
        yield
        housekeeping.cancel()

    app = FastAPI(
        title="cbhf",
        version=__version__,
        summary="A contextual bandit that asks a human expert only when it is unsure.",
        responses={
            code: {"model": m.Problem, "description": why} for code, why in _PROBLEMS.items()
        },
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        exception_handlers={405: refuse_method},
    )
    metrics = Metrics(desk)
    app.router.route_class = route_class(desk, owner_token, metrics.observe)
    _add_round(app, desk)
    _add_questions(app, desk)
    _add_changes(app, desk)
    _add_figures(app, desk, metrics)
    add_pages(app)
    return app


def _decision(record: Record) -> m.Decision:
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


def _add_round(app: FastAPI, desk: Desk) -> None:
    engine = desk.engine

    async def after_waiting(id: str, seconds: float) -> Record:
        if seconds:
            await desk.wait(id, seconds)
        return await desk.look(engine.find, id)

    @app.post("/decisions", tags=["application"])
    async def decide(caller: App, body: m.NewDecision) -> m.Decision:
        """Get an action to use. Where `ask` is true, a question has been put to the experts."""
        id = None if body.id is None else str(body.id)
        if id and (id in (".", "..") or id.endswith(("/advice", "/reward"))):
            raise ValueError(f"id: {id!r} would be mistaken for another path")
        record = await desk.change(engine.decide, body.context, body.allowed, id, body.display)
        if body.wait and record.question == "open":
            record = await after_waiting(record.id, body.wait)
        return _decision(record)

    @app.post("/decisions/{id:decision}/reward", tags=["application"])
    async def reward(caller: App, id: str, body: m.Reward) -> m.Decision:
        """Say what a decision earned, at any time after it. The same reward again counts once."""
        record = await desk.change(engine.reward, id, body.reward, body.played, body.correct)
        return _decision(record)

    @app.get("/decisions/{id:decision}", tags=["application"])
    async def look_up(caller: App, id: str, query: Annotated[m.Waiting, Query()]) -> m.Decision:
        """Get a decision as it stands, or wait for its answer."""
        return _decision(await after_waiting(id, query.wait))

    @app.post("/decisions/{id:decision}/advice", tags=["expert"])
    async def advise(caller: Answerer, id: str, body: m.Advice) -> m.Decision:
        """Answer a question. The same answer again counts once.

        It changes the action if the application is waiting for it, or sends it itself. Otherwise it
        only teaches. An expert's token answers open questions alone, under its own name.
        """
        if not {"actions", "rejected"} & body.model_fields_set:
            raise ValueError("actions: give these, or the rejected ones")
        is_expert = caller.role == "expert"
        if is_expert and body.expert not in (None, caller.name):
            raise RefusalError(403, "expert: an expert's token answers under its own name")

        def answer() -> Record:
            if is_expert:
                _check_open_to(desk, id, caller.name)
            in_time = desk.is_awaited(id) or (body.act and not is_expert)
            expert = body.expert or caller.name
            return engine.advise(id, body.actions, body.rejected, expert, in_time=in_time)

        return _decision(await desk.change(answer))


def _check_open_to(desk: Desk, id: str, expert: str) -> None:
    record, question = desk.engine.find(id), desk.engine.queue.open.get(id)
    if question is None and record.advice is None:
        raise GoneError(f"id: decision {id!r} has no open question")
    if question and (seat := question.holder(desk.engine.clock())) and seat[0] != expert:
        raise ConflictError(f"id: another expert holds the question {id!r}")


def _add_questions(app: FastAPI, desk: Desk) -> None:
    engine = desk.engine

    def shown(questions: list[Question]) -> list[bytes]:
        """The JSON of each that is still open."""
        questions = [question for question in questions if question.id in engine.queue.open]
        beliefs, now, replies = likeliest(questions, engine.bandit), engine.ledger.now, []
        for question in questions:
            record, seat = engine.find(question.id), question.holder(now)
            reply: m.Question = {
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

    @app.get("/questions", tags=["expert"], response_model=list[m.Question])
    async def questions(caller: Answerer, query: Annotated[m.Asking, Query()]) -> Response:
        """Get open questions, the most uncertain first.

        With an expert's token or a `seat`, you hold those that you get, and nobody else is given
        them. Ask again to keep them; otherwise they return when the lease ends.
        """
        seat: Seat | None = None
        count = query.limit or len(engine.queue.open)
        if query.seat or caller.role == "expert":
            seat, count = (caller.name, query.seat), min(query.limit or 1, MAX_HELD)
        chosen, replies = await desk.change(engine.questions, count, seat), []
        for start in range(0, len(chosen), CHUNK):
            replies += await desk.look(shown, chosen[start : start + CHUNK])
            await asyncio.sleep(0)  # A long list lets the other requests through.
        return Response(b"[%b]" % b",".join(replies), media_type="application/json")

    @app.post("/questions/{id:decision}/skip", tags=["expert"], status_code=204)
    async def skip(caller: Answerer, id: str, query: Annotated[m.Seated, Query()]) -> Response:
        """Leave a question to the other experts."""
        await desk.look(engine.find, id)
        engine.queue.skip(id, (caller.name, query.seat))
        return Response(status_code=204)

    @app.get("/session", tags=["expert"])
    async def session(caller: Anyone) -> m.Session:
        """Get the token's name and role, the actions, and how many questions wait."""
        return {
            "name": caller.name,
            "role": caller.role,
            "store": engine.store.path.stem,
            "waiting": len(engine.queue.open),
            "lease": engine.queue.lease,
            "actions": engine.bandit.actions,
        }


def _add_changes(app: FastAPI, desk: Desk) -> None:
    engine = desk.engine

    @app.get("/actions", tags=["owner"])
    async def list_actions(caller: Anyone) -> m.Actions:
        """Get the actions in use."""
        return {"actions": await desk.look(lambda: engine.bandit.actions)}

    @app.post("/actions", tags=["owner"])
    async def add_action(caller: Owner, body: m.NewAction) -> m.Actions:
        """Add an action, unless it is there."""
        await desk.change(engine.add_action, body.action, body.description)
        return {"actions": engine.bandit.actions}

    @app.delete("/actions/{action:path}", tags=["owner"])
    async def remove_action(caller: Owner, action: str) -> m.Actions:
        """Never choose this action again. A late reward for it is still counted."""
        await desk.change(engine.remove_action, action)
        return {"actions": engine.bandit.actions}

    @app.put("/gate", tags=["owner"])
    async def set_gate(caller: Owner, body: m.NewGate) -> m.Gate:
        """Change the budget, such as to `budget:0.05` or `budget:60/day`, or the gate."""
        await desk.change(engine.set_gate, body.gate, body.horizon)
        return {"gate": engine.ledger.gate}

    file = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

    @app.put("/model", tags=["owner"], openapi_extra={"requestBody": {"content": file}})
    async def swap_model(caller: Owner, request: Request) -> m.Swapped:
        """Go on with the saved bandit that is the body, and with its actions.

        It takes over the open decisions and questions. The log, the budget and the deadlines stay.
        """
        carried, closed = await desk.change(engine.swap, await read_body(request, MAX_MODEL))
        return {"actions": engine.bandit.actions, "carried": carried, "closed": closed}


def _add_figures(app: FastAPI, desk: Desk, metrics: Metrics) -> None:
    @app.get("/stats", tags=["figures"])
    async def stats(caller: Watcher) -> m.Stats:
        """Get counts, reward, questions against budget, waiting time and each expert's record."""
        return cast(m.Stats, await desk.look(lambda: desk.engine.ledger.stats()))

    text = {"content": {"text/plain": {"schema": {"type": "string"}}}}

    @app.get("/metrics", tags=["figures"], response_class=Response, responses={200: text})
    async def prometheus(caller: Watcher) -> Response:
        """Get the figures in Prometheus's text format."""
        content = await desk.look(metrics.text)
        return Response(content, media_type="text/plain; version=0.0.4")

    @app.get("/health", tags=["figures"])
    async def health() -> m.Health:
        """Find whether the server is up and can write. It needs no token."""
        if desk.failure:
            raise StoreError(desk.failure)
        return {"status": "ok"}
