"""The applications that are waiting for an expert's answer."""

import asyncio
from collections.abc import Container, Iterator
from contextlib import contextmanager


class Waiters:
    """A future for each waiting request, by the id of its decision.

    `id in waiters` says whether an application would hear of an answer to that decision now.
    """

    def __init__(self) -> None:
        self._futures: dict[str, set[asyncio.Future[None]]] = {}

    def __contains__(self, id: object) -> bool:
        return id in self._futures

    @contextmanager
    def waiting_for(self, id: str) -> Iterator[asyncio.Future[None]]:
        """Give a future that is done once this decision's question is no longer open."""
        futures = self._futures.setdefault(id, set())
        futures.add(future := asyncio.get_running_loop().create_future())
        try:
            yield future
        finally:
            futures.discard(future)
            if not futures and self._futures.get(id) is futures:
                del self._futures[id]

    def wake(self, still_open: Container[str] = ()) -> None:
        """End the wait for every decision whose question is not `still_open`."""
        for id in [id for id in self._futures if id not in still_open]:
            for future in self._futures.pop(id):
                future.set_result(None)
