"""What a route can ask for with `Depends`: the running bandit, and a caller of certain roles."""

import secrets
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer

from cbhf.service import tokens
from cbhf.service.runtime import Runtime
from cbhf.service.tokens import Caller, Role

_OWNER = Caller("owner", "owner")


async def _runtime(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


class _HasRole(HTTPBearer):
    """Identifies the caller by their token, and admits an owner or one of some other roles."""

    def __init__(self, *roles: Role) -> None:
        description = "From `cbhf serve`, `cbhf token add` or CBHF_TOKEN."
        super().__init__(scheme_name="HTTPBearer", description=description)
        self._roles = {*roles, "owner"}

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        digest, state = tokens.digest(token.strip()), request.app.state
        is_owner = secrets.compare_digest(digest, state.owner_digest)
        caller = _OWNER if is_owner else tokens.holder(state.runtime.engine.store, digest)
        if caller is None or scheme.lower() != "bearer":
            detail = "send a token that is in force, as Authorization: Bearer TOKEN"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        if caller.role not in self._roles:
            raise HTTPException(403, f"a token of the role {caller.role} may not do this")
        return caller


Running = Annotated[Runtime, Depends(_runtime)]

Owner = Annotated[Caller, Depends(_HasRole())]
App = Annotated[Caller, Depends(_HasRole("app"))]
AppOrExpert = Annotated[Caller, Depends(_HasRole("app", "expert"))]
AppOrMonitor = Annotated[Caller, Depends(_HasRole("app", "monitor"))]
AnyRole = Annotated[Caller, Depends(_HasRole("app", "expert", "monitor"))]
