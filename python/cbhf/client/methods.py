"""The methods of both clients. Each describes a request, which its client then sends."""

import json
import os
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from typing import (
    Any,
    ClassVar,
    Concatenate,
    ParamSpec,
    Protocol,
    TypeVar,
    cast,
    overload,
)
from urllib.parse import quote

import httpx

from cbhf.client.calls import Call
from cbhf.client.replies import Decision, Name, Prediction

P = ParamSpec("P")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class _Asynchronous(Protocol):
    async def aclose(self) -> None: ...


class _Method(Protocol[P, T_co]):
    @overload
    def __get__(
        self, client: _Asynchronous, owner: Any
    ) -> Callable[P, Coroutine[Any, Any, T_co]]: ...
    @overload
    def __get__(self, client: object, owner: Any) -> Callable[P, T_co]: ...


def _plain_or_async(method: Callable[Concatenate[Any, P], T]) -> _Method[P, T]:
    """Tell type checkers that the async client's method is awaited. It changes nothing else."""
    return cast(_Method[P, T], method)


class Methods(ABC):
    """What `Client` and `AsyncClient` share. Every method may raise `ServiceError`."""

    _http: httpx.Client | httpx.AsyncClient
    _http_class: ClassVar[type[httpx.Client] | type[httpx.AsyncClient]]

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        bandit: str | None = None,
        timeout: float = 10.0,
        retry_for: float = 10.0,
        **options: Any,
    ) -> None:
        url = url or os.environ.get("CBHF_URL") or "http://127.0.0.1:8000"
        if not url.lower().startswith(("http://", "https://")):
            raise ValueError("url must begin with http:// or https://")
        token = (token or os.environ.get("CBHF_TOKEN", "")).strip()
        if not (token and token.isascii() and token.isprintable()):
            raise ValueError("token: give one, in printable ASCII, or set CBHF_TOKEN")
        if bandit is not None:
            url = f"{url.rstrip('/')}/bandits/{_segment(bandit)}"
        self._timeout, self._retry_for = timeout, retry_for
        # Each request that waits for an expert occupies a connection, so their number is free.
        options.setdefault("limits", httpx.Limits(max_keepalive_connections=20))
        self._http = self._http_class(base_url=url, **options)
        self._http.headers["Authorization"] = f"Bearer {token}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self._http.base_url.copy_with(userinfo=b''))!r})"

    @abstractmethod
    def _send(self, call: Call) -> Any:
        """The call's result, or a coroutine that gives it."""

    def _call(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None,
        read: Callable[[Any], T],
        wait: float = 0,
        is_repeatable: bool = True,
    ) -> T:
        content = None if body is None else json.dumps(body, allow_nan=False, default=_as_plain)
        request = self._http.build_request(
            method,
            path.lstrip("/"),
            content=content,
            headers={"Content-Type": "application/json"},
            timeout=httpx.Timeout(self._timeout, read=self._timeout + wait),
        )
        return cast(T, self._send(Call(request, read, self._retry_for if is_repeatable else 0)))

    @_plain_or_async
    def decide(
        self,
        context: Any,
        allowed: Sequence[Name] | None = None,
        id: Name | None = None,
        *,
        candidates: Mapping[str, Any] | None = None,
        top: int | None = None,
        display: Any = None,
        wait: float = 0,
        alternatives: int = 0,
    ) -> Decision:
        """Get an action to use.

        Args:
            context: Text, a dict or a vector. With `candidates` it may be None.
            allowed: The actions to choose from. By default, all.
            id: Your own id for the decision, such as a ticket's number. By default one is made.
            candidates: For a bandit with no list of actions, each item's features by its id.
            top: How many actions to rank.
            display: JSON values that only the expert sees.
            wait: If a question is put, for how many seconds to wait for its answer; at most 300.
            alternatives: How many of the likeliest actions to list.
        """
        body = _given(allowed=allowed, id=id, candidates=candidates, top=top, display=display)
        body |= {"context": context, "wait": wait, "alternatives": alternatives}
        return self._call("POST", "decisions", _with_id(body), Decision.from_json, wait)

    @_plain_or_async
    def decide_batch(self, requests: Iterable[Mapping[str, Any]]) -> list[Decision]:
        """Make up to 1,000 decisions in one request. If one is refused, none is made.

        Args:
            requests: For each decision, a dict with its `context`, and any of `allowed`, `id`,
                `candidates`, `top` and `display`.
        """

        def read(reply: Any) -> list[Decision]:
            return [Decision.from_json(one) for one in reply["decisions"]]

        body = {"decisions": [_with_id(request) for request in requests]}
        return self._call("POST", "decisions/batch", body, read)

    @_plain_or_async
    def predict(
        self,
        context: Any,
        allowed: Sequence[Name] | None = None,
        *,
        candidates: Mapping[str, Any] | None = None,
        alternatives: int = 3,
    ) -> Prediction:
        """Get the best action, with nothing stored, asked or learned. See `decide`'s arguments."""
        body = _given(allowed=allowed, candidates=candidates)
        body |= {"context": context, "alternatives": alternatives}
        return self._call("POST", "predictions", body, Prediction.from_json)

    @_plain_or_async
    def look_up(self, decision: Decision | Name, wait: float = 0) -> Decision:
        """Get a decision as it stands, after waiting up to `wait` seconds for its answer."""
        path = f"{_path(decision)}?wait={wait:f}"
        return self._call("GET", path, None, Decision.from_json, wait)

    @_plain_or_async
    def advise(
        self,
        decision: Decision | Name,
        actions: Sequence[Name] | Name = (),
        *,
        rejected: Sequence[Name] | Name = (),
        expert: str | None = None,
        act: bool = True,
    ) -> Decision:
        """Pass on an expert's answer, and get the decision to act on.

        Args:
            decision: The decision, or its id.
            actions: The right actions.
            rejected: Actions that are wrong.
            expert: Who answered. By default, the token's name.
            act: False if you have acted already. The answer then only teaches.
        """
        body = _given(actions=_listed(actions), rejected=_listed(rejected), expert=expert, act=act)
        return self._call("POST", f"{_path(decision)}/advice", body, Decision.from_json)

    @_plain_or_async
    def reward(
        self,
        decision: Decision | Name,
        reward: float | Mapping[Any, float],
        played: Name | None = None,
        correct: Name | None = None,
    ) -> Decision:
        """Say what a decision earned.

        Args:
            decision: The decision, or its id.
            reward: More is better. For a ranking, a dict with the reward of any of its items.
            played: The action that earned it. By default, that of `decision`.
            correct: The right action, if it has become known.
        """
        body = _given(played=played, correct=correct)
        if isinstance(reward, Mapping):
            body["reward"] = {str(item): float(value) for item, value in reward.items()}
        else:
            body["reward"] = float(reward)
            if isinstance(decision, Decision):
                body.setdefault("played", decision.action)
        return self._call("POST", f"{_path(decision)}/reward", body, Decision.from_json)

    @_plain_or_async
    def request(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """Call any other route, such as `request("GET", "/stats")`, and get its JSON value.

        Only a GET is tried again, since not every other request is safe to repeat.
        """
        return self._call(
            method, path, body, lambda value: value, is_repeatable=method.upper() == "GET"
        )


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _with_id(body: Mapping[str, Any]) -> Mapping[str, Any]:
    """Give a decision an id if it has none. Ids that rise with time keep the store's index fast."""
    if not isinstance(body, Mapping):
        raise TypeError('requests: each must be a dict, such as {"context": "my card is late"}')
    if body.get("id") is not None:
        return body
    return {**body, "id": f"{time.time_ns() // 10**6:011x}{secrets.token_hex(10)}"}


def _listed(actions: Sequence[Name] | Name) -> list[Name]:
    if isinstance(actions, str) or not isinstance(actions, Iterable):
        return [actions]
    return list(actions)


def _path(decision: Decision | Name) -> str:
    return f"decisions/{_segment(decision.id if isinstance(decision, Decision) else decision)}"


def _segment(name: Name) -> str:
    """A name as one part of a path. Dots are escaped too, or ".." would lead elsewhere."""
    return quote(str(name), safe="").replace(".", "%2E")


def _as_plain(value: Any) -> Any:
    """NumPy's arrays and numbers, as JSON can hold them."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")
    return value.tolist()
