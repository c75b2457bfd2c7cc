"""Requests that arrive together share one commit, and none gets its reply before that commit."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from cbhf.journal.interface import StoreError
from cbhf.service.engine import Engine

P = ParamSpec("P")
T = TypeVar("T")

_LARGEST_GROUP = 256
_log = logging.getLogger("cbhf.service")


class GroupCommit:
    """Runs calls of the engine on the event loop, and returns each result once it is durable.

    The commit blocks the loop. The requests that arrive meanwhile form the next group, and no
    other work can overlap a commit that fails.

    Attributes:
        failure: Why the last write failed, until a write succeeds again.
        commits: How many commits there have been since the start.
        busy_seconds: How long the engine's calls have taken in all.
    """

    def __init__(self, engine: Engine, after_commit: Callable[[], None] = lambda: None) -> None:
        self.failure: str | None = None
        self.commits, self.busy_seconds = 0, 0.0
        self._engine, self._after_commit = engine, after_commit
        self._recovery: asyncio.Task[None] | None = None
        self._group: list[asyncio.Future[str | None]] = []

    async def write(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a call that changes the engine.

        Raises:
            StoreError: The change could not be stored, and has been undone.
        """
        if self.failure:
            await self.recovered()
            self._check_writable()
        return await self.read(call, *args, **kwargs)

    async def read(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a call that changes nothing. This also works while the disk is full."""
        while self._recovery:
            await self.recovered()
        began = time.perf_counter()
        try:
            result = call(*args, **kwargs)
        except (ValueError, TypeError):
            # A refusal changes nothing, but its reason may be a change that is not yet committed.
            await self._committed()
            raise
        except StoreError as error:
            raise StoreError(self._fail(error)) from None
        except Exception as error:
            self._fail(error)
            raise
        self.busy_seconds += time.perf_counter() - began
        await self._committed()
        return result

    async def _committed(self) -> None:
        if self._engine.journal.has_uncommitted:
            loop = asyncio.get_running_loop()
            if not self._group:
                loop.call_soon(self._gather, 0, 0)
            self._group.append(future := loop.create_future())
            if failure := await future:
                raise StoreError(failure)

    def _gather(self, size: int, quiet_turns: int) -> None:
        """Commit once the group has not grown for two turns of the loop.

        A request that has arrived needs that many turns to join the group.
        """
        quiet_turns = quiet_turns + 1 if len(self._group) == size else 0
        if quiet_turns < 2 and len(self._group) < _LARGEST_GROUP:
            asyncio.get_running_loop().call_soon(self._gather, len(self._group), quiet_turns)
        else:
            self._commit()

    def _commit(self) -> None:
        if not self._group:
            return  # A failure has ended the group already.
        try:
            self._engine.commit()
        except Exception as error:
            self._fail(error)
            return
        self.commits += 1
        self._release(None)
        self._after_commit()

    def _release(self, failure: str | None) -> None:
        group, self._group = self._group, []
        for future in group:
            if not future.done():
                future.set_result(failure)

    def _fail(self, error: Exception) -> str:
        self.failure = failure = f"the store cannot be written ({error}); nothing was changed"
        _log.error("%s", failure)
        self._release(failure)
        self._recovery = asyncio.create_task(self._recover())
        return failure

    async def _recover(self) -> None:
        """Replace the bandit, which is ahead of the journal now, by one loaded from it."""
        while True:
            try:
                self._engine.rollback()
                self._engine.start(await asyncio.to_thread(self._engine.load_bandit))
            except (OSError, ValueError, MemoryError) as error:
                self.failure = f"the store cannot be read ({error})"
                _log.error("%s", self.failure)
                await asyncio.sleep(1)
            else:
                self._recovery = None
                return

    async def recovered(self) -> None:
        """Return once the engine is in step with its journal.

        Raises:
            StoreError: That takes too long.
        """
        if self._recovery and not (await asyncio.wait([self._recovery], timeout=10))[0]:
            raise StoreError(self.failure)

    def _check_writable(self) -> None:
        """Try a write that is cheap to undo, since each failed change costs a whole recovery."""
        if self.failure and not self._recovery:
            try:
                self._engine.journal.check_writable()
            except StoreError:
                raise StoreError(self.failure) from None
            self.failure = None
            _log.warning("the store can be written again")
