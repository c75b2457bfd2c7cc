"""The FastAPI application: its routes, its middleware and its background task."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI

from cbhf import __version__
from cbhf.service import tokens
from cbhf.service.http import errors, pages
from cbhf.service.http.metrics import Metrics, RequestTimer
from cbhf.service.http.routes import bandits, decisions, figures, history, owner, questions
from cbhf.service.http.routing import SECURITY_SCHEMES, BanditPrefix
from cbhf.service.registry import Registry


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        description = super().openapi()
        description["components"]["securitySchemes"] = SECURITY_SCHEMES
        return description


def create_app(registry: Registry, owner_token: str | None = None) -> FastAPI:
    """Make the application that serves the API and the pages.

    Args:
        registry: The bandits to serve.
        owner_token: An owner's token that works beside those in the store.
    """

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with registry.running():
            yield

    app = _Application(
        title="cbhf",
        version=__version__,
        summary="A contextual bandit that asks a human expert only when it is unsure.",
        description="A path addresses the default bandit. Put `/bandits/NAME` first for another.",
        exception_handlers=errors.HANDLERS,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        # Traces and logs would carry ids and rejected contexts to where no erasure reaches.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        lifespan=lifespan,
    )
    app.state.registry, app.state.metrics = registry, Metrics()
    app.state.owner = tokens.digest(owner_token) if owner_token else None
    app.add_middleware(BanditPrefix)
    app.add_middleware(RequestTimer, metrics=app.state.metrics)
    # As one flat list, which is searched in less time than routers within a router.
    for module in (decisions, questions, history, owner, figures, bandits):
        app.router.routes.extend(module.router.routes)
    app.include_router(pages.make_router())
    return app
