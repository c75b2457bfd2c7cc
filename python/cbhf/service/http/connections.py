"""Closing connections that send no request, or only half of one.

uvicorn times a connection out between two requests, but not before its first, and not once a
single byte of a request has come. A few thousand such connections would use up the process's files.
"""

import asyncio
import math
import time
from dataclasses import dataclass
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.auto import AutoHTTPProtocol

FIRST_REQUEST_SECONDS = 15.0
BODY_SECONDS = 30.0
"""The longest pause within a body."""
KEEP_ALIVE_SECONDS = 75
"""Longer than the minute for which proxies commonly reuse a connection."""


@dataclass(slots=True)
class _Connection:
    transport: asyncio.BaseTransport
    deadline: float


class IdleTimeout:
    """ASGI middleware that notes when each connection last had a request, to close idle ones."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._by_client: dict[tuple[str, int] | None, _Connection] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (connection := self._by_client.get(scope.get("client"))) is None:
            return await self._app(scope, receive, send)
        connection.deadline, has_more_body = math.inf, True

        async def receive_in_time() -> Message:
            nonlocal has_more_body
            if has_more_body:
                connection.deadline = time.monotonic() + BODY_SECONDS
            message = await receive()
            connection.deadline, has_more_body = math.inf, message.get("more_body", False)
            return message

        try:
            await self._app(scope, receive_in_time, send)
        finally:
            connection.deadline = time.monotonic() + KEEP_ALIVE_SECONDS

    def protocol_class(self) -> type[asyncio.Protocol]:
        """A value for uvicorn's `http` setting, which notes each new connection and hands it on."""
        by_client = self._by_client

        class Noting(asyncio.Protocol):
            def __init__(self, **settings: Any) -> None:
                self._http = AutoHTTPProtocol(**settings)

            def connection_made(self, transport: asyncio.BaseTransport) -> None:
                if address := transport.get_extra_info("peername"):
                    deadline = time.monotonic() + FIRST_REQUEST_SECONDS
                    by_client[address[:2]] = _Connection(transport, deadline)
                transport.set_protocol(self._http)
                self._http.connection_made(transport)

        return Noting

    def close_idle(self) -> None:
        """Close the connections that are past their deadline, and forget the closed ones."""
        now = time.monotonic()
        for client, connection in list(self._by_client.items()):
            if now >= connection.deadline:
                connection.transport.close()
            if connection.transport.is_closing():
                del self._by_client[client]
