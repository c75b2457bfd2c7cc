"""The routes that make, list and delete the server's bandits."""

import asyncio
from contextlib import suppress

from cbhf.errors import DuplicateActionError
from cbhf.journal.interface import StoreError
from cbhf.service.http import replies, requests
from cbhf.service.http.addressees import count_waiting
from cbhf.service.http.callers import VisitingAnyRole, VisitingOwner, Visitor
from cbhf.service.http.routing import api_router
from cbhf.service.runtime import Runtime

_PATIENCE_SECONDS = 0.25
"""How long the list waits for a busy bandit to count its questions."""

router = api_router()


@router.get("/bandits", tags=["bandits"])
async def list_bandits(caller: VisitingAnyRole) -> replies.Bandits:
    """Get the bandits that the token is for, the default one first."""
    loaded = caller.runtimes()
    others = sorted(filter(caller.may_use, caller.registry.served.keys() - loaded.keys()))
    bandits = await asyncio.gather(*(_summary(caller, *one) for one in loaded.items()))
    bandits += (replies.Bandit(name=name, ready=False, waiting=0) for name in others)
    return {"bandits": bandits}


@router.post("/bandits", tags=["bandits"], status_code=201)
async def create_bandit(caller: VisitingOwner, body: requests.NewBandit) -> replies.Bandit:
    """Make a bandit. Its routes and pages are those of the default one, under `/bandits/NAME`.

    To start it from a saved bandit, upload that with `PUT /bandits/NAME/model`.
    """
    caller.check_may_use(body.name)
    try:
        runtime = await caller.registry.create(body.name, body.origin())
    except DuplicateActionError as error:  # Not as a 409, which here says that the name is taken.
        raise ValueError(str(error)) from None
    return await _summary(caller, body.name, runtime)


@router.delete("/bandits/{name}", tags=["bandits"], status_code=204)
async def delete_bandit(caller: VisitingOwner, name: str) -> None:
    """Delete a bandit for good, with its history and its versions."""
    caller.check_may_use(name)
    await caller.registry.delete(name)


async def _summary(caller: Visitor, name: str, runtime: Runtime) -> replies.Bandit:
    waiting = len(runtime.engine.queue.open)
    if waiting:
        with suppress(TimeoutError, StoreError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                waiting = await runtime.read(count_waiting, runtime.engine, caller)
    return {"name": name, "ready": True, "waiting": waiting}
