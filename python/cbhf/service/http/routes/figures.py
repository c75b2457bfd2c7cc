"""The routes that say how the bandit and the server are doing."""

from typing import cast

from fastapi import HTTPException, Request, Response

from cbhf.journal.interface import StoreError
from cbhf.service import figures
from cbhf.service.http import replies
from cbhf.service.http.bodies import json_router
from cbhf.service.http.dependencies import AppOrMonitor, Running

_TEXT = {"content": {"text/plain": {"schema": {"type": "string"}}}}
_NOT_READY = {"model": replies.Problem, "description": "The server should get no requests now."}

router = json_router()


@router.get("/stats", tags=["figures"])
async def stats(caller: AppOrMonitor) -> replies.Stats:
    """Get counts, reward, questions against budget, waiting time and each expert's record."""
    runtime = caller.runtime
    return cast(replies.Stats, await runtime.read(figures.stats, runtime.engine))


@router.get("/metrics", tags=["figures"], response_class=Response, responses={200: _TEXT})
async def prometheus(caller: AppOrMonitor, request: Request) -> Response:
    """Get the figures in Prometheus's text format."""
    content = await caller.runtime.read(request.app.state.metrics.text)
    return Response(content, media_type="text/plain; version=0.0.4")


@router.get("/health", tags=["figures"])
async def health(runtime: Running) -> replies.Health:
    """Find whether the server is up and can write. It needs no token, and waits for nothing."""
    if runtime.group_commit.failure:
        raise StoreError(runtime.group_commit.failure)
    return {"status": "ok"}


@router.get("/ready", tags=["figures"], responses={503: _NOT_READY})
async def ready(runtime: Running) -> replies.Health:
    """Find whether a load balancer should send requests here. It needs no token."""
    if reason := "the server is stopping" if runtime.is_stopping else runtime.group_commit.failure:
        raise HTTPException(503, reason)
    return {"status": "ok"}
