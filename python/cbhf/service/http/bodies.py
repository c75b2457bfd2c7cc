"""Reading request bodies, within limits of size and depth."""

import json
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.routing import APIRoute

MAX_BODY = 2**20
MAX_NESTING = 32


async def read_chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    """Give a body piece by piece, and refuse it once it exceeds `limit` bytes."""
    size, more = 0, True
    while more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "the body was cut short")
        chunk, more = message.get("body", b""), message.get("more_body", False)
        if (size := size + len(chunk)) > limit:
            raise HTTPException(413, f"the body is larger than {limit:,} bytes")
        yield chunk


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")


_decode = json.JSONDecoder(parse_constant=_refuse_constant).decode


def parse_json(content: bytes) -> Any:
    r"""The value of a JSON body.

    Software that cuts text by UTF-16 units leaves half of an emoji, which no file can store. It
    becomes the replacement character.

    >>> parse_json(rb'["card late \ud83d"]')
    ['card late �']
    """
    too_deep = f"the body nests more than {MAX_NESTING} levels deep"
    try:
        value = _decode(content.decode().removeprefix("\ufeff"))
    except RecursionError:
        raise HTTPException(400, too_deep) from None
    except ValueError as error:
        raise HTTPException(400, f"the body is not JSON: {error}") from None
    if content.count(b"{") + content.count(b"[") > MAX_NESTING and _depth(value) > MAX_NESTING:
        raise HTTPException(400, too_deep)
    if b"\\ud" in content or b"\\uD" in content:
        units = json.dumps(value, ensure_ascii=False).encode("utf-16-le", "surrogatepass")
        return json.loads(units.decode("utf-16-le", "replace"))
    return value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [one for one in level if type(one) in (dict, list)]:
        depth += 1
        level = [item for one in level for item in (one.values() if type(one) is dict else one)]
    return depth


class _JsonRequest(Request):
    """A request whose body, if FastAPI asks for it, is JSON within the limits."""

    content = b""

    async def body(self) -> bytes:
        self.content = b"".join([chunk async for chunk in read_chunks(self, MAX_BODY)])
        return self.content

    async def json(self) -> Any:
        return parse_json(self.content)


class _JsonRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_json(request: Request) -> Response:
            # `curl -d` labels JSON as a form. Trusting the body rather than its label is safe,
            # because a form on another site cannot send the token.
            scope = request.scope
            scope["headers"] = [one for one in scope["headers"] if one[0] != b"content-type"]
            return await handle(_JsonRequest(scope, request.receive))

        return handle_as_json


def json_router() -> APIRouter:
    """A router whose routes read their bodies as this module does."""
    return APIRouter(route_class=_JsonRoute, strict_content_type=False)
