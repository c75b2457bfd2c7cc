"""The bandits that a server has open, kept in step with the list in its store."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field

from cbhf.experts import LLM
from cbhf.journal.interface import StoreError, UnavailableError
from cbhf.journal.stores import DEFAULT
from cbhf.questions import Queue
from cbhf.service import consulting
from cbhf.service.directory import Directory, Listing
from cbhf.service.engine import Engine
from cbhf.service.errors import ConflictError, NotFoundError
from cbhf.service.origin import Origin
from cbhf.service.runtime import Runtime

MAX_BANDITS = 100
"""Each bandit has threads and connections to the database of its own."""
FOLLOW_SECONDS = 1.0
_REOPEN_SECONDS = 5.0
_DRAIN_SECONDS = 10.0
_log = logging.getLogger("cbhf.service")


@dataclass(eq=False)
class Served:
    """A bandit of the store, from when this server hears of it until it is closed.

    Attributes:
        key: Tells it from an earlier bandit of the same name.
        runtime: None until it has been loaded, and while that fails.
        problem: Why it could not be loaded.
        requests: How many requests are using it. It is not closed under them.
        tried: Set once the first attempt to load it has ended.
        closing: Set when it has been deleted, or the server stops.
    """

    key: str
    runtime: Runtime | None = None
    problem: str = ""
    requests: int = 0
    tried: asyncio.Event = field(default_factory=asyncio.Event)
    closing: asyncio.Event = field(default_factory=asyncio.Event)


class Registry:
    """Opens each bandit that appears in the store, and closes each that disappears.

    Another replica may have made or deleted it. Use the registry from the event loop alone.

    Args:
        engine: The default bandit. The others get its clock and its limits on questions.
        keep: For how many seconds decisions are kept before they are erased. None is for ever.
        llms: The language models that answer the questions addressed to them, in every bandit.

    Attributes:
        default: The default bandit, which is always there.
        served: Every bandit by its name.
        has_loaded: Whether it has tried to load all the bandits that were there at the start.
    """

    def __init__(self, engine: Engine, keep: float | None, llms: Sequence[LLM]) -> None:
        self._location, self._keep, self.llms = engine.journal.location, keep, llms
        self.default = self._runtime(engine)
        self.served = {DEFAULT: Served("", self.default)}
        self.has_loaded = False
        self._listing: Listing | None = None
        self._tasks: dict[Served, asyncio.Task[None]] = {}

    def _runtime(self, engine: Engine) -> Runtime:
        runtime = Runtime(engine, self._keep)
        runtime.companions.append(lambda: consulting.asking(runtime, self.llms))
        return runtime

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Serve the store's bandits for the length of a block."""
        with Directory(self._location) as self._directory:
            async with self.default.running():
                following = asyncio.create_task(self._follow())
                try:
                    yield
                finally:
                    following.cancel()
                    for served in self._tasks:
                        served.closing.set()
                    await asyncio.gather(*self._tasks.values())

    def stop(self) -> None:
        """Give those who wait for an answer their decision as it stands."""
        for runtime in self.runtimes().values():
            runtime.stop()

    def runtimes(self) -> dict[str, Runtime]:
        """The bandits that are loaded, by name: the default one, and then alphabetically."""
        names = sorted(self.served, key=lambda name: (name != DEFAULT, name))
        return {name: runtime for name in names if (runtime := self.served[name].runtime)}

    async def current(self) -> Listing:
        """The store's bandits and tokens as of now. It starts to open and close what has changed.

        Raises:
            StoreError: The store cannot be read.
        """
        listing = await self._directory.current()
        if listing is not self._listing:
            self._listing = listing
            for name, served in list(self.served.items()):
                if listing.bandits.get(name) != served.key:
                    self.served.pop(name).closing.set()
            for name, key in listing.bandits.items():
                if name not in self.served:
                    served = self.served[name] = Served(key)
                    self._tasks[served] = asyncio.create_task(self._serve(name, served))
        return listing

    async def find(self, name: str) -> tuple[Served, Runtime]:
        """A bandit that `current` has listed, once it has been loaded.

        Raises:
            NotFoundError: There is none of this name.
            UnavailableError: It cannot be loaded.
        """
        served = self.served.get(name)
        if served and not served.runtime:
            await served.tried.wait()
        if not served or served.closing.is_set():
            raise NotFoundError(f"there is no bandit {name!r}")
        if not served.runtime:
            raise UnavailableError(f"the bandit {name!r} cannot be loaded: {served.problem}")
        return served, served.runtime

    async def create(self, name: str, origin: Origin) -> Runtime:
        """Make a bandit, and return once it takes requests.

        Raises:
            ValueError: The name or the settings are wrong.
            ConflictError: The name is taken, or the store has no room for another bandit.
        """
        if len((await self.current()).bandits) >= MAX_BANDITS:
            raise ConflictError(f"a store holds {MAX_BANDITS} bandits at most; delete one first")
        await self._directory.create(name, origin)
        await self.current()
        return (await self.find(name))[1]

    async def delete(self, name: str) -> None:
        """Close a bandit, and delete it with all its history.

        Raises:
            NotFoundError: There is none of this name.
            ValueError: It is the default bandit.
        """
        await self.current()
        served = self.served.get(name)
        try:
            if served in self._tasks:
                served.closing.set()
                await asyncio.wait([self._tasks[served]])
            await self._directory.delete(name)
        finally:
            # If it could not be deleted, the next listing opens it again.
            if served and served.closing.is_set() and self.served.get(name) is served:
                del self.served[name]
                self._listing = None

    async def _follow(self) -> None:
        """Hear of other replicas' changes while no request comes."""
        while True:
            with suppress(StoreError):
                await self.current()
                if not self.has_loaded:
                    await asyncio.gather(*(served.tried.wait() for served in self._tasks))
                    self.has_loaded = True
            await asyncio.sleep(FOLLOW_SECONDS)

    async def _serve(self, name: str, served: Served) -> None:
        """Keep a bandit open until it is closing. One that fails to load harms no other."""
        while not served.closing.is_set():
            try:
                await self._open_and_run(name, served)
            except Exception as error:
                if str(error) != served.problem and not served.closing.is_set():
                    _log.error("the bandit %s cannot be loaded: %s", name, error)
                served.runtime, served.problem = None, str(error)
                served.tried.set()
                with suppress(TimeoutError):
                    await asyncio.wait_for(served.closing.wait(), _REOPEN_SECONDS)
        served.tried.set()
        del self._tasks[served]

    async def _open_and_run(self, name: str, served: Served) -> None:
        model, stack = self.default.engine, ExitStack()
        queue = Queue(model.queue.most, model.queue.lease, model.queue.sure)
        opening = Engine.open(self._location, None, queue, model.clock, key=served.key)
        engine = await asyncio.to_thread(stack.enter_context, opening)
        try:
            for note in engine.notes:
                _log.warning("%s: %s", name, note)
            engine.maintenance.kept_versions = model.maintenance.kept_versions
            runtime = await asyncio.to_thread(self._runtime, engine)
            async with runtime.running():
                served.runtime = runtime
                served.tried.set()
                await served.closing.wait()
                runtime.stop()
                deadline = time.monotonic() + _DRAIN_SECONDS
                while served.requests and time.monotonic() < deadline:
                    await asyncio.sleep(0.01)
                served.runtime = None
        finally:
            await asyncio.to_thread(stack.close)
