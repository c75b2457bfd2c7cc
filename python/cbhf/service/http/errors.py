"""Every refusal as `{"detail": "..."}`, with the status that its type stands for."""

from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException
from starlette.routing import Match

from cbhf import errors
from cbhf.journal.interface import StoreError, UnavailableError
from cbhf.service.errors import ConflictError, GoneError, NotFoundError
from cbhf.service.http.replies import Problem

Handler = Callable[[Request, Any], Coroutine[Any, Any, Response]]

_MEANINGS = {
    400: "The body is not JSON, or nests too deep.",
    401: "There is no token, or it is not in force.",
    403: "The token's role may not do this, or it is not for this bandit.",
    404: "There is no such bandit, decision, action or version.",
    409: "It contradicts an earlier request.",
    410: "The decision has stopped waiting for this, or has been erased.",
    413: "The body is too large.",
    422: "A value is wrong.",
    503: "The database is away, or the server is not ready. Try again.",
    507: "The store cannot be written, as on a full disk.",
}
RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": meaning} for status, meaning in _MEANINGS.items()
}
"""The refusals, as OpenAPI describes them for every route."""


def _problem(status: int, detail: str, headers: Any = None) -> Response:
    return JSONResponse({"detail": detail[:1000]}, status, headers)


def _with_status(status: int, headers: Any = None) -> Handler:
    async def handle(_: Request, error: Exception) -> Response:
        return _problem(status, str(error), headers)

    return handle


async def _invalid_request(_: Request, error: RequestValidationError) -> Response:
    """Name each wrong field once, though one that takes several types has a fault for each."""
    faults: dict[str, dict[str, None]] = {}
    for fault in error.errors()[:8]:
        source, *path = fault["loc"]
        # In a batch, the path goes on with the item's place and its own field.
        in_batch = len(path) > 1 and isinstance(path[1], int)
        field = ".".join(map(str, path[: 3 if in_batch else 1])) or source
        faults.setdefault(field, {})[fault["msg"]] = None
    detail = "; ".join(f"{field}: {' or '.join(said)}" for field, said in faults.items())
    return _problem(422, detail.replace(" or Input should be ", " or "))


def _methods(request: Request, path: str) -> list[str]:
    """The methods that some route takes at this path."""
    return [
        method
        for method in ("DELETE", "GET", "PATCH", "POST", "PUT")
        for scope in [{**request.scope, "path": path, "method": method}]
        if any(route.matches(scope)[0] == Match.FULL for route in request.app.routes)
    ]


async def _wrong_method(request: Request, _: HTTPException) -> Response:
    """Name the methods of every route with this path. Starlette names only those of the first."""
    methods = ", ".join(_methods(request, request.scope["path"]))
    return _problem(405, f"this path takes {methods}", {"Allow": methods})


async def _unknown_path(request: Request, error: HTTPException) -> Response:
    """Drop a final slash by a relative redirect, which stays right behind a proxy's prefix."""
    path, query = request.scope["path"], request.url.query
    if path.endswith("/") and _methods(request, path[:-1]):
        last = quote(path[:-1].rpartition("/")[2])
        return RedirectResponse(f"../{last}{'?' if query else ''}{query}")
    return _problem(404, error.detail)


HANDLERS: dict[int | type[Exception], Handler] = {
    404: _unknown_path,
    405: _wrong_method,
    RequestValidationError: _invalid_request,
    NotFoundError: _with_status(404),
    ConflictError: _with_status(409),
    errors.DuplicateIdError: _with_status(409),
    errors.DuplicateActionError: _with_status(409),
    errors.AlreadyAnsweredError: _with_status(409),
    GoneError: _with_status(410),
    # The history has such a decision, or the bandit would not have been asked about it.
    errors.UnknownDecisionError: _with_status(410),
    errors.DecisionExpiredError: _with_status(410),
    errors.AlreadyRewardedError: _with_status(410),  # It has had the default reward.
    ValueError: _with_status(422),
    TypeError: _with_status(422),
    UnavailableError: _with_status(503, {"Retry-After": "1"}),
    StoreError: _with_status(507),
}
