"""The settings from which a new store is made. For an existing store, they are only compared."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cbhf._parts.recipe import describe
from cbhf._support.arguments import Duration, seconds
from cbhf._support.messages import some
from cbhf.agents import AGENTS, as_agent
from cbhf.bandit import Bandit
from cbhf.decision import Name
from cbhf.feedback import FEEDBACK, as_feedback
from cbhf.gates import GATES, Spend, as_gate
from cbhf.journal.history import check_storable
from cbhf.pricing import Experts, profiles_as_json

ANSWER_WITHIN = "24h"
_PARTS: dict[str, tuple[dict[str, str], Any]] = {
    "agent": (AGENTS, as_agent),
    "gate": (GATES, as_gate),
    "feedback": (FEEDBACK, as_feedback),
}


def built_in(kind: str, text: str) -> str:
    """Check the short string of an agent, gate or feedback, and return its usual spelling.

    Only built-in ones pass, so that no request or store can name code for the server to import.
    """
    table, as_part = _PARTS[kind]
    if text.partition(":")[0].strip().lower().replace("_", "-") not in table:
        raise ValueError(f"{kind}: the service has no {text!r}; choose {', '.join(table)}")
    return describe(as_part(text))


def fingerprint(file: Path | None) -> str | None:
    """The SHA-256 of a file, if there is one."""
    if file is None or not file.is_file():
        return None
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The arguments of a new `Bandit`, or a saved one. Each that is None keeps its default.

    Attributes:
        actions: The names of a new bandit's actions. Give these, `candidates` or `file`.
        candidates: True for a new bandit with no actions, whose decisions bring candidates.
        file: A saved bandit. It settles `agent`, `feedback`, `fallback`, `seed` and `embed` too.
        agent: The short string of a built-in agent.
        gate: The short string of a built-in gate, such as "budget:60/day".
        feedback: The short string of a built-in kind of feedback.
        fallback: The action for contexts that fit no other.
        experts: Each expert's price or `Profile`, by name.
        horizon: The number of decisions to come, if it is known.
        seed: Of the bandit's random draws.
        embed: Whether text is embedded.
        reward_after: How long a decision waits for its reward.
        default_reward: The reward of a decision that has had none by then.
        answer_within: How long a question waits: by default `reward_after`, or else a day.
    """

    actions: list[Name] | None = None
    candidates: bool | None = None
    file: Path | None = None
    agent: str | None = None
    gate: str | None = None
    feedback: str | None = None
    fallback: Name | None = None
    experts: Experts | None = None
    horizon: int | None = None
    seed: int | None = None
    embed: bool | None = None
    reward_after: Duration | None = None
    default_reward: float | None = None
    answer_within: Duration | None = None

    def bandit(self) -> Bandit:
        """Make the bandit, with a fresh budget and no open decision."""
        given = self._given()
        own = {
            key: given[key]
            for key in ("agent", "feedback", "fallback", "seed", "embed")
            if key in given
        }
        choices = ["actions"] * (self.actions is not None) + ["candidates"] * bool(self.candidates)
        if self.file is None and not choices:
            raise ValueError("a new store needs --actions a,b,c or --from FILE, or --candidates")
        if len(choices) > 1:
            raise ValueError("--candidates is for a bandit with no --actions; leave one out")
        if self.file is None:
            bandit = Bandit(self.actions, **own)
        elif settled := [*own, *choices]:
            raise ValueError(f"--from FILE settles --{settled[0]}; leave one out")
        else:
            bandit = Bandit.load(self.file)
            bandit.forget_open()
        if self.experts is not None:
            bandit.set_experts(self.experts)
        gate = as_gate(given.get("gate", bandit.settings.gate))
        if isinstance(gate, Spend) and not bandit.experts:
            raise ValueError(f"gate {gate} needs prices, such as --experts llm=0.002,team=1.50")
        bandit.set_gate(gate, self.horizon)
        limits = {key: given.get(key, had) for key, had in vars(bandit.settings.limits).items()}
        limits["answer_within"] = limits["answer_within"] or limits["reward_after"] or ANSWER_WITHIN
        bandit.set_limits(**limits)
        return bandit

    def _given(self) -> dict[str, Any]:
        given = {key: value for key, value in vars(self).items() if value is not None}
        for key, value in given.items():
            if key in _PARTS:
                given[key] = built_in(key, value)
            elif key in ("reward_after", "answer_within"):
                given[key] = seconds(key, value)
            elif key == "experts":
                given[key] = profiles_as_json(value)
                check_storable(key, "".join(value))
        return given

    def differences(self, bandit: Bandit, gate: str, model: str | None) -> list[str]:
        """A note for each given setting that an existing store does not have, and so ignores.

        Args:
            bandit: The store's bandit.
            gate: Its gate, as the owner gave it.
            model: The fingerprint of the file that its model came from, if it came from one.
        """
        settings, given, lines = bandit.settings, self._given(), []
        if given.pop("file", None) and (fingerprint(self.file) or "") != model:
            lines.append(f"--from {self.file} is ignored: the store's model did not come from it")
        names = given.pop("actions", None)
        if names and {*names, bandit.fallback} != {*bandit.actions, bandit.fallback}:
            lines.append(f"--actions is ignored: the store's actions are {some(bandit.actions)}")
        if given.pop("experts", None) not in (None, experts := profiles_as_json(bandit.experts)):
            lines.append(f"--experts is ignored: the store has {some(list(experts)) or 'none'}")
        present = {
            **vars(settings.limits),
            "candidates": bandit.takes_candidates,
            "agent": describe(settings.agent),
            "gate": gate,
            "feedback": describe(settings.feedback),
            "fallback": bandit.fallback,
            "horizon": settings.horizon,
            "seed": settings.seed,
            "embed": bandit.contexts.model is not None,
        }
        return lines + [
            f"--{key.replace('_', '-')} {getattr(self, key)} is ignored: "
            f"the store has {present[key]}"
            for key, value in given.items()
            if value != present[key]
        ]
