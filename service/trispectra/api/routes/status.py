"""The probes and the metrics."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from trispectra.api.routing import Call, keyed_router, needs
from trispectra.schemas import Health, Readiness, State

probes = APIRouter(tags=["Status"])
router = keyed_router("Status")


@probes.get("/healthz")
async def healthz() -> Health:
    """Answers while the process is alive."""
    return Health()


@probes.get("/readyz", openapi_extra={"x-errors": [503]})
async def readyz(request: Request) -> Readiness:
    """Answers when queries can be, and names the model and the devices really in use."""
    return await Call(request.scope).service.readiness()


@router.get("/status", openapi_extra=needs("enrol", "search"))
async def status(call: Call) -> State:
    """Describe the service, its gallery and the roles of the key that asks."""
    return await call.service.state(call.caller)


@router.get("/metrics", response_class=PlainTextResponse, openapi_extra=needs("enrol", "search"))
async def metrics(call: Call) -> Response:
    """Prometheus metrics. A key that may only enrol is not told the gallery's size."""
    text = call.service.metrics.as_text(gallery_size=call.caller.may_read)
    return Response(text, media_type=CONTENT_TYPE_LATEST)
