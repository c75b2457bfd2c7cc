import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from cbhf.journal.interface import StoreError
from cbhf.service.engine import Engine
from cbhf.service.group_commit import GroupCommit
from cbhf.service.log import read_log
from cbhf.service.origin import Origin

pytestmark = pytest.mark.both_stores


def together(*calls):
    async def gathered():
        return await asyncio.gather(*calls, return_exceptions=True)

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, gathered()).result()


def test_calls_that_arrive_together_share_one_commit(store):
    with Engine.open(store, Origin(actions=["a", "b"])) as engine:
        group = GroupCommit(engine)
        together(*(group.write(engine.decide, "hello") for _ in range(32)))
        assert (group.commits, len(read_log(store))) == (1, 32)


def test_a_failed_commit_fails_every_reply_that_rested_on_it(store, monkeypatch):
    def fail():
        raise StoreError("disk I/O error")

    with Engine.open(store, Origin(actions=["a", "b"])) as engine, monkeypatch.context() as patch:
        group = GroupCommit(engine)
        patch.setattr(engine.journal, "commit", fail)

        async def scenario():
            replies = await asyncio.gather(
                group.write(engine.decide, "hello", id="a"),
                group.write(engine.decide, "hello", id="a"),
                group.write(engine.decide, "a conflict", id="a"),
                group.read(engine.find, "a"),
                return_exceptions=True,
            )
            patch.undo()
            return replies, await group.read(lambda: engine.bandit.stats())

        ((replies, stats),) = together(scenario())
        assert [type(reply) for reply in replies] == [StoreError] * 4
        assert stats["decisions"] == len(read_log(store)) == 0
