"""The routes that find past decisions, and take answers and decisions back."""

from itertools import islice
from typing import Annotated

from fastapi import Query

from cbhf.journal.history import DecisionRecord, Search, from_json
from cbhf.service.http import replies, requests
from cbhf.service.http.bodies import json_router
from cbhf.service.http.dependencies import Owner, OwnerOrExpert

RECENT_SECONDS = 7 * 86_400
"""For how long experts can see, change and retract their own answers."""

router = json_router()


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
        "answered_at": record.answered_at,
        "correct": record.correct,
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
