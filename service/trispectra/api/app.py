"""The ASGI application."""

from functools import cache
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from trispectra.api.console import mount_console
from trispectra.api.docs_page import FILES, mount_docs_page
from trispectra.api.gate import Gate
from trispectra.api.openapi import complete
from trispectra.api.problems import HANDLERS
from trispectra.api.routes import audit, cameras, identities, keys, links, search, sightings, status
from trispectra.operations.service import Service

_DESCRIPTION = """Finds a person across day, night and thermal cameras.

Choose **Authorize** and paste a key; the first start says where the admin key is. Add the headers
`X-Operator` and `X-Case` to any request to have them kept in the audit log."""


def create_app(service: Service) -> FastAPI:
    app = FastAPIOffline(
        title="Trispectra",
        version=version("trispectra"),
        description=_DESCRIPTION,
        servers=[{"url": "."}],  # Wherever a proxy has put the document.
        docs_url=None,
        redoc_url=None,
        static_url=FILES,
        exception_handlers=HANDLERS,
        generate_unique_id_function=lambda route: route.name,
        # OpenTelemetry's exporters would call other hosts.
        telemetry=dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False),
    )
    app.state.service = service
    for module in (search, sightings, identities, links, cameras, keys, audit, status):
        app.include_router(module.router)
    app.include_router(status.probes)
    app.add_middleware(Gate, service=service)
    mount_console(app)
    mount_docs_page(app)
    generate = app.openapi
    app.openapi = cache(lambda: complete(generate()))  # type: ignore[method-assign]
    return app
