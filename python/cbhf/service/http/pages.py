"""The pages: plain files, which hold no data and load nothing from another host."""

from collections.abc import Awaitable, Callable
from importlib.resources import files

from fastapi import APIRouter, Request, Response

_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def make_router() -> APIRouter:
    """Serve review.html at `/`, any other NAME.html at `/NAME`, and the rest under `/static`."""
    router = APIRouter()
    for file in files("cbhf.service").joinpath("static").iterdir():
        stem, _, ending = file.name.rpartition(".")
        if ending in _TYPES:
            page = "/" if stem == "review" else f"/{stem}"
            path = page if ending == "html" else f"/static/{file.name}"
            endpoint = _sending(file.read_bytes(), _TYPES[ending])
            router.add_route(path, endpoint, include_in_schema=False)
    return router


def _sending(content: bytes, media_type: str) -> Callable[[Request], Awaitable[Response]]:
    async def page(_: Request) -> Response:
        return Response(content, media_type=media_type, headers=_HEADERS)

    return page
