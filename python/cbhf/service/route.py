"""The way of every API request: its token, its limits, its checks and its errors."""

import inspect
import secrets
import time
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, get_args

from fastapi import FastAPI, Request, Response, Security
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.routing import Match
from starlette.types import ASGIApp, Receive, Scope, Send

from cbhf.service import tokens
from cbhf.service.desk import Desk, StoreError
from cbhf.service.engine import ConflictError, GoneError, UnknownError
from cbhf.service.tokens import Caller, Role

MAX_BODY = 2**20
MAX_NESTING = 32

_STATUS = {UnknownError: 404, ConflictError: 409, GoneError: 410, StoreError: 507}
_OWNER = Caller("owner", "owner")
_BEARER = HTTPBearer(description="From `cbhf serve`, `cbhf token add` or CBHF_TOKEN.")


class RefusalError(Exception):
    """A request that ends with this status."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class _DecisionId(PathConvertor):
    """An id may hold slashes."""

    regex = ".+(?<!/advice)(?<!/reward)"


register_url_convertor("decision", _DecisionId())


def _for(*roles: Role) -> tuple[Any, frozenset[Role]]:
    return Security(_BEARER), frozenset([*roles, "owner"])


# An endpoint's `caller` has one of these types, which says whose tokens it takes.
Owner = Annotated[Caller, *_for()]
App = Annotated[Caller, *_for("app")]
Answerer = Annotated[Caller, *_for("app", "expert")]
Watcher = Annotated[Caller, *_for("app", "monitor")]
Anyone = Annotated[Caller, *_for("app", "expert", "monitor")]


def route_class(
    desk: Desk, owner_token: str | None, observe: Callable[[str, int, float], None]
) -> type[APIRoute]:
    """Routes for one server. `observe` is told each request's route, status and seconds.

    FastAPI reads an endpoint's signature for OpenAPI, but resolving it anew for each request would
    cost more than the bandit and the store together. So arguments go by name: `caller`, `body`,
    `query`, `request`, and those of the path.
    """
    owner = tokens.digest(owner_token or secrets.token_hex())

    def identify(request: Request, roles: frozenset[Role]) -> Caller:
        scheme, _, token = _header(request, b"authorization").partition(" ")
        hashed = tokens.digest(token.strip())
        is_owner = secrets.compare_digest(hashed, owner)
        caller = _OWNER if is_owner else tokens.holder(desk.engine.store, hashed)
        if caller is None or scheme.lower() != "bearer":
            raise RefusalError(401, "send a token that is in force, as Authorization: Bearer TOKEN")
        if caller.role not in roles:
            raise RefusalError(403, f"a token of the role {caller.role} may not do this")
        return caller

    class Route(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            endpoint, name = self.endpoint, self.name
            kinds = {k: v.annotation for k, v in inspect.signature(endpoint).parameters.items()}
            roles = get_args(kinds["caller"])[-1] if "caller" in kinds else None
            query = get_args(kinds["query"])[0] if "query" in kinds else None
            body = kinds.get("body")

            async def handle(request: Request) -> Response:
                began, arguments = time.perf_counter(), dict(request.path_params)
                try:
                    if roles:
                        arguments["caller"] = identify(request, roles)
                    if query:
                        arguments["query"] = query.model_validate(dict(request.query_params))
                    if body:
                        arguments["body"] = _parsed(body, await read_body(request, MAX_BODY))
                    if "request" in kinds:
                        arguments["request"] = request
                    reply = await endpoint(**arguments)
                    response = reply if isinstance(reply, Response) else _Json(reply)
                except (RefusalError, ValueError, TypeError, StoreError) as error:
                    response = _problem(error)
                observe(name, response.status_code, time.perf_counter() - began)
                return response

            return handle

    return Route


def with_shortcuts(app: FastAPI, *names: str) -> ASGIApp:
    """The app, with these routes put before its middleware, which costs as much as they do."""
    routes = [route for route in app.routes if isinstance(route, APIRoute) and route.name in names]
    shortcuts = [
        (route.methods or (), route.path_regex, route.get_route_handler()) for route in routes
    ]

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        for methods, pattern, handle in shortcuts:
            if scope.get("method") in methods and (match := pattern.match(scope["path"])):
                scope["path_params"] = match.groupdict()
                response = await handle(Request(scope, receive))
                return await response(scope, receive, send)
        return await app(scope, receive, send)

    return dispatch


class _Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return to_json(content, inf_nan_mode="null")


def _header(request: Request, name: bytes) -> str:
    """A header's first value, or "". `request.headers` takes several times as long."""
    for key, value in request.scope["headers"]:
        if key == name:
            return str(value, "latin-1")
    return ""


async def read_body(request: Request, limit: int) -> bytes:
    """A request's body, of which no more than `limit` bytes are ever read."""
    parts, size = [], 0
    if int(_header(request, b"content-length") or 0) <= limit:
        while size <= limit:
            message = await request.receive()
            if message["type"] == "http.disconnect":
                raise RefusalError(400, "the body was cut short")
            parts.append(message.get("body", b""))
            size += len(parts[-1])
            if size <= limit and not message.get("more_body"):
                return b"".join(parts)
    raise RefusalError(413, f"the body is larger than {limit:,} bytes")


def _parsed(model: type[BaseModel], content: bytes) -> BaseModel:
    too_deep = f"the body nests more than {MAX_NESTING} levels deep"
    try:
        value = from_json(content, allow_inf_nan=False)
    except ValueError as error:
        detail = too_deep if "recursion" in str(error) else f"the body is not JSON: {error}"
        raise RefusalError(400, detail) from None
    if content.count(b"{") + content.count(b"[") > MAX_NESTING and _depth(value) > MAX_NESTING:
        raise RefusalError(400, too_deep)
    return model.model_validate(value)


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [one for one in level if isinstance(one, dict | list)]:
        depth += 1
        level = [item for one in level for item in (one.values() if isinstance(one, dict) else one)]
    return depth


async def refuse_method(request: Request, _: Exception) -> Response:
    """A 405 that names the methods of every route with this path, not only of the first."""
    routes = [one for one in request.app.routes if one.matches(request.scope)[0] != Match.NONE]
    methods = ", ".join(sorted({method for route in routes for method in route.methods}))
    return _Json({"detail": f"this path takes {methods}"}, 405, {"Allow": methods})


def _problem(error: Exception) -> Response:
    status = error.status if isinstance(error, RefusalError) else _STATUS.get(type(error), 422)
    detail = str(error)
    if isinstance(error, ValidationError):
        # A field that takes several types has a fault for each.
        wanted: dict[object, dict[str, None]] = {}
        for fault in error.errors(include_input=False)[:8]:
            wanted.setdefault((fault["loc"] or ["body"])[0], {})[fault["msg"]] = None
        detail = "; ".join(f"{field}: {' or '.join(said)}" for field, said in wanted.items())
        detail = detail.replace(" or Input should be ", " or ")
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return _Json({"detail": detail[:1000]}, status, headers)
