"""Bringing a SQLite store of an earlier version up to the present one.

Version 1, which cbhf 0.2.0 wrote, kept the history in one table. Its journal held entries of (kind,
time, subject), most of which only named a row of that table, so they are replayed once here and end
in a new snapshot. Version 2 only lacks some columns and the table of candidates.
"""

import json
from typing import Any

from cbhf.bandit import Bandit
from cbhf.decision import Decision
from cbhf.journal.history import QuestionState, Search, from_json
from cbhf.journal.interface import Snapshot, Version
from cbhf.journal.models import write_model
from cbhf.journal.sqlite import SqliteJournal
from cbhf.journal.sqlite_file import SCHEMA, TYPES
from cbhf.journal.tables import ADDED_IN_VERSION_3
from cbhf.journal.timeline import Timeline

_COLUMNS = """number, id, time, allowed, action, probability, floor, entropy, question, expert,
    advice, rejected, answered_at, led_to, outcome, reward, played, correct, rewarded_at"""


def upgrade_version_2(journal: SqliteJournal) -> None:
    """Add what is missing, in one transaction. No row is rewritten."""
    db = journal.db
    db.execute("BEGIN IMMEDIATE")
    for column, kind in ADDED_IN_VERSION_3.items():
        db.execute(f"ALTER TABLE rounds ADD COLUMN {column} {kind.format(**TYPES)}")
    db.execute("ALTER TABLE periods ADD COLUMN position INTEGER NOT NULL DEFAULT 0")
    db.execute("DROP VIEW decisions")
    for statement in SCHEMA:
        db.execute(statement)
    journal.commit()


def read_version_2(journal: SqliteJournal) -> None:
    """Let this connection read the store as one of the present version, without changing it."""
    missing = ", ".join(f"NULL AS {column}" for column in (*ADDED_IN_VERSION_3, "candidates"))
    journal.db.execute(f"CREATE TEMP VIEW decisions AS SELECT *, {missing} FROM main.decisions")
    journal.db.execute("CREATE TEMP VIEW periods AS SELECT *, 0 AS position FROM main.periods")


def upgrade_version_1(journal: SqliteJournal) -> None:
    """Rewrite the store in one transaction, so that a crash leaves it whole at either version."""
    db = journal.db
    # Version 1 did not overwrite the pages that it freed, and an erasure could not reach them.
    db.execute("VACUUM")
    db.execute("BEGIN IMMEDIATE")
    db.execute("ALTER TABLE decisions RENAME TO old")
    for statement in SCHEMA:
        db.execute(statement)
    db.execute("INSERT INTO contexts SELECT number, context, display FROM old ORDER BY number")
    db.execute(f"INSERT INTO rounds ({_COLUMNS}) SELECT {_COLUMNS} FROM old ORDER BY number")

    ledger = journal.note("ledger")
    parts = db.execute("SELECT content FROM snapshot ORDER BY part")
    try:
        bandit = Bandit.from_bytes(b"".join(part for (part,) in parts))
    except ValueError as error:
        raise ValueError(f"its snapshot does not load ({error}); serve a backup") from None
    for (entries,) in db.execute("SELECT entries FROM journal ORDER BY number").fetchall():
        for kind, ledger["now"], subject in json.loads(entries):
            # Assigned anew each time, or the bandit would doubt a long gap between two entries.
            bandit.clock = lambda: ledger["now"]
            _replay(bandit, kind, subject, journal)
            if kind == "set_gate":
                ledger["gate"] = subject[0]

    timeline = _timeline(journal, ledger["tally"])
    journal.set_periods(dict(enumerate(timeline.periods)), len(timeline.periods))
    model, size = write_model(bandit, journal.add_model_part)
    journal.set_snapshot(Snapshot(model, size, 0))
    first = Version(1, model, "upgrade", None, ledger["now"], timeline.decisions, 0, 0)
    journal.set_versions([first])
    journal.set_note("gate", ledger["gate"])
    db.execute("DELETE FROM notes WHERE name = 'ledger'")
    for table in ("old", "journal", "snapshot"):
        db.execute(f"DROP TABLE {table}")
    journal.commit()


def _replay(bandit: Bandit, kind: str, subject: Any, journal: SqliteJournal) -> None:
    """Repeat the call that an entry stands for. Expiries follow from the clock."""
    if kind in ("add_action", "remove_action", "set_gate"):
        getattr(bandit, kind)(*subject)
    elif kind == "tick":
        bandit.expire()
    elif (record := journal.find(subject)) is None:
        raise ValueError("its journal names a decision that its log lacks")
    elif kind == "decide":
        chosen = record.action, record.probability, record.entropy, record.question is not None
        decision = Decision(record.id, *chosen, floor=record.floor)
        bandit.replay(from_json(record.context), decision, from_json(record.allowed))
    elif kind == "advise":
        advice, rejected = from_json(record.advice), from_json(record.rejected)
        bandit.replay_advice(record.id, advice, rejected, record.expert or "", record.led_to)
    elif kind == "reward":
        bandit.reward(record.id, record.reward or 0.0, record.played, record.correct)
    elif kind == "drop":
        bandit.expire(record.id, question_only=True)
    else:
        raise ValueError(f"its journal has an entry of the unknown kind {kind!r}")


def _timeline(journal: SqliteJournal, tally: dict[str, Any]) -> Timeline:
    """Count the whole history again. Only the budget's allowances come from the old `tally`."""
    spans = enumerate(tally["spans"], 1)
    allowances = {place * tally["width"]: span.get("allowance") for place, span in spans}
    timeline = Timeline([])
    for record in journal.search(Search()):
        question: QuestionState | None = None if record.question is None else "open"
        new = record._replace(question=question, advice=None, outcome=None, reward=None)
        if complete := timeline.count_decision(new):
            complete.allowance = allowances.get(timeline.decisions)
        timeline.count_change(new, record)
    return timeline
