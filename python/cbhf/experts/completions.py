"""One chat completion from an OpenAI-compatible server, within a deadline.

All requests run on one event loop in a background thread. So plain code, and any number of the
caller's own loops, share the same connections and the same deadline.
"""

import asyncio
import functools
import os
import random
import threading
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from cbhf._support.messages import quoted
from cbhf.experts.endpoint import Endpoint

if TYPE_CHECKING:
    import openai

_BUSY = (429, 500, 503, 529)
"""The server has turned the request away, and may take it later."""
_FIRST_PAUSE = 0.5
_STARTING = threading.Lock()


class CallError(Exception):
    """A request gave no completion.

    Attributes:
        kind: Why not.
        billed: Whether the server may charge for it all the same.
        retry_after: The least seconds to wait before another attempt; None if none should be made.
    """

    def __init__(
        self,
        kind: Literal["timeout", "rate_limit", "error"],
        reason: str,
        *,
        billed: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(reason)
        self.kind, self.billed, self.retry_after = kind, billed, retry_after


def background_loop() -> asyncio.AbstractEventLoop:
    """The loop on which `Completions.create` must run. A forked child starts its own."""
    with _STARTING:
        return _loop_of(os.getpid())


@functools.cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="cbhf-llm", daemon=True).start()
    return loop


class Completions:
    """The connections to one server, and what it has shown of the request fields that it takes.

    A request is repeated only if it was turned away, which costs nothing. So however many attempts
    a call makes, at most one is billed, and one reservation against a spending cap covers them all.

    Args:
        endpoint: The server.
        timeout: The seconds that a call may take, with all its attempts.
        retries: How often to try again while the server is busy or cannot be reached.
    """

    def __init__(self, endpoint: Endpoint, timeout: float, retries: int) -> None:
        self._endpoint, self._timeout, self._retries = endpoint, timeout, retries
        self._client, self.process = endpoint.client(), os.getpid()
        self._create = self._client.chat.completions.with_raw_response.create
        self._unsupported: set[str] = set()
        weakref.finalize(self, _close, self._client, self.process).atexit = False

    async def create(self, request: Mapping[str, Any]) -> Any:
        """The JSON body of the completion.

        Raises:
            CallError: There is none.
        """
        loop = asyncio.get_running_loop()
        deadline, attempt = loop.time() + self._timeout, 0
        while True:
            try:
                async with asyncio.timeout_at(deadline):
                    return await self._attempt(request)
            except TimeoutError:
                reason = f"it gave no reply within {self._timeout:g} s"
                raise CallError("timeout", reason, billed=True) from None
            except CallError as error:
                if error.retry_after is None or attempt == self._retries:
                    raise
                # The random part keeps calls that failed together from coming back together.
                pause = error.retry_after or _FIRST_PAUSE * 2**attempt * random.uniform(0.5, 1)
                if loop.time() + pause >= deadline:
                    raise
            await asyncio.sleep(pause)
            attempt += 1

    async def _attempt(self, request: Mapping[str, Any]) -> Any:
        """Send the request, again without each optional field that the server rejects."""
        import openai

        unsupported = set(self._unsupported)
        while True:
            fields = {name: value for name, value in request.items() if name not in unsupported}
            if "max_tokens" in unsupported:
                fields["max_completion_tokens"] = request["max_tokens"]
            try:
                response = await self._create(
                    model=fields.pop("model"),
                    messages=fields.pop("messages"),
                    extra_body=fields,
                    extra_headers=self._endpoint.headers(self._client),
                )
            except openai.APIStatusError as error:
                if (field := _field_to_drop(error, fields)) is None:
                    raise self._refusal(error) from None
                unsupported.add(field)
            except openai.APIConnectionError as error:
                raise _broken(error) from None
            else:
                # Only now is it certain that these fields were the fault, and not this one prompt.
                self._unsupported |= unsupported
                try:
                    return response.http_response.json()
                except (ValueError, RecursionError):
                    reason = "its reply is not JSON, so the address may be wrong"
                    raise CallError("error", reason, billed=True) from None

    def _refusal(self, error: "openai.APIStatusError") -> CallError:
        status, key_env = error.status_code, self._endpoint.key_env
        if status in (401, 403):  # These messages often quote a part of the key.
            reason = f"it refused the key in {key_env}"
            if key_env is None:
                reason = "it wants a key. Name its variable with key_env (--llm-key-env)"
        else:
            message = error.body.get("message") if isinstance(error.body, dict) else error.body
            reason = f"it said {quoted(self._endpoint.without_key(str(message or '')), 200)}"
        try:
            wait = max(0.0, float(error.response.headers.get("retry-after", 0)))
        except ValueError:
            wait = 0.0
        return CallError(
            "rate_limit" if status == 429 else "error",
            f"{reason} (HTTP {status})",
            # These come from a gateway that gave up waiting, so the model may have done the work.
            billed=status == 408 or (status >= 500 and status not in _BUSY),
            retry_after=wait if status in _BUSY else None,
        )


def _field_to_drop(error: "openai.APIStatusError", sent: Mapping[str, Any]) -> str | None:
    """The optional field that may have made the server reject a request.

    Reasoning models reject `temperature`, and want `max_completion_tokens` for `max_tokens`.
    Servers without structured output reject it in many different words.
    """
    is_malformed = error.status_code in (400, 422)
    suspects = {
        "max_tokens": is_malformed and "max_completion_tokens" in error.message,
        "temperature": is_malformed and "temperature" in error.message,
        "response_format": is_malformed
        or (error.status_code == 500 and "response_format" in error.message),
    }
    return next((name for name, suspect in suspects.items() if suspect and name in sent), None)


def _broken(error: "openai.APIConnectionError") -> CallError:
    import httpx2

    if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ProxyError):
        return CallError("error", "its server cannot be reached", retry_after=0)
    return CallError("error", "the connection to its server broke", billed=True)


def _close(client: "openai.AsyncOpenAI", process: int) -> None:
    if process == os.getpid():
        asyncio.run_coroutine_threadsafe(client.close(), _loop_of(process))
