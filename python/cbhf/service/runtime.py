"""An engine that serves many requests at once on an event loop, with threads for its work."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from cbhf.journal.history import DecisionRecord
from cbhf.journal.interface import Journal, StoreError, UnavailableError
from cbhf.service import corrections, figures, versions
from cbhf.service.engine import DecisionRequest, Engine
from cbhf.service.group_commit import AWAY, GroupCommit
from cbhf.service.maintenance import Maintenance
from cbhf.service.waiting import Waiters

P = ParamSpec("P")
T = TypeVar("T")

HOUSEKEEPING_SECONDS = 0.25
FOLLOW_SECONDS = 0.05
"""How often an idle replica looks for the others' events, or for a database that is away."""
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
        after_commit: Called on the event loop after each change, at this replica or another.
        companions: Each gives a context that `running` enters, such as one that asks a model.
    """

    def __init__(self, engine: Engine, keep: float | None = None) -> None:
        self.engine, self.waiters, self.is_stopping = engine, Waiters(), False
        engine.awaited = self.waiters
        self.after_commit: list[Callable[[], None]] = []
        self.companions: list[Callable[[], AbstractAsyncContextManager[Any]]] = []
        self.group_commit = GroupCommit(engine, self._after_change)
        self.read, self.write = self.group_commit.read, self.group_commit.write
        self._keep, self._swept_at = keep, engine.clock()
        self._snapshot_due_at = 0.0
        self._snapshot_seen: int | None = None
        self._thread = ThreadPoolExecutor(1, "cbhf-maintenance")
        # Slow work may be waiting for the turn of a replica that is in turn waiting for this.
        self._standby_thread = ThreadPoolExecutor(1, "cbhf-standby")
        self._has_ended = False

    @property
    def failure(self) -> StoreError | None:
        """Why the store cannot be written, until it can be again."""
        return self.group_commit.error

    def _after_change(self) -> None:
        # While the database is away, those who wait are told so, and can ask another replica.
        is_away = isinstance(self.failure, UnavailableError)
        self.waiters.wake(() if is_away else self.engine.queue.open)
        for listener in self.after_commit:
            listener()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Do the housekeeping for the length of a block. Slow work that is left over is dropped."""
        loop, maintenance = asyncio.get_running_loop(), self.engine.maintenance

        def submit_from_thread(call: Callable[[], T]) -> T:
            if self._has_ended:
                raise UnavailableError("the server is stopping")
            return asyncio.run_coroutine_threadsafe(self.write(call), loop).result()

        chores = dict.fromkeys(
            (self._expire, self._take_snapshot, self._erase_old), HOUSEKEEPING_SECONDS
        )
        chores[self._keep_day_and_version] = 60
        if peers := self.engine.journal.peers:
            await self.read(peers.join)
            chores |= dict.fromkeys((self.group_commit.follow, self._stand_by), FOLLOW_SECONDS)
            chores[self._check_for_silence] = HOUSEKEEPING_SECONDS
        maintenance.submit = submit_from_thread
        tasks = [loop.create_task(_repeat(*chore)) for chore in chores.items()]
        try:
            async with AsyncExitStack() as stack:
                for companion in self.companions:
                    await stack.enter_async_context(companion())
                yield
        finally:
            self._has_ended = True
            for task in tasks:
                task.cancel()
            for thread in (self._thread, self._standby_thread):
                await asyncio.to_thread(thread.shutdown, cancel_futures=True)
            await self.group_commit.close()
            maintenance.submit = maintenance.submit_here

    def stop(self) -> None:
        """Give those who wait for an answer their decision as it stands."""
        self.is_stopping = True
        self.waiters.wake()

    async def decide(self, requests: Sequence[DecisionRequest]) -> list[DecisionRecord]:
        """Decide all of these or none. Their texts are embedded before any lock is taken."""
        engine, contexts = self.engine, [request.context for request in requests]

        def decide() -> list[DecisionRecord]:
            if len(requests) == 1:
                return [engine.decide(*requests[0])]
            return engine.decide_batch(requests)

        ids = [request.id for request in requests if request.id is not None]
        return await self.group_commit.submit(decide, writes=True, contexts=contexts, ids=ids)

    async def reward(self, id: str, *arguments: Any) -> DecisionRecord:
        """`Engine.reward`. The decisions of a whole group of these are found by one query."""
        call = partial(self.engine.reward, id, *arguments)
        return await self.group_commit.submit(call, writes=True, ids=[id])

    async def wait_for(
        self, id: str, seconds: float, hung_up: Callable[[], Coroutine[Any, Any, None]]
    ) -> DecisionRecord:
        """A decision, once its question has been closed at any replica.

        Args:
            id: The decision's id.
            seconds: After this long, it is given as it stands.
            hung_up: Returns when the application has left, which also ends the wait.
        """
        engine, peers, is_announced = self.engine, self.engine.journal.peers, False

        def find_and_announce() -> DecisionRecord:
            nonlocal is_announced
            is_awaited = id in self.waiters and id in engine.queue.open
            if peers and (is_awaited or is_announced):
                peers.set_awaited(id, is_awaited)
                is_announced = True
            return engine.find(id)

        if not seconds or self.is_stopping:
            return await self.read(engine.find, id)
        step, left = self.write if peers else self.read, asyncio.create_task(hung_up())
        try:
            with self.waiters.waiting_for(id) as closed:
                if (record := await step(find_and_announce)).question != "open":
                    return record
                endings = [closed, left]
                await asyncio.wait(endings, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            left.cancel()
        return await step(find_and_announce)

    async def maintain(
        self, job: Callable[Concatenate[Maintenance, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run a function of `versions` or `corrections` in the background, after any others."""
        work = self.engine.maintenance

        def run() -> T:
            with work.turn():
                corrections.finish_pending(work)
                return job(work, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._thread, run)

    async def query(self, call: Callable[[Journal], T]) -> T:
        """Read what is committed, on another thread, since a search may scan the whole history."""

        def run() -> T:
            with self.engine.journal.reader() as journal:
                return call(journal)

        if isinstance(self.failure, UnavailableError):
            raise UnavailableError(AWAY)
        return await asyncio.to_thread(run)

    # Housekeeping

    async def _expire(self) -> None:
        await self.write(self.engine.tick)

    async def _check_for_silence(self) -> None:
        self.group_commit.check_for_silence()

    async def _stand_by(self) -> None:
        if self.engine.successor or self.engine.standby:
            await asyncio.wrap_future(self._standby_thread.submit(self.engine.maintenance.stand_by))

    async def _take_snapshot(self) -> None:
        if self.group_commit.busy_seconds >= self._snapshot_due_at:
            began, journal = time.perf_counter(), self.engine.journal
            seen, position = self._snapshot_seen, (await self.read(journal.snapshot)).position
            # Unless other work, or another replica, has taken one since the last look.
            if seen in (None, position) and await self.read(self.engine.maintenance.has_new_events):
                await self.maintain(Maintenance.snapshot)
                position = (await self.read(journal.snapshot)).position
            # A large model is saved less often, so that saving never becomes the main work.
            work = max(REPLAY_SECONDS, min(time.perf_counter() - began, 30 * REPLAY_SECONDS))
            self._snapshot_due_at = self.group_commit.busy_seconds + work
            self._snapshot_seen = position

    async def _keep_day_and_version(self) -> None:
        await self.write(figures.keep_day, self.engine)
        if await self.read(self._is_version_due):
            await self.maintain(self._keep_version_if_due)
        elif await self.read(self.engine.journal.note, "pending"):
            await self.maintain(corrections.finish_pending)

    def _is_version_due(self) -> bool:
        latest = self.engine.journal.versions()[-1]
        return abs(self.engine.clock() - latest.time) >= _VERSION_SECONDS

    def _keep_version_if_due(self, work: Maintenance) -> None:
        if work.run(self._is_version_due):  # Another replica may have had the turn first.
            versions.keep(work, "hourly")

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
