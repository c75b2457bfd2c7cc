"""Clients that remember what a server has acknowledged, and checks of what its store holds."""

import itertools
import time
from contextlib import suppress

import httpx
import psycopg

from cbhf.journal.locations import is_url
from cbhf.journal.stores import read_bandit
from cbhf.service.log import read_log


class Client:
    """Plays rounds, remembers each reply, and after a failure repeats its last request."""

    def __init__(self, name, allowed=None):
        self.replies, self.steps = [], self.rounds(name, allowed)
        self.request = next(self.steps)

    def rounds(self, name, allowed):
        for number in itertools.count():
            id = f"{name}-{number}"
            context = f"ticket {number % 50} of {name}"
            reply = yield "/decisions", {"id": id, "context": context, "allowed": allowed}
            if reply["ask"]:
                reply = yield f"/decisions/{id}/advice", {"actions": ["cards"]}
            yield f"/decisions/{id}/reward", {"reward": number % 3, "played": reply["action"]}

    def step(self, api, may_be_away=False):
        response = api.post(self.request[0], json=self.request[1])
        if may_be_away and response.status_code == 503:
            return time.sleep(0.02)
        assert response.is_success, response.text
        self.replies.append(response.json())
        self.request = self.steps.send(self.replies[-1])

    def run(self, api, after_each):
        with suppress(httpx.TransportError):
            for _ in range(2000):
                self.step(api)
                after_each()


def assert_kept(clients, store):
    """Every reply is in the log, and the bandit has had all of the log once."""
    log, own = read_log(store), read_bandit(store).stats()
    rows = log.rows_by_key("id", named=True, unique=True)
    for reply in (reply for client in clients for reply in client.replies):
        row = rows[reply["id"]]
        assert (row["action"], row["entropy"]) == (reply["own_action"], reply["entropy"])
        assert reply["advice"] is None or row["advice"] == '["cards"]'
        assert reply["reward"] in (None, row["reward"])
    totals = [len(log), log["advice"].count(), log["reward"].count()]
    assert [own["decisions"], own["answers"], own["rewards"]] == totals
    return totals


def all_bytes(store):
    """All of a SQLite store's files, or all that a query can read of a PostgreSQL one."""
    if is_url(store):
        with psycopg.connect(store) as db:
            tables = db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'cbhf'")
            queries = [f"SELECT * FROM cbhf.{table}" for (table,) in tables]
            values = [value for query in queries for row in db.execute(query) for value in row]
        return b"".join(one if isinstance(one, bytes) else str(one).encode() for one in values)
    return b"".join(file.read_bytes() for file in store.parent.glob(f"{store.name}*"))
