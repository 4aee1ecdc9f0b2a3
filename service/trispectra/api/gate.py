"""What happens to every request before its body is read: its id, its key, and load shedding."""

import logging
import random
import time
from dataclasses import replace
from http import HTTPMethod

from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trispectra.access.callers import Caller
from trispectra.api.problems import as_problem
from trispectra.domain.errors import OverloadedError, UnauthorizedError
from trispectra.domain.fields import Name
from trispectra.operations.service import Service
from trispectra_models.errors import InputError, TrispectraError

logger = logging.getLogger(__name__)

STATIC = "/static"
_PROBES = {"/healthz", "/readyz"}
_PUBLIC = _PROBES | {"/", "/docs", "/openapi.json"}
_NAME: TypeAdapter[str] = TypeAdapter(Name)


class Gate:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service
        self._in_flight = 0
        service.metrics.in_flight.set_function(lambda: self._in_flight)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        # Routing on the undecoded path keeps %2F inside a name apart from a slash between parts.
        scope["path"] = scope["raw_path"].decode(errors="replace")
        started, request_id, status = time.perf_counter(), f"{random.getrandbits(128):032x}", 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id.encode()),
                    (b"cache-control", b"no-store"),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            await self._admit(scope, receive, send_marked)
        except ClientDisconnect:
            status = status or 499
        except Exception as error:
            if not isinstance(error, TrispectraError):
                logger.exception(
                    "The request failed.", extra={"fields": {"request_id": request_id}}
                )
            if not status:
                await as_problem(error)(scope, receive, send_marked)
        self._record(scope, request_id, status, time.perf_counter() - started)
        return None

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] in _PUBLIC or scope["path"].startswith(f"{STATIC}/"):
            return await self._app(scope, receive, send)
        # Metrics matter most when the service is full or its database is away.
        working = scope["path"] != "/metrics"
        if working and self._in_flight >= self._service.settings.max_requests:
            raise OverloadedError("the service has all the requests that it can take; try again")
        self._in_flight += 1
        try:
            if working:
                await self._service.catch_up()  # Another replica may have revoked the key.
            scope["caller"] = self._caller(Headers(scope=scope))
            return await self._app(scope, receive, send)
        finally:
            self._in_flight -= 1

    def _caller(self, headers: Headers) -> Caller:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise UnauthorizedError("Authorization: send a key, as `Authorization: Bearer KEY`")
        if (caller := self._service.keys.caller(secret.strip())) is None:
            raise UnauthorizedError("Authorization: the key is unknown or has been revoked")
        return replace(caller, operator=_text(headers, "X-Operator"), case=_text(headers, "X-Case"))

    def _record(self, scope: Scope, request_id: str, status: int, seconds: float) -> None:
        # The route's pattern, never the path, which may hold a person's name.
        route = getattr(scope.get("route"), "path_format", "other")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        self._service.metrics.request.labels(method, route, status).observe(seconds)
        fields = {
            "request_id": request_id,
            "method": method,
            "route": route,
            "status": status,
            "ms": round(seconds * 1000, 1),
            "key_id": scope["caller"].key_id if "caller" in scope else None,
        }
        level = logging.DEBUG if route in _PROBES and status == 200 else logging.INFO
        logger.log(level, "request", extra={"fields": fields})


def _text(headers: Headers, name: str) -> str | None:
    if not (value := headers.get(name)):
        return None
    try:
        return _NAME.validate_python(value.encode("latin-1"))
    except ValidationError:
        raise InputError(name, "must be UTF-8 text of 1 to 200 characters") from None
