"""The service asks its language models the questions that are addressed to them."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from cbhf import errors
from cbhf.experts.consulting import Call, is_for
from cbhf.experts.llm import LLM, Reply
from cbhf.journal.interface import StoreError, UnavailableError
from cbhf.service.runtime import Runtime

POLL_SECONDS = 1.0
"""How often to look for questions whose lease has run out, which no commit announces."""
GRACE_SECONDS = 5.0
"""How long calls in flight may take to finish, and to be stored, when the server stops."""
_LEASE_MARGIN = 30.0
"""A lease outlasts the model's time-out by this much, so that no replica repeats a running call."""
_log = logging.getLogger("cbhf.service")


@asynccontextmanager
async def asking(runtime: Runtime, llms: Sequence[LLM]) -> AsyncIterator[None]:
    """Have the models answer a served bandit's questions, for the length of a block."""
    runtime.engine.models.update(llm.name for llm in llms)
    consultants = [_Consultant(runtime, llm) for llm in llms]
    dispatchers = [asyncio.create_task(one.dispatch()) for one in consultants]
    try:
        yield
    finally:
        await _cancel(dispatchers)
        if calls := [call for one in consultants for call in one.calls]:
            await asyncio.wait(calls, timeout=GRACE_SECONDS)
            await _cancel(calls)


async def _cancel(tasks: Sequence[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


class _Consultant:
    """Keeps up to `llm.concurrency` calls of one model in flight.

    A question is leased and its charge is stored before the call. If the server dies in between,
    the charge stays, and the question is asked again once the lease has run out.
    """

    def __init__(self, runtime: Runtime, llm: LLM) -> None:
        self.runtime, self.engine, self.llm = runtime, runtime.engine, llm
        self.calls: set[asyncio.Task[None]] = set()
        self._seat, self._wake = (llm.name, secrets.token_hex(8)), asyncio.Event()
        runtime.after_commit.append(self._wake.set)

    async def dispatch(self) -> None:
        """Begin a call whenever there is a question and room for it, until cancelled."""
        while True:
            self._wake.clear()
            try:
                await self._begin_calls()
            except Exception as error:
                _report(error)
                await asyncio.sleep(POLL_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._wake.wait()

    async def _begin_calls(self) -> None:
        name, room = self.llm.name, self.llm.concurrency - len(self.calls)
        if room and await self.runtime.read(self.engine.has_free, name):
            lease = self.llm.timeout + _LEASE_MARGIN
            claimed = await self.runtime.write(self.engine.claim_for, name, self._seat, room, lease)
            for question in claimed:
                self.calls.add(call := asyncio.create_task(self._consult(question.id)))
                call.add_done_callback(self._ended)

    def _ended(self, call: asyncio.Task[None]) -> None:
        self.calls.discard(call)
        self._wake.set()
        if not call.cancelled() and (error := call.exception()):
            _report(error)

    async def _consult(self, id: str) -> None:
        if call := await self.runtime.write(self._reserve, id):
            reply = await asyncio.wrap_future(self.llm.ask(call.case))
            # The reply is paid for, so it waits for a database that is away.
            while True:
                with suppress(UnavailableError):
                    return await self.runtime.write(self._finish, id, call, reply)
                await asyncio.sleep(POLL_SECONDS)

    # These two run in the engine's own turn, so nothing changes between their steps.

    def _reserve(self, id: str) -> Call | None:
        engine = self.engine
        if not is_for(engine.bandit, id, self.llm):
            return None
        if (call := Call.reserve(engine.bandit, id, self.llm, engine.charge)) is None:
            engine.decline(id)
        return call

    def _finish(self, id: str, call: Call, reply: Reply) -> None:
        engine, name = self.engine, self.llm.name
        call.finish(
            engine.bandit,
            reply,
            engine.charge,
            lambda actions: engine.advise(id, actions, expert=name, in_time=engine.is_awaited(id)),
            lambda: engine.decline(id),
        )


def _report(error: BaseException) -> None:
    # The group commit logs a failure of the store, and any question may expire at any step.
    if not isinstance(error, StoreError | errors.DecisionExpiredError):
        _log.error("a question could not be put to the model", exc_info=error)
