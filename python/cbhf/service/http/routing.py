"""How a request reaches its bandit and its route."""

import inspect
import re
from collections.abc import Callable, Coroutine
from typing import Any, get_args

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from cbhf.service.http import errors
from cbhf.service.http.callers import Caller, Visitor

SECURITY_SCHEMES = {
    "HTTPBearer": {
        "type": "http",
        "scheme": "bearer",
        "description": "From `cbhf serve`, `cbhf token add` or CBHF_TOKEN.",
    }
}
_PREFIX = re.compile(r"/bandits/([^/]+)(?=/)")


class BanditPrefix:
    """ASGI middleware that serves every route and page under `/bandits/NAME` too."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (prefix := _PREFIX.match(scope["path"])):
            scope["root_path"], scope["bandit"] = prefix[0], prefix[1]
        await self._app(scope, receive, send)


class _GuardedRoute(APIRoute):
    """A route that checks the token first, so that no stranger's body is read.

    FastAPI's `Depends` would run after the body is parsed, and costs a tenth of a whole request.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if not (parameter := inspect.signature(self.endpoint).parameters.get("caller")):
            return handle
        kind, roles = get_args(parameter.annotation)
        self.openapi_extra = {**(self.openapi_extra or {}), "security": [{"HTTPBearer": []}]}

        async def for_the_server(request: Request) -> Response:
            visitor = Visitor(request.scope, request.receive)
            await visitor.identify(roles)
            return await handle(visitor)

        async def for_a_bandit(request: Request) -> Response:
            caller = Caller(request.scope, request.receive)
            await caller.identify(roles)
            caller.check_may_use(name := caller.bandit)
            served, caller.runtime = await caller.registry.find(name)
            request.scope["admitted_to"] = name
            served.requests += 1
            try:
                return await handle(caller)
            finally:
                served.requests -= 1

        return for_a_bandit if kind is Caller else for_the_server


def api_router() -> APIRouter:
    """A router whose routes admit callers as `callers` describes, and read JSON bodies."""
    return APIRouter(
        route_class=_GuardedRoute,
        responses=errors.RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        strict_content_type=False,
    )
