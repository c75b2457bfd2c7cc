"""A language model as an expert."""

import asyncio
import json
import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from cbhf._support.arguments import Duration, count, number, seconds
from cbhf._support.extras import needs
from cbhf._support.messages import shown
from cbhf.decision import Name
from cbhf.experts.completions import CallError, Completions, background_loop
from cbhf.experts.endpoint import Endpoint
from cbhf.experts.prompt import Case

Outcome = Literal["answered", "none", "refused", "nonsense", "timeout", "rate_limit", "error"]
"""How a call ended. "none" is the reply "none of these", where no fallback stands for it."""

_TEMPLATE_TOKENS = 512
"""An allowance for the tokens that a server adds around the messages."""
_OWN_FIELDS = ("model", "messages", "max_tokens", "max_completion_tokens", "n", "stream")
_log = logging.getLogger("cbhf.experts")


class Reply(NamedTuple):
    """The result of one call.

    Attributes:
        outcome: How the call ended.
        action: The action that the model chose, if it chose one.
        cost: What the call cost. It is None if the call was billed at prices that are not known.
        reason: What went wrong, in words.
    """

    outcome: Outcome
    action: Name | None = None
    cost: float | None = None
    reason: str = ""


@dataclass
class Usage:
    """What a language model's calls have used in this process.

    Attributes:
        calls: How many calls have ended. Retries are part of their call.
        input_tokens: The tokens of the prompts, as the server reported them.
        output_tokens: The tokens of the replies.
        cost: What the calls cost, if the model has `prices`.
        outcomes: How many calls ended in each way: "answered", "none" (of these), "refused",
            "nonsense", "timeout", "rate_limit" or "error".
    """

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    outcomes: Counter[Outcome] = field(default_factory=Counter)


class LLM:
    """A language model behind any OpenAI-compatible server, for `Bandit.consult`.

    It needs the extra "llm". Nothing is sent until a question is asked. A question sends its
    context, the actions with their descriptions, and the most similar past cases.

    Args:
        model: The model's name on its server.
        base_url: The server, such as "http://localhost:11434/v1". By default it is
            OPENAI_BASE_URL, or else OpenAI, and gets the key in OPENAI_API_KEY. No other server is
            sent that key unless `key_env` says so.
        key_env: The name of the environment variable that holds the key for `base_url`.
        name: Its name among the bandit's experts.
        prices: The price of a million input tokens, and of a million output tokens. A question then
            costs what the server reports. By default it costs the price that the bandit lists.
        instructions: Your own words about the task, with which the prompt begins.
        examples: How many similar past cases it is shown.
        shortlist: With more actions than this, it is offered only this many: the likeliest.
        max_tokens: The longest reply, any reasoning included.
        timeout: How long a call may take, with its retries.
        retries: How often to try again while the server is busy or cannot be reached.
        concurrency: How many calls `cbhf serve` and `cbhf label` make at once.
        options: More fields for each request, such as {"reasoning_effort": "low"}.

    Attributes:
        usage: The calls, tokens and cost so far.

    Raises:
        ValueError: Neither a server nor a key is named, or a setting is out of range.

    >>> LLM("llama3.2", base_url="http://localhost:11434/v1", name="local")
    <LLM local: llama3.2 at http://localhost:11434/v1>
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        key_env: str | None = None,
        name: str = "llm",
        prices: Sequence[float] | None = None,
        instructions: str = "",
        examples: int = 5,
        shortlist: int = 100,
        max_tokens: int = 1024,
        timeout: Duration = 30.0,
        retries: int = 2,
        concurrency: int = 8,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        for argument, text in {"model": model, "name": name}.items():
            if not (isinstance(text, str) and text.strip()):
                raise ValueError(f"{argument} must be a name, not {text!r}")
        if not isinstance(instructions, str):
            raise TypeError(f"instructions must be text, not {instructions!r:.60}")
        self.model, self.name, self.instructions = model, name, instructions
        self.prices, self.options = _checked_prices(prices), _checked_options(options)
        self.examples = count("examples", examples, 0, 100)
        self.shortlist = count("shortlist", shortlist, 2)
        self.max_tokens = count("max_tokens", max_tokens)
        self.timeout, self.retries = seconds("timeout", timeout), count("retries", retries, 0, 10)
        self.concurrency = count("concurrency", concurrency, 1, 256)
        self.endpoint, self.usage = Endpoint.checked(base_url, key_env), Usage()
        self._last_reason = ""
        self._connect()

    def _connect(self) -> None:
        with needs("llm"):
            self._completions = Completions(self.endpoint, self.timeout, self.retries)

    def __repr__(self) -> str:
        return f"<LLM {self.name}: {self.model} at {self.endpoint.url}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_completions"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._connect()

    def most_cost(self, case: Case) -> float | None:
        """The most that a call can cost, or None without `prices`.

        No token is shorter than a byte, and no reply is longer than `max_tokens`.
        """
        size = len(json.dumps(self._request(case), ensure_ascii=False).encode(errors="replace"))
        return self._cost(size + _TEMPLATE_TOKENS, self.max_tokens)

    def ask(self, case: Case) -> "Future[Reply]":
        """Begin a call. If it fails, the reply says why; the future holds no exception."""
        if self._completions.process != os.getpid():  # A forked child must not share connections.
            self._connect()
        return asyncio.run_coroutine_threadsafe(self._ask(case), background_loop())

    async def _ask(self, case: Case) -> Reply:
        try:
            completion = await self._completions.create(self._request(case))
        except CallError as error:
            cost = self.most_cost(case) if error.billed else 0.0
            reply = Reply(error.kind, None, cost, str(error))
        except Exception as error:  # Whatever goes wrong in the client, the decision must stand.
            reason = self.endpoint.without_key(f"{type(error).__name__}: {error}")
            reply = Reply("error", None, self.most_cost(case), reason)
        else:
            reply = _read(completion, case)._replace(cost=self._count_tokens(completion, case))
        self.usage.calls += 1
        self.usage.cost += reply.cost or 0.0
        self.usage.outcomes[reply.outcome] += 1
        if reply.reason and reply.reason != self._last_reason:
            _log.warning("%s gave no answer: %s", self.model, shown(reply.reason))
        self._last_reason = reply.reason
        return reply

    def _request(self, case: Case) -> dict[str, Any]:
        return {
            "model": self.model,
            "messages": case.messages(self.instructions),
            "max_tokens": self.max_tokens,
            "temperature": 0,
            "response_format": case.response_format(),
            **self.options,
        }

    def _cost(self, input_tokens: int, output_tokens: int) -> float | None:
        if self.prices is None:
            return None
        return (input_tokens * self.prices[0] + output_tokens * self.prices[1]) / 1e6

    def _count_tokens(self, completion: Any, case: Case) -> float | None:
        """Add the reported tokens to `usage`, and give their cost; without any, the most."""
        match completion:
            case {"usage": {"prompt_tokens": int(read), "completion_tokens": int(written)} as used}:
                # Some servers count the tokens of reasoning in the total alone.
                if isinstance(total := used.get("total_tokens"), int):
                    written = max(written, total - read)
                if read > 0 and written >= 0 and read + written < 2**32:
                    self.usage.input_tokens += read
                    self.usage.output_tokens += written
                    return self._cost(read, written)
        return self.most_cost(case)


def _read(completion: Any, case: Case) -> Reply:
    """The outcome and the action of a completion, whatever JSON the server has sent."""
    match completion:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            content, ending = message.get("content"), choice.get("finish_reason")
        case _:
            return Reply("error", reason="its reply is not a chat completion")
    if message.get("refusal") or ending == "content_filter":
        return Reply("refused", reason="it refused the question")
    # A reply that was cut short may spell another action than the one that was meant.
    if ending == "length" and not str(content).rstrip().endswith("}"):
        return Reply("nonsense", reason="its reply was cut off at max_tokens")
    try:
        action = case.read(content if isinstance(content, str) else "")
    except ValueError:
        return Reply("nonsense", reason="its reply is not one of the actions")
    return Reply("none" if action is None else "answered", action)


def _checked_prices(prices: Sequence[float] | None) -> tuple[float, float] | None:
    match prices:
        case None:
            return None
        case [for_input, for_output]:
            return number("prices", for_input, 0), number("prices", for_output, 0)
    raise ValueError(
        f"prices must be two numbers, for a million input and output tokens, not {prices!r:.60}"
    )


def _checked_options(options: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(options, Mapping | None):
        raise TypeError(f"options must be a dict, not {options!r:.60}")
    if taken := [name for name in options or () if name in _OWN_FIELDS]:
        raise ValueError(f"options cannot set {taken[0]}, on which the cost of a call depends")
    try:
        json.dumps(options, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError("options must hold JSON values only") from None
    return dict(options or {})
