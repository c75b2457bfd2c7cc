"""The engine on an event loop: requests share commits, and may wait for an answer."""

import asyncio
import contextlib
import logging
import sqlite3
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from cbhf.service.engine import Engine

P = ParamSpec("P")
T = TypeVar("T")

HOUSEKEEPING_SECONDS = 0.25
_LARGEST_GROUP = 256
_PROBE = 2**18
"""After a failed write, nothing is changed until this many bytes can be written."""
_log = logging.getLogger("cbhf.service")


class StoreError(OSError):
    """The store could not be written, and the request has had no effect."""


class Desk:
    """Runs calls of the engine, and holds each result back until the disk has all that it shows.

    The calls that arrive together share a commit. It blocks the loop, which is what
    gathers the next group, and leaves no moment in which a failure could overlap other work.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.failure: str | None = None
        """Why the last write failed, until one succeeds."""
        self.commits = 0
        self._stale = False
        self._group: list[asyncio.Future[str | None]] = []
        self._waiting: dict[str, set[asyncio.Event]] = {}

    async def change(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a call that writes."""
        if self.failure:
            self._probe()
        return await self.look(call, *args, **kwargs)

    async def look(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a call that only reads, which works on a full disk too."""
        if self._stale:
            self._recover()
        try:
            result = call(*args, **kwargs)
        except (ValueError, TypeError):
            # A refusal changes nothing, but may rest on something that is not yet committed.
            await self._committed()
            raise
        except sqlite3.Error as error:
            raise StoreError(self._fail(error)) from None
        except Exception as error:
            self._fail(error)
            raise
        await self._committed()
        return result

    async def _committed(self) -> None:
        if self.engine.entries or self.engine.store.db.in_transaction:
            loop = asyncio.get_running_loop()
            if not self._group:
                loop.call_soon(self._gather, 0, 0)
            self._group.append(future := loop.create_future())
            if failure := await future:
                raise StoreError(failure)

    def _gather(self, size: int, quiet_turns: int) -> None:
        """Commit once the group has stopped growing. A request takes two turns to get this far."""
        quiet_turns = quiet_turns + 1 if len(self._group) == size else 0
        if quiet_turns < 2 and len(self._group) < _LARGEST_GROUP:
            asyncio.get_running_loop().call_soon(self._gather, len(self._group), quiet_turns)
        else:
            self._commit()

    def _commit(self) -> None:
        try:
            self.engine.commit()
        except Exception as error:
            self._fail(error)
            return
        self.commits += 1
        self._release(None)
        for id in [id for id in self._waiting if id not in self.engine.queue.open]:
            for event in self._waiting.pop(id):
                event.set()

    def _release(self, failure: str | None) -> None:
        group, self._group = self._group, []
        for future in group:
            if not future.done():
                future.set_result(failure)

    def _fail(self, error: Exception) -> str:
        self.failure = failure = f"the store cannot be written ({error}); nothing was changed"
        _log.error("%s", failure)
        self._release(failure)
        self._stale = True
        with contextlib.suppress(StoreError):
            self._recover()
        return failure

    def _recover(self) -> None:
        try:
            self.engine.recover()
        except sqlite3.Error as error:
            raise StoreError(f"the store cannot be read ({error})") from None
        self._stale = False

    def _probe(self) -> None:
        """Recovery takes a second or so: too long to repeat for each request on a full disk."""
        try:
            self.engine.store.try_room(_PROBE)
        except sqlite3.Error:
            raise StoreError(self.failure) from None
        self.failure = None
        _log.warning("the store can be written again")

    async def keep_house(self) -> None:
        """Until cancelled: expire what is overdue, and take the snapshots."""
        while True:
            await asyncio.sleep(HOUSEKEEPING_SECONDS)
            with contextlib.suppress(StoreError):
                await self.change(self.engine.tick)
                if self._group:
                    self._commit()
                if self.engine.snapshot_is_due() and not self.failure:
                    self.engine.snapshot()

    def is_awaited(self, id: str) -> bool:
        """Whether the application is waiting for this decision's answer."""
        return id in self._waiting

    async def wait(self, id: str, seconds: float) -> None:
        """Return when this decision has no open question, or after `seconds`."""
        if id not in self.engine.queue.open:
            return
        events = self._waiting.setdefault(id, set())
        events.add(event := asyncio.Event())
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await event.wait()
        finally:
            events.discard(event)
            if not events and self._waiting.get(id) is events:
                del self._waiting[id]

    def stop_waiting(self) -> None:
        """End every wait, as before a shutdown."""
        for events in self._waiting.values():
            for event in events:
                event.set()
