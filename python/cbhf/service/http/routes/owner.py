"""The routes with which an owner changes the actions, the gate and the model."""

from fastapi import Request

from cbhf.service.http import messages
from cbhf.service.http.bodies import json_router, read_chunks
from cbhf.service.http.dependencies import AnyRole, Owner, Running

MAX_MODEL = 2**31
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

router = json_router()


@router.get("/actions", tags=["owner"])
async def list_actions(runtime: Running, _: AnyRole) -> messages.Actions:
    """Get the actions in use."""
    return {"actions": await runtime.read(lambda: runtime.engine.bandit.actions)}


@router.post("/actions", tags=["owner"])
async def add_action(runtime: Running, _: Owner, body: messages.NewAction) -> messages.Actions:
    """Add an action, unless it is there."""
    await runtime.write(runtime.engine.add_action, body.action, body.description)
    return {"actions": runtime.engine.bandit.actions}


@router.delete("/actions/{action:path}", tags=["owner"])
async def remove_action(runtime: Running, _: Owner, action: str) -> messages.Actions:
    """Never choose this action again. A late reward for it is still counted."""
    await runtime.write(runtime.engine.remove_action, action)
    return {"actions": runtime.engine.bandit.actions}


@router.put("/gate", tags=["owner"])
async def set_gate(runtime: Running, _: Owner, body: messages.NewGate) -> messages.Gate:
    """Change the budget, such as to `budget:0.05` or `budget:60/day`, or the gate."""
    await runtime.write(runtime.engine.set_gate, body.gate, body.horizon)
    return {"gate": runtime.engine.ledger.gate}


@router.put("/model", tags=["owner"], openapi_extra={"requestBody": {"content": _FILE}})
async def swap_model(runtime: Running, _: Owner, request: Request) -> messages.Swapped:
    """Go on with the saved bandit that is the body, and with its actions.

    It takes over the open decisions and questions. The log, the budget and the deadlines stay.
    """
    content = b"".join([chunk async for chunk in read_chunks(request, MAX_MODEL)])
    carried, closed = await runtime.write(runtime.engine.swap, content)
    return {"actions": runtime.engine.bandit.actions, "carried": carried, "closed": closed}
