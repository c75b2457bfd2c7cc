"""The figures of a served bandit: its own `stats()`, with the store's totals and timeline."""

from datetime import UTC, datetime
from operator import itemgetter
from typing import Any

import numpy as np

from cbhf.service.engine import Engine

_RECENT_WAITS = 1000
_KEPT_DAYS = 400
_TOTALS = ("questions", "rewards", "expired", "expired_questions", "dropped_questions")
_UNKNOWN_EXPERT = {"checked": 0, "followed": True} | dict.fromkeys(
    ("trust", "earns", "agent_earns")
)


def stats(engine: Engine) -> dict[str, Any]:
    """All of `Bandit.stats()`. Its counts are replaced by the store's, which outlast a model."""
    own, total = engine.bandit.stats(), engine.timeline.total()
    rewards, credit = total.counts["rewards"], own.get("credit")
    allowance, waits = engine.allowance(credit), engine.journal.recent_waits(_RECENT_WAITS)
    budget = {"spent": total.spent, "allowance": allowance, "credit": credit}
    median, p90 = np.quantile(waits, [0.5, 0.9]).tolist() if waits else (None, None)
    return {
        **own,
        **{name: total.counts[name] for name in _TOTALS},
        "decisions": engine.timeline.decisions,
        "answers": total.answers.total(),
        "mean_reward": total.earned / rewards if rewards else None,
        "recent_reward": own["recent_reward"] if rewards else None,
        "gate": engine.gate,
        "version": engine.version,
        "learning": engine.bandit.learning,
        "budget": None if credit is None else budget,
        "spending": own["spending"] and _spending(engine, own["spending"]),
        "waiting_time": {"median": median, "p90": p90},
        "experts": {
            name: own["experts"].get(name, _UNKNOWN_EXPERT)
            | {"answers": answers, "wait": total.waited[name] / answers}
            for name, answers in total.answers.items()
        },
        "timeline": engine.timeline.points(allowance),
        "days": _days(engine, own),
    }


def _spending(engine: Engine, own: dict[str, Any]) -> dict[str, Any]:
    """The money spent outlasts a model, so it is compared with asking at all of the decisions."""
    usual = max(own["experts"].values(), key=itemgetter("questions", "cost"))
    if not usual["questions"]:
        return own
    return own | {"always_asking": usual["cost"] / usual["questions"] * engine.timeline.decisions}


def keep_day(engine: Engine) -> None:
    """Store today's entry of `days`. The last one stored on a day is the one that stays."""
    if (days := _days(engine, engine.bandit.stats())) != (engine.journal.note("days") or []):
        engine.journal.set_note("days", days)


def _days(engine: Engine, own: dict[str, Any]) -> list[dict[str, Any]]:
    """The automated share and its accuracy at the end of each day in UTC, and today's by now."""
    today = datetime.fromtimestamp(engine.clock(), UTC).date().isoformat()
    figures = {name: own[name] for name in ("automated", "accuracy")}
    days = {day["date"]: day for day in engine.journal.note("days") or []}
    days[today] = {"date": today, "decisions": engine.timeline.decisions, **figures}
    return [days[date] for date in sorted(days)[-_KEPT_DAYS:]]
