"""An engine that serves many requests at once on an event loop."""

import asyncio
import contextlib

from cbhf.service.engine import Engine
from cbhf.service.group_commit import GroupCommit, StoreError
from cbhf.service.waiting import Waiters

HOUSEKEEPING_SECONDS = 0.25


class Runtime:
    """All that the routes need of one bandit.

    Attributes:
        engine: The bandit and its store. Call it through `read` and `write`.
        waiters: The applications that are waiting for an answer.
        is_stopping: Whether the server has been told to shut down.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine, self.waiters, self.is_stopping = engine, Waiters(), False
        self.group_commit = GroupCommit(engine, lambda: self.waiters.wake(engine.queue.open))
        self.read, self.write = self.group_commit.read, self.group_commit.write

    async def keep_house(self) -> None:
        """Expire what is overdue and take the snapshots, until cancelled."""
        while True:
            await asyncio.sleep(HOUSEKEEPING_SECONDS)
            with contextlib.suppress(StoreError):
                await self.write(self.engine.tick)
                if self.engine.snapshot_is_due():
                    self.group_commit.commit()
                    if not self.group_commit.failure:
                        self.engine.snapshot()

    def stop(self) -> None:
        """Give those who wait for an answer their decision as it stands."""
        self.is_stopping = True
        self.waiters.wake()
