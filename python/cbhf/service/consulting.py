"""The service asks its language models the questions that are addressed to them."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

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
_TIMEOUTS_OF_A_HUNG_MODEL = 3
"""After this many time-outs in a row, the questions that wait for a model are declined unasked."""
_DECLINED_IN_A_STEP = 100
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
        if calls := [call for one in consultants for call in one.calls.values()]:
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

    Attributes:
        calls: Those in flight, by the id of their question.
    """

    def __init__(self, runtime: Runtime, llm: LLM) -> None:
        self.runtime, self.engine, self.llm = runtime, runtime.engine, llm
        self.calls: dict[str, asyncio.Task[None]] = {}
        self._timeouts = 0
        self._seat, self._wake = (llm.name, secrets.token_hex(8)), asyncio.Event()
        runtime.after_commit.append(self._wake.set)

    async def dispatch(self) -> None:
        """Begin a call whenever there is a question and room for it, until cancelled."""
        while True:
            self._wake.clear()
            try:
                if self._timeouts >= _TIMEOUTS_OF_A_HUNG_MODEL:
                    await self._decline_backlog()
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
            # A reply that has waited for the database may have outlasted its lease.
            for id in (question.id for question in claimed if question.id not in self.calls):
                self.calls[id] = asyncio.create_task(self._consult(id))
                self.calls[id].add_done_callback(partial(self._ended, id))

    async def _decline_backlog(self) -> None:
        """Left to time out a few at a time, they would fill the queue that people share."""
        while await self.runtime.write(self._decline_some) == _DECLINED_IN_A_STEP:
            pass
        self._timeouts = 0

    def _ended(self, id: str, call: asyncio.Task[None]) -> None:
        del self.calls[id]
        self._wake.set()
        if not call.cancelled() and (error := call.exception()):
            _report(error)

    async def _consult(self, id: str) -> None:
        if call := await self.runtime.write(self._reserve, id):
            reply = await asyncio.wrap_future(self.llm.ask(call.case))
            self._timeouts = self._timeouts + 1 if reply.outcome == "timeout" else 0
            # The reply is paid for, so it waits for a database that is away.
            while True:
                with suppress(UnavailableError):
                    return await self.runtime.write(self._finish, id, call, reply)
                await asyncio.sleep(POLL_SECONDS)

    # These run in the engine's own turn, so nothing changes between their steps.

    def _decline_some(self) -> int:
        name = self.llm.name
        claimed = self.engine.claim_for(name, self._seat, _DECLINED_IN_A_STEP, seconds=0)
        for question in claimed:
            self.engine.decline(question.id, name)
        return len(claimed)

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
