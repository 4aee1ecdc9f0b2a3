"""The probes and the metrics."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from trispectra.api.routing import Call, keyed_router, needs
from trispectra.schemas import Health, Readiness

probes = APIRouter(tags=["Status"])
router = keyed_router("Status")


@probes.get("/healthz")
async def healthz() -> Health:
    """Answers while the process is alive."""
    return Health()


@probes.get("/readyz")
async def readyz(request: Request) -> Readiness:
    """Answers when queries can be, and names the model and the devices really in use."""
    return Call(request.scope).service.readiness()


@probes.get("/", include_in_schema=False)
async def home() -> RedirectResponse:
    return RedirectResponse("docs")


@router.get("/metrics", response_class=PlainTextResponse, openapi_extra=needs("enrol", "search"))
async def metrics(call: Call) -> Response:
    """Prometheus metrics. Any key may read them."""
    return Response(generate_latest(call.service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
