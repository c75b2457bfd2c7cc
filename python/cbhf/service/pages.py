"""The pages: plain files, which hold no data and load nothing from another host."""

from importlib.resources import files

from fastapi import FastAPI, Request, Response

_PAGES = {"review.html": "/", "dashboard.html": "/dashboard", "docs.html": "/docs"}
_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def add_pages(app: FastAPI) -> None:
    """Serve each file of `static`."""
    for file in files(__package__).joinpath("static").iterdir():
        if kind := _TYPES.get(file.name.rpartition(".")[2]):
            _add(app, _PAGES.get(file.name, f"/static/{file.name}"), file.read_bytes(), kind)


def _add(app: FastAPI, path: str, content: bytes, kind: str) -> None:
    async def page(_: Request) -> Response:
        return Response(content, media_type=kind, headers=_HEADERS)

    app.add_route(path, page, include_in_schema=False)
