"""The named bandits and the tokens of a store, as every replica sees them."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple, Self

from cbhf.journal import stores
from cbhf.journal.interface import PATIENCE_SECONDS, Journal, StoreError, Token, UnavailableError
from cbhf.journal.locations import Location
from cbhf.service.engine import Engine
from cbhf.service.errors import ConflictError, NotFoundError
from cbhf.service.group_commit import AWAY
from cbhf.service.origin import Origin


class Listing(NamedTuple):
    """What a store holds at one moment.

    Attributes:
        bandits: The key of each bandit by its name. That of the default bandit is empty.
        tokens: The tokens in force, by their digests.
    """

    bandits: dict[str, str]
    tokens: dict[bytes, Token]


class Directory:
    """Lists, makes and deletes the bandits of a store that exists. Use it in a `with` block."""

    def __init__(self, location: Location) -> None:
        self._location, self._stack = location, ExitStack()
        self._next: asyncio.Task[Listing] | None = None
        self._one_at_a_time = asyncio.Lock()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._journal = stack.enter_context(stores.open_for_tokens(self._location))
            self._thread = stack.enter_context(ThreadPoolExecutor(1, "cbhf-directory"))
            self._stamp, self._listing = self._journal.directory_stamp(), self._read_listing()
            with suppress(StoreError):  # A long read may be in the way, which must stop no start.
                self._remove_deleted()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    async def current(self) -> Listing:
        """The listing with every change that any program had made before this call.

        It is the same object until something changes.

        Raises:
            UnavailableError: The database is away.
        """
        if not (peers := self._journal.peers):
            return self._read()
        if peers.busy_seconds() > PATIENCE_SECONDS:
            raise UnavailableError(AWAY)
        # All who ask before the next query has begun share that query.
        if self._next is None:
            self._next = asyncio.create_task(self._read_in_turn())
            self._next.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._next)

    async def _read_in_turn(self) -> Listing:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS), self._one_at_a_time:
                self._next = None
                return await asyncio.get_running_loop().run_in_executor(self._thread, self._reread)
        except (TimeoutError, UnavailableError):
            raise UnavailableError(AWAY) from None
        finally:
            if self._next is asyncio.current_task():
                self._next = None

    def _reread(self) -> Listing:
        """`_read`, and once more if the connection has ended since it was last used."""
        with suppress(UnavailableError):
            return self._read()
        self._journal.rollback()
        return self._read()

    def _read(self) -> Listing:
        if (stamp := self._journal.directory_stamp()) != self._stamp:
            self._stamp, self._listing = stamp, self._read_listing()
        return self._listing

    def _read_listing(self) -> Listing:
        bandits = {stores.DEFAULT: "", **self._journal.bandits()}
        return Listing(bandits, self._journal.tokens_in_force())

    async def create(self, name: str, origin: Origin) -> str:
        """Make a bandit, and return its key.

        Raises:
            ValueError: The name is not allowed, or `origin` does not describe a bandit.
            ConflictError: There is a bandit of this name.
        """
        key = stores.new_key(name)
        _check_is_free(name, (await self.current()).bandits)
        await asyncio.to_thread(self._create, name, key, origin)
        return key

    def _create(self, name: str, key: str, origin: Origin) -> None:
        # It is made whole first, and listed then, so that no replica ever opens half of one.
        try:
            with Engine.open(self._location, origin, key=key):
                pass
            with self._changing() as journal:
                _check_is_free(name, bandits := journal.bandits())
                journal.set_bandits({**bandits, name: key})
        except ValueError:
            with suppress(StoreError):
                stores.remove(self._location, key)
            raise

    async def delete(self, name: str) -> None:
        """Delete a bandit with its history and its models. Close this server's engine of it first.

        Raises:
            NotFoundError: There is no such bandit.
            ValueError: It is the default one.
        """
        if name == stores.DEFAULT:
            raise ValueError("name: the default bandit cannot be deleted")
        await asyncio.to_thread(self._delete, name)

    def _delete(self, name: str) -> None:
        with self._changing() as journal:
            bandits = journal.bandits()
            if key := bandits.pop(name, None):
                journal.set_bandits(bandits)
                # So that a repeated request or the next start can finish what a crash cut short.
                journal.set_note("deleted_bandits", [*(journal.note("deleted_bandits") or []), key])
        self._remove_deleted()
        if key is None:
            raise NotFoundError(f"name: there is no bandit {name!r}")

    def _remove_deleted(self) -> None:
        with stores.open_for_tokens(self._location) as journal:
            keys = journal.note("deleted_bandits") or []
        for key in keys:
            stores.remove(self._location, key)
            with self._changing() as journal:
                left = [other for other in journal.note("deleted_bandits") if other != key]
                journal.set_note("deleted_bandits", left)

    @contextmanager
    def _changing(self) -> Iterator[Journal]:
        """A transaction on the default bandit's journal, in a connection of its own."""
        with stores.open_for_tokens(self._location) as journal:
            journal.begin()
            yield journal
            journal.commit()


def _check_is_free(name: str, bandits: dict[str, str]) -> None:
    if name in bandits:
        raise ConflictError(f"name: there is a bandit {name!r} already")
