"""Requests that arrive together share one commit, and none gets its reply before that commit."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from cbhf.service.engine import Engine

P = ParamSpec("P")
T = TypeVar("T")

_LARGEST_GROUP = 256
_log = logging.getLogger("cbhf.service")


class StoreError(OSError):
    """The store could not be written, and the request has had no effect."""


class GroupCommit:
    """Runs calls of the engine on the event loop, and returns each result once it is durable.

    The commit blocks the loop. The requests that arrive meanwhile form the next group, and no
    other work can overlap a commit that fails.

    Attributes:
        failure: Why the last write failed, until a write succeeds again.
        commits: How many commits there have been since the start.
    """

    def __init__(self, engine: Engine, after_commit: Callable[[], None] = lambda: None) -> None:
        self.failure: str | None = None
        self.commits = 0
        self._engine, self._after_commit = engine, after_commit
        self._needs_recovery = False
        self._group: list[asyncio.Future[str | None]] = []

    async def write(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a call that changes the engine.

        Raises:
            StoreError: The change could not be stored, and has been undone.
        """
        if self.failure:
            self._check_writable()
        return await self.read(call, *args, **kwargs)

    async def read(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a call that changes nothing. This also works while the disk is full."""
        if self._needs_recovery:
            self._recover()
        try:
            result = call(*args, **kwargs)
        except (ValueError, TypeError):
            # A refusal changes nothing, but its reason may be a change that is not yet committed.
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
        if self._engine.entries or self._engine.store.db.in_transaction:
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
            self.commit()

    def commit(self) -> None:
        """Commit now, and let the requests of the group go on."""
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
        self._engine.store.rollback()
        self._engine.entries = []
        self._needs_recovery = True
        return failure

    def _recover(self) -> None:
        try:
            self._engine.recover()
        except sqlite3.Error as error:
            raise StoreError(f"the store cannot be read ({error})") from None
        self._needs_recovery = False

    def _check_writable(self) -> None:
        """Try a write that is cheap to undo, since each failed change costs a whole recovery."""
        try:
            self._engine.store.try_room(2**18)
        except sqlite3.Error:
            raise StoreError(self.failure) from None
        self.failure = None
        _log.warning("the store can be written again")
