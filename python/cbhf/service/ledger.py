"""What a server holds in memory, and how that is rebuilt from its store."""

import os
from dataclasses import asdict
from typing import Any, Self

from cbhf.bandit import Bandit
from cbhf.decision import Decision, Expired
from cbhf.gates import Budget
from cbhf.service.store import Record, Store, from_json
from cbhf.service.tally import Tally

CHANGES = ("add_action", "remove_action", "set_gate")
"""The journal entries that are a method of `Bandit` and its arguments."""


class Ledger:
    """A bandit whose clock stands at the latest event, and the store's running figures."""

    def __init__(self, bandit: Bandit, tally: Tally, gate: str, now: float) -> None:
        """`gate` is as the owner gave it."""
        self.bandit, self.tally, self.gate, self.now = bandit, tally, gate, now
        self.expired: list[Expired] = []
        bandit.clock, bandit.on_expire = lambda: self.now, self.expired.append

    @classmethod
    def load(cls, store: Store) -> Self:
        """The snapshot, with the journal applied. Nothing is decided again, and nothing written."""
        saved = store.note("ledger")
        bandit = Bandit.from_bytes(store.snapshot())
        ledger = cls(bandit, Tally(**saved["tally"]), saved["gate"], saved["now"])
        for kind, ledger.now, subject in store.journal():
            ledger._replay(store, kind, subject)
        return ledger

    def save(self, store: Store) -> None:
        """Write a snapshot, in the store's open transaction."""
        store.set_snapshot(self.bandit.to_bytes())
        store.set_note("ledger", {"tally": asdict(self.tally), "gate": self.gate, "now": self.now})

    def _replay(self, store: Store, kind: str, subject: Any) -> None:
        record = None
        if kind in CHANGES:
            self.change(kind, subject)
        elif kind == "tick":
            self.bandit.expire()
        elif (record := store.find(subject)) is None:
            raise ValueError(f"{store.path}: its journal names a decision that its log lacks")
        else:
            replay(self.bandit, kind, record)
        self.count(store, kind, record)

    def change(self, kind: str, arguments: list[Any]) -> None:
        """Apply one of the `CHANGES`."""
        getattr(self.bandit, kind)(*arguments)
        if kind == "set_gate":
            self.gate = arguments[0]

    def count(self, store: Store, kind: str, record: Record | None) -> list[Expired]:
        """Tally an event that the bandit has had, and what expired with it, which is returned."""
        tally = self.tally
        if record is not None:
            if kind == "decide" and tally.decided(record):
                tally.spans[-1]["allowance"] = self.allowance(self.bandit.stats())
            elif kind == "advise":
                tally.answered(record, record.expert or "", self.now)
            elif kind == "reward":
                tally.rewarded(record, record.reward or 0.0)
        expired = self.expired.copy()
        self.expired.clear()
        for one in expired:
            subject = store.find(str(one.id))
            assert subject is not None, "the bandit's open decisions are all in the log"
            if one.question:
                tally.withdrawn(subject, dropped=kind == "drop" and subject == record)
            if one.default is not None:
                tally.rewarded(subject, one.default)
            elif one.reward:
                tally.expired_decisions += 1
        return expired

    def allowance(self, stats: dict[str, Any]) -> float | None:
        """All the questions that a budget has allowed so far, given the bandit's `stats`."""
        credit = stats.get("credit")
        return None if credit is None else self.tally.spent() + credit

    def stats(self) -> dict[str, Any]:
        """The store's figures, with the bandit's view of its budget and its experts."""
        tally, own, gate = self.tally, self.bandit.stats(), self.bandit.settings.gate
        rewards, allowance = tally.total("rewards"), self.allowance(own)
        budget = {"spent": tally.spent(), "allowance": allowance, "credit": own.get("credit")}
        unknown = dict.fromkeys(["trust", "earns", "agent_earns"]) | {
            "checked": 0,
            "followed": True,
        }
        return {
            "decisions": tally.decisions,
            "questions": tally.total("questions"),
            "answers": tally.total("answers"),
            "rewards": rewards,
            "open": own["open"],
            "waiting": own["waiting"],
            "expired": tally.expired_decisions,
            "expired_questions": tally.expired_questions,
            "dropped_questions": tally.dropped_questions,
            "mean_reward": tally.total("earned") / rewards if rewards else None,
            "recent_reward": own["recent_reward"] if rewards else None,
            "gate": self.gate,
            "budget": budget if isinstance(gate, Budget) else None,
            "waiting_time": tally.waiting_time(),
            "experts": {
                name: {**own["experts"].get(name, unknown), "answers": count, "wait": took / count}
                for name, (count, took) in tally.expert_waits.items()
            },
            "missing_columns": own["missing_columns"],
            "timeline": tally.timeline(allowance),
        }


def as_decision(record: Record) -> Decision:
    """The decision as the bandit gave it."""
    asked = record.question is not None
    return Decision(
        record.id, record.action, record.probability, record.entropy, asked, floor=record.floor
    )


def replay(bandit: Bandit, kind: str, record: Record) -> None:
    """Apply one recorded transition of a decision again."""
    if kind == "decide":
        bandit.replay(from_json(record.context), as_decision(record), from_json(record.allowed))
    elif kind == "advise":
        advice, rejected = from_json(record.advice), from_json(record.rejected)
        bandit.replay_advice(record.id, advice, rejected, record.expert or "", record.led_to)
    elif kind == "reward":
        bandit.reward(record.id, record.reward or 0.0, record.played, record.correct)
    else:
        bandit.expire(record.id, question_only=True)


def read_bandit(path: str | os.PathLike[str]) -> Bandit:
    """A store's bandit, with all that has been acknowledged. A server may be running on it."""
    with Store(path) as store, store.moment():
        return Bandit.from_bytes(Ledger.load(store).bandit.to_bytes())
