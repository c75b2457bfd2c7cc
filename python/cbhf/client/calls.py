"""When to send a request again, and what its reply means. Nothing here touches the network."""

import random
import time
from collections.abc import Callable
from typing import Any

import httpx

_AWAY = frozenset({429, 502, 503, 504, 507})
"""The statuses with which the server, or a proxy before it, says that it may work later."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0


class ServiceError(Exception):
    """The server refused a request, or could not be reached.

    Attributes:
        status: The HTTP status, such as 409 for a request that contradicts an earlier one. It is
            None if no reply came, and the request may then have been carried out or not.
        detail: The reason.
    """

    def __init__(self, status: int | None, detail: str) -> None:
        super().__init__(status, detail)
        self.status, self.detail = status, detail

    def __str__(self) -> str:
        return self.detail if self.status is None else f"{self.detail} (HTTP {self.status})"


class Call:
    """A request, and the state of its attempts.

    Args:
        request: What is sent at each attempt.
        read: Makes the result from the JSON value of the reply.
        retry_for: For how many seconds after the first failure further attempts are made.
    """

    def __init__(
        self, request: httpx.Request, read: Callable[[Any], Any], retry_for: float
    ) -> None:
        self.request, self._read, self._retry_for = request, read, retry_for
        self._pause = _FIRST_PAUSE
        self._deadline: float | None = None

    def pause_after(self, outcome: httpx.Response | httpx.TransportError) -> float | None:
        """The seconds until the next attempt, or None if this outcome is final.

        Pauses double. Each is partly random, so that clients which failed together do not all
        come back together.
        """
        if isinstance(outcome, httpx.Response) and outcome.status_code not in _AWAY:
            return None
        now = time.monotonic()
        if self._deadline is None:
            self._deadline = now + self._retry_for
        pause = self._pause * random.SystemRandom().uniform(0.5, 1)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        return min(pause, self._deadline - now) if now < self._deadline else None

    def result(self, outcome: httpx.Response | httpx.TransportError) -> Any:
        """What the caller gets for the final outcome.

        Raises:
            ServiceError: It is not a success.
        """
        if isinstance(outcome, httpx.TransportError):
            server = self.request.url.netloc.decode()
            raise ServiceError(None, f"no reply from {server}: {outcome!r}") from outcome
        if outcome.status_code == httpx.codes.NO_CONTENT:
            return None
        try:
            value = outcome.json()
            if not outcome.is_success:
                raise ServiceError(outcome.status_code, value["detail"])
        except (ValueError, KeyError, TypeError):
            detail = f"the reply is not from cbhf: {outcome.text[:200]!r}"
            raise ServiceError(outcome.status_code, detail) from None
        return self._read(value)
