"""An engine that serves many requests at once on an event loop, with a thread for slow work."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Concatenate, ParamSpec, TypeVar

from cbhf.journal.interface import Journal, StoreError
from cbhf.service import corrections, figures, versions
from cbhf.service.engine import Engine
from cbhf.service.group_commit import GroupCommit
from cbhf.service.maintenance import Maintenance
from cbhf.service.waiting import Waiters

P = ParamSpec("P")
T = TypeVar("T")

HOUSEKEEPING_SECONDS = 0.25
REPLAY_SECONDS = 2.0
"""A snapshot is due after this much work, since a restart would have to repeat it."""
_VERSION_SECONDS = 3600.0
_log = logging.getLogger("cbhf.service")


class Runtime:
    """All that the routes need of one bandit.

    Args:
        engine: The bandit and its store. Call it through `read`, `write` and `maintain`.
        keep: For how many seconds decisions are kept before they are erased. None is for ever.

    Attributes:
        waiters: The applications that are waiting for an answer.
        is_stopping: Whether the server has been told to shut down.
    """

    def __init__(self, engine: Engine, keep: float | None = None) -> None:
        self.engine, self.waiters, self.is_stopping = engine, Waiters(), False
        self.group_commit = GroupCommit(engine, lambda: self.waiters.wake(engine.queue.open))
        self.read, self.write = self.group_commit.read, self.group_commit.write
        self._keep, self._swept_at = keep, engine.clock()
        self._snapshot_due_at = 0.0
        self._thread = ThreadPoolExecutor(1, "cbhf-maintenance")
        self._has_ended = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Do the housekeeping for the length of a block. Slow work that is left over is dropped."""
        loop, maintenance = asyncio.get_running_loop(), self.engine.maintenance

        def run_on_loop(call: Callable[[], T]) -> T:
            if self._has_ended:
                raise StoreError("the server is stopping")
            return asyncio.run_coroutine_threadsafe(self.write(call), loop).result()

        maintenance.run = run_on_loop
        chores = [self._expire, self._take_snapshot, self._erase_old]
        tasks = [loop.create_task(_repeat(chore, HOUSEKEEPING_SECONDS)) for chore in chores]
        tasks.append(loop.create_task(_repeat(self._keep_day_and_version, 60)))
        try:
            yield
        finally:
            self._has_ended = True
            for task in tasks:
                task.cancel()
            await asyncio.to_thread(self._thread.shutdown, cancel_futures=True)
            await self.group_commit.recovered()
            maintenance.run = maintenance.run_here

    def stop(self) -> None:
        """Give those who wait for an answer their decision as it stands."""
        self.is_stopping = True
        self.waiters.wake()

    async def maintain(
        self, job: Callable[Concatenate[Maintenance, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run a function of `versions` or `corrections` in the background, after any others."""

        def run() -> T:
            corrections.finish_pending(self.engine.maintenance)
            return job(self.engine.maintenance, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._thread, run)

    async def query(self, call: Callable[[Journal], T]) -> T:
        """Read what is committed, on another thread, since a search may scan the whole history."""

        def run() -> T:
            with self.engine.journal.reader() as journal:
                return call(journal)

        return await asyncio.to_thread(run)

    # Housekeeping

    async def _expire(self) -> None:
        await self.write(self.engine.tick)

    async def _take_snapshot(self) -> None:
        if self.group_commit.busy_seconds >= self._snapshot_due_at:
            self._snapshot_due_at = self.group_commit.busy_seconds + REPLAY_SECONDS
            if await self.read(self.engine.maintenance.has_new_events):
                began = time.perf_counter()
                await self.maintain(Maintenance.snapshot)
                # A large model is saved less often, so that saving never becomes the main work.
                work = max(REPLAY_SECONDS, min(time.perf_counter() - began, 30 * REPLAY_SECONDS))
                self._snapshot_due_at = self.group_commit.busy_seconds + work

    async def _keep_day_and_version(self) -> None:
        await self.write(figures.keep_day, self.engine)
        latest = (await self.read(self.engine.journal.versions))[-1]
        if abs(self.engine.clock() - latest.time) >= _VERSION_SECONDS:
            await self.maintain(versions.keep, "hourly")
        elif await self.read(self.engine.journal.note, "pending"):
            await self.maintain(corrections.finish_pending)

    async def _erase_old(self) -> None:
        now, last = self.engine.clock(), self._swept_at
        if self._keep is not None and abs(now - last) >= min(self._keep / 20, 3600):
            # By the earlier of two readings, so that one wrong reading cannot erase everything.
            self._swept_at = now
            await self.maintain(corrections.erase_older, min(now, last) - self._keep)


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> None:
    """Run a chore again and again, whatever goes wrong, until cancelled."""
    while True:
        await asyncio.sleep(seconds)
        try:
            await chore()
        except StoreError:
            pass  # The group commit has logged it.
        except Exception:
            _log.exception("housekeeping failed, and will be tried again")
