"""Reading request bodies, within limits of size and depth."""

import json
from collections.abc import Callable
from typing import Any

from fastapi import HTTPException, Request
from starlette.types import Receive, Scope

MAX_BODY = 2**20
MAX_NESTING = 32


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


class JsonRequest(Request):
    """A request whose body, if FastAPI asks for it, is JSON within the limits.

    `curl -d` labels JSON as a form, so the body's label is dropped. Trusting the body instead is
    safe, because a form on another site cannot send the token.

    Attributes:
        authorization: The header of that name, or "".
    """

    def __init__(self, scope: Scope, receive: Receive) -> None:
        super().__init__(scope, receive)
        headers = dict(scope["headers"])
        self.authorization: str = headers.get(b"authorization", b"").decode("latin-1")
        self._content = b""
        if b"content-type" in headers:
            scope["headers"] = [one for one in scope["headers"] if one[0] != b"content-type"]

    async def read_into(self, write: Callable[[bytes], object], limit: int) -> None:
        """Pass the body on piece by piece, and refuse it once it exceeds `limit` bytes."""
        size, more = 0, True
        while more:
            message = await self.receive()
            if message["type"] == "http.disconnect":
                raise HTTPException(400, "the body was cut short")
            chunk, more = message.get("body", b""), message.get("more_body", False)
            if (size := size + len(chunk)) > limit:
                raise HTTPException(413, f"the body is larger than {limit:,} bytes")
            write(chunk)

    async def body(self) -> bytes:
        chunks: list[bytes] = []
        await self.read_into(chunks.append, MAX_BODY)
        self._content = b"".join(chunks)
        return self._content

    async def json(self) -> Any:
        return parse_json(self._content)
