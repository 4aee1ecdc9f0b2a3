"""Serving the console's static files."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from trispectra.api.gate import STATIC

_FILES = Path(__file__).parents[1] / "console"
# Nothing inline runs, and nothing loads from, or is sent to, another host.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
}


def mount_console(app: FastAPI) -> None:
    page = (_FILES / "index.html").read_bytes()

    @app.get("/", include_in_schema=False)
    async def console() -> HTMLResponse:
        return HTMLResponse(page, headers=_HEADERS)

    app.mount(f"{STATIC}/console", StaticFiles(directory=_FILES))
