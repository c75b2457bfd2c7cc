"""The FastAPI application: its routes, its middleware and its background task."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from cbhf import __version__
from cbhf.service import tokens
from cbhf.service.http import errors, pages
from cbhf.service.http.metrics import Metrics, RequestTimer
from cbhf.service.http.routes import decisions, figures, history, owner, questions
from cbhf.service.runtime import Runtime


def create_app(runtime: Runtime, owner_token: str | None = None) -> FastAPI:
    """Make the application that serves the API and the pages.

    Args:
        runtime: The bandit to serve.
        owner_token: An owner's token that works beside those in the store.
    """

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with runtime.running():
            yield

    app = FastAPI(
        title="cbhf",
        version=__version__,
        summary="A contextual bandit that asks a human expert only when it is unsure.",
        responses=errors.RESPONSES,
        exception_handlers=errors.HANDLERS,
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        strict_content_type=False,
        # Traces and logs would carry ids and rejected contexts to where no erasure reaches.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        lifespan=lifespan,
    )
    app.state.runtime = runtime
    app.state.owner_digest = tokens.digest(owner_token or secrets.token_hex())
    app.state.metrics = Metrics(runtime)
    app.add_middleware(RequestTimer, metrics=app.state.metrics)
    for module in (decisions, questions, history, owner, figures):
        app.include_router(module.router)
    app.include_router(pages.make_router())
    return app
