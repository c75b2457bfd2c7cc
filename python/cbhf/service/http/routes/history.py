"""The routes that find past decisions, and take answers and decisions back."""

from itertools import islice
from typing import Annotated

from fastapi import HTTPException, Query

from cbhf.bandit.explanation import Explanation
from cbhf.journal.history import DecisionRecord, Search, from_json
from cbhf.service import corrections
from cbhf.service.http import replies, requests
from cbhf.service.http.callers import App, AppOrExpert, Caller, Owner, OwnerOrExpert
from cbhf.service.http.routing import api_router

RECENT_SECONDS = 7 * 86_400
"""For how long experts can see, change and retract their own answers."""

router = api_router()


@router.get("/decisions", tags=["history"])
async def find_decisions(
    caller: OwnerOrExpert, query: Annotated[requests.DecisionsQuery, Query()]
) -> replies.DecisionsPage:
    """Find decisions, newest first. An expert's token finds its own answers of the last 7 days."""
    runtime = caller.runtime
    conditions = {name: value for name, value in query if name != "limit"}
    if caller.role == "expert":
        recently = runtime.engine.clock() - RECENT_SECONDS
        conditions |= {"expert": caller.name, "answered_since": recently}
    search, limit = Search(**conditions), query.limit
    found = await runtime.query(lambda journal: list(journal.search(search, newest=limit + 1)))
    return {
        "decisions": [_past_decision(record) for record in found[:limit]],
        "next": found[limit - 1].number if len(found) > limit else None,
    }


def _past_decision(record: DecisionRecord) -> replies.PastDecision:
    return {
        **replies.decision(record),
        "context": from_json(record.context),
        "display": from_json(record.display),
        "allowed": from_json(record.allowed),
        "candidates": replies.candidates(record.offered),
        "answered_at": record.answered_at,
        "correct": record.correct,
    }


@router.put("/decisions/{id:decision}/advice", tags=["history"])
async def change_advice(caller: AppOrExpert, id: str, body: requests.Answer) -> replies.Decision:
    """Give a decision of any age this answer, in place of any that it has. The old is unlearned.

    An expert's token changes its own answers of the last 7 days.
    """
    runtime = caller.runtime
    expert = body.expert_for(caller)
    await _check_may_take_back(caller, id)
    change = corrections.change_answer
    record = await runtime.maintain(change, id, body.actions, body.rejected, expert, caller.name)
    return replies.decision(record)


@router.post("/retractions", tags=["history"])
async def retract(caller: OwnerOrExpert, body: requests.Retraction) -> replies.Retracted:
    """Unlearn the answers that meet all the given conditions, as if they had never come.

    An expert's token retracts one of its own answers of the last 7 days, by `id`.
    """
    runtime = caller.runtime
    id = None if body.id is None else str(body.id)
    await _check_may_take_back(caller, id)
    conditions = id, body.expert, body.since, body.until
    count = await runtime.maintain(corrections.retract, *conditions, by=caller.name)
    return {"retracted": count, "version": runtime.engine.version}


async def _check_may_take_back(caller: Caller, id: str | None) -> None:
    if caller.role == "expert":
        runtime = caller.runtime
        record = None if id is None else await runtime.read(runtime.engine.find, id)
        recently = runtime.engine.clock() - RECENT_SECONDS
        if not record or record.expert != caller.name or (record.answered_at or 0) < recently:
            raise HTTPException(
                403, "id: an expert may take back only a recent answer of their own"
            )


@router.delete("/decisions/{id:decision}", tags=["history"], status_code=204)
async def erase(caller: Owner, id: str) -> None:
    """Erase a decision. Once this has returned, its context is nowhere in the store's files."""
    await caller.runtime.maintain(corrections.erase, id, caller.name)


@router.get("/explanations/{id:path}", tags=["history"])
async def explain(caller: App, id: str) -> replies.Reasons:
    """Get the alternatives, similar past cases and weighty words or columns for a decision.

    They are those of the present model, which may have learned more since it decided.
    """
    engine = caller.runtime.engine

    def reasons() -> Explanation:
        record = engine.find(id)
        return engine.bandit.explain(from_json(record.context), candidates=record.offered)

    found = await caller.runtime.read(reasons)
    return {
        "action": found.action,
        "confidence": found.confidence,
        "familiarity": found.familiarity,
        "alternatives": [{"action": name, "confidence": p} for name, p in found.alternatives],
        "examples": replies.similar_cases(found),
        "features": [{"name": name, "weight": weight} for name, weight in found.features],
    }


@router.get("/unfamiliar", tags=["history"])
async def unfamiliar(caller: Owner) -> replies.Unfamiliar:
    """Get recurring contexts among the last 200 that fit no action, as a missing one gives."""
    runtime = caller.runtime
    if await runtime.read(lambda: runtime.engine.bandit.takes_candidates):
        return {"groups": []}
    recent = await runtime.query(lambda journal: list(journal.search(Search(), newest=200)))
    contexts = [from_json(record.context) for record in recent]
    groups = (
        await runtime.read(lambda: runtime.engine.bandit.unfamiliar(contexts)) if recent else []
    )
    return {
        "groups": [[{"id": recent[i].id, "context": contexts[i]} for i in one] for one in groups]
    }


@router.get("/changes", tags=["history"])
async def list_changes(
    caller: Owner, query: Annotated[requests.PageQuery, Query()]
) -> replies.ChangesPage:
    """Get who changed what, newest first: actions, settings, models, retractions and erasures."""
    limit = query.limit
    found = await caller.runtime.query(
        lambda one: list(islice(one.changes(query.before), limit + 1))
    )
    return {
        "changes": [replies.Change(**change._asdict()) for change in found[:limit]],  # type: ignore[typeddict-item]
        "next": found[limit - 1].number if len(found) > limit else None,
    }
