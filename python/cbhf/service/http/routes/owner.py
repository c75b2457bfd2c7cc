"""The routes with which an owner changes the actions, the gate and the model."""

import tempfile
from typing import Annotated

from fastapi import Path, Query

from cbhf.journal.interface import Version
from cbhf.service import corrections, versions
from cbhf.service.http import replies, requests
from cbhf.service.http.callers import AnyRole, Caller, Owner
from cbhf.service.http.routing import api_router

MAX_MODEL = 2**31
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
Relearn = Annotated[requests.RelearnQuery, Query()]

router = api_router()


@router.get("/actions", tags=["owner"])
async def list_actions(caller: AnyRole) -> replies.Actions:
    """Get the actions in use."""
    runtime = caller.runtime
    return {"actions": await runtime.read(lambda: runtime.engine.bandit.actions)}


@router.post("/actions", tags=["owner"])
async def add_action(caller: Owner, body: requests.NewAction) -> replies.Actions:
    """Add an action, unless it is there."""
    runtime = caller.runtime
    add = runtime.engine.add_action
    await runtime.write(add, body.action, body.description, caller.name, features=body.features)
    return await list_actions(caller)


@router.delete("/actions/{action:path}", tags=["owner"])
async def remove_action(caller: Owner, action: str) -> replies.Actions:
    """Never choose this action again. A late reward for it is still counted."""
    runtime = caller.runtime
    await runtime.write(runtime.engine.remove_action, action, caller.name)
    return await list_actions(caller)


@router.patch("/actions/{action:path}", tags=["owner"])
async def rename_action(caller: Owner, action: str, body: requests.NewName) -> replies.Actions:
    """Rename an action. It keeps what it has learned, and the history follows."""
    runtime = caller.runtime
    old = await runtime.read(runtime.engine.action_named, action)
    await runtime.maintain(corrections.rename_action, old, body.name, caller.name)
    return await list_actions(caller)


@router.post("/merges", tags=["owner"])
async def merge_actions(caller: Owner, body: requests.Merge) -> replies.Actions:
    """Make several actions one, which knows what they all knew. The history follows."""
    runtime = caller.runtime
    await runtime.maintain(corrections.merge_actions, body.actions, body.into, caller.name)
    return await list_actions(caller)


@router.put("/gate", tags=["owner"])
async def set_gate(caller: Owner, body: requests.NewGate) -> replies.Gate:
    """Change the gate, such as to `budget:0.05`, `budget:60/day` or `accuracy:0.95`."""
    runtime = caller.runtime
    await runtime.write(runtime.engine.set_gate, body.gate, body.horizon, caller.name)
    return {"gate": await runtime.read(lambda: runtime.engine.gate)}


@router.get("/experts", tags=["owner"])
async def list_experts(caller: Owner) -> replies.Experts:
    """Get the experts' prices."""
    engine = caller.runtime.engine
    experts = await caller.runtime.read(lambda: engine.bandit.experts)
    return {
        "experts": {
            name: {"price": one.price, "actions": None if one.actions is None else [*one.actions]}
            for name, one in experts.items()
        }
    }


@router.put("/experts", tags=["owner"])
async def set_experts(caller: Owner, body: requests.NewExperts) -> replies.Experts:
    """Replace the experts' prices. Each later question is addressed to one of these experts."""
    runtime = caller.runtime
    await runtime.write(runtime.engine.set_experts, requests.profiles(body.experts), caller.name)
    return await list_experts(caller)


@router.put("/learning", tags=["owner"])
async def set_learning(caller: Owner, body: requests.Switch) -> replies.Learning:
    """Freeze the model, or let it learn again. A frozen model still decides, asks and records."""
    runtime = caller.runtime
    await runtime.write(runtime.engine.set_learning, body.enabled, caller.name)
    return {"enabled": body.enabled}


@router.put("/model", tags=["owner"], openapi_extra={"requestBody": {"content": _FILE}})
async def swap_model(caller: Owner, query: Relearn) -> replies.Handover:
    """Go on with the saved bandit that is the body, and with its actions.

    It takes over the open decisions and questions. The history, the budget and the deadlines stay,
    and the model that it replaces is kept as a version.
    """
    runtime = caller.runtime
    with tempfile.TemporaryFile() as file:
        await caller.read_into(file.write, MAX_MODEL)
        file.seek(0)
        handover = await runtime.maintain(versions.upload, file, query.relearn, caller.name)
    return await _handover(caller, handover)


@router.get("/versions", tags=["owner"])
async def list_versions(caller: Owner) -> replies.Versions:
    """Get the kept versions of the model, newest first."""
    runtime = caller.runtime
    kept = await runtime.read(runtime.engine.journal.versions)
    return {"versions": [_version(version) for version in reversed(kept)]}


@router.post("/versions", tags=["owner"])
async def keep_version(caller: Owner) -> replies.Version:
    """Keep the model as it is now, unless the latest version is just that."""
    return _version(await caller.runtime.maintain(versions.keep, "requested", caller.name))


@router.post("/versions/{number}/restore", tags=["owner"])
async def restore_version(
    caller: Owner, number: Annotated[int, Path(ge=1)], query: Relearn
) -> replies.Handover:
    """Go on with an earlier version. It gets today's actions, and no answer that was taken back."""
    runtime = caller.runtime
    handover = await runtime.maintain(versions.restore, number, query.relearn, caller.name)
    return await _handover(caller, handover)


async def _handover(caller: Caller, handover: versions.Handover) -> replies.Handover:
    version, carried, closed = handover
    actions = (await list_actions(caller))["actions"]
    return {"actions": actions, "version": version, "carried": carried, "closed": closed}


def _version(version: Version) -> replies.Version:
    number, _, reason, by, time, decisions, *_ = version
    return {"number": number, "time": time, "reason": reason, "by": by, "decisions": decisions}
