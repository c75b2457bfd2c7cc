"""A store's log as a table."""

import json
import os

import numpy as np
import polars as pl

from cbhf.service.store import Store, as_json

_PLAYED = "coalesce(played, led_to, action)"
# Each column's SQL and type. Action names are text here, also where they are numbers.
_COLUMNS: dict[str, tuple[str, type[pl.DataType]]] = {
    "id": ("id", pl.String),
    "time": ("time", pl.Float64),
    "context": ("context", pl.String),
    "allowed": ("allowed", pl.String),
    "action": ("action || ''", pl.String),
    "played": (f"{_PLAYED} || ''", pl.String),
    "probability": ("probability", pl.Float64),
    "floor": ("floor", pl.Float64),
    "entropy": ("entropy", pl.Float64),
    "asked": ("question IS NOT NULL", pl.Int8),
    "by_expert": (f"led_to IS {_PLAYED}", pl.Int8),
    "reward": ("reward", pl.Float64),
    "outcome": ("outcome", pl.String),
    "rewarded_at": ("rewarded_at", pl.Float64),
    "correct": ("correct || ''", pl.String),
    "question": ("question", pl.String),
    "expert": ("expert", pl.String),
    "advice": ("advice", pl.String),
    "rejected": ("rejected", pl.String),
    "answered_at": ("answered_at", pl.Float64),
}


def read_log(path: str | os.PathLike[str]) -> pl.DataFrame:
    """One row for each decision in a store, oldest first. A server may be running on it.

    `action` is the agent's own, and `probability` and `floor` belong to it. `played` is the action
    that the reward credits or, without one, the last that the application was handed. `context`,
    `allowed`, `advice` and `rejected` are JSON. What was sent as `display` is left out.
    `allowed` is null where every action that the store has ever had could be chosen. The last row
    lists those in `actions`, and in `retired` the ones that it no longer has.
    """
    schema = {name: kind for name, (_, kind) in _COLUMNS.items()}
    selected = ", ".join(sql for sql, _ in _COLUMNS.values())
    parts = [pl.DataFrame(schema=schema)]
    with Store(path) as store, store.moment():
        action_sets = store.db.execute("SELECT * FROM action_sets ORDER BY since").fetchall()
        cursor = store.db.execute(f"SELECT {selected} FROM decisions ORDER BY number")
        while rows := cursor.fetchmany(20_000):
            parts.append(pl.DataFrame(rows, schema=schema, orient="row"))
    log, microseconds = pl.concat(parts), pl.col("time", "rewarded_at", "answered_at") * 1e6
    sets = [{str(name): name for name in json.loads(text)} for _, text in action_sets]
    ever = dict(sorted({text: name for names in sets for text, name in names.items()}.items()))
    retired = [name for text, name in ever.items() if text not in sets[-1]]
    narrower = [
        (since, text if len(names) < len(ever) else None)
        for (since, text), names in zip(action_sets, sets, strict=True)
    ]
    in_last_row = pl.when(pl.int_range(pl.len()) + 1 == pl.len())
    return log.with_columns(
        microseconds.cast(pl.Int64).cast(pl.Datetime("us", "UTC")),
        pl.col("asked", "by_expert").cast(pl.Boolean),
        allowed=_filled(log["allowed"], narrower),
        actions=in_last_row.then(pl.lit(as_json(list(ever.values())))),
        retired=in_last_row.then(pl.lit(as_json(retired))),
    )


def _filled(allowed: pl.Series, in_use: list[tuple[int, str | None]]) -> pl.Series:
    """With, where the application listed no actions, those `in_use` since a decision's number."""
    starts, texts = zip(*in_use, strict=True)
    rows = np.arange(len(allowed))
    then = len(allowed) + np.searchsorted(starts, rows, side="right") - 1
    # Rows gathered from one chunk share their text, of which `fill_null` would give each a copy.
    pool = pl.concat([allowed, pl.Series(texts, dtype=pl.String)], rechunk=True)
    return pool.gather(np.where(allowed.is_null().to_numpy(), then, rows))
