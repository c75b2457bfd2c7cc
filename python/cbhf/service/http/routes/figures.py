"""The routes that say how the bandit and the server are doing."""

import asyncio
from itertools import chain
from typing import cast

from fastapi import Request, Response

from cbhf.journal.interface import StoreError, UnavailableError
from cbhf.service import figures
from cbhf.service.http import metrics, replies
from cbhf.service.http.callers import AppOrMonitor, VisitingAppOrMonitor
from cbhf.service.http.routing import api_router
from cbhf.service.registry import Registry

_TEXT = {"content": {"text/plain": {"schema": {"type": "string"}}}}

router = api_router()


@router.get("/stats", tags=["figures"])
async def stats(caller: AppOrMonitor) -> replies.Stats:
    """Get counts, reward, questions against budget, waiting time and each expert's record."""
    runtime = caller.runtime
    return cast(replies.Stats, await runtime.read(figures.stats, runtime.engine))


@router.get("/metrics", tags=["figures"], response_class=Response, responses={200: _TEXT})
async def prometheus(caller: VisitingAppOrMonitor) -> Response:
    """Get the figures of every bandit that the token is for, in Prometheus's text format.

    Under `/bandits/NAME`, those of that bandit alone.
    """
    runtimes, families, is_shown = caller.runtimes(), [], caller.may_use
    if only := caller.scope.get("bandit"):
        caller.check_may_use(only)
        _, runtime = await caller.registry.find(only)
        runtimes, is_shown = {only: runtime}, only.__eq__
    elif caller.token.bandits is None:
        families = metrics.of_models(caller.registry.llms)
    reads = (runtime.read(metrics.of_bandit, name, runtime) for name, runtime in runtimes.items())
    families += chain.from_iterable(await asyncio.gather(*reads))
    content = caller.app.state.metrics.text(families, is_shown)
    return Response(content, media_type="text/plain; version=0.0.4")


@router.get("/health", tags=["figures"])
async def health(request: Request) -> replies.Health:
    """Find whether the server is up and has room to write. It needs no token, and never waits.

    A database that is away does not count, since restarting the server would not help.
    """
    failure = request.app.state.registry.default.failure
    if failure and not isinstance(failure, UnavailableError):
        raise StoreError(str(failure))
    return {"status": "ok"}


@router.get("/ready", tags=["figures"])
async def ready(request: Request) -> replies.Health:
    """Find whether a load balancer should send requests here. It needs no token."""
    registry: Registry = request.app.state.registry
    if registry.default.is_stopping:
        raise UnavailableError("the server is stopping")
    # The default bandit stands for the store. Trouble in another must not take them all away.
    if failure := registry.default.failure:
        raise UnavailableError(str(failure))
    if not registry.has_loaded:
        raise UnavailableError("the server is loading its bandits")
    return {"status": "ok"}
