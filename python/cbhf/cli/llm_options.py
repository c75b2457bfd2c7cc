"""The options of the commands that ask a language model, and experts' prices."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from cbhf._support.arguments import number
from cbhf._support.messages import quoted

if TYPE_CHECKING:
    from cbhf.experts import LLM


@Parameter(name="*", group="Asking a language model")
@dataclass(frozen=True, kw_only=True)
class LLMOptions:
    """Which models are asked, and how.

    Parameters
    ----------
    llm
        The model's name on its server. Any setting of cbhf.experts.LLM can follow, as in
        gpt-4o,name=large,max_tokens=200. It needs the extra "llm".
    llm_url
        An OpenAI-compatible server, such as http://localhost:11434/v1. By default OPENAI_BASE_URL,
        or else OpenAI, with the key in OPENAI_API_KEY.
    llm_key_env
        The name of the environment variable that holds the key for --llm-url.
    llm_prices
        The prices of a million input and output tokens, such as 0.15,0.60.
    llm_instructions
        Your own words about the task and the actions, or @FILE.
    llm_concurrency
        How many calls are made at once; 8 by default.
    llm_timeout
        How long a call may take, with its retries; 30s by default.
    """

    llm: Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)] = ()
    llm_url: str | None = None
    llm_key_env: str | None = None
    llm_prices: str | None = None
    llm_instructions: str | None = None
    llm_concurrency: int | None = None
    llm_timeout: str | None = None

    def models(self) -> list["LLM"]:
        """A model for each --llm. The other options apply where it has no setting of its own."""
        if not self.llm:
            if given := [name for name, value in vars(self).items() if value not in (None, ())]:
                raise ValueError(f"--{given[0].replace('_', '-')} needs --llm MODEL")
            return []
        models = [self._model(spec) for spec in self.llm]
        if len({llm.name for llm in models}) < len(models):
            raise ValueError("--llm: give each model a name of its own, as in MODEL,name=small")
        return models

    def _model(self, spec: str) -> "LLM":
        from inspect import signature

        from cbhf._parts.recipe import resolve
        from cbhf.experts import LLM

        model, _, tail = spec.partition(",")
        unnamed, own = resolve("--llm", f"with:{tail}", {"with": f"{__name__}:_as_given"})
        known = list(signature(LLM).parameters)[1:]
        if unnamed or not set(own) <= set(known):
            raise ValueError(f"--llm takes MODEL,SETTING=VALUE. The settings: {', '.join(known)}")
        shared = self._shared()
        if "base_url" in own:  # The key of --llm-url must not go to another server.
            shared.pop("key_env", None)
        return LLM(model.strip(), **(shared | own))

    def _shared(self) -> dict[str, Any]:
        instructions, timeout = self.llm_instructions, self.llm_timeout
        if instructions and instructions.startswith("@"):
            instructions = Path(instructions[1:]).read_text(encoding="utf-8-sig")
        prices = self.llm_prices and [_price("--llm-prices", x) for x in self.llm_prices.split(",")]
        settings = {
            "base_url": self.llm_url,
            "key_env": self.llm_key_env,
            "prices": prices,
            "instructions": instructions,
            "concurrency": self.llm_concurrency,
            "timeout": f"{timeout}s" if timeout and timeout[-1].isdecimal() else timeout,
        }
        return {name: value for name, value in settings.items() if value is not None}


NO_LLM = LLMOptions()


def _as_given(*unnamed: Any, **named: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    return unnamed, named


def destinations(llms: Sequence["LLM"]) -> list[str]:
    """For each model, a note that says where the contexts go."""
    return [
        f"questions for {llm.model} go to {llm.endpoint.url}"
        + (f", with the key in {llm.endpoint.key_env}" if llm.endpoint.key_env else "")
        for llm in llms
    ]


def prices(text: str, option: str = "--experts") -> dict[str, Any]:
    """The `experts` of a bandit, from NAME=PRICE,NAME=PRICE.

    A specialist's actions follow the price, each after a colon: ann=2:fraud:cards.

    >>> prices("llm=0.002, team=1.50")
    {'llm': 0.002, 'team': 1.5}
    """
    from cbhf.experts import Profile

    experts: dict[str, Any] = {}
    for item in filter(str.strip, text.split(",")):
        if not (parts := re.fullmatch(r"\s*([^=]*[^=\s])\s*=([^:]*)(:.*)?", item)):
            raise ValueError(f"{option} takes NAME=PRICE, as in llm=0.002,team=1.50; not {item!r}")
        name, price = parts[1], _price(option, parts[2])
        if name in experts:
            raise ValueError(f"{option}: {quoted(name)} stands twice")
        actions = [action.strip() for action in (parts[3] or "").split(":") if action.strip()]
        experts[name] = Profile(price=price, actions=actions) if actions else price
    return experts


def _price(option: str, text: str) -> float:
    try:
        price = float(text)
    except ValueError:
        raise ValueError(f"{option}: a price is a number such as 1.50, not {text!r}") from None
    return number(f"{option}: a price", price, 0)
