"""What a route can ask for with `Depends`: a caller of certain roles, or the bandit alone."""

import secrets
from typing import Annotated, NamedTuple

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer

from cbhf.service import tokens
from cbhf.service.runtime import Runtime
from cbhf.service.tokens import Role


class Caller(NamedTuple):
    """The holder of a request's token, and the bandit to which it admits them."""

    name: str
    role: str
    runtime: Runtime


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
        runtime: Runtime = state.runtime
        caller = None
        if secrets.compare_digest(digest, state.owner_digest):
            caller = Caller("owner", "owner", runtime)
        elif known := runtime.engine.journal.find_token(digest):
            caller = Caller(known.name, known.role, runtime)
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
OwnerOrExpert = Annotated[Caller, Depends(_HasRole("expert"))]
AppOrMonitor = Annotated[Caller, Depends(_HasRole("app", "monitor"))]
AnyRole = Annotated[Caller, Depends(_HasRole("app", "expert", "monitor"))]
