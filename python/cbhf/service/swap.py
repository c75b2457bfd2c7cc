"""Putting another model in the place of a running one."""

from dataclasses import replace

from cbhf.bandit import Bandit
from cbhf.gates import Budget
from cbhf.service.ledger import Ledger, replay
from cbhf.service.store import Record, from_json


def succeed(old: Ledger, bandit: Bandit, records: list[Record]) -> tuple[Ledger, list[Record]]:
    """A ledger in which `bandit` takes over the open `records`, the deadlines and the budget.

    Also gives the records whose context it cannot read. `old` is not changed.
    """
    new = Ledger(bandit, old.tally, old.gate, old.now)
    bandit.forget_open()
    bandit.set_gate("never")
    settings = old.bandit.settings
    bandit.set_limits(max_open=settings.limits.max_open)
    # Open decisions may name actions that the new model lacks. It has them while they are replayed.
    known = set(bandit.actions)
    lacking = {name: None for record in records for name in _names(record) if name not in known}
    for name in lacking:
        bandit.add_action(name)
    unreadable = []
    for record in records:
        new.now = record.time
        try:
            replay(bandit, "decide", record)
        except (ValueError, TypeError):
            unreadable.append(record)
            continue
        _catch_up(bandit, record)
    for name in lacking:
        bandit.remove_action(name)
    new.now = old.now
    new.expired.clear()
    bandit.set_limits(**vars(settings.limits))
    gate, credit = settings.gate, old.bandit.stats().get("credit")
    if isinstance(gate, Budget) and credit is not None:
        # A fresh head start at every swap would overspend.
        bandit.set_gate(replace(gate, head_start=max(credit, 0.0)))
    else:
        bandit.set_gate(gate, settings.horizon)
    return new, unreadable


def _names(record: Record) -> list[str | int]:
    lists = (from_json(text) or [] for text in (record.allowed, record.advice, record.rejected))
    single = record.action, record.led_to, record.played, record.correct
    return [name for names in (single, *lists) for name in names if name is not None]


def _catch_up(bandit: Bandit, record: Record) -> None:
    if record.advice is not None:
        replay(bandit, "advise", record)
    elif record.question in ("expired", "dropped"):
        replay(bandit, "drop", record)
    if record.reward is not None:
        replay(bandit, "reward", record)
