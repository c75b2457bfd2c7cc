"""A store's history as a table, which is called its log."""

import json
from itertools import islice

import numpy as np
import polars as pl

from cbhf.journal.history import DecisionRecord, Search, to_json
from cbhf.journal.locations import Location
from cbhf.journal.stores import DEFAULT, open_to_read
from cbhf.journal.tables import NAME_COLUMNS

LOG_FORMAT = "cbhf-store-log-1"
"""What the column `format` holds in every row, so that readers need not guess."""

_TEXTS = ("id", "context", "allowed", "question", "expert", "advice", "rejected", "outcome")
_TEXTS_OF_SOME_STORES = (
    "addressee",
    "earlier",
    "candidates",
    "ranking",
    "probabilities",
    "rewards",
)
_TIMES = ("time", "answered_at", "rewarded_at", "retracted_at")
_TYPES = {
    **dict.fromkeys((*NAME_COLUMNS, *_TEXTS, *_TEXTS_OF_SOME_STORES), pl.String),
    **dict.fromkeys((*_TIMES, "probability", "floor", "entropy", "confidence"), pl.Float64),
    **dict.fromkeys(("number", "audit", "version"), pl.Int64),
    **dict.fromkeys(("reward", "cost"), pl.Float64),
}


def read_log(path: Location, bandit: str = DEFAULT) -> pl.DataFrame:
    """Read a store's log. A server may be running on it.

    Args:
        path: The file of `cbhf serve`, or the URL of its PostgreSQL database.
        bandit: The name of one of the store's bandits.

    Returns:
        A row for each decision, oldest first, in the columns that docs/service.md lists. Erased
        decisions, retracted answers and what was sent as `display` are left out. Action names are
        text, also where they are numbers.
    """
    parts = [pl.DataFrame(schema=_TYPES)]
    with open_to_read(path, bandit) as journal:
        action_sets, records = journal.action_sets(), journal.search(Search())
        while batch := list(islice(records, 20_000)):
            parts.append(_as_frame(batch))
    history = pl.concat(parts)

    sets = [{str(name): name for name in json.loads(text)} for text in action_sets.values()]
    ever = dict(sorted({text: name for names in sets for text, name in names.items()}.items()))
    retired = [name for text, name in ever.items() if text not in sets[-1]]
    narrower = {
        since: text if len(names) < len(ever) else None
        for (since, text), names in zip(action_sets.items(), sets, strict=True)
    }
    played = pl.coalesce("played", "led_to", "action")
    unless_retracted = pl.when(pl.col("retracted_at").is_null())
    in_last_row = pl.when(pl.int_range(pl.len()) + 1 == pl.len())
    return history.with_columns(
        (pl.col(_TIMES) * 1e6).cast(pl.Int64).cast(pl.Datetime("us", "UTC"))
    ).select(
        *("id", "time", "context", _allowed(history, narrower), "action", played),
        *("probability", "floor", "entropy"),
        pl.col("question").is_not_null().alias("asked"),
        pl.col("led_to").eq_missing(played).alias("by_expert"),
        *("reward", "outcome", "rewarded_at", "correct", "question"),
        unless_retracted.then(pl.col("expert", "advice", "rejected", "answered_at")),
        *("confidence", pl.col("audit").cast(pl.Boolean), "version"),
        *("cost", *_TEXTS_OF_SOME_STORES),
        actions=in_last_row.then(pl.lit(to_json(list(ever.values())))),
        retired=in_last_row.then(pl.lit(to_json(retired))),
        format=pl.lit(LOG_FORMAT),
    )


def _as_frame(records: list[DecisionRecord]) -> pl.DataFrame:
    columns = dict(zip(DecisionRecord._fields, zip(*records, strict=True), strict=True))
    for field in NAME_COLUMNS:
        columns[field] = tuple(None if name is None else str(name) for name in columns[field])
    for field in ("candidates", "rewards"):  # As objects, since the log has every name as text.
        columns[field] = tuple(
            pairs and to_json(dict(json.loads(pairs))) for pairs in columns[field]
        )
    return pl.DataFrame({field: columns[field] for field in _TYPES}, schema=_TYPES)


def _allowed(history: pl.DataFrame, action_sets: dict[int, str | None]) -> pl.Series:
    """The allowed actions: those that the application listed, or else those in use at the time."""
    listed = history["allowed"]
    in_use = np.searchsorted(list(action_sets), history["number"].to_numpy(), side="right") - 1
    # Rows gathered from one chunk share their text, of which `fill_null` would give each a copy.
    pool = pl.concat([listed, pl.Series(action_sets.values(), dtype=pl.String)], rechunk=True)
    rows = np.arange(len(listed))
    return pool.gather(np.where(listed.is_null().to_numpy(), len(listed) + in_use, rows))
