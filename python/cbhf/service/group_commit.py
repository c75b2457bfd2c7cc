"""Requests that arrive together share one commit, and none gets its reply before that commit."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, ParamSpec, TypeVar

from cbhf.journal import embeddings
from cbhf.journal.interface import PATIENCE_SECONDS, StoreError, UnavailableError
from cbhf.service.engine import Engine

P = ParamSpec("P")
T = TypeVar("T")

AWAY = "the database cannot be reached; repeat the request in a moment"
_LARGEST_GROUP = 1000
"""In calls, of which a batch counts as many as it has contexts."""
_log = logging.getLogger("cbhf.service")


class _Call(NamedTuple):
    run: Callable[[], Any]
    writes: bool
    contexts: Sequence[Any]
    ids: Sequence[str]
    future: "asyncio.Future[Any]"


class _Refused(NamedTuple):
    error: Exception


class GroupCommit:
    """Runs calls of one engine in groups, and returns each result once it is durable.

    A group runs on the engine's own thread: it catches up with any other replicas, makes its calls
    and commits. The calls that arrive meanwhile form the next group. So the event loop waits
    neither for a database nor for a busy bandit.

    Args:
        engine: The bandit and its store.
        after_change: Called on the event loop after a group that wrote, caught up or failed.

    Attributes:
        error: Why the store cannot be written, until it can be again.
        commits: How many commits there have been since the start.
        busy_seconds: How long the engine's changes have taken in all, without their commits.
    """

    def __init__(self, engine: Engine, after_change: Callable[[], None] = lambda: None) -> None:
        self.error: StoreError | None = None
        self.commits, self.busy_seconds = 0, 0.0
        self._engine, self._after_change = engine, after_change
        self._thread = ThreadPoolExecutor(1, "cbhf-engine")
        self._waiting: deque[_Call] = deque()
        self._group: list[_Call] = []
        self._worker: asyncio.Task[None] | None = None

    @property
    def failure(self) -> str | None:
        """The message of `error`."""
        return None if self.error is None else str(self.error)

    async def write(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a call that changes the engine.

        Raises:
            UnavailableError: The database is away. The change may or may not have been stored.
            StoreError: The change could not be stored, and has been undone.
        """
        return await self.submit(partial(call, *args, **kwargs), writes=True)

    async def read(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a call that changes nothing. This also works while the disk is full."""
        return await self.submit(partial(call, *args, **kwargs), writes=False)

    def submit(
        self,
        call: Callable[[], T],
        *,
        writes: bool,
        contexts: Sequence[Any] = (),
        ids: Sequence[str] = (),
    ) -> "asyncio.Future[T]":
        """`read` or `write`, with what can be prepared for the whole group at once.

        Args:
            call: What to run.
            writes: Whether it may change the engine.
            contexts: It is going to decide these, so they are embedded before the lock is taken.
            ids: It is going to look these decisions up.
        """
        if isinstance(self.error, UnavailableError):
            raise UnavailableError(AWAY)
        return self._enqueue(call, writes, contexts, ids)

    async def follow(self) -> None:
        """Catch up with any other replicas. While the database is away, only this tries it."""
        await self._enqueue(lambda: None, False, (), ())

    def _enqueue(
        self, call: Callable[[], T], writes: bool, contexts: Sequence[Any], ids: Sequence[str]
    ) -> "asyncio.Future[T]":
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        self._waiting.append(_Call(call, writes, contexts, ids, future))
        self._worker = self._worker or loop.create_task(self._work())
        return future

    def check_for_silence(self) -> None:
        """Give up on the calls that wait for a database which has stopped replying."""
        peers = self._engine.journal.peers
        if peers and peers.busy_seconds() > PATIENCE_SECONDS:
            self._fail(UnavailableError(f"{self._engine.journal.name}: it does not reply"))

    async def close(self) -> None:
        """Finish the calls that have been given, and end the thread."""
        if self._worker:
            await asyncio.wait([self._worker])
        self._thread.shutdown()

    # On the event loop

    async def _work(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            while self._waiting:
                await self._gather()
                try:
                    results, has_changed = await loop.run_in_executor(
                        self._thread, self._run, self._group, self.error
                    )
                except Exception as error:
                    self._fail(error)
                else:
                    self._succeed(results, has_changed)
        finally:
            self._worker = None

    async def _gather(self) -> None:
        """Form a group, once no call has come for two turns of the loop.

        A request that has arrived needs that many turns to get here.
        """
        quiet_turns = 0
        while quiet_turns < 2 and (before := len(self._waiting)) < _LARGEST_GROUP:
            await asyncio.sleep(0)
            quiet_turns = quiet_turns + 1 if len(self._waiting) == before else 0
        self._group, size = [], 0
        while self._waiting and size < _LARGEST_GROUP:
            self._group.append(call := self._waiting.popleft())
            size += max(len(call.contexts), 1)

    def _succeed(self, results: list[Any], has_changed: bool) -> None:
        has_written = any(
            call.writes and not isinstance(result, _Refused)
            for call, result in zip(self._group, results, strict=True)
        )
        if isinstance(self.error, UnavailableError) or (self.error and has_written):
            self.error = None
            _log.warning("the store can be written again")
        for call, result in zip(self._group, results, strict=True):
            if not call.future.done():
                if isinstance(result, _Refused):
                    call.future.set_exception(result.error)
                else:
                    call.future.set_result(result)
        self._group = []
        if has_changed:
            self._after_change()

    def _fail(self, cause: Exception) -> None:
        failed, before = self._group, self.failure
        if isinstance(cause, UnavailableError):
            # The cause names the database's host, which only the log should show.
            self.error, failed = UnavailableError(AWAY), [*failed, *self._waiting]
            self._waiting.clear()
        else:
            self.error = StoreError(f"the store cannot be written ({cause}); nothing was changed")
        if self.failure != before:
            trace = None if isinstance(cause, StoreError) else cause
            _log.error("the store cannot be written: %s", cause, exc_info=trace)
        for call in failed:
            if not call.future.done():
                call.future.set_exception(type(self.error)(self.failure))
        self._after_change()

    # On the engine's thread

    def _run(self, group: list[_Call], error: StoreError | None) -> tuple[list[Any], bool]:
        """Each call's result or refusal, and whether anything has changed."""
        engine, began = self._engine, time.perf_counter()
        try:
            has_followed, writes = engine.follow(), any(call.writes for call in group)
            refusal = self._still_unwritable(error) if writes and error else None
            contexts = [context for call in group for context in call.contexts]
            with embeddings.ahead(engine.bandit, contexts):
                if writes and not refusal:
                    has_followed |= engine.begin()
                    engine.journal.find_all(id for call in group for id in call.ids)
                results = [refusal if refusal and one.writes else _outcome(one) for one in group]
            seconds = time.perf_counter() - began
            has_written = engine.commit()
        except Exception:
            engine.rollback()
            raise
        if has_written or has_followed:
            self.busy_seconds += seconds
        self.commits += has_written
        return results, has_written or has_followed

    def _still_unwritable(self, error: StoreError) -> _Refused | None:
        """Try a write that is cheap to undo, since each failed change costs a whole recovery."""
        try:
            self._engine.journal.check_writable()
        except UnavailableError:
            raise
        except StoreError:
            return _Refused(StoreError(str(error)))
        return None


def _outcome(call: _Call) -> Any:
    try:
        return call.run()
    except (ValueError, TypeError) as error:
        # A refusal changes nothing. It waits for the commit, since its reason may be part of that.
        return _Refused(error)
