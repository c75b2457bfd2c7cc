"""A client of `cbhf serve`, plain and async. It needs only httpx, from the `client` extra.

A request that gets no reply, or finds the server away, is sent again. That is safe, because every
decision is sent with an id, and the server counts the same decision, answer or reward once.
"""

import asyncio
import time
from typing import Any, Self

from cbhf._support.extras import needs

with needs("client"):
    import httpx

from cbhf.client.calls import Call, ServiceError
from cbhf.client.methods import Methods
from cbhf.client.replies import Decision, Prediction

__all__ = ["AsyncClient", "Client", "Decision", "Prediction", "ServiceError"]


class Client(Methods):
    """Calls one bandit of a server. Threads may share it.

    Args:
        url: The server's address. By default CBHF_URL, or else http://127.0.0.1:8000.
        token: A token of the role `app` or `owner`. By default CBHF_TOKEN.
        bandit: The bandit's name. By default, the server's default bandit.
        timeout: Seconds to wait for a reply, beyond any `wait` for an expert.
        retry_for: For how many seconds after its first failure a request is tried again.
        options: Passed on to httpx's client, such as `verify` or `proxy`.

    Raises:
        ValueError: There is no token.

    Examples:
        >>> with Client("http://127.0.0.1:8000", "a-token", bandit="tickets") as client:
        ...     client
        Client('http://127.0.0.1:8000/bandits/tickets/')
    """

    _http: httpx.Client
    _http_class = httpx.Client

    def _send(self, call: Call) -> Any:
        while True:
            try:
                outcome: httpx.Response | httpx.TransportError = self._http.send(call.request)
            except httpx.TransportError as error:
                outcome = error
            if (pause := call.pause_after(outcome)) is None:
                return call.result(outcome)
            time.sleep(pause)

    def close(self) -> None:
        """Close its connections. Leaving a `with` block does the same."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(Methods):
    """`Client` for asyncio. It has the same arguments and methods, and each method is awaited."""

    _http: httpx.AsyncClient
    _http_class = httpx.AsyncClient

    async def _send(self, call: Call) -> Any:
        while True:
            try:
                outcome: httpx.Response | httpx.TransportError = await self._http.send(call.request)
            except httpx.TransportError as error:
                outcome = error
            if (pause := call.pause_after(outcome)) is None:
                return call.result(outcome)
            await asyncio.sleep(pause)

    async def aclose(self) -> None:
        """Close its connections. Leaving an `async with` block does the same."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
